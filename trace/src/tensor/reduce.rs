//! Reductions, and the functions that normalise along axes.

use gradlift_runtime::{DType, Result};

use super::dims::{axes_of, axis_of, without};
use super::make::iota;
use super::operand::Domain;
use super::{Int, Ints, Tensor, select};
use crate::derivative::{self, Exponentials};
use crate::graph::{Axes, Id, Reduction};
use crate::record::{TensorType, compose, refuse};

/// A reduction of a tensor of this type along axes, which stay with extent 1.
type Keeping = fn(Tensor, &TensorType, Axes) -> Result<Tensor>;

macro_rules! reductions {
    ($($(#[$doc:meta])* $all:ident $axis:ident $keepdims:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $all(self) -> Tensor {
            self.reduction($all, |ty| Ok((0..ty.rank()).collect()), false)
        }

        #[doc = concat!("[`", stringify!($all), "`](Tensor::", stringify!($all), ") along one axis or several.")]
        #[track_caller]
        pub fn $axis(self, axes: impl Ints) -> Tensor {
            self.reduction($all, |ty| axes_of(&axes, ty), false)
        }

        #[doc = concat!("[`", stringify!($all), "`](Tensor::", stringify!($all), ") along axes that stay, with")]
        /// extent 1.
        #[track_caller]
        pub fn $keepdims(self, axes: impl Ints) -> Tensor {
            self.reduction($all, |ty| axes_of(&axes, ty), true)
        }
    )*};
}

/// Reductions.
impl Tensor {
    reductions! {
        /// The sum of all elements. Truth values are counted, as `i64`.
        sum sum_axis sum_keepdims;
        /// The mean of all elements. That of integers or truth values is `f64`.
        mean mean_axis mean_keepdims;
        /// The mean squared distance of the elements from their mean. It divides by their number, as NumPy's does.
        var var_axis var_keepdims;
        /// The square root of [`var`](Tensor::var), with slope 0 where that is 0.
        std std_axis std_keepdims;
        /// The product of all elements. Its derivative is right at zeros.
        prod prod_axis prod_keepdims;
        /// The greatest element, or NaN if there is one. Ties share the derivative equally.
        max max_axis max_keepdims;
        /// The least element, or NaN if there is one. Ties share the derivative equally.
        min min_axis min_keepdims;
        /// `log(sum(exp(x)))`, without overflow. Where all are `-inf`, its slopes are 0.
        logsumexp logsumexp_axis logsumexp_keepdims;
        /// The Euclidean norm of all elements, without overflow or underflow, and with slope 0 at 0.
        norm norm_axis norm_keepdims;
        /// Whether any element is true.
        any any_axis any_keepdims;
        /// Whether every element is true.
        all all_axis all_keepdims;
    }

    /// The row-major position, as `i64`, of the first greatest element or the first NaN.
    #[track_caller]
    pub fn argmax(self) -> Tensor {
        self.flatten().argmax_axis(0)
    }

    /// [`argmax`](Tensor::argmax) along one axis.
    #[track_caller]
    pub fn argmax_axis(self, axis: impl Int) -> Tensor {
        self.place_of("argmax", Reduction::Max, axis)
    }

    /// The row-major position, as `i64`, of the first least element or the first NaN.
    #[track_caller]
    pub fn argmin(self) -> Tensor {
        self.flatten().argmin_axis(0)
    }

    /// [`argmin`](Tensor::argmin) along one axis.
    #[track_caller]
    pub fn argmin_axis(self, axis: impl Int) -> Tensor {
        self.place_of("argmin", Reduction::Min, axis)
    }

    #[track_caller]
    fn place_of(self, name: &str, reduction: Reduction, axis: impl Int) -> Tensor {
        compose(|| {
            let ty = self.ty()?;
            let axis = axis_of(axis, &ty)?;
            let wanted = extreme(self, &ty, Axes(1 << axis), name, reduction)?;
            let mut along = vec![1; ty.rank()];
            along[axis] = ty.shape[axis];
            let positions = iota(ty.shape[axis]).reshaped(&along);
            Ok(select(self.eq(wanted) | self.is_nan(), positions, ty.shape[axis]).min_axis(axis))
        })
    }

    /// The running sums along an axis. A scalar counts as a vector of one, as in NumPy.
    #[track_caller]
    pub fn cumsum(self, axis: impl Int) -> Tensor {
        compose(|| {
            let x = if self.ty()?.rank() == 0 { self.flatten() } else { self };
            let ty = x.ty()?;
            let axis = axis_of(axis, &ty)?;
            Ok(counted(x, &ty).partwise(|b, x| b.cumsum(x, axis)))
        })
    }

    /// `exp(x) / sum(exp(x))` along one axis or several, without overflow.
    #[track_caller]
    pub fn softmax(self, axes: impl Ints) -> Tensor {
        self.normalised("softmax", axes, |all| all.softmax)
    }

    /// The logarithm of [`softmax`](Tensor::softmax), without underflow.
    #[track_caller]
    pub fn log_softmax(self, axes: impl Ints) -> Tensor {
        self.normalised("log_softmax", axes, |all| all.log_softmax)
    }

    #[track_caller]
    fn normalised(self, name: &str, axes: impl Ints, pick: fn(Exponentials) -> Id) -> Tensor {
        compose(|| {
            let ty = self.checked(name, Domain::Floats)?;
            let axes = axes_of(&axes, &ty)?;
            Ok(if ty.count() == 0 { self } else { exponentials(self, axes, pick) })
        })
    }

    #[track_caller]
    fn reduction(self, f: Keeping, axes: impl FnOnce(&TensorType) -> Result<Axes>, keep: bool) -> Tensor {
        compose(|| {
            let ty = self.ty()?;
            let axes = axes(&ty)?;
            let kept = f(self, &ty, axes)?;
            Ok(if keep { kept } else { kept.reshaped(&without(&ty.shape, axes)) })
        })
    }

