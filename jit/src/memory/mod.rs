//! Plans the scratch memory: buffers whose lifetimes do not overlap share bytes.
//!
//! The scratch memory starts with a slot for each register that passes between functions. The buffers that all
//! threads share follow, and then, for each thread, the buffers that hold one block of a band.

mod origin;

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;

use crate::CompileError;
use crate::loops::{Buf, Effect, Home, Program, Reg, Step};

pub use origin::{Base, Origin};

/// The most scratch memory that a kernel may plan for. No address arithmetic can overflow below it.
const MOST_BYTES: usize = 1 << 44;
/// The alignment of the scratch memory, and of each buffer in it.
pub const ALIGN: usize = 64;
/// Smaller buffers are kept apart. One of them between two arrays of a whole number of pages would put the stores
/// to the second just ahead of the loads from the first in the low address bits, which stalls those loads.
const SMALL: usize = 512;

/// Where everything in the scratch memory is.
pub struct Layout {
    /// For each buffer, its offset in the shared part or in a thread's part.
    offsets: Vec<usize>,
    slots: HashMap<Reg, usize>,
    pub shared_bytes: usize,
    pub block_bytes: usize,
    /// Whether several threads may need block memory at once.
    pub parallel: bool,
}

impl Layout {
    /// The offset of the register's slot, if a function other than its own reads it.
    pub fn slot(&self, reg: Reg) -> Option<usize> {
        self.slots.get(&reg).copied()
    }
}

/// The first and the last moment of something. Each step is a moment.
#[derive(Clone, Copy)]
struct Lifetime(usize, usize);

/// A loop or a band, and the one around it.
struct Repetition {
    during: Lifetime,
    is_band: bool,
    outer: Option<usize>,
}

struct Survey<'p> {
    program: &'p Program,
    now: usize,
    repetitions: Vec<Repetition>,
    /// For each buffer, its lifetime and the innermost repetitions at the two ends of it.
    lives: Vec<Option<(Lifetime, [Option<usize>; 2])>>,
    functions: u32,
    /// For each register, the function that defines it, and whether another reads it.
    registers: Vec<(u32, bool)>,
    parallel: bool,
}

/// The layout of a program's scratch memory.
pub fn plan(program: &Program) -> Result<Layout, CompileError> {
    let lives = vec![None; program.buffers.len()];
    let registers = vec![(0, false); program.regs.len()];
    let mut survey =
        Survey { program, now: 0, repetitions: Vec::new(), lives, functions: 0, registers, parallel: false };
    survey.walk(&program.steps, 0, None, false);

    let crossing = survey.registers.iter().enumerate().filter(|(_, (_, crosses))| *crosses);
    let slots: HashMap<Reg, usize> =
        crossing.enumerate().map(|(slot, (reg, _))| (Reg(reg as u32), 8 * slot)).collect();
    let mut offsets = vec![0; program.buffers.len()];
    let mut pack = |home: Home, sizes: &dyn Fn(usize) -> bool, start: usize| {
        let buffers =
            (0..program.buffers.len() as u32).map(Buf).filter(|&buf| program.buffer(buf).home == home);
        let requests = buffers.filter_map(|buf| {
            let bytes = program.buffer(buf).len.saturating_mul(program.buffer(buf).elem.size());
            Some((survey.lifetime(buf).filter(|_| sizes(bytes))?, bytes, buf))
        });
        allocate(requests.collect(), start, &mut offsets)
    };
    let small_end = pack(Home::Scratch, &|bytes| bytes < SMALL, (8 * slots.len()).next_multiple_of(ALIGN))?;
    let shared_bytes = pack(Home::Scratch, &|bytes| bytes >= SMALL, small_end)?;
    let block_bytes = pack(Home::Block, &|_| true, 0)?;
    Ok(Layout { offsets, slots, shared_bytes, block_bytes, parallel: survey.parallel })
}

