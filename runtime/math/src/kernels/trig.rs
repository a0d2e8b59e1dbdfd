//! `sin`, `cos` and `tan`: `|x| = k pi / 2 + r` with `pi / 2` in three parts, and polynomials in `r`. Huge
//! arguments are left to `libm`, which reduces them with as many digits of `pi` as they need.

use std::f64::consts::FRAC_2_PI;

use super::Kernel;
use super::coefficients::{COS, COS_F32, HALF_PI, HALF_PI_F32, SIN, SIN_F32};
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

/// `k` in the lowest bits, `sin(r)` and `cos(r)`, for `a >= 0`.
#[inline(always)]
fn reduce<R: Register>(a: Lanes<R>) -> Option<(Lanes<R>, [Lanes<R>; 2])> {
    // Beyond this, the rounding of `2 / pi` could put `r` outside the interval of the fits.
    a.lt(Lanes::<R>::by_precision(1e12, 1e5)).require()?;
    let [high, middle, low] = Lanes::<R>::by_precision(HALF_PI, HALF_PI_F32);
    let rounded = a.mul_add(FRAC_2_PI, Lanes::<R>::ROUNDER);
    let k = rounded - Lanes::<R>::ROUNDER;
    let early = k.fused(-middle, k.fused(-high, a));
    Some((rounded, near_zero(k.mul_add(-low, early), early)))
}

pub struct SinAndCos;

impl Kernel for SinAndCos {
    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        let a = x.abs();
        // Here `k` is 0, so skipping the reduction halves the latency and changes no bit.
        if const { R::SCALAR } && a.lt(0.785).all() {
            let [sin, cos] = near_zero(x, x);
            return Some([sin | x.sign(), cos]);
        }
        let (k, [sin, cos]) = reduce(a)?;
        let odd = k << Lanes::<R>::TO_SIGN;
        let lower_half = k << (Lanes::<R>::TO_SIGN - 1);
        Some([
            odd.select(cos, sin) ^ (lower_half ^ x).sign(),
            odd.select(sin, cos) ^ (lower_half ^ odd).sign(),
        ])
    }

    fn rare(x: f64, _: f64) -> [f64; 2] {
        libm::sincos(x).into()
    }
}

pub struct Tan;

impl Kernel for Tan {
    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        let (k, [sin, cos]) = reduce(x.abs())?;
        let odd = k << Lanes::<R>::TO_SIGN;
        Some([(odd.select(cos, sin) / odd.select(sin, cos)) ^ (odd ^ x.sign()); 2])
    }

    fn rare(x: f64, _: f64) -> [f64; 2] {
        [libm::tan(x); 2]
    }
}
