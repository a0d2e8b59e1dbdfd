//! Tensors from nothing. They are `f64`; [`Tensor::cast`] gives any other type at no cost.

use gradlift_runtime::DType;

use super::dims::shape_of;
use super::operand::{IntoTerm, Term, aligned};
use super::{Ints, Operand, Tensor, select};
use crate::graph::{Elem, Scalar, Type};
use crate::record::{check_size, compose, op, refuse};

/// `value` broadcast to `shape`. A plain number gives `f64`, or its complex.
#[track_caller]
pub fn full(shape: impl Ints, value: impl Operand) -> Tensor {
    compose(|| aligned("fill", [value.term()]).map(|[value]| value.broadcast_to(shape)))
}

/// Zeros of type `f64`.
#[track_caller]
pub fn zeros(shape: impl Ints) -> Tensor {
    op(|trace| Ok(trace.builder().fill(Type::new(Elem::F64, &shape_of(&shape)?), 0.0).into()))
}

/// Ones of type `f64`.
#[track_caller]
pub fn ones(shape: impl Ints) -> Tensor {
    op(|trace| Ok(trace.builder().fill(Type::new(Elem::F64, &shape_of(&shape)?), 1.0).into()))
}

/// The `n` by `n` identity matrix, of type `f64`.
#[track_caller]
pub fn eye(n: usize) -> Tensor {
    compose(|| Ok(on_diagonal(n).cast(DType::F64)))
}

/// `0, 1, .., n - 1`, of type `f64`.
#[track_caller]
pub fn arange(n: usize) -> Tensor {
    iota(n).cast(DType::F64)
}

/// `n` evenly spaced values from the scalar `start` to the scalar `end`, both included.
#[track_caller]
pub fn linspace(start: impl Operand, end: impl Operand, n: usize) -> Tensor {
    compose(|| {
        let [start, end] = aligned("interpolate between", [start.term(), end.term()])?;
        let ty = start.ty()?;
        if ty.rank() > 0 || !ty.is_inexact() {
            refuse!(Shape, "the ends of linspace must be scalar floats, not {ty}");
        }
        if n < 2 {
            return Ok(start.broadcast_to(n));
        }
        let spaced = iota(n).cast(ty.dtype.real()) * ((end - start) / (n - 1)) + start;
        Ok(select(iota(n).eq(n - 1), end, spaced))
    })
}

/// `0..n`, of type `i64`.
#[track_caller]
pub(super) fn iota(n: usize) -> Tensor {
    op(|trace| check_size(&[n], Elem::I64.size()).map(|()| trace.builder().iota(n).into()))
}

/// Which elements of an `n` by `n` matrix are on its diagonal.
pub(super) fn on_diagonal(n: usize) -> Tensor {
    iota(n).unsqueeze(1).eq(iota(n))
}

/// An `i64` of rank 0.
#[track_caller]
pub(crate) fn integer(value: i64) -> Tensor {
    op(|trace| Ok(trace.builder().constant(Scalar::I64(value), &[]).into()))
}

/// Tensors with the type and shape of another.
impl Tensor {
    /// Zeros with this tensor's type and shape.
    #[track_caller]
    pub fn zeros_like(self) -> Tensor {
        self.partwise(|b, part| b.fill_like(part, 0.0))
    }

    /// Ones with this tensor's type and shape.
    #[track_caller]
    pub fn ones_like(self) -> Tensor {
        compose(|| Ok(self.real().partwise(|b, part| b.fill_like(part, 1.0)).cast(self.ty()?.dtype)))
    }

    /// `value` with this tensor's shape and precision. It is complex if either is.
    #[track_caller]
    pub fn full_like(self, value: impl Operand) -> Tensor {
        self.filled(value.term())
    }

    #[track_caller]
    pub(super) fn filled(self, value: Term) -> Tensor {
        compose(|| {
            let ty = self.ty()?;
            let value = match value {
                Term::Tensor(tensor) => tensor.broadcast_to(&ty.shape[..]).term(),
                number => number,
            };
            let [_, value] = aligned("fill", [self.term(), value])?;
            Ok(if self.is_complex() { value.cast(ty.dtype) } else { value })
        })
    }
}
