//! Sparse matrices as operands, against dense ones and formulas.

use gradlift::prelude::*;
use gradlift::{ErrorKind, apply};

use crate::backends::{assert_gives, both, error_of, eval};

fn data(shape: &[usize]) -> Tensor {
    parameter(super::wavy(shape).unwrap())
}

/// Asserts that the two tensors of each pair have one type, and agree to `tolerance` of their largest element.
#[track_caller]
fn assert_pairs(tolerance: f64, pairs: impl Fn() -> Vec<(Tensor, Tensor)>) {
    both(|options| {
        for (k, pair) in eval(options, &pairs)?.chunks(2).enumerate() {
            assert_eq!((pair[0].shape(), pair[0].dtype()), (pair[1].shape(), pair[1].dtype()), "pair {k}");
            let (got, want) = (pair[0].to_vec(), pair[1].to_vec());
            let bound = tolerance * want.iter().fold(0.0, |scale: f64, x| scale.max(x.abs()));
            let wrong = got.iter().zip(&want).find(|(x, y)| !(0.0..=bound).contains(&(*x - *y).abs()));
            assert_eq!(wrong, None, "pair {k}");
        }
        Ok(())
    });
}

/// A matrix from `3 n` values, sparse and dense. Its large entries are off the diagonal, and some places repeat.
fn scattered(n: usize, values: Tensor) -> (Sparse, Tensor) {
    let rows: Vec<usize> = (0..3 * n).map(|k| if k < n { (k + 1) % n } else { k * k / 3 % n }).collect();
    let columns: Vec<usize> = (0..3 * n).map(|k| if k < n { k } else { k * 7 / 2 % n }).collect();
    let values = values + (9.0 * ones(n)).pad([[0, 2 * n]]).cast(values.dtype());
    let dense = zeros([n, n]).cast(values.dtype()).scatter_add((&rows, &columns), values);
    (Sparse::from_triplets([n, n], &rows, &columns, values), dense)
}

#[test]
fn triplets_are_sorted_and_repeats_add_up() {
    let a = || Sparse::from_triplets([2, 3], &[1, 0, 1, 0], &[2, 2, 2, 0], parameter([1.0, 2.0, 4.0, 8.0]));
    assert_gives(a, &[8.0, 2.0, 5.0]);
    assert_gives(|| a().to_dense(), &[8.0, 0.0, 2.0, 0.0, 0.0, 5.0]);
    assert_gives(|| a().t().to_dense(), &[8.0, 0.0, 0.0, 0.0, 2.0, 5.0]);
    assert_gives(|| a().matmul(parameter([1.0, f64::NAN, 10.0])), &[28.0, 50.0]);
    assert_gives(|| a().rmatmul(parameter([1.0, 10.0])), &[8.0, 0.0, 52.0]);
    let Sparse { pattern, colours, .. } = jit(|_: Tensor| a()).outline(0.0).unwrap();
    assert_eq!((pattern.rows(), pattern.column_starts(), colours), (&[0, 0, 1][..], &[0, 1, 1, 3][..], 0));
}

#[test]
fn products_and_solves_equal_dense_ones() {
    for (n, dtype, tolerance) in
        [(1, DType::F64, 1e-13), (2, DType::F32, 1e-5), (7, DType::F64, 1e-13), (60, DType::F32, 1e-5)]
    {
        assert_pairs(tolerance, || {
            let (a, dense) = scattered(n, data(&[3 * n]).cast(dtype));
            let mut pairs = vec![(a.to_dense(), dense)];
            for shape in [&[n][..], &[n, 5], &[2, n, 3]] {
                let x = data(shape).cos().cast(dtype);
                let y = if shape.len() == 3 { x.permute([0, 2, 1]) } else { x.t() };
                pairs.extend([(a.matmul(x), dense.matmul(x)), (a.rmatmul(y), y.matmul(dense))]);
                pairs.extend([(a.solve(x), dense.solve(x)), (a.t().solve(x), dense.t().solve(x))]);
            }
            pairs
        });
    }
}

#[test]
fn batches_equal_dense_ones() {
    assert_pairs(1e-13, || {
        let (a, dense) = apply::vmap(|values| scattered(6, values), data(&[4, 18]), 0);
        let (b, sides) = (data(&[6]), data(&[4, 6, 2]));
        let (one, one_dense) = scattered(6, data(&[18]));
        vec![
            (a.to_dense(), dense),
            (a.matmul(b), dense.matmul(b)),
            (a.rmatmul(b), b.matmul(dense)),
            (a.solve(b), dense.solve(b)),
            (a.solve(sides), dense.solve(sides)),
            (apply::vmap(|(a, b): (Sparse, Tensor)| a.solve(b), (a.clone(), sides), 0), dense.solve(sides)),
            (apply::vmap(|b| one.solve(b), sides, 0), one_dense.solve(sides)),
        ]
    });
}

