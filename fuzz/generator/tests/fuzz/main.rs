//! A quick, seeded round of the fuzzer, and tests that its parts can do their jobs.

#[cfg(target_os = "linux")]
mod exported;
mod memory;
mod seeded;
mod soak;
