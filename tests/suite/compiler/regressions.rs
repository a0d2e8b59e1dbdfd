//! Programs that the native back end once got wrong, with the right values.

use gradlift::prelude::*;
use gradlift::{ErrorKind, parameter};

use crate::backends::{assert_gives, error_of};

/// A number that is not folded.
fn number(value: f64) -> Tensor {
    parameter(Array::from(value))
}

/// `0, 1, 2, ..` in this shape, not folded.
fn counting(shape: &[usize]) -> Tensor {
    parameter(Array::from_fn(shape, |i| i as f64).expect("the shape is small"))
}

#[test]
fn an_array_that_is_handed_back_unchanged_is_not_updated_in_place() {
    let branch = |condition: f64| {
        let (x, i) = (counting(&[100]), number(3.0));
        let (a, b) = cond(number(condition).gt(0.0), || (x, x.set(i, -100.0)), || (x.set(i, 7.0), x * 2.0));
        (a.sum(), b.sum())
    };
    assert_gives(|| branch(1.0), &[4950.0, 4847.0]);
    assert_gives(|| branch(-1.0), &[4954.0, 9900.0]);
    let looped = || {
        let (x, i) = (counting(&[100]), number(3.0));
        let step = |rows: Tensor| stack([rows.at(1).set(i, rows.at(1).at(i) + 1.0), rows.at(1)], 0);
        repeat(3, step, stack([x, x], 0)).sum_axis(1)
    };
    assert_gives(looped, &[4951.0, 4950.0]);
}

#[test]
fn many_rows_scatter_into_an_axis_of_extent_one() {
    let scattered = |scatter: fn(Tensor, Tensor, Tensor) -> Tensor| {
        scatter(counting(&[1, 9]) * 2.0, counting(&[1000]) * 0.0, counting(&[9, 1000]).transpose())
    };
    let sums = [0., 1., 2., 3., 4., 5., 6., 7., 8.].map(|k| 2.0 * k + 1e6 * k + 499_500.0);
    assert_gives(|| scattered(|x, at, rows| x.scatter_add(at, rows)), &sums);
    let last = [0., 1., 2., 3., 4., 5., 6., 7., 8.].map(|k| 1000.0 * k + 999.0);
    assert_gives(|| scattered(|x, at, rows| x.set(at, rows)), &last);
}

#[test]
fn the_zeros_of_a_finished_derivative_are_ordinary_zeros() {
    let infinity = || number(f64::INFINITY);
    for len in [5, 100, 2000] {
        let gradient = || grad(|x: Tensor| x.at(..len / 2).square().sum())(counting(&[len as usize]));
        assert_gives(|| gradient().at(-1) * infinity(), &[f64::NAN]);
        assert_gives(|| (gradient().at(len - 2..) * infinity()).sum(), &[f64::NAN]);
    }
    let scalar = || {
        let (x, weights) = (number(1.0), counting(&[2]));
        jvp(|t: Tensor| (stack([t, x], 0) * weights).at(1), x, x).1 * infinity()
    };
    assert_gives(scalar, &[f64::NAN]);
}

#[test]
fn a_loop_or_branch_fails_even_if_unrolling_finds_its_result_unread() {
    let beside = |failing: Tensor| (stack([failing, number(2.0)], 0) * number(2.0)).at(1);
    let outside = |offset: Tensor| counting(&[5]).at(offset + 9.0);
    let looped = || beside(repeat(3, |carry: Tensor| carry + outside(carry), number(0.0)));
    assert_eq!(error_of(looped).kind(), ErrorKind::Index);
    let branch = || beside(cond(number(1.0).gt(0.0), || outside(number(0.0)), || number(0.0)));
    assert_eq!(error_of(branch).kind(), ErrorKind::Index);
    let endless = || beside(while_loop(|c: Tensor| c.gt(0.0), |c: Tensor| c + 1.0, number(1.0), 4));
    assert!(error_of(endless).to_string().contains("max_steps"));
}
