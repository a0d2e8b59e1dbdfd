//! Register allocation for straight-line code: when none is free, the value whose next use is furthest gives
//! up its register.

use smallvec::SmallVec;

use super::encode::{Assembler, Memory, Source};
use super::opcodes::MOVE;
use super::{Inst, Operand, REGISTERS, Routine};

#[derive(Clone, Default)]
struct Temp {
    /// The instructions that have yet to read it, the next one last.
    uses: SmallVec<[u32; 4]>,
    register: Option<u8>,
    spill: Option<usize>,
}

pub struct Allocator<'r> {
    routine: &'r Routine,
    pinned: &'r [usize],
    pub assembler: Assembler<'r>,
    temps: Vec<Temp>,
    /// What each register that is not pinned holds.
    holders: Vec<Option<usize>>,
    /// The registers that the current instruction reads, as bits.
    locked: u16,
    free_spills: Vec<usize>,
    pub most_spills: usize,
    pub most_registers: u8,
}

impl<'r> Allocator<'r> {
    pub fn new(routine: &'r Routine, pinned: &'r [usize], assembler: Assembler<'r>) -> Allocator<'r> {
        let (temps, holders) =
            (vec![Temp::default(); routine.temps], vec![None; usize::from(REGISTERS) - pinned.len()]);
        Allocator {
            routine,
            pinned,
            assembler,
            temps,
            holders,
            locked: 0,
            free_spills: Vec::new(),
            most_spills: 0,
            most_registers: 0,
        }
    }

    /// Assembles the instructions whose results are used.
    pub fn block(&mut self, insts: &[Inst]) {
        let mut live = Vec::with_capacity(insts.len());
        for (position, inst) in insts.iter().enumerate().rev() {
            if !matches!(inst.result, Operand::Temp(temp) if self.temps[temp].uses.is_empty()) {
                live.push(inst);
                for operand in inst.operands() {
                    if let Operand::Temp(temp) = operand {
                        self.temps[temp].uses.push(position as u32);
                    }
                }
            }
        }
        live.into_iter().rev().for_each(|&inst| self.instruction(inst));
    }

    fn instruction(&mut self, mut inst: Inst) {
        if let Some(left) = &mut inst.left
            && inst.opcode.commutes
            && matches!(self.source(*left), Source::Memory(_))
        {
            std::mem::swap(left, &mut inst.right);
        }
        self.locked = 0;
        for operand in inst.operands() {
            if let Source::Register(register) = self.source(operand) {
                self.locked |= 1 << register;
            }
        }
        let target = match inst.result {
            Operand::Temp(_) => None,
            result => Some(self.source(result)),
        };
        if let (MOVE, Some(Source::Memory(memory))) = (inst.opcode, target) {
            let register = self.in_register(inst.right);
            self.assembler.store(memory, register);
            return self.retire(&inst);
        }
        let left = inst.left.map(|left| self.in_register(left));
        let result = if inst.opcode.accumulates {
            let result = self.accumulator(&inst, target);
            let right = self.source(inst.right);
            self.assembler.vector(inst.opcode, result, left, right, None);
            self.retire(&inst);
            result
        } else {
            let (mask, right) = (inst.third.map(|mask| self.in_register(mask)), self.source(inst.right));
            // An instruction reads its operands before it writes, so their registers may hold the result.
            let dying = inst.operands().find_map(|operand| self.dying(operand));
            let loaded = [left, mask]
                .into_iter()
                .flatten()
                .find(|&register| self.holders.get(usize::from(register)) == Some(&None));
            let result = match target {
                Some(Source::Register(pinned)) => pinned,
                _ => dying.or(loaded).unwrap_or_else(|| self.free_register()),
            };
            self.assembler.vector(inst.opcode, result, left, right, mask);
            self.retire(&inst);
            result
        };
        match (inst.result, target) {
            (Operand::Temp(temp), _) => self.assign(temp, result),
            (_, Some(Source::Memory(memory))) => self.assembler.store(memory, result),
            _ => {}
        }
    }

    /// A register that holds the addend of a multiply-add, and that may be overwritten.
    fn accumulator(&mut self, inst: &Inst, target: Option<Source>) -> u8 {
        let addend = inst.third.expect("a multiply-add has an addend");
        match (self.source(addend), self.dying(addend)) {
            (Source::Register(register), _) if target == Some(Source::Register(register)) => register,
            (_, Some(register)) => register,
            (source, None) => {
                debug_assert!(
                    !matches!(target, Some(Source::Register(_))),
                    "a total accumulates into itself"
                );
                let register = self.free_register();
                self.assembler.vector(MOVE, register, None, source, None);
                register
            }
        }
    }

    /// The register of a temporary that the current instruction is the last to read.
    fn dying(&self, operand: Operand) -> Option<u8> {
        let Operand::Temp(temp) = operand else { return None };
        let Temp { uses, register, .. } = &self.temps[temp];
        register.filter(|_| uses.first() == uses.last())
    }

    fn source(&self, operand: Operand) -> Source {
        match operand {
            Operand::Temp(temp) => match self.temps[temp] {
                Temp { register: Some(register), .. } => Source::Register(register),
                Temp { spill, .. } => Source::Memory(self.spill_slot(spill.expect("a value is somewhere"))),
            },
            Operand::Fixed(number) => match self.pinned.iter().position(|&pinned| pinned == number) {
                Some(rank) => Source::Register(REGISTERS - 1 - rank as u8),
                None => Source::Memory(self.routine.home(number)),
            },
            Operand::Argument(number) => Source::Memory(Memory::Record(8 * number)),
            Operand::Stream { pointer, size, distance } => {
                Source::Memory(Memory::Stream { pointer, size, distance })
            }
        }
    }

    fn spill_slot(&self, spill: usize) -> Memory {
        self.routine.home(self.routine.fixed.len() + spill)
    }

    fn in_register(&mut self, operand: Operand) -> u8 {
        let memory = match self.source(operand) {
            Source::Register(register) => return register,
            Source::Memory(memory) => memory,
        };
        let register = self.free_register();
        self.assembler.load(register, memory);
        if let Operand::Temp(temp) = operand {
            self.assign(temp, register);
        }
        register
    }

    fn assign(&mut self, temp: usize, register: u8) {
        self.holders[usize::from(register)] = Some(temp);
        self.temps[temp].register = Some(register);
    }

    /// Locks an empty register that the current instruction does not use.
    fn free_register(&mut self) -> u8 {
        let next_use = |&register: &u8| {
            self.holders[usize::from(register)].and_then(|temp| self.temps[temp].uses.last().copied())
        };
        let unlocked =
            (0..self.holders.len() as u8).rev().filter(|register| self.locked >> register & 1 == 0);
        let register = unlocked.max_by_key(|register| next_use(register).unwrap_or(u32::MAX));
        let register = register.expect("an instruction has fewer operands than there are registers");
        if let Some(temp) = self.holders[usize::from(register)].take() {
            self.temps[temp].register = None;
            if self.temps[temp].spill.is_none() {
                let spill = self.free_spills.pop().unwrap_or(self.most_spills);
                self.most_spills = self.most_spills.max(spill + 1);
                self.temps[temp].spill = Some(spill);
                self.assembler.store(self.spill_slot(spill), register);
            }
        }
        self.locked |= 1 << register;
        self.most_registers = self.most_registers.max(register + 1);
        register
    }

    /// Frees what the instruction was the last to read.
    fn retire(&mut self, inst: &Inst) {
        for operand in inst.operands() {
            let Operand::Temp(temp) = operand else { continue };
            let temp = &mut self.temps[temp];
            temp.uses.pop();
            if temp.uses.is_empty() {
                self.free_spills.extend(temp.spill.take());
                temp.register
                    .take()
                    .into_iter()
                    .for_each(|register| self.holders[usize::from(register)] = None);
            }
        }
    }
}
