//! The elementwise operations as instructions of a routine.
//!
//! As in the 128-bit loops, a row with `f32` values takes twice as many points at a time, so each of its 64-bit
//! values is two vectors, and a truth value keeps the width of what was compared.

use gradlift_trace::graph::{Binary, Elem, Scalar, Unary};
use smallvec::{SmallVec, smallvec};

use super::opcodes::{self as op, Opcode, Twins};
use super::{Fixed, Inst, Operand, Routine};
use crate::loops::Calc;

/// The vectors that hold one value.
pub type Parts = SmallVec<[Operand; 2]>;

/// Whether [`Builder::calc`] can do `calc` from an operand of one type to a result of another.
pub fn supports(calc: Calc, from: Elem, to: Elem) -> bool {
    match calc {
        Calc::Cast => matches!(
            (from, to),
            (Elem::F32 | Elem::F64, Elem::F32 | Elem::F64) | (Elem::I64, Elem::F64) | (Elem::Bool, _)
        ),
        Calc::Unary(Unary::Abs) | Calc::Binary(Binary::Mul) => from.is_float(),
        Calc::Unary(_) | Calc::Binary(_) | Calc::Select => true,
        Calc::Divide(_) | Calc::Index { .. } => false,
    }
}

/// The twin for values of this type. Those that are not `f32` are moved as `f64` are.
pub fn twin(twins: Twins, elem: Elem) -> Opcode {
    twins[usize::from(elem != Elem::F32)]
}

/// A routine under construction, and the instructions of its current block.
#[derive(Default)]
pub struct Builder {
    pub routine: Routine,
    pub insts: Vec<Inst>,
}

impl Builder {
    pub fn fixed(&mut self, fixed: Fixed) -> Operand {
        let all = &mut self.routine.fixed;
        let known = all.iter().position(|&other| other == fixed && matches!(fixed, Fixed::Constant(_)));
        Operand::Fixed(known.unwrap_or_else(|| {
            all.push(fixed);
            all.len() - 1
        }))
    }

    /// A constant with these 64-bit lanes.
    pub fn lanes(&mut self, lanes: [u64; 4]) -> Operand {
        self.fixed(Fixed::Constant(std::array::from_fn(|byte| lanes[byte / 8].to_le_bytes()[byte % 8])))
    }

    pub fn constant(&mut self, value: Scalar) -> Operand {
        let word = match value {
            Scalar::F32(bits) => u64::from(bits) * (1 << 32 | 1),
            Scalar::Bool(true) => u64::MAX,
            value => value.bits(),
        };
        self.lanes([word; 4])
    }

    pub fn push(
        &mut self,
        opcode: Opcode,
        left: Option<Operand>,
        right: Operand,
        third: Option<Operand>,
    ) -> Operand {
        let result = Operand::Temp(self.routine.temps);
        self.routine.temps += 1;
        self.insts.push(Inst { opcode, result, left, right, third });
        result
    }

    pub fn one(&mut self, opcode: Opcode, x: Operand) -> Operand {
        self.push(opcode, None, x, None)
    }

    pub fn two(&mut self, opcode: Opcode, left: Operand, right: Operand) -> Operand {
        self.push(opcode, Some(left), right, None)
    }

    pub fn copy(&mut self, result: Operand, right: Operand) {
        self.insts.push(Inst { opcode: op::MOVE, result, left: None, right, third: None });
    }

    /// Makes the last instruction, whose result nothing reads, write to `target`.
    pub fn redirect(&mut self, target: Operand) {
        self.insts.last_mut().expect("there is an instruction").result = target;
    }

    fn not(&mut self, x: Operand) -> Operand {
        let ones = self.constant(Scalar::Bool(true));
        self.two(op::XOR, x, ones)
    }

    fn sign(&mut self, elem: Elem) -> Operand {
        self.constant(Scalar::from_f64(elem, -0.0))
    }

