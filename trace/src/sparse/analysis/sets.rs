//! Sets of inputs, whose unions cost what is added and not what is there.
//!
//! A total that a loop carries has one more member at each step, and copying it each time would be quadratic. So a
//! small union is worked out, and a large one only names its parts. It is written out when those nest so deep that
//! reading them would cost more than its members do.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use gradlift_runtime::headroom;

/// How many members pay for each part that is left unread.
const MEMBERS_PER_PART: usize = 16;

thread_local! {
    /// The bytes of this thread's sets, and the number at which to ask whether as many again can be had.
    static HELD: Cell<[usize; 2]> = const { Cell::new([0; 2]) };
}

/// A set that is not empty.
#[derive(Clone)]
pub(super) enum Set {
    /// `first + k` for each bit `k`, of which bit 0 is one. Bands and blocks need no other kind.
    Near {
        first: u32,
        bits: u64,
    },
    Far(Rc<Union>),
}

pub(super) struct Union {
    /// The last search that met it.
    met: Cell<u64>,
    content: RefCell<Content>,
}

/// Either `members`, in any order, or `parts`.
#[derive(Default)]
struct Content {
    members: Vec<u32>,
    parts: Vec<Set>,
    /// It has at least so many members.
    least: usize,
    /// The most parts that are passed on one way down.
    depth: usize,
}

impl Content {
    fn bytes(&self) -> usize {
        size_of::<Union>() + size_of_val(&self.members[..]) + size_of_val(&self.parts[..])
    }

    fn counted(self) -> Content {
        let [held, due] = HELD.get();
        let held = held + self.bytes();
        HELD.set([held, if held > due { held + held / 4 } else { due }]);
        if held > due {
            headroom::ensure(2 * held);
        }
        self
    }

    fn of(members: &[u32]) -> Content {
        Content { members: members.to_vec(), parts: Vec::new(), least: members.len(), depth: 0 }.counted()
    }

    /// Its parts. It is left empty.
    fn released(&mut self) -> Vec<Set> {
        if self.least > 0 {
            let [held, due] = HELD.get();
            let held = held.saturating_sub(self.bytes());
            HELD.set([held, due.min(2 * held)]);
        }
        std::mem::take(self).parts
    }
}

/// Parts can nest deeper than the stack.
impl Drop for Union {
    fn drop(&mut self) {
        let mut pending = self.content.get_mut().released();
        while let Some(part) = pending.pop() {
            if let Set::Far(union) = part
                && let Some(mut union) = Rc::into_inner(union)
            {
                pending.append(&mut union.content.get_mut().released());
            }
        }
    }
}

impl Set {
    pub fn of(member: u32) -> Set {
        Set::Near { first: member, bits: 1 }
    }

    fn far(content: Content) -> Set {
        Set::Far(Rc::new(Union { met: Cell::new(0), content: RefCell::new(content) }))
    }

    /// A lower bound on the number of members.
    pub fn least(&self) -> usize {
        match self {
            Set::Near { bits, .. } => bits.count_ones() as usize,
            Set::Far(union) => union.content.borrow().least,
        }
    }

    /// Whether the two are plainly equal.
    pub fn is(&self, other: &Set) -> bool {
        match (self, other) {
            (Set::Near { first, bits }, Set::Near { first: start, bits: more }) => {
                first == start && bits == more
            }
            (Set::Far(ours), Set::Far(theirs)) => Rc::ptr_eq(ours, theirs),
            _ => false,
        }
    }

    /// The union, if it takes no work.
    pub fn merged(&self, other: &Set) -> Option<Set> {
        match (self, other) {
            (&Set::Near { first: a, bits: ours }, &Set::Near { first: b, bits: theirs }) => {
                let (first, low, high) = if a <= b { (a, ours, theirs) } else { (b, theirs, ours) };
                let shift = a.abs_diff(b);
                (shift <= high.leading_zeros()).then(|| Set::Near { first, bits: low | high << shift })
            }
            _ => self.is(other).then(|| self.clone()),
        }
    }
}

