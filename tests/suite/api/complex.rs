//! Complex functions against mpmath, also where the plain formulas overflow or cancel.

use gradlift::prelude::*;

use crate::backends::{assert_close, assert_gives, both, eval};

/// A function, an argument, the value and the derivative.
type Case = (fn(Tensor) -> Tensor, [f64; 2], [f64; 2], [f64; 2]);

#[rustfmt::skip]
#[allow(clippy::approx_constant)]
const CASES: &[Case] = &[
    (Tensor::sqrt, [-4.0, 0.0], [0.0, 2.0], [0.0, -0.25]),
    (Tensor::sqrt, [-4.0, -0.0], [0.0, -2.0], [0.0, 0.25]),
    (Tensor::sqrt, [3e-320, 4e-320], [1.999988867151698e-160, 9.99994433575849e-161], [2.0000111329102725e159, -1.0000055664551362e159]),
    (Tensor::sqrt, [-1.5e308, 1.2e308], [4.587686079222589e153, 1.3078488580929095e154], [1.194126988926969e-155, -3.4041946025014565e-155]),
    (Tensor::sqrt, [0.0, 2.0], [1.0, 1.0], [0.25, -0.25]),
    (Tensor::sqrt, [-3.0, -4.0], [1.0, -2.0], [0.1, 0.2]),
    (Tensor::log, [1.0000000001, 1e-10], [1.000000082740371e-10, 9.999999999e-11], [0.9999999999, -9.999999998e-11]),
    (Tensor::log, [1e300, 1e300], [691.1221014884936, 0.7853981633974483], [5e-301, -5e-301]),
    (Tensor::log, [4e-300, 3e-300], [-689.1660899857796, 0.6435011087932844], [1.6e299, -1.2e299]),
    (Tensor::log, [-2.0, -1.0], [0.8047189562170501, -2.677945044588987], [-0.4, 0.2]),
    (Tensor::log, [0.0, 1.0], [0.0, 1.5707963267948966], [0.0, -1.0]),
    (Tensor::exp, [710.0, 0.8], [1.556439142231316e308, 1.6025697525437586e308], [1.556439142231316e308, 1.6025697525437586e308]),
    (Tensor::exp, [-1.0, 2.0], [-0.15309186567422628, 0.33451182923926226], [-0.15309186567422628, 0.33451182923926226]),
    (Tensor::sin, [0.7, -0.4], [0.6964459431223345, -0.31416070729921625], [0.8268497574897536, 0.2646139133561924]),
    (Tensor::cos, [0.7, -0.4], [0.8268497574897536, 0.2646139133561924], [-0.6964459431223345, 0.31416070729921625]),
    (Tensor::tan, [0.7, -0.4], [0.6537404565414446, -0.5891632952797335], [1.080263196014142, -0.7703197632672699]),
    (Tensor::tan, [1.0, 30.0], [1.5924545408982667e-26, 1.0], [-1.4575977012348647e-26, 3.1849090817965334e-26]),
    (Tensor::sinh, [0.7, -0.4], [0.6987018584507089, -0.48878583348999904], [1.1560872119680492, -0.2954064076727107]),
    (Tensor::cosh, [0.7, -0.4], [1.1560872119680492, -0.2954064076727107], [0.6987018584507089, -0.48878583348999904]),
    (Tensor::tanh, [0.7, -0.4], [0.6687378988996258, -0.2519155735713761], [0.6162510787831093, 0.3369309827404323]),
    (Tensor::tanh, [30.0, 1.0], [1.0, 1.5924545408982667e-26], [-1.4575977012348647e-26, -3.1849090817965334e-26]),
    (Tensor::recip, [3e100, 4e100], [1.2e-101, -1.6e-101], [1.12e-202, 3.84e-202]),
    (|z| 1e200 / z, [3e200, 4e200], [0.12, -0.16], [1.12e-202, 3.84e-202]),
    (|z| 1e-200 / z, [3e-200, 4e-200], [0.12, -0.16], [1.12e198, 3.84e198]),
    (|z| z.pow(0.5), [-3.0, -4.0], [1.0, -2.0], [0.1, 0.2]),
];

#[test]
fn values_and_derivatives_in_both_modes() {
    both(|options| {
        for &(f, [re, im], value, slope) in CASES {
            let results = eval(options, || {
                let (z, one) = (parameter(Complex::new(re, im)), complex(1, 0));
                (jvp(f, z, one), vjp(f, z).1(one).conj())
            })?;
            for (got, want) in results.iter().zip([value, slope, slope]) {
                let (got, size) = (got.to_vec(), want[0].abs().max(want[1].abs()));
                let close = (0..2).all(|k| (got[k] - want[k]).abs() <= 1e-14 * size);
                assert!(close, "at {re:e} + {im:e}i: got {got:?}, want {want:?}");
            }
        }
        Ok(())
    });
}

