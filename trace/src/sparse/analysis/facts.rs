//! A [`Fact`] for each element of a tensor, kept so that a loop's step costs what it touches.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use gradlift_runtime::headroom;
use hashbrown::HashMap;

use super::fact::{Fact, Mixture};
use super::sets::{Set, Sets};
use crate::graph::Elem;

/// So few elements are copied sooner than kept track of.
pub(super) const FEW: usize = 64;

/// The elements in row-major order.
#[derive(Clone)]
pub(super) struct Facts {
    len: usize,
    base: Base,
    /// What was written while the base was shared, as it is by the two sides of a branch.
    patches: Option<Rc<HashMap<usize, Fact>>>,
}

#[derive(Clone)]
enum Base {
    Uniform(Fact),
    Stored(Rc<Store>),
}

#[derive(Default)]
struct Store {
    facts: Vec<Fact>,
    /// So many of the last facts repeat to the end, as in the stack of a loop whose later steps are alike.
    period: usize,
    /// Its [`Identity`], or 0 if nobody has asked for one since it changed.
    version: Cell<u64>,
    /// The answers of [`Facts::any_of`].
    mixtures: RefCell<HashMap<[usize; 3], Fact>>,
}

/// Equal for tensors that are known to be equal, without holding on to their elements.
pub(super) enum Identity {
    Uniform(Fact),
    Version(u64),
}

impl PartialEq for Identity {
    fn eq(&self, other: &Identity) -> bool {
        match (self, other) {
            (Identity::Uniform(ours), Identity::Uniform(theirs)) => ours.is(theirs),
            (Identity::Version(ours), Identity::Version(theirs)) => ours == theirs,
            _ => false,
        }
    }
}

/// An empty list with room for `len` facts.
pub(super) fn room(len: usize) -> Vec<Fact> {
    headroom::ensure(len.saturating_mul(2 * size_of::<Fact>()));
    Vec::with_capacity(len)
}

impl From<Vec<Fact>> for Facts {
    fn from(facts: Vec<Fact>) -> Facts {
        Facts::repeating(facts.len(), facts, 0)
    }
}

impl Facts {
    pub fn uniform(len: usize, fact: Fact) -> Facts {
        Facts { len, base: Base::Uniform(fact), patches: None }
    }

    /// The first `len` of `facts`.
    pub fn collect(len: usize, mut facts: impl Iterator<Item = Fact>) -> Facts {
        if len == 1 {
            return Facts::uniform(1, facts.next().expect("there are enough"));
        }
        let mut all = room(len);
        all.extend(facts.take(len));
        all.into()
    }

