//! Identities of truth values and of choices.

use crate::graph::{Binary, Builder, Id, Op, Reduction, Scalar, Unary};

const NOT: Op = Op::Unary(Unary::Not);

/// `x op y` of truth values, where only `y` may be a constant.
pub(super) fn binary(b: &mut Builder, op: Binary, x: Id, y: Id) -> Option<Id> {
    let opposite = b.operand_of(&NOT, y) == Some(x);
    let within = b.node(y).op == Op::Binary(op) && b.node(y).args.contains(&x);
    let constant = b.uniform(y).map(|value| value.bits() != 0);
    match (op, constant) {
        (Binary::And | Binary::Eq, Some(true)) | (Binary::Or | Binary::Xor | Binary::Ne, Some(false)) => {
            Some(x)
        }
        (Binary::And, Some(false)) | (Binary::Or, Some(true)) => Some(y),
        (_, Some(_)) => Some(b.unary(Unary::Not, x)),
        (Binary::And | Binary::Or, _) if x == y || within => Some(y),
        (Binary::Or, _) if is_any_of(b, y, x) => Some(y),
        (Binary::And | Binary::Eq, _) if opposite => Some(b.fill_like(x, 0.0)),
        _ if opposite => Some(b.fill_like(x, 1.0)),
        _ => None,
    }
}

/// Whether `lines` tells, for each element of `x`, whether any in its line holds.
fn is_any_of(b: &Builder, lines: Id, x: Id) -> bool {
    let any = b.operand_of(&Op::Broadcast, lines).map(|any| b.node(any));
    any.is_some_and(|any| matches!(any.op, Op::Reduce(Reduction::Max, _)) && any.args[0] == x)
}

pub(super) fn select(b: &mut Builder, condition: Id, x: Id, y: Id) -> Option<Id> {
    if x == y {
        return Some(x);
    }
    if let Some(opposite) = b.operand_of(&NOT, condition) {
        return Some(b.select(opposite, y, x));
    }
    let side = |id: Id, k: usize| {
        b.operand_of(&Op::Select, id).filter(|&c| c == condition).map(|_| b.node(id).args[k])
    };
    match (side(x, 1), side(y, 2)) {
        (None, None) => {}
        (left, right) => return Some(b.select(condition, left.unwrap_or(x), right.unwrap_or(y))),
    }
    match (b.uniform(x), b.uniform(y)) {
        (_, Some(Scalar::Bool(false))) => Some(b.binary(Binary::And, condition, x)),
        (Some(Scalar::Bool(true)), _) => Some(b.binary(Binary::Or, condition, y)),
        _ => None,
    }
}
