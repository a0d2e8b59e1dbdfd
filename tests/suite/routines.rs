//! The functions of whole arrays against mpmath: values, and first and second derivatives in every order of modes. Run with
//! `--nocapture` for the worst errors. `scripts/routines.py` has the same functions, from a vector to a vector.

use gradlift::prelude::*;
use gradlift::solvers::{OdeOptions, fixed_point, odeint, root};
use gradlift::{Result, apply, solve_tridiagonal};

use crate::backends::both;
use crate::slopes::{Mode, points, table};

type Function = fn(Tensor) -> Tensor;

/// A name, the function, and the error that it is allowed at each order. That is relative to the largest element of the
/// result, in units of rounding or, for `odeint`, of its tolerance.
type Routine = (&'static str, Function, [f64; 3]);

const ROUNDED: [f64; 3] = [4.0, 8.0, 16.0];
/// For what a gap of 0.1 between two values, or a condition number of 100, magnifies.
const MAGNIFIED: [f64; 3] = [64.0, 128.0, 256.0];
const INTEGRATED: [f64; 3] = [16.0, 64.0, 256.0];

const ROUTINES: &[Routine] = &[
    ("eigh", |x| eigh(x.reshape([5, 5])), MAGNIFIED),
    ("complex_eigh", |x| parts(eigh(joined(x).reshape([3, 3]))), MAGNIFIED),
    ("svd", |x| svd(x.reshape([6, 4])), MAGNIFIED),
    ("wide_svd", |x| svd(x.reshape([3, 4])), MAGNIFIED),
    ("complex_svd", |x| parts(svd(joined(x).reshape([4, 3]))), MAGNIFIED),
    ("square_complex_svd", |x| parts(svd(joined(x).reshape([3, 3]))), MAGNIFIED),
    ("wide_complex_svd", |x| parts(svd(joined(x).reshape([2, 3]))), MAGNIFIED),
    ("qr", |x| qr(x.reshape([6, 4])), MAGNIFIED),
    ("wide_qr", |x| qr(x.reshape([3, 4])), MAGNIFIED),
    ("complex_qr", |x| parts(qr(joined(x).reshape([4, 3]))), MAGNIFIED),
    ("wide_complex_qr", |x| parts(qr(joined(x).reshape([2, 3]))), MAGNIFIED),
    ("complex_det", |x| parts(joined(x).reshape([5, 5]).det().flatten()), MAGNIFIED),
    ("complex_sign", |x| parts(joined(x).sign()), ROUNDED),
    ("expm", |x| (4.0 * x).reshape([4, 4]).expm().flatten(), MAGNIFIED),
    ("solve_tridiagonal", |x| solve_tridiagonal(x.at(..6), x.at(6..13), x.at(13..19), x.at(19..)), MAGNIFIED),
    ("sort", |x| all([x.sort(0), x.argsort(0).cast(x.dtype())]), [0.0, 4.0, 0.0]),
    ("quantile", |x| all([x.at(1..).median(), x.at(1..).quantile(0.5 * (x.at(0) + 1.0))]), ROUNDED),
    ("interp", interp, ROUNDED),
    ("cumprod", |x| x.cumprod(0), ROUNDED),
    ("fft", |x| parts(joined(x).fft()), ROUNDED),
    ("ifft", |x| parts(joined(x).ifft()), ROUNDED),
    ("rfft", |x| parts(x.rfft()), ROUNDED),
    ("irfft", |x| joined(x).irfft(14), ROUNDED),
    ("root", |x| root(|y: Tensor| y + 0.5 * (y.flip(0) * x.at(..3)).sin() - x.at(3..), x.at(3..)), MAGNIFIED),
    ("fixed_point", |x| fixed_point(|y: Tensor| 0.5 * (y * x.at(0)).cos() + x.at(1), x.at(1..)), MAGNIFIED),
    ("odeint", |x| logistic(x, false), INTEGRATED),
    ("odeint stiff", |x| logistic(x, true), INTEGRATED),
    ("odeint_with_a_jump", |x| switched(x, false), INTEGRATED),
    ("odeint_with_a_jump stiff", |x| switched(x, true), INTEGRATED),
];

fn joined(x: Tensor) -> Tensor {
    complex(x.at(..x.size() / 2), x.at(x.size() / 2..))
}

fn parts(z: Tensor) -> Tensor {
    all([z.real(), z.imag()])
}

fn all<const N: usize>(results: [Tensor; N]) -> Tensor {
    concat(results.map(Tensor::flatten), 0)
}

fn eigh(a: Tensor) -> Tensor {
    all(a.eigh().into())
}

fn svd(a: Tensor) -> Tensor {
    all(a.svd().into())
}

fn qr(a: Tensor) -> Tensor {
    all(a.qr().into())
}

fn interp(x: Tensor) -> Tensor {
    let (knots, points) = (arange(6).cast(x.dtype()) + 0.25 * x.at(..6), 2.5 + 3.0 * x.at(12..));
    all([points.interp(knots, x.at(6..12)), knots.searchsorted(points).cast(x.dtype())])
}

fn tolerance(dtype: DType) -> f64 {
    if dtype == DType::F32 { 1e-4 } else { 1e-6 }
}

fn options(x: Tensor, stiff: bool) -> OdeOptions {
    OdeOptions::new()
        .rtol(tolerance(x.dtype()))
        .atol(1e-3 * tolerance(x.dtype()))
        .stiff(stiff)
        .max_steps(5000)
}

fn logistic(x: Tensor, stiff: bool) -> Tensor {
    let slope = |y: Tensor, t: Tensor| x.at(1) * (1.0 + t.cos()) * y * (1.0 - y / (2.0 + x.at(2)));
    odeint(slope, 0.5 + 0.25 * x.at(0), arange(4).cast(x.dtype()) + 0.25 * x.at(3..), options(x, stiff))
}

fn switched(x: Tensor, stiff: bool) -> Tensor {
    let (level, growth, decay) = (2.0 + 0.5 * x.at(0), 1.0 + 0.25 * x.at(1), 1.0 + 0.25 * x.at(2));
    let slope = |[u, v]: [Tensor; 2], _| [select(v.gt(level), -decay * u, 0), growth * v];
    all(odeint(slope, [level.ones_like(); 2], 3.0 * arange(2), options(x, stiff)).map(|states| states.at(1)))
}

/// The derivative of `f` at `x` along each of the `directions`, in these `modes`.
fn derivative(f: &dyn Fn(Tensor) -> Tensor, modes: &[Mode], x: Tensor, directions: &[Tensor]) -> Tensor {
    let Some((mode, inner)) = modes.split_first() else { return f(x) };
    let along = |step: Tensor| derivative(f, inner, x + step * directions[0], &directions[1..]);
    match mode {
        Mode::Forward => apply::jacfwd(along, x.at(0).zeros_like()),
        Mode::Reverse => apply::jacrev(along, x.at(0).zeros_like()),
    }
}

/// The worst error of each order. Fails at the first that is not allowed.
fn check(options: &Options, text: &str, &(name, f, allowed): &Routine, dtype: DType) -> Result<[f64; 3]> {
    use Mode::{Forward as F, Reverse as R};
    let lines = points(text, name.trim_end_matches(" stiff"), DType::F64);
    let epsilon = if dtype == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON };
    let unit = if allowed == INTEGRATED { tolerance(dtype) } else { epsilon };
    let mut worst = [0.0f64; 3];
    for modes in [&[][..], &[F], &[R], &[F, F], &[F, R], &[R, F], &[R, R]] {
        // Reverse mode takes one sum of the elements, with weights whose squares add up to about 1.
        let (order, is_summed, len) =
            (modes.len(), modes.iter().any(|mode| matches!(mode, R)), lines[3].len());
        let weights = Vec::from_iter((1..=len).map(|k| (k as f64).powi(2).sin() * (2.0 / len as f64).sqrt()));
        let seen = |x: Tensor| if is_summed { f(x).cast(DType::F64).dot(constant(&weights)) } else { f(x) };
        let taken = |x: Tensor, v: Tensor, w: Tensor| {
            derivative(&seen, modes, x.cast(dtype), &[v.cast(dtype), w.cast(dtype)])
        };
        let taken = jit(taken).with(options.clone());
        for point in lines.chunks_exact(6) {
            let (got, all) = (taken.call((&point[0], &point[1], &point[2]))?.to_vec(), &point[3 + order]);
            let want = if is_summed {
                vec![all.iter().zip(&weights).map(|(x, w)| x * w).sum()]
            } else {
                all.clone()
            };
            // What is zero throughout, as the curvature of a linear function is, must be exactly that.
            let size = all.iter().fold(f64::MIN_POSITIVE, |size, x| size.max(x.abs()));
            let errors = got.iter().zip(&want).map(|(got, want)| (got - want).abs() / size / unit);
            assert!(
                got.len() == want.len() && errors.clone().all(|error| error <= allowed[order]),
                "{modes:?} of {name} in {dtype} at {:?} is {got:?}, not {want:?}",
                point[0]
            );
            worst[order] = errors.fold(worst[order], f64::max);
        }
    }
    Ok(worst)
}

fn sweep(dtype: DType) {
    let text = table("GRADLIFT_ROUTINES", include_str!("routines.txt"));
    both(|options| {
        ROUTINES.iter().try_for_each(|routine| {
            let [value, first, second] = check(options, &text, routine, dtype)?;
            println!("{:28}{dtype}{value:8.1}{first:8.1}{second:8.1}", routine.0);
            Ok(())
        })
    });
}

#[test]
fn in_f64() {
    sweep(DType::F64);
}

#[test]
fn in_f32() {
    sweep(DType::F32);
}