    fn reduced(self, reduction: Reduction, axes: Axes) -> Tensor {
        if axes.0 == 0 { self } else { self.partwise(|b, x| b.reduce(reduction, x, axes)) }
    }
}

/// How many elements each result combines.
fn span(ty: &TensorType, axes: Axes) -> usize {
    without(&ty.shape, Axes(!axes.0)).iter().product()
}

/// Truth values as integers, and anything else as it is.
fn counted(x: Tensor, ty: &TensorType) -> Tensor {
    if ty.dtype == DType::Bool { x.cast(DType::I64) } else { x }
}

/// Zeros of `dtype` in the shape of a reduction's result.
fn blank(ty: &TensorType, axes: Axes, dtype: DType) -> Tensor {
    let shape: Vec<usize> = (0..ty.rank()).map(|k| if axes.contains(k) { 1 } else { ty.shape[k] }).collect();
    super::zeros(shape).cast(dtype)
}

fn sum(x: Tensor, ty: &TensorType, axes: Axes) -> Result<Tensor> {
    Ok(counted(x, ty).reduced(Reduction::Sum, axes))
}

fn mean(x: Tensor, ty: &TensorType, axes: Axes) -> Result<Tensor> {
    let x = if ty.is_inexact() { x } else { x.cast(DType::F64) };
    Ok(x.reduced(Reduction::Sum, axes) / span(ty, axes))
}

/// Each element less the mean, as floats.
fn centred(x: Tensor, ty: &TensorType, axes: Axes) -> Result<Tensor> {
    let mean = mean(x, ty, axes)?;
    Ok(x.cast(mean.ty()?.dtype) - mean)
}

fn var(x: Tensor, ty: &TensorType, axes: Axes) -> Result<Tensor> {
    let offsets = centred(x, ty, axes)?;
    let squares = (offsets * offsets.conj()).real();
    mean(squares, &squares.ty()?, axes)
}

fn std(x: Tensor, ty: &TensorType, axes: Axes) -> Result<Tensor> {
    let offsets = centred(x, ty, axes)?;
    Ok(norm(offsets, &offsets.ty()?, axes)? / (span(ty, axes) as f64).sqrt())
}

/// A tree of multiplications, whose derivatives need no division.
fn prod(x: Tensor, ty: &TensorType, axes: Axes) -> Result<Tensor> {
    let mut x = counted(x, ty);
    if span(ty, axes) == 0 {
        return Ok(blank(ty, axes, x.ty()?.dtype).ones_like());
    }
    for axis in (0..ty.rank()).filter(|&axis| axes.contains(axis)) {
        let (mut extent, mut odd_ones) = (ty.shape[axis], Vec::new());
        while extent > 1 {
            if extent % 2 == 1 {
                odd_ones.push(x.narrow(axis, extent - 1, 1));
            }
            extent /= 2;
            x = x.narrow(axis, 0, extent) * x.narrow(axis, extent, extent);
        }
        x = odd_ones.into_iter().rev().fold(x, |product, odd| product * odd);
    }
    Ok(x)
}

fn extreme(x: Tensor, ty: &TensorType, axes: Axes, name: &str, reduction: Reduction) -> Result<Tensor> {
    Domain::NotComplex.check(name, ty)?;
    if span(ty, axes) == 0 {
        refuse!(Shape, "cannot take the {name} along an empty axis of {ty}");
    }
    Ok(x.reduced(reduction, axes))
}

fn max(x: Tensor, ty: &TensorType, axes: Axes) -> Result<Tensor> {
    extreme(x, ty, axes, "max", Reduction::Max)
}

fn min(x: Tensor, ty: &TensorType, axes: Axes) -> Result<Tensor> {
    extreme(x, ty, axes, "min", Reduction::Min)
}

fn any(x: Tensor, ty: &TensorType, axes: Axes) -> Result<Tensor> {
    Domain::NotComplex.check("any", ty)?;
    let empty = span(ty, axes) == 0;
    Ok(if empty { blank(ty, axes, DType::Bool) } else { x.cast(DType::Bool).reduced(Reduction::Max, axes) })
}

fn all(x: Tensor, ty: &TensorType, axes: Axes) -> Result<Tensor> {
    Domain::NotComplex.check("all", ty)?;
    let empty = span(ty, axes) == 0;
    Ok(if empty { !blank(ty, axes, DType::Bool) } else { x.cast(DType::Bool).reduced(Reduction::Min, axes) })
}

/// One of the normalisations of `x`, in groups along `axes` that are not empty.
fn exponentials(x: Tensor, axes: Axes, pick: fn(Exponentials) -> Id) -> Tensor {
    Tensor::primitive([x], |b, [x]| pick(Exponentials::of(b, x, axes)))
}

fn logsumexp(x: Tensor, ty: &TensorType, axes: Axes) -> Result<Tensor> {
    Domain::Floats.check("logsumexp", ty)?;
    if ty.count() == 0 {
        return Ok(blank(ty, axes, ty.dtype).full_like(f64::NEG_INFINITY));
    }
    Ok(exponentials(x, axes, |all| all.logsumexp))
}

fn norm(x: Tensor, ty: &TensorType, axes: Axes) -> Result<Tensor> {
    Domain::FloatsOrComplex.check("norm", ty)?;
    Ok(match x.is_complex() {
        _ if ty.count() == 0 => blank(ty, axes, ty.dtype.real()),
        true => Tensor::primitive([x.real(), x.imag()], |b, parts| derivative::norm(b, &parts, axes)),
        false => Tensor::primitive([x], |b, parts| derivative::norm(b, &parts, axes)),
    })
}
