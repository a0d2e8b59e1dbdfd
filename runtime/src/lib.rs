//! Internal to gradlift: arrays, threads and the routines that kernels call. Nothing here is stable; use the
//! `gradlift` crate.
//!
//! An [`Array`] owns data and a [`View`] borrows it; [`Inputs`] and [`Outputs`] lend a caller's buffers to a kernel.
//! Running code calls [`math`], [`linalg`] and [`threads`], and reports a [`Fault`], which reaches the user as an
//! [`Error`].

mod array;
mod borrow;
mod dtype;
mod error;
mod fault;
pub mod headroom;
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
