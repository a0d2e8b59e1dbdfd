//! Internal to gradlift: the thread pool.
//!
//! [`for_each`] posts a job on a board and starts on it at once. Threads of a rayon pool join jobs that have a
//! free seat, and watch the board for a moment before they sleep, because a kernel's parallel loops come in
//! bursts. The caller never waits for a thread to wake, only for tasks that have begun. The pool helps only as far as
//! the callers leave cores idle.

mod cores;

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use cores::Cores;

/// How long a thread polls before it sleeps: a few times the cost of waking it.
const PATIENCE: Duration = Duration::from_micros(300);

/// The number of threads that this process can run at once, even if the calling one is pinned to a core.
pub fn available() -> usize {
    Cores::of_process().1
}

/// Calls `run(task, worker)` once for each task below `tasks`, on at most `threads` threads.
///
/// The calling thread is worker 0, every worker is below `threads`, and calls that overlap in time have
/// different workers. With one thread or one task, inside the user's rayon pool, or if no thread can be spawned, this is a plain loop that
/// neither allocates nor locks. Calls may be concurrent or nested. A panic in `run` reaches the caller.
pub fn for_each(threads: usize, tasks: usize, run: &(dyn Fn(usize, usize) + Sync)) {
    let seats = threads.min(tasks);
    let Some(pool) = (seats > 1 && !is_in_another_pool()).then(|| pool(seats)).flatten() else {
        return (0..tasks).for_each(|task| run(task, 0));
    };
    // SAFETY: only the lifetime changes. `Job::work` calls `run` only for a task that it has claimed, and this
    // function does not return or unwind until every task is finished.
    let run = unsafe { std::mem::transmute::<*const Run<'_>, *const Run<'static>>(run) };
    let job = Arc::new(Job {
        run,
        tasks,
        seats,
        seated: AtomicUsize::new(1),
        claimed: AtomicUsize::new(0),
        finished: AtomicUsize::new(0),
        owner: thread::current(),
        is_nested: IS_AT_WORK.get(),
        panic: Mutex::new(None),
    });
    recruit(&pool, |jobs| jobs.push(Arc::clone(&job)));
    job.work(0);
    // This caller's core may now be free for the job of another.
    recruit(&pool, |jobs| jobs.retain(|other| !Arc::ptr_eq(other, &job)));
    while !poll(|| job.finished.load(Ordering::Acquire) == tasks) {
        thread::park();
    }
    if let Some(payload) = lock(&job.panic).take() {
        resume_unwind(payload);
    }
}

