//! A traced function as a density for the samplers of nuts-rs.

use std::collections::HashMap;
use std::fmt;

use nuts_rs::{CpuLogpFunc, CpuMathError, HasDims, LogpError, rand};

use crate::{Array, DType, Error, Kernel, Options, Result, Scratch, Tensor, apply};

/// The logarithm of a density, up to a constant, and its gradient, compiled for nuts-rs.
///
/// Pass `CpuMath::new(density)` to a sampler. Clones share the code, so each chain can have one.
#[derive(Debug)]
pub struct LogDensity {
    kernel: Kernel,
    scratch: Scratch,
    dim: usize,
}

impl LogDensity {
    /// Compiles `f`, which takes an unconstrained `f64` vector of `dim` elements and gives a scalar.
    ///
    /// Its data comes from [`parameter`](crate::parameter) or [`constant`](crate::constant). Where it is NaN or
    /// infinite, the sampler counts a divergence and goes on.
    #[track_caller]
    pub fn new(dim: usize, f: impl FnOnce(Tensor) -> Tensor) -> Result<LogDensity> {
        LogDensity::with_options(&Options::new(), dim, f)
    }

    /// As [`new`](LogDensity::new), with other options.
    #[track_caller]
    pub fn with_options(
        options: &Options,
        dim: usize,
        f: impl FnOnce(Tensor) -> Tensor,
    ) -> Result<LogDensity> {
        let position = Array::zeros([dim], DType::F64)?;
        let kernel = Kernel::trace_with(options, position, |x: Tensor| {
            let (value, gradient) = apply::value_and_grad(f, x);
            (value.cast(DType::F64), gradient)
        })?;
        Ok(LogDensity { scratch: kernel.scratch()?, kernel, dim })
    }
}

impl Clone for LogDensity {
    fn clone(&self) -> LogDensity {
        LogDensity { kernel: self.kernel.clone(), scratch: Scratch::new(), dim: self.dim }
    }
}

/// The sampler's statistics have the first axis, and its draws the second.
pub(super) fn axes(dim: usize) -> HashMap<String, u64> {
    ["unconstrained_parameter", "dim"].map(|axis| (axis.into(), dim as u64)).into()
}

impl HasDims for LogDensity {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        axes(self.dim)
    }
}

impl CpuLogpFunc for LogDensity {
    type LogpError = DensityError;
    type FlowParameters = ();
    type ExpandedVector = Vec<f64>;

    fn dim(&self) -> usize {
        self.dim
    }

    fn logp(&mut self, position: &[f64], gradient: &mut [f64]) -> Result<f64, DensityError> {
        let mut value = 0.0;
        self.kernel.run(position, (&mut value, gradient), &mut self.scratch).map_err(DensityError)?;
        Ok(value)
    }

    fn expand_vector<R: rand::Rng + ?Sized>(
        &mut self,
        _: &mut R,
        draw: &[f64],
    ) -> Result<Vec<f64>, CpuMathError> {
        Ok(draw.to_vec())
    }
}

/// An [`Error`] from a running [`LogDensity`]. It stops the sampler, unless it is from the check for NaN, a
/// loop that ran out of steps or a [requirement](Tensor::require): those reject the proposal.
#[derive(Clone, Debug)]
pub struct DensityError(pub(super) Error);

impl From<DensityError> for Error {
    fn from(error: DensityError) -> Error {
        error.0
    }
}

impl fmt::Display for DensityError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for DensityError {}

impl LogpError for DensityError {
    fn is_recoverable(&self) -> bool {
        crate::stats::is_rejection(&self.0)
    }
}
