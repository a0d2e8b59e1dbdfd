//! Internal to gradlift: tensors, the graph and its transforms.
#![forbid(unsafe_code)]

pub mod batch;
pub mod derivative;
pub mod formula;
pub mod graph;
pub mod interpret;
mod optimise;
mod simplify;

pub use optimise::optimise;

pub mod record;
pub mod tensor;
pub mod transform;
pub mod tree;
