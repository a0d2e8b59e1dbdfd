//! The encoder against an independent decoder: what the bytes decode to is what the text says.

use std::collections::{BTreeSet, HashMap};

use iced_x86::MemorySize::{Packed256_Float32, Packed256_Float64, UInt8, UInt16, UInt32, UInt64};
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind};

use super::encode::{Assembler, Location, Memory, Register};
use super::{VECTOR, assemble, opcodes};
use crate::vector::Width;
use crate::vectorise::tests::Sample;

/// The register by its full name, as the assembler writes it.
fn named(register: iced_x86::Register) -> String {
    let name = format!("{register:?}").to_lowercase();
    let low = ["al", "cl", "dl", "bl", "spl", "bpl", "sil", "dil"].iter().position(|low| *low == name);
    let number = match name.trim_matches(char::is_alphabetic) {
        _ if low.is_some() => low,
        "" => ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"].iter().position(|word| name.ends_with(word)),
        digits => digits.parse().ok(),
    };
    Register(number.expect("a register of ours") as u8 + if name.contains("mm") { 16 } else { 0 }).to_string()
}

/// The instruction as the assembler writes it. `constants` is where those start.
fn written(instruction: &Instruction, constants: u64) -> String {
    let operand = |number| match instruction.op_kind(number) {
        OpKind::Register => named(instruction.op_register(number)),
        OpKind::Memory if instruction.is_ip_rel_memory_operand() => {
            format!("[constants+{}]", instruction.ip_rel_memory_address() - constants)
        }
        OpKind::Memory => {
            let index = match instruction.memory_index() {
                iced_x86::Register::None => String::new(),
                index => format!("+{}*{}", named(index), instruction.memory_index_scale()),
            };
            format!(
                "[{}{index}{:+}]",
                named(instruction.memory_base()),
                instruction.memory_displacement64() as i64
            )
        }
        OpKind::NearBranch64 => format!("@{}", instruction.near_branch_target()),
        _ => (instruction.immediate(number) as i64).to_string(),
    };
    let operands: Vec<String> = (0..instruction.op_count()).map(operand).collect();
    format!("{:?} {}", instruction.mnemonic(), operands.join(", ")).trim_end().to_lowercase()
}

/// Checks each line of the text, and gives the instructions.
fn decoded(bytes: &[u8], text: &str) -> Vec<Instruction> {
    let lines = text.lines().filter(|line| !line.ends_with(':')).count();
    let all = Decoder::new(64, bytes, DecoderOptions::NONE).into_iter();
    let instructions: Vec<Instruction> =
        all.filter(|instruction| instruction.mnemonic() != Mnemonic::Nop).take(lines).collect();
    let constants = instructions[lines - 1].next_ip().next_multiple_of(VECTOR as u64);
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
    for seed in 0..300 {
        let code = assemble(&Sample::new(seed).vectorised(VECTOR), true);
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
    let mut assembler = Assembler::new(true);
    let (general, vector) =
        (|number: u8| Register(number % 16), |number: u8| Some(Register(16 + number % 16)));
    for (base, index) in (0..16).flat_map(|base| (0..16).map(move |index| (base, index))) {
        // The stack pointer cannot be an index.
        let scaled = (index != 4).then_some((general(index), 1 << (base % 4)));
        let offset = [0, 127, -128, 128, -129, 1 << 30][usize::from(base + index) % 6];
        let memory = Location::Memory(Memory::At { base: general(base), index: scaled, offset });
        let other = base * 7 + index;
        assembler.instruction(
            opcodes::ADD.of(Width::Double),
            vector(other),
            vector(index),
            memory,
            None,
            None,
        );
        assembler.instruction(
            opcodes::SELECT.of(Width::Single),
            vector(base),
            vector(other),
            memory,
            vector(index),
            None,
        );
        for opcode in opcodes::LOAD_WORD.into_iter().chain(opcodes::STORE_WORD) {
            assembler.instruction(opcode, Some(general(other)), None, memory, None, None);
        }
    }
    let (bytes, text) = assembler.finish(&[]);
    let has_memory = |instruction: &Instruction| instruction.op_kinds().any(|kind| kind == OpKind::Memory);
    let sizes: Vec<_> =
        decoded(&bytes, &text).into_iter().filter(has_memory).map(|each| each.memory_size()).collect();
    let words = [UInt8, UInt16, UInt32, UInt64];
    assert_eq!(sizes, [&[Packed256_Float64, Packed256_Float32][..], &words, &words].concat().repeat(256));
}
