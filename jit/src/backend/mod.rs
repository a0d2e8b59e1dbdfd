//! The two back ends. They select instructions, and decide nothing about loops.
//!
//! [`cranelift`] compiles the program: its scalar code, control flow and calls, and its vector functions up to 128 bits.
//! It calls out to the wider ones, which [`x86`] assembles.

pub mod cranelift;
pub mod x86;
