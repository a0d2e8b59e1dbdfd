//! Batches the ops that have no body.

use std::iter::once;

use super::Value;
use crate::graph::{Args, Axes, Binary, Builder, Id, Op, Scalar, Span, Type};

/// `op`, whose result for one row has the type `ty`, on operands of which at least one is batched.
pub(super) fn batch(b: &mut Builder, op: &Op, args: &[Value], ty: &Type, size: usize) -> Value {
    let whole = ty.stacked(size);
    if whole.count() == 0 {
        return Value::batched(b.fill(whole, 0.0));
    }
    let window = |window: &[Span]| once(Span::ALL).chain(window.iter().copied()).collect();
    // Most ops are the same op on operands that all have the new axis.
    let op = match (op, args) {
        (Op::MatMul, &[x, y]) if !y.batched => return Value::batched(fold_rows(b, x.id, y.id)),
        (Op::MatMul, &[x, y]) if !x.batched => {
            let (left, right) = (b.transpose(y.id), b.transpose(x.id));
            let product = fold_rows(b, left, right);
            return Value::batched(b.transpose(product));
        }
        (Op::Gather(axis), &[x, indices]) if indices.batched => {
            return Value::batched(gather(b, *axis, x, indices.id, size));
        }
        (Op::Scatter(axis, combine), &[base, indices, rows]) if indices.batched => {
            let indices = offset(b, indices.id, ty.shape[*axis]);
            let [base, rows] = [base, rows].map(|x| {
                let x = x.rows(b, size);
                merge(b, x, *axis)
            });
            let written = b.scatter(base, indices, rows, *axis, *combine);
            return Value::batched(unmerge(b, written, *axis, size));
        }
        (Op::Gather(axis), &[x, indices]) => return Value::batched(b.gather(x.id, indices.id, axis + 1)),
        (Op::Scatter(axis, combine), &[base, indices, rows]) => {
            let (base, rows) = (base.rows(b, size), rows.rows(b, size));
            return Value::batched(b.scatter(base, indices.id, rows, axis + 1, *combine));
        }
        (Op::Barrier, &[x, ..]) => {
            let args: Args = args.iter().map(|arg| arg.id).collect();
            return Value { id: b.add(Op::Barrier, &args, b.ty(x.id).clone()), ..x };
        }
        (Op::Reduce(reduction, axes), _) => Op::Reduce(*reduction, Axes(axes.0 << 1)),
        (Op::CumSum(axis), _) => Op::CumSum(axis + 1),
        (Op::Concat(axis), _) => Op::Concat(axis + 1),
        (Op::Permute(order), _) => Op::Permute(once(0).chain(order.iter().map(|axis| axis + 1)).collect()),
        (Op::Slice(spans), _) => Op::Slice(window(spans)),
        (Op::Update(spans, combine), _) => Op::Update(window(spans), *combine),
        (op, _) => op.clone(),
    };
    let args: Args = args.iter().map(|arg| arg.rows(b, size)).collect();
    Value::batched(b.add(op, &args, whole))
}

/// `x` with its axis `from` taken out and put back as axis `to`.
pub(super) fn move_axis(b: &mut Builder, x: Id, from: usize, to: usize) -> Id {
    b.with_axis_at(x, from, to)
}

/// Joins the batch with an axis of the rows, so that along it row follows row.
fn merge(b: &mut Builder, x: Id, axis: usize) -> Id {
    let moved = move_axis(b, x, 0, axis);
    let mut shape = b.ty(moved).shape.clone();
    let size = shape.remove(axis);
    shape[axis] = shape[axis].saturating_mul(size);
    b.reshape(moved, &shape)
}

/// Undoes [`merge`].
fn unmerge(b: &mut Builder, x: Id, axis: usize, size: usize) -> Id {
    let mut shape = b.ty(x).shape.clone();
    shape[axis] /= size;
    shape.insert(axis, size);
    let split = b.reshape(x, &shape);
    move_axis(b, split, axis, 0)
}

/// A batch of matrices times one: a single product with more rows.
fn fold_rows(b: &mut Builder, batched: Id, shared: Id) -> Id {
    let (size, rows) = (b.shape(batched)[0], b.shape(shared).len() - 2);
    let tall = merge(b, batched, rows);
    let product = b.matmul(tall, shared);
    unmerge(b, product, rows, size)
}

/// Each row's indices into an axis of `len`, as one list of indices into that axis after [`merge`].
fn offset(b: &mut Builder, indices: Id, len: usize) -> Id {
    let shape = b.ty(indices).shape.clone();
    let (rows, len) = (b.iota(shape[0]), b.constant(Scalar::I64(len as i64), &shape[..1]));
    let starts = b.binary(Binary::Mul, rows, len);
    let starts = b.reshape(starts, &[shape[0], 1]);
    let starts = b.broadcast(starts, &shape);
    let indices = b.binary(Binary::Add, indices, starts);
    merge(b, indices, 0)
}

/// A gather whose indices are batched.
fn gather(b: &mut Builder, axis: usize, x: Value, indices: Id, size: usize) -> Id {
    let (source, indices) = match x.batched {
        true => (merge(b, x.id, axis), offset(b, indices, b.shape(x.id)[axis + 1])),
        false => (x.id, merge(b, indices, 0)),
    };
    let rows = b.gather(source, indices, axis);
    unmerge(b, rows, axis, size)
}
