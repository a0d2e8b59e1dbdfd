//! `minimize`, and the example script.

use std::path::Path;

use serde_json::json;

use crate::harness::{agrees, refuses, run, spawn};

#[track_caller]
fn finds(code: &str, want: serde_json::Value, tolerance: f64) {
    let answer = run(&["eval", "--json", code]);
    assert!(
        answer.err.is_empty() && agrees(&answer.json()[0], &want, [tolerance, tolerance]),
        "{code}\n{answer:?}"
    );
}

#[test]
fn minima_are_found_at_any_scale() {
    for scale in ["1", "1e-30", "1e30"] {
        finds(
            &format!("minimize(|p| {scale} * ((p[0] - 1)^2 + 100 * (p[1] - p[0]^2)^2), [-1.2, 1])"),
            json!([1, 1]),
            1e-7,
        );
    }
    finds("minimize(|p| (p[0] / 1e6 - 2)^2 + (1e3 * p[1] - 3)^2, [1, 1])", json!([2e6, 3e-3]), 1e-6);
    finds("minimize(|x| sum(x^4), [1, -2])", json!([0, 0]), 1e-4);
    finds("minimize(|x| x^2, 0)", json!(0), 0.0);
}

#[test]
fn a_search_steps_back_from_nan() {
    finds("minimize(|x| 1000 * x - log(x), 5)", json!(1e-3), 1e-9);
}

#[test]
fn the_start_may_be_any_tree_of_floats() {
    finds(
        "minimize(|(a, z)| sum((a - [[1, 2]])^2) + abs(z - 3i)^2, ([[0, 0]], 1 + 0i))",
        json!([[[1, 2]], {"re": 0, "im": 3}]),
        1e-7,
    );
    finds("minimize(|x| cosh(x - 2), f32(0))", json!(2), 1e-3);
    finds("2 * minimize(|x| sum((x - 3)^2), sin([1, 2]))[1]", json!(6), 1e-7);
}

#[test]
fn failure_to_converge_is_said() {
    for code in [
        "minimize(|x| x, 1)",
        "minimize(sqrt, 1)",
        "minimize(|x| -x^2, 1)",
        "minimize(exp, 3)",
        "minimize(exp, f32(3))",
        "minimize(|x| 1 / x, 1)",
        "minimize(|p| (p[0] - 1)^2 + 100 * (p[1] - p[0]^2)^2, [-1.2, 1], max_steps=3)",
    ] {
        let answer = run(&["eval", code]);
        assert!(answer.status == 0 && answer.err.contains("did not converge"), "{code}\n{answer:?}");
    }
    assert_eq!(run(&["eval", "minimize(|x| relu(x)^2, 3)"]).err, "");
    refuses("minimize(log, -1)", &["not finite"]);
    refuses("minimize(|x| [x, x], 1)", &["scalar"]);
    refuses("minimize(|x| [5, 1][floor(x)] - x, 1.5)", &["index"]);
}

/// Runs an example beside a copy of its data, and checks its estimates and standard errors, and a label of its plot.
fn check_example(name: &str, data: &str, want: serde_json::Value, label: &str) {
    let (folder, examples) =
        (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples"));
    std::fs::create_dir_all(folder.path().join("examples/data")).unwrap();
    std::fs::copy(examples.join(data), folder.path().join("examples").join(data)).unwrap();
    let answer =
        spawn(folder.path(), &["run", "--json", examples.join(format!("{name}.gl")).to_str().unwrap()], "");
    let rows: Vec<_> =
        answer.json().as_array().unwrap()[1..].iter().map(|row| json!([row[1], row[2]])).collect();
    assert!(agrees(&rows.into(), &want, [1e-5, 0.0]) && !answer.err.contains("warning"), "{answer:?}");
    assert!(std::fs::read_to_string(folder.path().join(format!("{name}.svg"))).unwrap().contains(label));
}

/// The expected values are those of SciPy's `least_squares`, with JAX's Hessian.
#[test]
fn the_example_fits_the_keeling_curve() {
    let want = json!([
        [259.828927, 2.073595],
        [77.876721, 2.117530],
        [40.984384, 1.067609],
        [2.782001, 0.06014646],
        [0.3094996, 0.003444161]
    ]);
    check_example("keeling", "co2.csv", want, "monthly mean");
}

/// The expected values are those of SciPy's `least_squares` and DOP853, with a Hessian by central differences.
#[test]
fn the_example_fits_hares_and_lynx() {
    let want = json!([
        [0.53785275, 0.05824801],
        [0.02706192, 0.00378978],
        [0.80034212, 0.08338559],
        [0.02381596, 0.00327072],
        [34.61548955, 2.7744366],
        [5.80505778, 0.4747322]
    ]);
    check_example("lynx", "data/pelts.csv", want, "lynx, fitted");
}
