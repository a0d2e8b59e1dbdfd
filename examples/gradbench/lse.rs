//! The logarithm of a sum of exponentials, from its parts as the eval requires.

use gradlift::prelude::*;
use serde_json::Value;

use crate::request::{Outcome, Request};

fn log_sum_exp(x: Tensor) -> Tensor {
    // The result does not depend on the shift.
    let greatest = x.max().stop_gradient();
    greatest + (x - greatest).exp().sum().log()
}

pub fn evaluate(request: &mut Request) -> Outcome<Value> {
    let x = request.arrays(["x"])?;
    match request.function {
        "primal" => request.answer(x, |[x]| log_sum_exp(x)),
        "gradient" => request.answer(x, |[x]| grad(log_sum_exp)(x)),
        _ => request.unknown_function(),
    }
}
