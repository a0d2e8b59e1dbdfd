//! Householder QR that reveals the rank.
//!
//! The columns are scaled to about unit length, so that their scales do not matter to the rank, and the longest
//! remainder goes next. The largest element of that column is brought to the top, which keeps small rows accurate
//! (Powell and Reid, 1969). Sums are pairwise, so that rounding does not grow with the number of rows.

use super::{binade, largest, stored_index};
use crate::cpu::Cpu;
use crate::matmul::Simd;

/// The most terms that are added without halving.
const RUN: usize = 256;

/// What is kept for each column beside its elements.
#[derive(Clone, Copy)]
enum Note {
    /// What the column was divided by.
    Scale,
    /// Its position before pivoting.
    Origin,
    /// The `τ` of its reflection `I - τ v vᵀ`. Before that, the length of its remainder.
    Tau,
    /// The row that was exchanged with the diagonal's before its reflection.
    Exchange,
}
const NOTES: usize = 4;

/// The factors `Q R [I K]` of a matrix whose columns are scaled and permuted. Each column holds its part of `R` and
/// below that its `v`, or its part of `K`, and then its [`Note`]s.
pub(super) struct Householder<S> {
    pub rows: usize,
    pub columns: usize,
    pub rank: usize,
    pub storage: S,
}

/// The `f64`s that the factors take. It saturates.
pub(super) fn len(rows: usize, columns: usize) -> usize {
    rows.saturating_add(NOTES).saturating_mul(columns)
}

fn dot<V: Simd<Real = f64>>(cpu: Cpu<V>, x: &[f64], y: &[f64]) -> f64 {
    if x.len() <= RUN {
        return cpu.vectorised(
            #[inline(always)]
            || cpu.dot(x, y),
        );
    }
    let at = (x.len() / 2).next_multiple_of(RUN);
    dot(cpu, &x[..at], &y[..at]) + dot(cpu, &x[at..], &y[at..])
}

fn subtract<V: Simd<Real = f64>>(cpu: Cpu<V>, y: &mut [f64], scale: f64, x: &[f64]) {
    cpu.vectorised(
        #[inline(always)]
        || cpu.subtract(y, scale, x),
    );
}

fn length<V: Simd<Real = f64>>(cpu: Cpu<V>, x: &[f64]) -> f64 {
    let squares = dot(cpu, x, x);
    if x.is_empty() || (f64::MIN_POSITIVE / f64::EPSILON..f64::MAX).contains(&squares) {
        return squares.sqrt();
    }
    let scale = binade(x[largest(x)].abs());
    x.iter().map(|x| (x / scale).powi(2)).sum::<f64>().sqrt() * scale
}

/// Applies the reflection in `column`, that of this `step`, to `x`.
fn reflect<V: Simd<Real = f64>>(cpu: Cpu<V>, column: &[f64], step: usize, x: &mut [f64]) {
    let (v, tau) = (&column[step + 1..x.len()], column[x.len() + Note::Tau as usize]);
    let weight = tau * (x[step] + dot(cpu, v, &x[step + 1..]));
    x[step] -= weight;
    subtract(cpu, &mut x[step + 1..], weight, v);
}

impl<'a> Householder<&'a mut [f64]> {
    /// Factorises the finite matrix with these entries. A column is dependent once its remainder is no more than
    /// `noise`, relative to its length, for each of the columns before it, added as random errors are.
    pub fn new<V: Simd<Real = f64>>(
        cpu: Cpu<V>,
        [rows, columns]: [usize; 2],
        entry: impl Fn(usize, usize) -> f64,
        noise: f64,
        storage: &'a mut [f64],
    ) -> Self {
        let storage = &mut storage[..len(rows, columns)];
        for (j, column) in storage.chunks_exact_mut(rows + NOTES).enumerate() {
            let (x, notes) = column.split_at_mut(rows);
            x.iter_mut().enumerate().for_each(|(i, x)| *x = entry(i, j));
            let scale = binade(length(cpu, x));
            x.iter_mut().for_each(|x| *x *= 1.0 / scale);
            notes.copy_from_slice(&[scale, j as f64, length(cpu, x), 0.0]);
        }
        let mut factors = Householder { rows, columns, rank: 0, storage };
        let tolerance = |steps: usize| noise * (steps as f64).sqrt();
        while factors.rank < rows.min(columns) && factors.step(cpu, tolerance(factors.rank + 1)) {
            factors.rank += 1;
        }
        let rank = factors.rank;
        let (basis, dependent) = factors.storage.split_at_mut(len(rows, rank));
        let basis = Householder { rows, columns: rank, rank, storage: &*basis };
        for column in dependent.chunks_exact_mut(rows + NOTES) {
            basis.divide(cpu, &mut column[..rank]);
            // Unscaled, the rounding in a long column could pass for a multiple of a short one.
            column[..rank].iter_mut().filter(|x| x.abs() <= tolerance(rank)).for_each(|x| *x = 0.0);
        }
        factors
    }

