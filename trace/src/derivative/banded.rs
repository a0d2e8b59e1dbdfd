//! The product with a banded matrix's tangent, which the derivative of its solve needs.

use super::formula::{Known, Tangent};
use crate::graph::{Builder, Id};

/// `x`, with row `i` taken from row `i + by`, or else zero.
fn shifted(b: &mut Builder, x: Id, by: isize) -> Id {
    let mut ty = b.ty(x).clone();
    let axis = ty.shape.len() - 2;
    let kept = ty.shape[axis] - by.unsigned_abs();
    let rows = b.narrow(x, axis, by.max(0) as usize, kept);
    ty.shape[axis] = by.unsigned_abs();
    let zeros = b.zero(ty);
    b.concat(&if by > 0 { [rows, zeros] } else { [zeros, rows] }, axis)
}

/// The matrix that has a `tangent` for its `band`, or its transpose, times `x`. See
/// [`Linalg::SolveBanded`](crate::graph::Linalg::SolveBanded).
pub(super) fn band_product<'a>(
    band: Known<'a>,
    tangent: Tangent<'a>,
    below: usize,
    transposed: bool,
    x: Known<'a>,
) -> Tangent<'a> {
    let shape = x.shape();
    let axis = shape.len() - 2;
    let offsets = (0..band.shape()[axis]).map(|d| (d, d as isize - below as isize));
    offsets.filter(|(_, offset)| offset.unsigned_abs() < shape[axis]).fold(
        tangent.absent(),
        |sum, (d, offset)| {
            let column = |b: &mut Builder, band: Id| {
                let diagonal = b.narrow(band, axis, d, 1);
                let column = b.transpose(diagonal);
                // Row `i` of the transpose has the element of row `i - offset`.
                let column = if transposed { shifted(b, column, -offset) } else { column };
                b.broadcast(column, &shape)
            };
            let factors = x.with(|b, x| shifted(b, x, if transposed { -offset } else { offset }));
            sum + tangent.map(|b, t| t.moved(b, column)) * factors
        },
    )
}
