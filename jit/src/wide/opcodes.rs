//! The AVX2 instructions in use, with their VEX encodings.

/// An instruction on 256-bit vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode {
    pub name: &'static str,
    /// 1, 2 or 3, for the opcode maps `0F`, `0F38` and `0F3A`.
    pub map: u8,
    pub byte: u8,
    /// Whether the implied prefix is `66`.
    pub prefixed: bool,
    /// The VEX.W bit.
    pub w: bool,
    pub immediate: Option<u8>,
    /// Whether the two operands may be swapped.
    pub commutes: bool,
    /// Whether the third operand is also the result.
    pub accumulates: bool,
}

const fn opcode(name: &'static str, prefixed: bool, map: u8, byte: u8) -> Opcode {
    Opcode { name, map, byte, prefixed, w: false, immediate: None, commutes: false, accumulates: false }
}

impl Opcode {
    const fn commuting(self) -> Opcode {
        Opcode { commutes: true, ..self }
    }

    const fn with_w(self) -> Opcode {
        Opcode { w: true, ..self }
    }

    const fn with(self, immediate: u8) -> Opcode {
        Opcode { immediate: Some(immediate), ..self }
    }
}

/// An instruction for `f32` and its twin for `f64`.
pub type Twins = [Opcode; 2];

const fn twins(names: [&'static str; 2], byte: u8, commutes: bool) -> Twins {
    [
        Opcode { commutes, ..opcode(names[0], false, 1, byte) },
        Opcode { commutes, ..opcode(names[1], true, 1, byte) },
    ]
}

const fn compare(predicate: u8, commutes: bool) -> Twins {
    let [single, double] = twins(["vcmpps", "vcmppd"], 0xc2, commutes);
    [single.with(predicate), double.with(predicate)]
}

const fn round(mode: u8) -> Twins {
    [opcode("vroundps", true, 3, 0x08).with(mode), opcode("vroundpd", true, 3, 0x09).with(mode)]
}

pub const ADD: Twins = twins(["vaddps", "vaddpd"], 0x58, true);
pub const MUL: Twins = twins(["vmulps", "vmulpd"], 0x59, true);
pub const SUB: Twins = twins(["vsubps", "vsubpd"], 0x5c, false);
pub const DIV: Twins = twins(["vdivps", "vdivpd"], 0x5e, false);
pub const SQRT: Twins = twins(["vsqrtps", "vsqrtpd"], 0x51, false);
/// `if left < right { left } else { right }`
pub const MIN: Twins = twins(["vminps", "vminpd"], 0x5d, false);
/// `if left > right { left } else { right }`
pub const MAX: Twins = twins(["vmaxps", "vmaxpd"], 0x5f, false);
pub const EQUAL: Twins = compare(0, true);
pub const LESS: Twins = compare(1, false);
pub const LESS_OR_EQUAL: Twins = compare(2, false);
pub const UNORDERED: Twins = compare(3, true);
pub const NOT_EQUAL: Twins = compare(4, true);
pub const FLOOR: Twins = round(9);
pub const CEIL: Twins = round(10);
/// `left * right + third`
pub const MULTIPLY_ADD: Twins = [
    Opcode { accumulates: true, ..opcode("vfmadd231ps", true, 2, 0xb8).commuting() },
    Opcode { accumulates: true, ..opcode("vfmadd231pd", true, 2, 0xb8).commuting().with_w() },
];
/// `if third { right } else { left }`
pub const BLEND: Twins = [opcode("vblendvps", true, 3, 0x4a), opcode("vblendvpd", true, 3, 0x4b)];
pub const BROADCAST: Twins = [opcode("vbroadcastss", true, 2, 0x18), opcode("vbroadcastsd", true, 2, 0x19)];

/// A load, a store or a copy, as its operands say.
pub const MOVE: Opcode = opcode("vmovups", false, 1, 0x10);
pub const STORE: Opcode = opcode("vmovups", false, 1, 0x11);
pub const AND: Opcode = opcode("vandps", false, 1, 0x54).commuting();
/// `!left & right`
pub const AND_NOT: Opcode = opcode("vandnps", false, 1, 0x55);
pub const OR: Opcode = opcode("vorps", false, 1, 0x56).commuting();
pub const XOR: Opcode = opcode("vxorps", false, 1, 0x57).commuting();

pub const ADD_I64: Opcode = opcode("vpaddq", true, 1, 0xd4).commuting();
pub const SUB_I64: Opcode = opcode("vpsubq", true, 1, 0xfb);
pub const EQUAL_I64: Opcode = opcode("vpcmpeqq", true, 2, 0x29).commuting();
pub const GREATER_I64: Opcode = opcode("vpcmpgtq", true, 2, 0x37);
pub const SHIFT_LEFT: Opcode = opcode("vpsllvq", true, 2, 0x47).with_w();
pub const SHIFT_RIGHT: Opcode = opcode("vpsrlvq", true, 2, 0x45).with_w();

/// The low four `f32` as `f64`, and four `f64` as the low four `f32`.
pub const PROMOTE: Opcode = opcode("vcvtps2pd", false, 1, 0x5a);
pub const DEMOTE: Opcode = opcode("vcvtpd2ps", true, 1, 0x5a);
/// The low four 32-bit integers, extended with their signs.
pub const WIDEN: Opcode = opcode("vpmovsxdq", true, 2, 0x25);
/// The high half of `left`, in the low half.
pub const HIGH_HALF: Opcode = opcode("vperm2f128", true, 3, 0x06).with(0x01);
/// The low half of `left`, and then that of `right`.
pub const LOW_HALVES: Opcode = opcode("vinsertf128", true, 3, 0x18).with(1);
/// In each half, the even 32-bit lanes of `left` and then those of `right`.
pub const EVEN_LANES: Opcode = opcode("vshufps", false, 1, 0xc6).with(0x88);
/// The two middle quarters swapped.
pub const SWAP_MIDDLE: Opcode = opcode("vpermpd", true, 3, 0x01).with_w().with(0xd8);
