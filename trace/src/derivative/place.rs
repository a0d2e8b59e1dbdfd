//! The part of a tensor that a slice, gather, update or scatter touches.

use super::masked::is_even_along;
use crate::graph::{Axes, Binary, Builder, Combine, Id, Reduction, Scalar, Shape, Window};

/// A part of a tensor.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Place {
    Window(Window),
    Rows { axis: usize, indices: Id },
}

impl Place {
    /// The part of `whole`, which has this shape.
    pub fn read(&self, b: &mut Builder, whole: Id, shape: &[usize]) -> Id {
        match self {
            Place::Window(window) => b.slice(whole, window, shape),
            Place::Rows { axis, indices } => b.gather(whole, *indices, *axis),
        }
    }

    pub fn write(&self, b: &mut Builder, whole: Id, part: Id, combine: Combine) -> Id {
        match self {
            Place::Window(window) => b.update(whole, part, window, combine),
            Place::Rows { axis, indices } => b.scatter(whole, *indices, part, *axis, combine),
        }
    }

    /// Whether it may name an element more than once.
    pub fn may_repeat(&self, b: &Builder) -> bool {
        matches!(self, Place::Rows { indices, .. } if b.shape(*indices)[0] > 1)
    }

    /// The mask `whole`, holding also where `part` does. It is changed in place, at the cost of the part.
    pub fn mark(&self, b: &mut Builder, mut whole: Id, mut part: Id) -> Id {
        if b.uniform(whole) == Some(Scalar::Bool(true)) || b.ty(part).count() == 0 {
            return whole;
        }
        let Place::Rows { axis, indices } = *self else { return self.mark_once(b, whole, part) };
        // One truth value serves for a row that stands or falls as one.
        let shape = b.ty(whole).shape.clone();
        for k in (0..shape.len()).filter(|&k| k != axis) {
            if is_even_along(b, whole, k) && is_even_along(b, part, k) {
                [whole, part] = [whole, part].map(|mask| b.narrow(mask, k, 0, 1));
            }
        }
        let marked = match is_even_along(b, part, axis) {
            true => self.mark_once(b, whole, part),
            false => mark_repeated(b, whole, part, axis, indices),
        };
        b.broadcast(marked, &shape)
    }

    /// [`Place::mark`], where all that goes to one element is alike.
    fn mark_once(&self, b: &mut Builder, whole: Id, part: Id) -> Id {
        let before = self.read(b, whole, &b.ty(part).shape.clone());
        let after = b.binary(Binary::Or, before, part);
        self.write(b, whole, after, Combine::Set)
    }
}

/// [`Place::mark`] for any rows. The last write to an element wins, so each element that does not hold is sent to
/// the place of one that does.
fn mark_repeated(b: &mut Builder, whole: Id, part: Id, axis: usize, indices: Id) -> Id {
    let (ty, count) = (b.ty(whole).clone(), b.ty(part).count());
    let positions = positions(b, &ty.shape, axis, indices);
    let [positions, part] = [positions, part].map(|x| b.reshape(x, &[count]));
    let start = b.fill_like(positions, 0.0);
    let held = b.select(part, positions, start);
    let [spare, any] = [held, part].map(|x| b.reduce(Reduction::Max, x, Axes(1)));
    let flat = b.reshape(whole, &[ty.count()]);
    // If none holds, the first element is written back as it was.
    let before = b.gather(flat, spare, 0);
    let after = b.binary(Binary::Or, before, any);
    let [spare, after] = [spare, after].map(|x| b.broadcast(x, &[count]));
    let targets = b.select(part, positions, spare);
    let marked = b.scatter(flat, targets, after, 0, Combine::Set);
    b.reshape(marked, &ty.shape)
}

/// The row-major position in a tensor of this shape of each element that a gather reads.
fn positions(b: &mut Builder, shape: &[usize], axis: usize, indices: Id) -> Id {
    let (outer, inner): (usize, usize) = (shape[..axis].iter().product(), shape[axis + 1..].iter().product());
    let picked = [outer, b.shape(indices)[0], inner];
    let coordinates = [(b.iota(outer), shape[axis] * inner), (indices, inner), (b.iota(inner), 1)];
    let mut total = b.constant(Scalar::I64(0), &picked);
    for (k, (coordinate, stride)) in coordinates.into_iter().enumerate() {
        let stride = b.constant(Scalar::I64(stride as i64), &[picked[k]]);
        let offsets = b.binary(Binary::Mul, coordinate, stride);
        let offsets = b.reshape(offsets, &[0, 1, 2].map(|j| if j == k { picked[k] } else { 1 }));
        let offsets = b.broadcast(offsets, &picked);
        total = b.binary(Binary::Add, total, offsets);
    }
    total
}

/// Which of the rows, of this shape, that are written at `indices` of an axis of `len` are not overwritten.
pub(super) fn last_writes(b: &mut Builder, indices: Id, len: usize, axis: usize, shape: &[usize]) -> Id {
    let count = shape[axis];
    let order = b.iota(count);
    // A step that writes a few rows of a long array must not make a table of them all.
    let last = if count.saturating_mul(count) < len {
        let [theirs, writers] = [indices, order].map(|line| b.broadcast(line, &[count, count]));
        let (ours, nobody) = (b.transpose(theirs), b.fill_like(writers, 0.0));
        let same = b.binary(Binary::Eq, ours, theirs);
        let writers = b.select(same, writers, nobody);
        let last = b.reduce(Reduction::Max, writers, Axes(2));
        b.reshape(last, &[count])
    } else {
        let nobody = b.constant(Scalar::I64(0), &[len]);
        let writers = b.scatter(nobody, indices, order, 0, Combine::Set);
        b.gather(writers, indices, 0)
    };
    let kept = b.binary(Binary::Eq, last, order);
    let along: Shape = (0..shape.len()).map(|k| if k == axis { count } else { 1 }).collect();
    let kept = b.reshape(kept, &along);
    b.broadcast(kept, shape)
}
