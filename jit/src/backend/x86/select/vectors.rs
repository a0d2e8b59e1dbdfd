//! The instructions on vectors that AVX2 and AVX-512 share.

use super::{Selector, on, width_of};
use crate::backend::x86::machine::{Inst, Operand};
use crate::backend::x86::opcodes as x86;
use crate::vector::{Op, Predicate, Type, Value};

impl Selector<'_> {
    /// The last of the instructions that give a vector or a mask.
    pub(super) fn on_vectors(&mut self, op: Op, args: &[Value], ty: Type) -> Inst {
        let width = ty.width();
        let round = if self.function.has_masks { x86::avx512::ROUND } else { x86::ROUND }.of(width);
        match (op, args) {
            (Op::Argument(number), _) => {
                Inst::new(x86::BROADCAST.of(width), None, Operand::Record(8 * number as usize))
            }
            (Op::Compare(predicate), &[a, b]) => {
                self.two(x86::COMPARE.of(width), a, b).with(match predicate {
                    Predicate::Eq => 0,
                    Predicate::Lt => 1,
                    Predicate::Le => 2,
                    Predicate::Unordered => 3,
                    Predicate::Ne => 4,
                })
            }
            (Op::Sqrt, &[x]) => self.one(x86::SQRT.of(width), x),
            (Op::Floor, &[x]) => self.one(round, x).with(9),
            (Op::Ceil, &[x]) => self.one(round, x).with(10),
            (Op::Trunc, &[x]) => self.one(round, x).with(11),
            (Op::Shl(count), &[x]) => self.one(x86::SHIFT_LEFT.of(width), x).with(count.into()),
            (Op::Shr(count), &[x]) => self.one(x86::SHIFT_RIGHT.of(width), x).with(count.into()),
            (Op::Permute(order), &[x]) => {
                let fields = (0..4).map(|lane| (order as i32 >> (4 * lane) & 3) << (2 * lane));
                self.one(x86::PERMUTE_FOUR, x).with(fields.sum())
            }
            (Op::Swap(bytes), &[x]) => swapped_in_blocks(self.register(x), bytes),
            (_, &[a, b]) => {
                let opcode = match op {
                    Op::Add => x86::ADD.of(width),
                    Op::Sub => x86::SUB.of(width),
                    Op::Mul => x86::MUL.of(width),
                    Op::Div => x86::DIV.of(width),
                    Op::Max => x86::MAX.of(width),
                    Op::Min => x86::MIN.of(width),
                    Op::IntAdd => x86::INT_ADD.of(width),
                    Op::IntSub => x86::INT_SUB.of(width),
                    Op::IntGreater => x86::INT_GREATER,
                    Op::IntEqual => x86::INT_EQUAL,
                    Op::ShlEach => x86::SHIFT_EACH_LEFT,
                    Op::ShrEach => x86::SHIFT_EACH_RIGHT,
                    Op::And => x86::AND.of(width),
                    Op::Or => x86::OR.of(width),
                    Op::Xor => x86::XOR.of(width),
                    Op::AndNot => x86::AND_NOT.of(width),
                    Op::Zip { bytes, high } => {
                        if high { x86::ZIP_HIGH } else { x86::ZIP_LOW }.of(width_of(bytes))
                    }
                    _ => unreachable!("{op:?} does not take two vectors"),
                };
                self.two(opcode, a, b)
            }
            _ => unreachable!("{op:?} gives no vector"),
        }
    }

    /// A vector whose low half has these `f64` as `f32`.
    pub(super) fn demoted(&mut self, x: Value) -> Value {
        let demoted = self.one(x86::DEMOTE, x);
        self.vector(demoted)
    }

    /// The vector of 0 or 1 in each lane, from a word with a byte for each.
    pub(super) fn spread(&mut self, word: Value, ty: Type) -> Value {
        let moved = self.one(x86::FROM_WORD, word);
        let low = self.vector(moved);
        self.vector(on(x86::FROM_BYTES.of(ty.width()), None, low))
    }
}

/// [`Op::Swap`] of 4 or 8 bytes, on a virtual register.
pub fn swapped_in_blocks(x: Value, bytes: u8) -> Inst {
    on(x86::SHUFFLE, Some(x), x).with(if bytes == 4 { 0xb1 } else { 0x4e })
}
