//! Finds the cotangents in a loop that are long sums, which drift if they are kept in `f32`.

use super::address::is_view;
use super::stage::dependents;
use crate::graph::{Binary, Graph, Id, Op, deeper};

/// For each input, about the most terms that one run of a linear graph adds in place to an element of its
/// cotangent: those of the loops inside, and of indices that repeat.
pub(super) fn most_terms(graph: &Graph) -> Vec<usize> {
    let (mut terms, mut inputs) = (vec![1usize; graph.len()], vec![1; graph.inputs().len()]);
    for id in graph.ids().rev() {
        let (node, own) = (graph.node(id), terms[id.index()]);
        let mut raise = |arg: Id, count: usize| terms[arg.index()] = terms[arg.index()].max(count);
        match &node.op {
            Op::Input(number) => inputs[*number as usize] = own,
            Op::Gather(axis) => raise(node.args[0], own.saturating_mul(graph.ty(id).shape[*axis])),
            op if is_view(op) => raise(node.args[0], own),
            op => {
                let steps = if let Op::Loop(looped) = op { looped.capacity } else { 1 };
                for inner in op.bodies().map(|body| deeper(|| most_terms(body))) {
                    // A body takes the last operands.
                    let operands = node.args.iter().rev().zip(inner.into_iter().rev());
                    operands.for_each(|(&arg, count)| raise(arg, count.saturating_mul(steps)));
                }
            }
        }
    }
    inputs
}

/// If the step only adds to carry `k`, so that its cotangent is a running total: the terms that are added, and
/// whether each is negated.
pub(super) fn added_to_carry(body: &Graph, k: usize) -> Option<Vec<(Id, bool)>> {
    let follows = dependents(body, |number| number == k);
    let (mut id, mut terms) = (body.outputs()[k - 1], Vec::new());
    while body.node(id).op != Op::Input(k as u32) {
        let (Op::Binary(op), &[x, y]) = (&body.node(id).op, &body.node(id).args[..]) else { return None };
        let (rest, term) = match (op, follows[x.index()], follows[y.index()]) {
            (Binary::Add | Binary::Sub, true, false) => (x, y),
            (Binary::Add, false, true) => (y, x),
            _ => return None,
        };
        terms.push((term, *op == Binary::Sub));
        id = rest;
    }
    Some(terms)
}
