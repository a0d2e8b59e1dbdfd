//! The derivatives of the factorisations and solves.

use super::formula::{Known, Tangent};
use crate::graph::{Binary, Builder, Linalg, Shape};

/// The most rows for which a pseudo-inverse is solved from an identity. Past it, that identity would be far
/// larger than the matrix.
const MAX_IDENTITY: usize = 1024;

/// The most rows for which cofactors are differentiated one by one, which takes the fifth power of that size.
const MAX_MINORS: usize = 4;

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
        Linalg::Cofactor if shape[shape.len() - 1] <= MAX_MINORS => by_minors(a, da, &shape),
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
            inverse.matmul(db - da.matmul(y) + inverse.transposed().matmul(da.transposed().matmul(residual)))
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
        // The normal equations square the condition number, so they only precondition: the result is the same
        // for any invertible matrix in the place of `guess`.
        let gram = product(a.transposed(), a).with(Builder::stop_gradient);
        let guess = solve(Linalg::Solve, gram, identity(gram, &gram.shape()));
        let rough = product(guess, a.transposed());
        solve(Linalg::Solve, product(rough, a), rough)
    }
}

/// The tangent of the cofactors, at singular matrices too. The cofactor at `(i, j)` is the determinant of `a`
/// with the unit vector `j` for its row `i`.
fn by_minors<'a>(a: Known<'a>, da: Tangent<'a>, shape: &[usize]) -> Tangent<'a> {
    let (n, count) = (shape[shape.len() - 1], shape.iter().product::<usize>());
    // The axes are the batch, `i`, `j`, and the rows and columns of each such matrix.
    let (narrow, wide) = ([count / (n * n), 1, 1, n, n], [count / (n * n), n, n, n, n]);
    let position = |axis: usize| {
        a.with(|b, _| {
            let counts = b.iota(n);
            let counts = b.reshape(counts, &[0, 1, 2, 3, 4].map(|k| if k == axis { n } else { 1 }));
            b.broadcast(counts, &wide)
        })
    };
    let replaced = position(1).binary(Binary::Eq, position(3));
    let copies = a.with(|b, a| b.reshape(a, &narrow)).with(|b, a| b.broadcast(a, &wide));
    let unit = position(2).binary(Binary::Eq, position(4)).select(copies.fill(1.0), copies.fill(0.0));
    let slopes = replaced.select(unit, copies).with(|b, all| b.linalg(Linalg::Cofactor, &[all]));
    let reshaped = |t: Tangent<'a>, shape: &[usize]| t.map(|b, t| t.moved(b, |b, x| b.reshape(x, shape)));
    let terms = reshaped(da, &narrow).broadcast(&wide) * replaced.select(slopes.fill(0.0), slopes);
    reshaped(terms.sum([3, 4].into_iter().collect()), shape)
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
