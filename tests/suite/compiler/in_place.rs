//! Updates in place leave alone every value that is still wanted.

use gradlift::prelude::*;

use crate::backends::assert_gives;

/// Long enough to be an array, not scalars.
const LEN: usize = 50;

fn ones_at_run_time() -> Tensor {
    parameter(vec![1.0; LEN])
}

#[test]
fn an_operand_that_a_branch_gives_back_is_not_updated_in_place() {
    let f = || {
        let (x, y) = (ones_at_run_time() * 2.0, ones_at_run_time() * 3.0);
        let doubled = || repeat(2, |x| x * 2.0, x).flip(0);
        let (same, other) = cond(parameter(true), || (x, doubled()), || (y, y + y));
        (same.sum(), other.sum())
    };
    assert_gives(f, &[100.0, 400.0]);
}

#[test]
fn a_carry_that_a_step_passes_on_is_not_updated_in_place() {
    let f = || {
        let step = |x: Tensor, at: Tensor| (x, x.set(at, 11.0).sum());
        let (last, sums) = scan(step, ones_at_run_time(), parameter([0i64, 7, 9]));
        (last.sum(), sums)
    };
    assert_gives(f, &[50.0, 60.0, 60.0, 60.0]);
}
