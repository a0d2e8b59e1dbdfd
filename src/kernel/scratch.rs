//! Working memory.

use std::alloc::{Layout, alloc, dealloc};
use std::cell::Cell;
use std::fmt;
use std::ptr::NonNull;

use gradlift_runtime::{Result, out_of_memory, prefer_huge_pages};

/// A cache line, which is the alignment that kernels ask for.
#[repr(align(64))]
struct Line {
    _bytes: [u8; 64],
}

/// A thread keeps the scratch memory of `call` for its next one, up to this size.
const KEPT_BYTES: usize = 256 << 20;

/// Working memory for [`Kernel::run`](super::Kernel::run), to be kept between calls.
///
/// It grows to what a kernel needs, so one can serve many kernels, one call at a time. The operating system
/// commits its pages only as they are used.
pub struct Scratch {
    /// Has `bytes` bytes of any contents, and dangles if that is 0.
    memory: NonNull<Line>,
    bytes: usize,
    /// Room for the addresses of a call's buffers, where they do not fit on the stack.
    pub(super) addresses: Vec<*mut u8>,
}

// SAFETY: it owns its memory, and the addresses mean nothing between calls, or are of buffers that never change.
unsafe impl Send for Scratch {}
// SAFETY: nothing can be read or written through a shared reference.
unsafe impl Sync for Scratch {}

impl Scratch {
    /// Scratch memory that is empty until a kernel first needs it.
    pub const fn new() -> Scratch {
        Scratch { memory: NonNull::dangling(), bytes: 0, addresses: Vec::new() }
    }

    #[inline(always)]
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline(always)]
    pub(super) fn address(&mut self) -> *mut u8 {
        self.memory.as_ptr().cast()
    }

    /// Grows to at least `bytes`, without keeping the contents.
    #[inline]
    pub(super) fn reserve(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes {
            self.release();
            let layout =
                Layout::from_size_align(bytes, align_of::<Line>()).map_err(|_| out_of_memory(bytes))?;
            // SAFETY: the size is not zero.
            self.memory = NonNull::new(unsafe { alloc(layout) }).ok_or_else(|| out_of_memory(bytes))?.cast();
            self.bytes = bytes;
            prefer_huge_pages(self.address(), bytes);
        }
        Ok(())
    }

    fn release(&mut self) {
        if self.bytes > 0 {
            // SAFETY: `reserve` allocated the memory with this layout.
            unsafe {
                dealloc(self.address(), Layout::from_size_align_unchecked(self.bytes, align_of::<Line>()))
            };
            (self.memory, self.bytes) = (NonNull::dangling(), 0);
        }
    }

    /// Runs `f` on the address of `bytes` of this thread's own scratch memory.
    #[inline(always)]
    pub(super) fn borrowed(bytes: usize, f: impl FnOnce(*mut u8) -> Result<()>) -> Result<()> {
        if bytes == 0 { f(NonNull::<Line>::dangling().as_ptr().cast()) } else { Scratch::kept(bytes, f) }
    }

    #[inline(never)]
    fn kept(bytes: usize, f: impl FnOnce(*mut u8) -> Result<()>) -> Result<()> {
        thread_local! {
            static KEPT: Cell<Scratch> = const { Cell::new(Scratch::new()) };
        }
        // It is taken out, because a thread that waits for its helpers may run another call meanwhile.
        let mut scratch = KEPT.try_with(Cell::take).unwrap_or_default();
        scratch.reserve(bytes)?;
        let result = f(scratch.address());
        if scratch.bytes <= KEPT_BYTES {
            let _ = KEPT.try_with(|kept| kept.set(scratch));
        }
        result
    }
}

impl Default for Scratch {
    fn default() -> Scratch {
        Scratch::new()
    }
}

/// A clone is empty: the contents mean nothing between calls.
impl Clone for Scratch {
    fn clone(&self) -> Scratch {
        Scratch::new()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.release();
    }
}

impl fmt::Debug for Scratch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scratch").field("bytes", &self.bytes).finish()
    }
}
