//! The lists of buffers that a kernel runs on.

use num_complex::Complex;

use super::{View, ViewMut};
use crate::{Array, Element};

/// What a kernel reads: one buffer for each tensor of the function's arguments, in order.
///
/// A number, an [`Array`], a [`View`], and a slice, `Vec` or (nested) Rust array of numbers are each one buffer.
/// Tuples, lists and `#[derive(Tree)]` structs of those are their buffers in order.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot read `{Self}`",
    note = "pass numbers, slices, `Vec`s or `Array`s of f32, f64, Complex, i64 or bool, or a tuple of them"
)]
pub trait Inputs {
    /// Gives each buffer to `sink`.
    #[doc(hidden)]
    fn lend<'a>(&'a self, sink: &mut impl FnMut(View<'a>));

    /// Gives the buffers of a list to `sink`. A list of numbers is one buffer.
    #[doc(hidden)]
    #[inline(always)]
    fn lend_all<'a>(list: &'a [Self], sink: &mut impl FnMut(View<'a>))
    where
        Self: Sized,
    {
        list.iter().for_each(|item| item.lend(sink));
    }
}

/// What a kernel writes: one buffer for each tensor of the function's result, in order.
///
/// The forms are those of [`Inputs`], behind `&mut`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot write to `{Self}`",
    note = "pass `&mut` of a number, slice, `Vec` or `Array`, or a tuple of them"
)]
pub trait Outputs {
    /// Gives each buffer to `sink`.
    #[doc(hidden)]
    fn lend_mut<'a>(&'a mut self, sink: &mut impl FnMut(ViewMut<'a>));
}

/// Something that holds output buffers. Only `&mut` of it is [`Outputs`], so that results cannot be written to
/// a temporary copy by mistake.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot write to `{Self}`",
    note = "the buffers are numbers, slices, `Vec`s or `Array`s of f32, f64, Complex, i64 or bool"
)]
pub trait Writable {
    /// Gives each buffer to `sink`.
    fn expose<'a>(&'a mut self, sink: &mut impl FnMut(ViewMut<'a>));

    /// Gives the buffers of a list to `sink`. A list of numbers is one buffer.
    #[inline(always)]
    fn expose_all<'a>(list: &'a mut [Self], sink: &mut impl FnMut(ViewMut<'a>))
    where
        Self: Sized,
    {
        list.iter_mut().for_each(|item| item.expose(sink));
    }
}

/// What a list that stands for one tensor holds: numbers for a vector, or Rust arrays of them for a matrix.
#[diagnostic::on_unimplemented(
    message = "a tensor cannot be a list of `{Self}`",
    note = "the element types are `f32`, `f64`, `Complex<f32>`, `Complex<f64>`, `i64` and `bool`",
    note = "for a list of `Vec`s, use `Array::from_rows`"
)]
pub trait Row: Sized {
    /// The number of columns, for a matrix.
    const WIDTH: Option<usize>;

    /// All the numbers of a list.
    fn elements(list: &[Self]) -> View<'_>;
}

impl<E: Element> Row for E {
    const WIDTH: Option<usize> = None;

    #[inline(always)]
    fn elements(list: &[E]) -> View<'_> {
        View::flat(list)
    }
}

impl<E: Element, const N: usize> Row for [E; N] {
    const WIDTH: Option<usize> = Some(N);

    #[inline(always)]
    fn elements(list: &[Self]) -> View<'_> {
        View::flat(list.as_flattened())
    }
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl Inputs for $ty {
            #[inline(always)]
            fn lend<'a>(&'a self, sink: &mut impl FnMut(View<'a>)) {
                sink(View::scalar(self));
            }

            #[inline(always)]
            fn lend_all<'a>(list: &'a [Self], sink: &mut impl FnMut(View<'a>)) {
                sink(View::flat(list));
            }
        }

        impl Writable for $ty {
            #[inline(always)]
            fn expose<'a>(&'a mut self, sink: &mut impl FnMut(ViewMut<'a>)) {
                sink(ViewMut::flat(std::slice::from_mut(self)));
            }

            #[inline(always)]
            fn expose_all<'a>(list: &'a mut [Self], sink: &mut impl FnMut(ViewMut<'a>)) {
                sink(ViewMut::flat(list));
            }
        }
    )*};
}
numbers!(f32, f64, Complex<f32>, Complex<f64>, i64, bool);

