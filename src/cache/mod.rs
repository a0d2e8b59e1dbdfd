//! The process-wide cache of compiled programs.
//!
//! It is keyed by a program's graph and options, so equal programs share their machine code wherever they were
//! traced. It is bounded in bytes, and drops what has not been used lately. Code that a [`Kernel`](crate::Kernel)
//! holds, or that is running, lives on until it is let go. So does the code for the few signatures, at most four,
//! that a jitted function is called with again and again.

mod code;
mod disk;
mod perf;
mod store;

pub(crate) use code::{Code, Key};
pub(crate) use disk::Disk;
pub(crate) use store::Store;

use std::sync::LazyLock;
use std::time::Duration;

const DEFAULT_LIMIT: usize = 256 << 20;

pub(crate) static GLOBAL: LazyLock<Store> = LazyLock::new(|| Store::new(DEFAULT_LIMIT));

/// What the cache has done since the process began, and what it holds.
///
/// A jitted function that knows its arguments' signature does not trace, and does not ask the cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// How many traced programs found their code here.
    pub hits: u64,
    /// How many were loaded from the [disk cache](crate::Options::disk_cache).
    pub disk_hits: u64,
    /// How many were compiled.
    pub misses: u64,
    /// How many were dropped to stay within the limit.
    pub evictions: u64,
    /// How many it holds.
    pub entries: usize,
    /// The memory that they take: code, keys and graphs.
    pub bytes: usize,
    /// The bound on `bytes`.
    pub limit: usize,
    /// The time that compiling and loading took, without tracing.
    pub compile_time: Duration,
}

/// The figures now.
pub fn stats() -> Stats {
    GLOBAL.stats()
}

/// Bounds the cache, which starts at 256 MiB, and drops what no longer fits.
pub fn set_limit(bytes: usize) {
    GLOBAL.set_limit(bytes);
}

/// Drops every entry. Those on disk stay.
pub fn clear() {
    GLOBAL.clear();
}
