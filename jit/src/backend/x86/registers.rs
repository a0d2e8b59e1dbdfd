//! The registers that values may have, in sets of bits, and what they hold.

use super::encode::Register;
use super::machine::{Class, Extension};
use crate::vector::Value;

/// `rbx` and `rbp`, which a function must preserve. So it must the last four.
const LOW_PRESERVED: u64 = 1 << 3 | 1 << 5;

/// The registers of a class: not `rsp`, not the record's, and not `k0`, which cannot mask.
pub fn of(class: Class, extension: Extension) -> u64 {
    match class {
        Class::General => 0xff6f,
        Class::Vector if extension.has_masks => 0xffff_ffff << Register::VECTORS,
        Class::Vector => 0xffff << Register::VECTORS,
        Class::Mask => 0xfe << Register::MASKS,
    }
}

pub fn each(mut set: u64) -> impl Iterator<Item = Register> {
    std::iter::from_fn(move || {
        let register = (set != 0).then(|| Register(set.trailing_zeros() as u8))?;
        set &= set - 1;
        Some(register)
    })
}

/// The cheapest of a set: a low one has shorter instructions, and a preserved one must be saved.
pub fn preferred(set: u64) -> Option<Register> {
    each(set & !LOW_PRESERVED & 0xfff).next().or(each(set).next())
}

/// What the registers hold.
#[derive(Clone, Copy)]
pub struct State {
    holders: [Value; Register::COUNT],
    occupied: u64,
    /// The registers whose values are not in their homes.
    dirty: u64,
}

impl State {
    pub const EMPTY: State = State { holders: [Value(0); _], occupied: 0, dirty: 0 };

    pub fn holder(&self, register: Register) -> Option<Value> {
        (self.occupied & register.bit() != 0).then(|| self.holders[usize::from(register.0)])
    }

    pub fn held(self) -> impl Iterator<Item = (Register, Value)> {
        each(self.occupied).map(move |register| (register, self.holders[usize::from(register.0)]))
    }

    pub fn empty(&self) -> u64 {
        !self.occupied
    }

    pub fn is_dirty(&self, register: Register) -> bool {
        self.dirty & register.bit() != 0
    }

    pub fn set(&mut self, register: Register, holder: Option<Value>, dirty: bool) {
        let with = |set: u64, has: bool| set & !register.bit() | u64::from(has) << register.0;
        self.holders[usize::from(register.0)] = holder.unwrap_or(Value(0));
        (self.occupied, self.dirty) = (with(self.occupied, holder.is_some()), with(self.dirty, dirty));
    }
}
