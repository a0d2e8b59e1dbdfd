//! Functions of parameters and one row, compiled once for any number of rows.
//!
//! Shapes stay fixed: a few `tiles` of different heights are compiled, and a `piece` of data is cut into those. The last
//! tile ends at the last row, and a mask leaves out what the one before it has had. Fewer rows than the lowest tile has are
//! filled up with copies of the last.

mod map;
mod piece;
mod sum;
mod tiles;

pub use map::RowMap;
pub use sum::{RowSum, Total};
