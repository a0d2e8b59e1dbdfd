use gradlift_math::Isa;

use crate::Linalg::{self, Cholesky, Cofactor, Det, LogDet};
use crate::evaluate;
use crate::real::noise;

/// Orders on both sides of each change of method.
const ORDERS: [usize; 10] = [1, 2, 3, 7, 13, 17, 24, 25, 40, 150];

const SOLVE: Linalg = Linalg::Solve { transposed: false };

/// The routine on matrices with these numbers of rows.
fn call(kind: Linalg, operands: &[(&[f64], usize)]) -> Vec<f64> {
    let shapes: Vec<_> = operands.iter().map(|&(x, rows)| [rows, x.len() / rows.max(1)]).collect();
    let operands: Vec<_> = operands.iter().zip(&shapes).map(|(x, shape)| (x.0, &shape[..])).collect();
    evaluate(Isa::chosen(), kind, &operands).unwrap()
}

/// The routine on the LU factors of `a`, and on other matrices of `n` rows.
fn on_factors(kind: Linalg, n: usize, a: &[f64], others: &[&[f64]]) -> Vec<f64> {
    let lu = call(Linalg::Lu, &[(a, n)]);
    call(kind, &Vec::from_iter([(&lu[..], n + 1)].into_iter().chain(others.iter().map(|&x| (x, n)))))
}

fn lstsq(transposed: bool, m: usize, a: &[f64], b: &[f64]) -> Vec<f64> {
    let factors = call(Linalg::Orthogonal { single: false }, &[(a, m)]);
    call(
        Linalg::Lstsq { transposed },
        &[(&factors, 1), (a, m), (b, if transposed { a.len() / m } else { m })],
    )
}

/// The lower triangle of `a`, with `above` above it.
fn lower(n: usize, a: &[f64], above: f64) -> Vec<f64> {
    matrix(n, n, |i, j| if j > i { above } else { a[i * n + j] })
}

fn matrix(m: usize, n: usize, entry: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    (0..m * n).map(|i| entry(i / n, i % n)).collect()
}

fn times(m: usize, k: usize, n: usize, a: &[f64], b: &[f64]) -> Vec<f64> {
    matrix(m, n, |i, j| (0..k).map(|l| a[i * k + l] * b[l * n + j]).sum())
}

fn transposed(m: usize, n: usize, a: &[f64]) -> Vec<f64> {
    matrix(n, m, |i, j| a[j * n + i])
}

/// A well-conditioned lower triangle with a positive diagonal.
fn triangle(n: usize, seed: u64) -> Vec<f64> {
    let x = noise(n * n, seed);
    matrix(n, n, |i, j| if i == j { 2.0 + x[i] } else { f64::from(i > j) * x[i * n + j] / 4.0 })
}

#[track_caller]
fn assert_close(got: &[f64], want: &[f64]) {
    assert_eq!(got.len(), want.len());
    let scale = want.iter().fold(1.0, |largest, x| x.abs().max(largest));
    got.iter().zip(want).for_each(|(x, y)| assert!((x - y).abs() <= 1e-10 * scale, "{x} is not {y}"));
}

#[test]
fn cholesky_recovers_a_factor_from_the_lower_triangle_or_gives_nan() {
    for n in ORDERS {
        let l = triangle(n, 1);
        let mut a = lower(n, &times(n, n, n, &l, &transposed(n, n, &l)), f64::NAN);
        assert_close(&call(Cholesky, &[(&a, n)]), &l);
        a[n * n - 1] = -1.0;
        let failed = call(Cholesky, &[(&a, n)]);
        assert!((0..n * n).all(|i| if i % n > i / n { failed[i] == 0.0 } else { failed[i].is_nan() }));
    }
}

#[test]
fn choleskys_tangent_and_its_transpose_solve_their_equations() {
    for n in ORDERS {
        let (l, x) = (triangle(n, 1), lower(n, &noise(n * n, 2), 0.0));
        let symmetrised = |y: &[f64]| matrix(n, n, |i, j| y[i * n + j] + y[j * n + i]);
        let sides =
            [symmetrised(&times(n, n, n, &x, &transposed(n, n, &l))), times(n, n, n, &symmetrised(&x), &l)];
        for (transposed, s) in [false, true].into_iter().zip(sides) {
            let [l, s] = [&l, &s].map(|y| lower(n, y, f64::NAN));
            assert_close(&call(Linalg::CholeskyTangent { transposed }, &[(&l, n), (&s, n)]), &x);
        }
    }
}

