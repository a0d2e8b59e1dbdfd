//! Times derivatives of an arm's and a quadrotor's dynamics, and prints the JSON lines of `peers/robots.py`.
//!
//! `cargo bench --bench robots -- [NAME...]` runs only the cases with those names.

mod arm;
mod quadrotor;
#[path = "../suite/timing.rs"]
mod timing;

use std::time::Instant;

use gradlift::Result;
use gradlift::prelude::*;
use serde_json::{Value, json};

use arm::{forward, rnea};
use quadrotor::{defects, lagrangian, step, weighted};

const SECONDS: f64 = 0.3;

/// The shape of an argument, and the seed, the scale and the shift of its numbers.
type Argument = (&'static [usize], [f64; 3]);
type Case = (&'static str, &'static [Argument], fn(Vec<Tensor>) -> Tensor);

const STATE: Argument = (&[3, 7], [1.0, 1.0, 0.0]);
const INTERVALS: Argument = (&[200, 16], [1.0, 0.4, 0.1]);
const UNKNOWNS: Argument = (&[201 * 16], INTERVALS.1);
const MULTIPLIERS: Argument = (&[200, 12], [2.0, 1.0, 0.0]);

const CASES: &[Case] = &[
    ("rnea", &[STATE], |x| rnea(x[0])),
    ("rnea_jacfwd", &[STATE], |x| jacfwd(rnea)(x[0])),
    ("rnea_jacrev", &[STATE], |x| jacrev(rnea)(x[0])),
    ("forward_jacfwd", &[STATE], |x| jacfwd(forward)(x[0])),
    ("forward_jacrev", &[STATE], |x| jacrev(forward)(x[0])),
    ("rnea_batch", &[(&[256, 3, 7], STATE.1)], |x| vmap(jacfwd(rnea))(x[0])),
    ("quadrotor_jacobians", &[INTERVALS], |x| vmap(jacfwd(step))(x[0])),
    ("quadrotor_hessians", &[INTERVALS, MULTIPLIERS], |x| vmap(hessian(weighted))(x[0], x[1])),
    ("quadrotor_sparse_jacobian", &[UNKNOWNS], |x| sparse_jacobian(defects)(x[0]).values),
    ("quadrotor_sparse_hessian", &[UNKNOWNS, MULTIPLIERS], |x| sparse_hessian(lagrangian)(x[0], x[1]).values),
];

fn filled(&(shape, [seed, scale, shift]): &Argument) -> Result<Array> {
    Array::from_fn(shape, |i| shift + scale * (seed + 1.7 * i as f64 + 0.013 * (i * i % 1009) as f64).sin())
}

/// Evenly spaced results, and a sum that weighs each by its place.
fn fingerprint(results: &[f64]) -> Value {
    let spaced: Vec<f64> = results.iter().step_by(results.len().div_ceil(64)).copied().collect();
    let weighted: f64 = results.iter().enumerate().map(|(i, x)| x.abs() * (1 + i % 97) as f64).sum();
    json!([spaced, [weighted / results.len() as f64]])
}

fn measure(&(name, arguments, program): &Case, finite: bool) -> Result<Value> {
    let inputs = arguments.iter().map(filled).collect::<Result<Vec<Array>>>()?;
    let start = Instant::now();
    let kernel = jit(program).with(Options::new().threads(1).assume_finite(finite)).compile(&inputs)?;
    let mut outputs = kernel.call(&inputs)?;
    let compile_s = start.elapsed().as_secs_f64();
    let (mut scratch, input) = (kernel.scratch()?, inputs[0].as_slice::<f64>()?);
    let output = outputs[0].as_mut_slice::<f64>()?;
    let timing = match &inputs[..] {
        [_] => timing::sample(SECONDS, || kernel.run(input, &mut *output, &mut scratch)),
        _ => timing::sample(SECONDS, || kernel.run(&inputs, &mut *output, &mut scratch)),
    }?;
    Ok(json!({
        "peer": if finite { "gradlift-finite" } else { "gradlift" },
        "workload": name,
        "compile_s": compile_s,
        "run_s": timing.median,
        "run_min_s": timing.least,
        "scratch_bytes": kernel.scratch_bytes(),
        "fingerprint": fingerprint(output),
    }))
}

fn main() -> Result<()> {
    let names: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    jit(grad(|x: Tensor| (x.cos() / x).sum())).call(&[1.0; 3][..])?;
    for case in CASES.iter().filter(|case| names.is_empty() || names.iter().any(|name| name == case.0)) {
        for finite in [true, false] {
            println!("{}", measure(case, finite)?);
        }
    }
    Ok(())
}
