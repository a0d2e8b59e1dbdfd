//! The ops that compute or move data.

use gradlift_runtime::linalg::{Layout, Linalg, Plan};
use gradlift_trace::graph::{Axes, Binary, Combine, Elem, Func, Id, Op, Reduction, Scalar, Site, Span, Type};
use smallvec::SmallVec;

use super::Lowering;
use super::flow::{Indexed, Kind, Multiplication, Val, View};
use super::inlining::Inlining;
use super::merged::Unmerged;
use super::views::{Order, extents, strides_in};
use crate::loops::{Calc, Mode, Strides, dense_strides};

fn mode_of(combine: Combine) -> Mode {
    match combine {
        Combine::Set => Mode::Set,
        Combine::Add => Mode::Add,
    }
}

impl Lowering<'_> {
    /// The operands of an elementwise op over the axes that move any of them, and those axes.
    fn varying(&self, views: SmallVec<[View; 3]>, shape: &[usize]) -> (SmallVec<[View; 3]>, Order) {
        if shape.is_empty() {
            return (views, Order::new());
        }
        let moves = |&axis: &usize| shape[axis] > 1 && views.iter().any(|view| view.strides[axis] != 0);
        let order = self.order(shape, (0..shape.len()).filter(moves).collect(), &views);
        (views.iter().map(|view| view.along(&order)).collect(), order)
    }

    pub(super) fn calc(&mut self, calc: Calc, args: &[Id], ty: &Type) -> View {
        self.calc_on(calc, args.iter().map(|&arg| self.view(arg)).collect(), ty)
    }

    pub(super) fn calc_on(&mut self, calc: Calc, views: SmallVec<[View; 3]>, ty: &Type) -> View {
        let (views, order) = self.varying(views, &ty.shape);
        let shape = extents(&ty.shape, &order);
        let args = views.iter().map(|view| self.operand(view, &shape)).collect();
        let val = self.flow.push(Kind::Calc(calc, args), ty.elem, &shape);
        if calc.can_fail() {
            self.effects.push(val);
        }
        View::new(val, strides_in(&ty.shape, &order))
    }

    pub(super) fn math(&mut self, func: Func, args: &[Id], ty: &Type) -> View {
        let (views, order) = self.varying(args.iter().map(|&arg| self.view(arg)).collect(), &ty.shape);
        let domain = Type { elem: ty.elem, shape: extents(&ty.shape, &order) };
        let inlining = || self.inlining.get_or_init(|| Inlining::new(self.graph, self.program.target));
        if !order.is_empty() && inlining().inlines(func, ty.elem, domain.count()) {
            return self.calc(Calc::Math(func), args, ty);
        }
        let kind = match order[..] {
            [] => Kind::Call(func, views.iter().map(|view| self.operand(view, &[])).collect()),
            _ => Kind::Map(func, views.into_iter().map(|view| self.contiguous(view, &domain)).collect()),
        };
        View::new(self.flow.push(kind, ty.elem, &domain.shape), strides_in(&ty.shape, &order))
    }

    /// Indices into an axis, checked unless their range shows them to be valid.
    pub(super) fn index(&mut self, indices: Id, len: usize, site: Site) -> View {
        if self.range(indices).indexes(len) {
            return self.view(indices);
        }
        let ty = Type::new(Elem::I64, &self.graph.ty(indices).shape);
        self.calc(Calc::Index { len, site }, &[indices], &ty)
    }

    pub(super) fn reduce(&mut self, kind: Reduction, axes: Axes, x: Id) -> View {
        let (view, ty) = (self.view(x), self.graph.ty(x));
        let all = (0..ty.shape.len()).filter(|&axis| ty.shape[axis] > 1).collect();
        let mut kept = self.order(&ty.shape, all, std::slice::from_ref(&view));
        kept.retain(|axis| !axes.contains(*axis));
        let result = Type { elem: ty.elem, shape: extents(&ty.shape, &kept) };
        let target =
            View::new(self.dense(Kind::Alloc(Vec::new()), &result).source, strides_in(&ty.shape, &kept));
        let write = self.write(target.clone().into(), &view, &ty.shape, Mode::Reduce { kind, fresh: true });
        self.join(target, [write])
    }

    pub(super) fn matmul(&mut self, a: Id, b: Id, ty: &Type) -> View {
        let m = ty.shape.len() - 2;
        let k = self.graph.ty(a).shape[m + 1];
        let factors = [(a, m + 2), (b, m)].map(|(id, absent)| {
            let mut view = self.in_memory(self.view(id), self.graph.ty(id));
            view.strides.insert(absent, 0);
            view
        });
        self.dense(
            Kind::Product(Box::new(Multiplication { factors, terms: k, strides: dense_strides(&ty.shape) })),
            ty,
        )
    }

    pub(super) fn linalg(&mut self, kind: Linalg, args: &[Id], ty: &Type) -> View {
        let leading = ty.shape.len() - kind.rank();
        let batch = ty.shape[..leading].iter().product();
        let (args, operands) = args.iter().map(|&arg| self.problems(arg, leading, batch)).unzip();
        let plan = Plan { kind, single: ty.elem == Elem::F32, batch, operands };
        self.dense(Kind::Linalg(Box::new(plan), args), ty)
    }

    /// An operand as `batch` dense problems at equal distances. It is copied only if it does not lie so.
    fn problems(&mut self, arg: Id, leading: usize, batch: usize) -> (View, Layout) {
        let ty = self.graph.ty(arg);
        let shape = ty.shape[leading..].to_vec();
        if ty.count() == 0 {
            return (self.dense(Kind::Alloc(Vec::new()), ty).along(&[]), Layout { shape, stride: 0 });
        }
        let len = ty.count() / batch;
        let view = self.in_memory(self.view(arg), ty);
        match view.reshape(&ty.shape, &[batch, len]).filter(|flat| len == 1 || flat.strides[1] == 1) {
            Some(flat) => (flat.along(&[]), Layout { shape, stride: flat.strides[0] }),
            None => (self.shared_copy(view, ty).along(&[]), Layout { shape, stride: len as isize }),
        }
    }

    pub(super) fn concat(&mut self, parts: &[Id], axis: usize, ty: &Type) -> View {
        let whole = self.dense(Kind::Alloc(Vec::new()), ty);
        let mut next = whole.clone();
        let mut writes = Vec::new();
        for &part in parts {
            let shape = &self.graph.ty(part).shape;
            if shape[axis] > 0 {
                writes.push(self.write(next.clone().into(), &self.view(part), shape, Mode::Set));
                next.offset += next.strides[axis] * shape[axis] as isize;
            }
        }
        self.join(whole, writes)
    }

    pub(super) fn update(&mut self, base: Id, patch: Id, window: &[Span], combine: Combine) -> View {
        let whole = self.claim_in_any_order(self.view(base), self.graph.ty(base));
        let shape = &self.graph.ty(patch).shape;
        let write = self.write(whole.window(window).into(), &self.view(patch), shape, mode_of(combine));
        self.join(whole, [write])
    }

    /// `view` with this axis replaced by the positions that `indices` gives, which are `checked`.
    fn pick(&mut self, mut view: View, checked: View, indices: Id, axis: usize) -> Indexed {
        let ty = self.graph.ty(indices);
        let stride = std::mem::take(&mut view.strides[axis]);
        if stride == 0 {
            return view.into();
        }
        if ty.count() > 1 {
            let mut index = self.in_memory(checked, ty);
            let step = index.strides[0];
            index.strides = Strides::from_elem(0, view.strides.len());
            index.strides[axis] = step;
            return Indexed { view, index: Some((index, stride)) };
        }
        self.shifted(view, &checked, stride).into()
    }

    /// The view, moved by `stride` for each unit of a scalar.
    fn shifted(&mut self, mut view: View, units: &View, stride: isize) -> View {
        let mut shift = self.operand(&units.along(&[]), &[]);
        if stride != 1 {
            let stride = self.constant(Scalar::I64(stride as i64));
            shift = self.offset(Binary::Mul, shift, stride);
        }
        view.shift = Some(view.shift.map_or(shift, |old| self.offset(Binary::Add, old, shift)));
        view
    }

    /// The scalar that these indices count up from, if they do so and are sure to be below `len`.
    fn start_of_run(&self, indices: Id, len: usize) -> Option<Id> {
        let node = self.graph.node(indices);
        let (Op::Binary(Binary::Add), &[a, b]) = (&node.op, &node.args[..]) else { return None };
        let (start, _) =
            [(a, b), (b, a)].into_iter().find(|&(_, counts)| self.graph.node(counts).op == Op::Iota)?;
        let spread = self.graph.node(start);
        let start = (spread.op == Op::Broadcast).then(|| spread.args[0])?;
        (self.graph.ty(start).count() == 1 && self.range(indices).indexes(len)).then_some(start)
    }

    pub(super) fn gather(&mut self, x: Id, indices: Id, axis: usize, ty: &Type, site: Site) -> View {
        let (mut source, shape) = (self.source(x, axis, ty.count()), &self.graph.ty(x).shape);
        if ty.shape[axis] > 1 && (source.ty.shape != *shape || source.view.strides[axis] != 0) {
            source.view = self.in_memory(source.view, &source.ty);
        }
        if let Some(start) = self
            .start_of_run(indices, shape[axis])
            .filter(|_| source.ty.shape == *shape && ty.shape[axis] > 1)
        {
            let stride = source.view.strides[axis];
            return if stride == 0 {
                source.view
            } else {
                self.shifted(source.view, &self.view(start), stride)
            };
        }
        let (view, positions) = self.positions(&source, shape, axis, indices, site);
        let picked = self.pick(view, positions, indices, axis);
        let Some((index, stride)) = picked.index else { return picked.view };
        let order: Order = (0..ty.shape.len()).filter(|&axis| ty.shape[axis] > 1).collect();
        let from = Indexed { view: picked.view.along(&order), index: Some((index.along(&order), stride)) };
        let val = self.flow.push(Kind::Load(Box::new(from)), ty.elem, &extents(&ty.shape, &order));
        View::new(val, strides_in(&ty.shape, &order))
    }

    pub(super) fn scatter(&mut self, id: Id, axis: usize, combine: Combine, site: Site) -> View {
        let (args, shape) = (&self.graph.node(id).args, &self.graph.ty(id).shape);
        let rows = self.graph.ty(args[2]);
        let mut whole = self.source(args[0], axis, rows.count());
        whole.view = self.claim_in_any_order(whole.view, &whole.ty);
        let (view, positions) = self.positions(&whole, shape, axis, args[1], site);
        let target = self.pick(view, positions, args[1], axis);
        let write = self.write(target, &self.view(args[2]), &rows.shape, mode_of(combine));
        let view = self.join(whole.view, [write]);
        self.reshaped(id, Unmerged { view, ty: whole.ty })
    }

    pub(super) fn barrier(&mut self, args: &[Id], ty: &Type) -> View {
        let view = self.view(args[0]);
        let after: Vec<Val> = args[1..].iter().map(|&arg| self.view(arg).source).collect();
        if self.is_owned(view.source) {
            return self.copy(&view, ty, after);
        }
        let shape: &[usize] = if self.flow.is_scalar(view.source) { &[] } else { &[1] };
        let vals =
            std::iter::once(self.flow.unordered(view.source)).chain([view.source]).chain(after).collect();
        View { source: self.flow.push(Kind::After(vals), ty.elem, shape), ..view }
    }
}
