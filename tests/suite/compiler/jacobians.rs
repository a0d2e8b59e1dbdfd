//! Dense Jacobians of small functions do only the work that their seeds leave.

use gradlift::prelude::*;
use gradlift::{Backend, Result};

use super::widths::lanes;

fn cross(a: Tensor, b: Tensor) -> Tensor {
    let ([a0, a1, a2], [b0, b1, b2]) = (a.unpack(), b.unpack());
    stack([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0], 0)
}

/// Six turns of a vector, each by three of the 18 inputs. It has no sum whose order is open.
fn turns(x: Tensor) -> Tensor {
    (0..6).fold(constant([1.0, 2.0, 3.0]), |v, k| {
        let axis = x.at(3 * k..3 * k + 3);
        cross(axis, cross(axis, v)) / 3.0 - cross(v, axis) - v
    })
}

fn numbers(shape: &[usize]) -> Result<Array> {
    Array::from_fn(shape, |k| (1.7 * k as f64 + 1.0).sin())
}

fn interpreted() -> Options {
    Options::new().backend(Backend::Interp)
}

fn products(listing: &str) -> usize {
    listing.matches("= mul").count()
}

#[test]
fn seeds_share_vectors_and_every_bit_stays() -> Result<()> {
    let x = numbers(&[18])?;
    assert_eq!(jit(jacfwd(turns)).call(&x)?, jit(jacfwd(turns)).with(interpreted()).call(&x)?);
    let kernel = jit(jacfwd(turns)).compile(&x)?;
    let (scalars, packed) = (products(&kernel.loops()?), products(&kernel.vector_loops()?));
    assert!(lanes() == 2 || (1..scalars / 2).contains(&packed), "{packed} of {scalars}");
    Ok(())
}

#[test]
fn a_batch_of_jacobians_does_the_products_of_one_in_lanes() -> Result<()> {
    let mixed = |x: Tensor| constant([[1.0, 0.5, 0.0], [0.0, 2.0, 0.25], [0.5, 0.0, 3.0]]).matmul(turns(x));
    let (x, batch) = (numbers(&[101, 18])?, || jit(vmap(jacfwd(mixed))));
    let one = products(&jit(jacfwd(mixed)).compile(&numbers(&[18])?)?.loops()?);
    let listing = batch().compile(&x)?.loops()?;
    assert!(products(&listing) <= one + one / 4 && !listing.contains("matmul"), "{one}\n{listing}");
    assert!(listing.lines().filter(|line| line.contains("nest")).all(|line| line.ends_with("nest [101]")));
    let (got, want) = (batch().call(&x)?.to_vec(), batch().with(interpreted()).call(&x)?.to_vec());
    assert!(got.iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-12));
    Ok(())
}

#[test]
fn seeds_fold_inside_a_loop_as_they_do_outside() -> Result<()> {
    let f = |x: Tensor| stack(Vec::from_iter((0..11).map(|i| 0.3 * x.at(i) * x.at(i + 1))), 0);
    let outside = products(&jit(jacfwd(f)).compile(&numbers(&[12])?)?.loops()?);
    let rows = |xs: Tensor| scan(|c: Tensor, x: Tensor| (x, jacfwd(f)(x + c)), zeros(12), xs).1;
    let xs = numbers(&[3, 12])?;
    let inside = products(&jit(rows).compile(&xs)?.loops()?);
    // Two more find the step's row of the input and of the result.
    assert_eq!((outside, inside), (12, 14));
    assert_eq!(jit(rows).call(&xs)?, jit(rows).with(interpreted()).call(&xs)?);
    Ok(())
}
