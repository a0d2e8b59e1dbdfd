//! Instruction selection for vector functions of 128 bits, which become part of the function around them.
//!
//! A mask is a vector whose lanes are all ones or all zeros.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, Value, types};
use cranelift_frontend::Variable;
use smallvec::SmallVec;

use super::{Emitter, MEMORY};
use crate::vector::{self, Address, Function, Inst, Op, Predicate, Stmt, Type, Width};

/// What a value of the function has become.
#[derive(Clone, Copy)]
enum Binding {
    Undefined,
    Value(Value),
    Variable(Variable),
}

struct Selector<'s, 'a, 'p> {
    e: &'s mut Emitter<'a, 'p>,
    function: &'s Function,
    arguments: &'s [Value],
    bindings: Vec<Binding>,
}

fn floats(width: Width) -> ir::Type {
    if width == Width::Single { types::F32X4 } else { types::F64X2 }
}

fn integers(width: Width) -> ir::Type {
    floats(width).as_int()
}

fn piece_width(bytes: u8) -> Width {
    if bytes == 4 { Width::Single } else { Width::Double }
}

impl Emitter<'_, '_> {
    pub(super) fn vector_function(&mut self, function: &Function, arguments: &[Value]) {
        let bindings = vec![Binding::Undefined; function.types.len()];
        Selector { e: self, function, arguments, bindings }.body(&function.body);
        self.pointers.clear();
    }
}

