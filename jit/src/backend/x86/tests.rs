//! The encoder against an independent decoder: what the bytes decode to is what the text says.

use std::collections::{BTreeSet, HashMap};

use iced_x86::MemorySize::{UInt8, UInt16, UInt32, UInt64};
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind};

use super::assembler::Assembler;
use super::encode::{self, Location, Memory, Register};
use super::machine::Extension;
use super::{ALIGNMENT, assemble, opcodes};
use crate::vector::Width;
use crate::vectorise::tests::Sample;

/// The register by its full name, as the assembler writes it. `file` is the first letter of the longest vector.
fn name(register: iced_x86::Register, file: char) -> String {
    let name = format!("{register:?}").to_lowercase();
    let low = ["al", "cl", "dl", "bl", "spl", "bpl", "sil", "dil"].iter().position(|low| *low == name);
    let number = match name.trim_matches(char::is_alphabetic) {
        digits if name.contains("mm") => return format!("{file}mm{digits}"),
        _ if name.starts_with('k') => return name,
        _ if low.is_some() => low,
        "" => ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"].iter().position(|word| name.ends_with(word)),
        digits => digits.parse().ok(),
    };
    Register(number.expect("a register of ours") as u8).to_string()
}

/// The instruction as the assembler writes it. `constants` is where those start.
fn written(instruction: &Instruction, constants: u64) -> String {
    let names = (0..instruction.op_count())
        .map(|number| format!("{:?}", instruction.op_register(number)).to_lowercase());
    let file = names.filter(|name| name.contains("mm")).filter_map(|name| name.chars().next()).max();
    let (named, repeats) = (
        |register| name(register, file.unwrap_or('x')),
        if instruction.is_broadcast() { "bcst " } else { "" },
    );
    let operand = |number| match instruction.op_kind(number) {
        OpKind::Register => named(instruction.op_register(number)),
        OpKind::Memory if instruction.is_ip_rel_memory_operand() => {
            format!("{repeats}[constants+{}]", instruction.ip_rel_memory_address() - constants)
        }
        OpKind::Memory => {
            let index = match instruction.memory_index() {
                iced_x86::Register::None => String::new(),
                index => format!("+{}*{}", named(index), instruction.memory_index_scale()),
            };
            format!(
                "{repeats}[{}{index}{:+}]",
                named(instruction.memory_base()),
                instruction.memory_displacement64() as i64
            )
        }
        OpKind::NearBranch64 => format!("@{}", instruction.near_branch_target()),
        _ => (instruction.immediate(number) as i64).to_string(),
    };
    let mut operands: Vec<String> = (0..instruction.op_count()).map(operand).collect();
    if instruction.has_op_mask() {
        operands[0] += &format!(
            "{{{}}}{}",
            named(instruction.op_mask()),
            if instruction.zeroing_masking() { "{z}" } else { "" }
        );
    }
    format!("{:?} {}", instruction.mnemonic(), operands.join(", ")).trim_end().to_lowercase()
}

/// Checks each line of the text, and gives the instructions.
fn decoded(bytes: &[u8], text: &str) -> Vec<Instruction> {
    let lines = text.lines().filter(|line| !line.ends_with(':')).count();
    let all = Decoder::new(64, bytes, DecoderOptions::NONE).into_iter();
    let instructions: Vec<Instruction> =
        all.filter(|instruction| instruction.mnemonic() != Mnemonic::Nop).take(lines).collect();
    let constants = instructions[lines - 1].next_ip().next_multiple_of(ALIGNMENT as u64);
    let (mut positions, mut count) = (HashMap::new(), 0);
    for line in text.lines() {
        match line.strip_suffix(':') {
            Some(label) => drop(positions.insert(label, count)),
            None => count += 1,
        }
    }
    for (line, instruction) in
        text.lines().filter(|line| !line.ends_with(':')).map(str::trim).zip(&instructions)
    {
        match line.split_once(" label") {
            // Padding may lie between a label and the instruction before or after it.
            Some((name, number)) => {
                let (next, target) =
                    (positions[&*format!("label{number}")], instruction.near_branch_target());
                assert!(
                    (instructions[next - 1].next_ip()..=instructions[next].ip()).contains(&target),
                    "{line} in\n{text}"
                );
                assert_eq!(written(instruction, constants), format!("{name} @{target}"));
            }
            None => assert_eq!(written(instruction, constants), line, "in\n{text}"),
        }
    }
    instructions
}

#[test]
fn generated_functions_decode_to_their_text() {
    let mut seen = BTreeSet::new();
    for seed in 0..1500 {
        let (bytes, has_masks) = [(32, false), (32, true), (64, true)][seed as usize / 3 % 3];
        let code = assemble(&Sample::new(seed).vectorised(bytes, has_masks), true);
        seen.extend(
            decoded(&code.bytes, &code.text)
                .iter()
                .map(|instruction| format!("{:?}", instruction.mnemonic()).to_lowercase()),
        );
    }
    let names = include_str!("opcodes.rs").split('"').skip(1).step_by(2);
    let unseen: Vec<&str> = names.filter(|name| !seen.contains(*name)).collect();
    assert_eq!(unseen, [""; 0]);
}

#[test]
fn every_base_and_index_register_and_each_size_of_offset() {
    for (vector_bytes, has_masks) in [(32, false), (32, true), (64, true)] {
        let mut assembler = Assembler::new(Extension { vector_bytes, has_masks }, true);
        let general = |number: u8| Register(number % 16);
        let vector =
            |number: u8| Some(Register(Register::VECTORS + number % if has_masks { 32 } else { 16 }));
        for (base, index) in (0..16).flat_map(|base| (0..16).map(move |index| (base, index))) {
            // The stack pointer cannot be an index.
            let scaled = (index != 4).then_some((general(index), 1 << (base % 4)));
            let offsets = [0, 127, -128, 128, -129, 1 << 30, 1016, 1024, 4064, 8128, 8192, -8192, -8256];
            let offset = offsets[usize::from(base * 3 + index) % offsets.len()];
            let memory = Location::Memory(Memory::At { base: general(base), index: scaled, offset });
            let other = base * 7 + index;
            let on = |opcode, register, left| encode::Instruction {
                left,
                ..encode::Instruction::new(opcode, register, memory)
            };
            let sum = on(opcodes::ADD.of(Width::Double), vector(other), vector(base + 2 * index));
            assembler.instruction(encode::Instruction { repeats: has_masks && index % 2 == 0, ..sum });
            let (select, mask) = match has_masks {
                true => (opcodes::avx512::SELECT, Some(Register(Register::MASKS + 1 + index % 7))),
                false => (opcodes::SELECT, vector(index)),
            };
            assembler.instruction(encode::Instruction {
                mask,
                ..on(select.of(Width::Single), vector(base), vector(other))
            });
            for opcode in opcodes::LOAD_WORD.into_iter().chain(opcodes::STORE_WORD) {
                assembler.instruction(on(opcode, Some(general(other)), None));
            }
        }
        let (bytes, text) = assembler.finish(&[]);
        let moves_word =
            |instruction: &Instruction| matches!(instruction.mnemonic(), Mnemonic::Mov | Mnemonic::Movzx);
        let sizes: Vec<_> =
            decoded(&bytes, &text).into_iter().filter(moves_word).map(|each| each.memory_size()).collect();
        assert_eq!(sizes, [UInt8, UInt16, UInt32, UInt64].repeat(2 * 256));
    }
}
