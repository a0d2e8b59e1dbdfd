//! Lets threads share out the steps of a loop that carries nothing, such as one over the rows of a `vmap`.

use super::cost::{cycles, keeps_its_thread};
use crate::loops::{Atom, Buf, Home, Loop, Program, Step};

/// The fewest cycles of a loop that may repay waking a thread.
const LEAST_CYCLES: usize = 200_000;
/// Rows may differ widely in cost, so there are many more tasks than threads.
const MOST_CHUNKS: usize = 64;
/// The most memory that each thread gets a copy of.
const MOST_BYTES: usize = 256 << 20;

/// Chooses the outermost such loops in these steps and in every body inside them.
pub fn share_out(program: &mut Program, steps: &mut [Step]) {
    for step in steps {
        match (chunk(program, step), step) {
            (Some(chunk), Step::Loop(repeat)) => {
                repeat.chunk = Some(chunk);
                let own: Vec<Buf> = own_buffers(program, repeat).collect();
                own.into_iter().for_each(|buf| program.buffer_mut(buf).home = Home::Thread);
            }
            (_, step) => step.control_bodies_mut().for_each(|body| share_out(program, body)),
        }
    }
}

fn own_buffers<'p>(program: &'p Program, repeat: &Loop) -> impl Iterator<Item = Buf> + use<'p> {
    repeat
        .own_buffers
        .clone()
        .into_iter()
        .flatten()
        .map(Buf)
        .filter(|&buf| program.buffer(buf).home == Home::Scratch)
}

/// The steps of each task, if this is such a loop.
fn chunk(program: &Program, step: &Step) -> Option<usize> {
    let Step::Loop(repeat) = step else { return None };
    let (Atom::Const(trips), Some(_), 2..) = (repeat.trips, &repeat.own_buffers, repeat.capacity) else {
        return None;
    };
    let bytes = |buf| program.buffer(buf).len.saturating_mul(program.buffer(buf).elem.size());
    let pays = trips.bits() as i64 >= repeat.capacity as i64
        && (program.target.is_eager || cycles(std::slice::from_ref(step)) >= LEAST_CYCLES)
        && own_buffers(program, repeat).map(bytes).fold(0, usize::saturating_add) <= MOST_BYTES
        && !keeps_its_thread(step);
    pays.then(|| repeat.capacity.div_ceil(MOST_CHUNKS))
}
