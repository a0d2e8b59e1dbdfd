//! The densities at their edges, with each type and shape of argument, and with bad ones. `sweep` has their accuracy.

use std::f64::consts::{LN_2, PI, TAU};

use gradlift::ErrorKind;
use gradlift::apply::{hessian, value_and_grad};
use gradlift::prelude::*;
use gradlift::stats::*;

use crate::backends::{assert_gives, both, error_of, eval};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// A function of an outcome and two parameters.
type Density = fn(Tensor, Tensor, Tensor) -> Tensor;

/// The log density, the mass below and the mass above of each family. All take the parameters 0.5 and 2.
const FAMILIES: [[Density; 3]; 10] = [
    [normal_lpdf, normal_lcdf, normal_lccdf],
    [cauchy_lpdf, cauchy_lcdf, cauchy_lccdf],
    [logistic_lpdf, logistic_lcdf, logistic_lccdf],
    [
        |y, a, b| student_t_lpdf(y, 3, a, b),
        |y, a, b| student_t_lcdf(y, 3, a, b),
        |y, a, b| student_t_lccdf(y, 3, a, b),
    ],
    [lognormal_lpdf, lognormal_lcdf, lognormal_lccdf],
    [|y, _, b| exponential_lpdf(y, b), |y, _, b| exponential_lcdf(y, b), |y, _, b| exponential_lccdf(y, b)],
    [gamma_lpdf, gamma_lcdf, gamma_lccdf],
    [weibull_lpdf, weibull_lcdf, weibull_lccdf],
    [beta_lpdf, beta_lcdf, beta_lccdf],
    [uniform_lpdf, uniform_lcdf, uniform_lccdf],
];
/// How many of the first families have the whole line as their support.
const UNBOUNDED: usize = 4;

/// Each mass, with the same parameters.
const MASSES: [Density; 10] = [
    |y, p, _| bernoulli_lpmf(y, p),
    |y, x, _| bernoulli_logit_lpmf(y, x),
    |y, p, n| binomial_lpmf(y, n, p),
    |y, x, n| binomial_logit_lpmf(y, n, x),
    |y, rate, _| poisson_lpmf(y, rate),
    |y, x, _| poisson_log_lpmf(y, x),
    neg_binomial_2_lpmf,
    neg_binomial_2_log_lpmf,
    |y, a, b| categorical_logit_lpmf(y, stack([a, b], 0)),
    |y, a, b| ordered_logistic_lpmf(y, a, stack([-b, b], 0)),
];

fn at<const N: usize>(f: Density, y: [f64; N]) -> Tensor {
    f(parameter(y), parameter(0.5), parameter(2.0))
}

fn slope(f: impl FnOnce(Tensor) -> Tensor, x: f64) -> Tensor {
    value_and_grad(f, parameter(x)).1
}

#[test]
fn outside_the_support_there_is_no_mass_and_nan_passes_on() {
    for (k, [density, below, above]) in FAMILIES.into_iter().enumerate() {
        let y = [if k < UNBOUNDED { -INF } else { -1.0 }, -INF, INF, NAN];
        let want = [[-INF, -INF, -INF, NAN], [-INF, -INF, 0.0, NAN], [0.0, 0.0, -INF, NAN]];
        assert_gives(|| [density, below, above].map(|f| at(f, y)), &want.concat());
    }
    assert_gives(|| FAMILIES[8].map(|f| at(f, [1.5])), &[-INF, 0.0, -INF]);
    for mass in MASSES {
        assert_gives(|| at(mass, [-1.0, 0.5, 1.5, INF, -INF, NAN]), &[-INF, -INF, -INF, -INF, -INF, NAN]);
    }
    assert_gives(|| [0, 1, 2, 3, 8, 9].map(|k| at(MASSES[k], [3.0])), &[-INF; 6]);
}

