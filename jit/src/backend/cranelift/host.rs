//! Cranelift, set up for this CPU.

use std::sync::OnceLock;

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};

use crate::CompileError;

pub struct Host {
    pub isa: OwnedTargetIsa,
    pub has_vectors: bool,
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
    Ok(Host {
        has_vectors: features.contains(&"has_sse42")
            || cfg!(all(target_arch = "aarch64", target_endian = "little")),
        name: format!("{} {}", isa.triple(), features.join(",")),
        isa,
    })
}
