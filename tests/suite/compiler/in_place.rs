//! Updates in place leave alone every value that is still wanted.

use gradlift::prelude::*;

use crate::backends::assert_gives;

/// Long enough to be an array, not scalars.
const LEN: usize = 50;

fn ones_at_run_time() -> Tensor {
    parameter(vec![1.0; LEN])
}

#[test]
fn an_operand_that_a_branch_gives_back_is_not_updated_in_place() {
    let f = || {
        let (x, y) = (ones_at_run_time() * 2.0, ones_at_run_time() * 3.0);
        let doubled = || repeat(2, |x| x * 2.0, x).flip(0);
        let (same, other) = cond(parameter(true), || (x, doubled()), || (y, y + y));
        (same.sum(), other.sum())
    };
    assert_gives(f, &[100.0, 400.0]);
}

#[test]
fn a_carry_that_a_step_passes_on_is_not_updated_in_place() {
    let f = || {
        let step = |x: Tensor, at: Tensor| (x, x.set(at, 11.0).sum());
        let (last, sums) = scan(step, ones_at_run_time(), parameter([0i64, 7, 9]));
        (last.sum(), sums)
    };
    assert_gives(f, &[50.0, 60.0, 60.0, 60.0]);
}

#[test]
fn a_rectified_layer_keeps_one_array_for_its_gradient() -> gradlift::Result<()> {
    const ROWS: usize = 300;
    const WIDTH: usize = 90;
    // Small whole numbers: every sum is exact, and many inputs of the rectifier are 0.
    let whole = |k: usize| ((k * k + k / 7) % 5) as f64 - 2.0;
    let (x, w, v) = (
        Array::from_fn([ROWS, 40], whole)?,
        Array::from_fn([40, WIDTH], whole)?,
        Array::from_fn([WIDTH, 50], whole)?,
    );
    let loss = |w: Tensor, x: Tensor, v: Tensor| (x.matmul(w) + 1.0).relu().matmul(v).square().sum();
    let compile = |backend| {
        jit(value_and_grad(loss)).with(Options::new().backend(backend).threads(1)).compile((&w, &x, &v))
    };
    let kernel = compile(Backend::Jit)?;
    assert_eq!(kernel.call((&w, &x, &v))?, compile(Backend::Interp)?.call((&w, &x, &v))?);
    // The layer, its cotangent, and the narrower product after it.
    assert!(
        kernel.scratch_bytes() < 8 * ROWS * (2 * WIDTH + 55),
        "{}\n{}",
        kernel.scratch_bytes(),
        kernel.loops()?
    );
    Ok(())
}

#[test]
fn a_large_operand_that_is_read_elsewhere_is_not_overwritten() {
    const SIDE: usize = 100;
    // Element (i, j) of the product is i.
    let product = || arange(SIDE).unsqueeze(1).broadcast_to([SIDE, SIDE]).matmul(parameter(1.0) * eye(SIDE));
    let corner = |x: Tensor| x.matmul(parameter(1.0) * eye(SIDE)).at((SIDE - 1, 1));
    assert_gives(|| corner(product() + 1.0), &[100.0]);
    assert_gives(|| corner(product() - product().t()), &[98.0]);
    assert_gives(|| corner(product() + product().at(1)), &[100.0]);
    assert_gives(|| corner((product() + 1.0).matmul(eye(SIDE) * parameter(2.0)) + product()), &[299.0]);
}
