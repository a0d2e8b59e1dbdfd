//! Innermost loops against plain Rust, bit for bit, at lengths that reach scalars, both vector widths and tails.

use gradlift::prelude::*;
use gradlift::{Element, Result};

const LENGTHS: [usize; 5] = [3, 11, 67, 256, 1003];
const FLOATS: [f64; 11] = [1.5, -0.0, f64::NAN, -2.5, 0.0, f64::INFINITY, 3e-310, 1e30, -7.25, 2.0, 1.5];
const INTEGERS: [i64; 9] = [0, -1, i64::MAX, 7, i64::MIN, (1 << 53) + 1, -(1 << 32), 1 << 31, 7];

/// Two columns that meet in every pairing of the values.
fn columns<T: Copy>(values: &[T], len: usize) -> [Vec<T>; 2] {
    let column = |index: fn(usize, usize) -> usize| {
        (0..len).map(|i| values[index(i, values.len()) % values.len()]).collect()
    };
    [column(|i, _| i), column(|i, n| i + i / n)]
}

fn check<T: Element + Copy>(
    values: &[T],
    traced: impl Fn(Tensor, Tensor) -> Tensor + Send + Sync,
    plain: impl Fn(T, T) -> f64,
) -> Result<()> {
    let f = jit(traced);
    for len in LENGTHS {
        let [a, b] = columns(values, len);
        for (i, got) in f.call((&a[..], &b[..]))?.to_vec().into_iter().enumerate() {
            let want = plain(a[i], b[i]);
            assert!(
                got.to_bits() == want.to_bits() || got.is_nan() && want.is_nan(),
                "{i} of {len}: {got} for {want}"
            );
        }
    }
    Ok(())
}

#[test]
fn double_precision_arithmetic() -> Result<()> {
    check(&FLOATS, |a, b| (a * b - b) / (a + b) * 2.0, |a, b| (a * b - b) / (a + b) * 2.0)?;
    check(
        &FLOATS,
        |a, b| -a.abs().sqrt() + b.floor() * b.ceil(),
        |a, b| -a.abs().sqrt() + b.floor() * b.ceil(),
    )?;
    let greater = |a: f64, b: f64| if a.is_nan() || a > b { a } else { b };
    check(&FLOATS, |a, b| a.maximum(b) + 1.0, |a, b| greater(a, b) + 1.0)?;
    check(&FLOATS, |a, b| a.minimum(b) + 1.0, |a, b| -greater(-a, -b) + 1.0)?;
    let choose = |a: f64, b: f64| if a < b || a != 2.0 && b <= 0.0 { a } else { b };
    check(&FLOATS, |a, b| select(a.lt(b) | a.ne(2.0) & b.le(0.0), a, b), choose)
}

#[test]
fn both_precisions_in_one_loop() -> Result<()> {
    let narrow = |x: Tensor| x.cast(DType::F32);
    let traced =
        |a: Tensor, b: Tensor| select(a.lt(b) ^ narrow(b).eq(0.0), narrow(a) * narrow(b), narrow(a + b));
    let plain = |a: f64, b: f64| {
        f64::from(if (a < b) ^ (b as f32 == 0.0) { a as f32 * b as f32 } else { (a + b) as f32 })
    };
    check(&FLOATS, traced, plain)?;
    let traced = |a: Tensor, b: Tensor| select(narrow(a).lt(narrow(b)), narrow(a).cast(DType::F64), b);
    check(&FLOATS, traced, |a, b| if (a as f32) < b as f32 { f64::from(a as f32) } else { b })
}

#[test]
fn integers() -> Result<()> {
    check(&INTEGERS, |a, b| (a - b).cast(DType::F64), |a, b| a.wrapping_sub(b) as f64)?;
    check(
        &INTEGERS,
        |a, b| (a.maximum(-b) ^ a.minimum(b)).cast(DType::F64),
        |a, b| (a.max(b.wrapping_neg()) ^ a.min(b)) as f64,
    )?;
    check(
        &INTEGERS,
        |a, b| select(a.le(b) & a.ne(7), a * b, a.abs()),
        |a, b| (if a <= b && a != 7 { a.wrapping_mul(b) } else { a.wrapping_abs() }) as f64,
    )
}

#[test]
fn a_loop_with_more_values_than_registers() -> Result<()> {
    fn weave<
        T: Copy + std::ops::Add<Output = T> + std::ops::Mul<Output = T> + std::ops::Mul<f64, Output = T>,
    >(
        a: T,
        b: T,
    ) -> T {
        let terms: Vec<T> = (0..40).map(|k| a * (0.3 + f64::from(k)) + b).collect();
        terms.iter().zip(terms.iter().rev()).fold(b, |sum, (&x, &y)| sum + x * y)
    }
    check(&FLOATS, weave, weave)
}

#[test]
fn reductions_along_each_axis_of_whole_numbers_are_exact() -> Result<()> {
    for (rows, columns) in [(9, 67), (300, 9), (37, 1003)] {
        let at = |i: usize, j: usize| ((i * 31 + j * 17) % 101) as f64 - 50.0;
        let x = Array::from_fn([rows, columns], |k| at(k / columns, k % columns))?;
        for dtype in [DType::F32, DType::F64, DType::I64] {
            let f = jit(move |x: Tensor| {
                let x = x.cast(dtype);
                [(x * x).sum_axis(0), (-x).sum_axis(1), x.max_axis(1), x.min_axis(0)]
            });
            let [squares, sums, maxima, minima] = f.call(&x)?.map(|leaf| leaf.to_vec());
            for j in 0..columns {
                assert_eq!(squares[j], (0..rows).map(|i| at(i, j).powi(2)).sum::<f64>());
                assert_eq!(minima[j], (0..rows).map(|i| at(i, j)).fold(f64::MAX, f64::min));
            }
            for i in 0..rows {
                assert_eq!(sums[i], (0..columns).map(|j| -at(i, j)).sum::<f64>());
                assert_eq!(maxima[i], (0..columns).map(|j| at(i, j)).fold(f64::MIN, f64::max));
            }
        }
    }
    Ok(())
}
