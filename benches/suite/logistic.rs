//! A logistic regression as a function of one row, on generated data.

use gradlift::prelude::*;

pub const FEATURES: usize = 16;
pub const WEIGHTS: [f64; FEATURES] = [0.1; FEATURES];

pub fn loss(weights: Tensor, (x, y): (Tensor, Tensor)) -> Tensor {
    let z = x.matmul(weights);
    z.softplus() - y * z
}

/// Fills the features and the outcomes with the rows from `first` on.
pub fn generate(first: usize, x: &mut [f64], y: &mut [f64]) {
    let noise =
        |k: usize| f64::from(((k as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as i32) / 2f64.powi(31);
    x.iter_mut().zip(first * FEATURES..).for_each(|(x, k)| *x = noise(k));
    y.iter_mut().zip(first..).for_each(|(y, k)| *y = f64::from(k % 3 == 0));
}

/// So many rows from `first` on.
pub fn rows(first: usize, count: usize) -> gradlift::Result<Vec<Array>> {
    let (mut x, mut y) = (vec![0.0; count * FEATURES], vec![0.0; count]);
    generate(first, &mut x, &mut y);
    Ok(vec![Array::new(x, [count, FEATURES])?, Array::new(y, [count])?])
}