#[test]
fn solves_recover_the_unknowns() {
    for (n, k) in ORDERS.into_iter().flat_map(|n| [1, 2, 5, 49].map(|k| (n, k))) {
        let (x, a, l) = (noise(n * k, 2), noise(n * n, 3), triangle(n, 4));
        for flipped in [false, true] {
            let side =
                |a: &[f64]| times(n, n, k, &if flipped { transposed(n, n, a) } else { a.to_vec() }, &x);
            assert_close(&on_factors(Linalg::Solve { transposed: flipped }, n, &a, &[&side(&a)]), &x);
            for (lower, t) in [(false, &transposed(n, n, &l)), (true, &l)] {
                let masked: Vec<_> = t.iter().map(|&t| if t == 0.0 { f64::NAN } else { t }).collect();
                let kind = Linalg::SolveTriangular { lower, transposed: flipped };
                assert_close(&call(kind, &[(&masked, n), (&side(t), n)]), &x);
            }
        }
    }
}

#[test]
fn a_zero_column_and_equal_rows_are_singular_at_every_size() {
    for n in ORDERS.into_iter().skip(1).chain([300]) {
        let a = noise(n * n, 3);
        let copied = |from: usize, to: usize, scale: f64| {
            matrix(n, n, |i, j| if i == to { scale * a[from * n + j] } else { a[i * n + j] })
        };
        let zero = matrix(n, n, |i, j| if j == n / 2 { 0.0 } else { a[i * n + j] });
        for singular in [zero, copied(0, n - 1, 1.0), copied(n / 2, n / 4, -2.0), vec![49.0; n * n]] {
            assert!(on_factors(SOLVE, n, &singular, &[&noise(n, 4)]).iter().any(|x| !x.is_finite()), "{n}");
            assert_eq!(on_factors(Det, n, &singular, &[]), [0.0]);
            assert_eq!(on_factors(LogDet, n, &singular, &[]), [f64::NEG_INFINITY]);
        }
    }
}

/// Penrose's four conditions define the pseudo-inverse.
#[test]
fn least_squares_applies_the_pseudo_inverse_at_every_rank() {
    let sizes = [(1, 1, 1), (3, 3, 3), (9, 2, 2), (2, 9, 2), (50, 30, 30), (600, 7, 7), (4, 3, 0), (3, 3, 2)];
    for (m, n, rank) in
        sizes.into_iter().chain([(40, 9, 4), (9, 40, 4), (30, 30, 29), (70, 50, 37), (37, 90, 20)])
    {
        let a = times(m, rank, n, &noise(m * rank, 5), &noise(rank * n, 6));
        let eye = |n: usize| matrix(n, n, |i, j| f64::from(i == j));
        let inverse = lstsq(false, m, &a, &eye(m));
        let (left, right) = (times(n, m, n, &inverse, &a), times(m, n, m, &a, &inverse));
        assert_close(&times(m, n, n, &a, &left), &a);
        assert_close(&times(n, n, m, &left, &inverse), &inverse);
        assert_close(&transposed(n, n, &left), &left);
        assert_close(&transposed(m, m, &right), &right);
        assert_close(&lstsq(true, m, &a, &eye(n)), &transposed(n, m, &inverse));
    }
}

#[test]
fn the_rank_depends_on_neither_scales_nor_the_number_of_rows() {
    let x = lstsq(false, 3, &[1e30, 1e-30, 1e30, 2e-30, 1e30, 3e-30], &[3.0, 5.0, 7.0]);
    assert_close(&[x[0] * 1e30, x[1] * 1e-30], &[1.0, 2.0]);
    for m in [5, 1000, 300_000] {
        // The first two columns are parallel, and share their weight of 1 as 1 to 3.
        let t = noise(m, 1);
        let a = matrix(m, 3, |i, j| [1e11, 3e11, 1e-12 * t[i]][j]);
        let x = lstsq(false, m, &a, &matrix(m, 1, |i, _| 1.0 + 2.0 * t[i]));
        assert_close(&[x[0] * 1e12, x[1] * 1e12, x[2] * 1e-12], &[1.0, 3.0, 2.0]);
    }
}

