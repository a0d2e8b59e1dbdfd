//! The few operations that an instruction set supplies ([`Register`]), and the arithmetic that the kernels
//! are written in ([`Lanes`]).

/// Implements [`Register`] for a vector type, given the intrinsic for each operation in terms of `a, b, c`.
///
/// An operation under `bits` sees its operands as the integer vector, and returns one.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! register {
    (
        $vector:ty, $bits:ty, $float:ty, scalar: $scalar:literal;
        floats { $($op:ident($($operand:ident),*) $(-> $result:ty)? = $body:expr;)* }
        bits { $($bit_op:ident($($bit_operand:ident),* $(; $count:ident)?) = $bit_body:expr;)* }
    ) => {
        impl $crate::simd::Register for $vector {
            type Float = $float;
            const SCALAR: bool = $scalar;

            #[inline(always)]
            fn splat(x: $float) -> Self {
                // SAFETY: a vector is its lanes.
                unsafe { std::mem::transmute([x; size_of::<$vector>() / size_of::<$float>()]) }
            }

            $(#[inline(always)]
            fn $op($($operand: Self),*) -> register!(@result $($result)?) {
                // SAFETY: the CPU has the instruction, by the invariant of `Register`.
                unsafe { $body }
            })*

            $(#[inline(always)]
            fn $bit_op($($bit_operand: Self),* $(, $count: i32)?) -> Self {
                // SAFETY: as above, and any bits are valid as floats and as integers.
                unsafe {
                    $(let $bit_operand = std::mem::transmute::<Self, $bits>($bit_operand);)*
                    std::mem::transmute::<$bits, Self>($bit_body)
                }
            })*
        }
    };
    (@result) => { Self };
    (@result $result:ty) => { $result };
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod lanes;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod twice;

pub use lanes::Lanes;
pub use twice::Twice;

/// `f32` or `f64`.
pub trait Float: Copy + Into<f64> + 'static {
    /// The width in bits.
    const BITS: i32;
    /// The stored bits of the significand.
    const FRACTION: i32;
    /// The least positive normal value.
    const MIN_POSITIVE: f64;

    /// The nearest value.
    fn nearest(x: f64) -> Self;
}

impl Float for f64 {
    const BITS: i32 = 64;
    const FRACTION: i32 = 52;
    const MIN_POSITIVE: f64 = f64::MIN_POSITIVE;

    #[inline(always)]
    fn nearest(x: f64) -> f64 {
        x
    }
}

impl Float for f32 {
    const BITS: i32 = 32;
    const FRACTION: i32 = 23;
    const MIN_POSITIVE: f64 = f32::MIN_POSITIVE as f64;

    #[inline(always)]
    fn nearest(x: f64) -> f32 {
        x as f32
    }
}

/// Floats that are operated on side by side, laid out as an array.
///
/// A condition is a register too: a lane says yes with its sign bit, and its other bits mean nothing.
///
/// Invariant: code is instantiated for a vector type only beneath the entry points of its instruction set,
/// and a table hands those out only on a CPU that has it.
pub trait Register: Copy {
    /// The type of a lane.
    type Float: Float;
    /// Whether every lane holds the same value, so that a branch on it can save work.
    const SCALAR: bool;
    /// Whether the kernel is going into a generated loop, for which a branch that is taken costs a call.
    const INLINED: bool = false;
    /// The number of lanes.
    const WIDTH: usize = size_of::<Self>() / size_of::<Self::Float>();

    fn splat(x: Self::Float) -> Self;
    fn add(a: Self, b: Self) -> Self;
    fn sub(a: Self, b: Self) -> Self;
    fn mul(a: Self, b: Self) -> Self;
    fn div(a: Self, b: Self) -> Self;
    fn sqrt(a: Self) -> Self;
    /// `a * b + c`, rounded once.
    fn fused(a: Self, b: Self, c: Self) -> Self;
    /// `a * b + c`, rounded once or twice, whichever is faster.
    #[inline(always)]
    fn mul_add(a: Self, b: Self, c: Self) -> Self {
        Self::fused(a, b, c)
    }
    /// NaN where `a` is. `b` is not NaN.
    fn min(a: Self, b: Self) -> Self;
    /// NaN where `a` is. `b` is not NaN.
    fn max(a: Self, b: Self) -> Self;
    fn lt(a: Self, b: Self) -> Self;
    fn le(a: Self, b: Self) -> Self;
    /// `b` where the condition `a` holds, and `c` elsewhere.
    fn select(a: Self, b: Self, c: Self) -> Self;
    fn any(a: Self) -> bool;
    fn all(a: Self) -> bool;
    fn and(a: Self, b: Self) -> Self;
    fn or(a: Self, b: Self) -> Self;
    fn xor(a: Self, b: Self) -> Self;
    /// The wrapping sum of the bits, as integers.
    fn add_bits(a: Self, b: Self) -> Self;
    /// The wrapping difference of the bits, as integers.
    fn sub_bits(a: Self, b: Self) -> Self;
    fn shl(a: Self, count: i32) -> Self;
    /// Shifts zeros in.
    fn shr(a: Self, count: i32) -> Self;
}
