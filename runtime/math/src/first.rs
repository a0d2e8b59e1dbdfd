//! TEMPORARY: scalar loops, until the vector routines land.
use crate::{Func, Func::*, PAIRS};
use std::f64::consts::PI;

pub const ALL: [Func; 29] = [
    Exp,
    Expm1,
    Log,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    TanhSlope,
    Asinh,
    Acosh,
    Atanh,
    Sigmoid,
    SigmoidSlope,
    Softplus,
    Erf,
    Erfc,
    ErfInv,
    Lgamma,
    Digamma,
    Polygamma,
    Pow,
    Atan2,
    Hypot,
];
const B: [f64; 7] = [1. / 6., -1. / 30., 1. / 42., -1. / 30., 5. / 66., -691. / 2730., 7. / 6.];

fn digamma(mut x: f64) -> f64 {
    if x < 0. {
        let r = x - x.round();
        return if r == 0. { f64::NAN } else { digamma(1. - x) - PI / (PI * r).tan() };
    }
    let mut s = 0.;
    while x < 12. {
        s -= 1. / x;
        x += 1.;
    }
    s + x.ln() - 0.5 / x - (1..8).map(|k| B[k - 1] / (2 * k) as f64 / x.powi(2 * k as i32)).sum::<f64>()
}

fn zeta(s: f64, mut x: f64) -> f64 {
    let mut sum = 0.;
    while x < 15. + 2. * s {
        sum += x.powf(-s);
        x += 1.;
    }
    sum += x.powf(1. - s) / (s - 1.) + 0.5 * x.powf(-s);
    let mut t = s * x.powf(-s - 1.) / 2.;
    for (k, b) in B.iter().enumerate() {
        let k = 2. * (k + 1) as f64;
        sum += b * t;
        t *= (s + k - 1.) * (s + k) / ((k + 1.) * (k + 2.) * x * x);
    }
    sum
}

fn polygamma(n: f64, x: f64) -> f64 {
    let (s, sign) = (n + 1., if n % 2. == 1. { 1. } else { -1. });
    let f = x - x.floor();
    let z = if x > 0. { zeta(s, x) } else { zeta(s, f) + sign * (zeta(s, 1. - f) - zeta(s, 1. - x)) };
    sign * libm::tgamma(s) * z
}

fn erfinv(y: f64) -> f64 {
    let a = y.abs();
    if a >= 1. || a == 0. || a.is_nan() {
        return if a > 1. { f64::NAN } else { y / (1. - a) };
    }
    let mut x = (-(-a * a).ln_1p()).sqrt() * 0.9;
    for _ in 0..8 {
        let d =
            if a < 0.5 { libm::erf(x) - a } else { 1. - a - libm::erfc(x) } * PI.sqrt() / 2. * (x * x).exp();
        x -= d / (1. + x * d);
    }
    x.copysign(y)
}

#[inline(never)]
pub fn eval(f: Func, a: f64, b: f64) -> f64 {
    let e = || (-a.abs()).exp();
    match f {
        Exp => a.exp(),
        Expm1 => a.exp_m1(),
        Log => a.ln(),
        Log1p => a.ln_1p(),
        Sin => a.sin(),
        Cos => a.cos(),
        Tan => a.tan(),
        Asin => a.asin(),
        Acos => a.acos(),
        Atan => a.atan(),
        Sinh => a.sinh(),
        Cosh => a.cosh(),
        Tanh => a.tanh(),
        TanhSlope => 4. * eval(SigmoidSlope, 2. * a, b),
        Asinh => libm::asinh(a),
        Acosh => {
            if a < 1. {
                f64::NAN
            } else {
                libm::acosh(a)
            }
        }
        Atanh => libm::atanh(a),
        Sigmoid => (if a < 0. { e() } else { 1. }) / (1. + e()),
        SigmoidSlope => e() / (1. + e()).powi(2),
        Softplus => a.max(0.) + e().ln_1p(),
        Erf => libm::erf(a),
        Erfc => libm::erfc(a),
        ErfInv => erfinv(a),
        Lgamma => libm::lgamma(a),
        Digamma => digamma(a),
        Polygamma => polygamma(a, b),
        Pow => a.powf(b),
        Atan2 => a.atan2(b),
        Hypot => a.hypot(b),
    }
}

trait T: Copy + Into<f64> {
    fn of(x: f64) -> Self;
}
impl T for f64 {
    fn of(x: f64) -> f64 {
        x
    }
}
impl T for f32 {
    fn of(x: f64) -> f32 {
        x as f32
    }
}

extern "C" fn scalar<F: T, const I: usize>(a: F, b: F) -> F {
    F::of(eval(ALL[I], a.into(), b.into()))
}
unsafe extern "C" fn pair<F: T, const I: usize>(a: F, second: *mut F) -> F {
    // SAFETY: the contract of `Routine`.
    unsafe { *second = F::of(eval(PAIRS[I - 29].1, a.into(), 0.)) };
    F::of(eval(PAIRS[I - 29].0, a.into(), 0.))
}
unsafe extern "C" fn array<F: T, const I: usize>(n: usize, a: *const F, b: *const F, p: *mut F, q: *mut F) {
    for i in 0..n {
        // SAFETY: the contract of `Routine`.
        unsafe {
            let x = *a.add(i);
            *p.add(i) = if I >= 29 {
                pair::<F, I>(x, q.add(i))
            } else {
                scalar::<F, I>(x, if I >= 25 { *b.add(i) } else { x })
            };
        }
    }
}

pub fn table() -> Vec<usize> {
    macro_rules! rows { ($($s:ident: $($i:literal)*;)*) => { [$($([$s::<f64, $i> as *const (), array::<f64, $i> as *const (), $s::<f32, $i> as *const (), array::<f32, $i> as *const ()]),*),*] } }
    rows!(scalar: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28; pair: 29 30 31 32 33 34;)
        .as_flattened().iter().map(|&p| p as usize).collect()
}