#[test]
fn derivatives_equal_dense_ones_in_loops_and_branches() {
    fn loss(x: Tensor, is_sparse: bool) -> Tensor {
        let step = |b: Tensor| {
            let (a, dense) = scattered(4, x * b.at(0).cos());
            let solved = || if is_sparse { a.solve(b) } else { dense.solve(b) };
            cond(b.at(1).gt(0), || 9.0 * solved(), || b.cos())
        };
        repeat(3, step, x.at(..4)).sin().sum()
    }
    assert_pairs(1e-11, || {
        let [ours, theirs] = [true, false].map(|is_sparse| {
            let (f, rows) = (move |x: Tensor| loss(x, is_sparse), data(&[5, 12]));
            let batched = move |rows: Tensor| apply::vmap(f, rows, 0).sum();
            let second = |rows: Tensor| apply::vmap(grad(f), rows, 0).square().sum();
            [hessian(f)(rows.at(0)), jacfwd(f)(rows.at(0)), grad(batched)(rows), grad(second)(rows)]
        });
        ours.into_iter().zip(theirs).collect()
    });
}

#[test]
fn a_sparse_jacobian_is_an_operand() {
    let f = |x: Tensor| 4.0 * x + x.at(1..).pad([[0, 1]]).sin() * x;
    assert_pairs(1e-13, || {
        let x = data(&[9]);
        let newton = |x: Tensor| sparse_jacobian(f)(x).solve(f(x));
        let dense = |x: Tensor| jacfwd(f)(x).solve(f(x));
        vec![(newton(x), dense(x)), (sparse_jacobian(newton)(x).to_dense(), jacrev(dense)(x))]
    });
}

#[test]
fn the_pattern_of_a_solve_keeps_right_hand_sides_apart() {
    let f = |b: Tensor| scattered(3, data(&[9])).0.solve(b.reshape([3, 2]));
    let pattern = jit(sparse_jacobian(f)).outline([1.0; 6]).unwrap().pattern;
    assert_eq!(pattern.len(), 18);
    assert!(pattern.rows().iter().zip(pattern.columns()).all(|(i, j)| i % 2 == j % 2));
}

#[test]
fn a_singular_matrix_gives_nan_in_its_own_row_of_a_batch() {
    let solve = |rows: &[usize], columns: &[usize], values| {
        Sparse::from_triplets([2, 2], rows, columns, values).solve(parameter([2.0, 4.0]))
    };
    let nan = f64::NAN;
    assert_gives(|| solve(&[0, 1], &[0, 0], parameter([1.0, 2.0])), &[nan; 2]);
    assert_gives(|| solve(&[0, 0], &[0, 1], parameter([1.0, 2.0])), &[nan; 2]);
    assert_gives(|| solve(&[], &[], zeros(0)), &[nan; 2]);
    let values = [1.0, 2.0, 2.0, 4.0, 2.0, 0.0, 0.0, 8.0, nan, 0.0, 0.0, 1.0];
    let batch = || solve(&[0, 0, 1, 1], &[0, 1, 0, 1], parameter(values).reshape([3, 4]));
    assert_gives(batch, &[nan, nan, 1.0, 0.5, nan, nan]);
}

#[test]
fn kept_factors_serve_only_their_own_matrix() {
    let solve = |columns: &[usize], values: [f64; 2]| {
        Sparse::from_triplets([2, 2], &[0, 1], columns, parameter(values)).solve(parameter([2.0, 8.0]))
    };
    assert_gives(|| solve(&[0, 1], [2.0, 2.0]), &[1.0, 4.0]);
    assert_gives(|| solve(&[1, 0], [2.0, 2.0]), &[4.0, 1.0]);
    assert_gives(|| solve(&[1, 0], [2.0, 4.0]), &[2.0, 1.0]);
}

#[test]
fn matrices_may_be_empty() {
    let empty = |shape| Sparse::from_triplets(shape, &[], &[], zeros(0));
    assert_gives(|| (empty([2, 3]).matmul(data(&[3])), empty([1, 2]).t().to_dense()), &[0.0; 4]);
    assert_gives(|| (empty([2, 0]).matmul(zeros(0)), empty([0, 0]).solve(zeros(0))), &[0.0; 2]);
}

