//! No rewrite changes a bit that plain Rust would give.

use gradlift::apply::value_and_grad;
use gradlift::prelude::*;

use super::{LENGTHS, cycled};
use crate::backends::{assert_close, assert_gives, both, eval};

const AWKWARD: [f64; 9] = [-0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 0.7, -3.0, 1e-40, 5e-324];

/// A test that each formula of `x` and `y` gives the same bits for tensors as for plain numbers.
macro_rules! same_bits {
    ($name:ident, $float:ty, |$x:ident, $y:ident| $($formula:expr),*) => {
        #[test]
        #[allow(clippy::eq_op, clippy::neg_multiply)]
        fn $name() {
            let pairs = AWKWARD.iter().flat_map(|&x| AWKWARD.map(|y| (x as $float, y as $float)));
            let (xs, ys): (Vec<$float>, Vec<$float>) = pairs.unzip();
            let names = [$(stringify!($formula)),*];
            both(|options| {
                let results = eval(options, || {
                    let ($x, $y) = (parameter(xs.clone()), parameter(ys.clone()));
                    vec![$($formula),*]
                })?;
                for (i, (&$x, &$y)) in xs.iter().zip(&ys).enumerate() {
                    for ((result, want), name) in results.iter().zip([$($formula),*]).zip(names) {
                        let got = result.as_slice::<$float>()?[i];
                        let same = got.to_bits() == want.to_bits() || (got.is_nan() && want.is_nan());
                        assert!(same, "{name} at {:?} is {got:?}, not {want:?}", ($x, $y));
                    }
                }
                Ok(())
            });
        }
    };
    (|$x:ident, $y:ident| $($formula:expr),* $(,)?) => {
        same_bits!(arithmetic_gives_rusts_bits_in_f64, f64, |$x, $y| $($formula),*);
        same_bits!(arithmetic_gives_rusts_bits_in_f32, f32, |$x, $y| $($formula),*);
    };
}

same_bits! {
    |x, y|
    x + 0.0, x + -0.0, x - 0.0, x - -0.0, 0.0 - x, -0.0 - x, x - x, x + -x,
    x * 0.0, x * -0.0, x * 1.0, x * -1.0, 0.0 / x, x / x, x / 0.0, x / -0.0, x / 4.0, x / 3.0, x / -1.0,
    -x + y, -x - y, -x + -y, -x - -y, -(x - y), -x - 0.0, -x - 2.0, -x * y, -x * -y, x / -y, 2.0 / -y,
    -x * 3.0, x * x - y * y, x * y + x, (x + 1.0) - 1.0, x * 0.5 * 2.0, (x * x).sqrt(), (-x).abs(),
    x.floor().ceil(),
}

#[test]
fn assuming_finite_values_folds_what_is_otherwise_kept() {
    let f = |x: Tensor| (x * 0.0, x - x, 1.0 / (-(x * 0.0) + 1.0));
    both(|options| {
        let results = eval(&options.clone().assume_finite(true), || f(parameter(f64::INFINITY)))?;
        assert_eq!(results.iter().flat_map(Array::to_vec).collect::<Vec<_>>(), [0.0, 0.0, 1.0]);
        Ok(())
    });
}

#[test]
fn extremes_pass_on_a_nan_from_any_position() {
    for (len, dtype) in LENGTHS.into_iter().flat_map(|len| [(len, DType::F64), (len, DType::F32)]) {
        let all = || {
            let x = select(eye(len).gt(0.0), f64::NAN, parameter(cycled(&[1.0, -2.0, 3.0], len))).cast(dtype);
            let pointwise = [x.relu(), x.maximum(0.0), x.zeros_like().minimum(x), x.clamp(0.0, 1.0)];
            ([x.max_axis(0), x.max_axis(1), x.min_axis(0), x.min_axis(1)], pointwise.map(Tensor::diag))
        };
        assert_gives(all, &vec![f64::NAN; 8 * len]);
    }
}

