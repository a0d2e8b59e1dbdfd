//! Solves with a banded matrix, by elimination with partial pivoting.
//!
//! Each pivot's row is divided by it, so that the substitution waits for no division. The right-hand sides are
//! eliminated along with the matrix, which costs little more than a solve with stored factors would.

use crate::call::Operands;
use crate::cpu::Cpu;
use crate::matmul::Simd;

/// A matrix, or its transpose, by its diagonals.
#[derive(Clone, Copy)]
struct Band<'a> {
    stored: &'a [f64],
    n: usize,
    width: usize,
    /// The diagonals below the main one, after any transposition.
    below: usize,
    transposed: bool,
}

impl Band<'_> {
    /// Diagonal `d`, from its first element inside the matrix.
    fn diagonal(&self, d: usize) -> &[f64] {
        let (outside, len) = (d.abs_diff(self.below).min(self.n), self.n);
        let stored = if self.transposed { self.width - 1 - d } else { d };
        let row = &self.stored[stored * len..][..len];
        if (d < self.below) != self.transposed { &row[outside..] } else { &row[..len - outside] }
    }
}

/// See [`Linalg::SolveBanded`](crate::Linalg::SolveBanded). `rows` has room for the band.
pub(crate) fn solve<V: Simd<Real = f64>>(
    cpu: Cpu<V>,
    args: Operands<'_, f64>,
    below: usize,
    transposed: bool,
    x: &mut [f64],
    rows: &mut [f64],
) {
    let ([width, n, ..], sides) = (args.shape(0), args.shape(1)[1]);
    let below = if transposed { width - 1 - below } else { below };
    let (band, rows) =
        (Band { stored: args.elements(0), n, width, below, transposed }, &mut rows[..width * n]);
    x.copy_from_slice(args.elements(1));
    let is_regular = cpu.vectorised(
        #[inline(always)]
        || match (width, below, sides) {
            (3, 1, 1) => tridiagonal(cpu, band, x, rows),
            (_, _, 1) => general(cpu, band, 1, x, rows),
            _ => general(cpu, band, sides, x, rows),
        },
    );
    if !is_regular {
        x.fill(f64::NAN);
    }
}

/// Each of `rows` starts at its first column that is not eliminated yet. Returns whether every pivot was good.
#[inline(always)]
fn general<V: Simd<Real = f64>>(
    cpu: Cpu<V>,
    band: Band<'_>,
    sides: usize,
    x: &mut [f64],
    rows: &mut [f64],
) -> bool {
    let Band { n, width, below, .. } = band;
    rows.fill(0.0);
    for d in 0..width {
        for (i, &element) in (below.saturating_sub(d)..).zip(band.diagonal(d)) {
            rows[i * width + d - below.saturating_sub(i)] = element;
        }
    }
    for k in 0..n {
        let end = n.min(k + below + 1);
        let beats = |i: usize, best: usize| rows[i * width].abs() > rows[best * width].abs();
        let best = (k + 1..end).fold(k, |best, i| if beats(i, best) { i } else { best });
        let (row, lower) = rows[k * width..end * width].split_at_mut(width);
        let (side, others) = x[k * sides..end * sides].split_at_mut(sides);
        if best > k {
            row.swap_with_slice(&mut lower[(best - k - 1) * width..][..width]);
            side.swap_with_slice(&mut others[(best - k - 1) * sides..][..sides]);
        }
        let pivot = row[0];
        if pivot == 0.0 || pivot.is_nan() {
            return false;
        }
        row.iter_mut().for_each(|element| *element /= pivot);
        side.iter_mut().for_each(|element| *element /= pivot);
        for (lower, other) in lower.chunks_exact_mut(width).zip(others.chunks_exact_mut(sides)) {
            let factor = lower[0];
            (1..width).for_each(|j| lower[j - 1] = cpu.less(lower[j], factor, row[j]));
            lower[width - 1] = 0.0;
            cpu.subtract(other, factor, side);
        }
    }
    for (k, row) in rows.chunks_exact(width).enumerate().rev() {
        let (side, later) = x[k * sides..].split_at_mut(sides);
        for (&factor, known) in row[1..].iter().zip(later.chunks_exact(sides)).rev() {
            cpu.subtract(side, factor, known);
        }
    }
    true
}

/// The same operations for three diagonals and one side, with the row that is under way in registers.
#[inline(always)]
fn tridiagonal<V: Simd<Real = f64>>(cpu: Cpu<V>, band: Band<'_>, x: &mut [f64], rows: &mut [f64]) -> bool {
    let ([below, on, above], rows) = ([0, 1, 2].map(|d| band.diagonal(d)), rows.as_chunks_mut::<3>().0);
    let beyond = |diagonal: &[f64], k: usize| diagonal.get(k).copied().unwrap_or(0.0);
    let (mut row, mut is_regular) = ([on[0], beyond(above, 0), 0.0, x[0]], true);
    for (k, stored) in rows.iter_mut().enumerate() {
        let mut next = [beyond(below, k), beyond(on, k + 1), beyond(above, k + 1), beyond(x, k + 1)];
        if next[0].abs() > row[0].abs() {
            std::hint::cold_path();
            std::mem::swap(&mut row, &mut next);
        }
        is_regular &= row[0].abs() > 0.0;
        let [_, first, second, side] = row.map(|element| element / row[0]);
        (stored[1], stored[2], x[k]) = (first, second, side);
        row = [
            cpu.less(next[1], next[0], first),
            cpu.less(next[2], next[0], second),
            0.0,
            cpu.less(next[3], next[0], side),
        ];
    }
    let mut known = [0.0; 2];
    for (x, row) in x.iter_mut().zip(rows).rev() {
        *x = cpu.less(cpu.less(*x, row[2], known[1]), row[1], known[0]);
        known = [*x, known[0]];
    }
    is_regular
}