/// An intercept beside an indicator for every group, whose sums of equal terms round the worst.
#[test]
fn indicators_that_add_up_to_the_intercept_are_dependent() {
    for (m, groups) in [(60, 3), (400_000, 3), (30_000, 40)] {
        let a = matrix(m, groups + 1, |i, j| f64::from(j == groups || i % groups == j));
        let x = lstsq(false, m, &a, &matrix(m, 1, |i, _| (i % groups) as f64));
        let intercept = (groups * (groups - 1) / 2) as f64 / (groups + 1) as f64;
        assert_close(
            &x,
            &matrix(groups + 1, 1, |j, _| if j == groups { intercept } else { j as f64 - intercept }),
        );
    }
}

#[test]
fn determinants_have_their_sign_and_do_not_overflow_on_the_way() {
    for n in ORDERS {
        let l = triangle(n, 7);
        let reversed = matrix(n, n, |i, j| l[(n - 1 - i) * n + j]);
        let det: f64 = l.iter().step_by(n + 1).product();
        assert_close(&on_factors(Det, n, &reversed, &[]), &[if n / 2 % 2 == 1 { -det } else { det }]);
        let huge: Vec<_> = reversed.iter().map(|x| x * 1e200).collect();
        assert_close(&on_factors(LogDet, n, &huge, &[]), &[det.ln() + n as f64 * 1e200_f64.ln()]);
    }
    let a = matrix(4, 4, |i, j| f64::from(i == j) * [1e300, 1e300, 1e-300, 3e-300][i]);
    assert_close(&on_factors(Det, 4, &a, &[]), &[3.0]);
    assert_eq!(on_factors(Det, 0, &[], &[]), [1.0]);
}

/// The derivative of the determinant along each of `along`: the sum over every way to give each a row of its own.
fn by_rows(n: usize, a: &[f64], along: &[&[f64]], taken: usize) -> f64 {
    let Some((v, rest)) = along.split_first() else { return on_factors(Det, n, a, &[])[0] };
    let with_row = |row: usize| matrix(n, n, |i, j| if i == row { v[i * n + j] } else { a[i * n + j] });
    (0..n)
        .filter(|row| taken >> row & 1 == 0)
        .map(|row| by_rows(n, &with_row(row), rest, taken | 1 << row))
        .sum()
}

#[test]
fn cofactors_have_derivatives_of_every_order_at_every_rank() {
    for (n, rank) in [1, 2, 3, 6].into_iter().flat_map(|n| (0..=n).map(move |rank| (n, rank))) {
        // Quarters give pivots that are exactly zero, and other numbers give pivots that are rounding error.
        for grid in [4.0, 1e15] {
            let factor =
                |seed| Vec::from_iter(noise(n * rank, seed).iter().map(|x| (grid * x).round() / grid));
            let a = times(n, rank, n, &factor(8), &factor(9));
            let directions = [10, 11, 12].map(|seed| noise(n * n, seed));
            for order in 0..=3 {
                let along: Vec<&[f64]> = directions[..order].iter().map(Vec::as_slice).collect();
                let unit = |r: usize, c: usize| matrix(n, n, |i, j| f64::from((i, j) == (r, c)));
                let want = matrix(n, n, |r, c| by_rows(n, &a, &[&[&unit(r, c)[..]], &along[..]].concat(), 0));
                assert_close(&on_factors(Cofactor, n, &a, &along), &want);
            }
        }
    }
    let a = matrix(4, 4, |i, j| f64::from(i == j) * [0.0, 2.0, 3.0, 4.0][i]);
    assert_eq!(on_factors(Cofactor, 4, &a, &[]), matrix(4, 4, |i, j| if i + j == 0 { 24.0 } else { 0.0 }));
}

