//! Internal to gradlift: tensors, the graph and its transforms. Nothing here is stable; use the `gradlift` crate.
//!
//! A user's closure calls [`tensor`] and [`transform`] on the leaves of a [`tree`], and [`record`] turns those calls
//! into a [`graph`], which is simplified as it is built. [`derivative`], [`sparse`] and [`batch`] make graphs from
//! graphs, and [`optimise()`] readies the last one for a back end. [`precompute`] takes from that what no argument
//! bears on. [`interpret`] is the reference back end, and [`formula`] prints a graph as mathematics.
#![forbid(unsafe_code)]

pub mod batch;
pub mod derivative;
pub mod formula;
pub mod graph;
pub mod interpret;
mod optimise;
pub mod precompute;
pub mod restructure;
mod simplify;
pub mod sparse;
mod switches;
mod touch;

pub use optimise::optimise;
pub use simplify::unsimplified;

pub mod record;
pub mod tensor;
pub mod transform;
pub mod tree;
