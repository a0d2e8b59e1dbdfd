//! Reads and writes whose place is known, or does not matter.

use super::movement::normalised;
use crate::graph::{Binary, Builder, Combine, Elem, Id, Op, Range, Scalar, Span, Type};

/// How many operands deep the bounds of an index are looked for.
pub(super) const RANGE_DEPTH: u32 = 6;

/// Bounds on the elements of `id`, whatever the inputs are.
pub(super) fn range(b: &Builder, id: Id, depth: u32) -> Range {
    match (&b.node(id).op, b.steps) {
        (Op::Input(0), Some(steps)) => Range::below(steps),
        _ => Range::of(b.graph(), id, |arg| {
            depth.checked_sub(1).map_or(Range::ANY, |depth| range(b, arg, depth))
        }),
    }
}

/// Casts constant data, or checks it as indices, now rather than on every run.
pub(super) fn convert_literal(b: &mut Builder, op: &Op, x: Id, ty: &Type) -> Option<Id> {
    let Op::Literal(literal) = &b.node(x).op else { return None };
    let convert = |&bits| op.eval(&[Scalar::from_bits(b.elem(x), bits)], ty.elem).ok().map(Scalar::bits);
    let bits = literal.bits.iter().map(convert).collect::<Option<_>>()?;
    Some(b.literal(ty.clone(), bits))
}

pub(super) fn update(b: &mut Builder, window: &[Span], combine: Combine, base: Id, patch: Id) -> Option<Id> {
    if changes_nothing(b, combine, base, patch) {
        return Some(base);
    }
    if let Some(window) = normalised(window, b.shape(patch)) {
        return Some(b.update(base, patch, &window, combine));
    }
    if b.ty(base) != b.ty(patch) {
        return None;
    }
    // A window as large as the whole only reverses axes, which undoes itself.
    let patch = b.slice(patch, window, &b.ty(base).clone().shape);
    Some(if combine == Combine::Set { patch } else { b.binary(Binary::Add, base, patch) })
}

fn changes_nothing(b: &Builder, combine: Combine, base: Id, patch: Id) -> bool {
    b.ty(patch).count() == 0 || (b.is_zero(patch) && (combine == Combine::Add || b.is_zero(base)))
}

pub(super) fn gather(b: &mut Builder, axis: usize, x: Id, indices: Id, ty: &Type) -> Option<Id> {
    if b.is_zero(x) {
        return Some(b.zero(ty.clone()));
    }
    if let Some(window) = constant_place(b, x, axis, indices) {
        return Some(b.slice(x, &window, &ty.shape));
    }
    match b.node(x).op {
        Op::Iota => Some(indices),
        Op::Scatter(along, Combine::Set) if along == axis && ty.elem == Elem::Bool => {
            read_back(b, axis, x, indices, ty)
        }
        // Dropping the indices would drop their check.
        _ if !is_unchecked(b, indices) => None,
        Op::Const(_) => Some(b.resized(x, &ty.shape)),
        Op::Broadcast if b.shape(b.node(x).args[0])[axis] == 1 => {
            Some(b.broadcast(b.node(x).args[0], &ty.shape))
        }
        _ => None,
    }
}

/// One row of a mask that had one row set, without making the mask. A loop that sets and reads rows of an
/// array would otherwise make the mask of its tangent whole at each step.
fn read_back(b: &mut Builder, axis: usize, mask: Id, indices: Id, ty: &Type) -> Option<Id> {
    let &[base, written, row] = &b.node(mask).args[..] else { return None };
    if ty.shape[axis] != 1 || b.ty(row) != ty {
        return None;
    }
    let (same, before) = (b.binary(Binary::Eq, indices, written), b.gather(base, indices, axis));
    let same = b.broadcast(same, &ty.shape);
    Some(b.select(same, row, before))
}

pub(super) fn scatter(b: &mut Builder, axis: usize, combine: Combine, args: &[Id]) -> Option<Id> {
    let (base, indices, rows) = (args[0], args[1], args[2]);
    if changes_nothing(b, combine, base, rows) {
        return Some(base);
    }
    constant_place(b, base, axis, indices).map(|window| b.update(base, rows, &window, combine))
}

/// The window of `x` that `indices` pick, where they are one constant or the first few integers.
fn constant_place(b: &Builder, x: Id, axis: usize, indices: Id) -> Option<crate::graph::Window> {
    let count = b.shape(indices)[0];
    let start = match b.node(indices).op {
        Op::Const(at) if count == 1 => usize::try_from(at.bits()).ok()?,
        Op::Iota => 0,
        _ => return None,
    };
    let fits = start.checked_add(count)? <= b.shape(x)[axis];
    fits.then(|| Span::along(b.shape(x).len(), axis, Span { start, step: 1 }))
}

/// Whether the indices are a loop's step, counted in either direction, which needs no check.
fn is_unchecked(b: &Builder, indices: Id) -> bool {
    let step = b.node(b.operand_of(&Op::Reshape, indices).unwrap_or(indices));
    let given = |id: &Id| matches!(b.node(*id).op, Op::Input(_) | Op::Const(_));
    matches!(step.op, Op::Input(_)) || (step.op == Op::Binary(Binary::Sub) && step.args.iter().all(given))
}
