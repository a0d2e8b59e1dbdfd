//! `exp` and `expm1`: `x = k log(2) + r` with `|r| <= log(2) / 2`, and a polynomial in `r`.

use std::f64::consts::LOG2_E;

use super::Kernel;
use super::coefficients::{EXP, EXP_F32, LN_2, LN_2_F32};
use crate::external::{Callable, External};
use crate::simd::{Lanes, Register};

/// An exponent as `k log(2) + r`.
#[derive(Clone, Copy)]
pub(super) struct Reduced<R> {
    /// `k + ROUNDER`, which has `k` in its lowest bits.
    pub rounded: Lanes<R>,
    pub r: Lanes<R>,
}

impl<R: Register> Reduced<R> {
    /// Up to this magnitude of the exponent, `2^(k - 1)` and the result are normal.
    pub const LIMIT: f64 = if Lanes::<R>::SINGLE { 86.0 } else { 707.0 };

    /// Reduces `factor * x`, which must be exact. The factor is separate to keep it off the critical path.
    #[inline(always)]
    pub fn new(factor: f64, x: Lanes<R>) -> Self {
        let [high, low] = Lanes::<R>::by_precision(LN_2, LN_2_F32);
        let rounded = x.mul_add(factor * LOG2_E, Lanes::<R>::ROUNDER);
        let k = rounded - Lanes::<R>::ROUNDER;
        Self { rounded, r: k.mul_add(-low, k.mul_add(-high, x * factor)) }
    }

    /// `(exp(r) - 1 - r) / r^2`
    #[inline(always)]
    pub fn curve(self) -> Lanes<R> {
        self.r.either_polynomial(&EXP, &EXP_F32)
    }

    /// `exp(r) - 1`
    #[inline(always)]
    pub fn expm1(self) -> Lanes<R> {
        self.curve().mul_add(self.r * self.r, self.r)
    }

    /// `exp(r)`
    #[inline(always)]
    pub fn exp(self) -> Lanes<R> {
        self.curve().mul_add(self.r * self.r, self.r + 1.0)
    }

    /// `value * 2^k`, if that is normal.
    #[inline(always)]
    pub fn scale(self, value: Lanes<R>) -> Lanes<R> {
        value.add_bits(self.rounded << Lanes::<R>::TO_EXPONENT)
    }

    /// `2^k`, if that is normal.
    #[inline(always)]
    pub fn power(self) -> Lanes<R> {
        self.scale(Lanes::splat(1.0))
    }
}

/// `factor * exp(x)` for any `x` and a small power of two. Scaling in two steps rounds a subnormal result
/// once, and gives the same bits as [`Reduced::scale`] wherever that is valid.
#[inline(always)]
pub(super) fn exp_anywhere<R: Register>(factor: f64, x: Lanes<R>) -> Lanes<R> {
    let bound = Lanes::<R>::by_precision(760.0, 120.0);
    let reduced = Reduced::new(1.0, x.min(bound).max(-bound));
    let whole = reduced.rounded << Lanes::<R>::TO_EXPONENT;
    let half = reduced.rounded >> 1 << Lanes::<R>::TO_EXPONENT;
    reduced.exp() * half.add_bits(factor) * whole.sub_bits(half).add_bits(1.0)
}

/// `exp(x)`. Underflow is common (a masked softmax), so it stays in vector code.
#[inline(always)]
pub(super) fn exp<R: Register>(x: Lanes<R>) -> Lanes<R> {
    let near = x.abs().lt(Reduced::<R>::LIMIT);
    // A loop that has this inline leaves it for anything else, so it gives the zeros itself.
    let vanishes = x.lt(Lanes::<R>::by_precision(-746.0, -104.5));
    let ordinary = if const { R::INLINED } { near | vanishes } else { near };
    if ordinary.all() {
        let reduced = Reduced::new(1.0, x);
        let power = reduced.scale(reduced.exp());
        if const { R::INLINED } { vanishes.select(0.0, power) } else { power }
    } else {
        std::hint::cold_path();
        exp_anywhere(1.0, x)
    }
}

pub struct Exp;

impl Kernel for Exp {
    const FOURFOLD: bool = true;

    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        Some([exp(x); 2])
    }
}

/// `2^k expm1(r) + (2^k - 1)`
pub struct Expm1;

impl Kernel for Expm1 {
    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        x.lt(Reduced::<R>::LIMIT).require()?;
        let reduced = Reduced::new(1.0, x.max(-40.0));
        let power = reduced.power();
        Some([power.mul_add(reduced.expm1(), power - 1.0) | x.sign(); 2])
    }

    fn rare<R: Callable>(x: Lanes<R>, _: Lanes<R>) -> [Lanes<R>; 2] {
        [External::Expm1.of(x); 2]
    }
}
