//! Branches and loops. Each body is traced once, whatever the number of steps.

use gradlift_runtime::{DType, Result};

use super::{apply, check_alike, types_of};
use crate::graph::{Id, Loop, Shape};
use crate::record::{
    Body, Pin, TensorType, Trace, body, check_size, constant, input, inputs_like, pinned, refuse, reported,
    results,
};
use crate::tensor::{Tensor, concat};
use crate::touch;
use crate::tree::{Tree, copied};

/// `then()` if the scalar `condition` holds, and `otherwise()` if not. Only the side that is taken runs.
///
/// Both sides are traced, and must give the same types and shapes. To choose element by element, use `select`.
#[doc(alias = "if")]
#[track_caller]
pub fn cond<R: Tree>(condition: Tensor, then: impl FnOnce() -> R, otherwise: impl FnOnce() -> R) -> R {
    pinned(|outside| {
        reported(check_condition("a branch", condition));
        let (yes, then) = body(|| outside.run(then));
        let (no, otherwise) = body(|| outside.run(otherwise));
        let sides = then.and_then(|then| {
            let otherwise = otherwise?;
            check_alike(("one side of the branch", &yes, &then.types), ("the other", &no, &otherwise.types))?;
            Ok((then.closure, otherwise.closure))
        });
        results(&yes, |trace| {
            let (condition, (then, otherwise)) = (trace.value(condition)?.re, sides?);
            let b = trace.builder();
            let (then, otherwise) = (touch::side(b, then), touch::side(b, otherwise));
            Ok(b.cond(condition, &[], then, otherwise))
        })
    })
}

fn check_condition(of: &str, condition: Tensor) -> Result<()> {
    let ty = condition.ty()?;
    if ty.dtype != DType::Bool {
        refuse!(Type, "the condition of {of} must be a scalar bool, not {ty}: compare it with something");
    }
    if ty.rank() > 0 {
        refuse!(Shape, "the condition of {of} must be a scalar bool, not {ty}: reduce it with any or all");
    }
    Ok(())
}

/// How long a loop runs.
#[derive(Clone, Copy)]
enum Trips {
    Exactly(usize),
    /// While the first leaf of the carry holds, and it is an error if that is more than so many steps.
    Guarded(Option<usize>),
}

/// The last carry of a loop whose `step` takes its number and the carry, and the stacks of its other results.
fn looped<C: Tree, Y: Tree>(trips: Trips, init: C, step: impl FnOnce(Tensor, C) -> (C, Y)) -> (C, Y) {
    let number = TensorType { dtype: DType::I64, shape: Shape::new() };
    let (pattern, traced) = body(|| step(input(&number), inputs_like(&init)));
    let first = init.leaves();
    let checked = traced.and_then(|traced| {
        let next = &traced.types[..pattern.0.leaves().len()];
        check_alike(("the loop's initial carry", &init, &types_of(&first)?), ("the next", &pattern.0, next))?;
        Ok(traced)
    });
    results(&pattern, |trace| emit(trace, trips, &first, checked?))
}

fn emit(trace: &mut Trace, trips: Trips, init: &[Tensor], step: Body) -> Result<Vec<Id>> {
    let (most, guarded) = match trips {
        Trips::Exactly(count) => (Some(count), false),
        Trips::Guarded(most) => (most, true),
    };
    let most = most.map_or(Loop::UNBOUNDED, |most| most.min(Loop::UNBOUNDED));
    for row in &step.types[init.len()..] {
        check_size(&[&[most], &row.shape[..]].concat(), row.dtype.size())?;
    }
    let init = trace.nodes(init)?;
    let b = trace.builder();
    let trips = b.integer(i64::try_from(most).unwrap_or(i64::MAX));
    let step = touch::step(b, step.closure, most > 0 && !guarded);
    Ok(b.looped(trips, &init, step, most, guarded))
}

/// `f` applied `count` times to `init`. The carry keeps its types and shapes.
#[track_caller]
pub fn repeat<C: Tree>(count: usize, f: impl FnOnce(C) -> C, init: C) -> C {
    for_loop(count, |_, carry| f(carry), init)
}

/// As [`repeat`], and `f` also gets the number of the step, an `i64` scalar from 0.
#[doc(alias = "fori_loop")]
#[track_caller]
pub fn for_loop<C: Tree>(count: usize, f: impl FnOnce(Tensor, C) -> C, init: C) -> C {
    pinned(|outside| {
        looped(Trips::Exactly(count), init, |step, carry| (outside.run(|| f(step, carry)), ())).0
    })
}

/// `f` applied to the carry for as long as `test` of it, a scalar `bool`, holds.
///
/// `max_steps` is a number or `None`. Reverse mode needs a number, and reserves memory for that many steps,
/// though time follows the steps taken. Running past it is an error, which under `vmap` names the row. To go on
/// instead, use [`try_while_loop`].
#[track_caller]
pub fn while_loop<C: Tree>(
    mut test: impl FnMut(C) -> Tensor,
    f: impl FnOnce(C) -> C,
    init: C,
    max_steps: impl Into<Option<usize>>,
) -> C {
    let trips = Trips::Guarded(max_steps.into());
    pinned(|outside| {
        let mut guarded = |carry: C| {
            let holds = outside.run(|| test(copied(&carry)));
            reported(check_condition("a loop", holds));
            (holds, carry)
        };
        let ((_, last), ()) =
            looped(trips, guarded(init), |_, (_, carry)| (guarded(outside.run(|| f(carry))), ()));
        last
    })
}

