//! Decides which math functions a nest computes itself, and which go to an array routine.
//!
//! A routine keeps several vectors in flight with all the registers to itself, so on a long array it is at least as
//! fast. But it splits the loop in two, and whatever lives across it passes through memory.

use gradlift_trace::graph::{Elem, Func, Graph, Op};
use hashbrown::HashMap;

use crate::Target;
use crate::loops::Calc;

/// An array of no more vectors than this does not repay a call.
const FEW_VECTORS: usize = 6;

/// For each number of points, the instructions of a graph's math functions and those of its other arithmetic.
pub(super) struct Inlining {
    target: Target,
    instructions: HashMap<usize, [usize; 2]>,
}

impl Inlining {
    pub fn new(graph: &Graph, target: Target) -> Inlining {
        let mut instructions = HashMap::<usize, [usize; 2]>::new();
        for id in
            graph.ids().filter(|&id| graph.node(id).op.is_elementwise() && !graph.ty(id).shape.is_empty())
        {
            let [math, other] = instructions.entry(graph.ty(id).count()).or_default();
            match graph.node(id).op {
                Op::Math(func) => *math += Calc::Math(func).instructions(),
                _ => *other += 1,
            }
        }
        Inlining { target, instructions }
    }

    /// Whether a function of this many points goes into the nest.
    pub fn inlines(&self, func: Func, elem: Elem, points: usize) -> bool {
        let is_short = points.saturating_mul(elem.size()) <= FEW_VECTORS * self.target.vector_bytes;
        let is_minor = self.instructions.get(&points).is_some_and(|[math, other]| math <= other);
        !self.target.is_narrow() && (is_short || is_minor) && func.recipe(elem == Elem::F32).is_some()
    }
}
