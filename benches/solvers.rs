//! Times gradients through `odeint` and `root`, and prints the JSON lines of `peers/solvers.py`.
//!
//! `cargo bench --bench solvers -- [NAME...]` runs only the cases with those names.

#[path = "suite/timing.rs"]
mod timing;

use std::time::Instant;

use gradlift::Result;
use gradlift::prelude::*;
use gradlift::solvers::{OdeOptions, odeint, root};
use serde_json::{Value, json};

const SECONDS: f64 = 0.1;

/// The misfit of a predator's and its prey's numbers at 20 times, by the logarithms of four rates and the first numbers.
fn lotka_volterra(logs: Tensor, rtol: f64) -> Tensor {
    let [a, b, c, d, prey, predators] = logs.exp().unpack();
    let slope = |(x, y): (Tensor, Tensor), _| ((a - b * y) * x, (d * x - c) * y);
    let (x, y) = odeint(slope, (prey, predators), arange(21), OdeOptions::new().rtol(rtol).atol(rtol));
    ((x.log() - 3.3).square() + (y.log() - 2.7).square()).sum()
}

/// The misfit of Robertson's three species at ten times from 0.01 to 10,000, by the logarithms of its rates.
fn robertson(logs: Tensor, rtol: f64) -> Tensor {
    let [k1, k2, k3] = logs.exp().unpack();
    let slope =
        |[a, b, c]: [Tensor; 3], _| [k3 * b * c - k1 * a, k1 * a - k3 * b * c - k2 * b * b, k2 * b * b];
    let times = constant(Vec::from_iter(
        [0.0].into_iter().chain((0..10).map(|k| 10f64.powf(f64::from(k) / 1.5 - 2.0))),
    ));
    let options = OdeOptions::new().rtol(rtol).atol(1e-4 * rtol).stiff(true);
    let [a, b, c] = odeint(slope, [1.0, 0.0, 0.0].map(constant), times, options);
    ((a - 0.9).square() + (1e4 * b - 0.2).square() + (c - 0.1).square()).sum()
}

/// The square of the solution of `u'' + p exp(u) = 0` with zeros at both ends.
fn bratu(p: Tensor) -> Tensor {
    let spacing = 1.0 / (p.size() + 1) as f64;
    let residual = |u: Tensor| {
        let wide = u.pad([[1, 1]]);
        wide.at(2..) + wide.at(..-2) - 2.0 * u + p * u.exp() * spacing.powi(2)
    };
    root(residual, p.zeros_like()).square().sum()
}

fn measure(
    name: &str,
    loss: impl Fn(Tensor) -> Tensor + Send + Sync,
    x: &[f64],
) -> Result<(Value, Vec<f64>)> {
    let start = Instant::now();
    let kernel = jit(value_and_grad(loss)).with(Options::new().threads(1)).compile(x)?;
    let (mut value, mut gradient, mut scratch) = (0.0, vec![0.0; x.len()], kernel.scratch()?);
    let mut call = || kernel.run(x, (&mut value, &mut gradient[..]), &mut scratch);
    call()?;
    let compile_s = start.elapsed().as_secs_f64();
    let timing = timing::sample(SECONDS, call)?;
    let row = json!({"peer": "gradlift", "workload": name, "compile_s": compile_s, "run_s": timing.median, "run_min_s": timing.least});
    Ok((row, gradient))
}

fn main() -> Result<()> {
    let names: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let is_wanted = |name: &str| names.is_empty() || names.iter().any(|wanted| wanted == name);
    type Fit = (&'static str, fn(Tensor, f64) -> Tensor, &'static [f64]);
    let fits: [Fit; 2] = [
        ("lotka_volterra", lotka_volterra, &[0.55, 0.028, 0.8, 0.024, 33.0, 6.0]),
        ("robertson", robertson, &[0.04, 3e7, 1e4]),
    ];
    for (name, loss, point) in fits.into_iter().filter(|fit| is_wanted(fit.0)) {
        for rtol in (6..=22).map(|k| 10f64.powf(-0.5 * f64::from(k))) {
            let (mut row, gradient) =
                measure(name, |x| loss(x, rtol), &Vec::from_iter(point.iter().map(|x| x.ln())))?;
            (row["tolerance"], row["gradient"]) = (json!(rtol), json!(gradient));
            println!("{row}");
        }
    }
    for (name, n) in
        [400, 4000, 40_000].map(|n| (format!("bratu_{n}"), n)).into_iter().filter(|case| is_wanted(&case.0))
    {
        let (mut row, gradient) =
            measure(&name, bratu, &Vec::from_iter((0..n).map(|i| 1.0 + 0.3 * f64::from(i).sin())))?;
        // The condition number goes with the square of the size.
        row["rtol"] = json!(1e-15 * f64::from(n).powi(2));
        row["fingerprint"] = json!([Vec::from_iter(gradient.iter().step_by(n as usize / 40))]);
        println!("{row}");
    }
    Ok(())
}
