//! The elementwise operations that a back end expresses in a few instructions. Those that need a routine
//! are the [`Func`]s. Here are their type rules and their meaning on one element, which the simplifier and
//! the interpreter share; their slopes are in `derivative::slopes`.

use gradlift_runtime::FaultKind;
pub use gradlift_runtime::math::Func;

use super::{Elem, Op, Scalar};

/// An operation on one element. The result has the operand's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// `-x`, of a float or a wrapping integer.
    Neg,
    /// `|x|`, of a float or a wrapping integer.
    Abs,
    /// The square root of a float.
    Sqrt,
    /// The greatest whole float that is not above `x`.
    Floor,
    /// The least whole float that is not below `x`.
    Ceil,
    /// The opposite of a truth value.
    Not,
}

/// An operation on two elements of one type. A comparison gives `bool`, the others that type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// `a + b`, of floats or wrapping integers.
    Add,
    /// `a - b`, of floats or wrapping integers.
    Sub,
    /// `a * b`, of floats or wrapping integers.
    Mul,
    /// `a / b`. Of integers it floors, wraps for `MIN / -1`, and fails for a zero divisor.
    Div,
    /// Of numbers: NaN if either is, otherwise `if a > b { a } else { b }`.
    Max,
    /// Of numbers: NaN if either is, otherwise `if a < b { a } else { b }`.
    Min,
    /// The magnitude of the float `a` with the sign bit of `b`.
    CopySign,
    /// `a < b`, of numbers.
    Lt,
    /// `a <= b`, of numbers.
    Le,
    /// `a == b`, of any type.
    Eq,
    /// `a != b`, of any type; true where either is NaN.
    Ne,
    /// `a & b`, of truth values or integers.
    And,
    /// `a | b`, of truth values or integers.
    Or,
    /// `a ^ b`, of truth values or integers.
    Xor,
    /// `a << (b & 63)`, of integers.
    Shl,
    /// `a >> (b & 63)`, of integers, shifting in zeros.
    Shr,
}

impl Unary {
    /// Whether the operand may have this type.
    pub fn accepts(self, elem: Elem) -> bool {
        match self {
            Unary::Neg | Unary::Abs => elem != Elem::Bool,
            Unary::Sqrt | Unary::Floor | Unary::Ceil => elem.is_float(),
            Unary::Not => elem == Elem::Bool,
        }
    }

    /// The result on one element.
    pub fn eval(self, x: Scalar) -> Scalar {
        let float = |f: fn(f64) -> f64| Scalar::from_f64(x.elem(), f(x.to_f64()));
        match (self, x) {
            (Unary::Neg, Scalar::I64(x)) => Scalar::I64(x.wrapping_neg()),
            (Unary::Abs, Scalar::I64(x)) => Scalar::I64(x.wrapping_abs()),
            (Unary::Neg, _) => float(|x| -x),
            (Unary::Abs, _) => float(f64::abs),
            (Unary::Sqrt, _) => float(f64::sqrt),
            (Unary::Floor, _) => float(f64::floor),
            (Unary::Ceil, _) => float(f64::ceil),
            (Unary::Not, _) => Scalar::Bool(x.bits() == 0),
        }
    }
}

impl Binary {
    /// Whether the result is `bool` whatever the operands are.
    pub fn compares(self) -> bool {
        matches!(self, Binary::Lt | Binary::Le | Binary::Eq | Binary::Ne)
    }

    /// Whether the operands may be exchanged. `Max` and `Min` tell 0 from -0 by their order.
    pub fn commutes(self) -> bool {
        use Binary::*;
        matches!(self, Add | Mul | Eq | Ne | And | Or | Xor)
    }

    /// Whether the operands may have this type.
    pub fn accepts(self, elem: Elem) -> bool {
        use Binary::*;
        match self {
            Add | Sub | Mul | Div | Max | Min | Lt | Le => elem != Elem::Bool,
            CopySign => elem.is_float(),
            Eq | Ne => true,
            And | Or | Xor => !elem.is_float(),
            Shl | Shr => elem == Elem::I64,
        }
    }

