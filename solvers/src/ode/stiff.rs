//! The Rosenbrock method RODAS of Hairer and Wanner (Solving Ordinary Differential Equations II, section VI.4).
//!
//! It has order 4 with an estimate of order 3, and both are stiffly accurate and L-stable. Its six stages are linear
//! solves with one matrix, so a step has no iteration that could fail, and differentiates like any arithmetic.

use super::{Slope, Step, weighted};
use crate::api::{Tensor, jvp, select};
use crate::matrix::Matrix;

/// The power of the step that the error estimate goes with.
pub const ERROR_ORDER: f64 = 4.0;

const GAMMA: f64 = 0.25;

/// A stage after the first.
struct Stage {
    /// Its time, as a part of the step.
    part: f64,
    /// The weight of the slope's derivative by time.
    drift: f64,
    /// The weights of the stages before it in its state, and on its right-hand side.
    state: &'static [f64],
    side: &'static [f64],
}

const STAGES: [Stage; 5] = [
    Stage { part: 0.386, drift: -0.1043, state: &[1.544], side: &[-5.6688] },
    Stage {
        part: 0.21,
        drift: 0.1035,
        state: &[0.9466785280815826, 0.2557011698983284],
        side: &[-2.430093356833875, -0.2063599157091915],
    },
    Stage {
        part: 0.63,
        drift: -0.0362,
        state: &[3.314825187068521, 2.896124015972201, 0.9986419139977817],
        side: &[-0.1073529058151375, -9.594562251023355, -20.47028614809616],
    },
    Stage {
        part: 1.0,
        drift: 0.0,
        state: &[1.221224509226641, 6.019134481288629, 12.53708332932087, -0.687886036105895],
        side: &[7.496443313967647, -10.24680431464352, -33.99990352819905, 11.7089089320616],
    },
    Stage {
        part: 1.0,
        drift: 0.0,
        state: &[1.221224509226641, 6.019134481288629, 12.53708332932087, -0.687886036105895, 1.0],
        side: &[
            8.083246795921522,
            -7.981132988064893,
            -31.52159432874371,
            16.31930543123136,
            -6.058818238834054,
        ],
    },
];

/// The step from `t` to `end`. Its memory is the state alone.
///
/// Where the slope has no finite derivative, as `sqrt` has none at 0, that counts as zero. The step then has a lower
/// order, which its error shows.
pub fn step(f: Slope<'_>, memory: &[Tensor], t: Tensor, end: Tensor) -> Step {
    let (first, h) = (memory[0], end - t);
    let (slope, drift) = jvp(|t| f(first, t), t, t.ones_like());
    let (drift, rate) = (h * select(drift.is_finite(), drift, 0.0), h.recip());
    let matrix = Matrix::jacobian(|y| f(y, t), first).taken_from(rate / GAMMA);
    let (mut y, mut stages) = (first, vec![matrix.solve(slope + GAMMA * drift)]);
    for stage in &STAGES {
        y = first + weighted(stage.state, &stages);
        let side = f(y, if stage.part == 1.0 { end } else { t + stage.part * h })
            + rate * weighted(stage.side, &stages);
        stages.push(matrix.solve(if stage.drift == 0.0 { side } else { side + stage.drift * drift }));
    }
    Step { memory: vec![y + stages[5]], error: stages[5], dense: Vec::new() }
}
