//! How costs grow with size and threads. Prints one JSON line per measurement, named by its `check`.

#[path = "suite/memory.rs"]
mod memory;
mod suite;

use std::error::Error;
use std::hint::black_box;
use std::process::{Command, ExitCode};
use std::time::Instant;

use gradlift::prelude::*;
use memory::peak_memory;
use serde_json::{Value, json};
use suite::timing::sample;
use suite::{Measurement, WORKLOADS, formulas, joined};

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;
type Check = fn() -> Outcome;

const SECONDS: f64 = 0.2;
const CHECKS: [(&str, Check); 5] =
    [("call", call), ("loop", long_loop), ("unrolled", unrolled), ("tenfold", tenfold), ("threads", threads)];

fn one_thread() -> Options {
    Options::new().threads(1)
}

fn require_close(what: &str, got: f64, want: f64, tolerance: f64) -> Outcome {
    let close = (got - want).abs() <= tolerance * want.abs();
    if close { Ok(()) } else { Err(format!("{what} is {got}, not {want}").into()) }
}

/// A cached `jit(f).call` beside the bare kernel.
fn call() -> Outcome {
    let f = jit(value_and_grad_wrt(formulas::tiny, arg::All)).with(one_thread());
    let kernel = f.compile((0.5, 1.5))?;
    let (mut scratch, mut value, mut dx, mut dy) = (kernel.scratch()?, 0.0, 0.0, 0.0);
    let point = || (black_box(0.5), black_box(1.5));
    let bare = sample(SECONDS, || kernel.run(point(), (&mut value, &mut dx, &mut dy), &mut scratch))?;
    let cached = sample(SECONDS, || f.call(point()).map(|results| drop(black_box(results))))?;
    require_close("the slope", dy, 0.5_f64.sin(), 1e-15)?;
    println!("{}", json!({ "check": "call", "kernel_s": bare.median, "call_s": cached.median }));
    Ok(())
}

/// The gradient of a loop that reads one element of a captured array per step.
fn long_loop() -> Outcome {
    for steps in [100_000, 1_000_000] {
        let x: Vec<f64> = (0..steps).map(|i| (i % 7) as f64 / 7.0).collect();
        // Σ sin(state) keeps every slope away from zero, where subnormals would distort the times.
        let f = move |x: Tensor| {
            let step = |i: Tensor, (state, total): (Tensor, Tensor)| {
                let state = 0.5 * state + x.at(i);
                (state, total + state.sin())
            };
            for_loop(steps, step, (constant(0.0), constant(0.0))).1
        };
        let kernel = jit(grad(f)).with(one_thread()).compile(&x[..])?;
        let (mut scratch, mut slope) = (kernel.scratch()?, vec![0.0; steps]);
        let timing = sample(SECONDS, || kernel.run(&x[..], &mut slope[..], &mut scratch))?;

        let states = x.iter().scan(0.0, |state, x| {
            *state = 0.5 * *state + x;
            Some(*state)
        });
        let first: f64 = (0..100).zip(states).map(|(i, state)| state.cos() * 0.5_f64.powi(i)).sum();
        require_close("the first slope", slope[0], first, 1e-12)?;
        let figures = json!({ "run_s": timing.median, "scratch_bytes": kernel.scratch_bytes() });
        println!("{}", joined(json!({ "check": "loop", "steps": steps }), figures));
    }
    Ok(())
}

/// Gradients of long scalar programs. Each has a process of its own, so that the peak memory is its own.
fn unrolled() -> Outcome {
    for operations in [10_000, 100_000, 1_000_000] {
        let status = Command::new(std::env::current_exe()?).arg(format!("--unroll={operations}")).status()?;
        if !status.success() {
            return Err(format!("the program of {operations} operations failed with {status}").into());
        }
    }
    Ok(())
}

