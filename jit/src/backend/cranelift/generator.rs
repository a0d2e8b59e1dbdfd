//! Cranelift, set up for one kind of CPU.

use std::sync::OnceLock;

use cranelift_codegen::ir::{self, AbiParam, Signature, types};
use cranelift_codegen::isa::{self, CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use target_lexicon::{Aarch64Architecture, Architecture};

use crate::CompileError;

pub struct Generator {
    pub isa: OwnedTargetIsa,
    pub has_vectors: bool,
    /// Whether `floor` and `ceil` are instructions.
    pub can_round: bool,
    /// The architecture and its enabled features.
    pub name: String,
}

/// The one for this CPU.
pub fn host() -> Result<&'static Generator, CompileError> {
    static HOST: OnceLock<Result<Generator, String>> = OnceLock::new();
    let host = HOST.get_or_init(|| Generator::new(cranelift_native::builder()?, false));
    host.as_ref().map_err(|why| CompileError::no_jit(format_args!("there is no code for this CPU ({why})")))
}

impl Generator {
    /// `is_pic` says whether symbols are reached as a shared library must reach them.
    pub fn new(cpu: isa::Builder, is_pic: bool) -> Result<Generator, String> {
        let mut flags = settings::builder();
        // The graph is already simplified and the emitter hoists for itself. Cranelift's optimiser would double the
        // compile time, and move each instruction down to its first use, which lengthens live ranges.
        let choices = [
            ("opt_level", "none"),
            ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
            ("is_pic", if is_pic { "true" } else { "false" }),
            ("unwind_info", "false"),
            ("enable_probestack", "true"),
            ("probestack_strategy", "inline"),
        ];
        for (name, value) in choices {
            flags.set(name, value).map_err(|error| error.to_string())?;
        }
        let isa = cpu.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())?;
        let flags = isa.isa_flags();
        let features: Vec<&str> =
            flags.iter().filter(|flag| flag.as_bool() == Some(true)).map(|flag| flag.name).collect();
        let architecture = isa.triple().architecture;
        Ok(Generator {
            has_vectors: features.contains(&"has_sse42")
                || architecture == Architecture::Aarch64(Aarch64Architecture::Aarch64),
            can_round: features.contains(&"has_sse41") || architecture != Architecture::X86_64,
            name: format!("{} {}", isa.triple(), features.join(",")),
            isa,
        })
    }

    pub fn is_x86(&self) -> bool {
        self.isa.triple().architecture == Architecture::X86_64
    }

    /// The signature of a C function.
    pub fn signature(&self, params: &[ir::Type], result: Option<ir::Type>) -> Signature {
        let mut signature = Signature::new(self.isa.default_call_conv());
        signature.params.extend(params.iter().copied().map(AbiParam::new));
        signature.returns.extend(result.map(AbiParam::new));
        signature
    }

    /// The signature of an assembled function, or of a helper that vector code calls.
    pub fn vector_signature(&self, words: usize, returns: bool) -> Signature {
        let signature = self.signature(&[types::I64; 6][..words], returns.then_some(types::I32));
        if self.is_x86() { Signature { call_conv: CallConv::SystemV, ..signature } } else { signature }
    }
}
