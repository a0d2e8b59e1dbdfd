//! Complex matrices of low rank and of extreme size, complex signs, and holomorphic Jacobians.

use gradlift::prelude::*;
use gradlift::{ErrorKind, apply};

use crate::backends::{assert_gives, both, error_of, eval};
use crate::slopes::Mode;

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// A matrix of full rank with no structure.
fn dense(m: usize, n: usize, seed: f64) -> Tensor {
    let angles = (arange(m * n) + parameter(seed)).square().reshape([m, n]);
    complex((0.813 * angles).sin(), (0.377 * angles).cos())
}

/// Asserts that no element of any of `errors()` is larger than `allowed`.
#[track_caller]
fn assert_small(errors: impl Fn() -> Vec<Tensor>, allowed: f64) {
    both(|options| {
        let sizes = eval(options, || Vec::from_iter(errors().into_iter().map(|error| error.abs().max())))?;
        assert!(sizes.iter().all(|size| size.to_vec()[0] <= allowed), "{sizes:?}");
        Ok(())
    });
}

fn derivative(f: &dyn Fn(Tensor) -> Tensor, modes: &[Mode], x: Tensor) -> Tensor {
    match modes {
        [] => f(x),
        [Mode::Forward, inner @ ..] => apply::jacfwd(|x| derivative(f, inner, x), x),
        [Mode::Reverse, inner @ ..] => apply::jacrev(|x| derivative(f, inner, x), x),
    }
}

#[test]
fn det_has_every_derivative_at_every_rank() {
    // With a diagonal `d`, the determinant of `p (d + x) q` is `det(p q)` times the product of the `d + x`.
    let modes = [Mode::Forward, Mode::Reverse].repeat(3);
    for diagonal in [[0.0; 6], [2.0, 0.0, 0.0, 0.0, 0.0, 0.0], [2.0, 1.0, 1e-9, 1e-9, 0.0, 0.0]] {
        let errors = || {
            let (p, q, d) = (dense(6, 6, 1.0).qr().0, dense(6, 6, 2.0).qr().0, parameter(diagonal));
            let error = |x: Tensor| (p * (d + x)).matmul(q).det() / p.matmul(q).det() - (d + x).prod();
            Vec::from_iter((3..=6).map(|order| derivative(&error, &modes[6 - order..], parameter(0.0))))
        };
        assert_small(errors, 1e-11);
    }
}

#[test]
fn det_keeps_its_range_and_exact_zeros() {
    let scaled = || (complex(0.0, parameter([1e200, 1e200, 1e-200, 1e-200, 3.0])).diag()).det();
    assert_gives(scaled, &[0.0, 3.0]);
    assert_gives(|| concat([dense(3, 4, 1.0), dense(3, 4, 1.0).at(..1)], 0).det(), &[0.0; 2]);
    assert_gives(|| (dense(4, 4, 1.0) * parameter([1.0, NAN, 1.0, 1.0])).det(), &[NAN; 2]);
}

#[test]
fn factors_are_unitary_and_give_the_matrix_at_any_rank_and_scale() {
    for (m, n, rank, scale) in [
        (7, 5, 2, 1.0),
        (5, 7, 1, 1e-300),
        (6, 6, 0, 1.0),
        (40, 35, 35, 1e300),
        (3, 1, 1, 1.0),
        (1, 1, 1, 1.0),
    ] {
        let errors = || {
            let a = dense(m, rank, 1.0).matmul(dense(rank, n, 2.0)) / rank.max(1) as f64;
            let ((q, r), (u, s, vt), one) = ((a * scale).qr(), (a * scale).svd(), eye(m.min(n)));
            let (r, s) = (r * (1.0 / scale), s / scale);
            let short = if m >= n { vt.t() } else { u };
            let is_leading =
                short.abs().ge(0.99 * short.abs().max_keepdims(0)).cast(DType::I64).cumsum(0).eq(1);
            let leading = select(is_leading & short.abs().ge(0.99 * short.abs().max_keepdims(0)), short, 0);
            vec![
                q.matmul(r) - a,
                q.herm().matmul(q) - one,
                r - r.triu(),
                r.diag() - r.diag().abs(),
                (u * s).matmul(vt) - a,
                u.herm().matmul(u) - one,
                vt.matmul(vt.herm()) - one,
                s - s.abs().sort(0).flip(0),
                leading - leading.abs(),
            ]
        };
        assert_small(errors, 2e-14);
    }
}

