use gradlift::prelude::*;
use gradlift::solvers::{OdeOptions, odeint};
use gradlift::{ErrorKind, Result};

use super::assert_near;
use crate::backends::{assert_gives, error_of};

/// Both methods, with tolerances that give about six digits.
fn methods() -> [OdeOptions; 2] {
    [false, true].map(|stiff| OdeOptions::new().rtol(1e-8).atol(1e-10).stiff(stiff))
}

fn until(end: f64) -> Tensor {
    parameter([0.0, end])
}

#[test]
fn a_tree_follows_its_closed_form_between_the_steps_too() {
    let times = Vec::from_iter((0..40).map(|k| 1.0 + 0.05 * f64::from(k)));
    let want = Vec::from_iter(
        times.iter().map(|t| t.sin().exp()).chain(times.iter().flat_map(|t| [1.0 / t, 1.0 / (t + 1.0)])),
    );
    for options in methods() {
        let first = || (parameter(1f64.sin().exp()), parameter([1.0, 0.5]));
        let solve = || {
            odeint(|(u, v): (Tensor, Tensor), t| (u * t.cos(), -v * v), first(), parameter(&times), options)
        };
        assert_near(solve, &want, 1e-7);
    }
}

/// A wrong coefficient lowers the order, which the control of the steps would make up for with more of them. SciPy's
/// RK45 takes 111. The stiff method takes 72 at 1e-7, and so by its order ten times that here.
#[test]
fn each_method_needs_only_the_steps_of_its_order() {
    for (options, max_steps) in methods().into_iter().zip([125, 800]) {
        let options = options.rtol(1e-11).atol(0.0).max_steps(max_steps);
        let solve = || odeint(|y: Tensor, t| y * y * t.cos(), parameter(0.5), until(3.0), options).at(1);
        assert_near(solve, &[1.0 / (2.0 - 3f64.sin())], 1e-10);
    }
}

/// The solution is `y0 exp(rate (t1² - t0²) / 2)`.
#[test]
fn both_modes_differentiate_by_the_state_the_times_and_the_rate() {
    let [y0, rate, t0, t1] = [2.0, -0.7, 0.5, 1.5];
    let y = y0 * f64::exp(rate);
    for options in methods() {
        let f = |p: Tensor| {
            let [y0, rate, t0, t1] = p.unpack();
            odeint(|y: Tensor, t| rate * t * y, y0, stack([t0, t1, t1 + 1.0], 0), options).at(1)
        };
        let both = || [jacfwd(f)(parameter([y0, rate, t0, t1])), grad(f)(parameter([y0, rate, t0, t1]))];
        assert_near(both, &[y / y0, y, -rate * t0 * y, rate * t1 * y].repeat(2), 2e-6);
    }
}

#[test]
fn derivatives_at_rest_keep_to_the_tolerances() {
    for options in methods() {
        let decay = |y0: Tensor| odeint(|y: Tensor, _| 4.0 * y * (1.0 - y), y0, until(1.0), options).at(1);
        let shrunk = (-4f64).exp();
        assert_near(
            || [grad(decay)(parameter(1.0)), hessian(decay)(parameter(1.0))],
            &[shrunk, -2.0 * shrunk * (1.0 - shrunk)],
            1e-6,
        );
        let forced =
            |p: Tensor| odeint(|_: Tensor, t| p * (20.0 * t).cos(), constant(0.0), until(1.0), options).at(1);
        assert_near(|| jacfwd(forced)(parameter(0.0)), &[20f64.sin() / 20.0], 1e-6);
        // Here the first derivative is at rest too.
        let squared = |p: Tensor| {
            odeint(|_: Tensor, t| p * p * (20.0 * t).cos(), constant(0.0), until(1.0), options).at(1)
        };
        assert_near(|| grad(grad(squared))(parameter(0.0)), &[20f64.sin() / 10.0], 1e-6);
    }
}

#[test]
fn an_infinite_slope_leaves_the_other_derivatives_their_tolerances() {
    let forced = (3.0 * 40f64.sin() - 20.0 * 40f64.cos() + 20.0 * (-6f64).exp()) / 409.0;
    let beside = |a: Tensor| {
        odeint(|[y, _]: [Tensor; 2], _| [-3.0 * y, y.sqrt()], [a, constant(0.0)], until(2.0), methods()[0])[0]
            .at(1)
    };
    assert_near(|| grad(beside)(parameter(0.0)), &[(-6f64).exp()], 1e-6);
    for options in methods() {
        let within = |p: Tensor| {
            odeint(
                |y: Tensor, t| p.at(0) * (20.0 * t).sin() - 3.0 * y + p.at(1).sqrt(),
                constant(0.0),
                until(2.0),
                options,
            )
            .at(1)
        };
        assert_near(|| grad(within)(parameter([0.0; 2])).at(0), &[forced], 1e-5);
    }
}

