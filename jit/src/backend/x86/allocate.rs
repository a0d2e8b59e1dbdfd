//! Register allocation in one pass. When no register is free, the value whose next use is furthest gives up its own.
//!
//! Every value has a home in memory, which is written only when it must be. Where control flow joins, the later path
//! puts each value back where the earlier one had it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::VECTOR;
use super::encode::{Assembler, Label, Location, Memory, RECORD, Register};
use super::liveness::Liveness;
use super::machine::{Class, Condition, Inst, Item, Operand, Selected};
use super::opcodes::{self as x86, Forms};
use crate::vector::{Value, Width};

/// The registers for the arguments of a call, and then that for its address.
const ARGUMENTS: [Register; 6] = [RECORD, Register(6), Register(2), Register(1), Register(8), Register(9)];
const CALLEE: Register = Register(0);

/// The registers of a class. Those that a function need not preserve come first.
fn registers(class: Class) -> &'static [u8] {
    match class {
        Class::General => &[0, 1, 2, 6, 8, 9, 10, 11, 3, 5, 12, 13, 14, 15],
        Class::Vector => &[16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31],
    }
}

/// What the registers hold.
#[derive(Clone, Copy, Default)]
struct State {
    holders: [Option<Value>; 32],
    /// The registers whose values are not in their homes, as bits.
    dirty: u32,
}

impl State {
    fn find(&self, value: Value) -> Option<Register> {
        self.holders.iter().position(|&holder| holder == Some(value)).map(|number| Register(number as u8))
    }

    fn held(self) -> impl Iterator<Item = (Register, Value)> {
        (0..).zip(self.holders).filter_map(|(number, holder)| Some((Register(number), holder?)))
    }

    fn is_dirty(&self, register: Register) -> bool {
        self.dirty & register.bit() != 0
    }

    fn set(&mut self, register: Register, holder: Option<Value>, dirty: bool) {
        self.holders[usize::from(register.0)] = holder;
        self.dirty = self.dirty & !register.bit() | if dirty { register.bit() } else { 0 };
    }
}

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
    /// The registers that the current item uses, as bits.
    locked: u32,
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
        state: State::default(),
        locked: 0,
        joins: Vec::new(),
        slots: vec![None; code.values.len()],
        tenancies: Default::default(),
        record_bytes: code.record_bytes,
    };
    for (position, item) in (0..).zip(&code.items) {
        (allocator.position, allocator.locked) = (position, 0);
        item.operands(|value| allocator.locked |= allocator.state.find(value).map_or(0, Register::bit));
        allocator.item(item);
        item.operands(|value| allocator.release(value));
        item.result().into_iter().for_each(|value| allocator.release(value));
    }
    allocator.record_bytes
}

