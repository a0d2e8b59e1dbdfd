//! The Euclidean norm, and the unit vector that is its gradient.

use std::iter::once;

use super::builtin::call;
use super::formula::{Known, Tangent};
use crate::graph::{Axes, Binary, Builder, Builtin, Elem, Id, Reduction, Unary};

/// No two components of a unit vector are this large.
const DOMINANT: f64 = 0.75;

/// The norm along `axes`, which stay with extent 1, of the real `parts` of a tensor. The groups are not empty.
pub(crate) fn norm(b: &mut Builder, parts: &[Id], axes: Axes) -> Id {
    let elem = b.elem(parts[0]);
    call(b, Builtin::Norm, parts, |parts| values(parts, elem, axes))[0]
}

/// The norm, and each part of the unit vector.
fn values<'a>(parts: &[Known<'a>], elem: Elem, axes: Axes) -> Vec<Known<'a>> {
    // Sizes within `safe` of 1 are left alone. `limit` and its reciprocal are normal floats.
    let (safe, limit) = if elem == Elem::F32 { (1e9, 1e37) } else { (1e70, 1e300) };
    let sizes = parts.iter().map(|part| part.unary(Unary::Abs));
    let size = fold(sizes, |a, b| a.binary(Binary::Max, b)).reduced(Reduction::Max, axes);
    let [huge, tiny] =
        [size.fill(safe).binary(Binary::Lt, size), size.binary(Binary::Lt, size.fill(1.0 / safe))];
    let (one, clamped) = (size.fill(1.0), size.binary(Binary::Max, size.fill(1.0 / limit)));
    let scale =
        huge.binary(Binary::Or, tiny).select(one / clamped.binary(Binary::Min, size.fill(limit)), one);
    let scaled: Vec<Known<'a>> = parts.iter().map(|&part| part * scale.stretched(part)).collect();
    let total = fold(scaled.iter().map(|&part| part * part), |a, b| a + b).reduced(Reduction::Sum, axes);
    let root = total.unary(Unary::Sqrt);
    let inverse = one / nonzero(root);
    once(root / scale).chain(scaled.iter().map(|&part| part * inverse.stretched(part))).collect()
}

/// The tangent of each of the `results`, from those of the parts. All are absent where the norm is 0.
pub(super) fn tangents<'a>(dv: &[Tangent<'a>], results: &[Known<'a>], axes: Axes) -> Vec<Tangent<'a>> {
    let (norm, unit) = (results[0], &results[1..]);
    let (live, parts) = (!norm.is(0.0), 0..unit.len());
    let total = |term: &dyn Fn(usize) -> Tangent<'a>| fold(parts.clone().map(term), |a, b| a + b).sum(axes);
    let slope = total(&|k| dv[k] * unit[k]).only(live);

    // The unit vector turns by the part of `dv` that is across it. Next to an axis, `dv - u (u . dv)` cancels, so
    // first `dv` loses the multiple of `u` that leaves it nothing along that axis.
    let dominant: Vec<_> =
        unit.iter().map(|u| u.fill(DOMINANT).binary(Binary::Lt, u.unary(Unary::Abs))).collect();
    let pivots = parts.clone().map(|k| dominant[k].select(unit[k], unit[k].fill(0.0)));
    let pivot = fold(pivots, |a, b| a + b).reduced(Reduction::Sum, axes);
    let multiple = (total(&|k| dv[k].only(dominant[k])) / nonzero(pivot)).stretched(unit[0]);
    let rest: Vec<_> = parts.clone().map(|k| (dv[k] - multiple * unit[k]).only(!dominant[k])).collect();
    let along = total(&|k| rest[k] * unit[k]).stretched(unit[0]);
    let turn =
        |k: usize| ((rest[k] - along * unit[k]) / norm.stretched(unit[k])).only(live.stretched(unit[k]));
    once(slope).chain(parts.clone().map(turn)).collect()
}

/// `x`, with 1 in place of 0.
fn nonzero(x: Known<'_>) -> Known<'_> {
    x.is(0.0).select(x.fill(1.0), x)
}

fn fold<T>(parts: impl Iterator<Item = T>, combine: impl FnMut(T, T) -> T) -> T {
    parts.reduce(combine).expect("a tensor has a real part")
}
