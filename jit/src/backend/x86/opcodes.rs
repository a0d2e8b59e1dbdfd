//! The instructions in use, with their encodings.

use super::opcode::Form::{Evex, Vex};
use super::opcode::Reach::{Bytes, FirstLane, HalfLanes, Vector};
use super::opcode::{Opcode, Twins, double, general, single, twins};

const fn floats(names: [&'static str; 2], byte: u8) -> Twins {
    twins(names, [0, 1], 1, [byte; 2])
}

const fn scalars(names: [&'static str; 2], byte: u8) -> Twins {
    let Twins(single, double) = twins(names, [2, 3], 1, [byte; 2]);
    Twins(single.at(16).reaching(FirstLane), double.at(16).reaching(FirstLane))
}

const fn shifts(names: [&'static str; 2], digit: u8) -> Twins {
    let Twins(single, double) = twins(names, [1; 2], 1, [0x72, 0x73]).on_register();
    Twins(single.digit(digit), double.digit(digit))
}

const fn fused(names: [&'static str; 2], byte: u8) -> Twins {
    let Twins(single, double) = twins(names, [1; 2], 2, [byte; 2]);
    Twins(single, double.w(true))
}

/// An instruction on mask registers. The length is only the L bit of its prefix.
const fn on_masks(name: &'static str, byte: u8, length: u8) -> Opcode {
    single(name, 0, 1, byte).only(Vex).at(length).on_register()
}

pub const ADD: Twins = floats(["vaddps", "vaddpd"], 0x58).commuting();
pub const MUL: Twins = floats(["vmulps", "vmulpd"], 0x59).commuting();
pub const SUB: Twins = floats(["vsubps", "vsubpd"], 0x5c);
pub const DIV: Twins = floats(["vdivps", "vdivpd"], 0x5e);
pub const SQRT: Twins = floats(["vsqrtps", "vsqrtpd"], 0x51);
pub const MIN: Twins = floats(["vminps", "vminpd"], 0x5d);
pub const MAX: Twins = floats(["vmaxps", "vmaxpd"], 0x5f);
pub const COMPARE: Twins = floats(["vcmpps", "vcmppd"], 0xc2);
pub const ROUND: Twins = twins(["vroundps", "vroundpd"], [1; 2], 3, [0x08, 0x09]).only(Vex);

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

pub const INT_ADD: Twins = twins(["vpaddd", "vpaddq"], [1; 2], 1, [0xfe, 0xd4]).commuting();
pub const INT_SUB: Twins = twins(["vpsubd", "vpsubq"], [1; 2], 1, [0xfa, 0xfb]);
/// The 64-bit products of the low halves of the lanes.
pub const MULTIPLY_HALVES: Opcode = double("vpmuludq", 1, 1, 0xf4).commuting();
pub const INT_EQUAL: Opcode = double("vpcmpeqq", 1, 2, 0x29).commuting();
pub const INT_GREATER: Opcode = double("vpcmpgtq", 1, 2, 0x37);
pub const SHIFT_LEFT: Twins = shifts(["vpslld", "vpsllq"], 6);
pub const SHIFT_RIGHT: Twins = shifts(["vpsrld", "vpsrlq"], 2);
pub const SHIFT_EACH_LEFT: Opcode = double("vpsllvq", 1, 2, 0x47).w(true);
pub const SHIFT_EACH_RIGHT: Opcode = double("vpsrlvq", 1, 2, 0x45).w(true);

pub const AND: Twins = floats(["vandps", "vandpd"], 0x54).commuting();
pub const AND_NOT: Twins = floats(["vandnps", "vandnpd"], 0x55);
pub const OR: Twins = floats(["vorps", "vorpd"], 0x56).commuting();
pub const XOR: Twins = floats(["vxorps", "vxorpd"], 0x57).commuting();
/// The second source where the sign bit of the third is set, and the first elsewhere.
pub const SELECT: Twins = twins(["vblendvps", "vblendvpd"], [1; 2], 3, [0x4a, 0x4b]).only(Vex);
/// The second source in the 32-bit lanes that the immediate names, and the first elsewhere.
pub const BLEND: Opcode = single("vblendps", 1, 3, 0x0c).only(Vex);
pub const SIGNS: Twins = floats(["vmovmskps", "vmovmskpd"], 0x50).only(Vex).on_register();

pub const MOVE: Twins =
    Twins(single("vmovups", 0, 1, 0x10).reaching(Vector), double("vmovupd", 1, 1, 0x10).reaching(Vector));
pub const BROADCAST: Twins = Twins(
    single("vbroadcastss", 1, 2, 0x18).reaching(FirstLane),
    double("vbroadcastsd", 1, 2, 0x19).reaching(FirstLane),
);
pub const BROADCAST_BLOCK: Opcode = single("vbroadcastf128", 1, 2, 0x1a).only(Vex);
pub const FROM_WORD: Opcode = double("vmovq", 1, 1, 0x6e).w(true).at(16).reaching(Bytes(8));
pub const FROM_BYTES: Twins = twins(["vpmovzxbd", "vpmovzxbq"], [1; 2], 2, [0x31, 0x32]).on_register();
pub const STORE: Opcode = single("vmovups", 0, 1, 0x11).reaching(Vector).storing();
pub const STORE_FIRST: Twins = {
    let Twins(single, double) = scalars(["vmovss", "vmovsd"], 0x11);
    Twins(single.storing(), double.storing())
};
pub const STORE_SECOND_DOUBLE: Opcode = double("vmovhpd", 1, 1, 0x17).at(16).reaching(Bytes(8)).storing();
pub const STORE_SINGLE: Opcode = single("vextractps", 1, 3, 0x17).at(16).reaching(Bytes(4)).storing();

/// The low half of the `f32` as `f64`, and the `f64` as the low half of the `f32`.
pub const PROMOTE: Opcode = single("vcvtps2pd", 0, 1, 0x5a).reaching(HalfLanes);
pub const DEMOTE: Opcode = double("vcvtpd2ps", 1, 1, 0x5a).on_register();
/// The low four 32-bit integers, extended with their signs.
pub const EXTEND: Opcode = single("vpmovsxdq", 1, 2, 0x25).only(Vex);
pub const PERMUTE_BLOCKS: Opcode = single("vperm2f128", 1, 3, 0x06).only(Vex);
pub const INSERT_BLOCK: Opcode = single("vinsertf128", 1, 3, 0x18).only(Vex);
/// In each block, two 32-bit lanes of the first source and two of the second.
pub const SHUFFLE: Opcode = single("vshufps", 0, 1, 0xc6);
/// By an immediate.
pub const PERMUTE_FOUR: Opcode = double("vpermpd", 1, 3, 0x01).w(true).at(32);
pub const ZIP_LOW: Twins = floats(["vunpcklps", "vunpcklpd"], 0x14);
pub const ZIP_HIGH: Twins = floats(["vunpckhps", "vunpckhpd"], 0x15);

/// The instructions that only code with mask registers has.
pub mod avx512 {
    use super::*;

    pub const ROUND: Twins = twins(["vrndscaleps", "vrndscalepd"], [1; 2], 3, [0x08, 0x09]).only(Evex);
    pub const INT_MUL: Opcode = double("vpmullq", 1, 2, 0x40).only(Evex).commuting();
    /// The second source where the mask holds, and the first elsewhere.
    pub const SELECT: Twins = twins(["vblendmps", "vblendmpd"], [1; 2], 2, [0x65; 2]).only(Evex);
    pub const SPLAT: Opcode = double("vpbroadcastq", 1, 2, 0x7c).only(Evex).on_register();

    /// From memory only, into the first block.
    pub const INSERT_SINGLE: Opcode = single("vinsertps", 1, 3, 0x21).at(16).reaching(Bytes(4));
    pub const INSERT_DOUBLE: Opcode = double("vmovhpd", 1, 1, 0x16).at(16).reaching(Bytes(8));
    pub const JOIN_BLOCKS: Opcode = single("vinsertf32x4", 1, 3, 0x18).only(Evex).at(32).reaching(Bytes(16));
    pub const JOIN_HALVES: Opcode = single("vinsertf32x8", 1, 3, 0x1a).only(Evex).at(64).reaching(Bytes(32));
    /// The low half has blocks of the first source, and the high half of the second.
    pub const SHUFFLE_BLOCKS: Opcode = single("vshuff32x4", 1, 3, 0x23).only(Evex);
    /// By the indices in the first source.
    pub const PERMUTE: Opcode = double("vpermpd", 1, 2, 0x16).only(Evex);

    pub const TO_BITS: Twins = twins(["vpmovm2d", "vpmovm2q"], [2; 2], 2, [0x38; 2]).only(Evex).on_register();
    pub const FROM_SIGNS: Twins =
        twins(["vpmovd2m", "vpmovq2m"], [2; 2], 2, [0x39; 2]).only(Evex).on_register();
    /// Where the sources have a bit in common.
    pub const TEST: Twins = twins(["vptestmd", "vptestmq"], [1; 2], 2, [0x27; 2]).only(Evex);

    pub const MOVE_MASK: Opcode = on_masks("kmovw", 0x90, 16).reaching(Bytes(2));
    pub const STORE_MASK: Opcode = on_masks("kmovw", 0x91, 16).reaching(Bytes(2)).storing();
    pub const MASK_TO_WORD: Opcode = on_masks("kmovw", 0x93, 16);
    pub const AND: Opcode = on_masks("kandw", 0x41, 32);
    pub const AND_NOT: Opcode = on_masks("kandnw", 0x42, 32);
    pub const OR: Opcode = on_masks("korw", 0x45, 32);
    pub const XOR: Opcode = on_masks("kxorw", 0x47, 32);
    pub const SHIFT_RIGHT: Opcode = single("kshiftrw", 1, 3, 0x30).only(Vex).w(true).at(16).on_register();
    pub const SHIFT_LEFT: Opcode = single("kshiftlw", 1, 3, 0x32).only(Vex).w(true).at(16).on_register();
}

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
