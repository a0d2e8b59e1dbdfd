//! What the other stages need to know of an instruction: how it is encoded, and what operands it takes.

use crate::vector::Width;

/// The prefixes that an instruction can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// It is on general registers.
    Rex,
    Vex,
    Evex,
    /// VEX or EVEX, whichever can name the operands in fewer bytes.
    Either,
}

/// The bytes of a memory operand. EVEX counts short displacements in them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// A vector, or with EVEX one lane that is repeated.
    Lanes,
    /// The same with half a vector.
    HalfLanes,
    Vector,
    Bytes(u8),
    /// One lane, and only the first lane of a register.
    FirstLane,
    /// The last source cannot be memory.
    Nothing,
}

/// An instruction without its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode {
    pub name: &'static str,
    pub form: Form,
    /// The bytes of its vectors, unless they are the function's.
    pub length: Option<u8>,
    /// 0 for a one-byte opcode, or 1, 2 or 3 for the maps `0F`, `0F38` and `0F3A`.
    pub map: u8,
    pub byte: u8,
    /// The prefix, as VEX numbers them: none, `66`, `F3` or `F2`.
    pub prefix: u8,
    /// The W bit of VEX or REX.
    pub w: bool,
    /// The lanes that a mask chooses among, which the W bit of EVEX names.
    pub lane: Width,
    pub reach: Reach,
    /// The digit that extends the opcode in place of a register.
    pub digit: Option<u8>,
    /// Whether the two sources may be swapped.
    pub commutes: bool,
    /// Whether it writes to its memory operand.
    pub stores: bool,
    /// Whether the lanes that its mask leaves out become zero.
    pub zeroes: bool,
}

pub const fn general(name: &'static str, map: u8, byte: u8) -> Opcode {
    Opcode {
        name,
        form: Form::Rex,
        length: None,
        map,
        byte,
        prefix: 0,
        w: true,
        lane: Width::Single,
        reach: Reach::Vector,
        digit: None,
        commutes: false,
        stores: false,
        zeroes: false,
    }
}

/// An instruction of both AVX2 and AVX-512, on 32-bit lanes.
pub const fn single(name: &'static str, prefix: u8, map: u8, byte: u8) -> Opcode {
    Opcode { form: Form::Either, prefix, w: false, reach: Reach::Lanes, ..general(name, map, byte) }
}

/// The same on 64-bit lanes.
pub const fn double(name: &'static str, prefix: u8, map: u8, byte: u8) -> Opcode {
    Opcode { lane: Width::Double, ..single(name, prefix, map, byte) }
}

impl Opcode {
    pub const fn commuting(self) -> Opcode {
        Opcode { commutes: true, ..self }
    }

    pub const fn w(self, w: bool) -> Opcode {
        Opcode { w, ..self }
    }

    pub const fn only(self, form: Form) -> Opcode {
        Opcode { form, ..self }
    }

    /// The same on vectors of this many bytes, unless it has a length of its own.
    pub const fn at(self, bytes: u8) -> Opcode {
        if self.length.is_some() { self } else { Opcode { length: Some(bytes), ..self } }
    }

    pub const fn reaching(self, reach: Reach) -> Opcode {
        Opcode { reach, ..self }
    }

    pub const fn on_register(self) -> Opcode {
        self.reaching(Reach::Nothing)
    }

    pub const fn storing(self) -> Opcode {
        Opcode { stores: true, ..self }
    }

    pub const fn zeroing(self) -> Opcode {
        Opcode { zeroes: true, ..self }
    }

    pub const fn digit(self, digit: u8) -> Opcode {
        Opcode { digit: Some(digit), ..self }
    }
}

/// An instruction for 32-bit lanes and its twin for 64-bit lanes.
#[derive(Clone, Copy, Debug)]
pub struct Twins(pub Opcode, pub Opcode);

/// Twins whose prefixes and opcodes are these, in one map.
pub const fn twins(names: [&'static str; 2], prefixes: [u8; 2], map: u8, bytes: [u8; 2]) -> Twins {
    Twins(single(names[0], prefixes[0], map, bytes[0]), double(names[1], prefixes[1], map, bytes[1]))
}

impl Twins {
    pub fn of(self, width: Width) -> Opcode {
        if width == Width::Single { self.0 } else { self.1 }
    }

    pub const fn commuting(self) -> Twins {
        Twins(self.0.commuting(), self.1.commuting())
    }

    pub const fn only(self, form: Form) -> Twins {
        Twins(self.0.only(form), self.1.only(form))
    }

    pub const fn on_register(self) -> Twins {
        Twins(self.0.on_register(), self.1.on_register())
    }
}
