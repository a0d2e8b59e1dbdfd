//! What generated code and the Rust around it agree on.
//!
//! Every function that Cranelift generates takes `(buffers, scratch, links, frame)` and returns 0, or 1 after a fault. The
//! code has no relocations: it reaches everything outside itself through the table of [`Link`]s.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use gradlift_runtime::{Fault, FaultKind, threads};

/// The entry point, and the functions that long programs are split into.
pub type Entry = unsafe extern "C" fn(*const *mut u8, *mut u8, *const usize, *mut Frame) -> u32;

/// A function that runs one chunk of a band. It also takes the chunk's number and the thread's. It only reads
/// the frame, and fails only when cancelled.
type Chunk = unsafe extern "C" fn(*const *mut u8, *mut u8, *const usize, *mut Frame, usize, usize) -> u32;

/// What an entry of the table of links points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    Pool,
    /// The entry point for products in this slot.
    Matmul(usize),
    /// The entry point of the routines that have a descriptor.
    Linalg,
    Parallel,
    /// The math routine in this slot.
    Math(usize),
    /// The kernel's own function of this number.
    Function(usize),
    /// The functions of these names in `helpers`.
    InPlace,
    Divide,
    Report,
}

/// The state of one run.
#[repr(C)]
pub struct Frame {
    pub threads: usize,
    pub cancel: *const AtomicBool,
    /// Written by a run that returns 1.
    pub report: MaybeUninit<Report>,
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

/// The arguments that every chunk of a band gets.
struct Shared(*const *mut u8, *mut u8, *const usize, *mut Frame);

// SAFETY: chunks write disjoint memory, and only read the tables and the frame.
unsafe impl Sync for Shared {}

/// Runs `count` chunks on the frame's threads. Returns 1 if any was cancelled.
///
/// # Safety
/// The first four arguments are those of the generated function that calls this, and `chunk` is its own.
pub unsafe extern "C" fn parallel(
    buffers: *const *mut u8,
    scratch: *mut u8,
    links: *const usize,
    frame: *mut Frame,
    chunk: Chunk,
    count: usize,
) -> u32 {
    let (shared, status) = (&Shared(buffers, scratch, links, frame), AtomicU32::new(0));
    // SAFETY: the frame outlives the run.
    threads::for_each(unsafe { (*frame).threads }, count, &|number, worker| {
        // SAFETY: the scratch memory has a part for each of the frame's threads, and `worker` is below that.
        let failed = unsafe { chunk(shared.0, shared.1, shared.2, shared.3, number, worker) };
        status.fetch_or(failed, Ordering::Relaxed);
    });
    status.into_inner()
}