#[test]
fn an_invalid_parameter_gives_nan_for_every_outcome() {
    const BAD: [f64; 5] = [0.0, -1.0, -1.5, INF, NAN];
    const Y: [f64; 5] = [-1.0, 0.0, 0.75, 1.0, INF];
    let (bad, y) = (|| parameter(BAD), || parameter(Y).unsqueeze(1));
    // Each meets each, in vectors that are too long to be unrolled.
    let (ys, bads) = (|| parameter(Y.repeat(5)), || parameter(BAD.map(|bad| [bad; 5]).concat()));
    for (k, family) in FAMILIES.into_iter().enumerate() {
        assert_gives(|| family.map(|f| f(ys(), parameter(0.5), bads())), &[NAN; 75]);
        if (6..9).contains(&k) {
            assert_gives(|| family.map(|f| f(ys(), bads(), parameter(2.0))), &[NAN; 75]);
        }
    }
    let (nonpositive, improper) = (|| parameter([0.0, -1.0, NAN]), || parameter([-0.1, 1.1, NAN]));
    let functions: [&dyn Fn() -> Tensor; 10] = [
        &|| student_t_lpdf(y(), nonpositive(), 0, 1),
        &|| student_t_lcdf(y(), nonpositive(), 0, 1),
        &|| bernoulli_lpmf(y(), improper()),
        &|| binomial_lpmf(y(), 0, improper()),
        &|| binomial_logit_lpmf(y(), parameter([-1.0, 1.5, INF]), 0),
        &|| poisson_lpmf(y(), parameter([-1.0, INF, NAN])),
        &|| neg_binomial_2_lpmf(y(), parameter([-1.0, INF, NAN]), 1),
        &|| neg_binomial_2_lpmf(y(), 1, nonpositive()),
        &|| neg_binomial_2_log_lpmf(y(), 1, nonpositive()),
        &|| ordered_logistic_lpmf(y(), 0, parameter([[0.0, 1.0, 0.5], [0.0, 1.0, 1.0], [0.0, 1.0, NAN]])),
    ];
    functions.iter().for_each(|f| assert_gives(f, &[NAN; 15]));
    assert_gives(|| dirichlet_lpdf([0.5, 0.5], parameter([[0.0, 1.0], [-1.5, 1.0], [INF, 1.0]])), &[NAN; 3]);
    assert_gives(|| lkj_corr_cholesky_lpdf(eye(3), bad()), &[NAN; 5]);
    assert_gives(|| multi_normal_cholesky_lpdf([1.0], 0, bad().reshape([5, 1, 1])), &[NAN; 5]);
}

#[test]
fn masses_add_up_to_one() {
    for mass in MASSES {
        assert_gives(|| mass(arange(90), parameter(0.5), parameter(2.0)).exp().sum(), &[1.0]);
    }
}

#[test]
fn densities_have_their_limits_at_the_ends_of_the_support() {
    let shapes = || parameter([0.5, 1.0, 2.0]);
    assert_gives(|| gamma_lpdf(0, shapes(), 2), &[INF, LN_2, -INF]);
    assert_gives(|| weibull_lpdf(0, shapes(), 2), &[INF, -LN_2, -INF]);
    assert_gives(
        || [beta_lpdf(0, shapes(), 2), beta_lpdf(1, 2, shapes())],
        &[INF, LN_2, -INF, INF, LN_2, -INF],
    );
    assert_gives(|| dirichlet_lpdf([0.0, 1.0], stack([shapes(), full(3, 2)], 1)), &[INF, LN_2, -INF]);
    assert_gives(
        || [exponential_lpdf(0, parameter(2.0)), lognormal_lpdf(parameter(0.0), 0, 1)],
        &[LN_2, -INF],
    );
    assert_gives(|| uniform_lpdf(parameter([1.0, 3.0]), 1, 3), &[-LN_2; 2]);
    // With a shape of 1, both are exponential.
    assert_gives(
        || [slope(|y| gamma_lpdf(y, 1, 2), 0.0), slope(|y| weibull_lpdf(y, 1, 2), 0.0)],
        &[-2.0, -0.5],
    );
    assert_gives(
        || [slope(|b| gamma_lpdf(0, 1, b), 2.0), slope(|s| weibull_lpdf(0, 1, s), 2.0)],
        &[0.5, -0.5],
    );
}

