//! How a function is compiled and run.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// What runs a traced program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// Machine code.
    #[default]
    Jit,
    /// The reference interpreter: slow, and plain enough to check the compiler against.
    Interp,
}

/// How a function is compiled and run, as in `jit(f).with(Options::new().threads(1))`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) backend: Backend,
    threads: usize,
    pub(crate) assume_finite: bool,
    pub(crate) check_nan: bool,
    pub(crate) cancel: Cancel,
    pub(crate) disk_cache: Option<Arc<Path>>,
    pub(crate) disk_cache_limit: Option<u64>,
    pub(crate) perf_name: Option<Arc<str>>,
}

impl Options {
    /// Machine code on every core, with exact floating point and no checks.
    pub fn new() -> Options {
        Options::default()
    }

    /// Chooses what runs the program.
    pub fn backend(self, backend: Backend) -> Options {
        Options { backend, ..self }
    }

    /// The most threads that one call uses. 0, the default, means one for each core of the process, also
    /// where the calling thread is pinned to fewer.
    ///
    /// Only work that may outweigh the hand-over uses more than one. Results and errors never depend on the number.
    pub fn threads(self, threads: usize) -> Options {
        Options { threads, ..self }
    }

    /// Lets the compiler assume that no value is NaN or infinite, and so fold `x * 0`, `x - x` and the like.
    pub fn assume_finite(self, assume_finite: bool) -> Options {
        Options { assume_finite, ..self }
    }

    /// Turns a NaN or an infinity in a result into an error that names the operation that made it.
    ///
    /// Each call then reads its results once more, and one that fails is run again in the interpreter.
    pub fn check_nan(self, check_nan: bool) -> Options {
        Options { check_nan, ..self }
    }

    /// Lets `cancel` stop running loops.
    pub fn cancel(self, cancel: &Cancel) -> Options {
        Options { cancel: cancel.clone(), ..self }
    }

    /// Keeps machine code in this folder, so that later processes load it and compile nothing.
    ///
    /// The default is the environment variable `GRADLIFT_CACHE_DIR`; with neither, or with an empty path, nothing is
    /// kept. The folder is made if need be, for this user alone. One that others can write to is refused with an
    /// error, as is any on a platform other than Unix. A damaged or unwritable entry only costs a compilation.
    pub fn disk_cache(self, folder: impl AsRef<Path>) -> Options {
        Options { disk_cache: Some(folder.as_ref().into()), ..self }
    }

    /// Bounds the [`disk_cache`](Options::disk_cache), which drops what was used longest ago.
    ///
    /// The default is the environment variable `GRADLIFT_CACHE_BYTES`, or else 256 MiB.
    pub fn disk_cache_limit(self, bytes: u64) -> Options {
        Options { disk_cache_limit: Some(bytes), ..self }
    }

    /// Makes `perf` show the machine code under this name, by adding it to `/tmp/perf-PID.map`. Only on Linux.
    ///
    /// The pages of such code stay mapped until the process ends, so that each address has one name.
    pub fn perf_name(self, name: &str) -> Options {
        Options { perf_name: Some(name.into()), ..self }
    }

    /// The number of threads that a call may use. Each needs scratch memory, so there is a ceiling.
    pub(crate) fn thread_count(&self) -> usize {
        const MOST: usize = 1024;
        if self.threads == 0 { gradlift_runtime::threads::available() } else { self.threads.min(MOST) }
    }
}

impl From<&Options> for Options {
    fn from(options: &Options) -> Options {
        options.clone()
    }
}

/// A switch that stops running loops, from another thread or from a signal handler. Clones share it.
///
/// Give it to [`Options::cancel`]. A call that it stops returns [`ErrorKind::Cancelled`](crate::ErrorKind).
#[derive(Clone, Debug, Default)]
pub struct Cancel(pub(crate) Arc<AtomicBool>);

impl Cancel {
    /// A switch that is off.
    pub fn new() -> Cancel {
        Cancel::default()
    }

    /// Stops every loop that runs now or later, until [`reset`](Cancel::reset). It is one atomic store.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Lets loops run again.
    pub fn reset(&self) {
        self.0.store(false, Ordering::Relaxed);
    }

    /// Whether the switch is on.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// The switch that is on while the flag is true, for a library that sets a flag on a signal.
impl From<Arc<AtomicBool>> for Cancel {
    fn from(flag: Arc<AtomicBool>) -> Cancel {
        Cancel(flag)
    }
}
