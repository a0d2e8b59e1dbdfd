//! Bundle adjustment: the errors of points as cameras see them, and the sparse Jacobian of those errors.

use gradlift::prelude::*;
use serde_json::{Value, json};

use crate::request::{Outcome, Request};

fn cross(a: Tensor, b: Tensor) -> Tensor {
    let ([a0, a1, a2], [b0, b1, b2]) = (a.unpack(), b.unpack());
    stack([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0], 0)
}

/// Rodrigues' formula. The side that is not selected may be NaN, and adds nothing to the derivative.
fn rotate(r: Tensor, v: Tensor) -> Tensor {
    let squared = (r * r).sum();
    let angle = squared.sqrt();
    let (axis, cos) = (r / angle, angle.cos());
    let turned = v * cos + cross(axis, v) * angle.sin() + axis * ((axis * v).sum() * (1.0 - cos));
    select(squared.ne(0.0), turned, v + cross(r, v))
}

fn reprojection_error([camera, point, weight]: [Tensor; 3], feature: Tensor) -> Tensor {
    let seen = rotate(camera.at(..3), point - camera.at(3..6));
    let p = seen.at(..2) / seen.at(2);
    let rho = (p * p).sum();
    let distortion = 1.0 + camera.at(9) * rho + camera.at(10) * rho * rho;
    weight * (camera.at(6) * distortion * p + camera.at(7..9) - feature)
}

fn weight_error(weight: Tensor) -> Tensor {
    1.0 - weight * weight
}

/// The cameras, points, weights and features, then each observation's camera and point.
type Scene = [Tensor; 6];

fn objective([cameras, points, weights, features, camera, point]: Scene) -> [Tensor; 2] {
    let observed = [cameras.at(camera), points.at(point), weights];
    [vmap(reprojection_error)(observed, features), weight_error(weights)]
}

fn indices(n: usize) -> Tensor {
    arange(n).cast(DType::I64)
}

/// The row offsets, columns and values of the Jacobian in compressed sparse row form.
fn jacobian([cameras, points, weights, features, camera, point]: Scene) -> [Tensor; 3] {
    let observed = [cameras.at(camera), points.at(point), weights];
    let [by_camera, by_point, by_weight] = vmap(jacrev(reprojection_error))(observed, features);
    let blocks = concat([by_camera, by_point, by_weight.unsqueeze(2)], 2);
    let values = concat([blocks.flatten(), vmap(grad(weight_error))(weights)], 0);

    let p = weights.size();
    let camera_columns = camera.unsqueeze(1) * 11 + indices(11);
    let point_columns = point.unsqueeze(1) * 3 + indices(3) + cameras.size();
    let weight_columns = indices(p) + cameras.size() + points.size();
    let row = concat([camera_columns, point_columns, weight_columns.unsqueeze(1)], 1);
    let columns = concat([row.unsqueeze(1).broadcast_to([p, 2, 15]).flatten(), weight_columns], 0);
    [concat([indices(2 * p) * 15, indices(p + 1) + 30 * p], 0), columns, values]
}

/// The input gives one of each thing, and how many copies to make.
fn scene(request: &Request) -> Outcome<[Array; 6]> {
    let (n, m, p) = (request.count("n")?, request.count("m")?, request.count("p")?);
    if n == 0 || m == 0 || p < 10 {
        return Err("a scene needs a camera, a point and ten observations".into());
    }
    let copies = |one: Array, count| Array::new(one.to_vec().repeat(count), [&[count], one.shape()].concat());
    let cycle = |count: usize| Array::from((0..p).map(|i| (i % count) as i64).collect::<Vec<_>>());
    let [camera, point, weight, feature] = request.arrays(["cam", "x", "w", "feat"])?;
    Ok([copies(camera, n)?, copies(point, m)?, copies(weight, p)?, copies(feature, p)?, cycle(n), cycle(m)])
}

/// The first 30 entries and the last.
fn abridged<T: Copy>(entries: &[T]) -> Vec<T> {
    [&entries[..30], &entries[entries.len() - 1..]].concat()
}

pub fn evaluate(request: &mut Request) -> Outcome<Value> {
    let (scene, p) = (scene(request)?, request.count("p")?);
    match request.function {
        "objective" => {
            let errors = request.run(scene, objective)?;
            Ok(json!({
                "reproj_error": { "elements": errors[0].as_slice::<f64>()?[..2], "repeated": p },
                "w_err": { "element": errors[1].as_slice::<f64>()?[0], "repeated": p },
            }))
        }
        "jacobian" => {
            let parts = request.run(scene, jacobian)?;
            Ok(json!({
                "rows": abridged(parts[0].as_slice::<i64>()?),
                "cols": abridged(parts[1].as_slice::<i64>()?),
                "vals": abridged(parts[2].as_slice::<f64>()?),
            }))
        }
        _ => request.unknown_function(),
    }
}
