//! The iterations that find a root of a function of a vector. Nothing here is differentiated.
//!
//! No test has a tolerance on the residual, whose scale is the user's. An equation counts as met if moving each unknown
//! by a few units of rounding would explain its residual: `|r| <= c |J| |x|`, row by row (Oettli and Prager). That holds
//! for a wide range of `x` in an ill-conditioned problem, so the Newton step must be short as well.

use crate::api::{Tensor, cond, constant, select, while_loop};
use crate::layout::irregular;
use crate::matrix::Matrix;

const MOST_STEPS: usize = 200;
const MOST_APPLICATIONS: usize = 1000;
/// The units of rounding that an element of a root may be off by.
const ROUNDING: f64 = 4.0;
/// The shortest part of a Newton step that the line search tries.
const LEAST_DAMPING: f64 = 1e-30;
/// The share of the predicted fall of the residual that a damped step must achieve (Armijo).
const SUFFICIENT: f64 = 1e-4;
/// A nearly singular Jacobian can throw `x` to where rounding hides the function. So a step of more than this many times
/// its size is cut to that, unless the cut step changes nothing. It is no whole number, lest it be a number of periods.
const FAR: f64 = 777.7;
/// The relative size of the step away from a point where the Jacobian is singular or not finite.
const NUDGE: f64 = 1e-3;

/// `x` and its residual, whether the iteration has ended, and whether `x` is a root.
type Iterate = ([Tensor; 2], Tensor, Tensor);

/// A root of `f`, or NaN. The guess is one already if `is_root` holds.
pub fn root(f: &dyn Fn(Tensor) -> Tensor, guess: Tensor, epsilon: f64, is_root: Option<Tensor>) -> Tensor {
    let residual = f(guess);
    let is_root = residual.eq(0).all() | is_root.unwrap_or(constant(false));
    let first = ([guess, residual], is_root | !residual.is_finite().all(), is_root);
    let goes_on = |(_, (_, has_ended, _)): (Tensor, Iterate)| !has_ended;
    let next = |(steps, (state, ..)): (Tensor, Iterate)| {
        (steps + 1, step(f, state, (steps + 1).ge(MOST_STEPS), epsilon))
    };
    let (_, ([x, _], _, is_root)) = while_loop(goes_on, next, (constant(0i64), first), None);
    select(is_root, x, f64::NAN)
}

fn step(f: &dyn Fn(Tensor) -> Tensor, [x, residual]: [Tensor; 2], is_last: Tensor, epsilon: f64) -> Iterate {
    let jacobian = Matrix::jacobian(f, x);
    let newton = -jacobian.solve(residual);
    let is_regular = jacobian.is_finite() & newton.is_finite().all();
    let change = select(is_regular, newton, NUDGE * (1.0 + x.abs()) * irregular(x, 0));
    let (scale, length) = (x.abs().max(), change.abs().max());

    // What is left of the residual beyond rounding, so that a large equation's noise hides no small one's progress.
    let rounding = select(is_regular, jacobian.magnitude(ROUNDING * epsilon * x.abs()), 0.0);
    let unmet = |residual: Tensor| (residual.abs() - rounding).maximum(0).norm();
    let before = unmet(residual);
    let trial = |damping: Tensor, is_cut: Tensor| {
        let moved = x + damping * change;
        let (residual, can_move) = (f(moved), moved.ne(x).any() & damping.gt(LEAST_DAMPING));
        let after = unmet(residual);
        let falls = after.lt(before) & after.le((1.0 - SUFFICIENT * damping) * before);
        let is_good = falls | after.eq(0) | !is_regular & after.is_finite();
        let is_too_short = is_cut & after.eq(before);
        [
            select(is_too_short, 1.0, 0.5 * damping),
            moved,
            residual,
            after,
            is_good,
            !is_good & (can_move | is_too_short),
        ]
    };
    let near = FAR * scale.maximum(1) / length;
    let (first, halved) =
        (trial(near.minimum(1), near.lt(1)), |[damping, ..]: [Tensor; 6]| trial(damping, constant(false)));
    let [_, moved, next_residual, after, is_good, _] =
        while_loop(|[.., again]: [Tensor; 6]| again, halved, first, None);

    // The error after a step is about its square.
    let is_short = is_regular & length.le(epsilon.cbrt() * scale);
    let converged = is_good & (next_residual.eq(0).all() | after.eq(0) & is_short);
    // The function's own rounding may be more than that of `x`, and no relative test is met at a multiple root at zero.
    let will_do = || {
        let leeway = |size: Tensor| epsilon.powf(0.4) * size + epsilon.powf(0.75);
        is_regular & length.le(leeway(scale)) & residual.abs().le(jacobian.magnitude(leeway(x.abs()))).all()
    };
    let gives_up = !converged & (!is_good | is_last);
    ([select(is_good, moved, x), next_residual], converged | gives_up, cond(gives_up, will_do, || converged))
}

/// A root of `f`, which is a map less the identity. The map is applied while its steps shrink, and Newton's method does
/// what is left.
pub fn fixed_point(f: &dyn Fn(Tensor) -> Tensor, guess: Tensor, epsilon: f64) -> Tensor {
    let is_fixed = |x: Tensor, change: Tensor| change.abs().le(ROUNDING * epsilon * x.abs()).all();
    let goes_on = |[steps, x, change, shrinks]: [Tensor; 4]| {
        shrinks & !is_fixed(x, change) & steps.lt(MOST_APPLICATIONS)
    };
    let apply = |[steps, x, change, _]: [Tensor; 4]| {
        let next = f(x + change);
        let shrinks = next.norm().lt(change.norm());
        [steps + 1, select(shrinks, x + change, x), select(shrinks, next, change), shrinks]
    };
    let [_, x, change, _] =
        while_loop(goes_on, apply, [constant(0i64), guess, f(guess), constant(true)], None);
    root(f, x, epsilon, Some(is_fixed(x, change) & x.is_finite().all()))
}
