//! Rows of a `vmap` that part ways, and work that leaves a loop, against plain Rust.

use gradlift::prelude::*;
use gradlift::{ErrorKind, Result};

/// Fewer than a tile, one whole tile, and tiles with some rows left over.
const ROWS: [usize; 4] = [13, 16, 32, 101];

fn numbers(count: usize) -> Vec<f64> {
    (0..count).map(|k| ((k * 37) % 101) as f64 + 1.0).collect()
}

fn assert_close(got: &[f64], want: &[f64]) {
    assert_eq!(got.len(), want.len());
    for (got, want) in got.iter().zip(want) {
        assert!((got - want).abs() <= 1e-11 * want.abs().max(1.0), "{got} for {want}");
    }
}

#[test]
fn each_row_takes_its_own_steps_and_sides() -> Result<()> {
    let steps = |n: Tensor| {
        let step = |[n, count]: [Tensor; 2]| {
            let half = n / 2.0;
            [select(half.floor().eq(half), half, 3.0 * n + 1.0), count + 1.0]
        };
        while_loop(|[n, _]: [Tensor; 2]| n.gt(1.0), step, [n, constant(0.0)], None)[1]
    };
    let f = jit(vmap(move |n: Tensor| cond(n.gt(20.0), || steps(n), || -n)));
    for rows in ROWS {
        let plain = |&n: &f64| {
            let next = |&n: &u64| (n > 1).then_some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
            if n > 20.0 { std::iter::successors(Some(n as u64), next).count() as f64 - 1.0 } else { -n }
        };
        let starts = numbers(rows);
        assert_eq!(f.call(&starts[..])?.to_vec(), starts.iter().map(plain).collect::<Vec<_>>());
    }
    Ok(())
}

fn root(a: Tensor) -> Tensor {
    while_loop(
        move |r: Tensor| (r * r - a).abs().gt(1e-13 * a),
        move |r| (r + a / r) / 2.0,
        a + 1.0,
        Some(100),
    )
}

#[test]
fn loops_of_different_lengths_differentiate_in_lanes() -> Result<()> {
    for rows in ROWS {
        let a = numbers(rows);
        let want: Vec<f64> = a.iter().map(|a| 0.5 / a.sqrt()).collect();
        assert_close(&jit(vmap(jacfwd(root))).call(&a[..])?.to_vec(), &want);
        assert_close(&jit(vmap(grad(root))).call(&a[..])?.to_vec(), &want);
        let shared = jit(grad(|scale: Tensor, a: Tensor| vmap(|a| root(scale * a))(a).sum()));
        assert_close(&shared.call((4.0, &a[..]))?.to_vec(), &[a.iter().map(|a| a.sqrt() / 4.0).sum()]);
    }
    Ok(())
}

#[test]
fn a_row_that_is_done_raises_nothing_and_one_that_is_not_does() -> Result<()> {
    // A row that has reached the end of the table would next read past it.
    let f = jit(|starts: Tensor, table: Tensor, end: Tensor| {
        let step = |[at, sum]: [Tensor; 2]| [at + 1.0, sum + table.at(at)];
        vmap(|at| while_loop(|[at, _]: [Tensor; 2]| at.lt(end), step, [at, constant(0.0)], Some(200))[1])(
            starts,
        )
    });
    let (starts, table) = (numbers(50), vec![2.0; 101]);
    let want: Vec<f64> = starts.iter().map(|start| 2.0 * (101.0 - start)).collect();
    assert_eq!(f.call((&starts[..], &table[..], 101.0))?.to_vec(), want);
    assert_eq!(f.call((&starts[..], &table[..], 102.0)).unwrap_err().kind(), ErrorKind::Index);
    let long = vec![2.0; 300];
    assert_eq!(f.call((&starts[..], &long[..], 250.0)).unwrap_err().kind(), ErrorKind::TooManySteps);
    Ok(())
}

#[test]
fn math_that_no_carry_needs_leaves_the_loop_with_its_bits() -> Result<()> {
    let step = |s: Tensor, x: Tensor| (0.5 * s + x.sin().abs(), s.log() + x / s);
    let f = jit(move |x: Tensor| scan(step, constant(1.0), x).1);
    let (x, one) = (numbers(67), jit(step));
    let loops = f.compile(&x[..])?.loops()?;
    assert!(!loops.lines().any(|line| line.contains("= log(r") || line.contains("= sin(r")), "{loops}");
    let mut state = 1.0;
    for (x, got) in x.iter().zip(f.call(&x[..])?.to_vec()) {
        let (next, want) = one.call((state, *x))?;
        assert_eq!(got, want.item()?);
        state = next.item()?;
    }
    Ok(())
}

#[test]
fn the_rank_one_updates_of_a_reversed_loop_are_one_product() -> Result<()> {
    const N: usize = 12;
    const STEPS: usize = 20;
    let loss =
        |w: Tensor, x: Tensor| scan(|h: Tensor, x: Tensor| (0.5 * h + x.matmul(w), ()), zeros(N), x).0.sum();
    let x = Array::from_fn([STEPS, N], |k| (k % 7) as f64)?;
    let (f, w) = (jit(grad(loss)), Array::from_fn([N, N], |k| k as f64)?);
    let loops = f.compile((&w, &x))?.loops()?;
    assert!(loops.contains(&format!("matmul [{N}, {STEPS}, {N}]")), "{loops}");
    let term =
        |row: usize, step: usize| 0.5f64.powi((STEPS - 1 - step) as i32) * ((step * N + row) % 7) as f64;
    let want: Vec<f64> = (0..N * N).map(|k| (0..STEPS).map(|step| term(k / N, step)).sum()).collect();
    assert_close(&f.call((&w, &x))?.to_vec(), &want);
    Ok(())
}

#[test]
fn an_iteration_evaluates_its_residual_once_a_step_and_reads_its_rows_as_slices() -> Result<()> {
    let newton = |a: Tensor| {
        while_loop(
            |x: Tensor| (x.exp() - a).abs().gt(1e-12 * a),
            |x| x - 1.0 + a / x.exp(),
            constant(2.0),
            60,
        )
    };
    let values = Vec::from_iter((1..=203).map(f64::from));
    let kernel = jit(vmap(newton)).compile(&values)?;
    let logs = kernel.call(&values)?[0].to_vec();
    assert!(values.iter().zip(logs).all(|(a, log)| (a.ln() - log).abs() < 2e-12));
    let text = kernel.loops()?;
    let (_, inside) = text.split_once("= while").expect("there is a loop");
    assert_eq!(inside.matches("exp(").count(), 1, "{text}");
    assert!(!text.contains("+ 1*"), "{text}");
    Ok(())
}
