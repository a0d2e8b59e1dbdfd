//! A quick, seeded round of the fuzzer, and tests that its parts can do their jobs.

mod memory;
mod seeded;
mod soak;
