//! The vector IR: a [`Function`] of counted loops whose every value is one machine register.
//!
//! The vectoriser has made all the choices, so a back end only selects instructions. A [`Builder`] makes a function,
//! with each computation once and outside the loops that do not change it.

mod builder;
#[cfg(test)]
pub mod evaluate;
mod print;
mod verify;

use gradlift_trace::graph::Elem;
use smallvec::SmallVec;

use crate::frame::Link;
use crate::loops::Atom;
use crate::memory::Origin;

pub use builder::Builder;
pub use verify::verify;

/// The bytes of a block. Most shuffles work within each block of a vector.
pub const BLOCK: usize = 16;

/// A register. It is defined once, unless it is one of the [`Function::variables`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The size of a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    Single,
    Double,
}

impl Width {
    /// The width of a number.
    pub fn of(elem: Elem) -> Width {
        if elem == Elem::F32 { Width::Single } else { Width::Double }
    }

    pub fn bytes(self) -> usize {
        match self {
            Width::Single => 4,
            Width::Double => 8,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// One 64-bit integer: an address, a count or some bits.
    Word,
    /// Lanes that each op takes as floats or as integers.
    Vector(Width),
    /// A truth value for each lane.
    Mask(Width),
}

impl Type {
    /// The width of its lanes.
    pub fn width(self) -> Width {
        match self {
            Type::Word => Width::Double,
            Type::Vector(width) | Type::Mask(width) => width,
        }
    }
}

/// `base + scale * index + offset`, in bytes. The scale is 1, 2, 4 or 8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub base: Value,
    pub index: Option<(Value, u8)>,
    pub offset: i32,
}

impl Address {
    pub fn new(base: Value, offset: usize) -> Address {
        Address { base, index: None, offset: offset as i32 }
    }

    /// The address a few bytes further on.
    pub fn plus(self, bytes: usize) -> Address {
        Address { offset: self.offset + bytes as i32, ..self }
    }

    fn values(self) -> impl Iterator<Item = Value> {
        std::iter::once(self.base).chain(self.index.map(|(index, _)| index))
    }
}

/// A comparison of floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Predicate {
    Lt,
    Le,
    Eq,
    /// True where either is NaN, too.
    Ne,
    Unordered,
}

/// What an instruction computes. A *condition* is a mask, or a vector whose lanes say yes with their sign bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A word with these bits, or a vector with them in each lane.
    Constant(u64),
    /// One of the [`Function::tables`].
    Table(u32),
    /// The 64-bit integers `0, step, 2 * step` and so on.
    Steps(i64),
    /// The mask of this many lanes, from the first.
    Prefix(u8),
    /// One of the [`Function::arguments`]: as a word, or in each lane.
    Argument(u32),
    /// The address of [`Function::buffer_bytes`] of the function's own.
    Buffer,
    /// `(x)`
    Copy,

    /// The bytes at the address, extended with zeros. A vector is whole, or [with masks](Function::has_masks) any
    /// number of lanes.
    Load(u8),
    /// The 4, 8 or 16 bytes at the address, repeated.
    Broadcast(u8),
    /// `(x)`, with its `bytes` from byte `at` replaced by those at the address. `at` is a multiple of `bytes`.
    Insert {
        bytes: u8,
        at: u8,
    },
    /// `(x)`: its first block, with the 4 or 8 `bytes` from byte `at`, which is not 0, replaced by those at the
    /// address. The other blocks hold anything.
    InsertInBlock {
        bytes: u8,
        at: u8,
    },
    /// `(a, b)`: the first 16 or 32 bytes of each. The rest holds anything.
    Join(u8),
    /// `(word)` in each 64-bit lane.
    Splat,

    /// `(a, b)`, of floats.
    Add,
    Sub,
    Mul,
    Div,
    /// `if a > b { a } else { b }`
    Max,
    /// `if a < b { a } else { b }`
    Min,
    Compare(Predicate),
    /// `(a, b, c)`: `a * b + c`, rounded once.
    MulAdd,
    /// `(a, b, c)`: `c - a * b`, rounded once.
    NegMulAdd,
    /// `(x)`, of floats.
    Sqrt,
    Floor,
    Ceil,
    Trunc,

    /// `(a, b)`, of words or integer lanes, wrapping.
    IntAdd,
    /// `(a, b)`, of integer lanes.
    IntSub,
    /// `(a, b)`, of words or 64-bit lanes.
    IntMul,
    /// `(a, b)`, of signed 64-bit lanes.
    IntGreater,
    IntEqual,
    /// `(x)`, of lanes. Zeros are shifted in.
    Shl(u8),
    Shr(u8),
    /// `(x, counts)`, of 64-bit lanes. Each count is below 64.
    ShlEach,
    ShrEach,

    /// `(a, b)`, of any one type.
    And,
    /// `(a, b)`, of vectors or masks.
    Or,
    Xor,
    /// `!a & b`
    AndNot,
    /// `(condition, a, b)`
    Select,
    /// `(mask)` as lanes of all ones or all zeros.
    Bits,
    /// `(condition)` as a word, with a bit for each lane.
    Signs,
    /// `(word)` as a mask, from a byte of 0 or 1 for each lane.
    Truths,

    /// `(x)`: the low or the high half of its lanes at twice the width. Those of a vector are floats.
    Widen {
        high: bool,
    },
    /// `(low, high)`: their lanes at half the width. Those of vectors are floats.
    Narrow,
    /// `(x)` with each pair of neighbouring pieces of this many bytes exchanged.
    Swap(u8),
    /// `(a, b)`: in each block, pieces of 4 or 8 bytes from the low or the high halves of both, in turn.
    Zip {
        bytes: u8,
        high: bool,
    },
    /// `(x)`: a vector whose first block is the block of this number.
    Block(u8),
    /// `(x)`: each 64-bit lane takes the lane that its four bits name, counting from the lowest.
    Permute(u32),
    /// `(a, b)`: `b` in the 64-bit lanes whose bits are set, and `a` in the others.
    Blend(u8),
}

