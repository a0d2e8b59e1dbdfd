//! Products, factorisations and solves. Axes before the last two are a batch.

use gradlift_runtime::{DType, Result};

use super::dims::broadcast_shapes;
use super::make::{iota, on_diagonal};
use super::operand::{Domain, check_same_precision};
use super::{Tensor, complex, complex_factors, concat, eye, select};
use crate::graph::{Linalg, Span};
use crate::record::{TensorType, check_size, compose, refuse};

/// Products, and the parts of matrices.
impl Tensor {
    /// The matrix product, as NumPy's `@`: a vector counts as a row on the left and as a column on the right, and
    /// leading axes broadcast.
    #[track_caller]
    pub fn matmul(self, other: Tensor) -> Tensor {
        compose(|| {
            let (a, b) = (self.checked("matmul", Domain::Numbers)?, other.ty()?);
            check_same_precision("multiply", &a, &b)?;
            if a.rank() == 0 || b.rank() == 0 {
                refuse!(Shape, "cannot multiply {a} by {b} as matrices: for a scalar, use `*`");
            }
            let (left_batch, m, k) = as_matrices(&a.shape).unwrap_or((&[], 1, a.shape[0]));
            let (right_batch, inner, n) = as_matrices(&b.shape).unwrap_or((&[], b.shape[0], 1));
            if k != inner {
                refuse!(Shape, "cannot multiply {a} by {b}: inner sizes {k} and {inner} differ");
            }
            let Some(batch) = broadcast_shapes(left_batch, right_batch) else {
                refuse!(Shape, "cannot multiply {a} by {b}: the leading axes do not broadcast");
            };
            let mut shape = batch.clone();
            shape.extend((a.rank() > 1).then_some(m).into_iter().chain((b.rank() > 1).then_some(n)));
            check_size(&shape, 1)?;
            let (left, right) = if right_batch.is_empty() {
                // One tall product is faster than a batch of short ones.
                (self.reshaped(&[left_batch.iter().product::<usize>() * m, k]), other.reshaped(&[k, n]))
            } else {
                (self.broadcast_to(matrices(&batch, m, k)), other.broadcast_to(matrices(&batch, k, n)))
            };
            Ok(product(left, right, a.dtype).reshaped(&shape))
        })
    }

    /// The sum of the products of two vectors' elements. Neither is conjugated.
    #[track_caller]
    pub fn dot(self, other: Tensor) -> Tensor {
        compose(|| {
            let (a, b) = (self.ty()?, other.ty()?);
            if a.rank() != 1 || b.rank() != 1 {
                refuse!(Shape, "dot takes two vectors, not {a} and {b}: for matrices, use matmul");
            }
            Ok(self.matmul(other))
        })
    }

    /// The matrix of the product of each element of `self` with each of `other`.
    #[track_caller]
    pub fn outer(self, other: Tensor) -> Tensor {
        self.flatten().unsqueeze(1) * other.flatten()
    }

    /// The diagonal of a matrix, or the diagonal matrix of a vector.
    #[track_caller]
    pub fn diag(self) -> Tensor {
        compose(|| {
            let ty = self.ty()?;
            match ty.shape[..] {
                [n] => Ok(select(on_diagonal(n), self, self.zeros_like())),
                [_, _] => self.diagonals(),
                _ => refuse!(Shape, "diag takes a vector or a matrix, not {ty}"),
            }
        })
    }

    /// The sum of the diagonal of each matrix.
    #[track_caller]
    pub fn trace(self) -> Tensor {
        compose(|| Ok(self.diagonals()?.sum_axis(-1)))
    }

    /// Each matrix with zeros above its diagonal.
    #[track_caller]
    pub fn tril(self) -> Tensor {
        compose(|| self.triangle(Tensor::ge))
    }

    /// Each matrix with zeros below its diagonal.
    #[track_caller]
    pub fn triu(self) -> Tensor {
        compose(|| self.triangle(Tensor::le))
    }

    fn triangle(self, keep: fn(Tensor, Tensor) -> Tensor) -> Result<Tensor> {
        let ty = self.ty()?;
        let Some((_, m, n)) = as_matrices(&ty.shape) else {
            refuse!(Shape, "only a matrix has a triangle, and {ty} is none")
        };
        Ok(select(keep(iota(m).unsqueeze(1), iota(n)), self, self.zeros_like()))
    }

