//! The Runge-Kutta pair of orders 5 and 4 of Dormand and Prince (1980), with Shampine's interpolant of order 4 (1986).
//!
//! The last stage is the slope at the end of the step, so a step's memory is the state and its slope.

use super::{Slope, Step, weighted};
use crate::api::Tensor;

/// The power of the step that the error estimate goes with.
pub const ERROR_ORDER: f64 = 5.0;

/// For each stage after the first, its time as a part of the step, and the weights of the stages before it.
const STAGES: [(f64, &[f64]); 6] = [
    (0.2, &[0.2]),
    (0.3, &[3.0 / 40.0, 9.0 / 40.0]),
    (0.8, &[44.0 / 45.0, -56.0 / 15.0, 32.0 / 9.0]),
    (8.0 / 9.0, &[19372.0 / 6561.0, -25360.0 / 2187.0, 64448.0 / 6561.0, -212.0 / 729.0]),
    (1.0, &[9017.0 / 3168.0, -355.0 / 33.0, 46732.0 / 5247.0, 49.0 / 176.0, -5103.0 / 18656.0]),
    (1.0, &[35.0 / 384.0, 0.0, 500.0 / 1113.0, 125.0 / 192.0, -2187.0 / 6784.0, 11.0 / 84.0]),
];
const ERROR: [f64; 7] =
    [71.0 / 57600.0, 0.0, -71.0 / 16695.0, 71.0 / 1920.0, -17253.0 / 339200.0, 22.0 / 525.0, -1.0 / 40.0];
/// The weights of the quartic term that is added to Hermite's cubic.
const BEND: [f64; 7] = [
    -12715105075.0 / 11282082432.0,
    0.0,
    87487479700.0 / 32700410799.0,
    -10690763975.0 / 1880347072.0,
    701980252875.0 / 199316789632.0,
    -1453857185.0 / 822651844.0,
    69997945.0 / 29380423.0,
];

pub fn start(f: Slope<'_>, y: Tensor, t: Tensor) -> Vec<Tensor> {
    vec![y, f(y, t)]
}

/// The step from `t` to `end`.
pub fn step(f: Slope<'_>, memory: &[Tensor], t: Tensor, end: Tensor) -> Step {
    let (mut y, mut slopes, h) = (memory[0], vec![memory[1]], end - t);
    for (part, weights) in STAGES {
        y = memory[0] + h * weighted(weights, &slopes);
        slopes.push(f(y, if part == 1.0 { end } else { t + part * h }));
    }
    let dense = vec![t, h, memory[0], memory[1], weighted(&BEND, &slopes)];
    Step {
        memory: vec![y, slopes[6]],
        rough: memory[0] + h * memory[1],
        error: h * weighted(&ERROR, &slopes),
        dense,
    }
}

/// What stands for [`Step::dense`] before the first step.
pub fn unstepped(memory: &[Tensor], t: Tensor) -> Vec<Tensor> {
    vec![t, t.ones_like(), memory[0], memory[1], memory[0].zeros_like()]
}

/// The state at a time within the step that gave `memory` and `dense`.
pub fn interpolated(memory: &[Tensor], dense: &[Tensor], time: Tensor) -> Tensor {
    let (&[y, slope], &[t, h, first, first_slope, bend]) = (memory, dense) else {
        unreachable!("they are a step's")
    };
    let (part, change) = ((time - t) / h, y - first);
    let early = h * first_slope - change;
    let late = change - h * slope - early;
    // It counts back from the end, so that a state that has decayed within the step keeps its digits there.
    y - (1.0 - part) * (change - part * (early + part * (late + (1.0 - part) * (h * bend))))
}
