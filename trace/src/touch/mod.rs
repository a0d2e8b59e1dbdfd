//! Makes a step of a loop, or a side of a branch, cost what it touches.
//!
//! `exp(x)[i]` and `select(c, x.set(i, v), x)` name whole arrays to get at one element. A derivative would go over
//! the whole at each step, in a form that no later pass can undo, so a body is rewritten as soon as it is traced:
//!
//! | module | from | to |
//! | --- | --- | --- |
//! | `guard` | a choice between an array and an update of it | an update with a choice of values |
//! | `narrow` | a few elements of an expression | the expression of those elements |
//! | this one | a step that is mostly invariant work | that work before the loop |

mod cost;
mod guard;
mod narrow;

pub(crate) use cost::{cost_of_run, dwarfs};

use crate::graph::{Builder, Closure, Graph, Id, Op};
use crate::optimise::hoist;
use cost::cost;

/// The side of a branch that `b` is about to add.
pub(crate) fn side(b: &Builder, side: Closure) -> Closure {
    Closure { graph: rewritten(b, side.graph, usize::MAX), ..side }
}

/// The body of a loop that `b` is about to add. `runs` tells whether it surely takes a step.
pub(crate) fn step(b: &mut Builder, step: Closure, runs: bool) -> Closure {
    let parameters = step.graph.inputs().len() - step.captured.len();
    let graph = rewritten(b, step.graph, parameters);
    if !has_large_values(&graph) {
        return Closure { graph, ..step };
    }
    let varies = varying(&graph, parameters);
    let work = |wanted: bool| {
        let nodes = graph.ids().filter(|id| varies[id.index()] == wanted);
        nodes.map(|id| cost(&graph, id)).fold(0, usize::saturating_add)
    };
    // Otherwise it waits until after differentiation, and so needs no running total of its own.
    if !dwarfs(work(false), work(true)) {
        return Closure { graph, ..step };
    }
    let site = b.site;
    let rest = hoist(b, &graph, &step.captured, runs);
    b.site = site;
    rest
}

/// `graph`, of which the first `parameters` inputs differ from run to run.
fn rewritten(b: &Builder, graph: Graph, parameters: usize) -> Graph {
    if !has_large_values(&graph) {
        return graph;
    }
    let graph = guard::guard(b, &graph).unwrap_or(graph);
    narrow::narrow(b, &graph, &varying(&graph, parameters)).unwrap_or(graph)
}

fn has_large_values(graph: &Graph) -> bool {
    !crate::simplify::is_switched_off() && graph.ids().any(|id| dwarfs(graph.ty(id).count(), 1))
}

/// For each node, whether it depends on one of the first `parameters` inputs.
fn varying(graph: &Graph, parameters: usize) -> Vec<bool> {
    let mut varies: Vec<bool> = Vec::with_capacity(graph.len());
    for node in graph.ids().map(|id| graph.node(id)) {
        varies.push(match node.op {
            Op::Input(number) => (number as usize) < parameters,
            _ => node.args.iter().any(|arg| varies[arg.index()]),
        });
    }
    varies
}

/// A gather whose indices something else checks. An `x` that is all alike along the axis is not indexed, since
/// its cotangent would then be as long as the axis.
fn rows_of(b: &mut Builder, x: Id, indices: Id, axis: usize) -> Id {
    let mut ty = b.ty(x).clone();
    ty.shape[axis] = b.shape(indices)[0];
    if b.uniform(x).is_some() {
        return b.add(b.node(x).op.clone(), &[], ty);
    }
    let source = b.operand_of(&Op::Broadcast, x).unwrap_or(x);
    let rows =
        if source != x && b.shape(source)[axis] == 1 { source } else { b.gather(source, indices, axis) };
    b.broadcast(rows, &ty.shape)
}
