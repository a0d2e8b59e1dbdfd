//! What `print` writes to standard error.

use serde_json::Value;

use crate::harness::{agrees, refuses, spawn};

/// Checks the results of `code`, given as JSON between commas, and the lines that it writes, on both back ends.
#[track_caller]
fn prints(code: &str, results: &str, lines: &[&str]) {
    let want: Value = serde_json::from_str(&format!("[{results}]")).unwrap();
    for backend in ["jit", "interp"] {
        let answer = spawn(&std::env::temp_dir(), &["eval", code, "--json", "--backend", backend], "");
        assert!(agrees(&answer.json(), &want, [1e-14, 0.0]), "{backend}: {code}\n{answer:?}");
        assert_eq!(Vec::from_iter(answer.err.lines()), lines, "{backend}: {code}");
    }
}

#[test]
fn each_step_of_a_loop_prints() {
    let lines = ["x: 1.0", "x: 2.0", "x: 4.0"];
    prints(r#"repeat(3, |x| 2 * print(x, "x"), 1)"#, "8", &lines);
    prints(r#"while_loop(|x| x < 5, |x| 2 * print(x, "x"), 1)"#, "8", &lines);
    prints(r#"scan(|c, x| (c + print(x, "x"), c), 0, [1, 2, 4])[0]"#, "7", &lines);
    prints(r#"repeat(2, |v| print(v + 1, "v"), [1, 2])"#, "[3, 4]", &["v: [2.0, 3.0]", "v: [3.0, 4.0]"]);
    let steps: Vec<String> = (0..300).map(|step| format!("k: {step}.0")).collect();
    prints(
        r#"repeat(300, |k| print(k, "k") + 1, 0)"#,
        "300",
        &Vec::from_iter(steps.iter().map(|line| &**line)),
    );
}

#[test]
fn every_type_prints_exactly() {
    prints(r#"sum(print([[1, 2], [3, 0.5]], "m"))"#, "6.5", &["m: [[1.0, 2.0], [3.0, 0.5]]"]);
    prints(r#"sum(print(zeros(2), "z"))"#, "0", &["z: [0.0, 0.0]"]);
    prints(r#"print(f32(0.1), "s") > 0"#, "true", &["s: 0.1"]);
    prints(r#"any(print([1, 2] > 1, "b"))"#, "true", &["b: [false, true]"]);
    prints(r#"print(i64(-2^60) - 1, "i") < 0"#, "true", &["i: -1152921504606846977"]);
    prints(r#"imag(print(complex(1, -2), "z"))"#, "-2", &["z: 1.0-2.0i"]);
    prints(r#"any(print([0, -1] / 0, "n") < 0)"#, "true", &["n: [NaN, -inf]"]);
}

#[test]
fn the_label_is_plain_text() {
    prints("print(1, \"{} %s é\u{1b}[2J\")", "1", &["{} %s é\\u{1b}[2J: 1.0"]);
    refuses("print(1, 2)", &["`label`", "text"]);
}

#[test]
fn derivatives_are_unchanged() {
    prints(r#"grad(|x| print(x, "x")^3)(2)"#, "12", &["x: 2.0"]);
    prints(r#"hessian(|x| print(x, "x")^3)(2)"#, "12", &["x: 2.0"]);
    prints(r#"jvp(|x| repeat(2, |y| print(y, "y")^2, x), 2, 1)[1]"#, "32", &["y: 2.0", "y: 4.0"]);
    prints(r#"grad(|x| repeat(2, |y| print(y, "y")^2, x))(2)"#, "32", &["y: 2.0", "y: 4.0"]);
    // The slope needs no value, and the NaN that is not read stays out of it.
    prints(r#"grad(|x| print(3 * x, "y"))(2)"#, "3", &[]);
    prints(r#"grad(|x| print(sqrt(x), "r")[1])([-1, 4])"#, "[0, 0.25]", &[]);
    prints(r#"grad(custom_jvp(|x| x, |x, dx| 5 * print(dx, "dx")))(2)"#, "5", &[]);
    let curvature = r#"hessian(|x| print(norm(x), "r")^2)([0, 0])"#;
    let answer = spawn(&std::env::temp_dir(), &["eval", curvature, "--json"], "");
    assert!(agrees(&answer.json(), &serde_json::json!([[[2, 0], [0, 2]]]), [0.0, 0.0]), "{answer:?}");
    prints(r#"sparse_jacobian(|x| print(x, "x")^2)([1, 3])[2]"#, "[2, 6]", &["x: [1.0, 3.0]"]);
}

#[test]
fn only_what_is_computed_prints() {
    prints(r#"vmap(|x| print(x, "x"))([1, 2])"#, "[1, 2]", &["x: 1.0", "x: 2.0"]);
    prints(r#"(|x| (print(x, "unused"), x)[1])(2)"#, "2", &[]);
    prints("a = 2\nrepeat(3, |x| x * print(a, \"a\"), 1)", "8", &["a: 2.0"]);
    prints("a = 2\nif a > 0 { print(a, \"then\") } else { print(a, \"else\") }", "2", &["then: 2.0"]);
}
