//! Register allocation in one pass. When no register is free, the value whose next use is furthest gives up its own.
//!
//! Every value has a home in memory, which is written only when it must be. Where control flow joins, the later path
//! puts each value back where the earlier one had it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::assembler::{Assembler, Label};
use super::encode::{Instruction, Location, Memory, RECORD, Register};
use super::liveness::Liveness;
use super::machine::{Class, Condition, Extent, Inst, Item, Operand, Selected};
use super::opcode::Opcode;
use super::opcodes::{self as x86, avx512};
use super::registers::{self, State};
use crate::vector::{BLOCK, Value, Width};

/// The registers for the arguments of a call, and then that for its address.
const ARGUMENTS: [Register; 6] = [RECORD, Register(6), Register(2), Register(1), Register(8), Register(9)];
const CALLEE: Register = Register(0);

/// A loop or branch that is open: the state in which control goes on, the start of a loop, and where both end.
struct Join {
    state: State,
    head: Label,
    exit: Label,
}

struct Allocator<'c> {
    code: &'c Selected,
    liveness: Liveness,
    assembler: &'c mut Assembler,
    position: u32,
    state: State,
    /// For each value, the register that it was last put in, which may have another by now.
    places: Vec<Register>,
    /// The registers that the current item uses, as bits.
    locked: u64,
    joins: Vec<Join>,
    /// For each value that has one, the offset of its slot in the record.
    slots: Vec<Option<u32>>,
    /// The slots of vectors and those of eight bytes, by the position after which each is free.
    tenancies: [BinaryHeap<Reverse<(u32, u32)>>; 2],
    record_bytes: usize,
}

/// Assembles the code, and gives the bytes of its record.
pub fn allocate(code: &Selected, assembler: &mut Assembler) -> usize {
    let mut allocator = Allocator {
        code,
        liveness: Liveness::new(code),
        assembler,
        position: 0,
        state: State::EMPTY,
        places: vec![RECORD; code.values.len()],
        locked: 0,
        joins: Vec::new(),
        slots: vec![None; code.values.len()],
        tenancies: Default::default(),
        record_bytes: code.record_bytes,
    };
    for (position, item) in (0..).zip(&code.items) {
        (allocator.position, allocator.locked) = (position, 0);
        item.operands(|value| allocator.locked |= allocator.find(value).map_or(0, Register::bit));
        allocator.item(item);
        item.operands(|value| allocator.release(value));
        item.result().into_iter().for_each(|value| allocator.release(value));
    }
    allocator.record_bytes
}