#[test]
fn derivatives_by_time_keep_to_the_tolerances_beside_a_large_state() {
    for options in [OdeOptions::new(), OdeOptions::new().stiff(true)] {
        let f = |end: Tensor| {
            odeint(|_: Tensor, t| t.sin(), constant(1e5), stack([end * 0.0, end, end + 3.0], 0), options)
                .at(1)
        };
        assert_near(|| grad(f)(parameter(20.0)), &[20f64.sin()], 1e-4);
        assert_near(|| hessian(f)(parameter(20.0)), &[20f64.cos()], 1e-3);
    }
}

#[test]
fn a_jump_of_the_slope_is_crossed_in_single_precision() {
    for stiff in [false, true] {
        let switched = |y: Tensor, t: Tensor| t.ge(10).cast(DType::F32) - y;
        assert_near(
            || odeint(switched, parameter(0f32), until(11.0), OdeOptions::new().stiff(stiff)).at(1),
            &[-(-1f64).exp_m1()],
            1e-3,
        );
    }
}

#[test]
fn a_solve_pays_only_for_the_derivatives_that_are_taken() -> Result<()> {
    // Only a derivative by the frequency has a sine.
    let solve = |p: Tensor, w: Tensor| {
        odeint(|y: Tensor, t| (w * t).cos() - p * y, constant(0.0), until(1.0), OdeOptions::new()).at(1)
    };
    assert!(!jit(solve).compile((1.0, 2.0))?.graph().contains("sin"));
    let by_p = jit(|p: Tensor, w: Tensor| grad(|p: Tensor| solve(p, w))(p)).compile((1.0, 2.0))?.graph();
    let by_w = jit(grad_wrt(solve, arg::Second)).compile((1.0, 2.0))?.graph();
    assert!(by_p.matches("sin").count() <= 2 && by_w.matches("sin").count() > 6, "{by_p}");
    Ok(())
}

#[test]
fn what_is_not_reached_is_nan_and_spoils_nothing_before_it() {
    for options in methods() {
        let solve = |y0: Tensor| {
            odeint(|y: Tensor, _| y * y, y0, parameter([0.0, 0.5, 3.0]), options.rtol(1e-7).max_steps(150))
        };
        assert_near(
            || (solve(parameter(1.0)), grad(|y0: Tensor| solve(y0).at(1))(parameter(1.0))),
            &[1.0, 2.0, f64::NAN, 4.0],
            1e-5,
        );
        assert_gives(|| grad(|y0: Tensor| solve(y0).at(2))(parameter(1.0)), &[f64::NAN]);
        let late = |end: Tensor| {
            odeint(|y: Tensor, _| y * y, constant(1.0), stack([constant(0.0), end], 0), options.max_steps(50))
                .at(1)
        };
        assert_gives(|| [grad(late)(parameter(3.0)), hessian(late)(parameter(3.0))], &[f64::NAN; 2]);
        assert_gives(
            || odeint(|y: Tensor, _| y.log(), parameter(-1.0), until(1.0), options),
            &[-1.0, f64::NAN],
        );
        assert_gives(
            || odeint(|y: Tensor, _| y, parameter(1.0), until(1.0), options.max_steps(0)),
            &[1.0, f64::NAN],
        );
    }
}

/// Loose steps overshoot to where the root is NaN. The solution is `(1 - rate t / 2)²`.
#[test]
fn the_nans_of_a_rejected_step_stay_out_of_the_gradient() {
    let f = |rate: Tensor| {
        let slope = |y: Tensor, _| (-rate * eye(2)).matmul(y.sqrt());
        odeint(slope, ones(2), until(1.98), OdeOptions::new().rtol(1e-4)).at((1, 0))
    };
    assert_near(|| value_and_grad(f)(parameter(1.0)), &[1e-4, -0.0198], 2e-2);
}

