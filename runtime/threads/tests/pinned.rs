//! The first use of the pool, which needs a process of its own.
#![cfg(target_os = "linux")]

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use gradlift_threads::{available, for_each};

fn own_cores() -> usize {
    thread::available_parallelism().unwrap().get()
}

fn pin() {
    // SAFETY: zeros are an empty set, and the call reads only the size that it is given.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut set);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
    }
}

#[test]
fn a_pinned_thread_does_not_confine_the_process() {
    let cores = own_cores();
    pin();
    assert_eq!((own_cores(), available()), (1, cores));
    let (threads, begun) = (cores.min(2), AtomicUsize::new(0));
    for_each(threads, threads, &|_, worker| {
        assert_eq!(own_cores(), if worker == 0 { 1 } else { cores });
        begun.fetch_add(1, Ordering::SeqCst);
        let start = Instant::now();
        while begun.load(Ordering::SeqCst) < threads {
            assert!(start.elapsed() < Duration::from_secs(60), "no thread joined");
            thread::yield_now();
        }
    });
}
