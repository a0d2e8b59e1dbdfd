//! Identities of numbers.

use super::logic;
use crate::graph::{Binary, Builder, Elem, Func, Id, Op, Scalar, Type, Unary};

/// What [`Op::Zero`] allows and a zero that was computed does not.
pub(super) fn drop_zeros(b: &mut Builder, op: &Op, args: &[Id], ty: &Type) -> Option<Id> {
    let (first, last) = (args[0], args[args.len() - 1]);
    match (op, b.is_zero(first), b.is_zero(last)) {
        (_, false, false) => None,
        (Op::Unary(Unary::Neg) | Op::Binary(Binary::Mul | Binary::Div), true, _) => Some(first),
        (Op::Binary(Binary::Mul), _, true) | (Op::Binary(Binary::Add), true, _) => Some(last),
        (Op::Binary(Binary::Add | Binary::Sub), _, true) => Some(first),
        (Op::Binary(Binary::Sub), true, _) => Some(b.unary(Unary::Neg, last)),
        (Op::Cast, ..) => Some(b.zero(ty.clone())),
        _ => None,
    }
    .or_else(|| match (op, b.uniform(first)) {
        // Folding this choice as a constant would turn a `Zero` into a zero that cannot be dropped.
        (Op::Select, Some(condition)) => Some(if condition.bits() != 0 { args[1] } else { last }),
        _ => None,
    })
}

pub(super) fn unary(b: &mut Builder, op: Unary, x: Id) -> Option<Id> {
    let node = b.node(x);
    let Op::Unary(inner) = node.op else { return None };
    let source = node.args[0];
    match (op, inner) {
        (Unary::Neg, Unary::Neg) | (Unary::Not, Unary::Not) => Some(source),
        (Unary::Abs, Unary::Abs) | (Unary::Floor | Unary::Ceil, Unary::Floor | Unary::Ceil) => Some(x),
        (Unary::Abs, Unary::Neg) => Some(b.unary(Unary::Abs, source)),
        _ => None,
    }
}

pub(super) fn binary(b: &mut Builder, op: Binary, x: Id, y: Id) -> Option<Id> {
    let (left, right) = (b.uniform(x), b.uniform(y));
    // A constant goes last, and otherwise the older operand first.
    if op.commutes() && (left.is_some(), x) > (right.is_some(), y) {
        return Some(b.binary(op, y, x));
    }
    if b.elem(x) == Elem::Bool {
        return logic::binary(b, op, x, y);
    }
    if x == y
        && let Some(id) = twice(b, op, x)
    {
        return Some(id);
    }
    let simpler = match (left, right) {
        (_, Some(Scalar::I64(constant))) => with_integer(op, x, constant),
        (_, Some(constant)) => with_float(b, op, x, constant.to_f64()),
        (Some(constant), _) => from_constant(b, op, constant, y),
        _ => None,
    };
    simpler.or_else(|| negations(b, op, x, y))
}

/// `x op x`
fn twice(b: &mut Builder, op: Binary, x: Id) -> Option<Id> {
    let ordinary = b.assume_finite && b.elem(x).is_float();
    let mut truth = |value| Some(b.constant(Scalar::Bool(value), &b.ty(x).clone().shape));
    match op {
        Binary::Max | Binary::Min | Binary::CopySign | Binary::And | Binary::Or => Some(x),
        Binary::Lt | Binary::Ne if ordinary => truth(false),
        Binary::Le | Binary::Eq if ordinary => truth(true),
        Binary::Sub if ordinary => Some(b.fill_like(x, 0.0)),
        _ => None,
    }
}

fn with_integer(op: Binary, x: Id, constant: i64) -> Option<Id> {
    use Binary::*;
    matches!((op, constant), (Add | Sub | Or | Xor | Shl | Shr, 0) | (Mul | Div, 1) | (And, -1)).then_some(x)
}

