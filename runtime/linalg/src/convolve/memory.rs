//! The division of a workspace among tables, buffers and threads.

use std::marker::PhantomData;

use super::tiles::Spot;
use crate::real::Real;

/// The `f64`s of a cache line.
const LINE: usize = 8;

/// A type that any bits are a value of, and that is aligned to no more than an `f64`.
///
/// # Safety
/// It is so.
pub(super) unsafe trait Plain {}
// SAFETY: `Real` is `f32` or `f64`.
unsafe impl<T: Real> Plain for T {}
// SAFETY: these are machine words.
unsafe impl Plain for [usize; 2] {}
// SAFETY: as above.
unsafe impl Plain for Spot {}

/// The `f64`s that [`carve`] takes for `len` elements.
pub(super) fn words<T>(len: usize) -> usize {
    len.saturating_mul(size_of::<T>()).div_ceil(LINE * size_of::<f64>()) * LINE
}

/// Takes `len` elements off the start of `memory`, in whole cache lines.
pub(super) fn carve<'a, T: Plain>(memory: &mut &'a mut [f64], len: usize) -> &'a mut [T] {
    let part = memory.split_off_mut(..words::<T>(len)).expect("the workspace has room");
    // SAFETY: the part is long enough and aligned, and its bits are values of `T`.
    unsafe { std::slice::from_raw_parts_mut(part.as_mut_ptr().cast(), len) }
}

/// A slice of which several threads each write their own elements.
#[derive(Clone, Copy)]
pub(super) struct Shared<'a, T> {
    pub first: *mut T,
    pub len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: this is only an address. Code that goes through it answers for what other threads do.
unsafe impl<T> Sync for Shared<'_, T> {}

impl<'a, T> Shared<'a, T> {
    pub fn new(elements: &'a mut [T]) -> Self {
        Shared { first: elements.as_mut_ptr(), len: elements.len(), borrow: PhantomData }
    }

    /// The elements from `start` on.
    pub fn from(&self, start: usize) -> Self {
        assert!(start <= self.len);
        Shared { first: self.first.wrapping_add(start), len: self.len - start, borrow: PhantomData }
    }
}

/// Calls `run` for each task, on at most `workers` threads, with that thread's own `len` elements of `memory`.
pub(super) fn for_each(
    workers: usize,
    tasks: usize,
    memory: &mut [f64],
    len: usize,
    run: &(dyn Fn(usize, &mut [f64]) + Sync),
) {
    let memory = &Shared::new(&mut memory[..workers * len]);
    gradlift_threads::for_each(workers, tasks, &|task, worker| {
        // SAFETY: `worker` is below `workers`, and calls that overlap in time have different workers.
        run(task, unsafe { std::slice::from_raw_parts_mut(memory.first.add(worker * len), len) });
    });
}
