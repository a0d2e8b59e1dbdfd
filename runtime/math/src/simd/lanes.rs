//! Arithmetic on registers, with operators and plain numbers.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};

use super::{Float, Register};

/// A [`Register`] as the kernels see it. An `f64` operand is rounded to the lanes' type and broadcast.
#[derive(Clone, Copy)]
pub struct Lanes<R>(pub R);

/// Lanes, or a number to put in each.
pub trait Operand<R>: Copy {
    fn register(self) -> R;
}

impl<R: Register> Operand<R> for Lanes<R> {
    #[inline(always)]
    fn register(self) -> R {
        self.0
    }
}

impl<R: Register> Operand<R> for f64 {
    #[inline(always)]
    fn register(self) -> R {
        R::splat(R::Float::nearest(self))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $op:ident;)*) => {$(
        impl<R: Register, B: Operand<R>> $name<B> for Lanes<R> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, b: B) -> Self {
                Lanes(R::$op(self.0, b.register()))
            }
        }

        impl<R: Register> $name<Lanes<R>> for f64 {
            type Output = Lanes<R>;
            #[inline(always)]
            fn $method(self, b: Lanes<R>) -> Lanes<R> {
                Lanes(R::$op(self.register(), b.0))
            }
        }
    )*};
}

operators! {
    Add add add; Sub sub sub; Mul mul mul; Div div div; BitAnd bitand and; BitOr bitor or; BitXor bitxor xor;
}

impl<R: Register> Neg for Lanes<R> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self ^ -0.0
    }
}

impl<R: Register> Shl<i32> for Lanes<R> {
    type Output = Self;
    #[inline(always)]
    fn shl(self, count: i32) -> Self {
        Lanes(R::shl(self.0, count))
    }
}

impl<R: Register> Shr<i32> for Lanes<R> {
    type Output = Self;
    #[inline(always)]
    fn shr(self, count: i32) -> Self {
        Lanes(R::shr(self.0, count))
    }
}

macro_rules! methods {
    ($($op:ident($($operand:ident),*);)*) => {$(
        #[doc = concat!("See [`Register::", stringify!($op), "`].")]
        #[inline(always)]
        pub fn $op(self, $($operand: impl Operand<R>),*) -> Self {
            Lanes(R::$op(self.0, $($operand.register()),*))
        }
    )*};
}

impl<R: Register> Lanes<R> {
    /// Whether a lane is an `f32`.
    pub const SINGLE: bool = R::Float::BITS == 32;
    /// The shift that takes the lowest bit to the foot of the exponent.
    pub const TO_EXPONENT: i32 = R::Float::FRACTION;
    /// The shift that takes the lowest bit to the sign.
    pub const TO_SIGN: i32 = R::Float::BITS - 1;
    /// Adding this rounds a small number to an integer, which is then in the lowest bits of the sum.
    pub const ROUNDER: f64 = (3u64 << (R::Float::FRACTION - 1)) as f64;

    methods! {
        sqrt(); fused(b, c); mul_add(b, c); min(b); max(b); lt(b); le(b); select(b, c); add_bits(b); sub_bits(b);
    }

    /// The first for `f64` lanes, the second for `f32` lanes.
    #[inline(always)]
    pub fn by_precision<T>(double: T, single: T) -> T {
        if Self::SINGLE { single } else { double }
    }

    #[inline(always)]
    pub fn splat(x: f64) -> Self {
        Lanes(x.register())
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        R::any(self.0)
    }

    #[inline(always)]
    pub fn all(self) -> bool {
        R::all(self.0)
    }

    /// `Some` if the condition holds in every lane: how a kernel gives up with `?`.
    #[inline(always)]
    pub fn require(self) -> Option<()> {
        if self.all() { Some(()) } else { None }
    }

    /// The sign bit alone.
    #[inline(always)]
    pub fn sign(self) -> Self {
        self & -0.0
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self & (Self::splat(-0.0).sub_bits(Self::splat(-0.0) >> Self::TO_SIGN))
    }

    /// The condition that a lane is positive, normal and finite.
    #[inline(always)]
    pub fn is_positive_normal(self) -> Self {
        Self::splat(R::Float::MIN_POSITIVE).le(self) & self.lt(f64::INFINITY)
    }

    /// The polynomial with the coefficients `c`, constant first, by Estrin's scheme.
    #[inline(always)]
    pub fn polynomial<const N: usize>(self, c: &[f64; N]) -> Self {
        const { assert!(0 < N && N <= 16) };
        // The terms from `$at` on, twice as many for each power that is listed. The tree is spelt out so
        // that nothing rests on the unrolling of a loop.
        macro_rules! terms {
            ($at:expr;) => { Self::splat(c[$at]) };
            ($at:expr; $half:literal $power:ident $($lower:tt)*) => {{
                let low = terms!($at; $($lower)*);
                if const { $at + $half < N } { terms!($at + $half; $($lower)*).mul_add($power, low) } else { low }
            }};
        }
        let x = self;
        let x2 = x * x;
        let x4 = if const { N > 4 } { x2 * x2 } else { x2 };
        let x8 = if const { N > 8 } { x4 * x4 } else { x4 };
        terms!(0; 8 x8 4 x4 2 x2 1 x)
    }

    /// The polynomial with the coefficients for the lanes' precision.
    #[inline(always)]
    pub fn either_polynomial<const D: usize, const S: usize>(
        self,
        double: &[f64; D],
        single: &[f64; S],
    ) -> Self {
        if const { Self::SINGLE } { self.polynomial(single) } else { self.polynomial(double) }
    }
}
