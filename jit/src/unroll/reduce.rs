//! Reductions on pieces. Along a cut axis they become plain arithmetic.

use gradlift_trace::graph::{Axes, Binary, Elem, Id, Op, Reduction, Shape, Type};

use super::Unroller;
use super::pieces::{
    Cut, Pieces, axes_of, corners, elem_of, kept_axis, kept_shape, like_first, piece_count, with_shape,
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
        self.lines.start(ty, if inner.0 == 0 { cut } else { 0 }, piece_count(&x.shape, axes & cut));
        Pieces::build(&ty.shape, cut, |corner| {
            self.lines.element(&corner);
            let terms = corners(&x.shape, axes & cut)
                .map(|term| x.at(&corner.iter().zip(term).map(|(a, b)| a + b).collect::<Shape>()));
            let combined = self.combine(kind, terms.collect());
            self.reduce_piece(kind, inner, combined)
        })
    }

    /// The terms combined in a balanced tree, which is both accurate and short.
    pub(super) fn combine(&mut self, kind: Reduction, mut terms: Vec<Id>) -> Id {
        let op = combiner(kind, elem_of(&self.builder, terms[0]));
        while terms.len() > 1 {
            let pair = |pair: &[Id]| match pair {
                [odd] => *odd,
                _ => self.lines.slot(&mut self.builder, |builder| like_first(builder, Op::Binary(op), pair)),
            };
            terms = terms.chunks(2).map(pair).collect();
        }
        terms[0]
    }

    pub(super) fn reduce_piece(&mut self, kind: Reduction, axes: Axes, x: Id) -> Id {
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
}
