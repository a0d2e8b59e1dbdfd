//! R-hat and the effective sample sizes, against the table that `scripts/diagnostics.py` makes with ArviZ.

use gradlift::Array;
use gradlift::stats::Statistics;
use serde_json::{Value, from_str, from_value};

use crate::backends::assert_close;

fn numbers(draws: impl Into<Array>) -> [f64; 8] {
    let s = Statistics::of("x", &draws.into()).unwrap();
    [s.mean, s.sd, s.q5, s.median, s.q95, s.ess_bulk, s.ess_tail, s.rhat]
}

#[test]
fn they_are_those_of_arviz() {
    let cases: Vec<Value> =
        include_str!("diagnostics.jsonl").lines().map(|line| from_str(line).unwrap()).collect();
    assert!(cases.len() > 5);
    for case in cases {
        println!("{}", case["name"]);
        let draws: Vec<Vec<f64>> = from_value(case["draws"].clone()).unwrap();
        let want: Vec<f64> = from_value(case["want"].clone()).unwrap();
        assert_close(&numbers(Array::from_rows(draws).unwrap()), &want, 1e-10);
    }
}

#[test]
fn they_are_nan_where_they_mean_nothing() {
    let nan = f64::NAN;
    assert_close(&numbers([[0.1; 6]; 2]), &[0.1, 0.0, 0.1, 0.1, 0.1, nan, nan, nan], 0.0);
    assert_close(&numbers([[1.0, 2.0, 3.0]]), &[2.0, 1.0, 1.1, 2.0, 2.9, nan, nan, nan], 1e-15);
    assert_close(&numbers([[1.0, nan, 3.0, 4.0]]), &[nan; 8], 0.0);
    assert!(numbers([[1.0; 6], [2.0; 6]])[7] > 1e6, "chains that are stuck apart disagree");
    assert!(Statistics::of("x", &Array::from([1.0, 2.0])).is_err());
}
