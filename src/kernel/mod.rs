//! [`Kernel`]: a function that has been compiled for one signature.

mod execute;
mod held;
mod inspect;
#[cfg(feature = "export")]
mod object;
mod program;
mod report;
mod results;
mod scratch;

pub(crate) use program::Program;
pub(crate) use results::Addresses;
pub use scratch::Scratch;

use std::mem::MaybeUninit;
use std::sync::Arc;

use gradlift_runtime::{Array, DType, Error, ErrorKind, Extent, Inputs, Outputs, Raw, Result, here};
use gradlift_trace::record::TensorType;
use gradlift_trace::tree::Tree;

use crate::argument::types_of;
use crate::cache::Code;
use crate::{Argument, Options};

/// The most buffers whose addresses [`Kernel::run`] keeps on the stack.
const DIRECT: usize = 32;

/// A function that has been compiled for arguments of one type and shape each, for use in hot loops.
///
/// It runs on the caller's buffers: one for each tensor of the arguments and one for each tensor of the result, in
/// order, dense and row-major. Clones share the code, and any number of threads can run it at once.
///
/// ```
/// use gradlift::prelude::*;
///
/// let kernel = jit(value_and_grad(|x: Tensor| (x * x).sum())).compile([0.0; 3])?;
/// let mut scratch = kernel.scratch()?;
/// let (mut value, mut gradient) = (0.0, [0.0; 3]);
/// kernel.run([1.0, 2.0, 3.0], (&mut value, &mut gradient), &mut scratch)?;
/// assert_eq!((value, gradient), (14.0, [2.0, 4.0, 6.0]));
/// # Ok::<(), gradlift::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel {
    program: Arc<Program>,
    code: Arc<Code>,
    /// The [`stamp`] of each of the first buffers.
    stamps: [u64; DIRECT],
    /// The [`tally`] of its buffers if the machine code can be called with nothing else done, and else none's.
    direct: u64,
    /// The same, if it can be once the held buffers are put among them.
    holding: u64,
}

/// The type and length of a buffer as one word. No buffer is long enough to overflow it.
#[inline(always)]
fn stamp(dtype: DType, len: usize) -> u64 {
    (len as u64) << 4 | dtype as u64
}

/// The number of inputs and of all buffers, as one word.
#[inline(always)]
fn tally(inputs: usize, all: usize) -> u64 {
    (inputs as u64) << 32 | all as u64
}

/// Whether a buffer of the right length is flat, or has the right shape.
#[inline(always)]
fn has_shape<'a>(buffer: Raw, wanted: impl FnOnce() -> Option<&'a TensorType>) -> bool {
    match buffer.extent {
        Extent::Shaped(&[len]) => len == buffer.len,
        Extent::Shaped(shape) => wanted().is_some_and(|wanted| wanted.shape.iter().eq(shape)),
        Extent::Scalar | Extent::Flat => true,
    }
}

impl Kernel {
    pub(crate) fn new(program: Arc<Program>, code: Arc<Code>) -> Kernel {
        let mut stamps = [0; DIRECT];
        for (slot, ty) in stamps.iter_mut().zip(program.inputs.iter().chain(&program.outputs)) {
            *slot = stamp(ty.dtype, ty.count());
        }
        let own = tally(program.inputs.len(), program.inputs.len() + program.outputs.len());
        let holding = if program.sources.is_none() { own } else { u64::MAX };
        let direct = if program.held.count() == 0 { holding } else { u64::MAX };
        Kernel { program, code, stamps, direct, holding }
    }

    /// Traces `f` once and compiles it. Its data comes from [`parameter`](crate::parameter) and
    /// [`constant`](crate::constant), so the kernel has no inputs, and each run does all of its work.
    #[track_caller]
    pub fn trace<R: Tree>(options: &Options, f: impl FnOnce() -> R) -> Result<Kernel> {
        Kernel::trace_with(options, (), |()| f())
    }