impl Allocator<'_> {
    fn class(&self, value: Value) -> Class {
        self.code.values[value.index()].class
    }

    fn find(&self, value: Value) -> Option<Register> {
        Some(self.places[value.index()]).filter(|&register| self.state.holder(register) == Some(value))
    }

    fn put(&mut self, value: Value, register: Register, dirty: bool) {
        self.places[value.index()] = register;
        self.state.set(register, Some(value), dirty);
    }

    fn is_live(&self, value: Value) -> bool {
        self.liveness.is_live(value, self.position)
    }

    fn home(&mut self, value: Value) -> Memory {
        if let Some(offset) = self.code.values[value.index()].constant {
            return Memory::Constant(offset);
        }
        let is_short = !matches!(self.code.extent(value), Extent::Bytes(16..));
        let vector = usize::from(self.code.extension.vector_bytes);
        let offset = *self.slots[value.index()].get_or_insert_with(|| {
            let tenancies = &mut self.tenancies[usize::from(is_short)];
            if tenancies.peek().is_none_or(|&Reverse((until, _))| until >= self.position) {
                let offsets = (self.record_bytes..self.record_bytes + vector).step_by(if is_short {
                    8
                } else {
                    vector
                });
                tenancies.extend(offsets.map(|offset| Reverse((0, offset as u32))));
                self.record_bytes += vector;
            }
            let Reverse((_, offset)) = tenancies.pop().expect("a slot is free");
            tenancies.push(Reverse((self.liveness.last_use(value).max(self.position), offset)));
            offset
        });
        Memory::in_record(offset as usize)
    }

    /// Copies a value into a register.
    fn fetch(&mut self, register: Register, value: Value, source: Location) {
        let opcode = match (self.class(value), self.code.extent(value), source) {
            _ if source == Location::Register(register) => return,
            (Class::General, ..) => x86::MOVE_WORD,
            (Class::Mask, ..) => avx512::MOVE_MASK,
            (_, Extent::Bytes(bytes), _) => x86::MOVE.0.at(bytes),
            (_, Extent::First(_), Location::Memory(_)) => x86::LOAD_FIRST.of(Width::Double),
            (_, Extent::First(_), _) => x86::MOVE.0.at(BLOCK as u8),
            (_, Extent::Repeated(_), Location::Memory(_)) => x86::BROADCAST.of(Width::Double),
            (_, Extent::Repeated(_), _) => x86::MOVE.0,
        };
        self.assembler.instruction(Instruction::new(opcode, Some(register), source));
    }

    fn location(&mut self, value: Value) -> Location {
        self.find(value).map_or_else(|| Location::Memory(self.home(value)), Location::Register)
    }

    /// Frees the register of a value that nothing reads any more.
    fn release(&mut self, value: Value) {
        if let Some(register) = self.find(value).filter(|_| !self.is_live(value)) {
            self.state.set(register, None, false);
        }
    }

    /// Brings the home of a register's value up to date.
    fn save(&mut self, register: Register) {
        if let Some(value) = self.state.holder(register).filter(|_| self.state.is_dirty(register)) {
            let opcode = match (self.class(value), self.code.extent(value)) {
                (Class::General, _) => x86::STORE_WORD[3],
                (Class::Mask, _) => avx512::STORE_MASK,
                (_, Extent::Bytes(bytes)) => x86::STORE.at(bytes),
                _ => x86::STORE_FIRST.of(Width::Double),
            };
            let home = Location::Memory(self.home(value));
            self.assembler.instruction(Instruction::new(opcode, Some(register), home));
            self.state.set(register, Some(value), false);
        }
    }

    fn evict(&mut self, register: Register) {
        self.save(register);
        self.state.set(register, None, false);
    }

    /// Locks an empty register that the current item does not use.
    fn free_register(&mut self, class: Class) -> Register {
        let unlocked = registers::of(class, self.code.extension) & !self.locked;
        let register = registers::preferred(unlocked & self.state.empty()).or_else(|| {
            registers::each(unlocked).max_by_key(|&register| {
                self.state.holder(register).and_then(|value| self.liveness.next_use(value, self.position))
            })
        });
        let register = register.expect("an instruction has fewer operands than there are registers");
        self.evict(register);
        self.locked |= register.bit();
        register
    }

    fn in_register(&mut self, value: Value) -> Register {
        self.find(value).unwrap_or_else(|| {
            let (register, home) = (self.free_register(self.class(value)), self.home(value));
            self.fetch(register, value, Location::Memory(home));
            self.put(value, register, false);
            register
        })
    }

    /// Where an instruction reads its last source, and whether it repeats one lane from there. A value that the next few
    /// items read too is loaded, if there is room for it.
    fn source(&mut self, opcode: Opcode, value: Value) -> (Location, bool) {
        const SOON: u32 = 3;
        let soon = self.position + 1..=self.position + SOON;
        if self.find(value).is_none()
            && let Some(repeats) = self.code.reading(opcode, value)
        {
            let free = registers::of(self.class(value), self.code.extension) & self.state.empty();
            if free.count_ones() <= 2
                || !self.liveness.next_use(value, self.position).is_some_and(|next| soon.contains(&next))
            {
                return (Location::Memory(self.home(value)), repeats);
            }
        }
        (Location::Register(self.in_register(value)), false)
    }

    /// The register of a value that the current item may overwrite with its result.
    fn expendable(&self, value: Value, result: Value) -> Option<Register> {
        self.find(value).filter(|_| value == result || !self.is_live(value))
    }

    /// A register with a copy of the value, for the result to replace.
    fn overwritable(&mut self, value: Value, result: Value) -> Register {
        self.expendable(value, result).unwrap_or_else(|| {
            let (register, source) = (self.free_register(self.class(value)), self.location(value));
            self.fetch(register, value, source);
            register
        })
    }

    fn define(&mut self, result: Value, register: Register) {
        self.find(result).into_iter().for_each(|old| self.state.set(old, None, false));
        self.put(result, register, true);
    }

    fn item(&mut self, item: &Item) {
        match *item {
            Item::Inst(inst) => self.instruction(inst, item),
            Item::Copy { result, source } => {
                // A variable stays in its register, where the loop around expects it.
                let register = match self.find(result) {
                    Some(register) => {
                        let location = self.location(source);
                        self.fetch(register, source, location);
                        register
                    }
                    None => self.overwritable(source, result),
                };
                self.define(result, register);
            }
            Item::Fused { forms, width, length, result, args } => {
                self.fused(|form| forms[form].of(width).at(length), result, args)
            }
            Item::Loop { may_skip } => {
                self.enter_loop();
                let [head, exit] = [(); 2].map(|()| self.assembler.label());
                if may_skip {
                    self.assembler.jump(Some(Condition::Equal), exit);
                }
                self.assembler.place_loop(head);
                self.joins.push(Join { state: self.state, head, exit });
            }
            Item::EndLoop => {
                let Join { state, head, exit } = self.joins.pop().expect("a loop is open");
                self.restore(state, self.position - 1);
                self.assembler.jump(Some(Condition::Below), head);
                self.assembler.place(exit);
                state.held().for_each(|(_, value)| self.release(value));
            }
            Item::If(condition) => {
                let [head, exit] = [(); 2].map(|()| self.assembler.label());
                self.assembler.jump(Some(condition), head);
                self.assembler.place(exit);
                self.assembler.open_aside();
                self.assembler.place(head);
                self.joins.push(Join { state: self.state, head, exit });
            }
            Item::EndIf => {
                let Join { state, exit, .. } = self.joins.pop().expect("a branch is open");
                self.restore(state, self.position);
                self.assembler.jump(None, exit);
                self.assembler.close_aside();
            }
            Item::Call(ref words) => self.call(words),
            Item::Fail => self.assembler.fail(),
        }
    }

    fn instruction(&mut self, mut inst: Inst, item: &Item) {
        if let (Some(left), Operand::Value(right)) = (inst.left, inst.right)
            && inst.opcode.commutes
            && self.find(left).is_none()
        {
            (inst.left, inst.right) = (Some(right), Operand::Value(left));
        }
        let [left, mask] = [inst.left, inst.mask].map(|value| value.map(|value| self.in_register(value)));
        let first = inst.first.map(|first| match inst.result {
            Some(result) => self.overwritable(first, result),
            None => self.in_register(first),
        });
        let in_memory = |memory| (Location::Memory(memory), inst.repeats);
        let (right, repeats) = match inst.right {
            Operand::Value(value) => self.source(inst.opcode, value),
            Operand::Record(offset) => in_memory(Memory::in_record(offset)),
            Operand::Memory(address) => in_memory(Memory::At {
                base: self.in_register(address.base),
                index: address.index.map(|(index, scale)| (self.in_register(index), scale)),
                offset: address.offset,
            }),
        };
        // An instruction reads its operands before it writes, so their registers may hold the result.
        let register = first.or_else(|| {
            let result = inst.result?;
            let mut register = self.find(result);
            item.operands(|value| {
                register = register
                    .or(self.expendable(value, result).filter(|_| self.class(value) == self.class(result)))
            });
            register.or_else(|| Some(self.free_register(self.class(result))))
        });
        let Inst { opcode, immediate, .. } = inst;
        self.assembler.instruction(Instruction { opcode, register, left, right, repeats, mask, immediate });
        inst.result.zip(register).into_iter().for_each(|(result, register)| self.define(result, register));
    }

    /// `a * b + c`
    fn fused(&mut self, forms: impl Fn(usize) -> Opcode, result: Value, [a, b, c]: [Value; 3]) {
        let is_held = |value| self.find(value).is_some();
        let replaced = [(a, b), (b, a)].into_iter().find(|&(x, _)| self.expendable(x, result).is_some());
        let (form, first, left, right) =
            match replaced.filter(|_| c != result && self.expendable(c, result).is_none()) {
                Some((x, y)) if is_held(c) => (2, x, c, y),
                Some((x, y)) => (1, x, y, c),
                None if is_held(a) => (0, c, a, b),
                None => (0, c, b, a),
            };
        let (left, register) = (self.in_register(left), self.overwritable(first, result));
        let (right, repeats) = self.source(forms(form), right);
        let instruction = Instruction::new(forms(form), Some(register), right);
        self.assembler.instruction(Instruction { left: Some(left), repeats, ..instruction });
        self.define(result, register);
    }

    /// Fills the registers with what the loop that starts here uses most.
    fn enter_loop(&mut self) {
        let classes = [Class::General, Class::Vector, Class::Mask];
        for class in classes.into_iter().take(2 + usize::from(self.code.extension.has_masks)) {
            let count = registers::of(class, self.code.extension).count_ones() as usize;
            let residents = self.liveness.residents(self.code, self.position, class, count);
            for (register, value) in self.state.held() {
                if self.class(value) == class && !residents.contains(&value) {
                    self.evict(register);
                }
            }
            for value in residents {
                self.in_register(value);
            }
        }
        // A later turn may find any of them changed.
        for (register, value) in self.state.held() {
            let dirty = self.state.is_dirty(register) || self.liveness.changes(value, self.position);
            self.state.set(register, Some(value), dirty);
        }
    }

    /// Moves the values that are read after `position` to where they are in `target`. No flag changes.
    fn restore(&mut self, mut target: State, position: u32) {
        for (register, value) in target.held() {
            if !self.liveness.is_live(value, position) {
                target.set(register, None, false);
            }
        }
        for (register, value) in self.state.held() {
            let stays = target.holder(register) == Some(value) && target.is_dirty(register);
            if !stays && self.liveness.is_live(value, position) {
                self.save(register);
            }
        }
        for (register, value) in target.held() {
            if self.state.holder(register) != Some(value) {
                let home = self.home(value);
                self.fetch(register, value, Location::Memory(home));
            }
            self.places[value.index()] = register;
        }
        self.state = target;
    }

    fn call(&mut self, words: &[Value]) {
        self.state.held().for_each(|(register, _)| self.evict(register));
        self.assembler.push(RECORD);
        // The first argument replaces the record's address, so it goes last.
        let (callee, args) = words.split_first().expect("a call has an address");
        for (&register, &word) in ARGUMENTS.iter().zip(args).chain([(&CALLEE, callee)]).rev() {
            let home = self.home(word);
            self.fetch(register, word, Location::Memory(home));
        }
        self.assembler.clear_upper_halves();
        self.assembler.instruction(Instruction::new(x86::CALL, None, Location::Register(CALLEE)));
        self.assembler.pop(RECORD);
    }
}
