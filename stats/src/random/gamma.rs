//! Draws from the gamma and beta distributions, by Marsaglia and Tsang's method (2000).

use gradlift_trace::tensor::{Ints, Operand, Tensor, select};

use super::stream::{Stream, each, first_accepted};
use crate::arguments::Precision::Double;
use crate::arguments::{real, try_evaluate};
use crate::densities::support::is_positive;

/// Draws of this `shape` from the gamma distribution with the shape parameter `a`, whose mean is `a / rate`.
///
/// They are NaN unless both are positive and finite. With a tiny `a`, many round to 0.
#[track_caller]
pub fn gamma_rng(key: Tensor, a: impl Operand, rate: impl Operand, shape: impl Ints) -> Tensor {
    try_evaluate("gamma_rng", Double, [real(a), real(rate)], |parameters| {
        each("gamma_rng", key, shape, parameters, |stream, [a, rate]| {
            let Factors { bulk, log_root } = factors(stream, a);
            let draw = select(a.lt(1), (bulk.log() + log_root / a - rate.log()).exp(), bulk / rate);
            select(is_positive(rate), draw, f64::NAN)
        })
    })
}

/// Draws of this `shape` from the beta distribution, whose mean is `a / (a + b)`.
///
/// They are NaN unless both are positive and finite. With a tiny one, many round to 0 or 1.
#[track_caller]
pub fn beta_rng(key: Tensor, a: impl Operand, b: impl Operand, shape: impl Ints) -> Tensor {
    try_evaluate("beta_rng", Double, [real(a), real(b)], |parameters| {
        each("beta_rng", key, shape, parameters, |stream, [a, b]| {
            // The odds are a ratio of gamma draws. Both may underflow, and even their logarithms may overflow.
            let (ours, theirs, least) =
                (factors(stream.branch(0), a), factors(stream.branch(1), b), a.minimum(b));
            let roots = (ours.log_root * (least / a) - theirs.log_root * (least / b)) / least;
            ((ours.bulk / theirs.bulk).log() + roots).sigmoid()
        })
    })
}

/// A draw of shape `a` and rate 1, as `bulk * exp(log_root / a)`.
struct Factors {
    /// A draw of shape `a`, or of `a + 1` where `a` is below 1. It is NaN for an invalid `a`.
    bulk: Tensor,
    /// The logarithm of a uniform draw where `a` is below 1, and otherwise 0.
    log_root: Tensor,
}

fn factors(stream: Stream, a: Tensor) -> Factors {
    let centre = select(a.lt(1), a + 1.0, a) - 1.0 / 3.0;
    let spread = (3.0 * centre.sqrt()).recip();
    let bulk = first_accepted(is_positive(a), f64::NAN.into(), |[first, second]| {
        let normal = stream.uniform(first).ndtri();
        let t = spread * normal;
        // This is `log(v) - (v - 1)` for the cube `v` of `1 + t`, without rounding that sum.
        let fall = 3.0 * (t.log1p() - t) - t.square() * (3.0 + t);
        let is_accepted = stream.uniform(second).log().lt(0.5 * normal.square() + centre * fall);
        (centre * (1.0 + t).powi(3), is_accepted)
    });
    Factors { bulk, log_root: select(a.lt(1), stream.uniform(-1).log(), 0) }
}
