//! Gathers steps that share a long axis into bands.
//!
//! A step may join a band if, for each buffer that it shares with a member and that either writes, both touch
//! only row `i` of the buffer at position `i` of the axis, or both only scatter sums into it.
//! Steps in between move before the band if they can,
//! and after it otherwise. This one rule tiles math routines with the arithmetic around them, fuses a row's
//! reduction with its use, and lets `x @ w` and the gradient's `x.T @ g` read `x` once.

use std::collections::VecDeque;

use gradlift_trace::graph::Elem;

use super::footprint::Footprint;
use super::{blocks, lockstep};
use crate::loops::{Effect, Program, Step, points};

/// How many steps are looked at for one band.
const WINDOW: usize = 400;
/// The most instructions in one band.
pub const WEIGHT_LIMIT: usize = 4000;
/// Smaller domains do not start a band.
const LEAST_POINTS: usize = 256;

/// The axis along which a band may divide the step.
pub fn band_axis(step: &Step, program: &Program) -> Option<usize> {
    match step {
        Step::Nest(nest) if nest.recurrence != Some(0) => Some(0),
        Step::Map(_) => Some(0),
        Step::Product(product) if product.extents.len() > 3 => Some(0),
        Step::Product(product) => {
            // Each block meets all of the operand that the axis does not divide, so that must be small.
            let (axis, elem) = (product.band_axis, program.buffer(product.c.buf).elem);
            let others = [1, 2].map(|turn| product.extents[(axis + turn) % 3]);
            let slender = others.iter().all(|&other| 4 * other <= product.extents[axis]);
            // Adding up very many blocks one after another would lose single-precision digits.
            let accurate = elem == Elem::F64 || axis != 1 || product.extents[axis] <= 4096;
            (slender && accurate && others[0].saturating_mul(others[1]) <= (16 << 10) / elem.size())
                .then_some(axis)
        }
        _ => None,
    }
}

/// Makes bands in these steps and in every body inside them.
pub fn gather(program: &mut Program, steps: &mut Vec<Step>) {
    let mut uses = vec![0; program.buffers.len()];
    for step in steps.iter() {
        step.all_effects(program, &mut |effect| {
            if let Effect::Memory { place, .. } = effect {
                uses[program.owner(place.buf).0 as usize] += 1;
            }
        });
    }
    gather_in(program, steps, &uses);
}

fn gather_in(program: &mut Program, steps: &mut Vec<Step>, uses: &[usize]) {
    for step in steps.iter_mut() {
        lockstep::divide(program, step, uses);
        step.control_bodies_mut().for_each(|body| gather_in(program, body, uses));
    }
    let starts = |step: &Step| points(step.domain()) >= LEAST_POINTS;
    if !steps.iter().any(starts) {
        return;
    }
    // Each step, with whether it has had its chance to be in a band.
    let mut queue: VecDeque<(Step, bool)> = steps.drain(..).map(|step| (step, false)).collect();
    while let Some((step, settled)) = queue.pop_front() {
        match band_axis(&step, program).filter(|_| !settled && starts(&step)) {
            Some(axis) => grow(program, step, axis, &mut queue, uses),
            None => steps.push(step),
        }
    }
}

/// Grows a band from `first`, and puts it back at the front of the queue between the steps that it passed.
fn grow(program: &mut Program, first: Step, axis: usize, queue: &mut VecDeque<(Step, bool)>, uses: &[usize]) {
    let (extent, mut weight) = (first.domain()[axis], first.weight());
    let mut inside = Footprint::of(&first, program, Some(axis));
    let mut behind = Footprint::default();
    let (mut before, mut members, mut after) = (Vec::new(), vec![first], Vec::new());
    for _ in 0..WINDOW {
        let Some((step, settled)) = queue.pop_front_if(|(step, _)| step.bodies().next().is_none()) else {
            break;
        };
        let axis = band_axis(&step, program).filter(|&axis| !settled && step.domain()[axis] == extent);
        let footprint = Footprint::of(&step, program, axis);
        let free = !behind.precedes(&footprint);
        if free && axis.is_some() && inside.admits(&footprint) && weight + step.weight() <= WEIGHT_LIMIT {
            weight += step.weight();
            inside.absorb(&footprint);
            members.push(step);
        } else if free
            && !inside.precedes(&footprint)
            && (axis.is_none() || weight + step.weight() <= WEIGHT_LIMIT)
        {
            before.push((step, settled));
        } else {
            behind.absorb(&footprint);
            after.push((step, settled));
        }
    }
    let banded = blocks::divide(program, members, extent, uses).into_iter().map(|step| (step, true));
    before.into_iter().chain(banded).chain(after).rev().for_each(|entry| queue.push_front(entry));
}
