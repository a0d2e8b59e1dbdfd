//! How a tangent and its mask pass out of a body, and from one step of a loop to the next.

use super::choice::has_branch;
use super::masked::{Masked, switch};
use crate::graph::{Builder, Elem, Graph, Id, LoopBody, Op, Scalar, Shape, Type};

/// The most elements of a carry that is as cheap to go over at each step as a few scalars.
const SMALL: usize = 64;

/// How much of a mask is kept, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    Nothing,
    /// One truth value for the whole tensor.
    Flag,
    Elements,
}

impl Detail {
    /// The least that loses nothing.
    pub fn of(b: &mut Builder, tangent: Option<Masked>) -> Detail {
        match tangent.map(|tangent| tangent.mask) {
            Some(None) => Detail::Nothing,
            Some(Some(mask)) if switch(b, mask).is_none() => Detail::Elements,
            _ => Detail::Flag,
        }
    }
}

/// A tangent as plain nodes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Passage {
    /// It has zeros where the tangent is absent.
    pub value: Id,
    /// It has the first axes of `value`: none for a flag, or one for a stack of flags.
    pub mask: Option<Id>,
}

impl Passage {
    pub fn pack(b: &mut Builder, tangent: Option<Masked>, ty: &Type, detail: Detail) -> Passage {
        let mask = match detail {
            Detail::Nothing => None,
            Detail::Flag => {
                let own = tangent.and_then(|tangent| tangent.switch(b));
                Some(own.unwrap_or_else(|| b.constant(Scalar::Bool(tangent.is_some()), &[])))
            }
            Detail::Elements => Some(Masked::support(b, tangent, &ty.shape)),
        };
        Passage { value: Masked::or_zero(b, tangent, ty), mask }
    }

    pub fn unpack(self, b: &mut Builder, chosen: bool) -> Masked {
        let shape = b.ty(self.value).shape.clone();
        let mask = self.mask.map(|mask| {
            let mut padded = Shape::from(b.shape(mask));
            padded.resize(shape.len(), 1);
            let mask = b.reshape(mask, &padded);
            b.broadcast(mask, &shape)
        });
        Masked { value: self.value, mask, clean: true, chosen }
    }

    pub fn nodes(self) -> impl Iterator<Item = Id> {
        std::iter::once(self.value).chain(self.mask)
    }

    pub fn map(self, mut f: impl FnMut(Id) -> Id) -> Passage {
        Passage { value: f(self.value), mask: self.mask.map(f) }
    }

    /// Gives this carry its next value, in the same detail.
    pub fn set_next(self, body: &mut LoopBody, next: Option<Masked>) {
        let detail = match self.mask {
            None => Detail::Nothing,
            Some(mask) if body.shape(mask).is_empty() => Detail::Flag,
            Some(_) => Detail::Elements,
        };
        let ty = body.ty(self.value).clone();
        let next = Passage::pack(body, next, &ty, detail);
        self.nodes().zip(next.nodes()).for_each(|(carry, next)| body.set_next(carry, next));
    }

    /// A row whose stack, with all of its mask, a loop is to give.
    pub fn stacked(body: &mut LoopBody, row: Masked) -> Passage {
        let (ty, detail) = (body.ty(row.value).clone(), Detail::of(body, Some(row)));
        let passage = Passage::pack(body, Some(row), &ty, detail);
        passage.nodes().for_each(|row| body.stack(row));
        passage
    }
}

/// What a loop keeps of the masks of its carries' tangents.
///
/// That is as little as will do. The body is built on a hopeful guess, and again if it shows a need for more.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Lasting {
    /// What branches call for.
    chosen: Detail,
    /// Whether the mask of a large carry that is only touched in parts is kept, to be changed in place.
    in_place: bool,
}

impl Lasting {
    /// The guess for a loop with this body, whose carries start with these tangents, and which takes `others` too.
    pub fn guess(
        b: &mut Builder,
        body: &Graph,
        firsts: &[Option<Masked>],
        others: impl Iterator<Item = Masked>,
    ) -> Lasting {
        let all_last = b.masks_last;
        let is_chosen = |tangent: Masked| lasts(tangent, all_last);
        let branches =
            all_last || firsts.iter().flatten().copied().chain(others).any(is_chosen) || has_branch(body);
        // A carry that starts absent stays so for as long as a branch leaves it out.
        let kept = firsts.iter().filter(|first| branches && first.is_none_or(is_chosen));
        let chosen = kept.map(|&first| Detail::of(b, first)).max();
        Lasting { chosen: chosen.unwrap_or(Detail::Nothing), in_place: false }
    }

    pub fn is_chosen(self) -> bool {
        self.chosen != Detail::Nothing
    }

    /// For a carry of this type in a loop with this body.
    pub fn detail(self, body: &Graph, ty: &Type) -> Detail {
        if self.in_place && is_touched_in_parts(body, ty) { Detail::Elements } else { self.chosen }
    }

    /// What is needed, now that `b` holds the tangents `nexts` of the carries of `body`, and the nodes `results`.
    pub fn revised(self, b: &mut Builder, body: &Graph, nexts: &[Option<Masked>], results: &[Id]) -> Lasting {
        let all_last = b.masks_last;
        let kept = nexts.iter().filter(|next| next.map_or(all_last, |next| lasts(next, all_last)));
        let chosen = kept.map(|&next| Detail::of(b, next)).fold(self.chosen, Detail::max);
        let in_parts = || nexts.iter().flatten().any(|next| is_touched_in_parts(body, b.ty(next.value)));
        let in_place = chosen != Detail::Elements && in_parts() && makes_large_mask(b.graph(), results);
        Lasting { chosen, in_place: self.in_place || in_place }
    }
}

/// Whether a tangent has a mask that is to pass from one step to the next.
fn lasts(tangent: Masked, all_last: bool) -> bool {
    tangent.mask.is_some() && (tangent.chosen || all_last)
}

/// Whether a step must not go over all of a carry of this type, since `body` does not.
fn is_touched_in_parts(body: &Graph, ty: &Type) -> bool {
    let goes_over = |id| body.node(id).op.is_elementwise() && body.ty(id).count() >= ty.count();
    ty.count() > SMALL && !body.ids().any(goes_over)
}

/// Whether `results` need a write into a large mask that is first made anew.
fn makes_large_mask(graph: &Graph, results: &[Id]) -> bool {
    let needed = graph.needed_by(results);
    graph.ids().filter(|id| needed[id.index()]).any(|id| {
        let (node, ty) = (graph.node(id), graph.ty(id));
        let writes = ty.elem == Elem::Bool && ty.count() > SMALL && matches!(node.op, Op::Scatter(..));
        writes && !is_updated_input(graph, id)
    })
}

fn is_updated_input(graph: &Graph, mut id: Id) -> bool {
    while let Op::Scatter(..) | Op::Update(..) | Op::Reshape = graph.node(id).op {
        id = graph.node(id).args[0];
    }
    matches!(graph.node(id).op, Op::Input(_) | Op::Get(_))
}