    /// Traces `f` once, on tensors with the types and shapes of `args`, and compiles it.
    ///
    /// Unlike [`jit`](crate::jit), it does not keep `f`, which need not be `Send` or `Sync`.
    #[track_caller]
    pub fn trace_with<X, R: Tree>(
        options: &Options,
        args: impl Argument<X>,
        f: impl FnOnce(X) -> R,
    ) -> Result<Kernel> {
        Kernel::trace_as(options, located(types_of(&args))?, &args, f)
    }

    /// The same on tensors of these types, in the structure of `args`.
    #[track_caller]
    pub(crate) fn trace_as<X, R: Tree>(
        options: &Options,
        types: Vec<TensorType>,
        args: &impl Argument<X>,
        f: impl FnOnce(X) -> R,
    ) -> Result<Kernel> {
        let (program, code, _) = Program::build(options, types, args, f)?;
        Ok(Kernel::new(Arc::new(program), code))
    }

    /// Scratch memory with which even the first [`run`](Kernel::run) need not grow it.
    ///
    /// The work that depends on no argument is done now, if no run has done it. If it fails, so does each run.
    #[track_caller]
    pub fn scratch(&self) -> Result<Scratch> {
        let mut scratch = Scratch::new();
        let _ = self.program.held.addresses();
        located(self.prepare(&mut scratch)).map(|()| scratch)
    }

    /// Reads `inputs` and writes `outputs`, after checking their types and lengths.
    ///
    /// Unless it hands work to threads or packs a large matrix, machine code that is given its
    /// [`scratch`](Kernel::scratch) takes no lock and allocates nothing. After an error the outputs are unspecified.
    #[inline(always)]
    #[track_caller]
    pub fn run(&self, inputs: impl Inputs, mut outputs: impl Outputs, scratch: &mut Scratch) -> Result<()> {
        let program = &*self.program;
        let mut addresses = [MaybeUninit::<*mut u8>::uninit(); DIRECT];
        let (mut count, mut fits) = (0, true);
        let mut note = |buffer: Raw| {
            let wanted = || program.inputs.iter().chain(&program.outputs).nth(count);
            if let Some(slot) = addresses.get_mut(count) {
                slot.write(buffer.address);
                fits &= self.stamps[count] == stamp(buffer.dtype, buffer.len) && has_shape(buffer, wanted);
            }
            count += 1;
        };
        let mut input_count = 0;
        inputs.lend(&mut |view| {
            note(Raw::of(view));
            input_count += 1;
        });
        outputs.lend_mut(&mut |view| note(Raw::of_mut(view)));

        if let Some(machine) = &self.code.machine
            && fits
            && count <= DIRECT
            && self.direct == tally(input_count, count)
            && scratch.bytes() >= program.scratch_bytes
        {
            let (addresses, cancel) = (addresses.as_ptr().cast(), &program.options.cancel.0);
            // SAFETY: each buffer has the type and length that the code was compiled for, and is still borrowed,
            // the outputs exclusively. The scratch memory is large enough.
            return match unsafe { machine.run(addresses, scratch.address(), program.threads, cancel) } {
                Ok(()) => Ok(()),
                Err(fault) => Err(here(program.explain(fault))),
            };
        }
        if fits && count <= DIRECT && self.holding == tally(input_count, count) {
            // SAFETY: that many addresses were written, of buffers that fit and are borrowed as above.
            let own = unsafe { std::slice::from_raw_parts(addresses.as_ptr().cast(), count) };
            // SAFETY: as above.
            return located(unsafe { self.run_at(own, program.threads, scratch) });
        }
        located(self.run_checked(inputs, outputs, scratch))
    }

