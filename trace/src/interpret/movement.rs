//! The ops that copy elements from one place to another.

use gradlift_runtime::FaultKind;

use super::storage::{Data, Strides, collect, owned, positions, strides};
use super::{Cell, Place};
use crate::graph::{Binary, Combine, Scalar, Span};

type Cells<C> = Result<Vec<C>, FaultKind>;

pub(super) fn select<C: Cell>(place: &Place<'_>, args: &[Data<C>]) -> Cells<C> {
    let chosen = |(i, condition): (usize, &C)| args[if condition.bits() != 0 { 1 } else { 2 }][i].clone();
    collect(place.count(), args[0].iter().enumerate().map(chosen))
}

fn view<C: Cell>(place: &Place<'_>, x: &[C], start: usize, strides: &[isize]) -> Cells<C> {
    collect(place.count(), positions(start, place.shape(), strides).map(|position| x[position].clone()))
}

pub(super) fn permute<C: Cell>(place: &Place<'_>, order: &[usize], x: &[C]) -> Cells<C> {
    let dense = strides(&place.operand(0).shape);
    view(place, x, 0, &order.iter().map(|&axis| dense[axis]).collect::<Strides>())
}

pub(super) fn broadcast<C: Cell>(place: &Place<'_>, x: &[C]) -> Cells<C> {
    let shape = &place.operand(0).shape;
    let stretched =
        strides(shape).into_iter().zip(shape).map(|(stride, &extent)| if extent == 1 { 0 } else { stride });
    view(place, x, 0, &stretched.collect::<Strides>())
}

/// The start and strides of a window in the first operand.
fn locate(place: &Place<'_>, window: &[Span]) -> (usize, Strides) {
    let dense = strides(&place.operand(0).shape);
    let start = window.iter().zip(&dense).map(|(span, &stride)| span.start * stride as usize).sum();
    (start, window.iter().zip(&dense).map(|(span, stride)| span.step.wrapping_mul(*stride)).collect())
}

pub(super) fn slice<C: Cell>(place: &Place<'_>, window: &[Span], x: &[C]) -> Cells<C> {
    let (start, strides) = locate(place, window);
    view(place, x, start, &strides)
}

pub(super) fn concat<C: Cell>(place: &Place<'_>, axis: usize, parts: &[Data<C>]) -> Cells<C> {
    let runs: usize = place.shape()[..axis].iter().product();
    let run =
        |i: usize| parts.iter().flat_map(move |part| &part[part.len() / runs * i..][..part.len() / runs]);
    collect(place.count(), (0..runs).flat_map(run).cloned())
}

/// The positions in the first operand that a gather along `axis` reads, in order.
fn indexed<'a, C: Cell>(
    place: &Place<'_>,
    axis: usize,
    indices: &'a [C],
) -> impl Iterator<Item = usize> + use<'a, C> {
    let shape = &place.operand(0).shape;
    let (outer, extent) = (shape[..axis].iter().product::<usize>(), shape[axis]);
    let inner: usize = shape[axis + 1..].iter().product();
    let rows =
        (0..outer).flat_map(move |i| indices.iter().map(move |index| i * extent + index.bits() as usize));
    rows.flat_map(move |row| row * inner..(row + 1) * inner)
}

/// `x` may lack its last zeros.
pub(super) fn gather<C: Cell>(place: &Place<'_>, axis: usize, x: &[C], indices: &[C]) -> Cells<C> {
    collect(
        place.count(),
        indexed(place, axis, indices).map(|position| x.get(position).cloned().unwrap_or_default()),
    )
}

pub(super) fn update<C: Cell>(
    place: &Place<'_>,
    window: &[Span],
    combine: Combine,
    mut args: Vec<Data<C>>,
) -> Cells<C> {
    let (start, strides) = locate(place, window);
    let base = args.remove(0);
    write(place, base, positions(start, &place.operand(1).shape, &strides), &args[0], combine)
}

pub(super) fn scatter<C: Cell>(
    place: &Place<'_>,
    axis: usize,
    combine: Combine,
    mut args: Vec<Data<C>>,
) -> Cells<C> {
    let base = args.remove(0);
    write(place, base, indexed(place, axis, &args[0]), &args[1], combine)
}

fn write<C: Cell>(
    place: &Place<'_>,
    base: Data<C>,
    positions: impl Iterator<Item = usize>,
    new: &[C],
    combine: Combine,
) -> Cells<C> {
    let mut cells = owned(base, place.count())?;
    for (position, cell) in positions.zip(new) {
        cells[position] = match combine {
            Combine::Set => cell.clone(),
            Combine::Add => {
                let terms =
                    [&cells[position], cell].map(|cell| (Scalar::from_bits(place.elem(), cell.bits()), cell));
                C::made(Binary::Add.eval(terms[0].0, terms[1].0)?, place, position, || terms.into_iter())
            }
        };
    }
    Ok(cells)
}
