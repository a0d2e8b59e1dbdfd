//! The `gradlift` command: a REPL for derivatives, fits and plots. This library is internal to it.
//!
//! `cli` reads the arguments and gives text to a `shell` session. There `syntax` parses it, `eval` traces each
//! statement through the `gradlift` crate with the functions in `builtins`, and `display` prints the result.
//! `data` and `plot` do the work of the built-in functions that run outside a kernel.
#![forbid(unsafe_code)]

mod builtins;
mod cli;
mod console;
mod data;
mod diagnostic;
mod display;
mod eval;
mod plot;
mod shell;
mod syntax;

pub use cli::{main, run};

/// Parses a program without running it. The error is the report that the command would print.
pub fn check_syntax(text: &str) -> Result<(), String> {
    let source = syntax::Source::new("<code>", text, 1);
    syntax::parse(&source).map(drop).map_err(|error| error.render("error", false))
}