/// Ten operations per step, on tensors or on plain numbers.
macro_rules! scalar_program {
    ($operations:expr, $x:expr, $y:expr) => {
        (0..$operations / 10).fold($x, |state, i| {
            let t = state * $x + $y;
            0.5 * (t / (1.0 + t * t)) + 0.25 * (state - (i % 97) as f64).sin()
        })
    };
}

fn unrolled_once(operations: usize) -> Outcome {
    let f = move |x: Tensor, y: Tensor| scalar_program!(operations, x, y);
    let plain = |x: f64, y: f64| scalar_program!(operations, x, y);
    jit(grad(formulas::tiny)).call((0.5, 1.5))?;

    let start = Instant::now();
    let kernel = jit(grad_wrt(f, arg::All)).with(one_thread()).compile((0.7, 0.3))?;
    let (mut scratch, mut dx, mut dy) = (kernel.scratch()?, 0.0, 0.0);
    let mut run = || kernel.run((0.7, 0.3), (&mut dx, &mut dy), &mut scratch);
    run()?;
    let compile_s = start.elapsed().as_secs_f64();
    let timing = sample(SECONDS, run)?;

    require_close("the slope in x", dx, (plain(0.7 + 1e-6, 0.3) - plain(0.7 - 1e-6, 0.3)) / 2e-6, 1e-6)?;
    require_close("the slope in y", dy, (plain(0.7, 0.3 + 1e-6) - plain(0.7, 0.3 - 1e-6)) / 2e-6, 1e-6)?;
    let figures = json!({ "compile_s": compile_s, "run_s": timing.median, "peak_bytes": peak_memory() });
    println!("{}", joined(json!({ "check": "unrolled", "operations": operations }), figures));
    Ok(())
}

/// Each workload that has a size, at that size and at ten times it.
fn tenfold() -> Outcome {
    for workload in WORKLOADS.iter().filter(|workload| workload.name != "tiny") {
        for scale in [1, 10] {
            let Measurement { figures, .. } = workload.measure(scale, one_thread(), SECONDS)?;
            let arithmetic = if workload.name == "pairs" { scale * scale } else { scale };
            let heading = json!({ "check": "tenfold", "workload": workload.name, "scale": scale, "arithmetic": arithmetic });
            println!("{}", joined(heading, figures));
        }
    }
    Ok(())
}

/// Each workload on one thread and on two.
fn threads() -> Outcome {
    for workload in &WORKLOADS {
        let one = workload.measure(1, one_thread(), SECONDS)?;
        let two = workload.measure(1, Options::new().threads(2), SECONDS)?;
        let bits = |run: &Measurement| {
            run.outputs.iter().flat_map(Array::to_vec).map(f64::to_bits).collect::<Vec<_>>()
        };
        let identical = bits(&one) == bits(&two);
        let row: Value = json!({
            "check": "threads",
            "workload": workload.name,
            "one_s": one.figures["run_s"],
            "two_s": two.figures["run_s"],
            "two_scratch_bytes": two.kernel.scratch_bytes(),
            "identical": identical,
        });
        println!("{row}");
        if !identical {
            return Err(format!("two threads change the results of {}", workload.name).into());
        }
    }
    Ok(())
}

fn run(word: &str) -> Outcome {
    if let Some(operations) = word.strip_prefix("--unroll=") {
        let operations = operations.parse()?;
        let small_stack = std::thread::Builder::new().stack_size(2 << 20);
        return small_stack.spawn(move || unrolled_once(operations))?.join().map_err(|_| "it panicked")?;
    }
    let names = CHECKS.map(|(name, _)| name).join(", ");
    CHECKS.iter().find(|(name, _)| *name == word).ok_or(format!("the checks are {names}"))?.1()
}

fn main() -> ExitCode {
    let mut words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if words.is_empty() {
        words.extend(CHECKS.map(|(name, _)| name.to_owned()));
    }
    let mut status = ExitCode::SUCCESS;
    for word in words {
        if let Err(error) = run(&word) {
            println!("{}", json!({ "check": word, "error": error.to_string() }));
            status = ExitCode::FAILURE;
        }
    }
    status
}