impl Allocator<'_> {
    fn class(&self, value: Value) -> Class {
        self.code.values[value.index()].0
    }

    fn is_live(&self, value: Value) -> bool {
        self.liveness.is_live(value, self.position)
    }

    fn home(&mut self, value: Value) -> Memory {
        if let Some(offset) = self.code.values[value.index()].1 {
            return Memory::Constant(offset);
        }
        let is_short = self.class(value) == Class::General || self.code.is_scalar(value);
        let offset = *self.slots[value.index()].get_or_insert_with(|| {
            let tenancies = &mut self.tenancies[usize::from(is_short)];
            if tenancies.peek().is_none_or(|&Reverse((until, _))| until >= self.position) {
                let offsets = (self.record_bytes..self.record_bytes + VECTOR).step_by(if is_short {
                    8
                } else {
                    VECTOR
                });
                tenancies.extend(offsets.map(|offset| Reverse((0, offset as u32))));
                self.record_bytes += VECTOR;
            }
            let Reverse((_, offset)) = tenancies.pop().expect("a slot is free");
            tenancies.push(Reverse((self.liveness.last_use(value).max(self.position), offset)));
            offset
        });
        Memory::in_record(offset as usize)
    }

    /// Copies a value into a register.
    fn fetch(&mut self, register: Register, value: Value, source: Location) {
        if self.code.is_scalar(value) && matches!(source, Location::Memory(_)) {
            self.assembler.instruction(
                x86::LOAD_FIRST.of(Width::Double),
                Some(register),
                None,
                source,
                None,
                None,
            );
        } else {
            self.assembler.copy(register, source);
        }
    }

    fn location(&mut self, value: Value) -> Location {
        self.state.find(value).map_or_else(|| Location::Memory(self.home(value)), Location::Register)
    }

    /// Frees the register of a value that nothing reads any more.
    fn release(&mut self, value: Value) {
        if let Some(register) = self.state.find(value).filter(|_| !self.is_live(value)) {
            self.state.set(register, None, false);
        }
    }

    /// Brings the home of a register's value up to date.
    fn save(&mut self, register: Register) {
        if let Some(value) =
            self.state.holders[usize::from(register.0)].filter(|_| self.state.is_dirty(register))
        {
            let home = self.home(value);
            self.assembler.store(home, register, self.code.is_scalar(value));
            self.state.set(register, Some(value), false);
        }
    }

    fn evict(&mut self, register: Register) {
        self.save(register);
        self.state.set(register, None, false);
    }

    /// Locks an empty register that the current item does not use.
    fn free_register(&mut self, class: Class) -> Register {
        let mut unlocked =
            registers(class).iter().map(|&number| Register(number)).filter(|r| self.locked & r.bit() == 0);
        let holder = |register: &Register| self.state.holders[usize::from(register.0)];
        let register = unlocked.clone().find(|register| holder(register).is_none()).or_else(|| {
            let next_use = |register: &Register| {
                holder(register).and_then(|value| self.liveness.next_use(value, self.position))
            };
            unlocked.by_ref().max_by_key(next_use)
        });
        let register = register.expect("an instruction has fewer operands than there are registers");
        self.evict(register);
        self.locked |= register.bit();
        register
    }

    fn in_register(&mut self, value: Value) -> Register {
        self.state.find(value).unwrap_or_else(|| {
            let (register, home) = (self.free_register(self.class(value)), self.home(value));
            self.fetch(register, value, Location::Memory(home));
            self.state.set(register, Some(value), false);
            register
        })
    }

    /// Where to read a value from. One that the next few items read too is loaded, if there is room for it.
    fn source(&mut self, value: Value) -> Location {
        const SOON: u32 = 3;
        let soon = self.position + 1..=self.position + SOON;
        if self.state.find(value).is_none()
            && self.liveness.next_use(value, self.position).is_some_and(|next| soon.contains(&next))
        {
            let free = registers(self.class(value))
                .iter()
                .filter(|&&number| self.state.holders[usize::from(number)].is_none());
            if free.count() > 2 {
                self.in_register(value);
            }
        }
        self.location(value)
    }

    /// The register of a value that the current item may overwrite with its result.
    fn expendable(&self, value: Value, result: Value) -> Option<Register> {
        self.state.find(value).filter(|_| value == result || !self.is_live(value))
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
        self.state.find(result).into_iter().for_each(|old| self.state.set(old, None, false));
        self.state.set(register, Some(result), true);
    }

    fn item(&mut self, item: &Item) {
        match *item {
            Item::Inst(inst) => self.instruction(inst, item),
            Item::Copy { result, source } => {
                // A variable stays in its register, where the loop around expects it.
                let register = match self.state.find(result) {
                    Some(register) => {
                        let source = self.location(source);
                        self.assembler.copy(register, source);
                        register
                    }
                    None => self.overwritable(source, result),
                };
                self.define(result, register);
            }
            Item::Fused { forms, width, result, args } => self.fused(forms, width, result, args),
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
            && self.state.find(left).is_none()
        {
            (inst.left, inst.right) = (Some(right), Operand::Value(left));
        }
        let [left, mask] = [inst.left, inst.mask].map(|value| value.map(|value| self.in_register(value)));
        let first = inst.first.map(|first| match inst.result {
            Some(result) => self.overwritable(first, result),
            None => self.in_register(first),
        });
        let right = match inst.right {
            Operand::Value(value)
                if inst.opcode.needs_register || self.code.is_scalar(value) && !inst.opcode.is_scalar =>
            {
                Location::Register(self.in_register(value))
            }
            Operand::Value(value) => self.source(value),
            Operand::Record(offset) => Location::Memory(Memory::in_record(offset)),
            Operand::Memory(address) => Location::Memory(Memory::At {
                base: self.in_register(address.base),
                index: address.index.map(|(index, scale)| (self.in_register(index), scale)),
                offset: address.offset,
            }),
        };
        // An instruction reads its operands before it writes, so their registers may hold the result.
        let register = first.or_else(|| {
            let result = inst.result?;
            let mut register = self.state.find(result);
            item.operands(|value| {
                register = register
                    .or(self.expendable(value, result).filter(|_| self.class(value) == self.class(result)))
            });
            register.or_else(|| Some(self.free_register(self.class(result))))
        });
        self.assembler.instruction(inst.opcode, register, left, right, mask, inst.immediate);
        inst.result.zip(register).into_iter().for_each(|(result, register)| self.define(result, register));
    }

    /// `a * b + c`
    fn fused(&mut self, forms: &Forms, width: Width, result: Value, [a, b, c]: [Value; 3]) {
        let is_held = |value| self.state.find(value).is_some();
        let replaced = [(a, b), (b, a)].into_iter().find(|&(x, _)| self.expendable(x, result).is_some());
        let (form, first, left, right) =
            match replaced.filter(|_| c != result && self.expendable(c, result).is_none()) {
                Some((x, y)) if is_held(c) => (2, x, c, y),
                Some((x, y)) => (1, x, y, c),
                None if is_held(a) => (0, c, a, b),
                None => (0, c, b, a),
            };
        let (left, register) = (self.in_register(left), self.overwritable(first, result));
        let right = self.source(right);
        self.assembler.instruction(forms[form].of(width), Some(register), Some(left), right, None, None);
        self.define(result, register);
    }

    /// Fills the registers with what the loop that starts here uses most.
    fn enter_loop(&mut self) {
        for class in [Class::General, Class::Vector] {
            let residents = self.liveness.residents(self.code, self.position, class, registers(class).len());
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
            let stays = target.find(value) == Some(register) && target.is_dirty(register);
            if !stays && self.liveness.is_live(value, position) {
                self.save(register);
            }
        }
        for (register, value) in target.held() {
            if self.state.find(value) != Some(register) {
                let home = self.home(value);
                self.fetch(register, value, Location::Memory(home));
            }
        }
        self.state = target;
    }

    fn call(&mut self, words: &[Value]) {
        self.state.held().for_each(|(register, _)| self.evict(register));
        let homes: Vec<Memory> = words.iter().map(|&word| self.home(word)).collect();
        let (&callee, args) = homes.split_first().expect("a call has an address");
        self.assembler.push(RECORD);
        self.assembler.copy(CALLEE, Location::Memory(callee));
        // The first argument replaces the record's address, so it goes last.
        for (&register, &home) in ARGUMENTS.iter().zip(args).rev() {
            self.assembler.copy(register, Location::Memory(home));
        }
        self.assembler.clear_upper_halves();
        self.assembler.instruction(x86::CALL, None, None, Location::Register(CALLEE), None, None);
        self.assembler.pop(RECORD);
    }
}
