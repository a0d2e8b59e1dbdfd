//! The functions that kernels leave their rare operands to.

use crate::simd::{Lanes, Register};

macro_rules! externals {
    ($($name:ident $function:ident($($operand:ident),*);)*) => {
        /// A function of one or two `f64`s that is not written over lanes. All but the last are the C library's.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs, reason = "the usual names")]
        pub enum External {
            $($name,)*
            Polygamma,
        }

        impl External {
            /// Those that the C library has.
            pub const IN_C: &[External] = &[$(External::$name),*];

            /// What a linker knows it by.
            pub fn symbol(self) -> &'static str {
                match self {
                    $(External::$name => stringify!($function),)*
                    External::Polygamma => crate::symbol!("polygamma"),
                }
            }

            /// The number of operands.
            pub fn arity(self) -> usize {
                match self {
                    $(External::$name => [$(stringify!($operand)),*].len(),)*
                    External::Polygamma => 2,
                }
            }

            /// Its value. `b` is ignored at arity 1.
            #[inline(always)]
            pub fn eval(self, a: f64, b: f64) -> f64 {
                match self {
                    $(External::$name => {
                        let [$($operand,)* ..] = [a, b];
                        libm::$function($($operand),*)
                    })*
                    External::Polygamma => crate::kernels::polygamma(a, b),
                }
            }
        }
    };
}

externals! {
    Acosh acosh(x);
    Asinh asinh(x);
    Atan2 atan2(y, x);
    Atanh atanh(x);
    Cos cos(x);
    Cosh cosh(x);
    Expm1 expm1(x);
    Fmod fmod(x, y);
    Hypot hypot(x, y);
    Lgamma lgamma(x);
    Log log(x);
    Log1p log1p(x);
    Pow pow(x, y);
    Round round(x);
    Sin sin(x);
    Sinh sinh(x);
    Tan tan(x);
}

/// The symbol of a function of the static library. It has the version of the crate that names it, which is that of all.
#[macro_export]
macro_rules! symbol {
    ($name:literal) => {
        concat!("gradlift_", env!("CARGO_PKG_VERSION"), "_", $name)
    };
}

/// One `f64`, which can be handed to an [`External`].
pub trait Callable: Register<Float = f64> {
    fn call(function: External, a: Self, b: Self) -> Self;
}

impl Callable for f64 {
    #[inline(always)]
    fn call(function: External, a: f64, b: f64) -> f64 {
        function.eval(a, b)
    }
}

impl External {
    #[inline(always)]
    pub(crate) fn of<R: Callable>(self, x: Lanes<R>) -> Lanes<R> {
        self.of_both(x, x)
    }

    #[inline(always)]
    pub(crate) fn of_both<R: Callable>(self, a: Lanes<R>, b: Lanes<R>) -> Lanes<R> {
        Lanes(R::call(self, a.0, b.0))
    }
}
