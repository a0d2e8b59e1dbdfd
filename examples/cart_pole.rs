//! Trajectory optimisation through a simulator: swing a pole upright by pushing its cart, with the least effort.
//!
//! `cargo run --release --example cart_pole`

mod picture;

use std::error::Error;
use std::f64::consts::PI;

use gradlift::prelude::*;

const STEPS: usize = 100;
/// The seconds of one step.
const DT: f64 = 0.02;
const CART_MASS: f64 = 1.0;
const BOB_MASS: f64 = 0.3;
const LENGTH: f64 = 0.5;
const GRAVITY: f64 = 9.81;
/// A state is the cart's position, the pole's angle from hanging, and their rates.
const GOAL: [f64; 4] = [1.0, PI, 0.0, 0.0];

fn rates(state: Tensor, force: Tensor) -> Tensor {
    let [_, angle, speed, spin] = state.unpack();
    let (sin, cos) = (angle.sin(), angle.cos());
    let pull = BOB_MASS * sin * (LENGTH * spin * spin + GRAVITY * cos);
    let acceleration = (force + pull) / (CART_MASS + BOB_MASS * sin * sin);
    stack([speed, spin, acceleration, -(acceleration * cos + GRAVITY * sin) / LENGTH], 0)
}

/// The state after each step from rest, by the classical Runge-Kutta method.
fn simulate(forces: Tensor) -> Tensor {
    let step = |state: Tensor, force: Tensor| {
        let k1 = rates(state, force);
        let k2 = rates(state + DT / 2.0 * k1, force);
        let k3 = rates(state + DT / 2.0 * k2, force);
        let k4 = rates(state + DT * k3, force);
        let next = state + DT / 6.0 * (k1 + 2.0 * (k2 + k3) + k4);
        (next, next)
    };
    scan(step, zeros(4), forces).1
}

/// The best forces, their effort, and how far they end from the goal.
fn optimise() -> gradlift::Result<(Array, f64, f64)> {
    let miss = |forces: Tensor| simulate(forces).at(-1) - GOAL;
    // Go part of the way to the smallest forces that would reach the goal if the simulator were linear.
    let improve = jit(|forces: Tensor| {
        let slopes = jacrev(miss)(forces);
        let change = slopes.lstsq(slopes.matmul(forces) - miss(forces)) - forces;
        let forces = forces + change * (3.0 / change.norm()).minimum(0.3);
        (forces, [DT * forces.square().sum(), miss(forces).norm()])
    });
    let (mut forces, mut effort, mut distance) = (Array::from([0.0; STEPS]), 0.0, 0.0);
    for round in 1..=600 {
        let figures;
        (forces, figures) = improve.call(&forces)?;
        (effort, distance) = (figures[0].item()?, figures[1].item()?);
        if round == 1 || round % 50 == 0 {
            println!("round {round:>3}   effort {effort:>10.6} N²s   distance from the goal {distance:.1e}");
        }
    }
    Ok((forces, effort, distance))
}

fn main() -> Result<(), Box<dyn Error>> {
    let positions = jit(|forces: Tensor| {
        let [cart, angle, _, _] = simulate(forces).t().unpack();
        [cart, cart + LENGTH * angle.sin(), -LENGTH * angle.cos()]
    });
    let [cart, x, y] = positions.call(optimise()?.0)?.map(|array| array.to_vec());
    let poles = (0..STEPS).step_by(3).map(|k| ("", vec![cart[k], x[k]], vec![0.0, y[k]]));
    let lines: Vec<_> = poles.chain([("the bob's path", x.clone(), y.clone())]).collect();
    Ok(picture::draw("cart_pole.svg", "The pole every 0.06 s, in metres", true, &lines)?)
}

/// The effort is that which CasADi and Ipopt find for the same steps, by multiple shooting from rest.
#[test]
fn agrees_with_ipopt() {
    let (_, effort, distance) = optimise().unwrap();
    assert!((effort - 58.043_405_35).abs() < 1e-6 && distance < 1e-9, "{effort} and {distance}");
}
