//! `pow` as `exp(y log(x))`, with the logarithm and the product carried in two floats. The error before the
//! last rounding is small enough that a power such as `10^2` comes out exact.

use std::f64::consts::LOG2_E;

use super::Kernel;
use super::coefficients::{LN_2, LOG_TAIL, THIRD};
use super::exp::Reduced;
use super::log::exponent;
use crate::external::{Callable, External};
use crate::simd::{Lanes, Register};

/// The rounded sum and its error, for `|a| >= |b|` or `a = 0`.
#[inline(always)]
fn sum<R: Register>(a: Lanes<R>, b: Lanes<R>) -> (Lanes<R>, Lanes<R>) {
    let rounded = a + b;
    (rounded, a - rounded + b)
}

/// The rounded product and its error.
#[inline(always)]
fn product<R: Register>(a: Lanes<R>, b: Lanes<R>) -> (Lanes<R>, Lanes<R>) {
    let rounded = a * b;
    (rounded, a.fused(b, -rounded))
}

/// `log(x) / 2 = k log(2) / 2 + s + s^3 / 3 + ..` to about 63 bits, for positive normal `x`.
#[inline(always)]
fn half_log<R: Register>(x: Lanes<R>) -> (Lanes<R>, Lanes<R>) {
    let (k, offset) = exponent(x);
    let f = x.sub_bits(offset) - 1.0;
    let (below, below_low) = sum(Lanes::splat(2.0), f);
    let inverse = 1.0 / below;
    let s = f * inverse;
    let s_low = (-s).mul_add(below_low, (-s).fused(below, f)) * inverse;
    let (z, z_low) = product(s, s);
    let (cube, cube_low) = product(s, z);
    let (third, third_low) = product(cube, Lanes::splat(THIRD[0]));
    let third_low = s.mul_add(z_low, cube_low).mul_add(THIRD[0], cube.mul_add(THIRD[1], third_low));
    // `s_low` enters through the slope of the series, `1 + z + z^2 + ..`.
    let small = s_low.mul_add(z.mul_add(z, z), s_low) + k.mul_add(LN_2[1] / 2.0, third_low);
    let (series, series_low) = sum(s, third);
    let (high, low) = sum(k * (LN_2[0] / 2.0), series);
    sum(high, z.polynomial(&LOG_TAIL).mul_add(cube * z, small + series_low + low))
}

pub struct Pow;

impl Kernel for Pow {
    const BINARY: bool = true;
    const SINGLE_LANES: bool = false;

    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, y: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        let rounder = Lanes::<R>::ROUNDER;
        let (log, log_low) = half_log(x.abs());
        let (t, t_low) = product(y + y, log);
        let mut ordinary = x.abs().is_positive_normal() & t.abs().lt(Reduced::<R>::LIMIT);
        let mut sign = Lanes::splat(0.0);
        if x.any() {
            let whole = (y + rounder - rounder - y).abs().le(0.0) & y.abs().lt(rounder / 4.0);
            ordinary = ordinary & (whole | -x);
            sign = (y + rounder) << Lanes::<R>::TO_SIGN & x;
        }
        ordinary.require()?;
        let rounded = t.mul_add(LOG2_E, rounder);
        let k = rounded - rounder;
        let (r, r_low) = sum(k.mul_add(-LN_2[0], t), k.mul_add(-LN_2[1], (y + y).mul_add(log_low, t_low)));
        let reduced = Reduced { rounded, r };
        let (linear, linear_low) = sum(Lanes::splat(1.0), r);
        let exp = linear + reduced.curve().mul_add(r * r, r_low.mul_add(linear, linear_low));
        Some([reduced.scale(exp) | sign; 2])
    }

    fn rare<R: Callable>(x: Lanes<R>, y: Lanes<R>) -> [Lanes<R>; 2] {
        [External::Pow.of_both(x, y); 2]
    }
}
