//! [`RowSum`] and its [`Total`].

use std::fmt;

use gradlift_trace::record::{TensorType, fail};
use smallvec::{SmallVec, smallvec};

use super::tiles::{Tiles, at_call};
use crate::kernel::located;
use crate::{Argument, DType, Error, ErrorKind, Inputs, Options, Result, Tensor, Tree, apply, select};

/// A scalar function of parameters and one row, compiled once and summed, with its gradient, over any number of rows.
///
/// The rows come as for a [`RowMap`](crate::RowMap), all at once or in pieces. The total's bits do not depend on the threads.
///
/// ```
/// use gradlift::RowSum;
/// use gradlift::prelude::*;
///
/// let error = |w: Tensor, (x, y): (Tensor, Tensor)| (w * x - y).square();
/// let squares = RowSum::new(&Options::new(), 0.0, (0.0, 0.0), error)?;
/// let mut total = squares.call(2.0, ([1.0, 2.0], [2.0, 3.0]))?;
/// squares.add(&mut total, 2.0, ([3.0], [4.0]))?;
/// assert_eq!((total.value(), total.gradient(), total.rows()), (5.0, &[16.0][..], 3));
/// # Ok::<(), gradlift::Error>(())
/// ```
pub struct RowSum {
    tiles: Tiles,
    /// The real numbers in the parameters.
    width: usize,
}

/// What a [`RowSum`] has added up so far, in `f64`.
#[derive(Clone, Debug, PartialEq)]
pub struct Total {
    /// The value, and then the gradient.
    sums: SmallVec<[f64; 32]>,
    rows: u64,
}

impl Total {
    /// The sum of the function over the rows.
    pub fn value(&self) -> f64 {
        self.sums[0]
    }

    /// Its gradient: the elements of each tensor of the parameters in turn. A complex one is two.
    pub fn gradient(&self) -> &[f64] {
        &self.sums[1..]
    }

    /// The number of rows.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    fn add(&mut self, results: &[Vec<f64>]) {
        let mut sums = &mut self.sums[..];
        for terms in results {
            let own = sums.split_off_mut(..terms.len()).expect("each result has its sums");
            own.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
    }
}

fn parts(dtype: DType) -> usize {
    1 + usize::from(dtype.is_complex())
}

/// A tensor's real numbers as `f64`.
fn widened(x: Tensor) -> Tensor {
    let x = if x.dtype().is_complex() { crate::stack([x.real(), x.imag()], -1) } else { x };
    x.cast(DType::F64)
}

impl RowSum {
    /// Compiles `f` for parameters and a row with the types and shapes of these examples. It is traced a few times.
    #[track_caller]
    pub fn new<P: Tree, R: Tree>(
        options: &Options,
        parameters: impl Argument<P>,
        row: impl Argument<R>,
        f: impl Fn(P, R) -> Tensor,
    ) -> Result<RowSum> {
        let term = |p: P, row: R| {
            let term = f(p, row);
            if term.rank() != 0 {
                let found = format!("{}{:?}", term.dtype(), &term.shape()[..]);
                fail(Error::new(
                    ErrorKind::Shape,
                    format!("a row's term of a sum must be a scalar, not {found}"),
                ));
            }
            term
        };
        let tile = |p: P, rows: R, counts: Option<Tensor>| {
            let sum = |p: P| {
                let terms = apply::vmap(|row| term(p, row), rows, 0);
                counts.map_or(terms, |counts| select(counts, terms, 0)).sum()
            };
            Vec::from_iter(apply::value_and_grad(sum, p).leaves().into_iter().map(widened))
        };
        let tiles = at_call(Tiles::new(options, (parameters, row), false, tile), file!())?;
        let width = tiles.parameters.iter().map(|ty: &TensorType| ty.count() * parts(ty.dtype)).sum();
        Ok(RowSum { tiles, width })
    }

    /// The total of no rows.
    pub fn zero(&self) -> Total {
        Total { sums: smallvec![0.0; 1 + self.width], rows: 0 }
    }

    /// The total of these rows.
    #[track_caller]
    pub fn call(&self, parameters: impl Inputs, rows: impl Inputs) -> Result<Total> {
        let call = located(self.tiles.check(&parameters, &rows))?;
        let mut total = Total { rows: call.count as u64, ..self.zero() };
        // SAFETY: the buffers were checked, and are still borrowed.
        located(unsafe { self.tiles.run(&call, |_, results| total.add(results)) }).map(|()| total)
    }

    /// Adds one more piece of the data to a total, which stays as it was after an error.
    #[track_caller]
    pub fn add(&self, total: &mut Total, parameters: impl Inputs, rows: impl Inputs) -> Result<()> {
        if total.gradient().len() != self.width {
            let message =
                format!("the total has {} slopes, but this sum has {}", total.gradient().len(), self.width);
            return located(Err(Error::new(ErrorKind::Shape, message)));
        }
        let piece = self.call(parameters, rows)?;
        total.sums.iter_mut().zip(piece.sums).for_each(|(sum, term)| *sum += term);
        total.rows += piece.rows;
        Ok(())
    }

    #[cfg(feature = "mpi")]
    pub(crate) fn parameters(&self) -> &[TensorType] {
        &self.tiles.parameters
    }

    #[cfg(feature = "mpi")]
    pub(crate) fn fingerprint(&self) -> u64 {
        self.tiles.lowest().fingerprint()
    }

    /// The types of the parameters and of a row, in words.
    #[cfg(feature = "mpi")]
    pub(crate) fn shapes(&self) -> String {
        let list = |types: &[TensorType]| Vec::from_iter(types.iter().map(ToString::to_string)).join(", ");
        format!("({}) and ({})", list(&self.tiles.parameters), list(&self.tiles.row))
    }

    /// How many rows these are, if they and the parameters fit.
    #[cfg(feature = "mpi")]
    pub(crate) fn count(&self, parameters: impl Inputs, rows: impl Inputs) -> Result<usize> {
        Ok(self.tiles.check(&parameters, &rows)?.count)
    }
}

impl fmt::Debug for RowSum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RowSum").finish_non_exhaustive()
    }
}
