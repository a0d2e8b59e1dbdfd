//! Singular values and vectors of a square matrix.
//!
//! faer reduces it to a bidiagonal one, and solves that by divide and conquer. The values are within a small multiple
//! of the rounding error of the largest.

use faer::dyn_stack::StackReq;
use faer::linalg::svd::ComputeSvdVectors::Thin;
use faer::linalg::svd::{SvdParams, svd_scratch};
use faer::linalg::{temp_mat_scratch, temp_mat_zeroed};
use faer::mat::AsMatMut;
use faer::{ColMut, Par, Spec};

use crate::jacobi;
use crate::matrix::{Method, leading_sign, scale_of, sort, stack, words};

/// The order from which dividing is quicker than QR iterations.
const DIVIDED: usize = 32;

fn parameters() -> Spec<SvdParams, f64> {
    let mut parameters = Spec::<SvdParams, f64>::default();
    parameters.recursion_threshold = DIVIDED;
    parameters
}

/// The length of the workspace of [`svd`]. It saturates.
pub fn svd_workspace(n: usize) -> usize {
    let matrices = || temp_mat_scratch::<f64>(n, n).array(3);
    words(n, || StackReq::all_of(&[matrices(), svd_scratch::<f64>(n, n, Thin, Thin, Par::Seq, parameters())]))
}

/// Decomposes `a`, of order `n`, as `u diag(s) vᵀ`. All matrices are in row-major order.
///
/// `out` gets `uᵀ`, `s` in descending order, and `vᵀ`. The first of the largest elements in each column of `v` is
/// positive. All are NaN if an element of `a` is not finite.
///
/// # Panics
/// If `n` is zero or a slice is too short.
pub fn svd(n: usize, a: &[f64], out: &mut [f64], workspace: &mut [f64]) {
    svd_by(Method::of_host(), n, a, out, workspace);
}

pub(crate) fn svd_by(method: Method, n: usize, elements: &[f64], out: &mut [f64], workspace: &mut [f64]) {
    let Some(scale) = scale_of(std::iter::once(&elements[..n * n])) else { return out.fill(f64::NAN) };
    let (mut a, stack) = temp_mat_zeroed::<f64, _, _>(n, n, stack(workspace));
    let (mut u, stack) = temp_mat_zeroed::<f64, _, _>(n, n, stack);
    let (mut v, stack) = temp_mat_zeroed::<f64, _, _>(n, n, stack);
    let (mut a, mut u, mut v, shrink) = (a.as_mat_mut(), u.as_mat_mut(), v.as_mat_mut(), 1.0 / scale);
    (0..n).for_each(|j| (0..n).for_each(|i| a[(i, j)] = elements[i * n + j] * shrink));

    let (left, rest) = out.split_at_mut(n * n);
    let (values, right) = rest.split_at_mut(n);
    let solved = method == Method::Faer && {
        let (s, u, v) =
            (ColMut::from_slice_mut(values).as_diagonal_mut(), Some(u.as_mut()), Some(v.as_mut()));
        faer::linalg::svd::svd(a.as_ref(), s, u, v, Par::Seq, stack, parameters()).is_ok()
    };
    if !(solved && u.as_ref().is_all_finite() && v.as_ref().is_all_finite()) {
        u.copy_from(a);
        jacobi::svd(u.as_mut(), values, v.as_mut());
    }
    // faer leaves values that are rounding error in any order.
    values.iter_mut().for_each(|value| *value = value.abs());
    sort(values, f64::gt, [u.as_mut(), v.as_mut()]);
    for (j, value) in values.iter_mut().enumerate() {
        *value *= scale;
        let sign = leading_sign(v.as_ref().col(j));
        for (rows, vectors) in [(&mut *left, u.as_ref()), (&mut *right, v.as_ref())] {
            // The sum makes a zero positive.
            rows[j * n..].iter_mut().zip(vectors.col(j).iter()).for_each(|(to, x)| *to = sign * x + 0.0);
        }
    }
}
