//! The programs in `tests/cases`, on both back ends. Their expected values come from JAX and mpmath, and
//! those of `robotics` and the siblings, which vary the edge cases and errors, from formulas, NumPy and mpmath.

use std::path::Path;

use serde_json::Value;

use crate::harness::{agrees, run, spawn};

/// What is wrong with the answer to a case, if anything.
fn fault(case: &Value, backend: &str) -> Option<String> {
    let code = case["code"].as_str().unwrap();
    let arguments = ["eval", code, "--json", "--backend", backend];
    // Only a process of its own can have the folder of the cases as its working one.
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let answer = if code.contains("load(") { spawn(&folder, &arguments, "") } else { run(&arguments) };
    let right = match case["error"].as_array() {
        Some(words) => {
            // The echo of the source names nothing.
            let message = answer.err.replace(code, "").to_lowercase();
            let named = words.iter().all(|word| message.contains(&word.as_str().unwrap().to_lowercase()));
            answer.status == 1 && message.starts_with("error: ") && named
        }
        None => {
            let tolerance = ["rtol", "atol"].map(|key| case[key].as_f64().unwrap());
            answer.status == 0 && agrees(&answer.json(), &case["want"], tolerance)
        }
    };
    (!right).then(|| format!("{}: {:.300}{:.300}", case["id"], answer.out, answer.err))
}

fn check(cases: &str, backend: &str) {
    let faults: Vec<_> =
        cases.lines().filter_map(|line| fault(&serde_json::from_str(line).unwrap(), backend)).collect();
    assert!(!cases.is_empty() && faults.is_empty(), "{} failed:\n{}", faults.len(), faults.join("\n"));
}

macro_rules! case_files {
    ($($name:ident),*) => {$(
        mod $name {
            const CASES: &str = include_str!(concat!("../cases/", stringify!($name), ".jsonl"));

            #[test]
            fn compiled() {
                super::check(CASES, "jit");
            }

            #[test]
            fn interpreted() {
                super::check(CASES, "interp");
            }
        }
    )*};
}
case_files!(
    algebra,
    conditioning,
    core,
    decompositions,
    densities,
    derivatives,
    edges,
    errors,
    faults,
    programs,
    robotics,
    siblings,
    solvers,
    sparse,
    sparse_siblings,
    special,
    touch,
    transforms
);
