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
//! Each of them reads what it needs to know of the CPU from a [`Target`].

mod backend;
pub mod entry;
mod executable;
mod frame;
mod helpers;
mod image;
mod loops;
mod lower;
mod memory;
mod order;
mod schedule;
mod target;
mod unroll;
mod vector;
mod vectorise;

use std::fmt;
use std::time::{Duration, Instant};

use gradlift_runtime::headroom;
use gradlift_trace::graph::Graph;
use gradlift_trace::restructure::for_vectors;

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
    run_stages(graph, settings, None)
}

/// Compiles a graph as [`compile`] does, for its printed forms.
pub fn explain(graph: &Graph, settings: Settings) -> Result<Listing, CompileError> {
    let mut listing = Listing::default();
    run_stages(graph, settings, Some(&mut listing))?;
    Ok(listing)
}

/// A forecast of the memory that scheduling and planning an unrolled graph take. A tensor costs more than a scalar,
/// because it becomes a buffer and a nest.
fn schedule_bytes(graph: &Graph) -> usize {
    let own = |id| if graph.ty(id).shape.is_empty() { 256 } else { 1024 };
    graph.ids().map(|id| own(id) + graph.node(id).op.bodies().map(schedule_bytes).sum::<usize>()).sum()
}

fn run_stages(
    graph: &Graph,
    settings: Settings,
    mut listing: Option<&mut Listing>,
) -> Result<(Image, Timings), CompileError> {
    let (mut timings, mut start) = (Timings::new(), Instant::now());
    let mut finished = |stage| timings.push((stage, std::mem::replace(&mut start, Instant::now()).elapsed()));

    let restructured =
        settings.target.tile_rows().and_then(|rows| for_vectors(graph, rows, settings.assume_finite));
    let unrolled = unroll::unroll(restructured.as_ref().unwrap_or(graph), settings);
    drop(restructured);
    debug_assert_eq!(unrolled.verify(), Ok(()));
    finished("unroll");

    headroom::ensure(schedule_bytes(&unrolled));
    let program = schedule::schedule(&unrolled, graph.input_ranges(), settings.target);
    drop(unrolled);
    debug_assert_eq!(loops::verify(&program), Ok(()));
    if let Some(listing) = &mut listing {
        listing.loops = program.to_string();
        listing.passes = program.steps.iter().map(loops::Step::passes).sum();
    }
    finished("schedule");

    let layout = memory::plan(&program)?;
    finished("plan memory");

    let image = backend::cranelift::emit(program, &layout, listing)?;
    finished("generate code");
    Ok((image, timings))
}
