//! Densities of a vector or a matrix. Axes before those are a batch.

use std::f64::consts::TAU;

use gradlift_runtime::{DType, Error, ErrorKind, Result};
use gradlift_trace::tensor::{Index, Operand, Tensor, arange, select};

use super::support::{barrier, checked, is_nonnegative, is_positive, power_at_zero};
use crate::arguments::Precision::{Double, Given};
use crate::arguments::{matrix, real, try_evaluate, vector, vector_or_number};

/// The log density of the Dirichlet distribution along the last axis. One `alpha` may stand for all.
///
/// `y` is in the support if it has no negative element, and sums to 1 within 1e-8 (in `f32`, 1e-4).
#[track_caller]
pub fn dirichlet_lpdf(y: impl Operand, alpha: impl Operand) -> Tensor {
    let arguments = [vector(y), vector_or_number(alpha)];
    try_evaluate("dirichlet_lpdf", Double, arguments, |[y, alpha]| {
        let alpha = as_long_as("dirichlet_lpdf", y, alpha)?;
        let height = alpha.sum_axis(-1).lgamma() - alpha.lgamma().sum_axis(-1);
        let powers =
            select(y.eq(0), power_at_zero(alpha - 1.0), (alpha - 1.0) * select(is_positive(y), y, 1).log());
        let is_inside = is_nonnegative(y).all_axis(-1) & is_one(y.sum_axis(-1), arguments[0].dtype());
        let inside = select(is_inside, powers.sum_axis(-1), barrier(y.abs().sum_axis(-1), is_inside));
        Ok(inside + checked(is_positive(alpha).all_axis(-1), height))
    })
}

/// The log density of the normal distribution along the last axis, whose covariance is `lower` times its transpose.
///
/// One `mean` may stand for all. Only the lower triangle of `lower` is read, and its diagonal must be positive.
#[track_caller]
pub fn multi_normal_cholesky_lpdf(y: impl Operand, mean: impl Operand, lower: impl Operand) -> Tensor {
    const NAME: &str = "multi_normal_cholesky_lpdf";
    try_evaluate(NAME, Given, [vector(y), vector_or_number(mean), matrix(lower)], |[y, mean, lower]| {
        let (n, diagonal) = (y.dim(-1), diagonal(NAME, lower)?);
        if lower.dim(-1) != n {
            return Err(unequal_lengths(NAME, y, lower));
        }
        let residuals = select(y.is_finite(), y, 0) - as_long_as(NAME, y, mean)?;
        let squares = if lower.rank() == 2 && residuals.rank() > 1 {
            // One solve takes all the vectors as its columns.
            let batch = &residuals.shape()[..residuals.rank() - 1];
            let columns = residuals.reshape([batch.iter().product(), n]).t();
            lower.solve_triangular(columns).square().sum_axis(0).reshape(batch)
        } else {
            lower.solve_triangular(residuals.unsqueeze(-1)).square().sum_axis([-2, -1])
        };
        let height = -0.5 * n as f64 * TAU.ln() - checked(is_positive(diagonal), diagonal.log()).sum_axis(-1);
        Ok(height - 0.5 * squares + barrier(y, y.is_finite()).sum_axis(-1))
    })
}

/// The log density of the Cholesky factor of a correlation matrix `c`, whose own density goes with `det(c)^(eta - 1)`.
///
/// It is a density of the elements below the diagonal. Only the lower triangle is read. That is in the support if its
/// diagonal is positive, and the squares of each row sum to 1 within 1e-8 (in `f32`, 1e-4).
#[track_caller]
pub fn lkj_corr_cholesky_lpdf(lower: impl Operand, eta: impl Operand) -> Tensor {
    let arguments = [matrix(lower), real(eta)];
    try_evaluate("lkj_corr_cholesky_lpdf", Double, arguments, |[lower, eta]| {
        let diagonal = diagonal("lkj_corr_cholesky_lpdf", lower)?;
        let squares = lower.tril().square().sum_axis(-1);
        let is_inside = diagonal.gt(0) & is_one(squares, arguments[0].dtype());
        let logs = select(is_inside, diagonal, 1).take(Index::slice(1, None, 1), -1).log();
        // Each partial correlation has a beta distribution from -1 to 1, and `k + 1` of them share a shape.
        let (k, each) = (arange(logs.dim(-1)), eta.unsqueeze(-1));
        let volume = ((k + 1.0) * (each + 0.5 * k).lbeta(0.5)).sum_axis(-1);
        let powers = ((2.0 * (each - 1.0) + k.flip(0)) * logs).sum_axis(-1);
        Ok(powers - checked(is_positive(eta), volume) + barrier(squares, is_inside).sum_axis(-1))
    })
}

/// Where a sum of numbers of this type is 1, but for their rounding.
fn is_one(sum: Tensor, dtype: DType) -> Tensor {
    (sum - 1.0).abs().le(if dtype == DType::F32 { 1e-4 } else { 1e-8 })
}

/// The diagonal of each square matrix.
fn diagonal(name: &str, matrices: Tensor) -> Result<Tensor> {
    let n = matrices.dim(-1);
    if matrices.dim(-2) != n {
        let message = format!("{name} takes a square matrix, not one of shape {:?}", matrices.shape());
        return Err(Error::new(ErrorKind::Shape, message));
    }
    let rows = matrices.reshape([&matrices.shape()[..matrices.rank() - 2], &[n * n]].concat());
    Ok(rows.take(Index::slice(None, None, n as i64 + 1), -1))
}

/// `parameter` with a last axis as long as that of `y`.
fn as_long_as(name: &str, y: Tensor, parameter: Tensor) -> Result<Tensor> {
    if ![1, y.dim(-1)].contains(&parameter.dim(-1)) {
        return Err(unequal_lengths(name, y, parameter));
    }
    Ok(parameter.broadcast_to([&parameter.shape()[..parameter.rank() - 1], &[y.dim(-1)]].concat()))
}

fn unequal_lengths(name: &str, y: Tensor, parameter: Tensor) -> Error {
    let (y, parameter) = (y.shape(), parameter.shape());
    let message = format!("{name} cannot combine the shapes {y:?} and {parameter:?}: their last axes differ");
    Error::new(ErrorKind::Shape, message)
}
