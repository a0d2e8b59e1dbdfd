//! Errors against mpmath. Run with `--nocapture` for the table of the worst.

use gradlift_math::{Func, Isa};

use crate::calls::{Callee, Float};
use crate::reference::reference;

/// The promise, in ULPs. For the special functions in `f64`, 450 ULPs are at most 1e-13.
fn allowed<T: Float>(func: Func) -> f64 {
    let special = (Func::Erf..=Func::Polygamma).contains(&func);
    match func {
        Func::Remainder => 0.5,
        _ if special && !T::SINGLE => 450.0,
        _ => 3.5,
    }
}

/// The spacing of `T` around `x`.
fn ulp<T: Float>(x: f64) -> f64 {
    let binade = f64::from_bits(x.to_bits() & f64::INFINITY.to_bits());
    if T::SINGLE {
        binade.max(f32::MIN_POSITIVE.into()) * f64::from(f32::EPSILON)
    } else {
        binade.max(f64::MIN_POSITIVE) * f64::EPSILON
    }
}

/// In ULPs. NaNs, infinities and the signs of zeros must match.
fn error<T: Float>(got: T, (want, above): (T, f64)) -> f64 {
    let (x, y): (f64, f64) = (got.into(), want.into());
    if got.is(want) {
        above.abs()
    } else if x.is_finite() && y.is_finite() && x != y {
        ((x - y) / ulp::<T>(y) - above).abs()
    } else {
        f64::INFINITY
    }
}

/// Prints a row for each function, with the worst error on each set, and fails if any breaks the promise.
fn tabulate<T: Float>(
    funcs: impl Iterator<Item = Func>,
    points: impl Fn(Func) -> crate::reference::Reference<T>,
) {
    let sets: Vec<Isa> = Isa::available().collect();
    println!("\n{:14}{}", T::NAME, sets.iter().map(|set| format!("{:>10}", set.name())).collect::<String>());
    let mut broken = Vec::new();
    for func in funcs {
        let points = points(func);
        print!("{:14}", format!("{func:?}"));
        for &set in &sets {
            let got = Callee { set, first: func, second: None }.map(&points.a, &points.b);
            let errors = got.iter().zip(&points.want).map(|(&got, &want)| error(got, want));
            let (i, worst) = errors.enumerate().max_by(|x, y| x.1.total_cmp(&y.1)).unwrap();
            print!("{worst:10.2}");
            if worst > allowed::<T>(func) {
                let (a, b, got, want) = (points.a[i], points.b[i], got[i], points.want[i].0);
                broken.push(format!("{}: {func:?}({a:?}, {b:?}) is {got:?}, not {want:?}", set.name()));
            }
        }
        println!();
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn f64_is_within_the_promise() {
    tabulate(Func::ALL.into_iter(), reference::<f64>);
}

#[test]
fn f32_is_within_the_promise() {
    tabulate(Func::ALL.into_iter(), reference::<f32>);
}

/// The `f64` routines, which mpmath checks, are exact to an `f32`'s eye, and are fast enough for this many points.
#[test]
#[ignore = "takes a minute"]
fn every_257th_f32_is_within_the_promise() {
    let operands: Vec<f32> = (0..=u32::MAX).step_by(257).map(f32::from_bits).collect();
    tabulate(Func::ALL.into_iter().filter(|func| func.arity() == 1), |func| {
        let want = operands.iter().map(|&x| {
            let exact = func.eval_f64(x.into(), 0.0);
            let nearest = f64::from(exact as f32);
            (exact as f32, if nearest.is_finite() { (exact - nearest) / ulp::<f32>(nearest) } else { 0.0 })
        });
        crate::reference::Reference { a: operands.clone(), b: operands.clone(), want: want.collect() }
    });
}

#[test]
fn values_that_users_expect_to_be_exact_are() {
    for set in Isa::available() {
        let check = |first, a: f64, b: f64, want: f64| {
            let callee = Callee { set, first, second: None };
            assert!(callee.scalar(a, b)[0].is(want), "{first:?}({a}, {b}) on {}", set.name());
            assert!(callee.scalar(a as f32, b as f32)[0].is(want as f32), "{first:?}({a}, {b}) in f32");
        };
        for func in [Func::Exp, Func::Cos, Func::Cosh, Func::TanhSlope, Func::Erfc] {
            check(func, 0.0, 0.0, 1.0);
        }
        for func in [Func::Log, Func::Acos, Func::Acosh, Func::Lgamma] {
            check(func, 1.0, 0.0, 0.0);
        }
        check(Func::Lgamma, 2.0, 0.0, 0.0);
        check(Func::Sigmoid, 0.0, 0.0, 0.5);
        check(Func::SigmoidSlope, 0.0, 0.0, 0.25);
        check(Func::Hypot, 3.0, 4.0, 5.0);
        for base in -40i64..=40 {
            for exponent in 0..=9 {
                check(Func::Pow, base as f64, exponent.into(), base.pow(exponent) as f64);
            }
            check(Func::Pow, (base * base) as f64, 0.5, base.abs() as f64);
        }
    }
}
