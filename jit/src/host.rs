//! The CPU that code is generated for.

use std::sync::OnceLock;

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};

use gradlift_runtime::math::Isa;

use crate::CompileError;

pub struct Host {
    pub isa: OwnedTargetIsa,
    /// Whether nests use 128-bit vectors.
    pub vectors: bool,
    /// Whether a fused multiply-add is one instruction.
    pub fma: bool,
    /// Whether long rows go to 256-bit routines.
    pub wide: bool,
    /// The architecture and its enabled features.
    pub name: String,
}

pub fn host() -> Result<&'static Host, CompileError> {
    static HOST: OnceLock<Result<Host, String>> = OnceLock::new();
    let unsupported = |why| {
        CompileError::Backend(format!("cannot generate code for this CPU ({why}); use the interpreter"))
    };
    HOST.get_or_init(detect).as_ref().map_err(unsupported)
}

fn detect() -> Result<Host, String> {
    let mut flags = settings::builder();
    // The graph is already simplified and the emitter hoists for itself. Cranelift's optimiser would double the
    // compile time, and move each instruction down to its first use, which lengthens live ranges.
    let choices = [
        ("opt_level", "none"),
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        ("unwind_info", "false"),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ];
    for (name, value) in choices {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    let isa = cranelift_native::builder()?
        .finish(settings::Flags::new(flags))
        .map_err(|error| error.to_string())?;
    let features: Vec<&str> =
        isa.isa_flags().iter().filter(|flag| flag.as_bool() == Some(true)).map(|flag| flag.name).collect();
    let has = |feature| features.contains(&feature);
    let neon = cfg!(all(target_arch = "aarch64", target_endian = "little"));
    // What lowers the instruction set of the math routines lowers that of the loops too.
    let routines = Isa::chosen().name();
    Ok(Host {
        wide: has("has_avx2") && has("has_fma") && routines != "portable",
        vectors: neon || has("has_sse42"),
        fma: neon || has("has_fma") && has("has_avx"),
        name: format!("{} {} {routines}", isa.triple(), features.join(",")),
        isa,
    })
}
