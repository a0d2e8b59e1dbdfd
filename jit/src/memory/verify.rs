//! Checks, from addresses alone, that no byte which one task of a fork writes is touched by another, and that no step of
//! a loop that threads share writes memory which is neither its thread's nor its own row.

use std::ops::Range;

use super::{Base, Layout};
use crate::loops::{Effect, Home, Place, Program, Step, Use};

/// The shared buffers that some steps touch: where each starts from, its bytes, and how.
fn touched(program: &Program, layout: &Layout, steps: &[Step]) -> Vec<(Base, Range<i64>, Use)> {
    let mut found = Vec::new();
    let mut note = |effect: Effect<'_>| {
        let Effect::Memory { place, how, .. } = effect else { return };
        let whole = Place::dense(program.owner(place.buf), &[]);
        let ((origin, start), buffer) = (layout.resolve(program, &whole), program.buffer(whole.buf));
        let entry = (origin.base, start..start + (buffer.len * buffer.elem.size()) as i64, how);
        if !matches!(origin.base, Base::Block | Base::Thread) && !found.contains(&entry) {
            found.push(entry);
        }
    };
    steps.iter().for_each(|step| step.all_effects(program, &mut note));
    found
}

fn stays_in_its_row(program: &Program, place: &Place) -> bool {
    let mut buf = place.buf;
    while let Home::Within { parent, shift: None } = program.buffer(buf).home {
        buf = parent;
    }
    matches!(program.buffer(buf).home, Home::Block | Home::Thread | Home::Within { .. })
}

pub fn tasks_are_apart(program: &Program, layout: &Layout, steps: &[Step]) -> Result<(), String> {
    for step in steps {
        let mut is_apart = true;
        match step {
            Step::Fork(tasks) => {
                let mut earlier: Vec<(Base, Range<i64>, Use)> = Vec::new();
                for own in tasks.iter().map(|task| touched(program, layout, task)) {
                    is_apart &= own.iter().all(|(base, bytes, how)| {
                        let overlaps = |other: &&(Base, Range<i64>, Use)| {
                            other.0 == *base && other.1.start < bytes.end && bytes.start < other.1.end
                        };
                        earlier.iter().filter(overlaps).all(|other| (*how, other.2) == (Use::Read, Use::Read))
                    });
                    earlier.extend(own);
                }
            }
            Step::Loop(repeat) if repeat.chunk.is_some() => step.all_effects(program, &mut |effect| {
                if let Effect::Memory { place, how: Use::Write, .. } = effect {
                    is_apart &= stays_in_its_row(program, place);
                }
            }),
            _ => step.bodies().try_for_each(|body| tasks_are_apart(program, layout, body))?,
        }
        if !is_apart {
            return Err(format!("threads may race in {step:?}"));
        }
    }
    Ok(())
}
