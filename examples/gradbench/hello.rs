//! The square of a number, and its slope.

use gradlift::prelude::*;
use serde_json::Value;

use crate::request::{Outcome, Request, array};

fn square(x: Tensor) -> Tensor {
    x * x
}

pub fn evaluate(request: &mut Request) -> Outcome<Value> {
    let x = [array(request.input).ok_or("the input must be a number")?];
    match request.function {
        "square" => request.answer(x, |[x]| square(x)),
        "double" => request.answer(x, |[x]| grad(square)(x)),
        _ => request.unknown_function(),
    }
}