    /// The result on one pair of elements.
    pub fn eval(self, a: Scalar, b: Scalar) -> Result<Scalar, FaultKind> {
        if a.elem().is_float() {
            // An `f64` has more than twice the digits of an `f32`, so rounding twice gives the same bits.
            let result = self.on_floats(a.to_f64(), b.to_f64());
            return Ok(Scalar::from_f64(if self.compares() { Elem::Bool } else { a.elem() }, result));
        }
        let result = self.on_integers(a.bits() as i64, b.bits() as i64).ok_or(FaultKind::DivideByZero)?;
        Ok(Scalar::from_bits(if self.compares() { Elem::Bool } else { a.elem() }, result as u64))
    }

    fn on_floats(self, a: f64, b: f64) -> f64 {
        use Binary::*;
        match self {
            Add => a + b,
            Sub => a - b,
            Mul => a * b,
            Div => a / b,
            Max if a > b || a.is_nan() => a,
            Min if a < b || a.is_nan() => a,
            Max | Min => b,
            CopySign => a.copysign(b),
            Lt => f64::from(a < b),
            Le => f64::from(a <= b),
            Eq => f64::from(a == b),
            Ne => f64::from(a != b),
            And | Or | Xor | Shl | Shr => unreachable!("{self:?} does not take floats"),
        }
    }

    fn on_integers(self, a: i64, b: i64) -> Option<i64> {
        use Binary::*;
        Some(match self {
            Add => a.wrapping_add(b),
            Sub => a.wrapping_sub(b),
            Mul => a.wrapping_mul(b),
            Div if b == 0 => return None,
            Div => a.wrapping_div(b) - i64::from(a.wrapping_rem(b) != 0 && (a < 0) != (b < 0)),
            Max => a.max(b),
            Min => a.min(b),
            Lt => i64::from(a < b),
            Le => i64::from(a <= b),
            Eq => i64::from(a == b),
            Ne => i64::from(a != b),
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            Shl => a << (b & 63),
            Shr => (a as u64 >> (b & 63)) as i64,
            CopySign => unreachable!("{self:?} takes only floats"),
        })
    }
}

impl Scalar {
    /// This element as [`Op::Cast`] converts it.
    pub fn cast(self, elem: Elem) -> Scalar {
        match (self, elem) {
            (Scalar::I64(value), Elem::F32) => Scalar::F32((value as f32).to_bits()),
            _ if self.elem() == elem => self,
            _ => Scalar::from_f64(elem, self.to_f64()),
        }
    }

    /// This element as [`Op::Index`] converts it.
    pub fn index(self, len: usize) -> Result<Scalar, FaultKind> {
        let (index, fault) = match self {
            Scalar::I64(index) => (Some(i128::from(index)), FaultKind::Index { index, len }),
            _ => {
                let index = self.to_f64();
                ((index.fract() == 0.0).then_some(index as i128), FaultKind::FloatIndex { index, len })
            }
        };
        let len = len as i128;
        let index = index.filter(|index| (-len..len).contains(index)).ok_or(fault)?;
        Ok(Scalar::I64(index.rem_euclid(len) as i64))
    }
}

impl Op {
    /// Whether each element of the result depends on the same element of each operand, and on nothing else.
    pub fn is_elementwise(&self) -> bool {
        matches!(self, Op::Unary(_) | Op::Binary(_) | Op::Math(_) | Op::Select | Op::Cast | Op::Index { .. })
    }

    /// One element, of type `elem`, of the result of an elementwise op.
    pub fn eval(&self, args: &[Scalar], elem: Elem) -> Result<Scalar, FaultKind> {
        let (first, last) = (args[0], args[args.len() - 1]);
        Ok(match *self {
            Op::Unary(op) => op.eval(first),
            Op::Binary(op) => op.eval(first, last)?,
            Op::Math(func) if elem == Elem::F32 => {
                Scalar::F32(func.eval_f32(first.to_f64() as f32, last.to_f64() as f32).to_bits())
            }
            Op::Math(func) => Scalar::F64(func.eval_f64(first.to_f64(), last.to_f64()).to_bits()),
            Op::Select if first.bits() != 0 => args[1],
            Op::Select => last,
            Op::Cast => first.cast(elem),
            Op::Index { len } => first.index(len)?,
            _ => unreachable!("{self:?} is not elementwise"),
        })
    }
}