/// A computation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub op: Op,
    pub args: SmallVec<[Value; 3]>,
    /// For the ops that read memory.
    pub address: Option<Address>,
}

impl Inst {
    pub fn new(op: Op, args: &[Value]) -> Inst {
        Inst { op, args: SmallVec::from_slice(args), address: None }
    }

    pub fn operands(&self) -> impl Iterator<Item = Value> {
        self.args.iter().copied().chain(self.address.into_iter().flat_map(Address::values))
    }
}

/// One statement.
#[derive(Clone, Debug)]
pub enum Stmt {
    Let(Value, Inst),
    /// Writes what an [`Op::Load`] can read, or a vector's `bytes` from byte `at` of its first block.
    Store {
        value: Value,
        address: Address,
        bytes: u8,
        at: u8,
    },
    /// Runs `body` with `counter` at 0, `step` and so on below `end`, which is a multiple of the step.
    Loop {
        counter: Value,
        step: usize,
        end: Value,
        /// Whether `end` may be 0.
        may_skip: bool,
        body: Vec<Stmt>,
    },
    /// Runs `body` if two words are equal, or if they are not. That is expected to be rare.
    If {
        words: [Value; 2],
        equal: bool,
        body: Vec<Stmt>,
    },
    /// Calls one of the `helpers`: its address, and then at most six words.
    Call(Vec<Value>),
    /// Returns 1, for a fault.
    Fail,
}

impl Stmt {
    /// Visits the values that the statement itself reads.
    pub fn operands(&self, visit: impl FnMut(Value)) {
        match self {
            Stmt::Let(_, inst) => inst.operands().for_each(visit),
            Stmt::Store { value, address, .. } => address.values().chain([*value]).for_each(visit),
            Stmt::Loop { end, .. } => [*end].into_iter().for_each(visit),
            Stmt::If { words, .. } => words.iter().copied().for_each(visit),
            Stmt::Call(words) => words.iter().copied().for_each(visit),
            Stmt::Fail => {}
        }
    }
}

/// Something that the program around a function hands to it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    Pointer(Origin),
    /// A scalar. A truth value is all ones or all zeros.
    Scalar(Atom),
    /// The first row of the band's current block.
    BlockStart,
    /// The number of rows in that block.
    BlockRows,
    Frame,
    Link(Link),
}

/// The loops of one or more nests.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub vector_bytes: usize,
    /// Whether masks have registers of their own, and so can limit a load or a store. Then a vector is put together
    /// with [`Op::InsertInBlock`] and [`Op::Join`], and otherwise with [`Op::Insert`] and an [`Op::Broadcast`] of a block.
    pub has_masks: bool,
    pub arguments: Vec<Argument>,
    pub buffer_bytes: usize,
    /// Constant vectors, as the bits of their 64-bit lanes.
    pub tables: Vec<Vec<u64>>,
    /// The type of each value.
    pub types: Vec<Type>,
    /// For each value, whether it may be assigned again.
    pub variables: Vec<bool>,
    /// For each value, how often it is read.
    pub uses: Vec<u32>,
    pub can_fail: bool,
    pub body: Vec<Stmt>,
}

impl Function {
    pub fn ty(&self, value: Value) -> Type {
        self.types[value.index()]
    }

    /// The bytes of a constant, little-endian, if `op` is one.
    pub fn constant_bytes(&self, op: Op, ty: Type) -> Option<SmallVec<[u8; 64]>> {
        let width = ty.width().bytes();
        let lane = |lane: usize| match op {
            Op::Constant(bits) => Some(bits),
            Op::Table(number) => Some(self.tables[number as usize][lane]),
            Op::Steps(step) => Some(step.wrapping_mul(lane as i64) as u64),
            Op::Prefix(count) => Some(if lane < count.into() { u64::MAX } else { 0 }),
            _ => None,
        };
        let mut bytes = SmallVec::new();
        for number in 0..if ty == Type::Word { 1 } else { self.vector_bytes / width } {
            bytes.extend_from_slice(&lane(number)?.to_le_bytes()[..width]);
        }
        Some(bytes)
    }
}
