//! The caller's memory, lent to a kernel without a copy.

mod buffers;
mod view;

pub use buffers::{Inputs, Outputs, Row, Writable};
pub use view::{Extent, Raw, View, ViewMut, bits};
