//! Complex functions against mpmath, also where the plain formulas overflow or cancel.

use gradlift::prelude::*;

use crate::backends::{assert_gives, both, eval};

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

#[test]
fn zeros_and_the_ends_of_the_range() {
    let z = |re, im| parameter(Complex::<f64>::new(re, im));
    let inf = f64::INFINITY;
    assert_gives(|| z(1e308, 1e308) / z(1e308, 1e308), &[1.0, 0.0]);
    assert_gives(|| (z(1.0, 2.0) / z(inf, 1.0), z(1.0, -2.0) / z(0.0, 0.0)), &[0.0, 0.0, inf, -inf]);
    assert_gives(|| z(1.5e308, 1.5e308).log(), &[709.9482473405542, std::f64::consts::FRAC_PI_4]);
    assert_gives(|| (z(0.0, 0.0).sqrt(), z(0.0, 0.0).log()), &[0.0, 0.0, -inf, 0.0]);
    assert_gives(|| (z(2000.0, 0.0).exp(), 2 * z(inf, 1.0)), &[inf, 0.0, inf, 2.0]);
    assert_gives(|| z(0.0, 0.0).pow(parameter([2.5, 0.0])), &[0.0, 0.0, 1.0, 0.0]);
}

#[test]
fn an_untaken_side_adds_nothing_through_a_complex_function() {
    for function in [Tensor::exp, Tensor::log, Tensor::sqrt, Tensor::tanh, Tensor::recip] {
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
