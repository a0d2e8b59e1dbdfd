//! The derivatives of the factorisations and solves.

use super::formula::{Known, Tangent};
use crate::graph::{Binary, Linalg, Shape};

/// The most rows for which a pseudo-inverse is solved from an identity. Past it, that identity would be far
/// larger than the matrix, and the normal equations are used, which square the condition number.
const MAX_IDENTITY: usize = 1024;

/// The tangent of `y`, the result of `kind` on `args`.
pub(super) fn tangent<'a>(kind: Linalg, args: &[(Known<'a>, Tangent<'a>)], y: Known<'a>) -> Tangent<'a> {
    let ((a, da), (b, db)) = (args[0], args[args.len() - 1]);
    let shape = a.shape();
    let matrix = [shape.len() - 2, shape.len() - 1].into_iter().collect();
    let inverse_transposed = || solve(Linalg::Solve, a.transposed(), identity(a, &shape));
    let lower = || triangle(a, &shape, Binary::Le);
    match kind {
        Linalg::Solve => a.solve(kind, db - da.matmul(y)),
        Linalg::SolveLower => a.solve(kind, db - da.only(lower()).matmul(y)),
        Linalg::SolveUpper => a.solve(kind, db - da.only(lower().transposed()).matmul(y)),
        Linalg::Det => (da * a.with(|b, a| b.linalg(Linalg::Cofactor, &[a]))).sum(matrix),
        Linalg::LogDet => (da * inverse_transposed()).sum(matrix),
        // The cofactors are `det(a) a^-T`. Unlike their value, this needs `a` to be invertible.
        Linalg::Cofactor => {
            let inverse = inverse_transposed();
            (da * y).sum(matrix).broadcast(&shape) * inverse - y.matmul(da.transposed()).matmul(inverse)
        }
        // `y^-1 da y^-T` is `y^-1 dy` plus its transpose, and `y^-1 dy` is lower triangular.
        Linalg::Cholesky => {
            let strict = triangle(a, &shape, Binary::Lt);
            let symmetric = da.only(lower()) + da.only(strict).transposed();
            let whitened = y.solve(Linalg::SolveLower, y.solve(Linalg::SolveLower, symmetric).transposed());
            y.matmul(whitened.only(lower()) * strict.select(a.fill(1.0), a.fill(0.5))).only(lower())
        }
        Linalg::Lstsq => {
            let (inverse, residual) = (pseudo_inverse(a, &shape), b - product(a, y));
            let gram_inverse = product(inverse, inverse.transposed());
            inverse.matmul(db - da.matmul(y)) + gram_inverse.matmul(da.transposed().matmul(residual))
        }
    }
}

fn solve<'a>(kind: Linalg, a: Known<'a>, rhs: Known<'a>) -> Known<'a> {
    a.with(|b, a| b.linalg(kind, &[a, rhs.id]))
}

fn product<'a>(left: Known<'a>, right: Known<'a>) -> Known<'a> {
    left.with(|b, left| b.matmul(left, right.id))
}

fn pseudo_inverse<'a>(a: Known<'a>, shape: &[usize]) -> Known<'a> {
    let (mut square, rows) = (Shape::from(shape), shape[shape.len() - 2]);
    square[shape.len() - 1] = rows;
    if rows <= MAX_IDENTITY {
        solve(Linalg::Lstsq, a, identity(a, &square))
    } else {
        solve(Linalg::Solve, product(a.transposed(), a), a.transposed())
    }
}

/// Where `column op row` holds in a batch of square matrices.
fn triangle<'a>(near: Known<'a>, shape: &[usize], op: Binary) -> Known<'a> {
    near.with(|b, _| {
        let counts = b.iota(shape[shape.len() - 1]);
        let columns = b.broadcast(counts, shape);
        let rows = b.transpose(columns);
        b.binary(op, columns, rows)
    })
}

/// A batch of identity matrices with the element type of `like`.
fn identity<'a>(like: Known<'a>, shape: &[usize]) -> Known<'a> {
    triangle(like, shape, Binary::Eq).with(|b, diagonal| b.cast(diagonal, b.elem(like.id)))
}
