//! `polygamma(n, x) = (-1)^(n + 1) n! zeta(n + 1, x)`. The first order, which every Hessian of `lgamma` needs,
//! is fitted as `digamma` is. The others sum the series of `zeta` and finish it by Euler-Maclaurin.

use std::f64::consts::TAU;

use super::Kernel;
use super::coefficients::{BERNOULLI, INVERSE_E, TRIGAMMA, TRIGAMMA_BELOW, TRIGAMMA_FAR};
use super::gamma::{FAR, digamma};
use crate::external::{Callable, External};
use crate::simd::{Lanes, Register};

/// Up to this order, powers and the factorial are plain products.
const LOW_ORDER: f64 = 20.0;

pub struct Polygamma;

impl Kernel for Polygamma {
    const BINARY: bool = true;
    const SINGLE_LANES: bool = false;

    #[inline(always)]
    fn ordinary<R: Register>(n: Lanes<R>, x: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        ((n - 1.0).abs().le(0.0) & x.is_positive_normal()).require()?;
        let (inverse, small) = (1.0 / x, x.lt(1.0));
        let (u, z) = (small.select(x, x - 1.0), inverse * inverse);
        let near = u.polynomial(&TRIGAMMA) / u.polynomial(&TRIGAMMA_BELOW) + small.select(z, 0.0);
        let far = z.polynomial(&TRIGAMMA_FAR).mul_add(inverse, 0.5).mul_add(z, inverse);
        Some([x.lt(FAR).select(near, far); 2])
    }

    fn rare<R: Callable>(n: Lanes<R>, x: Lanes<R>) -> [Lanes<R>; 2] {
        [External::Polygamma.of_both(n, x); 2]
    }
}

pub fn polygamma(n: f64, x: f64) -> f64 {
    if n == 0.0 {
        return digamma(Lanes(x)).0;
    }
    if n < 0.0 || n.fract() != 0.0 || x.is_nan() || x == f64::NEG_INFINITY {
        return f64::NAN;
    }
    let odd = n % 2.0 == 1.0;
    let sign = if odd { 1.0 } else { -1.0 };
    if x.is_sign_positive() {
        return sign * magnitude(n, x);
    }
    // The series over all integers is two series from the poles on either side; the terms beyond `x` come off.
    let r = x - libm::round(x);
    let (near, far, beyond) = (magnitude(n, r.abs()), magnitude(n, 1.0 - r.abs()), magnitude(n, 1.0 - x));
    if x == 0.0 || (odd && near.is_infinite()) {
        f64::INFINITY
    } else if odd {
        near + (far - beyond)
    } else if r == 0.0 {
        f64::NAN
    } else if r.abs() == 0.5 {
        -beyond
    } else if near.is_infinite() {
        near.copysign(-r)
    } else {
        (near - far).copysign(-r) - beyond
    }
}

/// `n! zeta(n + 1, x)` for `x >= 0`, in an order that overflows or underflows only if the result does.
fn magnitude(n: f64, x: f64) -> f64 {
    if x < f64::MIN_POSITIVE || x.is_infinite() {
        return 1.0 / (x * x);
    }
    let rest = scaled_zeta(n, x);
    if n <= LOW_ORDER {
        return (1..=n as u32).rev().fold(rest, |product, k| product * (f64::from(k) / x));
    }
    // Stirling: `n! / x^n = sqrt(2 pi n) (n / (e x))^n exp(series)`. The power magnifies the rounding of its
    // base `n` times, so that is put back.
    let series: f64 = (1..6)
        .map(|k| BERNOULLI[k as usize - 1] / (f64::from(2 * k * (2 * k - 1)) * n.powi(2 * k - 1)))
        .sum();
    let ratio = n / x;
    let base = ratio * INVERSE_E[0];
    let root = libm::pow(base, n / 2.0);
    if root == 0.0 || root.is_infinite() {
        return root;
    }
    let lost =
        (-ratio).mul_add(x, n) / n + (ratio.mul_add(INVERSE_E[0], -base) + ratio * INVERSE_E[1]) / base;
    root * (rest * (TAU * n).sqrt() * libm::exp(series + n * lost)) * root
}

/// `x^n zeta(n + 1, x)` for positive `x`.
fn scaled_zeta(n: f64, x: f64) -> f64 {
    // `(x / (x + k))^n`
    let decay = |k: f64| {
        if n <= LOW_ORDER { (x / (x + k)).powi(n as i32) } else { libm::exp(-n * libm::log1p(k / x)) }
    };
    let (mut sum, mut k) = (0.0, 0.0);
    // From `n + 10` on, ten Bernoulli terms are enough. A high order dies away before that.
    while x + k < n + 10.0 {
        let term = decay(k) / (x + k);
        sum += term;
        if term <= sum * 1e-18 {
            return sum;
        }
        k += 1.0;
    }
    let inverse = 1.0 / (x + k);
    let (mut tail, mut factor, mut j) = (0.0, (n + 1.0) * inverse * inverse / 2.0, 2.0);
    for bernoulli in BERNOULLI {
        tail += bernoulli * factor;
        factor *= (n + j) * inverse * ((n + j + 1.0) * inverse) / ((j + 1.0) * (j + 2.0));
        j += 2.0;
    }
    sum + decay(k) * (tail + inverse / 2.0 + 1.0 / n)
}
