//! Masks that come from a branch.
//!
//! A select's mask ends at a contraction or a loop, where keeping it would slow every `relu` layer. A branch's
//! must last through everything, also once `vmap` has made a select of it. So the choice of a branch is marked
//! ([`Builder::choice`]), and only masks that are made from such a choice pay for lasting.

use super::masked::{Masked, any};
use crate::graph::{Axes, Binary, Builder, Elem, Graph, Id, Op, Reduction, Type};

/// The most nodes of a mask that are searched for a choice.
const MAX_SEARCH: usize = 32;

/// The most elements of a carry that is as cheap to go over at each step as a few scalars.
const SMALL: usize = 64;

/// Whether the choice of a branch went into `mask`.
pub(super) fn is_chosen(b: &Builder, mask: Id) -> bool {
    let mut pending = vec![mask];
    for _ in 0..MAX_SEARCH {
        let Some(node) = pending.pop().map(|id| b.node(id)) else { break };
        if node.op == Op::StopGradient {
            return true;
        }
        pending.extend(node.args.iter().filter(|&&arg| b.elem(arg) == Elem::Bool));
    }
    false
}

impl Masked {
    /// A tangent with the mask that a loop or branch gave beside it.
    pub fn carried(b: &mut Builder, value: Id, mask: Option<Id>) -> Masked {
        Masked::clean(value, mask.map(|mask| b.choice(mask)))
    }

    /// The mask, if the choice of a branch went into it.
    pub fn chosen(self, b: &Builder) -> Option<Id> {
        self.mask.filter(|&mask| is_chosen(b, mask))
    }

    /// For a [chosen](Masked::chosen) mask, whether it holds anywhere along `axis`, which keeps extent 1.
    pub fn chosen_along(self, b: &mut Builder, axis: usize) -> Option<Id> {
        let mask = self.chosen(b)?;
        let anywhere = b.reduce(Reduction::Max, mask, Axes(1 << axis));
        Some(b.choice(anywhere))
    }

    /// The other `factor` of a product with this matrix, with zeros where it meets a line that a branch left
    /// out. The lines run along `axis`.
    pub fn partner(self, b: &mut Builder, factor: Id, axis: usize) -> Id {
        let uneven = self.switch(b).is_none();
        let Some(lines) = uneven.then(|| self.chosen_along(b, axis)).flatten() else { return factor };
        let (lines, ty) = (b.transpose(lines), b.ty(factor).clone());
        let (met, zeros) = (b.broadcast(lines, &ty.shape), b.fill(ty, 0.0));
        b.select(met, factor, zeros)
    }
}

/// Whether any of the `terms` is present anywhere, as a `bool` of rank 0, if all have chosen masks.
pub(super) fn any_chosen(b: &mut Builder, terms: impl Iterator<Item = Masked>) -> Option<Id> {
    let masks: Vec<Id> = terms.map(|term| term.chosen(b)).collect::<Option<_>>()?;
    let flags: Vec<Id> = masks.into_iter().map(|mask| any(b, mask)).collect();
    let anywhere = flags.into_iter().reduce(|ours, theirs| b.binary(Binary::Or, ours, theirs))?;
    Some(b.choice(anywhere))
}

/// Whether a carry of this type can have its mask beside it. Applying that goes over all of the carry at each
/// step, which a `body` that writes only a part of it must not do.
pub(super) fn can_carry_mask(body: &Graph, ty: &Type) -> bool {
    ty.count() <= SMALL || !contains(body, |op| matches!(op, Op::Scatter(..) | Op::Update(..)))
}

pub(super) fn has_branch(body: &Graph) -> bool {
    contains(body, |op| matches!(op, Op::Cond(_)))
}

fn contains(body: &Graph, wanted: fn(&Op) -> bool) -> bool {
    let holds = |op: &Op| wanted(op) || op.bodies().any(|inner| contains(inner, wanted));
    body.ids().any(|id| holds(&body.node(id).op))
}

impl Builder {
    /// Marks a `bool` as the choice of a branch. The mark is a [`Op::StopGradient`], which means nothing else
    /// for that type, is copied by every transform and is gone before code is generated.
    pub(crate) fn choice(&mut self, taken: Id) -> Id {
        self.stop_gradient(taken)
    }
}
