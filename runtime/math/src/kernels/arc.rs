//! The inverse trigonometric functions, each reduced to an odd polynomial on `[-1/2, 1/2]`, and `hypot`.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use super::Kernel;
use super::coefficients::{ASIN, ASIN_F32, ATAN, ATAN_F32};
use super::log::large;
use crate::external::{Callable, External};
use crate::simd::{Lanes, Register};

/// The angle of `(x, y)` in the first quadrant, measured from the nearest axis or the diagonal. The diagonal
/// takes the slopes from 1/2 to 2, where `y - x` is exact.
#[inline(always)]
fn angle<R: Register>(y: Lanes<R>, x: Lanes<R>) -> Lanes<R> {
    let (flat, steep) = ((y + y).lt(x), (x + x).lt(y));
    let t = flat.select(y, steep.select(-x, y - x)) / flat.select(x, steep.select(y, y + x));
    let z = t * t;
    z.either_polynomial(&ATAN, &ATAN_F32).mul_add(t * z, t)
        + flat.select(0.0, steep.select(FRAC_PI_2, FRAC_PI_4))
}

pub struct Atan;

impl Kernel for Atan {
    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        Some([angle(x.abs(), Lanes::splat(1.0)) | x.sign(); 2])
    }
}

pub struct Atan2;

impl Kernel for Atan2 {
    const BINARY: bool = true;

    #[inline(always)]
    fn ordinary<R: Register>(y: Lanes<R>, x: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        (y.abs() + x.abs()).is_positive_normal().require()?;
        let angle = angle(y.abs(), x.abs());
        Some([x.select(PI - angle, angle) | y.sign(); 2])
    }

    fn rare<R: Callable>(y: Lanes<R>, x: Lanes<R>) -> [Lanes<R>; 2] {
        [External::Atan2.of_both(y, x); 2]
    }
}

/// From `asin(a) = pi / 2 - 2 asin(sqrt((1 - a) / 2))` above 1/2. The root is NaN outside the domain.
pub struct AsinAndAcos;

impl Kernel for AsinAndAcos {
    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        let a = x.abs();
        let small = a.le(0.5);
        let z = small.select(a * a, a.mul_add(-0.5, 0.5));
        let t = small.select(a, z.sqrt());
        let arc = z.either_polynomial(&ASIN, &ASIN_F32).mul_add(t * z, t);
        let asin = small.select(arc, arc.mul_add(-2.0, FRAC_PI_2)) | x.sign();
        Some([asin, small.select(FRAC_PI_2 - asin, x.select(arc.mul_add(-2.0, PI), arc + arc))])
    }
}

/// `sqrt(a^2 + b^2)`, where the larger square neither overflows nor underflows.
pub struct Hypot;

impl Kernel for Hypot {
    const BINARY: bool = true;

    #[inline(always)]
    fn ordinary<R: Register>(a: Lanes<R>, b: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        let size = a.abs() + b.abs();
        (size.lt(large::<R>()) & (Lanes::splat(1.0 / large::<R>()).lt(size) | size.le(0.0))).require()?;
        Some([a.mul_add(a, b * b).sqrt(); 2])
    }

    fn rare<R: Callable>(a: Lanes<R>, b: Lanes<R>) -> [Lanes<R>; 2] {
        [External::Hypot.of_both(a, b); 2]
    }
}
