//! [`RowMap`].

use std::fmt;

use gradlift_runtime::Raw;
use gradlift_trace::record::TensorType;

use super::piece::Piece;
use super::tiles::{Tiles, at_call};
use crate::kernel::located;
use crate::{Argument, Array, Error, ErrorKind, Inputs, Options, Outputs, Result, Tree, apply};

/// A function of parameters and one row, compiled once and mapped over any number of rows.
///
/// Each tensor of the row comes as one buffer, with the rows along its first axis or flat, and each tensor of the result
/// goes out so. Threads share out many rows, and any number of threads can call it at once.
///
/// ```
/// use gradlift::RowMap;
/// use gradlift::prelude::*;
///
/// let predict = RowMap::new(&Options::new(), [0.0; 2], [0.0; 2], |w: Tensor, x: Tensor| (w * x).sum())?;
/// let rows = Array::from([[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]]);
/// assert_eq!(predict.call([2.0, 3.0], &rows)?[0].to_vec(), [2.0, 3.0, 5.0]);
/// # Ok::<(), gradlift::Error>(())
/// ```
pub struct RowMap {
    tiles: Tiles,
    /// The types of one row's results.
    result: Vec<TensorType>,
}

impl RowMap {
    /// Compiles `f` for parameters and a row with the types and shapes of these examples. It is traced a few times.
    #[track_caller]
    pub fn new<P: Tree, R: Tree, Y: Tree>(
        options: &Options,
        parameters: impl Argument<P>,
        row: impl Argument<R>,
        f: impl Fn(P, R) -> Y,
    ) -> Result<RowMap> {
        let tile = |p, rows, _| apply::vmap(|row| f(p, row), rows, 0);
        let tiles = at_call(Tiles::new(options, (parameters, row), true, tile), file!())?;
        let result = tiles
            .lowest()
            .outputs()
            .map(|(dtype, shape)| TensorType { dtype, shape: shape[1..].into() })
            .collect();
        Ok(RowMap { tiles, result })
    }

    /// Gives a new array for each tensor of the result, with a row for each row.
    #[track_caller]
    pub fn call(&self, parameters: impl Inputs, rows: impl Inputs) -> Result<Vec<Array>> {
        let count = located(self.tiles.check(&parameters, &rows))?.count;
        let zeros = |ty: &TensorType| Array::zeros([&[count], &ty.shape[..]].concat(), ty.dtype);
        let mut results = located(self.result.iter().map(zeros).collect::<Result<Vec<_>>>())?;
        self.run(parameters, rows, &mut results).map(|()| results)
    }

    /// The same into the caller's buffers, which are unspecified after an error.
    #[track_caller]
    pub fn run(&self, parameters: impl Inputs, rows: impl Inputs, mut results: impl Outputs) -> Result<()> {
        let mut call = located(self.tiles.check(&parameters, &rows))?;
        let lend = |note: &mut dyn FnMut(Raw)| results.lend_mut(&mut |view| note(Raw::of_mut(view)));
        let Piece { columns, count } = located(Piece::new("results", &self.result, lend))?;
        if let Some(count) = count.filter(|&count| count != call.count) {
            let message = format!("there are {} rows, but the results have room for {count}", call.count);
            return located(Err(Error::new(ErrorKind::Shape, message)));
        }
        call.results = Some(columns.clone());
        // SAFETY: all the buffers were checked and are still borrowed. A tile's results start with those of its rows.
        located(unsafe {
            self.tiles.run(&call, |tile, own| {
                for (column, words) in columns.iter().zip(own) {
                    let from = words.as_ptr().cast();
                    column.at(tile.first).copy_from_nonoverlapping(from, tile.len * column.row_bytes);
                }
            })
        })
    }
}

impl fmt::Debug for RowMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RowMap").finish_non_exhaustive()
    }
}