#[test]
fn certain_outcomes_have_all_the_mass_and_finite_slopes() {
    let (ends, logits) = (|| parameter([[0.0], [1.0]]), || parameter([[-INF], [INF]]));
    let want = [0.0, -INF, -INF, 0.0];
    assert_gives(
        || [bernoulli_lpmf([0.0, 1.0], ends()), bernoulli_logit_lpmf([0.0, 1.0], logits())],
        &[want; 2].concat(),
    );
    let want = [0.0, -INF, -INF, -INF, -INF, 0.0];
    let y = [0.0, 2.0, 5.0];
    assert_gives(|| [binomial_lpmf(y, 5, ends()), binomial_logit_lpmf(y, 5, logits())], &[want; 2].concat());
    assert_gives(|| binomial_lpmf(0, 0, ends()), &[0.0; 2]);
    let nothing = |f: Density, mean| f(parameter([0.0, 1.0]), parameter(mean), parameter(2.0));
    assert_gives(
        || [(4, 0.0), (5, -INF), (6, 0.0), (7, -INF)].map(|(k, mean)| nothing(MASSES[k], mean)),
        &[0.0, -INF].repeat(4),
    );
    assert_gives(|| categorical_logit_lpmf([0.0, 1.0], parameter([-INF, 3.0])), &[-INF, 0.0]);
    assert_gives(|| ordered_logistic_lpmf([0.0, 1.0], logits(), [0.0]), &[0.0, -INF, -INF, 0.0]);
    assert_gives(
        || [slope(|p| binomial_lpmf(0, 5, p), 0.0), slope(|p| binomial_lpmf(5, 5, p), 1.0)],
        &[-5.0, 5.0],
    );
    assert_gives(|| [0, 4, 6].map(|k| slope(|x| MASSES[k](0.0.into(), x, 2.0.into()), 0.0)), &[-1.0; 3]);
}

#[test]
fn huge_parameters_give_the_limiting_distribution() {
    let huge = || parameter([1e20, 1e300, INF]);
    assert_gives(|| student_t_lpdf(3, huge(), 0, 1), &[-4.5 - 0.5 * TAU.ln(); 3]);
    // mpmath's `log(ncdf(-3))`.
    assert_gives(|| student_t_lccdf(3, huge(), 0, 1), &[-6.607726221510349; 3]);
    let poisson = (8.0f64 / 6.0).ln() - 2.0;
    assert_gives(
        || [neg_binomial_2_lpmf(3, 2, huge()), neg_binomial_2_log_lpmf(3, LN_2, huge())],
        &[poisson; 6],
    );
    // By Stirling's formula.
    assert_gives(|| poisson_lpmf(1e18, parameter(1e18)), &[-0.5 * (TAU * 1e18).ln()]);
    assert_gives(|| binomial_lpmf(1e15, 2e15, parameter(0.5)), &[-0.5 * (PI * 1e15).ln()]);
    // With a `phi` of 1 it is geometric.
    assert_gives(|| neg_binomial_2_log_lpmf(2, parameter([-800.0, 800.0]), 1), &[-1600.0, -800.0]);
}

#[test]
fn tails_stay_finite_where_the_mass_underflows() {
    // These are `(1 + x) e^-x`, `x^2 / 2` to first order, `x^a` and `(1 - x)^b`.
    assert_gives(|| parameter(2.0).log_gammaincc(parameter([1e4, 1e300])), &[10001f64.ln() - 1e4, -1e300]);
    assert_gives(|| parameter(2.0).log_gammainc(1e-300), &[2.0 * 1e-300f64.ln() - LN_2]);
    assert_gives(
        || [parameter(1e6).log_betainc(1, 0.5), parameter(1.0).log_betaincc(1e6, 0.5)],
        &[-1e6 * LN_2; 2],
    );
    assert_gives(|| slope(|y| gamma_lccdf(y, 2, 1), 1e12), &[-1e12 / (1.0 + 1e12)]);
    assert_gives(|| student_t_lccdf(parameter(1e300), 1, 0, 1), &[-(PI * 1e300).ln()]);
}

