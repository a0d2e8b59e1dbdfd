//! Plain numbers: functions of them, and whole ones that an `f64` cannot hold.

use crate::harness::{gives, printed, refuses, run};

#[test]
fn a_function_of_plain_numbers_is_plain() {
    for quotient in [
        "x / sqrt(4)",
        "x * exp(0) / (1 + cos(0))",
        "{ s = -sqrt(4); x / -s }",
        "x / root",
        "x / sqrt(shape(x)[0] * 2)",
        "x / maximum(abs(-2), log(1))",
        "x / abs(complex(0, 2))",
        "real(x * exp(0i)) / 2",
        "where(x > 0, x / 2, sqrt(2))",
        "x * if x[0] < 0 { sqrt(2) } else { x[0] / 2 }",
        "grad(|x| sum(x^2) / sqrt(16))(x)",
        "vmap(|x| x / hypot(0, 2))(x)",
    ] {
        assert_eq!(printed(&format!("x = f32([1, 2]); root = sqrt(4); {quotient}")), "[0.5, 1]  # f32[2]\n");
    }
    // The root is taken in `f64` and rounded once.
    gives("f32(3) * sqrt(2) == f32(3) * 1.4142135623730951", "true");
    assert_eq!(printed("i64([7]) / floor(2.5)"), "[3]  # i64[1]\n");
    refuses("i64([7]) / sqrt(2)", &["cast"]);
    for typed in ["sqrt(f64(4))", "sqrt([4])", "(|y| y)(sqrt(4))", "sum(4)"] {
        refuses(&format!("f32(1) / {typed}"), &["cast"]);
    }
}

#[test]
fn long_whole_numbers_are_exact() {
    let cases = [
        ("9007199254740993", "9007199254740993"),
        ("n - 1766677109123456788", "1"),
        ("-n * 2 / 2 + 1", "-1766677109123456788"),
        ("(n == n + 1, n < n + 1)", "(false, true)"),
        ("i64(n)", "1766677109123456789  # i64"),
        ("i64(1) + n", "1766677109123456790  # i64"),
        ("i64(-9223372036854775808)", "-9223372036854775808  # i64"),
        ("(|k| i64(k + 2))(n)", "1766677109123456791  # i64"),
        ("i64([n, 1])", "[1766677109123456789, 1]  # i64[2]"),
        ("i64([[1, 2], [3, n]])[1, 1]", "1766677109123456789  # i64"),
        ("[1, n][1]", "1766677109123456789"),
        ("1e16 + 1 - 1e16", "0"),
    ];
    for (code, want) in cases {
        let answer = run(&["eval", &format!("n = 1766677109123456789; {code}")]);
        assert_eq!((answer.out.trim_end(), &*answer.err), (want, ""), "{code}");
    }
}

#[test]
fn a_key_has_all_the_bits_of_its_seed() {
    // The two words of 0x18847bb2_a5f8ab15.
    let seed = 0x1884_7bb2_a5f8_ab15_u64;
    for code in [format!("key({seed})"), format!("s = {}; (|s| key(s + 1))(s)", seed - 1)] {
        gives(&code, &format!("[{}, {}]", 0x1884_7bb2_u32, 0xa5f8_ab15_u32));
    }
    gives("key(18446744073709551614)", "[4294967295, 4294967294]");
    gives("vmap(key)(i64([9007199254740993, 1]))", "[[2097152, 1], [0, 1]]");
}

#[test]
fn rounding_a_long_whole_number_gets_one_warning() {
    for code in
        ["n * 0.5", "f64(1) * n", "[n, 0.5]", "vmap(key)([n, n + 2])", "repeat(2, |k| k, n)", "key(2^60 + 1)"]
    {
        let answer = run(&["eval", &format!("n = 9007199254740993; {code}")]);
        assert!(answer.status == 0 && answer.err.matches("warning").count() == 1, "{code}: {answer:?}");
    }
    assert_eq!(run(&["eval", "f64(1) * 10000000000000000; f64(1) * 9007199254740993.0"]).err, "");
}
