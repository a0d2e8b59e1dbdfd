//! Optimal control by multiple shooting: fly a quadrotor from one hover to another, with Ipopt and sparse derivatives.
//!
//! `cargo run --release --example quadrotor --features ipopt`

mod picture;

use std::error::Error;

use gradlift::interop::{Ipopt, Solution};
use gradlift::prelude::*;

const INTERVALS: usize = 50;
/// The seconds of one interval.
const DT: f64 = 0.05;
const MASS: f64 = 1.2;
const GRAVITY: f64 = 9.81;
/// Each rotor's thrust in a hover, and its greatest, in newtons.
const HOVER: f64 = MASS * GRAVITY / 4.0;
const MOST_THRUST: f64 = 4.0;
const GOAL: [f64; 3] = [4.0, 2.0, 1.0];

/// A state is the position, the velocity, the roll, pitch and yaw, and the body's rates.
fn rates(state: Tensor, thrusts: Tensor) -> Tensor {
    let [_, _, _, vx, vy, vz, roll, pitch, yaw, p, q, r] = state.unpack();
    let [u0, u1, u2, u3] = thrusts.unpack();
    let [(sa, ca), (sb, cb), (sc, cc)] = [roll, pitch, yaw].map(|angle| (angle.sin(), angle.cos()));
    let (lift, turn) = ((u0 + u1 + u2 + u3) / MASS, (q * sa + r * ca) / cb);
    let ax = lift * (ca * sb * cc + sa * sc) - 0.1 * vx;
    let ay = lift * (ca * sb * sc - sa * cc) - 0.1 * vy;
    let az = lift * ca * cb - GRAVITY - 0.1 * vz;
    let dp = (0.2 * (u1 - u3) - 0.008 * q * r) / 0.011;
    let dq = (0.2 * (u2 - u0) + 0.009 * p * r) / 0.012;
    let dr = (0.02 * (u0 - u1 + u2 - u3) - 0.001 * p * q) / 0.02;
    tensor![vx, vy, vz, ax, ay, az, p + turn * sb, q * ca - r * sa, turn, dp, dq, dr]
}

/// The next state, from a row of 12 states and 4 thrusts, by the classical Runge-Kutta method.
fn step(row: Tensor) -> Tensor {
    let (state, thrusts) = (row.at(..12), row.at(12..));
    let k1 = rates(state, thrusts);
    let k2 = rates(state + DT / 2.0 * k1, thrusts);
    let k3 = rates(state + DT / 2.0 * k2, thrusts);
    let k4 = rates(state + DT * k3, thrusts);
    state + DT / 6.0 * (k1 + 2.0 * (k2 + k3) + k4)
}

/// The unknowns are a row for each end of an interval.
fn fly() -> gradlift::Result<Solution> {
    let effort = |w: Tensor| DT * (w.reshape([-1, 16]).at((.., 12..)) - HOVER).square().sum();
    let defects = |w: Tensor| {
        let w = w.reshape([-1, 16]);
        vmap(step)(w.at(..-1)) - w.at((1.., ..12))
    };
    let hovering = |k: usize| {
        let position = GOAL.map(|end| end * k as f64 / INTERVALS as f64);
        [&position[..], &[0.0; 9], &[HOVER; 4]].concat()
    };
    let start: Vec<f64> = (0..=INTERVALS).flat_map(hovering).collect();
    let [lower, upper] = [(f64::NEG_INFINITY, 0.0), (f64::INFINITY, MOST_THRUST)].map(|(free, thrust)| {
        let mut bounds = [&[free; 12][..], &[thrust; 4]].concat().repeat(INTERVALS + 1);
        for first in [0, 16 * INTERVALS] {
            bounds[first..first + 12].copy_from_slice(&start[first..first + 12]);
        }
        bounds
    });
    Ipopt::new(start.len(), effort, defects)?.bounds(&lower, &upper)?.solve(&start)
}

fn main() -> Result<(), Box<dyn Error>> {
    let Solution { x: rows, cost, status, iterations, .. } = fly()?;
    println!("{status} in {iterations} iterations, with an effort of {cost:.6} N²s");
    let column = |k: usize| Vec::from_iter(rows.chunks(16).map(|row| row[k]));
    // The body from the side: an arm of 0.15 m each way, tilted by its pitch.
    let body = |row: &[f64]| {
        let (across, down) = (0.15 * row[7].cos(), 0.15 * row[7].sin());
        ("", vec![row[0] - across, row[0] + across], vec![row[2] + down, row[2] - down])
    };
    let lines: Vec<_> =
        rows.chunks(16).step_by(2).map(body).chain([("the path", column(0), column(2))]).collect();
    Ok(picture::draw("quadrotor.svg", "From the side every 0.1 s, in metres", true, &lines)?)
}

/// The effort is that which CasADi and its Ipopt find from the same start.
#[test]
fn agrees_with_casadi() {
    let best = fly().unwrap();
    assert!(best.converged && (best.cost - 0.572_837_812).abs() < 1e-6, "{} with {}", best.status, best.cost);
    assert!(best.constraints.iter().all(|defect| defect.abs() < 1e-6));
}
