//! x86-64 machine code for a routine, and its text.
//!
//! `rdi` points to the record and `rax` counts points. The function touches no register that the System V
//! convention preserves, and no stack.

use std::fmt::{self, Write};

use super::VECTOR;
use super::opcodes::{MOVE, Opcode, STORE};

const RECORD: (u8, &str) = (7, "rdi");
/// The registers for the first pointers. The last takes each of the others in turn.
const POINTERS: [(u8, &str); 7] =
    [(6, "rsi"), (2, "rdx"), (1, "rcx"), (8, "r8"), (9, "r9"), (10, "r10"), (11, "r11")];
const SHARED: usize = POINTERS.len() - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// At this offset in the record.
    Record(usize),
    /// Data that follows the code.
    Constant([u8; VECTOR]),
    Stream {
        pointer: usize,
        size: u8,
        distance: i32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Register(u8),
    Memory(Memory),
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Source::Register(register) => write!(f, "%ymm{register}"),
            Source::Memory(Memory::Record(offset)) => write!(f, "{offset}(%{})", RECORD.1),
            Source::Memory(Memory::Constant(bytes)) => {
                write!(f, "const({:#x})", u64::from_le_bytes(std::array::from_fn(|byte| bytes[byte])))
            }
            Source::Memory(Memory::Stream { pointer, size, distance }) => {
                write!(f, "{distance}(%{}, %rax, {size})", POINTERS[pointer.min(SHARED)].1)
            }
        }
    }
}

/// The start of a loop's body, and the end of the jump that skips it.
pub struct LoopHead(usize, usize);

pub struct Assembler<'r> {
    /// The argument that holds each pointer.
    pointers: &'r [usize],
    code: Vec<u8>,
    text: Option<String>,
    /// For each use of a constant: where its displacement is, where the instruction ends, and the constant.
    constants: Vec<(usize, usize, [u8; VECTOR])>,
}

