//! The regularised incomplete gamma and beta functions.
//!
//! Each finds the logarithm of the tail on the side of `x` away from the bulk, so that both tails keep their digits. That
//! tail is a kernel over the even part of its continued fraction, written in the distance from the mean, which then does
//! not cancel. Where the tail's own shape is below 1, it is a power series whose logarithm is a multiple of that shape.
//!
//! The relative error is within 1e-13, or 1e-15 times that logarithm if that is more. Beside the mean a fraction has about
//! ten times the cube root of the lesser shape in levels, and beyond shapes of 1e13 it may give NaN there.
//!
//! The slope in `x` is the density. Those in the shapes are the forward derivatives of the same expansions, and so are all
//! the slopes of a logarithm, as a density over a mass would cancel far out.

use super::expansions::{Level, fraction, power_series};
use super::stirling::{lgamma_step, log_gamma_kernel};
use super::widened;
use crate::tensor::complex::exact_sum;
use crate::tensor::operand::IntoTerm;
use crate::tensor::{Operand, Tensor, select};
use crate::transform::{apply, jvp, pointwise};

/// A tail whose logarithm is below this is 0, and so are its slopes.
const VANISHING: f64 = -800.0;

/// Incomplete gamma and beta functions. They are NaN for a negative shape or an `x` outside the support.
impl Tensor {
    /// The regularised lower incomplete gamma function: the mass below `x` of the gamma distribution of shape `self`.
    #[doc(alias = "igamma", alias = "gamma_p")]
    #[track_caller]
    pub fn gammainc(self, x: impl Operand) -> Tensor {
        widened("gammainc", [self.term(), x.term()], |[a, x]| incomplete_gamma(a, x, Side::Lower))
    }

    /// `1 - gammainc`, accurate in the upper tail.
    #[doc(alias = "igammac", alias = "gamma_q")]
    #[track_caller]
    pub fn gammaincc(self, x: impl Operand) -> Tensor {
        widened("gammaincc", [self.term(), x.term()], |[a, x]| incomplete_gamma(a, x, Side::Upper))
    }

    /// The regularised incomplete beta function: the mass below `x` of the beta distribution of shapes `self` and `b`.
    #[doc(alias = "inc_beta")]
    #[track_caller]
    pub fn betainc(self, b: impl Operand, x: impl Operand) -> Tensor {
        widened("betainc", [self.term(), b.term(), x.term()], |operands| {
            let value =
                |operands| pointwise(|[a, b, x]| beta_tail(a, b, x, VANISHING).mass(Side::Lower), operands);
            let rule = |[a, b, x]: [Tensor; 3], [da, db, dx]: [Tensor; 3]| {
                jvp(|[a, b]: [Tensor; 2]| value([a, b, x]), [a, b], [da, db]).1 + dx * beta_density(a, b, x)
            };
            apply::custom_jvp(value, rule, operands)
        })
    }
}

/// Their logarithms, which stay finite and accurate where the masses underflow, or round to 1. At the ends of the support
/// they have slope 0.
impl Tensor {
    /// The logarithm of [`gammainc`](Tensor::gammainc).
    #[track_caller]
    pub fn log_gammainc(self, x: impl Operand) -> Tensor {
        widened("log_gammainc", [self.term(), x.term()], |operands| log_gamma_mass(operands, Side::Lower))
    }

    /// The logarithm of [`gammaincc`](Tensor::gammaincc).
    #[track_caller]
    pub fn log_gammaincc(self, x: impl Operand) -> Tensor {
        widened("log_gammaincc", [self.term(), x.term()], |operands| log_gamma_mass(operands, Side::Upper))
    }

    /// The logarithm of [`betainc`](Tensor::betainc).
    #[track_caller]
    pub fn log_betainc(self, b: impl Operand, x: impl Operand) -> Tensor {
        widened("log_betainc", [self.term(), b.term(), x.term()], |operands| {
            log_beta_mass(operands, Side::Lower)
        })
    }

    /// The logarithm of `1 - betainc`.
    #[track_caller]
    pub fn log_betaincc(self, b: impl Operand, x: impl Operand) -> Tensor {
        widened("log_betaincc", [self.term(), b.term(), x.term()], |operands| {
            log_beta_mass(operands, Side::Upper)
        })
    }
}

fn log_gamma_mass(operands: [Tensor; 2], side: Side) -> Tensor {
    pointwise(|[a, x]| gamma_tail(a, x, f64::NEG_INFINITY).log_mass(side), operands)
}

fn log_beta_mass(operands: [Tensor; 3], side: Side) -> Tensor {
    pointwise(|[a, b, x]| beta_tail(a, b, x, f64::NEG_INFINITY).log_mass(side), operands)
}

