//! What every crate's arrays are checked for, in each of their layouts.

use gradlift::__derive::Part;
use gradlift::Argument;
use gradlift::prelude::*;

use crate::backends::both;

/// The element of the tests' matrices at a row and a column.
pub fn element(row: usize, column: usize) -> f64 {
    (10 * row + column) as f64
}

#[derive(Debug, PartialEq)]
pub enum Passed {
    InPlace,
    Copied,
}

/// Asserts that `source` reaches a function, and converts, as `want`, and tells how it is passed.
#[track_caller]
pub fn check(source: impl Argument<Tensor> + Into<Array>, want: impl Into<Array>) -> Passed {
    let want = want.into();
    both(|options| {
        let pair = jit(|a: Tensor, b: Tensor| [a, b]).with(options);
        // A signature that is called often takes another path, which an array in another layout may share.
        for _ in 0..20 {
            pair.call((&want, &want))?;
            assert_eq!(pair.call((&source, &source))?, [want.clone(), want.clone()]);
        }
        assert_eq!(Kernel::trace_with(options, &source, |x: Tensor| x)?.call(&want)?[0], want);
        Ok(())
    });
    let mut passed = Passed::InPlace;
    source.describe(&mut |part| {
        if let Part::Scattered(_) = part {
            passed = Passed::Copied;
        }
    });
    assert_eq!(source.into(), want);
    passed
}
