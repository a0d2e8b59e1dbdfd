//! Substitution with a triangle.

use super::half;
use crate::cpu::Cpu;
use crate::matmul::Simd;
use crate::view::{View, ViewMut};

/// The most rows that are substituted by plain loops.
const DIRECT_ROWS: usize = 16;

/// One triangle of a square matrix. The other is not read.
#[derive(Clone, Copy)]
pub(super) struct Triangle<'a> {
    pub matrix: View<'a>,
    pub lower: bool,
    /// Whether the diagonal is taken to be ones, and not read either.
    pub unit: bool,
}

/// Writes the `x` with `t x = b` or `tᵀ x = b`, where `t` is a triangle of `a`.
pub(crate) fn solve<V: Simd<Real = f64>>(
    cpu: Cpu<V>,
    a: View<'_>,
    lower: bool,
    transposed: bool,
    b: View<'_>,
    out: &mut [f64],
) {
    cpu.copy(b, out);
    let triangle = Triangle { matrix: a, lower, unit: false };
    if transposed { triangle.transposed() } else { triangle }.divide(cpu, out);
}

impl<'a> Triangle<'a> {
    pub fn upper(matrix: View<'a>) -> Self {
        Triangle { matrix, lower: false, unit: false }
    }

    pub fn unit_lower(matrix: View<'a>) -> Self {
        Triangle { matrix, lower: true, unit: true }
    }

    pub fn transposed(self) -> Self {
        Triangle { matrix: self.matrix.transposed(), lower: !self.lower, ..self }
    }

    /// Replaces the dense right-hand sides by the solution.
    pub fn divide<V: Simd<Real = f64>>(self, cpu: Cpu<V>, b: &mut [f64]) {
        match (self.matrix.rows(), b.len()) {
            (_, 0) => {}
            (n, len) if n == len => cpu.vectorised(
                #[inline(always)]
                || self.substitute_vector(cpu, b),
            ),
            (n, len) => self.substitute(cpu, &mut ViewMut::new(b, n, len / n)),
        }
    }

    /// Replaces `b` by the solution. With a lower triangle, each element loses its terms in the order of the rows.
    pub fn substitute<V: Simd<Real = f64>>(self, cpu: Cpu<V>, b: &mut ViewMut<'_>) {
        if b.rows() <= DIRECT_ROWS {
            return cpu.vectorised(
                #[inline(always)]
                || {
                    let done = self.substitute_columns::<V, 8>(cpu, b, 0);
                    let done = self.substitute_columns::<V, 3>(cpu, b, done);
                    let done = self.substitute_columns::<V, 1>(cpu, b, done);
                    self.substitute_rest(cpu, b, done);
                },
            );
        }
        if let Some(at) = cpu.division(b.columns(), b.rows() * b.rows() / 2 * b.columns() / V::LANES) {
            let (left, right) = b.split_columns(at);
            return cpu.both([(self, left), (self, right)], |cpu, (triangle, mut b)| {
                triangle.substitute(cpu, &mut b)
            });
        }
        let at = half(b.rows());
        let ([top, right, left, bottom], (upper, lower)) = (self.matrix.quarters(at), b.split(at));
        let ((first, mut early), between, (second, mut late)) = match self.lower {
            true => ((top, upper), left, (bottom, lower)),
            false => ((bottom, lower), right, (top, upper)),
        };
        Triangle { matrix: first, ..self }.substitute(cpu, &mut early);
        cpu.subtract_product(&mut late, between, early.view());
        Triangle { matrix: second, ..self }.substitute(cpu, &mut late);
    }

    /// The row that is solved for at this step.
    #[inline(always)]
    fn row_at(self, step: usize) -> usize {
        if self.lower { step } else { self.matrix.rows() - 1 - step }
    }

    /// Solves for as many groups of `WIDTH` vectors as follow `first`, in registers. Returns the next column.
    #[inline(always)]
    fn substitute_columns<V: Simd<Real = f64>, const WIDTH: usize>(
        self,
        cpu: Cpu<V>,
        b: &mut ViewMut<'_>,
        mut first: usize,
    ) -> usize {
        while first + WIDTH * V::LANES <= b.columns() {
            for step in 0..b.rows() {
                let i = self.row_at(step);
                let mut row = cpu.load::<WIDTH>(&b.row(i)[first..]);
                for earlier in 0..step {
                    let j = self.row_at(earlier);
                    cpu.subtract_vectors(&mut row, self.matrix.get(i, j), &b.row(j)[first..]);
                }
                cpu.store(row, self.divisor(i), &mut b.row(i)[first..]);
            }
            first += WIDTH * V::LANES;
        }
        first
    }

    /// The same for the columns that do not fill a vector.
    #[inline(always)]
    fn substitute_rest<V: Simd<Real = f64>>(self, cpu: Cpu<V>, b: &mut ViewMut<'_>, first: usize) {
        for step in 0..b.rows() {
            let i = self.row_at(step);
            for column in first..b.columns() {
                let mut x = b.row(i)[column];
                for earlier in 0..step {
                    let j = self.row_at(earlier);
                    x = cpu.less(x, self.matrix.get(i, j), b.row(j)[column]);
                }
                b.row(i)[column] = self.divisor(i).map_or(x, |divisor| x / divisor);
            }
        }
    }

    #[inline(always)]
    fn divisor(self, i: usize) -> Option<f64> {
        (!self.unit).then(|| self.matrix.get(i, i))
    }

    /// One right-hand side, going along the matrix as it lies in memory.
    #[inline(always)]
    fn substitute_vector<V: Simd<Real = f64>>(self, cpu: Cpu<V>, b: &mut [f64]) {
        let (n, by_rows) = (b.len(), self.matrix.has_contiguous_rows());
        for step in 0..n {
            let i = self.row_at(step);
            let (known, unknown) = if self.lower { (0..i, i + 1..n) } else { (i + 1..n, 0..i) };
            let mut x = b[i];
            if by_rows {
                x -= cpu.dot(&self.matrix.row(i)[known.clone()], &b[known]);
            }
            if !self.unit {
                x /= self.matrix.get(i, i);
            }
            b[i] = x;
            if !by_rows {
                cpu.subtract(&mut b[unknown.clone()], x, &self.matrix.transposed().row(i)[unknown]);
            }
        }
    }
}