/// A function, an argument and the value.
type Parts = (fn(Tensor) -> Tensor, [f64; 2], [f64; 2]);

const INF: f64 = f64::INFINITY;

#[rustfmt::skip]
#[allow(clippy::approx_constant)]
const DOUBLE: &[Parts] = &[
    (Tensor::cosh, [710.6, 0.8], [1.4180085113617112e308, 1.4600362375236074e308]),
    (Tensor::sinh, [-710.6, 2.4], [1.5008188536635582e308, 1.374771516167087e308]),
    (Tensor::sin, [0.8, 710.6], [1.4600362375236074e308, 1.4180085113617112e308]),
    (Tensor::cos, [2.4, -710.6], [-1.5008188536635582e308, 1.374771516167087e308]),
    (Tensor::cosh, [1000.0, 1e-300], [INF, 9.850355570085236e133]),
    (Tensor::sinh, [1450.0, 5e-324], [INF, 1.3175084853168172e306]),
    (Tensor::exp, [1450.0, -5e-324], [INF, -2.6350169706336343e306]),
    (Tensor::exp, [701.0, 3e-320], [2.7569685642268427e304, 8.270813614198404e-16]),
    (Tensor::log, [0.28, 0.960000000001], [9.600586992060348e-13, 1.2870022175868487]),
    (Tensor::log, [0.6, 0.8], [2.2204460492503132e-17, 0.9272952180016123]),
    (Tensor::log, [-1.0, 1e-100], [5e-201, 3.141592653589793]),
    (Tensor::log, [1e-09, -1.0], [5e-19, -1.5707963257948967]),
    (Tensor::log, [-0.7071067811865476, 0.7071067811865475], [-1.014653635756952e-17, 2.356194490192345]),
    (Tensor::log1p, [1e-18, 2e-18], [1e-18, 2e-18]),
    (Tensor::log1p, [-0.4, 0.8], [2.2204460492503132e-17, 0.9272952180016123]),
    (Tensor::log1p, [-5e-21, 1e-10], [6.385681158839296e-37, 1e-10]),
    (Tensor::log1p, [-1.0, 1e-200], [-460.51701859880916, 1.5707963267948966]),
    (Tensor::log1p, [1e300, 1e300], [691.1221014884936, 0.7853981633974483]),
    (Tensor::expm1, [1e-18, 2e-18], [1e-18, 2e-18]),
    (Tensor::expm1, [0.0, 1e-08], [-5e-17, 1e-08]),
    (Tensor::expm1, [-3.0, 2.0], [-1.020718731002243, 0.045271253156092976]),
    (Tensor::expm1, [710.0, 0.8], [1.556439142231316e308, 1.6025697525437586e308]),
];

/// The values are those at the arguments after rounding.
#[rustfmt::skip]
const SINGLE: &[Parts] = &[
    (Tensor::cosh, [89.5, 0.8], [2.578553355059277e38, 2.6549780191072194e38]),
    (Tensor::sin, [1e-30, 150.0], [6.968547925429699e34, 6.968547903331898e64]),
    (Tensor::exp, [190.0, 1e-45], [3.2805870153846705e82, 4.597081546742474e37]),
    (Tensor::log, [0.6, 0.8], [2.3841857696993432e-08, 0.9272952060806836]),
    (Tensor::log1p, [-0.4, 0.8], [5.960464530829767e-09, 0.9272952299225411]),
];

#[test]
fn each_part_keeps_its_range_and_its_digits() {
    both(|options| {
        for &(f, [re, im], want) in DOUBLE {
            let got = eval(options, || f(parameter(Complex::new(re, im))))?;
            assert_close(&got[0].to_vec(), &want, 1e-15);
        }
        for &(f, [re, im], want) in SINGLE {
            let got = eval(options, || f(parameter(Complex::new(re as f32, im as f32))))?;
            assert_close(&got[0].to_vec(), &want.map(|part| f64::from(part as f32)), 5e-7);
        }
        Ok(())
    });
}

#[test]
fn slopes_at_the_edge_of_the_range_and_on_the_unit_circle() {
    let slopes = |f: fn(Tensor) -> Tensor, re: f64, im: f64| {
        let (z, one) = (parameter(Complex::new(re, im)), complex(1, 0));
        [jvp(f, z, one).1, vjp(f, z).1(one).conj()]
    };
    assert_gives(|| slopes(Tensor::sinh, 710.6, 0.8), &[DOUBLE[0].2; 2].concat());
    assert_gives(|| slopes(Tensor::log, 0.6, 0.8), &[0.6, -0.8, 0.6, -0.8]);
    assert_gives(|| slopes(Tensor::log1p, -0.4, 0.8), &[0.6, -0.8, 0.6, -0.8]);
    assert_gives(|| slopes(Tensor::expm1, 0.0, 1.0), &[1f64.cos(), 1f64.sin()].repeat(2));
    // The second derivative of `log` is `-1 / z^2`.
    let size = |p: Tensor| complex(p.at(0), p.at(1)).log().real();
    assert_gives(|| hessian(size)(parameter([0.6, 0.8])), &[0.28, -0.96, -0.96, -0.28]);
}

