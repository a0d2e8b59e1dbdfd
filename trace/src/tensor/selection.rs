//! Reads and writes the elements that indices select, by NumPy's rules.
//!
//! The axes that are indexed by tensors or lists are merged into one, which a single gather or scatter handles.
//! What is left is a window.

use gradlift_runtime::{DType, Error, ErrorKind, Result};

use super::dims::{axis_of, broadcast_shapes, wrapped};
use super::index::Pick;
use super::make::{integer, iota};
use super::operand::{Term, check_same_precision};
use super::{Index, Indices, Int, Operand, Tensor, complex};
use crate::graph::{Combine, Shape, Span};
use crate::record::{TensorType, check_size, compose, constant, refuse};

/// Indexing. An index out of range is an error, at trace time or from the running kernel.
///
/// An element that is not read, or is overwritten, adds nothing to a derivative, even where it is NaN or infinite.
impl Tensor {
    /// The elements that `indices` select, as in NumPy.
    ///
    /// | NumPy | here |
    /// | --- | --- |
    /// | `x[-1]` | `x.at(-1)` |
    /// | `x[1:, 0]` | `x.at((1.., 0))` |
    /// | `x[::-2]` | `x.at(Index::slice(None, None, -2))` |
    /// | `x[[2, 0, 2]]` | `x.at([2, 0, 2])` |
    /// | `x[rows, columns]` | `x.at((rows, columns))`, with tensors of `i64` or of whole floats |
    #[doc(alias = "index", alias = "slice", alias = "gather")]
    #[track_caller]
    pub fn at(self, indices: impl Indices) -> Tensor {
        let indices = indices.indices();
        compose(|| Ok(Selection::new(&self.ty()?, indices)?.read(self)))
    }

    /// The elements that `indices` select along one axis.
    #[track_caller]
    pub fn take(self, indices: impl Into<Index>, axis: impl Int) -> Tensor {
        let indices = indices.into();
        compose(|| {
            let mut all = vec![Index::from(..); axis_of(axis, &self.ty()?)?];
            all.push(indices);
            Ok(self.at(all))
        })
    }

    /// The `len` elements along an axis from `start` on, a scalar that may be known only at run time.
    ///
    /// A negative start counts from the end. A slice that does not fit is an error: it is never clamped.
    #[track_caller]
    pub fn dynamic_slice(self, start: impl Operand, len: usize, axis: impl Int) -> Tensor {
        compose(|| {
            let ty = self.ty()?;
            let axis = axis_of(axis, &ty)?;
            let start = match start.term() {
                Term::Tensor(start) => start,
                number => integer(0).filled(number),
            };
            let (given, extent) = (start.ty()?, ty.shape[axis]);
            if given.rank() > 0 || given.dtype == DType::Bool || given.dtype.is_complex() {
                let kind = if given.rank() > 0 { ErrorKind::Shape } else { ErrorKind::Type };
                let message =
                    format!("the start of a slice must be a scalar i64 or whole float, not {given}");
                return Err(Error::new(kind, message));
            }
            if len > extent {
                refuse!(Shape, "cannot take {len} elements along axis {axis} of {ty}");
            }
            Ok(self.take(start.checked_index(extent) + iota(len), axis))
        })
    }

    /// The tensor with `values`, broadcast, in the places that `indices` select. Of repeated places, the last wins.
    #[track_caller]
    pub fn set(self, indices: impl Indices, values: impl Operand) -> Tensor {
        let indices = indices.indices();
        compose(|| self.write(indices, values.term(), Combine::Set))
    }

    /// The tensor with `values`, broadcast, added to the places that `indices` select. Repeated places add up.
    #[track_caller]
    pub fn scatter_add(self, indices: impl Indices, values: impl Operand) -> Tensor {
        let indices = indices.indices();
        compose(|| self.write(indices, values.term(), Combine::Add))
    }

    fn write(self, indices: Vec<Index>, values: Term, combine: Combine) -> Result<Tensor> {
        let ty = self.ty()?;
        if combine == Combine::Add && ty.dtype == DType::Bool {
            refuse!(Type, "cannot add to {ty}: cast it to i64 or f64");
        }
        let selection = Selection::new(&ty, indices)?;
        let values = match values {
            Term::Tensor(tensor) => tensor,
            number => super::zeros(()).cast(ty.dtype).filled(number),
        };
        let given = values.ty()?;
        check_same_precision("combine", &ty, &given)?;
        if broadcast_shapes(&given.shape, &selection.result).as_ref() != Some(&selection.result) {
            refuse!(Shape, "cannot write {given} to a part of {ty} with the shape {:?}", selection.result);
        }
        let values = values.broadcast_to(&selection.result[..]);
        let part = |of: fn(Tensor) -> Tensor| selection.write(of(self), of(values), combine);
        let real = part(Tensor::real);
        Ok(if self.is_complex() || values.is_complex() { complex(real, part(Tensor::imag)) } else { real })
    }

