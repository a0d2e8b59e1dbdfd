//! Internal to gradlift: vector math and special functions.
//!
//! Compiled code finds a [`Routine`] at its slot in an [`Isa::table`], or follows a [`recipe`] in a loop of its own;
//! an exported object has its [`procedure`]; the interpreter and the constant folder call [`Func::eval_f64`].
//! All of them give the same bits, because each
//! algorithm is written once (`kernels`) over a few operations on registers (`simd`). `routines` wraps a kernel for
//! scalars and for arrays. Errors and methods are in `docs/accuracy.md`.

mod external;
mod isa;
mod kernels;
pub mod procedure;
pub mod recipe;
mod routines;
mod simd;
mod table;
mod widened;

pub use external::External;
pub use isa::Isa;

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// A function of one or two floats that a routine computes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[allow(missing_docs, reason = "the usual names")]
        pub enum Func {
            $($(#[$doc])* $name,)*
        }

        impl Func {
            /// Every function, in the order of declaration.
            pub const ALL: [Func; [$(Func::$name),*].len()] = [$(Func::$name),*];
        }
    };
}

functions! {
    Exp,
    Expm1,
    Log,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    /// `sech(x)^2`, accurate in the tails.
    TanhSlope,
    Asinh,
    Acosh,
    Atanh,
    Sigmoid,
    /// `sigmoid(x) * sigmoid(-x)`, accurate in the tails.
    SigmoidSlope,
    Softplus,
    Erf,
    Erfc,
    ErfInv,
    /// The standard normal distribution function.
    Ndtr,
    LogNdtr,
    /// The normal density over [`Func::Ndtr`], accurate in the tails.
    LogNdtrSlope,
    Ndtri,
    Lgamma,
    Digamma,
    /// `(n, x)`, for whole `n >= 1`.
    Polygamma,
    /// `(base, exponent)`
    Pow,
    /// `(y, x)`
    Atan2,
    /// `(a, b)`
    Hypot,
    /// `(dividend, divisor)`, with the sign of the divisor.
    Remainder,
}

impl Func {
    /// The number of operands.
    pub fn arity(self) -> usize {
        if self >= Func::Polygamma { 2 } else { 1 }
    }

    /// The function's value, with the same bits as every routine gives. `b` is ignored at arity 1.
    pub fn eval_f64(self, a: f64, b: f64) -> f64 {
        Isa::chosen().eval(self, a, b)
    }

    /// As [`Func::eval_f64`].
    pub fn eval_f32(self, a: f32, b: f32) -> f32 {
        Isa::chosen().eval(self, a, b)
    }
}

/// The pairs of functions that one routine computes together from one operand.
pub const PAIRS: [(Func, Func); 7] = [
    (Func::Sin, Func::Cos),
    (Func::Tanh, Func::TanhSlope),
    (Func::Sigmoid, Func::SigmoidSlope),
    (Func::Softplus, Func::Sigmoid),
    (Func::Lgamma, Func::Digamma),
    (Func::Sinh, Func::Cosh),
    (Func::LogNdtr, Func::LogNdtrSlope),
];

/// One entry of the [`Isa::table`] of routines.
///
/// With `T` the float type, an array routine is
/// `unsafe extern "C" fn(n: usize, a: *const T, b: *const T, first: *mut T, second: *mut T)`. It ignores the
/// pointers that it does not need, needs no alignment beyond `T`'s, and touches only `n` elements. A result
/// may be exactly an operand. A scalar routine is `extern "C" fn(a: T, b: T) -> T`, or for a pair
/// `unsafe extern "C" fn(a: T, second: *mut T) -> T`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Routine {
    /// The function whose value is the first result.
    pub first: Func,
    /// Its partner in [`PAIRS`], where that is wanted too.
    pub second: Option<Func>,
    /// Whether `T` is `f32`.
    pub single: bool,
    /// Whether it takes arrays.
    pub array: bool,
}

impl Routine {
    /// The length of a table.
    pub const SLOTS: usize = 4 * (Func::ALL.len() + PAIRS.len());

    /// The routine at a position below [`Routine::SLOTS`].
    pub fn at(slot: usize) -> Routine {
        let (first, second) = match (slot / 4).checked_sub(Func::ALL.len()) {
            Some(pair) => (PAIRS[pair].0, Some(PAIRS[pair].1)),
            None => (Func::ALL[slot / 4], None),
        };
        Routine { first, second, single: slot & 2 != 0, array: slot & 1 != 0 }
    }

    /// Its position in the [`Isa::table`], which is the same on every CPU.
    ///
    /// # Panics
    ///
    /// If the two functions are not one of the [`PAIRS`].
    pub fn slot(self) -> usize {
        let pair = |second| PAIRS.iter().position(|&p| p == (self.first, second)).expect("not a pair");
        let row = self.second.map_or(self.first as usize, |second| Func::ALL.len() + pair(second));
        4 * row + 2 * usize::from(self.single) + usize::from(self.array)
    }
}
