//! Internal to gradlift: arrays, threads and the routines that kernels call.

mod array;
mod borrow;
mod dtype;
mod error;
mod fault;
mod interop;
mod pages;

pub use array::{Array, Blank, Words, element_count};
pub use borrow::{Extent, Inputs, Outputs, Raw, Row, View, ViewMut, Writable, bits};
pub use dtype::{DType, Element};
pub use error::{Error, ErrorKind, Origin, Result, here, out_of_memory};
pub use fault::{Fault, FaultKind};
pub use gradlift_linalg as linalg;
pub use gradlift_math as math;
pub use gradlift_threads as threads;
pub use pages::prefer_huge_pages;
