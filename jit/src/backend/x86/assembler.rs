//! Lays out a function: its instructions, labels, prologue and constants.

use std::fmt::{self, Write};

use super::ALIGNMENT;
use super::encode::{Instruction, Location, Memory, Register};
use super::machine::{Condition, Extension};

/// The registers that the System V convention preserves.
const PRESERVED: [u8; 6] = [3, 5, 12, 13, 14, 15];
/// The room at the start of a function for saving them, which is known only at its end.
const PROLOGUE: usize = 10;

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
    used: u64,
    extension: Extension,
    with_text: bool,
}

impl Assembler {
    pub fn new(extension: Extension, with_text: bool) -> Assembler {
        let first = Section { code: vec![0; PROLOGUE], ..Section::default() };
        Assembler {
            sections: vec![first],
            open: vec![0],
            labels: vec![(0, 0)],
            used: 0,
            extension,
            with_text,
        }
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
        let Section { code, references, .. } = self.section();
        references.push((code.len(), code.len() + 4, Target::Label(label)));
        code.extend([0; 4]);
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

    pub fn instruction(&mut self, mut instruction: Instruction) {
        let Extension { vector_bytes, has_masks } = self.extension;
        instruction.opcode = instruction.opcode.at(vector_bytes);
        instruction.shorten();
        self.used |= instruction.register.map_or(0, Register::bit);
        let Section { code, references, .. } = self.section();
        let displacement = instruction.encode(has_masks, code);
        if let Location::Memory(Memory::Constant(offset)) = instruction.right {
            references.push((displacement, code.len(), Target::Constant(offset)));
        }
        self.bytes(&[], format_args!("  {instruction}"));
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
        code.resize(code.len().next_multiple_of(ALIGNMENT), 0xcc);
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
