//! A long scatter into a short table adds to several copies of it in turn.
//!
//! Data are often sorted by group, so that each addition would wait for the one before it to pass through memory. The
//! indices of the copies are stored, so this is only done where they are fixed.

use super::Storing;
use super::facts::{Facts, Kind};
use crate::graph::{Binary, Builder, Combine, Elem, Graph, Id, Op, Scalar, Type};

/// An addition through memory takes about as long as so many take to issue.
const COPIES: usize = 4;
/// With fewer rows for each place, the processor overlaps the runs by itself, and clearing the copies costs more.
const LEAST_REPEATS: usize = 2 * COPIES;
const LEAST_ROWS: usize = 128;
/// The copies of a longer table would crowd the first-level cache.
const MOST_PLACES: usize = 512;

/// Whether the node is such a scatter.
pub(super) fn is_crowded(graph: &Graph, facts: &Facts, storing: Storing, id: Id) -> bool {
    let (node, ty) = (graph.node(id), graph.ty(id));
    let (Op::Scatter(0, Combine::Add), &[places]) = (&node.op, &ty.shape[..]) else { return false };
    let rows = graph.ty(node.args[1]).count();
    let is_long = storing == Storing::All || rows >= LEAST_ROWS.max(places.saturating_mul(LEAST_REPEATS));
    (ty.elem == Elem::F64 && facts[id].kind == Kind::Varying && facts[node.args[1]].kind == Kind::Fixed)
        && (1..=MOST_PLACES).contains(&places)
        && is_long
}

/// Its value, from `[base, indices, rows]`.
pub(super) fn spread(b: &mut Builder, args: &[Id]) -> Id {
    let (places, rows) = (b.shape(args[0])[0], b.shape(args[1])[0]);
    let [last, length] = [COPIES - 1, places].map(|number| b.constant(Scalar::I64(number as i64), &[rows]));
    let numbers = b.iota(rows);
    let copy = b.binary(Binary::And, numbers, last);
    let start = b.binary(Binary::Mul, copy, length);
    let indices = b.binary(Binary::Add, start, args[1]);

    // Negative zeros leave the sign of a place that gets nothing.
    let copies = b.fill(Type::new(Elem::F64, &[COPIES * places]), -0.0);
    let copies = b.scatter(copies, indices, args[2], 0, Combine::Add);
    (0..COPIES).fold(args[0], |total, copy| {
        let part = b.narrow(copies, 0, copy * places, places);
        b.binary(Binary::Add, total, part)
    })
}
