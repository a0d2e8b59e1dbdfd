//! A method for each primitive that works out the node's type. The operands must already fit: it is the
//! front end that checks shapes and broadcasts.

use std::sync::Arc;

use super::{
    Axes, Binary, Builder, Combine, Elem, Func, Id, Literal, Op, Reduction, Scalar, Shape, Span, Type, Unary,
};

impl Builder {
    /// The extents of a node's value.
    pub fn shape(&self, id: Id) -> &[usize] {
        &self.ty(id).shape
    }

    /// The element type of a node's value.
    pub fn elem(&self, id: Id) -> Elem {
        self.ty(id).elem
    }

    /// `value` in every element.
    pub fn constant(&mut self, value: Scalar, shape: &[usize]) -> Id {
        self.add(Op::Const(value), &[], Type::new(value.elem(), shape))
    }

    /// `value`, cast, in every element of a tensor of type `ty`.
    pub fn fill(&mut self, ty: Type, value: f64) -> Id {
        self.add(Op::Const(Scalar::from_f64(ty.elem, value)), &[], ty)
    }

    /// `value`, cast, in every element of a tensor of `like`'s type.
    pub fn fill_like(&mut self, like: Id, value: f64) -> Id {
        self.fill(self.ty(like).clone(), value)
    }

    /// An `i64` of rank 0.
    pub fn integer(&mut self, value: i64) -> Id {
        self.constant(Scalar::I64(value), &[])
    }

    /// Constant data: each element as [`Scalar::bits`] gives it.
    pub fn literal(&mut self, ty: Type, bits: Vec<u64>) -> Id {
        let literal = self.literals.borrow_mut().get_or_insert(Arc::new(Literal::new(bits))).clone();
        self.add(Op::Literal(literal), &[], ty)
    }

    /// See [`Op::Zero`].
    pub fn zero(&mut self, ty: Type) -> Id {
        self.add(Op::Zero, &[], ty)
    }

    /// See [`Op::Basis`].
    pub fn basis(&mut self, elem: Elem, n: usize) -> Id {
        self.add(Op::Basis, &[], Type::new(elem, &[n, n]))
    }

    /// See [`Op::Iota`].
    pub fn iota(&mut self, n: usize) -> Id {
        self.add(Op::Iota, &[], Type::new(Elem::I64, &[n]))
    }

    /// See [`Op::Unary`].
    pub fn unary(&mut self, op: Unary, x: Id) -> Id {
        self.add(Op::Unary(op), &[x], self.ty(x).clone())
    }

    /// See [`Op::Binary`].
    pub fn binary(&mut self, op: Binary, a: Id, b: Id) -> Id {
        let elem = if op.compares() { Elem::Bool } else { self.elem(a) };
        self.add(Op::Binary(op), &[a, b], Type::new(elem, self.shape(a)))
    }

    /// See [`Op::Math`].
    pub fn math(&mut self, func: Func, args: &[Id]) -> Id {
        self.add(Op::Math(func), args, self.ty(args[0]).clone())
    }

    /// See [`Op::Select`].
    pub fn select(&mut self, condition: Id, if_true: Id, if_false: Id) -> Id {
        self.add(Op::Select, &[condition, if_true, if_false], self.ty(if_true).clone())
    }

    /// See [`Op::Cast`].
    pub fn cast(&mut self, x: Id, elem: Elem) -> Id {
        self.add(Op::Cast, &[x], Type::new(elem, self.shape(x)))
    }

    /// See [`Op::Index`].
    pub fn index(&mut self, i: Id, len: usize) -> Id {
        self.add(Op::Index { len }, &[i], Type::new(Elem::I64, self.shape(i)))
    }

    /// See [`Op::Reduce`]. The axes stay, with extent 1.
    pub fn reduce(&mut self, reduction: Reduction, x: Id, axes: Axes) -> Id {
        let mut ty = self.ty(x).clone();
        ty.shape
            .iter_mut()
            .enumerate()
            .filter(|(k, _)| axes.contains(*k))
            .for_each(|(_, extent)| *extent = 1);
        self.add(Op::Reduce(reduction, axes), &[x], ty)
    }

    /// See [`Op::CumSum`].
    pub fn cumsum(&mut self, x: Id, axis: usize) -> Id {
        self.add(Op::CumSum(axis), &[x], self.ty(x).clone())
    }

    /// See [`Op::MatMul`].
    pub fn matmul(&mut self, a: Id, b: Id) -> Id {
        let mut ty = self.ty(a).clone();
        let last = ty.shape.len() - 1;
        ty.shape[last] = self.shape(b)[last];
        self.add(Op::MatMul, &[a, b], ty)
    }

