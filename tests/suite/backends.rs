//! Runs a test on each back end, and compares numbers.

use gradlift::prelude::*;
use gradlift::{Error, Result};

const BACKENDS: &[Backend] = &[Backend::Interp, Backend::Jit];

/// Runs `test` with the options for each back end.
pub fn both(mut test: impl FnMut(&Options) -> Result<()>) {
    for &backend in BACKENDS {
        // The harness shows this when the test fails.
        println!("on {backend:?}");
        if let Err(error) = test(&Options::new().backend(backend)) {
            panic!("{error}");
        }
    }
}

/// The leaves of `f()`. Data that `f` brings in by `parameter` is not folded.
pub fn eval<R: Tree>(options: &Options, f: impl FnOnce() -> R) -> Result<Vec<Array>> {
    Kernel::trace(options, f)?.call(())
}

/// Asserts that each number is within `tolerance` of the wanted one's size. Infinities and NaN must match.
#[track_caller]
pub fn assert_close(got: &[f64], want: &[f64], tolerance: f64) {
    let close = |(&got, &want): (&f64, &f64)| {
        got == want
            || (got.is_nan() && want.is_nan())
            || (want.is_finite() && (got - want).abs() <= tolerance * want.abs())
    };
    assert!(got.len() == want.len() && got.iter().zip(want).all(close), "got {got:?}, want {want:?}");
}

/// Asserts that the leaves of `f()`, one after another, have the numbers `want` to 1e-13 on both back ends.
#[track_caller]
pub fn assert_gives<R: Tree>(f: impl Fn() -> R, want: &[f64]) {
    let mut results = Vec::new();
    both(|options| eval(options, &f).map(|leaves| results.push(leaves)));
    for leaves in results {
        assert_close(&leaves.iter().flat_map(Array::to_vec).collect::<Vec<_>>(), want, 1e-13);
    }
}

/// The error that `f` ends with, which is the same on both back ends.
pub fn error_of<R: Tree>(f: impl Fn() -> R) -> Error {
    let mut errors = Vec::new();
    both(|options| {
        errors.push(eval(options, &f).expect_err("the program is bad"));
        Ok(())
    });
    assert!(errors.iter().all(|error| *error == errors[0]), "{errors:?}");
    errors.swap_remove(0)
}
