//! The Jacobian of a function from vectors to vectors of the same length, in the form that is quickest to solve with.

use crate::api::{Sparse, Tensor, Tree, apply, concat, eye, select};

/// Up to this order a dense solve is written out, and a pattern saves nothing.
const SMALL: usize = 8;
/// A matrix is dense if more than one place in this many has an entry.
const SPARSITY: usize = 4;

pub enum Matrix {
    Dense(Tensor),
    Sparse(Sparse),
}

impl Matrix {
    pub fn jacobian(f: impl FnOnce(Tensor) -> Tensor, x: Tensor) -> Matrix {
        let n = x.size();
        if n <= SMALL {
            return Matrix::Dense(apply::jacfwd(f, x));
        }
        let sparse = apply::sparse_jacobian(f, x);
        if sparse.pattern.len() / n > n / SPARSITY {
            Matrix::Dense(sparse.to_dense())
        } else {
            Matrix::Sparse(sparse)
        }
    }

    pub fn is_finite(&self) -> Tensor {
        match self {
            Matrix::Dense(matrix) => matrix.is_finite().all(),
            Matrix::Sparse(matrix) => matrix.values.is_finite().all(),
        }
    }

    /// `diagonal` times the identity, less the finite entries of this matrix.
    pub fn taken_from(&self, diagonal: Tensor) -> Matrix {
        let negated = |entries: Tensor| select(entries.is_finite(), -entries, 0.0);
        match self {
            Matrix::Dense(matrix) => {
                let entries = negated(*matrix);
                Matrix::Dense(select(eye(matrix.dim(0)).ne(0), entries + diagonal, entries))
            }
            Matrix::Sparse(Sparse { pattern, values, .. }) => {
                let [n, _] = pattern.shape();
                let [rows, columns] = [pattern.rows(), pattern.columns()]
                    .map(|places| Vec::from_iter(places.iter().copied().chain(0..n)));
                let values = concat([negated(*values), diagonal.broadcast_to([n])], 0);
                Matrix::Sparse(Sparse::from_triplets([n, n], &rows, &columns, values))
            }
        }
    }

    /// The product of the entries' magnitudes with `x`.
    pub fn magnitude(&self, x: Tensor) -> Tensor {
        match self {
            Matrix::Dense(matrix) => matrix.abs().matmul(x),
            Matrix::Sparse(matrix) => matrix.map_leaves(Tensor::abs).matmul(x),
        }
    }

    pub fn solve(&self, b: Tensor) -> Tensor {
        match self {
            Matrix::Dense(matrix) => matrix.solve(b),
            Matrix::Sparse(matrix) => matrix.solve(b),
        }
    }
}
