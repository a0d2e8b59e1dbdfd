//! Cholesky's factorisation and its derivative.
//!
//! The derivative is that of the blocked algorithm itself (Murray, "Differentiation of the Cholesky decomposition",
//! 2016), which takes twice the factorisation's work where the closed form takes twelve times. All three work on
//! the upper factor `u = lᵀ`, so that substitution goes along rows.

use super::half;
use super::triangular::Triangle;
use crate::cpu::Cpu;
use crate::matmul::Simd;
use crate::view::{View, ViewMut};

/// The most rows that are left to plain loops.
const DIRECT_ROWS: usize = 12;
/// The most rows of a block on the diagonal that is updated whole, though only its upper triangle matters.
const WHOLE_ROWS: usize = 24;

/// See [`Linalg::Cholesky`](crate::Linalg::Cholesky).
pub(crate) fn factorise<V: Simd<Real = f64>>(cpu: Cpu<V>, a: View<'_>, out: &mut [f64], work: &mut [f64]) {
    let mut upper = cpu.copy(a.transposed(), work);
    if !factorise_upper(cpu, &mut upper) {
        (0..a.rows()).for_each(|i| upper.row(i).fill(f64::NAN));
    }
    keep_lower(&mut cpu.copy(upper.view().transposed(), out));
}

/// See [`Linalg::CholeskyTangent`](crate::Linalg::CholeskyTangent).
pub(crate) fn tangent<V: Simd<Real = f64>>(
    cpu: Cpu<V>,
    l: View<'_>,
    s: View<'_>,
    out: &mut [f64],
    work: &mut [f64],
) {
    let mut x = cpu.copy(s.transposed(), work);
    push_forward(cpu, l.transposed(), &mut x);
    cpu.copy(x.view().transposed(), out);
}

/// The transpose of [`tangent`].
pub(crate) fn cotangent<V: Simd<Real = f64>>(cpu: Cpu<V>, l: View<'_>, s: View<'_>, out: &mut [f64]) {
    let mut x = cpu.copy(s.transposed(), out);
    pull_back(cpu, l.transposed(), &mut x);
    (0..x.rows()).for_each(|i| x.row(i)[i] *= 0.5);
    keep_lower(&mut x);
}

fn keep_lower(x: &mut ViewMut<'_>) {
    (0..x.rows()).for_each(|i| x.row(i)[i + 1..].fill(0.0));
}

/// Subtracts `a b` from the upper triangle of `c`, and spoils the lower.
fn subtract_upper<V: Simd<Real = f64>>(cpu: Cpu<V>, c: &mut ViewMut<'_>, a: View<'_>, b: View<'_>) {
    let (n, terms) = (c.rows(), 0..a.columns());
    if n <= WHOLE_ROWS {
        return cpu.subtract_product(c, a, b);
    }
    let at = half(n);
    let [top, bottom] = [0..at, at..n].map(|rows| a.block(rows, terms.clone()));
    let [left, right] = [0..at, at..n].map(|columns| b.block(terms.clone(), columns));
    let [mut first, mut corner, _, mut last] = c.quarters(at);
    if cpu.division(n, at * at * terms.len() / V::LANES).is_some() {
        cpu.subtract_product(&mut corner, top, right);
        let parts = [(first, top, left), (last, bottom, right)];
        return cpu.both(parts, |cpu, (mut c, a, b)| subtract_upper(cpu, &mut c, a, b));
    }
    subtract_upper(cpu, &mut first, top, left);
    cpu.subtract_product(&mut corner, top, right);
    subtract_upper(cpu, &mut last, bottom, right);
}

/// A small matrix in rows of one length, so that work on a row is a few whole vectors.
#[inline(always)]
fn padded(x: &mut ViewMut<'_>) -> [[f64; DIRECT_ROWS]; DIRECT_ROWS] {
    let (n, mut rows) = (x.rows(), [[0.0; DIRECT_ROWS]; DIRECT_ROWS]);
    (0..n).for_each(|i| rows[i][..n].copy_from_slice(x.row(i)));
    rows
}

