//! Householder QR that reveals the rank.
//!
//! The columns are scaled to about unit length, so that their scales do not matter to the rank, and the longest
//! remainder goes next. The largest element of that column is brought to the top, which keeps small rows accurate
//! (Powell and Reid, 1969). Sums are compensated, so that rounding does not grow with the number of rows.
//!
//! Pivots come from a panel of the longest columns while they are not much shorter than the others were, so that the
//! others are read once for each panel and not for each step.

use std::ops::Range;

use super::{binade, largest, stored_index};
use crate::cpu::Cpu;
use crate::matmul::Simd;

/// The most terms that are added without compensation.
const RUN: usize = 512;
/// The most columns of a panel.
const PANEL: usize = 16;
/// How many times longer than a pivot a column outside the panel may be.
const SLACK: f64 = 8.0;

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

/// The sum of the products of two slices of one length. The sums of runs are added with Kahan's compensation.
pub(super) fn dot<V: Simd<Real = f64>>(cpu: Cpu<V>, x: &[f64], y: &[f64]) -> f64 {
    cpu.vectorised(
        #[inline(always)]
        || {
            let (mut sum, mut excess) = (0.0, 0.0);
            for (x, y) in x.chunks(RUN).zip(y.chunks(RUN)) {
                let term = cpu.dot(x, y) - excess;
                let next = sum + term;
                (sum, excess) = (next, if next.is_finite() { (next - sum) - term } else { 0.0 });
            }
            sum
        },
    )
}

pub(super) fn subtract<V: Simd<Real = f64>>(cpu: Cpu<V>, y: &mut [f64], scale: f64, x: &[f64]) {
    cpu.vectorised(
        #[inline(always)]
        || cpu.subtract(y, scale, x),
    );
}

pub(super) fn length<V: Simd<Real = f64>>(cpu: Cpu<V>, x: &[f64]) -> f64 {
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
        while factors.rank < rows.min(columns) && factors.reflect_panel(cpu, tolerance) {}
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

    fn remainder(&self, j: usize) -> f64 {
        self.note(j, Note::Tau)
    }

    /// Exchanges the first of these columns with the one that has the longest remainder.
    fn bring_forward(&mut self, columns: Range<usize>) {
        let first = columns.start;
        let next =
            columns.fold(first, |best, j| if self.remainder(j) > self.remainder(best) { j } else { best });
        if next != first {
            let (before, rest) = self.storage.split_at_mut(len(self.rows, next));
            before[len(self.rows, first)..len(self.rows, first + 1)]
                .swap_with_slice(&mut rest[..len(self.rows, 1)]);
        }
    }

    /// Reflects some columns, and returns whether any was independent.
    fn reflect_panel<V: Simd<Real = f64>>(&mut self, cpu: Cpu<V>, tolerance: impl Fn(usize) -> f64) -> bool {
        let (start, end) = (self.rank, self.columns.min(self.rank + PANEL));
        if end < self.columns {
            (start..end).for_each(|j| self.bring_forward(j..self.columns));
        }
        let least = (end..self.columns).map(|j| self.remainder(j)).fold(0.0, f64::max) / SLACK;
        for step in start..end.min(self.rows) {
            self.bring_forward(step..end);
            if self.remainder(step) <= least {
                break;
            }
            self.make_reflection();
            self.update(cpu, step, step + 1..end, tolerance(self.rank));
        }
        self.update(cpu, start, end..self.columns, tolerance(self.rank));
        self.rank > start
    }

    /// Makes the next column a part of `R`.
    fn make_reflection(&mut self) {
        let (rows, step, size) = (self.rows, self.rank, self.remainder(self.rank));
        let column = &mut self.storage[len(rows, step)..];
        let top = step + largest(&column[step..rows]);
        column.swap(step, top);
        let (head, diagonal) = (column[step], -size.copysign(column[step]));
        column[step + 1..rows].iter_mut().for_each(|x| *x /= head - diagonal);
        column[step] = diagonal;
        column[rows + Note::Tau as usize] = (diagonal - head) / diagonal;
        column[rows + Note::Exchange as usize] = top as f64;
        self.rank += 1;
    }

    /// Applies the reflections from `first` on to later `columns`, and measures what remains of those.
    fn update<V: Simd<Real = f64>>(
        &mut self,
        cpu: Cpu<V>,
        first: usize,
        columns: Range<usize>,
        tolerance: f64,
    ) {
        let (rows, rank) = (self.rows, self.rank);
        let (done, later) = self.storage[..len(rows, columns.end)].split_at_mut(len(rows, columns.start));
        let done = Householder { rows, columns: rank, rank, storage: &*done };
        for column in later.chunks_exact_mut(len(rows, 1)) {
            let (x, notes) = column.split_at_mut(rows);
            done.reflect_from(cpu, first, x);
            let mut size = length(cpu, &x[rank..]);
            if size <= tolerance {
                x[rank..].fill(0.0);
                size = 0.0;
            }
            notes[Note::Tau as usize] = size;
        }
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

    /// Applies the exchanges and reflections from `first` on.
    fn reflect_from<V: Simd<Real = f64>>(&self, cpu: Cpu<V>, first: usize, x: &mut [f64]) {
        for j in first..self.rank {
            x.swap(j, stored_index(self.note(j, Note::Exchange), self.rows));
            reflect(cpu, self.column(j), j, x);
        }
    }

    /// Replaces the first `rank` of the `rows` elements of `x` by `R⁻¹ Qᵀ x`.
    pub fn project<V: Simd<Real = f64>>(&self, cpu: Cpu<V>, x: &mut [f64]) {
        self.reflect_from(cpu, 0, x);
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
