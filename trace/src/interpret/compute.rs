//! The ops that compute new elements. Sums of `f32` are kept in `f64` until they are complete.

use gradlift_runtime::FaultKind;
use gradlift_runtime::linalg::evaluate;
use gradlift_runtime::math::Isa;

use super::storage::{Data, collect, positions, reserve, strides};
use super::{Cell, Place};
use crate::graph::{Axes, Binary, Elem, Linalg, Reduction, Scalar, Shape};

type Cells<C> = Result<Vec<C>, FaultKind>;

fn read<C: Cell>(elem: Elem, cell: &C) -> (Scalar, &C) {
    (Scalar::from_bits(elem, cell.bits()), cell)
}

/// A tensor that has no operands.
pub(super) fn generate<C: Cell>(place: &Place<'_>, value: impl Fn(usize) -> Scalar) -> Cells<C> {
    collect(place.count(), (0..).map(|i| C::made(value(i), place, i, std::iter::empty)))
}

pub(super) fn elementwise<C: Cell>(place: &Place<'_>, args: &[Data<C>]) -> Cells<C> {
    let (op, from, to) = (&place.graph.node(place.id).op, place.operand(0).elem, place.elem());
    let mut cells = Vec::new();
    reserve(&mut cells, place.count())?;
    for (i, pair) in args[0].iter().zip(args[args.len() - 1].iter()).enumerate() {
        let operands = [read(from, pair.0), read(from, pair.1)];
        let value = op.eval(&[operands[0].0, operands[1].0][..args.len()], to)?;
        cells.push(C::made(value, place, i, || operands.into_iter().take(args.len())));
    }
    Ok(cells)
}

/// A running sum, in the widest type of its kind.
fn widened(x: Scalar) -> Scalar {
    if x.elem().is_float() { x.cast(Elem::F64) } else { x }
}

fn combine(reduction: Reduction, total: Scalar, x: Scalar) -> Scalar {
    let op = match reduction {
        Reduction::Sum => Binary::Add,
        Reduction::Max => Binary::Max,
        Reduction::Min => Binary::Min,
    };
    op.eval(total, widened(x)).expect("only division fails")
}

pub(super) fn reduce<C: Cell>(place: &Place<'_>, reduction: Reduction, axes: Axes, x: &[C]) -> Cells<C> {
    let (elem, shape) = (place.elem(), &place.operand(0).shape);
    let dense = strides(shape);
    let group: Shape = (0..shape.len()).map(|k| if axes.contains(k) { shape[k] } else { 1 }).collect();
    let cells = positions(0, place.shape(), &dense).enumerate().map(|(i, start)| {
        let terms = || positions(start, &group, &dense).map(|position| read(elem, &x[position]));
        let first =
            if reduction == Reduction::Sum { Scalar::from_bits(elem, 0) } else { read(elem, &x[start]).0 };
        let total = terms().fold(widened(first), |total, (term, _)| combine(reduction, total, term));
        C::made(total.cast(elem), place, i, terms)
    });
    collect(place.count(), cells)
}

pub(super) fn cumsum<C: Cell>(place: &Place<'_>, axis: usize, x: &[C]) -> Cells<C> {
    let (elem, dense) = (place.elem(), strides(place.shape()));
    let mut cells = collect(x.len(), x.iter().cloned())?;
    let mut lanes = Shape::from(place.shape());
    let (extent, stride) = (std::mem::replace(&mut lanes[axis], 1), dense[axis] as usize);
    for start in positions(0, &lanes, &dense) {
        let mut total = widened(read(elem, &x[start]).0);
        for i in (1..extent).map(|k| start + k * stride) {
            let terms = [read(elem, &cells[i - stride]), read(elem, &x[i])];
            total = combine(Reduction::Sum, total, terms[1].0);
            cells[i] = C::made(total.cast(elem), place, i, || terms.into_iter());
        }
    }
    Ok(cells)
}

/// The numbers of rows and columns of the matrices in a shape.
fn matrix(shape: &[usize]) -> (usize, usize) {
    (shape[shape.len() - 2], shape[shape.len() - 1])
}

pub(super) fn matmul<C: Cell>(place: &Place<'_>, a: &[C], b: &[C]) -> Cells<C> {
    let (elem, (m, n), (_, k)) = (place.elem(), matrix(place.shape()), matrix(&place.operand(0).shape));
    let cells = (0..).map(|i| {
        let (row, column) = (i / n * k, i / (m * n) * (k * n) + i % n);
        let pairs = || (0..k).map(move |j| [read(elem, &a[row + j]), read(elem, &b[column + j * n])]);
        let total = pairs().fold(0.0, |total, [x, y]| total + x.0.to_f64() * y.0.to_f64());
        C::made(Scalar::from_f64(elem, total), place, i, || pairs().flatten())
    });
    collect(place.count(), cells)
}

pub(super) fn linalg<C: Cell>(place: &Place<'_>, kind: Linalg, args: &[Data<C>]) -> Cells<C> {
    let (elem, batch) = (place.elem(), place.shape().len() - kind.rank());
    let shapes: Vec<&[usize]> = (0..args.len()).map(|k| &place.operand(k).shape[batch..]).collect();
    let adjusted = |value: f64| place.adjust.map_or(value, |hand| hand.adjust_operand(kind, value));
    let floats =
        |cells: &&[C]| collect(cells.len(), cells.iter().map(|cell| adjusted(read(elem, cell).0.to_f64())));
    let mut cells = Vec::new();
    reserve(&mut cells, place.count())?;
    let problems: usize = place.shape()[..batch].iter().product();
    for problem in 0..problems {
        let own: Vec<&[C]> =
            args.iter().map(|all| &all[all.len() / problems * problem..][..all.len() / problems]).collect();
        let values = own.iter().map(floats).collect::<Result<Vec<_>, _>>()?;
        let operands: Vec<_> = values.iter().map(Vec::as_slice).zip(shapes.iter().copied()).collect();
        for value in
            evaluate(Isa::chosen(), kind, &operands).map_err(|bytes| FaultKind::OutOfMemory { bytes })?
        {
            let operands = || own.iter().copied().flatten().map(|cell| read(elem, cell));
            cells.push(C::made(Scalar::from_f64(elem, value), place, cells.len(), operands));
        }
    }
    Ok(cells)
}
