//! Runs a program into new arrays. Small ones are written to the stack, and so allocate nothing.

use std::mem::MaybeUninit;

use gradlift_runtime::{Array, Blank, Result, Words, here};
use gradlift_trace::record::TensorType;
use gradlift_trace::tensor::Tensor;
use gradlift_trace::tree::Tree;
use smallvec::SmallVec;

use super::{Program, Scratch};
use crate::cache::Code;

/// The addresses of a call's inputs.
pub(crate) type Addresses = SmallVec<[*mut u8; 24]>;

/// The most results that are written to the stack.
const STACKED: usize = 12;

/// Whether outputs of these types fit on the stack, and then inline in their arrays.
pub(super) fn are_small(outputs: &[TensorType]) -> bool {
    outputs.len() <= STACKED && outputs.iter().all(|ty| ty.count() * ty.dtype.size() <= size_of::<Words>())
}

impl Program {
    /// Runs `code` on the inputs at `addresses`, and gives new arrays in the form of `pattern`.
    ///
    /// # Safety
    /// `code` is this program's, and `addresses` is a readable buffer of the right type for each input.
    #[inline(never)]
    #[track_caller]
    pub(crate) unsafe fn produce<R: Tree>(
        &self,
        code: &Code,
        addresses: &[*mut u8],
        pattern: &R,
    ) -> Result<R::With<Array>> {
        let mut blanks = SmallVec::new();
        // SAFETY: the caller's promise.
        if let Err(error) = unsafe { self.fill(code, addresses, &mut blanks) } {
            return Err(here(error));
        }
        let mut blanks = blanks.drain(..);
        // SAFETY: the run succeeded, so it wrote every element of every output.
        Ok(pattern.convert(&mut |_| unsafe { blanks.next().expect("an output for each leaf").finish() }))
    }

    /// # Safety
    /// As for [`produce`](Program::produce).
    unsafe fn fill(
        &self,
        code: &Code,
        inputs: &[*mut u8],
        blanks: &mut SmallVec<[Blank; STACKED]>,
    ) -> Result<()> {
        for ty in &self.outputs {
            blanks.push(Blank::new(ty.dtype, &ty.shape)?);
        }
        let mut addresses = Addresses::from_slice(inputs);
        addresses.extend_from_slice(self.held.addresses()?);
        addresses.extend(blanks.iter_mut().map(Blank::address));
        // SAFETY: the caller gave the inputs, and the blanks stay where they are meanwhile.
        Scratch::borrowed(self.scratch_bytes, |scratch| unsafe { self.execute(code, &addresses, scratch) })
    }

    /// [`produce`](Program::produce) for a program that `is_light`, with no work that it does not need.
    ///
    /// # Safety
    /// As there, but `addresses` has room for the outputs after the inputs.
    #[inline(always)]
    #[track_caller]
    pub(crate) unsafe fn produce_light<R: Tree>(
        &self,
        code: &Code,
        addresses: *mut *mut u8,
        pattern: &R,
    ) -> Result<R::With<Array>> {
        let mut stack = [MaybeUninit::<Words>::uninit(); STACKED];
        let stack = stack.as_mut_ptr().cast::<Words>();
        // SAFETY: the outputs of a light program fit in `stack`, and it holds no buffers.
        let outcome = unsafe {
            for position in 0..self.outputs.len() {
                stack.add(position).write(Words::default());
                addresses.add(self.inputs.len() + position).write(stack.add(position).cast());
            }
            let addresses = std::slice::from_raw_parts(addresses, self.inputs.len() + self.outputs.len());
            Scratch::borrowed(self.scratch_bytes, |scratch| self.execute(code, addresses, scratch))
        };
        if let Err(error) = outcome {
            return Err(here(error));
        }
        let mut next = 0;
        // `identity` is there because only a closure that is an argument can have an attribute.
        let mut take = std::convert::identity(
            #[inline(always)]
            |_: &Tensor| {
                let (ty, position) = (&self.outputs[next], next);
                next += 1;
                // SAFETY: the run wrote every element of this output.
                unsafe { Blank::small(ty.dtype, &ty.shape, &*stack.add(position)) }
            },
        );
        Ok(pattern.convert(&mut take))
    }
}
