//! A tall matrix of data with short rows, which meets a vector, is stored column by column.
//!
//! Its products with the vector and with the cotangent then run along whole vectors, with no sum across lanes for each row.

use hashbrown::HashSet;

use super::Storing;
use super::facts::{Facts, Kind};
use crate::graph::{Builder, Graph, Id, Op, Type};

/// Longer rows fill the vectors themselves.
const LONGEST_ROW: usize = 32;
const LEAST_ROWS: usize = 256;
/// A larger matrix waits for memory in either order, and is not worth a second copy.
const MOST_BYTES: usize = 4 << 20;
const LINE_BYTES: usize = 64;

/// The matrices to store so. One that also meets a matrix, as in a Hessian, keeps its rows: that product goes by blocks of them.
pub(super) fn tall_matrices(graph: &Graph, facts: &Facts, storing: Storing) -> HashSet<Id> {
    let mut tall: HashSet<Id> =
        graph.ids().filter_map(|id| tall_operand(graph, facts, storing, id)).collect();
    if tall.is_empty() {
        return tall;
    }
    let mut is_factor = vec![false; graph.len()];
    for id in graph.ids().rev() {
        let node = graph.node(id);
        let has_factors = match node.op {
            Op::MatMul => !graph.ty(id).shape.contains(&1),
            ref op => is_factor[id.index()] && (op.is_elementwise() || matches!(op, Op::Permute(_))),
        };
        node.args.iter().for_each(|arg| is_factor[arg.index()] |= has_factors);
    }
    tall.retain(|id| !is_factor[id.index()]);
    tall
}

/// The matrix that a node reads, if it is such a product.
fn tall_operand(graph: &Graph, facts: &Facts, storing: Storing, id: Id) -> Option<Id> {
    let node = graph.node(id);
    let matrix = match (&node.op, &graph.ty(id).shape[..]) {
        (Op::MatMul, [_, 1]) => node.args[0],
        (Op::MatMul, [1, _]) => node.args[1],
        _ => return None,
    };
    let matrix = if let Op::Permute(_) = graph.node(matrix).op { graph.node(matrix).args[0] } else { matrix };
    let (ty, fact) = (graph.ty(matrix), &facts[matrix]);
    let is_tall = ty.shape[0] >= LEAST_ROWS && (2..=LONGEST_ROW).contains(&ty.shape[1]);
    let fits = ty.count() <= fact.data.min(MOST_BYTES / ty.elem.size());
    (facts[id].kind == Kind::Varying
        && fact.kind == Kind::Fixed
        && fits
        && (is_tall || storing == Storing::All))
        .then_some(matrix)
}

/// The same matrix, as a view of a value for which [`is_laid_out`] holds.
pub(super) fn by_columns(b: &mut Builder, matrix: Id) -> Id {
    let Type { elem, shape } = b.ty(matrix).clone();
    // Each column starts a cache line, an odd number of lines after the last, so that they spread over the cache's sets.
    let line = LINE_BYTES / elem.size();
    let length = ((shape[0] / line + 1) | 1) * line;
    let (columns, padding) =
        (b.transpose(matrix), b.fill(Type::new(elem, &[shape[1], length - shape[0]]), 0.0));
    let padded = b.concat(&[columns, padding], 1);
    let stored = b.add(Op::Barrier, &[padded], b.ty(padded).clone());
    let columns = b.narrow(stored, 1, 0, shape[0]);
    b.transpose(columns)
}

/// Whether a node is there to be stored. The barrier keeps the simplifier from undoing its layout.
pub(super) fn is_laid_out(graph: &Graph, id: Id) -> bool {
    let node = graph.node(id);
    matches!((&node.op, &node.args[..]), (Op::Barrier, &[joined]) if matches!(graph.node(joined).op, Op::Concat(_)))
}