    fn unary(&mut self, unary: Unary, elem: Elem, x: Operand) -> Operand {
        match unary {
            Unary::Neg if elem == Elem::I64 => {
                let zero = self.constant(Scalar::I64(0));
                self.two(op::SUB_I64, zero, x)
            }
            Unary::Neg | Unary::Abs => {
                let sign = self.sign(elem);
                self.two(if unary == Unary::Neg { op::XOR } else { op::AND_NOT }, sign, x)
            }
            Unary::Sqrt => self.one(twin(op::SQRT, elem), x),
            Unary::Floor => self.one(twin(op::FLOOR, elem), x),
            Unary::Ceil => self.one(twin(op::CEIL, elem), x),
            Unary::Not => self.not(x),
        }
    }

    /// The result is that of the last instruction.
    pub fn binary(&mut self, binary: Binary, elem: Elem, a: Operand, b: Operand) -> Operand {
        if elem.is_float() {
            return self.float_binary(binary, elem, a, b);
        }
        match binary {
            Binary::Add => self.two(op::ADD_I64, a, b),
            Binary::Sub => self.two(op::SUB_I64, a, b),
            Binary::And => self.two(op::AND, a, b),
            Binary::Or => self.two(op::OR, a, b),
            Binary::Xor => self.two(op::XOR, a, b),
            Binary::Ne if elem == Elem::Bool => self.two(op::XOR, a, b),
            Binary::Eq if elem == Elem::I64 => self.two(op::EQUAL_I64, a, b),
            Binary::Lt => self.two(op::GREATER_I64, b, a),
            Binary::Eq | Binary::Ne | Binary::Le => {
                let opposite = match binary {
                    Binary::Eq => self.binary(Binary::Ne, elem, a, b),
                    Binary::Ne => self.binary(Binary::Eq, elem, a, b),
                    _ => self.binary(Binary::Lt, elem, b, a),
                };
                self.not(opposite)
            }
            Binary::Max | Binary::Min => {
                let greater = self.two(op::GREATER_I64, a, b);
                let (otherwise, then) = if binary == Binary::Max { (b, a) } else { (a, b) };
                self.push(twin(op::BLEND, elem), Some(otherwise), then, Some(greater))
            }
            Binary::Shl | Binary::Shr => {
                let low_bits = self.constant(Scalar::I64(63));
                let by = self.two(op::AND, b, low_bits);
                self.two(if binary == Binary::Shl { op::SHIFT_LEFT } else { op::SHIFT_RIGHT }, a, by)
            }
            Binary::Mul | Binary::Div | Binary::CopySign => unreachable!("{binary:?} is for floats here"),
        }
    }

    fn float_binary(&mut self, binary: Binary, elem: Elem, a: Operand, b: Operand) -> Operand {
        // Doubling by addition gives the same bits, and leaves the multipliers, which are the busier units, free.
        let two = self.constant(Scalar::from_f64(elem, 2.0));
        if binary == Binary::Mul && b == two {
            return self.two(twin(op::ADD, elem), a, a);
        }
        let twins = match binary {
            Binary::Add => op::ADD,
            Binary::Sub => op::SUB,
            Binary::Mul => op::MUL,
            Binary::Div => op::DIV,
            Binary::Lt => op::LESS,
            Binary::Le => op::LESS_OR_EQUAL,
            Binary::Eq => op::EQUAL,
            Binary::Ne => op::NOT_EQUAL,
            Binary::Max | Binary::Min => {
                // The instruction passes on a NaN in `b`. For one in `a`, a lane of all ones is a NaN.
                let nan = self.two(twin(op::UNORDERED, elem), a, a);
                let best = self.two(twin(if binary == Binary::Max { op::MAX } else { op::MIN }, elem), a, b);
                return self.two(op::OR, best, nan);
            }
            Binary::CopySign => {
                let (sign, magnitude) = (self.sign(elem), self.unary(Unary::Abs, elem, a));
                let sign = self.two(op::AND, sign, b);
                return self.two(op::OR, magnitude, sign);
            }
            Binary::And | Binary::Or | Binary::Xor | Binary::Shl | Binary::Shr => {
                unreachable!("{binary:?} is not for floats")
            }
        };
        self.two(twin(twins, elem), a, b)
    }

