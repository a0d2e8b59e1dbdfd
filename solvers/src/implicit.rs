//! Roots and fixed points, which differentiate by the implicit function theorem.

use crate::api::{Tensor, Traced, Tree, apply, at_caller, jvp, with_captures};
use crate::layout::{Layout, reported, stopped};
use crate::matrix::Matrix;
use crate::newton;

/// A function of a vector and of the tensors that the user's function captured.
type System<'a> = &'a dyn Fn(Tensor, &[Tensor]) -> Tensor;

/// An `x` with `f(x) = 0`, from a `guess` that is a tree of floats or complex numbers. `f` gives a tree like it.
///
/// It is Newton's method with a line search, on the sparse Jacobian where there is one. It goes on until `x` is as
/// accurate as rounding allows, and gives NaN if it is stuck or has taken 200 steps. Derivatives of every order by
/// the tensors that `f` captures are those of the exact root, whatever the guess was.
///
/// ```
/// # use gradlift_trace::tensor::Tensor;
/// # use gradlift_solvers::root;
/// /// The eccentric anomaly of an orbit.
/// fn anomaly(mean: Tensor, eccentricity: Tensor) -> Tensor {
///     root(|x: Tensor| x - eccentricity * x.sin() - mean, mean)
/// }
/// ```
#[track_caller]
pub fn root<X: Tree>(f: impl FnOnce(X) -> X, guess: X) -> X {
    let find = |f: &dyn Fn(Tensor) -> Tensor, guess, epsilon| newton::root(f, guess, epsilon, None);
    solved(with_captures(f, &guess), guess, ["the guess", "the residual"], |y, _| y, find)
}

/// An `x` with `f(x) = x`, or NaN. It is as [`root`], but first applies `f` for as long as that brings it closer.
#[track_caller]
pub fn fixed_point<X: Tree>(f: impl FnOnce(X) -> X, guess: X) -> X {
    solved(
        with_captures(f, &guess),
        guess,
        ["the guess", "the function's result"],
        |y, x| y - x,
        newton::fixed_point,
    )
}

/// The result of `solve`, which must be an `x` with `f(x) = 0`, with the derivatives that [`root`] would give it.
///
/// Nothing in `solve` is differentiated, so it may iterate without a bound. Its result is not checked.
#[track_caller]
pub fn custom_root<X: Tree>(f: impl FnOnce(X) -> X, solve: impl FnOnce() -> X) -> X {
    let (solver, captured) = with_captures(|()| solve(), &());
    let x = at_caller(|| solver.call((), &stopped(&captured)));
    solved(with_captures(f, &x), x, ["the solution", "the residual"], |y, _| y, |_, x, _| x)
}

/// The root that `find` reaches from the guess, given the precision. The `residual` comes from `f(x)` and `x`.
#[track_caller]
fn solved<X: Tree>(
    (f, captured): (Traced<X, X>, Vec<Tensor>),
    guess: X,
    [argument, result]: [&'static str; 2],
    residual: fn(Tensor, Tensor) -> Tensor,
    find: impl FnOnce(&dyn Fn(Tensor) -> Tensor, Tensor, f64) -> Tensor,
) -> X {
    at_caller(|| {
        let fitting = |layout: Layout<X>| {
            layout.check(&f.call(guess.map_leaves(|x| x), &captured), result).map(|()| layout)
        };
        let Some(layout) =
            reported(Layout::of(&guess, argument).and_then(fitting)).filter(|layout| layout.len > 0)
        else {
            return guess;
        };
        let system =
            |x: Tensor, captured: &[Tensor]| residual(layout.pack(&f.call(layout.unpack(x), captured)), x);
        let fixed = stopped(&captured);
        let x = find(&|x| system(x, &fixed), layout.pack(&guess).stop_gradient(), layout.epsilon());
        layout.unpack(differentiable(&system, x, captured))
    })
}

/// The root `x`, whose tangent is `-(∂f/∂x)⁻¹ (∂f/∂p) dp`.
fn differentiable(f: System<'_>, x: Tensor, p: Vec<Tensor>) -> Tensor {
    type Both = (Tensor, Vec<Tensor>);
    let rule = |(_, p): Both, x: Tensor, (_, dp): Both| {
        let jacobian = Matrix::jacobian(|x| f(x, &p), x);
        -jacobian.solve(jvp(|p: Vec<Tensor>| f(x, &p), p, dp).1)
    };
    apply::custom_jvp_with_result(|(x, _): Both| x, rule, (x, p))
}
