//! Reading views, writing them, and the copies that some readers need.

use gradlift_trace::graph::{Binary, Elem, Scalar, Shape, Type};

use super::Lowering;
use super::flow::{Indexed, Kind, Val, View};
use super::views::{Order, extents, strides_in};
use crate::loops::{Calc, Mode, dense_strides, points};

/// A strided operand that a nest would read this many times over is made dense first.
const REREADS: usize = 8;

impl Lowering<'_> {
    /// The order in which to loop over `axes`: that of the operand which they all move, best a computed one.
    pub(super) fn order(&self, shape: &[usize], axes: Order, operands: &[View]) -> Order {
        let full = operands
            .iter()
            .map(|view| (view.layout(shape), view))
            .filter(|(order, _)| order.len() == axes.len());
        let rank = |view: &View| match self.flow[view.source].kind {
            Kind::Calc(..) | Kind::Load(_) => 0,
            Kind::Given { .. } => 2,
            _ => 1,
        };
        full.min_by_key(|(_, view)| rank(view)).map_or(axes, |(order, _)| order)
    }

    /// The value that a nest over `shape` uses for this view.
    pub(super) fn operand(&mut self, view: &View, shape: &[usize]) -> Val {
        let source = view.source;
        if self.flow.is_scalar(source) {
            return source;
        }
        let aligned = view.offset == 0 && view.shift.is_none() && view.is_dense(shape);
        if aligned && self.flow.is_nested(source) && self.flow.shape(source) == shape {
            return source;
        }
        let moving: Order = (0..shape.len()).filter(|&axis| view.strides[axis] != 0).collect();
        if self.flow.is_iota(source) {
            if moving.is_empty() {
                let offset = self.constant(Scalar::I64(view.offset as i64));
                return view.shift.map_or(offset, |shift| self.offset(Binary::Add, shift, offset));
            }
        } else if view.strides.last().is_some_and(|&stride| stride != 0 && stride != 1) {
            let still = (0..shape.len()).filter(|&axis| view.strides[axis] == 0);
            if still.fold(1, |count: usize, axis| count.saturating_mul(shape[axis])) >= REREADS {
                let ty = Type { elem: self.flow[source].elem, shape: extents(shape, &moving) };
                let compact = self.shared_copy(view.along(&moving), &ty).source;
                return self.load(View::new(compact, strides_in(shape, &moving)), shape);
            }
        }
        if moving.is_empty() { self.load(view.along(&[]), &[]) } else { self.load(view.clone(), shape) }
    }

    fn load(&mut self, view: View, shape: &[usize]) -> Val {
        let elem = self.flow[view.source].elem;
        let load = self.loads.entry((view, Shape::from_slice(shape)));
        *load.or_insert_with_key(|(view, _)| {
            self.flow.push(Kind::Load(Box::new(view.clone().into())), elem, shape)
        })
    }

    /// Integer arithmetic on scalar offsets, shared among the views that need it.
    pub(super) fn offset(&mut self, op: Binary, a: Val, b: Val) -> Val {
        let kind = Kind::Calc(Calc::Binary(op), [a, b].into_iter().collect());
        *self.offsets.entry((op, a, b)).or_insert_with(|| self.flow.push(kind, Elem::I64, &[]))
    }

    /// The statement that stores `value` to `target`, both over `shape`.
    pub(super) fn write(&mut self, target: Indexed, value: &View, shape: &[usize], mode: Mode) -> Val {
        let axes = (0..shape.len()).filter(|&axis| shape[axis] > 1).collect();
        let order = self.order(shape, axes, std::slice::from_ref(value));
        let shape = extents(shape, &order);
        let index = target.index.map(|(index, stride)| (index.along(&order), stride));
        let target = Box::new(Indexed { view: target.view.along(&order), index });
        let value = self.operand(&value.along(&order), &shape);
        self.flow.push(Kind::Write { target, value, mode }, self.flow[value].elem, &shape)
    }

    /// `target` after these writes to it.
    pub(super) fn join(&mut self, target: View, writes: impl IntoIterator<Item = Val>) -> View {
        let (elem, shape) =
            (self.flow[target.source].elem, Shape::from_slice(self.flow.shape(target.source)));
        let vals = std::iter::once(target.source).chain(writes).collect();
        View { source: self.flow.push(Kind::Join(vals), elem, &shape), ..target }
    }

    /// A new dense array with the view's elements, made once the values in `after` are ready.
    pub(super) fn copy(&mut self, view: &View, ty: &Type, after: Vec<Val>) -> View {
        let target = self.dense(Kind::Alloc(after), ty);
        let write = self.write(target.clone().into(), view, &ty.shape, Mode::Set);
        self.join(target, [write])
    }

    /// A dense array with the view's elements, for reading only.
    pub(super) fn shared_copy(&mut self, view: View, ty: &Type) -> View {
        let key = (view, ty.shape.clone());
        if let Some(copy) = self.copies.get(&key) {
            return copy.clone();
        }
        let copy = self.copy(&key.0, ty, Vec::new());
        self.copies.insert(key, copy.clone());
        copy
    }

    fn has_address(&self, val: Val) -> bool {
        !self.flow.is_scalar(val) && !self.flow.is_iota(val)
    }

    /// The view, or a copy if it has no address.
    pub(super) fn in_memory(&mut self, view: View, ty: &Type) -> View {
        if self.has_address(view.source) { view } else { self.shared_copy(view, ty) }
    }

    /// The view, or a copy if it is not dense memory.
    pub(super) fn contiguous(&mut self, view: View, ty: &Type) -> View {
        if self.has_address(view.source) && view.is_dense(&ty.shape) {
            return View { strides: dense_strides(&ty.shape), ..view };
        }
        self.shared_copy(view, ty)
    }

    /// Whether the region may change the value's memory.
    pub(super) fn is_owned(&self, val: Val) -> bool {
        !self.flow.is_scalar(val)
            && !matches!(self.flow[val].kind, Kind::Given { owned: false, .. } | Kind::After(_))
    }

    /// Whether the view is all of an array that the region owns, in row-major order.
    pub(super) fn is_whole(&self, view: &View, shape: &[usize]) -> bool {
        let covers = self.is_owned(view.source) && self.flow.count(view.source) == points(shape);
        covers && view.offset == 0 && view.shift.is_none() && view.is_dense(shape)
    }

    /// A dense array with the view's elements that may be changed.
    pub(super) fn claim(&mut self, view: View, ty: &Type) -> View {
        let whole = if self.is_whole(&view, &ty.shape) { view } else { self.copy(&view, ty, Vec::new()) };
        self.dense(Kind::Claim(whole.source), ty)
    }

    /// As `claim`, but an array that is whole with its axes in another order keeps that order.
    pub(super) fn claim_in_any_order(&mut self, view: View, ty: &Type) -> View {
        let order = view.layout(&ty.shape);
        let stored = Type { elem: ty.elem, shape: extents(&ty.shape, &order) };
        if stored.count() != ty.count() || !self.is_whole(&view.along(&order), &stored.shape) {
            return self.claim(view, ty);
        }
        View { source: self.claim(view.along(&order), &stored).source, ..view }
    }
}
