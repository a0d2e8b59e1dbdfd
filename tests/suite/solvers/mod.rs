//! Roots, differential equations and banded systems, against closed forms and dense solves.

mod banded;
mod building_blocks;
mod equations;
mod jumps;
mod roots;

use gradlift::prelude::*;

use crate::backends::{assert_close, both, eval};

/// Asserts that the leaves of `f()`, one after another, have the numbers `want` on both back ends.
#[track_caller]
fn assert_near<R: Tree>(f: impl Fn() -> R, want: &[f64], tolerance: f64) {
    let mut results = Vec::new();
    both(|options| eval(options, &f).map(|leaves| results.push(leaves)));
    for leaves in results {
        assert_close(&leaves.iter().flat_map(Array::to_vec).collect::<Vec<_>>(), want, tolerance);
    }
}
