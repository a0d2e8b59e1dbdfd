//! One-sided Jacobi rotations (Hestenes, 1958), for where faer cannot run or does not converge.
//!
//! They are as accurate, and many times slower. Each matrix is square, and its largest element is about 1.

use faer::MatMut;

use crate::matrix::{NEGLIGIBLE, Scalar, sort};

/// Convergence is quadratic, and takes about ten.
const MAX_SWEEPS: usize = 100;

/// The conjugate of column `p` times column `q`.
fn inner<T: Scalar>(a: &MatMut<'_, T>, p: usize, q: usize) -> T {
    (0..a.nrows()).fold(0.0.into(), |sum: T, i| sum + a[(i, p)].conj() * a[(i, q)])
}

fn length<T: Scalar>(a: &MatMut<'_, T>, j: usize) -> f64 {
    inner(a, j, j).re().sqrt()
}

/// Replaces `a` by `a v`, with the unitary `v` that makes its columns orthogonal, and writes their `lengths`.
fn orthogonalise<T: Scalar>(a: &mut MatMut<'_, T>, lengths: &mut [f64], v: &mut MatMut<'_, T>) {
    let n = lengths.len();
    (0..n).for_each(|j| (0..n).for_each(|i| v[(i, j)] = f64::from(i == j).into()));
    let tolerance = f64::EPSILON * (n as f64).sqrt();
    for _ in 0..MAX_SWEEPS {
        let mut rotated = false;
        for (p, q) in (0..n).flat_map(|p| (p + 1..n).map(move |q| (p, q))) {
            let (first, second, overlap) = (length(a, p), length(a, q), inner(a, p, q));
            let size = overlap.abs();
            if first.min(second) < NEGLIGIBLE || size <= tolerance * first * second {
                continue;
            }
            let cotangent = (second - first) * (second + first) / (2.0 * size);
            let tangent = cotangent.signum() / (cotangent.abs() + cotangent.hypot(1.0));
            let cosine = tangent.hypot(1.0).recip();
            let [sine, cosine, size]: [T; 3] = [tangent * cosine, cosine, size].map(Into::into);
            let sine = sine * (overlap / size);
            for mut matrix in [a.as_mut(), v.as_mut()] {
                for i in 0..n {
                    let (x, y) = (matrix[(i, p)], matrix[(i, q)]);
                    (matrix[(i, p)], matrix[(i, q)]) = (cosine * x - sine.conj() * y, sine * x + cosine * y);
                }
            }
            rotated = true;
        }
        if !rotated {
            break;
        }
    }
    lengths.iter_mut().enumerate().for_each(|(j, to)| *to = length(a, j));
}

/// From the lower triangle of `a`, which is spoiled. A shift makes it positive definite, so that its singular vectors
/// are its eigenvectors.
pub(crate) fn eigh<T: Scalar>(mut a: MatMut<'_, T>, values: &mut [f64], mut vectors: MatMut<'_, T>) {
    let n = values.len();
    (0..n).for_each(|j| (0..j).for_each(|i| a[(i, j)] = a[(j, i)].conj()));
    let size = (0..n).map(|j| inner(&a, j, j).re()).sum::<f64>().sqrt();
    let shift = if size > 0.0 { 1.5 * size } else { 1.0 };
    (0..n).for_each(|j| a[(j, j)] += <T as From<f64>>::from(shift));
    orthogonalise(&mut a, values, &mut vectors);
    values.iter_mut().for_each(|value| *value -= shift);
    sort(values, f64::lt, [vectors]);
}

/// Replaces the matrix in `u` by its left vectors.
pub(crate) fn svd(mut u: MatMut<'_, f64>, values: &mut [f64], mut v: MatMut<'_, f64>) {
    let n = values.len();
    orthogonalise(&mut u, values, &mut v);
    sort(values, f64::gt, [u.as_mut(), v.as_mut()]);
    for (j, &value) in values.iter().enumerate() {
        if value < NEGLIGIBLE {
            // Any direction across the earlier ones will do. The axis that they cover least keeps most of its length.
            let covered = |i: usize| (0..j).map(|k| u[(i, k)].powi(2)).sum::<f64>();
            let axis = (0..n).min_by(|&i, &k| covered(i).total_cmp(&covered(k)));
            (0..n).for_each(|i| u[(i, j)] = f64::from(Some(i) == axis));
            for k in (0..j).chain(0..j) {
                let along = inner(&u, k, j);
                (0..n).for_each(|i| u[(i, j)] -= along * u[(i, k)]);
            }
        }
        let length = length(&u, j);
        (0..n).for_each(|i| u[(i, j)] /= length);
    }
}
