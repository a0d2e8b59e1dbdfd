//! Makes a failing program small.

use crate::Program;
use crate::program::{Kind, Step};

/// A program for which `fails` still holds, and from which nothing more can be taken.
pub fn shrink(program: &Program, mut fails: impl FnMut(&Program) -> bool) -> Program {
    let (mut best, mut resume) = (program.clone(), 0);
    loop {
        // Going on from the last success spares trying again and again what cannot be taken.
        let mut candidates: Vec<_> = smaller(&best).into_iter().enumerate().collect();
        let start = resume.min(candidates.len());
        candidates.rotate_left(start);
        match candidates.into_iter().find(|(_, candidate)| fails(candidate)) {
            Some(found) => (resume, best) = found,
            None => return best,
        }
    }
}

/// The programs that are simpler in one respect.
fn smaller(program: &Program) -> Vec<Program> {
    let with_steps = |steps| Program { steps, ..program.clone() };
    let mut all: Vec<_> = smaller_blocks(&program.steps).into_iter().map(with_steps).collect();
    let mut change = |edit: &dyn Fn(&mut Program)| {
        let mut changed = program.clone();
        edit(&mut changed);
        all.push(changed);
    };
    for (k, extent) in program.extents.into_iter().enumerate() {
        for less in [1, 2, extent / 2, extent - extent / 8, extent.saturating_sub(1)] {
            if (1..extent).contains(&less) {
                change(&|program| program.extents[k] = less);
            }
        }
    }
    if program.inputs.len() > 1 {
        (0..program.inputs.len()).for_each(|k| change(&|program| _ = program.inputs.remove(k)));
    }
    change(&|program| program.style %= 32);
    change(&|program| program.style &= !31);
    all.retain(|changed| changed != program);
    // Flattening a body can make a block longer than the encoding holds.
    all.retain(|changed| Program::from_bytes(&changed.to_bytes()) == *changed);
    all
}

fn smaller_blocks(steps: &[Step]) -> Vec<Vec<Step>> {
    let mut all = Vec::new();
    for (k, step) in steps.iter().enumerate().rev() {
        let mut replace = |new: &[Step]| all.push([&steps[..k], new, &steps[k + 1..]].concat());
        replace(&[]);
        if step.kind != Kind::Nothing {
            for operand in step.operands {
                replace(&[Step { kind: Kind::Nothing, operands: [operand, 0, 0], seed: 0, bodies: vec![] }]);
            }
        }
        for (side, body) in step.bodies.iter().enumerate() {
            replace(body);
            for smaller in smaller_blocks(body) {
                let mut step = step.clone();
                step.bodies[side] = smaller;
                replace(&[step]);
            }
        }
    }
    all
}
