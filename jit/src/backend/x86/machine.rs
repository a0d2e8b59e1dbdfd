//! Machine instructions on virtual registers, between instruction selection and register allocation.

use super::opcode::{Form, Opcode, Reach};
use super::opcodes::Forms;
use crate::vector::{Address, Value, Width};

/// Which instructions a function has.
#[derive(Clone, Copy, Debug)]
pub struct Extension {
    pub vector_bytes: u8,
    /// Whether they are those of AVX-512.
    pub has_masks: bool,
}

/// The register file that a value is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    General,
    Vector,
    Mask,
}

/// How much of a value counts, and so how much of it is in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    /// This many bytes from its start: at least a block of a vector, and 8 of anything else.
    Bytes(u8),
    /// Its first lane. Its home has eight bytes.
    First(Width),
    /// One lane that all the others equal. Its home has eight bytes.
    Repeated(Width),
}

/// A virtual register.
#[derive(Clone, Copy, Debug)]
pub struct Virtual {
    pub class: Class,
    pub extent: Extent,
    /// For a constant, which no item defines, its offset in [`Selected::constants`].
    pub constant: Option<u32>,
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
    /// Whether `right` is one lane in memory, which is repeated.
    pub repeats: bool,
}

impl Inst {
    pub fn new(opcode: Opcode, left: Option<Value>, right: Operand) -> Inst {
        Inst { opcode, result: None, first: None, left, right, mask: None, immediate: None, repeats: false }
    }

    pub fn with(self, immediate: i32) -> Inst {
        Inst { immediate: Some(immediate), ..self }
    }

    pub fn masked(self, mask: Value) -> Inst {
        Inst { mask: Some(mask), ..self }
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
        length: u8,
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
pub struct Selected {
    pub extension: Extension,
    pub items: Vec<Item>,
    pub values: Vec<Virtual>,
    pub constants: Vec<u8>,
    /// The bytes of the record that arguments and the function's buffer take.
    pub record_bytes: usize,
}

impl Selected {
    pub fn extent(&self, value: Value) -> Extent {
        self.values[value.index()].extent
    }

    /// If the instruction can read the value from memory, whether it does so by repeating one lane.
    pub fn reading(&self, opcode: Opcode, value: Value) -> Option<bool> {
        match (opcode.reach, self.extent(value)) {
            (Reach::Nothing, _) => None,
            (Reach::FirstLane, _) | (_, Extent::Bytes(_)) => Some(false),
            (Reach::Lanes | Reach::HalfLanes, Extent::First(width) | Extent::Repeated(width)) => {
                (self.extension.has_masks && opcode.form != Form::Vex && opcode.lane == width).then_some(true)
            }
            _ => None,
        }
    }
}
