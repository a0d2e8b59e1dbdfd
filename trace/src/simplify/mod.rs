//! Rewrites each node as it is added, looking no further than its operands' operands.
//!
//! Every rewrite holds bit for bit, for NaN, the infinities and -0 too, with three exceptions that the
//! semantics allow: sums may be reordered, the zeros of [`Op::Zero`] may be dropped, and
//! [`Builder::assume_finite`] admits what holds for finite values. A node that would fail is left to fail
//! when it runs, since it may never run.

mod arithmetic;
mod contraction;
mod indexing;
mod linalg;
mod logic;
mod movement;
mod region;

use std::cell::Cell;

use smallvec::SmallVec;

use crate::graph::{Args, Builder, Elem, Id, Linalg, Op, Scalar, Shape, Type, Unary};

thread_local! {
    static SWITCHED_OFF: Cell<bool> = const { Cell::new(false) };
}

/// Runs `f` with the simplifier off on this thread, to build a graph that it can be tested against.
pub fn unsimplified<R>(f: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            SWITCHED_OFF.set(self.0);
        }
    }
    let _restore = Restore(SWITCHED_OFF.replace(true));
    f()
}

/// Whether this thread is inside [`unsimplified`].
pub(crate) fn is_switched_off() -> bool {
    SWITCHED_OFF.get()
}

/// A simpler node with the value of `op` on `args`, if one is known.
pub(crate) fn simplify(b: &mut Builder, op: &Op, args: &[Id], ty: &Type) -> Option<Id> {
    if op.has_body() || matches!(op, Op::Input(_) | Op::Const(_)) {
        return None;
    }
    if ty.shape.contains(&0) {
        return Some(b.fill(ty.clone(), 0.0));
    }
    if SWITCHED_OFF.get() {
        return None;
    }
    if ty.elem == Elem::Bool
        && let Some(id) = region::fold(b, op, args, ty)
    {
        return Some(id);
    }
    match op {
        Op::Input(_) | Op::Const(_) | Op::Cond(_) | Op::Loop(_) | Op::Call(_) | Op::Get(_) => None,
        Op::Literal(literal) => {
            let first = *literal.bits.first()?;
            let uniform = literal.bits.iter().all(|&bits| bits == first);
            uniform.then(|| b.constant(Scalar::from_bits(ty.elem, first), &ty.shape))
        }
        Op::Zero => (!ty.elem.is_float()).then(|| b.fill(ty.clone(), 0.0)),
        Op::Basis => (ty.count() == 1).then(|| b.fill(ty.clone(), 1.0)),
        Op::Iota => (ty.count() == 1).then(|| b.fill(ty.clone(), 0.0)),
        Op::Unary(_) | Op::Binary(_) | Op::Math(_) | Op::Select | Op::Cast | Op::Index { .. } => {
            elementwise(b, op, args, ty)
        }
        Op::Reduce(reduction, axes) => contraction::reduce(b, *reduction, *axes, args[0], ty),
        Op::CumSum(axis) => (ty.shape[*axis] == 1 || b.is_zero(args[0])).then_some(args[0]),
        Op::MatMul => contraction::matmul(b, args[0], args[1], ty),
        Op::Linalg(kind) => linalg::call(b, *kind, args, ty),
        Op::Reshape | Op::Permute(_) | Op::Broadcast | Op::Slice(_) if b.uniform(args[0]).is_some() => {
            Some(b.resized(args[0], &ty.shape))
        }
        Op::Reshape => movement::reshape(b, args[0], ty),
        Op::Permute(order) => movement::permute(b, order, args[0], ty),
        Op::Broadcast => movement::broadcast(b, args[0], ty),
        Op::Slice(window) => movement::slice(b, window, args[0], ty),
        Op::Concat(axis) => movement::concat(b, *axis, args, ty),
        Op::Update(window, combine) => indexing::update(b, window, *combine, args[0], args[1]),
        Op::Gather(axis) if b.node(args[0]).op == Op::Basis && b.node(args[1]).op != Op::Iota => {
            Some(movement::basis_lines(b, *axis, args[1], ty))
        }
        Op::Gather(axis) => indexing::gather(b, *axis, args[0], args[1], ty),
        Op::Scatter(axis, combine) => indexing::scatter(b, *axis, *combine, args),
        Op::StopGradient => {
            let settled = b.node(args[0]).args.is_empty() && !matches!(b.node(args[0]).op, Op::Input(_));
            (settled || ty.elem == Elem::I64 || b.node(args[0]).op == *op).then_some(args[0])
        }
        Op::Settle => match b.node(args[0]).op {
            Op::Zero => Some(b.fill(ty.clone(), 0.0)),
            Op::Const(_) | Op::Literal(_) | Op::Settle => Some(args[0]),
            // Even a scalar may turn out to be a `Zero`, once a body is inlined or batched.
            _ => (!ty.elem.is_float()).then_some(args[0]),
        },
        Op::Barrier => {
            // A constant need not wait for anything, but it is printed and checked like any other value.
            let shows = || args[1..].iter().any(|&after| is_seen(b, after));
            (b.is_zero(args[0]) || b.uniform(args[0]).is_some() && !shows()).then_some(args[0])
        }
    }
}

