//! A product `xᵀ d x` with a diagonal `d`, such as a Gram matrix or a regression's Hessian, is symmetric. Only the strips
//! of columns from its diagonal down are computed, and the rest is their mirror image.

use hashbrown::HashMap;

use super::Rule;
use crate::graph::{Binary, Builder, Combine, Graph, Id, Node, Op, Span, Type, Unary, Visited};

/// Shorter sums do not repay the copying.
const LEAST_TERMS: usize = 128;
/// Four strips are 5/8 of the work, and more would read the factors more often for little.
const MOST_STRIPS: usize = 4;
/// The bytes that a strip's width is a multiple of: the widest vector.
const VECTOR_BYTES: usize = 64;
/// A narrower strip loads more than it multiplies.
const NARROWEST: usize = 8;
/// The most operations between a factor and its matrix.
const DEPTH: usize = 6;

pub(super) struct Symmetric;

/// The matrix that a factor is, but for a scale of each term, and the axis of it that the product keeps. The factor's own is `kept`.
fn unscaled(graph: &Graph, id: Id, kept: usize, depth: usize) -> (Id, usize) {
    let (node, Some(depth)) = (graph.node(id), depth.checked_sub(1)) else { return (id, kept) };
    let is_scale = |id: Id| match graph.node(id).op {
        Op::Const(_) => true,
        _ => graph.operand_of(&Op::Broadcast, id).is_some_and(|source| graph.ty(source).shape[kept] == 1),
    };
    match (&node.op, &node.args[..]) {
        (Op::Permute(order), &[x]) => unscaled(graph, x, order[kept], depth),
        (Op::Unary(Unary::Neg), &[x]) => unscaled(graph, x, kept, depth),
        (Op::Binary(Binary::Mul | Binary::Div), &[x, scale]) if is_scale(scale) => {
            unscaled(graph, x, kept, depth)
        }
        (Op::Binary(Binary::Mul), &[scale, x]) if is_scale(scale) => unscaled(graph, x, kept, depth),
        _ => (id, kept),
    }
}

/// The first column of each strip of a square matrix, and then its width.
fn edges(ty: &Type) -> Vec<usize> {
    let n = ty.shape[0];
    let width = n.div_ceil(MOST_STRIPS).max(2 * NARROWEST).next_multiple_of(VECTOR_BYTES / ty.elem.size());
    (0..n).step_by(width).filter(|&first| first + NARROWEST <= n).chain([n]).collect()
}

impl Rule for Symmetric {
    type Plan = Vec<usize>;

    fn plans(&self, graph: &Graph) -> HashMap<Id, Vec<usize>> {
        let plan = |id: Id| {
            let (Op::MatMul, &[a, b]) = (&graph.node(id).op, &graph.node(id).args[..]) else { return None };
            let &[_, (LEAST_TERMS..)] = &graph.ty(a).shape[..] else { return None };
            let is_symmetric = unscaled(graph, a, 0, DEPTH) == unscaled(graph, b, 1, DEPTH);
            is_symmetric.then(|| (id, edges(graph.ty(id)))).filter(|(_, edges)| edges.len() > 2)
        };
        graph.ids().filter_map(plan).collect()
    }

    fn apply(&self, b: &mut Builder, _: &Node, args: &[Id], edges: Vec<usize>) -> Visited<Id> {
        let n = b.shape(args[0])[0];
        let mut whole = b.fill(Type::new(b.elem(args[0]), &[n, n]), 0.0);
        for (&first, &end) in edges.iter().zip(&edges[1..]) {
            let (rows, columns) =
                (b.narrow(args[0], 0, first, n - first), b.narrow(args[1], 1, first, end - first));
            let strip = b.matmul(rows, columns);
            let below = b.narrow(strip, 0, end - first, n - end);
            for (part, column) in [(strip, first), (b.transpose(below), end)] {
                if column < n {
                    let corner = [first, column].map(|start| Span { start, step: 1 });
                    whole = b.update(whole, part, &corner, Combine::Set);
                }
            }
        }
        Visited::Value(whole)
    }
}
