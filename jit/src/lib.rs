//! Internal to gradlift: graphs to native code. Nothing here is stable; use the `gradlift` crate.
//!
//! [`compile`] turns a graph into an [`Image`], and an [`Executable`] runs it. The stages are:
//!
//! | module | from | to |
//! | --- | --- | --- |
//! | `unroll` | a graph | a graph whose small tensors are scalars and whose short axes are gone |
//! | `order` | that graph | the same, with long arithmetic in an order that suits the registers |
//! | `lower` | each region of it | a flow of values, in which movement is strides |
//! | `schedule` | the flows | the `loops` IR: fused nests, calls to routines, and bands of them |
//! | `memory` | the loop IR | an offset in one scratch arena for each buffer |
//! | `vectorise` | each run of nests or of scalar arithmetic | a function of the `vector` IR |
//! | `backend` | all of these | machine code: by Cranelift, and by `x86` for vectors that are too wide for it |
//!
//! Each of them reads what it needs to know of the CPU from a [`Target`]. `export` wraps an image in an object file.

mod backend;
pub mod entry;
mod executable;
#[cfg(feature = "export")]
pub mod export;
mod frame;
mod helpers;
mod image;
mod loops;
mod lower;
mod memory;
mod order;
mod pages;
mod schedule;
mod target;
mod tasks;
mod unroll;
mod vector;
mod vectorise;

use std::fmt;
use std::time::{Duration, Instant};

use gradlift_runtime::headroom;
use gradlift_trace::graph::Graph;
use gradlift_trace::restructure::for_vectors;

use backend::cranelift::{Generator, host};
pub use cranelift_codegen::VERSION as CRANELIFT_VERSION;
pub use executable::Executable;
pub use image::Image;
pub use target::Target;

/// The choices that change the generated code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    /// Whether no value is NaN or infinite, and the sign of zero does not matter.
    pub assume_finite: bool,
    /// The machine.
    pub target: Target,
}

/// Why a graph could not be compiled.
#[derive(Clone, Debug)]
pub enum CompileError {
    /// A size overflows or passes a limit.
    TooLarge(String),
    /// There was no memory for this many bytes of code.
    OutOfMemory(usize),
    /// Cranelift or the operating system refused.
    Backend(String),
}

impl CompileError {
    /// The error for a machine on which no code can be made or run.
    fn no_jit(cause: impl fmt::Display) -> CompileError {
        CompileError::Backend(format!(
            "the JIT cannot work here: {cause}; use the interpreter (`Backend::Interp`, or `--backend interp`), \
             or export the kernel as an object file and link it"
        ))
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            CompileError::TooLarge(text) | CompileError::Backend(text) => f.write_str(text),
            CompileError::OutOfMemory(bytes) => write!(f, "out of memory: cannot map {bytes} bytes of code"),
        }
    }
}

impl std::error::Error for CompileError {}

/// The name and the duration of each stage of a compilation.
pub type Timings = Vec<(&'static str, Duration)>;

/// The printed forms of a compilation.
#[derive(Debug, Default)]
pub struct Listing {
    /// The loop IR.
    pub loops: String,
    /// The vector IR.
    pub vectors: String,
    /// Cranelift's IR.
    pub clif: String,
    /// The machine instructions.
    pub asm: String,
    /// How many times the program goes over a tensor. Steps that run block by block together count once.
    pub passes: usize,
}

/// Compiles a graph that has been through `gradlift_trace::optimise`.
pub fn compile(graph: &Graph, settings: Settings) -> Result<(Image, Timings), CompileError> {
    finish(schedule(graph, settings), host()?, None)
}

/// Compiles a graph as [`compile`] does, for its printed forms.
pub fn explain(graph: &Graph, settings: Settings) -> Result<Listing, CompileError> {
    let mut listing = Listing::default();
    finish(schedule(graph, settings), host()?, Some(&mut listing))?;
    Ok(listing)
}

/// A forecast of the memory that scheduling and planning an unrolled graph take. A tensor costs more than a scalar,
/// because it becomes a buffer and a nest.
fn schedule_bytes(graph: &Graph) -> usize {
    let own = |id| if graph.ty(id).shape.is_empty() { 256 } else { 1024 };
    graph.ids().map(|id| own(id) + graph.node(id).op.bodies().map(schedule_bytes).sum::<usize>()).sum()
}

/// Runs a stage, and notes its duration.
fn timed<T>(timings: &mut Timings, name: &'static str, stage: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = stage();
    timings.push((name, start.elapsed()));
    result
}

/// The stages up to the loop IR.
fn schedule(graph: &Graph, settings: Settings) -> (loops::Program, Timings) {
    let mut timings = Timings::new();
    let unrolled = timed(&mut timings, "unroll", || {
        let restructured =
            settings.target.tile_rows().and_then(|rows| for_vectors(graph, rows, settings.assume_finite));
        unroll::unroll(restructured.as_ref().unwrap_or(graph), settings)
    });
    debug_assert_eq!(unrolled.verify(), Ok(()));

    headroom::ensure(schedule_bytes(&unrolled));
    let program = timed(&mut timings, "schedule", move || {
        schedule::schedule(&unrolled, graph.input_ranges(), settings.target)
    });
    debug_assert_eq!(loops::verify(&program), Ok(()));
    (program, timings)
}

/// The stages from there on.
fn finish(
    (program, mut timings): (loops::Program, Timings),
    generator: &Generator,
    mut listing: Option<&mut Listing>,
) -> Result<(Image, Timings), CompileError> {
    if let Some(listing) = &mut listing {
        listing.loops = program.to_string();
        listing.passes = program.steps.iter().map(loops::Step::passes).sum();
    }
    let layout = timed(&mut timings, "plan memory", || memory::plan(&program))?;
    let emit = || backend::cranelift::emit(program, &layout, generator, listing);
    Ok((timed(&mut timings, "generate code", emit)?, timings))
}