/// Whether `id` is the result of a print or a check, however it was moved.
fn is_seen(b: &Builder, mut id: Id) -> bool {
    while let Op::Reshape | Op::Permute(_) | Op::Broadcast | Op::Slice(_) = b.node(id).op {
        id = b.node(id).args[0];
    }
    matches!(b.node(id).op, Op::Linalg(Linalg::Print(_)) | Op::Index { .. })
}

fn elementwise(b: &mut Builder, op: &Op, args: &[Id], ty: &Type) -> Option<Id> {
    if let Some(id) = arithmetic::drop_zeros(b, op, args, ty) {
        return Some(id);
    }
    if let Some(values) = args.iter().map(|&arg| b.uniform(arg)).collect::<Option<SmallVec<[Scalar; 3]>>>() {
        return op.eval(&values, ty.elem).ok().map(|value| b.constant(value, &ty.shape));
    }
    let simpler = match *op {
        Op::Unary(op) => arithmetic::unary(b, op, args[0]),
        Op::Binary(op) => arithmetic::binary(b, op, args[0], args[1]),
        Op::Math(func) => arithmetic::math(b, func, args),
        Op::Select => logic::select(b, args[0], args[1], args[2]),
        Op::Cast if b.elem(args[0]) == ty.elem => Some(args[0]),
        Op::Index { len } if indexing::range(b, args[0], indexing::RANGE_DEPTH).indexes(len) => Some(args[0]),
        _ => indexing::convert_literal(b, op, args[0], ty),
    };
    if simpler.is_some() || ty.shape.is_empty() {
        return simpler;
    }
    before_broadcast(b, op, args, ty)
}

/// Does elementwise work before a broadcast that all its operands share, where there is less of it.
fn before_broadcast(b: &mut Builder, op: &Op, args: &[Id], ty: &Type) -> Option<Id> {
    let mut shape: Shape = ty.shape.iter().map(|_| 1).collect();
    for &arg in args.iter().filter(|&&arg| b.uniform(arg).is_none()) {
        let source = b.operand_of(&Op::Broadcast, arg)?;
        shape.iter_mut().zip(b.shape(source)).for_each(|(extent, &own)| *extent = own.max(*extent));
    }
    if shape == ty.shape {
        return None;
    }
    let narrowed = |&arg: &Id| match b.operand_of(&Op::Broadcast, arg) {
        Some(source) => b.broadcast(source, &shape),
        None => b.resized(arg, &shape),
    };
    let args: Args = args.iter().map(narrowed).collect();
    let small = b.add(op.clone(), &args, Type { elem: ty.elem, shape });
    Some(b.broadcast(small, &ty.shape))
}

impl Builder {
    /// The value of every element, where the node is an [`Op::Const`] or an [`Op::Zero`].
    pub fn uniform(&self, id: Id) -> Option<Scalar> {
        match self.node(id).op {
            Op::Const(value) => Some(value),
            Op::Zero => Some(Scalar::from_bits(self.elem(id), 0)),
            _ => None,
        }
    }

    /// Whether the node is an [`Op::Zero`].
    pub fn is_zero(&self, id: Id) -> bool {
        matches!(self.node(id).op, Op::Zero)
    }

    /// The first operand of `id`, if `op` is what it computes.
    pub(crate) fn operand_of(&self, op: &Op, id: Id) -> Option<Id> {
        self.graph().operand_of(op, id)
    }

    /// `x`, where `id` is `-x`.
    pub(crate) fn negated(&self, id: Id) -> Option<Id> {
        let node = self.node(id);
        matches!(node.op, Op::Unary(Unary::Neg)).then(|| node.args[0])
    }

    /// A [uniform](Builder::uniform) node in another shape.
    fn resized(&mut self, id: Id, shape: &[usize]) -> Id {
        self.add(self.node(id).op.clone(), &[], Type::new(self.elem(id), shape))
    }
}
