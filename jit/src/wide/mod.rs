//! Innermost loops at 256 bits, for x86-64 with AVX2.
//!
//! Cranelift's vectors stop at 128 bits, which leaves half of such a CPU idle in a loop of plain arithmetic.
//! So the whole vectors of a long row go to a leaf function that is assembled here. Cranelift compiles all the
//! rest: the loops around it, the row's last points, and every row that needs more than the few instructions
//! in [`opcodes`]. A [`Routine`] is straight-line code in a counted loop, so one pass [`allocate`]s its
//! registers, and [`encode`] writes it.
//!
//! The function takes one pointer, by the System V convention, to a record that is aligned to 32 bytes. The
//! record has 8-byte arguments, then 32-byte slots. The first arguments are where each loop ends, in points.

mod allocate;
pub mod build;
mod encode;
pub mod opcodes;

use allocate::Allocator;
use encode::{Assembler, Memory};
use opcodes::Opcode;

/// The bytes of a vector.
pub const VECTOR: usize = 32;
const REGISTERS: u8 = 16;
/// The most registers for values that pass from one turn of a loop to the next.
const CARRIED_REGISTERS: usize = 8;

/// A vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A value that is defined once, and lasts for one turn of a loop.
    Temp(usize),
    /// One of the routine's [`Fixed`] values.
    Fixed(usize),
    /// The 8-byte argument of this number, for a broadcast.
    Argument(usize),
    /// Memory at `pointer + size * point + distance`, where `pointer` numbers [`Routine::pointers`].
    Stream { pointer: usize, size: u8, distance: i32 },
}

/// A value that lasts for the whole routine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fixed {
    Constant([u8; VECTOR]),
    /// It is set before the loops.
    Invariant,
    /// The loops change it. It is in its slot when the routine returns.
    Carried,
}

/// `result = opcode(left, right, third)`
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub opcode: Opcode,
    pub result: Operand,
    pub left: Option<Operand>,
    pub right: Operand,
    /// The mask of a blend, or the addend of a multiply-add.
    pub third: Option<Operand>,
}

/// Loops over the points of a row.
#[derive(Debug, Default)]
pub struct Routine {
    pub arguments: usize,
    /// The argument that holds each pointer.
    pub pointers: Vec<usize>,
    pub fixed: Vec<Fixed>,
    pub temps: usize,
    pub prologue: Vec<Inst>,
    /// The points per turn and the body of each loop. Each starts where the one before it ended.
    pub loops: Vec<(usize, Vec<Inst>)>,
}

/// An assembled routine.
pub struct Code {
    pub bytes: Vec<u8>,
    /// The instructions as text, if that was asked for.
    pub text: String,
    pub record_bytes: usize,
}

impl Routine {
    /// The offset in the record of a fixed value's slot. Those after the last are for spills.
    pub fn slot(&self, number: usize) -> usize {
        (8 * self.arguments).next_multiple_of(VECTOR) + VECTOR * number
    }

    fn home(&self, number: usize) -> Memory {
        match self.fixed.get(number) {
            Some(Fixed::Constant(bytes)) => Memory::Constant(*bytes),
            _ => Memory::Record(self.slot(number)),
        }
    }

    pub fn assemble(&self, with_text: bool) -> Code {
        // Carried values get registers first. A trial run shows how many are then left for the invariants.
        let carried = (0..self.fixed.len()).filter(|&number| self.fixed[number] == Fixed::Carried);
        let mut pinned: Vec<usize> = carried.take(CARRIED_REGISTERS).collect();
        let (_, needed) = self.assemble_with(&pinned, false);
        let mut uses = vec![0; self.fixed.len()];
        for inst in self.loops.first().into_iter().flat_map(|(_, body)| body) {
            for operand in inst.operands() {
                if let Operand::Fixed(number) = operand {
                    uses[number] += 1;
                }
            }
        }
        let mut invariants: Vec<usize> =
            (0..uses.len()).filter(|&k| self.fixed[k] != Fixed::Carried && uses[k] > 0).collect();
        invariants.sort_by_key(|&number| std::cmp::Reverse(uses[number]));
        pinned.extend(invariants.into_iter().take(usize::from(REGISTERS - needed) - pinned.len()));
        self.assemble_with(&pinned, with_text).0
    }

    /// The code with these fixed values in the highest registers, and how many other registers it uses.
    fn assemble_with(&self, pinned: &[usize], with_text: bool) -> (Code, u8) {
        let mut allocator = Allocator::new(self, pinned, Assembler::new(&self.pointers, with_text));
        let registers = || pinned.iter().copied().zip((0..REGISTERS).rev());
        for (number, register) in
            registers().filter(|&(number, _)| matches!(self.fixed[number], Fixed::Constant(_)))
        {
            allocator.assembler.load(register, self.home(number));
        }
        allocator.block(&self.prologue);
        for (argument, (step, body)) in self.loops.iter().enumerate() {
            let head = allocator.assembler.begin_loop(argument);
            allocator.block(body);
            allocator.assembler.end_loop(head, argument, *step);
        }
        for (number, register) in registers().filter(|&(number, _)| self.fixed[number] == Fixed::Carried) {
            allocator.assembler.store(self.home(number), register);
        }
        let (bytes, text) = allocator.assembler.finish();
        (
            Code { bytes, text, record_bytes: self.slot(self.fixed.len() + allocator.most_spills) },
            allocator.most_registers,
        )
    }
}

impl Inst {
    fn operands(&self) -> impl Iterator<Item = Operand> {
        [self.left, Some(self.right), self.third].into_iter().flatten()
    }
}
