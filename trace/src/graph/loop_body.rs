//! Builds a loop whose carries and stacks are found as its body is built.

use std::ops::{Deref, DerefMut};

use hashbrown::HashMap;

use super::{Body, Builder, Elem, Id, Type};

/// The [`Body`] of a loop. A carry is named by its node in the body, and a stack by its row.
pub(crate) struct LoopBody {
    body: Body,
    /// The number of the step.
    pub step: Id,
    /// Each carry, and its first value in the builder around the loop.
    carries: Vec<(Id, Id)>,
    nexts: HashMap<Id, Id>,
    rows: Vec<Id>,
}

/// The nodes that read a finished loop.
pub(crate) struct LoopResults {
    lasts: HashMap<Id, Id>,
    stacks: HashMap<Id, Id>,
    /// The number of steps taken.
    pub steps: Id,
}

impl LoopBody {
    pub fn new(outer: &Builder) -> LoopBody {
        let mut body = Body::new(outer);
        let step = body.parameter(&Type::scalar(Elem::I64));
        LoopBody { body, step, carries: Vec::new(), nexts: HashMap::new(), rows: Vec::new() }
    }

    /// Declares a carry that starts as the node `first` of `outer`. If it is given no
    /// [next](LoopBody::set_next) value it stays as it is, and is left out unless something reads it.
    pub fn carry(&mut self, outer: &Builder, first: Id) -> Id {
        let carry = self.body.parameter(outer.ty(first));
        self.carries.push((carry, first));
        carry
    }

    pub fn set_next(&mut self, carry: Id, next: Id) {
        self.nexts.insert(carry, next);
    }

    /// Asks for the stack of the values of `row`.
    pub fn stack(&mut self, row: Id) {
        self.rows.push(row);
    }

    /// The next values and the rows so far, in no order.
    pub fn outputs(&self) -> Vec<Id> {
        self.nexts.values().chain(&self.rows).copied().collect()
    }

    /// Adds the loop to `outer`. See [`Loop`](super::Loop) for the arguments.
    pub fn finish(self, outer: &mut Builder, trips: Id, capacity: usize, guarded: bool) -> LoopResults {
        let read = self.graph().needed_by(&self.outputs());
        let LoopBody { mut body, carries, mut nexts, rows, .. } = self;
        for &(carry, _) in carries.iter().filter(|(carry, _)| read[carry.index()]) {
            nexts.entry(carry).or_insert(carry);
        }
        let (carries, unused): (Vec<_>, Vec<_>) =
            carries.into_iter().partition(|(carry, _)| nexts.contains_key(carry));
        unused.iter().for_each(|&(carry, _)| body.retract(carry));
        let (carries, init): (Vec<Id>, Vec<Id>) = carries.into_iter().unzip();
        let outputs: Vec<Id> = carries.iter().map(|carry| nexts[carry]).chain(rows.iter().copied()).collect();
        let results = outer.looped(trips, &init, body.close(&outputs), capacity, guarded);
        LoopResults {
            stacks: rows.into_iter().zip(results[init.len()..].iter().copied()).collect(),
            steps: results[outputs.len()],
            lasts: carries.into_iter().zip(results).collect(),
        }
    }
}

impl LoopResults {
    /// The value of a carry after the last step.
    pub fn last(&self, carry: Id) -> Id {
        self.lasts[&carry]
    }

    pub fn stack(&self, row: Id) -> Id {
        self.stacks[&row]
    }
}

impl Deref for LoopBody {
    type Target = Body;

    fn deref(&self) -> &Body {
        &self.body
    }
}

impl DerefMut for LoopBody {
    fn deref_mut(&mut self) -> &mut Body {
        &mut self.body
    }
}
