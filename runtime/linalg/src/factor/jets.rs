//! Derivatives of cofactors, of any order and at any rank.
//!
//! A *jet* of order `k` is a polynomial in `ε₁..εₖ` with each `εᵢ² = 0`. Coefficient `s` belongs to the product of
//! the `εᵢ` in the bit set `s`, so the last one of `f(a + Σ εᵢ vᵢ)` is the derivative of `f` along every `vᵢ`.
//!
//! Gauss-Jordan elimination with complete pivoting runs on jets until `k + 1` rows are left, and those are expanded
//! by minors, which divides by nothing. If an earlier pivot is zero, the rank is so low that the result is zero. If
//! it is merely small, so is all that is left, and no term is much larger than the result.

use super::determinant::WideProduct;
use super::{binade, largest, stored_index};
use crate::cpu::Cpu;
use crate::matmul::Simd;

/// The `f64`s for an order below `n`. It is at least `2 n²` for a positive order.
pub(super) fn workspace(n: usize, order: usize) -> usize {
    let (terms, block) = (2usize.saturating_pow(order as u32), order + 1);
    let jets = [n.saturating_mul(n + block + 1), block * block, terms.saturating_mul(2), 4];
    jets.into_iter().fold(0, usize::saturating_add).saturating_mul(terms).saturating_add(2 * n)
}

/// A square matrix of jets, as `[row, coefficient, column]`, and room to work.
pub(super) struct JetMatrix<'a> {
    n: usize,
    order: usize,
    rows: &'a mut [f64],
    spare: &'a mut [f64],
}

/// Splits off the start of `memory`, zeroed.
fn zeros<'a>(memory: &mut &'a mut [f64], len: usize) -> &'a mut [f64] {
    let part = memory.split_off_mut(..len).expect("the workspace has room");
    part.fill(0.0);
    part
}

/// Subtracts `sign * scale * x` from `y`. Those two are rows of jets, as `[coefficient, column]`.
#[inline(always)]
fn subtract<V: Simd<Real = f64>>(cpu: Cpu<V>, y: &mut [f64], sign: f64, scale: &[f64], x: &[f64]) {
    let len = y.len() / scale.len();
    for set in 0..scale.len() {
        let mut part = set;
        loop {
            cpu.subtract(&mut y[set * len..][..len], sign * scale[part], &x[(set ^ part) * len..]);
            if part == 0 {
                break;
            }
            part = (part - 1) & set;
        }
    }
}

/// Moves the jet in one column of a row to `to`, and leaves zero.
fn take(row: &mut [f64], column: usize, to: &mut [f64]) {
    let len = row.len() / to.len();
    to.iter_mut().enumerate().for_each(|(set, x)| *x = std::mem::take(&mut row[set * len + column]));
}

impl<'a> JetMatrix<'a> {
    pub fn new(n: usize, order: usize, mut memory: &'a mut [f64]) -> Self {
        JetMatrix { n, order, rows: zeros(&mut memory, (n * n) << order), spare: memory }
    }

    /// Sets one coefficient of every entry.
    pub fn set(&mut self, set: usize, entry: impl Fn(usize, usize) -> f64) {
        for (i, row) in self.rows.chunks_exact_mut(self.n << self.order).enumerate() {
            row[set * self.n..][..self.n].iter_mut().enumerate().for_each(|(j, x)| *x = entry(i, j));
        }
    }

    /// Writes the last coefficient of each cofactor, times `sign`.
    pub fn cofactors<V: Simd<Real = f64>>(mut self, cpu: Cpu<V>, sign: f64, out: &mut [f64]) {
        let (n, terms) = (self.n, 1 << self.order);
        let values = || self.rows.chunks_exact(n * terms).flat_map(|row| &row[..n]);
        if n > 1 && !values().all(|x| x.is_finite()) {
            return out.fill(f64::NAN);
        }
        let (scale, leading) = (binade(values().fold(0.0, |size, x| x.abs().max(size))), n - self.order - 1);
        self.rows.chunks_exact_mut(n * terms).flat_map(|row| &mut row[..n]).for_each(|x| *x /= scale);
        // The result has the degree `leading` in the values.
        let mut product = WideProduct::of(std::iter::repeat_n(scale, leading)).times(sign);
        let places = zeros(&mut self.spare, 2 * n);
        places.iter_mut().enumerate().for_each(|(i, x)| *x = (i % n) as f64);
        // The product of the pivots is `product * shape`.
        let shape = zeros(&mut self.spare, terms);
        shape[0] = 1.0;
        for step in 0..leading {
            let (pivot, odd) = self.choose_pivot(step, places);
            if pivot == 0.0 {
                return out.fill(0.0);
            }
            product = product.times(if odd { -pivot } else { pivot });
            cpu.vectorised(
                #[inline(always)]
                || self.sweep(cpu, step, shape),
            );
        }
        self.adjugate(cpu, shape);
        let place = |k: usize| stored_index(places[k], n);
        for (i, row) in self.rows.chunks_exact(n * terms).enumerate() {
            for (j, &x) in row[(terms - 1) * n..].iter().enumerate() {
                out[place(j) * n + place(n + i)] = product.times(x).value();
            }
        }
    }