    /// See [`Op::Reshape`].
    pub fn reshape(&mut self, x: Id, shape: &[usize]) -> Id {
        self.add(Op::Reshape, &[x], Type::new(self.elem(x), shape))
    }

    /// See [`Op::Permute`].
    pub fn permute(&mut self, x: Id, order: &[usize]) -> Id {
        let shape = order.iter().map(|&axis| self.shape(x)[axis]).collect();
        self.add(Op::Permute(order.into()), &[x], Type { elem: self.elem(x), shape })
    }

    /// `x` with its last two axes exchanged.
    pub fn transpose(&mut self, x: Id) -> Id {
        let rank = self.shape(x).len();
        let mut order: Shape = (0..rank).collect();
        order.swap(rank - 2, rank - 1);
        self.permute(x, &order)
    }

    /// See [`Op::Broadcast`]. Where `shape` has more axes than `x`, they are added in front.
    pub fn broadcast(&mut self, mut x: Id, shape: &[usize]) -> Id {
        let missing = shape.len() - self.shape(x).len();
        if missing > 0 {
            let padded: Shape =
                std::iter::repeat_n(1, missing).chain(self.shape(x).iter().copied()).collect();
            x = self.reshape(x, &padded);
        }
        self.add(Op::Broadcast, &[x], Type::new(self.elem(x), shape))
    }

    /// See [`Op::Slice`].
    pub fn slice(&mut self, x: Id, window: &[Span], shape: &[usize]) -> Id {
        self.add(Op::Slice(window.into()), &[x], Type::new(self.elem(x), shape))
    }

    /// The `len` elements of `x` from `start` along one axis.
    pub fn narrow(&mut self, x: Id, axis: usize, start: usize, len: usize) -> Id {
        let mut ty = self.ty(x).clone();
        ty.shape[axis] = len;
        self.add(Op::Slice(Span::along(ty.shape.len(), axis, Span { start, step: 1 })), &[x], ty)
    }

    /// `x` in reverse order along one axis.
    pub fn flip(&mut self, x: Id, axis: usize) -> Id {
        let ty = self.ty(x).clone();
        let span = Span { start: ty.shape[axis].saturating_sub(1), step: -1 };
        self.add(Op::Slice(Span::along(ty.shape.len(), axis, span)), &[x], ty)
    }

    /// See [`Op::Concat`]. There is at least one part.
    pub fn concat(&mut self, parts: &[Id], axis: usize) -> Id {
        let mut ty = self.ty(parts[0]).clone();
        ty.shape[axis] = parts.iter().fold(0, |sum, &part| self.shape(part)[axis].saturating_add(sum));
        self.add(Op::Concat(axis), parts, ty)
    }

    /// See [`Op::Update`].
    pub fn update(&mut self, base: Id, patch: Id, window: &[Span], combine: Combine) -> Id {
        self.add(Op::Update(window.into(), combine), &[base, patch], self.ty(base).clone())
    }

    /// See [`Op::Gather`].
    pub fn gather(&mut self, x: Id, indices: Id, axis: usize) -> Id {
        let mut ty = self.ty(x).clone();
        ty.shape[axis] = self.shape(indices)[0];
        self.add(Op::Gather(axis), &[x, indices], ty)
    }

    /// The row of `x`, without its axis, at an `i64` of rank 0 that is in range, such as a loop's step.
    pub fn row(&mut self, x: Id, at: Id) -> Id {
        let indices = self.reshape(at, &[1]);
        let row = self.gather(x, indices, 0);
        let shape: Shape = self.shape(x)[1..].into();
        self.reshape(row, &shape)
    }

    /// See [`Op::Scatter`].
    pub fn scatter(&mut self, base: Id, indices: Id, rows: Id, axis: usize, combine: Combine) -> Id {
        self.add(Op::Scatter(axis, combine), &[base, indices, rows], self.ty(base).clone())
    }

    /// See [`Op::StopGradient`].
    pub fn stop_gradient(&mut self, x: Id) -> Id {
        self.add(Op::StopGradient, &[x], self.ty(x).clone())
    }

    /// See [`Op::Settle`].
    pub fn settle(&mut self, x: Id) -> Id {
        self.add(Op::Settle, &[x], self.ty(x).clone())
    }
}

impl Span {
    /// A whole axis.
    pub const ALL: Span = Span { start: 0, step: 1 };

    /// The window of `rank` axes that is `span` along `axis` and whole along the others.
    pub fn along(rank: usize, axis: usize, span: Span) -> super::Window {
        (0..rank).map(|k| if k == axis { span } else { Span::ALL }).collect()
    }

    /// Which element of the whole is the window's element `i`.
    pub fn at(self, i: usize) -> usize {
        self.start.wrapping_add_signed(self.step.wrapping_mul(i as isize))
    }
}
