//! Independent work on threads: where it is found, and that threads change neither bits nor errors.

use std::time::Duration;

use gradlift::prelude::*;
use gradlift::{Cancel, Error, ErrorKind, Result};

use crate::backends::assert_close;

const STEPS: usize = 20_000;

/// A long simulation whose result depends on all three parameters.
fn swing(p: Tensor, start: f64) -> Tensor {
    let step =
        |(q, v): (Tensor, Tensor)| (q + 1e-3 * v, v - 1e-3 * (p.at(0) * q.sin() + p.at(1) * v - p.at(2)));
    repeat(STEPS, step, (constant(start), constant(0.0))).0
}

fn on_threads(threads: usize, f: impl Fn(Tensor) -> Vec<Tensor>, x: &Array) -> Result<Kernel> {
    Kernel::trace_with(&Options::new().threads(threads), x, f)
}

fn count(kernel: &Kernel, line: &str) -> Result<usize> {
    Ok(kernel.loops()?.lines().filter(|own| own.trim() == line).count())
}

/// The results, which are the same on one, two and three threads, however often it runs.
fn results(f: impl Fn(Tensor) -> Vec<Tensor>, x: &Array) -> Result<Vec<Array>> {
    let first = on_threads(1, &f, x)?.call(x);
    for threads in [2, 3, 2, 3] {
        assert!(on_threads(threads, &f, x)?.call(x) == first, "on {threads} threads");
    }
    first
}

#[test]
fn two_simulations_fork_in_the_value_and_in_the_reverse_sweep() -> Result<()> {
    let p = Array::from([1.5, 0.1, 0.2]);
    let both = |p: Tensor| value_and_grad(|p: Tensor| swing(p, 1.0) * swing(p, 2.0))(p).leaves();
    let kernel = on_threads(2, both, &p)?;
    assert_eq!((count(&kernel, "fork")?, count(&kernel, "beside")?), (2, 2), "{}", kernel.loops()?);

    let alone = |start| jit(value_and_grad(|p: Tensor| swing(p, start))).call(&p);
    let ((a, da), (b, db)) = (alone(1.0)?, alone(2.0)?);
    let (a, b) = (a.item()?, b.item()?);
    let want = Vec::from_iter(da.iter().zip(db.iter()).map(|(da, db)| da * b + a * db));
    assert_close(&results(both, &p)?[1].to_vec(), &want, 1e-11);
    Ok(())
}

#[test]
fn so_do_two_that_share_an_array_of_parameters() -> Result<()> {
    let relax =
        |w: Tensor, start: f64| repeat(300, |u: Tensor| (u * w + 0.1).tanh(), full([500], start)).sum();
    let both = |w: Tensor| value_and_grad(|w: Tensor| relax(w, 0.5) * relax(w, -2.0))(w).leaves();
    let w = Array::from_fn([500], |k| 0.9 + k as f64 / 1e4)?;
    let kernel = on_threads(2, both, &w)?;
    assert_eq!(count(&kernel, "fork")?, 2, "{}", kernel.loops()?);
    let reference = Kernel::trace_with(&Options::new().backend(Backend::Interp), &w, both)?.call(&w)?;
    assert_close(&results(both, &w)?[1].to_vec(), &reference[1].to_vec(), 1e-11);
    Ok(())
}

#[test]
fn nothing_forks_that_is_short_or_dependent_or_unused() -> Result<()> {
    let p = Array::from([1.5, 0.1, 0.2]);
    let short = |p: Tensor| vec![repeat(50, Tensor::sin, p.at(0)), repeat(50, Tensor::cos, p.at(1))];
    let dependent = |p: Tensor| vec![swing(p * swing(p, 1.0), 2.0)];
    let unused = |p: Tensor| vec![[swing(p, 1.0), swing(p, 2.0)][0]];
    for f in [short, dependent, unused] {
        assert_eq!(count(&on_threads(2, f, &p)?, "fork")?, 0);
    }
    assert_eq!(on_threads(2, unused, &p)?.loops()?.matches(" = loop ").count(), 1);
    Ok(())
}

/// Counts up to `limit`, which fails beyond `max_steps`.
fn climb(limit: Tensor, max_steps: usize) -> Tensor {
    while_loop(
        |c: Tensor| c.lt(limit),
        |c| c + 1 + 1e-9 * (c.sin() + c.cos().tan() + c.log1p()),
        constant(0.0),
        max_steps,
    )
}

#[test]
fn the_first_fault_in_the_program_counts_though_a_later_one_comes_sooner() -> Result<()> {
    let both = |x: Tensor| vec![climb(x.at(0), 200_000), climb(x.at(1), 2000)];
    let x = Array::from([1e9, 1e9]);
    assert_eq!(count(&on_threads(2, both, &x)?, "fork")?, 1);
    assert!(results(both, &x).unwrap_err().message().ends_with("max_steps = 200000"));
    assert!(results(both, &Array::from([1e5, 1e9])).unwrap_err().message().ends_with("max_steps = 2000"));
    Ok(())
}