impl<'r> Assembler<'r> {
    pub fn new(pointers: &'r [usize], with_text: bool) -> Assembler<'r> {
        let mut assembler = Assembler {
            pointers,
            code: vec![0x31, 0xc0],
            text: with_text.then(String::new),
            constants: Vec::new(),
        };
        assembler.note(format_args!("xorl %eax, %eax"));
        (0..pointers.len().min(SHARED)).for_each(|pointer| assembler.load_pointer(pointer));
        assembler
    }

    fn note(&mut self, line: fmt::Arguments) {
        if let Some(text) = &mut self.text {
            let _ = writeln!(text, "  {line}");
        }
    }

    /// The ModRM byte, the SIB byte if there is one, and the shortest displacement.
    fn address(&mut self, register: u8, base: u8, sib: Option<u8>, displacement: i32) {
        let short = i8::try_from(displacement).is_ok();
        self.code.push(if short { 0x40 } else { 0x80 } | (register & 7) << 3 | base);
        self.code.extend(sib);
        self.code.extend(&displacement.to_le_bytes()[..if short { 1 } else { 4 }]);
    }

    /// A 64-bit instruction on a general register and an argument.
    fn with_argument(&mut self, (name, byte): (&str, u8), register: (u8, &str), argument: usize) {
        self.code.extend([0x48 | (register.0 >> 3) << 2, byte]);
        self.address(register.0, RECORD.0, None, 8 * argument as i32);
        self.note(format_args!("{name} {}(%{}), %{}", 8 * argument, RECORD.1, register.1));
    }

    fn load_pointer(&mut self, pointer: usize) {
        self.with_argument(("movq", 0x8b), POINTERS[pointer.min(SHARED)], self.pointers[pointer]);
    }

    pub fn load(&mut self, register: u8, memory: Memory) {
        self.vector(MOVE, register, None, Source::Memory(memory), None);
    }

    pub fn store(&mut self, memory: Memory, register: u8) {
        self.encode(STORE, register, None, Source::Memory(memory), None);
        self.note(format_args!("{} %ymm{register}, {}", STORE.name, Source::Memory(memory)));
    }

    pub fn vector(&mut self, opcode: Opcode, result: u8, left: Option<u8>, right: Source, mask: Option<u8>) {
        self.encode(opcode, result, left, right, mask.map(|mask| mask << 4).or(opcode.immediate));
        if self.text.is_some() {
            let sources = [
                mask.map(Source::Register),
                Some(right),
                left.map(Source::Register),
                Some(Source::Register(result)),
            ];
            let immediate = opcode.immediate.map(|immediate| format!("${immediate:#x}"));
            let operands: Vec<String> =
                immediate.into_iter().chain(sources.iter().flatten().map(Source::to_string)).collect();
            self.note(format_args!("{} {}", opcode.name, operands.join(", ")));
        }
    }

    fn encode(
        &mut self,
        opcode: Opcode,
        register: u8,
        left: Option<u8>,
        source: Source,
        immediate: Option<u8>,
    ) {
        let base = match source {
            Source::Register(source) => source,
            Source::Memory(Memory::Stream { pointer, .. }) => {
                if pointer >= SHARED {
                    self.load_pointer(pointer);
                }
                POINTERS[pointer.min(SHARED)].0
            }
            Source::Memory(_) => RECORD.0,
        };
        // The three-byte VEX prefix, whose register bits are inverted. The length bit says 256.
        let extensions = !((register >> 3) << 2 | base >> 3) << 5;
        let fields =
            u8::from(opcode.w) << 7 | (!left.unwrap_or(0) & 15) << 3 | 1 << 2 | u8::from(opcode.prefixed);
        self.code.extend([0xc4, extensions | opcode.map, fields, opcode.byte]);
        match source {
            Source::Register(source) => self.code.push(0xc0 | (register & 7) << 3 | source & 7),
            Source::Memory(Memory::Record(offset)) => self.address(register, RECORD.0, None, offset as i32),
            Source::Memory(Memory::Stream { size, distance, .. }) => {
                self.address(register, 4, Some((size.ilog2() as u8) << 6 | base & 7), distance);
            }
            Source::Memory(Memory::Constant(bytes)) => {
                self.code.extend([(register & 7) << 3 | 5, 0, 0, 0, 0]);
                self.constants.push((
                    self.code.len() - 4,
                    self.code.len() + usize::from(immediate.is_some()),
                    bytes,
                ));
            }
        }
        self.code.extend(immediate);
    }

    /// Points the 32-bit displacement at `field`, of the instruction that ends at `end`, to `target`.
    fn patch(&mut self, field: usize, end: usize, target: usize) {
        self.code[field..field + 4].copy_from_slice(&(target as i32 - end as i32).to_le_bytes());
    }

    /// Starts a loop that runs while the count of points is below an argument.
    pub fn begin_loop(&mut self, argument: usize) -> LoopHead {
        self.with_argument(("cmpq", 0x3b), (0, "rax"), argument);
        self.code.extend([0x0f, 0x83, 0, 0, 0, 0]);
        let skip = self.code.len();
        while !self.code.len().is_multiple_of(32) {
            // A `nop` with as many prefixes as fit, up to three.
            let prefixes = (31 - self.code.len() % 32).min(3);
            self.code.extend(&[0x66, 0x66, 0x66, 0x90][3 - prefixes..]);
        }
        self.note(format_args!("jae end{argument}\nloop{argument}:"));
        LoopHead(self.code.len(), skip)
    }

    pub fn end_loop(&mut self, LoopHead(head, skip): LoopHead, argument: usize, step: usize) {
        self.code.extend([0x48, 0x83, 0xc0, i8::try_from(step).expect("a turn has few points") as u8]);
        self.note(format_args!("addq ${step}, %rax"));
        self.with_argument(("cmpq", 0x3b), (0, "rax"), argument);
        self.code.extend([0x0f, 0x82, 0, 0, 0, 0]);
        let end = self.code.len();
        self.patch(end - 4, end, head);
        self.patch(skip - 4, skip, end);
        self.note(format_args!("jb loop{argument}\nend{argument}:"));
    }

    /// The code, followed by its constants, and its text.
    pub fn finish(&mut self) -> (Vec<u8>, String) {
        self.code.extend([0xc5, 0xf8, 0x77, 0xc3]);
        self.note(format_args!("vzeroupper\n  retq"));
        self.code.resize(self.code.len().next_multiple_of(VECTOR), 0);
        let mut places = hashbrown::HashMap::new();
        for (field, end, bytes) in std::mem::take(&mut self.constants) {
            let place = *places.entry(bytes).or_insert_with(|| {
                self.code.extend(bytes);
                self.code.len() - VECTOR
            });
            self.patch(field, end, place);
        }
        (std::mem::take(&mut self.code), self.text.take().unwrap_or_default())
    }
}
