//! The determinant, Cholesky factor and triangular solves of complex matrices, computed in `f64`.
//!
//! With each entry written as the real block `[[re, -im], [im, re]]`, a triangle with a real diagonal is a real triangle,
//! so the real routines serve. A real determinant has lost the phase, so that one has a routine of its own.

use gradlift_runtime::DType;
use gradlift_runtime::linalg::ComplexRoutine;

use super::linalg::routine;
use super::make::on_diagonal;
use super::{Index, Tensor, complex, concat, select, stack};
use crate::graph::Linalg;

/// Two tensors of one shape, with their rows (`axis` -2) or columns (-1) taken in turns.
fn interleaved(first: Tensor, second: Tensor, axis: i64) -> Tensor {
    let mut shape = first.shape();
    let at = shape.len().saturating_sub(axis.unsigned_abs() as usize);
    shape.get_mut(at).into_iter().for_each(|extent| *extent *= 2);
    stack([first, second], axis).reshape(shape)
}

fn blocks(re: Tensor, im: Tensor) -> Tensor {
    interleaved(interleaved(re, -im, -1), interleaved(im, re, -1), -2)
}

fn every_other(x: Tensor, start: i64, axis: i64) -> Tensor {
    x.take(Index::slice(start, None, 2), axis)
}

/// The factor of a Hermitian matrix, of whose diagonal only the real part is read.
pub(super) fn cholesky(a: Tensor) -> Tensor {
    let off_diagonal = |im: Tensor| select(on_diagonal(a.dim(-1)), 0, im);
    let columns = every_other(blocks(a.real(), off_diagonal(a.imag())).cholesky(), 0, -1);
    complex(every_other(columns, 0, -2), off_diagonal(every_other(columns, 1, -2)))
}

/// The solution with the `triangle` of a matrix, from the `solver` for that triangle of real matrices. As in every
/// complex system, the first columns of `a` and those of `b` and the result are real parts above imaginary ones.
pub(super) fn substitute(
    a: Tensor,
    b: Tensor,
    triangle: fn(Tensor) -> Tensor,
    solver: impl Fn(Tensor, Tensor) -> Tensor,
) -> Tensor {
    let n = a.dim(-1) / 2;
    let [a, b] = [a.take(..n, -1), b].map(|parts| complex(parts.take(..n, -2), parts.take(n.., -2)));
    let is_pivot = on_diagonal(n);
    let pivots = select(is_pivot, a, 0).sum_keepdims(-1);
    let (unit, b) = (select(is_pivot, 1, triangle(a) / pivots), b / pivots);
    let x = solver(blocks(unit.real(), unit.imag()), interleaved(b.real(), b.imag(), -2));
    concat([every_other(x, 0, -2), every_other(x, 1, -2)], -2)
}

/// A routine on the rows of a complex matrix of `f64`.
pub(super) fn routine_on_rows(kind: ComplexRoutine, a: Tensor) -> Tensor {
    routine(Linalg::Complex(kind), [concat([a.real(), a.imag()], -1)])
}

/// The complex matrix whose rows such a routine gave.
pub(super) fn from_rows(parts: Tensor) -> Tensor {
    let n = parts.dim(-1) / 2;
    complex(parts.take(..n, -1), parts.take(n.., -1))
}

/// Up to three rows are written out, so that they fuse with what is around them.
pub(super) fn det(a: Tensor) -> Tensor {
    let wide = a.cast(DType::C128);
    let entry = |row: usize, column: usize| wide.take(row..=row, -2).take(column..=column, -1);
    let minor = |row, left, right| {
        entry(row, left) * entry(row + 1, right) - entry(row, right) * entry(row + 1, left)
    };
    let det = match a.dim(-1) {
        0 => wide.sum_keepdims([-2, -1]).ones_like(),
        1 => entry(0, 0),
        2 => minor(0, 0, 1),
        3 => entry(0, 0) * minor(1, 1, 2) - entry(0, 1) * minor(1, 0, 2) + entry(0, 2) * minor(1, 0, 1),
        _ => from_rows(routine_on_rows(ComplexRoutine::Det, wide)),
    };
    det.squeeze([-2, -1]).cast(a.dtype())
}
