//! Independent work on two threads, and one kernel for any number of rows. Prints a JSON line for each measurement.

#[path = "suite/logistic.rs"]
mod logistic;
#[path = "suite/memory.rs"]
mod memory;
#[path = "suite/pairs.rs"]
mod pairs;
#[allow(dead_code, reason = "only the medians are used")]
#[path = "suite/timing.rs"]
mod timing;

use std::error::Error;
use std::time::Instant;

use gradlift::prelude::*;
use gradlift::{RowSum, cache};
use logistic::{FEATURES, WEIGHTS};
use serde_json::json;
use timing::sample;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const SECONDS: f64 = 0.03;

fn in_turns([a, b]: [&mut dyn FnMut() -> gradlift::Result<()>; 2]) -> gradlift::Result<[f64; 2]> {
    pairs::median_turn(|| Ok([sample(SECONDS, &mut *a)?.median, sample(SECONDS, &mut *b)?.median]))
}

/// The angle of a driven pendulum after many steps.
fn swing(p: Tensor, start: f64) -> Tensor {
    let step =
        |(q, v): (Tensor, Tensor)| (q + 1e-3 * v, v - 1e-3 * (p.at(0) * q.sin() + p.at(1) * v - p.at(2)));
    repeat(20_000, step, (constant(start), constant(0.0))).0
}

/// The eccentric anomaly, by Newton's method.
fn kepler(mean: Tensor) -> Tensor {
    let residual = |e: Tensor| e - 0.9 * e.sin() - mean;
    while_loop(
        |e: Tensor| residual(e).abs().gt(1e-12),
        |e| e - residual(e) / (1 - 0.9 * e.cos()),
        constant(3.0),
        100,
    )
}

fn two_threads(name: &str, x: &Array, f: impl Fn(Tensor) -> Vec<Tensor>) -> Outcome {
    let side = |threads| -> Outcome<_> {
        let kernel = Kernel::trace_with(&Options::new().threads(threads), x, &f)?;
        Ok((kernel.call(x)?, kernel.scratch()?, kernel))
    };
    let (mut one, mut two) = (side(1)?, side(2)?);
    let [one_s, two_s] = in_turns([&mut || one.2.run(x, &mut one.0, &mut one.1), &mut || {
        two.2.run(x, &mut two.0, &mut two.1)
    }])?;
    println!(
        "{}",
        json!({ "check": "tasks", "case": name, "one_s": one_s, "two_s": two_s, "identical": one.0 == two.0 })
    );
    Ok(())
}

fn tasks() -> Outcome {
    let both = |p: Tensor| swing(p, 1.0) * swing(p, 2.0);
    two_threads("the gradient of two loops", &Array::from([1.5, 0.1, 0.2]), |p| {
        value_and_grad(both)(p).leaves()
    })?;
    let means = Array::from_fn([50_000], |k| k as f64 / 8000.0)?;
    two_threads("50,000 `while_loop`s", &means, |means| vec![vmap(kepler)(means)])?;
    let a = Array::from_fn([1500, 1500], |k| 1.0 / (1 + (k / 1500).abs_diff(k % 1500)) as f64)?;
    two_threads("Cholesky of order 1,500", &a, |a| vec![a.cholesky()])
}

fn row_sum(threads: usize) -> gradlift::Result<RowSum> {
    RowSum::new(&Options::new().threads(threads), WEIGHTS, (WEIGHTS, 0.0), logistic::loss)
}

fn counts() -> Outcome {
    cache::clear();
    let start = Instant::now();
    let sum = row_sum(1)?;
    let (compile_s, kernels, rows) =
        (start.elapsed().as_secs_f64(), cache::stats(), logistic::rows(0, 7000)?);
    let (x, y) = (rows[0].as_slice::<f64>()?, rows[1].as_slice::<f64>()?);
    (0..1000).try_for_each(|k| sum.call(WEIGHTS, (&x[..7 * k * FEATURES], &y[..7 * k])).map(drop))?;
    if cache::stats() != kernels {
        return Err("another number of rows went to the compiler".into());
    }
    for count in [100, 1000, 1025, 1400, 10_000, 100_000, 1_000_000] {
        let rows = logistic::rows(0, count)?;
        let whole = |(w, x, y): (Tensor, Tensor, Tensor)| {
            value_and_grad(|w: Tensor| vmap(|row| logistic::loss(w, row))((x, y)).sum())(w)
        };
        let fixed = Kernel::trace_with(&Options::new().threads(1), (WEIGHTS, &rows[0], &rows[1]), whole)?;
        let (mut value, mut gradient, mut scratch) = (0.0, WEIGHTS, fixed.scratch()?);
        let [fixed_s, any_s] = in_turns([
            &mut || fixed.run((&WEIGHTS, &rows), (&mut value, &mut gradient), &mut scratch),
            &mut || sum.call(WEIGHTS, &rows).map(drop),
        ])?;
        if (sum.call(WEIGHTS, &rows)?.value() / value - 1.0).abs() > 1e-12 {
            return Err(format!("the sums of {count} rows differ").into());
        }
        println!(
            "{}",
            json!({ "check": "counts", "rows": count, "fixed_s": fixed_s, "any_s": any_s, "compile_s": compile_s })
        );
    }
    Ok(())
}

/// It comes first, so that the peak memory is its own.
fn stream() -> Outcome {
    const PIECE: usize = 100_000;
    let (sum, start) = (row_sum(0)?, Instant::now());
    let (mut x, mut y, mut total) = (vec![0.0; PIECE * FEATURES], vec![0.0; PIECE], sum.zero());
    for first in (0..100_000_000).step_by(PIECE) {
        logistic::generate(first, &mut x, &mut y);
        sum.add(&mut total, WEIGHTS, (&x, &y))?;
    }
    let (rows, run_s) = (total.rows(), start.elapsed().as_secs_f64());
    println!(
        "{}",
        json!({ "check": "stream", "rows": rows, "run_s": run_s, "peak_bytes": memory::peak_memory() })
    );
    Ok(())
}

fn main() -> Outcome {
    stream().and_then(|()| tasks()).and_then(|()| counts())
}
