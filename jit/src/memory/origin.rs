//! From places to addresses.

use smallvec::SmallVec;

use super::Layout;
use crate::loops::{Affine, Home, Place, Program, Reg};

/// Where an address starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Caller(u32),
    Pool,
    Scratch,
    /// The running thread's part of the scratch memory, for what holds one block of a band, and for the rest.
    Block,
    Thread,
    /// Not an address: the origin of a plain number.
    Zero,
}

/// The part of an address that is known only at run time. Buffers in one arena share it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub base: Base,
    /// Registers that move it, each with the bytes per unit.
    pub shifts: SmallVec<[(Reg, i64); 2]>,
}

impl Origin {
    /// The origin of an affine number, and the rest of it.
    pub fn of_number(affine: &Affine) -> (Origin, i64) {
        let shifts = affine.shift.map(|reg| (reg, 1)).into_iter().collect();
        (Origin { base: Base::Zero, shifts }, affine.offset as i64)
    }

    /// Whether it holds only the current block of a band.
    pub fn is_block(&self) -> bool {
        self.base == Base::Block
    }
}

impl Layout {
    /// The origin of the register's slot and the distance from there, if a function other than its own reads it.
    pub fn slot(&self, reg: Reg) -> Option<(Origin, i64)> {
        let &(is_threads_own, offset) = self.slots.get(&reg)?;
        let (base, start) =
            if is_threads_own { (Base::Thread, self.shared_bytes) } else { (Base::Scratch, 0) };
        Some((Origin { base, shifts: SmallVec::new() }, (start + offset) as i64))
    }

    /// The origin of a place, and the distance in bytes from there.
    pub fn resolve(&self, program: &Program, place: &Place) -> (Origin, i64) {
        let size = program.buffer(place.buf).elem.size() as i64;
        let mut shifts: SmallVec<_> = place.at.shift.map(|reg| (reg, size)).into_iter().collect();
        let mut buf = place.buf;
        let (base, start) = loop {
            let offset = self.offsets[buf.0 as usize];
            match program.buffer(buf).home {
                Home::Caller(number) => break (Base::Caller(number), 0),
                Home::Pool(offset) => break (Base::Pool, offset),
                Home::Scratch => break (Base::Scratch, offset),
                Home::Block => break (Base::Block, self.shared_bytes + offset),
                Home::Thread => break (Base::Thread, self.shared_bytes + offset),
                Home::Within { parent, shift } => {
                    shifts.extend(shift.map(|reg| (reg, size)));
                    buf = parent;
                }
            }
        };
        (Origin { base, shifts }, start as i64 + place.at.offset as i64 * size)
    }
}
