//! The Rosenbrock method RODAS of Hairer and Wanner (Solving Ordinary Differential Equations II, section VI.4), with
//! Steinebach's coefficients (1995), which keep its order where a stiff component follows a smooth one.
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
    Stage { part: 0.75, drift: -0.5, state: &[3.0], side: &[-12.0] },
    Stage {
        part: 0.21,
        drift: -0.023504,
        state: &[1.831036793486759, 0.4955183967433795],
        side: &[-8.791795173947035, -2.207865586973518],
    },
    Stage {
        part: 0.63,
        drift: -0.0362,
        state: &[2.304376582692669, -0.05249275245743001, -1.176798761832782],
        side: &[10.81793056857153, 6.780270611428266, 19.5348594464241],
    },
    Stage {
        part: 1.0,
        drift: 0.0,
        state: &[-7.170454962423024, -4.741636671481785, -16.31002631330971, -1.062004044111401],
        side: &[34.19095006749676, 15.49671153725963, 54.7476087596413, 14.16005392148534],
    },
    Stage {
        part: 1.0,
        drift: 0.0,
        state: &[-7.170454962423024, -4.741636671481785, -16.31002631330971, -1.062004044111401, 1.0],
        side: &[
            34.62605830930532,
            15.30084976114473,
            56.99955578662667,
            18.40807009793095,
            -5.714285714285717,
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
    Step {
        memory: vec![y + stages[5]],
        rough: first + stages[0] / GAMMA,
        error: stages[5],
        dense: Vec::new(),
    }
}
