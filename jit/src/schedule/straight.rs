//! Gathers long runs of scalar floating-point arithmetic, which the vectoriser packs and our assembler compiles.

use gradlift_trace::graph::Elem;
use hashbrown::{HashMap, HashSet};

use crate::loops::{Atom, Buf, Effect, Program, Reg, Step, Use};

/// A shorter run does not repay passing its values through memory.
const LEAST_STEPS: usize = 96;
/// A longer run is split, so that the memory for compiling it is bounded.
const MOST_STEPS: usize = 1 << 15;

/// The run so far.
#[derive(Default)]
struct Run {
    steps: Vec<Step>,
    defined: HashSet<Reg>,
    /// For each buffer that it touches, whether it writes to it.
    touched: HashMap<Buf, bool>,
}

impl Run {
    fn add(&mut self, step: Step, program: &Program) {
        step.effects(program, &mut |effect| match effect {
            Effect::Reads(_) => {}
            Effect::Defines(reg) => drop(self.defined.insert(reg)),
            Effect::Memory { place, how, .. } => {
                *self.touched.entry(program.owner(place.buf)).or_default() |= how == Use::Write
            }
        });
        self.steps.push(step);
    }

    /// Whether a later step could as well come before the run.
    fn lets_pass(&self, step: &Step, program: &Program) -> bool {
        let mut passes = true;
        step.effects(program, &mut |effect| {
            passes &= match effect {
                Effect::Reads(reg) => !self.defined.contains(&reg),
                Effect::Defines(_) => true,
                Effect::Memory { place, how, .. } => self
                    .touched
                    .get(&program.owner(place.buf))
                    .is_none_or(|&written| !written && how == Use::Read),
            }
        });
        passes
    }

    fn finish(&mut self, steps: &mut Vec<Step>, least: usize) {
        match std::mem::take(self).steps {
            run if run.len() < least => steps.extend(run),
            run => steps.push(Step::Straight(run)),
        }
    }
}

/// For a step on scalars, whether it has no integers, which are better off in their own registers.
fn is_floating(step: &Step, program: &Program) -> Option<bool> {
    let floats = |atom: Atom| program.elem(atom) != Elem::I64;
    match step {
        Step::Let { reg, args, .. } => Some(floats(Atom::Reg(*reg)) && args.iter().copied().all(floats)),
        Step::Load { reg, .. } => Some(floats(Atom::Reg(*reg))),
        Step::Store { value, .. } => Some(floats(*value)),
        _ => None,
    }
}

/// Makes runs in these steps and in every body inside them.
pub fn gather(program: &Program, steps: &mut Vec<Step>) {
    steps.iter_mut().flat_map(Step::control_bodies_mut).for_each(|body| gather(program, body));
    let least = if program.target.is_eager { 1 } else { LEAST_STEPS };
    if steps.len() < least {
        return;
    }
    let mut run = Run::default();
    for step in std::mem::take(steps) {
        match is_floating(&step, program) {
            Some(true) => run.add(step, program),
            Some(false) if run.lets_pass(&step, program) => steps.push(step),
            _ => {
                run.finish(steps, least);
                steps.push(step);
            }
        }
        if run.steps.len() == MOST_STEPS {
            run.finish(steps, least);
        }
    }
    run.finish(steps, least);
}
