//! The cores of the process, which are more than those of a thread that is pinned to one.
//!
//! Linux keeps a set of cores for each thread and none for the process. So the process is taken to have every core
//! that its main thread, or a thread that asked, has been seen to have. `taskset` binds all of those alike.

use std::sync::Mutex;
use std::thread;

use crate::lock;

/// A set of cores, one bit for each.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Cores([u64; 16]);

impl Cores {
    const NONE: Cores = Cores([0; _]);

    /// The cores of the process, and how many threads it can run on them at once.
    pub fn of_process() -> (Cores, usize) {
        static SEEN: Mutex<(Cores, usize)> = Mutex::new((Cores::NONE, 0));
        let (own, main) = (Cores::of_thread(0), Cores::of_thread(std::process::id()));
        let seen = &mut *lock(&SEEN);
        let all = Cores(std::array::from_fn(|k| seen.0.0[k] | own.0[k] | main.0[k]));
        if all != seen.0 || seen.1 == 0 {
            // The standard library also knows a cgroup's quota, but it counts the cores of the thread that asks.
            let count = || thread::available_parallelism().map_or(1, usize::from);
            let unpinned = move || {
                all.adopt();
                count()
            };
            let counted = (all != own).then(|| thread::Builder::new().spawn(unpinned).ok()?.join().ok());
            *seen = (all, counted.flatten().unwrap_or_else(count));
        }
        *seen
    }

    /// Those of the thread with this id, where 0 is the calling one. None, if the system does not tell.
    #[cfg(target_os = "linux")]
    pub fn of_thread(id: u32) -> Cores {
        let mut cores = Cores::NONE;
        // SAFETY: the call writes at most the size that it is given, and any bits are a set.
        unsafe {
            libc::sched_getaffinity(id as libc::pid_t, size_of_val(&cores.0), cores.0.as_mut_ptr().cast())
        };
        cores
    }

    /// Lets the calling thread run on these cores. A refusal leaves it those that it had.
    #[cfg(target_os = "linux")]
    pub fn adopt(self) {
        // SAFETY: the call reads only the size that it is given.
        unsafe { libc::sched_setaffinity(0, size_of_val(&self.0), self.0.as_ptr().cast()) };
    }

    #[cfg(not(target_os = "linux"))]
    pub fn of_thread(_: u32) -> Cores {
        Cores::NONE
    }

    #[cfg(not(target_os = "linux"))]
    pub fn adopt(self) {}
}
