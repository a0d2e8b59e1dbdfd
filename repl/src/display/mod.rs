//! Values as `text` for people and as `json` for programs. Both have every digit needed to read a number back.

mod element;
mod json;
mod report;
mod style;
mod text;

pub use element::{number_text, type_name};
pub use json::write_json;
pub use style::{Style, printable};
pub use text::{function_text, text};
