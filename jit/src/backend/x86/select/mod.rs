//! Instruction selection. What differs between the two extensions is in [`avx2`] and [`avx512`].

mod avx2;
mod avx512;
mod vectors;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::machine::{Class, Condition, Extension, Extent, Inst, Item, Operand, Selected, Virtual};
use super::opcode::{Opcode, Twins};
use super::{demand, opcodes as x86};
use crate::vector::{self, Address, BLOCK, Function, Op, Stmt, Type, Value, Width};

type Bytes = SmallVec<[u8; 64]>;

struct Selector<'f> {
    function: &'f Function,
    code: Selected,
    demands: Vec<u8>,
    /// What stands for each value of the function: itself, another value, or memory that its one user reads.
    operands: Vec<Operand>,
    /// The bits of those that are the same constant in each lane.
    known: Vec<Option<u64>>,
    constants: HashMap<(Bytes, Class, Extent), Value>,
    buffer: usize,
}

pub fn select(function: &Function) -> Selected {
    let &Function { vector_bytes, has_masks, .. } = function;
    let buffer = (8 * function.arguments.len()).next_multiple_of(vector_bytes);
    let mut selector = Selector {
        function,
        code: Selected {
            extension: Extension { vector_bytes: vector_bytes as u8, has_masks },
            items: Vec::new(),
            values: Vec::new(),
            constants: Vec::new(),
            record_bytes: buffer + function.buffer_bytes.next_multiple_of(vector_bytes),
        },
        demands: demand::demands(function),
        operands: (0..function.types.len() as u32).map(|number| Operand::Value(Value(number))).collect(),
        known: vec![None; function.types.len()],
        constants: HashMap::new(),
        buffer,
    };
    for (number, &ty) in function.types.iter().enumerate() {
        let class = selector.class(ty);
        selector.temporary(class);
        if class == Class::Vector {
            let bytes = selector.demands[number];
            let extent = if bytes < BLOCK as u8 { Extent::First(ty.width()) } else { Extent::Bytes(bytes) };
            selector.code.values[number].extent = extent;
        }
    }
    selector.body(&function.body);
    selector.code
}

fn on(opcode: Opcode, left: Option<Value>, right: Value) -> Inst {
    Inst::new(opcode, left, Operand::Value(right))
}

/// The lanes that have 4 or 8 bytes.
fn width_of(bytes: u8) -> Width {
    if bytes == 4 { Width::Single } else { Width::Double }
}

fn on_first_lane(op: Op) -> Option<Twins> {
    Some(match op {
        Op::Add => x86::ADD_FIRST,
        Op::Sub => x86::SUB_FIRST,
        Op::Mul => x86::MUL_FIRST,
        Op::Div => x86::DIV_FIRST,
        Op::Max => x86::MAX_FIRST,
        Op::Min => x86::MIN_FIRST,
        Op::Sqrt => x86::SQRT_FIRST,
        _ => return None,
    })
}

