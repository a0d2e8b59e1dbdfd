//! Differences of `lgamma` and `digamma` that would cancel, from Stirling's series, and `lbeta` on top of them.
//!
//! From [`FAR`] on, the series is within 1e-19. Its leading terms are subtracted on paper.

use std::f64::consts::TAU;

use super::coefficients::{ATANH, DIGAMMA_TAIL, STIRLING};
use super::{polynomial, widened};
use crate::tensor::operand::IntoTerm;
use crate::tensor::{Operand, Tensor, select};
use crate::transform::apply;

/// Where the series takes over.
const FAR: i32 = 10;

/// The beta function.
impl Tensor {
    /// `lgamma(self) + lgamma(b) - lgamma(self + b)`.
    ///
    /// For positive operands, however far apart, it and its slopes are within 1e-13 away from its zeros.
    #[doc(alias = "betaln")]
    #[track_caller]
    pub fn lbeta(self, b: impl Operand) -> Tensor {
        widened("lbeta", [self.term(), b.term()], |operands| {
            let rule = |[a, b]: [Tensor; 2], [da, db]: [Tensor; 2]| {
                let is_positive = a.gt(0) & b.gt(0);
                let slope = |own: Tensor, other: Tensor| {
                    select(is_positive, -digamma_step(own, other), own.digamma() - (a + b).digamma())
                };
                da * slope(a, b) + db * slope(b, a)
            };
            apply::custom_jvp(log_beta, rule, operands)
        })
    }
}

fn log_beta([a, b]: [Tensor; 2]) -> Tensor {
    let (low, high, sum) = (a.minimum(b), a.maximum(b), a + b);
    let ratio = low / high;
    let shared = correction(high) - correction(sum) - high * ratio.log1p() - (low - 0.5) * ratio.log1p();
    let one_far = low.lgamma() - low * (high.log() - 1.0);
    let both_far = (low - 0.5) * ratio.log() + 0.5 * (TAU.ln() - high.log()) + correction(low);
    let far = select(high.is_infinite(), f64::NEG_INFINITY, select(low.lt(FAR), one_far, both_far) + shared);
    let near = select(low.eq(0), f64::INFINITY, low.lgamma() + (high.lgamma() - sum.lgamma()));
    select(low.gt(0) & high.ge(FAR), far, near)
}

/// `lgamma(x)` less `(x - 1/2) log(x) - x + log(2π) / 2`, from [`FAR`] on.
fn correction(x: Tensor) -> Tensor {
    let inverse = 1.0 / x;
    inverse * polynomial(inverse.square(), &STIRLING)
}

/// `(p(u) - p(v)) / (u - v)` for the polynomial `p` with these coefficients, with no subtraction.
fn divided_difference(u: Tensor, v: Tensor, coefficients: &[f64]) -> Tensor {
    let last = u.full_like(coefficients[coefficients.len() - 1]);
    let step = |(value, difference): (Tensor, Tensor), &coefficient: &f64| {
        let value = value * u + coefficient;
        (value, difference * v + value)
    };
    coefficients[1..coefficients.len() - 1].iter().rev().fold((last, last), step).1
}

/// `lgamma(x + step) - lgamma(x)` for positive `x`, within a few ULP of `step * (3 + |digamma(x)|)`.
pub(super) fn lgamma_step(x: Tensor, step: Tensor) -> Tensor {
    let far = x + FAR;
    let (u, v) = (1.0 / far, 1.0 / (far + step));
    let fall = polynomial(u * u, &STIRLING) + v * (u + v) * divided_difference(u * u, v * v, &STIRLING);
    // The product of each `1 + step / (x + k)`, less 1.
    let growth = (1..FAR).fold(step / x, |growth, k| growth + (growth + 1.0) * (step / (x + k)));
    (far - 0.5) * (step / far).log1p() + step * ((far + step).log() - 1.0 - u * v * fall) - growth.log1p()
}

/// `digamma(x + step) - digamma(x)` for positive operands, as a sum of positive terms.
fn digamma_step(x: Tensor, step: Tensor) -> Tensor {
    let far = x + FAR;
    let (u, v) = (1.0 / far, 1.0 / (far + step));
    let tail = step * v * u * (0.5 + (u + v) * divided_difference(u * u, v * v, &DIGAMMA_TAIL));
    let term = |x: Tensor| step / (x + step) / x;
    // The derivative of the first term's quotient would cancel beside a tiny `x`.
    let first = select(step.lt(x), term(x), 1.0 / x - 1.0 / (x + step));
    (1..FAR).rev().fold(tail, |sum, k| sum + term(x + k)) + first + (step / far).log1p()
}

/// `log(x^a e^-x / Γ(a))` for positive operands, given `x - a` to full relative precision.
///
/// The error is a few ULP of the result, or of 50 if that is more.
pub(super) fn log_gamma_kernel(a: Tensor, x: Tensor, gap: Tensor) -> Tensor {
    let is_far = a.ge(FAR);
    let power = a * select(is_far, x / a, x).log();
    // As `log(x / a) = 2 atanh(s)`, the first order of `gap - power` cancels on paper.
    let s = gap / (x + a);
    let central = s * (gap - 2.0 * a * s.square() * polynomial(s.square(), &ATANH));
    let deviance = select(s.abs().lt(1.0 / 3.0), central, gap - power);
    select(is_far, 0.5 * (a / TAU).log() - correction(a) - deviance, power - x - a.lgamma())
}
