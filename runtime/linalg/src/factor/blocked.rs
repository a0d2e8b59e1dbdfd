//! Large matrices, through faer. `a` is stored by columns and `b` by rows.

use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::cholesky::llt;
use faer::linalg::lu::partial_pivoting as plu;
use faer::linalg::qr::no_pivoting as qr;
use faer::linalg::triangular_solve as triangular;
use faer::{MatMut, MatRef, Par};

fn by_rows(b: &mut [f64], rows: usize, columns: usize) -> MatMut<'_, f64> {
    MatMut::from_column_major_slice_mut(b, columns, rows).transpose_mut()
}

/// Enough for [`cholesky`] and for [`lu`].
pub(super) fn square_workspace(n: usize, k: usize) -> StackReq {
    let routines = StackReq::any_of(&[
        llt::factor::cholesky_in_place_scratch::<f64>(n, Par::Seq, Default::default()),
        plu::factor::lu_in_place_scratch::<usize, f64>(n, n, Par::Seq, Default::default()),
        plu::solve::solve_in_place_scratch::<usize, f64>(n, k, Par::Seq),
    ]);
    StackReq::new::<usize>(2 * n).and(routines)
}

/// Replaces the lower triangle by its Cholesky factor, and returns whether there is one.
pub(super) fn cholesky(n: usize, a: &mut [f64], stack: &mut MemStack) -> bool {
    let a = MatMut::from_column_major_slice_mut(a, n, n);
    llt::factor::cholesky_in_place(a, Default::default(), Par::Seq, stack, Default::default()).is_ok()
}

/// Replaces `a` by its LU factors and `b` by the solution. Returns whether the row permutation is odd.
pub(super) fn lu(n: usize, k: usize, a: &mut [f64], b: &mut [f64], stack: &mut MemStack) -> bool {
    let mut a = MatMut::from_column_major_slice_mut(a, n, n);
    let (mut indices, stack) = stack.make_with(2 * n, |_| 0usize);
    let (forward, inverse) = indices.split_at_mut(n);
    let (info, rows) =
        plu::factor::lu_in_place(a.as_mut(), forward, inverse, Par::Seq, stack, Default::default());
    if k > 0 {
        plu::solve::solve_in_place(a.as_ref(), a.as_ref(), rows, by_rows(b, n, k), Par::Seq, stack);
    }
    info.transposition_count % 2 == 1
}

pub(super) fn solve_lower(n: usize, k: usize, a: &[f64], b: &mut [f64]) {
    let a = MatRef::from_column_major_slice(a, n, n);
    triangular::solve_lower_triangular_in_place(a, by_rows(b, n, k), Par::Seq);
}

pub(super) fn solve_upper(n: usize, k: usize, a: &[f64], b: &mut [f64]) {
    let a = MatRef::from_column_major_slice(a, n, n);
    triangular::solve_upper_triangular_in_place(a, by_rows(b, n, k), Par::Seq);
}

pub(super) fn lstsq_workspace(m: usize, n: usize, k: usize) -> StackReq {
    let block = qr::factor::recommended_block_size::<f64>(m, n);
    let factor = qr::factor::qr_in_place_scratch::<f64>(m, n, block, Par::Seq, Default::default());
    let solve = qr::solve::solve_lstsq_in_place_scratch::<f64>(m, n, block, k, Par::Seq);
    StackReq::new_aligned::<f64>(block * n, 64).and(factor.or(solve))
}

/// Householder QR. The first `n` rows of `b` become the solution, or NaN if the columns of `a` are dependent
/// to working precision or not finite.
pub(super) fn lstsq(m: usize, n: usize, k: usize, a: &mut [f64], b: &mut [f64], stack: &mut MemStack) {
    if !a.iter().all(|x| x.is_finite()) {
        return b.fill(f64::NAN);
    }
    let block = qr::factor::recommended_block_size::<f64>(m, n);
    let (mut coefficients, stack) = stack.make_aligned_with(block * n, 64, |_| 0.0);
    let mut coefficients = MatMut::from_column_major_slice_mut(&mut coefficients, block, n);
    let mut a = MatMut::from_column_major_slice_mut(a, m, n);
    let info =
        qr::factor::qr_in_place(a.as_mut(), coefficients.as_mut(), Par::Seq, stack, Default::default());
    if info.rank < n {
        return b.fill(f64::NAN);
    }
    let (a, coefficients) = (a.as_ref(), coefficients.as_ref());
    qr::solve::solve_lstsq_in_place(a, coefficients, a, by_rows(b, m, k), Par::Seq, stack);
}
