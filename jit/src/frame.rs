//! What generated code and the Rust around it agree on.
//!
//! Every function that Cranelift generates takes `(buffers, scratch, links, frame)` and returns 0, or 1 after a fault. The
//! code has no relocations: it reaches everything outside itself through the table of [`Link`]s.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, AtomicPtr};

use gradlift_runtime::{Fault, FaultKind};

/// The entry point, and the functions that long programs are split into.
pub type Entry = unsafe extern "C" fn(*const *mut u8, *mut u8, *const usize, *mut Frame) -> u32;

/// What an entry of the table of links points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    Pool,
    /// The entry point for products in this slot.
    Matmul(usize),
    /// The entry point of the routines that have a descriptor.
    Linalg,
    /// The function of this name in `tasks`.
    Parallel,
    /// What that takes for the parallel step whose function has this number.
    Tasks(usize),
    /// The math routine in this slot.
    Math(usize),
    /// The kernel's own function of this number.
    Function(usize),
    /// The functions of these names in `helpers`.
    InPlace,
    Divide,
    Report,
}

/// The state of one run, or of one of its tasks.
#[repr(C)]
pub struct Frame {
    pub threads: usize,
    /// The switch that stops it. Another thread may point it to one that is on.
    pub cancel: AtomicPtr<AtomicBool>,
    /// Written by a run that returns 1.
    pub report: MaybeUninit<Report>,
}

impl Frame {
    #[inline]
    pub fn new(threads: usize, cancel: *const AtomicBool) -> Frame {
        Frame { threads, cancel: AtomicPtr::new(cancel.cast_mut()), report: MaybeUninit::uninit() }
    }
}

/// A fault as generated code writes it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Report {
    pub cause: Cause,
    pub site: u32,
    /// The bits of the offending index.
    pub value: u64,
    /// The extent of the axis, or the most steps.
    pub bound: usize,
}

#[repr(u32)]
#[derive(Clone, Copy)]
pub enum Cause {
    Index,
    FloatIndex,
    DivideByZero,
    TooManySteps,
    Cancelled,
}

impl From<Report> for Fault {
    #[cold]
    fn from(report: Report) -> Fault {
        let kind = match report.cause {
            Cause::Index => FaultKind::Index { index: report.value as i64, len: report.bound },
            Cause::FloatIndex => {
                FaultKind::FloatIndex { index: f64::from_bits(report.value), len: report.bound }
            }
            Cause::DivideByZero => FaultKind::DivideByZero,
            Cause::TooManySteps => FaultKind::TooManySteps { max_steps: report.bound },
            Cause::Cancelled => FaultKind::Cancelled,
        };
        Fault { kind, site: report.site }
    }
}
