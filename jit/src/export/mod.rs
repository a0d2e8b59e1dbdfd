//! Writes a kernel as an object file, for a [`Platform`] that need not be this machine's.
//!
//! The image is the JIT's kind, with no relocations. What the JIT would put in its table of links is written beside it:
//! `math` routines from their procedures, and `glue` for the helpers and for calls of the static library. The `entry`
//! point takes a pointer for each array, and turns a fault into a code.

mod entry;
mod glue;
mod math;
mod object;
mod platform;

use gradlift_runtime::{Fault, FaultKind, linalg};
use gradlift_trace::graph::{Graph, Site};

use crate::frame::Link;
use crate::loops::{Calc, Expr, Step};
use crate::target::Linkage;
use crate::{CompileError, Image, Settings, Target, finish, schedule};
pub use entry::{BAD_SCRATCH, code_of};
pub use math::c_functions;
use object::Writer;
pub use platform::Platform;

/// The alignment of scratch memory and of data.
pub const ALIGNMENT: usize = 64;

/// What to export.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The symbol of the entry point. That of the check of the CPU is the same with `_supported` after it.
    pub name: &'a str,
    /// It has been through `gradlift_trace::optimise`.
    pub graph: &'a Graph,
    /// The bytes of the graph's last inputs, which go into the object. The others are arguments.
    pub held: &'a [&'a [u8]],
    /// As in [`Settings`].
    pub assume_finite: bool,
    /// Where it is to run.
    pub platform: Platform,
}

/// An exported kernel.
pub struct Object {
    /// The file.
    pub bytes: Vec<u8>,
    /// The working memory of a call: a multiple of [`ALIGNMENT`], and not zero.
    pub scratch_bytes: usize,
    /// Whether it must be linked with the static library.
    pub needs_routines: bool,
    /// Each way in which a call can fail, by site. An index in these is 0.
    pub faults: Vec<Fault>,
}

/// Compiles a graph and writes it as an object file.
pub fn export(request: Request<'_>) -> Result<Object, CompileError> {
    let Request { graph, assume_finite, platform, .. } = request;
    // The records that code and routines share are laid out as this process has them.
    if !cfg!(all(target_pointer_width = "64", target_endian = "little")) {
        return Err(CompileError::Backend("only a 64-bit, little-endian machine can export a kernel".into()));
    }
    let generator = platform.generator()?;
    let scheduled = |linkage| {
        schedule(graph, Settings { assume_finite, target: Target { linkage, ..platform.target(&generator) } })
    };
    let mut program = scheduled(Linkage::Object);
    if calls_routines(&program.0.steps) {
        program = Some(scheduled(Linkage::Alone))
            .filter(|alone| !calls_routines(&alone.0.steps))
            .unwrap_or(program);
    }
    let mut faults = Vec::new();
    note_faults(&program.0.steps, &mut faults);
    faults.sort_by_key(|fault| fault.site);
    faults.dedup();
    let (image, _) = finish(program, &generator, None)?;

    let own_bytes = (image.shared_bytes + image.block_bytes).next_multiple_of(ALIGNMENT);
    let lent_at = has_large_products(&image).then_some(own_bytes);
    let scratch_bytes = own_bytes + lent_at.map_or(0, |_| linalg::HEAP_BYTES);
    let mut writer = Writer::new(request.name, &generator, platform)?;
    entry::define(&mut writer, request, &image, scratch_bytes > 0, lent_at)?;
    let needs_routines = writer.needs_routines;
    Ok(Object {
        bytes: writer.finish()?,
        scratch_bytes: scratch_bytes.max(ALIGNMENT),
        needs_routines,
        faults,
    })
}

fn calls_routines(steps: &[Step]) -> bool {
    steps.iter().any(|step| step.any(&|step| matches!(step, Step::Product(_) | Step::Linalg(_))))
}

/// Whether it calls a routine that may want a buffer to pack a matrix in.
fn has_large_products(image: &Image) -> bool {
    image.links.iter().any(|link| matches!(link, Link::Matmul(0) | Link::Linalg))
}

fn note_faults(steps: &[Step], faults: &mut Vec<Fault>) {
    let fault = |kind, site: Site| Fault { kind, site: site.0 };
    let of_calc = |calc: &Calc| match *calc {
        Calc::Divide(site) => Some(fault(FaultKind::DivideByZero, site)),
        Calc::Index { len, site } => Some(fault(FaultKind::Index { index: 0, len }, site)),
        _ => None,
    };
    for step in steps {
        match step {
            Step::Let { calc, .. } => faults.extend(of_calc(calc)),
            Step::Nest(nest) => faults.extend(nest.exprs.iter().filter_map(|(expr, _)| match expr {
                Expr::Calc(calc, _) => of_calc(calc),
                _ => None,
            })),
            Step::Loop(repeat) => {
                let kind = FaultKind::TooManySteps { max_steps: repeat.capacity };
                faults.extend(repeat.guard.map(|site| fault(kind, site)));
            }
            _ => {}
        }
        step.bodies().for_each(|body| note_faults(body, faults));
    }
}
