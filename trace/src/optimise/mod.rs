//! Prepares a graph for a back end.

use crate::graph::Graph;

/// The same function, with the same inputs, ready for a back end.
pub fn optimise(graph: &Graph, _assume_finite: bool) -> Graph {
    graph.clone() // TEMPORARY
}
