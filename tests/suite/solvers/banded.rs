use gradlift::prelude::*;
use gradlift::{ErrorKind, solve_tridiagonal};

use crate::backends::{assert_gives, error_of};

/// Numbers with no pattern, so that elimination must pivot.
fn noise(shape: &[usize], seed: f64) -> Tensor {
    (arange(shape.iter().product::<usize>()).square() * 0.37 + parameter(seed)).sin().reshape(shape)
}

fn agree(a: Tensor, b: Tensor) -> Tensor {
    (a - b).abs().max().le(1e-9 * b.abs().max())
}

#[test]
fn every_band_agrees_with_the_dense_solve_to_the_second_derivative() {
    for (n, below, above) in [(1, 0, 0), (2, 1, 1), (9, 1, 1), (9, 0, 2), (9, 3, 0), (14, 2, 3), (4, 3, 3)] {
        let places = (0..n * n)
            .map(|k| (k / n, k % n))
            .filter(|&(i, j): &(usize, usize)| i <= j + below && j <= i + above);
        let (rows, columns): (Vec<usize>, Vec<usize>) = places.unzip();
        for sides in [vec![n], vec![2, n, 3]] {
            let all = |solve: fn(Sparse, Tensor) -> Tensor| {
                let solve = |(values, b): (Tensor, Tensor)| {
                    solve(Sparse::from_triplets([n, n], &rows, &columns, values), b)
                };
                let x = (noise(&[rows.len()], 1.0), noise(&sides, 2.0));
                let loss = |x| solve(x).square().sum();
                [vec![solve(x)], grad(loss)(x).leaves(), hvp(loss, x, x.map_leaves(Tensor::cos)).leaves()]
                    .concat()
            };
            let compared = || all(|a, b| a.solve(b)).zip_leaves(&all(|a, b| a.to_dense().solve(b)), agree);
            assert_gives(compared, &[1.0; 5]);
        }
    }
}

#[test]
fn tridiagonal_systems_broadcast_and_fail_one_by_one() {
    let solve = || {
        solve_tridiagonal(
            parameter([1.0]),
            parameter([[0.0, 2.0], [2.0, 2.0]]),
            parameter([4.0]),
            parameter([8.0, 7.0]),
        )
    };
    assert_gives(solve, &[3.0, 2.0, f64::NAN, f64::NAN]);
    assert_gives(|| solve_tridiagonal(zeros(0), parameter([4.0]), zeros(0), parameter([2.0])), &[0.5]);
    assert_gives(|| solve_tridiagonal(zeros(0), zeros(0), zeros(0), zeros(0)), &[]);
    assert_eq!(error_of(|| solve_tridiagonal(ones(3), ones(3), ones(2), ones(3))).kind(), ErrorKind::Shape);
    assert_eq!(error_of(|| solve_tridiagonal(ones(2), ones(3), ones(2), ones(4))).kind(), ErrorKind::Shape);
    assert_eq!(
        error_of(|| solve_tridiagonal(ones([2, 2]), ones([3, 3]), ones(2), ones(3))).kind(),
        ErrorKind::Shape
    );
}