    /// AVX2 has no such conversion. Each half of the integer becomes the mantissa of a float, exactly; the offsets
    /// that this adds cancel exactly too, so the one rounding is that of the last addition.
    fn integer_to_float(&mut self, x: Operand) -> Operand {
        let [low_base, high_base] = [1u128 << 52, (1 << 84) + (1 << 63)].map(|value| value as f64);
        let floats = [low_base, high_base, low_base + high_base];
        let [low_base, high_base, bases] =
            floats.map(|value| self.constant(Scalar::from_f64(Elem::F64, value)));
        let [low_bits, half] = [0xffff_ffff, 32].map(|value| self.constant(Scalar::I64(value)));
        let (low, high) = (self.two(op::AND, x, low_bits), self.two(op::SHIFT_RIGHT, x, half));
        let (low, high) = (self.two(op::OR, low, low_base), self.two(op::XOR, high, high_base));
        let high = self.two(twin(op::SUB, Elem::F64), high, bases);
        self.two(twin(op::ADD, Elem::F64), high, low)
    }

    /// `opcode` on the low half of `x` and on its high half.
    fn halves(&mut self, opcode: Opcode, x: Operand) -> Parts {
        let high = self.two(op::HIGH_HALF, x, x);
        smallvec![self.one(opcode, x), self.one(opcode, high)]
    }

    /// Truth values as this many vectors. Values of other types are always as many as their partners.
    fn mask(&mut self, mask: &Parts, vectors: usize) -> Parts {
        match (&mask[..], vectors) {
            (&[low, high], 1) => {
                let shuffled = self.two(op::EVEN_LANES, low, high);
                smallvec![self.one(op::SWAP_MIDDLE, shuffled)]
            }
            (&[all], 2) => self.halves(op::WIDEN, all),
            _ => mask.clone(),
        }
    }

    fn is_zero(&self, x: Operand) -> bool {
        matches!(x, Operand::Fixed(number) if self.routine.fixed[number] == Fixed::Constant([0; 32]))
    }

    /// `calc` on operands of which the first has type `from`. A result of type `to` is `vectors` vectors, unless
    /// it is a truth value.
    pub fn calc(&mut self, calc: Calc, args: &[&Parts], (from, to): (Elem, Elem), vectors: usize) -> Parts {
        let x = args[0];
        match (calc, from) {
            (Calc::Unary(unary), _) => x.iter().map(|&x| self.unary(unary, from, x)).collect(),
            (Calc::Binary(binary), _) => {
                let others = self.mask(args[1], x.len());
                x.iter().zip(others).map(|(&a, b)| self.binary(binary, from, a, b)).collect()
            }
            (Calc::Select, _) => {
                let (masks, others) = (self.mask(x, args[1].len()), self.mask(args[2], args[1].len()));
                // A mask fills its lane, so the narrow blend serves every type.
                let select = |((mask, &then), otherwise)| match (self.is_zero(then), self.is_zero(otherwise))
                {
                    (_, true) => self.two(op::AND, mask, then),
                    (true, _) => self.two(op::AND_NOT, mask, otherwise),
                    _ => self.push(twin(op::BLEND, Elem::F32), Some(otherwise), then, Some(mask)),
                };
                masks.into_iter().zip(args[1]).zip(others).map(select).collect()
            }
            (_, Elem::Bool) => {
                let (masks, one) = (self.mask(x, vectors), self.constant(Scalar::from_f64(to, 1.0)));
                masks.into_iter().map(|mask| self.two(op::AND, mask, one)).collect()
            }
            (_, Elem::I64) => x.iter().map(|&x| self.integer_to_float(x)).collect(),
            (_, Elem::F32) => self.halves(op::PROMOTE, x[0]),
            _ => {
                let [low, high] = [x[0], x[1]].map(|half| self.one(op::DEMOTE, half));
                smallvec![self.two(op::LOW_HALVES, low, high)]
            }
        }
    }
}
