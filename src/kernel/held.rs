//! The buffers that a program holds for its code: its parameters, and what is computed from them once.

use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use gradlift_runtime::{Array, Raw, Result};
use gradlift_trace::record::TensorType;

use super::{Program, Scratch};
use crate::cache::{Code, GLOBAL};

/// Each stored value starts a cache line, as a buffer in scratch memory does.
const ALIGNMENT: usize = 64;

/// The work that depends on no argument: a program of no inputs, with the same parameters.
pub(super) type Setup = (Program, Arc<Code>);

pub(crate) struct Held {
    pub(super) parameters: Vec<Array>,
    /// The number of parameters and stored values.
    count: usize,
    /// The memory of the stored values, with the address of each parameter and then of each of those.
    buffers: OnceLock<Scratch>,
    /// Until it has run to its end.
    setup: Mutex<Option<Arc<Setup>>>,
    /// The code that was compiled for it.
    compiled: Weak<Code>,
}

impl Held {
    pub(super) fn new(parameters: Vec<Array>, setup: Option<Setup>) -> Held {
        let stored = setup.as_ref().map_or(0, |(program, _)| program.outputs.len());
        let compiled = setup.as_ref().filter(|(program, code)| code.machine.is_some() && !program.was_cached);
        let held = Held {
            count: parameters.len() + stored,
            parameters,
            buffers: OnceLock::new(),
            compiled: compiled.map_or(Weak::new(), |(_, code)| Arc::downgrade(code)),
            setup: Mutex::new(setup.map(Arc::new)),
        };
        if stored == 0 {
            held.buffers.get_or_init(|| held.parameter_buffers());
        }
        held
    }

    /// The number of buffers.
    #[inline(always)]
    pub(super) fn count(&self) -> usize {
        self.count
    }

    /// The address of each buffer, if the setup has run.
    #[inline(always)]
    pub(super) fn ready(&self) -> Option<&[*mut u8]> {
        self.buffers.get().map(|buffers| &buffers.addresses[..])
    }

    /// The address of each buffer. The setup runs first if it has not yet succeeded.
    #[inline]
    pub(super) fn addresses(&self) -> Result<&[*mut u8]> {
        self.ready().map_or_else(|| self.set_up(), Ok)
    }

    /// Threads that come at once each run the setup, with the same bits. A lock could be met again by its own holder,
    /// since a thread that waits for its helpers may run another call meanwhile.
    #[cold]
    fn set_up(&self) -> Result<&[*mut u8]> {
        let pending = || self.setup.lock().unwrap_or_else(PoisonError::into_inner);
        let setup = pending().clone();
        if let Some((program, code)) = setup.as_deref() {
            let mut buffers = self.parameter_buffers();
            let room = |ty: &TensorType| (ty.count() * ty.dtype.size()).next_multiple_of(ALIGNMENT);
            buffers.reserve(program.outputs.iter().map(room).sum())?;
            let mut next = buffers.address();
            for ty in &program.outputs {
                buffers.addresses.push(next);
                next = next.wrapping_add(room(ty));
            }
            let mut scratch = Scratch::new();
            scratch.reserve(program.scratch_bytes)?;
            // SAFETY: the setup has no inputs and these parameters, and each output has room of its own.
            unsafe { program.execute(code, &buffers.addresses, scratch.address()) }?;
            self.buffers.get_or_init(|| buffers);
            *pending() = None;
        }
        Ok(self.ready().expect("the setup is let go only once it has run"))
    }

    /// A small array has its elements inline, but the vector's never move.
    fn parameter_buffers(&self) -> Scratch {
        let mut buffers = Scratch::new();
        buffers.addresses.extend(self.parameters.iter().map(|array| Raw::of(array.view()).address));
        buffers
    }

    /// Drops from the cache the code that was compiled for the setup.
    pub fn uncache(&self) {
        if let Some(code) = self.compiled.upgrade() {
            GLOBAL.remove(&code);
        }
    }
}
