//! Densities of one real number.

use std::f64::consts::{PI, TAU};

use gradlift_runtime::DType;
use gradlift_trace::tensor::{Operand, Tensor, select};

use super::support::{
    barrier, checked, is_nonnegative, is_positive, is_probability, power_at_zero, short_of_infinity,
};
use crate::arguments::Precision::{Double, Given};
use crate::arguments::{evaluate, real};

/// The log density of the normal distribution with this mean and standard deviation.
///
/// ```
/// # use gradlift_trace::tensor::Tensor;
/// # use gradlift_stats::densities::normal_lpdf;
/// /// A line through noisy points, with a prior on its slope.
/// fn log_posterior(slope: Tensor, x: Tensor, y: Tensor) -> Tensor {
///     normal_lpdf(slope, 0, 10) + normal_lpdf(y, slope * x, 0.5).sum()
/// }
/// ```
#[track_caller]
pub fn normal_lpdf(y: impl Operand, mean: impl Operand, scale: impl Operand) -> Tensor {
    evaluate("normal_lpdf", Given, [real(y), real(mean), real(scale)], |[y, mean, scale]| {
        normal(y, mean, scale)
    })
}

fn normal(y: Tensor, mean: Tensor, scale: Tensor) -> Tensor {
    let z = (y - mean) * scale.recip();
    checked(is_positive(scale), -0.5 * TAU.ln() - scale.log()) - 0.5 * z.square()
}

/// The log density of a number whose logarithm is normal, with this mean and standard deviation.
#[track_caller]
pub fn lognormal_lpdf(y: impl Operand, mean: impl Operand, scale: impl Operand) -> Tensor {
    evaluate("lognormal_lpdf", Given, [real(y), real(mean), real(scale)], |[y, mean, scale]| {
        let log = select(is_positive(y), y, 1).log();
        normal(log, mean, scale) + (barrier(y, is_positive(y)) - log)
    })
}

/// The log density of Student's t distribution with `nu` degrees of freedom. An infinite `nu` gives the normal one.
#[track_caller]
pub fn student_t_lpdf(y: impl Operand, nu: impl Operand, mean: impl Operand, scale: impl Operand) -> Tensor {
    evaluate(
        "student_t_lpdf",
        Double,
        [real(y), real(nu), real(mean), real(scale)],
        |[y, nu, mean, scale]| {
            let nu = short_of_infinity(nu);
            let height = checked(nu.gt(0), -(0.5 * nu).lbeta(0.5) - 0.5 * nu.log());
            let w = (y - mean) * (scale.recip() * nu.sqrt().recip());
            (height - checked(is_positive(scale), scale.log())) - 0.5 * (nu + 1.0) * log1p_square(w)
        },
    )
}

/// The log density of the Cauchy distribution with this median and half width.
#[track_caller]
pub fn cauchy_lpdf(y: impl Operand, location: impl Operand, scale: impl Operand) -> Tensor {
    evaluate("cauchy_lpdf", Given, [real(y), real(location), real(scale)], |[y, location, scale]| {
        checked(is_positive(scale), -PI.ln() - scale.log()) - log1p_square((y - location) * scale.recip())
    })
}

/// `log(1 + w^2)`, also where the square would overflow.
fn log1p_square(w: Tensor) -> Tensor {
    // Out there the 1 is lost in `|w|` as well, so the logarithm of that is half the result.
    let is_far = w.abs().gt(if w.dtype() == DType::F32 { 1e9 } else { 1e20 });
    let sign = select(w.lt(0), -1, w.ones_like());
    (w * select(is_far, sign, w)).log1p() * select(is_far, 2, w.ones_like())
}

/// The log density of the logistic distribution, whose distribution function is `sigmoid((y - location) / scale)`.
#[track_caller]
pub fn logistic_lpdf(y: impl Operand, location: impl Operand, scale: impl Operand) -> Tensor {
    evaluate("logistic_lpdf", Given, [real(y), real(location), real(scale)], |[y, location, scale]| {
        let z = (y - location) * scale.recip();
        // `abs` would have no curvature at 0.
        let left = select(z.gt(0), -z, z);
        (left - 2.0 * left.softplus()) - checked(is_positive(scale), scale.log())
    })
}

/// The log density of the exponential distribution, whose mean is `1 / rate`.
#[track_caller]
pub fn exponential_lpdf(y: impl Operand, rate: impl Operand) -> Tensor {
    evaluate("exponential_lpdf", Given, [real(y), real(rate)], |[y, rate]| {
        let is_inside = is_nonnegative(y);
        checked(is_positive(rate), rate.log()) - rate * select(is_inside, y, 0) + barrier(y, is_inside)
    })
}

/// The log density of the gamma distribution, whose mean is `shape / rate`.
#[track_caller]
pub fn gamma_lpdf(y: impl Operand, shape: impl Operand, rate: impl Operand) -> Tensor {
    evaluate("gamma_lpdf", Double, [real(y), real(shape), real(rate)], |[y, shape, rate]| {
        let (is_inside, log) = (is_nonnegative(y), select(is_positive(y), y, 1).log());
        let height = checked(is_positive(shape) & is_positive(rate), shape * rate.log() - shape.lgamma());
        let edge = select(y.eq(0), power_at_zero(shape - 1.0), barrier(y, is_inside));
        (shape - 1.0) * log - rate * select(is_inside, y, 0) + height + edge
    })
}

/// The log density of the Weibull distribution, whose mass above `y` is `exp(-(y / scale)^shape)`.
#[track_caller]
pub fn weibull_lpdf(y: impl Operand, shape: impl Operand, scale: impl Operand) -> Tensor {
    evaluate("weibull_lpdf", Double, [real(y), real(shape), real(scale)], |[y, shape, scale]| {
        let log = select(is_positive(y), y, 1).log() - scale.log();
        let height = checked(is_positive(shape) & is_positive(scale), shape.log() - scale.log());
        // At 0 the density is finite only for a shape of 1, which gives it its slope there.
        let power = select(is_positive(y), (shape * log).exp(), select(y.eq(0), y, 0) * scale.recip());
        let edge = select(y.eq(0), power_at_zero(shape - 1.0), barrier(y, is_positive(y)));
        (shape - 1.0) * log - power + height + edge
    })
}

/// The log density of the beta distribution, whose mean is `a / (a + b)`.
#[track_caller]
pub fn beta_lpdf(y: impl Operand, a: impl Operand, b: impl Operand) -> Tensor {
    evaluate("beta_lpdf", Double, [real(y), real(a), real(b)], |[y, a, b]| {
        let is_inside = is_probability(y);
        let left = select(is_inside & y.gt(0), y, 1).log();
        let right = (-select(is_inside & y.lt(1), y, 0)).log1p();
        let edge = select(y.eq(1), power_at_zero(b - 1.0), barrier(y, is_inside));
        let edge = select(y.eq(0), power_at_zero(a - 1.0), edge);
        (a - 1.0) * left + (b - 1.0) * right - checked(is_positive(a) & is_positive(b), a.lbeta(b)) + edge
    })
}

/// The log density of the uniform distribution from `low` to `high`, both included.
#[track_caller]
pub fn uniform_lpdf(y: impl Operand, low: impl Operand, high: impl Operand) -> Tensor {
    evaluate("uniform_lpdf", Given, [real(y), real(low), real(high)], |[y, low, high]| {
        barrier(y, y.ge(low) & y.le(high)) - checked(is_positive(high - low), (high - low).log())
    })
}
