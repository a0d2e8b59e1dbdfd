//! A rough count of the elements that a node goes over.

use crate::graph::{Graph, Id, Op};

/// Going over so few elements costs about as much as finding one.
const FEW: usize = 64;
/// How many elements vectors go over in the time that it takes to pick out one.
const SPARSE: usize = 16;

/// Whether going over `whole` elements costs much more than picking out `part` of them.
pub(crate) fn dwarfs(whole: usize, part: usize) -> bool {
    whole > FEW.max(part.saturating_mul(SPARSE))
}

/// That of all the nodes of a body.
pub(crate) fn cost_of_run(body: &Graph) -> usize {
    body.ids().map(|id| cost(body, id)).fold(0, usize::saturating_add)
}

/// Views are free, updates are in place, and a loop that may end early takes one step.
pub(super) fn cost(graph: &Graph, id: Id) -> usize {
    use Op::*;
    let (node, count) = (graph.node(id), |id: Id| graph.ty(id).count());
    match &node.op {
        Input(_) | Const(_) | Literal(_) | Zero | Basis | Iota | Get(_) => 0,
        Reshape | Permute(_) | Broadcast | Slice(_) | StopGradient | Settle | Barrier => 0,
        Gather(_) => count(id),
        Update(..) | Scatter(..) => count(node.args[node.args.len() - 1]),
        MatMul => count(id).saturating_mul(graph.ty(node.args[0]).shape.last().copied().unwrap_or(1)),
        Loop(looped) if !looped.guarded => cost_of_run(&looped.body).saturating_mul(looped.capacity),
        Loop(_) | Cond(_) | Call(_) => node.op.bodies().map(cost_of_run).max().unwrap_or(0),
        Unary(_) | Binary(_) | Math(_) | Select | Cast | Index { .. } | Concat(_) => count(id),
        Reduce(..) | CumSum(_) | Linalg(_) => {
            node.args.iter().map(|&arg| count(arg)).fold(count(id), usize::max)
        }
    }
}
