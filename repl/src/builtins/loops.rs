//! Loops that stay loops in the kernel, `vmap`, and `print`, which looks inside them.

use std::cell::RefCell;

use gradlift::Tensor;

use super::{Arguments, Builtin, Call, Transform, traced};
use crate::diagnostic::{Diagnostic, Result};
use crate::eval::{Value, tree};

pub const LOOPS: &[Builtin] = &[
    traced(
        "vmap(f, axis=0)",
        "The function that maps f over an axis of every argument, and stacks the results first.",
        ["vmap(norm)([[3, 4], [5, 12]])", "[5, 13]"],
        |c| Transform::Vmap(c.axis(0)?).of(c, &["f"]),
    ),
    traced(
        "scan(f, init, xs, reverse=false)",
        "Runs (carry, y) = f(carry, x) over the rows of xs. Gives the last carry and all the ys. With \
         reverse=true it starts at the last row, and each y keeps the place of its x.",
        ["scan(|c, x| (c + x, c), 0, [1, 2, 3])", "(6, [0, 1, 3])"],
        scan,
    ),
    traced("repeat(n, f, init)", "Applies f to init n times.", ["repeat(10, |x| 2 * x, 1)", "1024"], repeat),
    traced(
        "while_loop(test, f, init, max_steps=)",
        "Applies f while test holds. A gradient through it needs max_steps, and passing that is an error.",
        ["while_loop(|x| x < 100, |x| 2 * x, 1)", "128"],
        while_loop,
    ),
    traced(
        "try_while_loop(test, f, init, max_steps)",
        "As while_loop, but it stops after max_steps without an error. Gives the last value, and whether test failed by then.",
        ["try_while_loop(|x| x < 100, |x| 2 * x, 1, 3)", "(8, false)"],
        try_while_loop,
    ),
    traced(
        "print(x, label)",
        "x, which writes a line to standard error each time that it is computed. If nothing uses it, nothing is written.",
        [r#"repeat(3, |x| 2 * print(x, "x"), 1)"#, "8"],
        |c| {
            let label = c.text("label")?;
            let printed = c.tree("x")?.into_iter().map(|leaf| leaf.print(label));
            tree::stand_in(c.get("x"), printed.collect())
        },
    ),
];

/// The tensors of the carry that a step gave, which must be like the `carry` that it was given.
fn next_carry(call: &Call, next: &Value, carry: &[Tensor]) -> Result<Vec<Tensor>> {
    call.evaluator.flatten_like(next, call.get("init"), carry, "the carry before and after a step")
}

fn step(call: &Call, carry: Vec<Tensor>) -> Vec<Tensor> {
    let body =
        || next_carry(call, &call.apply("f", [tree::rebuild(call.get("init"), carry.clone())?])?, &carry);
    call.evaluator.body(body).unwrap_or(carry)
}

fn repeat(call: &Call) -> Result<Value> {
    let last = gradlift::repeat(call.count("n")?, |carry| step(call, carry), call.tree("init")?);
    tree::rebuild(call.get("init"), last)
}

fn test(call: &Call, carry: Vec<Tensor>) -> Tensor {
    let body = || call.evaluator.tensor(&call.apply("test", [tree::rebuild(call.get("init"), carry)?])?);
    call.evaluator.body(body).unwrap_or_else(|| gradlift::constant(false))
}

fn while_loop(call: &Call) -> Result<Value> {
    let (max_steps, init) = (call.optional("max_steps", Arguments::count)?, call.tree("init")?);
    let last = gradlift::while_loop(|carry| test(call, carry), |carry| step(call, carry), init, max_steps);
    tree::rebuild(call.get("init"), last)
}

fn try_while_loop(call: &Call) -> Result<Value> {
    let (max_steps, init) = (call.count("max_steps")?, call.tree("init")?);
    let (last, ended) =
        gradlift::try_while_loop(|carry| test(call, carry), |carry| step(call, carry), init, max_steps);
    Value::tuple(vec![tree::rebuild(call.get("init"), last)?, ended.into()])
}

fn scan(call: &Call) -> Result<Value> {
    let like_y = RefCell::new(Value::tuple(Vec::new())?);
    let step = |carry: Vec<Tensor>, x: Vec<Tensor>| {
        let body = || {
            let arguments =
                [tree::rebuild(call.get("init"), carry.clone())?, tree::rebuild(call.get("xs"), x)?];
            let result = call.apply("f", arguments)?;
            let Some([next, y]) = result.as_tuple() else {
                let message =
                    format!("the function of `scan` must give `(carry, y)`, not {}", result.describe());
                return Err(call.blame("f", Diagnostic::new(message)));
            };
            like_y.replace(y.clone());
            Ok((next_carry(call, next, &carry)?, call.evaluator.flatten(y)?))
        };
        call.evaluator.body(body).unwrap_or((carry, Vec::new()))
    };
    let run = if call.flag("reverse")? { gradlift::scan_reverse } else { gradlift::scan };
    let (last, ys) = run(step, call.tree("init")?, call.tree("xs")?);
    Value::tuple(vec![tree::rebuild(call.get("init"), last)?, tree::rebuild(&like_y.borrow(), ys)?])
}