fn with_float(b: &mut Builder, op: Binary, x: Id, constant: f64) -> Option<Id> {
    let zero = constant == 0.0;
    match op {
        Binary::Add if zero && (constant.is_sign_negative() || b.assume_finite) => Some(x),
        Binary::Sub if zero && (constant.is_sign_positive() || b.assume_finite) => Some(x),
        Binary::Mul if zero && b.assume_finite => Some(b.fill_like(x, 0.0)),
        Binary::Mul | Binary::Div if constant == 1.0 => Some(x),
        Binary::Mul | Binary::Div if constant == -1.0 => Some(b.unary(Unary::Neg, x)),
        Binary::Div if has_exact_reciprocal(constant, b.elem(x)) => {
            let reciprocal = b.fill_like(x, constant.recip());
            Some(b.binary(Binary::Mul, x, reciprocal))
        }
        _ => None,
    }
}

fn has_exact_reciprocal(value: f64, elem: Elem) -> bool {
    let power_of_two = value.is_normal() && value.to_bits() << 12 == 0;
    power_of_two
        && if elem == Elem::F32 { (value.recip() as f32).is_normal() } else { value.recip().is_normal() }
}

/// `constant op y`, for an op that does not commute.
fn from_constant(b: &mut Builder, op: Binary, constant: Scalar, y: Id) -> Option<Id> {
    let (value, float) = (constant.to_f64(), constant.elem().is_float());
    match op {
        _ if value != 0.0 => None,
        Binary::Sub if !float || value.is_sign_negative() || b.assume_finite => Some(b.unary(Unary::Neg, y)),
        Binary::Div if float && b.assume_finite => Some(b.fill_like(y, 0.0)),
        _ => None,
    }
}

/// Moves negations outward, until a sum, a difference or a constant takes them in.
fn negations(b: &mut Builder, op: Binary, x: Id, y: Id) -> Option<Id> {
    let (left, right) = (b.negated(x), b.negated(y));
    let outward = |b: &mut Builder, op, x, y| {
        let inner = b.binary(op, x, y);
        Some(b.unary(Unary::Neg, inner))
    };
    // Integer division floors, so it does not commute with negation.
    let odd = op == Binary::Mul || (op == Binary::Div && b.elem(x).is_float());
    match (op, left, right) {
        (_, None, None) => None,
        (Binary::Add, _, Some(y)) => Some(b.binary(Binary::Sub, x, y)),
        (Binary::Add, Some(x), _) => Some(b.binary(Binary::Sub, y, x)),
        (Binary::Sub, _, Some(y)) => Some(b.binary(Binary::Add, x, y)),
        (Binary::Sub, Some(x), _) if b.uniform(y).is_some() => {
            let constant = b.unary(Unary::Neg, y);
            Some(b.binary(Binary::Sub, constant, x))
        }
        // Exact but for the sign of zero: `-(0) - (-0)` is 0, and `-(0 + -0)` is -0.
        (Binary::Sub, Some(x), _) if b.assume_finite => outward(b, Binary::Add, x, y),
        _ if !odd => None,
        (_, Some(x), Some(y)) => Some(b.binary(op, x, y)),
        (_, Some(x), _) if b.uniform(y).is_some() => {
            let constant = b.unary(Unary::Neg, y);
            Some(b.binary(op, x, constant))
        }
        (_, _, Some(y)) if b.uniform(x).is_some() => {
            let constant = b.unary(Unary::Neg, x);
            Some(b.binary(op, constant, y))
        }
        (_, left, right) => outward(b, op, left.unwrap_or(x), right.unwrap_or(y)),
    }
}

pub(super) fn math(b: &mut Builder, func: Func, args: &[Id]) -> Option<Id> {
    if func != Func::Pow {
        return None;
    }
    let base = args[0];
    match b.uniform(args[1])?.to_f64() {
        0.0 => Some(b.fill_like(base, 1.0)),
        1.0 => Some(base),
        2.0 => Some(b.binary(Binary::Mul, base, base)),
        _ => None,
    }
}