#[test]
fn factors_have_third_derivatives() {
    // The factors of `a exp(i x) exp(x)` turn and grow as these do.
    for modes in [[Mode::Forward; 3], [Mode::Reverse; 3]] {
        let errors = || {
            let (a, grown) = (dense(4, 3, 1.0), |x: Tensor| complex(x, x).exp());
            let qr = |x: Tensor| (a * grown(x)).qr().0.sum() * (a * grown(x)).qr().1.sum();
            let svd = |x: Tensor| {
                let (u, s, vt) = (a * grown(x)).svd();
                u.sum() * s.sum() * vt.sum()
            };
            let error = |f: &dyn Fn(Tensor) -> Tensor| {
                derivative(f, &modes, parameter(0.0)) / f(parameter(0.0)) - complex(-2.0, 2.0)
            };
            vec![error(&qr), error(&svd)]
        };
        assert_small(errors, 1e-11);
    }
}

#[test]
fn a_bad_matrix_or_a_repeated_value_spoils_only_what_is_its_own() {
    let batch = || complex(0.0, parameter([-2.0, INF])).reshape([2, 1, 1]);
    assert_gives(|| (batch().svd().1, batch().qr().1.real()), &[2.0, NAN, 2.0, NAN]);
    let a = || complex(0.0, parameter([3.0, 1.0, 1.0]).diag());
    assert_gives(|| grad(|a: Tensor| a.svd().1.sum())(a()).diag().imag(), &[1.0; 3]);
    let slope = |k: usize| grad(|a: Tensor| a.svd().0.at((0, k)).real())(a()).at((0, 0)).imag().is_nan();
    assert_gives(|| [slope(0), slope(1)].map(|is_nan| is_nan.cast(DType::F64)), &[0.0, 1.0]);
}

#[test]
fn signs_are_those_of_numpy() {
    let z = || {
        complex(
            parameter([3.0, 0.0, -INF, INF, NAN, 3e-320, 1.2e308]),
            parameter([4.0, 0.0, 2.0, INF, 1.0, 0.0, -1.6e308]),
        )
    };
    assert_gives(|| z().sign().real(), &[0.6, 0.0, -1.0, NAN, NAN, 1.0, 0.6]);
    assert_gives(|| z().sign().imag(), &[0.8, 0.0, 0.0, NAN, NAN, 0.0, -0.8]);
    // The gradient of `x / |z|` is `(y^2, -x y) / |z|^3`.
    let slope = |x: f64, y: f64| grad(|z: Tensor| z.sign().real())(complex(parameter(x), y));
    assert_gives(|| [slope(1.0, 1e-10), slope(0.0, 0.0)], &[1e-20, -1e-10, 0.0, 0.0]);
}

#[test]
fn the_jacobian_of_a_holomorphic_function_is_its_derivative() {
    let (f, z) = (|z: Tensor| z * z.at(0), || complex(parameter([1.0, 3.0]), parameter([2.0, 4.0])));
    let want = [2.0, 4.0, 0.0, 0.0, 3.0, 4.0, 1.0, 2.0];
    assert_gives(|| [apply::jacfwd(f, z()), apply::jacrev(f, z())], &want.repeat(2));
    assert_gives(|| apply::hessian(|z: Tensor| z.powi(3), z().at(0)), &[6.0, 12.0]);
    // Rounding in a factorisation does not count against it.
    let errors = || {
        let (a, b) = (dense(5, 5, 1.0), dense(5, 1, 2.0).flatten());
        vec![
            apply::jacfwd(|b| a.solve(b), b) - a.inv(),
            apply::jacrev(Tensor::det, a) / a.det() - a.inv().t(),
        ]
    };
    assert_small(errors, 1e-13);
}

#[test]
fn another_complex_function_has_none() {
    let z = || complex(parameter([1.0, 3.0]), 2.0);
    let refusals = [
        error_of(|| apply::jacfwd(Tensor::conj, z())),
        error_of(|| apply::jacrev(|z: Tensor| z + 1e-9 * z.conj(), z())),
        error_of(|| apply::jacfwd(|z: Tensor| stack([1e20 * z.at(0), z.at(1).sign()], 0), z())),
        error_of(|| apply::hessian(|z: Tensor| complex(z.imag().square(), 0.0), z())),
    ];
    for error in refusals {
        assert!(error.kind() == ErrorKind::Value && error.to_string().contains("not holomorphic"), "{error}");
    }
}