/// Replaces the upper triangle by its factor, spoils the lower, and returns whether there is a factor.
fn factorise_upper<V: Simd<Real = f64>>(cpu: Cpu<V>, a: &mut ViewMut<'_>) -> bool {
    let n = a.rows();
    if n <= DIRECT_ROWS {
        return cpu.vectorised(
            #[inline(always)]
            || {
                let mut rows = padded(a);
                for j in 0..n {
                    if !(rows[j][j] > 0.0 && rows[j][j].is_finite()) {
                        return false;
                    }
                    let root = rows[j][j].sqrt();
                    let mut row = rows[j];
                    row.iter_mut().for_each(|x| *x /= root);
                    for i in j + 1..n {
                        // Not fused, so that a small matrix is definite exactly when unrolled code finds it so.
                        rows[i].iter_mut().zip(&row).for_each(|(y, x)| *y -= row[i] * x);
                    }
                    a.row(j).copy_from_slice(&row[..n]);
                    a.row(j)[j] = root;
                }
                true
            },
        );
    }
    let [mut first, mut corner, _, mut last] = a.quarters(half(n));
    factorise_upper(cpu, &mut first) && {
        Triangle::upper(first.view()).transposed().substitute(cpu, &mut corner);
        subtract_upper(cpu, &mut last, corner.view().transposed(), corner.view());
        factorise_upper(cpu, &mut last)
    }
}

/// Replaces the upper triangle `s` by the upper triangular `x` with `xᵀ u + uᵀ x = s`.
fn push_forward<V: Simd<Real = f64>>(cpu: Cpu<V>, u: View<'_>, x: &mut ViewMut<'_>) {
    let n = x.rows();
    if n <= DIRECT_ROWS {
        for j in 0..n {
            let (mut done, mut rest) = x.split(j + 1);
            let (row, diagonal) = (done.row(j), u.get(j, j));
            row[..j].fill(0.0);
            row[j] = 0.5 * row[j] / diagonal;
            (j + 1..n).for_each(|c| row[c] = (row[c] - row[j] * u.get(j, c)) / diagonal);
            for i in j + 1..n {
                let later = rest.row(i - j - 1);
                (i..n).for_each(|c| later[c] -= row[i] * u.get(j, c) + u.get(j, i) * row[c]);
            }
        }
        return;
    }
    let ([u_first, u_corner, _, u_last], [mut first, mut corner, mut below, mut last]) =
        (u.quarters(half(n)), x.quarters(half(n)));
    push_forward(cpu, u_first, &mut first);
    cpu.subtract_product(&mut corner, first.view().transposed(), u_corner);
    Triangle::upper(u_first).transposed().substitute(cpu, &mut corner);
    subtract_upper(cpu, &mut last, corner.view().transposed(), u_corner);
    subtract_upper(cpu, &mut last, u_corner.transposed(), corner.view());
    push_forward(cpu, u_last, &mut last);
    (0..below.rows()).for_each(|i| below.row(i).fill(0.0));
}

/// Replaces the upper triangle `s` by the symmetric `z` with `u z = s` in the upper triangle.
fn pull_back<V: Simd<Real = f64>>(cpu: Cpu<V>, u: View<'_>, z: &mut ViewMut<'_>) {
    let n = z.rows();
    if n <= DIRECT_ROWS {
        return cpu.vectorised(
            #[inline(always)]
            || {
                let mut rows = padded(z);
                for j in (0..n).rev() {
                    // The square below and to the right of the diagonal is done, and gives the rest of this row.
                    let (mut row, scale) = (rows[j], u.get(j, j).recip());
                    for i in (j + 1..n).rev() {
                        let factor = u.get(j, i);
                        row.iter_mut().zip(&rows[i]).for_each(|(y, x)| *y = cpu.less(*y, factor, *x));
                    }
                    row.iter_mut().for_each(|x| *x *= scale);
                    let mut rest = rows[j][j];
                    rows[j] = row;
                    for i in j + 1..n {
                        rest = cpu.less(rest, u.get(j, i), row[i]);
                        rows[i][j] = row[i];
                    }
                    rows[j][j] = rest * scale;
                }
                (0..n).for_each(|i| z.row(i).copy_from_slice(&rows[i][..n]));
            },
        );
    }
    let ([u_first, u_corner, _, u_last], [mut first, mut corner, mut below, mut last]) =
        (u.quarters(half(n)), z.quarters(half(n)));
    pull_back(cpu, u_last, &mut last);
    cpu.subtract_product(&mut corner, u_corner, last.view());
    Triangle::upper(u_first).substitute(cpu, &mut corner);
    cpu.assign(&mut below, corner.view().transposed());
    subtract_upper(cpu, &mut first, u_corner, below.view());
    pull_back(cpu, u_first, &mut first);
}