    /// [`run`](Kernel::run) on the inputs and outputs at these addresses, with the held buffers between them. It
    /// uses at most so many threads, of which there is at least one.
    ///
    /// # Safety
    /// Each has the type and length that the code was compiled for. The outputs are writable and overlap nothing.
    #[inline(never)]
    pub(crate) unsafe fn run_at(&self, own: &[*mut u8], threads: usize, scratch: &mut Scratch) -> Result<()> {
        let program = &*self.program;
        let ((inputs, outputs), held) = (own.split_at(program.inputs.len()), program.held.addresses()?);
        scratch.addresses.clear();
        scratch.reserve(self.code.scratch_bytes(threads))?;
        let memory = scratch.address();
        [inputs, held, outputs].into_iter().for_each(|part| scratch.addresses.extend_from_slice(part));
        // SAFETY: the caller's promise.
        unsafe { program.execute_on(threads, &self.code, &scratch.addresses, memory) }
    }

    /// [`run`](Kernel::run) in every other case, with a message for buffers that do not fit.
    #[cold]
    #[inline(never)]
    fn run_checked(
        &self,
        inputs: impl Inputs,
        mut outputs: impl Outputs,
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.prepare(scratch)?;
        let (program, memory) = (&*self.program, scratch.address());
        let addresses = &mut scratch.addresses;
        gather("input", &program.inputs, addresses, |note| inputs.lend(&mut |view| note(Raw::of(view))))?;
        addresses.extend_from_slice(program.held.addresses()?);
        gather("output", &program.outputs, addresses, |note| {
            outputs.lend_mut(&mut |view| note(Raw::of_mut(view)));
        })?;
        // SAFETY: `gather` checked each buffer, and all are still borrowed, the outputs exclusively.
        unsafe { program.execute(&self.code, addresses, memory) }
    }

    /// Runs on `inputs`, and gives a new array for each tensor of the result.
    #[track_caller]
    pub fn call(&self, inputs: impl Inputs) -> Result<Vec<Array>> {
        let (program, mut addresses) = (&*self.program, Addresses::new());
        let lend = |note: &mut dyn FnMut(Raw)| inputs.lend(&mut |view| note(Raw::of(view)));
        located(gather("input", &program.inputs, &mut addresses, lend))?;
        // SAFETY: `gather` checked each input, and they are still borrowed.
        unsafe { program.produce(&self.code, &addresses, &program.leaves) }
    }

    fn prepare(&self, scratch: &mut Scratch) -> Result<()> {
        scratch.addresses.clear();
        scratch.addresses.reserve(self.program.buffer_count());
        scratch.reserve(self.program.scratch_bytes)
    }
}

/// `result`, whose error is at the caller's position unless it has one.
#[inline(always)]
#[track_caller]
pub(crate) fn located<T>(result: Result<T>) -> Result<T> {
    match result {
        Ok(value) => Ok(value),
        Err(error) => Err(here(error)),
    }
}

/// Adds the address of each buffer that `lend` gives, if they are of the `wanted` types.
pub(crate) fn gather(
    role: &str,
    wanted: &[TensorType],
    addresses: &mut impl Extend<*mut u8>,
    lend: impl FnOnce(&mut dyn FnMut(Raw)),
) -> Result<()> {
    let (mut count, mut misfit) = (0, None);
    lend(&mut |buffer| {
        if let Some(ty) = wanted.get(count).filter(|_| misfit.is_none()) {
            if buffer.dtype == ty.dtype && buffer.len == ty.count() && has_shape(buffer, || Some(ty)) {
                addresses.extend([buffer.address]);
            } else {
                let kind = if buffer.dtype == ty.dtype { ErrorKind::Shape } else { ErrorKind::Type };
                let given = format!("{}{:?} with length {}", buffer.dtype, buffer.shape(), buffer.len);
                let message =
                    format!("{role} {count} should be {ty} with length {}, not {given}", ty.count());
                misfit = Some(Error::new(kind, message));
            }
        }
        count += 1;
    });
    if count != wanted.len() {
        let message = format!("the kernel has {} {role}s, but was given {count}", wanted.len());
        return Err(Error::new(ErrorKind::Shape, message));
    }
    misfit.map_or(Ok(()), Err)
}