impl Selector<'_> {
    fn class(&self, ty: Type) -> Class {
        match ty {
            Type::Word => Class::General,
            Type::Mask(_) if self.function.has_masks => Class::Mask,
            _ => Class::Vector,
        }
    }

    fn temporary(&mut self, class: Class) -> Value {
        let bytes = if class == Class::Vector { self.code.extension.vector_bytes } else { 8 };
        self.code.values.push(Virtual { class, extent: Extent::Bytes(bytes), constant: None });
        Value(self.code.values.len() as u32 - 1)
    }

    /// The constant that has these bytes in memory.
    fn pooled(&mut self, bytes: Bytes, class: Class, extent: Extent) -> Value {
        let Selected { constants: pool, values, .. } = &mut self.code;
        *self.constants.entry((bytes, class, extent)).or_insert_with_key(|(bytes, ..)| {
            pool.resize(pool.len().next_multiple_of(bytes.len()), 0);
            values.push(Virtual { class, extent, constant: Some(pool.len() as u32) });
            pool.extend(bytes);
            Value(values.len() as u32 - 1)
        })
    }

    fn constant(&mut self, op: Op, ty: Type) -> Option<Value> {
        let (mut bytes, class) = (self.function.constant_bytes(op, ty)?, self.class(ty));
        let extent = match (class, op) {
            (Class::Mask, _) => {
                let lanes = bytes.iter().step_by(ty.width().bytes()).rev();
                return Some(self.mask(lanes.fold(0, |bits, byte| bits << 1 | u64::from(byte & 1))));
            }
            (Class::Vector, Op::Constant(_)) if self.function.has_masks => {
                bytes.truncate(8);
                Extent::Repeated(ty.width())
            }
            _ => Extent::Bytes(bytes.len() as u8),
        };
        Some(self.pooled(bytes, class, extent))
    }

    /// A word, if it fits an immediate.
    fn immediate(&self, word: Value) -> Option<i32> {
        i32::try_from(self.known[word.index()]? as i64).ok()
    }

    /// The bytes of the shortest vectors that have all that counts of a value of the function.
    fn length(&self, value: Value) -> u8 {
        self.demands[value.index()].max(BLOCK as u8)
    }

    fn zero(&mut self, ty: Type) -> Value {
        self.constant(Op::Constant(0), ty).expect("zero is a constant")
    }

    fn define(&mut self, result: Value, inst: Inst) {
        self.code.items.push(Item::Inst(Inst { result: Some(result), ..inst }));
    }

    /// A new value that the instruction gives.
    fn emit(&mut self, class: Class, inst: Inst) -> Value {
        let result = self.temporary(class);
        self.define(result, inst);
        result
    }

    fn vector(&mut self, inst: Inst) -> Value {
        self.emit(Class::Vector, inst)
    }

    /// The instruction that reads a vector of the function from memory that has all of it that counts.
    fn load(&self, value: Value, memory: Operand) -> Inst {
        let opcode = match self.code.extent(value) {
            Extent::Bytes(bytes) => x86::MOVE.0.at(bytes),
            Extent::First(width) => x86::LOAD_FIRST.of(width),
            Extent::Repeated(width) => x86::BROADCAST.of(width),
        };
        Inst::new(opcode, None, memory)
    }

    /// The virtual register of a value.
    fn register(&mut self, value: Value) -> Value {
        match self.operands[value.index()] {
            Operand::Value(value) => value,
            memory => {
                self.define(value, self.load(value, memory));
                self.operands[value.index()] = Operand::Value(value);
                value
            }
        }
    }

    fn address(&mut self, address: Address) -> Address {
        let index = address.index.map(|(index, scale)| (self.register(index), scale));
        Address { base: self.register(address.base), index, ..address }
    }

    fn two(&mut self, opcode: Opcode, a: Value, b: Value) -> Inst {
        let swaps = opcode.commutes && matches!(self.operands[a.index()], Operand::Memory(_));
        let (a, b) = if swaps { (b, a) } else { (a, b) };
        Inst { left: Some(self.register(a)), ..self.one(opcode, b) }
    }

    fn one(&mut self, opcode: Opcode, x: Value) -> Inst {
        match (self.operands[x.index()], self.code.reading(opcode, x)) {
            (memory @ Operand::Memory(_), Some(repeats)) => {
                Inst { repeats, ..Inst::new(opcode, None, memory) }
            }
            _ => on(opcode, None, self.register(x)),
        }
    }

    fn compare(&mut self, a: Value, b: Value) {
        let a = self.register(a);
        self.code.items.push(Item::Inst(match self.immediate(b) {
            Some(b) => Inst::new(x86::COMPARE_WITH_IMMEDIATE, None, Operand::Value(a)).with(b),
            None => Inst { first: Some(a), ..Inst::new(x86::COMPARE_WORDS, None, self.operands[b.index()]) },
        }));
    }

    fn body(&mut self, stmts: &[Stmt]) {
        for (position, stmt) in stmts.iter().enumerate() {
            match stmt {
                Stmt::Let(value, inst) => self.instruction(*value, inst, &stmts[position + 1..]),
                &Stmt::Store { value, address, bytes, at } => self.store(value, address, bytes, at),
                &Stmt::Loop { counter, step, end, may_skip, ref body } => {
                    let zero = self.zero(Type::Word);
                    self.code.items.push(Item::Copy { result: counter, source: zero });
                    if may_skip {
                        self.compare(counter, end);
                    }
                    self.code.items.push(Item::Loop { may_skip });
                    self.body(body);
                    self.define(
                        counter,
                        Inst::new(x86::ADDRESS, None, Operand::Memory(Address::new(counter, step))),
                    );
                    self.compare(counter, end);
                    self.code.items.push(Item::EndLoop);
                }
                &Stmt::If { words: [a, b], equal, ref body } => {
                    self.compare(a, b);
                    self.code.items.push(Item::If(if equal {
                        Condition::Equal
                    } else {
                        Condition::NotEqual
                    }));
                    self.body(body);
                    self.code.items.push(Item::EndIf);
                }
                Stmt::Call(words) => {
                    let words = words.iter().map(|&word| self.register(word)).collect();
                    self.code.items.push(Item::Call(words));
                }
                Stmt::Fail => self.code.items.push(Item::Fail),
            }
        }
    }

    fn store(&mut self, value: Value, address: Address, bytes: u8, at: u8) {
        let (opcode, immediate) = match (bytes, at) {
            _ if self.function.ty(value) == Type::Word => (x86::STORE_WORD[bytes.ilog2() as usize], None),
            (4, 0) => (x86::STORE_FIRST.of(Width::Single), None),
            (4, _) => (x86::STORE_SINGLE, Some(i32::from(at / 4))),
            (8, 0) => (x86::STORE_FIRST.of(Width::Double), None),
            (8, _) => (x86::STORE_SECOND_DOUBLE, None),
            _ => (x86::STORE.at(bytes.next_power_of_two()), None),
        };
        let mask = (!bytes.is_power_of_two()).then(|| self.first_bytes(bytes));
        let (first, memory) = (Some(self.register(value)), Operand::Memory(self.address(address)));
        self.code.items.push(Item::Inst(Inst { first, mask, immediate, ..Inst::new(opcode, None, memory) }));
    }

    /// Whether one of the next few statements is the only reader of a value, and none before it changes anything.
    fn is_read_soon(&self, value: Value, next: &[Stmt]) -> bool {
        const NEAR: usize = 24;
        for stmt in next.iter().take(NEAR).filter(|_| self.function.uses[value.index()] == 1) {
            match stmt {
                Stmt::Let(_, inst) if inst.args.contains(&value) => return inst.op != Op::Copy,
                Stmt::Let(result, _) if !self.function.variables[result.index()] => {}
                _ => break,
            }
        }
        false
    }

    fn instruction(&mut self, result: Value, inst: &vector::Inst, next: &[Stmt]) {
        let (ty, is_variable) = (self.function.ty(result), self.function.variables[result.index()]);
        if let Some(constant) = self.constant(inst.op, ty) {
            self.operands[result.index()] = Operand::Value(constant);
            if let Op::Constant(bits) = inst.op {
                self.known[result.index()] = Some(bits);
            }
            return;
        }
        let memory = inst.address.map(|address| Operand::Memory(self.address(address)));
        let (length, is_scalar) = (self.length(result), matches!(self.code.extent(result), Extent::First(_)));
        let repeated = match inst.op {
            _ if !self.function.has_masks || is_scalar || is_variable || self.class(ty) != Class::Vector => {
                None
            }
            Op::Broadcast(bytes) => Some(width_of(bytes)),
            Op::Argument(_) | Op::Splat => Some(ty.width()),
            _ => None,
        };
        if let Some(width) = repeated {
            self.code.values[result.index()].extent = Extent::Repeated(width);
        }
        let is_in_memory = match inst.op {
            Op::Load(bytes) => ty != Type::Word && bytes >= length,
            _ => is_scalar || repeated.is_some(),
        };
        let last = match (inst.op, &inst.args[..], memory) {
            (Op::Bits, &[mask], _) if !is_variable && !self.function.has_masks => {
                return self.operands[result.index()] = Operand::Value(self.register(mask));
            }
            (_, _, Some(memory)) if is_in_memory && self.is_read_soon(result, next) => {
                return self.operands[result.index()] = memory;
            }
            (_, _, Some(memory)) if is_in_memory => self.load(result, memory),
            (op, &[a, ..], _) if is_scalar && let Some(twins) = on_first_lane(op) => {
                self.two(twins.of(ty.width()), a, inst.args[inst.args.len() - 1])
            }
            (Op::Copy | Op::Bits, &[source], _) if self.class(ty) == self.class(self.function.ty(source)) => {
                let source = self.register(source);
                return self.code.items.push(Item::Copy { result, source });
            }
            (Op::MulAdd | Op::NegMulAdd, &[a, b, c], _) => {
                let forms =
                    if inst.op == Op::MulAdd { &x86::MULTIPLY_ADD } else { &x86::NEGATED_MULTIPLY_ADD };
                let args = [a, b, c].map(|arg| self.register(arg));
                return self.code.items.push(Item::Fused { forms, width: ty.width(), length, result, args });
            }
            (op, args, _) if ty == Type::Word => self.on_words(op, args, memory),
            (op, args, _) => {
                let own = match self.function.has_masks {
                    true => self.with_avx512(op, args, memory, result),
                    false => self.with_avx2(op, args, memory, ty),
                };
                let last = own.unwrap_or_else(|| self.on_vectors(op, args, ty));
                if demand::is_blockwise(op) { Inst { opcode: last.opcode.at(length), ..last } } else { last }
            }
        };
        self.define(result, last);
    }

    /// The instruction that gives a word.
    fn on_words(&mut self, op: Op, args: &[Value], memory: Option<Operand>) -> Inst {
        let immediate = args.get(1).and_then(|&b| self.immediate(b));
        match (op, args, memory, immediate) {
            (Op::Argument(number), ..) => {
                Inst::new(x86::MOVE_WORD, None, Operand::Record(8 * number as usize))
            }
            (Op::Buffer, ..) => Inst::new(x86::ADDRESS, None, Operand::Record(self.buffer)),
            (Op::Load(bytes), _, Some(memory), _) => {
                Inst::new(x86::LOAD_WORD[bytes.ilog2() as usize], None, memory)
            }
            (Op::Signs, &[x], ..) if self.function.has_masks => {
                on(x86::avx512::MASK_TO_WORD, None, self.condition(x))
            }
            (Op::Signs, &[x], ..) => self.one(x86::SIGNS.of(self.function.ty(x).width()), x),
            (Op::IntAdd, &[base, b], ..) => {
                let sum = Address {
                    base,
                    index: immediate.is_none().then_some((b, 1)),
                    offset: immediate.unwrap_or(0),
                };
                Inst::new(x86::ADDRESS, None, Operand::Memory(self.address(sum)))
            }
            (Op::IntMul, &[a, _], _, Some(factor)) => self.one(x86::MULTIPLY_BY_IMMEDIATE, a).with(factor),
            (Op::IntMul | Op::And, &[a, b], ..) => {
                let opcode = if op == Op::And { x86::AND_WORD } else { x86::MULTIPLY_WORD };
                Inst { first: Some(self.register(a)), ..self.one(opcode, b) }
            }
            _ => unreachable!("{op:?} gives no word"),
        }
    }
}