    /// The diagonal of the last two axes.
    pub(super) fn diagonals(self) -> Result<Tensor> {
        let ty = self.ty()?;
        let Some((batch, m, n)) = as_matrices(&ty.shape) else {
            refuse!(Shape, "only a matrix has a diagonal, and {ty} is none")
        };
        let window = Span::along(batch.len() + 1, batch.len(), Span { start: 0, step: n as isize + 1 });
        let shape = [batch, &[m.min(n)]].concat();
        Ok(self.reshaped(&[batch, &[m * n]].concat()).partwise(|b, x| b.slice(x, &window, &shape)))
    }
}

/// Factorisations and solves. A matrix that has none gives NaN or infinities, not an error.
impl Tensor {
    /// The lower factor `l` with `l lᴴ = self`, from the lower triangle of a real or Hermitian positive definite matrix.
    #[track_caller]
    pub fn cholesky(self) -> Tensor {
        compose(|| {
            self.square_matrices("cholesky", Domain::FloatsOrComplex)?;
            if self.is_complex() {
                return Ok(complex_factors::cholesky(self));
            }
            Ok(self.in_double(|a| routine(Linalg::Cholesky, [a])))
        })
    }

    /// The determinant. Its derivatives of every order are right at singular matrices too.
    #[track_caller]
    pub fn det(self) -> Tensor {
        compose(|| {
            self.square_matrices("det", Domain::FloatsOrComplex)?;
            Ok(if self.is_complex() { complex_factors::det(self) } else { self.of_pivots(Linalg::Det) })
        })
    }

    /// The logarithm of the determinant's magnitude.
    #[track_caller]
    pub fn logdet(self) -> Tensor {
        compose(|| {
            self.square_matrices("logdet", Domain::FloatsOrComplex)?;
            let of = |real: Tensor| real.of_pivots(Linalg::LogDet);
            Ok(if self.is_complex() { 0.5 * of(self.embedded()) } else { of(self) })
        })
    }

    /// The inverse. Where it would only multiply something, [`solve`](Tensor::solve) is faster and more accurate.
    #[track_caller]
    pub fn inv(self) -> Tensor {
        compose(|| {
            let ty = self.square_matrices("inv", Domain::FloatsOrComplex)?;
            Ok(self.solve(eye(ty.shape[ty.rank() - 1]).cast(ty.dtype.real())))
        })
    }

    /// The `x` with `self x = b`, where `b` is a vector, a matrix or a batch of matrices.
    #[track_caller]
    pub fn solve(self, b: Tensor) -> Tensor {
        compose(|| {
            self.square_matrices("solve", Domain::FloatsOrComplex)?;
            self.system(b, |a, b| {
                solution(Linalg::Solve { transposed: false }, [routine(Linalg::Lu, [a]), b])
            })
        })
    }

    /// [`solve`](Tensor::solve) with the lower triangle of a matrix.
    #[track_caller]
    pub fn solve_triangular(self, b: Tensor) -> Tensor {
        compose(|| self.triangular_system("solve_triangular", true, b))
    }

    /// [`solve`](Tensor::solve) with the upper triangle of a matrix.
    #[track_caller]
    pub fn solve_upper_triangular(self, b: Tensor) -> Tensor {
        compose(|| self.triangular_system("solve_upper_triangular", false, b))
    }

    /// The shortest `x` that minimises `|self x - b|`.
    ///
    /// A column counts as dependent if it lies within rounding error of the others' span, relative to its own
    /// length. Derivatives are those among matrices of the same rank.
    #[track_caller]
    pub fn lstsq(self, b: Tensor) -> Tensor {
        compose(|| {
            let single = self.checked("lstsq", Domain::FloatsOrComplex)?.dtype.real() == DType::F32;
            self.system(b, |a, b| {
                solution(
                    Linalg::Lstsq { transposed: false },
                    [routine(Linalg::Orthogonal { single }, [a]), a, b],
                )
            })
        })
    }

    fn triangular_system(self, name: &str, lower: bool, b: Tensor) -> Result<Tensor> {
        self.square_matrices(name, Domain::FloatsOrComplex)?;
        let real = |a, b| solution(Linalg::SolveTriangular { lower, transposed: false }, [a, b]);
        let triangle = if lower { Tensor::tril } else { Tensor::triu };
        self.system(b, |a, b| {
            if self.is_complex() { complex_factors::substitute(a, b, triangle, real) } else { real(a, b) }
        })
    }

    pub(super) fn square_matrices(self, name: &str, domain: Domain) -> Result<TensorType> {
        let ty = self.checked(name, domain)?;
        if as_matrices(&ty.shape).is_none_or(|(_, m, n)| m != n) {
            refuse!(Shape, "{name} takes a square matrix, or a batch of them, not {ty}");
        }
        Ok(ty)
    }

