//! Strided operands, and the parts of a product.

use crate::real::Real;

/// The address of element `(0, 0)`, and the elements between rows and between columns.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<T> {
    pub first: *mut T,
    pub row: isize,
    pub column: isize,
}

// SAFETY: this is only an address. Code that goes through it answers for what other threads do.
unsafe impl<T> Sync for Matrix<T> {}

impl<T: Real> Matrix<T> {
    pub fn new(first: *const u8, [row, column]: [isize; 2]) -> Self {
        Self { first: first.cast_mut().cast(), row, column }
    }

    #[inline(always)]
    pub fn at(self, i: usize, j: usize) -> *mut T {
        self.first.wrapping_offset(i as isize * self.row + j as isize * self.column)
    }

    /// The part whose first element is `(i, j)`.
    #[inline(always)]
    pub fn from(self, i: usize, j: usize) -> Self {
        Self { first: self.at(i, j), ..self }
    }

    pub fn transposed(self) -> Self {
        Self { first: self.first, row: self.column, column: self.row }
    }

    /// Writes or adds `value(i, j)` to each of the first `m` by `n` elements, which must be valid.
    #[inline(always)]
    pub unsafe fn receive(self, m: usize, n: usize, add: bool, value: impl Fn(usize, usize) -> T) {
        for i in 0..m {
            for j in 0..n {
                let (to, x) = (self.at(i, j), value(i, j));
                // SAFETY: the caller's promise.
                unsafe { to.write(if add { to.read() + x } else { x }) };
            }
        }
    }

    /// [`receive`](Self::receive) from valid rows that are `stride` apart. The read is volatile to keep
    /// the loop scalar: vectorised, its setup costs more than a small tile.
    #[inline(never)]
    pub unsafe fn scatter(&self, m: usize, n: usize, add: bool, rows: *const T, stride: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.receive(m, n, add, |i, j| rows.add(i * stride + j).read_volatile()) }
    }
}

/// What a product does to `c`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Set,
    Add,
    /// Each term in turn is subtracted from `c` itself, so the bits do not depend on how the sum is divided. It
    /// needs `f64`, and contiguous rows in `c`.
    Subtract,
}

/// `a: [m, k]` times `b: [k, n]`, for `c: [m, n]`.
///
/// An unsafe function that takes one needs no size to be zero, the three matrices to be valid for those sizes,
/// `c` to overlap nothing, and the CPU to have the instructions of its [`Simd`](super::simd::Simd) parameter.
#[derive(Clone, Copy)]
pub(crate) struct Problem<T> {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub a: Matrix<T>,
    pub b: Matrix<T>,
    pub c: Matrix<T>,
    pub mode: Mode,
}

impl<T: Real> Problem<T> {
    #[inline(always)]
    pub fn adds(&self) -> bool {
        self.mode == Mode::Add
    }

    /// The same product, as `cᵀ = bᵀ aᵀ`.
    pub fn transposed(self) -> Self {
        let (a, b, c) = (self.b.transposed(), self.a.transposed(), self.c.transposed());
        Self { m: self.n, n: self.m, a, b, c, ..self }
    }

    /// At most `rows` rows of `c` from row `i`, and `columns` columns from column `j`.
    #[inline(always)]
    pub fn block(self, i: usize, rows: usize, j: usize, columns: usize) -> Self {
        let (m, n) = (rows.min(self.m - i), columns.min(self.n - j));
        Self { m, n, a: self.a.from(i, 0), b: self.b.from(0, j), c: self.c.from(i, j), ..self }
    }

    /// At most `count` terms of each sum from term `l`, added to the earlier terms.
    #[inline(always)]
    pub fn terms(self, l: usize, count: usize) -> Self {
        let (a, b) = (self.a.from(0, l), self.b.from(l, 0));
        let mode = if l > 0 && self.mode == Mode::Set { Mode::Add } else { self.mode };
        Self { k: count.min(self.k - l), a, b, mode, ..self }
    }
}
