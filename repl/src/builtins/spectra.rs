//! Decompositions of matrices, and Fourier transforms.

use gradlift::Tensor;

use super::{Arguments, Builtin, traced};
use crate::diagnostic::Result;
use crate::eval::Value;

pub const SPECTRA: &[Builtin] = &[
    traced(
        "eigh(a)",
        "(values, vectors) of a symmetric or Hermitian matrix, from its lower triangle. The values ascend, and the \
         vectors are columns.",
        ["eigh([[41, 12], [12, 34]])", "([25, 50], [[-0.6, 0.8], [0.8, 0.6]])"],
        |c| tuple(c.tensor("a")?.eigh().into()),
    ),
    traced(
        "svd(a)",
        "The thin (u, s, vt) with (u * s) @ vt = a, real or complex. The singular values s descend.",
        ["svd([[3, 0], [0, -4], [0, 0]])[1]", "[4, 3]"],
        |c| tuple(c.tensor("a")?.svd().into()),
    ),
    traced(
        "qr(a)",
        "The thin (q, r) with q @ r = a, real or complex: q has orthonormal columns, and r is upper triangular with \
         a real diagonal that is not negative.",
        ["qr([[3, 1], [4, 3]])", "([[0.6, -0.8], [0.8, 0.6]], [[5, 3], [0, 1]])"],
        |c| tuple(c.tensor("a")?.qr().into()),
    ),
    traced(
        "fft(x)",
        "The discrete Fourier transform along the last axis, of any length.",
        ["fft([1, 2, 3, 4])", "[10, -2 + 2i, -2, -2 - 2i]"],
        |c| c.unary(Tensor::fft),
    ),
    traced(
        "ifft(x)",
        "The inverse of fft.",
        ["real(ifft([10, -2 + 2i, -2, -2 - 2i]))", "[1, 2, 3, 4]"],
        |c| c.unary(Tensor::ifft),
    ),
    traced(
        "rfft(x)",
        "The first n / 2 + 1 elements of the fft of n real numbers.",
        ["rfft([1, 2, 3, 4])", "[10, -2 + 2i, -2]"],
        |c| c.unary(Tensor::rfft),
    ),
    traced(
        "irfft(x, n=)",
        "The n real numbers whose rfft is x. Unless given, n is the even length that fits.",
        ["irfft([10, -2 + 2i, -2], 4)", "[1, 2, 3, 4]"],
        |c| {
            let x = c.tensor("x")?;
            let even = || x.shape().last().map_or(0, |bins| 2 * bins.saturating_sub(1));
            Ok(x.irfft(c.optional("n", Arguments::count)?.unwrap_or_else(even)).into())
        },
    ),
];

fn tuple<const N: usize>(factors: [Tensor; N]) -> Result<Value> {
    Value::tuple(factors.map(Value::from).into())
}
