//! Bounds on integers, which show that an index needs no check.

use super::{Binary, Elem, Graph, Id, Op};

/// The least and the greatest value that any element may have, wide enough that arithmetic on them cannot
/// overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range(pub i128, pub i128);

impl Range {
    /// Every integer.
    pub const ANY: Range = Range(i64::MIN as i128, i64::MAX as i128);

    /// The valid indices of an axis, or 0 where it has none.
    pub fn below(len: usize) -> Range {
        Range(0, (len as i128 - 1).clamp(0, Range::ANY.1))
    }

    /// Whether every value is in `0..len`.
    pub fn indexes(self, len: usize) -> bool {
        self.0 >= 0 && self.1 < len as i128
    }

    /// The range of a node, given those of its operands. It is [`Range::ANY`] for an input, and for a node that
    /// is not an integer.
    pub fn of(graph: &Graph, id: Id, known: impl Fn(Id) -> Range) -> Range {
        let (node, ty) = (graph.node(id), graph.ty(id));
        let union = |args: &[Id]| hull(args.iter().map(|&arg| known(arg)).flat_map(|Range(a, b)| [a, b]));
        let range = match &node.op {
            _ if ty.elem != Elem::I64 => Range::ANY,
            Op::Const(value) => hull([i128::from(value.bits() as i64)]),
            Op::Literal(literal) => hull(literal.bits.iter().map(|&bits| i128::from(bits as i64))),
            Op::Iota => Range::below(ty.count()),
            Op::Index { len } => Range::below(*len),
            Op::Reshape | Op::Permute(_) | Op::Broadcast | Op::Slice(_) | Op::Gather(_) | Op::Barrier => {
                known(node.args[0])
            }
            Op::Concat(_) => union(&node.args),
            Op::Select => union(&node.args[1..]),
            Op::Binary(op) => arithmetic(*op, known(node.args[0]), known(node.args[1])),
            _ => Range::ANY,
        };
        // A value that may have wrapped may be anything.
        if range.0 < Range::ANY.0 || range.1 > Range::ANY.1 { Range::ANY } else { range }
    }
}

fn arithmetic(op: Binary, x: Range, y: Range) -> Range {
    let corners = |f: fn(i128, i128) -> i128| hull([f(x.0, y.0), f(x.0, y.1), f(x.1, y.0), f(x.1, y.1)]);
    match op {
        Binary::Add => corners(|x, y| x + y),
        Binary::Sub => corners(|x, y| x - y),
        Binary::Mul => corners(|x, y| x * y),
        Binary::Div if y.0 > 0 => corners(i128::div_euclid),
        Binary::Max => corners(i128::max),
        Binary::Min => corners(i128::min),
        Binary::And if y.0 >= 0 => Range(0, y.1),
        _ => Range::ANY,
    }
}

fn hull(values: impl IntoIterator<Item = i128>) -> Range {
    let widen = |a: Range, b: Range| Range(a.0.min(b.0), a.1.max(b.1));
    values.into_iter().map(|value| Range(value, value)).reduce(widen).unwrap_or(Range::ANY)
}
