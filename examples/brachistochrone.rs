//! The brachistochrone: the wire down which a bead slides fastest, by Newton's method on the time of descent.
//!
//! `cargo run --release --example brachistochrone`

mod picture;

use std::error::Error;

use gradlift::prelude::*;

const PIECES: usize = 60;
const GRAVITY: f64 = 9.81;
/// The wire ends where a point on a wheel of radius 1 m is, after rolling through this angle.
const TURN: f64 = 4.2;

/// The x and the y of the curve that the point traces, which Bernoulli showed to be the answer.
fn cycloid(turn: Tensor) -> [Tensor; 2] {
    [turn - turn.sin(), turn.cos() - 1.0]
}

/// The corners of a wire of straight pieces, from the bead's speed at the inner ones. They crowd near the start.
fn wire(speeds: Tensor) -> [Tensor; 2] {
    let [right, bottom] = cycloid(constant(TURN));
    let heights = -speeds.square() / (2.0 * GRAVITY);
    [right * linspace(0, 1, PIECES + 1).powi(2), concat([zeros(1), heights, bottom.flatten()], 0)]
}

/// The speed changes at a steady rate along each piece.
fn time(speeds: Tensor) -> Tensor {
    let [x, y] = wire(speeds);
    let speeds = concat([zeros(1), speeds, (-2.0 * GRAVITY * y.at(-1..)).sqrt()], 0);
    let lengths = (x.at(1..) - x.at(..-1)).hypot(y.at(1..) - y.at(..-1));
    (2.0 * lengths / (speeds.at(1..) + speeds.at(..-1))).sum()
}

/// The speeds on the fastest wire, and its time.
fn fastest() -> gradlift::Result<(Array, f64)> {
    let straight = jit(|| {
        (-2.0 * GRAVITY * cycloid(constant(TURN))[1]).sqrt() * linspace(0, 1, PIECES + 1).at(1..PIECES)
    });
    // Newton's step with several dampings at once, of which the best is taken.
    let improve = jit(|speeds: Tensor| {
        let (slope, curvature) = (grad(time)(speeds), hessian(time)(speeds));
        let damped = |damping: Tensor| (speeds - (curvature + damping * eye(PIECES - 1)).solve(slope)).abs();
        let trials = vmap(damped)(constant([0.0, 1e-4, 1e-3, 1e-2, 1e-1, 1.0]));
        let times = vmap(time)(trials);
        (trials.at(times.argmin()), times.min())
    });
    let mut speeds = straight.call(())?;
    let mut best = jit(time).call(&speeds)?.item()?;
    println!("straight   {best:.6} s");
    for round in 1.. {
        let (trial, time) = improve.call(&speeds)?;
        let gain = best - time.item()?;
        if gain.is_nan() || gain < 1e-9 {
            break;
        }
        (speeds, best) = (trial, time.item()?);
        println!("round {round:>2}   {best:.6} s");
    }
    Ok((speeds, best))
}

fn main() -> Result<(), Box<dyn Error>> {
    let (speeds, _) = fastest()?;
    println!("cycloid    {:.6} s", TURN / GRAVITY.sqrt());
    let curves = jit(|speeds: Tensor| [wire(speeds), cycloid(linspace(0, TURN, 200))]);
    let [[x, y], [exact_x, exact_y]] = curves.call(speeds)?.map(|curve| curve.map(|part| part.to_vec()));
    let straight = ("", vec![0.0, x[PIECES]], vec![0.0, y[PIECES]]);
    let lines = [straight, ("the cycloid", exact_x, exact_y), ("the wire that was found", x, y)];
    Ok(picture::draw("brachistochrone.svg", "The fastest descent, in metres", true, &lines)?)
}

/// No wire beats the cycloid, and one of straight pieces comes close to it in time and in shape.
#[test]
fn approaches_the_cycloid() {
    let (speeds, time) = fastest().unwrap();
    assert!((0.0..1e-3).contains(&(time - TURN / GRAVITY.sqrt())), "{time}");
    let [_, heights] = jit(wire).call(speeds).unwrap();
    let lowest = heights.iter().fold(0.0, f64::min);
    assert!((lowest + 2.0).abs() < 5e-3, "{lowest}");
}
