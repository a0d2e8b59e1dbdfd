//! What `logsumexp`, `softmax` and `log_softmax` are made of, with one `exp` for each element.
//!
//! Where one element outweighs all the others, the plain formulas subtract numbers that are nearly equal, such as
//! `p - p^2` for a probability near 1. So the others' weight is also summed apart, for the logarithm, and the shift
//! moves with that element, which leaves the element's own weight no derivative to cancel.

use super::builtin::call;
use super::formula::{Known, Tangent};
use crate::graph::{Axes, Binary, Builder, Builtin, Func, Id, Reduction, Unary};

/// The normalisations of a tensor, in groups along some axes.
pub(crate) struct Exponentials {
    /// The axes stay, with extent 1.
    pub logsumexp: Id,
    pub softmax: Id,
    pub log_softmax: Id,
}

impl Exponentials {
    /// The groups are not empty.
    pub fn of(b: &mut Builder, x: Id, axes: Axes) -> Exponentials {
        let results = call(b, Builtin::Exponentials, &[x], |args| values(args[0], axes));
        Exponentials { logsumexp: results[0], softmax: results[1], log_softmax: results[2] }
    }
}

/// Those three, and for their derivatives the weight of each element and the total of each group.
fn values(x: Known<'_>, axes: Axes) -> Vec<Known<'_>> {
    let greatest = x.reduced(Reduction::Max, axes);
    let is_finite = greatest.unary(Unary::Abs).binary(Binary::Lt, greatest.fill(f64::INFINITY));
    let shift = is_finite.select(greatest, greatest.fill(0.0));
    let shifted = x - shift.stretched(x);
    let weights = shifted.math(Func::Exp);
    let total = weights.reduced(Reduction::Sum, axes);
    let others = weights.is(1.0).select(x.fill(0.0), weights).reduced(Reduction::Sum, axes);
    // This is what was rounded away when the others were added to 1.
    let lost = is_dominated(total).select(others - (total - 1.0), total.fill(0.0));
    let log_total = total.math(Func::Log) + lost;
    let [logsumexp, softmax] = match are_pairs(x, total) {
        true => of_pairs(x, axes, greatest, is_finite),
        false => [log_total + shift, weights / total.stretched(x)],
    };
    vec![logsumexp, softmax, shifted - log_total.stretched(x), weights, total]
}

fn are_pairs(x: Known<'_>, total: Known<'_>) -> bool {
    x.shape().iter().product::<usize>() == 2 * total.shape().iter().product::<usize>()
}

/// The `logsumexp` and the `softmax` of groups of two, by one call of a routine in place of three.
fn of_pairs<'a>(x: Known<'a>, axes: Axes, greatest: Known<'a>, is_finite: Known<'a>) -> [Known<'a>; 2] {
    let gap = is_finite.select(x.reduced(Reduction::Min, axes) - greatest, greatest.fill(f64::NEG_INFINITY));
    let lesser = gap.math(Func::Sigmoid);
    let greater = is_finite.select(greatest.fill(1.0) - lesser, greatest.fill(f64::NAN));
    let is_lesser = x.binary(Binary::Lt, greatest.stretched(x));
    [greatest + gap.math(Func::Softplus), is_lesser.select(lesser.stretched(x), greater.stretched(x))]
}

/// Whether the element whose weight is 1 outweighs the rest of its group.
fn is_dominated(total: Known<'_>) -> Known<'_> {
    total.binary(Binary::Lt, total.fill(2.0))
}

/// The tangent of each of the `results`.
pub(super) fn tangents<'a>(dx: Tangent<'a>, results: &[Known<'a>], axes: Axes) -> Vec<Tangent<'a>> {
    let &[value, softmax, _, weights, total] = results else { unreachable!("it has five results") };
    let relative_to = |dominant: Known<'a>| dx - dx.only(dominant).sum(axes).stretched(weights);

    // This reads the probabilities alone, so that nothing else is kept for it.
    let moved = relative_to(softmax.fill(0.5).binary(Binary::Lt, softmax)) * softmax;
    let probabilities = moved - moved.sum(axes).stretched(softmax) * softmax;

    // No weight is negative.
    let top = is_dominated(total).select(total.fill(1.0), total.fill(-1.0));
    let shifted = relative_to(weights.binary(Binary::Eq, top.stretched(weights)));
    let sum = (shifted * weights).sum(axes);
    // A group that is all -inf has no weight, and gets the slope 0.
    let logsumexp = match are_pairs(weights, total) {
        true => {
            (dx * value.is(f64::NEG_INFINITY).stretched(softmax).select(softmax.fill(0.0), softmax)).sum(axes)
        }
        false => (dx * weights).sum(axes) / total.is(0.0).select(total.fill(1.0), total),
    };
    vec![logsumexp, probabilities, shifted - (sum / total).stretched(weights), shifted * weights, sum]
}