    /// Whole numbers in `-len..len` as `i64` in `0..len`.
    pub(crate) fn checked_index(self, len: usize) -> Tensor {
        self.partwise(|b, indices| b.index(indices, len))
    }
}

/// Where some indices lead in a tensor of a given shape.
struct Selection {
    /// The axes that tensors index, if there are any.
    gather: Option<Gather>,
    /// The window of the gathered tensor, and its extents.
    window: Vec<Span>,
    extents: Shape,
    result: Shape,
}

struct Gather {
    /// An order of the axes in which those that tensors index are neighbours.
    order: Shape,
    /// The shape in that order with those axes merged, and the merged axis.
    merged: Shape,
    axis: usize,
    /// The positions along the merged axis.
    positions: Tensor,
    /// Where NumPy's rules put that axis among those of the window.
    destination: usize,
}

/// What one index does to its axis.
enum Step {
    /// Takes a window, and keeps the axis.
    Keep(Span, usize),
    /// Takes one element, and drops the axis.
    Drop(usize),
    /// Takes positions that are known at run time.
    Gather(Tensor),
}

impl Step {
    fn new(pick: Pick, ty: &TensorType, axis: usize) -> Result<Step> {
        let len = ty.shape[axis];
        let position = |at: i64| match wrapped(at, len) {
            Some(position) => Ok(position),
            None => refuse!(Index, "index {at} is out of range for axis {axis} of {ty}"),
        };
        Ok(match pick {
            Pick::One(at) => Step::Drop(position(at)?),
            Pick::Slice { step: 0, .. } => refuse!(Index, "the step of a slice cannot be 0"),
            Pick::Slice { start, end, step } => Step::slice(start, end, step, len),
            Pick::List(list) => {
                let list = list.into_iter().map(|at| Ok(position(at)? as i64)).collect::<Result<Vec<_>>>()?;
                Step::Gather(constant(list).checked_index(len))
            }
            Pick::Traced(indices) => {
                let given = indices.ty()?;
                if given.dtype == DType::Bool || given.dtype.is_complex() {
                    refuse!(
                        Type,
                        "an index must be i64 or whole floats, not {given}: to mask, select instead"
                    );
                }
                Step::Gather(indices.checked_index(len))
            }
        })
    }

    fn slice(start: Option<i64>, end: Option<i64>, step: i64, len: usize) -> Step {
        let (len, step) = (len as i128, i128::from(step));
        let (low, high) = if step > 0 { (0, len) } else { (-1, len - 1) };
        let bound = |at: i64| (i128::from(at) + if at < 0 { len } else { 0 }).clamp(low, high);
        let (first, last) = if step > 0 { (low, high) } else { (high, low) };
        let (start, end) = (start.map_or(first, bound), end.map_or(last, bound));
        match (end - start + step - step.signum()) / step {
            ..=0 => Step::Keep(Span::ALL, 0),
            1 => Step::Keep(Span { start: start as usize, step: 1 }, 1),
            count => Step::Keep(Span { start: start as usize, step: step as isize }, count as usize),
        }
    }

    fn window(&self) -> Option<(Span, usize)> {
        match *self {
            Step::Keep(span, extent) => Some((span, extent)),
            Step::Drop(start) => Some((Span { start, step: 1 }, 1)),
            Step::Gather(_) => None,
        }
    }
}

/// The first of `axes` if they are neighbours, and otherwise 0: where NumPy puts what they select.
fn place(axes: &[usize]) -> usize {
    if axes[axes.len() - 1] - axes[0] < axes.len() { axes[0] } else { 0 }
}

