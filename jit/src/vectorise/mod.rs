//! The vectoriser: from nests to a function of the vector IR.
//!
//! A [`plan`] picks the axis that runs along the lanes, and how many points one step takes. `loops` opens the loops and
//! evaluates the nest at each step: `access` loads and stores, `reduce` keeps accumulators, and `arithmetic`, `convert`
//! and `math` compute. The last step of a row is the same code with fewer active lanes. No access reaches past an
//! active lane, and none assumes alignment. [`straight`] does the same for long scalar code.

mod access;
mod arithmetic;
mod convert;
mod guards;
mod loops;
mod math;
mod pattern;
mod plan;
mod reduce;
mod straight;
#[cfg(test)]
pub mod tests;

use gradlift_trace::graph::Elem;
use smallvec::SmallVec;

use crate::Target;
use crate::loops::{Nest, Program};
use crate::memory::Layout;
use crate::vector::{Builder, Function, Value, Width};

use plan::Plan;
pub use straight::straight;

/// What is around the nests.
#[derive(Clone, Copy)]
pub struct Context<'p> {
    pub program: &'p Program,
    pub layout: &'p Layout,
    pub target: Target,
    /// In a band, the rows of a whole block and those of the last.
    pub block_rows: Option<[usize; 2]>,
}

/// The function that runs these nests, one after another. Its vectors are shorter if no row would fill more.
pub fn vectorise(context: Context<'_>, nests: &[&Nest]) -> Function {
    let plans: Vec<Plan> = nests.iter().map(|nest| Plan::new(context, nest)).collect();
    if let Some(target) = context.target.halved().filter(|target| !target.is_eager)
        && plans.iter().all(|plan| plan.row_bytes() <= target.vector_bytes)
    {
        return vectorise(Context { target, ..context }, nests);
    }
    let mut builder = Builder::new(context.target.vector_bytes, context.target.has_masks);
    nests.iter().zip(&plans).for_each(|(nest, plan)| loops::emit(context, &mut builder, nest, plan));
    let function = builder.finish();
    debug_assert_eq!(crate::vector::verify(&function), Ok(()));
    function
}

/// The registers that hold one value at the points of a step, in order.
///
/// A step of a nest with `f32` values has twice the points, so its 64-bit values take twice the registers. Truth
/// values keep the width of what was compared until something needs the other.
type Lanes = SmallVec<[Value; 4]>;

/// Computes on the values at some neighbouring points. The lanes past those points hold anything.
struct Computer<'b> {
    b: &'b mut Builder,
    points: usize,
    /// The width of truth values that come from memory or from outside.
    truth_width: Width,
    fma: bool,
}

impl Computer<'_> {
    fn width(&self, elem: Elem) -> Width {
        if elem == Elem::Bool { self.truth_width } else { Width::of(elem) }
    }

    /// For each register of a value of this width, its first point and its number of active lanes.
    fn registers(&self, width: Width) -> impl Iterator<Item = (usize, usize)> + use<> {
        let (points, lanes) = (self.points, self.b.lanes(width));
        (0..points).step_by(lanes).map(move |first| (first, lanes.min(points - first)))
    }

    /// The value that is one register at every point.
    fn repeat(&self, value: Value) -> Lanes {
        self.registers(self.b.ty(value).width()).map(|_| value).collect()
    }

    fn map(&mut self, x: &Lanes, mut op: impl FnMut(&mut Self, Value) -> Value) -> Lanes {
        x.iter().map(|&x| op(self, x)).collect()
    }

    fn zip(&mut self, a: &Lanes, b: &Lanes, mut op: impl FnMut(&mut Self, Value, Value) -> Value) -> Lanes {
        let b = self.resized(b, self.b.ty(a[0]).width());
        a.iter().zip(b).map(|(&a, b)| op(self, a, b)).collect()
    }
}
