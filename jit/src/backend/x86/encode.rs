//! One x86-64 instruction as bytes, and as text in Intel's order of operands.

use std::fmt;

use super::machine::Class;
use super::opcode::{Form, Opcode, Reach};
use crate::vector::Width;

/// 16 general registers, then 32 vectors, and then 8 masks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub u8);

/// `rdi`, which points to the record throughout.
pub const RECORD: Register = Register(7);

impl Register {
    pub const VECTORS: u8 = 16;
    pub const MASKS: u8 = 48;
    pub const COUNT: usize = 56;

    pub fn bit(self) -> u64 {
        1 << self.0
    }

    fn class(self) -> Class {
        match self.0 {
            Register::MASKS.. => Class::Mask,
            Register::VECTORS.. => Class::Vector,
            _ => Class::General,
        }
    }

    /// Its number in its class.
    fn number(self) -> u8 {
        if self.0 < Register::VECTORS { self.0 } else { (self.0 - Register::VECTORS) % 32 }
    }

    /// Its name in an instruction on vectors of this many bytes.
    pub fn name(self, length: u8) -> String {
        let file = match (self.class(), length) {
            (Class::General, _) if self.0 < 8 => {
                return ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"][usize::from(self.0)].into();
            }
            (Class::General, _) => "r",
            (Class::Mask, _) => "k",
            (_, 64) => "zmm",
            (_, 32) => "ymm",
            _ => "xmm",
        };
        format!("{file}{}", self.number())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    At {
        base: Register,
        index: Option<(Register, u8)>,
        offset: i32,
    },
    /// At this offset in the data that follows the code.
    Constant(u32),
}

impl Memory {
    pub fn in_record(offset: usize) -> Memory {
        Memory::At { base: RECORD, index: None, offset: offset as i32 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Register(Register),
    Memory(Memory),
}

/// An instruction with its operands.
#[derive(Clone, Copy)]
pub struct Instruction {
    pub opcode: Opcode,
    /// The result, or else what is stored or compared.
    pub register: Option<Register>,
    pub left: Option<Register>,
    pub right: Location,
    /// Whether `right` is one lane in memory, which is repeated.
    pub repeats: bool,
    /// A mask register, or the vector that a blend of AVX2 chooses by.
    pub mask: Option<Register>,
    pub immediate: Option<i32>,
}

impl Instruction {
    pub fn new(opcode: Opcode, register: Option<Register>, right: Location) -> Instruction {
        Instruction { opcode, register, left: None, right, repeats: false, mask: None, immediate: None }
    }

    /// The short prefix cannot name a high register as the last source, and long code is bound by its bytes.
    pub fn shorten(&mut self) {
        if let (Some(low), Location::Register(high)) = (self.left, self.right)
            && self.opcode.commutes
            && low.number() < high.number()
        {
            (self.left, self.right) = (Some(high), Location::Register(low));
        }
    }

    fn length(&self) -> u8 {
        self.opcode.length.expect("the assembler gives each instruction its length")
    }

    /// The bytes that EVEX counts a short displacement in.
    fn unit(&self) -> i32 {
        match self.opcode.reach {
            Reach::Bytes(bytes) => bytes.into(),
            reach if self.repeats || reach == Reach::FirstLane => self.opcode.lane.bytes() as i32,
            Reach::HalfLanes => i32::from(self.length()) / 2,
            _ => self.length().into(),
        }
    }

    /// The offset of its memory operand in one byte, if that counts these units.
    fn short_offset(&self, unit: i32) -> Option<i8> {
        let Location::Memory(Memory::At { offset, .. }) = self.right else { return None };
        i8::try_from(offset / unit).ok().filter(|_| offset % unit == 0)
    }

    /// Whether an instruction that AVX2 has too must have the longer prefix, or is shorter with it.
    fn wants_evex(&self) -> bool {
        let last = if let Location::Register(register) = self.right { Some(register) } else { None };
        let mut registers = [self.register, self.left, last, self.mask].into_iter().flatten();
        self.length() == 64
            || self.repeats
            || registers.any(|register| register.0 >= Register::VECTORS + 16)
            || self.short_offset(1).is_none() && self.short_offset(self.unit()).is_some()
    }

    /// Appends its bytes, and gives the position of its displacement. That of a constant is left zero.
    pub fn encode(&self, has_evex: bool, code: &mut Vec<u8>) -> usize {
        let (opcode, number) =
            (self.opcode, |register: Option<Register>| register.map_or(0, Register::number));
        // Where a digit takes the place of the register, a result takes that of the left operand.
        let (field, extra) = match opcode.digit {
            Some(digit) => (digit, number(self.register)),
            None => (number(self.register), number(self.left)),
        };
        // The bit that extends an index is the fifth of a register.
        let (base, index, x) = match self.right {
            Location::Register(register) => (register.number(), None, register.number() >> 4),
            Location::Memory(Memory::At { base, index, .. }) => {
                (base.number(), index, number(index.map(|(index, _)| index)) >> 3)
            }
            Location::Memory(Memory::Constant(_)) => (5, None, 0),
        };
        let extensions = (field >> 3 & 1) << 2 | x << 1 | base >> 3 & 1;
        let is_evex =
            opcode.form == Form::Evex || has_evex && opcode.form == Form::Either && self.wants_evex();
        // The register bits of VEX and EVEX are inverted.
        let sources = (!extra & 15) << 3 | opcode.prefix;
        if is_evex {
            let options =
                u8::from(opcode.zeroes) << 7 | (self.length() / 32) << 5 | u8::from(self.repeats) << 4;
            code.extend([
                0x62,
                !extensions << 5 | !field & 16 | opcode.map,
                u8::from(opcode.lane == Width::Double) << 7 | sources | 4,
                options | (!extra & 16) >> 1 | number(self.mask),
            ]);
        } else if opcode.form == Form::Rex {
            code.extend((opcode.prefix == 1).then_some(0x66));
            code.push(0x40 | u8::from(opcode.w) << 3 | extensions);
            code.extend((opcode.map == 1).then_some(0x0f));
        } else {
            let last = sources | u8::from(self.length() == 32) << 2;
            match (extensions & 3, opcode.map, opcode.w) {
                (0, 1, false) => code.extend([0xc5, !extensions >> 2 << 7 | last]),
                _ => code.extend([0xc4, !extensions << 5 | opcode.map, u8::from(opcode.w) << 7 | last]),
            }
        }
        code.push(opcode.byte);
        let (field, short) = ((field & 7) << 3, self.short_offset(if is_evex { self.unit() } else { 1 }));
        let long = match self.right {
            Location::Register(_) => {
                code.push(0xc0 | field | base & 7);
                None
            }
            Location::Memory(Memory::Constant(_)) => {
                code.push(field | 5);
                Some(0)
            }
            Location::Memory(Memory::At { offset, .. }) => {
                let mode = if short.is_some() { 0x40 } else { 0x80 } | field;
                // A base whose low bits are 4 can be named only in a SIB byte, where an index of 4 means none.
                match index.map(|(index, scale)| (scale.ilog2() as u8) << 6 | (index.number() & 7) << 3) {
                    None if base & 7 != 4 => code.push(mode | base & 7),
                    scaled => code.extend([mode | 4, scaled.unwrap_or(4 << 3) | base & 7]),
                }
                short.is_none().then_some(offset)
            }
        };
        let displacement = code.len();
        code.extend(short.map(|offset| offset as u8));
        long.into_iter().for_each(|offset| code.extend(offset.to_le_bytes()));
        let chooser = self.mask.filter(|_| !is_evex).map(|mask| i32::from(mask.number() << 4));
        if let Some(last) = chooser.or(self.immediate) {
            code.extend(&last.to_le_bytes()[..if opcode.form == Form::Rex { 4 } else { 1 }]);
        }
        displacement
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name(0))
    }
}

/// Every vector register is named for the instruction's length, though a conversion or a join reads or writes less.
impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |register: Register| register.name(self.length());
        let right = match self.right {
            Location::Register(register) => name(register),
            Location::Memory(Memory::Constant(offset)) => format!("[constants{offset:+}]"),
            Location::Memory(Memory::At { base, index: None, offset }) => format!("[{base}{offset:+}]"),
            Location::Memory(Memory::At { base, index: Some((index, scale)), offset }) => {
                format!("[{base}+{index}*{scale}{offset:+}]")
            }
        };
        let right = if self.repeats { format!("bcst {right}") } else { right };
        let mut operands: Vec<String> = [self.register, self.left].into_iter().flatten().map(name).collect();
        operands.insert(if self.opcode.stores { 0 } else { operands.len() }, right);
        match self.mask {
            Some(mask) if mask.class() == Class::Mask => {
                operands[0] += &format!("{{{mask}}}{}", if self.opcode.zeroes { "{z}" } else { "" })
            }
            mask => operands.extend(mask.map(name)),
        }
        operands.extend(self.immediate.map(|immediate| immediate.to_string()));
        write!(f, "{} {}", self.opcode.name, operands.join(", "))
    }
}
