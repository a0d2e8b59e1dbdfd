use super::*;
use crate::real::noise;

/// Orders on both sides of [`DIRECT_ORDER`].
const ORDERS: [usize; 8] = [1, 2, 3, 7, 24, 25, 40, 70];

/// Calls the entry point that kernels use, on a batch of two equal problems, and checks it against the safe one.
fn call(kind: Linalg, m: usize, n: usize, k: usize, a: &[f64], b: &[f64]) -> Vec<f64> {
    let len = Sizes::new(kind, m, n, k).out;
    let (a2, b2, mut out) = (a.repeat(2), b.repeat(2), vec![7.0; 2 * len]);
    let mut memory = MemBuffer::new(StackReq::new_aligned::<u8>(kind.workspace(false, m, n, k), 64));
    let (a2, b2, workspace) = (a2.as_ptr().cast(), b2.as_ptr().cast(), memory.as_mut_ptr().cast());
    let (tag, result) = (kind as usize, out.as_mut_ptr().cast());
    // SAFETY: each buffer holds two problems.
    unsafe {
        factor(&Factor { kind: tag, single: 0, batch: 2, m, n, k, a: a2, b: b2, out: result, workspace })
    };
    let mut safe = vec![8.0; len];
    factor_f64(kind, m, n, k, a, b, &mut safe);
    assert_eq!(format!("{out:?}"), format!("{:?}", safe.repeat(2)));
    safe
}

fn unary(kind: Linalg, n: usize, a: &[f64]) -> Vec<f64> {
    call(kind, n, n, 0, a, &[])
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
        let full = times(n, n, n, &l, &transposed(n, n, &l));
        let mut a = matrix(n, n, |i, j| if j > i { f64::NAN } else { full[i * n + j] });
        assert_close(&unary(Linalg::Cholesky, n, &a), &l);
        a[n * n - 1] = -1.0;
        let failed = unary(Linalg::Cholesky, n, &a);
        assert!((0..n * n).all(|i| if i % n > i / n { failed[i] == 0.0 } else { failed[i].is_nan() }));
    }
}

#[test]
fn solves_recover_the_unknowns() {
    for (n, k) in ORDERS.into_iter().flat_map(|n| [(n, 1), (n, 5)]) {
        let (x, a, l) = (noise(n * k, 2), noise(n * n, 3), triangle(n, 4));
        assert_close(&call(Linalg::Solve, n, n, k, &a, &times(n, n, k, &a, &x)), &x);
        for (kind, t) in [(Linalg::SolveUpper, transposed(n, n, &l)), (Linalg::SolveLower, l)] {
            let masked: Vec<_> = t.iter().map(|&t| if t == 0.0 { f64::NAN } else { t }).collect();
            assert_close(&call(kind, n, n, k, &masked, &times(n, n, k, &t, &x)), &x);
        }
        let singular = matrix(n, n, |i, j| if j == n / 2 { 0.0 } else { a[i * n + j] });
        assert!(call(Linalg::Solve, n, n, k, &singular, &x).iter().any(|x| !x.is_finite()));
        assert_eq!(unary(Linalg::Det, n, &singular), [0.0]);
        assert_eq!(unary(Linalg::LogDet, n, &singular), [f64::NEG_INFINITY]);
    }
}

#[test]
fn least_squares_leaves_a_residual_orthogonal_to_the_columns() {
    for (m, n, k) in [(1, 1, 1), (3, 3, 2), (9, 2, 1), (50, 30, 3), (200, 70, 1)] {
        let (a, b) = (noise(m * n, 5), noise(m * k, 6));
        let fitted = times(m, n, k, &a, &call(Linalg::Lstsq, m, n, k, &a, &b));
        let at = transposed(m, n, &a);
        assert_close(&times(n, m, k, &at, &fitted), &times(n, m, k, &at, &b));
    }
    // Columns of very different scale are not dependent.
    let x = call(Linalg::Lstsq, 3, 2, 1, &[1e30, 1e-30, 1e30, 2e-30, 1e30, 3e-30], &[3.0, 5.0, 7.0]);
    assert_close(&[x[0] * 1e30, x[1] * 1e-30], &[1.0, 2.0]);
    assert!(call(Linalg::Lstsq, 3, 2, 1, &[1.0; 6], &[1.0; 3]).iter().all(|x| x.is_nan()));
}

