//! Solves with matrices whose entries lie near the diagonal.

use gradlift_runtime::DType;

use super::dims::broadcast_shapes;
use super::linalg::solution;
use super::operand::{Domain, check_same_precision};
use super::{Tensor, concat, stack, zeros};
use crate::graph::{Linalg, Shape};
use crate::record::{compose, refuse};
use crate::sparse::Pattern;

/// The most diagonals of a sparse matrix that is solved as a band. Its derivative has a term for each.
const MOST_DIAGONALS: usize = 65;
/// The most elements of that band for each of its entries.
const MOST_FILL: usize = 4;

/// Matrices of `f64`, as [`Linalg::SolveBanded`] takes them.
pub(super) struct Band {
    diagonals: Tensor,
    below: usize,
}

impl Band {
    /// The band of a square sparse matrix, if it is narrow and well filled.
    pub fn of(pattern: &Pattern, values: Tensor) -> Option<Band> {
        let (places, [n, _]) = (|| pattern.rows().iter().zip(pattern.columns()), pattern.shape());
        let below = places().map(|(i, &j)| i.saturating_sub(j)).max()?;
        let width = below + 1 + places().map(|(&i, j)| j.saturating_sub(i)).max()?;
        if width > MOST_DIAGONALS || width * n > MOST_FILL * pattern.len() {
            return None;
        }
        let mut sources = vec![pattern.len(); width * n];
        places().enumerate().for_each(|(entry, (i, j))| sources[(below + j - i) * n + i] = entry);
        let batch = &values.shape()[..values.rank() - 1];
        let diagonals = padded(values, false).take(sources, -1).reshaped(&[batch, &[width, n]].concat());
        Some(Band { diagonals, below })
    }

    /// The solutions for right-hand sides that are matrices and have the whole batch.
    pub fn solve(&self, sides: Tensor) -> Tensor {
        let kind = Linalg::SolveBanded { below: self.below as u32, transposed: false };
        sides.by_parts(|part| part.in_double(|part| solution(kind, [self.diagonals, part])))
    }
}

/// `x` with a zero before or after its last axis.
fn padded(x: Tensor, before: bool) -> Tensor {
    let zero = zeros([&x.shape()[..x.rank() - 1], &[1]].concat());
    concat(if before { [zero, x] } else { [x, zero] }, -1)
}

/// The `x` with `a x = b`, where the real matrix `a` has `n` elements `on` its diagonal, and `n - 1` just `below` and
/// `above` it. `b` is a vector, a matrix or a batch of matrices, and leading axes broadcast.
///
/// It pivots, and takes time in proportion to `n`. A singular matrix gives NaN or huge numbers, not an error.
#[track_caller]
pub fn solve_tridiagonal(below: Tensor, on: Tensor, above: Tensor, b: Tensor) -> Tensor {
    compose(|| {
        let [lower, main, upper] = [below, on, above].map(|x| x.checked("solve_tridiagonal", Domain::Floats));
        let (lower, main, upper, right) = (lower?, main?, upper?, b.ty()?);
        [&lower, &upper, &right]
            .into_iter()
            .try_for_each(|ty| check_same_precision("solve a system of", &main, ty))?;
        let beside =
            |n: &usize| [&lower, &upper].iter().all(|ty| ty.shape.last() == Some(&n.saturating_sub(1)));
        let Some(&n) = main.shape.last().filter(|n| beside(n)) else {
            refuse!(
                Shape,
                "solve_tridiagonal takes diagonals of n - 1, n and n - 1 elements, not {lower}, {main} and {upper}"
            );
        };
        let sides = if right.rank() == 1 { b.unsqueeze(1) } else { b }.ty()?.shape;
        let Some((own, &[_, k])) = sides.split_last_chunk().filter(|(_, [rows, _])| *rows == n) else {
            refuse!(Shape, "cannot solve a tridiagonal system of {n} rows for {right}");
        };
        let matrices = [&lower, &main, &upper]
            .iter()
            .try_fold(Shape::new(), |batch, ty| broadcast_shapes(&batch, &ty.shape[..ty.rank() - 1]));
        let batch = matrices.as_ref().and_then(|matrices| broadcast_shapes(matrices, own));
        let Some((matrices, batch)) = matrices.zip(batch) else {
            refuse!(
                Shape,
                "cannot solve a system of {lower}, {main} and {upper} for {right}: the leading axes do not broadcast"
            );
        };
        let mut x = b.reshaped(&sides).broadcast_to([&batch[..], &[n, k]].concat());
        if n > 0 {
            let [below, on, above] = [below, on, above].map(|x| x.cast(DType::F64));
            let rows = [padded(below, true), on, padded(above, false)]
                .map(|row| row.broadcast_to([&matrices[..], &[n]].concat()));
            x = Band { diagonals: stack(rows, -2), below: 1 }.solve(x);
        }
        Ok(if right.rank() == 1 { x.squeeze(-1) } else { x })
    })
}
