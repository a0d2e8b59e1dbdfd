//! Reductions and products on pieces. Along a cut axis they become plain arithmetic.

use gradlift_trace::graph::{Axes, Binary, Elem, Id, Op, Reduction, Shape, Type};

use super::Unroller;
use super::pieces::{
    Cut, Pieces, axes_of, corners, elem_of, kept_axis, kept_shape, like_first, piece_count, reshape,
    with_shape,
};
use crate::loops::combiner;

/// A longer `f32` sum is accumulated in `f64`, which makes it more accurate than a pairwise one.
const LONG_SUM: usize = 32;

impl Unroller<'_> {
    pub(super) fn reduce(&mut self, kind: Reduction, axes: Cut, x: Id, ty: &Type) -> Pieces {
        let x = self.get(x);
        if x.shape.contains(&0) {
            return self.zeros(ty);
        }
        let cut = self.choose_sparse(&x.shape, x.cut, |this| this.density(&x));
        let x = x.recut(&mut self.builder, cut);
        let inner: Axes = axes_of(axes & !cut, x.shape.len()).map(|axis| kept_axis(cut, axis)).collect();
        Pieces::build(&ty.shape, cut, |corner| {
            let terms = corners(&x.shape, axes & cut)
                .map(|term| x.at(&corner.iter().zip(term).map(|(a, b)| a + b).collect::<Shape>()));
            let combined = self.combine(kind, terms.collect());
            self.reduce_piece(kind, inner, combined)
        })
    }

    /// The terms combined in a balanced tree, which is both accurate and short.
    fn combine(&mut self, kind: Reduction, mut terms: Vec<Id>) -> Id {
        let op = combiner(kind, elem_of(&self.builder, terms[0]));
        while terms.len() > 1 {
            let pair = |pair: &[Id]| match pair {
                [odd] => *odd,
                _ => like_first(&mut self.builder, Op::Binary(op), pair),
            };
            terms = terms.chunks(2).map(pair).collect();
        }
        terms[0]
    }

    fn reduce_piece(&mut self, kind: Reduction, axes: Axes, x: Id) -> Id {
        if axes.0 == 0 {
            return x;
        }
        let mut shape = self.builder.ty(x).shape.clone();
        let terms = if kind == Reduction::Sum { piece_count(&shape, axes.0) } else { 0 };
        axes_of(axes.0, shape.len()).for_each(|axis| shape[axis] = 1);
        self.accumulate(Op::Reduce(kind, axes), x, terms, &shape)
    }

    /// `op` on `x`, in double precision if it adds up many `f32` terms.
    fn accumulate(&mut self, op: Op, x: Id, terms: usize, shape: &[usize]) -> Id {
        if elem_of(&self.builder, x) != Elem::F32 || terms <= LONG_SUM {
            return with_shape(&mut self.builder, op, &[x], shape);
        }
        let wide = Type::new(Elem::F64, &self.builder.ty(x).shape);
        let wide = self.builder.add(Op::Cast, &[x], wide);
        let sum = with_shape(&mut self.builder, op, &[wide], shape);
        self.builder.add(Op::Cast, &[sum], Type::new(Elem::F32, shape))
    }

    pub(super) fn cumsum(&mut self, axis: usize, x: Id) -> Pieces {
        let x = self.get(x);
        let cut = self.choose(&x.shape, [x.cut].into_iter());
        let x = x.recut(&mut self.builder, cut);
        let piece = kept_shape(&x.shape, cut);
        Pieces::build(&x.shape, cut, |mut corner| {
            if cut >> axis & 1 == 0 {
                return self.accumulate(
                    Op::CumSum(kept_axis(cut, axis)),
                    x.at(&corner),
                    x.shape[axis],
                    &piece,
                );
            }
            let terms = (0..=corner[axis]).map(|i| {
                corner[axis] = i;
                x.at(&corner)
            });
            let add = |sum, term| like_first(&mut self.builder, Op::Binary(Binary::Add), &[sum, term]);
            terms.reduce(add).expect("a running sum has a term")
        })
    }

    pub(super) fn matmul(&mut self, a: Id, b: Id, ty: &Type) -> Pieces {
        let [a, b] = [a, b].map(|id| self.get(id));
        if a.shape.contains(&0) {
            return self.zeros(ty);
        }
        let m = ty.shape.len() - 2;
        let batch = (1 << m) - 1;
        // The products fill a tensor `[batch.., m, k, n]`.
        let mut terms = a.shape.clone();
        terms.push(b.shape[m + 1]);
        let [a_cut, b_cut] = [&a, &b].map(|x| self.choose(&x.shape, [x.cut].into_iter()));
        let cut = a_cut | b_cut & batch | (b_cut & !batch) << 1;
        let long_axes = axes_of(!cut & !batch, terms.len()).count();
        let count = piece_count(&terms, cut);
        let most = match piece_count(&terms, !cut) {
            // Most products with a seed or a table of constants fold away.
            1 if self.has_constants(&a) || self.has_constants(&b) => 4 * self.limits.scalars,
            1 => self.limits.scalars,
            _ => self.limits.pieces * 4 / 3,
        };
        if long_axes <= 1 && count <= most {
            return self.multiply_out(&a, &b, &terms, cut, ty);
        }
        let cut = a.cut & b.cut & batch;
        let [a, b] = [a, b].map(|x| x.recut(&mut self.builder, cut));
        let piece = kept_shape(&ty.shape, cut);
        Pieces::build(&ty.shape, cut, |corner| {
            with_shape(&mut self.builder, Op::MatMul, &[a.at(&corner), b.at(&corner)], &piece)
        })
    }

    fn has_constants(&self, x: &Pieces) -> bool {
        x.ids.iter().any(|&id| matches!(self.builder.node(id).op, Op::Zero | Op::Const(_) | Op::Literal(_)))
    }

    /// A matrix product as multiplications and sums, which fuse with their neighbours.
    fn multiply_out(&mut self, a: &Pieces, b: &Pieces, terms: &[usize], cut: Cut, ty: &Type) -> Pieces {
        let (m, k, n) = (terms.len() - 3, terms.len() - 2, terms.len() - 1);
        let without = |axis: usize| cut & ((1 << axis) - 1) | (cut >> axis >> 1) << axis;
        let factors =
            [(a, n), (b, m)].map(|(x, absent)| (x.recut(&mut self.builder, without(absent)), absent));
        let (domain, piece) = (kept_shape(terms, cut), kept_shape(&ty.shape, without(k)));
        let inner = Axes(if cut >> k & 1 == 1 { 0 } else { 1 << kept_axis(cut, k) });
        Pieces::build(&ty.shape, without(k), |mut corner| {
            corner.insert(k, 0);
            let products = (0..piece_count(terms, cut & 1 << k)).map(|i| {
                corner[k] = i;
                let [left, right] = factors.each_ref().map(|(x, absent)| {
                    let mut index = corner.clone();
                    index.remove(*absent);
                    if cut >> absent & 1 == 1 {
                        return x.at(&index);
                    }
                    let mut narrow = domain.clone();
                    narrow[kept_axis(cut, *absent)] = 1;
                    let narrow = reshape(&mut self.builder, x.at(&index), &narrow);
                    with_shape(&mut self.builder, Op::Broadcast, &[narrow], &domain)
                });
                like_first(&mut self.builder, Op::Binary(Binary::Mul), &[left, right])
            });
            let products = products.collect();
            let sum = self.combine(Reduction::Sum, products);
            let sum = self.reduce_piece(Reduction::Sum, inner, sum);
            reshape(&mut self.builder, sum, &piece)
        })
    }
}
