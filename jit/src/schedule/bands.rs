//! Gathers steps that share a long axis into bands.
//!
//! A step may join a band if, for each buffer that it shares with a member and that either writes, both touch
//! only row `i` of the buffer at position `i` of the axis, or both only scatter sums into it.
//! Steps in between move before the band if they can,
//! and after it otherwise. This one rule tiles math routines with the arithmetic around them, fuses a row's
//! reduction with its use, and lets `x @ w` and the gradient's `x.T @ g` read `x` once.

use std::collections::VecDeque;

use gradlift_trace::graph::Elem;
use hashbrown::{HashMap, HashSet};

use super::blocks;
use crate::loops::{Buf, Effect, Place, Program, Reg, Step, Use, points, reach};

/// How many steps are looked at for one band.
const WINDOW: usize = 400;
/// The most instructions in one band.
const WEIGHT_LIMIT: usize = 4000;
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

/// The length of the buffer's rows, if position `i` of `axis` touches row `i` alone.
pub fn row_length(place: &Place, domain: &[usize], axis: usize) -> Option<usize> {
    let mut others = place.at.strides.clone();
    let row = std::mem::take(&mut others[axis]);
    let (low, high) = reach(domain, &others);
    let inside = place.at.offset + low >= 0 && place.at.offset + high < row;
    (inside && place.at.shift.is_none()).then_some(row as usize)
}

/// How some steps touch one buffer.
#[derive(Clone, Copy)]
struct Touch {
    writes: bool,
    /// The length of its rows, if they all go row by row alike.
    row: Option<usize>,
    /// Whether they only scatter sums into it, which may come in any order.
    only_adds: bool,
}

/// All that some steps touch.
#[derive(Default)]
struct Footprint {
    buffers: HashMap<Buf, Touch>,
    defines: HashSet<Reg>,
    reads: Vec<Reg>,
}

impl Footprint {
    fn of(step: &Step, program: &Program, axis: Option<usize>) -> Footprint {
        let mut footprint = Footprint::default();
        step.all_effects(program, &mut |effect| match effect {
            Effect::Reads(reg) => footprint.reads.push(reg),
            Effect::Defines(reg) => drop(footprint.defines.insert(reg)),
            Effect::Memory { place, how, indexed } => {
                let row = axis.filter(|_| !indexed).and_then(|axis| row_length(place, step.domain(), axis));
                let only_adds = indexed && axis.is_some() && step.adds_to(place);
                footprint
                    .touch(program.owner(place.buf), Touch { writes: how == Use::Write, row, only_adds });
            }
        });
        footprint
    }

    fn touch(&mut self, buf: Buf, new: Touch) {
        let old = self.buffers.entry(buf).or_insert(new);
        let row = old.row.filter(|_| old.row == new.row);
        *old = Touch { writes: old.writes || new.writes, row, only_adds: old.only_adds && new.only_adds };
    }

    fn absorb(&mut self, other: Footprint) {
        other.buffers.into_iter().for_each(|(buf, touch)| self.touch(buf, touch));
        self.defines.extend(other.defines);
    }

    /// How `later` and these steps touch each buffer that orders them.
    fn conflicts<'f>(&'f self, later: &'f Footprint) -> impl Iterator<Item = (Touch, Touch)> + 'f {
        let shared = later.buffers.iter().filter_map(|(buf, &new)| Some((*self.buffers.get(buf)?, new)));
        shared.filter(|(old, new)| old.writes || new.writes)
    }

    fn precedes(&self, later: &Footprint) -> bool {
        self.conflicts(later).next().is_some() || later.reads.iter().any(|reg| self.defines.contains(reg))
    }

    fn admits(&self, later: &Footprint) -> bool {
        self.conflicts(later)
            .all(|(old, new)| old.row.is_some() && old.row == new.row || old.only_adds && new.only_adds)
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
    steps.iter_mut().flat_map(Step::control_bodies_mut).for_each(|body| gather_in(program, body, uses));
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
            inside.absorb(footprint);
            members.push(step);
        } else if free
            && !inside.precedes(&footprint)
            && (axis.is_none() || weight + step.weight() <= WEIGHT_LIMIT)
        {
            before.push((step, settled));
        } else {
            behind.absorb(footprint);
            after.push((step, settled));
        }
    }
    let banded = blocks::divide(program, members, extent, uses).into_iter().map(|step| (step, true));
    before.into_iter().chain(banded).chain(after).rev().for_each(|entry| queue.push_front(entry));
}