    /// `facts`, and then the last `period` of them over and over.
    pub fn repeating(len: usize, facts: Vec<Fact>, period: usize) -> Facts {
        if facts.iter().all(|fact| fact.is(&facts[0])) {
            return Facts::uniform(len, facts.into_iter().next().unwrap_or(Fact::Unknown));
        }
        Facts { len, base: Base::Stored(Rc::new(Store { facts, period, ..Store::default() })), patches: None }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// What holds of every element, if nothing more is kept.
    pub fn only(&self) -> Option<&Fact> {
        match (&self.base, &self.patches) {
            (Base::Uniform(fact), None) => Some(fact),
            _ => None,
        }
    }

    pub fn at(&self, position: usize) -> &Fact {
        if let Some(patches) = &self.patches
            && let Some(fact) = patches.get(&position)
        {
            return fact;
        }
        match &self.base {
            Base::Uniform(fact) => fact,
            Base::Stored(store) if position < store.facts.len() => &store.facts[position],
            Base::Stored(store) => {
                let Store { facts, period, .. } = &**store;
                &facts[facts.len() - period + (position - facts.len()) % period]
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Fact> {
        (0..self.len).map(|position| self.at(position))
    }

    /// Whether a tangent bears on any element.
    pub fn is_linear(&self) -> bool {
        self.only().map_or_else(|| self.iter().any(Fact::is_linear), Fact::is_linear)
    }

    pub fn set(&mut self, position: usize, fact: Fact) {
        if self.len == 1 {
            return *self = Facts::uniform(1, fact);
        }
        if self.at(position).is(&fact) {
            return;
        }
        if self.is_own() || self.len <= FEW || self.patch_count() > self.len / 16 {
            self.own()[position] = fact;
        } else {
            Rc::make_mut(self.patches.get_or_insert_default()).insert(position, fact);
        }
    }

    pub fn replace_sets(&mut self, mut new: impl FnMut(&Set) -> Set) {
        for position in 0..self.len {
            if let Fact::Linear(set) = self.at(position) {
                self.set(position, Fact::Linear(new(set)));
            }
        }
    }

    /// Between two steps of a loop, so that patches do not pile up.
    pub fn tidy(&mut self) {
        if self.patches.is_some() && (self.is_own() || self.patch_count() > FEW) {
            self.own();
        }
    }

    fn patch_count(&self) -> usize {
        self.patches.as_ref().map_or(0, |patches| patches.len())
    }

    fn is_own(&self) -> bool {
        matches!(&self.base, Base::Stored(store) if Rc::strong_count(store) == 1 && store.facts.len() == self.len)
    }

    /// All the elements, to be changed in place.
    fn own(&mut self) -> &mut [Fact] {
        if !self.is_own() {
            let mut facts = room(self.len);
            facts.extend(self.iter().cloned());
            (self.base, self.patches) = (Base::Stored(Rc::new(Store { facts, ..Store::default() })), None);
        }
        let Base::Stored(store) = &mut self.base else { unreachable!("it was just stored") };
        let store = Rc::get_mut(store).expect("nothing else holds it");
        if let Some(patches) = self.patches.take() {
            patches.iter().for_each(|(&position, fact)| store.facts[position] = fact.clone());
        }
        store.version.set(0);
        if !store.mixtures.get_mut().is_empty() {
            store.mixtures.take();
        }
        &mut store.facts
    }

    /// `versions` counts those that have been given out.
    pub fn identity(&self, versions: &mut u64) -> Option<Identity> {
        self.patches.is_none().then(|| match &self.base {
            Base::Uniform(fact) => Identity::Uniform(fact.clone()),
            Base::Stored(store) => {
                if store.version.get() == 0 {
                    *versions += 1;
                    store.version.set(*versions);
                }
                Identity::Version(store.version.get())
            }
        })
    }

    /// What holds of one of `count` elements, `step` apart from `first` on, whichever it is.
    pub fn any_of(&self, sets: &mut Sets, elem: Elem, place @ [first, count, step]: [usize; 3]) -> Fact {
        let mut mixed = |count: usize| {
            let mut mixture = Mixture::new(elem);
            (0..count).for_each(|k| mixture.add(self.at(first + k * step)));
            mixture.finish(sets)
        };
        match (&self.base, &self.patches) {
            (Base::Uniform(fact), None) => fact.clone(),
            (Base::Stored(store), None) => {
                let distinct = store.facts.len().saturating_sub(first).div_ceil(step) + store.period;
                store.mixtures.borrow_mut().entry(place).or_insert_with(|| mixed(count.min(distinct))).clone()
            }
            (_, Some(_)) => mixed(count),
        }
    }

    /// The positions outside which the two are known to be equal.
    pub fn differences(&self, other: &Facts) -> Vec<usize> {
        let alike = match (&self.base, &other.base) {
            (Base::Uniform(ours), Base::Uniform(theirs)) => ours.is(theirs),
            (Base::Stored(ours), Base::Stored(theirs)) => Rc::ptr_eq(ours, theirs),
            _ => false,
        };
        let differs = |position: &usize| !self.at(*position).is(other.at(*position));
        if alike {
            let patched = self.patches.iter().chain(&other.patches).flat_map(|patches| patches.keys());
            return patched.copied().filter(differs).collect();
        }
        headroom::ensure(self.len.saturating_mul(2 * size_of::<usize>()));
        (0..self.len).filter(differs).collect()
    }

    /// What holds of one of the two tensors, whichever it is.
    pub fn or(mut self, other: &Facts, sets: &mut Sets, elem: Elem) -> Facts {
        if let Some((ours, theirs)) = self.only().zip(other.only()) {
            return Facts::uniform(self.len, sets.either(elem, ours, theirs));
        }
        for position in self.differences(other) {
            self.set(position, sets.either(elem, self.at(position), other.at(position)));
        }
        self
    }
}
