//! Borrowed matrices of `f64` that can be split into blocks, so that the factorisations are safe code.

use std::marker::PhantomData;
use std::ops::Range;

use crate::matmul::Matrix;

/// A matrix to read, whose rows or whose columns are contiguous.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    /// Valid for `rows` by `columns` elements during `'a`.
    matrix: Matrix<f64>,
    rows: usize,
    columns: usize,
    borrow: PhantomData<&'a [f64]>,
}

// SAFETY: it stands for a borrow of `f64`s: a shared one, or inside a `ViewMut` an exclusive one.
unsafe impl Send for View<'_> {}

impl<'a> View<'a> {
    /// The start of `elements`, in row-major order.
    pub fn new(elements: &'a [f64], rows: usize, columns: usize) -> Self {
        assert!(rows.saturating_mul(columns) <= elements.len());
        let matrix = Matrix { first: elements.as_ptr().cast_mut(), row: columns as isize, column: 1 };
        View { matrix, rows, columns, borrow: PhantomData }
    }

    pub fn rows(self) -> usize {
        self.rows
    }

    pub fn columns(self) -> usize {
        self.columns
    }

    pub fn raw(self) -> Matrix<f64> {
        self.matrix
    }

    pub fn transposed(self) -> Self {
        View { matrix: self.matrix.transposed(), rows: self.columns, columns: self.rows, ..self }
    }

    #[inline(always)]
    pub fn block(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.end <= self.rows && columns.end <= self.columns);
        let matrix = self.matrix.from(rows.start, columns.start);
        View { matrix, rows: rows.len(), columns: columns.len(), ..self }
    }

    /// The four blocks, by rows, of which the first is `at` by `at`.
    pub fn quarters(self, at: usize) -> [Self; 4] {
        let (rows, columns) = ([0..at, at..self.rows], [0..at, at..self.columns]);
        [0, 1, 2, 3].map(|k| self.block(rows[k / 2].clone(), columns[k % 2].clone()))
    }

    #[inline(always)]
    pub fn get(self, i: usize, j: usize) -> f64 {
        assert!(i < self.rows && j < self.columns);
        // SAFETY: the element is inside the matrix.
        unsafe { self.matrix.at(i, j).read() }
    }

    pub fn has_contiguous_rows(self) -> bool {
        self.matrix.column == 1
    }

    /// A row, which must be contiguous.
    #[inline(always)]
    pub fn row(self, i: usize) -> &'a [f64] {
        assert!(i < self.rows && self.has_contiguous_rows());
        // SAFETY: the row is inside the matrix.
        unsafe { std::slice::from_raw_parts(self.matrix.at(i, 0), self.columns) }
    }
}

/// A matrix to write, whose rows are contiguous. Nothing else reaches its elements.
pub(crate) struct ViewMut<'a>(View<'a>);

impl<'a> ViewMut<'a> {
    /// The start of `elements`, in row-major order.
    pub fn new(elements: &'a mut [f64], rows: usize, columns: usize) -> Self {
        assert!(rows.saturating_mul(columns) <= elements.len());
        let matrix = Matrix { first: elements.as_mut_ptr(), row: columns as isize, column: 1 };
        ViewMut(View { matrix, rows, columns, borrow: PhantomData })
    }

    pub fn rows(&self) -> usize {
        self.0.rows
    }

    pub fn columns(&self) -> usize {
        self.0.columns
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        self.0
    }

    pub fn block(&mut self, rows: Range<usize>, columns: Range<usize>) -> ViewMut<'_> {
        ViewMut(self.0.block(rows, columns))
    }

    /// See [`View::quarters`].
    pub fn quarters(&mut self, at: usize) -> [ViewMut<'_>; 4] {
        self.0.quarters(at).map(ViewMut)
    }

    /// The rows before `at`, and the rest.
    #[inline(always)]
    pub fn split(&mut self, at: usize) -> (ViewMut<'_>, ViewMut<'_>) {
        let all = 0..self.0.columns;
        (ViewMut(self.0.block(0..at, all.clone())), ViewMut(self.0.block(at..self.0.rows, all)))
    }

    /// The columns before `at`, and the rest.
    pub fn split_columns(&mut self, at: usize) -> (ViewMut<'_>, ViewMut<'_>) {
        let all = 0..self.0.rows;
        (ViewMut(self.0.block(all.clone(), 0..at)), ViewMut(self.0.block(all, at..self.0.columns)))
    }

    #[inline(always)]
    pub fn row(&mut self, i: usize) -> &mut [f64] {
        assert!(i < self.0.rows);
        // SAFETY: the row is inside the matrix, and `self` is borrowed for as long as the slice lives.
        unsafe { std::slice::from_raw_parts_mut(self.0.matrix.at(i, 0), self.0.columns) }
    }

    #[inline(always)]
    pub fn swap_rows(&mut self, i: usize, j: usize) {
        if i != j {
            let (mut before, mut rest) = self.split(i.max(j));
            before.row(i.min(j)).swap_with_slice(rest.row(0));
        }
    }
}
