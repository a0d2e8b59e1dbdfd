//! `sin`, `cos` and `tan`: `|x| = k pi / 2 + r` with `pi / 2` in three parts, and polynomials in `r`. Huge
//! arguments are left to `libm`, which reduces them with as many digits of `pi` as they need.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI};

use super::Kernel;
use super::coefficients::{COS, COS_F32, HALF_PI, HALF_PI_F32, SIN, SIN_F32};
use crate::external::{Callable, External};
use crate::simd::{Lanes, Register};

/// `sin(r)` and `cos(r)`. The higher terms can start from `early`, which is `r` unless they are negligible.
#[inline(always)]
fn near_zero<R: Register>(r: Lanes<R>, early: Lanes<R>) -> [Lanes<R>; 2] {
    let z = early * early;
    [
        z.either_polynomial(&SIN, &SIN_F32).mul_add(early * z, r),
        z.either_polynomial(&COS, &COS_F32).mul_add(z, 1.0),
    ]
}

/// `k + ROUNDER`, which has `k` in its lowest bits, for `a >= 0`.
#[inline(always)]
fn quarter_turns<R: Register>(a: Lanes<R>) -> Option<Lanes<R>> {
    // Beyond this, the rounding of `2 / pi` could put `r` outside the interval of the fits.
    a.lt(Lanes::<R>::by_precision(1e12, 1e5)).require()?;
    Some(a.mul_add(FRAC_2_PI, Lanes::<R>::ROUNDER))
}

#[inline(always)]
fn sin_and_cos<R: Register>(x: Lanes<R>, turns: Lanes<R>) -> [Lanes<R>; 2] {
    let [high, middle, low] = Lanes::<R>::by_precision(HALF_PI, HALF_PI_F32);
    let k = turns - Lanes::<R>::ROUNDER;
    let early = k.fused(-middle, k.fused(-high, x.abs()));
    let [sin, cos] = near_zero(k.mul_add(-low, early), early);
    let odd = turns << Lanes::<R>::TO_SIGN;
    let lower_half = turns << (Lanes::<R>::TO_SIGN - 1);
    [odd.select(cos, sin) ^ (lower_half ^ x).sign(), odd.select(sin, cos) ^ (lower_half ^ odd).sign()]
}

pub struct SinAndCos;

impl Kernel for SinAndCos {
    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        let a = x.abs();
        // Scalar calls sit on chains along which an angle changes slowly. Within half a turn of zero, a
        // predicted branch supplies the same `k` as the arithmetic would, and sooner.
        if const { R::SCALAR } {
            if a.lt(0.785).all() {
                let [sin, cos] = near_zero(x, x);
                return Some([sin | x.sign(), cos]);
            } else if (a - FRAC_PI_2).abs().lt(0.785).all() {
                return Some(sin_and_cos(x, Lanes::splat(Lanes::<R>::ROUNDER + 1.0)));
            } else if (a - PI).abs().lt(0.785).all() {
                return Some(sin_and_cos(x, Lanes::splat(Lanes::<R>::ROUNDER + 2.0)));
            }
        }
        Some(sin_and_cos(x, quarter_turns(a)?))
    }

    fn rare<R: Callable>(x: Lanes<R>, _: Lanes<R>) -> [Lanes<R>; 2] {
        [External::Sin.of(x), External::Cos.of(x)]
    }
}

/// The quotient adds the errors of `sin` and `cos`, so here they take in what the rounding of `r` lost.
pub struct Tan;

impl Kernel for Tan {
    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        let turns = quarter_turns(x.abs())?;
        let [high, middle, low] = Lanes::<R>::by_precision(HALF_PI, HALF_PI_F32);
        let k = turns - Lanes::<R>::ROUNDER;
        let exact = k.fused(-high, x.abs());
        let part = k * middle;
        let r = exact - part;
        let lost = (exact - r - part) + k.mul_add(-low, k.fused(-middle, part));
        let z = r * r;
        let sin = r + z.either_polynomial(&SIN, &SIN_F32).mul_add(r * z, lost);
        let cos = 1.0 + z.either_polynomial(&COS, &COS_F32).mul_add(z, -r * lost);
        let odd = turns << Lanes::<R>::TO_SIGN;
        Some([(odd.select(cos, sin) / odd.select(sin, cos)) ^ (odd ^ x.sign()); 2])
    }

    fn rare<R: Callable>(x: Lanes<R>, _: Lanes<R>) -> [Lanes<R>; 2] {
        [External::Tan.of(x); 2]
    }
}
