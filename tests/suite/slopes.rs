//! The first and second derivatives of each elementwise function against mpmath, over the whole range of the
//! floats and in every order of modes. Run with `--nocapture` for the worst errors.

use gradlift::Result;
use gradlift::prelude::*;

use crate::backends::{assert_gives, both, eval};

/// For each order, in ULPs. The worst cases are those where an operand of `exp` is rounded in the far tails.
const ALLOWED: [f64; 2] = [512.0, 1024.0];

type Function = fn([Tensor; 2]) -> Tensor;

const FUNCTIONS: &[(&str, Function)] = &[
    ("sqrt", |[x, _]| x.sqrt()),
    ("recip", |[x, _]| 1.0 / x),
    ("square", |[x, _]| x.square()),
    ("cube", |[x, _]| x.powi(3)),
    ("inverse_square", |[x, _]| x.powi(-2)),
    ("exp", |[x, _]| x.exp()),
    ("expm1", |[x, _]| x.expm1()),
    ("log", |[x, _]| x.log()),
    ("log1p", |[x, _]| x.log1p()),
    ("sin", |[x, _]| x.sin()),
    ("cos", |[x, _]| x.cos()),
    ("tan", |[x, _]| x.tan()),
    ("asin", |[x, _]| x.asin()),
    ("acos", |[x, _]| x.acos()),
    ("atan", |[x, _]| x.atan()),
    ("sinh", |[x, _]| x.sinh()),
    ("cosh", |[x, _]| x.cosh()),
    ("tanh", |[x, _]| x.tanh()),
    ("asinh", |[x, _]| x.asinh()),
    ("acosh", |[x, _]| x.acosh()),
    ("atanh", |[x, _]| x.atanh()),
    ("sigmoid", |[x, _]| x.sigmoid()),
    ("softplus", |[x, _]| x.softplus()),
    ("erf", |[x, _]| x.erf()),
    ("erfc", |[x, _]| x.erfc()),
    ("erfinv", |[x, _]| x.erfinv()),
    ("ndtr", |[x, _]| x.ndtr()),
    ("log_ndtr", |[x, _]| x.log_ndtr()),
    ("ndtri", |[x, _]| x.ndtri()),
    ("lgamma", |[x, _]| x.lgamma()),
    ("digamma", |[x, _]| x.digamma()),
    ("trigamma", |[x, _]| x.polygamma(1)),
    ("divide", |[a, b]| a / b),
    ("pow", |[a, b]| a.pow(b)),
    ("atan2", |[a, b]| a.atan2(b)),
    ("hypot", |[a, b]| a.hypot(b)),
    ("logaddexp", |[a, b]| a.logaddexp(b)),
];

#[derive(Clone, Copy, Debug)]
pub enum Mode {
    Forward,
    Reverse,
}

/// A derivative with respect to one operand.
type Step = (Mode, usize);

/// The derivative of `f` by each step in turn, element by element.
pub fn derivative<const N: usize>(f: fn([Tensor; N]) -> Tensor, steps: &[Step], at: [Tensor; N]) -> Tensor {
    let Some((&(mode, operand), inner)) = steps.split_last() else { return f(at) };
    let along =
        |x: Tensor| derivative(f, inner, std::array::from_fn(|k| if k == operand { x } else { at[k] }));
    let (x, ones) = (at[operand], at[operand].ones_like());
    match mode {
        Mode::Forward => jvp(along, x, ones).1,
        Mode::Reverse => vjp(along, x).1(ones),
    }
}

/// Every way to take one or two steps.
pub fn paths(arity: usize) -> Vec<Vec<Step>> {
    let steps = || (0..arity).flat_map(|operand| [(Mode::Forward, operand), (Mode::Reverse, operand)]);
    let twice = steps().flat_map(|first| steps().map(move |second| vec![first, second]));
    steps().map(|step| vec![step]).chain(twice).collect()
}

/// The lines that a script wrote for a function. Those of `scripts/derivatives.py` have the operands, the gradient, and
/// the upper triangle of the Hessian.
pub fn points(text: &str, name: &str, dtype: DType) -> Vec<Vec<f64>> {
    let number = |field: &str| match dtype {
        DType::F32 => field.parse::<f32>().unwrap().into(),
        _ => field.parse::<f64>().unwrap(),
    };
    let (_, section) = text.split_once(&format!("# {name} {dtype}")).unwrap();
    let lines = section.lines().skip(1).take_while(|line| !line.starts_with('#'));
    lines.map(|line| line.split(' ').map(number).collect()).collect()
}

pub fn ulps(got: f64, want: f64, dtype: DType) -> f64 {
    let (least, epsilon) = match dtype {
        DType::F32 => (f32::MIN_POSITIVE.into(), f32::EPSILON.into()),
        _ => (f64::MIN_POSITIVE, f64::EPSILON),
    };
    if got.is_nan() { f64::INFINITY } else { (got - want).abs() / (want.abs().max(least) * epsilon) }
}

