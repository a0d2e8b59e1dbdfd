//! Roots, fixed points, differential equations and tridiagonal systems.

use gradlift::Tensor;
use gradlift::solvers::{self, OdeOptions};

use super::{Arguments, Builtin, Call, traced};
use crate::diagnostic::Result;
use crate::eval::{Value, tree};

pub const SOLVERS: &[Builtin] = &[
    traced(
        "root(f, guess)",
        "An x with f(x) = 0, by Newton's method, or NaN. It differentiates by whatever f captures. guess may be a tuple.",
        ["grad(|a| root(|x| x^2 - a, 1))(4)", "0.25"],
        |c| tree::rebuild(c.get("guess"), solvers::root(|x| on_guess(c, x), c.tree("guess")?)),
    ),
    traced(
        "fixed_point(f, guess)",
        "An x with f(x) = x, or NaN. It differentiates by whatever f captures. guess may be a tuple.",
        ["fixed_point(cos, 1)", "0.739085"],
        |c| tree::rebuild(c.get("guess"), solvers::fixed_point(|x| on_guess(c, x), c.tree("guess")?)),
    ),
    traced(
        "custom_root(f, solver, guess)",
        "solver(guess), which must be a root of f. It differentiates as root does, and not through the solver.",
        ["grad(|a| custom_root(|x| x^2 - a, |x| repeat(9, |x| (x + a / x) / 2, x), 1))(4)", "0.25"],
        |c| {
            let guess = c.tree("guess")?;
            let solve = || like(c, "solver", "guess", guess, None, "the guess and the solver's result");
            tree::rebuild(c.get("guess"), solvers::custom_root(|x| on_guess(c, x), solve))
        },
    ),
    traced(
        "odeint(slope, y0, times, rtol=1e-6, atol=1e-9, stiff=false, max_steps=100000)",
        "y at each of the increasing times, stacked, where dy/dt = slope(y, t) and y0 is y at the first. y0 may be a \
         tuple. Times that it cannot reach are NaN. It differentiates by y0, the times and whatever slope captures.",
        ["odeint(|y, t| -y, 1, [0, 1])", "[1, 0.367879]"],
        odeint,
    ),
    traced(
        "solve_tridiagonal(below, on, above, b)",
        "The x with a x = b, where a has these three diagonals. It pivots.",
        ["solve_tridiagonal([1], [0, 2], [4], [8, 7])", "[3, 2]"],
        |c| {
            let [below, on, above, b] = c.meet(["below", "on", "above", "b"])?;
            Ok(gradlift::solve_tridiagonal(below, on, above, b).into())
        },
    ),
];

/// The result of the `function` on `x`, and on a `time` if there is one. Both are trees like the argument `pattern`.
fn like(
    call: &Call,
    function: &'static str,
    pattern: &'static str,
    x: Vec<Tensor>,
    time: Option<Tensor>,
    what: &str,
) -> Vec<Tensor> {
    let body = || {
        let value = tree::rebuild(call.get(pattern), x.clone())?;
        let result = match time {
            Some(time) => call.apply(function, [value, time.into()]),
            None => call.apply(function, [value]),
        };
        call.evaluator.flatten_like(&result?, call.get(pattern), &x, what)
    };
    call.evaluator.body(body).unwrap_or(x)
}

fn on_guess(call: &Call, x: Vec<Tensor>) -> Vec<Tensor> {
    like(call, "f", "guess", x, None, "the guess and the result of `f`")
}

fn odeint(call: &Call) -> Result<Value> {
    let mut options = OdeOptions::new().stiff(call.flag("stiff")?);
    options = call.optional("rtol", Arguments::number)?.into_iter().fold(options, OdeOptions::rtol);
    options = call.optional("atol", Arguments::number)?.into_iter().fold(options, OdeOptions::atol);
    options = call.optional("max_steps", Arguments::count)?.into_iter().fold(options, OdeOptions::max_steps);
    let slope = |y, t| like(call, "slope", "y0", y, Some(t), "the state and its slope");
    tree::rebuild(call.get("y0"), solvers::odeint(slope, call.tree("y0")?, call.tensor("times")?, options))
}
