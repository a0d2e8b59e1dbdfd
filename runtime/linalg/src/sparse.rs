//! Solves with a sparse matrix, by faer's simplicial LU with partial pivoting.
//!
//! Its supernodal LU is faster where the factors fill in, but runs dense kernels that die on a CPU with only one of
//! AVX2 and FMA.
//!
//! The size of the factors depends on the pivots, so they cannot be a value in the graph. Instead each thread keeps
//! its last ones, which serve a derivative, or a loop with a fixed matrix, and change no bit.

use std::cell::Cell;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::perm::PermRef;
use faer::sparse::linalg::colamd;
use faer::sparse::linalg::lu::simplicial::{self, SimplicialLu};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use faer::{Conj, MatMut, Par};

use crate::call::Operands;

thread_local! {
    static LAST: Cell<Option<Box<Factors>>> = const { Cell::new(None) };
}

/// The first operand of [`Linalg::SparseSolve`](crate::Linalg::SparseSolve) for a square matrix in compressed columns:
/// the row of each entry, the column of each entry, and an order of the columns that keeps the factors sparse (COLAMD).
/// It is `None` if memory runs out.
///
/// # Panics
/// If these are not compressed columns with ascending rows.
pub fn sparse_structure(column_starts: &[usize], rows: &[usize]) -> Option<Vec<f64>> {
    let n = column_starts.len() - 1;
    let (mut order, mut inverse) = (collected(0..n)?, collected(0..n)?);
    if !rows.is_empty() {
        let pattern = SymbolicSparseColMatRef::new_checked(n, n, column_starts, None, rows);
        let mut memory = MemBuffer::try_new(colamd::order_scratch::<usize>(n, n, rows.len())).ok()?;
        let stack = MemStack::new(&mut memory);
        colamd::order(&mut order, &mut inverse, pattern, colamd::Control::default(), stack).ok()?;
    }
    let columns = (0..n).flat_map(|j| std::iter::repeat_n(j, column_starts[j + 1] - column_starts[j]));
    let mut structure = Vec::new();
    structure.try_reserve_exact(2 * rows.len() + n).ok()?;
    structure.extend(rows.iter().copied().chain(columns).chain(order).map(|index| index as f64));
    Some(structure)
}

/// See [`Linalg::SparseSolve`](crate::Linalg::SparseSolve).
pub(crate) fn solve(args: Operands<'_, f64>, transposed: bool, out: &mut [f64]) {
    let (structure, values, [n, sides, ..]) = (args.elements(0), args.elements(1), args.shape(2));
    // A thread that is ending has no storage left, and keeps nothing.
    let last = LAST.try_with(Cell::take).ok().flatten().filter(|last| last.are_of(structure, values));
    let Some(mut factors) = last.or_else(|| Factors::new(structure, values, n).map(Box::new)) else {
        return out.fill(f64::NAN);
    };
    let right = args.elements(2);
    for side in 0..sides {
        factors.column.iter_mut().enumerate().for_each(|(i, x)| *x = right[i * sides + side]);
        factors.solve_column(transposed);
        factors.column.iter().enumerate().for_each(|(i, &x)| out[i * sides + side] = x);
    }
    let _ = LAST.try_with(|last| last.set(Some(factors)));
}

/// A factorised matrix, and the memory that a solve with it needs.
struct Factors {
    structure: Vec<f64>,
    values: Vec<f64>,
    lu: SimplicialLu<usize, f64>,
    rows: Permutation,
    columns: Permutation,
    column: Vec<f64>,
    memory: MemBuffer,
}

impl Factors {
    /// `None` if a pivot is zero or NaN, if memory runs out, or if `structure` is not from [`sparse_structure`].
    fn new(structure: &[f64], values: &[f64], n: usize) -> Option<Factors> {
        let indices = collected(structure.iter().map(|&index| index as usize))?;
        let (rows, rest) = indices.split_at(values.len());
        let (columns, order) = rest.split_at(values.len());
        if indices.iter().any(|&index| index >= n) || !columns.iter().zip(rows).is_sorted_by(|a, b| a < b) {
            return None;
        }
        let starts = collected((0..n + 1).map(|j| columns.partition_point(|&column| column < j)))?;
        let pattern = SymbolicSparseColMatRef::new_checked(n, n, &starts, None, rows);
        let needed = simplicial::factorize_simplicial_numeric_lu_scratch::<usize, f64>(n, n)
            .or(simplicial::solve_in_place_scratch::<usize, f64>(n, 1, Par::Seq));
        let mut factors = Factors {
            structure: collected(structure.iter().copied())?,
            values: collected(values.iter().copied())?,
            lu: SimplicialLu::new(),
            rows: Permutation::new(collected(0..n)?)?,
            columns: Permutation::new(collected(order.iter().copied())?)?,
            column: collected(std::iter::repeat_n(0.0, n))?,
            memory: MemBuffer::try_new(needed).ok()?,
        };
        simplicial::factorize_simplicial_numeric_lu(
            &mut factors.rows.forward,
            &mut factors.rows.inverse,
            &mut factors.lu,
            SparseColMatRef::new(pattern, values),
            factors.columns.view(),
            MemStack::new(&mut factors.memory),
        )
        .ok()?;
        // A pivot is the last entry of its column.
        let upper = factors.lu.u_factor_unsorted();
        let is_regular = (0..n).all(|j| upper.val_of_col(j).last().is_some_and(|pivot| pivot.abs() > 0.0));
        is_regular.then_some(factors)
    }

    fn are_of(&self, structure: &[f64], values: &[f64]) -> bool {
        let same = |a: &[f64], b: &[f64]| a.iter().map(|x| x.to_bits()).eq(b.iter().map(|x| x.to_bits()));
        same(&self.values, values) && same(&self.structure, structure)
    }

    /// Replaces the right-hand side in `column` with its solution.
    fn solve_column(&mut self, transposed: bool) {
        let (n, stack) = (self.column.len(), MemStack::new(&mut self.memory));
        let x = MatMut::from_column_major_slice_mut(&mut self.column, n, 1);
        let (rows, columns) = (self.rows.view(), self.columns.view());
        if transposed {
            self.lu.solve_transpose_in_place_with_conj(rows, columns, Conj::No, x, Par::Seq, stack);
        } else {
            self.lu.solve_in_place_with_conj(rows, columns, Conj::No, x, Par::Seq, stack);
        }
    }
}

struct Permutation {
    forward: Vec<usize>,
    inverse: Vec<usize>,
}

impl Permutation {
    /// From numbers below their count. `None` if one repeats.
    fn new(forward: Vec<usize>) -> Option<Permutation> {
        let n = forward.len();
        let mut inverse = collected(std::iter::repeat_n(n, n))?;
        forward.iter().enumerate().for_each(|(k, &index)| inverse[index] = k);
        (!inverse.contains(&n)).then_some(Permutation { forward, inverse })
    }

    fn view(&self) -> PermRef<'_, usize> {
        PermRef::new_checked(&self.forward, &self.inverse, self.forward.len())
    }
}

/// `None` if memory runs out.
fn collected<T>(items: impl ExactSizeIterator<Item = T>) -> Option<Vec<T>> {
    let mut all = Vec::new();
    all.try_reserve_exact(items.len()).ok()?;
    all.extend(items);
    Some(all)
}
