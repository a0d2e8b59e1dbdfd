//! The `gradlift` command, as its users meet it.

mod cases;
mod errors;
mod files;
mod fitting;
mod harness;
mod language;
mod manual;
mod numbers;
mod output;
mod process;
mod tables;
#[cfg(unix)]
mod terminal;
