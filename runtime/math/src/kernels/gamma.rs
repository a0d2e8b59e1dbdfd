//! `lgamma` and `digamma`: rational functions with the zeros factored out on `[1, 8]`, one step of the
//! recurrence below, and Stirling's form above. One logarithm serves both ends, so positive arguments need no
//! branch. Negative arguments are reflected.

use std::f64::consts::PI;

use super::Kernel;
use super::coefficients::{
    DIGAMMA, DIGAMMA_BELOW, DIGAMMA_FAR, DIGAMMA_ROOT, LGAMMA, LGAMMA_BELOW, LGAMMA_FAR,
};
use super::log::log;
use crate::external::{Callable, External};
use crate::simd::{Lanes, Register};

/// Where the asymptotic forms take over.
pub(super) const FAR: f64 = 8.0;
/// `(log(2 pi) - 1) / 2`
const STIRLING: f64 = 0.418_938_533_204_672_7;

/// Both functions, for positive normal `x`.
#[inline(always)]
fn positive<R: Register>(x: Lanes<R>) -> [Lanes<R>; 2] {
    let (log, inverse) = (log(x), 1.0 / x);
    let (small, near) = (x.lt(1.0), x.lt(FAR));

    let u = small.select(x, x - 1.0);
    let ratio = u.polynomial(&LGAMMA) / u.polynomial(&LGAMMA_BELOW);
    let lgamma = (u * (u - 1.0)).mul_add(ratio, small.select(-log, 0.0));
    let ratio = u.polynomial(&DIGAMMA) / u.polynomial(&DIGAMMA_BELOW);
    let digamma = (u - DIGAMMA_ROOT[0] - DIGAMMA_ROOT[1]).mul_add(ratio, small.select(-inverse, 0.0));

    let z = inverse * inverse;
    let lgamma_far = (x - 0.5).mul_add(log - 1.0, z.polynomial(&LGAMMA_FAR).mul_add(inverse, STIRLING));
    let digamma_far = log + z.polynomial(&DIGAMMA_FAR).mul_add(z, inverse * -0.5);
    [near.select(lgamma, lgamma_far), near.select(digamma, digamma_far)]
}

/// `digamma(x)` for any `x`. At a negative integer the two sides disagree, so it is NaN.
pub(super) fn digamma<R: Callable>(x: Lanes<R>) -> Lanes<R> {
    let zero = Lanes::splat(0.0);
    if x.abs().lt(f64::MIN_POSITIVE).all() {
        return -1.0 / x;
    } else if zero.lt(x).all() {
        return x.lt(f64::INFINITY).select(positive(x)[1], x);
    }
    let (r, mirrored) = (x - External::Round.of(x), positive(1.0 - x)[1]);
    if Lanes::splat(0.25).lt(r.abs()).all() {
        mirrored - PI * External::Tan.of(PI * ((0.5 | r.sign()) - r))
    } else {
        zero.lt(r.abs()).select(mirrored - PI / External::Tan.of(PI * r), f64::NAN)
    }
}

pub struct LgammaAndDigamma;

impl Kernel for LgammaAndDigamma {
    const SINGLE_LANES: bool = false;

    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        x.is_positive_normal().require()?;
        Some(positive(x))
    }

    fn rare<R: Callable>(x: Lanes<R>, _: Lanes<R>) -> [Lanes<R>; 2] {
        [External::Lgamma.of(x), digamma(x)]
    }
}
