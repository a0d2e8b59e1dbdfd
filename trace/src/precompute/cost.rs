//! What computing and loading a value cost. The unit is one addition of one element, in a loop of vectors.

use super::columns;
use crate::graph::{Binary, Graph, Id, Op, Type, Unary, deeper};

/// The most elements of a tensor that a back end may turn into scalars, among which it folds the constants.
pub(super) const SMALL: usize = 64;
/// An operation on fewer elements is no faster.
const FEWEST: usize = 4;
/// The steps that a loop is taken to run, if it may end early.
const LIKELY_STEPS: usize = 16;

pub(super) fn elements(ty: &Type) -> f64 {
    ty.count().max(FEWEST) as f64
}

pub(super) fn bytes(ty: &Type) -> usize {
    ty.count().saturating_mul(ty.elem.size())
}

/// Of reading a value that is one of so many `rows` of an array. The larger that is, the further away it lies.
pub(super) fn load(ty: &Type, rows: usize) -> f64 {
    let weight = match bytes(ty).saturating_mul(rows) >> 10 {
        0..256 => 2.0,
        256..8192 => 5.0,
        _ => 16.0,
    };
    weight * elements(ty)
}

/// Whether a node computes nothing: it is a leaf, names elements of another, or sets a few scalars side by side.
pub(super) fn is_view(graph: &Graph, id: Id) -> bool {
    use Op::*;
    let node = graph.node(id);
    match node.op {
        Input(_) | Const(_) | Literal(_) | Zero | Basis | Iota => true,
        Permute(_) | Broadcast | Slice(_) | StopGradient | Settle => true,
        Barrier => !columns::is_laid_out(graph, id),
        Concat(_) | Update(..) => graph.ty(id).count() <= SMALL,
        Gather(_) => graph.ty(node.args[1]).count() == 1,
        Reshape => graph.ty(id).count() <= SMALL || !merges_transposed(graph, id),
        _ => false,
    }
}

/// Whether a reshape joins axes that a permutation has just moved, which no strides can do.
fn merges_transposed(graph: &Graph, id: Id) -> bool {
    let rank = |id: Id| graph.ty(id).shape.iter().filter(|&&extent| extent != 1).count();
    let source = graph.node(graph.node(id).args[0]);
    matches!(source.op, Op::Permute(_))
        && graph.node(source.args[0]).op != Op::Broadcast
        && rank(id) < rank(source.args[0])
}

/// Of a node itself, without its operands.
pub(super) fn work(graph: &Graph, id: Id) -> f64 {
    let (node, own) = (graph.node(id), elements(graph.ty(id)));
    let operand = |k: usize| graph.ty(node.args[k]);
    let last_extent = |ty: &Type| ty.shape.last().map_or(1.0, |&extent| extent as f64);
    match &node.op {
        _ if is_view(graph, id) => 0.0,
        Op::Get(_) => 0.0,
        Op::Math(_) => 20.0 * own,
        Op::Unary(Unary::Sqrt) | Op::Binary(Binary::Div) | Op::Index { .. } => 4.0 * own,
        Op::Reshape | Op::Concat(_) | Op::Update(..) => 2.0 * own,
        Op::Reduce(..) => elements(operand(0)),
        Op::CumSum(_) => 8.0 * own,
        Op::Gather(_) => own + 4.0 * elements(operand(1)),
        Op::Scatter(..) => own + 8.0 * elements(operand(2)),
        Op::MatMul => own * last_extent(operand(0)),
        Op::Linalg(_) => {
            let types = node.args.iter().chain([&id]).map(|&id| graph.ty(id));
            types.map(|ty| elements(ty) * last_extent(ty).max(16.0)).fold(0.0, f64::max)
        }
        op if op.has_body() => of_bodies(op, work),
        _ => own,
    }
}

/// The elements that the interpreter goes over for a node, views included.
pub(super) fn interpreted(graph: &Graph, id: Id) -> f64 {
    /// What it spends on a node whatever its size.
    const OVERHEAD: f64 = 16.0;
    match &graph.node(id).op {
        Op::Loop(looped) => {
            looped.capacity as f64 * (OVERHEAD + deeper(|| of_run(&looped.body, interpreted)))
        }
        op if op.has_body() => of_bodies(op, interpreted),
        Op::MatMul | Op::Linalg(_) => OVERHEAD + work(graph, id) / 4.0,
        _ => OVERHEAD + elements(graph.ty(id)),
    }
}

/// Of all the nodes of a graph.
pub(super) fn of_run(graph: &Graph, cost: fn(&Graph, Id) -> f64) -> f64 {
    graph.ids().map(|id| cost(graph, id)).sum()
}

fn of_bodies(op: &Op, cost: fn(&Graph, Id) -> f64) -> f64 {
    runs(op) * deeper(|| op.bodies().map(|body| of_run(body, cost)).fold(0.0, f64::max))
}

/// How often an op is taken to run its body.
pub(super) fn runs(op: &Op) -> f64 {
    match op {
        Op::Loop(looped) if looped.guarded || looped.capacity == crate::graph::Loop::UNBOUNDED => {
            looped.capacity.min(LIKELY_STEPS) as f64
        }
        Op::Loop(looped) => looped.capacity as f64,
        _ => 1.0,
    }
}
