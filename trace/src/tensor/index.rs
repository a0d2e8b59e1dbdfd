//! Indices as users write them.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use super::{Int, Tensor};

/// What to take along one axis: an integer, a range, a list of integers or a tensor of whole numbers.
///
/// All of those convert to it, so it is named only for a range with a step, or for indices chosen at run time.
/// Negative values count from the end.
#[derive(Clone, Debug)]
pub struct Index(pub(super) Pick);

#[derive(Clone, Debug)]
pub(super) enum Pick {
    One(i64),
    Slice { start: Option<i64>, end: Option<i64>, step: i64 },
    List(Vec<i64>),
    Traced(Tensor),
}

impl Index {
    /// NumPy's `start:end:step`. The step may be negative, and the bounds are cut to the axis.
    pub fn slice(start: impl Into<Option<i64>>, end: impl Into<Option<i64>>, step: i64) -> Index {
        Index(Pick::Slice { start: start.into(), end: end.into(), step })
    }
}

/// The end of a range whose last element is `last`.
fn after(last: impl Int) -> Option<i64> {
    Some(last.widen().saturating_add(1)).filter(|&end| end != 0)
}

macro_rules! conversions {
    ($([$($generics:tt)*] $ty:ty, |$value:pat_param| $index:expr;)*) => {$(
        impl<$($generics)*> From<$ty> for Index {
            fn from($value: $ty) -> Index {
                $index
            }
        }
    )*};
}
conversions! {
    [I: Int] I, |at| Index(Pick::One(at.widen()));
    [] Tensor, |indices| Index(Pick::Traced(indices));
    [] RangeFull, |_| Index::slice(None, None, 1);
    [I: Int] Range<I>, |range| Index::slice(range.start.widen(), range.end.widen(), 1);
    [I: Int] RangeFrom<I>, |range| Index::slice(range.start.widen(), None, 1);
    [I: Int] RangeTo<I>, |range| Index::slice(None, range.end.widen(), 1);
    [I: Int] RangeInclusive<I>, |range| Index::slice(range.start().widen(), after(*range.end()), 1);
    [I: Int] RangeToInclusive<I>, |range| Index::slice(None, after(range.end), 1);
    [I: Int] &[I], |list| Index(Pick::List(list.iter().map(|at| at.widen()).collect()));
    [I: Int, const N: usize] [I; N], |list| list[..].into();
    [I: Int] Vec<I>, |list| list[..].into();
    [I: Int, const N: usize] &[I; N], |list| list[..].into();
    [I: Int] &Vec<I>, |list| list[..].into();
}

/// An [`Index`] for each of the first axes: one alone, a tuple of them, or a `Vec<Index>`.
#[diagnostic::on_unimplemented(
    message = "cannot index a tensor with `{Self}`",
    note = "use an integer, a range, a list of integers, a `Tensor` or an `Index`, or a tuple of those"
)]
pub trait Indices: IntoIndices {}

/// Seals [`Indices`].
pub trait IntoIndices {
    /// The index of each axis.
    fn indices(self) -> Vec<Index>;
}

impl<T: Into<Index>> Indices for T {}
impl<T: Into<Index>> IntoIndices for T {
    fn indices(self) -> Vec<Index> {
        vec![self.into()]
    }
}

impl Indices for Vec<Index> {}
impl IntoIndices for Vec<Index> {
    fn indices(self) -> Vec<Index> {
        self
    }
}

macro_rules! tuples {
    ($(($($T:ident $k:tt)*))*) => {$(
        impl<$($T: Into<Index>),*> Indices for ($($T,)*) {}
        impl<$($T: Into<Index>),*> IntoIndices for ($($T,)*) {
            fn indices(self) -> Vec<Index> {
                vec![$(self.$k.into()),*]
            }
        }
    )*};
}
tuples! {
    (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5)
}