/// With 1 on the right, `-x[i - 1] + 2 x[i] - x[i + 1]` is solved by a parabola. The matrix is symmetric, so the slope
/// of its sum in the entry `(i, j)` is `-x[i] x[j]`.
#[test]
fn a_tridiagonal_system_of_100_000_unknowns() {
    let n = 100_000;
    let rows: Vec<usize> = (0..n).chain(1..n).chain(0..n - 1).collect();
    let columns: Vec<usize> = (0..n).chain(0..n - 1).chain(1..n).collect();
    assert_pairs(1e-6, || {
        let solution = |values| Sparse::from_triplets([n, n], &rows, &columns, values).solve(ones(n));
        let values = parameter(1.0) * concat([2.0 * ones(n), -ones(2 * n - 2)], 0);
        let parabola = (arange(n) + 1.0) * (n as f64 - arange(n)) / 2.0;
        let slopes = grad(|values: Tensor| solution(values).sum())(values);
        vec![(solution(values), parabola), (slopes, -parabola.at(&rows) * parabola.at(&columns))]
    });
}

/// A product of sines is an eigenvector.
#[test]
fn a_laplacian_on_a_grid() {
    let (side, n) = (50_usize, 2500_usize);
    let neighbours = |k: usize| [(k % side + 1 < side).then_some(k + 1), (k + side < n).then_some(k + side)];
    let edges =
        (0..n).flat_map(|k| neighbours(k).into_iter().flatten().flat_map(move |to| [(k, to), (to, k)]));
    let (rows, columns): (Vec<usize>, Vec<usize>) = (0..n).map(|k| (k, k)).chain(edges).unzip();
    let angle = std::f64::consts::PI / (side + 1) as f64;
    assert_pairs(1e-11, || {
        let a =
            Sparse::from_triplets([n, n], &rows, &columns, concat([4.0 * ones(n), -ones(rows.len() - n)], 0));
        let wave = ((arange(side) + 1.0) * angle).sin();
        let (mode, eigenvalue) = (wave.outer(wave).flatten(), 4.0 - 4.0 * angle.cos());
        vec![(a.matmul(mode), mode * eigenvalue), (a.solve(mode), mode / eigenvalue)]
    });
}

#[test]
fn bad_input_is_an_error_at_the_callers_line() {
    let refused = |f: &dyn Fn() -> Tensor, kind, words: &str| {
        let error = error_of(f);
        assert!(error.kind() == kind && error.message().contains(words), "{error}");
        assert_eq!(error.location().unwrap().file(), file!());
    };
    let make = |rows: &[usize], columns: &[usize]| Sparse::from_triplets([2, 3], rows, columns, ones(2));
    let a = || make(&[0, 1], &[2, 0]);
    let square = |values| Sparse::from_triplets([1, 1], &[0], &[0], values);
    refused(&|| make(&[0, 2], &[0, 0]).to_dense(), ErrorKind::Index, "triplet 1, at (2, 0), is out of range");
    refused(&|| make(&[0, 0], &[3, 0]).t().values, ErrorKind::Index, "triplet 0, at (0, 3), is out of range");
    refused(&|| make(&[0, 1], &[0]).solve(ones(2)), ErrorKind::Shape, "2 rows, 1 columns");
    refused(&|| make(&[0], &[0]).matmul(ones(3)), ErrorKind::Shape, "the values f64[2]");
    refused(&|| Sparse::from_triplets([1, usize::MAX], &[], &[], zeros(0)).values, ErrorKind::Limit, "limit");
    refused(&|| a().matmul(ones(2)), ErrorKind::Shape, "sparse f64[2, 3] by f64[2]: inner sizes");
    refused(&|| a().rmatmul(ones(3)), ErrorKind::Shape, "f64[3] by sparse f64[2, 3]: inner sizes");
    refused(&|| a().matmul(ones(())), ErrorKind::Shape, "scalar");
    refused(&|| a().matmul(ones(3).cast(DType::F32)), ErrorKind::Type, "f32[3]");
    refused(&|| a().solve(ones(2)), ErrorKind::Shape, "square");
    refused(&|| square(ones(1)).solve(ones(2)), ErrorKind::Shape, "rows on the right");
    refused(&|| square(ones(1)).solve(ones(())), ErrorKind::Shape, "rows on the right");
    refused(&|| square(ones([2, 1])).solve(ones([3, 1, 1])), ErrorKind::Shape, "do not broadcast");
    refused(&|| square(complex(ones(1), 1.0)).solve(ones(1)), ErrorKind::Type, "sparse solve");
    let replaced = || {
        let mut a = a();
        a.values = ones(3);
        a.to_dense()
    };
    refused(&replaced, ErrorKind::Shape, "2 entries cannot have the values f64[3]");
}
