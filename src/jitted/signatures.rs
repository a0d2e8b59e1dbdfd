//! What a jitted function remembers of the signatures that it has been called with.

use std::mem::MaybeUninit;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use gradlift_runtime::{Array, Raw};
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::argument::{Argument, Part, is_consistent};
use crate::cache::Code;
use crate::kernel::Program;

/// The most signatures that a function remembers.
const CAPACITY: usize = 256;
/// The most signatures whose code a function keeps alive and finds with no lock.
const PINNED: usize = 4;
/// The number of calls after which a signature is pinned, if there is room.
const CALLS_TO_PIN: u64 = 16;

/// The most buffers that a pinned signature's program has.
const MOST_BUFFERS: usize = 64;

/// Room for the address of each buffer of a pinned signature's program.
pub(super) type Room = [MaybeUninit<*mut u8>; MOST_BUFFERS];

/// The structure, types and shapes of some arguments. Different ones have different words.
pub(super) struct Signature {
    words: SmallVec<[usize; 32]>,
    /// The arguments that had to be copied. A small array holds its elements inline, so it must not move.
    _copies: Vec<Rc<Array>>,
}

impl Signature {
    /// Starts a list. No leaf starts with this word.
    const LENGTH: usize = usize::MAX;
    /// A leaf whose shape does not fit its data. No function is traced for one.
    const MISFIT: usize = usize::MAX - 1;

    /// The signature of `args`, each of whose buffers `leaf` gets. They last as long as both do.
    pub fn of<T>(args: &impl Argument<T>, mut leaf: impl FnMut(Raw)) -> Signature {
        let (mut words, mut copies) = (SmallVec::new(), Vec::new());
        args.describe(&mut |part| {
            let Part::Scattered(array) = part else {
                return Signature::spell_part(part, |word| words.push(word), &mut leaf);
            };
            let copy = Rc::new(array.gathered());
            Signature::spell_part(Part::Leaf(copy.view()), |word| words.push(word), &mut leaf);
            copies.push(copy);
        });
        Signature { words, _copies: copies }
    }

    /// As `of`, but it copies nothing: arguments that need a copy are spelled as no signature is.
    #[inline(always)]
    fn spell<T>(args: &impl Argument<T>, mut word: impl FnMut(usize), mut leaf: impl FnMut(Raw)) {
        // `identity` is there because only a closure that is an argument can have an attribute.
        args.describe(&mut std::convert::identity(
            #[inline(always)]
            |part: Part| Signature::spell_part(part, &mut word, &mut leaf),
        ));
    }

    #[inline(always)]
    fn spell_part(part: Part, mut word: impl FnMut(usize), mut leaf: impl FnMut(Raw)) {
        match part {
            Part::Length(len) => {
                word(Signature::LENGTH);
                word(len);
            }
            Part::Scattered(_) => word(Signature::MISFIT),
            Part::Leaf(_) | Part::Rows(..) => part.buffer(
                #[inline(always)]
                |raw| {
                    let head = raw.shape().len() << 4 | raw.dtype as usize;
                    word(if is_consistent(raw) { head } else { Signature::MISFIT });
                    raw.shape().iter().for_each(|&extent| word(extent));
                    leaf(raw);
                },
            ),
        }
    }
}

impl PartialEq for Signature {
    fn eq(&self, other: &Signature) -> bool {
        self.words == other.words
    }
}

/// A signature as it is kept.
type Words = Box<[usize]>;

/// A function as it was traced for one signature.
pub(super) struct Traced<R> {
    pub program: Arc<Program>,
    /// The structure of the result.
    pub pattern: R,
}

/// The same, with its code.
pub(super) type Ready<R> = (Arc<Traced<R>>, Arc<Code>);

struct Entry<R> {
    traced: Arc<Traced<R>>,
    /// Weak, so that the process-wide cache decides how long code lives.
    code: Weak<Code>,
    calls: u64,
    last_call: u64,
}

struct Recent<R> {
    entries: HashMap<Words, Entry<R>>,
    clock: u64,
    /// The last code that the cache had no room for, which would otherwise be compiled at every call.
    uncached: Option<Arc<Code>>,
}

pub(super) struct Signatures<R> {
    pinned: [OnceLock<(Words, Ready<R>)>; PINNED],
    recent: Mutex<Recent<R>>,
}

impl<R> Signatures<R> {
    pub fn new() -> Signatures<R> {
        let recent = Recent { entries: HashMap::new(), clock: 0, uncached: None };
        Signatures { pinned: [const { OnceLock::new() }; PINNED], recent: Mutex::new(recent) }
    }

    fn lock(&self) -> MutexGuard<'_, Recent<R>> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What is pinned for the signature of `args`, whose buffers' addresses are then the first of `addresses`.
    #[inline(always)]
    pub fn pinned<T>(&self, args: &impl Argument<T>, addresses: &mut Room) -> Option<&Ready<R>> {
        for (words, ready) in self.pinned.iter().map_while(OnceLock::get) {
            let (mut read, mut same, mut slots) = (0, true, addresses.iter_mut());
            let word = |word| {
                same &= words.get(read) == Some(&word);
                read += 1;
            };
            Signature::spell(args, word, |buffer| {
                if let Some(slot) = slots.next() {
                    slot.write(buffer.address);
                }
            });
            if same && read == words.len() {
                return Some(ready);
            }
        }
        None
    }

    pub fn find(&self, signature: &Signature) -> Option<Ready<R>> {
        let recent = &mut *self.lock();
        let entry = recent.entries.get_mut(&signature.words[..])?;
        let ready = (entry.traced.clone(), entry.code.upgrade()?);
        ready.1.touch();
        recent.clock += 1;
        (entry.calls, entry.last_call) = (entry.calls + 1, recent.clock);
        if entry.calls == CALLS_TO_PIN
            && entry.traced.program.buffer_count() <= MOST_BUFFERS
            && let Some(free) = self.pinned.iter().find(|slot| slot.get().is_none())
        {
            free.get_or_init(|| (signature.words[..].into(), ready.clone()));
        }
        Some(ready)
    }

    pub fn insert(&self, signature: &Signature, (traced, code): &Ready<R>) {
        let recent = &mut *self.lock();
        if recent.entries.len() >= CAPACITY {
            let oldest = recent.entries.values().map(|entry| entry.last_call).min();
            recent
                .entries
                .retain(|_, entry| Some(entry.last_call) != oldest && entry.code.strong_count() > 0);
        }
        if Arc::strong_count(code) == 1 {
            recent.uncached = Some(code.clone());
        }
        recent.clock += 1;
        let entry =
            Entry { traced: traced.clone(), code: Arc::downgrade(code), calls: 0, last_call: recent.clock };
        recent.entries.insert(signature.words[..].into(), entry);
    }
}