#[test]
fn symmetric_distributions_are_smooth_at_their_centre() {
    // The height and the curvature of the log of each standard density there.
    let centres =
        [(TAU.sqrt().recip(), -1.0), (1.0 / PI, -2.0), (0.25, -0.5), (2.0 / (PI * 3f64.sqrt()), -4.0 / 3.0)];
    for ([density, below, _], (height, bend)) in FAMILIES.into_iter().zip(centres) {
        let standard = |f: Density| move |y| f(y, 0.0.into(), 1.0.into());
        assert_gives(
            || {
                let curvatures = [density, below].map(|f| hessian(standard(f), parameter(0.0)));
                (standard(below)(parameter(0.0)), slope(standard(below), 0.0), curvatures)
            },
            &[-LN_2, 2.0 * height, bend, -4.0 * height * height],
        );
    }
}

#[test]
fn a_component_with_no_mass_does_not_spoil_the_gradient_of_a_mixture() {
    let bounded = FAMILIES[UNBOUNDED..].iter().map(|family| family[0]);
    for density in bounded.chain(MASSES) {
        let mixture = |x: Tensor| density(parameter(-1.0), x, 4.0 * x).logaddexp(3.0 * x);
        assert_gives(|| slope(mixture, 0.5), &[3.0]);
    }
    // An interval that is open at one end is the tail at its other.
    for [_, below, _] in FAMILIES {
        assert_gives(|| slope(|x| below(parameter(INF), x, 4.0 * x), 0.5), &[0.0]);
    }
}

#[test]
fn counts_may_be_of_any_real_type_and_the_result_has_the_parameters_precision() {
    both(|options| {
        for mass in MASSES {
            let results = eval(options, || {
                let with = |counts, reals| {
                    let [y, a, b] =
                        [(parameter([0.0, 1.0]), counts), (parameter(0.5), reals), (parameter(2.0), reals)];
                    mass(y.0.cast(y.1), a.0.cast(a.1), b.0.cast(b.1))
                };
                [
                    with(DType::F64, DType::F64),
                    with(DType::I64, DType::F64),
                    with(DType::Bool, DType::F64),
                    with(DType::I64, DType::F32),
                ]
            })?;
            assert!(results[0] == results[1] && results[0] == results[2] && results[3].dtype() == DType::F32);
        }
        let plain =
            eval(options, || [normal_lpdf(ones(2).cast(DType::F32), 0, 0.1), bernoulli_lpmf(true, 0.5)])?;
        assert_eq!((plain[0].dtype(), plain[1].item()?), (DType::F32, -LN_2));
        Ok(())
    });
}

