//! One kernel for any number of rows.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use gradlift::prelude::*;
use gradlift::{Cancel, ErrorKind, Result, RowMap, RowSum, View};

use crate::backends::{assert_close, both};

/// Each side of the height of every tile.
const COUNTS: [usize; 14] = [0, 1, 31, 32, 33, 63, 64, 97, 511, 1000, 1024, 2047, 4096, 4097];
const W: [f64; 2] = [0.7, -0.3];

fn data(count: usize) -> (Vec<f64>, Vec<f64>) {
    ((0..2 * count).map(|k| 1.5 + (k as f64).sin()).collect(), (0..count).map(|k| (k % 3) as f64).collect())
}

/// It is NaN at a row of zeros, so nothing may be padded with those.
fn term((w, b): (Tensor, Tensor), (x, y): (Tensor, Tensor)) -> Tensor {
    ((w * x.log()).sum() + b - y).square()
}

/// The sum of [`term`] with `b = 2`, and its gradient.
fn by_formula(x: &[f64], y: &[f64]) -> Vec<f64> {
    x.chunks(2).zip(y).fold(vec![0.0; 4], |sums, (x, y)| {
        let error = W[0] * x[0].ln() + W[1] * x[1].ln() + 2.0 - y;
        let terms = [error * error, 2.0 * error * x[0].ln(), 2.0 * error * x[1].ln(), 2.0 * error];
        sums.iter().zip(terms).map(|(sum, term)| sum + term).collect()
    })
}

fn squares(options: &Options) -> Result<RowSum> {
    RowSum::new(options, (W, 0.0), (W, 0.0), term)
}

#[test]
fn a_sum_and_its_gradient_are_right_at_every_count_without_tracing_again() {
    both(|options| {
        let traces = AtomicUsize::new(0);
        let sum = RowSum::new(options, (W, 0.0), (W, 0.0), |p, row| {
            traces.fetch_add(1, Relaxed);
            term(p, row)
        })?;
        let before = traces.load(Relaxed);
        for count in COUNTS {
            let (x, y) = data(count);
            let total = sum.call((W, 2.0), (&x, &y))?;
            assert_close(&[&[total.value()], total.gradient()].concat(), &by_formula(&x, &y), 1e-11);
            assert_eq!(total.rows(), count as u64);
        }
        assert_eq!(traces.load(Relaxed), before);
        Ok(())
    });
}

#[test]
fn a_map_gives_a_row_for_each_row_and_writes_nothing_beyond() {
    both(|options| {
        let f = |scale: Tensor, (x, at): (Tensor, Tensor)| (scale * x, x.at(at).gt(1.5));
        let map = RowMap::new(options, 0.0, (W, 0_i64), f)?;
        for count in COUNTS {
            let (x, at) = (data(count).0, Vec::from_iter((0..count as i64).map(|k| k % 2)));
            let (mut scaled, mut large) = (vec![-1.0; 2 * count + 64], vec![false; count]);
            map.run(3.0, (&x, &at), (&mut scaled[..2 * count], &mut large))?;
            assert_eq!(scaled, Vec::from_iter(x.iter().map(|x| 3.0 * x).chain([-1.0; 64])));
            assert_eq!(large, Vec::from_iter((0..count).map(|k| x[2 * k + k % 2] > 1.5)));
            let results = map.call(3.0, (Array::new(x, [count, 2])?, &at))?;
            assert_eq!((results[0].shape(), results[1].as_slice()?), (&[count, 2][..], &large[..]));
        }
        Ok(())
    });
}

#[test]
fn threads_change_no_bit_and_pieces_only_the_rounding() -> Result<()> {
    let (x, y) = data(100_003);
    let on = |threads| squares(&Options::new().threads(threads))?.call((W, 2.0), (&x, &y));
    assert_eq!([on(2)?, on(3)?], [on(1)?, on(1)?]);

    let sum = squares(&Options::new())?;
    let mut total = sum.zero();
    x.chunks(2 * 777).zip(y.chunks(777)).try_for_each(|piece| sum.add(&mut total, (W, 2.0), piece))?;
    assert_close(&[&[total.value()], total.gradient()].concat(), &by_formula(&x, &y), 1e-11);
    assert_eq!(total.rows(), 100_003);

    let double =
        |threads| RowMap::new(&Options::new().threads(threads), (), 0.0, |(), x: Tensor| x + x)?.call((), &y);
    assert_eq!(double(3)?[0].to_vec(), Vec::from_iter(y.iter().map(|y| y + y)));
    Ok(())
}