    /// Matrices are factorised in `f64`, and only results are rounded.
    pub(super) fn in_double(self, f: impl FnOnce(Tensor) -> Tensor) -> Tensor {
        f(self.cast(DType::F64)).cast(self.dtype())
    }

    fn of_pivots(self, kind: Linalg) -> Tensor {
        self.in_double(|a| routine(kind, [routine(Linalg::Lu, [a])])).squeeze([-2, -1])
    }

    /// The real matrix that acts on stacked real and imaginary parts as this complex one does.
    fn embedded(self) -> Tensor {
        let (re, im) = (self.real(), self.imag());
        concat([concat([re, -im], -1), concat([im, re], -1)], -2)
    }

    /// The solution of a system, from a `solver` for matrices of `f64`, whose right-hand sides have the whole batch.
    fn system(self, right: Tensor, solver: impl Fn(Tensor, Tensor) -> Tensor) -> Result<Tensor> {
        let (a, b) = (self.ty()?, right.ty()?);
        check_same_precision("solve a system of", &a, &b)?;
        let sides = as_matrices(&b.shape).or(b.shape.first().map(|&rows| (&[][..], rows, 1)));
        let fitting = as_matrices(&a.shape).zip(sides).filter(|(left, right)| left.1 == right.1);
        let Some(((left_batch, m, n), (right_batch, _, k))) = fitting else {
            refuse!(
                Shape,
                "cannot solve a system of {a} for {b}: it needs a matrix, and as many rows on the right"
            );
        };
        let Some(batch) = broadcast_shapes(left_batch, right_batch) else {
            refuse!(Shape, "cannot solve a system of {a} for {b}: the leading axes do not broadcast");
        };
        let solver = |a: Tensor, b: Tensor| b.in_double(|b| solver(a.cast(DType::F64), b));
        let right = right.reshaped(&matrices(right_batch, m, k)).broadcast_to(matrices(&batch, m, k));
        let solution = if self.is_complex() {
            let both = solver(self.embedded(), concat([right.real(), right.imag()], -2));
            complex(both.narrow(batch.len(), 0, n), both.narrow(batch.len(), n, n))
        } else {
            right.by_parts(|part| solver(self, part))
        };
        Ok(if b.rank() == 1 { solution.squeeze(-1) } else { solution })
    }
}

pub(super) fn routine<const N: usize>(kind: Linalg, operands: [Tensor; N]) -> Tensor {
    Tensor::primitive(operands, |b, operands| b.linalg(kind, &operands))
}

/// A routine whose last operand has the whole batch. The others are broadcast only now, so that a matrix is
/// factorised as it stands, in the node that its other uses share.
pub(super) fn solution<const N: usize>(kind: Linalg, operands: [Tensor; N]) -> Tensor {
    let shape = operands[N - 1].shape();
    let batch = &shape[..shape.len().saturating_sub(2)];
    routine(kind, operands.map(|x| x.broadcast_to(matrices(batch, x.dim(-2), x.dim(-1)))))
}

/// The batch, the rows and the columns of a shape with at least two axes.
pub(super) fn as_matrices(shape: &[usize]) -> Option<(&[usize], usize, usize)> {
    shape.split_last_chunk().map(|(batch, &[rows, columns])| (batch, rows, columns))
}

pub(super) fn matrices(batch: &[usize], rows: usize, columns: usize) -> Vec<usize> {
    [batch, &[rows, columns]].concat()
}

/// The product of matrices with one batch and one precision.
fn product(left: Tensor, right: Tensor, dtype: DType) -> Tensor {
    if dtype == DType::I64 {
        return (left.unsqueeze(-1) * right.unsqueeze(-3)).sum_axis(-2);
    }
    bilinear(left, right, |left, right| {
        Tensor::primitive([left, right], |b, [left, right]| b.matmul(left, right))
    })
}

/// A bilinear function of `real` tensors, extended to complex ones.
pub(super) fn bilinear(left: Tensor, right: Tensor, real: impl Fn(Tensor, Tensor) -> Tensor) -> Tensor {
    if !left.is_complex() {
        right.by_parts(|part| real(left, part))
    } else if !right.is_complex() {
        left.by_parts(|part| real(part, right))
    } else {
        let (a, b, c, d) = (left.real(), left.imag(), right.real(), right.imag());
        complex(real(a, c) - real(b, d), real(a, d) + real(b, c))
    }
}
