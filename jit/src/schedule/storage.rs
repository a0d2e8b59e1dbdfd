//! Decides what passes between nests through memory. The rest is moved to its users or computed again.

use gradlift_trace::graph::{Binary, Elem, Unary};

use super::cluster::LONG_NEST;
use super::usage::Usage;
use crate::loops::Calc;
use crate::lower::flow::{Flow, Kind, Val};

/// Moves each value that its own nest has no use for to the first nest that has.
pub fn sink(flow: &Flow, usage: &Usage, group_of: &mut [u32]) {
    let nested: Vec<Val> = usage.live().filter(|&val| flow.is_nested(val) && !usage.floats(val)).collect();
    let mut sizes = hashbrown::HashMap::<u32, usize>::new();
    let mut anchored = vec![false; flow.len()];
    for &val in nested.iter().rev() {
        let group = group_of[val.index()];
        *sizes.entry(group).or_default() += 1;
        let serves = |&(user, _): &(Val, bool)| group_of[user.index()] == group && anchored[user.index()];
        let users = usage.users(val);
        anchored[val.index()] = users.is_empty() || usage.needs_memory(val) || users.iter().any(serves);
    }
    // Moving a value away from an operand that stays would store the operand instead.
    for &val in &nested {
        flow.operands(val, |arg, _| {
            let stays = anchored[arg.index()] && group_of[arg.index()] == group_of[val.index()];
            anchored[val.index()] |= stays || usage.is_claimed(arg);
        });
    }
    for &val in nested.iter().rev().filter(|val| !anchored[val.index()]) {
        let first = usage.users(val).iter().map(|(user, _)| group_of[user.index()]).min();
        let first = first.expect("a value with no users is anchored");
        let size = sizes.entry(first).or_default();
        if *size < LONG_NEST * 3 / 2 {
            *size += 1;
            group_of[val.index()] = first;
        }
    }
}

/// What computing a value again would take.
#[derive(Clone, Copy, Default)]
struct Cost {
    operations: u8,
    /// Arrays as large as the domain that are read.
    streams: u8,
}

const PROHIBITIVE: Cost = Cost { operations: u8::MAX, streams: u8::MAX };

impl Cost {
    fn is_cheaper_than_storing(self, elem: Elem) -> bool {
        match self.streams {
            0 => self.operations <= 6,
            1 => self.operations <= 3,
            // Packing and unpacking truth values takes several instructions.
            2 => self.operations <= 3 && elem == Elem::Bool,
            _ => false,
        }
    }
}

/// For each value that a nest evaluates, whether the nest stores it.
pub fn stored(flow: &Flow, usage: &Usage, group_of: &[u32]) -> Vec<bool> {
    let mut stored = vec![false; flow.len()];
    let mut costs = vec![Cost::default(); flow.len()];
    for val in usage.live().filter(|&val| flow.is_nested(val)) {
        let cost = match &flow[val].kind {
            Kind::Write { .. } => continue,
            Kind::Load(from) if usage.floats(val) => {
                let stream = !from.view.strides.contains(&0) && !flow.is_iota(from.view.source);
                costs[val.index()] = Cost { operations: 0, streams: stream.into() };
                continue;
            }
            Kind::Calc(Calc::Unary(Unary::Sqrt) | Calc::Binary(Binary::Div) | Calc::Math(_), _) => {
                PROHIBITIVE
            }
            Kind::Calc(calc, args) if !calc.can_fail() => {
                let distinct = args.iter().enumerate().filter(|&(k, arg)| !args[..k].contains(arg));
                distinct.map(|(_, arg)| costs[arg.index()]).fold(
                    Cost { operations: 1, streams: 0 },
                    |a, b| Cost {
                        operations: a.operations.saturating_add(b.operations),
                        streams: a.streams.saturating_add(b.streams),
                    },
                )
            }
            _ => PROHIBITIVE,
        };
        let leaves = usage.users(val).iter().any(|(user, _)| group_of[user.index()] != group_of[val.index()]);
        stored[val.index()] =
            usage.needs_memory(val) || leaves && !cost.is_cheaper_than_storing(flow[val].elem);
        costs[val.index()] = match stored[val.index()] {
            true if usage.is_claimed(val) => PROHIBITIVE,
            true => Cost { operations: 0, streams: 1 },
            false => cost,
        };
    }
    stored
}