    /// Moves the largest value that is left to `(step, step)`, and the rows' and the columns' `places` with it.
    /// Returns that value, and whether the number of exchanges was odd.
    fn choose_pivot(&mut self, step: usize, places: &mut [f64]) -> (f64, bool) {
        let (n, len) = (self.n, self.n << self.order);
        let (mut row, mut column, mut pivot) = (step, step, 0.0_f64);
        for i in step..n {
            let values = &self.rows[i * len..][..n];
            let j = step + largest(&values[step..]);
            if values[j].abs() > pivot.abs() {
                (row, column, pivot) = (i, j, values[j]);
            }
        }
        (0..len).for_each(|k| self.rows.swap(step * len + k, row * len + k));
        self.rows.chunks_exact_mut(n).for_each(|coefficients| coefficients.swap(step, column));
        places.swap(step, row);
        places.swap(n + step, n + column);
        (pivot, (row != step) ^ (column != step))
    }

    /// One step of inversion in place. After the leading block `p` of `[[p, q], [r, s]]`, the matrix is
    /// `[[p⁻¹, p⁻¹ q], [-r p⁻¹, s - r p⁻¹ q]]`. It multiplies `shape` by the pivot over its value.
    #[inline(always)]
    fn sweep<V: Simd<Real = f64>>(&mut self, cpu: Cpu<V>, step: usize, shape: &mut [f64]) {
        let (n, terms) = (self.n, shape.len());
        let mut spare = &mut *self.spare;
        let (jet, before) = (zeros(&mut spare, terms), zeros(&mut spare, terms));
        let (above, rest) = self.rows.split_at_mut(step * n * terms);
        let (own, below) = rest.split_at_mut(n * terms);
        take(own, step, jet);
        own[step] = 1.0;
        for set in 0..terms {
            let (known, unknown) = own.split_at_mut(set * n);
            for part in (1..=set).filter(|part| part & set == *part) {
                cpu.subtract(&mut unknown[..n], jet[part], &known[(set ^ part) * n..]);
            }
            unknown[..n].iter_mut().for_each(|x| *x /= jet[0]);
        }
        before.iter_mut().zip(&mut *shape).for_each(|(before, x)| *before = std::mem::take(x) / jet[0]);
        subtract(cpu, shape, -1.0, jet, before);
        for row in above.chunks_exact_mut(n * terms).chain(below.chunks_exact_mut(n * terms)) {
            take(row, step, jet);
            subtract(cpu, row, 1.0, jet, own);
        }
    }

    /// Replaces the swept `[[p, q], [r, s]]` by `shape * (det(s) [[p, 0], [0, 0]] + [-q; I] adj(s) [r, I])`.
    fn adjugate<V: Simd<Real = f64>>(&mut self, cpu: Cpu<V>, shape: &[f64]) {
        let (n, terms, size) = (self.n, shape.len(), self.order + 1);
        let (leading, len, mut spare) = (n - size, n * terms, &mut *self.spare);
        let (top, bottom) = self.rows.split_at_mut(leading * len);
        let (block, det) = (zeros(&mut spare, size * size * terms), zeros(&mut spare, terms));
        for (i, row) in bottom.chunks_exact_mut(len).enumerate() {
            (0..size).for_each(|j| take(row, leading + j, &mut block[(i * size + j) * terms..][..terms]));
            row[leading + i] = 1.0;
        }
        let (minors, last) = (zeros(&mut spare, terms << size), zeros(&mut spare, size * len));
        for (i, row) in bottom.chunks_exact(len).enumerate() {
            expand_minors(cpu, block, i, shape, minors);
            for j in 0..size {
                let minor = &minors[(((1 << size) - 1) ^ (1 << j)) * terms..][..terms];
                let opposite = if (i + j) % 2 == 0 { -1.0 } else { 1.0 };
                subtract(cpu, &mut last[j * len..][..len], opposite, minor, row);
                if i == 0 {
                    subtract(cpu, det, opposite, minor, &block[j * terms..][..terms]);
                }
            }
        }
        bottom.copy_from_slice(last);
        let (sum, jet) = (zeros(&mut spare, len), zeros(&mut spare, terms));
        for row in top.chunks_exact_mut(len) {
            sum.fill(0.0);
            for (j, other) in last.chunks_exact(len).enumerate() {
                take(row, leading + j, jet);
                subtract(cpu, sum, 1.0, jet, other);
            }
            subtract(cpu, sum, -1.0, det, row);
            row.copy_from_slice(sum);
        }
    }
}

/// For each set of columns of `block`, writes `scale` times their minor with as many of the first rows, leaving out
/// the row `skipped`.
fn expand_minors<V: Simd<Real = f64>>(
    cpu: Cpu<V>,
    block: &[f64],
    skipped: usize,
    scale: &[f64],
    minors: &mut [f64],
) {
    let terms = scale.len();
    let size = (block.len() / terms).isqrt();
    minors.fill(0.0);
    minors[..terms].copy_from_slice(scale);
    for columns in 1..(1usize << size) - 1 {
        let (smaller, rest) = minors.split_at_mut(columns * terms);
        let count = columns.count_ones() as usize;
        let row = count - usize::from(count <= skipped);
        for j in (0..size).filter(|j| columns >> j & 1 == 1) {
            let opposite = if (columns >> j).count_ones() % 2 == 1 { -1.0 } else { 1.0 };
            let (entry, minor) = (&block[(row * size + j) * terms..], &smaller[(columns ^ 1 << j) * terms..]);
            subtract(cpu, &mut rest[..terms], opposite, &entry[..terms], &minor[..terms]);
        }
    }
}