/// As [`while_loop`], but it stops after `max_steps` without an error.
///
/// Gives the last carry, and a scalar `bool` that is false if `test` of it still holds.
#[track_caller]
pub fn try_while_loop<C: Tree>(
    mut test: impl FnMut(C) -> Tensor,
    f: impl FnOnce(C) -> C,
    init: C,
    max_steps: usize,
) -> (C, Tensor) {
    pinned(|outside| {
        let most = i64::try_from(max_steps).unwrap_or(i64::MAX);
        let mut guarded = |steps: Tensor, carry: C| {
            let holds = outside.run(|| test(copied(&carry)));
            reported(check_condition("a loop", holds));
            (holds & steps.lt(most), holds, carry)
        };
        let first = guarded(constant(0i64), init);
        let step = |step: Tensor, (_, _, carry)| (guarded(step + 1, outside.run(|| f(carry))), ());
        let ((_, holds, last), ()) = looped(Trips::Guarded(Some(max_steps)), first, step);
        (last, !holds)
    })
}

/// Runs `f(carry, x)` on each row `x` of `xs`. It returns the next carry and a result `y`.
///
/// Gives the last carry, and each `y` stacked along a new first axis. `xs` and `y` may be trees, and `y` may be `()`.
#[track_caller]
pub fn scan<C: Tree, X: Tree, Y: Tree>(f: impl FnOnce(C, X) -> (C, Y), init: C, xs: X) -> (C, Y) {
    pinned(|outside| scan_under(outside, f, init, &xs))
}

/// As [`scan`], from the last row of `xs` to the first. Each `y` keeps the place of its `x`.
#[track_caller]
pub fn scan_reverse<C: Tree, X: Tree, Y: Tree>(f: impl FnOnce(C, X) -> (C, Y), init: C, xs: X) -> (C, Y) {
    pinned(|outside| {
        reported(rows_of(&xs.leaves()));
        let (last, ys) = scan_under(outside, f, init, &xs.map_leaves(|x| x.flip(0)));
        (last, ys.map_leaves(|y| y.flip(0)))
    })
}

fn scan_under<C: Tree, X: Tree, Y: Tree>(
    pin: Pin,
    f: impl FnOnce(C, X) -> (C, Y),
    init: C,
    xs: &X,
) -> (C, Y) {
    let count = reported(rows_of(&xs.leaves())).unwrap_or(0);
    looped(Trips::Exactly(count), init, |step, carry| {
        let row = xs.map_leaves(|leaf| leaf.at(step));
        pin.run(|| f(carry, row))
    })
}

fn rows_of(xs: &[Tensor]) -> Result<usize> {
    let types = types_of(xs)?;
    let Some(first) = types.first() else {
        refuse!(Shape, "scan needs a tensor to go over: without, use repeat")
    };
    let Some(&count) = first.shape.first() else {
        refuse!(Shape, "cannot scan over {first}: it has no axis")
    };
    if let Some(other) = types.iter().find(|ty| ty.shape.first() != Some(&count)) {
        refuse!(Shape, "cannot scan over {first} and {other} together: their first axes differ");
    }
    Ok(count)
}

/// The number of segments of about `√count` steps, their length, and the steps left over.
fn segments(count: usize) -> (usize, usize, usize) {
    let length = count.isqrt().max(1);
    (count / length, length, count % length)
}

/// As [`repeat`], but reverse mode keeps about `2√count` carries in place of `count`, and runs each step twice.
#[track_caller]
pub fn repeat_checkpointed<C: Tree>(count: usize, mut f: impl FnMut(C) -> C, init: C) -> C {
    let (segments, length, rest) = segments(count);
    pinned(|outside| {
        let mut steps = |count, carry| repeat(count, |carry| outside.run(|| f(carry)), carry);
        let most = repeat(segments, |carry| apply::checkpoint(|carry| steps(length, carry), carry), init);
        if rest == 0 { most } else { apply::checkpoint(|carry| steps(rest, carry), most) }
    })
}

/// As [`scan`], with the memory and time of [`repeat_checkpointed`].
#[track_caller]
pub fn scan_checkpointed<C: Tree, X: Tree, Y: Tree>(
    mut f: impl FnMut(C, X) -> (C, Y),
    init: C,
    xs: X,
) -> (C, Y) {
    pinned(|outside| {
        let (segments, length, rest) = segments(reported(rows_of(&xs.leaves())).unwrap_or(0));
        let mut steps = |carry, xs| {
            apply::checkpoint(|(carry, xs): (C, X)| scan_under(outside, &mut f, carry, &xs), (carry, xs))
        };
        let regroup = |x: Tensor, from: usize, to: &[usize]| {
            x.reshaped(&to.iter().copied().chain(x.shape().into_iter().skip(from)).collect::<Shape>())
        };
        let head = xs.map_leaves(|x| regroup(x.narrow(0, 0, segments * length), 1, &[segments, length]));
        let (carry, ys) = scan(&mut steps, init, head);
        let ys = ys.map_leaves(|y| regroup(y, 2, &[segments * length]));
        if rest == 0 {
            return (carry, ys);
        }
        let (carry, tail) = steps(carry, xs.map_leaves(|x| x.narrow(0, segments * length, rest)));
        (carry, ys.zip_leaves(&tail, |head, tail| concat([head, tail], 0)))
    })
}
