//! What `logsumexp`, `softmax` and `log_softmax` are made of, with one `exp` for each element.
//!
//! Where one element outweighs all the others, the plain formulas subtract numbers that are nearly equal, such as
//! `p - p^2` for a probability near 1. So the logarithm is `log1p` of the others' weight, and the shift moves with
//! that element, which leaves the element's own weight no derivative to cancel.

use super::builtin::call;
use super::formula::{Known, Tangent};
use crate::graph::{Axes, Binary, Builder, Builtin, Func, Id, Reduction, Unary};

/// The exponentials of a tensor, in groups along some axes. Those stay, with extent 1, in what a group shares.
pub(crate) struct Exponentials {
    /// `log(sum(exp(x)))`
    pub logsumexp: Id,
    /// `x` less a shift: the greatest of its group, if that is finite.
    pub shifted: Id,
    /// `exp(shifted)`
    pub weights: Id,
    /// `sum(weights)`
    pub total: Id,
    /// `log(total)`
    pub log_total: Id,
}

impl Exponentials {
    /// The groups are not empty.
    pub fn of(b: &mut Builder, x: Id, axes: Axes) -> Exponentials {
        let results = call(b, Builtin::Exponentials, &[x], |args| values(args[0], axes));
        let [logsumexp, shifted, weights, total, log_total] = results[..] else {
            unreachable!("five results")
        };
        Exponentials { logsumexp, shifted, weights, total, log_total }
    }
}

fn values(x: Known<'_>, axes: Axes) -> Vec<Known<'_>> {
    let greatest = x.reduced(Reduction::Max, axes);
    let is_finite = greatest.unary(Unary::Abs).binary(Binary::Lt, greatest.fill(f64::INFINITY));
    let shift = is_finite.select(greatest, greatest.fill(0.0));
    let shifted = x - shift.stretched(x);
    let weights = shifted.math(Func::Exp);
    let total = weights.reduced(Reduction::Sum, axes);
    let others = weights.is(1.0).select(x.fill(0.0), weights).reduced(Reduction::Sum, axes);
    let log_total =
        is_dominated(total).binary(Binary::And, is_finite).select(others, total - 1.0).math(Func::Log1p);
    vec![log_total + shift, shifted, weights, total, log_total]
}

/// Whether the element whose weight is 1 outweighs the rest of its group.
fn is_dominated(total: Known<'_>) -> Known<'_> {
    total.binary(Binary::Lt, total.fill(2.0))
}

/// The tangent of each of the `results`.
pub(super) fn tangents<'a>(dx: Tangent<'a>, results: &[Known<'a>], axes: Axes) -> Vec<Tangent<'a>> {
    let (weights, total) = (results[2], results[3]);
    // No weight is negative.
    let dominant = is_dominated(total).select(total.fill(1.0), total.fill(-1.0));
    let shifted =
        dx - dx.only(weights.binary(Binary::Eq, dominant.stretched(weights))).sum(axes).stretched(weights);
    let sum = (shifted * weights).sum(axes);
    // A group that is all -inf has no weight, and gets the slope 0.
    let logsumexp = (dx * weights).sum(axes) / total.is(0.0).select(total.fill(1.0), total);
    vec![logsumexp, shifted, shifted * weights, sum, sum / total]
}
