//! The standard normal distribution function, its logarithm and its inverse, from the fits of the error function.
//!
//! They are routines of their own because rounding `x / sqrt(2)` first would cost `x^2` ULP in the tails. Each is
//! within 16 ULP over its whole domain.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, SQRT_2};

use super::Kernel;
use super::coefficients::{ERFC_FAR, NDTRI_TAIL, NDTRI_TAIL_BELOW};
use super::erf::{erf_near_zero, erfinv_ratio, scaled_erfc};
use super::exp::exp;
use super::log::{large, log};
use crate::external::{Callable, External};
use crate::simd::{Lanes, Register};

/// `sqrt(2 / pi)`
const TWICE_PEAK: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

/// The parts of the tail beyond `|x|`.
struct Tail<R> {
    /// Whether `|x| < sqrt(2)`.
    is_near: Lanes<R>,
    /// `exp(-x^2 / 2)`, corrected for the rounding of the square.
    bell: Lanes<R>,
    /// Twice the mass over the bell, where it is not near and `|x| <= 39`.
    scaled: Lanes<R>,
    mass: Lanes<R>,
}

impl<R: Register> Tail<R> {
    #[inline(always)]
    fn beyond(x: Lanes<R>) -> Self {
        let size = x.abs().min(39.0);
        let (a, half) = (size * FRAC_1_SQRT_2, size * 0.5);
        let exponent = -(half * size);
        let (rough, scaled, is_near) = (exp(exponent), scaled_erfc(a), a.lt(1.0));
        let bell = (-rough).mul_add(half.fused(size, exponent), rough);
        let mass = is_near.select(1.0 - erf_near_zero(a), scaled * bell) * 0.5;
        Tail { is_near, bell, scaled, mass }
    }
}

pub struct Ndtr;

impl Kernel for Ndtr {
    const SINGLE_LANES: bool = false;

    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        let mass = Tail::beyond(x).mass;
        Some([x.select(mass, 1.0 - mass); 2])
    }
}

/// On the left the bell stays a logarithm, so nothing underflows. On the right it is `log1p` of the tail.
pub struct LogNdtrAndSlope;

impl Kernel for LogNdtrAndSlope {
    const SINGLE_LANES: bool = false;

    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        x.abs().lt(large::<R>()).require()?;
        let Tail { is_near, bell, mut scaled, mass } = Tail::beyond(x);
        let far = x.lt(-39.0);
        if far.any() {
            std::hint::cold_path();
            let inverse = -1.0 / x;
            scaled = far.select((inverse * inverse).polynomial(&ERFC_FAR) * inverse * TWICE_PEAK, scaled);
        }
        let (is_left, rest) = (is_near.select(0.0, x), 1.0 - mass);
        let whole = is_left.select(scaled * 0.5, x.select(mass, rest));
        let inverse = 1.0 / whole;
        let added = is_left.select(x * x * -0.5, x.select(0.0, (1.0 - rest - mass) * inverse));
        Some([(log(whole) + added) | -0.0, is_left.select(1.0, bell) * (inverse * (TWICE_PEAK / 2.0))])
    }

    fn rare<R: Callable>(x: Lanes<R>, _: Lanes<R>) -> [Lanes<R>; 2] {
        let is_right = Lanes::splat(0.0).lt(x);
        [is_right.select(-0.0, -0.5 * x * x), is_right.select(0.0, -x)]
    }
}

/// `erfinv` of `2 p - 1`, with `w = -log(4 p (1 - p))` taken from `p` itself, and one more fit for the far tail.
pub struct Ndtri;

#[inline(always)]
fn quantile<R: Register>(p: Lanes<R>, w: Lanes<R>) -> Lanes<R> {
    let mut ratio = erfinv_ratio(w);
    let far = Lanes::splat(36.0).lt(w);
    if far.any() {
        std::hint::cold_path();
        let u = w.sqrt() - 6.0;
        ratio = far.select(u.polynomial(&NDTRI_TAIL) / u.polynomial(&NDTRI_TAIL_BELOW), ratio);
    }
    (p + p - 1.0) * ratio * SQRT_2
}

impl Kernel for Ndtri {
    const SINGLE_LANES: bool = false;

    #[inline(always)]
    fn ordinary<R: Register>(p: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        (p.is_positive_normal() & p.lt(1.0)).require()?;
        Some([quantile(p, -log(p * 4.0 * (1.0 - p))); 2])
    }

    fn rare<R: Callable>(p: Lanes<R>, _: Lanes<R>) -> [Lanes<R>; 2] {
        let zero = Lanes::splat(0.0);
        if (zero.lt(p) & p.lt(1.0)).all() {
            return [quantile(p, -External::Log.of(4.0 * p)); 2];
        }
        [(zero.le(p) & p.le(1.0)).select((p - 0.5) * f64::INFINITY, f64::NAN); 2]
    }
}
