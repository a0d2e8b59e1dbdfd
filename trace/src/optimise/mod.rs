//! Prepares a graph for a back end.
//!
//! The result has no [`Op::Call`] and no [`Op::StopGradient`]. Every carry, stack, result and operand of a
//! loop or branch is used, constants sit in the bodies that read them, a branch on a constant is gone, and
//! what a loop would compute alike at every step is computed before it, unless it can fail and there may be no step. Long `f32`
//! scatters add in `f64`.

mod branch;
mod hoist;
mod looped;
mod scatter;

pub(crate) use hoist::hoist;

use hashbrown::HashMap;

use crate::graph::{Args, Builder, Graph, Id, Influence, Op};
use crate::restructure::reordered;

/// Simplifying a body can leave unused what fed it, so the pass is repeated, at most this often.
const MAX_PASSES: usize = 8;

/// The same function, with the same inputs, ready for a back end.
pub fn optimise(graph: &Graph, assume_finite: bool) -> Graph {
    let mut result = tidied(graph, assume_finite);
    for _ in 0..MAX_PASSES {
        let Some(better) = reordered(&result, assume_finite) else { break };
        result = tidied(&better, assume_finite);
    }
    result
}

/// As [`optimise`], but every sum keeps its order.
pub(crate) fn tidied(graph: &Graph, assume_finite: bool) -> Graph {
    debug_assert_eq!(graph.verify(), Ok(()), "in\n{graph}");
    let plain = |id| {
        let op = &graph.node(id).op;
        !op.has_body() && *op != Op::StopGradient && scatter::drifts(graph, id).is_none()
    };
    if !assume_finite && graph.ids().all(plain) {
        return graph.clone();
    }
    let mut result = pass(graph, assume_finite);
    for _ in 1..MAX_PASSES {
        if !has_unused_results(&result) {
            break;
        }
        result = pass(&result, assume_finite);
    }
    debug_assert_eq!(result.verify(), Ok(()), "in\n{result}");
    result
}

fn pass(graph: &Graph, assume_finite: bool) -> Graph {
    let mut b = Builder::default();
    b.assume_finite = assume_finite;
    let inputs: Vec<_> = b.inputs(graph.inputs()).into_iter().map(Some).collect();
    let outputs = rebuild(&mut b, graph, &inputs, &vec![true; graph.outputs().len()]);
    b.finish(&present(&outputs))
}

fn has_unused_results(graph: &Graph) -> bool {
    if !graph.ids().any(|id| graph.node(id).op.has_body()) {
        return false;
    }
    let demand = graph.demand(&vec![true; graph.outputs().len()], Influence::Value);
    demand.results.iter().any(|(&id, wanted)| {
        let op = &graph.node(id).op;
        let unused = match op {
            Op::Loop(looped) => looped.demand(wanted, Influence::Value).0.contains(&false),
            _ => wanted.contains(&false),
        };
        unused || op.bodies().any(has_unused_results)
    })
}

/// Adds what the `wanted` outputs of `graph` need to `b`, and gives those outputs. An input that they do not
/// need may be `None`.
fn rebuild(b: &mut Builder, graph: &Graph, inputs: &[Option<Id>], wanted: &[bool]) -> Vec<Option<Id>> {
    let demand = graph.demand(wanted, Influence::Value);
    let mut values: Vec<Option<Id>> = vec![None; graph.len()];
    let mut results: HashMap<Id, Vec<Option<Id>>> = HashMap::new();
    for id in graph.ids().filter(|id| demand.nodes[id.index()]) {
        let node = graph.node(id);
        b.site = node.site;
        if node.op.has_body() {
            let args: Vec<_> = node.args.iter().map(|arg| values[arg.index()]).collect();
            let wanted = &demand.results[&id];
            let outputs = match &node.op {
                Op::Cond(cond) => branch::rebuild_cond(b, cond, &args, wanted),
                Op::Loop(looped) => looped::rebuild_loop(b, looped, &args, wanted),
                Op::Call(call) => rebuild(b, &call.body, &args, wanted),
                op => unreachable!("{op:?} has no body"),
            };
            results.insert(id, outputs);
            continue;
        }
        values[id.index()] = match node.op {
            Op::Input(number) => inputs[number as usize],
            Op::Get(k) => results[&node.args[0]][k as usize],
            Op::StopGradient => values[node.args[0].index()],
            _ => {
                let args: Args = node.args.iter().map(|arg| needed(values[arg.index()])).collect();
                Some(match scatter::drifts(graph, id) {
                    Some(axis) => scatter::widened(b, axis, &args),
                    None => b.add(node.op.clone(), &args, graph.ty(id).clone()),
                })
            }
        };
    }
    graph
        .outputs()
        .iter()
        .zip(wanted)
        .map(|(id, &wanted)| wanted.then(|| needed(values[id.index()])))
        .collect()
}

fn needed(value: Option<Id>) -> Id {
    value.expect("what a needed node reads is needed too")
}

fn present(values: &[Option<Id>]) -> Vec<Id> {
    values.iter().flatten().copied().collect()
}
