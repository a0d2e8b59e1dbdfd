//! The reference interpreter: the plain meaning of each op, against which compiled code is checked.
//!
//! It is generic over what it keeps for an element (a `Cell`): the bits alone for [`interpret`], and with
//! them the origin of each NaN and infinity for [`find_nan`].

mod adjusted;
mod compute;
mod convolve;
mod machine;
mod movement;
mod nan;
mod storage;

use std::sync::atomic::AtomicBool;

use gradlift_runtime::Fault;

pub use adjusted::{Adjust, interpret_adjusted};
pub use nan::{NanReport, NanSource, find_nan};
pub(crate) use storage::{Strides, positions, strides};

use crate::graph::{Graph, Id, Scalar};
use machine::Machine;

/// The outputs of `graph`. A tensor is its elements in row-major order, each as [`Scalar::bits`] gives it.
pub fn interpret(graph: &Graph, inputs: Vec<Vec<u64>>, cancel: &AtomicBool) -> Result<Vec<Vec<u64>>, Fault> {
    Machine::new(cancel).run_to_end(graph, inputs)
}

/// What is kept for one element. The default is zero.
trait Cell: Clone + Default + 'static {
    fn bits(&self) -> u64;

    /// The cell for `value`, which is this `element` of the node at `place` and was computed from `operands`.
    fn made<'a, I>(value: Scalar, place: &Place<'_>, element: usize, operands: impl Fn() -> I) -> Self
    where
        I: Iterator<Item = (Scalar, &'a Self)>;
}

impl Cell for u64 {
    fn bits(&self) -> u64 {
        *self
    }

    fn made<'a, I>(value: Scalar, _: &Place<'_>, _: usize, _: impl Fn() -> I) -> u64
    where
        I: Iterator<Item = (Scalar, &'a u64)>,
    {
        value.bits()
    }
}

/// One evaluation of a node.
struct Place<'a> {
    graph: &'a Graph,
    id: Id,
    /// The step of each loop around it, outermost first.
    steps: &'a [usize],
    /// How many evaluations came before it.
    time: u64,
    adjust: Option<&'a dyn Adjust>,
}
