//! The sum of the cotangents that a node's consumers send it, and where any of them is present.
//!
//! What a slice or gather sends is added into its place in the running total, never padded to the full size,
//! so each costs what it touches. The marks of where it went are kept in the same way. They are dropped as unused
//! unless a slope later multiplies the total.

use super::masked::{Masked, switch};
use super::place::Place;
use crate::graph::{Binary, Builder, Combine, Elem, Id, Region, Scalar, Shape, Type};

/// A cotangent for one part of a tensor.
#[derive(Clone, Debug)]
pub(super) struct Patch {
    /// The shape in which the tensor is seen.
    pub view: Shape,
    pub place: Place,
    pub part: Masked,
}

impl Patch {
    fn onto(&self, b: &mut Builder, whole: Id, write: impl FnOnce(&mut Builder, Id) -> Id) -> Id {
        let (shape, seen) = (b.ty(whole).shape.clone(), b.reshape(whole, &self.view));
        let written = write(b, seen);
        b.reshape(written, &shape)
    }
}

/// What a loop or branch borrows of an [`Accumulator`], to add to in place.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Loan {
    pub total: Option<Id>,
    pub marks: Option<Id>,
}

/// What an [`Accumulator`] comes to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sum {
    /// The total, with zeros where nothing is present.
    pub value: Id,
    /// A `bool` of rank 0: whether something was added to every element.
    pub everywhere: Id,
    /// Where something was added otherwise. `None` leaves the marks as they were lent.
    pub marks: Option<Id>,
    /// Whether a branch had a say in either.
    pub chosen: bool,
}

#[derive(Debug, Default)]
pub(super) struct Accumulator {
    /// What has been added up for good, perhaps in an enclosing graph. It may be wider than its terms.
    total: Option<Id>,
    /// Whether this graph added to every element of `total`, as a `bool` of rank 0, if it added at all.
    everywhere: Option<Id>,
    /// Where `total` was added to otherwise.
    marks: Option<Id>,
    /// Whether this graph added to `marks`.
    marked: bool,
    chosen: bool,
    /// The sum of the other contributions that cover the whole tensor, with their mask not yet applied.
    whole: Option<Masked>,
    /// These wait until the end, so that they go in place into whatever else arrives.
    patches: Vec<Patch>,
}

impl Accumulator {
    /// One that goes on from what was lent.
    pub fn borrowing(loan: Loan) -> Accumulator {
        Accumulator { total: loan.total, marks: loan.marks, ..Accumulator::default() }
    }

    /// Whether anything was sent.
    pub fn is_touched(&self) -> bool {
        self.has_wholes() || !self.patches.is_empty()
    }

    fn has_wholes(&self) -> bool {
        self.whole.is_some() || self.everywhere.is_some() || self.marked
    }

    pub fn add(&mut self, b: &mut Builder, cotangent: Masked) {
        if let Some(cotangent) = cotangent.present(b) {
            self.whole = Some(self.whole.map_or(cotangent, |whole| whole.plus(b, cotangent)));
        }
    }

    pub fn add_patch(&mut self, patch: Patch) {
        self.patches.push(patch);
    }

    /// Adds a cotangent to the total at once.
    pub fn add_for_good(&mut self, b: &mut Builder, cotangent: Masked) {
        let value = cotangent.applied(b);
        add_to(b, &mut self.total, value);
        let always = b.constant(Scalar::Bool(true), &[]);
        match cotangent.mask.map_or(Some(always), |mask| switch(b, mask)) {
            Some(switch) => unite(b, &mut self.everywhere, Some(switch)),
            None => self.mark(b, cotangent.mask),
        }
        self.chosen |= cotangent.chosen;
    }

    fn mark(&mut self, b: &mut Builder, marks: Option<Id>) {
        unite(b, &mut self.marks, marks);
        self.marked |= marks.is_some();
    }

    /// Adds all that `other` holds.
    pub fn absorb(&mut self, b: &mut Builder, other: Accumulator) {
        self.restore(b, Loan { total: other.total, marks: other.marks });
        unite(b, &mut self.everywhere, other.everywhere);
        other.whole.into_iter().for_each(|whole| self.add(b, whole));
        self.marked |= other.marked;
        self.chosen |= other.chosen;
        self.patches.extend(other.patches);
    }

    /// Hands the running total to a loop or branch.
    pub fn lend(&mut self, b: &mut Builder) -> Loan {
        self.whole.take().into_iter().for_each(|whole| self.add_for_good(b, whole));
        Loan { total: self.total.take(), marks: self.marks.take() }
    }

    /// Takes back a loan, unchanged.
    pub fn restore(&mut self, b: &mut Builder, loan: Loan) {
        loan.total.into_iter().for_each(|total| add_to(b, &mut self.total, total));
        unite(b, &mut self.marks, loan.marks);
    }

