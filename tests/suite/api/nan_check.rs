//! The option that finds where a NaN was made.

use gradlift::prelude::*;
use gradlift::{Error, ErrorKind};

use crate::backends::{both, eval};

/// Asserts that `f` is reported on this line with each of these words.
#[track_caller]
fn reported<R: Tree>(f: impl Fn() -> R, line: u32, words: &[&str]) {
    let mut errors: Vec<Error> = Vec::new();
    both(|options| {
        eval(options, &f)?;
        errors.push(eval(&options.clone().check_nan(true), &f).unwrap_err());
        Ok(())
    });
    for error in errors {
        assert_eq!((error.kind(), error.location().unwrap().line()), (ErrorKind::NotFinite, line), "{error}");
        assert!(words.iter().all(|word| error.message().contains(word)), "{error}");
    }
}

#[test]
fn the_report_has_the_operation_its_operands_and_the_element() {
    let logarithm = || parameter([1.0, 2.0, -3.0]).log();
    reported(|| (ones(1), logarithm().sum() * 2), line!() - 1, &["log(-3.0)", "[2]", "result 1"]);
}

#[test]
fn it_tells_a_derivative_from_a_value() {
    let root = |x: Tensor| x.sqrt();
    reported(|| grad(root)(parameter(0.0)), line!() - 1, &["inf", "derivative"]);
}

#[test]
fn it_gives_the_step_of_a_loop() {
    let step = |c: Tensor| (c - 1, (c - 0.5).sqrt());
    reported(|| repeat(9, |(c, _)| step(c), (parameter(8.0), ones(()))), line!() - 1, &["step 8"]);
}

#[test]
fn it_blames_the_data_where_that_is_the_source() {
    both(|options| {
        let error =
            jit(|x: Tensor| x.sum()).with(options.clone().check_nan(true)).call([1.0, f64::NAN]).unwrap_err();
        assert!(error.message().contains("element [1] of input 0"), "{error}");
        Ok(())
    });
}

#[test]
fn an_untaken_branch_raises_no_alarm() {
    both(|options| {
        let f = jit(value_and_grad(|x: Tensor| select(x.gt(0), x.sqrt(), -x)))
            .with(options.clone().check_nan(true));
        assert_eq!(f.call(-4.0)?, (Array::from(4.0), Array::from(-1.0)));
        Ok(())
    });
}
