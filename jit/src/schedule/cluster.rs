//! Orders a flow and gathers its elementwise values into nests.
//!
//! It is list scheduling that does small things first. A nest takes every ready value of its domain, and those
//! that they make ready. So a large domain waits until all that could feed it is done, and its one nest then
//! holds the value, the gradient and their reductions together. Scalar calls wait likewise, so that
//! independent ones run as one array call.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use crate::lower::flow::{Domain, Flow, Kind, Val};

use super::usage::Usage;

/// The most values in one nest, beyond which register allocation costs more than fusion gains.
pub const NEST_LIMIT: usize = 600;

/// The group of a value that is not needed.
pub const UNSCHEDULED: u32 = u32::MAX;

type Ready = BinaryHeap<Reverse<Val>>;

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
pub fn cluster(flow: &Flow, usage: &Usage) -> Vec<u32> {
    let mut scheduler = Scheduler {
        flow,
        usage,
        group_of: vec![UNSCHEDULED; flow.len()],
        groups: 0,
        missing: vec![0; flow.len()],
        readers: vec![0; flow.len()],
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
    fn enqueue(&mut self, val: Val) {
        let flow = self.flow;
        match flow[val].kind {
            Kind::Claim(source) if self.readers[source.index()] > 0 => drop(self.parked.insert(val)),
            Kind::Call(..) => self.calls.push(val),
            Kind::Map(..) => self.maps.push(val),
            Kind::Product(..) | Kind::Linalg(..) | Kind::CumSum(..) | Kind::Control(_) => {
                self.opaque.push(Reverse(val))
            }
            ref kind if flow.is_nested(val) && !self.usage.floats(val) => {
                let fills = matches!(*kind, Kind::Write { value, .. } if flow.is_scalar(value))
                    && self.usage.users(val).iter().any(|&(whole, _)| self.usage.is_claimed(whole));
                self.nests.entry((!fills, flow.count(val), flow[val].domain)).or_default().push(Reverse(val));
            }
            _ => self.light.push(Reverse(val)),
        }
    }

    fn next_group(&mut self) -> bool {
        if let Some(Reverse(val)) = self.light.pop() {
            self.run_together(&[val]);
        } else if !self.calls.is_empty() || !self.maps.is_empty() {
            let batch = std::mem::take(if self.calls.is_empty() { &mut self.maps } else { &mut self.calls });
            self.run_together(&batch);
        } else if let Some(Reverse(val)) = self.opaque.pop() {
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
        let mut members = Vec::new();
        while members.len() < NEST_LIMIT
            && let Some(Reverse(val)) = self.nests.get_mut(&rank).and_then(Ready::pop)
        {
            self.group_of[val.index()] = self.groups;
            self.release(val, |pointwise| pointwise);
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
                    self.light.extend(woken.map(|&(user, _)| Reverse(user)));
                }
            }
        });
    }
}
