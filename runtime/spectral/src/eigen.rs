//! Eigenvalues and eigenvectors of a symmetric or Hermitian matrix.
//!
//! faer reduces it to a tridiagonal one by reflections. The values are within a small multiple of the rounding error of
//! the largest.

use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::evd::tridiag::{tridiag_in_place, tridiag_in_place_scratch};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as reflect_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as reflect,
};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::linalg::{temp_mat_scratch, temp_mat_zeroed};
use faer::mat::AsMatMut;
use faer::{Conj, MatMut, Par, c64};

use crate::matrix::{Method, NEGLIGIBLE, Scalar, leading_sign, scale_of, sort, stack, words};
use crate::{jacobi, tridiagonal};

fn needed<T: Scalar>(n: usize) -> StackReq {
    let block = recommended_block_size::<T>(n, n);
    StackReq::all_of(&[
        temp_mat_scratch::<T>(n, n).array(2),
        temp_mat_scratch::<T>(block, n),
        temp_mat_scratch::<f64>(n, n + 1),
        StackReq::new::<T>(n),
        StackReq::any_of(&[
            tridiag_in_place_scratch::<T>(n, Par::Seq, Default::default()),
            tridiagonal::needed(n),
            reflect_scratch::<T>(n - 1, block, n),
        ]),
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

/// The same, and the method that it came to use.
pub(crate) fn eigh_by(
    method: Method,
    n: usize,
    re: &[f64],
    im: Option<&[f64]>,
    out: &mut [f64],
    workspace: &mut [f64],
) -> Method {
    let imaginary = im.into_iter().flat_map(|im| (0..n).map(move |i| &im[i * n..][..i]));
    let Some(scale) = scale_of((0..n).map(|i| &re[i * n..][..=i]).chain(imaginary)) else {
        out.fill(f64::NAN);
        return method;
    };
    let ((values, vectors), shrink, stack) = (out.split_at_mut(n), 1.0 / scale, stack(workspace));
    let used = if let Some(im) = im {
        let entry = |i, j| c64::new(re[i * n + j], if i == j { 0.0 } else { im[i * n + j] }) * shrink;
        decompose(method, entry, values, stack, |v| {
            for (i, j) in (0..n).flat_map(|i| (0..n).map(move |j| (i, j))) {
                (vectors[i * n + j], vectors[(n + i) * n + j]) = (v[(i, j)].re, v[(i, j)].im);
            }
        })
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
        })
    };
    values.iter_mut().for_each(|value| *value *= scale);
    used
}

/// Writes the `values` of the matrix whose lower triangle has these entries, of about unit size, and hands on its vectors.
fn decompose<T: Scalar>(
    method: Method,
    entry: impl Fn(usize, usize) -> T,
    values: &mut [f64],
    stack: &mut MemStack,
    take: impl FnOnce(MatMut<'_, T>),
) -> Method {
    let n = values.len();
    let (mut a, stack) = temp_mat_zeroed::<T, _, _>(n, n, stack);
    let (mut v, stack) = temp_mat_zeroed::<T, _, _>(n, n, stack);
    let (mut a, mut v) = (a.as_mat_mut(), v.as_mat_mut());
    let fill = |mut a: MatMut<'_, T>| (0..n).for_each(|j| (j..n).for_each(|i| a[(i, j)] = entry(i, j)));
    fill(a.as_mut());
    let solved = method == Method::Faer
        && by_reflections(a.as_mut(), values, v.as_mut(), stack).is_some()
        && v.as_ref().is_all_finite();
    if !solved {
        fill(a.as_mut());
        jacobi::eigh(a, values, v.as_mut());
    }
    take(v);
    if solved { Method::Faer } else { Method::Jacobi }
}

/// From the lower triangle of `a`, which is spoiled. It gives `None` if it does not converge.
fn by_reflections<T: Scalar>(
    mut a: MatMut<'_, T>,
    values: &mut [f64],
    mut v: MatMut<'_, T>,
    stack: &mut MemStack,
) -> Option<()> {
    let n = values.len();
    let (mut blocks, stack) = temp_mat_zeroed::<T, _, _>(recommended_block_size::<T>(n, n), n - 1, stack);
    let (mut q, stack) = temp_mat_zeroed::<f64, _, _>(n, n, stack);
    let (mut blocks, mut q) = (blocks.as_mat_mut(), q.as_mat_mut());
    tridiag_in_place(a.as_mut(), blocks.as_mut(), Par::Seq, stack, Default::default());

    // A phase for each row makes what is beside the diagonal real and positive.
    let (mut beside, stack) = stack.make_with(n, |_| 0.0);
    let (mut phases, stack) = stack.make_with(n, |_| <T as From<f64>>::from(1.0));
    for i in (1..n).filter(|&i| a[(i, i - 1)].abs() > NEGLIGIBLE) {
        let turned = a[(i, i - 1)] * phases[i - 1];
        beside[i - 1] = turned.abs();
        phases[i] = turned / <T as From<f64>>::from(turned.abs());
    }
    values.iter_mut().enumerate().for_each(|(i, value)| *value = a[(i, i)].re());
    tridiagonal::solve(values, &beside, q.as_mut(), stack)?;
    sort(values, f64::lt, [q.as_mut()]);
    for (to, from) in v.as_mut().col_iter_mut().zip(q.as_ref().col_iter()) {
        let rows = to.iter_mut().zip(from.iter()).zip(phases.iter());
        rows.for_each(|((to, &x), &phase)| *to = phase * <T as From<f64>>::from(x));
    }
    reflect(a.as_ref().get(1.., ..n - 1), blocks.as_ref(), Conj::No, v.get_mut(1.., ..), Par::Seq, stack);
    Some(())
}
