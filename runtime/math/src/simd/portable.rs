//! One lane in plain Rust, for any CPU.

use super::Register;

/// Whether `mul_add` may be a call into software, and so is kept for where the single rounding is needed.
const SLOW_FMA: bool =
    cfg!(any(target_arch = "x86", target_arch = "x86_64", target_arch = "arm", target_family = "wasm"));

macro_rules! operations {
    ($($op:ident($($operand:ident: $kind:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $op($($operand: $kind),*) -> $result {
            $body
        }
    )*};
}

macro_rules! one_lane {
    ($($float:ty),*) => {$(
        impl Register for $float {
            type Float = Self;
            const SCALAR: bool = true;

            operations! {
                splat(x: Self) -> Self = x;
                add(a: Self, b: Self) -> Self = a + b;
                sub(a: Self, b: Self) -> Self = a - b;
                mul(a: Self, b: Self) -> Self = a * b;
                div(a: Self, b: Self) -> Self = a / b;
                sqrt(a: Self) -> Self = a.sqrt();
                fused(a: Self, b: Self, c: Self) -> Self = a.mul_add(b, c);
                mul_add(a: Self, b: Self, c: Self) -> Self = if SLOW_FMA { a * b + c } else { a.mul_add(b, c) };
                min(a: Self, b: Self) -> Self = if b < a { b } else { a };
                max(a: Self, b: Self) -> Self = if b > a { b } else { a };
                lt(a: Self, b: Self) -> Self = if a < b { -0.0 } else { 0.0 };
                le(a: Self, b: Self) -> Self = if a <= b { -0.0 } else { 0.0 };
                select(a: Self, b: Self, c: Self) -> Self = if a.is_sign_negative() { b } else { c };
                any(a: Self) -> bool = a.is_sign_negative();
                all(a: Self) -> bool = a.is_sign_negative();
                and(a: Self, b: Self) -> Self = Self::from_bits(a.to_bits() & b.to_bits());
                or(a: Self, b: Self) -> Self = Self::from_bits(a.to_bits() | b.to_bits());
                xor(a: Self, b: Self) -> Self = Self::from_bits(a.to_bits() ^ b.to_bits());
                add_bits(a: Self, b: Self) -> Self = Self::from_bits(a.to_bits().wrapping_add(b.to_bits()));
                sub_bits(a: Self, b: Self) -> Self = Self::from_bits(a.to_bits().wrapping_sub(b.to_bits()));
                shl(a: Self, count: i32) -> Self = Self::from_bits(a.to_bits() << count);
                shr(a: Self, count: i32) -> Self = Self::from_bits(a.to_bits() >> count);
            }
        }
    )*};
}

one_lane!(f64, f32);
