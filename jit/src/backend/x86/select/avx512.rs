//! What AVX-512 does in its own way. A mask has a register with a bit for each lane, and zeros above those.

use super::vectors::swapped_in_blocks;
use super::{Selector, on, width_of};
use crate::backend::x86::demand::permuted;
use crate::backend::x86::machine::{Class, Extent, Inst, Operand};
use crate::backend::x86::opcodes::{self as x86, avx512};
use crate::vector::{BLOCK, Op, Type, Value, Width};

impl Selector<'_> {
    /// The mask with these bits.
    pub(super) fn mask(&mut self, bits: u64) -> Value {
        self.pooled(bits.to_le_bytes().into_iter().collect(), Class::Mask, Extent::Bytes(8))
    }

    /// The mask of the 32-bit lanes in this many bytes.
    pub(super) fn first_bytes(&mut self, bytes: u8) -> Value {
        self.mask((1 << (bytes / 4)) - 1)
    }

    fn lanes(&self, width: Width) -> i32 {
        (self.function.vector_bytes / width.bytes()) as i32
    }

    /// The mask register of a condition.
    pub(super) fn condition(&mut self, condition: Value) -> Value {
        let register = self.register(condition);
        match self.function.ty(condition) {
            Type::Vector(width) => self.emit(Class::Mask, on(avx512::FROM_SIGNS.of(width), None, register)),
            _ => register,
        }
    }

    /// [`Op::Swap`], on a virtual register.
    fn swapped(&self, x: Value, bytes: u8) -> Inst {
        let order = match (bytes, self.function.vector_bytes) {
            (4 | 8, _) => return swapped_in_blocks(x, bytes),
            (16, 32) => 1,
            (16, _) => 0xb1,
            _ => 0x4e,
        };
        on(avx512::SHUFFLE_BLOCKS, Some(x), x).with(order)
    }

    /// The last of the instructions that give a vector or a mask, unless they are [shared](Selector::on_vectors).
    pub(super) fn with_avx512(
        &mut self,
        op: Op,
        args: &[Value],
        memory: Option<Operand>,
        result: Value,
    ) -> Option<Inst> {
        let (ty, length, half) =
            (self.function.ty(result), self.length(result), self.code.extension.vector_bytes / 2);
        let width = ty.width();
        let join = |bytes| if bytes == BLOCK as u8 { avx512::JOIN_BLOCKS } else { avx512::JOIN_HALVES };
        Some(match (op, args, memory) {
            _ if ty == Type::Mask(width) => return self.on_masks(op, args, width),
            (Op::Load(bytes @ (4 | 8)), _, Some(memory)) => {
                Inst::new(x86::LOAD_FIRST.of(width_of(bytes)), None, memory)
            }
            (Op::Load(bytes), _, Some(memory)) if bytes.is_power_of_two() => {
                Inst::new(x86::MOVE.0.at(bytes), None, memory)
            }
            (Op::Load(bytes), _, Some(memory)) => {
                let opcode = x86::MOVE.0.at(bytes.next_power_of_two()).zeroing();
                Inst::new(opcode, None, memory).masked(self.first_bytes(bytes))
            }
            (Op::InsertInBlock { bytes: 4, at }, &[x], Some(memory)) => {
                Inst::new(avx512::INSERT_SINGLE, Some(self.register(x)), memory).with((at / 4 * 16).into())
            }
            (Op::InsertInBlock { .. }, &[x], Some(memory)) => {
                Inst::new(avx512::INSERT_DOUBLE, Some(self.register(x)), memory)
            }
            (Op::Join(bytes), &[a, b], _) => self.two(join(bytes), a, b).with(1),
            (Op::Splat, &[word], _) => self.one(avx512::SPLAT, word),
            (Op::IntMul, &[a, b], _) => self.two(avx512::INT_MUL, a, b),
            (Op::Bits, &[mask], _) => self.one(avx512::TO_BITS.of(width), mask),
            (Op::Select, &[condition, a, b], _) => {
                let mask = self.condition(condition);
                match self.known[b.index()] {
                    Some(0) => self.one(x86::MOVE.of(width).zeroing(), a),
                    _ => self.two(avx512::SELECT.of(width), b, a),
                }
                .masked(mask)
            }
            (Op::Blend(lanes), &[a, b], _) => {
                self.two(avx512::SELECT.of(width), a, b).masked(self.mask(lanes.into()))
            }
            (Op::Widen { high: false }, &[x], _) => self.one(x86::PROMOTE, x),
            (Op::Widen { high: true }, &[x], _) => {
                let x = self.register(x);
                on(x86::PROMOTE, None, self.vector(self.swapped(x, half)))
            }
            (Op::Narrow, &[low, high], _) => {
                let [low, high] = [low, high].map(|half| self.demoted(half));
                on(join(half), Some(low), high).with(1)
            }
            (Op::Permute(order), &[x], _) if length.max(permuted(order, length)) > 32 => {
                let indices = (0..8).flat_map(|lane| u64::from(order >> (4 * lane) & 15).to_le_bytes());
                let indices = self.pooled(indices.collect(), Class::Vector, Extent::Bytes(64));
                Inst { left: Some(indices), ..self.one(avx512::PERMUTE.on_register(), x) }
            }
            (Op::Swap(bytes), &[x], _) => {
                let x = self.register(x);
                self.swapped(x, bytes)
            }
            (Op::Block(number), &[x], _) => {
                let x = self.register(x);
                on(avx512::SHUFFLE_BLOCKS.at(if number < 2 { 32 } else { 64 }), Some(x), x)
                    .with(number.into())
            }
            _ => return None,
        })
    }

    /// The same for a mask. Comparisons are shared.
    fn on_masks(&mut self, op: Op, args: &[Value], width: Width) -> Option<Inst> {
        let lanes = self.lanes(width);
        Some(match (op, args) {
            (Op::Argument(number), _) => {
                let load = Inst::new(avx512::MOVE_MASK, None, Operand::Record(8 * number as usize));
                on(avx512::AND, Some(self.emit(Class::Mask, load)), self.mask((1 << lanes) - 1))
            }
            (Op::Truths, &[word]) => {
                let ones = self.spread(word, Type::Vector(width));
                on(avx512::TEST.of(width), Some(ones), ones)
            }
            (Op::And, &[a, b]) => self.two(avx512::AND, a, b),
            (Op::AndNot, &[a, b]) => self.two(avx512::AND_NOT, a, b),
            (Op::Or, &[a, b]) => self.two(avx512::OR, a, b),
            (Op::Xor, &[a, b]) => self.two(avx512::XOR, a, b),
            (Op::Select, &[condition, a, b]) => {
                let condition = self.condition(condition);
                let [a, b] = [(avx512::AND, a), (avx512::AND_NOT, b)].map(|(opcode, x)| {
                    let x = self.register(x);
                    self.emit(Class::Mask, on(opcode, Some(condition), x))
                });
                on(avx512::OR, Some(a), b)
            }
            (Op::Widen { high: true }, &[x]) => self.one(avx512::SHIFT_RIGHT, x).with(lanes),
            (Op::Widen { high: false }, &[x]) => {
                on(avx512::AND, Some(self.register(x)), self.mask((1 << lanes) - 1))
            }
            (Op::Narrow, &[low, high]) => {
                let shifted = self.one(avx512::SHIFT_LEFT, high).with(lanes / 2);
                on(avx512::OR, Some(self.register(low)), self.emit(Class::Mask, shifted))
            }
            (Op::Swap(bytes), &[x]) => {
                let bits = self.one(avx512::TO_BITS.of(width), x);
                let bits = self.vector(bits);
                on(avx512::FROM_SIGNS.of(width), None, self.vector(self.swapped(bits, bytes)))
            }
            _ => return None,
        })
    }
}
