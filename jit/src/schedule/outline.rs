//! Splits long lists of steps into functions. Register allocation takes more than linear time in the size of a
//! function, and its spills take stack; between functions, scalars pass through scratch memory instead.

use crate::loops::Step;

/// A list of at most this many instructions stays whole.
const WHOLE: usize = 1500;
/// The instructions in each function that a longer list is split into.
const PART: usize = 500;

pub fn outline(steps: &mut Vec<Step>) {
    steps.iter_mut().flat_map(Step::control_bodies_mut).for_each(outline);
    while steps.len() > 1 && steps.iter().map(Step::weight).sum::<usize>() > WHOLE {
        let (mut part, mut weight) = (Vec::new(), 0);
        for step in std::mem::take(steps) {
            weight += step.weight();
            part.push(step);
            if weight >= PART {
                steps.push(Step::Function(std::mem::take(&mut part)));
                weight = 0;
            }
        }
        steps.extend(part);
    }
}