#[test]
fn determinants_have_their_sign_and_do_not_overflow_on_the_way() {
    for n in ORDERS {
        let l = triangle(n, 7);
        let reversed = matrix(n, n, |i, j| l[(n - 1 - i) * n + j]);
        let det: f64 = l.iter().step_by(n + 1).product();
        assert_close(&unary(Linalg::Det, n, &reversed), &[if n / 2 % 2 == 1 { -det } else { det }]);
        let huge: Vec<_> = reversed.iter().map(|x| x * 1e200).collect();
        assert_close(&unary(Linalg::LogDet, n, &huge), &[det.ln() + n as f64 * 1e200_f64.ln()]);
    }
    let a = matrix(4, 4, |i, j| f64::from(i == j) * [1e300, 1e300, 1e-300, 3e-300][i]);
    assert_close(&unary(Linalg::Det, 4, &a), &[3.0]);
}

#[test]
fn cofactors_are_signed_minors_at_every_rank() {
    for (n, rank) in [1, 2, 3, 6].into_iter().flat_map(|n| (0..=n).map(move |rank| (n, rank))) {
        let quarters =
            |seed| noise(n * rank, seed).iter().map(|x| (4.0 * x).round() / 4.0).collect::<Vec<_>>();
        let a = times(n, rank, n, &quarters(8), &quarters(9));
        let want = matrix(n, n, |r, c| {
            let minor =
                matrix(n - 1, n - 1, |i, j| a[(i + usize::from(i >= r)) * n + j + usize::from(j >= c)]);
            unary(Linalg::Det, n - 1, &minor)[0] * if (r + c) % 2 == 1 { -1.0 } else { 1.0 }
        });
        assert_close(&unary(Linalg::Cofactor, n, &a), &want);
    }
    let a = matrix(4, 4, |i, j| f64::from(i == j) * [0.0, 2.0, 3.0, 4.0][i]);
    assert_eq!(unary(Linalg::Cofactor, 4, &a), matrix(4, 4, |i, j| if i + j == 0 { 24.0 } else { 0.0 }));
}

#[test]
fn nan_is_passed_on_and_no_input_panics() {
    for (kind, n) in Linalg::ALL.into_iter().flat_map(|kind| [(kind, 3), (kind, 40)]) {
        let b = noise(Sizes::new(kind, n, n, 2).k * n, 10);
        for special in [f64::NAN, f64::INFINITY, 0.0, f64::MAX, 5e-324] {
            call(kind, n, n, 2, &vec![special; n * n], &b);
            let mut a = triangle(n, 11);
            a[n + 1] = special;
            let out = call(kind, n, n, 2, &a, &b);
            assert!(!special.is_nan() || out.iter().any(|x| x.is_nan()), "{kind:?}");
        }
        call(kind, n, n, 0, &triangle(n, 12), &[]);
        let empty = call(kind, 0, 0, 2, &[], &[]);
        assert_eq!(
            empty.first().copied(),
            [(Linalg::Det, 1.0), (Linalg::LogDet, 0.0)].iter().find(|x| x.0 == kind).map(|x| x.1)
        );
        assert_eq!(kind.workspace(false, usize::MAX / 2, usize::MAX / 2, 1), usize::MAX);
    }
}

#[test]
fn single_precision_rounds_the_double_result() {
    let (a, b, mut x) = ([1f32, 2.0, 3.0, 4.0], [5f32, 6.0], [0f32; 2]);
    let kind = Linalg::Solve;
    let mut memory = MemBuffer::new(StackReq::new_aligned::<u8>(kind.workspace(true, 2, 2, 1), 64));
    let (a, b, out, workspace) =
        (a.as_ptr().cast(), b.as_ptr().cast(), x.as_mut_ptr().cast(), memory.as_mut_ptr().cast());
    // SAFETY: the buffers have the sizes given.
    unsafe {
        factor(&Factor { kind: kind as usize, single: 1, batch: 1, m: 2, n: 2, k: 1, a, b, out, workspace })
    };
    assert_eq!(x, [-4.0, 4.5]);
}
