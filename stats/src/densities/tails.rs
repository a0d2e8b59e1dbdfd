//! Logarithms of the mass below a number and above it.
//!
//! Each finds the smaller of the two without forming it, so that it may underflow, and the larger from that.

use std::f64::consts::{LN_2, PI};

use gradlift_trace::tensor::{Operand, Tensor, select};

use super::support::{INFINITY, checked, is_positive, short_of_infinity};
use crate::arguments::Precision::Double;
use crate::arguments::{evaluate, real};

macro_rules! tails {
    ($($formula:ident($($parameter:ident),*): $density:ident, $below:ident, $above:ident;)*) => {$(
        tails!($formula($($parameter),*), $density, $below, Below, "below");
        tails!($formula($($parameter),*), $density, $above, Above, "above");
    )*};
    ($formula:ident($($parameter:ident),*), $density:ident, $name:ident, $side:ident, $word:literal) => {
        #[doc = concat!("The logarithm of the mass ", $word, " `y` of the distribution of [`", stringify!($density), "`](super::", stringify!($density), ").")]
        #[track_caller]
        pub fn $name(y: impl Operand, $($parameter: impl Operand),*) -> Tensor {
            let arguments = [real(y), $(real($parameter)),*];
            evaluate(stringify!($name), Double, arguments, |tensors| $formula(Side::$side, tensors))
        }
    };
}

tails! {
    normal(mean, scale): normal_lpdf, normal_lcdf, normal_lccdf;
    lognormal(mean, scale): lognormal_lpdf, lognormal_lcdf, lognormal_lccdf;
    student_t(nu, mean, scale): student_t_lpdf, student_t_lcdf, student_t_lccdf;
    cauchy(location, scale): cauchy_lpdf, cauchy_lcdf, cauchy_lccdf;
    logistic(location, scale): logistic_lpdf, logistic_lcdf, logistic_lccdf;
    exponential(rate): exponential_lpdf, exponential_lcdf, exponential_lccdf;
    gamma(shape, rate): gamma_lpdf, gamma_lcdf, gamma_lccdf;
    weibull(shape, scale): weibull_lpdf, weibull_lcdf, weibull_lccdf;
    beta(a, b): beta_lpdf, beta_lcdf, beta_lccdf;
    uniform(low, high): uniform_lpdf, uniform_lcdf, uniform_lccdf;
}

#[derive(Clone, Copy)]
enum Side {
    Below,
    Above,
}

impl Side {
    fn pick<T>(self, below: T, above: T) -> T {
        match self {
            Side::Below => below,
            Side::Above => above,
        }
    }

    /// `inside` between the ends of the support. At and beyond them the mass is all or nothing, and has no slope.
    fn within(self, y: Tensor, low: impl Operand, high: impl Operand, inside: Tensor) -> Tensor {
        let (before, after) = self.pick((-INFINITY, 0.0), (0.0, -INFINITY));
        select(y.le(low), before, select(y.ge(high), after, inside))
    }

    /// The mass of a distribution that is symmetric about 0 after shifting and scaling, given its `lower` tail.
    fn symmetric(self, [y, location, scale]: [Tensor; 3], lower: impl FnOnce(Tensor) -> Tensor) -> Tensor {
        let z = self.pick(y - location, location - y) * scale.recip();
        checked(is_positive(scale), Side::Below.within(z, -INFINITY, INFINITY, lower(z)))
    }
}

/// The lower tail of a symmetric distribution, given the upper one at a distance from the centre.
fn mirrored(z: Tensor, beyond: impl FnOnce(Tensor) -> Tensor) -> Tensor {
    // `abs` would have no slope at 0.
    let log = beyond(select(z.lt(0), -z, z));
    select(z.lt(0), log, log.log1mexp())
}

fn normal(side: Side, arguments: [Tensor; 3]) -> Tensor {
    side.symmetric(arguments, Tensor::log_ndtr)
}

fn lognormal(side: Side, [y, mean, scale]: [Tensor; 3]) -> Tensor {
    normal(side, [select(y.le(0), -INFINITY, y.log()), mean, scale])
}