/// The worst `error` of the results against the column `entry` of the points, whose first `arity` columns are the
/// operands. Fails at the first that is not allowed, or if few points have that column.
pub fn worst_error(
    label: &str,
    points: &[Vec<f64>],
    [arity, entry]: [usize; 2],
    results: &Array,
    error: impl Fn(f64, f64) -> f64,
    allowed: f64,
) -> f64 {
    let (mut worst, mut checked) = (0.0f64, 0);
    for (point, got) in points.iter().zip(results.to_vec()).filter(|(point, _)| !point[entry].is_nan()) {
        let (at, want) = (&point[..arity], point[entry]);
        let error = error(got, want);
        assert!(error <= allowed, "{label} at {at:?} is {got:?}, not {want:?}");
        worst = worst.max(error);
        checked += 1;
    }
    assert!(checked > points.len() / 4, "too few points for {label}");
    worst
}

/// The `stored` table, unless `scripts/sweep` names a denser file in this variable.
pub fn table(variable: &str, stored: &str) -> String {
    std::env::var_os(variable).map_or_else(|| stored.into(), |path| std::fs::read_to_string(path).unwrap())
}

/// The worst error of each order. Fails at the first that is not allowed.
fn check(options: &Options, text: &str, (name, f): (&str, Function), dtype: DType) -> Result<[f64; 2]> {
    let points = points(text, name, dtype);
    let arity = if points[0].len() == 3 { 1 } else { 2 };
    let paths = paths(arity);
    let results = eval(options, || {
        let column =
            |i: usize| parameter(points.iter().map(|point| point[i]).collect::<Vec<_>>()).cast(dtype);
        let at = [column(0), column(arity - 1)];
        paths.iter().map(|path| derivative(f, path, at)).collect::<Vec<_>>()
    })?;
    let mut worst = [0.0f64; 2];
    for (path, result) in paths.iter().zip(results) {
        let order = path.len() - 1;
        let entry = path.len() * arity + path.iter().map(|&(_, operand)| operand).sum::<usize>();
        let label = format!("{path:?} of {name} in {dtype}");
        let error = |got, want| ulps(got, want, dtype);
        worst[order] =
            worst[order].max(worst_error(&label, &points, [arity, entry], &result, error, ALLOWED[order]));
    }
    Ok(worst)
}

fn sweep(dtype: DType) {
    let text = table("GRADLIFT_SLOPES", include_str!("slopes.txt"));
    both(|options| {
        FUNCTIONS.iter().try_for_each(|&function| {
            let [first, second] = check(options, &text, function, dtype)?;
            println!("{:16}{dtype}{first:8.1}{second:8.1}", function.0);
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

#[test]
fn at_the_origin_and_far_out() {
    let slope = |f: Function, at: [f64; 2], operand| {
        [Mode::Forward, Mode::Reverse].map(|mode| derivative(f, &[(mode, operand)], at.map(parameter)))
    };
    assert_gives(|| slope(|[a, b]| a.hypot(b), [0.0, 0.0], 0), &[0.0; 2]);
    assert_gives(|| slope(|[a, b]| a.hypot(b), [-f64::INFINITY, 2.0], 0), &[-1.0; 2]);
    assert_gives(|| slope(|[a, b]| a.hypot(b), [f64::INFINITY, 2.0], 1), &[0.0; 2]);
    assert_gives(|| slope(|[a, b]| a.hypot(b), [f64::NAN, 2.0], 1), &[f64::NAN; 2]);
    assert_gives(|| slope(|[a, b]| a.atan2(b), [1.0, f64::INFINITY], 0), &[0.0; 2]);
    assert_gives(|| slope(|[x, _]| x.atan(), [f64::INFINITY, 0.0], 0), &[0.0; 2]);
    assert_gives(|| slope(|[a, b]| a.pow(b), [-1.0, 1e20], 0), &[-1e20; 2]);

    let curvature = |f: Function, at: [f64; 2]| {
        let twice = paths(1).into_iter().filter(|path| path.len() == 2);
        twice.map(|path| derivative(f, &path, at.map(parameter))).collect::<Vec<_>>()
    };
    assert_gives(|| curvature(|[a, b]| a.hypot(b), [0.0, 0.0]), &[0.0; 4]);
    assert_gives(|| curvature(|[a, b]| a.hypot(b), [1e10, 1.0]), &[1e-30; 4]);
    assert_gives(|| curvature(|[x, _]| x.atan(), [1e100, 0.0]), &[-2e-300; 4]);
    assert_gives(|| curvature(|[x, _]| x.atan(), [0.0, 0.0]), &[0.0; 4]);
}
