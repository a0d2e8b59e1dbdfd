//! Vector functions at 256 bits, for x86-64 with AVX2 and FMA. Cranelift's vectors stop at 128.
//!
//! [`select`] chooses instructions, [`allocate`] gives them registers, and [`encode`] writes them. The function takes one
//! pointer, by the System V convention, to a *record* that is aligned to a vector, and returns 1 after a fault and 0
//! otherwise. The record has 8 bytes for each argument, and then room for the function's own use.

mod allocate;
mod demand;
mod encode;
mod liveness;
mod machine;
mod opcodes;
mod select;
#[cfg(test)]
mod tests;

use crate::vector::Function;

/// The bytes of a vector.
pub const VECTOR: usize = 32;

/// An assembled function.
pub struct Code {
    pub bytes: Vec<u8>,
    /// The instructions as text, if that was asked for.
    pub text: String,
    pub record_bytes: usize,
}

pub fn assemble(function: &Function, with_text: bool) -> Code {
    debug_assert_eq!(function.vector_bytes, VECTOR);
    let (code, mut assembler) = (select::select(function), encode::Assembler::new(with_text));
    let record_bytes = allocate::allocate(&code, &mut assembler);
    let (bytes, text) = assembler.finish(&code.constants);
    Code { bytes, text, record_bytes }
}
