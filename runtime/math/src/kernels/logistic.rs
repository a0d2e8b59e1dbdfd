//! `sigmoid`, `softplus`, `tanh` and their slopes, all from `e = exp(-|x|)`, which cannot overflow and leaves
//! nothing to cancel in the tails.

use super::Kernel;
use super::coefficients::{LOG_TO_TWO, LOG_TO_TWO_F32};
use super::exp::{Reduced, exp, exp_anywhere};
use crate::simd::{Lanes, Register};

#[inline(always)]
fn sigmoid<R: Register>(x: Lanes<R>, e: Lanes<R>) -> Lanes<R> {
    x.select(e, 1.0) / (e + 1.0)
}

/// `(1 + e)^2`, without doubling the rounding error of `1 + e`.
#[inline(always)]
fn one_plus_squared<R: Register>(e: Lanes<R>) -> Lanes<R> {
    e.mul_add(e + 2.0, 1.0)
}

pub struct SigmoidAndSlope;

impl Kernel for SigmoidAndSlope {
    const FOURFOLD: bool = true;

    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        let e = exp(x | -0.0);
        Some([sigmoid(x, e), e / one_plus_squared(e)])
    }
}

/// `max(x, 0) + log1p(e)`, where `e <= 1` needs no reduction.
pub struct SoftplusAndSigmoid;

impl Kernel for SoftplusAndSigmoid {
    const FOURFOLD: bool = true;

    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        let e = exp(x | -0.0);
        let s = e / (e + 2.0);
        let z = s * s;
        let correction = z.either_polynomial(&LOG_TO_TWO, &LOG_TO_TWO_F32).mul_add(z, -e);
        Some([s.mul_add(correction, e) + x.max(0.0), sigmoid(x, e)])
    }
}

/// `(1 - e) / (1 + e)` and `4 e / (1 + e)^2` with `e = exp(-2 |x|)`, and `1 - e` taken from `expm1(r)`.
pub struct TanhAndSlope;

impl Kernel for TanhAndSlope {
    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        let a = x.abs();
        let reduced = Reduced::new(-2.0, a);
        let (power, rest) = (reduced.power(), reduced.expm1());
        let e = power.mul_add(rest, power);
        let mut tanh = (-power).mul_add(rest, 1.0 - power) / power.mul_add(rest, 1.0 + power);
        let mut slope = e * 4.0 / one_plus_squared(e);
        let far = Lanes::splat(Reduced::<R>::LIMIT / 2.0).lt(a);
        if far.any() {
            std::hint::cold_path();
            tanh = far.select(1.0, tanh);
            slope = far.select(exp_anywhere(4.0, a * -2.0), slope);
        }
        Some([tanh | x.sign(), slope])
    }
}