    /// Reflects the next column, unless none is independent.
    fn step<V: Simd<Real = f64>>(&mut self, cpu: Cpu<V>, tolerance: f64) -> bool {
        let (rows, step, height) = (self.rows, self.rank, self.rows + NOTES);
        let remainder = |j: usize| self.storage[j * height + rows + Note::Tau as usize];
        let next =
            (step..self.columns).fold(step, |best, j| if remainder(j) > remainder(best) { j } else { best });
        let size = remainder(next);
        if size == 0.0 {
            return false;
        }
        let (column, later) = self.storage[step * height..].split_at_mut(height);
        if next != step {
            column.swap_with_slice(&mut later[(next - step - 1) * height..][..height]);
        }
        let top = step + largest(&column[step..rows]);
        column.swap(step, top);
        let (head, diagonal) = (column[step], -size.copysign(column[step]));
        column[step + 1..rows].iter_mut().for_each(|x| *x /= head - diagonal);
        column[step] = diagonal;
        column[rows + Note::Tau as usize] = (diagonal - head) / diagonal;
        column[rows + Note::Exchange as usize] = top as f64;
        for other in later.chunks_exact_mut(height) {
            let (x, notes) = other.split_at_mut(rows);
            x.swap(step, top);
            reflect(cpu, column, step, x);
            let mut size = length(cpu, &x[step + 1..]);
            if size <= tolerance {
                x[step + 1..].fill(0.0);
                size = 0.0;
            }
            notes[Note::Tau as usize] = size;
        }
        true
    }
}

impl<S: AsRef<[f64]>> Householder<S> {
    fn column(&self, j: usize) -> &[f64] {
        &self.storage.as_ref()[len(self.rows, j)..len(self.rows, j + 1)]
    }

    fn note(&self, j: usize, note: Note) -> f64 {
        self.column(j)[self.rows + note as usize]
    }

    /// Where column `j` was in the matrix, and what it was divided by.
    pub fn source(&self, j: usize) -> (usize, f64) {
        (stored_index(self.note(j, Note::Origin), self.columns), self.note(j, Note::Scale))
    }

    /// An element of `[I K]`.
    pub fn coefficient(&self, i: usize, j: usize) -> f64 {
        if j < self.rank { f64::from(i == j) } else { self.column(j)[i] }
    }

    /// Replaces `x` by `R⁻¹ x`.
    fn divide<V: Simd<Real = f64>>(&self, cpu: Cpu<V>, x: &mut [f64]) {
        for j in (0..self.rank).rev() {
            x[j] /= self.column(j)[j];
            let (earlier, own) = x.split_at_mut(j);
            subtract(cpu, earlier, own[0], self.column(j));
        }
    }

    /// Replaces the first `rank` of the `rows` elements of `x` by `R⁻¹ Qᵀ x`.
    pub fn project<V: Simd<Real = f64>>(&self, cpu: Cpu<V>, x: &mut [f64]) {
        for j in 0..self.rank {
            x.swap(j, stored_index(self.note(j, Note::Exchange), self.rows));
            reflect(cpu, self.column(j), j, x);
        }
        self.divide(cpu, x);
    }

    /// The transpose of [`project`](Self::project).
    pub fn project_transposed<V: Simd<Real = f64>>(&self, cpu: Cpu<V>, x: &mut [f64]) {
        for j in 0..self.rank {
            x[j] = (x[j] - dot(cpu, &self.column(j)[..j], &x[..j])) / self.column(j)[j];
        }
        x[self.rank..].fill(0.0);
        for j in (0..self.rank).rev() {
            reflect(cpu, self.column(j), j, x);
            x.swap(j, stored_index(self.note(j, Note::Exchange), self.rows));
        }
    }

    /// For independent columns, writes the pseudo-inverse times `long`, which is spoiled, to `short`.
    pub fn solve<V: Simd<Real = f64>>(&self, cpu: Cpu<V>, long: &mut [f64], short: &mut [f64]) {
        self.project(cpu, long);
        for (j, x) in long[..self.rank].iter().enumerate() {
            let (origin, scale) = self.source(j);
            short[origin] = x / scale;
        }
    }

    /// The transpose of [`solve`](Self::solve).
    pub fn solve_transposed<V: Simd<Real = f64>>(&self, cpu: Cpu<V>, short: &[f64], long: &mut [f64]) {
        for (j, x) in long[..self.rank].iter_mut().enumerate() {
            let (origin, scale) = self.source(j);
            *x = short[origin] / scale;
        }
        self.project_transposed(cpu, long);
    }
}
