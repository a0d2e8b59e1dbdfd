//! Functions of parameters and one row, compiled once for any number of rows.
//!
//! Shapes stay fixed: a few `tiles` of different heights are compiled, and a `piece` of data is cut into those. The last
//! tile is filled up with copies of the last row, and masked.

mod map;
mod piece;
mod sum;
mod tiles;

pub use map::RowMap;
pub use sum::{RowSum, Total};
