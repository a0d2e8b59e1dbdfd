//! The densities, masses and tails against mpmath: values, and slopes by every operand in both modes. Run with
//! `--nocapture` for the worst errors.

use gradlift::Result;
use gradlift::prelude::*;
use gradlift::stats::*;

use crate::backends::{both, eval};
use crate::slopes::{points, table};

/// A name, the number of counts among the operands, and the function.
type Density = (&'static str, usize, fn(&[Tensor]) -> Tensor);

macro_rules! densities {
    ($($counts:literal, $places:tt: $($name:ident)*;)*) => {
        &[$($((stringify!($name), $counts, densities!($name $places)),)*)*]
    };
    ($name:ident [$($place:literal),*]) => { |x| $name($(x[$place]),*) };
}

const SCALARS: &[Density] = densities! {
    0, [0, 1, 2]: normal_lpdf normal_lcdf normal_lccdf lognormal_lpdf lognormal_lcdf lognormal_lccdf;
    0, [0, 1, 2, 3]: student_t_lpdf student_t_lcdf student_t_lccdf;
    0, [0, 1, 2]: cauchy_lpdf cauchy_lcdf cauchy_lccdf logistic_lpdf logistic_lcdf logistic_lccdf;
    0, [0, 1]: exponential_lpdf exponential_lcdf exponential_lccdf;
    0, [0, 1, 2]: gamma_lpdf gamma_lcdf gamma_lccdf weibull_lpdf weibull_lcdf weibull_lccdf;
    0, [0, 1, 2]: beta_lpdf beta_lcdf beta_lccdf uniform_lpdf uniform_lcdf uniform_lccdf;
    1, [0, 1]: bernoulli_lpmf bernoulli_logit_lpmf poisson_lpmf poisson_log_lpmf;
    2, [0, 1, 2]: binomial_lpmf binomial_logit_lpmf;
    1, [0, 1, 2]: neg_binomial_2_lpmf neg_binomial_2_log_lpmf;
};

/// These make their vectors and matrices of the operands as `scripts/densities.py` does.
const VECTORS: &[Density] = &[
    ("categorical_logit_lpmf", 1, |x| categorical_logit_lpmf(x[0], stack(&x[1..], 1))),
    ("ordered_logistic_lpmf", 1, |x| ordered_logistic_lpmf(x[0], x[1], stack(&x[2..], 1))),
    ("dirichlet_lpdf", 0, |x| {
        let shares = [x[0], (1.0 - x[0]) * x[1], (1.0 - x[0]) * (1.0 - x[1])];
        dirichlet_lpdf(stack(shares, 1), stack(&x[2..], 1))
    }),
    ("multi_normal_cholesky_lpdf", 0, |x| {
        let lower = stack([x[4], x[4].zeros_like(), x[5], x[6]], 1).reshape([-1, 2, 2]);
        multi_normal_cholesky_lpdf(stack(&x[..2], 1), stack(&x[2..4], 1), lower)
    }),
    ("lkj_corr_cholesky_lpdf", 0, |x| {
        let (rest, zero) = (|x: Tensor| ((1.0 - x) * (1.0 + x)).sqrt(), x[0].zeros_like());
        let rows = [
            [zero + 1.0, zero, zero],
            [x[0], rest(x[0]), zero],
            [x[1], rest(x[1]) * x[2], rest(x[1]) * rest(x[2])],
        ];
        lkj_corr_cholesky_lpdf(stack(rows.concat(), 1).reshape([-1, 3, 3]), x[3])
    }),
];

/// The error that a function is allowed, in roundings of the sizes in the table.
fn allowed(name: &str) -> f64 {
    // The terms of these grow with the shapes, which go up to 1,000.
    if ["gamma_lpdf", "beta_lpdf", "dirichlet_lpdf"].contains(&name) { 256.0 } else { 64.0 }
}

/// The worst error of the values and of the slopes.
fn check(options: &Options, text: &str, &(name, counts, f): &Density, dtype: DType) -> Result<[f64; 2]> {
    let points = points(text, name, dtype);
    let arity = (points[0].len() + 2 * counts - 2) / 3;
    let results = eval(options, || {
        let column =
            |i| parameter(Vec::from_iter(points.iter().map(|point: &Vec<f64>| point[i]))).cast(dtype);
        let at = Vec::from_iter((0..arity).map(column));
        let (value, pullback) = vjp(|at: Vec<Tensor>| f(&at), at.clone());
        let forward =
            |i: usize| jvp(|x| f(&[&at[..i], &[x], &at[i + 1..]].concat()), at[i], at[i].ones_like()).1;
        (value, pullback(value.ones_like()).split_off(counts), Vec::from_iter((counts..arity).map(forward)))
    })?;
    let (least, epsilon) = match dtype {
        DType::F32 => (f32::MIN_POSITIVE.into(), f32::EPSILON.into()),
        _ => (f64::MIN_POSITIVE, f64::EPSILON),
    };
    let mut worst = [0.0f64; 2];
    let slopes = 1..=arity - counts;
    for (entry, result) in [0].into_iter().chain(slopes.clone()).chain(slopes).zip(results) {
        let (column, order) = (arity + 2 * entry, entry.min(1));
        let known =
            Vec::from_iter(points.iter().zip(result.to_vec()).filter(|(point, _)| !point[column].is_nan()));
        assert!(known.len() > points.len() / 2, "too few points for {name}");
        for (point, got) in known {
            let (at, want) = (&point[..arity], point[column]);
            let error = (got - want).abs() / (point[column + 1].max(least) * epsilon);
            assert!(error <= allowed(name), "entry {entry} of {name} at {at:?} is {got:?}, not {want:?}");
            worst[order] = worst[order].max(error);
        }
    }
    Ok(worst)
}

fn sweep(dtype: DType) {
    let text = table("GRADLIFT_DENSITIES", include_str!("densities.txt"));
    both(|options| {
        SCALARS.iter().chain(VECTORS).try_for_each(|density| {
            let [value, slope] = check(options, &text, density, dtype)?;
            println!("{:28}{dtype}{value:8.1}{slope:8.1}", density.0);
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
