//! Masks that come from a branch.
//!
//! A select's mask ends at a contraction or a loop, where keeping it would slow every `relu` layer. A branch's
//! must last through everything, and only such masks pay for lasting. Within one derivative a [`Masked`] carries
//! that property. It passes from one transform to the next as a [mark](Builder::choice) on the condition of a
//! select: of one that `vmap` makes of a branch, or one that applies such a mask.

use super::masked::{Masked, any};
use crate::graph::{Axes, Binary, Builder, Elem, Graph, Id, Op, Reduction, Unary};

impl Masked {
    /// The mask, if the choice of a branch went into it.
    pub fn choice(self) -> Option<Id> {
        self.mask.filter(|_| self.chosen)
    }

    /// For the mask of a [choice](Masked::choice), whether it holds anywhere along `axis`, which keeps extent 1.
    pub fn chosen_along(self, b: &mut Builder, axis: usize) -> Option<Id> {
        self.choice().map(|mask| b.reduce(Reduction::Max, mask, Axes(1 << axis)))
    }

    /// The other `factor` of a product with this matrix, with zeros where it meets a line that a branch left
    /// out. The lines run along `axis`, which is one of the last two.
    pub fn partner(self, b: &mut Builder, factor: Id, axis: usize) -> Id {
        let rows = b.shape(factor).len() - 2;
        // If the lines stand or fall together, the product keeps the mask.
        let uneven = !self.is_even_along(b, if axis == rows { rows + 1 } else { rows });
        let Some(lines) = uneven.then(|| self.chosen_along(b, axis)).flatten() else { return factor };
        let (lines, ty) = (b.transpose(lines), b.ty(factor).clone());
        let lines = b.choice(lines);
        let (met, zeros) = (b.broadcast(lines, &ty.shape), b.fill(ty, 0.0));
        b.select(met, factor, zeros)
    }
}

/// Whether any of the `terms` is present anywhere, as a `bool` of rank 0, if branches chose them all.
pub(super) fn any_chosen(b: &mut Builder, terms: impl Iterator<Item = Masked>) -> Option<Id> {
    let masks: Vec<Id> = terms.map(Masked::choice).collect::<Option<_>>()?;
    let flags: Vec<Id> = masks.into_iter().map(|mask| any(b, mask)).collect();
    flags.into_iter().reduce(|ours, theirs| b.binary(Binary::Or, ours, theirs))
}

/// Whether a graph has a branch, or a select that stands for one.
pub(super) fn has_branch(graph: &Graph) -> bool {
    graph.ids().any(|id| match &graph.node(id).op {
        Op::Cond(_) => true,
        Op::StopGradient => graph.ty(id).elem == Elem::Bool,
        op => op.bodies().any(has_branch),
    })
}

impl Builder {
    /// Marks a `bool` as the choice of a branch, for a select to take as its condition.
    ///
    /// The mark is a [`Op::StopGradient`], which means nothing else for that type, is copied by every transform,
    /// is never saved in place of its operand, and is gone before code is generated.
    pub(crate) fn choice(&mut self, taken: Id) -> Id {
        if self.is_choice(taken) {
            return taken;
        }
        let marked = self.stop_gradient(self.operand_of(&Op::Broadcast, taken).unwrap_or(taken));
        self.broadcast(marked, &self.ty(taken).shape.clone())
    }

    /// Whether the condition of a select has that mark. Transforms put nothing but these ops between the two.
    pub(super) fn is_choice(&self, mut condition: Id) -> bool {
        while let Op::Unary(Unary::Not) | Op::Reshape | Op::Permute(_) | Op::Broadcast =
            self.node(condition).op
        {
            condition = self.node(condition).args[0];
        }
        self.node(condition).op == Op::StopGradient
    }
}
