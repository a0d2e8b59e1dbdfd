//! What the solvers are written in, which users have too.

use std::sync::Mutex;

use gradlift::prelude::*;
use gradlift::{ErrorKind, apply, try_while_loop, with_captures};

use crate::backends::{assert_gives, error_of};

#[test]
fn a_rule_that_sees_its_result_serves_every_order() {
    // The value has no derivative of its own.
    let exp = |x: Tensor| {
        apply::custom_jvp_with_result(|x: Tensor| x.stop_gradient().exp(), |_, y, dx| y * dx, 2.0 * x)
    };
    assert_gives(|| vmap(grad(jacfwd(grad(exp))))(parameter([0.0, 0.5])), &[8.0, 8.0 * 1f64.exp()]);
}

#[test]
fn a_traced_function_takes_other_captures() {
    let replaced = || {
        let a = parameter(3.0);
        let (f, captured) = with_captures(|x: Tensor| a * x, &a);
        (f.call(constant(2.0), &captured), f.call(constant(2.0), &[constant(5.0)]))
    };
    assert_gives(replaced, &[6.0, 10.0]);
    assert_eq!(
        error_of(|| with_captures(|x: Tensor| x, &ones(2)).0.call(ones(3), &[])).kind(),
        ErrorKind::Shape
    );
    assert_eq!(
        error_of(|| with_captures(|x: Tensor| x, &ones(2)).0.call(ones(2), &[ones(2)])).kind(),
        ErrorKind::Shape
    );
    let kept = Mutex::new(None);
    assert_gives(|| drop(kept.lock().unwrap().replace(with_captures(|x: Tensor| x.sin(), &ones(2)).0)), &[]);
    assert_eq!(
        error_of(|| kept.lock().unwrap().as_ref().unwrap().call(ones(2), &[])).kind(),
        ErrorKind::Handle
    );
}

#[test]
fn a_requirement_fails_with_its_message_only_where_it_runs() {
    let checked = |x: Tensor| x.require(x.gt(0), "it must be positive").sqrt();
    assert_gives(|| value_and_grad(checked)(parameter(4.0)), &[2.0, 0.25]);
    assert_gives(
        || vmap(|x: Tensor| cond(x.gt(0), || checked(x), || x))(parameter([4.0, -1.0])),
        &[2.0, -1.0],
    );
    for error in
        [error_of(|| vmap(grad(checked))(parameter([4.0, -1.0]))), error_of(|| checked(constant(0.0)))]
    {
        assert_eq!((error.kind(), error.message()), (ErrorKind::Value, "it must be positive"));
    }
}

#[test]
fn a_loop_can_say_that_it_ran_out_of_steps() {
    let doubled = |x: Tensor| try_while_loop(|x: Tensor| x.lt(8), |x| 2.0 * x, x, 3);
    assert_gives(|| vmap(doubled)(parameter([0.5, 1.0, 9.0])), &[4.0, 8.0, 9.0, 0.0, 1.0, 1.0]);
    assert_gives(|| grad(doubled)(parameter(0.5)), &[8.0, 0.0]);
}

#[test]
fn a_loop_that_fails_under_vmap_names_its_row() {
    let doubled = |x: Tensor| while_loop(|x: Tensor| x.lt(8), |x| 2.0 * x, x, 5);
    let nested = |x: Tensor| cond(x.lt(100), || doubled(x), || x);
    for (rows, bad) in [(3, 1), (200, 137)] {
        let starts = || parameter(Vec::from_iter((0..rows).map(|row| if row == bad { 0.0 } else { 1.0 })));
        for error in [error_of(|| vmap(doubled)(starts())), error_of(|| vmap(grad(nested))(starts()))] {
            assert_eq!(error.kind(), ErrorKind::TooManySteps);
            assert!(
                error.message().ends_with(&format!("max_steps = 5, in row {bad} of the vmap")),
                "{error}"
            );
        }
    }
}
