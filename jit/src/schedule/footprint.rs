//! What some steps touch, for the passes that reorder them.

use hashbrown::{HashMap, HashSet};

use crate::loops::{Buf, Effect, Place, Program, Reg, Step, Use, reach};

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
pub struct Footprint {
    buffers: HashMap<Buf, Touch>,
    defines: HashSet<Reg>,
    reads: Vec<Reg>,
}

impl Footprint {
    pub fn of(step: &Step, program: &Program, axis: Option<usize>) -> Footprint {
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

    pub fn absorb(&mut self, other: &Footprint) {
        other.buffers.iter().for_each(|(&buf, &touch)| self.touch(buf, touch));
        self.defines.extend(&other.defines);
    }

    /// How `later` and these steps touch each buffer that orders them.
    fn conflicts<'f>(&'f self, later: &'f Footprint) -> impl Iterator<Item = (Touch, Touch)> + 'f {
        let shared = later.buffers.iter().filter_map(|(buf, &new)| Some((*self.buffers.get(buf)?, new)));
        shared.filter(|(old, new)| old.writes || new.writes)
    }

    /// Whether position `i` of the axis touches only row `i` of each buffer that is written.
    pub fn goes_row_by_row(&self) -> bool {
        self.buffers.values().all(|touch| !touch.writes || touch.row.is_some())
    }

    /// Whether `later` must wait for these steps.
    pub fn precedes(&self, later: &Footprint) -> bool {
        self.conflicts(later).next().is_some() || later.reads.iter().any(|reg| self.defines.contains(reg))
    }

    /// Whether `later` can go block by block with these steps.
    pub fn admits(&self, later: &Footprint) -> bool {
        self.conflicts(later)
            .all(|(old, new)| old.row.is_some() && old.row == new.row || old.only_adds && new.only_adds)
    }
}
