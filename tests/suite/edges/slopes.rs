//! A derivative is accurate wherever it is representable.

use gradlift::apply::{hessian, value_and_grad};
use gradlift::prelude::*;

use super::assert_derivative;
use crate::backends::assert_gives;

/// A name, a function, a type, some points, and the first and second derivatives there.
type Tail = (&'static str, fn(Tensor) -> Tensor, DType, &'static [f64], [&'static [f64]; 2]);

/// The derivatives are mpmath's.
#[rustfmt::skip]
#[allow(clippy::approx_constant)]
const TAILS: &[Tail] = &[
    ("sigmoid", Tensor::sigmoid, DType::F64, &[50.0, -700.0, 1e-20],
        [&[1.9287498479639178e-22, 9.85967654375977e-305, 0.25], &[-1.9287498479639178e-22, 9.85967654375977e-305, -1.25e-21]]),
    ("sigmoid", Tensor::sigmoid, DType::F32, &[50.0, -50.0, 1e-20],
        [&[1.9287498e-22, 1.9287498e-22, 0.25], &[-1.9287498e-22, 1.9287498e-22, -1.25e-21]]),
    ("tanh", Tensor::tanh, DType::F64, &[25.0, -300.0, 1e-20],
        [&[7.714999391855671e-22, 1.0601586212017243e-260, 1.0], &[-1.5429998783711343e-21, 2.1203172424034486e-260, -2e-20]]),
    ("tanh", Tensor::tanh, DType::F32, &[-25.0, 1e-20],
        [&[7.7149994e-22, 1.0], &[1.5429999e-21, -2e-20]]),
    ("softplus", Tensor::softplus, DType::F64, &[700.0, -700.0],
        [&[1.0, 9.85967654375977e-305], &[9.85967654375977e-305, 9.85967654375977e-305]]),
    ("softplus", Tensor::softplus, DType::F32, &[80.0, -80.0],
        [&[1.0, 1.8048514e-35], &[1.8048514e-35, 1.8048514e-35]]),
    ("expm1", Tensor::expm1, DType::F64, &[-700.0, 1e-20],
        [&[9.85967654375977e-305, 1.0], &[9.85967654375977e-305, 1.0]]),
    ("expm1", Tensor::expm1, DType::F32, &[-50.0, 1e-20],
        [&[1.9287498e-22, 1.0], &[1.9287498e-22, 1.0]]),
    ("log1p", Tensor::log1p, DType::F64, &[1e150, -0.9999999999990905],
        [&[1e-150, 1099511627776.0], &[-1e-300, -1.2089258196146292e24]]),
    ("log1p", Tensor::log1p, DType::F32, &[1e-20, 1.152921504606847e18],
        [&[1.0, 8.6736174e-19], &[-1.0, -7.5231638e-37]]),
    ("erf", Tensor::erf, DType::F64, &[-20.0, 1e-20],
        [&[2.1610374743867984e-174, 1.1283791670955126], &[8.644149897547193e-173, -2.256758334191025e-20]]),
    ("erf", Tensor::erf, DType::F32, &[6.0, 1e-20],
        [&[2.6173012e-16, 1.1283792], &[-3.1407615e-15, -2.2567583e-20]]),
    ("erfc", Tensor::erfc, DType::F64, &[-6.0, 20.0],
        [&[-2.617301239249265e-16, -2.1610374743867984e-174], &[-3.1407614870991178e-15, 8.644149897547193e-173]]),
    ("erfc", Tensor::erfc, DType::F32, &[-6.0, 8.0],
        [&[-2.6173012e-16, -1.8097068e-28], &[-3.1407615e-15, 2.8955309e-27]]),
    ("asinh", Tensor::asinh, DType::F64, &[-1e150, 1e-20],
        [&[1e-150, 1.0], &[1e-300, -1e-20]]),
    ("asinh", Tensor::asinh, DType::F32, &[1.152921504606847e18, 1e-20],
        [&[8.6736174e-19, 1.0], &[-7.5231638e-37, -1e-20]]),
    ("acosh", Tensor::acosh, DType::F64, &[1e150, 1.0000000000009095],
        [&[1e-150, 741455.2001892966], &[-1e-300, -4.0761930704174214e17]]),
    ("acosh", Tensor::acosh, DType::F32, &[1.152921504606847e18, 1.0000009536743164],
        [&[8.6736174e-19, 724.07717], &[-7.5231638e-37, -379625150.0]]),
    ("asin", Tensor::asin, DType::F64, &[0.9999999999990905, 1e-20],
        [&[741455.2001896339, 1.0], &[4.0761930704155674e17, 1e-20]]),
    ("asin", Tensor::asin, DType::F32, &[0.9999990463256836, 1e-20],
        [&[724.07752, 1.0], &[379624970.0, 1e-20]]),
    ("acos", Tensor::acos, DType::F64, &[-0.9999999999990905, 1e-20],
        [&[-741455.2001896339, -1.0], &[4.0761930704155674e17, -1e-20]]),
    ("acos", Tensor::acos, DType::F32, &[-0.9999990463256836, 1e-20],
        [&[-724.07752, -1.0], &[379624970.0, -1e-20]]),
    ("atanh", Tensor::atanh, DType::F64, &[0.9999999999990905, 1e-20],
        [&[549755813888.25, 1.0], &[6.044629098073146e23, 2e-20]]),
    ("atanh", Tensor::atanh, DType::F32, &[0.9999990463256836, 1e-20],
        [&[524288.25, 1.0], &[549755810000.0, 2e-20]]),
    ("atan", Tensor::atan, DType::F64, &[1e70, 1e-20],
        [&[9.999999999999999e-141, 1.0], &[-1.9999999999999994e-210, -2e-20]]),
    ("atan", Tensor::atan, DType::F32, &[1073741824.0, 1e-20],
        [&[8.6736174e-19, 1.0], &[-1.6155871e-27, -2e-20]]),
    ("1 / x", |x| 1.0 / x, DType::F64, &[1e100, -1e-100],
        [&[-1e-200, -1e200], &[2e-300, -1.9999999999999998e300]]),
    ("1 / x", |x| 1.0 / x, DType::F32, &[1099511627776.0, -9.094947017729282e-13],
        [&[-8.2718061e-25, -1.2089258e24], &[1.5046328e-36, -2.658456e36]]),
    ("logaddexp", |x| x.logaddexp(0.0), DType::F64, &[-700.0, 700.0, 0.5],
        [&[9.85967654375977e-305, 1.0, 0.6224593312018546], &[9.85967654375977e-305, 9.85967654375977e-305, 0.2350037122015945]]),
    ("logaddexp", |x| x.logaddexp(0.0), DType::F32, &[-80.0, 80.0, 0.5],
        [&[1.8048514e-35, 1.0, 0.62245933], &[1.8048514e-35, 1.8048514e-35, 0.23500371]]),
    ("lgamma", Tensor::lgamma, DType::F64, &[-9.25, 1e-20, 10000000000.0],
        [&[5.419297444276517, -1e20, 23.025850929890456], &[19.636734280660725, 1.0000000000000002e40, 1.00000000005e-10]]),
    ("lgamma", Tensor::lgamma, DType::F32, &[-9.25, 1024.0],
        [&[5.4192974, 6.9309834], &[19.636734, 0.00097703949]]),
];

#[test]
fn rules_do_not_cancel_in_the_tails() {
    for &(label, f, dtype, points, [first, second]) in TAILS {
        assert_derivative(label, &f, 1, points, first, &[dtype]);
        assert_derivative(label, &f, 2, points, second, &[dtype]);
    }
}

#[test]
fn rules_do_not_overflow_on_the_way() {
    for (dtype, huge) in [(DType::F64, 2f64.powi(700)), (DType::F32, 2f64.powi(100))] {
        for scale in [huge, huge.recip()] {
            let check = |label, f: &dyn Fn(Tensor, Tensor) -> Tensor, slope: f64| {
                let of_one = |x: Tensor| f(x, x.full_like(4.0 * scale));
                assert_derivative(label, &of_one, 1, &[3.0 * scale], &[slope], &[dtype]);
            };
            check("divisor", &|x, c| c / x, -4.0 / 9.0 / scale);
            check("both", &|x, c| x / (x + c), 4.0 / 49.0 / scale);
            check("hypot", &|x, c| x.hypot(c), 0.6);
            check("atan2, first", &|x, c| x.atan2(c), 4.0 / 25.0 / scale);
            check("atan2, second", &|x, c| c.atan2(x), -4.0 / 25.0 / scale);
            check("complex abs", &|x, c| complex(x, c).abs(), 0.6);
            check("logaddexp", &|x, _| x.logaddexp(x.stop_gradient()), 0.5);
            check("logsumexp", &|x, _| stack([x, x.stop_gradient()], 0).logsumexp_axis(0), 0.5);
        }
        assert_derivative("asinh", &Tensor::asinh, 1, &[huge, -huge], &[huge.recip()], &[dtype]);
    }
}

#[test]
fn powers_have_their_slopes_at_a_zero_base_and_a_zero_exponent() {
    let polynomial = |x: Tensor| x.pow(parameter([0.0, 1.0, 2.0, 3.0])).sum();
    assert_gives(
        || (value_and_grad(polynomial, parameter(0.0)), hessian(polynomial, parameter(0.0))),
        &[1.0, 1.0, 2.0],
    );
    // The mixed derivative of x^y at y = 0 is 1 / x, in either order.
    let log = std::f64::consts::LN_2;
    assert_gives(
        || hessian(|p: Tensor| p.at(0).pow(p.at(1)), parameter([2.0, 0.0])),
        &[0.0, 0.5, 0.5, log * log],
    );
    let flat = |x: Tensor| x.pow(parameter([0.0; 4])).sum();
    assert_gives(|| value_and_grad(flat, parameter([0.0, 1e-320, f64::INFINITY, f64::NAN])).1, &[0.0; 4]);
}

#[test]
fn products_and_determinants_have_their_slopes_at_zeros() {
    for len in super::LENGTHS {
        let (mut factors, mut want) = (vec![-1.0; len], vec![0.0; len]);
        (factors[len / 2], want[len / 2]) = (0.0, 1.0);
        assert_gives(|| value_and_grad(Tensor::prod, parameter(factors.clone())).1, &want);
        assert_gives(|| jvp(Tensor::prod, parameter(factors.clone()), ones([len])).1, &[1.0]);
    }
    assert_gives(
        || value_and_grad(Tensor::det, parameter([[1.0, 2.0], [2.0, 4.0]])).1,
        &[4.0, -2.0, -2.0, 1.0],
    );
    assert_gives(|| jvp(Tensor::det, parameter([0.0, 2.0, 3.0, 4.0, 5.0]).diag(), ones([5, 5])).1, &[120.0]);
}

#[test]
fn a_factorisation_takes_no_slope_from_the_triangle_that_it_does_not_read() {
    let a = || parameter([[4.0, f64::NAN], [2.0, 5.0]]);
    assert_gives(|| value_and_grad(|a: Tensor| a.cholesky().sum(), a()).1, &[0.1875, 0.0, 0.25, 0.25]);
    assert_gives(|| jvp(|a: Tensor| a.cholesky().sum(), a(), a()).1, &[2.5]);
    assert_gives(|| jvp(|a: Tensor| a.solve_triangular(constant([4.0, 7.0])), a(), a()).1, &[-1.0, -1.0]);
}

#[test]
fn nested_derivatives_are_not_confused() {
    for reverse in [false, true] {
        let inner = |f: &dyn Fn(Tensor) -> Tensor, at| super::derivative(f, &[reverse], at);
        let captured = |x: Tensor| x * inner(&|y| x * y + x, x.ones_like());
        assert_derivative("captured", &captured, 1, &[3.0], &[6.0], &[DType::F64]);
        let same_value = |x: Tensor| x * inner(&|y| x + y, x);
        assert_derivative("the same value", &same_value, 1, &[3.0], &[1.0], &[DType::F64]);
        let in_a_loop = |x: Tensor| repeat(2, |c: Tensor| inner(&|y| c * x * y, c), x);
        assert_derivative("in a loop", &in_a_loop, 1, &[3.0], &[27.0], &[DType::F64]);
    }
}

#[test]
fn a_cast_passes_slopes_between_floats_only() {
    let through = |dtype| move |x: Tensor| x.cast(dtype).cast(DType::F64) * x;
    assert_derivative("f32", &through(DType::F32), 1, &[2.5], &[5.0], &[DType::F64]);
    assert_derivative("i64", &through(DType::I64), 1, &[2.5], &[2.0], &[DType::F64]);
}
