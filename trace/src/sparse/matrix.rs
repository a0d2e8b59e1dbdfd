//! A sparse matrix as the user gets it.

use std::fmt;
use std::sync::Arc;

use gradlift_runtime::{Result, headroom};

use super::lists::{ENTRY_BYTES, Lists};
use crate::record::refuse;
use crate::tensor::Tensor;
use crate::tree::Tree;

/// Rows and columns are numbered in 32 bits, and the analysis counts each of the ranges that a function reads.
pub(crate) const MOST_LINES: usize = 1 << 28;

/// Where the entries of a sparse matrix are, sorted by column and then by row. Clones share the lists.
///
/// As triplets, entry `k` is at `(rows()[k], columns()[k])`. As compressed columns, those of column `j` are the
/// entries `column_starts()[j]..column_starts()[j + 1]`.
#[derive(Clone, PartialEq, Eq)]
pub struct Pattern(Arc<Places>);

#[derive(PartialEq, Eq)]
struct Places {
    height: usize,
    column_starts: Vec<usize>,
    rows: Vec<usize>,
    columns: Vec<usize>,
}

impl Pattern {
    pub(super) fn new(by_column: &Lists) -> Pattern {
        let columns =
            by_column.iter().enumerate().flat_map(|(column, rows)| rows.iter().map(move |_| column));
        Pattern(Arc::new(Places {
            height: by_column.width,
            column_starts: by_column.starts().to_vec(),
            rows: by_column.iter().flatten().map(|&row| row as usize).collect(),
            columns: columns.collect(),
        }))
    }

    /// The pattern of these places, in any order, and the entry that each of them is.
    pub(crate) fn of_triplets(
        [height, width]: [usize; 2],
        rows: &[usize],
        columns: &[usize],
    ) -> Result<(Pattern, Vec<usize>)> {
        if height.max(width) > MOST_LINES {
            refuse!(
                Limit,
                "a sparse matrix of {height} by {width} passes the limit of {MOST_LINES} rows or columns"
            );
        }
        if let Some(k) = (0..rows.len()).find(|&k| rows[k] >= height || columns[k] >= width) {
            let place = (rows[k], columns[k]);
            refuse!(
                Index,
                "triplet {k}, at {place:?}, is out of range for a sparse matrix of {height} by {width}"
            );
        }
        headroom::guarded(|| {
            headroom::ensure(
                rows.len().saturating_mul(ENTRY_BYTES).saturating_add(width * size_of::<usize>()),
            );
            Ok(())
        })?;
        let mut order: Vec<usize> = (0..rows.len()).collect();
        order.sort_unstable_by_key(|&k| (columns[k], rows[k]));
        let mut places =
            Places { height, column_starts: vec![0; width + 1], rows: Vec::new(), columns: Vec::new() };
        let mut entries = vec![0; rows.len()];
        for k in order {
            if places.rows.last().zip(places.columns.last()) != Some((&rows[k], &columns[k])) {
                places.rows.push(rows[k]);
                places.columns.push(columns[k]);
                places.column_starts[columns[k] + 1] += 1;
            }
            entries[k] = places.rows.len() - 1;
        }
        (0..width).for_each(|j| places.column_starts[j + 1] += places.column_starts[j]);
        Ok((Pattern(Arc::new(places)), entries))
    }

    /// The numbers of rows and of columns.
    pub fn shape(&self) -> [usize; 2] {
        [self.0.height, self.0.column_starts.len() - 1]
    }

    /// The number of entries.
    #[doc(alias = "nnz")]
    pub fn len(&self) -> usize {
        self.0.rows.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The row of each entry.
    pub fn rows(&self) -> &[usize] {
        &self.0.rows
    }

    /// The column of each entry.
    pub fn columns(&self) -> &[usize] {
        &self.0.columns
    }

    /// The number of entries before each column, and last the number of all.
    pub fn column_starts(&self) -> &[usize] {
        &self.0.column_starts
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pattern")
            .field("shape", &self.shape())
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}

/// A sparse matrix, such as a Jacobian or Hessian. It is a [`Tree`] whose one leaf is the values, so a kernel writes
/// only those.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sparse<T = Tensor> {
    /// Where the entries are. It is fixed when the function is traced.
    pub pattern: Pattern,
    /// The value of each entry, in the pattern's order. Some may be zero.
    pub values: T,
    /// How many directional derivatives it takes to compute them. It is 0 for a matrix that is no derivative.
    pub colours: usize,
}

impl<T> Sparse<T> {
    pub(crate) fn with<U>(&self, values: U) -> Sparse<U> {
        Sparse { pattern: self.pattern.clone(), values, colours: self.colours }
    }
}

impl Sparse {
    /// What a failed trace gives.
    pub(crate) fn poisoned() -> Sparse {
        Sparse { pattern: Pattern::new(&Lists::new(0)), values: Tensor::POISONED, colours: 0 }
    }
}

impl<L, T: Tree<L>> Tree<L> for Sparse<T> {
    type With<M> = Sparse<T::With<M>>;

    fn convert<M>(&self, f: &mut impl FnMut(&L) -> M) -> Self::With<M> {
        self.with(self.values.convert(f))
    }

    fn rebuild(&self, f: &mut impl FnMut(&L) -> L) -> Self {
        self.with(self.values.rebuild(f))
    }

    /// The pattern is structure, so that the two sides of a branch cannot give different ones.
    fn lengths(&self, lengths: &mut Vec<usize>) {
        lengths.extend(self.pattern.shape());
        lengths.extend(self.pattern.column_starts().iter().chain(self.pattern.rows()));
        self.values.lengths(lengths);
    }

    fn patterns(&self, patterns: &mut Vec<Option<Pattern>>) {
        self.values.convert(&mut |_| patterns.push(Some(self.pattern.clone())));
    }
}
