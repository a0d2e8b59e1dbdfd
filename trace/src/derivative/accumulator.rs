//! The sum of the cotangents that a node's consumers send it.
//!
//! What a slice or gather sends is added into its place in the running total, never padded to the full size,
//! so each costs what it touches.

use super::choice::is_chosen;
use super::masked::{Masked, Place, any};
use crate::graph::{Binary, Builder, Combine, Elem, Id, Shape, Type};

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

#[derive(Debug, Default)]
pub(super) struct Accumulator {
    /// What has been added up for good, perhaps in an enclosing graph.
    total: Option<Id>,
    /// The mask of each contribution to `total` that was made in this graph.
    totalled: Vec<Option<Id>>,
    /// The sum of the other contributions that cover the whole tensor, with their mask not yet applied.
    whole: Option<Masked>,
    /// These wait until the end, so that they go in place into whatever else arrives.
    patches: Vec<Patch>,
}

impl Accumulator {
    /// One that goes on from a running total.
    pub fn from_total(total: Option<Id>) -> Accumulator {
        Accumulator { total, ..Accumulator::default() }
    }

    /// Whether anything was sent.
    pub fn is_touched(&self) -> bool {
        self.whole.is_some() || !self.patches.is_empty() || !self.totalled.is_empty()
    }

    pub fn add(&mut self, b: &mut Builder, cotangent: Masked) {
        if let Some(cotangent) = cotangent.present(b) {
            self.whole = Some(self.whole.map_or(cotangent, |whole| whole.plus(b, cotangent)));
        }
    }

    pub fn add_patch(&mut self, patch: Patch) {
        self.patches.push(patch);
    }

    /// Adds all that `other` holds.
    pub fn absorb(&mut self, b: &mut Builder, other: Accumulator) {
        other.total.into_iter().for_each(|total| self.add_to_total(b, total));
        other.whole.into_iter().for_each(|whole| self.add(b, whole));
        self.totalled.extend(other.totalled);
        self.patches.extend(other.patches);
    }

    fn add_to_total(&mut self, b: &mut Builder, value: Id) {
        self.total = Some(self.total.map_or(value, |total| b.binary(Binary::Add, total, value)));
    }

    /// Hands the running total to a loop or branch, which adds to it in place.
    pub fn lend(&mut self, b: &mut Builder) -> Option<Id> {
        if let Some(whole) = self.whole.take() {
            let value = whole.applied(b);
            self.add_to_total(b, value);
            self.totalled.push(whole.mask);
        }
        self.total.take()
    }

    /// Takes back what [`Accumulator::lend`] gave, unchanged.
    pub fn restore(&mut self, b: &mut Builder, total: Option<Id>) {
        total.into_iter().for_each(|total| self.add_to_total(b, total));
    }

    /// Takes back what [`Accumulator::lend`] gave, increased where `mask` holds.
    pub fn restore_increased(&mut self, b: &mut Builder, total: Id, mask: Option<Id>) {
        self.add_to_total(b, total);
        self.totalled.push(mask);
    }

    /// The masks of the contributions that cover the whole tensor.
    fn whole_masks(&self) -> impl Iterator<Item = Option<Id>> {
        self.totalled.iter().copied().chain(self.whole.map(|whole| whole.mask))
    }

    fn masks(&self) -> impl Iterator<Item = Option<Id>> {
        self.whole_masks().chain(self.patches.iter().map(|patch| patch.part.mask))
    }

    /// Whether a select left out something that nothing else covers for certain.
    pub fn is_masked(&self) -> bool {
        self.whole_masks().all(|mask| mask.is_some()) && self.masks().any(|mask| mask.is_some())
    }

    /// Whether a branch did.
    pub fn is_chosen(&self, b: &Builder) -> bool {
        self.is_masked() && self.masks().flatten().any(|mask| is_chosen(b, mask))
    }

    /// Where something is present, as a node.
    pub fn support(&self, b: &mut Builder, shape: &[usize]) -> Id {
        let everywhere = self.is_touched() && !self.is_masked();
        let start = b.fill(Type::new(Elem::Bool, shape), f64::from(everywhere));
        if everywhere { start } else { self.mark(b, start) }
    }

    pub fn has_only_patches(&self) -> bool {
        self.whole_masks().next().is_none()
    }

    /// Whether anything is present, as a `bool` of rank 0.
    pub fn any_present(&self, b: &mut Builder) -> Id {
        let masks: Option<Vec<Id>> = self.masks().collect();
        let start = b.fill(Type::scalar(Elem::Bool), f64::from(masks.is_none()));
        masks.into_iter().flatten().fold(start, |so_far, mask| {
            let here = any(b, mask);
            b.binary(Binary::Or, so_far, here)
        })
    }

    /// The mask `start`, holding also where something is present.
    pub fn mark(&self, b: &mut Builder, start: Id) -> Id {
        let whole =
            self.whole_masks().flatten().fold(start, |so_far, mask| b.binary(Binary::Or, so_far, mask));
        self.patches.iter().fold(whole, |so_far, patch| {
            let part = Masked::support(b, Some(patch.part), &b.ty(patch.part.value).shape.clone());
            patch.onto(b, so_far, |b, seen| patch.place.mark(b, seen, part))
        })
    }

    /// The sum, with zeros where nothing is present.
    pub fn value(mut self, b: &mut Builder, ty: &Type) -> Id {
        let start = self.lend(b).unwrap_or_else(|| b.zero(ty.clone()));
        self.patches.iter().fold(start, |so_far, patch| {
            let part = patch.part.applied(b);
            patch.onto(b, so_far, |b, seen| patch.place.write(b, seen, part, Combine::Add))
        })
    }

    pub fn resolve(self, b: &mut Builder, ty: &Type) -> Option<Masked> {
        if self.total.is_none() && self.patches.is_empty() {
            return self.whole;
        }
        let mask = self.is_masked().then(|| self.support(b, &ty.shape));
        Masked::clean(self.value(b, ty), mask).present(b)
    }
}
