//! A rectifier's result says where it cut. Where a product keeps that result in memory anyway, other selects ask it and
//! not the rectifier's operand, which then need not be kept for the derivative.

use hashbrown::HashMap;

use super::Rule;
use crate::graph::{Binary, Builder, Graph, Id, Node, Op, Visited};

/// A smaller operand costs little to keep.
const LEAST_ELEMENTS: usize = 4096;

pub(super) struct Rectifiers;

/// The condition of `select(x <= floor, floor, x)`, if the node is that. It holds just where the result is at most `floor`.
fn condition(graph: &Graph, id: Id) -> Option<Id> {
    let (Op::Select, &[condition, floor, x]) = (&graph.node(id).op, &graph.node(id).args[..]) else {
        return None;
    };
    let comparison = graph.node(condition);
    (comparison.op == Op::Binary(Binary::Le) && comparison.args[..] == [x, floor]).then_some(condition)
}

impl Rule for Rectifiers {
    type Plan = ();

    fn plans(&self, graph: &Graph) -> HashMap<Id, ()> {
        let products = graph.ids().filter(|&id| graph.node(id).op == Op::MatMul);
        let factors = products.flat_map(|id| graph.node(id).args.iter().copied());
        let kept: HashMap<Id, Id> = factors
            .map(|id| graph.operand_of(&Op::Reshape, id).unwrap_or(id))
            .filter(|&id| graph.ty(id).count() >= LEAST_ELEMENTS)
            .filter_map(|id| Some((condition(graph, id)?, id)))
            .collect();
        let asks = |&id: &Id| {
            let node = graph.node(id);
            node.op == Op::Select && kept.get(&node.args[0]).is_some_and(|&result| result != id)
        };
        graph.ids().filter(asks).map(|id| (id, ())).collect()
    }

    fn apply(&self, b: &mut Builder, _: &Node, args: &[Id], (): ()) -> Visited<Id> {
        let mut condition = args[0];
        if let (Op::Binary(Binary::Le), &[x, floor]) = (&b.node(condition).op, &b.node(condition).args[..]) {
            let result = b.select(condition, floor, x);
            condition = b.binary(Binary::Le, result, floor);
        }
        Visited::Value(b.select(condition, args[1], args[2]))
    }
}
