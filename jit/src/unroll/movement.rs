//! Movement ops on pieces. Along a cut axis they only choose among nodes, and so cost nothing at run time.

use gradlift_trace::graph::{Binary, Combine, Id, Op, Shape, Span, Type, Window};

use super::pieces::{
    Cut, Pieces, REDONE, axes_of, axes_where, kept_axis, kept_shape, like_first, part, piece_count, reshape,
    with_shape,
};
use super::{STACKED_AXIS, Unroller};

/// The index in the whole of element `i` of a span.
fn position(span: Span, i: usize) -> usize {
    span.start.wrapping_add_signed(span.step * i as isize)
}

/// The element of a span of this extent that lies at `index` of the whole.
fn element_at(span: Span, extent: usize, index: usize) -> Option<usize> {
    let distance = index as isize - span.start as isize;
    let i = usize::try_from(distance / span.step).ok()?;
    (distance % span.step == 0 && i < extent).then_some(i)
}

fn kept_window(window: &[Span], cut: Cut) -> Window {
    axes_of(!cut, window.len()).map(|axis| window[axis]).collect()
}

impl Unroller<'_> {
    /// The elements of an old node, in the shape in which they are cut most finely.
    pub(super) fn unmerged(&self, id: Id) -> Pieces {
        self.unmerged.get(&id).cloned().unwrap_or_else(|| self.get(id))
    }

    /// These elements as the value of the old node `id`.
    pub(super) fn reshape(&mut self, id: Id, old: Pieces) -> Pieces {
        let shape = &self.graph.ty(id).shape[..];
        let mut cuts = [&old.shape[..], shape].map(|shape| axes_where(shape, |extent| extent == 1));
        let mut sides =
            [&old.shape[..], shape].map(|shape| shape.iter().enumerate().filter(|(_, n)| **n > 1));
        // Runs of old and new axes with equal products correspond. A run stays cut only if all of it was.
        let (mut products, mut runs) = ([1, 1], [0, 0]);
        loop {
            let side = usize::from(products[1] < products[0]);
            let Some((axis, extent)) = sides[side].next() else { break };
            products[side] *= extent;
            runs[side] |= 1 << axis;
            if products[0] == products[1] {
                if runs[0] & !old.cut == 0 {
                    cuts = [cuts[0] | runs[0], cuts[1] | runs[1]];
                }
                runs = [0, 0];
            }
        }
        let piece = kept_shape(shape, cuts[1]);
        let ids = old.recut(&mut self.builder, cuts[0]).ids;
        if ids.len() < old.ids.len() {
            self.unmerged.insert(id, old);
        }
        let ids = ids.into_iter().map(|id| reshape(&mut self.builder, id, &piece)).collect();
        Pieces { shape: shape.into(), cut: cuts[1], ids }
    }

    pub(super) fn permute(&mut self, x: Id, order: &[usize], shape: &[usize]) -> Pieces {
        let old = self.get(x);
        let cut = order.iter().enumerate().fold(0, |cut, (axis, &from)| cut | (old.cut >> from & 1) << axis);
        let inner: Vec<usize> =
            axes_of(!cut, shape.len()).map(|axis| kept_axis(old.cut, order[axis])).collect();
        let piece = kept_shape(shape, cut);
        Pieces::build(shape, cut, |corner| {
            let mut index = corner.clone();
            order.iter().zip(corner).for_each(|(&from, i)| index[from] = i);
            match old.at(&index) {
                id if inner.is_sorted() => id,
                id => with_shape(&mut self.builder, Op::Permute(inner[..].into()), &[id], &piece),
            }
        })
    }

    pub(super) fn broadcast(&mut self, x: Id, shape: &[usize]) -> Pieces {
        let old = self.get(x);
        let stretched = (0..shape.len()).fold(0, |set, k| set | u64::from(old.shape[k] != shape[k]) << k);
        let cut = self.choose_sparse(shape, old.cut & !stretched, |this| this.density(&old));
        let old = old.recut(&mut self.builder, cut);
        let piece = kept_shape(shape, cut);
        Pieces::build(shape, cut, |mut corner| {
            axes_of(stretched, shape.len()).for_each(|axis| corner[axis] = 0);
            match old.at(&corner) {
                id if stretched & !cut == 0 => id,
                id => with_shape(&mut self.builder, Op::Broadcast, &[id], &piece),
            }
        })
    }

    pub(super) fn slice(&mut self, x: Id, window: &[Span], shape: &[usize]) -> Pieces {
        let old = self.get(x);
        let (inner, piece) = (kept_window(window, old.cut), kept_shape(shape, old.cut));
        let picked = axes_where(shape, |extent| extent == 1) & !old.cut;
        let is_column = (2..=STACKED_AXIS).contains(&piece_count(&old.shape, picked))
            && piece_count(&piece, !0) > STACKED_AXIS;
        Pieces::build(shape, old.cut, |corner| {
            let index: Shape = window.iter().zip(corner).map(|(&span, i)| position(span, i)).collect();
            match old.at(&index) {
                id if inner.is_empty() => id,
                id => {
                    part(&mut self.builder, id, (&inner, &piece), &piece, if is_column { REDONE } else { 0 })
                }
            }
        })
    }

    pub(super) fn concat(&mut self, args: &[Id], axis: usize, shape: &[usize]) -> Pieces {
        let parts: Vec<Pieces> =
            args.iter().map(|&id| self.get(id)).filter(|part| part.shape[axis] > 0).collect();
        let along = 1 << axis;
        let stacked = parts.iter().all(|part| (part.cut | self.natural(&part.shape)) & along != 0);
        let along = if stacked && shape[axis] <= STACKED_AXIS { along } else { 0 };
        let inherited = parts.iter().fold(along, |cut, part| cut | part.cut & !(1 << axis));
        let share =
            |this: &Self, part: &Pieces| this.density(part) * part.shape[axis] as f64 / shape[axis] as f64;
        let cut =
            self.choose_sparse(shape, inherited, |this| parts.iter().map(|part| share(this, part)).sum());
        let parts: Vec<Pieces> = parts.iter().map(|part| part.recut(&mut self.builder, cut)).collect();
        if cut >> axis & 1 == 1 {
            let places: Vec<_> =
                parts.iter().flat_map(|part| (0..part.shape[axis]).map(move |i| (part, i))).collect();
            return Pieces::build(shape, cut, |mut corner| {
                let (part, i) = places[corner[axis]];
                corner[axis] = i;
                part.at(&corner)
            });
        }
        let piece = kept_shape(shape, cut);
        Pieces::build(shape, cut, |corner| {
            let ids: Vec<Id> = parts.iter().map(|part| part.at(&corner)).collect();
            with_shape(&mut self.builder, Op::Concat(kept_axis(cut, axis)), &ids, &piece)
        })
    }

    pub(super) fn update(&mut self, base: Id, patch: Id, window: &[Span], combine: Combine) -> Pieces {
        let (base, patch) = (self.get(base), self.get(patch));
        if patch.shape.contains(&0) {
            return base;
        }
        // Cutting a base that has contents would copy it, where the update may cost only what it touches.
        let blank = base.ids.iter().all(|&id| matches!(self.builder.node(id).op, Op::Zero | Op::Const(_)));
        let short = axes_where(&base.shape, |extent| extent <= STACKED_AXIS);
        let wanted = base.cut | (patch.cut | self.natural(&patch.shape)) & short;
        let cut = match blank || self.is_small(&base.shape) {
            true => self.choose(&base.shape, [wanted].into_iter()),
            false => base.cut,
        };
        let (base, patch) = (base.recut(&mut self.builder, cut), patch.recut(&mut self.builder, cut));
        let inner = kept_window(window, cut);
        Pieces::build(&base.shape, cut, |mut corner| {
            let old = base.at(&corner);
            for axis in axes_of(cut, window.len()) {
                match element_at(window[axis], patch.shape[axis], corner[axis]) {
                    Some(i) => corner[axis] = i,
                    None => return old,
                }
            }
            self.update_piece(old, patch.at(&corner), &inner, combine)
        })
    }

    fn update_piece(&mut self, base: Id, patch: Id, window: &Window, combine: Combine) -> Id {
        let (whole, part) = (self.builder.ty(base).clone(), self.builder.ty(patch).shape.clone());
        let mut partial = (0..part.len()).filter(|&axis| part[axis] != whole.shape[axis]);
        let forward = window.iter().all(|span| span.step == 1);
        let blank = self.builder.node(base).op.clone();
        let replaces = matches!((&blank, combine), (Op::Zero, _) | (Op::Const(_), Combine::Set));
        match (partial.next(), partial.next()) {
            (None, _) if forward && combine == Combine::Set => patch,
            (None, _) if forward => like_first(&mut self.builder, Op::Binary(Binary::Add), &[base, patch]),
            // Padding along one axis writes each element once.
            (Some(axis), None) if forward && replaces && self.builder.node(patch).op != Op::Zero => {
                let before = window[axis].start;
                let mut margin = |extent| {
                    let mut ty = whole.clone();
                    ty.shape[axis] = extent;
                    (extent > 0).then(|| self.builder.add(blank.clone(), &[], ty))
                };
                let parts = [margin(before), Some(patch), margin(whole.shape[axis] - before - part[axis])];
                let parts: Vec<Id> = parts.into_iter().flatten().collect();
                self.builder.add(Op::Concat(axis), &parts, whole)
            }
            _ => self.builder.add(Op::Update(window.clone(), combine), &[base, patch], whole),
        }
    }

    pub(super) fn gather(&mut self, x: Id, indices: Id, axis: usize, ty: &Type) -> Pieces {
        let (x, indices) = (self.get(x), self.get(indices));
        if x.shape[axis] == 0 {
            // No index is valid, so the check before this has failed.
            return self.zeros(ty);
        }
        // Short rows are gathered part by part, straight into the loop that reads them.
        let short = if ty.shape[axis] > STACKED_AXIS { self.natural(&ty.shape) } else { 0 };
        let others = (x.cut | short) & !(1 << axis);
        let each = indices.cut == 1 && self.allows(&ty.shape, others | 1 << axis);
        let cut = others | u64::from(each) << axis;
        let (x, indices) =
            (x.recut(&mut self.builder, others), indices.recut(&mut self.builder, each.into()));
        let (op, piece) = (Op::Gather(kept_axis(others, axis)), kept_shape(&ty.shape, cut));
        let count = if each { 1 } else { ty.shape[axis] };
        let mut gathered = kept_shape(&ty.shape, others);
        gathered[kept_axis(others, axis)] = count;
        Pieces::build(&ty.shape, cut, |corner| {
            let index = reshape(&mut self.builder, indices.at(&[corner[axis]]), &[count]);
            let rows = with_shape(&mut self.builder, op.clone(), &[x.at(&corner), index], &gathered);
            reshape(&mut self.builder, rows, &piece)
        })
    }

    pub(super) fn scatter(&mut self, args: &[Id], axis: usize, combine: Combine) -> Pieces {
        let (base, rows) = (self.get(args[0]), self.get(args[2]));
        if base.shape.contains(&0) || rows.shape[axis] == 0 {
            return base;
        }
        let cut = base.cut & !(1 << axis);
        let (base, rows) = (base.recut(&mut self.builder, cut), rows.recut(&mut self.builder, cut));
        let indices = self.cut(args[1], 0).ids[0];
        let op = Op::Scatter(kept_axis(cut, axis), combine);
        Pieces::build(&base.shape, cut, |corner| {
            like_first(&mut self.builder, op.clone(), &[base.at(&corner), indices, rows.at(&corner)])
        })
    }
}
