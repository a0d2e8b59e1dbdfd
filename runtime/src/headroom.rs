//! Turns a shortage of memory during tracing and compiling into an error.
//!
//! Those allocate in many places, Cranelift among them, and a failed allocation aborts the process. So they ask ahead
//! for what their next stretch of work may need, and if the allocator refuses, leave by unwinding to [`guarded`].
//! It is a forecast, and another thread can take the memory meanwhile.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::{Error, ErrorKind, Result};

/// Smaller needs are not worth two system calls.
const LEAST: usize = 4 << 20;
/// How many nodes a thread adds to graphs between two forecasts.
const INTERVAL: u32 = 4096;
/// What those nodes may take, with the bodies, tables and simplifications around them.
const INTERVAL_BYTES: usize = 16 << 20;
/// For each node of a graph: its arena and table doubling, or the next pass setting up its own.
const GRAPH_BYTES: usize = 160;

struct Exhausted(usize);

/// Returns if `bytes` can be allocated now. The memory is not touched, so this costs no more for a large size.
pub fn ensure(bytes: usize) {
    let mut probe = Vec::<u8>::new();
    if bytes >= LEAST && probe.try_reserve_exact(bytes).is_err() {
        resume_unwind(Box::new(Exhausted(bytes)));
    }
    // The optimiser may take an allocation that nothing uses to have succeeded.
    std::hint::black_box(probe);
}

/// Notes that a node is being added to a graph that has `len`.
#[inline]
pub fn grow_graph(len: usize) {
    thread_local! {
        static ADDED: Cell<u32> = const { Cell::new(0) };
    }
    if ADDED.replace((ADDED.get() + 1) % INTERVAL) == INTERVAL - 1 {
        ensure(len.saturating_mul(GRAPH_BYTES).saturating_add(INTERVAL_BYTES));
    }
}

/// The result of `f`, or an error if it ran short of memory.
pub fn guarded<T>(f: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(f)).unwrap_or_else(|panic| {
        let Some(Exhausted(bytes)) = panic.downcast_ref() else { resume_unwind(panic) };
        let message = format!(
            "out of memory: compiling this program needs {} MiB more; use scan or repeat for long loops, and \
             arguments for large data",
            bytes >> 20
        );
        Err(Error::new(ErrorKind::OutOfMemory, message))
    })
}