fn incomplete_gamma(a: Tensor, x: Tensor, side: Side) -> Tensor {
    let value = |operands| pointwise(|[a, x]| gamma_tail(a, x, VANISHING).mass(side), operands);
    let rule = |[a, x]: [Tensor; 2], [da, dx]: [Tensor; 2]| {
        let moved = dx * gamma_density(a, x);
        jvp(|a| value([a, x]), a, da).1 + if side == Side::Lower { moved } else { -moved }
    };
    apply::custom_jvp(value, rule, [a, x])
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Lower,
    Upper,
}

/// The mass on one side of `x`.
struct Tail {
    is_lower: Tensor,
    log: Tensor,
}

impl Tail {
    fn mass(self, side: Side) -> Tensor {
        let log = select(self.log.lt(VANISHING), f64::NEG_INFINITY, self.log);
        select(self.is_on(side), log.exp(), 0.0 - log.expm1())
    }

    fn log_mass(self, side: Side) -> Tensor {
        let rest = select(self.log.lt(VANISHING), 0, self.log.log1mexp());
        select(self.is_on(side), self.log, rest)
    }

    fn is_on(&self, side: Side) -> Tensor {
        if side == Side::Lower { self.is_lower } else { !self.is_lower }
    }
}

/// Where operands are at a limit, or have no value.
struct Limits {
    nothing_below: Tensor,
    nothing_above: Tensor,
    is_invalid: Tensor,
    /// NaN, with NaN for its slope in each shape.
    nan: Tensor,
}

impl Limits {
    fn of_gamma(a: Tensor, x: Tensor) -> Limits {
        let (nothing_below, nothing_above) = (x.eq(0) | a.is_infinite(), a.eq(0) | x.is_infinite());
        let is_invalid = !(a.ge(0) & x.ge(0)) | (nothing_below & nothing_above);
        Limits { nothing_below, nothing_above, is_invalid, nan: a * f64::NAN }
    }

    fn of_beta(a: Tensor, b: Tensor, x: Tensor) -> Limits {
        let (all_at_zero, all_at_one) = (a.eq(0) | b.is_infinite(), b.eq(0) | a.is_infinite());
        Limits {
            nothing_below: x.eq(0) | (all_at_one & x.lt(1)),
            nothing_above: x.eq(1) | (all_at_zero & x.gt(0)),
            is_invalid: !(a.ge(0) & b.ge(0) & x.ge(0) & x.le(1)) | (all_at_zero & all_at_one),
            nan: (a + b) * f64::NAN,
        }
    }

    fn is_inside(&self) -> Tensor {
        !(self.nothing_below | self.nothing_above | self.is_invalid)
    }

    /// The tail everywhere, given that `inside` the limits.
    fn around(&self, inside: Tail) -> Tail {
        let log = select(self.is_inside(), inside.log, select(self.is_invalid, self.nan, f64::NEG_INFINITY));
        Tail { is_lower: select(self.is_inside(), inside.is_lower, self.nothing_below), log }
    }
}

/// `log((1 + a sum) x^a / Γ(1 + a))`, which is a multiple of a small `a`.
fn log_series(a: Tensor, x: Tensor, sum: Tensor) -> Tensor {
    a * x.log() - lgamma_step(a.ones_like(), a) + (a * sum).log1p()
}

/// Where its logarithm is below `least`, the tail is only roughly right.
fn gamma_tail(a: Tensor, x: Tensor, least: f64) -> Tail {
    let limits = Limits::of_gamma(a, x);
    let is_inside = limits.is_inside();
    let [a, x] = [a, x].map(|operand| select(is_inside, operand, 1));
    let (gap, is_small) = (x - a, a.lt(1) & x.lt(1.5));
    let (is_lower, kernel) = (is_small | gap.lt(0.5), log_gamma_kernel(a, x, gap));
    let rest = fraction(is_inside & !is_small & kernel.gt(least), [a, x, is_lower], gamma_level);
    let whole = select(is_lower, a / (a + 1.0) * (1.0 - gap), 1.0 + gap) + rest;
    let series = log_series(select(is_small, a, 1), x, power_series(is_small, a, x.zeros_like(), x));
    limits.around(Tail { is_lower, log: select(is_small, series, kernel - select(is_small, 1, whole).log()) })
}

/// The upper tail's fraction is Legendre's. The lower's is the limit of the beta function's.
fn gamma_level(m: Tensor, [a, x, is_lower]: [Tensor; 3]) -> Level {
    let (gap, odd) = (x - a, 2.0 * m + 1.0);
    let share = x / (a + (odd - 2.0));
    let lower = m * (a + (m - 1.0)) * share.square();
    Level {
        numerator: select(is_lower, lower, m * (a - m)),
        denominator: select(is_lower, m + m * share + (a + m) / (a + odd) * (odd - gap), odd + gap),
        bound: select(is_lower, lower, m * (a - m).abs().maximum(1)),
    }
}

