//! Bounds on integers, which show that an index needs no check.

use gradlift_trace::graph::{Binary, Elem, Graph, Id, Op, Scalar};

/// The least and the greatest value that any element may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range(pub i64, pub i64);

impl Range {
    /// The valid indices of an axis.
    pub fn below(len: usize) -> Range {
        Range(0, i64::try_from(len).map_or(i64::MAX, |len| (len - 1).max(0)))
    }

    /// Whether every value is a valid index, not counted from the end, of an axis.
    pub fn indexes(self, len: usize) -> bool {
        self.0 >= 0 && (self.1 as u64) < len as u64
    }

    fn spanning(values: impl Iterator<Item = Option<i64>>) -> Option<Range> {
        let values: Option<Vec<i64>> = values.collect();
        let values = values?;
        Some(Range(*values.iter().min()?, *values.iter().max()?))
    }
}

/// The range of an integer node other than an input, given the ranges of the nodes before it.
pub fn range_of(graph: &Graph, id: Id, known: impl Fn(Id) -> Option<Range>) -> Option<Range> {
    let (node, ty) = (graph.node(id), graph.ty(id));
    if ty.elem != Elem::I64 {
        return None;
    }
    let hull = |args: &[Id]| {
        let ends = |&arg: &Id| [known(arg).map(|range| range.0), known(arg).map(|range| range.1)];
        Range::spanning(args.iter().flat_map(ends))
    };
    let corners = |op: fn(i64, i64) -> Option<i64>| {
        let (a, b) = (known(node.args[0])?, known(node.args[1])?);
        Range::spanning([op(a.0, b.0), op(a.0, b.1), op(a.1, b.0), op(a.1, b.1)].into_iter())
    };
    match &node.op {
        Op::Const(Scalar::I64(value)) => Some(Range(*value, *value)),
        Op::Literal(data) => Range::spanning(data.bits.iter().map(|&bits| Some(bits as i64))),
        Op::Iota => Some(Range::below(ty.count())),
        Op::Index { len } => Some(Range::below(*len)),
        Op::Binary(Binary::Add) => corners(i64::checked_add),
        Op::Binary(Binary::Sub) => corners(i64::checked_sub),
        Op::Binary(Binary::Mul) => corners(i64::checked_mul),
        Op::Reshape | Op::Permute(_) | Op::Broadcast | Op::Slice(_) | Op::Gather(_) | Op::Barrier => {
            known(node.args[0])
        }
        Op::Concat(_) => hull(&node.args),
        Op::Select => hull(&node.args[1..]),
        _ => None,
    }
}
