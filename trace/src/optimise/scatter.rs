//! Adds the rows of a long `f32` scatter in `f64`. Added one by one, a million that meet would be 1% off.
//!
//! This comes after differentiation and batching, which make such scatters and make them longer.

use crate::graph::{Binary, Builder, Combine, Elem, Graph, Id, LONG_SUM, Op, Shape, Type};

/// A base with at most this many times the rows that are added to it is widened whole.
const DENSE: usize = 4;

/// The most rows that an `f32` can number.
const MAX_NUMBERED: usize = 1 << f32::MANTISSA_DIGITS;

/// The axis, if this node is a scatter that may add too many terms to one `f32`.
pub(super) fn drifts(graph: &Graph, id: Id) -> Option<usize> {
    let (node, ty) = (graph.node(id), graph.ty(id));
    let Op::Scatter(axis, Combine::Add) = node.op else { return None };
    (ty.elem == Elem::F32 && ty.count() > 0 && most_repeats(graph, node.args[1]) > LONG_SUM).then_some(axis)
}

/// A bound on how often one index occurs.
fn most_repeats(graph: &Graph, indices: Id) -> usize {
    match &graph.node(indices).op {
        Op::Literal(literal) if literal.bits.len() > LONG_SUM => {
            let mut sorted = literal.bits.clone();
            sorted.sort_unstable();
            sorted.chunk_by(|a, b| a == b).map(<[u64]>::len).max().unwrap_or(0)
        }
        _ => graph.ty(indices).count(),
    }
}

/// The value of such a scatter of `[base, indices, rows]`.
pub(super) fn widened(b: &mut Builder, axis: usize, args: &[Id]) -> Id {
    let (base, indices, rows) = (args[0], args[1], b.cast(args[2], Elem::F64));
    let count = b.shape(indices)[0];
    if b.shape(base)[axis] <= count.saturating_mul(DENSE) || count > MAX_NUMBERED {
        let base = b.cast(base, Elem::F64);
        let sums = b.scatter(base, indices, rows, axis, Combine::Add);
        return b.cast(sums, Elem::F32);
    }
    // The rest of a large base is not touched. Each row writes its number to its place, and the number that stays
    // there is the slot in which the rows for that place are added up.
    let (before, shape) = (b.gather(base, indices, axis), b.ty(rows).shape.clone());
    let line: Shape = (0..shape.len()).map(|k| if k == axis { count } else { 1 }).collect();
    let numbers = b.iota(count);
    let numbers = b.cast(numbers, Elem::F32);
    let numbers = b.reshape(numbers, &line);
    let numbers = b.broadcast(numbers, &shape);
    let numbered = b.scatter(base, indices, numbers, axis, Combine::Set);
    let slots = b.gather(numbered, indices, axis);
    let slots = (0..shape.len()).filter(|&k| k != axis).fold(slots, |slots, k| b.narrow(slots, k, 0, 1));
    let slots = b.reshape(slots, &[count]);
    let slots = b.cast(slots, Elem::I64);

    let zeros = b.fill(Type::new(Elem::F64, &shape), -0.0);
    let sums = b.scatter(zeros, slots, rows, axis, Combine::Add);
    let (before, sums) = (b.cast(before, Elem::F64), b.gather(sums, slots, axis));
    let after = b.binary(Binary::Add, before, sums);
    let after = b.cast(after, Elem::F32);
    b.scatter(numbered, indices, after, axis, Combine::Set)
}
