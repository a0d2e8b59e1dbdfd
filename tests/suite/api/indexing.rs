//! Indices select what they do in NumPy, for reading and for writing.

use gradlift::prelude::*;

use crate::backends::{assert_gives, both, eval};

/// Indices into a `[2, 3, 4]` tensor, and the shape and the row-major positions that NumPy gives.
type Case = (fn() -> Vec<Index>, &'static [usize], &'static [usize]);

macro_rules! indices {
    ($($index:expr),*) => { || vec![$(Index::from($index)),*] };
}

const CASES: &[Case] = &[
    (indices![1, Index::slice(None, None, -2), 1..3], &[2, 2], &[21, 22, 13, 14]),
    (indices![-1, Index::slice(5, 1, -1), -9..2], &[1, 2], &[20, 21]),
    (indices![0, -1..=-1, Index::slice(i64::MAX, i64::MIN, i64::MIN)], &[1, 1], &[11]),
    (indices![.., 3.., 0], &[2, 0], &[]),
    (indices![.., [2, 0], [1, -1]], &[2, 2], &[9, 3, 21, 15]),
    (indices![[1, 0], .., [3, 0]], &[2, 3], &[15, 19, 23, 0, 4, 8]),
    (indices![1, .., [3, 0]], &[2, 3], &[15, 19, 23, 12, 16, 20]),
    (indices![.., 1, parameter([-1.0, 0.0])], &[2, 2], &[7, 4, 19, 16]),
    (indices![[1, 0], 1, [3, 0]], &[2], &[19, 4]),
    (indices![.., parameter([[0i64], [2]]), [1, 3]], &[2, 2, 2], &[1, 3, 9, 11, 13, 15, 21, 23]),
    (indices![[1], 1.., 2], &[1, 2], &[18, 22]),
    (indices![parameter(1i64), ..2, parameter(-1i64)], &[2], &[15, 19]),
    (indices![[1, 1], 2, 2..], &[2, 2], &[22, 23, 22, 23]),
    (indices![Vec::<usize>::new()], &[0, 3, 4], &[]),
];

#[test]
fn reading_setting_and_adding() {
    both(|options| {
        for &(indices, shape, positions) in CASES {
            let start: Vec<f64> = (0..24).map(f64::from).collect();
            let values = Array::from_fn(shape, |k| 100.0 * (k + 1) as f64)?;
            let results = eval(options, || {
                let (x, values) = (parameter(&start).reshape([2, 3, 4]), parameter(&values));
                [x.at(indices()), x.set(indices(), values), x.scatter_add(indices(), values)]
            })?;
            let (mut set, mut added) = (start.clone(), start);
            for (&position, value) in positions.iter().zip(values.to_vec()) {
                set[position] = value;
                added[position] += value;
            }
            assert_eq!(results[0], Array::from_fn(shape, |k| positions[k] as f64)?);
            assert_eq!((results[1].to_vec(), results[2].to_vec()), (set, added), "{positions:?}");
        }
        Ok(())
    });
}

#[test]
fn the_short_forms() {
    let x = || parameter([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    assert_gives(
        || (x().at(-1), x().at((.., 1)), x().take([2, 2], 1).at(0)),
        &[4.0, 5.0, 6.0, 2.0, 5.0, 3.0, 3.0],
    );
    assert_gives(|| x().set((0, 1..), 0).sum_axis(0), &[5.0, 5.0, 6.0]);
    assert_gives(|| x().at(0).set(1, Complex::new(0.0, 1.0)), &[1.0, 0.0, 0.0, 1.0, 3.0, 0.0]);
    assert_gives(|| (x().unstack(1), x().split([0, 2], 0).remove(0)), &[1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
}
