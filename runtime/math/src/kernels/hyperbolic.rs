//! `sinh`, `cosh` and the inverse hyperbolic functions.

use super::Kernel;
use super::coefficients::{COSH, COSH_F32, SINH, SINH_F32};
use super::exp::Reduced;
use super::log::{large, log1p};
use crate::external::{Callable, External};
use crate::simd::{Lanes, Register};

/// The addition formulas for `|x| = k log(2) + r`, with polynomials for `sinh(r)` and `cosh(r)`.
pub struct SinhAndCosh;

impl Kernel for SinhAndCosh {
    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        x.abs().lt(Reduced::<R>::LIMIT).require()?;
        let Reduced { rounded, r } = Reduced::new(1.0, x.abs());
        let (half, offset) = (Lanes::splat(0.5), rounded << Lanes::<R>::TO_EXPONENT);
        let (up, down) = (half.add_bits(offset), half.sub_bits(offset));
        let (sinh_k, cosh_k) = (up - down, up + down);
        let z = r * r;
        let sinh_r = z.either_polynomial(&SINH, &SINH_F32).mul_add(r * z, r);
        let cosh_r_less_one = z.either_polynomial(&COSH, &COSH_F32) * z;
        let sinh = sinh_k + cosh_k.mul_add(sinh_r, sinh_k * cosh_r_less_one);
        let cosh = cosh_k + sinh_k.mul_add(sinh_r, cosh_k * cosh_r_less_one);
        Some([sinh | x.sign(), cosh])
    }

    fn rare<R: Callable>(x: Lanes<R>, _: Lanes<R>) -> [Lanes<R>; 2] {
        [External::Sinh.of(x), External::Cosh.of(x)]
    }
}

/// `log1p(a + a^2 / (1 + sqrt(1 + a^2)))` with `a = |x|`.
pub struct Asinh;

impl Kernel for Asinh {
    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        let a = x.abs();
        a.lt(large::<R>()).require()?;
        Some([log1p(a.mul_add(a / (a.mul_add(a, 1.0).sqrt() + 1.0), a)) | x.sign(); 2])
    }

    fn rare<R: Callable>(x: Lanes<R>, _: Lanes<R>) -> [Lanes<R>; 2] {
        [External::Asinh.of(x); 2]
    }
}

/// `log1p(t + sqrt(t^2 + 2 t))` with `t = x - 1`.
pub struct Acosh;

impl Kernel for Acosh {
    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        (Lanes::splat(1.0).le(x) & x.lt(large::<R>())).require()?;
        let t = x - 1.0;
        Some([log1p(t + t.mul_add(t, t + t).sqrt()); 2])
    }

    fn rare<R: Callable>(x: Lanes<R>, _: Lanes<R>) -> [Lanes<R>; 2] {
        [x.lt(1.0).select(f64::NAN, External::Acosh.of(x)); 2]
    }
}

/// `log1p(2 a / (1 - a)) / 2` with `a = |x|`.
pub struct Atanh;

impl Kernel for Atanh {
    #[inline(always)]
    fn ordinary<R: Register>(x: Lanes<R>, _: Lanes<R>) -> Option<[Lanes<R>; 2]> {
        let a = x.abs();
        a.lt(1.0).require()?;
        let twice = a + a;
        Some([(log1p(twice.mul_add(a / (1.0 - a), twice)) * 0.5) | x.sign(); 2])
    }

    fn rare<R: Callable>(x: Lanes<R>, _: Lanes<R>) -> [Lanes<R>; 2] {
        [External::Atanh.of(x); 2]
    }
}
