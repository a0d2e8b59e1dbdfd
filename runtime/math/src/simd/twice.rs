//! Two registers as one, so that their chains of dependent instructions interleave.

use super::Register;

/// Two registers that go through each operation together.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Twice<R>(pub R, pub R);

macro_rules! both {
    ($($op:ident($($operand:ident),* $(; $count:ident)?))*) => {$(
        #[inline(always)]
        fn $op($($operand: Self),* $(, $count: i32)?) -> Self {
            Twice(R::$op($($operand.0),* $(, $count)?), R::$op($($operand.1),* $(, $count)?))
        }
    )*};
}

impl<R: Register> Register for Twice<R> {
    type Float = R::Float;
    const SCALAR: bool = false;

    both! {
        add(a, b) sub(a, b) mul(a, b) div(a, b) sqrt(a) fused(a, b, c) mul_add(a, b, c) min(a, b) max(a, b)
        lt(a, b) le(a, b) select(a, b, c) and(a, b) or(a, b) xor(a, b) add_bits(a, b) sub_bits(a, b)
        shl(a; count) shr(a; count)
    }

    #[inline(always)]
    fn splat(x: R::Float) -> Self {
        Twice(R::splat(x), R::splat(x))
    }

    #[inline(always)]
    fn any(a: Self) -> bool {
        R::any(R::or(a.0, a.1))
    }

    #[inline(always)]
    fn all(a: Self) -> bool {
        R::all(R::and(a.0, a.1))
    }
}
