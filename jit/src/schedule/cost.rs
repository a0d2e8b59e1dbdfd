//! What a step is worth to threads.
//!
//! The estimates are generous where only a run can tell. Work that then proves short stays on its thread.

use gradlift_runtime::linalg::{Linalg, Plan};

use crate::loops::{Atom, Step, points};

/// The steps that a loop is taken to run, if its count is not fixed.
const GUESSED_TRIPS: usize = 1000;
/// From about so many cycles, a product or a routine of products uses threads by itself.
const THREADED_PRODUCT: usize = 600_000;
const THREADED_ROUTINE: usize = 4_000_000;

/// About how many cycles these steps take.
pub fn cycles(steps: &[Step]) -> usize {
    steps.iter().map(step_cycles).fold(0, usize::saturating_add)
}

fn step_cycles(step: &Step) -> usize {
    let eighths = |each: usize| points(step.domain()).saturating_mul(each) / 8;
    match step {
        Step::Let { .. } | Step::Load { .. } | Step::Store { .. } => 1,
        Step::Call(_) => 30,
        Step::Nest(nest) => eighths(nest.instructions()).saturating_add(4),
        Step::Map(_) => eighths(24).saturating_add(30),
        Step::Product(_) => eighths(1).saturating_add(50),
        Step::Linalg(call) => problem_cycles(&call.plan).saturating_mul(call.plan.batch),
        Step::Loop(repeat) => {
            let trips = match (repeat.trips, repeat.guard) {
                (Atom::Const(trips), None) => (trips.bits() as i64).max(0) as usize,
                _ => GUESSED_TRIPS,
            };
            // A step seldom overlaps with the one before it.
            cycles(&repeat.body).saturating_add(8).saturating_mul(trips.min(repeat.capacity))
        }
        Step::Branch(branch) => cycles(&branch.sides[0].0).max(cycles(&branch.sides[1].0)),
        Step::Band(_) | Step::Fork(_) | Step::Function(_) | Step::Straight(_) => {
            step.bodies().map(|body| cycles(body)).fold(0, usize::saturating_add)
        }
    }
}

/// A factorisation does as much for each element as its shorter side is long, and no routine does much less than a sort.
fn problem_cycles(plan: &Plan) -> usize {
    let of =
        |shape: &[usize]| points(shape).saturating_mul(shape.iter().min().map_or(0, |side| side / 4).max(16));
    plan.operands.iter().map(|operand| of(&operand.shape)).fold(0, usize::saturating_add)
}

/// Whether a step, or one inside it, must stay out of what threads share: it uses them itself, or it prints.
pub fn keeps_its_thread(step: &Step) -> bool {
    step.any(&|step| match step {
        Step::Product(product) => {
            points(&product.extents[product.extents.len() - 3..]) / 8 >= THREADED_PRODUCT
        }
        Step::Linalg(call) => match call.plan.kind {
            Linalg::Print(_) => true,
            Linalg::Eigh | Linalg::Svd | Linalg::Complex(_) | Linalg::Order | Linalg::Fourier(_) => false,
            Linalg::SparseSolve { .. } | Linalg::SolveBanded { .. } => false,
            // Each element meets a whole filter.
            Linalg::Convolve(_) => problem_cycles(&call.plan) >= THREADED_PRODUCT,
            _ => problem_cycles(&call.plan) >= THREADED_ROUTINE,
        },
        step => step.is_parallel(),
    })
}
