//! The reference interpreter.
#![allow(unused_variables)] // TEMPORARY

use std::sync::atomic::AtomicBool;

use gradlift_runtime::Fault;

use crate::graph::Graph;

/// The outputs of `graph`. A tensor is its elements in row-major order, each as `Scalar::bits` gives it.
pub fn interpret(graph: &Graph, inputs: Vec<Vec<u64>>, cancel: &AtomicBool) -> Result<Vec<Vec<u64>>, Fault> {
    unimplemented!("TEMPORARY")
}
