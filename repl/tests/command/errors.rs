//! Where errors point, and what they suggest.

use crate::harness::{refuses, run};

/// The source text above the first row of carets.
fn marked(code: &str) -> String {
    let report = run(&["eval", code]).err;
    let lines: Vec<_> = report.lines().collect();
    let under =
        lines.iter().position(|line| line.trim_start_matches([' ', '|']).starts_with('^')).expect(&report);
    lines[under - 1]
        .chars()
        .zip(lines[under].chars())
        .filter(|(_, mark)| *mark == '^')
        .map(|(c, _)| c)
        .collect()
}

#[test]
fn a_report_in_full() {
    let want = "error: unknown name `sine`\n --> <code>:2:9\n2 | y = 1 + sine(x)\n  |         ^^^^\nhelp: did you mean `sin`?\n";
    assert_eq!(run(&["eval", "x = 1\ny = 1 + sine(x)"]).err, want);
}

#[test]
fn carets_find_the_operation() {
    assert_eq!(marked("é = [1, 2]; 3 * é @ [1, 2, 3] + 1"), "@");
    assert_eq!(marked("f(v, i) = 2 * v[i] + 1\nf([1, 2], 5)"), "v[i]");
    assert_eq!(marked("grad(|x| repeat(2, |c| c + reshape(x, [3]), x))(1)"), "reshape(x, [3])");
    assert_eq!(marked("sum([1], axis=0.5)"), "0.5");
    assert_eq!(marked(&format!("{}oops", "1 + ".repeat(500))), "oops");
    assert_eq!(marked("sin(1 + [2"), "[");
}

#[test]
fn an_error_in_a_function_also_shows_the_statement() {
    let report = run(&["eval", "f(x) = x[3]\n1\nf([1])"]).err;
    assert!(report.contains("<code>:1:8") && report.contains("3 | f([1])"), "{report}");
}

#[test]
fn slips_get_a_suggestion() {
    refuses("weights = 1; wieghts", &["did you mean `weights`"]);
    refuses("sum([1], axes=0)", &["did you mean `axis`"]);
    refuses(":var", &["did you mean `:vars`"]);
    refuses(":help hesian", &["did you mean `hessian`"]);
    refuses("2 ** 3", &["x^2"]);
    refuses("2x", &["`*`"]);
    refuses("x = [1]; x[0] = 2", &["set("]);
    refuses("f(n) = f(n - 1)", &["cannot call itself"]);
    refuses("1 < 2 < 3", &["chain"]);
    refuses("reshape([1])", &["`shape`", "reshape(x, shape)"]);
    refuses("sin(1, 2)", &["too many arguments"]);
    refuses("grad(|x| { plot([x]); x })(1)", &["`plot` cannot run inside"]);
}
