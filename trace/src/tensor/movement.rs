//! Operations that move elements and compute nothing.

use gradlift_runtime::Result;

use super::dims::{axes_of, axis_of, broadcast_shapes, new_axis_of, shape_of, without};
use super::operand::check_same_precision;
use super::{Int, Ints, Tensor};
use crate::graph::{Combine, Shape, Span, Type};
use crate::record::{TensorType, Value, check_size, compose, op, pinned, refuse, reported};

/// The tensors joined along an axis that they have.
#[doc(alias = "concatenate", alias = "cat")]
#[track_caller]
pub fn concat(parts: impl AsRef<[Tensor]>, axis: impl Int) -> Tensor {
    let parts = parts.as_ref();
    op(|trace| {
        let Some(&first) = parts.first() else { refuse!(Shape, "cannot concatenate an empty list") };
        let first = trace.type_of(first)?;
        let axis = axis_of(axis, &first)?;
        let mut joined = first.shape.clone();
        for &part in &parts[1..] {
            let ty = trace.type_of(part)?;
            check_same_precision("concatenate", &first, &ty)?;
            if ty.rank() != first.rank() || (0..ty.rank()).any(|k| k != axis && ty.shape[k] != joined[k]) {
                refuse!(
                    Shape,
                    "cannot concatenate {first} and {ty} along axis {axis}: the other axes differ"
                );
            }
            joined[axis] = joined[axis].saturating_add(ty.shape[axis]);
        }
        check_size(&joined, 1)?;
        let values = parts.iter().map(|&part| trace.value(part)).collect::<Result<Vec<_>>>()?;
        let re: Vec<_> = values.iter().map(|value| value.re).collect();
        let im: Option<Vec<_>> = (values.iter().any(|value| value.im.is_some()))
            .then(|| values.iter().map(|&value| trace.imaginary(value)).collect());
        let b = trace.builder();
        Ok(Value { re: b.concat(&re, axis), im: im.map(|im| b.concat(&im, axis)) })
    })
}

/// Tensors of one shape, joined along a new axis.
#[track_caller]
pub fn stack(parts: impl AsRef<[Tensor]>, axis: impl Int) -> Tensor {
    let parts = parts.as_ref();
    compose(|| {
        let Some(first) = parts.first() else { refuse!(Shape, "cannot stack an empty list") };
        let first = first.ty()?;
        let axis = new_axis_of(axis, &first)?;
        let mut shape = first.shape.clone();
        shape.insert(axis, 1);
        let lifted = |part: &Tensor| {
            let ty = part.ty()?;
            check_same_precision("stack", &first, &ty)?;
            if ty.shape != first.shape {
                refuse!(Shape, "cannot stack {first} and {ty}: the shapes differ");
            }
            Ok(part.reshaped(&shape))
        };
        Ok(concat(parts.iter().map(lifted).collect::<Result<Vec<_>>>()?, axis))
    })
}

/// Shapes and the order of elements.
impl Tensor {
    /// The same elements, in row-major order, in another shape. One extent may be -1, for whatever is left.
    #[track_caller]
    pub fn reshape(self, shape: impl Ints) -> Tensor {
        compose(|| {
            let (ty, asked) = (self.ty()?, shape.list());
            let mut extents = asked.clone();
            let open = extents.iter().position(|&extent| extent == -1).inspect(|&axis| extents[axis] = 1);
            let mut shape = shape_of(&&extents[..])?;
            let known: usize = shape.iter().product();
            match open {
                Some(axis) if known > 0 && ty.count() % known == 0 => shape[axis] = ty.count() / known,
                None if known == ty.count() => {}
                _ => refuse!(Shape, "cannot reshape {ty} to {asked:?}: it has {} elements", ty.count()),
            }
            Ok(self.reshaped(&shape))
        })
    }

    /// The elements as a vector, in row-major order.
    #[doc(alias = "ravel")]
    #[track_caller]
    pub fn flatten(self) -> Tensor {
        compose(|| Ok(self.reshaped(&[self.ty()?.count()])))
    }

    /// The tensor whose axis `k` is axis `order[k]` of this one.
    #[track_caller]
    pub fn permute(self, order: impl Ints) -> Tensor {
        compose(|| {
            let (ty, order) = (self.ty()?, order.list());
            let axes = order.iter().map(|&axis| axis_of(axis, &ty)).collect::<Result<Shape>>()?;
            if axes.len() != ty.rank() || !(0..ty.rank()).all(|axis| axes.contains(&axis)) {
                refuse!(Shape, "cannot permute {ty} by {order:?}: name each axis exactly once");
            }
            Ok(self.permuted(&axes))
        })
    }

    /// The axes in reverse order.
    #[track_caller]
    pub fn transpose(self) -> Tensor {
        compose(|| Ok(self.permuted(&(0..self.ty()?.rank()).rev().collect::<Shape>())))
    }

    /// The last two axes exchanged: the transpose of each matrix of a batch. A vector stays as it is.
    #[track_caller]
    pub fn t(self) -> Tensor {
        self.partwise(|b, x| if b.shape(x).len() < 2 { x } else { b.transpose(x) })
    }

    /// The tensor stretched to `shape`, as broadcasting would.
    #[doc(alias = "expand")]
    #[track_caller]
    pub fn broadcast_to(self, shape: impl Ints) -> Tensor {
        compose(|| {
            let (ty, shape) = (self.ty()?, shape_of(&shape)?);
            if broadcast_shapes(&ty.shape, &shape).as_ref() != Some(&shape) {
                refuse!(Shape, "cannot broadcast {ty} to {shape:?}");
            }
            Ok(self.partwise(|b, x| b.broadcast(x, &shape)))
        })
    }

