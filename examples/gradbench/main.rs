//! A tool for [GradBench](https://github.com/gradbench/gradbench), the benchmark suite for automatic
//! differentiation: it answers one JSON message per line of standard input.
//!
//! Each eval is a module that states its objective and leaves the derivatives to gradlift. `replay.py` checks the
//! tool against recorded conversations, and `benches/compare.py` times it beside JAX.

mod ba;
mod gmm;
mod hello;
mod kmeans;
mod llsq;
mod lse;
mod lstm;
mod ode;
mod request;

use std::io::{self, BufRead, Write};

use request::{Outcome, Request};
use serde_json::{Value, json};

/// Computes the output of the function that a request names.
type Eval = fn(&mut Request) -> Outcome<Value>;

fn eval(message: &Value) -> Outcome<Eval> {
    Ok(match message["module"].as_str() {
        Some("ba") => ba::evaluate,
        Some("gmm") => gmm::evaluate,
        Some("hello") => hello::evaluate,
        Some("kmeans") => kmeans::evaluate,
        Some("llsq") => llsq::evaluate,
        Some("lse") => lse::evaluate,
        Some("lstm") => lstm::evaluate,
        Some("ode") => ode::evaluate,
        _ => return Err(format!("no module is called {}", message["module"]).into()),
    })
}

fn answer(message: &Value, threads: usize) -> Outcome<Value> {
    Ok(match message["kind"].as_str() {
        Some("start") => json!({ "tool": "gradlift", "config": { "threads": threads } }),
        Some("define") => eval(message).map(|_| json!({ "success": true }))?,
        Some("evaluate") => {
            let mut request = Request::new(message, threads);
            let output = eval(message)?(&mut request)?;
            json!({ "success": true, "output": output, "timings": request.timings })
        }
        _ => json!({}),
    })
}

fn main() -> Outcome<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let threads = match &words[..] {
        [] => 1,
        [flag, count] if flag == "--threads" => count.parse()?,
        _ => return Err("usage: gradbench [--threads N]".into()),
    };
    let mut out = io::stdout().lock();
    for line in io::stdin().lock().lines() {
        let message: Value = serde_json::from_str(&line?)?;
        let failure =
            |error: Box<dyn std::error::Error>| json!({ "success": false, "error": error.to_string() });
        let mut response = answer(&message, threads).unwrap_or_else(failure);
        response["id"] = message["id"].clone();
        writeln!(out, "{response}")?;
        out.flush()?;
    }
    Ok(())
}
