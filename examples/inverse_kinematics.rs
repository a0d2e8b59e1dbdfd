//! Inverse kinematics: the joint angles with which an arm of three links holds a pen along a curve.
//!
//! `cargo run --release --example inverse_kinematics`

mod picture;

use std::error::Error;
use std::f64::consts::TAU;

use gradlift::prelude::*;

const LINKS: [f64; 3] = [1.0, 0.8, 0.3];
const POINTS: usize = 97;

/// The x and the y of the end of each link.
fn joints(angles: Tensor) -> [Tensor; 2] {
    let headings = angles.cumsum(-1);
    [headings.cos(), headings.sin()].map(|part| (LINKS * part).cumsum(-1))
}

/// The pen's x, y and heading.
fn pose(angles: Tensor) -> Tensor {
    let [x, y] = joints(angles);
    stack([x.at(-1), y.at(-1), angles.sum()], 0)
}

/// The angles for a pose, by Newton's method with short steps. A pose out of reach is an error.
fn reach(target: Tensor) -> Tensor {
    let step = |angles: Tensor| {
        let change = jacfwd(pose)(angles).solve(target - pose(angles));
        angles + change / (2.0 * change.norm()).maximum(1.0)
    };
    let elbow_up = constant([1.0, -1.5, -0.5]);
    while_loop(|angles| !(pose(angles) - target).norm().lt(1e-12), step, elbow_up, 100)
}

/// Poses along a figure of eight.
fn targets() -> Tensor {
    let t = linspace(0.0, TAU, POINTS);
    stack([1.2 + 0.45 * t.sin(), 0.1 + 0.2 * (2.0 * t).sin(), -1.2 + 0.3 * t.sin()], 1)
}

fn main() -> Result<(), Box<dyn Error>> {
    let solve = jit(|| {
        let angles = vmap(reach)(targets());
        let from_the_base = joints(angles).map(|part| part.pad([[0, 0], [1, 0]]));
        (angles.at(0), (vmap(pose)(angles) - targets()).abs().max(), from_the_base)
    });
    let (first, error, [x, y]) = solve.call(())?;
    println!("{POINTS} poses, each within {:.1e}; the first has the angles {first:.4}", error.item()?);

    let (x, y) = (x.to_vec(), y.to_vec());
    let arms = x.chunks(4).zip(y.chunks(4)).step_by(8).map(|(x, y)| ("", x.to_vec(), y.to_vec()));
    let tips = |all: &[f64]| all.chunks(4).map(|arm| arm[3]).collect();
    let lines: Vec<_> = arms.chain([("the pen's path", tips(&x), tips(&y))]).collect();
    Ok(picture::draw("inverse_kinematics.svg", "An arm that draws a figure of eight", true, &lines)?)
}

#[test]
fn agrees_with_the_law_of_cosines() {
    let (poses, angles) = jit(|| (targets(), vmap(reach)(targets()))).call(()).unwrap();
    let [a, b, pen] = LINKS;
    for (pose, ours) in poses.to_vec().chunks(3).zip(angles.to_vec().chunks(3)) {
        let (x, y) = (pose[0] - pen * pose[2].cos(), pose[1] - pen * pose[2].sin());
        let elbow = -((x * x + y * y - a * a - b * b) / (2.0 * a * b)).acos();
        let shoulder = y.atan2(x) - (b * elbow.sin()).atan2(a + b * elbow.cos());
        let right = [shoulder, elbow, pose[2] - shoulder - elbow];
        assert!(
            ours.iter().zip(right).all(|(ours, right)| (ours - right).abs() < 1e-10),
            "{ours:?}, {right:?}"
        );
    }
    assert_eq!(jit(reach).call([3.0, 0.0, 0.0]).unwrap_err().kind(), gradlift::ErrorKind::TooManySteps);
}