#[test]
fn single_and_complex_parameters_are_summed_as_doubles() -> Result<()> {
    let f = |(a, z): (Tensor, Tensor), x: Tensor| (a * x).cast(DType::F64) + (z * z).real();
    let parameters = (2f32, Complex::new(1.0, 3.0));
    let total = RowSum::new(&Options::new(), parameters, 0f32, f)?.call(parameters, vec![0.5f32; 100])?;
    assert_eq!((total.value(), total.gradient()), (100.0 - 800.0, &[50.0, 200.0, -600.0][..]));
    Ok(())
}

#[test]
fn a_fault_names_its_rows_and_leaves_the_total_as_it_was() -> Result<()> {
    let line = line!() + 1;
    let pick = |table: Tensor, at: Tensor| table.at(at);
    let mut at = vec![1_i64; 50_000];
    (at[5000], at[40_000]) = (7, 9);
    for threads in 1..=3 {
        let sum = RowSum::new(&Options::new().threads(threads), W, 0_i64, pick)?;
        let mut total = sum.call(W, [0_i64])?;
        let error = sum.add(&mut total, W, &at).unwrap_err();
        assert_eq!(
            error.message(),
            "index 7 is out of range for an axis of extent 2, among the rows 4096..8192"
        );
        assert_eq!(
            (error.kind(), error.location().map(|place| place.line())),
            (ErrorKind::Index, Some(line))
        );
        assert_eq!(total, sum.call(W, [0_i64])?);
    }
    Ok(())
}

#[test]
fn buffers_that_do_not_fit_are_refused() -> Result<()> {
    let (sum, (x, y), options) = (squares(&Options::new())?, data(3), &Options::new());
    let map = RowMap::new(options, 0.0, W, |a: Tensor, x: Tensor| a * x)?;
    let other = RowSum::new(options, 0.0, 0.0, |a: Tensor, x: Tensor| a * x)?;
    let cancel = Cancel::new();
    let stopped = squares(&Options::new().cancel(&cancel))?;
    cancel.cancel();
    for (outcome, message) in [
        (sum.call((W, 2.0), (&x, &y[..2])).map(drop), "has 2 rows, but those before it have 3"),
        (sum.call((W, 2.0), (&x[..5], &y)).map(drop), "should have rows of f64[2], but is f64[5]"),
        (
            sum.call((W, 2.0), (View::new(&x, &[2, 3]), &y)).map(drop),
            "should have rows of f64[2], but is f64[2, 3]",
        ),
        (sum.call((W, 2.0), (View::new(&x, &[9, 2]), &y)).map(drop), "should have rows of f64[2]"),
        (sum.call((W, 2.0), (&x, [1_i64; 3])).map(drop), "but is i64[3]"),
        (sum.call((W, 2.0), &x).map(drop), "have 2 tensors, but 1 buffers"),
        (sum.call((&x, 2.0), (&x, &y)).map(drop), "parameter 0 should be f64[2]"),
        (sum.add(&mut other.zero(), (W, 2.0), (&x, &y)), "the total has 1 slopes"),
        (map.run(1.0, &x, &mut [0.0; 4]), "there are 3 rows, but the results have room for 2"),
        (
            RowSum::new(options, 0.0, W, |a: Tensor, x: Tensor| a * x).map(drop),
            "must be a scalar, not f64[2]",
        ),
        (RowSum::new(options, 0.0, (), |a: Tensor, ()| a).map(drop), "at least one tensor"),
        (stopped.call((W, 2.0), (&x, &y)).map(drop), "cancelled"),
    ] {
        let error = outcome.unwrap_err();
        assert!(error.message().contains(message) && error.location().unwrap().file() == file!(), "{error}");
    }
    Ok(())
}