/// Makes and reads the sets of one analysis.
pub(super) struct Sets {
    /// For each input, the last search that met it.
    met: Vec<u64>,
    search: u64,
    found: Vec<u32>,
    pending: Vec<Set>,
}

impl Sets {
    pub fn new(inputs: usize) -> Sets {
        Sets { met: vec![0; inputs], search: 0, found: Vec::new(), pending: Vec::new() }
    }

    /// The members of all of `sets`, each once, in any order.
    pub fn members(&mut self, sets: &[Set]) -> &[u32] {
        let Sets { met, search, found, pending } = self;
        *search += 1;
        found.clear();
        pending.extend_from_slice(sets);
        let mut meet = |member: u32| {
            if std::mem::replace(&mut met[member as usize], *search) != *search {
                found.push(member);
            }
        };
        while let Some(set) = pending.pop() {
            match set {
                Set::Near { first, mut bits } => {
                    while bits != 0 {
                        meet(first + bits.trailing_zeros());
                        bits &= bits - 1;
                    }
                }
                Set::Far(union) if union.met.replace(*search) != *search => {
                    let content = union.content.borrow();
                    content.members.iter().for_each(|&member| meet(member));
                    pending.extend_from_slice(&content.parts);
                }
                Set::Far(_) => {}
            }
        }
        found
    }

    /// Stand-ins must be retired in the reverse of this order.
    pub fn stand_ins(&self) -> StandIns {
        StandIns { first: self.met.len(), sets: Vec::new() }
    }

    /// The number of members.
    pub fn count(&mut self, set: &Set) -> usize {
        self.members(std::slice::from_ref(set)).len()
    }

    /// The union of at least one set.
    pub fn union(&mut self, parts: &[Set]) -> Set {
        let largest = parts.iter().max_by_key(|part| part.least()).expect("there is a part");
        let least = largest.least();
        if parts.len() == 1 {
            return largest.clone();
        }
        if parts.len() * MEMBERS_PER_PART > least {
            let members = self.members(parts);
            return if members.len() == least { largest.clone() } else { Set::far(Content::of(members)) };
        }
        let mut depth = 0;
        for part in parts {
            let Set::Far(union) = part else { continue };
            // In place, so that all who share the part gain by it.
            if union.content.borrow().depth * MEMBERS_PER_PART > least {
                let content = Content::of(self.members(std::slice::from_ref(part)));
                union.content.replace(content).released();
            }
            depth = depth.max(union.content.borrow().depth);
        }
        let least = parts.iter().map(Set::least).fold(least, usize::max);
        let depth = depth + parts.len();
        Set::far(Content { members: Vec::new(), parts: parts.to_vec(), least, depth }.counted())
    }
}

/// New members that each stand for a large set, for a while.
pub(super) struct StandIns {
    first: usize,
    sets: Vec<Set>,
}

impl StandIns {
    pub fn hide(&mut self, sets: &mut Sets, set: &Set) -> Set {
        if set.least() <= 2 * MEMBERS_PER_PART {
            return set.clone();
        }
        self.sets.push(set.clone());
        sets.met.push(0);
        Set::of(sets.met.len() as u32 - 1)
    }

    /// The set with those that its members stand for.
    pub fn reveal(&self, sets: &mut Sets, set: &Set) -> Set {
        if self.sets.is_empty() {
            return set.clone();
        }
        let real = |&member: &u32| match (member as usize).checked_sub(self.first) {
            Some(number) => self.sets[number].clone(),
            None => Set::of(member),
        };
        let parts: Vec<Set> = sets.members(std::slice::from_ref(set)).iter().map(real).collect();
        sets.union(&parts)
    }

    /// Frees their numbers.
    pub fn retire(self, sets: &mut Sets) {
        sets.met.truncate(self.first);
    }
}
