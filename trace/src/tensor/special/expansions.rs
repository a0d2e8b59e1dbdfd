//! Series and continued fractions that take as many terms as each element needs.
//!
//! Each is a loop on scalars under `vmap`, so it runs in lanes and an element does not depend on its neighbours. They stop
//! on a bound of the next term and not on the term: at a whole parameter an expansion may end while its derivative goes on.

use crate::tensor::{Tensor, select};
use crate::transform::{apply, while_loop};
use crate::tree::Tree;

/// The size of the first term that is left out.
const NEGLIGIBLE: f64 = 1e-19;
/// A fraction that needs more terms than this is NaN.
const MOST_TERMS: f64 = 2e5;

/// `numerator / (denominator + ..)` in a continued fraction.
pub(super) struct Level {
    pub numerator: Tensor,
    pub denominator: Tensor,
    /// At least the numerator's size, and not 0 where a parameter just makes that vanish.
    pub bound: Tensor,
}

/// `f` on each element of tensors that have one shape.
fn by_elements<X: Tree>(operands: X, f: impl FnOnce(X) -> Tensor) -> Tensor {
    let shape = operands.leaves()[0].shape();
    if shape.is_empty() {
        return f(operands);
    }
    apply::vmap(f, operands.map_leaves(Tensor::flatten), 0).reshaped(&shape)
}

/// The continued fraction with each `level` from 1 on, to [`NEGLIGIBLE`], and 0 where it is not `wanted`.
///
/// Steed's recurrence for the differences of the convergents counts the levels. Their sum can cancel, so the value is
/// then taken from the last level back.
pub(super) fn fraction<const N: usize>(
    wanted: Tensor,
    parameters: [Tensor; N],
    level: fn(Tensor, [Tensor; N]) -> Level,
) -> Tensor {
    by_elements((wanted, parameters), |(wanted, parameters)| {
        let zero = Tensor::from(0.0);
        let count = |[_, m, ratio, weight]: [Tensor; 4]| {
            let Level { numerator, denominator, bound } =
                level(m + 1.0, parameters.map(Tensor::stop_gradient));
            let ratio = 1.0 / (denominator + numerator * ratio);
            let change = (weight * bound * ratio).abs();
            [change.gt(NEGLIGIBLE) & m.lt(MOST_TERMS), m + 1.0, ratio, change * ratio]
        };
        let [_, levels, ..] = while_loop(|[more, ..]| more, count, [wanted, zero, zero, zero + 1.0], None);
        let rise = |[m, rest]: [Tensor; 2]| {
            let Level { numerator, denominator, .. } = level(m, parameters);
            [m - 1.0, numerator / (denominator + rest)]
        };
        let has_failed = levels.gt(MOST_TERMS);
        let [_, value] = while_loop(|[m, _]| m.gt(0), rise, [select(has_failed, 1, levels), zero], None);
        value * select(has_failed, f64::NAN, 1.0)
    })
}

/// The sum from `n = 1` of `t(n) / (a + n)`, where `t(0) = 1` and `t(n) = t(n - 1) (limit - z / n)`, to [`NEGLIGIBLE`].
///
/// It is 0 where it is not `wanted`. Elsewhere `0 <= limit <= 2/3` and `0 <= z <= 2`, so it has under 150 terms.
pub(super) fn power_series(wanted: Tensor, a: Tensor, limit: Tensor, z: Tensor) -> Tensor {
    by_elements([wanted, a, limit, z], |[wanted, a, limit, z]| {
        let add = |[bound, n, term, sum]: [Tensor; 4]| {
            let share = z / n;
            let term = term * (limit - share);
            [bound * (limit + share).stop_gradient(), n + 1.0, term, sum + term / (a + n)]
        };
        let start = [select(wanted, 1.0, 0.0), 1.0.into(), 1.0.into(), 0.0.into()];
        while_loop(|[bound, n, ..]| bound.gt(NEGLIGIBLE * n), add, start, None)[3]
    })
}
