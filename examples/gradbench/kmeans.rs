//! The cost of a clustering, and Newton's step on it.

use gradlift::prelude::*;
use serde_json::Value;

use crate::request::{Outcome, Request};

fn cost(centroids: Tensor, points: Tensor) -> Tensor {
    // |p - c|² = |p|² + |c|² - 2 p·c, and the first term does not change which centroid is nearest.
    let nearest = (2.0 * points.matmul(centroids.t()) - centroids.square().sum_axis(1)).argmax_axis(1);
    (points - centroids.at(nearest)).square().sum()
}

/// The Hessian is diagonal, so its product with ones is that diagonal.
fn direction(centroids: Tensor, points: Tensor) -> Tensor {
    let (slope, curvature) = jvp(|c: Tensor| grad(cost)(c, points), centroids, centroids.ones_like());
    slope / curvature
}

pub fn evaluate(request: &mut Request) -> Outcome<Value> {
    let inputs = request.arrays(["centroids", "points"])?;
    match request.function {
        "cost" => request.answer(inputs, |[centroids, points]| cost(centroids, points)),
        "dir" => request.answer(inputs, |[centroids, points]| direction(centroids, points)),
        _ => request.unknown_function(),
    }
}
