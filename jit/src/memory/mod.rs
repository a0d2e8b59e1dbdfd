//! Plans the scratch memory: buffers whose lifetimes do not overlap share bytes.
//!
//! It has a part that all threads share, and then a part for each thread. Each part starts with a slot for each of its
//! registers that passes between functions, and its buffers follow. The buffers that only one task of a fork touches are
//! packed among themselves, and take their room in the shared part for as long as the fork lasts.

mod arena;
mod origin;
mod survey;
mod verify;

use hashbrown::HashMap;

use crate::CompileError;
use crate::loops::{Buf, Home, Program, Reg};
use arena::allocate;
use survey::Survey;

pub use origin::{Base, Origin};

/// The alignment of the scratch memory, and of each buffer in it.
pub const ALIGN: usize = 64;
/// Smaller buffers are kept apart. One of them between two arrays of a whole number of pages would put the stores
/// to the second just ahead of the loads from the first in the low address bits, which stalls those loads.
const SMALL: usize = 512;
/// The room between the memory of two tasks or threads. A core fetches lines beyond those that it is asked for.
pub const APART: usize = 4 * ALIGN;

/// Where everything in the scratch memory is.
pub struct Layout {
    /// For each buffer, its offset in the shared part or in a thread's part.
    offsets: Vec<usize>,
    /// Likewise, with whether it is in a thread's part.
    slots: HashMap<Reg, (bool, usize)>,
    pub shared_bytes: usize,
    pub block_bytes: usize,
    /// Whether several threads may need their parts at once.
    pub parallel: bool,
}

/// The layout of a program's scratch memory.
pub fn plan(program: &Program) -> Result<Layout, CompileError> {
    let survey = Survey::of(program);
    let (mut slots, mut slot_bytes) = (HashMap::new(), [0, 0]);
    for (reg, register) in
        (0..).map(Reg).zip(&survey.registers).filter(|(_, register)| register.leaves_function)
    {
        let bytes = &mut slot_bytes[usize::from(register.is_threads_own())];
        slots.insert(reg, (register.is_threads_own(), *bytes));
        *bytes += 8;
    }
    let [shared_start, thread_start] = slot_bytes.map(|bytes: usize| bytes.next_multiple_of(ALIGN));

    let count = program.buffers.len();
    let (mut shared, mut own, mut tasks) = (Vec::new(), Vec::new(), vec![Vec::new(); survey.tasks.len()]);
    for (number, buffer) in program.buffers.iter().enumerate() {
        let Some(life) = survey.lifetime(Buf(number as u32)) else { continue };
        let requests = match buffer.home {
            Home::Scratch => survey.task_of(life).map_or(&mut shared, |task| &mut tasks[task]),
            Home::Block | Home::Thread => &mut own,
            Home::Caller(_) | Home::Pool(_) | Home::Within { .. } => continue,
        };
        requests.push((life, buffer.len.saturating_mul(buffer.elem.size()), number));
    }
    // The offsets of the tasks' rooms follow those of the buffers.
    let mut offsets = vec![0; count + tasks.len()];
    let mut pack = |requests: &[_], start| {
        let (small, large) = requests.iter().partition(|&&(_, bytes, _)| bytes < SMALL);
        let end = allocate(small, start, &mut offsets)?;
        allocate(large, end, &mut offsets)
    };
    for (number, requests) in tasks.iter().enumerate().filter(|(_, requests)| !requests.is_empty()) {
        shared.push((survey.tasks[number].fork, pack(requests, APART)?, count + number));
    }
    let shared_bytes = pack(&shared, shared_start)?;
    let block_bytes = allocate(own, thread_start, &mut offsets)?;
    for (task, requests) in tasks.iter().enumerate() {
        requests.iter().for_each(|&(.., number)| offsets[number] += offsets[count + task]);
    }
    let layout = Layout { offsets, slots, shared_bytes, block_bytes, parallel: survey.parallel };
    debug_assert_eq!(verify::tasks_are_apart(program, &layout, &program.steps), Ok(()));
    Ok(layout)
}
