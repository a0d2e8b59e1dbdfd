//! The log-posterior of a Gaussian mixture with a Wishart prior.

use std::f64::consts::{PI, SQRT_2};

use gradlift::prelude::*;
use serde_json::Value;

use crate::request::{Outcome, Request, nested};

const PARAMETERS: [&str; 4] = ["alpha", "mu", "q", "l"];

/// The `[k, d, d]` lower triangles with diagonals `exp(q)`, and with `l` filling each column below them in turn.
fn triangles(q: Tensor, l: Tensor) -> Tensor {
    let d = q.dim(1);
    let place = |row: usize, column: usize| match row.cmp(&column) {
        std::cmp::Ordering::Less => 0,
        std::cmp::Ordering::Equal => 1 + row,
        std::cmp::Ordering::Greater => d + column * (2 * d - column - 1) / 2 + row - column,
    };
    let places: Vec<i64> = (0..d * d).map(|i| place(i / d, i % d) as i64).collect();
    concat([zeros([q.dim(0), 1]), q.exp(), l], 1).take(constant(places).reshape([d, d]), 1)
}

fn log_posterior([alpha, mu, q, l]: [Tensor; 4], x: Tensor, m: Tensor, gamma: Tensor) -> Tensor {
    let (n, d, k) = (x.dim(0) as f64, x.dim(1) as f64, alpha.size() as f64);
    let (factors, log_det) = (triangles(q, l), q.sum_axis(1));
    let whitened = (x - mu.unsqueeze(1)).matmul(factors.t());
    let beta = (alpha + log_det).unsqueeze(1) - 0.5 * whitened.square().sum_axis(2);
    let likelihood = beta.logsumexp_axis(0).sum() - n * alpha.logsumexp() - n * d / 2.0 * (2.0 * PI).ln();

    let nu = d + m + 1.0;
    let halves = (nu - arange(x.dim(1))) / 2.0;
    let log_gamma = d * (d - 1.0) / 4.0 * PI.ln() + halves.lgamma().sum();
    let normaliser = k * (nu * d * (gamma / SQRT_2).log() - log_gamma);
    likelihood + normaliser + m * log_det.sum() - 0.5 * gamma * gamma * factors.square().sum()
}

pub fn evaluate(request: &mut Request) -> Outcome<Value> {
    let inputs = request.arrays(["alpha", "mu", "q", "l", "x", "m", "gamma"])?;
    match request.function {
        "objective" => request.answer(inputs, |[theta @ .., x, m, gamma]| log_posterior(theta, x, m, gamma)),
        "jacobian" => {
            let slopes =
                request.run(inputs, |[theta @ .., x, m, gamma]| grad(log_posterior)(theta, x, m, gamma))?;
            Ok(PARAMETERS.into_iter().zip(slopes.iter().map(nested)).collect())
        }
        _ => request.unknown_function(),
    }
}
