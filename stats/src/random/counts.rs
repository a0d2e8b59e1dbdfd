//! Draws from the Poisson and binomial distributions.
//!
//! A small mean inverts the distribution function. A large one takes Hörmann's transformed rejection (1993), with the
//! constants of his PTRS and BTRS. Lanes gain nothing from his squeezes, so each candidate is tested against its mass.

use gradlift_trace::tensor::{Ints, Operand, Tensor, select};
use gradlift_trace::transform::while_loop;

use super::stream::{Stream, each, first_accepted};
use crate::arguments::Precision::Double;
use crate::arguments::{count, real, try_evaluate};
use crate::densities::poisson_lpmf;
use crate::densities::support::{is_count, is_nonnegative, is_probability};

/// The least mean for which the hats are above the masses.
const LARGE: f64 = 10.0;

/// Draws of this `shape` from the Poisson distribution with the mean `rate`, as floats.
///
/// They are NaN where the rate is negative or not finite.
#[track_caller]
pub fn poisson_rng(key: Tensor, rate: impl Operand, shape: impl Ints) -> Tensor {
    try_evaluate("poisson_rng", Double, [real(rate)], |parameters| {
        each("poisson_rng", key, shape, parameters, |stream, [rate]| {
            let (is_valid, is_large) = (is_nonnegative(rate), rate.ge(LARGE));
            let small = inverted(stream, is_valid & !is_large, (-rate).exp(), |k| rate / (k + 1.0));
            let b = 0.931 + 2.53 * rate.sqrt();
            let hat =
                Hat { a: 0.02483 * b - 0.059, b, centre: rate + 0.43, area: 1.1239 + 1.1328 / (b - 3.4) };
            select(
                is_valid,
                hat.draw(stream, is_valid & is_large, small, |k| poisson_lpmf(k, rate)),
                f64::NAN,
            )
        })
    })
}

/// Draws of this `shape` of the number of successes in `n` trials, each with the probability `p`, as floats.
///
/// They are NaN where `n` is not a count, or `p` is not from 0 to 1.
#[track_caller]
pub fn binomial_rng(key: Tensor, n: impl Operand, p: impl Operand, shape: impl Ints) -> Tensor {
    try_evaluate("binomial_rng", Double, [count(n), real(p)], |parameters| {
        each("binomial_rng", key, shape, parameters, |stream, [n, p]| {
            let is_valid = is_count(n) & is_probability(p);
            let rarer = rare_successes(stream, is_valid, n, p.minimum(1.0 - p));
            select(is_valid, select(p.gt(0.5), n - rarer, rarer), f64::NAN)
        })
    })
}

/// A binomial draw for a `p` of at most a half.
fn rare_successes(stream: Stream, is_valid: Tensor, n: Tensor, p: Tensor) -> Tensor {
    let (mean, odds) = (n * p, p / (1.0 - p));
    let is_large = mean.ge(LARGE);
    let small =
        inverted(stream, is_valid & !is_large, (n * (-p).log1p()).exp(), |k| odds * (n - k) / (k + 1.0));
    let deviation = (mean * (1.0 - p)).sqrt();
    let b = 1.15 + 2.53 * deviation;
    let hat =
        Hat { a: 0.0248 * b + 0.01 * p - 0.0873, b, centre: mean + 0.5, area: (2.83 + 5.1 / b) * deviation };
    // This is the log mass but for a constant. It stays finite even where all candidates round to the mean.
    let weight = |k: Tensor| poisson_lpmf(k, mean) + poisson_lpmf(n - k, n - mean);
    let at_mode = weight((mean + p).floor());
    hat.draw(stream, is_valid & is_large, small, |k| weight(k) - at_mode)
}

/// The count at which the masses add up to a uniform draw, given the mass of 0 and the `ratio` of the next to each.
fn inverted(stream: Stream, is_wanted: Tensor, at_zero: Tensor, ratio: impl Fn(Tensor) -> Tensor) -> Tensor {
    // The rounded masses may add up to less than the draw, so the search also ends where they fade away.
    let goes_on = |[k, mass, rest]: [Tensor; 3]| is_wanted & rest.gt(mass) & (mass * ratio(k)).gt(1e-18);
    let next = |[k, mass, rest]: [Tensor; 3]| [k + 1.0, mass * ratio(k), rest - mass];
    while_loop(goes_on, next, [0.0.into(), at_zero, stream.uniform(-1)], None)[0]
}

/// The distribution of `centre + u (b + 2 a / (1/2 - |u|))` for a uniform `u` from -1/2 to 1/2.
struct Hat {
    a: Tensor,
    b: Tensor,
    centre: Tensor,
    /// What its density is multiplied by to lie above the masses.
    area: Tensor,
}

impl Hat {
    fn draw(
        self,
        stream: Stream,
        is_wanted: Tensor,
        otherwise: Tensor,
        log_mass: impl FnOnce(Tensor) -> Tensor,
    ) -> Tensor {
        first_accepted(is_wanted, otherwise, |[first, second]| {
            let u = stream.uniform(first) - 0.5;
            let edge = 0.5 - u.abs();
            let k = (self.centre + u * (self.b + 2.0 * self.a / edge)).floor();
            let height = stream.uniform(second) * self.area / (self.b + self.a / edge.square());
            (k, height.log().le(log_mass(k)))
        })
    }
}