impl Selection {
    fn new(ty: &TensorType, mut indices: Vec<Index>) -> Result<Selection> {
        if indices.len() > ty.rank() {
            refuse!(Index, "cannot index {ty}, of rank {}, on {} axes", ty.rank(), indices.len());
        }
        indices.resize(ty.rank(), Index::from(..));
        let steps = indices.into_iter().enumerate().map(|(axis, index)| Step::new(index.0, ty, axis));
        let steps = steps.collect::<Result<Vec<Step>>>()?;
        let (mut window, mut extents): (Vec<Span>, Shape) = steps.iter().filter_map(Step::window).unzip();
        let kept = |step: &Step| if let Step::Keep(_, extent) = *step { Some(extent) } else { None };
        let mut result: Shape = steps.iter().filter_map(kept).collect();

        let (traced, mut order): (Shape, Shape) = (0..ty.rank()).partition(|&k| steps[k].window().is_none());
        if traced.is_empty() {
            return Ok(Selection { gather: None, window, extents, result });
        }
        let (positions, len) = merged_positions(&steps, ty)?;
        let picked = positions.ty()?;
        let axis = place(&traced);
        let mut merged: Shape = order.iter().map(|&k| ty.shape[k]).collect();
        merged.insert(axis, len);
        order.insert_from_slice(axis, &traced);
        window.insert(axis, Span::ALL);
        extents.insert(axis, picked.count());
        // Integers count with the tensors here. Only kept axes come before the destination.
        let destination = place(&(0..ty.rank()).filter(|&k| kept(&steps[k]).is_none()).collect::<Shape>());
        result.insert_from_slice(destination, &picked.shape);
        check_size(&result, 1)?;
        let gather = Gather { order, merged, axis, positions: positions.flatten(), destination };
        Ok(Selection { gather: Some(gather), window, extents, result })
    }

    fn read(&self, mut x: Tensor) -> Tensor {
        if let Some(gather) = &self.gather {
            x = x.permuted(&gather.order).reshaped(&gather.merged).by_parts(|part| gather.rows(part));
        }
        x = x.partwise(
            |b, x| if self.is_whole(b.shape(x)) { x } else { b.slice(x, &self.window, &self.extents) },
        );
        if let Some(gather) = &self.gather {
            x = x.move_axis(gather.axis, gather.destination);
        }
        x.reshaped(&self.result)
    }

    /// `values`, of the result's shape, combined into `base`. Both are real.
    fn write(&self, base: Tensor, values: Tensor, combine: Combine) -> Tensor {
        let update = |base, patch| {
            Tensor::primitive([base, patch], |b, [base, patch]| b.update(base, patch, &self.window, combine))
        };
        let Some(gather) = &self.gather else { return update(base, values.reshaped(&self.extents)) };
        let mut moved = self.extents.clone();
        let count = moved.remove(gather.axis);
        moved.insert(gather.destination, count);
        let mut rows = values.reshaped(&moved).move_axis(gather.destination, gather.axis);

        let permuted = base.permuted(&gather.order);
        let merged = permuted.reshaped(&gather.merged);
        let mut gathered = gather.merged.clone();
        gathered[gather.axis] = count;
        if !self.is_whole(&gathered) {
            let around = gather.rows(merged);
            rows = update(if combine == Combine::Set { around } else { around.zeros_like() }, rows);
        }
        let written = Tensor::primitive([merged, gather.positions, rows], |b, [base, positions, rows]| {
            b.scatter(base, positions, rows, gather.axis, combine)
        });
        let mut inverse = gather.order.clone();
        gather.order.iter().enumerate().for_each(|(k, &axis)| inverse[axis] = k);
        written.reshaped(&permuted.shape()).permuted(&inverse)
    }

    fn is_whole(&self, shape: &[usize]) -> bool {
        self.extents[..] == *shape && self.window.iter().all(|&span| span == Span::ALL)
    }
}

impl Gather {
    fn rows(&self, merged: Tensor) -> Tensor {
        Tensor::primitive([merged, self.positions], |b, [x, positions]| b.gather(x, positions, self.axis))
    }
}

/// The row-major positions that the tensors among `steps` select in their axes together, and those axes' size.
fn merged_positions(steps: &[Step], ty: &TensorType) -> Result<(Tensor, usize)> {
    let mut merged: Option<(Tensor, usize)> = None;
    for (step, &extent) in steps.iter().zip(&ty.shape) {
        let Step::Gather(next) = *step else { continue };
        merged = Some(match merged {
            None => (next, extent),
            Some((so_far, len)) => {
                let (ours, theirs) = (so_far.ty()?.shape, next.ty()?.shape);
                if broadcast_shapes(&ours, &theirs).is_none() {
                    refuse!(Shape, "index lists of the shapes {ours:?} and {theirs:?} do not broadcast");
                }
                ((so_far * extent + next).checked_index(len * extent), len * extent)
            }
        });
    }
    Ok(merged.expect("one of the steps gathers"))
}
