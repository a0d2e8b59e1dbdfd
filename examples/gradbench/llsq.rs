//! The squared error of a polynomial as a fit to the sign function.

use gradlift::prelude::*;
use serde_json::Value;

use crate::request::{Outcome, Request};

fn error(coefficients: Tensor, n: usize) -> Tensor {
    let t = -1.0 + arange(n) * 2.0 / (n as f64 - 1.0);
    let horner = |sum: Tensor, coefficient: Tensor| (sum * t + coefficient, ());
    let (polynomial, ()) = scan(horner, zeros(n), coefficients.flip(0));
    0.5 * (t.sign() - polynomial).square().sum()
}

pub fn evaluate(request: &mut Request) -> Outcome<Value> {
    let (x, n) = (request.arrays(["x"])?, request.count("n")?);
    match request.function {
        "primal" => request.answer(x, |[x]| error(x, n)),
        "gradient" => request.answer(x, |[x]| grad(|x: Tensor| error(x, n))(x)),
        _ => request.unknown_function(),
    }
}
