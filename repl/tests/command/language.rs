//! The rules of the language that the case files do not cover.

use crate::harness::{gives, printed, refuses};

#[test]
fn lines_brackets_and_comments() {
    gives("x = [1,\n 2] # two\r\n(x +\n 1);; sum(\nx, axis=0,\n)", "[2, 3], 3");
    gives("sum({ a = [1, 2]\n a * 2 })", "6");
    gives("if 1 > 2 { 1 }\nelse if 1 > 0 { 2 }\nelse { 3 }", "2");
    gives("1\n-2", "1, -2");
    gives("(1,); .5 + 1.; 2^-1^2; -2 * -3; not 1 > 2 and true", "[1], 1.5, 0.5, 6, true");
}

#[test]
fn plain_numbers_take_the_type_they_meet() {
    assert_eq!(printed("a = 1 / 4; f32([1]) * a + 2"), "[2.25]  # f32[1]\n");
    assert_eq!(printed("n = 2; i64(7) / n"), "3  # i64\n");
    assert_eq!(printed("x = f32([1, 3]); sum(where(x > 2, x, 0)) / shape(x)[0]"), "1.5  # f32\n");
    assert_eq!(printed("f32(1) * 2i"), "0+2i  # complex<f32>\n");
    gives("n = 3; i64(2)^n", "8");
    refuses("i64(1) * 0.5", &["0.5", "i64"]);
    refuses("(|a| a * f32(1))(2)", &["f32", "f64"]);
    gives("[1, 2i]", r#"[{"re": 1, "im": 0}, {"re": 0, "im": 2}]"#);
}

#[test]
fn either_side_of_a_branch_may_be_a_plain_number() {
    let code = "f(x) = if x < 0 { 0 } else if x < 1 { 0.5 } else { x }; (f(f32(-1)), f(f32(0)), f(f32(2)))";
    assert_eq!(printed(code), "(0, 0.5, 2)  # (f32, f32, f32)\n");
    gives("grad(|x| if x > 0 { x^2 } else { 0 })(f32(3))", "6");
    gives("if true { (1, 2) } else { (3i, 4) }", r#"[{"re": 1, "im": 0}, 2]"#);
}

#[test]
fn a_bad_literal_index_fails_only_where_it_runs() {
    gives("f(v) = if shape(v)[0] > 2 { v[2] } else { 0 }; f([1, 2]); f([1, 2, 3])", "0, 3");
    gives("repeat(0, |v| set(v, 5, 1), [7])", "[7]");
    refuses("if true { [1, 2][-3] } else { 0 }", &["index -3"]);
}

#[test]
fn known_numbers_reach_shapes_and_counts() {
    gives("f(n) = ones([2 * n - 1]); f(1); f(2)", "[1], [1, 1, 1]");
    gives("n = sum(ones([3])); arange(n); repeat(n, |x| 2 * x, 1)", "[0, 1, 2], 8");
    gives("x = zeros([2, 3, 4]); shape(reshape(x, [prod(shape(x)[1:]), -1]))", "[12, 2]");
    gives("shape(ones(concat((shape([1, 2]) + 1, [floor(5 / 2)]))))", "[3, 2]");
    gives("grad(|t| repeat(t[1], |x| x * t[0], 1))((2, 3))", "[12, 0]");
    gives("sizes = [[1, 2], [3, 4]]; g(s, i) = arange(9)[s[i, 0]:s[i, 1] + 1]; g(sizes, 1)", "[3, 4]");
    refuses("ones([sum(ones([3]))])", &["known while tracing"]);
    refuses("vmap(|n| sum(arange(n)))([1, 2])", &["known while tracing"]);
    refuses("eye(1.5)", &["whole", "1.5"]);
    refuses("eye(-1)", &["negative"]);
}

#[test]
fn functions_are_values() {
    gives("twice(f) = |x| f(f(x)); twice(sqrt)(16); fs = (abs, floor); fs[1](1.5)", "2, 1");
    gives("f = { a = sum(ones([3])); |x| a * x }; f(2); grad(f)(1)", "6, 3");
    gives("f((a, (b, c)), d) = a + b * c - d; f((1, (2, 3)), d=4)", "3");
    gives("f(x) = x + 1; f(x) = 2 * f(x); sum = f; sum(1)", "4");
    gives("grad(|x, f, n| f(x)^n)(2, abs, 3); checkpoint(|f, x| f(x))(abs, -1)", "12, 1");
}

#[test]
fn trees_go_through_every_transform() {
    gives(
        "jacfwd(|(a, b)| (a * b, a))((2, 3)); hessian(|(a, b)| a * b^2)((2, 3))",
        "[[3, 2], [1, 0]], [[0, 6], [6, 4]]",
    );
    gives("vmap(|(a, b), c| (a + c, (b,)))(([1, 2], [3, 4]), [10, 20])", "[[11, 22], [[3, 4]]]");
    gives("grad(custom_jvp(|a, b| a * b, |(a, b), (da, db)| 7 * db), arg=1)(2, 3)", "7");
    refuses("repeat(2, |c| (c, c), 1)", &["carry", "tuple of 2"]);
    refuses("scan(|c, x| c + x, 0, [1])", &["(carry, y)"]);
}

#[test]
fn long_flat_programs_are_fine() {
    let terms = 20_000;
    gives(&format!("(|x| x{})(1)", " + x".repeat(terms)), "20001");
    gives(&format!("sum([{}])", "1, ".repeat(terms)), "20000");
    gives(&format!("{{ a = 0{}; a }}", "; a = a + 1".repeat(terms)), "20000");
    gives(&format!("[7]{}", "[:]".repeat(terms)), "[7]");
}

#[test]
fn nesting_stops_after_256() {
    for (open, close) in [("(", ")"), ("{", "}"), ("-", ""), ("abs(", ")"), ("1^", "")] {
        let nested = |depth: usize| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        gives(&nested(256), "1");
        refuses(&nested(257), &["nest", "256"]);
    }
    let calls =
        |depth: usize| format!("f(x) = x{}; f(0)", "; f(x) = ((((((((1 + f(x)))))))))".repeat(depth - 1));
    gives(&calls(256), "255");
    refuses(&calls(257), &["calls", "256"]);
    refuses("f(g) = grad(|x| g(g))(1); f(f)", &["256"]);
    refuses(&format!("t = 1{}", "; t = (t,)".repeat(600)), &["nest"]);
    refuses(&format!("{{ t = (){}; t }}", "; t = (t, t)".repeat(60)), &["tuple"]);
}

#[test]
fn any_text_parses_or_is_refused() {
    let pieces = [
        "(", ")", "[", "]", "{", "}", "|", "x", "1e", "2", "é", "\"", "\n", "\r", ":", ":load ", "=", ",",
        "if", " else ", "-", "#", "^", "*",
    ];
    let (mut state, mut accepted) = (1u64, 0);
    for _ in 0..20_000 {
        let mut next = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize
        };
        let text: String = (0..next() % 9).map(|_| pieces[next() % pieces.len()]).collect();
        match gradlift_repl::check_syntax(&text) {
            Ok(()) => accepted += 1,
            Err(report) => assert!(report.starts_with("error: ") && report.contains('^'), "{text:?}"),
        }
    }
    assert!(accepted > 1000);
}
