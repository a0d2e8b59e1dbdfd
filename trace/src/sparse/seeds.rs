//! The tangents or cotangents that pick out the lines of one colour.
//!
//! A seed's zeros are a mask, so they meet no slope, however infinite. Where every row of a tensor has the same
//! colours, the seed is a broadcast of one row, whose zeros the simplifier and the back end can drop.

use super::colouring::{Colours, NONE};
use crate::derivative::Seed;
use crate::graph::{Binary, Builder, Elem, Id, Shape, Type};

/// The most elements of a row whose seeds are written out.
pub(super) const LONGEST_PERIOD: usize = 64;

/// The number of a shape's first axes that count its rows.
fn leading(shape: &[usize]) -> usize {
    let fits = |&axes: &usize| shape[axes..].iter().product::<usize>() <= LONGEST_PERIOD;
    (0..shape.len()).find(fits).unwrap_or(shape.len())
}

/// The number of elements of a row.
pub(super) fn period(shape: &[usize]) -> usize {
    shape[leading(shape)..].iter().product()
}

/// The colours of one tensor's elements.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub ty: &'a Type,
    colours: &'a [u32],
    /// Whether all its rows are alike.
    pub repeats: bool,
}

/// The colours of each of the tensors whose elements are the lines.
pub(super) fn parts<'a>(types: impl IntoIterator<Item = &'a Type>, colours: &'a Colours) -> Vec<Part<'a>> {
    let mut rest = &colours.of[..];
    let part = |ty: &'a Type| {
        let colours;
        (colours, rest) = rest.split_at(ty.count());
        Part {
            ty,
            colours,
            repeats: colours.iter().zip(colours.iter().skip(period(&ty.shape))).all(|(a, b)| a == b),
        }
    };
    types.into_iter().map(part).collect()
}

impl Part<'_> {
    fn row(&self) -> &[u32] {
        &self.colours[..period(&self.ty.shape).min(self.colours.len())]
    }

    /// `rows: [count, period]` in every row of the tensor, after a first axis of `count` if it is to be `stacked`.
    fn spread(&self, b: &mut Builder, rows: Id, stacked: bool) -> Id {
        let (shape, count) = (&self.ty.shape, stacked.then(|| b.shape(rows)[0]));
        let mut small = shape.clone();
        small[..leading(shape)].fill(1);
        let [small, whole] =
            [&small, shape].map(|shape| count.iter().chain(shape).copied().collect::<Shape>());
        let rows = b.reshape(rows, &small);
        b.broadcast(rows, &whole)
    }

    /// The seed of one colour. The part must [repeat](Part::repeats).
    pub fn seed(&self, b: &mut Builder, colour: u32) -> Option<Seed> {
        if !self.row().contains(&colour) {
            return None;
        }
        let ty = Type::new(if b.assume_finite { self.ty.elem } else { Elem::Bool }, &[1, 1]);
        let (one, zero) = (b.fill(ty.clone(), 1.0), b.zero(ty));
        let row: Vec<Id> = self.row().iter().map(|&own| if own == colour { one } else { zero }).collect();
        let row = b.concat(&row, 1);
        let marks = self.spread(b, row, false);
        Some(self.marked(b, marks))
    }

    /// For each of `count` colours, what [`Part::marked`] takes.
    pub fn marks(&self, b: &mut Builder, count: usize) -> Option<Id> {
        if self.colours.iter().all(|&colour| colour == NONE) {
            return None;
        }
        let elem = if b.assume_finite { self.ty.elem } else { Elem::Bool };
        if self.repeats && count <= LONGEST_PERIOD {
            let basis = b.basis(self.ty.elem, count);
            let columns = |run: &[u32]| match run[0] {
                NONE => b.zero(Type::new(self.ty.elem, &[count, run.len()])),
                first => b.narrow(basis, 1, first as usize, run.len()),
            };
            let follows = |&a: &u32, &b: &u32| if a == NONE { b == NONE } else { b == a + 1 };
            let runs: Vec<Id> = self.row().chunk_by(follows).map(columns).collect();
            let rows = b.concat(&runs, 1);
            let rows = b.cast(rows, elem);
            return Some(self.spread(b, rows, true));
        }
        let whole = self.ty.stacked(count).shape;
        let own =
            b.literal(Type::new(Elem::I64, &self.ty.shape), self.colours.iter().map(|&c| c.into()).collect());
        let (each, mut column) = (b.iota(count), Shape::from_elem(1, whole.len()));
        column[0] = count;
        let each = b.reshape(each, &column);
        let [own, each] = [own, each].map(|colours| b.broadcast(colours, &whole));
        let equal = b.binary(Binary::Eq, own, each);
        Some(b.cast(equal, elem))
    }

    /// The seed that is 1 where `marks` hold. Where every slope is finite, they are floats and need be no mask.
    pub fn marked(&self, b: &mut Builder, marks: Id) -> Seed {
        match b.elem(marks) {
            Elem::Bool => Seed { value: b.fill(self.ty.clone(), 1.0), mask: Some(marks) },
            _ => Seed { value: marks, mask: None },
        }
    }
}
