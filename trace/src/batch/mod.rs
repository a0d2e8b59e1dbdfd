//! Batching.
#![allow(unused_variables)] // TEMPORARY

use crate::graph::{Builder, Graph, Id};

/// `f` on each of `size` rows. The `batched` arguments, and all the outputs, have the batch as a new first axis.
pub fn batch(b: &mut Builder, f: &Graph, args: &[Id], batched: &[bool], size: usize) -> Vec<Id> {
    unimplemented!("TEMPORARY")
}