thread_local! {
    /// Whether this thread is inside a task, and so has a core already.
    static IS_AT_WORK: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread belongs to a rayon pool of the user's, which then has the cores.
fn is_in_another_pool() -> bool {
    rayon_core::current_thread_index().is_some() && !IS_AT_WORK.get()
}

type Run<'a> = dyn Fn(usize, usize) + Sync + 'a;

struct Job {
    /// Dangles once `finished == tasks`.
    run: *const Run<'static>,
    tasks: usize,
    seats: usize,
    /// The next worker number. Changed only under the board's lock.
    seated: AtomicUsize,
    claimed: AtomicUsize,
    finished: AtomicUsize,
    owner: Thread,
    /// Whether a task of another job posted it.
    is_nested: bool,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: `run` stands for a shared reference to a `Sync` closure, and the other fields are `Send`.
unsafe impl Send for Job {}
// SAFETY: likewise, and the other fields are `Sync`.
unsafe impl Sync for Job {}

impl Job {
    fn has_room(&self) -> bool {
        self.seated.load(Ordering::Relaxed) < self.seats && self.claimed.load(Ordering::Relaxed) < self.tasks
    }

    fn work(&self, worker: usize) {
        loop {
            let task = self.claimed.fetch_add(1, Ordering::Relaxed);
            if task >= self.tasks {
                return;
            }
            // SAFETY: this task is unfinished, so the owner is still inside `for_each`.
            let run = unsafe { &*self.run };
            let was_at_work = IS_AT_WORK.replace(true);
            if let Err(payload) = catch_unwind(AssertUnwindSafe(|| run(task, worker))) {
                lock(&self.panic).get_or_insert(payload);
            }
            IS_AT_WORK.set(was_at_work);
            if self.finished.fetch_add(1, Ordering::AcqRel) + 1 == self.tasks && worker != 0 {
                self.owner.unpark();
            }
        }
    }
}

struct Board {
    jobs: Vec<Arc<Job>>,
    /// The pool's threads that are in [`serve`] or on their way to it.
    awake: usize,
    /// Those of them that are at work on a job.
    working: usize,
}

impl Board {
    /// The cores that the callers leave to a pool of so many threads. Each caller works on its own job.
    fn spare_cores(&self, helpers: usize) -> usize {
        (helpers + 1).saturating_sub(self.jobs.iter().filter(|job| !job.is_nested).count())
    }
}

static BOARD: Mutex<Board> = Mutex::new(Board { jobs: Vec::new(), awake: 0, working: 0 });
/// Counts the changes that left a job on the board, so that idle threads can watch the board without its lock.
static POSTED: AtomicUsize = AtomicUsize::new(0);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A pool with a thread for each seat but the caller's, as far as the process has cores. It is made again when the
/// process turns out to have more, and the old one's threads end once they are idle.
fn pool(seats: usize) -> Option<Arc<ThreadPool>> {
    static POOL: Mutex<Option<Arc<ThreadPool>>> = Mutex::new(None);
    let pool = &mut *lock(&POOL);
    let have = 1 + pool.as_ref().map_or(0, |pool| pool.current_num_threads());
    if have < seats
        && let (cores, count) = Cores::of_process()
        && have < count
    {
        let builder = ThreadPoolBuilder::new().thread_name(|index| format!("gradlift-{}", index + 1));
        // A new thread has the cores of the one that spawned it.
        let builder = builder.num_threads(count - 1).start_handler(move |_| cores.adopt());
        *pool = builder.build().ok().map(Arc::new).or(pool.take());
    }
    pool.clone()
}

/// Changes the jobs on the board, and wakes the threads that they then have room for.
fn recruit(pool: &ThreadPool, change: impl FnOnce(&mut Vec<Arc<Job>>)) {
    let mut board = lock(&BOARD);
    change(&mut board.jobs);
    if board.jobs.is_empty() {
        return;
    }
    let wanted: usize = board.jobs.iter().map(|job| job.seats - 1).sum();
    let missing = wanted.min(board.spare_cores(pool.current_num_threads())).saturating_sub(board.awake);
    board.awake += missing;
    drop(board);
    POSTED.fetch_add(1, Ordering::Release);
    (0..missing).for_each(|_| pool.spawn(serve));
}

/// Works on posted jobs until none has come for a while.
fn serve() {
    let mut busy = true;
    loop {
        let seen = POSTED.load(Ordering::Acquire);
        let mut board = lock(&BOARD);
        let has_core = board.working < board.spare_cores(rayon_core::current_num_threads());
        if let Some(job) = board.jobs.iter().find(|job| has_core && job.has_room()).cloned() {
            board.working += 1;
            let worker = job.seated.fetch_add(1, Ordering::Relaxed);
            drop(board);
            job.work(worker);
            lock(&BOARD).working -= 1;
            busy = true;
        } else if busy {
            drop(board);
            busy = poll(|| POSTED.load(Ordering::Acquire) != seen);
        } else {
            board.awake -= 1;
            return;
        }
    }
}

/// Whether `ready` came true within [`PATIENCE`]. It yields, so as not to starve the thread that it waits for.
fn poll(ready: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !ready() {
        if start.elapsed() > PATIENCE {
            return false;
        }
        thread::yield_now();
    }
    true
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use super::*;

    fn check(threads: usize, tasks: usize, inner: &(dyn Fn() + Sync)) {
        let runs: Vec<_> = (0..tasks).map(|_| AtomicUsize::new(0)).collect();
        let busy: Vec<_> = (0..threads).map(|_| AtomicBool::new(false)).collect();
        for_each(threads, tasks, &|task, worker| {
            assert!(!busy[worker].swap(true, Ordering::SeqCst), "two threads are worker {worker}");
            inner();
            runs[task].fetch_add(1, Ordering::Relaxed);
            busy[worker].store(false, Ordering::SeqCst);
        });
        assert!(runs.iter().all(|count| count.load(Ordering::Relaxed) == 1));
    }

    #[test]
    fn each_task_runs_once_from_concurrent_and_nested_callers() {
        thread::scope(|scope| {
            for threads in 1..=4 {
                scope.spawn(move || (0..12).for_each(|n| check(threads, n, &|| check(2, 3, &|| ()))));
            }
        });
    }

    #[test]
    fn another_thread_takes_part_and_is_waited_for() {
        let (begun, ended) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let threads = available().min(2);
        for_each(threads, threads, &|_, worker| {
            begun.fetch_add(1, Ordering::SeqCst);
            let start = Instant::now();
            while begun.load(Ordering::SeqCst) < threads {
                assert!(start.elapsed() < Duration::from_secs(60), "no thread joined");
                thread::sleep(PATIENCE);
            }
            thread::sleep(PATIENCE * 20 * worker as u32);
            ended.fetch_add(1, Ordering::SeqCst);
        });
        assert_eq!(ended.into_inner(), threads);
    }

    #[test]
    fn a_call_from_another_pool_stays_on_its_thread() {
        ThreadPoolBuilder::new().num_threads(2).build().unwrap().install(|| {
            let caller = thread::current().id();
            for_each(2, 8, &|_, _| {
                thread::sleep(10 * PATIENCE);
                assert_eq!(thread::current().id(), caller);
            });
        });
    }

    #[test]
    fn a_panic_reaches_the_caller_and_the_pool_survives() {
        assert!(catch_unwind(|| for_each(2, 8, &|task, _| assert_ne!(task, 5))).is_err());
        check(2, 8, &|| ());
    }
}