#[test]
fn batch_axes_of_vectors_and_matrices_broadcast() {
    // The factors have the determinants 2 and 3, and whiten the rows of `y` to (1/2, 3/2), (0, 1), (1, 2/3) and (0, 1/3).
    let (y, factors) = (
        || parameter([[1.0, 2.0], [0.0, 1.0]]),
        || parameter([[2.0, NAN, 1.0, 1.0], [1.0, NAN, 0.0, 3.0]]).reshape([2, 2, 2]),
    );
    let want = [(2.5, 2.0), (1.0, 2.0), (13.0 / 9.0, 3.0), (1.0 / 9.0, 3.0)]
        .map(|(square, det)| -0.5 * square - (TAU * det).ln());
    assert_gives(|| multi_normal_cholesky_lpdf(y(), 0, factors().unsqueeze(1)), &want);
    assert_gives(|| multi_normal_cholesky_lpdf(y().unsqueeze(1), [0.0, 0.0], factors().at(0)), &want[..2]);
    assert_gives(|| multi_normal_cholesky_lpdf([0.0, 0.0], y(), factors().at(1)), &want[2..]);
    assert_gives(|| multi_normal_cholesky_lpdf(parameter([[INF, 0.0], [NAN, 0.0]]), 0, eye(2)), &[-INF, NAN]);

    let logits = || parameter([[1.0, 3.0], [4.0, 1.0]]).log();
    assert_gives(
        || categorical_logit_lpmf(parameter([[0i64], [1]]), logits()).exp(),
        &[0.25, 0.8, 0.75, 0.2],
    );
    assert_gives(
        || ordered_logistic_lpmf([0i64, 1], 0, logits().reshape([2, 2, 1])).exp(),
        &[0.5, 0.25, 0.8, 0.5],
    );
    assert_gives(|| ordered_logistic_lpmf([0.0, 1.0], 0, zeros(0)), &[0.0, -INF]);

    let shares = || parameter([[0.25, 0.25, 0.5], [0.25, 0.25, 0.4], [-0.5, 1.0, 0.5], [NAN, 0.5, 0.5]]);
    assert_gives(|| dirichlet_lpdf(shares(), 2), &[(120.0f64 / 32.0).ln(), -INF, -INF, NAN]);
    assert_gives(|| normal_lpdf(zeros([0, 3]), zeros(3), 1).sum(), &[0.0]);
}

#[test]
fn the_flat_lkj_density_is_one_over_the_volume_of_the_correlation_matrices() {
    let volumes = [1.0, 2.0, PI * PI / 2.0, 32.0 * PI * PI / 27.0];
    assert_gives(|| [1, 2, 3, 4].map(|n| (-lkj_corr_cholesky_lpdf(eye(n), parameter(1.0))).exp()), &volumes);
    let others =
        || parameter([[1.0, 0.0, 0.6, 0.7], [1.0, 0.0, 0.6, -0.8], [1.0, 0.0, NAN, 0.8]]).reshape([3, 2, 2]);
    assert_gives(|| lkj_corr_cholesky_lpdf(others(), 2), &[-INF, -INF, NAN]);
}

#[test]
fn bad_arguments_are_refused_at_the_callers_line() {
    use ErrorKind::{Shape, Type};
    type Program = fn() -> Tensor;
    let cases: [(Program, ErrorKind, &str); 11] = [
        (|| normal_lpdf(ones(2), 0, ones(3)), Shape, "normal_lpdf cannot combine f64[2] and f64[3]"),
        (|| beta_lcdf(ones(2), ones(3), 1), Shape, "the shapes do not broadcast"),
        (|| normal_lpdf(ones(2), Complex::new(0.0, 1.0), 1), Type, "normal_lpdf takes real floats"),
        (|| poisson_lpmf(complex(1.0, 2.0), 1), Type, "take its real part"),
        (|| gamma_lpdf([1i64, 2], 1, 1), Type, "not i64[2]: cast it"),
        (|| normal_lpdf([1f32], [1f64], 1), Type, "f32[1] and f64[1]"),
        (|| categorical_logit_lpmf(0, 1.0), Shape, "takes a vector"),
        (|| categorical_logit_lpmf(0, zeros(0)), Shape, "at least one category"),
        (|| dirichlet_lpdf(ones(3), ones(2)), Shape, "last axes differ"),
        (|| multi_normal_cholesky_lpdf(ones(3), 0, eye(2)), Shape, "last axes differ"),
        (|| lkj_corr_cholesky_lpdf(ones([2, 3]), 1), Shape, "square matrix"),
    ];
    for (f, kind, words) in cases {
        let error = error_of(f);
        let text = error.to_string();
        assert!(
            error.kind() == kind && text.contains(words) && text.contains("stats/densities.rs:"),
            "{text}"
        );
    }
}
