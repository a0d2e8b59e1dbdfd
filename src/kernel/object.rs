//! A kernel as an object file, and what a caller must know of it.

use gradlift_jit::export::{BAD_SCRATCH, Object, Platform, Request, code_of, export};
use gradlift_runtime::{Error, ErrorKind, Result, headroom};
use gradlift_trace::graph::Type;

use super::Kernel;
use crate::Pattern;
use crate::cache::Code;

impl Kernel {
    /// Compiles it again, with its parameters and all that follows from them as data.
    pub(crate) fn object(&self, name: &str, platform: Platform) -> Result<Object> {
        let (graph, addresses) = (&self.code.graph, self.program.held.addresses()?);
        let bytes = |(ty, &address): (&Type, &*mut u8)| match ty.count() * ty.elem.size() {
            0 => &[][..],
            // SAFETY: a held buffer has the type of its input, is not written again, and lives as long as the kernel.
            len => unsafe { std::slice::from_raw_parts(address.cast_const(), len) },
        };
        let held: Vec<&[u8]> =
            graph.inputs()[self.program.inputs.len()..].iter().zip(addresses).map(bytes).collect();
        let request =
            Request { name, graph, held: &held, assume_finite: self.code.settings.assume_finite, platform };
        headroom::guarded(|| graph.nesting().with_stack(|| export(request).map_err(Code::error)))
    }

    /// Each code that its object may return, and the error that it stands for.
    pub(crate) fn codes(&self, object: &Object) -> Vec<(u32, Error)> {
        let scratch =
            Error::new(ErrorKind::Value, "the scratch memory is null, or is not aligned to 64 bytes");
        let sites = object.faults.chunk_by(|a, b| a.site == b.site);
        let errors = sites.map(|faults| {
            (code_of(faults[0].site), self.program.fallible[faults[0].site as usize].foresee(faults))
        });
        [(BAD_SCRATCH, scratch)].into_iter().chain(errors).collect()
    }

    pub(crate) fn patterns(&self) -> &[Option<Pattern>] {
        &self.program.patterns
    }
}
