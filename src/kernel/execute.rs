//! Runs a program on the addresses of its buffers, on either back end.

use std::mem::MaybeUninit;

use gradlift_runtime::{Array, Blank, Extent, Raw, Result, Words, out_of_memory};
use gradlift_trace::interpret::interpret;
use gradlift_trace::record::TensorType;
use gradlift_trace::tree::Tree;
use smallvec::SmallVec;

use super::{Program, Scratch};
use crate::cache::Code;

/// The addresses of a call's buffers.
pub(crate) type Addresses = SmallVec<[*mut u8; 24]>;

/// How many of the first results are written to the stack, if they are small.
const STACKED: usize = 12;

/// The buffer of type `ty` at `address`.
pub(super) fn buffer(ty: &TensorType, address: *mut u8) -> Raw<'_> {
    Raw { dtype: ty.dtype, address, len: ty.count(), extent: Extent::Shaped(&ty.shape) }
}

#[inline(always)]
fn is_stacked(position: usize, ty: &TensorType) -> bool {
    position < STACKED && ty.count() * ty.dtype.size() <= size_of::<Words>()
}

impl Program {
    /// The addresses of the parameters.
    #[inline(always)]
    pub(super) fn parameter_addresses(&self) -> impl Iterator<Item = *mut u8> {
        self.parameters.iter().map(|array| Raw::of(array.view()).address)
    }

    /// Runs `code` on inputs at `addresses`, and gives new arrays in the form of `pattern`.
    ///
    /// # Safety
    /// `code` is this program's, and `addresses` has a readable buffer of the right type for each input.
    #[inline]
    pub(crate) unsafe fn produce<R: Tree>(
        &self,
        code: &Code,
        addresses: &mut Addresses,
        pattern: &R,
    ) -> Result<R::With<Array>> {
        let mut stack = [MaybeUninit::<Words>::uninit(); STACKED];
        let stack = stack.as_mut_ptr().cast::<Words>();
        let mut heap = Vec::new();
        self.parameter_addresses().for_each(|address| addresses.push(address));
        for (position, ty) in self.outputs.iter().enumerate() {
            addresses.push(if is_stacked(position, ty) {
                // SAFETY: the position is below `STACKED`.
                unsafe {
                    stack.add(position).write(Words::default());
                    stack.add(position).cast()
                }
            } else {
                self.allocate(&mut heap, ty)?
            });
        }
        // SAFETY: the caller gave the inputs, and the rest were just added.
        Scratch::borrowed(self.scratch_bytes, |scratch| unsafe { self.execute(code, addresses, scratch) })?;

        let (mut outputs, mut heap) = (self.outputs.iter().enumerate(), heap.into_iter());
        Ok(pattern.convert(&mut |_| {
            let (position, ty) = outputs.next().expect("an output for each leaf");
            // SAFETY: the run succeeded, so it wrote every element of every output.
            unsafe {
                if is_stacked(position, ty) {
                    Blank::small(ty.dtype, &ty.shape, stack.add(position).read())
                } else {
                    heap.next().expect("a blank for each other output").finish()
                }
            }
        }))
    }

    /// Adds a blank output to `heap`, which never moves its blanks, and gives its address.
    #[inline(never)]
    fn allocate(&self, heap: &mut Vec<Blank>, ty: &TensorType) -> Result<*mut u8> {
        heap.reserve_exact(self.outputs.len() - heap.len());
        Ok(heap.push_mut(Blank::new(ty.dtype, &ty.shape)?).address())
    }

    /// Runs `code`, and the NaN check if it is on.
    ///
    /// # Safety
    /// `code` is this program's. `addresses` has a buffer of the right type for each input, parameter and output,
    /// of which the outputs are writable and overlap nothing. `scratch` is that of a [`Scratch`] of `scratch_bytes`.
    #[inline]
    pub(super) unsafe fn execute(&self, code: &Code, addresses: &[*mut u8], scratch: *mut u8) -> Result<()> {
        // SAFETY: the caller's promise, and once the run has succeeded the outputs can be read.
        unsafe {
            match &code.machine {
                Some(machine) => {
                    let outcome =
                        machine.run(addresses.as_ptr(), scratch, self.threads, &self.options.cancel.0);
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
            interpret(&code.graph, inputs, &self.options.cancel.0).map_err(|fault| self.explain(fault))?;
        for (output, bits) in self.output_buffers(addresses).zip(results) {
            assert_eq!(bits.len() * output.dtype.real().size(), output.len * output.dtype.size());
            // SAFETY: the outputs can be written.
            unsafe { output.store_bits(&bits) };
        }
        Ok(())
    }

    pub(super) fn output_buffers<'a>(&'a self, addresses: &'a [*mut u8]) -> impl Iterator<Item = Raw<'a>> {
        let outputs = &addresses[self.inputs.len() + self.parameters.len()..];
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
        inputs.chain(self.parameters.iter().map(|array| Raw::of(array.view()))).map(copy).collect()
    }
}
