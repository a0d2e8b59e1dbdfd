//! Runs the tasks of a parallel step: the chunks of a band or of a loop, or the sides of a fork.
//!
//! The outcome is that of running them in turn. Each has a frame of its own, and the first fault in their order counts. A
//! task that fails stops those after it.

use std::cell::{Cell, UnsafeCell};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use gradlift_runtime::threads;

use crate::frame::Frame;

/// The least time that other threads must be able to save, to repay the hand-over.
const LEAST_SAVING: Duration = Duration::from_micros(20);
/// Tasks that were too short are timed again once in so many runs. It is prime, so that each step of a kernel has its turn.
const RETRY: u32 = 61;

static STOPPED: AtomicBool = AtomicBool::new(true);

/// The function that runs one task. It takes what every function does, then its thread's scratch memory and its number.
pub type Task =
    unsafe extern "C" fn(*const *mut u8, *mut u8, *const usize, *mut Frame, *mut u8, usize) -> u32;

/// One parallel step of a loaded kernel.
pub struct Tasks {
    run: Task,
    /// The bytes of each thread's part of the scratch memory.
    pitch: usize,
    /// Whether they were not worth handing over, when they were last timed. A loop's steps are known only as it runs.
    are_short: AtomicBool,
}

impl Tasks {
    pub fn new(run: Task, pitch: usize) -> Tasks {
        Tasks { run, pitch, are_short: false.into() }
    }
}

/// A task's frame, in cache lines of its own.
#[repr(align(128))]
struct Own(UnsafeCell<Frame>);

/// What the threads of one run of a step share.
struct Shared {
    buffers: *const *mut u8,
    scratch: *mut u8,
    links: *const usize,
    frames: Vec<Own>,
}

// SAFETY: tasks write disjoint memory, or the same scalar to its slot, and only read the tables. Of another's frame, they touch only the atomic field.
unsafe impl Sync for Shared {}

fn is_due() -> bool {
    thread_local!(static RUNS: Cell<u32> = const { Cell::new(0) });
    RUNS.replace((RUNS.get() + 1) % RETRY) == 0
}

/// Runs `count` tasks on the frame's threads. Returns 1 after a fault, which is then in the frame.
///
/// # Safety
/// The first four arguments are those of the generated function that calls this, and `tasks` are its own.
pub unsafe extern "C" fn parallel(
    buffers: *const *mut u8,
    scratch: *mut u8,
    links: *const usize,
    frame: *mut Frame,
    tasks: &Tasks,
    count: usize,
) -> u32 {
    // SAFETY: the frame outlives the run.
    let (threads, cancel) = unsafe { ((*frame).threads, (*frame).cancel.load(Relaxed)) };
    let in_turn = || {
        // SAFETY: the caller's promises, and it is the first thread.
        u32::from(
            (0..count)
                .any(|number| unsafe { (tasks.run)(buffers, scratch, links, frame, scratch, number) } != 0),
        )
    };
    let are_short = tasks.are_short.load(Relaxed);
    if threads == 1 || are_short && !is_due() {
        return in_turn();
    } else if are_short {
        let start = Instant::now();
        let status = in_turn();
        if start.elapsed() >= 2 * LEAST_SAVING {
            tasks.are_short.store(false, Relaxed);
        }
        return status;
    }

    let frames = (0..count).map(|_| Own(Frame::new(1, cancel).into())).collect();
    let shared = &Shared { buffers, scratch, links, frames };
    let (first_fault, total, longest) = (AtomicUsize::new(count), AtomicU64::new(0), AtomicU64::new(0));
    threads::for_each(threads, count, &|number, worker| {
        if first_fault.load(Relaxed) < number {
            return;
        }
        let (start, own) = (Instant::now(), shared.scratch.wrapping_add(worker * tasks.pitch));
        // SAFETY: the scratch memory has a part for each of the frame's threads, and `worker` is below that.
        if unsafe {
            (tasks.run)(
                shared.buffers,
                shared.scratch,
                shared.links,
                shared.frames[number].0.get(),
                own,
                number,
            )
        } != 0
        {
            first_fault.fetch_min(number, Relaxed);
            for later in &shared.frames[number + 1..] {
                // SAFETY: the field is atomic, and the frames outlive the tasks.
                unsafe { (*later.0.get()).cancel.store((&raw const STOPPED).cast_mut(), Relaxed) };
            }
        }
        let nanoseconds = start.elapsed().as_nanos() as u64;
        total.fetch_add(nanoseconds, Relaxed);
        longest.fetch_max(nanoseconds, Relaxed);
    });
    if let Some(failed) = shared.frames.get(first_fault.into_inner()) {
        // SAFETY: every task has ended.
        unsafe { (*frame).report = (*failed.0.get()).report };
        return 1;
    }
    if Duration::from_nanos(total.into_inner() - longest.into_inner()) < LEAST_SAVING {
        tasks.are_short.store(true, Relaxed);
    }
    0
}
