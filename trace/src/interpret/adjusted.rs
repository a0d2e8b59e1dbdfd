//! The interpreter with a hand on each element that it computes. The fuzzer uses it to learn how far results
//! can move under the roundings that the semantics leave open.

use std::sync::atomic::AtomicBool;

use gradlift_runtime::Fault;

use super::{Cell, Machine, Place};
use crate::graph::{Graph, Linalg, Op, Scalar};

/// Chooses the value that is kept for each computed element.
pub trait Adjust {
    /// What to keep for `value`, which `op` made of `operands`. Those of a matrix product come in pairs of
    /// factors. `evaluation` is the same for all elements of one evaluation of a node, and for no others.
    fn adjust(
        &self,
        op: &Op,
        evaluation: u64,
        value: Scalar,
        operands: &mut dyn Iterator<Item = Scalar>,
    ) -> Scalar;

    /// What a routine reads for an element of an operand. A solve is accurate in this backward sense only.
    fn adjust_operand(&self, kind: Linalg, value: f64) -> f64;
}

#[derive(Clone, Default)]
struct Adjusted(u64);

impl Cell for Adjusted {
    fn bits(&self) -> u64 {
        self.0
    }

    fn made<'a, I>(value: Scalar, place: &Place<'_>, _: usize, operands: impl Fn() -> I) -> Adjusted
    where
        I: Iterator<Item = (Scalar, &'a Adjusted)>,
    {
        let Some(hand) = place.adjust else { return Adjusted(value.bits()) };
        let mut operands = operands().map(|(operand, _)| operand);
        Adjusted(hand.adjust(&place.graph.node(place.id).op, place.time, value, &mut operands).bits())
    }
}

/// As [`interpret`](super::interpret), with each computed element passed through `adjust`.
pub fn interpret_adjusted(
    graph: &Graph,
    inputs: &[Vec<u64>],
    adjust: &dyn Adjust,
) -> Result<Vec<Vec<u64>>, Fault> {
    let cancel = AtomicBool::new(false);
    let mut machine = Machine::new(&cancel);
    machine.adjust = Some(adjust);
    let inputs = inputs.iter().map(|bits| bits.iter().copied().map(Adjusted).collect()).collect();
    let outputs = machine.run_to_end(graph, inputs)?;
    Ok(outputs.into_iter().map(|cells| cells.into_iter().map(|cell| cell.0).collect()).collect())
}
