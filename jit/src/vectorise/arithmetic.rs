//! What each elementwise operation means on vectors.

use gradlift_trace::graph::{Binary, Elem, Scalar, Unary};

use super::{Computer, Lanes};
use crate::loops::{Atom, Calc};
use crate::vector::{Argument, Op, Predicate, Type, Value, Width};

fn type_of(elem: Elem, width: Width) -> Type {
    if elem == Elem::Bool { Type::Mask(width) } else { Type::Vector(width) }
}

impl Computer<'_> {
    /// A constant in each lane. Only a truth value has a choice of width.
    pub(super) fn constant_of(&mut self, value: Scalar, width: Width) -> Value {
        let bits = if value == Scalar::Bool(true) { u64::MAX } else { value.bits() };
        self.b.constant(bits, type_of(value.elem(), width))
    }

    pub(super) fn number(&mut self, elem: Elem, value: f64) -> Value {
        self.constant_of(Scalar::from_f64(elem, value), Width::of(elem))
    }

    pub(super) fn scalar(&mut self, atom: Atom, elem: Elem) -> Lanes {
        let width = self.width(elem);
        let value = match atom {
            Atom::Const(value) => self.constant_of(value, width),
            Atom::Reg(_) => self.b.argument(Argument::Scalar(atom), type_of(elem, width)),
        };
        self.repeat(value)
    }

    /// `calc` on operands of which the first has type `from`, with a result of type `to`.
    pub(super) fn calc(&mut self, calc: Calc, args: &[&Lanes], from: Elem, to: Elem) -> Lanes {
        match calc {
            Calc::Unary(op) => self.map(args[0], |c, x| c.unary(op, from, x)),
            Calc::Binary(op) | Calc::Terms(op) => {
                self.zip(args[0], args[1], |c, a, b| c.binary(op, from, a, b))
            }
            Calc::Select => self.select(args[0], args[1], args[2]),
            Calc::Cast => self.cast(args[0], from, to),
            Calc::Math(func) => self.math(func, args, from),
            Calc::Divide(site) => self.floor_divide(args[0], args[1], site),
            Calc::Index { len, site } => self.index(args[0], from, len, site),
        }
    }

    pub(super) fn select(&mut self, mask: &Lanes, a: &Lanes, b: &Lanes) -> Lanes {
        let width = self.b.ty(a[0]).width();
        let (mask, b) = (self.resized(mask, width), self.resized(b, width));
        (0..a.len()).map(|k| self.choose(mask[k], a[k], b[k])).collect()
    }

    /// `a` where the mask holds, and `b` elsewhere.
    pub(super) fn choose(&mut self, mask: Value, a: Value, b: Value) -> Value {
        let (op, kept) = match [a, b].map(|x| self.b.known_bits(x)) {
            [_, Some(0)] => (Op::And, a),
            [Some(0), _] => (Op::AndNot, b),
            _ => return self.b.op(Op::Select, &[mask, a, b]),
        };
        let bits = if self.b.ty(a) == self.b.ty(mask) { mask } else { self.b.op(Op::Bits, &[mask]) };
        self.b.op(op, &[bits, kept])
    }

    pub(super) fn not(&mut self, mask: Value) -> Value {
        self.b.with_constant(Op::Xor, mask, u64::MAX)
    }

    pub(super) fn unary(&mut self, op: Unary, elem: Elem, x: Value) -> Value {
        match op {
            Unary::Neg | Unary::Abs if elem == Elem::I64 => {
                let zero = self.number(elem, 0.0);
                let negated = self.b.op(Op::IntSub, &[zero, x]);
                if op == Unary::Neg { negated } else { self.b.op(Op::Select, &[x, negated, x]) }
            }
            Unary::Neg => self.b.with_constant(Op::Xor, x, Scalar::from_f64(elem, -0.0).bits()),
            Unary::Abs => self.b.with_constant(Op::And, x, !Scalar::from_f64(elem, -0.0).bits()),
            Unary::Sqrt => self.b.op(Op::Sqrt, &[x]),
            Unary::Floor => self.b.op(Op::Floor, &[x]),
            Unary::Ceil => self.b.op(Op::Ceil, &[x]),
            Unary::Not => self.not(x),
        }
    }

    pub(super) fn binary(&mut self, op: Binary, elem: Elem, a: Value, b: Value) -> Value {
        if elem.is_float() {
            return self.float_binary(op, elem, a, b);
        }
        let direct = match op {
            Binary::Add => Op::IntAdd,
            Binary::Sub => Op::IntSub,
            Binary::Mul => return self.multiply(a, b),
            Binary::And => Op::And,
            Binary::Or => Op::Or,
            Binary::Xor => Op::Xor,
            Binary::Ne if elem == Elem::Bool => Op::Xor,
            Binary::Eq if elem == Elem::I64 => Op::IntEqual,
            Binary::Lt => return self.b.op(Op::IntGreater, &[b, a]),
            Binary::Eq | Binary::Ne | Binary::Le => {
                let opposite = match op {
                    Binary::Eq => self.binary(Binary::Ne, elem, a, b),
                    Binary::Ne => self.binary(Binary::Eq, elem, a, b),
                    _ => self.binary(Binary::Lt, elem, b, a),
                };
                return self.not(opposite);
            }
            Binary::Max | Binary::Min => {
                let greater = self.b.op(Op::IntGreater, &[a, b]);
                return if op == Binary::Max {
                    self.choose(greater, a, b)
                } else {
                    self.choose(greater, b, a)
                };
            }
            Binary::Shl | Binary::Shr => return self.shift(op == Binary::Shl, a, b),
            Binary::Div | Binary::CopySign => unreachable!("{op:?} is for floats here"),
        };
        self.b.op(direct, &[a, b])
    }

    fn multiply(&mut self, a: Value, b: Value) -> Value {
        match [a, b].map(|x| self.b.known_bits(x).filter(|bits| bits.is_power_of_two())) {
            [_, Some(power)] => self.b.op(Op::Shl(power.ilog2() as u8), &[a]),
            [Some(_), None] => self.multiply(b, a),
            [None, None] => self.b.op(Op::IntMul, &[a, b]),
        }
    }

    fn shift(&mut self, left: bool, x: Value, counts: Value) -> Value {
        if let Some(count) = self.b.known_bits(counts).map(|count| count as u8 & 63) {
            return self.b.op(if left { Op::Shl(count) } else { Op::Shr(count) }, &[x]);
        }
        let counts = self.b.with_constant(Op::And, counts, 63);
        self.b.op(if left { Op::ShlEach } else { Op::ShrEach }, &[x, counts])
    }

    fn float_binary(&mut self, op: Binary, elem: Elem, a: Value, b: Value) -> Value {
        let two = Some(Scalar::from_f64(elem, 2.0).bits());
        let direct = match op {
            // Doubling by addition gives the same bits, and leaves the multipliers, which are the busier units, free.
            Binary::Mul if self.b.known_bits(b) == two => return self.b.op(Op::Add, &[a, a]),
            Binary::Mul if self.b.known_bits(a) == two => return self.b.op(Op::Add, &[b, b]),
            // A product with zero must stay, for the sake of NaN and infinity. But it is exact, so fusing it changes no bit.
            Binary::Add | Binary::Sub
                if self.fma
                    && let Some([x, y]) = self.b.zero_product(b) =>
            {
                return self.b.op(if op == Binary::Add { Op::MulAdd } else { Op::NegMulAdd }, &[x, y, a]);
            }
            Binary::Add if self.fma && self.b.zero_product(a).is_some() => {
                return self.float_binary(op, elem, b, a);
            }
            Binary::Add => Op::Add,
            Binary::Sub => Op::Sub,
            Binary::Mul => Op::Mul,
            Binary::Div => Op::Div,
            Binary::Lt => Op::Compare(Predicate::Lt),
            Binary::Le => Op::Compare(Predicate::Le),
            Binary::Eq => Op::Compare(Predicate::Eq),
            Binary::Ne => Op::Compare(Predicate::Ne),
            Binary::Max | Binary::Min => {
                // The instruction passes on a NaN in `b`. For one in `a`, a lane of all ones is a NaN.
                let best = self.b.op(if op == Binary::Max { Op::Max } else { Op::Min }, &[a, b]);
                let nan = self.b.op(Op::Compare(Predicate::Unordered), &[a, a]);
                let nan = self.b.op(Op::Bits, &[nan]);
                return self.b.op(Op::Or, &[best, nan]);
            }
            Binary::CopySign => {
                let magnitude = self.unary(Unary::Abs, elem, a);
                let sign = self.b.with_constant(Op::And, b, Scalar::from_f64(elem, -0.0).bits());
                return self.b.op(Op::Or, &[magnitude, sign]);
            }
            Binary::And | Binary::Or | Binary::Xor | Binary::Shl | Binary::Shr => {
                unreachable!("{op:?} is not for floats")
            }
        };
        self.b.op(direct, &[a, b])
    }
}