#[test]
fn zeros_and_the_ends_of_the_range() {
    let z = |re, im| parameter(Complex::<f64>::new(re, im));
    let inf = f64::INFINITY;
    assert_gives(|| z(1e308, 1e308) / z(1e308, 1e308), &[1.0, 0.0]);
    assert_gives(|| (z(1.0, 2.0) / z(inf, 1.0), z(1.0, -2.0) / z(0.0, 0.0)), &[0.0, 0.0, inf, -inf]);
    assert_gives(|| z(15e-324, 20e-324) / z(15e-324, -20e-324), &[-0.28, 0.96]);
    assert_gives(|| z(1.5e308, 1.5e308).log(), &[709.9482473405542, std::f64::consts::FRAC_PI_4]);
    assert_gives(|| (z(0.0, 0.0).sqrt(), z(0.0, 0.0).log()), &[0.0, 0.0, -inf, 0.0]);
    assert_gives(|| (z(2000.0, 0.0).exp(), 2 * z(inf, 1.0)), &[inf, 0.0, inf, 2.0]);
    assert_gives(|| z(0.0, 0.0).pow(parameter([2.5, 0.0])), &[0.0, 0.0, 1.0, 0.0]);
}

#[test]
fn an_untaken_side_adds_nothing_through_a_complex_function() {
    for function in [
        Tensor::exp,
        Tensor::expm1,
        Tensor::log,
        Tensor::log1p,
        Tensor::sqrt,
        Tensor::sin,
        Tensor::cosh,
        Tensor::tanh,
        Tensor::recip,
    ] {
        let after = |x: Tensor| select(x.gt(0), function(complex(x.sqrt(), x.log())).real(), 2 * x);
        let before = |x: Tensor| function(complex(select(x.gt(0), x, f64::NAN), f64::NAN)).real();
        assert_gives(|| [grad(after)(parameter(-1.0)), jacfwd(after)(parameter(-1.0))], &[2.0, 2.0]);
        assert_gives(|| [grad(before)(parameter(-1.0)), jacfwd(before)(parameter(-1.0))], &[0.0, 0.0]);
    }
}

#[test]
fn arrays_cross_the_boundary_in_either_precision() {
    both(|options| {
        let f = jit(grad(|z: Tensor| (z * Complex::new(0.0, 2.0)).abs().square().sum())).with(options);
        let (single, double) = ([Complex::new(3f32, 4.0); 5], Complex::new(0.0, -1.0));
        assert_eq!(f.call(single)?, Array::from([Complex::new(24f32, 32.0); 5]));
        assert_eq!(f.call(double)?, Array::from(Complex::new(0.0, -8.0)));
        Ok(())
    });
}

#[test]
fn systems_and_jacobians() {
    let a = || complex(parameter([[1.0, 2.0], [0.0, 1.0]]), parameter([[1.0, 0.0], [3.0, -1.0]]));
    let x = || complex(parameter([1.0, 3.0]), parameter([2.0, -4.0]));
    assert_gives(|| a().solve(a().matmul(x())), &[1.0, 2.0, 3.0, -4.0]);
    // The determinant is 2 - 6i.
    assert_gives(|| a().logdet(), &[0.5 * 40f64.ln()]);
    let spiral = |t: Tensor| complex(t * t, 3 * t);
    assert_gives(|| [jacfwd(spiral)(parameter(2.0)), jacrev(spiral)(parameter(2.0))], &[4.0, 3.0, 4.0, 3.0]);
    let product = |z: Tensor| z.real() * z.imag();
    assert_gives(|| [jacfwd(product)(x().at(0)), jacrev(product)(x().at(0))], &[2.0, 1.0, 2.0, 1.0]);
}

#[test]
fn the_slope_of_a_subnormal_number_s_root_does_not_overflow() {
    // At `t (1 + i)`, the derivative `1 / (2 sqrt(z))` has the angle `-π / 8`.
    let (t, angle) = (5e-324f64, std::f64::consts::FRAC_PI_8);
    let size = 0.5 / t.sqrt() / 2f64.powf(0.25);
    let root = move |x: Tensor| {
        let root = complex(x, parameter(t)).sqrt();
        stack([root.real(), root.imag()], 0)
    };
    let want = [size * angle.cos(), -size * angle.sin()];
    assert_gives(|| jacfwd(root)(parameter(t)), &want);
    assert_gives(|| jacrev(root)(parameter(t)), &want);
}
