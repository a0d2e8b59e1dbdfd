//! Runs a program on the addresses of its buffers, on either back end.

use gradlift_runtime::{Extent, Raw, Result, out_of_memory};
use gradlift_trace::interpret::interpret;
use gradlift_trace::record::TensorType;

use super::Program;
use crate::cache::Code;

/// The buffer of type `ty` at `address`.
pub(super) fn buffer(ty: &TensorType, address: *mut u8) -> Raw<'_> {
    Raw { dtype: ty.dtype, address, len: ty.count(), extent: Extent::Shaped(&ty.shape) }
}

impl Program {
    /// The number of inputs, held buffers and outputs.
    pub(crate) fn buffer_count(&self) -> usize {
        self.inputs.len() + self.held.count() + self.outputs.len()
    }

    /// Runs `code`, and the NaN check if it is on.
    ///
    /// # Safety
    /// `code` is this program's. `addresses` has a buffer of the right type for each input, held buffer and output,
    /// of which the outputs are writable and overlap nothing. `scratch` is that of a [`Scratch`] of `scratch_bytes`.
    #[inline]
    pub(super) unsafe fn execute(&self, code: &Code, addresses: &[*mut u8], scratch: *mut u8) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.execute_on(self.threads, code, addresses, scratch) }
    }

    /// # Safety
    /// As for [`execute`](Program::execute), with scratch memory for this many threads, which is at least 1.
    #[inline]
    pub(super) unsafe fn execute_on(
        &self,
        threads: usize,
        code: &Code,
        addresses: &[*mut u8],
        scratch: *mut u8,
    ) -> Result<()> {
        // SAFETY: the caller's promise, and once the run has succeeded the outputs can be read.
        unsafe {
            match &code.machine {
                Some(machine) => {
                    let outcome = machine.run(addresses.as_ptr(), scratch, threads, &self.options.cancel.0);
                    outcome.map_err(|fault| self.explain(fault))?;
                }
                None => self.interpret(code, addresses)?,
            }
            if self.sources.is_some() { self.check_finite(addresses) } else { Ok(()) }
        }
    }

    /// # Safety
    /// As for [`execute`](Program::execute).
    #[inline(never)]
    unsafe fn interpret(&self, code: &Code, addresses: &[*mut u8]) -> Result<()> {
        // SAFETY: the inputs can be read.
        let inputs = unsafe { self.input_bits(addresses) }?;
        let results =
            code.graph.nesting().with_stack(|| interpret(&code.graph, inputs, &self.options.cancel.0));
        let results = results.map_err(|fault| self.explain(fault))?;
        for (output, bits) in self.output_buffers(addresses).zip(results) {
            assert_eq!(bits.len() * output.dtype.real().size(), output.len * output.dtype.size());
            // SAFETY: the outputs can be written.
            unsafe { output.store_bits(&bits) };
        }
        Ok(())
    }

    pub(super) fn output_buffers<'a>(&'a self, addresses: &'a [*mut u8]) -> impl Iterator<Item = Raw<'a>> {
        let outputs = &addresses[self.inputs.len() + self.held.count()..];
        self.outputs.iter().zip(outputs).map(|(ty, &address)| buffer(ty, address))
    }

    /// A copy of the inputs and the parameters, as the interpreter takes them.
    ///
    /// # Safety
    /// `addresses` starts with a readable buffer of the right type for each input.
    pub(super) unsafe fn input_bits(&self, addresses: &[*mut u8]) -> Result<Vec<Vec<u64>>> {
        let inputs = self.inputs.iter().zip(addresses).map(|(ty, &address)| buffer(ty, address));
        let copy = |input: Raw| {
            // SAFETY: the caller's promise, and the program keeps its parameters alive.
            let (bits, mut copy) = (unsafe { input.bits() }, Vec::new());
            copy.try_reserve_exact(bits.len()).map_err(|_| out_of_memory(bits.len().saturating_mul(8)))?;
            copy.extend(bits);
            Ok(copy)
        };
        inputs.chain(self.held.parameters.iter().map(|array| Raw::of(array.view()))).map(copy).collect()
    }
}
