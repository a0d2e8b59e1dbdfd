//! The composed special functions against mpmath: values, and first and second derivatives in every order of modes. Run
//! with `--nocapture` for the worst errors.

use gradlift::Result;
use gradlift::prelude::*;

use crate::backends::{assert_gives, both, error_of, eval};
use crate::slopes::{Mode, derivative, paths, points, table, ulps, worst_error};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

type Function = fn([Tensor; 3]) -> Tensor;

/// A name, the number of operands, the function, and the ULPs that it is allowed at each order.
type Special = (&'static str, usize, Function, [f64; 3]);

const FUNCTIONS: &[Special] = &[
    ("log1mexp", 1, |[x, ..]| x.log1mexp(), [3.5, 4.0, 8.0]),
    ("sinc", 1, |[x, ..]| x.sinc(), [3.5, 16.0, 64.0]),
    ("i0e", 1, |[x, ..]| x.i0e(), [8.0, 64.0, 450.0]),
    ("i1e", 1, |[x, ..]| x.i1e(), [8.0, 64.0, 450.0]),
    ("xlogy", 2, |[x, y, _]| x.xlogy(y), [3.5; 3]),
    ("lbeta", 2, |[a, b, _]| a.lbeta(b), [450.0, 8.0, 32.0]),
    ("gammainc", 2, |[a, x, _]| a.gammainc(x), INCOMPLETE),
    ("gammaincc", 2, |[a, x, _]| a.gammaincc(x), INCOMPLETE),
    ("betainc", 3, |[a, b, x]| a.betainc(b, x), INCOMPLETE),
];

/// These are for results from 1e-43 on. Further out in a tail, the error grows with the logarithm.
const INCOMPLETE: [f64; 3] = [450.0; 3];

/// The place in a line of the derivative by these operands.
fn column(arity: usize, operands: &[usize]) -> usize {
    match *operands {
        [] => arity,
        [i] => arity + 1 + i,
        [i, j] => 2 * arity + 1 + (0..i.min(j)).map(|row| arity - 1 - row).sum::<usize>() + i.max(j),
        _ => unreachable!("the table stops at the second order"),
    }
}

/// The worst error of each order, over its share of the tail's logarithm.
fn check(
    options: &Options,
    text: &str,
    &(name, arity, f, allowed): &Special,
    dtype: DType,
) -> Result<[f64; 3]> {
    let points = points(text, name, dtype);
    let paths = [vec![vec![]], paths(arity)].concat();
    let results = eval(options, || {
        let at =
            [0, 1, 2].map(|i| parameter(points.iter().map(|point| point[i]).collect::<Vec<_>>()).cast(dtype));
        paths.iter().map(|path| derivative(f, path, at)).collect::<Vec<_>>()
    })?;
    let mut worst = [0.0f64; 3];
    for (path, result) in paths.iter().zip(results) {
        let (order, label) = (path.len(), format!("{path:?} of {name} in {dtype}"));
        let entry = column(arity, &Vec::from_iter(path.iter().map(|&(_, operand)| operand)));
        let error = |got, want: f64| {
            let is_tail = allowed == INCOMPLETE && dtype == DType::F64 && want != 0.0;
            ulps(got, want, dtype) / if is_tail { (-want.abs().ln() / 100.0).max(1.0) } else { 1.0 }
        };
        worst[order] =
            worst[order].max(worst_error(&label, &points, [arity, entry], &result, error, allowed[order]));
    }
    Ok(worst)
}

fn sweep(dtype: DType) {
    let text = table("GRADLIFT_SPECIAL", include_str!("special.txt"));
    both(|options| {
        FUNCTIONS.iter().try_for_each(|special| {
            let [value, first, second] = check(options, &text, special, dtype)?;
            println!("{:16}{dtype}{value:8.1}{first:8.1}{second:8.1}", special.0);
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

/// The derivative of `f` by each of `operands` in turn, at one point.
fn by(f: Function, operands: &[usize], at: [f64; 3]) -> Tensor {
    derivative(f, &Vec::from_iter(operands.iter().map(|&k| (Mode::Reverse, k))), at.map(parameter))
}

#[test]
fn limits_are_those_of_scipy() {
    let (a, x) =
        ([2.0, 2.0, 0.0, INF, 0.0, INF, -1.0, 2.0, NAN], [0.0, INF, 1.0, 1.0, 0.0, INF, 1.0, -1.0, 1.0]);
    assert_gives(|| parameter(a).gammainc(parameter(x)), &[0.0, 1.0, 1.0, 0.0, NAN, NAN, NAN, NAN, NAN]);
    assert_gives(|| parameter(a).gammaincc(parameter(x)), &[1.0, 0.0, 0.0, 1.0, NAN, NAN, NAN, NAN, NAN]);
    assert_gives(
        || parameter(2.0).betainc(3, parameter([0.0, 1.0, -0.1, 1.1, NAN])),
        &[0.0, 1.0, NAN, NAN, NAN],
    );
    let (a, b) = ([0.0, 1.0, INF, 1.0, 0.0, -1.0], [1.0, 0.0, 1.0, INF, 0.0, 1.0]);
    assert_gives(|| parameter(a).betainc(parameter(b), 0.5), &[1.0, 0.0, 0.0, 1.0, NAN, NAN]);
    assert_gives(|| parameter([0.0, INF, NAN]).lbeta(2), &[INF, -INF, NAN]);
    assert_gives(|| parameter([1.0, -0.5]).lbeta(1), &[0.0, 2f64.ln()]);
    assert_gives(|| parameter([0.0, -INF, 1.0]).log1mexp(), &[-INF, 0.0, NAN]);
    assert_gives(|| parameter(0.0).xlogy(parameter([0.0, -1.0, INF, NAN])), &[0.0, 0.0, 0.0, NAN]);
    assert_gives(|| parameter([0.0, -3.0, 1e300, NAN]).sinc(), &[1.0, 0.0, 0.0, NAN]);
    let ends = [0.0, INF, -INF, NAN];
    assert_gives(
        || [parameter(ends).i0e(), parameter(ends).i1e()],
        &[1.0, 0.0, 0.0, NAN, 0.0, 0.0, 0.0, NAN],
    );
}

#[test]
fn slopes_at_the_ends_of_the_support() {
    let gamma: Function = |[a, x, _]| a.gammainc(x);
    assert_gives(|| [0.5, 1.0, 2.0].map(|a| by(gamma, &[1], [a, 0.0, 0.0])), &[INF, 1.0, 0.0]);
    assert_gives(|| [1.0, 2.0].map(|a| by(gamma, &[1, 1], [a, 0.0, 0.0])), &[-1.0, 1.0]);
    assert_gives(|| [0.0, 1e300, INF].map(|x| by(gamma, &[0], [20.0, x, 0.0])), &[0.0; 3]);
    assert_gives(|| [0, 1].map(|k| by(gamma, &[k], [2.0, -1.0, 0.0])), &[NAN; 2]);
    let beta: Function = |[a, b, x]| a.betainc(b, x);
    assert_gives(|| [0.0, 1.0].map(|x| by(beta, &[2], [1.0, 100.0, x])), &[100.0, 0.0]);
    assert_gives(|| [0, 1, 2].map(|k| by(beta, &[k], [3.0, 1.0, 1.0])), &[0.0, 0.0, 3.0]);
    let xlogy: Function = |[x, y, _]| x.xlogy(y);
    assert_gives(
        || [&[0][..], &[1], &[0, 1]].map(|k| by(xlogy, k, [0.0, 4.0, 0.0])),
        &[4f64.ln(), 0.0, 0.25],
    );
    assert_gives(|| by(|[x, ..]| x.log1mexp(), &[0], [0.0; 3]), &[-INF]);
    assert_gives(|| by(|[x, ..]| x.sinc(), &[0, 0], [0.0; 3]), &[-std::f64::consts::PI.powi(2) / 3.0]);
    assert_gives(|| [0.0, 1.0].map(|p| by(|[p, ..]| p.ndtri(), &[0], [p; 3])), &[INF; 2]);
}

#[test]
fn closed_forms_hold_at_high_orders_and_huge_operands() {
    // `betainc(a, 1, x)` is `x^a`, and `lbeta(a, 1)` is `-log(a)`.
    let power: Function = |[a, b, x]| a.betainc(b, x);
    assert_gives(|| by(power, &[0, 0, 0], [2.5, 1.0, 0.25]), &[0.25f64.ln().powi(3) / 32.0]);
    assert_gives(
        || [&[][..], &[0]].map(|k| by(|[a, b, _]| a.lbeta(b), k, [1e250, 1.0, 0.0])),
        &[-1e250f64.ln(), -1e-250],
    );
    // The third derivative of `log_ndtr` tends to `-2 / x^3`.
    assert_gives(|| by(|[x, ..]| x.log_ndtr(), &[0, 0, 0], [-1e10; 3]), &[2e-30]);
    // By symmetry, and by Ramanujan's expansion of the mass below the mean.
    assert_gives(|| parameter(1e7).betainc(1e7, 0.5), &[0.5]);
    assert_gives(
        || parameter(1e9).gammainc(1e9),
        &[0.5 + 1.0 / (3.0 * (std::f64::consts::TAU * 1e9).sqrt())],
    );
}

#[test]
fn an_element_does_not_depend_on_its_neighbours_and_what_is_not_read_adds_nothing() {
    both(|options| {
        let results = eval(options, || {
            let slope = |a: Tensor| vjp(|a: Tensor| a.gammaincc(3).at(0), a).1(1.0.into());
            (slope(parameter([2.5])), slope(parameter([2.5, -1.0, 4000.0, NAN])))
        })?;
        assert_eq!(results[1].to_vec(), [results[0].item()?, 0.0, 0.0, 0.0]);
        Ok(())
    });
}

#[test]
fn operands_that_are_not_real_floats_are_refused_at_the_callers_line() {
    let (error, line) = (error_of(|| ones(2).cast(DType::I64).betainc(1, 1)).to_string(), line!());
    assert!(
        error.contains("betainc takes real floats") && error.contains(&format!("special.rs:{line}")),
        "{error}"
    );
    assert!(error_of(|| ones(2).gammainc(ones(3))).to_string().contains("do not broadcast"));
    assert!(error_of(|| complex(1.0, 2.0).i0e()).to_string().contains("i0e takes real floats"));
}
