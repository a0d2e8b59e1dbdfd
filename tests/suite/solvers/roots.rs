use gradlift::prelude::*;
use gradlift::solvers::{custom_root, fixed_point, root};
use gradlift::{ErrorKind, Result};

use super::assert_near;
use crate::backends::{assert_gives, error_of};

const NAN: f64 = f64::NAN;

#[test]
fn a_square_root_has_three_derivatives_from_any_guess() {
    for guess in [2.0, 1e-6, 1e9, 0.0] {
        let f = |a: Tensor| root(|x: Tensor| x * x - a, parameter(guess));
        let all = || {
            [
                f(parameter(4.0)),
                grad(f)(parameter(4.0)),
                hessian(f)(parameter(4.0)),
                jacfwd(grad(grad(f)))(parameter(4.0)),
            ]
        };
        assert_gives(all, &[2.0, 0.25, -1.0 / 32.0, 3.0 / 256.0]);
    }
}

#[test]
fn the_scales_of_the_unknowns_and_of_the_residuals_do_not_matter() {
    for (a, scale) in [(1e-60, 1.0), (1e40, 1.0), (2.0, 1e-200), (2.0, 1e200)] {
        assert_gives(|| root(|x: Tensor| scale * (x * x - parameter(a)), constant(1.0)), &[f64::sqrt(a)]);
    }
    assert_gives(
        || root(|x: Tensor| x * x - parameter([2e16, 2e-16]), ones(2)),
        &[2e16f64.sqrt(), 2e-16f64.sqrt()],
    );
    assert_near(|| root(|x: Tensor| (1e15 * x - 3.0).atan(), parameter(0.0)), &[3e-15], 1e-13);
}

#[test]
fn a_step_that_is_short_beside_a_large_number_is_not_yet_rounding() {
    let beside =
        |large: f64, a: f64| root(|[x, y]: [Tensor; 2]| [x - large, y * y - a], [large, 0.1].map(parameter));
    assert_gives(|| beside(1e12, 2.0), &[1e12, 2f64.sqrt()]);
    assert_gives(|| beside(1e9, -1.0), &[NAN; 2]);
    assert_near(|| root(|x: Tensor| (x - 1e7).tanh(), parameter(1e7 + 1.2)), &[1e7], 1e-15);
    assert_gives(|| root(|x: Tensor| (x - 3000.0).square() + 1.0, parameter(3003f32)), &[NAN]);
    assert_gives(|| root(|x: Tensor| (x - 1e9).square() + 1.0, parameter(1e9 + 100.0)), &[NAN]);
}

#[test]
fn a_flat_guess_does_not_throw_the_root_out_of_sight() {
    use std::f64::consts::PI;
    assert_near(|| root(|x: Tensor| x.cos() - 0.5, parameter(PI)).cos(), &[0.5], 1e-9);
    assert_gives(|| root(|x: Tensor| x.sin() + 2.0, parameter(PI / 2.0)), &[NAN]);
    assert_gives(|| root(|x: Tensor| x - 1e30, parameter(0.0)), &[1e30]);
}

#[test]
fn a_function_with_more_rounding_than_its_root_still_has_it() {
    assert_near(|| root(|x: Tensor| x.exp() - 1.0 - 1e-5, parameter(1.0)), &[1e-5f64.ln_1p()], 1e-10);
}

#[test]
fn the_line_search_tames_what_plain_newton_overshoots() {
    assert_gives(|| root(|x: Tensor| (x - 1.0).atan(), parameter(30.0)), &[1.0]);
    assert_gives(|| root(|x: Tensor| x.log() + 3.0, parameter(10.0)), &[(-3f64).exp()]);
    assert_gives(|| root(|x: Tensor| x.exp() - 1e10, parameter(-20.0)), &[1e10f64.ln()]);
}

#[test]
fn a_pole_or_an_infinite_slope_is_no_root() {
    assert_gives(|| root(|x: Tensor| 1.0 / (x - 1.0) - 2.0, parameter(1.0 + 1e-10)), &[1.5]);
    assert_gives(|| root(|x: Tensor| x.sqrt() - 3.0, parameter(0.0)), &[9.0]);
}

#[test]
fn multiple_and_blurred_roots_at_zero_are_found() {
    let functions: [fn(Tensor) -> Tensor; 3] =
        [|x| x * x, |x| x.powi(3), |x| (x + std::f64::consts::PI).sin()];
    for f in functions {
        assert_gives(|| root(f, parameter(0.5)).abs().lt(1e-15), &[1.0]);
    }
}

#[test]
fn no_root_is_nan_in_its_own_row_alone() {
    let functions: [fn(Tensor) -> Tensor; 4] =
        [|x| x * x + 1.0, |x| x.exp(), |x| (x - 5.0).log(), |x| 0.0 * x + 1.0];
    for f in functions {
        assert_gives(|| root(f, parameter(0.7)), &[NAN]);
    }
    // There are enough rows to run in lanes.
    let squares: Vec<f64> = (0..70).map(|k| if k % 9 == 4 { -1.0 } else { 1.0 + f64::from(k) }).collect();
    let want: Vec<f64> =
        squares.iter().map(|a| a.sqrt()).chain(squares.iter().map(|a| 0.5 / a.sqrt())).collect();
    let f = |a: Tensor| root(|x: Tensor| x * x - a, constant(1.0));
    assert_gives(|| vmap(value_and_grad(f))(parameter(&squares)), &want);
}

