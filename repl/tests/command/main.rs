//! The `gradlift` command, as its users meet it.

mod cases;
mod errors;
#[cfg(target_os = "linux")]
mod export;
mod files;
mod fitting;
mod harness;
mod language;
mod manual;
mod models;
mod numbers;
mod output;
mod printing;
mod process;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod processors;
mod sparse;
mod tables;
#[cfg(unix)]
mod terminal;
