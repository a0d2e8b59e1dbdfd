//! [`Tensor`] and every function of tensors, each checked and then composed from the graph's primitives.

mod arithmetic;
mod banded;
mod complex;
mod complex_decompositions;
mod complex_factors;
mod decompositions;
mod dims;
mod einsum;
mod elementwise;
mod exponential;
mod fourier;
mod image;
mod index;
mod linalg;
mod make;
mod movement;
mod nested;
mod operand;
mod print;
pub mod random;
mod reduce;
mod remainder;
mod require;
mod rotation;
mod search;
mod selection;
mod sequence;
mod sort;
mod sparse;
mod special;

pub use banded::solve_tridiagonal;
pub use complex::complex;
pub use dims::{Int, Ints};
pub use einsum::einsum;
pub use elementwise::select;
pub use image::Padding;
pub use index::{Index, Indices};
pub use make::{arange, eye, full, linspace, ones, zeros};
pub use movement::{concat, stack};
pub use nested::Nested;
pub use operand::{Operand, as_tensor};

pub(crate) use dims::axis_of;
pub(crate) use make::integer;

use std::fmt;

use gradlift_runtime::DType;

use crate::graph::Id;
use crate::record::{Value, reported};

/// A value in the function that is being traced: a small `Copy` handle with a shape and a type, but no data.
///
/// Operations follow NumPy. They broadcast, count negative axes from the end, and take plain numbers on either
/// side. They never convert between tensor types, except from real to complex of the same precision.
///
/// No operation returns an error or panics. The first bad one is recorded with its file and line, and the `call`
/// that started the trace returns that error. A handle is good only in the trace, and the body, that made it:
/// using it on another thread, even to ask its shape, fails that trace.
#[derive(Clone, Copy)]
#[must_use = "an operation returns a new tensor and changes nothing"]
pub struct Tensor {
    /// The serial number of the scope that has its nodes.
    pub(crate) scope: u64,
    pub(crate) value: Value,
}

impl Tensor {
    /// What a failed operation returns. No scope has its serial number.
    pub(crate) const POISONED: Tensor = Tensor { scope: 0, value: Value { re: Id::new(0), im: None } };

    /// The extent of each axis. After a failed operation, its result has none.
    #[track_caller]
    pub fn shape(self) -> Vec<usize> {
        reported(self.ty()).map_or_else(Vec::new, |ty| ty.shape.to_vec())
    }

    /// The extent of one axis.
    #[track_caller]
    pub fn dim(self, axis: impl Int) -> usize {
        reported(self.ty().and_then(|ty| Ok(ty.shape[axis_of(axis, &ty)?]))).unwrap_or(1)
    }

    /// The number of axes.
    #[track_caller]
    pub fn rank(self) -> usize {
        reported(self.ty()).map_or(0, |ty| ty.rank())
    }

    /// The number of elements.
    #[track_caller]
    pub fn size(self) -> usize {
        reported(self.ty()).map_or(1, |ty| ty.count())
    }

    /// The type of the elements.
    #[track_caller]
    pub fn dtype(self) -> DType {
        reported(self.ty()).map_or(DType::F64, |ty| ty.dtype)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty_if_known() {
            Some(ty) => write!(f, "Tensor({ty})"),
            None => f.write_str("Tensor(not of this trace)"),
        }
    }
}