#[test]
fn rows_run_in_lanes_each_with_its_own_steps() -> Result<()> {
    let rates = Vec::from_iter((1..=70).map(|k| 0.05 * f64::from(k)));
    let want = Vec::from_iter(
        rates.iter().map(|k| (-2.0 * k).exp()).chain(rates.iter().map(|k| -2.0 * (-2.0 * k).exp())),
    );
    for options in methods() {
        let f = move |k: Tensor| odeint(|y: Tensor, _| -k * y, constant(1.0), until(2.0), options).at(1);
        let got = jit(vmap(value_and_grad(f))).call(&rates)?;
        crate::backends::assert_close(&[got.0.to_vec(), got.1.to_vec()].concat(), &want, 1e-6);
        let text = jit(vmap(f)).compile(&rates)?.loops()?;
        let tile = format!("nest [{}]", 8 * crate::compiler::lanes());
        assert!(text.split_once("= while").is_some_and(|(_, inside)| inside.contains(&tile)), "{text}");
    }
    Ok(())
}

/// The first sine is an eigenvector of the second difference, so it only decays.
#[test]
fn a_stiff_heat_equation_takes_few_banded_steps() {
    let n = 49;
    let rate = (100.0 * (std::f64::consts::PI / 100.0).sin()).powi(2);
    let middle = |diffusion: Tensor| {
        let slope = |u: Tensor, _| {
            2500.0 * diffusion * (u.pad([[1, 1]]).at(2..) + u.pad([[1, 1]]).at(..-2) - 2.0 * u)
        };
        let first = ((arange(n) + 1.0) * (std::f64::consts::PI / 50.0)).sin();
        odeint(slope, first, until(0.3), OdeOptions::new().stiff(true).max_steps(60)).at((1, n / 2))
    };
    assert_near(
        || value_and_grad(middle)(parameter(1.0)),
        &[(-0.3 * rate).exp(), -0.3 * rate * (-0.3 * rate).exp()],
        1e-5,
    );
}

#[test]
fn a_large_state_reserves_little_however_many_steps_it_may_take() -> Result<()> {
    let first = Vec::from_iter((0..5000).map(|k| f64::from(k) / 5000.0));
    let last = |y0: Tensor| odeint(|y: Tensor, _| -y.powi(3), y0, until(1.0), methods()[0]).at(1).sum();
    let kernel = jit(grad(last)).compile(&first)?;
    assert!(kernel.scratch_bytes() < 100 << 20, "{}", kernel.scratch_bytes());
    let want = Vec::from_iter(first.iter().map(|y| (1.0 + 2.0 * y * y).powf(-1.5)));
    crate::backends::assert_close(&kernel.call(&first)?[0].to_vec(), &want, 1e-6);
    let endless =
        |y0: Tensor| odeint(|y: Tensor, _| -y, y0, until(1.0), methods()[0].max_steps(1 << 30)).at(1);
    assert_near(|| grad(endless)(parameter(1.0)), &[(-1f64).exp()], 1e-7);
    Ok(())
}

#[test]
fn complex_and_single_precision_states() {
    let turn = || {
        odeint(
            |z: Tensor, _| complex(constant(0.0), 1.0) * z,
            complex(parameter(1.0), 0.0),
            until(1.0),
            methods()[0],
        )
        .at(1)
    };
    assert_near(turn, &[1f64.cos(), 1f64.sin()], 1e-7);
    for stiff in [false, true] {
        let f = |k: Tensor| {
            odeint(|y: Tensor, _| -k * y, constant(1f32), until(2.0), OdeOptions::new().stiff(stiff)).at(1)
        };
        assert_near(|| value_and_grad(f)(parameter(0.5f32)), &[(-1f64).exp(), -2.0 * (-1f64).exp()], 1e-4);
    }
}

#[test]
fn bad_input_is_an_error_at_the_callers_line() {
    let (solve, line) = (|times: Tensor, options| odeint(|y: Tensor, _| y, ones(2), times, options), line!());
    let options = OdeOptions::new();
    let errors = [
        (error_of(|| solve(parameter([0.0, 2.0, 1.0]), options)), ErrorKind::Value, "must increase"),
        (error_of(|| solve(ones(2), options)), ErrorKind::Value, "must increase"),
        (error_of(|| solve(zeros(0), options)), ErrorKind::Shape, "not empty"),
        (error_of(|| solve(eye(2), options)), ErrorKind::Shape, "vector"),
        (error_of(|| solve(arange(2), options.rtol(-1.0))), ErrorKind::Value, "tolerances"),
    ];
    for (error, kind, words) in errors {
        assert_eq!(
            (error.kind(), error.location().map(|at| (at.file(), at.line()))),
            (kind, Some((file!(), line)))
        );
        assert!(error.message().contains(words), "{error}");
    }
    assert!(
        error_of(|| odeint(|y: Tensor, _| y.sum(), ones(2), arange(2), options))
            .message()
            .contains("its slope is f64[]")
    );
    assert_gives(|| solve(parameter([3.0]), options), &[1.0, 1.0]);
}
