//! Gaussian elimination with partial pivoting.
//!
//! Multipliers are true quotients, and every element loses its terms one by one in the same order, whichever block
//! it falls in. So rows that are equal stay equal and leave a pivot of exactly zero, at every size.

use std::ops::Range;

use super::determinant::WideProduct;
use super::triangular::Triangle;
use super::{half, largest, stored_index};
use crate::cpu::Cpu;
use crate::matmul::Simd;
use crate::view::{View, ViewMut};

/// The most columns that are eliminated by plain loops. A matrix of no more is eliminated without fused
/// multiply-adds, so that its pivots are those of unrolled code.
const PANEL: usize = 24;
/// The most columns of a larger matrix that are eliminated by plain loops.
const NARROW_PANEL: usize = 12;

pub(crate) fn workspace(n: usize) -> usize {
    n.saturating_mul(n.min(PANEL))
}

/// See [`Linalg::Lu`](crate::Linalg::Lu).
pub(crate) fn factorise<V: Simd<Real = f64>>(cpu: Cpu<V>, a: View<'_>, out: &mut [f64], panel: &mut [f64]) {
    let n = a.rows();
    let (factors, exchanges) = out.split_at_mut(n * n);
    eliminate(cpu, &mut cpu.copy(a, factors), 0..n, exchanges, panel);
}

/// Eliminates below the diagonal in these columns, to which all earlier steps have been applied.
fn eliminate<V: Simd<Real = f64>>(
    cpu: Cpu<V>,
    a: &mut ViewMut<'_>,
    columns: Range<usize>,
    exchanges: &mut [f64],
    panel: &mut [f64],
) {
    let (n, Range { start, end }) = (a.rows(), columns.clone());
    if n <= PANEL || columns.len() <= NARROW_PANEL {
        let mut panel = cpu.copy(a.view().block(start..n, start..end).transposed(), panel);
        cpu.vectorised(
            #[inline(always)]
            || {
                for j in 0..panel.rows() {
                    let pivot = start + eliminate_column(cpu, &mut panel, j, n > PANEL);
                    exchanges[start + j] = pivot as f64;
                    if n > PANEL {
                        a.swap_rows(start + j, pivot);
                    }
                }
            },
        );
        return cpu.assign(&mut a.block(start..n, start..end), panel.view().transposed());
    }
    let width = half(columns.len());
    eliminate(cpu, a, start..start + width, exchanges, panel);
    let mut active = a.block(start..n, start..end);
    let [corner, mut right, below, mut rest] = active.quarters(width);
    Triangle::unit_lower(corner.view()).substitute(cpu, &mut right);
    cpu.subtract_product(&mut rest, below.view(), right.view());
    eliminate(cpu, a, start + width..end, exchanges, panel);
}

/// Step `j` on a panel whose rows are the matrix's columns. Returns where the pivot was.
#[inline(always)]
fn eliminate_column<V: Simd<Real = f64>>(
    cpu: Cpu<V>,
    panel: &mut ViewMut<'_>,
    j: usize,
    fused: bool,
) -> usize {
    let position = j + largest(&panel.row(j)[j..]);
    for column in 0..panel.rows() {
        panel.row(column).swap(j, position);
    }
    let (mut done, mut rest) = panel.split(j + 1);
    let (pivot, multipliers) = done.row(j)[j..].split_first_mut().expect("the panel is not wide");
    // Below a zero pivot are only zeros.
    let divisor = if *pivot == 0.0 { 1.0 } else { *pivot };
    for x in &mut *multipliers {
        *x /= divisor;
    }
    for column in 0..rest.rows() {
        let (&mut scale, below) = rest.row(column)[j..].split_first_mut().expect("the panel is not wide");
        if fused {
            cpu.subtract(below, scale, multipliers);
        } else {
            for (y, x) in below.iter_mut().zip(&*multipliers) {
                *y -= scale * x;
            }
        }
    }
    position
}

/// The parts of the result of [`factorise`].
#[derive(Clone, Copy)]
pub(super) struct Factors<'a> {
    pub lower: Triangle<'a>,
    pub upper: Triangle<'a>,
    exchanges: &'a [f64],
}

impl<'a> Factors<'a> {
    pub fn new(lu: View<'a>) -> Self {
        let n = lu.columns();
        let square = lu.block(0..n, 0..n);
        Factors { lower: Triangle::unit_lower(square), upper: Triangle::upper(square), exchanges: lu.row(n) }
    }

    fn exchanges(self) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        self.exchanges.iter().map(move |&row| stored_index(row, self.exchanges.len())).enumerate()
    }

    /// The determinant of the permutation.
    pub fn sign(self) -> f64 {
        self.exchanges().fold(1.0, |sign, (i, j)| if i == j { sign } else { -sign })
    }

    /// Replaces the dense `b` by `L⁻¹ P b`.
    pub fn eliminate<V: Simd<Real = f64>>(self, cpu: Cpu<V>, b: &mut [f64]) {
        let mut rows = self.rows_of(b);
        self.exchanges().for_each(|(i, j)| rows.swap_rows(i, j));
        self.lower.divide(cpu, b);
    }

    /// Replaces the dense `b` by `Pᵀ L⁻ᵀ b`.
    pub fn eliminate_transposed<V: Simd<Real = f64>>(self, cpu: Cpu<V>, b: &mut [f64]) {
        self.lower.transposed().divide(cpu, b);
        let mut rows = self.rows_of(b);
        self.exchanges().rev().for_each(|(i, j)| rows.swap_rows(i, j));
    }

    /// Replaces the dense `b` by `a⁻¹ b` or `a⁻ᵀ b`.
    pub fn divide<V: Simd<Real = f64>>(self, cpu: Cpu<V>, transposed: bool, b: &mut [f64]) {
        if transposed {
            self.upper.transposed().divide(cpu, b);
            self.eliminate_transposed(cpu, b);
        } else {
            self.eliminate(cpu, b);
            self.upper.divide(cpu, b);
        }
    }

    fn rows_of(self, b: &mut [f64]) -> ViewMut<'_> {
        let (rows, len) = (self.exchanges.len(), b.len());
        ViewMut::new(b, rows, len / rows)
    }
}

/// See [`Linalg::Solve`](crate::Linalg::Solve).
pub(crate) fn solve<V: Simd<Real = f64>>(
    cpu: Cpu<V>,
    lu: View<'_>,
    transposed: bool,
    b: View<'_>,
    out: &mut [f64],
) {
    cpu.copy(b, out);
    Factors::new(lu).divide(cpu, transposed, out);
}

pub(crate) fn determinant(lu: View<'_>) -> WideProduct {
    WideProduct::of((0..lu.columns()).map(|i| lu.get(i, i))).times(Factors::new(lu).sign())
}
