//! Orders a flow and gathers its elementwise values into nests.
//!
//! It is list scheduling that does small things first. A nest takes every ready value of its domain, and those
//! that they make ready. So a large domain waits until all that could feed it is done, and its one nest then
//! holds the value, the gradient and their reductions together. Scalar calls wait likewise, so that
//! independent ones run as one array call.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use crate::Target;
use crate::lower::flow::{Domain, Flow, Kind, Val};

use super::usage::Usage;

/// The values of a nest whose loop the processor keeps decoded. A longer one ends where little passes on to the next.
pub const LONG_NEST: usize = 600;
/// How many of its values a nest must have for each that it passes on, to end early.
const PER_PASSED: usize = 40;
/// The arrays of more would not stay in the first-level cache.
const MOST_PASSED: usize = 32;

/// The group of a value that is not needed.
pub const UNSCHEDULED: u32 = u32::MAX;

/// Values with the positions in the flow at which they are due.
type Ready = BinaryHeap<Reverse<(Val, Val)>>;

/// Nests that only fill memory that others are waiting to change come first. Then the smallest.
type NestRank = (bool, usize, Domain);

struct Scheduler<'a> {
    flow: &'a Flow,
    usage: &'a Usage,
    group_of: Vec<u32>,
    groups: u32,
    /// For each value, how many of its operands are not available yet.
    missing: Vec<u32>,
    /// For each claimed value, how many readers have yet to run.
    readers: Vec<u32>,
    /// For each member of the open nest, how many readers of the same point have yet to join.
    unread: Vec<u32>,
    most_members: usize,
    /// Scalars, and values that cost nothing.
    light: Ready,
    calls: Vec<Val>,
    maps: Vec<Val>,
    /// Products, factorisations, loops and branches.
    opaque: Ready,
    nests: BTreeMap<NestRank, Ready>,
    /// Claims that could run, but would have to copy, because their value still has readers.
    parked: BTreeSet<Val>,
}

/// For each value, the number of its group. Groups run in the order of their numbers.
pub fn cluster(flow: &Flow, usage: &Usage, target: Target) -> Vec<u32> {
    let mut scheduler = Scheduler {
        flow,
        usage,
        group_of: vec![UNSCHEDULED; flow.len()],
        groups: 0,
        missing: vec![0; flow.len()],
        readers: vec![0; flow.len()],
        unread: vec![0; flow.len()],
        most_members: target.longest_nest(),
        light: Ready::new(),
        calls: Vec::new(),
        maps: Vec::new(),
        opaque: Ready::new(),
        nests: BTreeMap::new(),
        parked: BTreeSet::new(),
    };
    for val in usage.live() {
        let claims = matches!(flow[val].kind, Kind::Claim(_));
        flow.operands(val, |arg, _| {
            scheduler.missing[val.index()] += 1;
            scheduler.readers[arg.index()] += u32::from(!claims && usage.is_claimed(arg));
        });
        if scheduler.missing[val.index()] == 0 {
            scheduler.enqueue(val);
        }
    }
    while scheduler.next_group() {
        scheduler.groups += 1;
    }
    scheduler.group_of
}

impl Scheduler<'_> {
    /// A value is written as soon as it is there, and does not wait in a register for the rest of its array.
    fn due(&self, val: Val) -> Val {
        match self.flow[val].kind {
            Kind::Write { value, .. } if matches!(self.flow[value].kind, Kind::Calc(..)) => value,
            Kind::Alloc(_) => Val(0),
            _ => val,
        }
    }

    fn enqueue(&mut self, val: Val) {
        let (flow, entry) = (self.flow, Reverse((self.due(val), val)));
        match flow[val].kind {
            Kind::Claim(source) if self.readers[source.index()] > 0 => drop(self.parked.insert(val)),
            Kind::Call(..) => self.calls.push(val),
            Kind::Map(..) => self.maps.push(val),
            Kind::Product(..) | Kind::Linalg(..) | Kind::CumSum(..) | Kind::Control(_) => {
                self.opaque.push(entry)
            }
            ref kind if flow.is_nested(val) && !self.usage.floats(val) => {
                let fills = matches!(*kind, Kind::Write { value, .. } if flow.is_scalar(value))
                    && self.usage.users(val).iter().any(|&(whole, _)| self.usage.is_claimed(whole));
                self.nests.entry((!fills, flow.count(val), flow[val].domain)).or_default().push(entry);
            }
            _ => self.light.push(entry),
        }
    }

    fn next_group(&mut self) -> bool {
        if let Some(Reverse((_, val))) = self.light.pop() {
            self.run_together(&[val]);
        } else if !self.calls.is_empty() || !self.maps.is_empty() {
            let batch = std::mem::take(if self.calls.is_empty() { &mut self.maps } else { &mut self.calls });
            self.run_together(&batch);
        } else if let Some(Reverse((_, val))) = self.opaque.pop() {
            self.run_together(&[val]);
        } else if let Some(&rank) = self.nests.keys().next() {
            self.run_nest(rank);
        } else if let Some(val) = self.parked.pop_first() {
            self.run_together(&[val]);
        } else {
            return false;
        }
        true
    }

    fn run_together(&mut self, vals: &[Val]) {
        for &val in vals {
            self.group_of[val.index()] = self.groups;
            self.release(val, |_| true);
            self.finish_reading(val);
        }
    }

    fn run_nest(&mut self, rank: NestRank) {
        let (mut members, mut passed) = (Vec::new(), 0);
        while members.len() < self.most_members
            && (members.len() < LONG_NEST.max(PER_PASSED * passed) || passed > MOST_PASSED)
            && let Some(Reverse((_, val))) = self.nests.get_mut(&rank).and_then(Ready::pop)
        {
            self.group_of[val.index()] = self.groups;
            self.release(val, |pointwise| pointwise);
            passed = self.count_passed(val, passed);
            members.push(val);
        }
        if self.nests[&rank].is_empty() {
            self.nests.remove(&rank);
        }
        for val in members {
            self.release(val, |pointwise| !pointwise);
            self.finish_reading(val);
        }
    }

    /// How many members of the open nest have readers still to come, once `val` has joined it.
    fn count_passed(&mut self, val: Val, mut passed: usize) -> usize {
        self.flow.operands(val, |arg, pointwise| {
            if pointwise && self.group_of[arg.index()] == self.groups {
                self.unread[arg.index()] -= 1;
                passed -= usize::from(self.unread[arg.index()] == 0);
            }
        });
        let readers = self.usage.users(val).iter().filter(|(_, pointwise)| *pointwise).count();
        self.unread[val.index()] = readers as u32;
        passed + usize::from(readers > 0)
    }

    /// Makes `val` available to those of its users that `chosen` accepts.
    fn release(&mut self, val: Val, chosen: impl Fn(bool) -> bool) {
        for &(user, _) in self.usage.users(val).iter().filter(|(_, pointwise)| chosen(*pointwise)) {
            self.missing[user.index()] -= 1;
            if self.missing[user.index()] == 0 {
                self.enqueue(user);
            }
        }
    }

    /// Wakes the claims that were waiting for `reader`.
    fn finish_reading(&mut self, reader: Val) {
        if matches!(self.flow[reader].kind, Kind::Claim(_)) {
            return;
        }
        self.flow.operands(reader, |arg, _| {
            if self.usage.is_claimed(arg) {
                self.readers[arg.index()] -= 1;
                if self.readers[arg.index()] == 0 {
                    let woken = self.usage.users(arg).iter().filter(|(user, _)| self.parked.remove(user));
                    self.light.extend(woken.map(|&(user, _)| Reverse((user, user))));
                }
            }
        });
    }
}