fn gamma_density(a: Tensor, x: Tensor) -> Tensor {
    let limits = Limits::of_gamma(a, x);
    // A power has the right derivatives at and beside 0.
    let (is_near, is_flat) = (x.lt(1), a.eq(0) | a.is_infinite() | x.is_infinite());
    let near = select(is_near, x, 1).pow(a - 1.0) * (-x - a.lgamma()).exp();
    let far = log_gamma_kernel(a, select(is_near, 1, x), x - a).exp() / x;
    select(limits.is_invalid, limits.nan, select(is_flat, 0, select(is_near, near, far)))
}

/// A rounded product and its error (Dekker).
fn exact_product(a: Tensor, b: Tensor) -> (Tensor, Tensor) {
    let [(a_high, a_low), (b_high, b_low)] = [a, b].map(|x| {
        let spread = x * f64::from((1 << 27) + 1);
        let high = spread - (spread - x);
        (high, x - high)
    });
    (a * b, a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low)
}

/// `a - (a + b) x`, however much cancels.
fn shortfall(a: Tensor, b: Tensor, x: Tensor) -> Tensor {
    let plain = a * (1.0 - x) - b * x;
    let (sum, sum_error) = exact_sum(a, b);
    let (product, error) = exact_product(sum, x);
    let accurate = a - product - error - sum_error * x;
    // The value is the accurate one, and the derivatives are the plain formula's.
    select(accurate.is_finite(), accurate, plain).stop_gradient() - (plain.stop_gradient() - plain)
}

/// `log(x^a (1 - x)^b / B(a, b))`
fn log_beta_kernel(a: Tensor, b: Tensor, x: Tensor) -> Tensor {
    let (sum, short) = (a + b, shortfall(a, b, x));
    log_gamma_kernel(a, sum * x, -short) + log_gamma_kernel(b, sum * (1.0 - x), short)
        - log_gamma_kernel(sum, sum, sum.zeros_like())
}

/// As [`gamma_tail`].
fn beta_tail(a: Tensor, b: Tensor, x: Tensor, least: f64) -> Tail {
    let limits = Limits::of_beta(a, b, x);
    let is_inside = limits.is_inside();
    let [a, b, x] = [a, b, x].map(|operand| select(is_inside, operand, 0.5));
    let (kernel, short) = (log_beta_kernel(a, b, x), shortfall(a, b, x));
    // The upper tail is the lower one of the mirrored distribution.
    let is_lower = short.gt(2.0 * x - 1.0);
    let [a, b, x, short] = [(a, b), (b, a), (x, 1.0 - x), (short, -short)]
        .map(|(own, mirrored)| select(is_lower, own, mirrored));
    let is_small = a.lt(1);
    let rest = fraction(!is_small & kernel.gt(least), [a, b, x, short], beta_level);
    let whole = select(is_small, 1, a / (a + 1.0) * (1.0 + short) + rest);
    let small = select(is_small, a, 1);
    let series =
        log_series(small, x, power_series(is_inside & is_small, a, x, b * x)) + lgamma_step(b, small);
    limits.around(Tail { is_lower, log: select(is_small, series, kernel - whole.log()) })
}

/// DiDonato and Morris's form of the fraction.
fn beta_level(m: Tensor, [a, b, x, short]: [Tensor; 4]) -> Level {
    let share = x / (a + (2.0 * m - 1.0));
    let weight = m * ((a + (m - 1.0)) * share) * ((a + b + (m - 1.0)) * share);
    let last = (a + m) / (a + (2.0 * m + 1.0)) * (short + 1.0 + m * (2.0 - x));
    Level {
        numerator: weight * (b - m),
        denominator: m + m * ((b - m) * share) + last,
        bound: weight * (b - m).abs().maximum(1),
    }
}

fn beta_density(a: Tensor, b: Tensor, x: Tensor) -> Tensor {
    let limits = Limits::of_beta(a, b, x);
    let is_flat = a.eq(0) | b.eq(0) | (a + b).is_infinite();
    // At and beside an end, a power has the right derivatives. Any scale would do: this one keeps it in range.
    let [distance, own, other] =
        [(x, 1.0 - x), (a, b), (b, a)].map(|(left, right)| select(x.le(0.5), left, right));
    let scale = (a + b).maximum(1).stop_gradient();
    let is_near = (distance * scale).lt(1);
    let rest = (other - 1.0) * (-distance).log1p() - (own - 1.0) * scale.log() - a.lbeta(b);
    let near = (distance * scale).pow(own - 1.0) * rest.exp();
    let x = select(is_near, 0.5, x);
    let far = (log_beta_kernel(a, b, x) - (x * (1.0 - x)).log()).exp();
    select(limits.is_invalid, limits.nan, select(is_flat, 0, select(is_near, near, far)))
}
