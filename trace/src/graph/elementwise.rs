//! The elementwise operations that a back end expresses in a few instructions. Those that need a routine
//! are the [`Func`]s.

pub use gradlift_runtime::math::Func;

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

impl Binary {
    /// Whether the result is `bool` whatever the operands are.
    pub fn compares(self) -> bool {
        matches!(self, Binary::Lt | Binary::Le | Binary::Eq | Binary::Ne)
    }
}