/// Implements a trait whose one required method is `$body`.
macro_rules! lend {
    (read [$($generics:tt)*] $ty:ty, |$this:ident, $sink:ident| $body:expr) => {
        impl<$($generics)*> Inputs for $ty {
            #[inline(always)]
            fn lend<'a>(&'a $this, $sink: &mut impl FnMut(View<'a>)) {
                $body
            }
        }
    };
    ($name:ident $method:ident [$($generics:tt)*] $ty:ty, |$this:ident, $sink:ident| $body:expr) => {
        impl<$($generics)*> $name for $ty {
            #[inline(always)]
            fn $method<'a>(&'a mut $this, $sink: &mut impl FnMut(ViewMut<'a>)) {
                $body
            }
        }
    };
}

lend!(read [] Array, |self, sink| sink(self.view()));
lend!(read [] View<'_>, |self, sink| sink(*self));
lend!(read [T: Inputs + ?Sized] &T, |self, sink| T::lend(self, sink));
lend!(read [T: Inputs + ?Sized] &mut T, |self, sink| T::lend(self, sink));
lend!(read [T: Inputs] [T], |self, sink| T::lend_all(self, sink));
lend!(read [T: Inputs] Vec<T>, |self, sink| T::lend_all(self, sink));
lend!(read [T: Inputs] Option<T>, |self, sink| self.iter().for_each(|item| item.lend(sink)));

lend!(Writable expose [] Array, |self, sink| sink(self.view_mut()));
lend!(Writable expose [T: Writable + ?Sized] &mut T, |self, sink| T::expose(self, sink));
lend!(Writable expose [T: Writable] [T], |self, sink| T::expose_all(self, sink));
lend!(Writable expose [T: Writable] Vec<T>, |self, sink| T::expose_all(self, sink));
lend!(Writable expose [T: Writable] Option<T>, |self, sink| self.iter_mut().for_each(|item| item.expose(sink)));

lend!(Outputs lend_mut [T: Writable + ?Sized] &mut T, |self, sink| T::expose(self, sink));
lend!(Outputs lend_mut [T: Outputs] Vec<T>, |self, sink| self.iter_mut().for_each(|item| item.lend_mut(sink)));
lend!(Outputs lend_mut [T: Outputs, const N: usize] [T; N], |self, sink| {
    self.iter_mut().for_each(|item| item.lend_mut(sink))
});

impl<T: Inputs, const N: usize> Inputs for [T; N] {
    #[inline(always)]
    fn lend<'a>(&'a self, sink: &mut impl FnMut(View<'a>)) {
        T::lend_all(self, sink);
    }

    #[inline(always)]
    fn lend_all<'a>(list: &'a [Self], sink: &mut impl FnMut(View<'a>)) {
        T::lend_all(list.as_flattened(), sink);
    }
}

impl<T: Writable, const N: usize> Writable for [T; N] {
    #[inline(always)]
    fn expose<'a>(&'a mut self, sink: &mut impl FnMut(ViewMut<'a>)) {
        T::expose_all(self, sink);
    }

    #[inline(always)]
    fn expose_all<'a>(list: &'a mut [Self], sink: &mut impl FnMut(ViewMut<'a>)) {
        T::expose_all(list.as_flattened_mut(), sink);
    }
}

macro_rules! tuples {
    ($(($($T:ident $k:tt)*))*) => {$(
        lend!(read [$($T: Inputs),*] ($($T,)*), |self, _sink| { $(self.$k.lend(_sink);)* });
        lend!(Writable expose [$($T: Writable),*] ($($T,)*), |self, _sink| { $(self.$k.expose(_sink);)* });
        lend!(Outputs lend_mut [$($T: Outputs),*] ($($T,)*), |self, _sink| { $(self.$k.lend_mut(_sink);)* });
    )*};
}
tuples! {
    () (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11)
}
