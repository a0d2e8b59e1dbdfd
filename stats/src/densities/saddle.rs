//! Masses of counts around their saddle point (Loader, 2000).
//!
//! The logarithm of a Poisson mass is `k log(mean) - mean - lgamma(k + 1)`, whose terms are far larger than their sum. It
//! is also the [`peak`] that it has at `mean = k`, plus `k` times the [`fall`] from there, and neither of those cancels.
//! Binomial and negative binomial masses are ratios of three Poisson masses.

use std::f64::consts::TAU;

use gradlift_trace::tensor::{Tensor, select};
use gradlift_trace::transform::apply;

/// From here on, the seven terms of [`STIRLING`] are within 3e-17.
const FAR: f64 = 10.0;
/// `B(2n) / (2n (2n - 1))` for the Bernoulli numbers `B`.
const STIRLING: [f64; 7] =
    [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0, -691.0 / 360360.0, 1.0 / 156.0];

/// `x log(x) - x - lgamma(x)` for a positive `f64`, within 1e-14.
pub fn gamma_peak(x: Tensor) -> Tensor {
    let (log, inverse) = (x.log(), x.recip());
    let series = STIRLING.iter().rev().fold(x.zeros_like(), |rest, &term| rest * inverse.square() + term);
    select(x.lt(FAR), x * (log - 1.0) - x.lgamma(), 0.5 * (log - TAU.ln()) - inverse * series)
}

/// `k log(k) - k - lgamma(k + 1)` for a positive `f64`.
pub fn peak(k: Tensor) -> Tensor {
    gamma_peak(k) - k.log()
}

/// `log(ratio) - (ratio - 1)`, where the ratio is that of the mean to the count.
pub fn fall(ratio: Tensor) -> Tensor {
    ratio.log() - (ratio - 1.0)
}

/// The [`fall`] for the logarithm of the ratio.
pub fn fall_by_log(log: Tensor) -> Tensor {
    apply::custom_jvp(|log: Tensor| log - log.expm1(), |log, change| change * -log.expm1(), log)
}