#[test]
fn long_f32_sums_are_accurate_along_any_axis() {
    const COUNT: usize = 100_000;
    both(|options| {
        let sums = eval(options, || {
            let x = parameter(vec![0.3f32; 2 * COUNT]);
            let slope = value_and_grad(|w: Tensor| (w * x.at(..COUNT)).sum(), parameter(1f32)).1;
            [x.reshape([COUNT, 2]).sum_axis(0).at(1), x.reshape([2, COUNT]).sum_axis(1).at(0), slope]
        })?;
        sums.iter().for_each(|sum| assert_close(&sum.to_vec(), &[f64::from(0.3f32) * COUNT as f64], 1e-6));
        Ok(())
    });
}

#[test]
fn integer_division_floors_and_wraps_whether_folded_or_not() {
    let cases = [
        (-7, 2, -4),
        (7, -2, -4),
        (-7, -2, 3),
        (-8, 2, -4),
        (i64::MIN, -1, i64::MIN),
        (i64::MIN, 3, -3074457345618258603),
    ];
    both(|options| {
        for (a, b, want) in cases {
            let quotients = || {
                [
                    constant(a) / constant(b),
                    parameter(a) / constant(b),
                    -parameter(a.wrapping_neg()) / parameter(b),
                ]
            };
            for quotient in eval(options, quotients)? {
                assert_eq!(quotient.as_slice::<i64>()?, [want], "{a} / {b}");
            }
        }
        Ok(())
    });
}

#[test]
fn empty_axes_and_loops_of_no_steps_have_derivatives() {
    let functions: [fn(Tensor) -> Tensor; 5] = [
        |x| (x.unsqueeze(1).relu() * zeros([0])).sum(),
        |x| x.at(..0).outer(x).t().matmul(x.at(..0)).sum(),
        |x| x.at(..0).prod() + x.at(parameter(Vec::<i64>::new())).sum(),
        |x| scan(|c: Tensor, row: Tensor| (c * row * x, c), x, x.at(..0)).1.sum(),
        |x| gradlift::apply::vmap(|row: Tensor| cond(row.gt(0.0), || x.dot(x), || row), x.at(..0), 0).sum(),
    ];
    for f in functions {
        let x = || parameter([1.0, 2.0]);
        assert_gives(|| (value_and_grad(f, x()).1, jvp(f, x(), x()).1), &[0.0; 3]);
    }
    assert_gives(
        || value_and_grad(|x: Tensor| repeat(0, |c: Tensor| c.sqrt() * x, x), parameter(-1.0)),
        &[-1.0, 1.0],
    );
}

/// Groups of two have a formula of their own. A third element with no weight takes the general one.
#[test]
fn the_logsumexp_of_a_pair_is_that_of_a_longer_group() {
    const INF: f64 = f64::INFINITY;
    crate::backends::both(|options| {
        let all = |x: Tensor, widen: fn(Tensor) -> Tensor| {
            let total = move |x: Tensor| widen(x).logsumexp();
            vec![total(x), widen(x).softmax(0).at(..2), grad(total)(x), hessian(total)(x)]
        };
        let longer = |x: Tensor| concat([x, constant([-INF])], 0);
        let kernel = Kernel::trace_with(options, [0.0; 2], |x: Tensor| [all(x, |x| x), all(x, longer)])?;
        for x in [
            [0.3, -1.2],
            [2.0, 2.0],
            [0.0, -40.0],
            [-800.0, 900.0],
            [-INF, 1.0],
            [-INF, -INF],
            [INF, 1.0],
            [f64::NAN, 0.0],
        ] {
            let results = kernel.call(x)?;
            // Beside an infinity or a NaN, the curvature is left open.
            let compared = if x.iter().all(|x| x.is_finite()) {
                4
            } else if x[0] == INF {
                2
            } else {
                3
            };
            (0..compared).for_each(|k| {
                crate::backends::assert_close(&results[k].to_vec(), &results[4 + k].to_vec(), 1e-14)
            });
        }
        Ok(())
    });
}
