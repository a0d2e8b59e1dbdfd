//! Data as the arguments of a jitted function.

use gradlift_runtime::{Array, Element, Error, ErrorKind, Extent, Raw, Result, Row, View, element_count};
use gradlift_trace::record::TensorType;
use gradlift_trace::tensor::Tensor;
use num_complex::Complex;

/// Data that a jitted function can take where its parameter has the type `T`. It is borrowed, not copied.
///
/// | for | pass |
/// | --- | --- |
/// | a [`Tensor`] | a number; an [`Array`] or a [`View`]; a slice, `Vec` or Rust array of numbers, or of rows such as `[f64; 3]`; `(&data, [rows, columns])` |
/// | a tuple, `Vec`, Rust array or `Option` | the same of arguments |
/// | a `#[derive(Tree)]` struct | the same struct of arguments |
///
/// A reference to any of these will do as well. With the features `ndarray`, `nalgebra` and `faer`, so will those
/// crates' arrays, which are copied unless they are dense and row-major.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed for `{T}`",
    label = "this does not match the function's parameters",
    note = "pass one argument as itself and several as a tuple",
    note = "a `Tensor` takes a number, an `Array`, a slice, a `Vec` or `(&data, [rows, columns])` of f32, f64, \
            Complex, i64 or bool",
    note = "the only integer type is i64, so write `n as i64`",
    note = "inside another trace, call a jitted function on tensors as `f(x)`"
)]
pub trait Argument<T> {
    /// Gives each part to `sink`, in order.
    #[doc(hidden)]
    fn describe<'a>(&'a self, sink: &mut impl FnMut(Part<'a>));

    /// The same structure with the next tensor for each leaf.
    #[doc(hidden)]
    fn traced(&self, next: &mut impl FnMut() -> Tensor) -> T;
}

/// A piece of an argument.
pub enum Part<'a> {
    /// The data for one tensor.
    Leaf(View<'a>),
    /// The same as the rows of a matrix, whose shape is stored nowhere that a view could borrow it from.
    Rows(View<'a>, [usize; 2]),
    /// The same in a layout that code cannot read.
    Scattered(&'a dyn Scattered),
    /// The length of a `Vec` or an `Option`.
    Length(usize),
}

/// Another crate's array, which has to be copied into row-major order.
pub trait Scattered {
    /// The copy.
    fn gathered(&self) -> Array;
}

impl Part<'_> {
    /// Gives `f` the buffer of a part that has one in place.
    #[inline(always)]
    pub(crate) fn buffer(&self, f: impl FnOnce(Raw)) {
        match self {
            Part::Leaf(view) => f(Raw::of(*view)),
            Part::Rows(view, shape) => f(Raw { extent: Extent::Shaped(shape), ..Raw::of(*view) }),
            Part::Scattered(_) | Part::Length(_) => {}
        }
    }
}

/// The type of a leaf, if its shape fits its data.
pub(crate) fn type_of(raw: Raw) -> Result<TensorType> {
    if !is_consistent(raw) {
        let message = format!("an argument of {} elements cannot have the shape {:?}", raw.len, raw.shape());
        return Err(Error::new(ErrorKind::Shape, message));
    }
    Ok(TensorType { dtype: raw.dtype, shape: raw.shape().into() })
}

/// Whether a leaf has as many elements as its shape says.
#[inline(always)]
pub(crate) fn is_consistent(raw: Raw) -> bool {
    match raw.extent {
        Extent::Shaped(shape) => element_count(shape) == Some(raw.len),
        Extent::Scalar | Extent::Flat => true,
    }
}

/// The type of each leaf of `args`.
pub(crate) fn types_of<T>(args: &impl Argument<T>) -> Result<Vec<TensorType>> {
    let mut types = Vec::new();
    args.describe(&mut |part| match part {
        Part::Scattered(array) => types.push(type_of(Raw::of(array.gathered().view()))),
        part => part.buffer(|buffer| types.push(type_of(buffer))),
    });
    types.into_iter().collect()
}

#[inline(always)]
fn list<R: Row>(list: &[R]) -> Part<'_> {
    let view = R::elements(list);
    R::WIDTH.map_or(Part::Leaf(view), |width| Part::Rows(view, [list.len(), width]))
}

macro_rules! leaves {
    ($([$($generics:tt)*] $ty:ty, |$this:ident| $part:expr;)*) => {$(
        impl<$($generics)*> Argument<Tensor> for $ty {
            #[inline(always)]
            fn describe<'a>(&'a $this, sink: &mut impl FnMut(Part<'a>)) {
                sink($part);
            }

            fn traced(&self, next: &mut impl FnMut() -> Tensor) -> Tensor {
                next()
            }
        }
    )*};
}
leaves! {
    [] f32, |self| Part::Leaf(View::scalar(self));
    [] f64, |self| Part::Leaf(View::scalar(self));
    [] Complex<f32>, |self| Part::Leaf(View::scalar(self));
    [] Complex<f64>, |self| Part::Leaf(View::scalar(self));
    [] i64, |self| Part::Leaf(View::scalar(self));
    [] bool, |self| Part::Leaf(View::scalar(self));
    [] Array, |self| Part::Leaf(self.view());
    [] View<'_>, |self| Part::Leaf(*self);
    [R: Row] [R], |self| list(self);
    [R: Row] Vec<R>, |self| list(self);
    [R: Row, const N: usize] [R; N], |self| list(self);
    [E: Element, const R: usize] (&[E], [usize; R]), |self| Part::Leaf(View::new(self.0, &self.1));
    [E: Element, const R: usize] (&Vec<E>, [usize; R]), |self| Part::Leaf(View::new(self.0, &self.1));
    [E: Element, const N: usize, const R: usize] (&[E; N], [usize; R]), |self| Part::Leaf(View::new(self.0, &self.1));
}

macro_rules! references {
    ($($ty:ty),*) => {$(
        impl<T, A: Argument<T> + ?Sized> Argument<T> for $ty {
            #[inline(always)]
            fn describe<'a>(&'a self, sink: &mut impl FnMut(Part<'a>)) {
                A::describe(self, sink);
            }

            fn traced(&self, next: &mut impl FnMut() -> Tensor) -> T {
                A::traced(self, next)
            }
        }
    )*};
}
references!(&A, &mut A);

macro_rules! lists {
    ($([$($generics:tt)*] $ty:ty => $traced:ty, |$items:ident| $collect:expr;)*) => {$(
        impl<T, A: Argument<T>, $($generics)*> Argument<$traced> for $ty {
            #[inline]
            fn describe<'a>(&'a self, sink: &mut impl FnMut(Part<'a>)) {
                sink(Part::Length(self.iter().len()));
                self.iter().for_each(|item| item.describe(sink));
            }

            #[allow(unused_mut)]
            fn traced(&self, next: &mut impl FnMut() -> Tensor) -> $traced {
                let mut $items = self.iter().map(|item| item.traced(next));
                $collect
            }
        }
    )*};
}
lists! {
    [] [A] => Vec<T>, |items| items.collect();
    [] Vec<A> => Vec<T>, |items| items.collect();
    [const N: usize] [A; N] => Vec<T>, |items| items.collect();
    [const N: usize] [A; N] => [T; N], |items| std::array::from_fn(|_| items.next().expect("there are N"));
    [] Option<A> => Option<T>, |items| items.next();
}

macro_rules! tuples {
    ($(($($A:ident $T:ident $k:tt)*))*) => {$(
        #[allow(clippy::unused_unit)]
        impl<$($T, $A: Argument<$T>),*> Argument<($($T,)*)> for ($($A,)*) {
            #[inline(always)]
            fn describe<'a>(&'a self, _sink: &mut impl FnMut(Part<'a>)) {
                $(self.$k.describe(_sink);)*
            }

            fn traced(&self, _next: &mut impl FnMut() -> Tensor) -> ($($T,)*) {
                ($(self.$k.traced(_next),)*)
            }
        }
    )*};
}
tuples! {
    () (A M 0) (A M 0 B N 1) (A M 0 B N 1 C O 2) (A M 0 B N 1 C O 2 D P 3) (A M 0 B N 1 C O 2 D P 3 E Q 4)
    (A M 0 B N 1 C O 2 D P 3 E Q 4 F R 5) (A M 0 B N 1 C O 2 D P 3 E Q 4 F R 5 G S 6)
    (A M 0 B N 1 C O 2 D P 3 E Q 4 F R 5 G S 6 H T 7) (A M 0 B N 1 C O 2 D P 3 E Q 4 F R 5 G S 6 H T 7 I U 8)
    (A M 0 B N 1 C O 2 D P 3 E Q 4 F R 5 G S 6 H T 7 I U 8 J V 9)
    (A M 0 B N 1 C O 2 D P 3 E Q 4 F R 5 G S 6 H T 7 I U 8 J V 9 K W 10)
    (A M 0 B N 1 C O 2 D P 3 E Q 4 F R 5 G S 6 H T 7 I U 8 J V 9 K W 10 L X 11)
}
