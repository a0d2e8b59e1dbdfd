//! What must fail does, and what does not run raises nothing.

use gradlift::ErrorKind;
use gradlift::apply::{self, value_and_grad};
use gradlift::prelude::*;

use crate::backends::{assert_gives, error_of};

fn table() -> Tensor {
    parameter([1.0, 2.0, 3.0])
}

/// Operations that fail for 7 and give 1 for 0.
const FALLIBLE: [fn(Tensor) -> Tensor; 5] = [
    |i| table().at(i),
    |i| ones([3]).at(i),
    |i| table().set(i, 1.0).at(0),
    |i| (constant(7i64) / (-i + 7)).cast(DType::F64),
    |i| while_loop(|c: Tensor| c.lt(i), |c| c + 1, constant(0i64), 3).cast(DType::F64) + 1.0,
];

#[test]
fn a_fault_is_raised_wherever_it_runs() {
    for f in FALLIBLE {
        for seven in [|| constant(7i64), || parameter(7i64)] {
            let kind = error_of(|| f(seven())).kind();
            assert_eq!(error_of(|| repeat(2, |c: Tensor| c + f(seven()), constant(0.0))).kind(), kind);
            assert_eq!(error_of(|| apply::vmap(f, stack([seven() - 7, seven()], 0), 0)).kind(), kind);
        }
    }
}

#[test]
fn what_does_not_run_raises_nothing() {
    for f in FALLIBLE {
        let guarded = |i: Tensor| cond(i.lt(3), || f(i), || constant(5.0));
        let all = || {
            let (seven, start) = (parameter(7i64), parameter(5.0));
            let never = |c: Tensor| c + f(seven);
            let unused = repeat(2, |(c, d): (Tensor, Tensor)| (c, d + f(seven)), (start, start)).0;
            let in_a_loop = repeat(2, |c: Tensor| c.minimum(guarded(seven)), start);
            let loops = [
                repeat(0, never, start),
                while_loop(|c: Tensor| c.lt(0.0), never, start, 9),
                unused,
                in_a_loop,
            ];
            (guarded(seven), guarded(constant(7i64)), loops, apply::vmap(guarded, parameter([7i64, 0]), 0))
        };
        assert_gives(all, &[5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 1.0]);
    }
}

#[test]
fn an_index_made_from_the_step_is_still_checked() {
    let sum = |index: fn(Tensor) -> Tensor| {
        move || for_loop(3, |i, c: Tensor| c + table().at(index(i)), constant(0.0))
    };
    assert_gives(sum(|i| i - 3), &[6.0]);
    assert_gives(sum(|i| (i + 1).minimum(2)), &[8.0]);
    let strays: [fn(Tensor) -> Tensor; 4] = [|i| i + 1, |i| i * i, |i| -i - 2, |i| (i + i64::MAX).minimum(2)];
    strays.into_iter().for_each(|stray| assert_eq!(error_of(sum(stray)).kind(), ErrorKind::Index));
}

#[test]
fn only_a_cotangent_needs_a_loop_to_have_a_bound() {
    let doubled = |x: Tensor| while_loop(|c: Tensor| c.lt(9.0), |c| 2.0 * c, x, None);
    assert_gives(|| jvp(doubled, parameter(1.0), constant(1.0)), &[16.0, 16.0]);
    assert_gives(
        || value_and_grad(|x: Tensor| (x * doubled(x).stop_gradient(), doubled(x)), parameter(1.0)),
        &[16.0; 3],
    );
    let nested: [&dyn Fn(Tensor) -> Tensor; 3] =
        [&doubled, &|x| repeat(2, doubled, x), &|x| cond(x.gt(0.0), || apply::checkpoint(doubled, x), || x)];
    for f in nested {
        assert!(error_of(|| value_and_grad(f, parameter(1.0))).message().contains("max_steps"));
    }
}

#[test]
fn a_custom_rule_must_be_linear_and_cover_all_that_is_differentiated() {
    let rules: [fn(Tensor, Tensor) -> Tensor; 6] = [
        |_, dx| dx * dx,
        |x, dx| x + dx,
        |x, _| x,
        |x, dx| x / dx,
        |_, dx| dx.relu(),
        |x, dx| repeat(2, |c: Tensor| c * dx, x),
    ];
    let refused = |f: &dyn Fn(Tensor) -> Tensor, word: &str| {
        assert!(error_of(|| value_and_grad(f, parameter(1.0))).message().contains(word));
        assert!(error_of(|| jvp(f, parameter(1.0), constant(1.0))).message().contains(word));
    };
    rules.into_iter().for_each(|rule| refused(&|x| apply::custom_jvp(Tensor::sin, rule, x), "linear"));
    refused(&|x| apply::custom_jvp(|y: Tensor| x * y, |_, dy| x * dy, constant(2.0)), "captured");
    refused(&|x| apply::custom_vjp(|y: Tensor| x * y, |y| (x * y, ()), |(), ct| x * ct, x), "captured");
}

#[test]
fn a_rule_for_reverse_mode_may_clip() {
    let clipped = |x: Tensor| apply::custom_vjp(|x: Tensor| x, |x| (x, ()), |(), ct| ct.clamp(-1.0, 1.0), x);
    assert_gives(
        || value_and_grad(|x| (apply::vmap(clipped, x, 0) * table() * 0.4).sum(), table()).1,
        &[0.4, 0.8, 1.0],
    );
    assert_gives(|| value_and_grad(|x| repeat(3, |c| 5.0 * clipped(c), x), parameter(1.0)), &[125.0, 1.0]);
    assert!(error_of(|| jvp(clipped, parameter(1.0), constant(1.0))).message().contains("linear"));
}

#[test]
fn a_rule_may_hold_a_checkpoint_that_captures_an_integer() {
    let f = |x: Tensor| {
        let whole = x.cast(DType::I64);
        apply::checkpoint(|y: Tensor| cond(whole.lt(1), || y * y, || y), x)
    };
    let ruled = |x: Tensor| apply::custom_vjp(f, |x| (f(x), x), |x, ct| vjp(f, x).1(ct), x);
    assert_gives(|| jvp(ruled, parameter(0.25), parameter(3.0)), &[0.0625, 1.5]);
}
