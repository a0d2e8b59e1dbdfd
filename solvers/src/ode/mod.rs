//! Ordinary differential equations.
//!
//! A method (`explicit` or `stiff`) takes one step and estimates its error. `march` chooses the steps, which are not
//! differentiated, so a derivative is that of the steps taken. `probe` makes the tolerances hold for those too.
//! `events` finds the jumps of the slope whose moments move, and `saltation` adds what the steps' derivative lacks there.

mod events;
mod explicit;
mod march;
mod probe;
mod saltation;
mod stiff;

use crate::api::{Error, ErrorKind, Result, Tensor, Tree, at_caller, concat, constant, with_captures};
use crate::layout::{Layout, reported};

/// The slope at a state and a time.
type Slope<'a> = &'a dyn Fn(Tensor, Tensor) -> Tensor;

/// How [`odeint`] works.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OdeOptions {
    rtol: f64,
    atol: f64,
    stiff: bool,
    max_steps: usize,
}

impl Default for OdeOptions {
    fn default() -> OdeOptions {
        OdeOptions { rtol: 1e-6, atol: 1e-9, stiff: false, max_steps: 100_000 }
    }
}

impl OdeOptions {
    /// The defaults: the explicit method, tolerances of 1e-6 and 1e-9, and 100,000 steps.
    pub fn new() -> OdeOptions {
        OdeOptions::default()
    }

    /// The error of one step, relative to each element of the state. Below four units of rounding it counts as that.
    #[must_use]
    pub fn rtol(self, rtol: f64) -> OdeOptions {
        OdeOptions { rtol, ..self }
    }

    /// The error of one step that is allowed however small an element is.
    #[must_use]
    pub fn atol(self, atol: f64) -> OdeOptions {
        OdeOptions { atol, ..self }
    }

    /// Whether to use the L-stable method, which solves with the slope's Jacobian at each step.
    #[must_use]
    pub fn stiff(self, stiff: bool) -> OdeOptions {
        OdeOptions { stiff, ..self }
    }

    /// The most steps in all, rejected ones included. Reverse mode reserves memory for that many, or for a large state
    /// about the square root of that, and touches only what it uses.
    #[must_use]
    pub fn max_steps(self, max_steps: usize) -> OdeOptions {
        OdeOptions { max_steps, ..self }
    }
}

/// The state at each of `times`, where its derivative is `slope(y, t)` and `y0` is its value at the first.
///
/// The state is a tree of floats or complex numbers, and each leaf of the result has the times as a new first axis.
/// Times that do not increase are an error. Those that cannot be reached, because the solution blows up or the steps
/// run out, are NaN.
///
/// The method is that of Dormand and Prince, of order 5 with dense output, or for a [stiff](OdeOptions::stiff) problem
/// Hairer and Wanner's Rosenbrock method of order 4. It differentiates in both modes by `y0`, the times and the tensors
/// that `slope` captures. The tolerances hold for first and second derivatives too, so a solve that is differentiated
/// may take other steps than one that is not. For that, `slope` must have derivatives in forward mode. It may jump, and
/// first and second derivatives count how the moment of a jump moves.
#[track_caller]
pub fn odeint<Y: Tree>(slope: impl FnOnce(Y, Tensor) -> Y, y0: Y, times: Tensor, options: OdeOptions) -> Y {
    let checked = at_caller(|| reported(check(times, options).and_then(|()| Layout::of(&y0, "the state"))));
    let dtype = checked.as_ref().map_or(times.dtype(), |layout| layout.dtype);
    let example = (y0, constant(0.0).cast(dtype));
    let (slope, captured) = with_captures(|(y, t)| slope(y, t), &example);
    at_caller(|| {
        let y0 = example.0.map_leaves(|leaf| leaf);
        let fitting = |layout: Layout<Y>| {
            reported(layout.check(&slope.call(example, &captured), "its slope").map(|()| layout))
        };
        let Some(layout) = checked.and_then(fitting) else { return y0 };
        let (first, times) = (layout.pack(&y0), times.cast(dtype));
        let times =
            times.require(!times.take(1.., 0).le(times.take(..-1, 0)), "the times of odeint must increase");
        if layout.len == 0 || times.size() == 1 {
            return layout.unpack(first.broadcast_to([times.size(), layout.len]));
        }
        let system = |y: Tensor, t: Tensor, captured: &[Tensor]| {
            layout.pack(&slope.call((layout.unpack(y), t), captured))
        };
        let switched = |[y, t]: [Tensor; 2], captured: &[Tensor], held: Tensor| {
            let (slope, [sides, levels]) = slope.call_switched((layout.unpack(y), t), captured, held);
            [layout.pack(&slope), sides, levels.cast(dtype)]
        };
        let options = options.rtol(options.rtol.max(4.0 * layout.epsilon()));
        let problem = march::Problem {
            system: &system,
            switched: &switched,
            kinks: slope.kinks(),
            captured: &captured,
            options,
            epsilon: layout.epsilon(),
        };
        layout.unpack(concat([first.unsqueeze(0), problem.states(first, times)], 0))
    })
}

fn check(times: Tensor, OdeOptions { rtol, atol, .. }: OdeOptions) -> Result<()> {
    let (dtype, shape) = (times.dtype(), times.shape());
    let refuse = |kind| {
        Err(Error::new(
            kind,
            format!("the times of odeint must be a real vector that is not empty, not {dtype}{shape:?}"),
        ))
    };
    match () {
        _ if shape.len() != 1 || shape[0] == 0 => refuse(ErrorKind::Shape),
        _ if dtype.is_complex() => refuse(ErrorKind::Type),
        _ if [rtol, atol].iter().all(|x| (0.0..f64::INFINITY).contains(x)) => Ok(()),
        _ => Err(Error::new(
            ErrorKind::Value,
            format!("the tolerances of odeint must be finite and not negative, not {rtol} and {atol}"),
        )),
    }
}

/// What one step gives.
struct Step {
    /// The state, and whatever else the next step starts from.
    memory: Vec<Tensor>,
    /// The state to first order, from the slope at the start alone.
    rough: Tensor,
    /// An estimate of the state's error.
    error: Tensor,
    /// What interpolation within the step needs besides.
    dense: Vec<Tensor>,
}

/// The sum of the terms with these weights.
fn weighted(weights: &[f64], terms: &[Tensor]) -> Tensor {
    let products =
        weights.iter().zip(terms).filter(|(weight, _)| **weight != 0.0).map(|(&weight, &term)| weight * term);
    products.reduce(|sum, product| sum + product).expect("a weight is not zero")
}
