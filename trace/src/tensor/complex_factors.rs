//! The determinant, Cholesky factor and triangular solves of complex matrices, computed in `f64`.
//!
//! With each entry written as the real block `[[re, -im], [im, re]]`, a triangle with a real diagonal is a real triangle,
//! so the real routines serve. A real determinant has lost the phase, so that one is an elimination of its own.

use gradlift_runtime::DType;

use super::make::{iota, on_diagonal};
use super::{Index, Tensor, complex, concat, select, stack};
use crate::transform::repeat_checkpointed;

/// The most rows of a determinant that is written out.
const WRITTEN_OUT: usize = 3;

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

/// Elimination with complete pivoting, until the rest can be written out. So nothing is divided by zero unless the rank
/// is short by four, and then the derivatives up to the third are rightly zero.
pub(super) fn det(a: Tensor) -> Tensor {
    let (n, wide) = (a.dim(-1), a.cast(DType::C128));
    let one = wide.sum_keepdims([-2, -1]).ones_like();
    let (product, rest) = match n.saturating_sub(WRITTEN_OUT) {
        0 => (one, wide),
        steps => repeat_checkpointed(steps, eliminate, (one, wide)),
    };
    let entry = |row: usize, column: usize| rest.take(row..=row, -2).take(column..=column, -1);
    let minor = |row, left, right| {
        entry(row, left) * entry(row + 1, right) - entry(row, right) * entry(row + 1, left)
    };
    let last = match n {
        0 => one,
        1 => entry(0, 0),
        2 => minor(0, 0, 1),
        _ => entry(0, 0) * minor(1, 1, 2) - entry(0, 1) * minor(1, 0, 2) + entry(0, 2) * minor(1, 0, 1),
    };
    (if n > WRITTEN_OUT { product * last } else { last }).squeeze([-2, -1]).cast(a.dtype())
}

/// One step. What is left of the matrix closes up in its top left corner, with zeros around it.
fn eliminate((product, a): (Tensor, Tensor)) -> (Tensor, Tensor) {
    let (n, size) = (a.dim(-1), a.rough_size());
    let (rows, columns) = (iota(n).unsqueeze(1), iota(n));
    let row = size.max_axis(-1).argmax_axis(-1).unsqueeze(-1).unsqueeze(-1);
    let across = select(rows.eq(row), a, 0).sum_keepdims(-2);
    let column = across.rough_size().argmax_axis(-1).unsqueeze(-1);
    let [down, pivot] = [a, across].map(|x| select(columns.eq(column), x, 0).sum_keepdims(-1));
    let rest = a - down / select(pivot.eq(0), 1, pivot) * across;
    let without = |x: Tensor, is_before: Tensor, axis: i64| {
        let next = concat([x.take(1.., axis), x.take(..1, axis).zeros_like()], axis);
        select(is_before, x, next)
    };
    let signed = select(((row + column) & 1).eq(0), pivot, -pivot);
    (product * signed, without(without(rest, rows.lt(row), -2), columns.lt(column), -1))
}
