//! The instructions in use, with their encodings.

use crate::vector::Width;

/// An instruction without its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode {
    pub name: &'static str,
    /// The bytes of a vector operand, or `None` for an instruction on general registers.
    pub vector: Option<u8>,
    /// 0 for a one-byte opcode, or 1, 2 or 3 for the maps `0F`, `0F38` and `0F3A`.
    pub map: u8,
    pub byte: u8,
    /// The prefix, as VEX numbers them: none, `66`, `F3` or `F2`.
    pub prefix: u8,
    /// The W bit of VEX or REX.
    pub w: bool,
    /// The digit that extends the opcode in place of a register.
    pub digit: Option<u8>,
    /// Whether the two sources may be swapped.
    pub commutes: bool,
    /// Whether it writes to its memory operand.
    pub stores: bool,
    /// Whether the last source cannot be memory.
    pub needs_register: bool,
    /// Whether it reads only the first lane of its sources.
    pub is_scalar: bool,
    /// Whether the immediate has four bytes, not one.
    pub long_immediate: bool,
}

const fn general(name: &'static str, map: u8, byte: u8) -> Opcode {
    Opcode {
        name,
        vector: None,
        map,
        byte,
        prefix: 0,
        w: true,
        digit: None,
        commutes: false,
        stores: false,
        needs_register: false,
        is_scalar: false,
        long_immediate: true,
    }
}

const fn vex(name: &'static str, prefix: u8, map: u8, byte: u8) -> Opcode {
    Opcode { vector: Some(32), prefix, w: false, long_immediate: false, ..general(name, map, byte) }
}

impl Opcode {
    const fn commuting(self) -> Opcode {
        Opcode { commutes: true, ..self }
    }

    const fn w(self, w: bool) -> Opcode {
        Opcode { w, ..self }
    }

    const fn half(self) -> Opcode {
        Opcode { vector: Some(16), ..self }
    }

    const fn on_register(self) -> Opcode {
        Opcode { needs_register: true, ..self }
    }

    const fn storing(self) -> Opcode {
        Opcode { stores: true, ..self }
    }

    const fn digit(self, digit: u8) -> Opcode {
        Opcode { digit: Some(digit), ..self }
    }
}

/// An instruction for 32-bit lanes and its twin for 64-bit lanes.
#[derive(Clone, Copy, Debug)]
pub struct Twins(Opcode, Opcode);

impl Twins {
    pub fn of(self, width: Width) -> Opcode {
        if width == Width::Single { self.0 } else { self.1 }
    }

    const fn commuting(self) -> Twins {
        Twins(self.0.commuting(), self.1.commuting())
    }
}