#[test]
fn a_fault_stops_the_tasks_after_it() -> Result<()> {
    let both = |x: Tensor| vec![climb(x.at(0), 200_000), climb(x.at(1), 1 << 50)];
    let x = Array::from([1e9, f64::INFINITY]);
    assert_eq!(count(&on_threads(2, both, &x)?, "fork")?, 1);
    assert_eq!(results(both, &x).unwrap_err().kind(), ErrorKind::TooManySteps);
    Ok(())
}

fn cancelled(f: impl Fn(Tensor) -> Vec<Tensor>, x: &Array) -> Result<Error> {
    let cancel = Cancel::new();
    let kernel = Kernel::trace_with(&Options::new().threads(3).cancel(&cancel), x, f)?;
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(50));
        cancel.cancel();
    });
    Ok(kernel.call(x).unwrap_err())
}

#[test]
fn cancelling_stops_every_task() -> Result<()> {
    let endless = Array::from([f64::INFINITY; 500]);
    let three = |x: Tensor| Vec::from_iter((0..3).map(|k| climb(x.at(k), 1 << 50)));
    let rows = |x: Tensor| vec![vmap(|limit| climb(limit, 1 << 50))(x)];
    assert_eq!(count(&on_threads(2, three, &endless)?, "beside")?, 2);
    assert_eq!(
        [cancelled(three, &endless)?.kind(), cancelled(rows, &endless)?.kind()],
        [ErrorKind::Cancelled; 2]
    );
    Ok(())
}

#[test]
fn the_rows_of_a_batch_of_loops_are_shared_out() -> Result<()> {
    let halvings = |x: Tensor| {
        while_loop(|(c, _): (Tensor, Tensor)| c.gt(1), |(c, n)| (c / 2, n + 1), (x, constant(0.0)), 40).1
    };
    let batch = |x: Tensor| vec![vmap(halvings)(x)];
    let mut x = Array::from_fn([20_001], |k| (k * k) as f64)?;
    let loops = on_threads(2, batch, &x)?.loops()?;
    assert!(loops.contains("in chunks of"), "{loops}");
    assert_eq!(results(batch, &x)?[0].to_vec(), Vec::from_iter(x.iter().map(|x| x.log2().ceil().max(0.0))));

    for row in [19_000, 7000] {
        x.as_mut_slice::<f64>()?[row] = 1e300;
        let error = results(batch, &x).unwrap_err();
        assert!(error.message().ends_with(&format!("in row {row} of the vmap")), "{error}");
    }
    Ok(())
}

#[test]
fn so_are_rows_that_take_the_same_steps() -> Result<()> {
    let decay = |x: Tensor| {
        scan(
            |(y, t): (Tensor, Tensor), rate: Tensor| ((y * (-rate * x).exp(), t + 1), y),
            (x, constant(0.0)),
            parameter(vec![0.01; 400]),
        )
    };
    let batch = |x: Tensor| vmap(decay)(x).leaves();
    let x = Array::from_fn([1001], |k| k as f64 / 1000.0)?;
    let loops = on_threads(2, batch, &x)?.loops()?;
    assert!(loops.contains("band 1001") && loops.contains("\n  r") && loops.contains("chunk"), "{loops}");
    let results = results(batch, &x)?;
    let after = |steps: usize, x: f64| x * (-0.01 * x * steps as f64).exp();
    assert_close(&results[0].to_vec(), &Vec::from_iter(x.iter().map(|x| after(400, x))), 1e-12);
    assert_eq!(results[1].to_vec(), [400.0; 1001]);
    assert_close(
        &results[2].to_vec(),
        &Vec::from_iter(x.iter().flat_map(|x| (0..400).map(move |k| after(k, x)))),
        1e-12,
    );
    Ok(())
}

#[test]
fn large_factorisations_have_the_same_bits_on_threads() -> Result<()> {
    const N: usize = 700;
    let a = Array::from_fn([N, N], |k| 0.9f64.powi((k / N).abs_diff(k % N) as i32))?;
    let factors = results(|a| vec![a.cholesky(), a.inv()], &a)?;
    // The matrix is the covariance of an autoregression, whose innovations have the variance 1 - 0.9^2.
    let (l, inverse) = (factors[0].to_vec(), factors[1].to_vec());
    let want = [0.19f64.sqrt(), 0.19f64.sqrt() * 0.9f64.powi(99), 1.0 / 0.19, -0.9 / 0.19];
    assert_close(&[l[N * N - 1], l[N * N - 100], inverse[N * N - 1], inverse[N * N - 2]], &want, 1e-9);
    Ok(())
}
