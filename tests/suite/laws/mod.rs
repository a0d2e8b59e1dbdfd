//! The nine laws of the manual's page on semantics, over seeded random shapes, values and programs.

mod catalogue;
mod chance;
mod derivatives;
mod movement;
mod structure;
mod transforms;

use gradlift::prelude::*;

use crate::backends::{both, eval};

/// A function of a matrix.
type Function<'a> = &'a dyn Fn(Tensor) -> Tensor;

/// The gradient of a scalar function, which need not be `Send`.
fn gradient(f: impl FnOnce(Tensor) -> Tensor, x: Tensor) -> Tensor {
    gradlift::apply::value_and_grad(f, x).1
}

/// Asserts that `got` has the shape of `want`, and its finite numbers to `tolerance` of the largest.
#[track_caller]
fn assert_agree(label: &str, got: &Array, want: &Array, tolerance: f64) {
    assert_eq!(got.shape(), want.shape(), "{label}");
    let (got, want) = (got.to_vec(), want.to_vec());
    let scale = want.iter().fold(1.0, |largest: f64, x| largest.max(x.abs()));
    let close = got.iter().zip(&want).all(|(got, want)| (got - want).abs() <= tolerance * scale);
    assert!(close && scale.is_finite(), "{label}: got {got:?}, want {want:?}");
}

/// Asserts, on both back ends, that the two tensors of each pair agree.
#[track_caller]
fn assert_pairs(label: &str, tolerance: f64, pairs: impl Fn() -> Vec<(Tensor, Tensor)>) {
    println!("{label}");
    both(|options| {
        for (k, pair) in eval(options, &pairs)?.chunks(2).enumerate() {
            assert_agree(&format!("{label}, pair {k}"), &pair[0], &pair[1], tolerance);
        }
        Ok(())
    });
}
