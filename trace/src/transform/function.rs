//! Functions of any number of trees, handled as functions of one tuple.

use crate::tree::Tree;

/// A closure or function of up to eight trees of tensors that returns a tree. `Args` is the tuple of their types.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a function of tensors",
    label = "expected an `Fn` of up to eight tensors or trees of them, taken by value",
    note = "annotate a closure's parameters, as in `|x: Tensor, y: Tensor| x * y`",
    note = "capture numbers and sizes that are fixed at trace time; do not pass them",
    note = "a closure that is not `Send + Sync` can go to `gradlift::apply` and `Kernel::trace_with`"
)]
pub trait Function<Args>: Send + Sync {
    /// What it returns.
    type Output: Tree;

    /// Calls it.
    #[doc(hidden)]
    fn invoke(&self, args: Args) -> Self::Output;
}

/// The tuple of the types of a [`Function`]'s parameters.
pub trait Parameters: Tree + Sealed {
    /// How the arguments are written as one value: a single one as itself, and several as a tuple.
    type Packed: Tree;

    /// `Box<dyn Fn(..) -> R + Send + Sync + 'f>` with these parameters.
    type Boxed<'f, R>: Send + Sync;

    #[doc(hidden)]
    fn pack(self) -> Self::Packed;

    #[doc(hidden)]
    fn unpack(packed: Self::Packed) -> Self;

    #[doc(hidden)]
    fn boxed<'f, R>(f: impl Fn(Self) -> R + Send + Sync + 'f) -> Self::Boxed<'f, R>;

    #[doc(hidden)]
    fn pass_to<R>(self, f: &Self::Boxed<'_, R>) -> R;
}

/// Which of the parameters `Args` a gradient is taken with respect to: one of the markers in [`arg`].
#[diagnostic::on_unimplemented(
    message = "the function has no argument `{Self}`",
    note = "its parameters are `{Args}`; choose with `arg::First`, `arg::Second`, .. or `arg::All`"
)]
pub trait Wrt<Args>: Send + Sync + Sealed + 'static {
    /// The type of that argument, and so of the gradient.
    type Chosen: Tree;

    #[doc(hidden)]
    fn chosen(args: &mut Args) -> &mut Self::Chosen;
}

/// Seals [`Parameters`] and [`Wrt`].
pub trait Sealed {}

/// Markers that choose the argument of a gradient.
pub mod arg {
    macro_rules! markers {
        ($($(#[$doc:meta])* $name:ident)*) => {$(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug)]
            pub struct $name;
            impl super::Sealed for $name {}
        )*};
    }
    markers! {
        /// Every argument. The gradient is the tuple of theirs.
        All
        /// The first argument.
        First
        /// The second argument.
        Second
        /// The third argument.
        Third
        /// The fourth argument.
        Fourth
        /// The fifth argument.
        Fifth
        /// The sixth argument.
        Sixth
        /// The seventh argument.
        Seventh
        /// The eighth argument.
        Eighth
    }
}

impl<Args: Parameters> Wrt<Args> for arg::All {
    type Chosen = Args;

    fn chosen(args: &mut Args) -> &mut Args {
        args
    }
}

macro_rules! choices {
    ($all:tt $($marker:ident $T:ident $k:tt)*) => { $(choices!(@one $all $marker $T $k);)* };
    (@one [$($All:ident)*] $marker:ident $T:ident $k:tt) => {
        impl<$($All: Tree),*> Wrt<($($All,)*)> for arg::$marker {
            type Chosen = $T;

            fn chosen(args: &mut ($($All,)*)) -> &mut $T {
                &mut args.$k
            }
        }
    };
}

// Parentheses around one name without a comma make no tuple, which is how a single argument packs as itself.
macro_rules! arities {
    ($(($($marker:ident $T:ident $name:ident $k:tt),*))*) => {$(
        impl<Func, R: Tree, $($T: Tree),*> Function<($($T,)*)> for Func
        where
            Func: Fn($($T),*) -> R + Send + Sync,
        {
            type Output = R;

            fn invoke(&self, ($($name,)*): ($($T,)*)) -> R {
                self($($name),*)
            }
        }

        impl<$($T: Tree),*> Sealed for ($($T,)*) {}

        #[allow(unused_parens, clippy::unused_unit)]
        impl<$($T: Tree),*> Parameters for ($($T,)*) {
            type Packed = ($($T),*);
            type Boxed<'f, R> = Box<dyn Fn($($T),*) -> R + Send + Sync + 'f>;

            fn pack(self) -> Self::Packed {
                ($(self.$k),*)
            }

            fn unpack(($($name),*): Self::Packed) -> Self {
                ($($name,)*)
            }

            fn boxed<'f, R>(f: impl Fn(Self) -> R + Send + Sync + 'f) -> Self::Boxed<'f, R> {
                Box::new(move |$($name),*| f(($($name,)*)))
            }

            fn pass_to<R>(self, f: &Self::Boxed<'_, R>) -> R {
                f($(self.$k),*)
            }
        }

        choices!([$($T)*] $($marker $T $k)*);
    )*};
}
arities! {
    ()
    (First A a 0)
    (First A a 0, Second B b 1)
    (First A a 0, Second B b 1, Third C c 2)
    (First A a 0, Second B b 1, Third C c 2, Fourth D d 3)
    (First A a 0, Second B b 1, Third C c 2, Fourth D d 3, Fifth E e 4)
    (First A a 0, Second B b 1, Third C c 2, Fourth D d 3, Fifth E e 4, Sixth F x 5)
    (First A a 0, Second B b 1, Third C c 2, Fourth D d 3, Fifth E e 4, Sixth F x 5, Seventh G y 6)
    (First A a 0, Second B b 1, Third C c 2, Fourth D d 3, Fifth E e 4, Sixth F x 5, Seventh G y 6, Eighth H z 7)
}
