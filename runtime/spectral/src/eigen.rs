//! Eigenvalues and eigenvectors of a symmetric or Hermitian matrix.
//!
//! faer reduces it to a tridiagonal one, and solves that by divide and conquer. The values are within a small multiple
//! of the rounding error of the largest.

use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::evd::{self, ComputeEigenvectors, SelfAdjointEvdParams};
use faer::linalg::{temp_mat_scratch, temp_mat_zeroed};
use faer::mat::AsMatMut;
use faer::{MatMut, Par, Spec, c64};

use crate::jacobi;
use crate::matrix::{Method, Scalar, leading_sign, scale_of, stack, words};

/// The order from which dividing is quicker than QR iterations.
const DIVIDED: usize = 32;

fn parameters<T: Scalar>() -> Spec<SelfAdjointEvdParams, T> {
    let mut parameters = Spec::<SelfAdjointEvdParams, T>::default();
    parameters.recursion_threshold = DIVIDED;
    parameters
}

fn needed<T: Scalar>(n: usize) -> StackReq {
    StackReq::all_of(&[
        temp_mat_scratch::<T>(n, n).array(2),
        temp_mat_scratch::<T>(n, 1),
        evd::self_adjoint_evd_scratch::<T>(n, ComputeEigenvectors::Yes, Par::Seq, parameters()),
    ])
}

/// The length of the workspace of [`eigh`]. It saturates.
pub fn eigh_workspace(n: usize, complex: bool) -> usize {
    words(n, || if complex { needed::<c64>(n) } else { needed::<f64>(n) })
}

/// Decomposes the matrix of order `n` whose lower triangle has these parts, in row-major order. The imaginary part of
/// the diagonal is not read.
///
/// `out` gets the values in ascending order, then the real part of the matrix whose columns are the vectors, and then
/// its imaginary part if the matrix has one. The first of a real vector's largest elements is positive. All are NaN
/// if an element that is read is not finite.
///
/// # Panics
/// If `n` is zero or a slice is too short.
pub fn eigh(n: usize, re: &[f64], im: Option<&[f64]>, out: &mut [f64], workspace: &mut [f64]) {
    eigh_by(Method::of_host(), n, re, im, out, workspace);
}

pub(crate) fn eigh_by(
    method: Method,
    n: usize,
    re: &[f64],
    im: Option<&[f64]>,
    out: &mut [f64],
    workspace: &mut [f64],
) {
    let imaginary = im.into_iter().flat_map(|im| (0..n).map(move |i| &im[i * n..][..i]));
    let Some(scale) = scale_of((0..n).map(|i| &re[i * n..][..=i]).chain(imaginary)) else {
        return out.fill(f64::NAN);
    };
    let ((values, vectors), shrink, stack) = (out.split_at_mut(n), 1.0 / scale, stack(workspace));
    if let Some(im) = im {
        let entry = |i, j| c64::new(re[i * n + j], if i == j { 0.0 } else { im[i * n + j] }) * shrink;
        decompose(method, entry, values, stack, |v| {
            for (i, j) in (0..n).flat_map(|i| (0..n).map(move |j| (i, j))) {
                (vectors[i * n + j], vectors[(n + i) * n + j]) = (v[(i, j)].re, v[(i, j)].im);
            }
        });
    } else {
        let entry = |i, j| re[i * n + j] * shrink;
        decompose(method, entry, values, stack, |v| {
            for (j, vector) in v.as_ref().col_iter().enumerate() {
                let sign = leading_sign(vector);
                // The sum makes a zero positive.
                vectors[j..]
                    .iter_mut()
                    .step_by(n)
                    .zip(vector.iter())
                    .for_each(|(to, x)| *to = sign * x + 0.0);
            }
        });
    }
    values.iter_mut().for_each(|value| *value *= scale);
}

/// Writes the `values` of the matrix whose lower triangle has these entries, of about unit size, and hands on its vectors.
fn decompose<T: Scalar>(
    method: Method,
    entry: impl Fn(usize, usize) -> T,
    values: &mut [f64],
    stack: &mut MemStack,
    take: impl FnOnce(MatMut<'_, T>),
) {
    let n = values.len();
    let (mut a, stack) = temp_mat_zeroed::<T, _, _>(n, n, stack);
    let (mut v, stack) = temp_mat_zeroed::<T, _, _>(n, n, stack);
    let (mut w, stack) = temp_mat_zeroed::<T, _, _>(n, 1, stack);
    let (mut a, mut v, mut w) = (a.as_mat_mut(), v.as_mat_mut(), w.as_mat_mut().col_mut(0));
    (0..n).for_each(|j| (j..n).for_each(|i| a[(i, j)] = entry(i, j)));
    let solved = method == Method::Faer && {
        let (w, v) = (w.as_mut().as_diagonal_mut(), Some(v.as_mut()));
        evd::self_adjoint_evd(a.as_ref(), w, v, Par::Seq, stack, parameters()).is_ok()
    };
    if solved && v.as_ref().is_all_finite() {
        values.iter_mut().zip(w.as_ref().iter()).for_each(|(value, w)| *value = w.re());
    } else {
        jacobi::eigh(a, values, v.as_mut());
    }
    take(v);
}
