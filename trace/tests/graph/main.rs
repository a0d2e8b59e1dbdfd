//! Tests of the graph and of each pass over it, mostly against their printed forms.

mod identity;
mod interpreter;
mod passes;
mod simplifier;

use gradlift_trace::graph::{Builder, Closure, Elem, Graph, Id, Type};

fn floats(shape: &[usize]) -> Type {
    Type::new(Elem::F64, shape)
}

/// The graph from inputs of these types to what `build` gives.
fn graph<const N: usize>(types: [Type; N], build: impl FnOnce(&mut Builder, [Id; N]) -> Vec<Id>) -> Graph {
    let mut b = Builder::default();
    let inputs = types.map(|ty| b.input(ty));
    let outputs = build(&mut b, inputs);
    b.finish(&outputs)
}

/// A body whose last inputs are the `captured` nodes.
fn closure(graph: Graph, captured: &[Id]) -> Closure {
    Closure { graph, captured: captured.to_vec() }
}

/// Asserts that the graph is valid and prints as `want`, whatever the indentation.
#[track_caller]
fn assert_prints(graph: &Graph, want: &str) {
    assert_eq!(graph.verify(), Ok(()));
    let lines = |text: &str| text.trim().lines().map(|line| line.trim().to_owned()).collect::<Vec<_>>();
    assert!(lines(&graph.to_string()) == lines(want), "got\n{graph}");
}
