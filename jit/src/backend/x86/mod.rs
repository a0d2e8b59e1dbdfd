//! Vector functions for x86-64: at 256 bits with AVX2 and FMA, and at 256 or 512 with AVX-512. Cranelift's vectors stop
//! at 128.
//!
//! [`select`] chooses instructions, [`allocate`] gives them registers, and the [`assembler`] writes them. The function
//! takes one pointer, by the System V convention, to a *record* at a multiple of [`ALIGNMENT`], and returns 1 after a
//! fault and 0 otherwise. The record has 8 bytes for each argument, and then room for the function's own use.

mod allocate;
mod assembler;
mod demand;
mod encode;
mod liveness;
mod machine;
mod opcode;
mod opcodes;
mod registers;
mod select;
#[cfg(test)]
mod tests;

use crate::vector::Function;

/// The bytes of the widest vector.
pub const ALIGNMENT: usize = 64;

/// An assembled function.
pub struct Code {
    pub bytes: Vec<u8>,
    /// The instructions as text, if that was asked for.
    pub text: String,
    pub record_bytes: usize,
}

pub fn assemble(function: &Function, with_text: bool) -> Code {
    debug_assert!(matches!((function.vector_bytes, function.has_masks), (32, _) | (64, true)));
    let code = select::select(function);
    let mut assembler = assembler::Assembler::new(code.extension, with_text);
    let record_bytes = allocate::allocate(&code, &mut assembler);
    let (bytes, text) = assembler.finish(&code.constants);
    Code { bytes, text, record_bytes }
}
