//! The ops that move elements. An index that is not known reads, or may write, every place that it can name.

use hashbrown::HashMap;

use super::Operation;
use super::fact::{Fact, Mixture};
use super::facts::Facts;
use super::sets::Sets;
use crate::graph::{Binary, Combine, Span};
use crate::interpret::{Strides, positions, strides};

fn view(operation: Operation<'_>, x: &Facts, start: usize, strides: &[isize]) -> Facts {
    let (len, shape) = (operation.ty.count(), &operation.ty.shape);
    match x.only() {
        Some(fact) => Facts::uniform(len, fact.clone()),
        None => Facts::collect(len, positions(start, shape, strides).map(|position| x.at(position).clone())),
    }
}

pub(super) fn permute(operation: Operation<'_>, order: &[usize], x: &Facts) -> Facts {
    let dense = strides(&operation.operand(0).shape);
    view(operation, x, 0, &order.iter().map(|&axis| dense[axis]).collect::<Strides>())
}

pub(super) fn broadcast(operation: Operation<'_>, x: &Facts) -> Facts {
    let shape = &operation.operand(0).shape;
    let stretched = |(stride, &extent)| if extent == 1 { 0 } else { stride };
    view(operation, x, 0, &strides(shape).into_iter().zip(shape).map(stretched).collect::<Strides>())
}

/// The start and strides of a window in the first operand.
fn locate(operation: Operation<'_>, window: &[Span]) -> (usize, Strides) {
    let dense = strides(&operation.operand(0).shape);
    let start = window.iter().zip(&dense).map(|(span, &stride)| span.start * stride as usize).sum();
    (start, window.iter().zip(&dense).map(|(span, stride)| span.step.wrapping_mul(*stride)).collect())
}

pub(super) fn slice(operation: Operation<'_>, window: &[Span], x: &Facts) -> Facts {
    let (start, strides) = locate(operation, window);
    view(operation, x, start, &strides)
}

pub(super) fn concat(operation: Operation<'_>, axis: usize, parts: &[Facts]) -> Facts {
    let (len, runs) = (operation.ty.count(), operation.ty.shape[..axis].iter().product::<usize>());
    if let Some(first) = parts[0].only()
        && parts.iter().all(|part| part.only().is_some_and(|fact| fact.is(first)))
    {
        return Facts::uniform(len, first.clone());
    }
    let run = |run: usize| {
        parts.iter().flat_map(move |part| {
            let len = part.len() / runs;
            (run * len..(run + 1) * len).map(|position| part.at(position).clone())
        })
    };
    Facts::collect(len, (0..runs).flat_map(run))
}

/// The products of the extents before an axis and after it, and its own between them.
pub(super) fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
}

/// The first of the rows that an index can name, their number, and the step between them.
fn named(index: &Fact, extent: usize) -> [usize; 3] {
    match *index {
        Fact::Known(at) if at < extent as u64 => [at as usize, 1, 1],
        Fact::Among(stride) if stride.last() < extent => {
            [stride.first, stride.count, stride.step].map(|number| number as usize)
        }
        _ => [0, extent, 1],
    }
}

pub(super) fn gather(
    sets: &mut Sets,
    operation: Operation<'_>,
    axis: usize,
    x: &Facts,
    indices: &Facts,
) -> Facts {
    let ([_, extent, inner], len) = (around(&operation.operand(0).shape, axis), operation.ty.count());
    if let Some(fact) = x.only() {
        return Facts::uniform(len, fact.clone());
    }
    let element = |k: usize| {
        let [row, count, step] = named(indices.at(k / inner % indices.len()), extent);
        let first = (k / inner / indices.len() * extent + row) * inner + k % inner;
        match count {
            1 => x.at(first).clone(),
            _ => x.any_of(sets, operation.ty.elem, [first, count, step * inner]),
        }
    };
    Facts::collect(len, (0..).map(element))
}

fn write(
    sets: &mut Sets,
    operation: Operation<'_>,
    combine: Combine,
    base: &mut Facts,
    at: usize,
    new: &Fact,
) {
    let fact = match combine {
        Combine::Set => new.clone(),
        Combine::Add => sets.fold(Binary::Add, operation.ty.elem, base.at(at), new),
    };
    base.set(at, fact);
}

/// Whether the base stays unknown throughout, as the arrays that hold no tangent mostly do.
fn stays_unknown(base: &Facts, new: &Facts) -> bool {
    matches!((base.only(), new.only()), (Some(Fact::Unknown), Some(Fact::Unknown)))
}

pub(super) fn update(
    sets: &mut Sets,
    operation: Operation<'_>,
    window: &[Span],
    combine: Combine,
    mut base: Facts,
    patch: &Facts,
) -> Facts {
    if !stays_unknown(&base, patch) {
        let (start, strides) = locate(operation, window);
        for (at, new) in positions(start, &operation.operand(1).shape, &strides).zip(patch.iter()) {
            write(sets, operation, combine, &mut base, at, new);
        }
    }
    base
}

pub(super) fn scatter(
    sets: &mut Sets,
    operation: Operation<'_>,
    axis: usize,
    combine: Combine,
    mut base: Facts,
    [indices, rows]: [&Facts; 2],
) -> Facts {
    if stays_unknown(&base, rows) {
        return base;
    }
    let ([_, extent, inner], elem) = (around(&operation.ty.shape, axis), operation.ty.elem);
    // The writes that may go to the same places are spread over them together.
    let mut strays: HashMap<[usize; 3], Mixture> = HashMap::new();
    for (k, new) in rows.iter().enumerate() {
        let [row, count, step] = named(indices.at(k / inner % indices.len()), extent);
        let first = (k / inner / indices.len() * extent + row) * inner + k % inner;
        match count {
            1 => write(sets, operation, combine, &mut base, first, new),
            _ => strays.entry([first, count, step * inner]).or_insert_with(|| Mixture::new(elem)).add(new),
        }
    }
    for ([first, count, step], stray) in strays {
        let stray = stray.finish(sets);
        if let Some(old) = base.only().filter(|_| count == base.len()) {
            base = Facts::uniform(count, sets.mix(elem, [old, &stray]));
            continue;
        }
        for at in (0..count).map(|k| first + k * step) {
            base.set(at, sets.mix(elem, [base.at(at), &stray]));
        }
    }
    base
}
