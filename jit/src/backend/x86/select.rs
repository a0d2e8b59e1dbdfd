//! Instruction selection for AVX2. A mask is a vector whose lanes are all ones or all zeros.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::machine::{Class, Condition, Inst, Item, Operand, Selected};
use super::opcodes::{self as x86, Opcode, Twins};
use super::{VECTOR, demand};
use crate::vector::{self, Address, Function, Op, Predicate, Stmt, Type, Value, Width};

struct Selector<'f> {
    function: &'f Function,
    code: Selected,
    /// What stands for each value of the function: itself, another value, or memory that its one user reads.
    operands: Vec<Operand>,
    /// The words that fit an immediate.
    immediates: Vec<Option<i32>>,
    offsets: HashMap<SmallVec<[u8; 64]>, u32>,
    buffer: usize,
}

pub fn select(function: &Function) -> Selected {
    let class = |&ty: &Type| (if ty == Type::Word { Class::General } else { Class::Vector }, None);
    let buffer = (8 * function.arguments.len()).next_multiple_of(VECTOR);
    let record_bytes = buffer + function.buffer_bytes.next_multiple_of(VECTOR);
    let mut selector = Selector {
        function,
        code: Selected {
            values: function.types.iter().map(class).collect(),
            scalars: demand::scalars(function),
            record_bytes,
            ..Selected::default()
        },
        operands: (0..function.types.len() as u32).map(|number| Operand::Value(Value(number))).collect(),
        immediates: vec![None; function.types.len()],
        offsets: HashMap::new(),
        buffer,
    };
    selector.body(&function.body);
    selector.code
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
    fn temporary(&mut self, class: Class) -> Value {
        self.code.values.push((class, None));
        Value(self.code.values.len() as u32 - 1)
    }

    fn constant(&mut self, op: Op, ty: Type) -> Option<Value> {
        let bytes = self.function.constant_bytes(op, ty)?;
        let pool = &mut self.code.constants;
        let offset = *self.offsets.entry(bytes).or_insert_with_key(|bytes| {
            pool.resize(pool.len().next_multiple_of(bytes.len()), 0);
            pool.extend(bytes);
            (pool.len() - bytes.len()) as u32
        });
        self.code.values.push((if ty == Type::Word { Class::General } else { Class::Vector }, Some(offset)));
        Some(Value(self.code.values.len() as u32 - 1))
    }

    fn zero(&mut self, ty: Type) -> Value {
        self.constant(Op::Constant(0), ty).expect("zero is a constant")
    }

    fn define(&mut self, result: Value, inst: Inst) {
        self.code.items.push(Item::Inst(Inst { result: Some(result), ..inst }));
    }

    /// A new vector that the instruction gives.
    fn vector(&mut self, inst: Inst) -> Value {
        let result = self.temporary(Class::Vector);
        self.define(result, inst);
        result
    }

    /// The virtual register of a value.
    fn register(&mut self, value: Value) -> Value {
        match self.operands[value.index()] {
            Operand::Value(value) => value,
            memory if self.code.is_scalar(value) => {
                self.vector(Inst::new(x86::LOAD_FIRST.of(self.function.ty(value).width()), None, memory))
            }
            memory => self.vector(Inst::new(x86::MOVE, None, memory)),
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
        let needs_register = opcode.needs_register || self.code.is_scalar(x) && !opcode.is_scalar;
        Inst::new(
            opcode,
            None,
            if needs_register { Operand::Value(self.register(x)) } else { self.operands[x.index()] },
        )
    }

    fn compare(&mut self, a: Value, b: Value) {
        let a = self.register(a);
        self.code.items.push(Item::Inst(match self.immediates[b.index()] {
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
            (16, _) => (x86::STORE_BLOCK, None),
            _ => (x86::STORE, None),
        };
        let (first, memory) = (Some(self.register(value)), Operand::Memory(self.address(address)));
        self.code.items.push(Item::Inst(Inst { first, immediate, ..Inst::new(opcode, None, memory) }));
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
            if let (Op::Constant(bits), Type::Word) = (inst.op, ty) {
                self.immediates[result.index()] = i32::try_from(bits as i64).ok();
            }
            return;
        }
        let memory = inst.address.map(|address| Operand::Memory(self.address(address)));
        let is_scalar = self.code.is_scalar(result);
        let last = match (inst.op, &inst.args[..], memory) {
            (Op::Bits, &[mask], _) if !is_variable => {
                return self.operands[result.index()] = Operand::Value(self.register(mask));
            }
            (op, _, Some(memory))
                if (is_scalar || matches!(op, Op::Load(_)) && ty != Type::Word)
                    && self.is_read_soon(result, next) =>
            {
                return self.operands[result.index()] = memory;
            }
            (_, _, Some(memory)) if is_scalar => Inst::new(x86::LOAD_FIRST.of(ty.width()), None, memory),
            (op, &[a, ..], _) if is_scalar && let Some(twins) = on_first_lane(op) => {
                self.two(twins.of(ty.width()), a, inst.args[inst.args.len() - 1])
            }
            (Op::Copy | Op::Bits, &[source], _) => {
                let source = self.register(source);
                return self.code.items.push(Item::Copy { result, source });
            }
            (Op::MulAdd | Op::NegMulAdd, &[a, b, c], _) => {
                let forms =
                    if inst.op == Op::MulAdd { &x86::MULTIPLY_ADD } else { &x86::NEGATED_MULTIPLY_ADD };
                let args = [a, b, c].map(|arg| self.register(arg));
                return self.code.items.push(Item::Fused { forms, width: ty.width(), result, args });
            }
            (op, args, _) if ty == Type::Word => self.on_words(op, args, memory),
            (op, args, _) => self.on_vectors(op, args, memory, ty),
        };
        self.define(result, last);
    }

    /// The instruction that gives a word.
    fn on_words(&mut self, op: Op, args: &[Value], memory: Option<Operand>) -> Inst {
        let immediate = args.get(1).and_then(|b| self.immediates[b.index()]);
        match (op, args, memory, immediate) {
            (Op::Argument(number), ..) => {
                Inst::new(x86::MOVE_WORD, None, Operand::Record(8 * number as usize))
            }
            (Op::Buffer, ..) => Inst::new(x86::ADDRESS, None, Operand::Record(self.buffer)),
            (Op::Load(bytes), _, Some(memory), _) => {
                Inst::new(x86::LOAD_WORD[bytes.ilog2() as usize], None, memory)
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

    /// The last of the instructions that give a vector or a mask.
    fn on_vectors(&mut self, op: Op, args: &[Value], memory: Option<Operand>, ty: Type) -> Inst {
        let (width, is_mask) = (ty.width(), matches!(ty, Type::Mask(_)));
        let width_of = |bytes: u8| if bytes == 4 { Width::Single } else { Width::Double };
        let broadcast = |bytes, memory| {
            Inst::new(
                if bytes == 16 { x86::BROADCAST_BLOCK } else { x86::BROADCAST.of(width_of(bytes)) },
                None,
                memory,
            )
        };
        let on = |opcode, left, right| Inst::new(opcode, left, Operand::Value(right));
        match (op, args, memory) {
            (Op::Argument(number), ..) => {
                Inst::new(x86::BROADCAST.of(width), None, Operand::Record(8 * number as usize))
            }
            (Op::Load(_), _, Some(memory)) => Inst::new(x86::MOVE, None, memory),
            (Op::Broadcast(bytes), _, Some(memory)) => broadcast(bytes, memory),
            (Op::Insert { bytes: 16, at }, &[x], Some(memory)) => {
                Inst::new(x86::INSERT_BLOCK, Some(self.register(x)), memory).with((at / 16).into())
            }
            (Op::Insert { bytes, at }, &[x], Some(memory)) => {
                let piece = self.vector(broadcast(bytes, memory));
                on(x86::BLEND, Some(self.register(x)), piece).with(((1 << (bytes / 4)) - 1) << (at / 4))
            }
            (Op::Splat | Op::Truths, &[word], _) => {
                let moved = self.one(x86::FROM_WORD, word);
                let low = self.vector(moved);
                if op == Op::Splat {
                    return on(x86::BROADCAST.of(width), None, low);
                }
                let ones = self.vector(on(x86::FROM_BYTES.of(width), None, low));
                on(x86::INT_SUB.of(width), Some(self.zero(ty)), ones)
            }
            (Op::Compare(predicate), &[a, b], _) => {
                self.two(x86::COMPARE.of(width), a, b).with(match predicate {
                    Predicate::Eq => 0,
                    Predicate::Lt => 1,
                    Predicate::Le => 2,
                    Predicate::Unordered => 3,
                    Predicate::Ne => 4,
                })
            }
            (Op::Sqrt, &[x], _) => self.one(x86::SQRT.of(width), x),
            (Op::Floor, &[x], _) => self.one(x86::ROUND.of(width), x).with(9),
            (Op::Ceil, &[x], _) => self.one(x86::ROUND.of(width), x).with(10),
            (Op::Trunc, &[x], _) => self.one(x86::ROUND.of(width), x).with(11),
            (Op::Shl(count), &[x], _) => self.one(x86::SHIFT_LEFT.of(width), x).with(count.into()),
            (Op::Shr(count), &[x], _) => self.one(x86::SHIFT_RIGHT.of(width), x).with(count.into()),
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
                Inst { mask: Some(self.register(condition)), ..self.two(x86::SELECT.of(width), b, a) }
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
                on(x86::PERMUTE_DOUBLES, None, self.vector(even_lanes)).with(0xd8)
            }
            (Op::Narrow, &[low, high], _) => {
                let [low, high] = [low, high].map(|half| {
                    let demoted = self.one(x86::DEMOTE, half);
                    self.vector(demoted)
                });
                on(x86::INSERT_BLOCK, Some(low), high).with(1)
            }
            (Op::Permute(order), &[x], _) => {
                let fields = (0..4).map(|lane| (order as i32 >> (4 * lane) & 3) << (2 * lane));
                self.one(x86::PERMUTE_DOUBLES, x).with(fields.sum())
            }
            (Op::Blend(lanes), &[a, b], _) => {
                let halves = (0..4).map(|lane| (3 * i32::from(lanes >> lane & 1)) << (2 * lane));
                self.two(x86::BLEND, a, b).with(halves.sum())
            }
            (Op::Swap(_) | Op::Block(_), &[x], _) => {
                let x = self.register(x);
                match op {
                    Op::Swap(4) => on(x86::SHUFFLE, Some(x), x).with(0xb1),
                    Op::Swap(8) => on(x86::SHUFFLE, Some(x), x).with(0x4e),
                    _ => on(x86::PERMUTE_BLOCKS, Some(x), x).with(i32::from(op != Op::Block(0))),
                }
            }
            (_, &[a, b], _) => {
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
                    Op::And => x86::AND,
                    Op::Or => x86::OR,
                    Op::Xor => x86::XOR,
                    Op::AndNot => x86::AND_NOT,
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
}
