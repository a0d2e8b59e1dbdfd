//! Internal to gradlift: graphs to native code.
//!
//! TEMPORARY: these are the signatures; the bodies are on their way.
#![allow(missing_docs, unused_variables, clippy::missing_safety_doc)]

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use gradlift_runtime::Fault;
use gradlift_trace::graph::Graph;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    pub assume_finite: bool,
}

/// Why a graph could not be compiled. It implements `Display`.
#[derive(Clone, Debug)]
pub enum CompileError {
    /// A size overflows or passes a limit.
    TooLarge(String),
    /// Cranelift or the operating system refused.
    Backend(String),
}

impl std::fmt::Display for CompileError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (CompileError::TooLarge(text) | CompileError::Backend(text)) = self;
        f.write_str(text)
    }
}

/// Machine code without relocations, its constants and its memory needs.
pub struct Image;

impl Image {
    pub fn to_bytes(&self) -> Vec<u8> {
        unimplemented!()
    }
    /// `None` if the bytes are malformed. Never panics.
    pub fn from_bytes(bytes: &[u8]) -> Option<Image> {
        unimplemented!()
    }
}

/// The name and duration of each compile stage.
pub type Timings = Vec<(&'static str, Duration)>;

/// `graph` has been through `gradlift_trace::optimise`, so it has no custom-derivative or checkpoint calls.
pub fn compile(graph: &Graph, settings: Settings) -> Result<(Image, Timings), CompileError> {
    unimplemented!()
}

/// The printed forms of a compilation, and counts that tests assert.
pub struct Listing {
    pub loops: String,
    pub clif: String,
    pub asm: String,
    /// How many times the program goes over a tensor: its outermost loops and library calls.
    pub passes: usize,
}

/// Compiles again, keeping the printed forms.
pub fn explain(graph: &Graph, settings: Settings) -> Result<Listing, CompileError> {
    unimplemented!()
}

/// Names the CPU features that code is generated for.
pub fn target() -> &'static str {
    unimplemented!()
}

/// Loaded code. `Send + Sync`; dropping it frees the pages.
pub struct Executable;

impl Executable {
    /// The image came from `compile` for this `target()`.
    pub unsafe fn load(image: &Image) -> Result<Executable, CompileError> {
        unimplemented!()
    }
    /// The memory that it keeps, in whole pages.
    pub fn bytes(&self) -> usize {
        unimplemented!()
    }
    /// The address and length of each function, for `perf` maps.
    pub fn functions(&self) -> Vec<(usize, usize)> {
        unimplemented!()
    }
    pub fn scratch_bytes(&self, threads: usize) -> usize {
        unimplemented!()
    }
    /// `buffers` has a pointer per input and then per output, each to a dense row-major array of the graph's
    /// type, aligned to its element. Outputs overlap nothing and may be uninitialised. `scratch` has
    /// `scratch_bytes(threads)` bytes aligned to 64, with any contents. `threads >= 1`.
    #[inline]
    pub unsafe fn run(
        &self,
        buffers: *const *mut u8,
        scratch: *mut u8,
        threads: usize,
        cancel: &AtomicBool,
    ) -> Result<(), Fault> {
        unimplemented!()
    }
}