impl Survey<'_> {
    /// Steps that may run in any order are `simultaneous`.
    fn walk(&mut self, steps: &[Step], function: u32, around: Option<usize>, simultaneous: bool) {
        for step in steps {
            self.now += usize::from(!simultaneous);
            let chunked = matches!(step, Step::Band(band) if band.chunks.is_some());
            self.parallel |= chunked;
            let mut inner = function;
            if chunked || matches!(step, Step::Function(_) | Step::Straight(_)) {
                self.functions += 1;
                inner = self.functions;
            }
            let mut reads = Vec::new();
            step.effects(self.program, &mut |effect| match effect {
                Effect::Reads(reg) => reads.push(reg),
                Effect::Defines(reg) => self.registers[reg.0 as usize].0 = inner,
                Effect::Memory { place, .. } => {
                    let life = &mut self.lives[self.program.owner(place.buf).0 as usize];
                    let (lifetime, ends) = life.get_or_insert((Lifetime(self.now, self.now), [around; 2]));
                    (lifetime.1, ends[1]) = (self.now, around);
                }
            });
            let repeats = matches!(step, Step::Band(_) | Step::Loop(_)).then(|| {
                let is_band = matches!(step, Step::Band(_));
                self.repetitions.push(Repetition {
                    during: Lifetime(self.now, self.now),
                    is_band,
                    outer: around,
                });
                self.repetitions.len() - 1
            });
            step.bodies().for_each(|body| {
                self.walk(body, inner, repeats.or(around), matches!(step, Step::Straight(_)))
            });
            repeats.into_iter().for_each(|repetition| self.repetitions[repetition].during.1 = self.now);
            // Only now are the registers that a body hands back defined.
            for reg in reads {
                let (home, crosses) = &mut self.registers[reg.0 as usize];
                *crosses |= *home != function;
            }
        }
    }

    /// A buffer lives through each loop that it enters or leaves. It lives through each band that touches it,
    /// unless it holds one block, because other blocks, perhaps on other threads, are at other steps.
    fn lifetime(&self, buf: Buf) -> Option<Lifetime> {
        let (touched, ends) = self.lives[buf.0 as usize]?;
        let mut life = touched;
        for mut next in ends.into_iter().filter(|_| self.program.buffer(buf).home != Home::Block) {
            while let Some(Repetition { during, is_band, outer }) =
                next.map(|number| &self.repetitions[number])
            {
                if *is_band || touched.0 < during.0 || touched.1 > during.1 {
                    life = Lifetime(life.0.min(during.0), life.1.max(during.1));
                }
                next = *outer;
            }
        }
        Some(life)
    }
}

/// The gaps below the end of an arena.
#[derive(Default)]
struct Gaps {
    by_offset: BTreeMap<usize, usize>,
    by_size: BTreeSet<(usize, usize)>,
}

impl Gaps {
    fn remove(&mut self, offset: usize) -> Option<usize> {
        let size = self.by_offset.remove(&offset)?;
        self.by_size.remove(&(size, offset));
        Some(size)
    }

    /// Removes the gap that ends at `end`, and returns its start, or `end` if there is none.
    fn remove_before(&mut self, end: usize) -> usize {
        let touching = self.by_offset.range(..end).next_back().filter(|&(offset, size)| offset + size == end);
        let start = touching.map_or(end, |(&offset, _)| offset);
        if start < end {
            self.remove(start);
        }
        start
    }

    fn insert(&mut self, offset: usize, size: usize) {
        let end = offset + size + self.remove(offset + size).unwrap_or(0);
        let start = self.remove_before(offset);
        if start < end {
            self.by_offset.insert(start, end - start);
            self.by_size.insert((end - start, start));
        }
    }
}

/// Gives each request the smallest gap that holds it, and returns the end of the arena.
fn allocate(
    mut requests: Vec<(Lifetime, usize, Buf)>,
    start: usize,
    offsets: &mut [usize],
) -> Result<usize, CompileError> {
    requests.sort_by_key(|(life, ..)| life.0);
    let (mut gaps, mut live, mut end) = (Gaps::default(), BTreeSet::new(), start);
    for (life, bytes, buf) in requests {
        while let Some(&(last, offset, size)) = live.first()
            && last < life.0
        {
            live.pop_first();
            gaps.insert(offset, size);
        }
        let size = bytes.clamp(1, MOST_BYTES + 1).next_multiple_of(ALIGN);
        let offset = match gaps.by_size.range((size, 0)..).next() {
            Some(&(room, offset)) => {
                gaps.remove(offset);
                gaps.insert(offset + size, room - size);
                offset
            }
            None => {
                let offset = gaps.remove_before(end);
                end = offset + size;
                offset
            }
        };
        if end > MOST_BYTES {
            let limit = MOST_BYTES >> 40;
            return Err(CompileError::TooLarge(format!(
                "the kernel needs more than {limit} TiB of scratch memory"
            )));
        }
        offsets[buf.0 as usize] = offset;
        live.insert((life.1, offset, size));
    }
    Ok(end)
}
