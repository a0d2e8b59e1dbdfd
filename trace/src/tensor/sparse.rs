//! Sparse matrices as operands. All but the solve are gathers and scatters.

use gradlift_runtime::linalg::sparse_structure;
use gradlift_runtime::{DType, Result};

use super::banded::Band;
use super::dims::broadcast_shapes;
use super::linalg::solution;
use super::operand::{Domain, check_same_precision};
use super::{Index, Tensor, zeros};
use crate::graph::Linalg;
use crate::record::{TensorType, compose, constant, refuse, reported};
use crate::sparse::{Pattern, Sparse};

/// A sparse matrix as an operand. All of this differentiates in the values and in the dense operand.
///
/// Axes of the values before the last are a batch of matrices with one pattern. A result of `sparse_hessian` stands
/// for the triangle that it holds, not for the symmetric matrix.
impl Sparse {
    /// The matrix with `values[k]` at `(rows[k], columns[k])`, in any order. Repeated places add up.
    ///
    /// The result's [`values`](Sparse::values) are in the order of its [`Pattern`].
    #[track_caller]
    pub fn from_triplets(shape: [usize; 2], rows: &[usize], columns: &[usize], values: Tensor) -> Sparse {
        reported(assembled(shape, rows, columns, values)).unwrap_or_else(Sparse::poisoned)
    }

    /// The transpose.
    #[doc(alias = "transpose")]
    #[must_use = "an operation returns a new matrix and changes nothing"]
    #[track_caller]
    pub fn t(&self) -> Sparse {
        let (pattern, [height, width]) = (&self.pattern, self.pattern.shape());
        let transposed = self
            .ty()
            .and_then(|_| assembled([width, height], pattern.columns(), pattern.rows(), self.values));
        reported(transposed).unwrap_or_else(Sparse::poisoned)
    }

    /// The same matrix as a tensor, with zeros outside the pattern.
    #[track_caller]
    pub fn to_dense(&self) -> Tensor {
        compose(|| {
            let ty = self.ty()?;
            let batch = &ty.shape[..ty.rank() - 2];
            let mut places = vec![Index::from(..); batch.len()];
            places.extend([self.pattern.rows().into(), self.pattern.columns().into()]);
            Ok(zeros(&ty.shape[..]).cast(ty.dtype).set(places, self.values))
        })
    }

    /// The product `self x`, where `x` is a vector, a matrix or a batch of matrices.
    ///
    /// Only entries are multiplied, so a NaN in `x` reaches only the rows that have an entry in its column.
    #[track_caller]
    pub fn matmul(&self, x: Tensor) -> Tensor {
        compose(|| self.product(x, Side::Right))
    }

    /// The product `x self`, with the dense operand on the left.
    #[track_caller]
    pub fn rmatmul(&self, x: Tensor) -> Tensor {
        compose(|| self.product(x, Side::Left))
    }

    /// The `x` with `self x = b`, for a real square matrix, where `b` is a vector, a matrix or a batch of matrices.
    ///
    /// It is an LU factorisation with partial pivoting, whose columns are ordered while tracing. A singular matrix gives
    /// NaN or infinities, not an error. Unless the entries lie in a narrow band, the kernel allocates the factors, and a
    /// thread keeps its last ones for further solves with the same matrix, such as those of a derivative.
    #[track_caller]
    pub fn solve(&self, b: Tensor) -> Tensor {
        compose(|| {
            let (a, right, [n, width]) = (self.ty()?, b.ty()?, self.pattern.shape());
            Domain::Floats.check("a sparse solve", &a)?;
            check_same_precision("solve a system of", &a, &right)?;
            if n != width {
                refuse!(Shape, "solve takes a square matrix, not sparse {a}");
            }
            let sides = if right.rank() == 1 { b.unsqueeze(1) } else { b }.ty()?.shape;
            let Some((own, &[_, k])) = sides.split_last_chunk().filter(|(_, [rows, _])| *rows == n) else {
                refuse!(
                    Shape,
                    "cannot solve a system of sparse {a} for {right}: it needs {n} rows on the right"
                );
            };
            let Some(batch) = broadcast_shapes(&a.shape[..a.rank() - 2], own) else {
                refuse!(
                    Shape,
                    "cannot solve a system of sparse {a} for {right}: the leading axes do not broadcast"
                );
            };
            let (sides, values) = (
                b.reshaped(&sides).broadcast_to([&batch[..], &[n, k]].concat()),
                self.values.cast(DType::F64),
            );
            let x = if let Some(band) = Band::of(&self.pattern, values) {
                band.solve(sides)
            } else {
                let Some(structure) = sparse_structure(self.pattern.column_starts(), self.pattern.rows())
                else {
                    refuse!(OutOfMemory, "out of memory: cannot order the columns of sparse {a}");
                };
                let (kind, structure) =
                    (Linalg::SparseSolve { transposed: false }, constant(structure).unsqueeze(0));
                sides.by_parts(|part| {
                    part.in_double(|part| solution(kind, [structure, values.unsqueeze(-1), part]))
                })
            };
            Ok(if right.rank() == 1 { x.squeeze(-1) } else { x })
        })
    }

