//! Keeps the error of derivatives within the tolerances.
//!
//! The state's own error is not enough: at rest it is zero, and the steps would grow without bound. So a solve that is
//! being differentiated also carries the state's derivative in one irregular direction, among all that it is
//! differentiated by, and under two derivatives the second one too. Their errors count like the state's. Those probes
//! only steer the steps, so they serve both modes. Where no derivative is taken, the compiler removes them.

use crate::api::{Tensor, apply, constant, jvp, select};
use crate::layout::{irregular, stopped};

/// The number of derivatives that are taken through any of these tensors, counted up to `most`. It is a constant by
/// the time that it is compiled.
///
/// Differentiation puts a rule's forward function in the place of its value, and here that is one more.
fn derivatives(tensors: &[Tensor], most: usize) -> Tensor {
    if most == 0 {
        return constant(0.0);
    }
    let forward = |tensors: Vec<Tensor>| (1.0 + derivatives(&tensors, most - 1), ());
    let backward = |(), _| tensors.iter().map(|tensor| tensor.zeros_like()).collect();
    apply::custom_vjp(|_| constant(0.0), forward, backward, tensors.to_vec()).stop_gradient()
}

/// The first and the second derivatives of some tensors along the probes' direction.
pub type Jets = [Vec<Tensor>; 2];

pub struct Probe {
    /// Whether at least one derivative is taken, and whether two are.
    pub orders: [Tensor; 2],
    /// The same for derivatives by the times.
    pub by_time: [Tensor; 2],
    /// Whether more than two are taken.
    pub beyond: Tensor,
    /// The tensors that the slope captures.
    captured: Vec<Tensor>,
    /// For each, whether it is differentiated by, unless it cannot be.
    moves: Vec<Option<Tensor>>,
    /// The direction of the first state.
    pub first: Jets,
}

/// It is as large as `x`, but at least 1, so that the probe follows derivatives both by `x` and by its logarithm.
fn direction(x: Tensor, seed: usize) -> Tensor {
    irregular(x, seed) * select(x.is_finite(), x.abs().maximum(1), 1)
}

impl Probe {
    pub fn new(y0: Tensor, times: Tensor, captured: &[Tensor]) -> Probe {
        let is_float = |x: &&Tensor| x.dtype().is_float();
        let order =
            derivatives(&Vec::from_iter(captured.iter().filter(is_float).copied().chain([y0, times])), 3);
        let time_order = derivatives(&[times], 2);
        let moves = |&x: &Tensor| derivatives(&[x], 1).ge(1);
        let first = select(moves(&y0), direction(y0.stop_gradient(), 0), 0.0);
        Probe {
            orders: [1, 2].map(|count| order.ge(count)),
            by_time: [1, 2].map(|count| time_order.ge(count)),
            beyond: order.gt(2),
            captured: stopped(captured),
            moves: captured.iter().map(|x| Some(x).filter(is_float).map(moves)).collect(),
            first: [vec![first], vec![first.zeros_like()]],
        }
    }

    /// The jets of `f(x, captured)`, from those of `x`. `f` must capture nothing that has a derivative.
    pub fn through(
        &self,
        f: impl Fn(&[Tensor], &[Tensor]) -> Vec<Tensor>,
        x: &[Tensor],
        [first, second]: Jets,
    ) -> Jets {
        let whole = |all: Vec<Tensor>| {
            let (x, captured) = all.split_at(x.len());
            // What is left out adds exactly nothing, where a zero direction could meet an infinite slope.
            let chosen = |(&p, moves): (&Tensor, &Option<Tensor>)| {
                moves.map_or(p, |moves| select(moves, p, p.stop_gradient()))
            };
            f(x, &Vec::from_iter(captured.iter().zip(&self.moves).map(chosen)))
        };
        let along =
            |(seed, &p): (usize, &Tensor)| if p.dtype().is_float() { direction(p, seed + 1) } else { p };
        let point = [stopped(x), self.captured.clone()].concat();
        let first = Vec::from_iter(first.into_iter().chain(self.captured.iter().enumerate().map(along)));
        let second = Vec::from_iter(second.into_iter().chain(self.captured.iter().map(|p| p.zeros_like())));
        let slope = |(point, first): (Vec<Tensor>, Vec<Tensor>)| jvp(whole, point, first).1;
        jvp(slope, (point, first.clone()), (first, second)).into()
    }
}
