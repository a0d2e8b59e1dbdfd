//! Times the workloads of `workloads.md`, and prints the JSON lines of `peers/peers.py` for gradlift.

mod suite;

use std::error::Error;
use std::process::ExitCode;

use gradlift::prelude::*;
use serde_json::{Value, json};
use suite::{WORKLOADS, Workload, joined};

const USAGE: &str = "usage: cargo bench --bench workloads -- [OPTION...] [NAME...]
  --threads N    the threads that a kernel may use (1)
  --seconds S    how long to time each workload; 0 runs it once (0.5)
  --scale K      multiply the sizes by K; results are then not checked (1)
  --explain WHAT print each kernel's graph, loops, clif, asm or timings to standard error";

struct Settings {
    threads: usize,
    seconds: f64,
    scale: usize,
    explain: Option<String>,
    workloads: Vec<&'static Workload>,
}

fn settings() -> Result<Settings, Box<dyn Error>> {
    let mut settings = Settings { threads: 1, seconds: 0.5, scale: 1, explain: None, workloads: Vec::new() };
    let mut words = std::env::args().skip(1).filter(|word| word != "--bench");
    while let Some(word) = words.next() {
        let mut value = || words.next().ok_or(format!("{word} needs a value"));
        match word.as_str() {
            "--threads" => settings.threads = value()?.parse()?,
            "--seconds" => settings.seconds = value()?.parse()?,
            "--scale" => settings.scale = value()?.parse()?,
            "--explain" => settings.explain = Some(value()?),
            name => {
                let workload = WORKLOADS.iter().find(|workload| workload.name == name);
                settings.workloads.push(workload.ok_or(format!("no option or workload is called {name}"))?);
            }
        }
    }
    if settings.workloads.is_empty() {
        settings.workloads.extend(&WORKLOADS);
    }
    Ok(settings)
}

fn explain(kernel: &Kernel, what: &str) -> Result<String, Box<dyn Error>> {
    Ok(match what {
        "graph" => kernel.graph().to_string(),
        "loops" => kernel.loops()?,
        "clif" => kernel.clif()?,
        "asm" => kernel.disassembly()?,
        "timings" => format!("{:?}", kernel.timings()),
        _ => return Err(format!("cannot explain {what}\n{USAGE}").into()),
    })
}

/// The three figures of `expected.json`, and whether they match it.
fn summary(outputs: &[Array], expected: &Value) -> (Value, bool) {
    let value: f64 = outputs[0].to_vec().iter().sum();
    let derivatives: Vec<f64> = outputs[1..].iter().flat_map(Array::to_vec).collect();
    let norm = derivatives.iter().map(|x| x * x).sum::<f64>().sqrt();
    let head = &derivatives[..derivatives.len().min(3)];

    let number = |json: &Value| json.as_f64().unwrap_or(f64::NAN);
    let close = |got: &[f64], want: &[f64]| {
        let tolerance = number(&expected["rtol"]) * want.iter().fold(0.0, |largest, x| x.abs().max(largest));
        got.len() == want.len() && got.iter().zip(want).all(|(got, want)| (got - want).abs() <= tolerance)
    };
    let expected_head: Vec<f64> =
        expected["grad_head"].as_array().into_iter().flatten().map(number).collect();
    let right = close(&[value], &[number(&expected["value"])])
        && close(&[norm], &[number(&expected["grad_l2"])])
        && close(head, &expected_head);
    (json!({ "value": value, "grad_l2": norm, "grad_head": head }), right)
}

fn results(workload: &Workload, finite: bool, settings: &Settings) -> Result<Value, Box<dyn Error>> {
    let options = Options::new().threads(settings.threads).assume_finite(finite);
    let measured = workload.measure(settings.scale, options, settings.seconds)?;
    if let Some(what) = &settings.explain {
        eprintln!("{}", explain(&measured.kernel, what)?);
    }
    let expected: Value = serde_json::from_str(include_str!("expected.json"))?;
    let (mut row, right) = summary(&measured.outputs, &expected[workload.name]);
    if settings.scale != 1 {
        row["scale"] = settings.scale.into();
    } else if !right {
        row["error"] = "the results differ from expected.json".into();
    }
    Ok(joined(row, measured.figures))
}

fn main() -> ExitCode {
    let Ok(settings) = settings().inspect_err(|error| eprintln!("error: {error}\n{USAGE}")) else {
        return ExitCode::from(2);
    };
    let mut status = ExitCode::SUCCESS;
    for workload in &settings.workloads {
        // CasADi always assumes finite values, which folds the zeros of this workload's matrices.
        for finite in [false].into_iter().chain((workload.name == "arm").then_some(true)) {
            let heading = json!({
                "peer": if finite { "gradlift-finite" } else { "gradlift" },
                "version": env!("CARGO_PKG_VERSION"),
                "workload": workload.name,
                "threads": settings.threads,
            });
            let row =
                results(workload, finite, &settings).unwrap_or_else(|e| json!({ "error": e.to_string() }));
            if row.get("error").is_some() {
                status = ExitCode::FAILURE;
            }
            println!("{}", joined(heading, row));
        }
    }
    status
}
