//! What AVX2 does in its own way. A mask is a vector whose lanes are all ones or all zeros.

use super::{Selector, on, width_of};
use crate::backend::x86::machine::{Inst, Operand};
use crate::backend::x86::opcodes as x86;
use crate::vector::{Op, Type, Value};

fn broadcast(bytes: u8, memory: Operand) -> Inst {
    Inst::new(
        if bytes == 16 { x86::BROADCAST_BLOCK } else { x86::BROADCAST.of(width_of(bytes)) },
        None,
        memory,
    )
}

impl Selector<'_> {
    /// The last of the instructions that give a vector or a mask, unless they are [shared](Selector::on_vectors).
    pub(super) fn with_avx2(
        &mut self,
        op: Op,
        args: &[Value],
        memory: Option<Operand>,
        ty: Type,
    ) -> Option<Inst> {
        let (width, is_mask) = (ty.width(), matches!(ty, Type::Mask(_)));
        Some(match (op, args, memory) {
            (Op::Broadcast(bytes), _, Some(memory)) => broadcast(bytes, memory),
            (Op::Insert { bytes: 16, at }, &[x], Some(memory)) => {
                Inst::new(x86::INSERT_BLOCK, Some(self.register(x)), memory).with((at / 16).into())
            }
            (Op::Insert { bytes, at }, &[x], Some(memory)) => {
                let piece = self.vector(broadcast(bytes, memory));
                on(x86::BLEND, Some(self.register(x)), piece).with(((1 << (bytes / 4)) - 1) << (at / 4))
            }
            (Op::Splat, &[word], _) => {
                let moved = self.one(x86::FROM_WORD, word);
                on(x86::BROADCAST.of(width), None, self.vector(moved))
            }
            (Op::Truths, &[word], _) => {
                on(x86::INT_SUB.of(width), Some(self.zero(ty)), self.spread(word, ty))
            }
            (Op::IntMul, &[a, b], _) => {
                let [a, b] = [a, b].map(|x| self.register(x));
                let [first, second] = [(a, b), (b, a)].map(|(x, y)| {
                    let high = self.vector(on(x86::SHIFT_RIGHT.of(width), None, x).with(32));
                    self.vector(on(x86::MULTIPLY_HALVES, Some(high), y))
                });
                let crossed = self.vector(on(x86::INT_ADD.of(width), Some(first), second));
                let high = self.vector(on(x86::SHIFT_LEFT.of(width), None, crossed).with(32));
                let low = self.vector(on(x86::MULTIPLY_HALVES, Some(a), b));
                on(x86::INT_ADD.of(width), Some(low), high)
            }
            (Op::Select, &[condition, a, b], _) => {
                let condition = self.register(condition);
                self.two(x86::SELECT.of(width), b, a).masked(condition)
            }
            (Op::Widen { high }, &[x], _) => {
                let mut x = self.register(x);
                if high {
                    x = self.vector(on(x86::PERMUTE_BLOCKS, Some(x), x).with(1));
                }
                on(if is_mask { x86::EXTEND } else { x86::PROMOTE }, None, x)
            }
            (Op::Narrow, &[low, high], _) if is_mask => {
                let even_lanes = self.two(x86::SHUFFLE, low, high).with(0x88);
                on(x86::PERMUTE_FOUR, None, self.vector(even_lanes)).with(0xd8)
            }
            (Op::Narrow, &[low, high], _) => {
                let [low, high] = [low, high].map(|half| self.demoted(half));
                on(x86::INSERT_BLOCK, Some(low), high).with(1)
            }
            (Op::Blend(lanes), &[a, b], _) => {
                let halves = (0..4).map(|lane| (3 * i32::from(lanes >> lane & 1)) << (2 * lane));
                self.two(x86::BLEND, a, b).with(halves.sum())
            }
            (Op::Swap(16) | Op::Block(_), &[x], _) => {
                let x = self.register(x);
                on(x86::PERMUTE_BLOCKS, Some(x), x).with(i32::from(op != Op::Block(0)))
            }
            _ => return None,
        })
    }
}
