//! Derivatives of `odeint` by what moves a jump or a kink of the slope, against closed forms.

use gradlift::prelude::*;
use gradlift::solvers::{OdeOptions, odeint};
use gradlift::{Result, apply, with_captures};

use super::assert_near;
use crate::backends::assert_gives;

const NAN: f64 = f64::NAN;

fn methods() -> [OdeOptions; 2] {
    [false, true].map(|stiff| OdeOptions::new().rtol(1e-8).atol(1e-10).stiff(stiff))
}

/// The state at time 2.
fn last(slope: impl FnOnce(Tensor, Tensor) -> Tensor, y0: Tensor, options: OdeOptions) -> Tensor {
    odeint(slope, y0, parameter([0.0, 2.0]), options).at(1)
}

/// The integral of a function of time from 0 to 2.
fn integral(f: impl FnOnce(Tensor) -> Tensor) -> Tensor {
    last(|_, t| f(t), constant(0.0), methods()[0])
}

fn in_both_modes(f: impl Fn(Tensor) -> Tensor, x: Tensor) -> [Tensor; 2] {
    [apply::jacfwd(&f, x), apply::jacrev(&f, x)]
}

#[test]
fn a_jump_in_time_moves_with_its_moment_and_not_with_the_times() {
    // The state is `exp(a (s - t0) + b (t1 - s))`.
    let y = (1.5f64 * 0.5 - 1.3).exp();
    for options in methods() {
        let solve = |p: Tensor| {
            let slope = |y: Tensor, t: Tensor| select(t.lt(p.at(0)), p.at(1), p.at(2)) * y;
            odeint(slope, constant(1.0), p.at(3..), options).at(1)
        };
        let want = [2.5, 0.5, 1.3, -1.5, -1.0].map(|factor| factor * y);
        assert_near(|| in_both_modes(solve, parameter([0.7, 1.5, -1.0, 0.2, 2.0])), &want.repeat(2), 1e-6);
    }
}

#[test]
fn a_jump_on_the_state_has_a_gradient_and_a_hessian() {
    // Growth at the rate `a` up to the level `c` and then at the speed `b` ends at `c + b (2 - log(c) / a)`.
    let log = 2f64.ln();
    let want = [1.25, 2.5, -0.5, 2.5, -10.0 * log, log, -0.5, log];
    for options in methods() {
        let solve =
            |p: Tensor| last(|y, _| cond(y.lt(p.at(0)), || p.at(1) * y, || p.at(2)), constant(1.0), options);
        let at = || parameter([2.0, 1.0, 5.0]);
        assert_near(|| apply::jacrev(solve, at()), &[-1.5, 5.0 * log, 2.0 - log], 1e-6);
        assert_near(|| apply::hessian(solve, at()).flatten().at(..8), &want, 1e-6);
    }
}

#[test]
fn every_kind_of_jump_counts() {
    type Forcing = fn(Tensor, Tensor) -> Tensor;
    fn table(index: Tensor) -> Tensor {
        constant([10.0, 20.0, 50.0]).at(index)
    }
    // A jump adds the slope before it less that after it, times the derivative of its moment. `s` is 0.8.
    let cases: [(Forcing, f64); 12] = [
        (|s, t| (t - s).sign(), -2.0),
        (|s, t| (t / s).floor(), -3.0),
        (|s, t| (t / s).ceil(), -3.0),
        (|s, t| (t / (1.25 * s)).round(), -2.5),
        (|s, t| table((t / s).cast(DType::I64)), -70.0),
        // The integral is `s^2 + (2 - 2 s)^2 / 2`.
        (|s, t| t % s, 0.8),
        (|s, t| (s - t).atan2(-1), 0.8f64.atan2(-1.0) - (-1.2f64).atan2(-1.0)),
        (|s, t| table(stack([s, t], 0).argmax()), -10.0),
        (|s, t| table(stack([s, t], 0).argsort(0).at(0)), 10.0),
        (|s, t| table(stack([s, 2.0 * s], 0).searchsorted(t)), -70.0),
        (
            |s, t| {
                for_loop(
                    2,
                    |k, sum: Tensor| sum + select(t.gt(s * (k + 1).cast(DType::F64)), 1.0, 0.0),
                    0.0.into(),
                )
            },
            -3.0,
        ),
        (|s, t| apply::checkpoint(|t| grad(|x: Tensor| x.abs())(t - s), t), -2.0),
    ];
    for (forcing, want) in cases {
        assert_near(|| in_both_modes(|s| integral(|t| forcing(s, t)), parameter(0.8)), &[want; 2], 1e-6);
    }
    // The steps of this loop are `ceil(t / s)`.
    let counted =
        |s: Tensor| integral(|t| while_loop(|n: Tensor| (n * s).lt(t), |n| n + 1.0, 0.0.into(), 1000));
    assert_near(|| in_both_modes(counted, parameter(0.8)), &[-3.0; 2], 1e-6);
    let late = |s: Tensor| {
        integral(|t| while_loop(|n: Tensor| n.lt(300.0 + 0.4 * t + s), |n| n + 1.0, 0.0.into(), 1000))
    };
    let slopes = jit(|s: Tensor| stack(in_both_modes(late, s), 0)).call(0.5).map(|slopes| slopes.to_vec());
    assert!(slopes.is_ok_and(|slopes| slopes.iter().all(|slope| slope.is_nan())));
}

