//! A matrix is factorised once, and a small one without a call.

use gradlift::Result;
use gradlift::prelude::*;

use super::{checked, steps, wavy};

fn dominant(x: Tensor) -> Tensor {
    x / x.dim(-1) as f64 + eye(x.dim(-1))
}

fn uses_of_one_matrix(x: Tensor) -> Tensor {
    let a = dominant(x);
    a.solve(x.at(0)).square().sum() + a.logdet() + a.det() + a.inv().square().sum()
}

fn uses_of_a_factor(x: Tensor) -> Tensor {
    let l = dominant(x.matmul(x.t())).cholesky();
    l.solve_triangular(x.at(0)).square().sum() + l.t().solve_upper_triangular(x).square().sum()
}

/// The calls of routines that have a descriptor.
fn calls(kernel: &Kernel) -> Result<usize> {
    Ok(kernel.loops()?.matches(" of [[").count())
}

#[test]
fn solves_determinants_and_their_derivatives_share_one_factorisation() -> Result<()> {
    let second = |x: Tensor| value_and_grad(|x| grad(uses_of_one_matrix)(x).square().sum())(x);
    assert_eq!(steps(&checked(second, &wavy(&[30, 30])?)?, "lu")?, 1);
    let fit = value_and_grad(|a: Tensor| a.lstsq(a.at((.., 0)).exp()).square().sum());
    assert_eq!(steps(&checked(fit, &wavy(&[30, 7])?)?, "orthogonal")?, 1);
    Ok(())
}

#[test]
fn a_matrix_that_a_batch_shares_is_factorised_and_stored_once() -> Result<()> {
    let (batch, n) = (200, 40);
    let broadcast = |b: Tensor| dominant(b.at((..n, .., 0))).solve(b).square().sum();
    let mapped = |b: Tensor| vmap(|row| dominant(b.at((..n, .., 0))).solve(row))(b).square().sum();
    let b = wavy(&[batch, n, 1])?;
    for kernel in [checked(grad(broadcast), &b)?, checked(grad(mapped), &b)?] {
        let loops = kernel.loops()?;
        assert!(loops.contains("lu 1 of") && loops.contains("solve 1 of"), "{loops}");
        assert!(kernel.scratch_bytes() < 8 * 8 * batch * n, "{}", kernel.scratch_bytes());
    }
    Ok(())
}

#[test]
fn a_loop_does_not_factorise_an_invariant_matrix() -> Result<()> {
    let f = |x: Tensor| repeat(5, |v: Tensor| dominant(x).solve(v).sin(), x.at(0)).sum();
    let loops = checked(grad(f), &wavy(&[20, 20])?)?.loops()?;
    let factorisations: Vec<&str> = loops.lines().filter(|line| line.trim().starts_with("lu ")).collect();
    assert!(
        !factorisations.is_empty() && factorisations.iter().all(|line| line.starts_with("lu ")),
        "{loops}"
    );
    Ok(())
}

#[test]
fn choleskys_derivative_is_one_call_and_no_product() -> Result<()> {
    let kernel = checked(grad(|x: Tensor| dominant(x).cholesky().sin().sum()), &wavy(&[150, 150])?)?;
    assert_eq!(
        (calls(&kernel)?, steps(&kernel, "cholesky_cotangent")?, steps(&kernel, "matmul")?),
        (2, 1, 0)
    );
    Ok(())
}

#[test]
fn small_matrices_need_no_call_alone_or_in_a_batch() -> Result<()> {
    for f in [uses_of_one_matrix, uses_of_a_factor] {
        for n in [1, 2, 3, 4, 6] {
            assert_eq!(calls(&checked(value_and_grad(f), &wavy(&[n, n])?)?)?, 0, "{n}");
            assert_eq!(calls(&checked(vmap(value_and_grad(f)), &wavy(&[37, n, n])?)?)?, 0, "{n}");
        }
    }
    Ok(())
}

#[test]
fn a_batch_of_small_solves_is_one_pass() -> Result<()> {
    let kernel = checked(|a: Tensor| (a.inv().square().sum(), a.det().sum()), &wavy(&[100, 3, 3])?)?;
    assert_eq!(kernel.passes()?, 1, "{}", kernel.loops()?);
    Ok(())
}
