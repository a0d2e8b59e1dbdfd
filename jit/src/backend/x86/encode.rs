//! x86-64 machine code, and its text in Intel's order of operands.

use std::fmt::{self, Write};

use super::VECTOR;
use super::machine::Condition;
use super::opcodes::{self as x86, Opcode};
use crate::vector::Width;

/// A general register below 16, and a vector register from there on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub u8);

/// `rdi`, which points to the record throughout.
pub const RECORD: Register = Register(7);
/// The registers that the System V convention preserves.
const PRESERVED: [u8; 6] = [3, 5, 12, 13, 14, 15];
/// The room at the start of a function for saving them, which is known only at its end.
const PROLOGUE: usize = 10;

impl Register {
    pub fn bit(self) -> u32 {
        1 << self.0
    }

    fn is_vector(self) -> bool {
        self.0 >= 16
    }

    fn number(self) -> u8 {
        self.0 & 15
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    At {
        base: Register,
        index: Option<(Register, u8)>,
        offset: i32,
    },
    /// At this offset in the data that follows the code.
    Constant(u32),
}

impl Memory {
    pub fn in_record(offset: usize) -> Memory {
        Memory::At { base: RECORD, index: None, offset: offset as i32 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Register(Register),
    Memory(Memory),
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"].get(usize::from(self.0)) {
            Some(name) => f.write_str(name),
            None => write!(f, "{}{}", if self.is_vector() { "ymm" } else { "r" }, self.number()),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Location::Register(register) => register.fmt(f),
            Location::Memory(Memory::Constant(offset)) => write!(f, "[constants{offset:+}]"),
            Location::Memory(Memory::At { base, index: None, offset }) => write!(f, "[{base}{offset:+}]"),
            Location::Memory(Memory::At { base, index: Some((index, scale)), offset }) => {
                write!(f, "[{base}+{index}*{scale}{offset:+}]")
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Label(usize);

/// What a 32-bit displacement leads to.
#[derive(Clone, Copy)]
enum Target {
    Label(Label),
    Constant(u32),
}

/// A run of code. The first is the usual path, and the others lie after it.
#[derive(Default)]
struct Section {
    code: Vec<u8>,
    text: String,
    /// For each displacement: where it is, where its instruction ends, and what it leads to.
    references: Vec<(usize, usize, Target)>,
}

pub struct Assembler {
    sections: Vec<Section>,
    /// The sections that are open, the current one last.
    open: Vec<usize>,
    /// The section and the offset of each label. The first is the function's exit.
    labels: Vec<(usize, usize)>,
    /// The registers that are written or read, as bits.
    used: u32,
    with_text: bool,
}

impl Assembler {
    pub fn new(with_text: bool) -> Assembler {
        let first = Section { code: vec![0; PROLOGUE], ..Section::default() };
        Assembler { sections: vec![first], open: vec![0], labels: vec![(0, 0)], used: 0, with_text }
    }

    fn section(&mut self) -> &mut Section {
        &mut self.sections[self.open[self.open.len() - 1]]
    }

    fn bytes(&mut self, bytes: &[u8], text: fmt::Arguments) {
        self.section().code.extend(bytes);
        if self.with_text {
            let _ = writeln!(self.section().text, "{text}");
        }
    }

    /// A displacement that `after` more bytes of its instruction follow.
    fn refer(&mut self, target: Target, after: usize) {
        let Section { code, references, .. } = self.section();
        references.push((code.len(), code.len() + 4 + after, target));
        code.extend([0; 4]);
    }

    /// Goes on in code that lies out of the way.
    pub fn open_aside(&mut self) {
        self.open.push(self.sections.len());
        self.sections.push(Section::default());
    }

    pub fn close_aside(&mut self) {
        self.open.pop();
    }

    pub fn label(&mut self) -> Label {
        self.labels.push((0, 0));
        Label(self.labels.len() - 1)
    }

    pub fn place(&mut self, label: Label) {
        self.labels[label.0] = (self.open[self.open.len() - 1], self.section().code.len());
        self.bytes(&[], format_args!("label{}:", label.0));
    }

    /// Places the start of a loop where the processor fetches it best.
    pub fn place_loop(&mut self, label: Label) {
        let code = &mut self.section().code;
        code.extend(padding(code.len().next_multiple_of(32) - code.len()));
        self.place(label);
    }

    pub fn jump(&mut self, condition: Option<Condition>, label: Label) {
        let (name, bytes) = match condition {
            None => ("jmp", &[0xe9][..]),
            Some(Condition::Below) => ("jb", &[0x0f, 0x82][..]),
            Some(Condition::Equal) => ("je", &[0x0f, 0x84][..]),
            Some(Condition::NotEqual) => ("jne", &[0x0f, 0x85][..]),
        };
        self.bytes(bytes, format_args!("  {name} label{}", label.0));
        self.refer(Target::Label(label), 0);
    }

    /// Returns 1.
    pub fn fail(&mut self) {
        self.bytes(&[0xb8, 1, 0, 0, 0], format_args!("  mov rax, 1"));
        self.jump(None, Label(0));
    }

    fn stack(&mut self, name: &str, byte: u8, register: Register) {
        self.bytes(
            &[0x41, byte | register.0 & 7][usize::from(register.0 < 8)..],
            format_args!("  {name} {register}"),
        );
    }

    pub fn push(&mut self, register: Register) {
        self.stack("push", 0x50, register);
    }

    pub fn pop(&mut self, register: Register) {
        self.stack("pop", 0x58, register);
    }

    /// Code with older instructions is slow until this is done.
    pub fn clear_upper_halves(&mut self) {
        self.bytes(&[0xc5, 0xf8, 0x77], format_args!("  vzeroupper"));
    }

    pub fn copy(&mut self, register: Register, source: Location) {
        if source != Location::Register(register) {
            let opcode = if register.is_vector() { x86::MOVE } else { x86::MOVE_WORD };
            self.instruction(opcode, Some(register), None, source, None, None);
        }
    }

    pub fn store(&mut self, memory: Memory, register: Register, is_scalar: bool) {
        let opcode = match register.is_vector() {
            true if is_scalar => x86::STORE_FIRST.of(Width::Double),
            true => x86::STORE,
            false => x86::STORE_WORD[3],
        };
        self.instruction(opcode, Some(register), None, Location::Memory(memory), None, None);
    }

    /// `register` is the result, or else what is stored or compared.
    pub fn instruction(
        &mut self,
        opcode: Opcode,
        register: Option<Register>,
        left: Option<Register>,
        right: Location,
        mask: Option<Register>,
        immediate: Option<i32>,
    ) {
        self.used |= register.map_or(0, Register::bit);
        // The short prefix cannot name a high register as the last source, and long code is bound by its bytes.
        let (left, right) = match (left, right) {
            (Some(low), Location::Register(high)) if opcode.commutes && low.number() < high.number() => {
                (Some(high), Location::Register(low))
            }
            operands => operands,
        };
        // Where a digit takes the place of the register, a result takes that of the left operand.
        let (field, extra) = match opcode.digit {
            Some(digit) => (digit, register),
            None => (register.map_or(0, Register::number), left),
        };
        let (base, index) = match right {
            Location::Register(register) => (register.number(), None),
            Location::Memory(Memory::At { base, index, .. }) => (base.number(), index),
            Location::Memory(Memory::Constant(_)) => (5, None),
        };
        let extensions = field >> 3 << 2 | index.map_or(0, |(index, _)| index.number() >> 3 << 1) | base >> 3;
        let code = &mut self.section().code;
        if let Some(bytes) = opcode.vector {
            // The register bits of a VEX prefix are inverted.
            let last =
                (!extra.map_or(0, Register::number) & 15) << 3 | u8::from(bytes == 32) << 2 | opcode.prefix;
            match (extensions & 3, opcode.map, opcode.w) {
                (0, 1, false) => code.extend([0xc5, !extensions >> 2 << 7 | last]),
                _ => code.extend([0xc4, !extensions << 5 | opcode.map, u8::from(opcode.w) << 7 | last]),
            }
        } else {
            code.extend((opcode.prefix == 1).then_some(0x66));
            code.push(0x40 | u8::from(opcode.w) << 3 | extensions);
            code.extend((opcode.map == 1).then_some(0x0f));
        }
        code.push(opcode.byte);
        let last = mask.map(|mask| i32::from(mask.number() << 4)).or(immediate).map(i32::to_le_bytes);
        let last = last.as_ref().map_or(&[][..], |bytes| &bytes[..if opcode.long_immediate { 4 } else { 1 }]);
        let field = (field & 7) << 3;
        match right {
            Location::Register(_) => code.push(0xc0 | field | base & 7),
            Location::Memory(Memory::Constant(offset)) => {
                code.push(field | 5);
                self.refer(Target::Constant(offset), last.len());
            }
            Location::Memory(Memory::At { offset, .. }) => {
                let short = i8::try_from(offset).is_ok();
                let mode = if short { 0x40 } else { 0x80 } | field;
                // A base whose low bits are 4 can be named only in a SIB byte, where an index of 4 means none.
                match index.map(|(index, scale)| (scale.ilog2() as u8) << 6 | (index.number() & 7) << 3) {
                    None if base & 7 != 4 => code.push(mode | base & 7),
                    scaled => code.extend([mode | 4, scaled.unwrap_or(4 << 3) | base & 7]),
                }
                code.extend(&offset.to_le_bytes()[..if short { 1 } else { 4 }]);
            }
        }
        self.section().code.extend(last);
        if self.with_text {
            let mut operands: Vec<String> =
                [register, left].iter().flatten().map(Register::to_string).collect();
            operands.insert(if opcode.stores { 0 } else { operands.len() }, right.to_string());
            operands.extend(
                mask.map(|mask| mask.to_string()).or(immediate.map(|immediate| immediate.to_string())),
            );
            self.bytes(&[], format_args!("  {} {}", opcode.name, operands.join(", ")));
        }
    }

    /// The function, followed by its constants, and its text.
    pub fn finish(mut self, constants: &[u8]) -> (Vec<u8>, String) {
        // An even number of pushes keeps the stack aligned for a call.
        let count = PRESERVED
            .iter()
            .rposition(|&number| self.used & 1 << number != 0)
            .map_or(0, |last| last / 2 * 2 + 2);
        self.bytes(&[0x31, 0xc0], format_args!("  xor rax, rax"));
        self.place(Label(0));
        PRESERVED[..count].iter().rev().for_each(|&number| self.pop(Register(number)));
        self.clear_upper_halves();
        self.bytes(&[0xc3], format_args!("  ret"));
        self.open_aside();
        PRESERVED[..count].iter().for_each(|&number| self.push(Register(number)));
        let Section { code: pushes, mut text, .. } = self.sections.pop().expect("the prologue has a section");

        let (mut code, mut starts) = (Vec::new(), Vec::new());
        for section in &self.sections {
            starts.push(code.len());
            code.extend(&section.code);
            text += &section.text;
        }
        code.splice(..PROLOGUE, pushes.iter().copied().chain(padding(PROLOGUE - pushes.len())));
        code.resize(code.len().next_multiple_of(VECTOR), 0xcc);
        let data = code.len();
        for (section, start) in self.sections.iter().zip(&starts) {
            for &(field, end, target) in &section.references {
                let target = match target {
                    Target::Label(label) => starts[self.labels[label.0].0] + self.labels[label.0].1,
                    Target::Constant(offset) => data + offset as usize,
                };
                let displacement = target as i32 - (start + end) as i32;
                code[start + field..][..4].copy_from_slice(&displacement.to_le_bytes());
            }
        }
        code.extend(constants);
        (code, text)
    }
}

/// The fewest instructions that do nothing in this many bytes.
fn padding(bytes: usize) -> impl Iterator<Item = u8> {
    const NOPS: [&[u8]; 8] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0x00],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    (0..bytes).step_by(8).flat_map(move |done| NOPS[(bytes - done).min(8) - 1]).copied()
}