#[test]
fn jumps_at_one_moment_are_told_apart() {
    let forcing = |s: Tensor, t: Tensor| {
        let (own, fixed) = (select(t.lt(s), constant([3.0, 4.0]), 1).sum(), select(t.lt(1), 7.0, 0.0));
        own + fixed + select(t.ge(s.at(0)), 0.5, 0.0)
    };
    let slopes = || in_both_modes(|s| integral(|t| forcing(s, t)), parameter([1.0, 1.0]));
    assert_near(slopes, &[1.5, 3.0, 1.5, 3.0], 1e-6);
}

#[test]
fn each_row_of_a_batch_has_its_own_moment() {
    let slope = |s: Tensor| apply::jacrev(|s| integral(|t| select(t.lt(s), t * t, -1)), s);
    assert_near(
        || apply::vmap(slope, parameter([0.5, 1.0, 1.5, 3.0]), 0) + 1.0,
        &[2.25, 3.0, 4.25, 1.0],
        1e-6,
    );
}

#[test]
fn a_kink_adds_to_the_second_derivative_and_the_third_is_nan() {
    // Each integral is `(2 - s)^2 / 2`.
    let kinks: [fn(Tensor) -> Tensor; 5] = [
        |x| x.relu(),
        |x| x.maximum(0),
        |x| 0.5 * (x + x.abs()),
        |x| stack([x, 0.0.into()], 0).max(),
        |x| select(x.gt(0), 2.0 * x, x) - x,
    ];
    for kink in kinks {
        let f = |s: Tensor| integral(|t| kink(t - s));
        assert_near(
            || [apply::jacrev(f, parameter(0.5)), apply::hessian(f, parameter(0.5))],
            &[-1.5, 1.0],
            1e-6,
        );
    }
    let f = |s: Tensor| integral(|t| t * (t - s).relu());
    let third = |s: f64| apply::jacfwd(|s| apply::jacfwd(|s| apply::jacfwd(f, s), s), parameter(s));
    assert_gives(|| [third(0.5), third(3.0)], &[NAN, 0.0]);
}

#[test]
fn a_state_may_start_or_come_to_rest_on_a_switch() {
    for options in methods() {
        let leaky = |y0: Tensor| last(|y, _| select(y.ge(0), -y, -2.0 * y), y0, options);
        assert_near(|| in_both_modes(leaky, parameter(0.0)), &[(-2f64).exp(); 2], 1e-6);
        // Once the tank is empty it has forgotten how full it was.
        let tank = |y0: Tensor| y0 + last(|y, _| select(y.gt(0), -1.0 - y, 0), y0, options);
        assert_near(|| in_both_modes(tank, parameter(1.0)), &[1.0; 2], 1e-6);
    }
    let follower = |c: Tensor| {
        last(|y, _| 1e5 * select(y.lt(c), c - y, 2.0 * (c - y)), constant(0.0), methods()[1].max_steps(2000))
    };
    assert_near(|| in_both_modes(follower, parameter(0.3)), &[1.0; 2], 1e-6);
}

#[test]
fn a_solution_that_slides_along_a_jump_has_no_derivative() {
    for (options, y0) in methods().into_iter().flat_map(|options| [(options, 1.9), (options, 1.999)]) {
        let options = options.rtol(1e-2).atol(1e-2).max_steps(200);
        assert_gives(|| in_both_modes(|y0| last(|y, _| -y.sign(), y0, options), parameter(y0)), &[NAN; 2]);
    }
}

#[test]
fn a_moment_is_found_where_rounding_hides_a_short_step() {
    let options = OdeOptions::new().rtol(1e-13).max_steps(200);
    let solve = |c: Tensor| last(|y, _| select(y.lt(c), 1.0, 3.0), constant(1e6), options);
    assert_near(|| in_both_modes(solve, parameter(1e6 + 0.7)), &[-2.0; 2], 1e-6);
}

#[test]
fn only_a_derivative_that_needs_the_moments_looks_for_them() -> Result<()> {
    let loops = |f: fn(Tensor) -> Tensor| Ok(jit(f).compile(1.0)?.graph().matches("loop").count());
    let smooth: Result<usize> = loops(|s| integral(|t| (t - s).tanh()));
    assert_eq!(loops(|s| integral(|t| (t - s).sign()))?, smooth.clone()?);
    assert_eq!(loops(|s| apply::jacfwd(|s| integral(|t| (t - s).relu()), s))?, smooth.clone()?);
    assert!(loops(|s| apply::jacfwd(|s| integral(|t| (t - s).sign()), s))? > smooth?);
    Ok(())
}

#[test]
fn a_traced_function_shows_its_switches_and_holds_them() {
    let switched = |held: [f64; 2]| {
        let (f, captured) = with_captures(|x: Tensor| (x - 1.0).relu().floor(), &constant(0.0));
        assert_eq!(f.kinks(), [true, false]);
        f.call_switched(parameter(3.25), &captured, parameter(held))
    };
    assert_gives(|| switched([NAN; 2]), &[2.0, 0.0, 2.0, 2.25, 0.25]);
    assert_gives(|| [switched([1.0, NAN]).0, switched([NAN, 7.0]).0], &[0.0, 7.0]);
}
