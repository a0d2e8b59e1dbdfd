//! Gathers and scatters along an axis that a reshape merged from several, where no one stride goes along it.
//!
//! `x[i, :, j]`, and any index under `vmap`, are such. The reshape would copy all of `x` to reach a few elements, so
//! each index is taken apart into the axes that it stands for.

use gradlift_trace::graph::{Binary, Elem, Id, Scalar, Shape, Site, Type};

use super::Lowering;
use super::flow::View;
use crate::loops::{Calc, dense_strides};

/// How many elements are copied in the time that it takes to take an index apart and pick one.
const COPIES_PER_PICK: usize = 8;

/// The operand of a reshape that strides cannot express.
#[derive(Clone)]
pub(super) struct Unmerged {
    pub view: View,
    pub ty: Type,
}

/// A view in the merged shape with a stride of 1 along one axis, and the extent and the stride of each part of that.
struct Split {
    view: View,
    parts: Vec<(usize, isize)>,
}

impl Unmerged {
    /// The view in `shape`, if strides can express all of it but `axis`.
    fn split(&self, shape: &[usize], axis: usize) -> Option<Split> {
        let inner: usize = shape[axis + 1..].iter().product();
        let outer = inner * shape[axis];
        let old = (0..self.ty.shape.len()).map(|k| self.ty.shape[k..].iter().product());
        let within = old
            .filter(|&size| inner < size && size < outer && size % inner == 0 && outer.is_multiple_of(size));
        let mut sizes: Shape = [outer].into_iter().chain(within).chain([inner]).collect();
        sizes.dedup();
        let extents: Shape = sizes.windows(2).map(|pair| pair[0] / pair[1]).collect();
        let mut view =
            self.view.reshape(&self.ty.shape, &[&shape[..axis], &extents, &shape[axis + 1..]].concat())?;
        let parts = extents.iter().copied().zip(view.strides.drain(axis..axis + extents.len())).collect();
        view.strides.insert(axis, 1);
        Some(Split { view, parts })
    }
}

impl Lowering<'_> {
    /// The node `id`, which has the elements of `source`. A copy that nothing reads is never made.
    pub(super) fn reshaped(&mut self, id: Id, source: Unmerged) -> View {
        let shape = &self.graph.ty(id).shape;
        source.view.reshape(&source.ty.shape, shape).unwrap_or_else(|| {
            if let Some(product) = self.product_in_order(id, &source) {
                return View::new(product.source, dense_strides(shape));
            }
            let copy = self.shared_copy(source.view.clone(), &source.ty).source;
            self.unmerged.insert(id, source);
            View::new(copy, dense_strides(shape))
        })
    }

    /// The elements of a node where they lie without a copy.
    pub(super) fn unmerged(&self, id: Id) -> Unmerged {
        let own = || Unmerged { view: self.view(id), ty: self.graph.ty(id).clone() };
        self.unmerged.get(&id).cloned().unwrap_or_else(own)
    }

    /// Where to pick `picked` elements of `x` along `axis`: where they lie if they are few, and else in its view.
    pub(super) fn source(&self, x: Id, axis: usize, picked: usize) -> Unmerged {
        let ty = self.graph.ty(x);
        let pays = |source: &&Unmerged| {
            picked.saturating_mul(COPIES_PER_PICK) <= ty.count() && source.split(&ty.shape, axis).is_some()
        };
        let own = || Unmerged { view: self.view(x), ty: ty.clone() };
        self.unmerged.get(&x).filter(pays).cloned().unwrap_or_else(own)
    }

    /// A view of such a source in `shape`, and the checked positions along its `axis` that `indices` stand for.
    pub(super) fn positions(
        &mut self,
        source: &Unmerged,
        shape: &[usize],
        axis: usize,
        indices: Id,
        site: Site,
    ) -> (View, View) {
        let mut rest = self.index(indices, shape[axis], site);
        if source.ty.shape[..] == *shape {
            return (source.view.clone(), rest);
        }
        let Split { view, parts } = source.split(shape, axis).expect("it was chosen so, or is a dense copy");
        let ty = Type::new(Elem::I64, &self.graph.ty(indices).shape);
        let number = |pass: &mut Self, value: isize| pass.splat(Scalar::I64(value as i64), &ty);
        let mut offsets = number(self, 0);
        // From the innermost part, each unit of `rest` moves by its stride, less what the inner parts counted for it.
        let mut counted = 0;
        for (k, &(extent, stride)) in parts.iter().enumerate().rev() {
            let step = number(self, stride - counted);
            let term =
                self.calc_on(Calc::Binary(Binary::Mul), [rest.clone(), step].into_iter().collect(), &ty);
            offsets = self.calc_on(Calc::Binary(Binary::Add), [offsets, term].into_iter().collect(), &ty);
            if k > 0 {
                let divisor = number(self, extent as isize);
                rest = self.calc_on(Calc::Divide(site), [rest, divisor].into_iter().collect(), &ty);
                counted = stride * extent as isize;
            }
        }
        (view, offsets)
    }
}
