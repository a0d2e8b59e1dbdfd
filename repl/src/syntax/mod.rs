//! From text to a tree: the `lexer` makes tokens, the `parser` makes the [`ast`], and `captures` finds the
//! names that each function takes from around it.

pub mod ast;
mod captures;
pub mod lexer;
mod list;
mod parser;
mod room;
mod source;

pub use parser::parse;
pub use source::{Source, Span};

/// How deep expressions, calls and tuples may nest.
pub const MAX_DEPTH: usize = 256;

/// Runs one level of a recursion, on a new piece of stack if little is left.
///
/// The limits on nesting and on calls multiply, so no fixed stack is both modest and enough. The margin
/// is for the library, which runs on top of the deepest level.
pub fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(1 << 20, 8 << 20, level)
}
