//! An untaken branch contributes exactly nothing, before and after the choice.

use gradlift::apply::{self, value_and_grad};
use gradlift::prelude::*;

use super::{BOTH_TYPES, assert_derivative};
use crate::backends::assert_gives;

type Choice = (&'static str, fn(Tensor) -> Tensor);

/// Each is `sqrt(x)` from 1 on, and constant below.
const AFTER_THE_ROOT: [Choice; 9] = [
    ("select", |x| select(x.gt(1.0), x.sqrt(), 1.0)),
    ("select, other side", |x| select(x.le(1.0), 1.0, x.sqrt())),
    ("maximum", |x| x.relu().sqrt().maximum(1.0)),
    ("minimum", |x| -x.full_like(-1.0).minimum(-x.relu().sqrt())),
    ("max", |x| stack([x.relu().sqrt(), x.ones_like()], 1).max_axis(1)),
    ("relu", |x| (x.relu().sqrt() - 1.0).relu()),
    ("checkpoint around the root", |x| select(x.gt(1.0), apply::checkpoint(|x: Tensor| x.sqrt(), x), 1.0)),
    ("checkpoint around the choice", |x| apply::checkpoint(|y: Tensor| select(x.gt(1.0), y, 1.0), x.sqrt())),
    ("nested jit", |x| select(x.gt(1.0), jit(|x: Tensor| x.sqrt())(x), 1.0)),
];

/// Each is `sqrt(x)` from 0 on, and the root of a constant 0 below.
const BEFORE_THE_ROOT: [Choice; 8] = [
    ("relu", |x| x.relu().sqrt()),
    ("clamp", |x| x.clamp(0.0, 100.0).pow(0.5)),
    ("maximum", |x| (0.5 * x.maximum(0.0).log()).exp()),
    ("min", |x| (-stack([-x, x.zeros_like()], 0).min_axis(0)).sqrt()),
    ("two that meet", |x| (0.25 * x.relu() + 0.75 * select(x.gt(0.0), x, 0.0)).sqrt()),
    ("broadcast and mean", |x| x.relu().broadcast_to([4, x.dim(0)]).t().mean_axis(1).sqrt()),
    ("prod", |x| stack([x.relu(), x.ones_like(), x.ones_like()], 0).prod_axis(0).sqrt()),
    ("checkpoint", |x| apply::checkpoint(|x: Tensor| x.relu(), x).sqrt()),
];

/// `f` of each element that is positive, by a branch, and 0 for the others.
fn if_positive(x: Tensor, y: Tensor, f: impl Fn(Tensor) -> Tensor) -> Tensor {
    apply::vmap(|(x, y): (Tensor, Tensor)| cond(x.gt(0.0), || f(y), || y.zeros_like()), (x, y), 0)
}

/// `f(x)`, as the sum of two halves in a loop.
fn by_halves(f: impl Fn(Tensor) -> Tensor, x: Tensor) -> Tensor {
    repeat(2, |sum: Tensor| sum + 0.5 * f(x), x.zeros_like())
}

/// Each is `sqrt(x)` above 0, and constant below.
const BRANCHES: [Choice; 5] = [
    ("plain", |x| if_positive(x, x, Tensor::sqrt)),
    ("through a contraction", |x| {
        if_positive(x, x, |x| x.sqrt().broadcast_to([2]).dot(x.full_like(0.5).broadcast_to([2])))
    }),
    ("through a loop", |x| if_positive(x, x, |x| by_halves(Tensor::sqrt, x))),
    ("of a root taken before", |x| if_positive(x, x.sqrt(), |y| by_halves(|y| y, y))),
    ("under a root taken after", |x| if_positive(x, x, |y| by_halves(|y| y, y)).sqrt()),
];

fn assert_root_or_nothing(choices: &[Choice], points: &[f64; 3]) {
    for (label, f) in choices {
        assert_derivative(label, f, 1, points, &[0.0, 0.25, 0.0], BOTH_TYPES);
        assert_derivative(label, f, 2, points, &[0.0, -1.0 / 32.0, 0.0], &[DType::F64]);
    }
}

#[test]
fn a_bad_slope_before_a_choice_stays_out() {
    assert_root_or_nothing(&AFTER_THE_ROOT, &[-4.0, 4.0, 0.0]);
    assert_derivative(
        "third order",
        &AFTER_THE_ROOT[0].1,
        3,
        &[-4.0, 4.0],
        &[0.0, 3.0 / 256.0],
        &[DType::F64],
    );
}

#[test]
fn a_bad_slope_after_a_choice_stays_out() {
    assert_root_or_nothing(&BEFORE_THE_ROOT, &[-4.0, 4.0, -1e-3]);
}

#[test]
fn an_untaken_branch_stays_out_under_vmap() {
    assert_root_or_nothing(&BRANCHES, &[-4.0, 4.0, 0.0]);
}

/// The gradient of `f` at `x`, and its slope along ones.
fn both_modes(f: impl Fn(Tensor) -> Tensor, x: &[f64]) -> (Tensor, Tensor) {
    let x = parameter(x.to_vec());
    (value_and_grad(&f, x).1, jvp(&f, x, x.ones_like()).1)
}

#[test]
fn a_choice_between_reductions_leaves_out_the_whole_other_side() {
    let reductions: [fn(Tensor) -> Tensor; 6] =
        [Tensor::sum, Tensor::prod, Tensor::max, Tensor::norm, Tensor::logsumexp, |y| y.cumsum(0).at(1)];
    for reduce in reductions {
        let f = |x: Tensor| select(x.min().gt(0.0), reduce(x.sqrt()), x.sum());
        assert_gives(|| both_modes(f, &[-1.0, 4.0, 0.0]), &[1.0, 1.0, 1.0, 3.0]);
    }
}

#[test]
fn what_feeds_only_an_untaken_branch_gets_nothing() {
    let feeds: [fn(Tensor) -> Tensor; 4] = [
        |x| x.sqrt(),
        |x| x.sqrt().outer(x).matmul(x.log()),
        |x| x.outer(x).solve(x.sqrt()),
        |x| repeat(3, |y: Tensor| y.sqrt() * x, x),
    ];
    for feed in feeds {
        let f = |x: Tensor| {
            let y = feed(x);
            cond(x.min().gt(0.0), || y.sum(), || x.sum())
        };
        assert_gives(|| both_modes(f, &[-1.0, 4.0]), &[1.0, 1.0, 2.0]);
    }
}

#[test]
fn a_loop_passes_on_nothing_from_the_steps_that_do_not_take_a_branch() {
    let step = |sum: Tensor, (x, root): (Tensor, Tensor)| (cond(x.gt(0.0), || sum + root, || sum), ());
    let f = |x: Tensor| scan(step, constant(0.0), (x, x.sqrt())).0;
    assert_gives(|| both_modes(f, &[-1.0, 4.0, 0.0, 16.0]), &[0.0, 0.25, 0.0, 0.125, 0.375]);
}

#[test]
fn a_first_value_that_the_steps_overwrite_gets_nothing() {
    let gradient = |steps: usize| {
        let f = |x: Tensor| repeat(steps, |(a, _): (Tensor, Tensor)| (3.0 * x, a), (x.sqrt(), x.log())).1;
        value_and_grad(f, parameter(0.0)).1
    };
    assert_gives(|| [1, 2, 1000].map(gradient), &[f64::INFINITY, 3.0, 3.0]);
}

#[test]
fn the_shares_of_a_maximum_add_up_to_one_beside_a_nan() {
    let at = [f64::NAN, 1.0];
    assert_gives(|| both_modes(|x| x.at(0).maximum(x.at(1)), &at), &[0.5, 0.5, 1.0]);
    assert_gives(|| both_modes(|x| x.min(), &at), &[0.5, 0.5, 1.0]);
}

#[test]
fn a_zero_that_was_computed_is_not_absent() {
    let computed: [Choice; 3] = [
        ("square", |x| x.sqrt().square()),
        ("times zero", |x| x.sqrt() * 0.0),
        ("times itself", |x| x.log() * x),
    ];
    for (label, f) in computed {
        assert_derivative(label, &f, 1, &[0.0], &[f64::NAN], BOTH_TYPES);
    }
    // Nor is the zero that a derivative gave.
    let flat = |x: Tensor| value_and_grad(|_| x.sum(), x).1;
    assert_gives(|| flat(parameter([1.0, 2.0])) * parameter([f64::INFINITY, 1.0]), &[f64::NAN, 0.0]);
}

#[test]
fn the_square_of_a_length_is_smooth() {
    let squares: [(Choice, f64); 5] = [
        (("abs", |x| x.abs().square()), 2.0),
        (("complex abs", |x| complex(x, 2.0 * x).abs().powi(2)), 10.0),
        (("hypot", |x| 3.0 * x.hypot(x) * x.hypot(x)), 12.0),
        (("norm", |x| (stack([x, x], 1).norm_axis(1) / parameter(2.0).cast(x.dtype())).square()), 1.0),
        (("std", |x| stack([x, -x, 3.0 * x, -3.0 * x], 0).std_axis(0).square()), 10.0),
    ];
    for ((label, f), curvature) in squares {
        assert_derivative(label, &f, 2, &[0.0, -0.0, 1.5], &[curvature], BOTH_TYPES);
    }
}

#[test]
fn kinks_have_the_stated_slopes() {
    let kinks: [(Choice, f64); 9] = [
        (("relu", |x| x.relu()), 0.0),
        (("abs", |x| x.abs()), 0.0),
        (("hypot", |x| x.hypot(x)), 0.0),
        (("norm", |x| stack([x, x], 1).norm_axis(1)), 0.0),
        (("clamp", |x| x.clamp(0.0, 1.0) + x.clamp(-1.0, 0.0)), 2.0),
        (("maximum and minimum", |x| x.maximum(0.0) + (2.0 * x).minimum(6.0 * x)), 4.5),
        (("max", |x| stack([x, x - 1.0, 2.0 * x, 6.0 * x], 0).max_axis(0)), 3.0),
        (("min", |x| stack([x, 2.0 * x], 1).min_axis(1)), 1.5),
        (("powers", |x| x.pow(0.0) + x.pow(x.floor()) + x.zeros_like().pow(x + 2.0)), 0.0),
    ];
    for ((label, f), slope) in kinks {
        assert_derivative(label, &f, 1, &[0.0, -0.0], &[slope], BOTH_TYPES);
    }
}
