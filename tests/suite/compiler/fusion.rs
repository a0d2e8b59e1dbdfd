//! What programs compile to, in counts of passes and bytes, and that the fused forms agree with the interpreter.

use gradlift::Result;
use gradlift::prelude::*;

use crate::backends::assert_close;

fn wavy(shape: &[usize]) -> Result<Array> {
    Array::from_fn(shape, |i| 1.5 + (0.813 * i as f64).sin() + 1e-3 * i as f64)
}

/// The kernel of `f`, once it has given the interpreter's results.
fn checked(
    f: impl Fn(Tensor) -> (Tensor, Tensor) + Send + Sync,
    x: &Array,
    tolerance: f64,
) -> Result<Kernel> {
    let compile = |backend| jit(&f).with(Options::new().backend(backend).threads(1)).compile(x);
    let kernel = compile(Backend::Jit)?;
    for (got, want) in kernel.call(x)?.iter().zip(compile(Backend::Interp)?.call(x)?) {
        assert_close(&got.to_vec(), &want.to_vec(), tolerance);
    }
    Ok(kernel)
}

fn pair_energy(r: Tensor) -> Tensor {
    ((r.unsqueeze(1) - r).square().sum_axis(-1) + 1.0).recip().powi(3).sum()
}

#[test]
fn the_loops_of_a_gradient_read_as_expected() -> Result<()> {
    let kernel = jit(value_and_grad(|x: Tensor| (x * x).sum())).compile([0.0; 100])?;
    let want = "\
nest [100]
  e0: f64 = arg0[i0]
  e1: f64 = mul(e0, e0)
  e2: f64 = 2.0
  e3: f64 = mul(e0, e2)
  arg1[0] = sum of e1
  arg2[i0] = e3
";
    assert_eq!(kernel.loops()?, want);
    Ok(())
}

#[test]
fn small_tensors_become_scalars() -> Result<()> {
    let f = |a: Tensor| (a.matmul(a).trace(), jacfwd(|a: Tensor| a.matmul(a.t()).sum_axis(0))(a).sum_axis(0));
    let kernel = checked(f, &wavy(&[3, 3])?, 1e-14)?;
    assert_eq!((kernel.passes()?, kernel.scratch_bytes()), (0, 0), "{}", kernel.loops()?);
    Ok(())
}

#[test]
fn forces_between_pairs_store_no_square_array() -> Result<()> {
    checked(value_and_grad(pair_energy), &wavy(&[67, 3])?, 1e-9)?;
    let kernel =
        jit(value_and_grad(pair_energy)).with(Options::new().threads(1)).compile(&wavy(&[2560, 3])?)?;
    assert!(kernel.scratch_bytes() < 2560 * 2560 / 8, "{} bytes", kernel.scratch_bytes());
    Ok(())
}

#[test]
fn a_product_and_its_transpose_share_a_pass_over_the_matrix() -> Result<()> {
    let data = wavy(&[3001, 12])?;
    let loss = |w: Tensor| parameter(data.clone()).matmul(0.01 * w).softplus().sum();
    let kernel = checked(value_and_grad(loss), &wavy(&[12])?, 1e-12)?;
    assert!(kernel.scratch_bytes() < 3001 * 8, "{}", kernel.loops()?);
    assert_eq!(kernel.loops()?.matches("\n  matmul").count(), 2, "both are in a band: {}", kernel.loops()?);
    Ok(())
}

#[test]
fn a_symmetric_product_is_computed_below_its_diagonal() -> Result<()> {
    let products = |kernel: &Kernel| -> Result<Vec<String>> {
        let sizes = |line: &str| Some(line.trim().strip_prefix("matmul ")?.split_once(':')?.0.to_owned());
        Ok(kernel.loops()?.lines().filter_map(sizes).collect())
    };
    let data = wavy(&[1000, 25])?;
    let loss = |w: Tensor| parameter(&data).matmul(w).softplus().sum();
    let kernel = checked(|w| (hessian(loss)(0.01 * w), w), &wavy(&[25])?, 1e-12)?;
    assert_eq!(products(&kernel)?[1..], ["[25, 1000, 16]", "[9, 1000, 9]"], "{}", kernel.loops()?);
    assert!(kernel.scratch_bytes() < 1000 * 25 * 8 / 4, "{}", kernel.loops()?);

    let kernel = checked(|x| (x.t().matmul(x), x.sum()), &wavy(&[130, 70])?, 1e-12)?;
    assert_eq!(products(&kernel)?, ["[70, 130, 24]", "[46, 130, 24]", "[22, 130, 22]"]);
    // With its columns scaled, it is not symmetric.
    let kernel = checked(|x| (x.t().matmul(x * x.at(0)), x.sum()), &wavy(&[130, 32])?, 1e-12)?;
    assert_eq!(products(&kernel)?, ["[32, 130, 32]"]);
    Ok(())
}

#[test]
fn rows_are_normalised_while_they_are_in_the_cache() -> Result<()> {
    let kernel = checked(|x| (x.softmax(1), x.logsumexp_axis(1)), &wavy(&[1001, 50])?, 1e-13)?;
    assert_eq!(kernel.passes()?, 1, "{}", kernel.loops()?);
    Ok(())
}

#[test]
fn shifted_copies_of_a_long_vector_are_not_stored() -> Result<()> {
    let smooth = |u: Tensor| u + 0.1 * (u.at(2..) * u.at(..-2)).pad([[1, 1]]);
    let drift = |u: Tensor| u * concat([ones(1), u.at(..-1)], 0);
    let kernel = checked(|u| (drift(smooth(u)), smooth(drift(u))), &wavy(&[2051])?, 0.0)?;
    assert_eq!((kernel.passes()?, kernel.scratch_bytes()), (1, 0), "{}", kernel.loops()?);
    checked(
        value_and_grad(|u: Tensor| repeat(2, |u| 0.3 * drift(smooth(u)), u).sum()),
        &wavy(&[1030])?,
        1e-12,
    )?;
    Ok(())
}

#[test]
fn long_scalar_code_is_split_into_functions() -> Result<()> {
    let chain = |x: Tensor| (0..700).fold(x.at(0), |sum, k| (sum * 0.5 + x.at(k % 50)).sin());
    let kernel = checked(value_and_grad(chain), &wavy(&[50])?, 1e-12)?;
    assert!(kernel.loops()?.matches("function").count() > 1);
    Ok(())
}

#[test]
fn threads_change_no_bit() -> Result<()> {
    let x = wavy(&[701, 3])?;
    let f = |r: Tensor| (value_and_grad(pair_energy)(r), r.flatten().outer(r.at((.., 0))).sin().sum_axis(0));
    let run = |threads| jit(f).with(Options::new().threads(threads)).compile(&x);
    assert!(run(1)?.loops()?.contains("chunk"));
    let alone = run(1)?.call(&x)?;
    for threads in [2, 5] {
        assert_eq!(run(threads)?.call(&x)?, alone);
    }
    Ok(())
}
