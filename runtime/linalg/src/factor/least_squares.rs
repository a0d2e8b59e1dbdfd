//! The least-squares solution of least norm, by a complete orthogonal decomposition.
//!
//! The *left* factors are those of `a`, which is `Q R w`. Unless `w` is square, the *right* factors are those of
//! `wᵀ`, and the pseudo-inverse is `w⁺ R⁻¹ Qᵀ`. A wide matrix with independent rows is its own `w`.

use super::householder::{self, Householder};
use super::stored_index;
use crate::call::Operands;
use crate::cpu::Cpu;
use crate::matmul::Simd;
use crate::view::View;

/// The rank, which is NaN if `a` is not finite, and whether there are left factors.
const HEADER: usize = 2;

/// What the factorisation's own rounding may leave of a dependent column, with a margin.
const DOUBLE_NOISE: f64 = 16.0 * f64::EPSILON;
/// What rounding the matrix to `f32` may leave.
const SINGLE_NOISE: f64 = f32::EPSILON as f64;

/// The elements of the decomposition. It saturates.
pub(crate) fn factors_len(m: usize, n: usize) -> usize {
    householder::len(m, n).saturating_add(householder::len(n, m.min(n))).saturating_add(HEADER)
}

pub(crate) fn workspace(m: usize, n: usize) -> usize {
    m.saturating_add(n)
}

/// See [`Linalg::Orthogonal`](crate::Linalg::Orthogonal).
pub(crate) fn factorise<V: Simd<Real = f64>>(cpu: Cpu<V>, a: View<'_>, single: bool, out: &mut [f64]) {
    let (m, n, noise) = (a.rows(), a.columns(), if single { SINGLE_NOISE } else { DOUBLE_NOISE });
    if !(0..m).all(|i| a.row(i).iter().all(|x| x.is_finite())) {
        return out.fill(f64::NAN);
    }
    out.fill(0.0);
    let (header, rest) = out.split_at_mut(HEADER);
    let (left, right) = rest.split_at_mut(householder::len(m, n));
    if m < n && Householder::new(cpu, [n, m], |i, j| a.get(j, i), noise, right).rank == m {
        return header.copy_from_slice(&[m as f64, 0.0]);
    }
    let left = Householder::new(cpu, [m, n], |i, j| a.get(i, j), noise, left);
    header.copy_from_slice(&[left.rank as f64, 1.0]);
    if left.rank < n {
        // The rows of `wᵀ` stay in the order of the left factors' columns.
        Householder::new(cpu, [n, left.rank], |i, j| left.coefficient(j, i) * left.source(i).1, 0.0, right);
    }
}

/// See [`Linalg::Lstsq`](crate::Linalg::Lstsq).
pub(crate) fn solve<V: Simd<Real = f64>>(
    cpu: Cpu<V>,
    args: Operands<'_, f64>,
    transposed: bool,
    out: &mut [f64],
    work: &mut [f64],
) {
    let ([m, n, ..], b) = (args.shape(1), args.matrix(2));
    let (header, rest) = args.elements(0).split_at(HEADER);
    if header[0].is_nan() {
        return out.fill(f64::NAN);
    }
    let (rank, has_left, k) = (stored_index(header[0], m.min(n) + 1), header[1] != 0.0, b.columns());
    let (left, right) = rest.split_at(householder::len(m, n));
    let left = Householder { rows: m, columns: n, rank, storage: left };
    let right = Householder { rows: n, columns: rank, rank, storage: right };
    let place = |j: usize| if has_left && rank < n { left.source(j).0 } else { j };
    let (y, x) = work[..m + n].split_at_mut(m);
    for side in 0..k {
        if transposed {
            x.iter_mut().enumerate().for_each(|(j, x)| *x = b.get(place(j), side));
            if rank == n {
                left.solve_transposed(cpu, x, y);
            } else {
                right.solve(cpu, x, y);
                if has_left {
                    left.project_transposed(cpu, y);
                }
            }
            y.iter().enumerate().for_each(|(i, &y)| out[i * k + side] = y);
        } else {
            y.iter_mut().enumerate().for_each(|(i, y)| *y = b.get(i, side));
            if rank == n {
                left.solve(cpu, y, x);
            } else {
                if has_left {
                    left.project(cpu, y);
                }
                right.solve_transposed(cpu, y, x);
            }
            x.iter().enumerate().for_each(|(j, &x)| out[place(j) * k + side] = x);
        }
    }
}