impl Selector<'_, '_, '_> {
    fn bitcast(&mut self, ty: ir::Type, value: Value) -> Value {
        if self.e.type_of(value) == ty {
            return value;
        }
        self.e.b.ins().bitcast(ty, MemFlagsData::new().with_endianness(ir::Endianness::Little), value)
    }

    fn get(&mut self, value: vector::Value) -> Value {
        match self.bindings[value.index()] {
            Binding::Value(value) => value,
            Binding::Variable(variable) => self.e.b.use_var(variable),
            Binding::Undefined => unreachable!("{value} is read before it is defined"),
        }
    }

    fn get_as(&mut self, ty: ir::Type, value: vector::Value) -> Value {
        let value = self.get(value);
        self.bitcast(ty, value)
    }

    fn set(&mut self, result: vector::Value, value: Value) {
        if !self.function.variables[result.index()] {
            return self.bindings[result.index()] = Binding::Value(value);
        }
        let ty = floats(self.function.ty(result).width());
        let variable = match self.bindings[result.index()] {
            Binding::Variable(variable) => variable,
            _ => self.e.b.declare_var(ty),
        };
        self.bindings[result.index()] = Binding::Variable(variable);
        let value = self.bitcast(ty, value);
        self.e.b.def_var(variable, value);
    }

    fn address(&mut self, Address { base, index, offset }: Address) -> (Value, i32) {
        let base = self.get(base);
        let Some((index, scale)) = index else { return (base, offset) };
        let index = self.get(index);
        (self.e.advance(base, index, scale.into()), offset)
    }

    fn body(&mut self, stmts: &[Stmt]) {
        for stmt in stmts {
            match stmt {
                Stmt::Let(result, inst) => {
                    let value = self.instruction(inst, self.function.ty(*result));
                    self.set(*result, value);
                }
                &Stmt::Store { value, address, bytes, at } => {
                    let whole = self.get(value);
                    let piece = match (self.function.ty(value), bytes) {
                        (Type::Word, 8) | (_, 16) => whole,
                        (Type::Word, _) => self.e.b.ins().ireduce(word_type(bytes), whole),
                        _ => {
                            let pieces = self.bitcast(floats(piece_width(bytes)), whole);
                            self.e.b.ins().extractlane(pieces, at / bytes)
                        }
                    };
                    let (pointer, offset) = self.address(address);
                    self.e.b.ins().store(MEMORY, piece, pointer, offset);
                }
                &Stmt::Loop { counter, step, end, may_skip, ref body } => {
                    self.repeat(counter, step, end, may_skip, body)
                }
                &Stmt::If { words, equal, ref body } => {
                    let [a, b] = words.map(|word| self.get(word));
                    let (rare, rest) = (self.e.b.create_block(), self.e.b.create_block());
                    let taken = self.e.b.ins().icmp(if equal { IntCC::Equal } else { IntCC::NotEqual }, a, b);
                    self.e.b.ins().brif(taken, rare, &[], rest, &[]);
                    self.e.b.set_cold_block(rare);
                    self.e.b.switch_to_block(rare);
                    self.body(body);
                    if !matches!(body.last(), Some(Stmt::Fail)) {
                        self.e.b.ins().jump(rest, &[]);
                    }
                    self.e.b.switch_to_block(rest);
                }
                Stmt::Call(words) => {
                    let words: SmallVec<[Value; 7]> = words.iter().map(|&word| self.get(word)).collect();
                    self.e.call_as(
                        self.e.unit.generator.vector_signature(words.len() - 1, false),
                        words[0],
                        &words[1..],
                    );
                }
                Stmt::Fail => self.e.leave(1),
            }
        }
    }

    fn repeat(
        &mut self,
        counter: vector::Value,
        step: usize,
        end: vector::Value,
        may_skip: bool,
        body: &[Stmt],
    ) {
        let (start, end, exit) = (self.e.integer(0), self.get(end), self.e.b.create_block());
        let (head, position) = self.e.block_like(&[start]);
        if may_skip {
            self.e.b.ins().brif(end, head, &[start.into()], exit, &[]);
        } else {
            self.e.b.ins().jump(head, &[start.into()]);
        }
        self.e.b.switch_to_block(head);
        self.bindings[counter.index()] = Binding::Value(position[0]);
        self.body(body);
        let next = self.e.offset(position[0], step as i64);
        let more = self.e.b.ins().icmp(IntCC::UnsignedLessThan, next, end);
        self.e.b.ins().brif(more, head, &[next.into()], exit, &[]);
        self.e.b.switch_to_block(exit);
    }

    fn instruction(&mut self, inst: &Inst, ty: Type) -> Value {
        let width = ty.width();
        match (inst.op, inst.address, ty) {
            (Op::Constant(bits), _, Type::Word) => self.e.integer(bits as usize),
            (Op::Argument(number), _, Type::Word) => self.arguments[number as usize],
            (Op::Argument(number), ..) => {
                let scalar = self.arguments[number as usize];
                let lanes = self.e.type_of(scalar);
                self.e.b.ins().splat(lanes.by(16 / lanes.bytes()).expect("a vector has this many"), scalar)
            }
            (Op::Buffer, ..) => self.e.record(self.function.buffer_bytes),
            (op, Some(address), _) => self.load(op, &inst.args, address, ty),
            (op, None, _) => match self.function.constant_bytes(op, ty) {
                Some(bytes) => self.constant(floats(width), &bytes),
                None if ty == Type::Word => self.on_words(op, &inst.args),
                None => self.on_vectors(op, &inst.args, ty),
            },
        }
    }

    fn constant(&mut self, ty: ir::Type, bytes: &[u8]) -> Value {
        let constant = self.e.b.func.dfg.constants.insert(bytes.into());
        self.e.b.ins().vconst(ty, constant)
    }

    fn load(&mut self, op: Op, args: &[vector::Value], address: Address, ty: Type) -> Value {
        let (pointer, offset) = self.address(address);
        let mut read = |ty| self.e.b.ins().load(ty, MEMORY, pointer, offset);
        match op {
            Op::Load(16) | Op::Broadcast(16) | Op::Insert { bytes: 16, .. } => read(floats(ty.width())),
            Op::Load(8) => read(types::I64),
            Op::Load(bytes) => {
                let short = read(word_type(bytes));
                self.e.b.ins().uextend(types::I64, short)
            }
            Op::Broadcast(bytes) => {
                let piece = read(floats(piece_width(bytes)).lane_type());
                self.e.b.ins().splat(floats(piece_width(bytes)), piece)
            }
            Op::Insert { bytes, at } => {
                let piece = read(floats(piece_width(bytes)).lane_type());
                let pieces = self.get_as(floats(piece_width(bytes)), args[0]);
                self.e.b.ins().insertlane(pieces, piece, at / bytes)
            }
            _ => unreachable!("{op:?} reads no memory"),
        }
    }

    fn on_words(&mut self, op: Op, args: &[vector::Value]) -> Value {
        if op == Op::Signs {
            let lanes = self.get_as(integers(self.function.ty(args[0]).width()), args[0]);
            let signs = self.e.b.ins().vhigh_bits(types::I32, lanes);
            return self.e.b.ins().uextend(types::I64, signs);
        }
        let (a, b) = (self.get(args[0]), self.get(args[args.len() - 1]));
        match op {
            Op::Copy => a,
            Op::IntAdd => self.e.b.ins().iadd(a, b),
            Op::IntMul => self.e.b.ins().imul(a, b),
            Op::And => self.e.b.ins().band(a, b),
            _ => unreachable!("{op:?} gives no word"),
        }
    }

    /// These 32-bit lanes of two vectors laid end to end.
    fn shuffle(&mut self, a: Value, b: Value, lanes: [u8; 4]) -> Value {
        let bytes: Vec<u8> = lanes.iter().flat_map(|lane| (0..4).map(move |byte| 4 * lane + byte)).collect();
        let pattern = self.e.b.func.dfg.immediates.push(bytes.into());
        let [a, b] = [a, b].map(|x| self.bitcast(types::I8X16, x));
        self.e.b.ins().shuffle(a, b, pattern)
    }

    fn on_vectors(&mut self, op: Op, args: &[vector::Value], ty: Type) -> Value {
        use Op::*;
        let (from, is_mask) = (self.function.ty(args[0]), matches!(ty, Type::Mask(_)));
        let lanes = match op {
            Splat | Truths => types::I64,
            IntAdd | IntSub | IntMul | IntGreater | IntEqual | Shl(_) | Shr(_) | ShlEach | ShrEach => {
                integers(ty.width())
            }
            _ => floats(from.width()),
        };
        let values: SmallVec<[Value; 3]> = args.iter().map(|&arg| self.get_as(lanes, arg)).collect();
        let (a, b, c) = (values[0], values[1.min(args.len() - 1)], values[args.len() - 1]);
        let e = &mut *self.e;
        match op {
            Copy | Bits | Block(_) => a,
            Splat => e.b.ins().splat(types::I64X2, a),
            Add => e.b.ins().fadd(a, b),
            Sub => e.b.ins().fsub(a, b),
            Mul => e.b.ins().fmul(a, b),
            Div => e.b.ins().fdiv(a, b),
            Max | Min => {
                let wins = if op == Max {
                    e.b.ins().fcmp(FloatCC::LessThan, b, a)
                } else {
                    e.b.ins().fcmp(FloatCC::LessThan, a, b)
                };
                let wins = self.bitcast(lanes, wins);
                self.e.b.ins().bitselect(wins, a, b)
            }
            Compare(predicate) => {
                let condition = match predicate {
                    Predicate::Lt => FloatCC::LessThan,
                    Predicate::Le => FloatCC::LessThanOrEqual,
                    Predicate::Eq => FloatCC::Equal,
                    Predicate::Ne => FloatCC::NotEqual,
                    Predicate::Unordered => FloatCC::Unordered,
                };
                e.b.ins().fcmp(condition, a, b)
            }
            MulAdd => e.b.ins().fma(a, b, c),
            NegMulAdd => {
                let negated = e.b.ins().fneg(a);
                e.b.ins().fma(negated, b, c)
            }
            Sqrt => e.b.ins().sqrt(a),
            Floor => e.b.ins().floor(a),
            Ceil => e.b.ins().ceil(a),
            Trunc => e.b.ins().trunc(a),
            IntAdd => e.b.ins().iadd(a, b),
            IntSub => e.b.ins().isub(a, b),
            IntMul => e.b.ins().imul(a, b),
            IntGreater => e.b.ins().icmp(IntCC::SignedGreaterThan, a, b),
            IntEqual => e.b.ins().icmp(IntCC::Equal, a, b),
            Shl(count) => e.b.ins().ishl_imm_u(a, i64::from(count)),
            Shr(count) => e.b.ins().ushr_imm_u(a, i64::from(count)),
            ShlEach | ShrEach => (0..2).fold(a, |shifted, lane| {
                let [x, count] = [a, b].map(|vector| e.b.ins().extractlane(vector, lane));
                let x = if op == ShlEach { e.b.ins().ishl(x, count) } else { e.b.ins().ushr(x, count) };
                e.b.ins().insertlane(shifted, x, lane)
            }),
            And => e.b.ins().band(a, b),
            Or => e.b.ins().bor(a, b),
            Xor => e.b.ins().bxor(a, b),
            AndNot => e.b.ins().band_not(b, a),
            Select if matches!(from, Type::Mask(_)) => e.b.ins().bitselect(a, b, c),
            Select => {
                let condition = self.bitcast(lanes.as_int(), a);
                let mask = self.e.b.ins().sshr_imm_u(condition, i64::from(lanes.lane_bits()) - 1);
                let mask = self.bitcast(lanes, mask);
                self.e.b.ins().bitselect(mask, b, c)
            }
            Truths => {
                let word = e.b.ins().scalar_to_vector(types::I64X2, a);
                let mut ones = self.bitcast(types::I8X16, word);
                while self.e.type_of(ones) != integers(ty.width()) {
                    ones = self.e.b.ins().uwiden_low(ones);
                }
                self.e.b.ins().ineg(ones)
            }
            Widen { high } if is_mask => self.shuffle(a, a, if high { [2, 2, 3, 3] } else { [0, 0, 1, 1] }),
            Widen { high } => {
                let half = if high { self.shuffle(a, a, [2, 3, 2, 3]) } else { a };
                let half = self.bitcast(lanes, half);
                self.e.b.ins().fvpromote_low(half)
            }
            Narrow if is_mask => self.shuffle(a, b, [0, 2, 4, 6]),
            Narrow => {
                let [low, high] = [a, b].map(|half| e.b.ins().fvdemote(half));
                self.shuffle(low, high, [0, 1, 4, 5])
            }
            Swap(bytes) => self.shuffle(a, a, if bytes == 4 { [1, 0, 3, 2] } else { [2, 3, 0, 1] }),
            Zip { bytes, high } => {
                let low = if bytes == 4 { [0, 4, 1, 5] } else { [0, 1, 4, 5] };
                self.shuffle(a, b, low.map(|lane| lane + 2 * u8::from(high)))
            }
            Permute(_) | Blend(_) => unreachable!("only code for wide vectors is packed"),
            Constant(_)
            | Table(_)
            | Steps(_)
            | Prefix(_)
            | Argument(_)
            | Buffer
            | Load(_)
            | Broadcast(_)
            | Insert { .. }
            | InsertInBlock { .. }
            | Join(_)
            | Signs => {
                unreachable!("{op:?} is not computed from vectors")
            }
        }
    }
}

fn word_type(bytes: u8) -> ir::Type {
    ir::Type::int_with_byte_size(bytes.into()).expect("a word has 1, 2, 4 or 8 bytes")
}
