//! A chain of linear differential equations, solved by the classical Runge-Kutta method.

use gradlift::prelude::*;
use serde_json::Value;

use crate::request::{Outcome, Request};

fn solve(x: Tensor, steps: usize) -> Tensor {
    let h = 2.0 / steps as f64;
    let slope = |y: Tensor| x * concat([ones(1), y.at(..-1)], 0);
    let step = |y: Tensor| {
        let k1 = slope(y);
        let k2 = slope(y + h / 2.0 * k1);
        let k3 = slope(y + h / 2.0 * k2);
        let k4 = slope(y + h * k3);
        y + h / 6.0 * (k1 + 2.0 * (k2 + k3) + k4)
    };
    repeat(steps, step, x.zeros_like())
}

pub fn evaluate(request: &mut Request) -> Outcome<Value> {
    let (x, steps) = (request.arrays(["x"])?, request.count("s")?);
    match request.function {
        "primal" => request.answer(x, |[x]| solve(x, steps)),
        "gradient" => request.answer(x, |[x]| grad(|x: Tensor| solve(x, steps).at(-1))(x)),
        _ => request.unknown_function(),
    }
}
