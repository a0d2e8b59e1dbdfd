//! The remainder that has the divisor's sign, correctly rounded.
//!
//! What is left after the nearest whole multiple of the divisor is a float, so one fused multiply-add gives it exactly.
//! Only adding the divisor, to change its sign, can round.

use super::Kernel;
use crate::external::{Callable, External};
use crate::simd::{Lanes, Register};

pub struct Remainder;

impl Kernel for Remainder {
    const BINARY: bool = true;

    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, y: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        let (x, size) = (x ^ y.sign(), y.abs());
        let quotient = x / size;
        (quotient.abs().lt(Lanes::<R>::ROUNDER / 4.0) & size.lt(f64::INFINITY)).require()?;
        let left = (-(quotient + Lanes::<R>::ROUNDER - Lanes::<R>::ROUNDER)).fused(size, x);
        Some([left.lt(0.0).select(left + size, left).abs() | y.sign(); 2])
    }

    fn rare<R: Callable>(x: Lanes<R>, y: Lanes<R>) -> [Lanes<R>; 2] {
        let left = External::Fmod.of_both(x, y);
        let has_other_sign = Lanes::splat(0.0).lt(left.abs()) & (left ^ y);
        [has_other_sign.select(left + y, left.abs() | y.sign()); 2]
    }
}