#[test]
fn nan_is_passed_on_and_no_input_panics() {
    for n in [3, 40] {
        let b = noise(n * n, 10);
        for special in [f64::NAN, f64::INFINITY, 0.0, -1e9, f64::MAX, 5e-324] {
            let mut one = triangle(n, 11);
            one[n + 1] = special;
            for a in [one, vec![special; n * n]] {
                let results = [
                    on_factors(SOLVE, n, &a, &[&b]),
                    on_factors(Det, n, &a, &[]),
                    on_factors(LogDet, n, &a, &[]),
                    on_factors(Cofactor, n, &a, &[]),
                    on_factors(Cofactor, n, &a, &[&b]),
                    call(Cholesky, &[(&a, n)]),
                    call(Linalg::SolveTriangular { lower: true, transposed: false }, &[(&a, n), (&b, n)]),
                    lstsq(false, n, &a, &b),
                ];
                assert!(!special.is_nan() || results.iter().all(|out| out.iter().any(|x| x.is_nan())));
            }
            // Factors that no factorisation made.
            call(SOLVE, &[(&vec![special; n * n + n], n + 1), (&b, n)]);
            let factors = vec![special; super::least_squares::factors_len(n, n)];
            call(Linalg::Lstsq { transposed: true }, &[(&factors, 1), (&b, n), (&b, n)]);
        }
    }
    assert_eq!(super::cofactor::workspace(usize::MAX / 4, 2), usize::MAX);
}

/// Matrices of full rank, of rank one and of none, and one whose columns have very different scales.
fn tall_matrices() -> impl Iterator<Item = (usize, usize, Vec<f64>)> {
    let shapes = [(1, 1), (5, 1), (3, 3), (16, 16), (17, 17), (40, 31), (33, 32), (70, 70), (700, 50)];
    shapes.into_iter().flat_map(|(m, n)| {
        let a = noise(m * n, 7);
        let scaled = matrix(m, n, |i, j| a[i * n + j] * [1e-300, 1.0, 1e300][j % 3]);
        [a, vec![1.0; m * n], vec![0.0; m * n], scaled].map(|a| (m, n, a))
    })
}

fn is_orthonormal(m: usize, n: usize, q: &[f64]) -> bool {
    let products = times(n, m, n, &transposed(m, n, q), q);
    products
        .iter()
        .enumerate()
        .all(|(k, x)| (x - f64::from(k / n == k % n)).abs() < 4.0 * m as f64 * f64::EPSILON)
}

#[test]
fn qr_gives_back_each_column_to_its_own_precision() {
    for (m, n, a) in tall_matrices() {
        let factors = call(Linalg::Qr, &[(&a, m)]);
        let (q, r) = factors.split_at(m * n);
        assert!(is_orthonormal(m, n, q), "{m} by {n}");
        assert!((0..n).all(|i| r[i * n + i] >= 0.0 && r[i * n..][..i].iter().all(|&x| x == 0.0)));
        let size = |j: usize| (0..m).map(|i| a[i * n + j].abs()).fold(0.0, f64::max);
        let product = times(m, n, n, q, r);
        assert!((0..m * n).all(|k| (product[k] - a[k]).abs() <= 1e-12 * size(k % n)), "{m} by {n}");
    }
}

#[test]
fn singular_factors_give_back_a_tall_matrix() {
    for (m, n, a) in tall_matrices() {
        let factors = call(Linalg::Svd, &[(&a, m)]);
        let (u, (s, vt)) = (&factors[..m * n], factors[m * n..].split_at(n));
        assert!(is_orthonormal(m, n, u) && is_orthonormal(n, n, vt), "{m} by {n}");
        let product = times(m, n, n, &matrix(m, n, |i, j| u[i * n + j] * s[j]), vt);
        assert!(product.iter().zip(&a).all(|(x, y)| (x - y).abs() <= 1e-13 * s[0]), "{m} by {n}");
    }
}

#[test]
fn a_long_column_that_is_nearly_dependent_keeps_its_remainder() {
    // The second column is the first and `step` times alternating signs, which are orthogonal to it.
    let (m, step) = (1 << 18, 0.5f64.powi(33));
    let a = matrix(m, 2, |i, j| 1.0 + j as f64 * step * if i % 2 == 0 { 1.0 } else { -1.0 });
    let (remainder, least) =
        (call(Linalg::Qr, &[(&a, m)])[2 * m + 3], call(Linalg::Svd, &[(&a, m)])[2 * m + 1]);
    assert!((remainder / (512.0 * step) - 1.0).abs() < 1e-5, "{remainder}");
    assert!((least * 2f64.sqrt() / (512.0 * step) - 1.0).abs() < 1e-5, "{least}");
}