    /// The tensor without these axes, which have extent 1.
    #[track_caller]
    pub fn squeeze(self, axes: impl Ints) -> Tensor {
        compose(|| {
            let ty = self.ty()?;
            let axes = axes_of(&axes, &ty)?;
            if let Some(axis) = (0..ty.rank()).find(|&axis| axes.contains(axis) && ty.shape[axis] != 1) {
                refuse!(Shape, "cannot squeeze axis {axis} of {ty}: its extent is not 1");
            }
            Ok(self.reshaped(&without(&ty.shape, axes)))
        })
    }

    /// The tensor with a new axis of extent 1 at this place.
    #[doc(alias = "expand_dims")]
    #[track_caller]
    pub fn unsqueeze(self, axis: impl Int) -> Tensor {
        compose(|| {
            let mut ty = self.ty()?;
            ty.shape.insert(new_axis_of(axis, &ty)?, 1);
            Ok(self.reshaped(&ty.shape))
        })
    }

    /// The elements in reverse order along these axes.
    #[track_caller]
    pub fn flip(self, axes: impl Ints) -> Tensor {
        compose(|| {
            let ty = self.ty()?;
            let axes = axes_of(&axes, &ty)?;
            let flipped = (0..ty.rank()).filter(|&axis| axes.contains(axis));
            Ok(flipped.fold(self, |x, axis| x.partwise(|b, x| b.flip(x, axis))))
        })
    }

    /// Consecutive pieces with these sizes, which add up to the extent of the axis.
    #[track_caller]
    pub fn split(self, sizes: impl Ints, axis: impl Int) -> Vec<Tensor> {
        let sizes = sizes.list();
        let pieces = || {
            let ty = self.ty()?;
            let axis = axis_of(axis, &ty)?;
            let total = sizes.iter().try_fold(0usize, |sum, &size| sum.checked_add(size.try_into().ok()?));
            if total != Some(ty.shape[axis]) {
                refuse!(
                    Shape,
                    "cannot split axis {axis} of {ty} into {sizes:?}: the sizes must add up to it"
                );
            }
            let mut end = 0;
            let piece = |&size: &i64| {
                end += size as usize;
                self.narrow(axis, end - size as usize, size as usize)
            };
            Ok(sizes.iter().map(piece).collect())
        };
        pinned(|_| reported(pieces()).unwrap_or_else(|| vec![Tensor::POISONED; sizes.len()]))
    }

    /// Each row along an axis, without that axis: the inverse of [`stack`].
    #[track_caller]
    pub fn unstack(self, axis: impl Int) -> Vec<Tensor> {
        let rows = || {
            let mut ty = self.ty()?;
            let axis = axis_of(axis, &ty)?;
            let extent = ty.shape.remove(axis);
            let row = |k| Some(self.narrow(axis, k, 1).reshaped(&ty.shape)).filter(|row| row.ty().is_ok());
            Ok((0..extent).map_while(row).collect())
        };
        pinned(|_| reported(rows()).unwrap_or_default())
    }

    /// The `N` rows of a tensor whose first axis has that extent: `let [x, y, z] = point.unpack();`.
    #[track_caller]
    pub fn unpack<const N: usize>(self) -> [Tensor; N] {
        let fits = self.ty().and_then(|ty| {
            if ty.shape.first() != Some(&N) {
                refuse!(Shape, "cannot unpack {ty} into {N} rows");
            }
            Ok(())
        });
        let rows = if reported(fits).is_some() { self.unstack(0) } else { Vec::new() };
        rows.try_into().unwrap_or([Tensor::POISONED; N])
    }

    /// The tensor with `[before, after]` zeros added along each axis.
    #[track_caller]
    pub fn pad(self, widths: impl AsRef<[[usize; 2]]>) -> Tensor {
        let widths = widths.as_ref();
        compose(|| {
            let ty = self.ty()?;
            if widths.len() != ty.rank() {
                refuse!(Shape, "cannot pad {ty} by {widths:?}: give [before, after] for each axis");
            }
            let grown = |(extent, [before, after]): (&usize, &[usize; 2])| {
                extent.saturating_add(*before).saturating_add(*after)
            };
            let shape: Shape = ty.shape.iter().zip(widths).map(grown).collect();
            check_size(&shape, 1)?;
            if shape == ty.shape {
                return Ok(self);
            }
            let window: Vec<Span> = widths.iter().map(|&[start, _]| Span { start, step: 1 }).collect();
            Ok(self.partwise(|b, x| {
                let zeros = b.fill(Type::new(b.elem(x), &shape), 0.0);
                if ty.count() == 0 { zeros } else { b.update(zeros, x, &window, Combine::Set) }
            }))
        })
    }
}

/// The same without checks, for operations that have made their own.
impl Tensor {
    pub(crate) fn reshaped(self, shape: &[usize]) -> Tensor {
        self.partwise(|b, x| if b.shape(x) == shape { x } else { b.reshape(x, shape) })
    }

    pub(super) fn permuted(self, order: &[usize]) -> Tensor {
        if order.is_sorted() { self } else { self.partwise(|b, x| b.permute(x, order)) }
    }

    pub(crate) fn narrow(self, axis: usize, start: usize, len: usize) -> Tensor {
        self.partwise(|b, x| b.narrow(x, axis, if len == 0 { 0 } else { start }, len))
    }

    /// The tensor with axis `from` at `to` and the others in their order.
    pub(crate) fn move_axis(self, from: usize, to: usize) -> Tensor {
        compose(|| {
            let TensorType { shape, .. } = self.ty()?;
            let mut order: Shape = (0..shape.len()).filter(|&axis| axis != from).collect();
            order.insert(to, from);
            Ok(self.permuted(&order))
        })
    }
}
