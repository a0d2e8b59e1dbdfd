//! Bounds on integers, which show that an index needs no check.

use crate::graph::{Binary, Builder, Elem, Id, Op};

/// How many operands deep a bound is looked for.
const DEPTH: u32 = 6;

/// The least and the greatest value, wide enough that arithmetic on them cannot overflow.
type Bounds = (i128, i128);

const ANY: Bounds = (i64::MIN as i128, i64::MAX as i128);

/// Whether every element of `id` is an integer in `0..len`, whatever the inputs are.
pub(super) fn is_below(b: &Builder, id: Id, len: usize) -> bool {
    let fits = |(least, greatest): Bounds| least >= 0 && greatest < len as i128;
    b.elem(id) == Elem::I64 && fits(bounds(b, id, DEPTH))
}

fn bounds(b: &Builder, id: Id, depth: u32) -> Bounds {
    let node = b.node(id);
    let operand = |k: usize| if depth == 0 { ANY } else { bounds(b, node.args[k], depth - 1) };
    let below = |count: usize| (0, (count as i128 - 1).max(0));
    let (least, greatest) = match &node.op {
        Op::Const(value) => hull([i128::from(value.bits() as i64)]),
        Op::Literal(literal) => hull(literal.bits.iter().map(|&bits| i128::from(bits as i64))),
        Op::Iota => below(b.shape(id)[0]),
        Op::Index { len } => below(*len),
        Op::Input(0) => b.steps.map_or(ANY, below),
        Op::Reshape | Op::Permute(_) | Op::Broadcast | Op::Slice(_) | Op::Gather(_) => operand(0),
        Op::Select => hull([operand(1), operand(2)].into_iter().flat_map(<[i128; 2]>::from)),
        Op::Binary(op) => arithmetic(*op, operand(0), operand(1)),
        _ => ANY,
    };
    // A value that may have wrapped may be anything.
    if least < ANY.0 || greatest > ANY.1 { ANY } else { (least, greatest) }
}

fn arithmetic(op: Binary, x: Bounds, y: Bounds) -> Bounds {
    let corners = |f: fn(i128, i128) -> i128| hull([f(x.0, y.0), f(x.0, y.1), f(x.1, y.0), f(x.1, y.1)]);
    match op {
        Binary::Add => corners(|x, y| x + y),
        Binary::Sub => corners(|x, y| x - y),
        Binary::Mul => corners(|x, y| x * y),
        Binary::Div if y.0 > 0 => corners(i128::div_euclid),
        Binary::Max => corners(i128::max),
        Binary::Min => corners(i128::min),
        Binary::And if y.0 >= 0 => (0, y.1),
        _ => ANY,
    }
}

fn hull(values: impl IntoIterator<Item = i128>) -> Bounds {
    values
        .into_iter()
        .fold((i128::MAX, i128::MIN), |(least, greatest), value| (least.min(value), greatest.max(value)))
}
