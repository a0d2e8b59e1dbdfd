//! `svd` and `qr` of complex matrices of `f64` that are neither wide nor empty.
//!
//! Each is a routine with a rule in terms of its results, so the routine is never differentiated. The rules are those of
//! `derivative::decompositions`, with what the phases add.

use gradlift_runtime::linalg::ComplexRoutine;

use super::complex_factors::{from_rows, routine_on_rows};
use super::make::{iota, on_diagonal};
use super::{Tensor, complex, select};
use crate::transform::apply::custom_jvp_with_result;

/// An element whose square is within this factor of the largest counts as tied with it, as in the real routine.
const TIED: f64 = 0.99 * 0.99;

/// What a routine gives for each column of `a`: a column as long, one of a square matrix, and the rest as a row.
fn columns(kind: ComplexRoutine, a: Tensor) -> [Tensor; 3] {
    let (all, long) = (routine_on_rows(kind, a.t()), 2 * a.dim(-2));
    let both = long + 2 * a.dim(-1);
    [from_rows(all.take(..long, -1)), from_rows(all.take(long..both, -1)), all.take(both.., -1)]
        .map(Tensor::t)
}

/// `q` and `r`. `qᴴ da r⁻¹` is the sum of `qᴴ dq`, which is anti-Hermitian, and `dr r⁻¹`, which is upper triangular with a
/// real diagonal.
pub(super) fn qr(a: Tensor) -> [Tensor; 2] {
    let value = |a| {
        let [q, r, _] = columns(ComplexRoutine::Qr, a);
        [q, r]
    };
    let rule = |a: Tensor, [q, r]: [Tensor; 2], da: Tensor| {
        let moved = r.t().solve_triangular(da.t()).t();
        let p = q.herm().matmul(moved);
        let growth = select(on_diagonal(a.dim(-1)), p.real(), p + p.herm()).triu();
        [moved - q.matmul(growth), growth.matmul(r).triu()]
    };
    custom_jvp_with_result(value, rule, a)
}

/// `u`, the values as a row, and `vᴴ`.
pub(super) fn svd(a: Tensor) -> [Tensor; 3] {
    let value = |a| columns(ComplexRoutine::Svd, a);
    let [u, v, s] = custom_jvp_with_result(value, |_, factors, da| svd_tangents(da, factors), a);
    let [u, v] = with_fixed_phases([u, v], v);
    // The difference makes a zero positive.
    [u, s, complex(v.real(), 0.0 - v.imag()).t()]
}

/// They leave the phase of each right vector as it is, so they serve only functions that do not depend on the phase that
/// a pair shares.
fn svd_tangents(da: Tensor, [u, v, s]: [Tensor; 3]) -> [Tensor; 3] {
    let over = |t: Tensor, divisor: Tensor| {
        t.by_parts(|part| select(divisor.eq(0), 0, part / select(divisor.eq(0), 1, divisor)))
    };
    let spoiled = |t: Tensor, undefined: Tensor| t * select(undefined, f64::NAN, s.ones_like());
    let (moved, gaps, is_own) = (da.matmul(v), s - s.t(), on_diagonal(v.dim(-1)));
    let (p, repeats) = (u.herm().matmul(moved), select(gaps.eq(0), s.ones_like(), 0).sum_keepdims(-2).gt(1));
    let together = 0.5 * over(p + p.herm(), gaps);
    let against = 0.5 * over(p - p.herm(), s + s.t());
    let turn = together + select(is_own, 2.0 * against, against);
    let du =
        if u.shape() == v.shape() { u.matmul(turn) } else { u.matmul(turn - over(p, s)) + over(moved, s) };
    let dv = v.matmul(select(is_own, 0, together - against));
    [spoiled(du, repeats | s.eq(0)), spoiled(dv, repeats), (moved * u.conj()).real().sum_keepdims(-2)]
}

/// Complex columns, each turned by the phase that makes the first of the largest elements in that column of `guide`
/// positive. The result does not depend on the phases that they had, so its derivatives are true although theirs ignore
/// the phase.
pub(super) fn with_fixed_phases<const N: usize>(vectors: [Tensor; N], guide: Tensor) -> [Tensor; N] {
    let sizes = (guide.real().square() + guide.imag().square()).stop_gradient();
    let (n, is_large) = (guide.dim(-2), sizes.ge(TIED * sizes.max_keepdims(-2)));
    let rows = iota(n).unsqueeze(1);
    let first = select(is_large, rows, n - 1).min_keepdims(-2);
    let leading = select(rows.eq(first), guide, 0.0).sum_keepdims(-2);
    let length = (leading.real().square() + leading.imag().square()).sqrt();
    vectors.map(|columns| (columns * leading.conj()).by_parts(|part| part / length))
}
