//! Printed values, formulas and plots.

use crate::harness::{printed, quoted, refuses, run};

#[test]
fn matrices_align_on_the_decimal_point() {
    assert_eq!(printed("[[1.5, -20], [300, 4.25]]"), "[[  1.5, -20],\n [300,     4.25]]  # f64[2, 2]\n");
    assert_eq!(printed("(1, [2, 3], true)"), "(1, [2, 3], true)  # (f64, f64[2], bool)\n");
    assert_eq!(printed("zeros([2, 0])"), "[]  # f64[2, 0]\n");
}

#[test]
fn large_tensors_are_abridged() {
    assert_eq!(printed("arange(1000)"), "[0, 1, 2, ..., 997, 998, 999]  # f64[1000]\n");
    for code in [
        "sin(reshape(arange(10000), [100, 100]))",
        "sin(arange(150))",
        "ones([3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3])",
    ] {
        let text = printed(code);
        assert!(
            text.lines().count() < 300 && text.lines().rev().skip(1).all(|line| line.len() <= 80),
            "{text}"
        );
    }
}

#[test]
fn numbers_read_back_exactly() {
    let numbers = "[0.30000000000000004, 5e-324, 1.7976931348623157e308, -0, nan, -inf]";
    assert_eq!(printed("(0.1 + 0.2, -0, 1e21, nan)"), "(0.30000000000000004, -0, 1e21, nan)\n");
    assert_eq!(
        run(&["eval", "--json", &format!("{numbers}; (i64(3), f32(0.1), 1 - 2i)")]).out,
        "[0.30000000000000004, 5e-324, 1.7976931348623157e308, -0.0, \"nan\", \"-inf\"]\n[3, 0.1, {\"re\": 1.0, \"im\": -2.0}]\n"
    );
}

#[test]
fn derivatives_read_as_formulas() {
    assert_eq!(printed(":show grad(|x| x * sin(x))"), "sin(x) + x * cos(x)\n");
    assert_eq!(printed(":show grad(grad(|x| x^5 + 3 * x^2))"), "20 * x^3 + 6\n");
    assert_eq!(printed("a = [[1, 2], [3, 4]]; p = [1, 2]; :show a @ p"), "a @ p\n");
    assert_eq!(printed("a = 2; :show |x, y| (x - (y - a)) / (x * y)"), "(x + a - y) / (x * y)\n");
    assert_eq!(printed(":show |x| { s = exp(x); (s + 1, -s) }"), "t1 = exp(x)\n(t1 + 1, -t1)\n");
}

#[test]
fn a_formula_computes_what_it_shows() {
    for function in [
        "exp(-x^2) * sin(3 * x)",
        "x / (1 - x * cos(x))^3",
        "tanh(x) - sqrt(x) / -log(x)",
        "if x > 0 { 2^-x } else { x }",
    ] {
        let derivative = format!("grad(grad(|x| {function}))");
        let formula = printed(&format!(":show {derivative}"));
        let code = format!("x = 0.7; abs({{ {formula} }} / {derivative}(x) - 1) < 1e-12");
        assert_eq!(printed(&code), "true\n", "{formula}");
    }
}

#[test]
fn why_names_the_operation() {
    let report = printed("f(x) = 1 + log(x - 2)\n:why f([3, 1])");
    assert!(report.contains("log") && report.contains("<code>:1:12"), "{report}");
    assert!(printed(":why where(false, log(-1), 2)").contains("no NaN"));
}

#[test]
fn a_terminal_plot_has_its_points_in_place() {
    let text = printed("plot([0, 1], [0, 10], title=\"rise\")");
    let rows: Vec<_> = text.lines().filter_map(|line| line.chars().position(|c| c == '•')).collect();
    assert!(text.lines().next().unwrap().trim() == "rise" && text.contains("10 ┤"), "{text}");
    assert!(rows[0] > 70 && rows[1] < 10, "{text}");
}

#[test]
fn labels_in_svg_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let file = quoted(&folder, "a.svg");
    printed(&format!(
        "plot(|x| where(x < 1, x, nan), cos, 0, 2, file={file}, title=\"</text><script>&\u{1}\")"
    ));
    let svg = std::fs::read_to_string(folder.path().join("a.svg")).unwrap();
    assert!(
        svg.contains("&lt;/text&gt;&lt;script&gt;&amp;\u{fffd}") && svg.contains("x &lt; 1"),
        "{svg:.2000}"
    );
    assert!(!svg.contains("NaN") && svg.contains(">cos</text>"));
}

#[test]
fn what_cannot_be_plotted_is_refused() {
    refuses("plot(sin)", &["range"]);
    refuses("plot([1, 2], [1, 2, 3])", &["[3]", "2 points"]);
    refuses("plot([nan])", &["no finite point"]);
    refuses("plot([1i])", &["complex"]);
    refuses("plot([1], file=\"a.png\")", &[".svg"]);
}

#[test]
fn spy_marks_each_entry() {
    let want = "wedge\n┌──────┐\n│• •   │\n│•   • │\n└──────┘\n2 rows, 3 columns, 4 entries";
    assert_eq!(printed("spy(sparse_jacobian(|x| x[1:] * x[0])(zeros(3)), title=\"wedge\")").trim_end(), want);
    assert_eq!(printed("spy([[1, nan, 0], [-1, 0, 2]], title=\"wedge\")").trim_end(), want);
    // A large diagonal is drawn in blocks, two cells across for each one down.
    let text = printed("spy((arange(100000), arange(100000)))");
    assert!(text.contains("│⠑⢄ ") && text.contains("│  ⠑⢄ ") && text.contains("100000 entries"), "{text}");
    assert!(printed("spy((zeros(0), zeros(0)), shape=[2, 1])").contains("2 rows, 1 column, 0 entries"));
}

#[test]
fn spy_writes_a_square_for_each_entry() {
    let folder = tempfile::tempdir().unwrap();
    printed(&format!("spy([[0, 1, 0], [0, 0, 1]], file={}, title=\"a < b\")", quoted(&folder, "a.svg")));
    let svg = std::fs::read_to_string(folder.path().join("a.svg")).unwrap();
    assert!(svg.contains("d=\"M1 0h1v1h-1zM2 1h1v1h-1z\"") && svg.contains("a &lt; b"), "{svg}");
}

#[test]
fn what_is_no_pattern_is_refused() {
    refuses("spy([1, 2])", &["matrix"]);
    refuses("spy(sin)", &["matrix"]);
    refuses("spy(([0, 1], [0]))", &["one length"]);
    refuses("spy(([-1], [0]))", &["negative"]);
    refuses("spy(([0.5], [0]))", &["whole"]);
    refuses("spy(([3], [0]), shape=[2, 2])", &["[4, 1]"]);
    refuses("spy([[1]], file=\"a.png\")", &[".svg"]);
}
