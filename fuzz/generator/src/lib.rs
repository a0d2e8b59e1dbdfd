//! Differential fuzzing of gradlift.
//!
//! Any bytes, or a seed, decode to a [`Program`]. `build` traces it through the public API, and bends each
//! operand to fit, so every program is well typed, and stays so when [`shrink`] takes parts of it away.
//! [`check`] runs it in several ways that must agree, with its memory between guard pages.

mod build;
mod check;
mod data;
mod dice;
mod guarded;
mod linked;
mod program;
mod shrink;

pub use build::listing;
pub use check::{Failure, Law, Notes, check, check_exported, graph_of};
pub use guarded::{Guarded, Placement};
pub use linked::{Linked, c_compiler};
pub use program::Program;
pub use shrink::shrink;

/// Checks a program.
///
/// # Panics
/// If it fails, with the smallest program found that breaks the same law.
pub fn assert_passes(program: &Program) -> Notes {
    check(program).unwrap_or_else(|failure| {
        let small = shrink(program, |other| check(other).is_err_and(|again| again.law == failure.law));
        let failure = check(&small).err().unwrap_or(failure);
        panic!("{failure}\n{}replay with: soak --program {small}", listing(&small))
    })
}
