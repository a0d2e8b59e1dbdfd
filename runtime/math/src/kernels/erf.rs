//! The error function, its complement and its inverse.

use super::Kernel;
use super::coefficients::{
    ERF, ERF_F32, ERFC, ERFC_BELOW, ERFC_BELOW_F32, ERFC_F32, ERFINV, ERFINV_BELOW, ERFINV_TAIL,
    ERFINV_TAIL_BELOW,
};
use super::exp::exp;
use super::log::log;
use crate::external::Callable;
use crate::simd::{Lanes, Register};

/// `erf(x)` for `|x| <= 1`.
#[inline(always)]
pub(super) fn erf_near_zero<R: Register>(x: Lanes<R>) -> Lanes<R> {
    (x * x).either_polynomial(&ERF, &ERF_F32).mul_add(x, x)
}

/// `erfc(a) exp(a^2)` for `1 <= a <= 28`.
#[inline(always)]
pub(super) fn scaled_erfc<R: Register>(a: Lanes<R>) -> Lanes<R> {
    let u = a - 1.0;
    u.either_polynomial(&ERFC, &ERFC_F32) / u.either_polynomial(&ERFC_BELOW, &ERFC_BELOW_F32)
}

/// An odd polynomial below 1, and `1 - erfc` above.
pub struct Erf;

impl Kernel for Erf {
    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        let a = x.abs().min(6.0);
        let far = (-exp(-(a * a))).mul_add(scaled_erfc(a), 1.0);
        Some([a.lt(1.0).select(erf_near_zero(a), far) | x.sign(); 2])
    }
}

/// `1 - erf` below 1. Above, `exp(-x^2)` times a rational function, corrected for the rounding of the square.
pub struct Erfc;

impl Kernel for Erfc {
    const SINGLE_LANES: bool = false;

    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        let a = x.abs().min(28.0);
        let (exponent, scaled) = (-(a * a), scaled_erfc(a));
        let tail = exp(exponent) * (-scaled).mul_add(a.fused(a, exponent), scaled);
        Some([a.lt(1.0).select(1.0 - erf_near_zero(x), x.select(2.0 - tail, tail)); 2])
    }
}

/// `erfinv(x) / x`, given `w = -log(1 - x^2)` up to 36.1.
#[inline(always)]
pub(super) fn erfinv_ratio<R: Register>(w: Lanes<R>) -> Lanes<R> {
    let mut ratio = w.polynomial(&ERFINV) / w.polynomial(&ERFINV_BELOW);
    let far = Lanes::splat(6.25).lt(w);
    if far.any() {
        std::hint::cold_path();
        let u = w.sqrt() - 2.5;
        ratio = far.select(u.polynomial(&ERFINV_TAIL) / u.polynomial(&ERFINV_TAIL_BELOW), ratio);
    }
    ratio
}

/// `x` times a rational function of `w = -log(1 - x^2)`, or in the tails of `sqrt(w)`.
pub struct ErfInv;

impl Kernel for ErfInv {
    const SINGLE_LANES: bool = false;

    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        x.abs().lt(1.0).require()?;
        let w = -log((1.0 - x) * (1.0 + x));
        Some([x * erfinv_ratio(w); 2])
    }

    fn rare<R: Callable>(x: Lanes<R>, _: Lanes<R>) -> [Lanes<R>; 2] {
        [x.abs().le(1.0).select(x * f64::INFINITY, f64::NAN); 2]
    }
}