    /// Takes back a loan that has grown to `sum`.
    pub fn repay(&mut self, b: &mut Builder, loan: Loan, sum: Sum) {
        self.restore(b, Loan { total: Some(sum.value), marks: loan.marks.filter(|_| sum.marks.is_none()) });
        unite(b, &mut self.everywhere, Some(sum.everywhere));
        self.mark(b, sum.marks);
        self.chosen |= sum.chosen;
    }

    /// The one place of a tensor of this shape that everything was sent to, if there is one.
    pub fn only_place(&self, shape: &[usize]) -> Option<&Place> {
        let place = &self.patches.first().filter(|_| !self.has_wholes())?.place;
        self.patches.iter().all(|patch| patch.place == *place && patch.view[..] == *shape).then_some(place)
    }

    /// The sum of what was sent to the [only place](Accumulator::only_place).
    pub fn only_part(&self, b: &mut Builder) -> Option<Masked> {
        self.patches.iter().map(|patch| patch.part).reduce(|ours, theirs| ours.plus(b, theirs))
    }

    /// The sum, as a tensor of type `ty`.
    pub fn finish(mut self, b: &mut Builder, ty: &Type) -> Sum {
        let loan = self.lend(b);
        let start = loan.total.unwrap_or_else(|| b.zero(ty.clone()));
        let value = self.patches.iter().fold(start, |so_far, patch| {
            let part = patch.part.applied(b);
            let part = converted(b, part, b.elem(so_far));
            patch.onto(b, so_far, |b, seen| patch.place.write(b, seen, part, Combine::Add))
        });
        let mut everywhere = self.everywhere.unwrap_or_else(|| b.constant(Scalar::Bool(false), &[]));
        let mut marks = None;
        if !is_true(b, everywhere) && (self.marked || !self.patches.is_empty()) {
            let start = loan.marks.unwrap_or_else(|| b.constant(Scalar::Bool(false), &ty.shape));
            match with_places(b, start, &self.patches) {
                all if is_true(b, all) => everywhere = b.constant(Scalar::Bool(true), &[]),
                some => marks = Some(some),
            }
        }
        let chosen = self.chosen || self.patches.iter().any(|patch| patch.part.chosen);
        Sum { value: converted(b, value, ty.elem), everywhere, marks, chosen }
    }

    /// The cotangent, if there is one. Nothing was borrowed.
    pub fn resolve(self, b: &mut Builder, ty: &Type) -> Option<Masked> {
        if self.total.is_none() && self.patches.is_empty() {
            return self.whole;
        }
        let Sum { value, everywhere, mut marks, chosen } = self.finish(b, ty);
        let everywhere = b.broadcast(everywhere, &ty.shape);
        unite(b, &mut marks, Some(everywhere));
        Masked { value, mask: marks, clean: true, chosen }.present(b)
    }
}

/// The `marks`, holding also where one of the `patches` is present.
fn with_places(b: &mut Builder, mut marks: Id, patches: &[Patch]) -> Id {
    let shape = b.ty(marks).shape.clone();
    // Taken together, plain windows are few, and most often the whole tensor.
    let (mut windows, mut others) = (Vec::new(), Vec::new());
    for patch in patches {
        match &patch.place {
            Place::Window(window) if patch.part.mask.is_none() && patch.view == shape => {
                windows.push((&window[..], b.shape(patch.part.value)));
            }
            _ => others.push(patch),
        }
    }
    for (window, shape) in Region::of(windows).windows() {
        let all = b.constant(Scalar::Bool(true), &shape);
        marks = Place::Window(window).mark(b, marks, all);
    }
    others.into_iter().fold(marks, |so_far, patch| {
        let part = Masked::support(b, Some(patch.part), &b.ty(patch.part.value).shape.clone());
        patch.onto(b, so_far, |b, seen| patch.place.mark(b, seen, part))
    })
}

fn is_true(b: &Builder, mask: Id) -> bool {
    b.uniform(mask) == Some(Scalar::Bool(true))
}

fn converted(b: &mut Builder, value: Id, elem: Elem) -> Id {
    if b.elem(value) == elem { value } else { b.cast(value, elem) }
}

/// Adds in the wider of the two types.
fn add_to(b: &mut Builder, total: &mut Option<Id>, term: Id) {
    *total = Some(total.map_or(term, |total| {
        let elem = b.elem(total).max(b.elem(term));
        let [total, term] = [total, term].map(|x| converted(b, x, elem));
        b.binary(Binary::Add, total, term)
    }));
}

fn unite(b: &mut Builder, mask: &mut Option<Id>, more: Option<Id>) {
    *mask = mask.iter().copied().chain(more).reduce(|ours, theirs| b.binary(Binary::Or, ours, theirs));
}
