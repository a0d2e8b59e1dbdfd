//! The determinant, and the derivatives of its cofactors at any rank.
//!
//! Elimination with complete pivoting gives `a = l p s u`, but for the order of rows and columns. The triangles `l` and `u`
//! have a unit diagonal, `p` has the phases of the pivots and `s` their magnitudes. So `det(a + v)` is a phase times
//! `det(s + w)`, with `w = (l p)⁻¹ v u⁻¹`. As `s` is real and a derivative is linear in each direction, the real routine serves
//! for each choice of the directions' parts.

use num_complex::Complex64;

use super::carve;
use super::vector::{change, get, set, subtract};
use crate::call::Operands;
use crate::cpu::Cpu;
use crate::factor::determinant::WideProduct;
use crate::factor::jets::{self, JetMatrix};
use crate::factor::{binade, stored_index};
use crate::matmul::Simd;

/// The `f64`s of working memory for [`value`]. It saturates.
pub(super) fn workspace(n: usize) -> usize {
    n.saturating_add(1).saturating_mul(n).saturating_mul(2)
}

/// The same for [`cofactors`].
pub(super) fn cofactor_workspace(n: usize, order: usize) -> usize {
    let matrices = n.saturating_mul(n).saturating_mul(2 * order + 3);
    if order >= n {
        0
    } else {
        workspace(n).saturating_add(matrices).saturating_add(jets::workspace(n, order))
    }
}

/// `z` as a number of about unit size, and the power of two that it is a multiple of.
fn scaled(z: Complex64) -> (Complex64, f64) {
    let scale = binade(z.re.abs().max(z.im.abs()));
    (z / scale, scale)
}

fn transpose(n: usize, x: &mut [f64]) {
    for (i, j, part) in (0..n).flat_map(|i| (0..i).flat_map(move |j| [(i, j, 0), (i, j, n)])) {
        x.swap(2 * n * i + part + j, 2 * n * j + part + i);
    }
}

struct Factors<'a> {
    n: usize,
    /// `l`, the pivots and `u`, in one square.
    entries: &'a mut [f64],
    /// The row of `a` that each row came from, and then the same for the columns.
    places: &'a mut [f64],
    /// 1 or -1, as the number of exchanges is even or odd.
    sign: f64,
}

impl<'a> Factors<'a> {
    fn new<V: Simd<Real = f64>>(cpu: Cpu<V>, n: usize, a: &[f64], work: &mut &'a mut [f64]) -> Self {
        let mut factors = Factors { n, entries: carve(work, a.len()), places: carve(work, 2 * n), sign: 1.0 };
        factors.entries.copy_from_slice(a);
        factors.places.iter_mut().enumerate().for_each(|(i, x)| *x = (i % n) as f64);
        for step in 0..n {
            factors.choose_pivot(step);
            let (own, below) = factors.entries[2 * n * step..].split_at_mut(2 * n);
            let (pivot, scale) = scaled(get(own, step));
            if pivot == Complex64::ZERO {
                break;
            }
            // A quotient is exact for equal numbers, so equal rows leave exact zeros.
            let divided = |z: Complex64| z / scale / pivot;
            for row in below.chunks_exact_mut(2 * n) {
                let multiple = divided(get(row, step));
                subtract(cpu, row, multiple, own, step + 1);
                set(row, step, multiple);
            }
            change(own, step + 1, divided);
        }
        factors
    }

    /// Moves the entry with the largest part that is left to `(step, step)`.
    fn choose_pivot(&mut self, step: usize) {
        let (n, mut best) = (self.n, (step, step, 0.0));
        for (i, j) in (step..n).flat_map(|i| (step..n).map(move |j| (i, j))) {
            let entry = self.at(i, j);
            let size = entry.re.abs().max(entry.im.abs());
            if size > best.2 {
                best = (i, j, size);
            }
        }
        let (row, column, _) = best;
        (0..2 * n).for_each(|k| self.entries.swap(2 * n * step + k, 2 * n * row + k));
        self.entries.chunks_exact_mut(n).for_each(|part| part.swap(step, column));
        self.places.swap(step, row);
        self.places.swap(n + step, n + column);
        self.sign *= if (row == step) == (column == step) { 1.0 } else { -1.0 };
    }

    fn at(&self, i: usize, j: usize) -> Complex64 {
        get(&self.entries[2 * self.n * i..][..2 * self.n], j)
    }

    fn phase(&self, i: usize) -> Complex64 {
        let pivot = scaled(self.at(i, i)).0;
        if pivot == Complex64::ZERO { Complex64::ONE } else { pivot / pivot.norm() }
    }

