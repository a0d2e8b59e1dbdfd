//! Machine instructions on virtual registers, between instruction selection and register allocation.

use super::opcodes::{Forms, Opcode};
use crate::vector::{Address, Value, Width};

/// The register file that a value is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    General,
    Vector,
}

/// The operand of an instruction that may be memory.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Value(Value),
    Memory(Address),
    /// At this offset in the record.
    Record(usize),
}

/// `result = opcode(first, left, right, mask, immediate)`, with the operands that the opcode has.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub opcode: Opcode,
    pub result: Option<Value>,
    /// What is stored or compared, or what the result replaces.
    pub first: Option<Value>,
    pub left: Option<Value>,
    pub right: Operand,
    pub mask: Option<Value>,
    pub immediate: Option<i32>,
}

impl Inst {
    pub fn new(opcode: Opcode, left: Option<Value>, right: Operand) -> Inst {
        Inst { opcode, result: None, first: None, left, right, mask: None, immediate: None }
    }

    pub fn with(self, immediate: i32) -> Inst {
        Inst { immediate: Some(immediate), ..self }
    }
}

/// When a jump is taken, after a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Below,
    Equal,
    NotEqual,
}

/// One entry of a function's code. Loops and branches are brackets.
#[derive(Clone, Debug)]
pub enum Item {
    Inst(Inst),
    Copy {
        result: Value,
        source: Value,
    },
    /// A multiply-add, whose form depends on which operand is free to be overwritten.
    Fused {
        forms: &'static Forms,
        width: Width,
        result: Value,
        args: [Value; 3],
    },
    /// Starts a loop. If it may be skipped, it is when the last comparison was equal.
    Loop {
        may_skip: bool,
    },
    /// Goes round again if the last comparison was below.
    EndLoop,
    If(Condition),
    EndIf,
    Call(Vec<Value>),
    Fail,
}

impl Item {
    pub fn result(&self) -> Option<Value> {
        match *self {
            Item::Inst(inst) => inst.result,
            Item::Copy { result, .. } | Item::Fused { result, .. } => Some(result),
            _ => None,
        }
    }

    /// Visits the values that it reads.
    pub fn operands(&self, mut visit: impl FnMut(Value)) {
        match self {
            Item::Inst(inst) => {
                let (right, index) = match inst.right {
                    Operand::Value(value) => (Some(value), None),
                    Operand::Memory(address) => (Some(address.base), address.index.map(|(index, _)| index)),
                    Operand::Record(_) => (None, None),
                };
                [inst.first, inst.left, right, index, inst.mask].into_iter().flatten().for_each(visit);
            }
            Item::Copy { source, .. } => visit(*source),
            Item::Fused { args, .. } => args.iter().copied().for_each(visit),
            Item::Call(args) => args.iter().copied().for_each(visit),
            Item::Loop { .. } | Item::EndLoop | Item::If(_) | Item::EndIf | Item::Fail => {}
        }
    }
}

/// A function's code.
#[derive(Default)]
pub struct Selected {
    pub items: Vec<Item>,
    /// For each value, its class, and its offset in `constants` if it is one. No item defines a constant.
    pub values: Vec<(Class, Option<u32>)>,
    /// For each value that the function had, whether only its first lane counts. Its home has only eight bytes.
    pub scalars: Vec<bool>,
    pub constants: Vec<u8>,
    /// The bytes of the record that arguments and the function's buffer take.
    pub record_bytes: usize,
}

impl Selected {
    pub fn is_scalar(&self, value: Value) -> bool {
        self.scalars.get(value.index()) == Some(&true)
    }
}
