//! The cotangent of an array of which each step of a loop reads a row of its own, as in a scan.
//!
//! It is a stack. That needs no zeros to start from and no marks, and costs nothing for the steps that are not
//! taken.

use super::accumulator::{Accumulator, Patch};
use super::masked::Masked;
use super::passage::Passage;
use super::place::Place;
use super::transpose::Sweep;
use crate::graph::{Binary, Builder, Graph, Id, LoopBody, LoopResults, Op, Scalar, Span};

/// How long a reversed loop runs.
#[derive(Clone, Copy)]
pub(super) struct Trips {
    pub steps: Id,
    pub capacity: usize,
}

impl Trips {
    /// Whether every row of a stack is written.
    pub fn are_full(self, b: &Builder) -> bool {
        b.uniform(self.steps) == Some(Scalar::I64(self.capacity as i64))
    }

    /// The number of the last step, and that of the current step counted from the end.
    pub fn counted_down(self, body: &mut LoopBody, outer: &Builder) -> (Id, Id) {
        let (steps, one, step) = (body.import(outer, self.steps), body.integer(1), body.step);
        let last = body.binary(Binary::Sub, steps, one);
        (last, body.binary(Binary::Sub, last, step))
    }
}

/// The row of such a cotangent, in the body of the reversed loop.
pub(super) struct Rows {
    row: Passage,
    chosen: bool,
    /// The axis that the rows lie along.
    axis: usize,
    /// Whether the first step makes the last row.
    reversed: bool,
}

impl Rows {
    /// Stacks `sum`, if it is such a row of an array of this shape.
    pub fn of(
        body: &mut LoopBody,
        outer: &Builder,
        trips: Trips,
        sum: &Accumulator,
        shape: &[usize],
    ) -> Option<Rows> {
        let &Place::Rows { axis, indices } = sum.only_place(shape)? else { return None };
        let (last, _) = trips.counted_down(body, outer);
        let (mut index, mut reversed) = (body.operand_of(&Op::Reshape, indices)?, false);
        while body.operand_of(&Op::Binary(Binary::Sub), index) == Some(last) {
            (index, reversed) = (body.node(index).args[1], !reversed);
        }
        let fits =
            if trips.are_full(outer) { shape[axis] >= trips.capacity } else { shape[axis] == trips.capacity };
        if index != body.step || !fits {
            return None;
        }
        let shape = [&shape[..axis], &shape[axis + 1..]].concat();
        let row = sum.only_part(body)?.moved(body, |b, part| b.reshape(part, &shape));
        Some(Rows { row: Passage::stacked(body, row), chosen: row.chosen, axis, reversed })
    }
}

impl Sweep<'_> {
    /// Adds the stack of `rows`, from the finished loop, to the cotangent of `array`.
    pub(super) fn send_rows(&mut self, array: Id, rows: Rows, trips: Trips, results: &LoopResults) {
        let Rows { row, chosen, axis, reversed } = rows;
        let mut stack = row.map(|row| results.stack(row)).unpack(self.b, chosen);
        if !trips.are_full(self.b) {
            let earlier = self.take(array).map(|ct| ct.moved(self.b, |b, ct| b.with_axis_at(ct, axis, 0)));
            stack = restacked(self.b, trips, stack, reversed, earlier);
        } else if reversed {
            stack = stack.moved(self.b, |b, stack| b.flip(stack, 0));
        }
        let part = stack.moved(self.b, |b, stack| b.with_axis_at(stack, 0, axis));
        let view = self.graph.ty(array).shape.clone();
        if view[axis] == trips.capacity {
            self.send(array, part);
        } else {
            let place = Place::Window(Span::along(view.len(), axis, Span::ALL));
            self.sum(array).1.add_patch(Patch { view, place, part });
        }
    }

    /// Adds to the cotangent of `id`. If that is a stack with spare rows, those are not touched.
    pub(super) fn send_stack(&mut self, id: Id, mut cotangent: Masked) {
        let source = self.graph.stacked_by(id).filter(|&source| self.graph.has_spare_rows(source));
        if let Some(source) = source {
            let steps = self.value(self.graph.node(source).args[0]);
            let (trips, earlier) = (Trips { steps, capacity: self.graph.ty(id).shape[0] }, self.take(id));
            cotangent = restacked(self.b, trips, cotangent, false, earlier);
        }
        self.send(id, cotangent);
    }
}

/// The rows of `stack` in order, plus those of `earlier`. Only the rows of the steps taken are touched.
fn restacked(
    b: &mut Builder,
    trips: Trips,
    stack: Masked,
    reversed: bool,
    earlier: Option<Masked>,
) -> Masked {
    if !reversed && earlier.is_none() {
        return stack;
    }
    let mut body = LoopBody::new(b);
    let (step, (_, opposite)) = (body.step, trips.counted_down(&mut body, b));
    let mut row = stack.imported(&mut body, b).row(&mut body, if reversed { opposite } else { step });
    if let Some(earlier) = earlier {
        let term = earlier.imported(&mut body, b).row(&mut body, step);
        row = row.plus(&mut body, term);
    }
    let passage = Passage::stacked(&mut body, row);
    let results = body.finish(b, trips.steps, trips.capacity, false);
    passage.map(|row| results.stack(row)).unpack(b, row.chosen)
}

/// Whether `id` is a stack of a loop of `trips` steps, so that its other rows need no cotangent.
pub(super) fn is_stack(graph: &Graph, mut id: Id, trips: Id) -> bool {
    while let Op::Permute(_) | Op::Reshape = graph.node(id).op {
        id = graph.node(id).args[0];
    }
    graph.stacked_by(id).is_some_and(|source| graph.node(source).args[0] == trips)
}
