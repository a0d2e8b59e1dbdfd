//! Functions whose derivative the user steers.

use super::{check_alike, promoted, types_of};
use crate::record::{body, input, inputs_like, pinned, results};
use crate::tree::{Tree, filled};

/// `f(x)`, whose inner values reverse mode computes again in place of keeping them.
#[track_caller]
pub fn checkpoint<X: Tree, Y: Tree>(f: impl FnOnce(X) -> Y, x: X) -> Y {
    pinned(|outside| {
        let (pattern, traced) = body(|| {
            let x = inputs_like(&x);
            outside.run(|| f(x))
        });
        let args = x.leaves();
        results(&pattern, |trace| {
            let args = trace.nodes(&args)?;
            Ok(trace.builder().checkpoint(&args, traced?.closure))
        })
    })
}

/// `f(x)`, whose tangent is `rule(x, dx)` in both modes. The rule must be linear in `dx`.
#[track_caller]
pub fn custom_jvp<X: Tree, Y: Tree>(f: impl FnOnce(X) -> Y, rule: impl FnOnce(X, X) -> Y, x: X) -> Y {
    custom_jvp_with_result(f, |x, _, dx| rule(x, dx), x)
}

/// `y = f(x)`, whose tangent is `rule(x, y, dx)` in both modes. The rule must be linear in `dx`.
///
/// Higher derivatives apply the rule to `y` again, so `f` itself is never differentiated. For `f` to depend on captured
/// tensors, make them part of `x`: see [`with_captures`](super::with_captures).
#[track_caller]
pub fn custom_jvp_with_result<X: Tree, Y: Tree>(
    f: impl FnOnce(X) -> Y,
    rule: impl FnOnce(X, Y, X) -> Y,
    x: X,
) -> Y {
    pinned(|outside| {
        let (y, value) = body(|| {
            let x = inputs_like(&x);
            outside.run(|| f(x))
        });
        let types = value.as_ref().map_or(&[][..], |value| &value.types);
        let (dy, tangent) = body(|| {
            let (x, result, dx) = (inputs_like(&x), filled(&y, types.iter().map(input)), inputs_like(&x));
            promoted(&outside.run(|| rule(x, result, dx)), &y)
        });
        let bodies = value.and_then(|value| {
            let tangent = tangent?;
            check_alike(("the function's result", &y, &value.types), ("the rule's", &dy, &tangent.types))?;
            Ok((value.closure, tangent.closure))
        });
        let args = x.leaves();
        results(&y, |trace| {
            let (args, (value, tangent)) = (trace.nodes(&args)?, bodies?);
            Ok(trace.builder().custom_jvp(&args, value, tangent))
        })
    })
}

/// `f(x)`, with a pullback of its own.
///
/// `forward(x)` gives the result and whatever is to be saved. `backward(saved, cotangent)` gives the cotangent of
/// `x`, and must be linear in its second argument.
#[track_caller]
pub fn custom_vjp<X: Tree, Y: Tree, S: Tree>(
    f: impl FnOnce(X) -> Y,
    forward: impl FnOnce(X) -> (Y, S),
    backward: impl FnOnce(S, Y) -> X,
    x: X,
) -> Y {
    pinned(|outside| {
        let (y, value) = body(|| {
            let x = inputs_like(&x);
            outside.run(|| f(x))
        });
        let (both, first) = body(|| {
            let x = inputs_like(&x);
            outside.run(|| forward(x))
        });
        let types = first.as_ref().map_or(&[][..], |first| &first.types);
        let (result, saved) = types.split_at(both.0.leaves().len().min(types.len()));
        let (dx, second) = body(|| {
            let saved = filled(&both.1, saved.iter().map(input));
            let cotangent = filled(&both.0, result.iter().map(input));
            promoted(&outside.run(|| backward(saved, cotangent)), &x)
        });
        let args = x.leaves();
        let checked = value.and_then(|value| {
            let second = second?;
            check_alike(
                ("the function's result", &y, &value.types),
                ("the forward rule's", &both.0, result),
            )?;
            check_alike(("the argument", &x, &types_of(&args)?), ("its cotangent", &dx, &second.types))?;
            Ok((value.closure, second.closure))
        });
        results(&y, |trace| {
            let (args, (value, second)) = (trace.nodes(&args)?, checked?);
            Ok(trace.builder().custom_vjp(&args, value, first?.closure, second))
        })
    })
}
