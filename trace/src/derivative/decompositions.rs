//! `eigh`, `svd` and `qr`. Each factor is a result of its own, so one that is not used has no tangent to compute.
//!
//! The vectors of a repeated value have no derivative. They get NaN from a last factor for each column, which a mask
//! keeps away from the other vectors. An infinite reciprocal of the gap would meet their zeros in a product.

use super::builtin::call;
use super::formula::{Known, Tangent};
use super::linalg::{apply, triangle};
use crate::graph::{Args, Axes, Binary, Builder, Builtin, Id, Linalg, Reduction};

/// The values, as a row, and each part of the vectors, from the `parts` of matrices of `f64` that are not empty.
pub(crate) fn eigh(b: &mut Builder, parts: &[Id]) -> Vec<Id> {
    let [_, n] = extents(b, parts[0]);
    factors(b, Builtin::Eigh, Linalg::Eigh, parts, &[1, n, n][..=parts.len()])
}

/// `u`, the values as a row, and `vᵀ`, of such matrices that are not wide.
pub(crate) fn svd(b: &mut Builder, a: Id) -> Vec<Id> {
    let [m, n] = extents(b, a);
    factors(b, Builtin::Svd, Linalg::Svd, &[a], &[m, 1, n])
}

/// `q` and `r`, of such matrices that are not wide.
pub(crate) fn qr(b: &mut Builder, a: Id) -> Vec<Id> {
    let heights = extents(b, a);
    factors(b, Builtin::Qr, Linalg::Qr, &[a], &heights)
}

fn extents(b: &Builder, a: Id) -> [usize; 2] {
    *b.shape(a).last_chunk().expect("a matrix has two axes")
}

/// A routine's result, cut into factors of these `heights`.
fn factors(b: &mut Builder, builtin: Builtin, kind: Linalg, args: &[Id], heights: &[usize]) -> Vec<Id> {
    call(b, builtin, args, |args| {
        let all = args[0].with(|b, _| b.linalg(kind, &args.iter().map(|arg| arg.id).collect::<Args>()));
        let start = |k: usize| heights[..k].iter().sum();
        let rows = all.shape().len() - 2;
        (0..heights.len()).map(|k| all.with(|b, all| b.narrow(all, rows, start(k), heights[k]))).collect()
    })
}

/// The axis of the rows of `a`.
fn down(a: Known<'_>) -> Axes {
    Axes(1 << (a.shape().len() - 2))
}

/// Divides where the divisor is not zero, and is absent elsewhere.
fn over<'a>(t: Tangent<'a>, divisor: Known<'a>) -> Tangent<'a> {
    let is_zero = divisor.is(0.0);
    (t / is_zero.select(divisor.fill(1.0), divisor)).only(!is_zero)
}

/// Whether each value repeats, as a row, from the `gaps` between each two.
fn repeated(gaps: Known<'_>) -> Known<'_> {
    let ties = gaps.is(0.0).select(gaps.fill(1.0), gaps.fill(0.0)).reduced(Reduction::Sum, down(gaps));
    ties.fill(1.0).binary(Binary::Lt, ties)
}

/// NaN where `undefined` holds, and otherwise 1, in the type of `like`.
fn spoiler<'a>(undefined: Known<'a>, like: Known<'a>) -> Known<'a> {
    undefined.stretched(like).select(like.fill(f64::NAN), like.fill(1.0))
}

/// The parts of a product of real or complex matrices, from the `product` of each two parts.
fn multiplied<'a>(parts: usize, product: impl Fn(usize, usize) -> Tangent<'a>) -> Vec<Tangent<'a>> {
    match parts {
        1 => vec![product(0, 0)],
        _ => vec![product(0, 0) - product(1, 1), product(0, 1) + product(1, 0)],
    }
}

/// With `m = vᴴ da v`, the values change by its diagonal, and the vectors by `v (m / gaps)`. That leaves the phase of a
/// complex vector as it is, so it serves only functions that do not depend on the phase.
pub(super) fn eigh_tangents<'a>(da: &[Tangent<'a>], results: &[Known<'a>]) -> Vec<Tangent<'a>> {
    let (v, parts) = (&results[1..], da.len());
    let (lower, below) = (triangle(v[0], Binary::Le), triangle(v[0], Binary::Lt));
    let mut whole = vec![da[0].or(lower, da[0].transposed())];
    whole.extend(da.get(1).map(|im| im.only(below) - im.only(below).transposed()));
    let moved = multiplied(parts, |i, j| whole[i].matmul(v[j]));
    let dw = (1..parts).fold(moved[0] * v[0], |sum, k| sum + moved[k] * v[k]).sum(down(v[0]));

    let w = results[0].stretched(v[0]);
    let gaps = w - w.transposed();
    let m = multiplied(parts, |i, j| v[i].transposed().matmul(if i == 0 { moved[j] } else { -moved[j] }));
    let dv = multiplied(parts, |i, j| v[i].matmul(over(m[j], gaps)));
    std::iter::once(dw).chain(dv.into_iter().map(|dv| dv * spoiler(repeated(gaps), gaps))).collect()
}

/// With `p = uᵀ da v`, the values change by its diagonal. Its symmetric part turns `u` and `v` together, and the rest
/// turns them against each other. A tall `u` also leaves its span.
pub(super) fn svd_tangents<'a>(da: Tangent<'a>, results: &[Known<'a>]) -> Vec<Tangent<'a>> {
    let &[u, values, vt] = results else { unreachable!("it has three factors") };
    let moved = da.matmul(vt.transposed());
    let (p, s) = (u.transposed().matmul(moved), values.stretched(vt));
    let gaps = s - s.transposed();
    let together = over(p + p.transposed(), gaps) * s.fill(0.5);
    let against = over(p - p.transposed(), s + s.transposed()).only(!triangle(vt, Binary::Eq)) * s.fill(0.5);
    let du = if u.shape() == vt.shape() {
        u.matmul(together + against) * spoiler(repeated(gaps), u)
    } else {
        let undefined = repeated(gaps).binary(Binary::Or, values.is(0.0));
        (u.matmul(together + against - over(p, s)) + over(moved, values.stretched(u))) * spoiler(undefined, u)
    };
    let dvt = (together - against).transposed().matmul(vt) * spoiler(repeated(gaps).transposed(), vt);
    vec![du, (moved * u).sum(down(u)), dvt]
}

/// `qᵀ da r⁻¹` is the sum of `qᵀ dq`, which is antisymmetric, and `dr r⁻¹`, which is upper triangular.
pub(super) fn qr_tangents<'a>(da: Tangent<'a>, results: &[Known<'a>]) -> Vec<Tangent<'a>> {
    let &[q, r] = results else { unreachable!("it has two factors") };
    let solve = Linalg::SolveTriangular { lower: false, transposed: true };
    let moved = apply(solve, &[r, q], 1, da.transposed()).transposed();
    let (p, below) = (q.transposed().matmul(moved), triangle(r, Binary::Lt));
    let growth = p.only(!below) + p.only(below).transposed();
    vec![moved - q.matmul(growth), growth.matmul(r).only(!below)]
}