const fn floats([single, double]: [&'static str; 2], byte: u8) -> Twins {
    Twins(vex(single, 0, 1, byte), vex(double, 1, 1, byte))
}

const fn scalars([single, double]: [&'static str; 2], byte: u8) -> Twins {
    Twins(
        Opcode { is_scalar: true, ..vex(single, 2, 1, byte).half() },
        Opcode { is_scalar: true, ..vex(double, 3, 1, byte).half() },
    )
}

const fn shifts([single, double]: [&'static str; 2], digit: u8) -> Twins {
    Twins(
        vex(single, 1, 1, 0x72).digit(digit).on_register(),
        vex(double, 1, 1, 0x73).digit(digit).on_register(),
    )
}

const fn fused([single, double]: [&'static str; 2], byte: u8) -> Twins {
    Twins(vex(single, 1, 2, byte), vex(double, 1, 2, byte).w(true))
}

pub const ADD: Twins = floats(["vaddps", "vaddpd"], 0x58).commuting();
pub const MUL: Twins = floats(["vmulps", "vmulpd"], 0x59).commuting();
pub const SUB: Twins = floats(["vsubps", "vsubpd"], 0x5c);
pub const DIV: Twins = floats(["vdivps", "vdivpd"], 0x5e);
pub const SQRT: Twins = floats(["vsqrtps", "vsqrtpd"], 0x51);
pub const MIN: Twins = floats(["vminps", "vminpd"], 0x5d);
pub const MAX: Twins = floats(["vmaxps", "vmaxpd"], 0x5f);
pub const COMPARE: Twins = floats(["vcmpps", "vcmppd"], 0xc2);
pub const ROUND: Twins = Twins(vex("vroundps", 1, 3, 0x08), vex("vroundpd", 1, 3, 0x09));

pub const ADD_FIRST: Twins = scalars(["vaddss", "vaddsd"], 0x58).commuting();
pub const MUL_FIRST: Twins = scalars(["vmulss", "vmulsd"], 0x59).commuting();
pub const SUB_FIRST: Twins = scalars(["vsubss", "vsubsd"], 0x5c);
pub const DIV_FIRST: Twins = scalars(["vdivss", "vdivsd"], 0x5e);
pub const SQRT_FIRST: Twins = scalars(["vsqrtss", "vsqrtsd"], 0x51);
pub const MIN_FIRST: Twins = scalars(["vminss", "vminsd"], 0x5d);
pub const MAX_FIRST: Twins = scalars(["vmaxss", "vmaxsd"], 0x5f);
/// From memory only.
pub const LOAD_FIRST: Twins = scalars(["vmovss", "vmovsd"], 0x10);

/// The forms of a multiply-add, whose result replaces its first operand: `2 * 3 + 1`, `2 * 1 + 3` and `1 * 3 + 2`.
pub type Forms = [Twins; 3];
pub const MULTIPLY_ADD: Forms = [
    fused(["vfmadd231ps", "vfmadd231pd"], 0xb8),
    fused(["vfmadd213ps", "vfmadd213pd"], 0xa8),
    fused(["vfmadd132ps", "vfmadd132pd"], 0x98),
];
pub const NEGATED_MULTIPLY_ADD: Forms = [
    fused(["vfnmadd231ps", "vfnmadd231pd"], 0xbc),
    fused(["vfnmadd213ps", "vfnmadd213pd"], 0xac),
    fused(["vfnmadd132ps", "vfnmadd132pd"], 0x9c),
];

pub const INT_ADD: Twins = Twins(vex("vpaddd", 1, 1, 0xfe), vex("vpaddq", 1, 1, 0xd4)).commuting();
pub const INT_SUB: Twins = Twins(vex("vpsubd", 1, 1, 0xfa), vex("vpsubq", 1, 1, 0xfb));
/// The 64-bit products of the low halves of the lanes.
pub const MULTIPLY_HALVES: Opcode = vex("vpmuludq", 1, 1, 0xf4).commuting();
pub const INT_EQUAL: Opcode = vex("vpcmpeqq", 1, 2, 0x29).commuting();
pub const INT_GREATER: Opcode = vex("vpcmpgtq", 1, 2, 0x37);
pub const SHIFT_LEFT: Twins = shifts(["vpslld", "vpsllq"], 6);
pub const SHIFT_RIGHT: Twins = shifts(["vpsrld", "vpsrlq"], 2);
pub const SHIFT_EACH_LEFT: Opcode = vex("vpsllvq", 1, 2, 0x47).w(true);
pub const SHIFT_EACH_RIGHT: Opcode = vex("vpsrlvq", 1, 2, 0x45).w(true);

pub const AND: Opcode = vex("vandps", 0, 1, 0x54).commuting();
pub const AND_NOT: Opcode = vex("vandnps", 0, 1, 0x55);
pub const OR: Opcode = vex("vorps", 0, 1, 0x56).commuting();
pub const XOR: Opcode = vex("vxorps", 0, 1, 0x57).commuting();
/// The second source where the sign bit of the third is set, and the first elsewhere.
pub const SELECT: Twins = Twins(vex("vblendvps", 1, 3, 0x4a), vex("vblendvpd", 1, 3, 0x4b));
/// The second source in the 32-bit lanes that the immediate names, and the first elsewhere.
pub const BLEND: Opcode = vex("vblendps", 1, 3, 0x0c);
pub const SIGNS: Twins =
    Twins(vex("vmovmskps", 0, 1, 0x50).on_register(), vex("vmovmskpd", 1, 1, 0x50).on_register());

pub const MOVE: Opcode = vex("vmovups", 0, 1, 0x10);
pub const BROADCAST: Twins = Twins(vex("vbroadcastss", 1, 2, 0x18), vex("vbroadcastsd", 1, 2, 0x19));
pub const BROADCAST_BLOCK: Opcode = vex("vbroadcastf128", 1, 2, 0x1a);
pub const FROM_WORD: Opcode = vex("vmovq", 1, 1, 0x6e).w(true).half();
pub const FROM_BYTES: Twins = Twins(vex("vpmovzxbd", 1, 2, 0x31), vex("vpmovzxbq", 1, 2, 0x32));
pub const STORE: Opcode = vex("vmovups", 0, 1, 0x11).storing();
pub const STORE_BLOCK: Opcode = STORE.half();
pub const STORE_FIRST: Twins =
    Twins(vex("vmovss", 2, 1, 0x11).half().storing(), vex("vmovsd", 3, 1, 0x11).half().storing());
pub const STORE_SECOND_DOUBLE: Opcode = vex("vmovhpd", 1, 1, 0x17).half().storing();
pub const STORE_SINGLE: Opcode = vex("vextractps", 1, 3, 0x17).half().storing();

/// The low four `f32` as `f64`, and four `f64` as the low four `f32`.
pub const PROMOTE: Opcode = vex("vcvtps2pd", 0, 1, 0x5a);
pub const DEMOTE: Opcode = vex("vcvtpd2ps", 1, 1, 0x5a);
/// The low four 32-bit integers, extended with their signs.
pub const EXTEND: Opcode = vex("vpmovsxdq", 1, 2, 0x25);
pub const PERMUTE_BLOCKS: Opcode = vex("vperm2f128", 1, 3, 0x06);
pub const INSERT_BLOCK: Opcode = vex("vinsertf128", 1, 3, 0x18);
/// In each block, two 32-bit lanes of the first source and two of the second.
pub const SHUFFLE: Opcode = vex("vshufps", 0, 1, 0xc6);
pub const PERMUTE_DOUBLES: Opcode = vex("vpermpd", 1, 3, 0x01).w(true);
pub const ZIP_LOW: Twins = floats(["vunpcklps", "vunpcklpd"], 0x14);
pub const ZIP_HIGH: Twins = floats(["vunpckhps", "vunpckhpd"], 0x15);

/// For 1, 2, 4 and 8 bytes.
pub const LOAD_WORD: [Opcode; 4] = [
    general("movzx", 1, 0xb6),
    general("movzx", 1, 0xb7),
    general("mov", 0, 0x8b).w(false),
    general("mov", 0, 0x8b),
];
pub const STORE_WORD: [Opcode; 4] = [
    general("mov", 0, 0x88).w(false).storing(),
    Opcode { prefix: 1, ..general("mov", 0, 0x89).w(false).storing() },
    general("mov", 0, 0x89).w(false).storing(),
    general("mov", 0, 0x89).storing(),
];
pub const MOVE_WORD: Opcode = LOAD_WORD[3];
pub const ADDRESS: Opcode = general("lea", 0, 0x8d);
pub const AND_WORD: Opcode = general("and", 0, 0x23);
pub const MULTIPLY_WORD: Opcode = general("imul", 1, 0xaf);
pub const MULTIPLY_BY_IMMEDIATE: Opcode = general("imul", 0, 0x69);
pub const COMPARE_WORDS: Opcode = general("cmp", 0, 0x3b);
pub const COMPARE_WITH_IMMEDIATE: Opcode = general("cmp", 0, 0x81).digit(7);
pub const CALL: Opcode = general("call", 0, 0xff).digit(2).w(false);