#[test]
fn a_guess_is_a_tree_of_either_precision_or_complex() {
    let f =
        |a: Tensor| root(|(x, y): (Tensor, Tensor)| (x - y.sum(), y * y - a), (constant(0.0), ones([1, 2])));
    assert_gives(
        || (f(parameter([4.0, 9.0])), grad(|a: Tensor| f(a).0)(parameter([4.0, 9.0]))),
        &[5.0, 2.0, 3.0, 0.25, 1.0 / 6.0],
    );
    assert_gives(
        || root(|z: Tensor| z * z - complex(parameter(3.0), 4.0), complex(constant(1.0), 1.0)),
        &[2.0, 1.0],
    );
    let single = |a: Tensor| root(|x: Tensor| x * x - a, constant(1f32));
    assert_near(|| value_and_grad(single)(parameter(2f32)), &[2f64.sqrt(), 0.125f64.sqrt()], 3e-7);
}

/// Gelfand's solution is `-2 log(cosh((x - 1/2) θ / 2) / cosh(θ / 4))`, for `λ = θ² / (2 cosh²(θ / 4))`.
#[test]
fn bratus_problem_is_banded_and_meets_its_closed_form() -> Result<()> {
    let n = 1999;
    let middle = move |lambda: Tensor| {
        let residual = |u: Tensor| {
            u.pad([[1, 1]]).at(2..) + u.pad([[1, 1]]).at(..-2) - 2.0 * u + lambda * u.exp() / 2000f64.powi(2)
        };
        root(residual, zeros(n)).at(n / 2)
    };
    let (cosh, tanh) = (0.5f64.cosh(), 0.5f64.tanh());
    let lambda = 2.0 / cosh.powi(2);
    assert_near(
        || value_and_grad(middle)(parameter(lambda)),
        &[2.0 * cosh.ln(), 0.5 * tanh / (lambda * (1.0 - 0.5 * tanh))],
        1e-6,
    );
    // Past 3.52 there is no solution, though every smooth function has a tiny residual.
    assert_gives(|| middle(parameter(4.0)), &[NAN]);
    let graph = jit(grad(middle)).compile(1.0)?.loops()?;
    assert!(graph.contains("solve_banded") && !graph.contains("sparse_solve"), "{graph}");
    Ok(())
}

#[test]
fn sparse_and_dense_jacobians_give_the_root_that_was_put_in() {
    let couplings: [fn(Tensor) -> Tensor; 2] = [|x| x.flip(0), |x| x.mean().broadcast_to([30])];
    for couple in couplings {
        let forward = |x: Tensor| 3.0 * x + couple(x).sin();
        let there_and_back = |x: Tensor| root(|y: Tensor| forward(y) - forward(x), zeros(30)).square().sum();
        let want = Vec::from_iter((1..=30).map(|k| 2.0 * f64::from(k)));
        assert_near(|| grad(there_and_back)(arange(30) + parameter(1.0)), &want, 1e-12);
    }
}

#[test]
fn a_fixed_point_may_attract_slowly_repel_or_be_one_of_many() {
    for rate in [0.3, 0.9999, -1.0, 3.0] {
        let f = |rate: Tensor| fixed_point(|x: Tensor| rate * x + 1.0, constant(0.0));
        assert_near(
            || value_and_grad(f)(parameter(rate)),
            &[1.0 / (1.0 - rate), (1.0 - rate).powi(-2)],
            1e-11,
        );
    }
    let chain =
        || fixed_point(|p: Tensor| p.matmul(tensor![[0.5, 0.5], [0.25, 0.75]]), parameter([1.0, 0.0]));
    assert_gives(chain, &[1.0 / 3.0, 2.0 / 3.0]);
}

#[test]
fn a_bisection_without_a_bound_gets_the_roots_derivatives() {
    let cube_root = |a: Tensor| {
        let halve = |(low, high): (Tensor, Tensor)| {
            let middle = 0.5 * (low + high);
            cond(middle.powi(3).lt(a), || (middle, high), || (low, middle))
        };
        let bisect = || {
            while_loop(
                |(low, high): (Tensor, Tensor)| (high - low).gt(1e-14),
                halve,
                (constant(0.0), a),
                None,
            )
            .0
        };
        custom_root(|x: Tensor| x.powi(3) - a, bisect)
    };
    assert_gives(
        || (value_and_grad(cube_root)(parameter(8.0)), hessian(cube_root)(parameter(8.0))),
        &[2.0, 1.0 / 12.0, -1.0 / 144.0],
    );
}

#[test]
fn roots_nest_and_sit_in_loops() {
    let sqrt = |a: Tensor| root(|x: Tensor| x * x - a, constant(1.0));
    assert_gives(
        || value_and_grad(|a: Tensor| root(|x: Tensor| sqrt(x) - a, constant(1.0)))(parameter(3.0)),
        &[9.0, 6.0],
    );
    assert_gives(|| value_and_grad(|a: Tensor| repeat(2, sqrt, a))(parameter(16.0)), &[2.0, 1.0 / 32.0]);
}

#[test]
fn bad_input_is_an_error_at_the_callers_line() {
    let (error, line) = (error_of(|| root(|x: Tensor| x.sum(), ones(3))), line!());
    assert_eq!(
        (error.kind(), error.location().map(|at| (at.file(), at.line()))),
        (ErrorKind::Shape, Some((file!(), line)))
    );
    assert!(error.message().contains("the guess is f64[3] but the residual is f64[]"), "{error}");
    assert_eq!(error_of(|| root(|x: Tensor| x, constant(1i64))).kind(), ErrorKind::Type);
    assert_eq!(
        error_of(|| fixed_point(|x: Vec<Tensor>| x[..1].to_vec(), vec![ones(1); 2])).kind(),
        ErrorKind::Shape
    );
    assert_eq!(
        error_of(|| root(|x: (Tensor, Tensor)| x, (constant(1.0), constant(1f32)))).kind(),
        ErrorKind::Type
    );
    assert_gives(|| root(|x: Tensor| x, zeros(0)), &[]);
}
