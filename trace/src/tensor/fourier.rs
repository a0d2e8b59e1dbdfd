//! Discrete Fourier transforms.

use gradlift_runtime::linalg::Fourier;
use gradlift_runtime::{DType, Result};

use super::linalg::routine;
use super::make::iota;
use super::operand::Domain;
use super::{Tensor, complex, select, stack, zeros};
use crate::graph::Linalg;
use crate::record::{check_size, compose, refuse};

/// Fourier transforms along the last axis, with NumPy's signs and scales. Any length takes a time of order n log n.
impl Tensor {
    /// The complex tensor whose element `k` is the sum of `x[j] exp(-2πi j k / n)`.
    #[track_caller]
    pub fn fft(self) -> Tensor {
        compose(|| {
            self.signal_length("fft", Domain::FloatsOrComplex)?;
            Ok(self.transformed(Fourier::Forward).rounded_like(self))
        })
    }

    /// The inverse of [`fft`](Tensor::fft).
    #[track_caller]
    pub fn ifft(self) -> Tensor {
        compose(|| {
            let n = self.signal_length("ifft", Domain::FloatsOrComplex)?;
            Ok(self.transformed(Fourier::Backward).by_parts(|part| part / n).rounded_like(self))
        })
    }

    /// The first `n / 2 + 1` elements of the [`fft`](Tensor::fft) of a real tensor. The others are their conjugates.
    #[track_caller]
    pub fn rfft(self) -> Tensor {
        compose(|| {
            let n = self.signal_length("rfft", Domain::Floats)?;
            if self.size() == 0 {
                return Ok(complex(self.blank(n / 2 + 1), 0.0).rounded_like(self));
            }
            let signal = self.cast(DType::F64).unsqueeze(-2);
            Ok(joined(routine(Linalg::Fourier(Fourier::FromReal), [signal])).rounded_like(self))
        })
    }

    /// The real tensor with `n` elements whose [`rfft`](Tensor::rfft) this is, once it is cut or filled up with zeros
    /// to that length. The imaginary parts that `rfft` always leaves zero are not read.
    #[track_caller]
    pub fn irfft(self, n: usize) -> Tensor {
        compose(|| {
            let (given, bins) = (self.signal_length("irfft", Domain::FloatsOrComplex)?, n / 2 + 1);
            check_size(&[n], size_of::<f64>())?;
            if self.size() == 0 || n == 0 {
                return Ok(self.blank(n).rounded_like(self));
            }
            let mut widths = vec![[0, 0]; self.rank()];
            widths[self.rank() - 1][1] = bins.saturating_sub(given);
            let fitted = self.narrow(self.rank() - 1, 0, given.min(bins)).pad(widths);
            let [re, im] = fitted.double_parts();
            // An element with a mirror image stands for both.
            let is_mirrored = iota(bins).gt(0) & (2 * iota(bins)).lt(n);
            let spectrum = stack([select(is_mirrored, 2.0 * re, re), select(is_mirrored, 2.0 * im, 0.0)], -2);
            let signal = routine(Linalg::Fourier(Fourier::to_real(n)), [spectrum]).squeeze(-2);
            Ok((signal / n).rounded_like(self))
        })
    }

    fn signal_length(self, name: &str, domain: Domain) -> Result<usize> {
        let ty = self.checked(name, domain)?;
        let Some(&n) = ty.shape.last() else {
            refuse!(Shape, "{name} takes a vector, or a batch of them, not {ty}")
        };
        Ok(n)
    }

    /// Zeros with this tensor's batch, and a last axis of `n`.
    fn blank(self, n: usize) -> Tensor {
        zeros([&self.shape()[..self.rank() - 1], &[n]].concat())
    }

    fn double_parts(self) -> [Tensor; 2] {
        [self.real(), self.imag()].map(|part| part.cast(DType::F64))
    }

    fn rounded_like(self, operand: Tensor) -> Tensor {
        self.by_parts(|part| part.cast(operand.dtype().real()))
    }

    /// A transform from complex to complex, in `f64`.
    fn transformed(self, kind: Fourier) -> Tensor {
        let parts = stack(self.double_parts(), -2);
        joined(if self.size() == 0 { parts } else { routine(Linalg::Fourier(kind), [parts]) })
    }
}

/// The complex tensor whose parts are the two rows of each matrix.
fn joined(parts: Tensor) -> Tensor {
    complex(parts.take(0, -2), parts.take(1, -2))
}
