//! `log` and `log1p`: `x = 2^k (1 + f)` with `1 + f` within a factor `sqrt(2)` of 1, and the series of
//! `log(1 + f) = 2 atanh(s)` in `s = f / (2 + f)`. As `2 s = f - s f`, the rounding of `s` touches only a
//! small correction to `f`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use super::Kernel;
use super::coefficients::{LOG, LOG_F32};
use crate::external::{Callable, External};
use crate::simd::{Float, Lanes, Register};

/// The `k` of a positive normal number, as a float and as an offset to the bits of the exponent.
#[inline(always)]
pub(super) fn exponent<R: Register>(x: Lanes<R>) -> (Lanes<R>, Lanes<R>) {
    let one = Lanes::<R>::splat(1.0);
    let biased = x.add_bits(one.sub_bits(FRAC_1_SQRT_2));
    // The last bit of this number counts ones, so setting its low bits converts an integer.
    let integers = Lanes::splat((1u64 << R::Float::FRACTION) as f64);
    let k = (biased >> R::Float::FRACTION | integers) - (one >> R::Float::FRACTION | integers);
    (k, (biased & f64::INFINITY).sub_bits(one))
}

/// `log(x)` for positive normal `x`.
#[inline(always)]
pub(super) fn log<R: Register>(x: Lanes<R>) -> Lanes<R> {
    let (k, offset) = exponent(x);
    let m = x.sub_bits(offset);
    let f = m - 1.0;
    let s = f / (m + 1.0);
    let z = s * s;
    z.either_polynomial(&LOG, &LOG_F32).mul_add(s * z, (-s).mul_add(f, k.mul_add(LN_2, f)))
}

/// Below this, `2^-k` is normal and a square is finite.
pub(super) fn large<R: Register>() -> f64 {
    Lanes::<R>::by_precision(1e150, 1e18)
}

/// `log(1 + x)` for `-1 < x < 4 * large()`, with either sign at zero. The rounded `1 + x` only chooses `k`.
#[inline(always)]
pub(super) fn log1p<R: Register>(x: Lanes<R>) -> Lanes<R> {
    let (k, offset) = exponent(x + 1.0);
    let scale = Lanes::splat(1.0).sub_bits(offset);
    let f = x.mul_add(scale, scale - 1.0);
    let s = f / (f + 2.0);
    let z = s * s;
    // One step slower than in `log` and one rounding fewer, which `asinh` and `atanh` need.
    s.mul_add(z.either_polynomial(&LOG, &LOG_F32).mul_add(z, -f), k.mul_add(LN_2, f))
}

pub struct Log;

impl Kernel for Log {
    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        x.is_positive_normal().require()?;
        Some([log(x); 2])
    }

    fn rare<R: Callable>(x: Lanes<R>, _: Lanes<R>) -> [Lanes<R>; 2] {
        [External::Log.of(x); 2]
    }
}

pub struct Log1p;

impl Kernel for Log1p {
    const FOURFOLD: bool = true;

    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        (Lanes::splat(-1.0).lt(x) & x.lt(large::<R>())).require()?;
        Some([log1p(x) | x.sign(); 2])
    }

    fn rare<R: Callable>(x: Lanes<R>, _: Lanes<R>) -> [Lanes<R>; 2] {
        [External::Log1p.of(x); 2]
    }
}