    /// The type of the dense matrix. The values are a public field, so they may no longer fit the pattern.
    fn ty(&self) -> Result<TensorType> {
        let mut ty = self.values.checked("a sparse matrix", Domain::Numbers)?;
        if ty.shape.last() != Some(&self.pattern.len()) {
            refuse!(Shape, "a sparse matrix of {} entries cannot have the values {ty}", self.pattern.len());
        }
        ty.shape.pop();
        ty.shape.extend(self.pattern.shape());
        Ok(ty)
    }

    fn product(&self, x: Tensor, side: Side) -> Result<Tensor> {
        let (a, dense, [height, width]) = (self.ty()?, x.ty()?, self.pattern.shape());
        check_same_precision("multiply", &a, &dense)?;
        let (rows, columns) = (self.pattern.rows(), self.pattern.columns());
        // The axis of `x` that is summed over, and the one that is not.
        let (axis, free, (inner, from), (outer, to), factors) = match side {
            Side::Right => (-2, -1, (width, columns), (height, rows), format!("sparse {a} by {dense}")),
            Side::Left => (-1, -2, (height, rows), (width, columns), format!("{dense} by sparse {a}")),
        };
        if dense.rank() == 0 {
            refuse!(Shape, "cannot multiply {factors} as matrices: for a scalar, multiply the values");
        }
        let x = if dense.rank() == 1 { x.unsqueeze(free) } else { x };
        if x.dim(axis) != inner {
            refuse!(Shape, "cannot multiply {factors}: inner sizes {inner} and {} differ", x.dim(axis));
        }
        if broadcast_shapes(&a.shape[..a.rank() - 2], &dense.shape[..dense.rank().saturating_sub(2)])
            .is_none()
        {
            refuse!(Shape, "cannot multiply {factors}: the leading axes do not broadcast");
        }
        let product = added_up(self.values.unsqueeze(free) * x.take(from, axis), to, outer, axis)?;
        Ok(if dense.rank() == 1 { product.squeeze(free) } else { product })
    }
}

/// Where the dense factor of a product stands.
#[derive(Clone, Copy)]
enum Side {
    Left,
    Right,
}

fn assembled(shape: [usize; 2], rows: &[usize], columns: &[usize], values: Tensor) -> Result<Sparse> {
    let ty = values.checked("a sparse matrix", Domain::Numbers)?;
    if rows.len() != columns.len() || ty.shape.last() != Some(&rows.len()) {
        refuse!(
            Shape,
            "the triplets of a sparse matrix must have one length, not {} rows, {} columns and the values {ty}",
            rows.len(),
            columns.len()
        );
    }
    let (pattern, entries) = Pattern::of_triplets(shape, rows, columns)?;
    let values = if pattern.len() < entries.len() {
        added_up(values, &entries, pattern.len(), -1)?
    } else if entries.is_sorted() {
        values
    } else {
        let mut sources = vec![0; entries.len()];
        entries.iter().enumerate().for_each(|(triplet, &entry)| sources[entry] = triplet);
        values.take(sources, -1)
    };
    Ok(Sparse { pattern, values, colours: 0 })
}

/// The sums of the `terms` that have the same place, of `len` places, along an axis that counts from the end.
fn added_up(terms: Tensor, places: &[usize], len: usize, axis: isize) -> Result<Tensor> {
    let TensorType { dtype, mut shape, .. } = terms.ty()?;
    let axis = shape.len() - axis.unsigned_abs();
    shape[axis] = len;
    let mut indices = vec![Index::from(..); axis];
    indices.push(places.into());
    Ok(zeros(&shape[..]).cast(dtype).scatter_add(indices, terms))
}