    /// Where the real part of the entry `(i, j)` lay in `a`.
    fn source(&self, i: usize, j: usize) -> usize {
        2 * self.n * stored_index(self.places[i], self.n) + stored_index(self.places[self.n + j], self.n)
    }

    /// Replaces `x` by `l⁻¹ x u⁻¹`, or if `transposed` by `l⁻ᵀ x u⁻ᵀ`.
    fn divide<V: Simd<Real = f64>>(&self, cpu: Cpu<V>, transposed: bool, x: &mut [f64]) {
        let n = self.n;
        let place = |k: usize| if transposed { n - 1 - k } else { k };
        for is_left in [true, false] {
            for (i, j) in (0..n).flat_map(|i| (0..i).map(move |j| (place(i), place(j)))) {
                let entry = if is_left == transposed { self.at(j, i) } else { self.at(i, j) };
                let rows = x.get_disjoint_mut([i, j].map(|row| 2 * n * row..2 * n * (row + 1)));
                let [row, known] = rows.expect("the rows differ");
                subtract(cpu, row, entry, known, 0);
            }
            transpose(n, x);
        }
    }

    /// Replaces `x` by `factor p⁻¹ x`.
    fn turn(&self, factor: Complex64, x: &mut [f64]) {
        for (i, row) in x.chunks_exact_mut(2 * self.n).enumerate() {
            let turn = factor * self.phase(i).conj();
            change(row, 0, |z| z * turn);
        }
    }
}

/// See [`ComplexRoutine::Det`](super::ComplexRoutine::Det).
pub(super) fn value<V: Simd<Real = f64>>(
    cpu: Cpu<V>,
    n: usize,
    a: &[f64],
    out: &mut [f64],
    mut work: &mut [f64],
) {
    let factors = Factors::new(cpu, n, a, &mut work);
    let (mut unit, mut size) = (Complex64::ONE, WideProduct::of([factors.sign].into_iter()));
    for (pivot, scale) in (0..n).map(|i| scaled(factors.at(i, i))) {
        let (product, growth) = scaled(unit * pivot);
        (unit, size) = (product, size.times(scale).times(growth));
    }
    // The sum makes a zero positive.
    out.copy_from_slice(&[unit.re, unit.im].map(|part| size.times(part).value() + 0.0));
}

/// See [`ComplexRoutine::Cofactor`](super::ComplexRoutine::Cofactor). There are fewer directions than rows.
pub(super) fn cofactors<V: Simd<Real = f64>>(
    cpu: Cpu<V>,
    args: Operands<'_, f64>,
    out: &mut [f64],
    mut work: &mut [f64],
) {
    let (n, order) = (args.shape(0)[0], args.len() - 1);
    let factors = Factors::new(cpu, n, args.elements(0), &mut work);
    let [directions, sum, term] = [2 * order, 2, 1].map(|count| carve(&mut work, count * n * n));
    let places = || (0..n).flat_map(|i| (0..n).map(move |j| (i, j)));
    for (k, w) in directions.chunks_exact_mut(2 * n * n).enumerate() {
        let v = args.elements(k + 1);
        for (to, from) in places().map(|(i, j)| (2 * n * i + j, factors.source(i, j))) {
            (w[to], w[to + n]) = (v[from], v[from + n]);
        }
        factors.divide(cpu, false, w);
        factors.turn(Complex64::ONE, w);
    }
    sum.fill(0.0);
    // Each bit says whether a direction's imaginary part is taken.
    for choice in 0..1usize << order {
        let mut matrix = JetMatrix::new(n, order, work);
        matrix.set(0, |i, j| if i == j { factors.at(i, i).norm() } else { 0.0 });
        for (k, w) in directions.chunks_exact(2 * n * n).enumerate() {
            matrix.set(1 << k, |i, j| w[(2 * i + (choice >> k & 1)) * n + j]);
        }
        let power = choice.count_ones() as usize;
        matrix.cofactors(cpu, if power % 4 < 2 { 1.0 } else { -1.0 }, term);
        places().for_each(|(i, j)| sum[(2 * i + power % 2) * n + j] += term[i * n + j]);
    }
    factors.turn((0..n).map(|i| factors.phase(i)).product::<Complex64>() * factors.sign, sum);
    factors.divide(cpu, true, sum);
    for (from, to) in places().map(|(i, j)| (2 * n * i + j, factors.source(i, j))) {
        (out[to], out[to + n]) = (sum[from], -sum[from + n]);
    }
}
