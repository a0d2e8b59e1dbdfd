//! Axes and shapes as users write them, and their checks.

use gradlift_runtime::Result;
use smallvec::SmallVec;

use crate::graph::{Axes, Shape};
use crate::record::{TensorType, check_size, refuse};

/// An axis, extent or index: an `i32`, `i64`, `isize` or `usize`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an integer", note = "use i32, i64, isize or usize")]
pub trait Int: Copy + Widen {}

/// A shape or a list of axes: one [`Int`], or an array, slice or `Vec` of them. `()` is the empty list.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape or a list of axes",
    note = "write one integer, or a list such as `[2, 3]`; `()` is the empty list"
)]
pub trait Ints: List {}

/// Seals [`Int`].
pub trait Widen {
    /// The value, saturated.
    fn widen(self) -> i64;
}

/// Seals [`Ints`].
pub trait List {
    /// The values, saturated.
    fn list(&self) -> SmallVec<[i64; 4]>;
}

macro_rules! lists {
    ($([$($generics:tt)*] $ty:ty, |$this:ident| $list:expr;)*) => {$(
        impl<$($generics)*> Ints for $ty {}
        impl<$($generics)*> List for $ty {
            fn list(&$this) -> SmallVec<[i64; 4]> {
                $list
            }
        }
    )*};
}
lists! {
    [] (), |self| SmallVec::new();
    [I: Int] [I], |self| self.iter().map(|int| int.widen()).collect();
    [I: Int, const N: usize] [I; N], |self| self[..].list();
    [I: Int] Vec<I>, |self| self[..].list();
    [T: Ints + ?Sized] &T, |self| T::list(self);
}

macro_rules! ints {
    ($($ty:ty),*) => {$(
        impl Int for $ty {}
        impl Widen for $ty {
            fn widen(self) -> i64 {
                (self as i128).min(i64::MAX.into()) as i64
            }
        }
        lists!([] $ty, |self| [*self].list(););
    )*};
}
ints!(i32, i64, isize, usize);

/// The position among `count` that `at` names, counting from the end if it is negative.
pub(super) fn wrapped(at: i64, count: usize) -> Option<usize> {
    let position = if at < 0 { at.checked_add(count as i64)? } else { at };
    usize::try_from(position).ok().filter(|&position| position < count)
}

/// An axis of `ty`.
pub(crate) fn axis_of(axis: impl Int, ty: &TensorType) -> Result<usize> {
    let Some(found) = wrapped(axis.widen(), ty.rank()) else {
        refuse!(Shape, "axis {} is out of range for {ty}, which has rank {}", axis.widen(), ty.rank());
    };
    Ok(found)
}

/// The place of an axis that is to be added to `ty`.
pub(super) fn new_axis_of(axis: impl Int, ty: &TensorType) -> Result<usize> {
    let Some(found) = wrapped(axis.widen(), ty.rank() + 1) else {
        refuse!(Shape, "cannot add an axis at {} to {ty}, which has rank {}", axis.widen(), ty.rank());
    };
    Ok(found)
}

/// Distinct axes of `ty`.
pub(super) fn axes_of(axes: &impl Ints, ty: &TensorType) -> Result<Axes> {
    let mut set = Axes::default();
    for axis in axes.list() {
        let axis = axis_of(axis, ty)?;
        if set.contains(axis) {
            refuse!(Shape, "axis {axis} of {ty} is named twice in {:?}", axes.list());
        }
        set.0 |= 1 << axis;
    }
    Ok(set)
}

/// The extents of `shape` that are not on `axes`.
pub(super) fn without(shape: &[usize], axes: Axes) -> Shape {
    (0..shape.len()).filter(|&axis| !axes.contains(axis)).map(|axis| shape[axis]).collect()
}

/// A shape within the limits.
pub(super) fn shape_of(extents: &impl Ints) -> Result<Shape> {
    let extents = extents.list();
    if extents.iter().any(|&extent| extent < 0) {
        refuse!(Shape, "the shape {extents:?} has a negative extent");
    }
    let shape: Shape = extents.iter().map(|&extent| extent.try_into().unwrap_or(usize::MAX)).collect();
    check_size(&shape, 1)?;
    Ok(shape)
}

/// The shape that `a` and `b` both broadcast to.
pub(super) fn broadcast_shapes(a: &[usize], b: &[usize]) -> Option<Shape> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Shape::from_slice(long);
    for (extent, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *extent == 1 {
            *extent = other;
        } else if other != 1 && other != *extent {
            return None;
        }
    }
    Some(shape)
}
