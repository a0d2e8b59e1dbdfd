//! The iterations that find a root of a function of a vector. Nothing here is differentiated.
//!
//! No test of convergence has a tolerance on the residual, whose scale is the user's. They look at the Newton step,
//! relative to each element of `x`, and at whether the steps and the residual still shrink.

use crate::api::{Tensor, constant, select, while_loop};
use crate::layout::irregular;
use crate::matrix::Matrix;

const MOST_STEPS: usize = 200;
const MOST_APPLICATIONS: usize = 1000;
/// The shortest part of a Newton step that the line search tries.
const LEAST_DAMPING: f64 = 1e-30;
/// The share of the predicted fall of the residual that a damped step must achieve (Armijo).
const SUFFICIENT: f64 = 1e-4;
/// A Newton step scales the residual by less than `1/e` near a root of any multiplicity, and by more near a pole.
const NEAR_A_ROOT: f64 = 0.36;
/// An element below this share of the largest may be a zero with rounding errors, so its steps are measured against that.
const NEGLIGIBLE: f64 = 1e-4;
/// The relative size of the step away from a point where the Jacobian is singular or not finite.
const NUDGE: f64 = 1e-3;

/// `x`, its residual, the relative size of the step that led there, and whether the iteration may stop: because it has
/// converged, or because it is stuck. The last flag says that `x` will do if it gets no further.
type Iterate = ([Tensor; 3], [Tensor; 3]);

/// A root of `f`, or NaN. The guess is one already if `is_root` holds.
pub fn root(f: &dyn Fn(Tensor) -> Tensor, guess: Tensor, epsilon: f64, is_root: Option<Tensor>) -> Tensor {
    let (residual, no) = (f(guess), constant(false));
    let found = residual.eq(0).all() | is_root.unwrap_or(no);
    let first =
        ([guess, residual, constant(0.0).cast(guess.dtype())], [found, !residual.is_finite().all(), no]);
    let goes_on = |(steps, (_, [found, stuck, _])): (Tensor, Iterate)| !found & !stuck & steps.lt(MOST_STEPS);
    let next = |(steps, (state, _)): (Tensor, Iterate)| (steps + 1, step(f, state, epsilon));
    let (_, ([x, ..], [found, _, will_do])) = while_loop(goes_on, next, (constant(0i64), first), None);
    select(found | will_do, x, f64::NAN)
}

fn step(f: &dyn Fn(Tensor) -> Tensor, [x, residual, last]: [Tensor; 3], epsilon: f64) -> Iterate {
    // After a step of the first size the error is rounding. An ill-conditioned problem may only reach the second.
    let (tiny, small) = (epsilon.sqrt(), epsilon.powf(0.4));
    let jacobian = Matrix::jacobian(f, x);
    let newton = -jacobian.solve(residual);
    let is_regular = jacobian.is_finite() & newton.is_finite().all();
    let change = select(is_regular, newton, NUDGE * (1.0 + x.abs()) * irregular(x, 0));
    let (scale, length, before) = (x.abs().max(), change.abs().max(), residual.norm());

    // Rounding in one equation can hide what a short step does for the others, so such a step need not lower the residual.
    let is_free = !is_regular | length.le(small * scale);
    let trial = |damping: Tensor| {
        let residual = f(x + damping * change);
        let after = residual.norm();
        let falls = after.lt(before) & after.le((1.0 - SUFFICIENT * damping) * before);
        (damping, residual, after, falls | is_free & after.is_finite())
    };
    let is_rejected =
        |(damping, .., is_good): (Tensor, Tensor, Tensor, Tensor)| !is_good & damping.gt(LEAST_DAMPING);
    let (damping, next_residual, after, is_good) =
        while_loop(is_rejected, |(damping, ..)| trial(0.5 * damping), trial(scale.ones_like()), None);

    let size = (change.abs() / (x.abs() + NEGLIGIBLE * scale)).max();
    let is_tiny = change.abs().le(tiny * x.abs()).all();
    let converges = is_tiny & (after.lt(NEAR_A_ROOT * before) | size.lt(0.5 * last));
    let is_noise = size.le(small) & after.ge(before) & (is_tiny | size.ge(0.9 * last));
    let found = is_good & (after.eq(0) | is_regular & (converges | is_noise));
    // No relative test is met at a root at zero that is multiple, or blurred by rounding.
    let will_do = is_regular & length.le(small * scale + epsilon.powf(0.75));
    ([select(is_good, x + damping * change, x), next_residual, size], [found, !is_good, will_do])
}

/// A root of `f`, which is a map less the identity. The map is applied while its steps shrink, and Newton's method does
/// what is left.
pub fn fixed_point(f: &dyn Fn(Tensor) -> Tensor, guess: Tensor, epsilon: f64) -> Tensor {
    let is_fixed = |x: Tensor, change: Tensor| change.abs().le(4.0 * epsilon * x.abs()).all();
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
