//! Which values of a region are needed, and by what.

use crate::lower::Region;
use crate::lower::flow::{Kind, Val};

#[derive(Clone, Copy, Default)]
struct Facts {
    live: bool,
    claimed: bool,
    floats: bool,
    result: bool,
}

pub struct Usage {
    facts: Vec<Facts>,
    /// Where each value's users start in `users`.
    starts: Vec<u32>,
    users: Vec<(Val, bool)>,
}

impl Usage {
    pub fn new(region: &Region) -> Usage {
        let flow = &region.flow;
        let mut facts = vec![Facts::default(); flow.len()];
        region.effects.iter().for_each(|val| facts[val.index()].live = true);
        for (val, _) in &region.results {
            facts[val.index()] = Facts { live: true, result: true, ..Facts::default() };
        }
        let mut starts = vec![0; flow.len() + 1];
        for val in flow.vals().rev() {
            if facts[val.index()].live {
                flow.operands(val, |arg, _| {
                    facts[arg.index()].live = true;
                    facts[arg.index()].claimed |= matches!(flow[val].kind, Kind::Claim(_));
                    starts[arg.index()] += 1;
                });
            }
        }
        (1..starts.len()).for_each(|next| starts[next] += starts[next - 1]);
        let mut users = vec![(Val(0), false); starts[flow.len()] as usize];
        for val in flow.vals() {
            if !facts[val.index()].live {
                continue;
            }
            flow.operands(val, |arg, pointwise| {
                starts[arg.index()] -= 1;
                users[starts[arg.index()] as usize] = (val, pointwise);
            });
            if let Kind::Load(from) = &flow[val].kind {
                // A floating shift would let a chain of loads be followed to any depth.
                let anchored = from.view.shift.is_some_and(|shift| facts[shift.index()].floats);
                facts[val.index()].floats =
                    from.index.is_none() && !anchored && !facts[from.view.source.index()].claimed;
            }
        }
        Usage { facts, starts, users }
    }

    pub fn live(&self) -> impl DoubleEndedIterator<Item = Val> {
        (0..self.facts.len() as u32).map(Val).filter(|val| self.facts[val.index()].live)
    }

    /// The live users of a value, each with whether it reads only the same point.
    pub fn users(&self, val: Val) -> &[(Val, bool)] {
        &self.users[self.starts[val.index()] as usize..self.starts[val.index() + 1] as usize]
    }

    /// Whether something may change the value's memory after its readers are done.
    pub fn is_claimed(&self, val: Val) -> bool {
        self.facts[val.index()].claimed
    }

    /// Whether the value is a plain load of memory that does not change. Each user does that load itself.
    pub fn floats(&self, val: Val) -> bool {
        self.facts[val.index()].floats
    }

    pub fn is_result(&self, val: Val) -> bool {
        self.facts[val.index()].result
    }

    /// Whether the value must be in memory, wherever its users run.
    pub fn needs_memory(&self, val: Val) -> bool {
        self.is_result(val) || self.users(val).iter().any(|(_, pointwise)| !pointwise)
    }
}
