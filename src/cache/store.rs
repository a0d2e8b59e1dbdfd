//! A bounded map from keys to code, in which each key is compiled once however many threads ask.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use gradlift_runtime::Result;
use hashbrown::{HashMap, HashSet};

use super::{Code, Key, Stats};

/// Each kernel is a memory mapping or two, and Linux allows a process 65,530 by default.
const MAX_ENTRIES: usize = 8192;
/// What an entry takes in the tables and in the allocator's bookkeeping.
const ENTRY_BYTES: usize = 512;

pub(crate) struct Store {
    state: Mutex<State>,
    /// Signalled when a compilation ends, well or badly.
    compiled: Condvar,
}

#[derive(Default)]
struct State {
    entries: HashMap<Arc<Key>, Entry>,
    /// The keys of `entries`, with the next candidate for eviction first.
    queue: VecDeque<Arc<Key>>,
    compiling: HashSet<Arc<Key>>,
    stats: Stats,
}

struct Entry {
    code: Arc<Code>,
    bytes: usize,
}

/// A claim to compile a key, which is given up also when the compiler panics.
struct Claim<'a>(&'a Store, Arc<Key>);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.lock().compiling.remove(&self.1);
        self.0.compiled.notify_all();
    }
}

impl Store {
    pub fn new(limit: usize) -> Store {
        let state = State { stats: Stats { limit, ..Stats::default() }, ..State::default() };
        Store { state: Mutex::new(state), compiled: Condvar::new() }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The code for `key`, and whether it was here. If not, `build` makes it while nothing is locked.
    pub fn get(&self, key: Key, build: impl FnOnce(&Key) -> Result<Code>) -> Result<(Arc<Code>, bool)> {
        let key = Arc::new(key);
        let waited = self.compiled.wait_while(self.lock(), |state| state.compiling.contains(&key));
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        if let Some(code) = state.entries.get(&key).map(|entry| entry.code.clone()) {
            state.stats.hits += 1;
            code.touch();
            return Ok((code, true));
        }
        state.compiling.insert(key.clone());
        drop(state);

        let _claim = Claim(self, key.clone());
        let start = Instant::now();
        let code = Arc::new(build(&key)?);
        let entry = Entry { code: code.clone(), bytes: code.bytes() + key.bytes.len() + ENTRY_BYTES };
        self.change(|state| {
            state.stats.disk_hits += u64::from(code.from_disk);
            state.stats.misses += u64::from(!code.from_disk);
            state.stats.compile_time += start.elapsed();
            state.admit(key, entry)
        });
        Ok((code, false))
    }

    /// Drops the entry that has this code.
    pub fn remove(&self, code: &Arc<Code>) {
        self.change(|state| {
            let position = state.queue.iter().rposition(|key| Arc::ptr_eq(&state.entries[key].code, code))?;
            let key = state.queue.remove(position)?;
            state.take(&key)
        });
    }

    pub fn stats(&self) -> Stats {
        let state = self.lock();
        Stats { entries: state.entries.len(), ..state.stats }
    }

    pub fn set_limit(&self, bytes: usize) {
        self.change(|state| {
            state.stats.limit = bytes;
            state.shrink_to(bytes, MAX_ENTRIES)
        });
    }

    pub fn clear(&self) {
        self.change(|state| {
            state.stats.bytes = 0;
            (std::mem::take(&mut state.queue), std::mem::take(&mut state.entries))
        });
    }

    /// Runs `f` under the lock, and frees the entries that it returns after unlocking.
    fn change<T>(&self, f: impl FnOnce(&mut State) -> T) {
        let removed = f(&mut self.lock());
        drop(removed);
    }
}

impl State {
    /// Adds an entry unless it alone passes the limit, and gives those that had to go.
    fn admit(&mut self, key: Arc<Key>, entry: Entry) -> Vec<Entry> {
        let Some(room) = self.stats.limit.checked_sub(entry.bytes) else { return vec![entry] };
        let evicted = self.shrink_to(room, MAX_ENTRIES - 1);
        self.stats.bytes += entry.bytes;
        self.queue.push_back(key.clone());
        self.entries.insert(key, entry);
        evicted
    }

    /// Evicts the oldest entries first. One that was used since its last turn goes to the back instead, once.
    fn shrink_to(&mut self, bytes: usize, entries: usize) -> Vec<Entry> {
        let (mut evicted, mut pardons) = (Vec::new(), self.queue.len());
        while (self.stats.bytes > bytes || self.entries.len() > entries)
            && let Some(key) = self.queue.pop_front()
        {
            if pardons > 0 && self.entries[&key].code.used.swap(false, Ordering::Relaxed) {
                pardons -= 1;
                self.queue.push_back(key);
            } else {
                self.stats.evictions += 1;
                evicted.extend(self.take(&key));
            }
        }
        evicted
    }

    fn take(&mut self, key: &Arc<Key>) -> Option<Entry> {
        self.entries.remove(key).inspect(|entry| self.stats.bytes -= entry.bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use gradlift_runtime::{Error, ErrorKind};

    use super::*;
    use crate::{Backend, Options};

    fn fetch(store: &Store, name: u8, meanwhile: impl FnOnce() -> Result<()>) -> Result<(Arc<Code>, bool)> {
        let options = Options::new().backend(Backend::Interp);
        store.get(Key::new(vec![name], &options), |key| {
            meanwhile()?;
            Code::build(key, Default::default(), &options, None)
        })
    }

    fn is_hit(store: &Store, name: u8) -> bool {
        fetch(store, name, || Ok(())).unwrap().1
    }

    #[test]
    fn eviction_keeps_to_the_limit_and_spares_what_is_in_use() {
        let store = Store::new(usize::MAX);
        let (held, _) = fetch(&store, 1, || Ok(())).unwrap();
        store.set_limit(3 * store.stats().bytes);
        is_hit(&store, 0);
        for name in 2..50 {
            assert!(!is_hit(&store, name));
            assert!(is_hit(&store, 0));
        }
        let stats = store.stats();
        assert_eq!((stats.entries, stats.bytes, stats.misses, stats.evictions), (3, stats.limit, 50, 47));
        assert_eq!(Arc::strong_count(&held), 1);
    }

    #[test]
    fn a_failure_or_a_panic_leaves_no_entry_and_no_claim() {
        let store = Store::new(usize::MAX);
        assert!(fetch(&store, 0, || Err(Error::new(ErrorKind::Compile, "refused"))).is_err());
        let panicking = || fetch(&store, 0, || std::panic::resume_unwind(Box::new(()))).is_ok();
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(panicking)).is_err());
        assert_eq!(store.stats().entries, 0);
        assert!(!is_hit(&store, 0));
    }

    #[test]
    fn eight_threads_compile_once_and_block_no_other_key() {
        let store = &Store::new(usize::MAX);
        let ((started, has_started), (finish, may_finish)) = (mpsc::channel(), mpsc::channel());
        std::thread::scope(|scope| {
            let slowly = move || {
                started.send(()).unwrap();
                may_finish.recv().unwrap()
            };
            scope.spawn(move || fetch(store, 0, slowly).unwrap());
            has_started.recv().unwrap();
            for _ in 0..7 {
                scope.spawn(move || assert!(is_hit(store, 0)));
            }
            assert!(!is_hit(store, 1));
            finish.send(Ok(())).unwrap();
        });
        assert_eq!((store.stats().misses, store.stats().hits), (2, 7));
    }
}
