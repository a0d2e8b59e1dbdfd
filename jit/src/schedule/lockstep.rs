//! A long loop whose rows never meet, as a `vmap` makes of a `scan`, becomes a band around that loop.
//!
//! Each block of rows then takes all the steps by itself, and threads share out the blocks.

use gradlift_trace::graph::Elem;

use super::bands::{WEIGHT_LIMIT, band_axis};
use super::blocks::{BLOCK_POINTS, MOST_CHUNKS, PRODUCT_ROWS, block_rows, rows_by_buffer, shrink};
use super::cost::{cycles, keeps_its_thread};
use super::footprint::Footprint;
use crate::loops::{Band, Chunks, Program, Step, points};

/// The fewest cycles of a loop that repay waking a thread.
const LEAST_CYCLES: usize = 600_000;
/// Blocks are halved until there are so many, as far as each step keeps enough points.
const WANTED_BLOCKS: usize = 8;

/// Adds the steps on tensors in a loop to `members`. None if there is a step that every block cannot do for itself.
fn survey<'s>(
    program: &Program,
    step: &'s Step,
    members: &mut Vec<&'s Step>,
    all: &mut Footprint,
) -> Option<()> {
    let axis = match step {
        Step::Loop(repeat) => {
            return repeat.body.iter().try_for_each(|step| survey(program, step, members, all));
        }
        Step::Let { .. } | Step::Load { .. } | Step::Call(_) => None,
        _ => {
            members.push(step);
            Some(band_axis(step, program)?)
        }
    };
    all.absorb(&Footprint::of(step, program, axis));
    Some(())
}

/// Wraps the step in a band if it is such a loop. `uses` counts the places in the whole program that name each buffer.
pub fn divide(program: &mut Program, step: &mut Step, uses: &[usize]) {
    let is_eager = program.target.is_eager;
    let (mut members, mut all) = (Vec::new(), Footprint::default());
    let suits = matches!(step, Step::Loop(_))
        && (is_eager || cycles(std::slice::from_ref(step)) >= LEAST_CYCLES)
        && step.weight() <= WEIGHT_LIMIT
        && survey(program, step, &mut members, &mut all).is_some()
        && all.goes_row_by_row()
        && !keeps_its_thread(step);
    let rows = |member: &&Step| band_axis(member, program).map(|axis| member.domain()[axis]);
    let Some(extent) = members.first().and_then(rows).filter(|&extent| suits && extent > 1) else { return };
    if members.iter().any(|member| rows(member) != Some(extent)) {
        return;
    }

    let buffers = rows_by_buffer(program, &members, extent);
    let widest = members.iter().map(|member| points(member.domain()) / extent).max().unwrap_or(1);
    let has_products = members.iter().any(|member| matches!(member, Step::Product(_)));
    let least = if is_eager {
        1
    } else {
        BLOCK_POINTS.div_ceil(widest).max(if has_products { PRODUCT_ROWS } else { 1 })
    };
    let block = block_rows(program, &members, &buffers, extent)
        .min((extent / WANTED_BLOCKS).max(least).next_power_of_two());
    if extent < 2 * block {
        return;
    }
    shrink(program, &buffers, block, uses);
    let rows = extent.div_ceil(MOST_CHUNKS).next_multiple_of(block);
    let chunks =
        Chunks { count: extent.div_ceil(rows), rows, number: program.new_reg(Elem::I64), setup: Vec::new() };
    let repeat = std::mem::replace(step, Step::Function(Vec::new()));
    *step = Step::Band(Box::new(Band { extent, block, steps: vec![repeat], chunks: Some(chunks) }));
}
