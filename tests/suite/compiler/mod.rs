//! The native back end: that each kind of loop it generates is right, and that programs fuse as they should.

mod forks;
mod fusion;
mod in_place;
mod jacobians;
mod lanes;
mod precomputed;
mod regressions;
mod rows;
mod widths;

pub use widths::lanes;