fn logistic(side: Side, arguments: [Tensor; 3]) -> Tensor {
    side.symmetric(arguments, |z| 0.0 - (-z).softplus())
}

fn cauchy(side: Side, arguments: [Tensor; 3]) -> Tensor {
    // Far out, the slope of the angle would underflow before that of its logarithm does.
    let beyond = |z: Tensor| select(z.gt(1e9), -z.log(), z.ones_like().atan2(z).log()) - PI.ln();
    side.symmetric(arguments, |z| mirrored(z, beyond))
}

fn student_t(side: Side, [y, nu, mean, scale]: [Tensor; 4]) -> Tensor {
    let nu = short_of_infinity(nu);
    let lower = |z: Tensor| mirrored(z * nu.sqrt().recip(), |w| student_t_beyond(w, nu));
    checked(nu.gt(0), side.symmetric([y, mean, scale], lower))
}

/// The log mass beyond `w sqrt(nu)`, which is half an incomplete beta function of `1 / (1 + w^2)`.
fn student_t_beyond(w: Tensor, nu: Tensor) -> Tensor {
    /// From here on the tail is a power of `w`, whose square is about to overflow.
    const FAR: f64 = 1e50;
    let (half, square) = (0.5 * nu, select(w.gt(FAR), FAR, w).square());
    let outer = half.log_betainc(0.5, select(w.lt(1), 0, 1.0 / (1.0 + square)));
    let inner = half.full_like(0.5).log_betaincc(half, select(w.lt(1), square / (1.0 + square), 0));
    let tail = select(w.lt(1), inner, outer - select(w.gt(FAR), nu * (w / FAR).log(), 0));
    // The square hides the slope at 0. There the density's series is integrated: each term is below 1/200 of the last.
    let series = (0..8).rev().map(f64::from).fold(w.ones_like(), |rest, n| {
        1.0 - rest * square * (half + (n + 0.5)) * ((2.0 * n + 1.0) / ((n + 1.0) * (2.0 * n + 3.0)))
    });
    let central = (-2.0 * w * series * (-half.lbeta(0.5)).exp()).log1p();
    select(((nu + 3.0) * square).lt(0.01), central, tail) - LN_2
}

fn exponential(side: Side, [y, rate]: [Tensor; 2]) -> Tensor {
    let above = -rate * y;
    let below = select(above.gt(-1e-17), rate.log() + y.log(), above.log1mexp());
    checked(is_positive(rate), side.within(y, 0, INFINITY, side.pick(below, above)))
}

fn weibull(side: Side, [y, shape, scale]: [Tensor; 3]) -> Tensor {
    let log = shape * (y.log() - scale.log());
    let above = -log.exp();
    // At one end the power underflows, and at the other it overflows.
    let below = select(log.lt(-40), log, select(log.gt(7), 0, above.log1mexp()));
    checked(is_positive(shape) & is_positive(scale), side.within(y, 0, INFINITY, side.pick(below, above)))
}

fn gamma(side: Side, [y, shape, rate]: [Tensor; 3]) -> Tensor {
    let inside = match side {
        Side::Below => shape.log_gammainc(rate * y),
        Side::Above => shape.log_gammaincc(rate * y),
    };
    checked(is_positive(shape) & is_positive(rate), side.within(y, 0, INFINITY, inside))
}

fn beta(side: Side, [y, a, b]: [Tensor; 3]) -> Tensor {
    let inside = match side {
        Side::Below => a.log_betainc(b, y),
        Side::Above => a.log_betaincc(b, y),
    };
    checked(is_positive(a) & is_positive(b), side.within(y, 0, 1, inside))
}

fn uniform(side: Side, [y, low, high]: [Tensor; 3]) -> Tensor {
    let (own, other) = side.pick((y - low, high - y), (high - y, y - low));
    // The width is the sum of the two, so that no slope is a difference of nearly equal terms.
    let inside = select(own.lt(1e-20 * other), own.log() - other.log(), -(other / own).log1p());
    checked(is_positive(high - low), side.within(y, low, high, inside))
}
