//! Reductions and matrix products that need not be done.

use crate::graph::{Axes, Binary, Builder, Id, Op, Reduction, Scalar, Type};

pub(super) fn reduce(b: &mut Builder, reduction: Reduction, axes: Axes, x: Id, ty: &Type) -> Option<Id> {
    let shape = b.ty(x).shape.clone();
    let long: Axes = (0..shape.len()).filter(|&k| axes.contains(k) && shape[k] != 1).collect();
    if long.0 == 0 {
        return Some(x);
    }
    if long != axes {
        return Some(b.reduce(reduction, x, long));
    }
    if shape.contains(&0) {
        return Some(b.fill(ty.clone(), 0.0));
    }
    // Along an axis of copies, a sum is a multiple and an extreme is the value itself.
    let source = match b.uniform(x) {
        Some(_) => b.resized(x, &ty.shape),
        None => b.operand_of(&Op::Broadcast, x)?,
    };
    let copied = (0..shape.len()).filter(|&k| axes.contains(k) && b.shape(source)[k] == 1);
    let copies = copied.fold(1i64, |copies, k| copies.saturating_mul(shape[k] as i64));
    let mut result = b.reduce(reduction, source, axes);
    if reduction == Reduction::Sum {
        let copies = b.constant(Scalar::I64(copies).cast(ty.elem), &b.ty(result).clone().shape);
        result = b.binary(Binary::Mul, result, copies);
    }
    Some(b.broadcast(result, &ty.shape))
}

pub(super) fn matmul(b: &mut Builder, x: Id, y: Id, ty: &Type) -> Option<Id> {
    let is_basis = |id| b.node(id).op == Op::Basis;
    match b.shape(x)[ty.shape.len() - 1] {
        _ if b.is_zero(x) || b.is_zero(y) => Some(b.zero(ty.clone())),
        _ if is_basis(x) => Some(y),
        _ if is_basis(y) => Some(x),
        0 => Some(b.fill(ty.clone(), 0.0)),
        1 => {
            let (x, y) = (b.broadcast(x, &ty.shape), b.broadcast(y, &ty.shape));
            Some(b.binary(Binary::Mul, x, y))
        }
        _ => None,
    }
}
