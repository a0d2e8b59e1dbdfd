//! Functions of each element that are differentiated in forward mode alone.

use crate::derivative;
use crate::record::{body, inputs_like, results};
use crate::tensor::Tensor;

/// `f(operands)`, of which each element depends on the same element of each operand and on nothing else.
///
/// The operands and the result are real and have one type. `f` captures no tensor, and may have loops with no bound.
#[track_caller]
pub(crate) fn pointwise<const N: usize>(
    f: impl FnOnce([Tensor; N]) -> Tensor,
    operands: [Tensor; N],
) -> Tensor {
    let (pattern, traced) = body(|| f(inputs_like(&operands)));
    results(&pattern, |trace| {
        let args = trace.nodes(&operands)?;
        Ok(vec![derivative::pointwise(trace.builder(), traced?.closure.graph, &args)])
    })
}
