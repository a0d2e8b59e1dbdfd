//! Factorisations and solves, in `f64` and row-major order.
//!
//! Each halves its matrix until plain loops are quicker, so most of its work is in [`crate::matmul`].

pub(crate) mod cholesky;
pub(crate) mod cofactor;
pub(crate) mod complex;
mod determinant;
mod householder;
mod jets;
pub(crate) mod least_squares;
pub(crate) mod lu;
pub(crate) mod qr;
#[cfg(test)]
mod tests;
pub(crate) mod triangular;

/// Where to divide `n` rows or columns, of which there are more than 8: near the middle, after whole vectors.
fn half(n: usize) -> usize {
    (n / 2).next_multiple_of(if n > 32 { 8 } else { 4 })
}

/// The index below `len` that a factorisation stored as a float. Factors that no step of a loop wrote, or that an
/// untaken branch made, may hold anything.
fn stored_index(stored: f64, len: usize) -> usize {
    ((stored + 0.5) as usize).min(len - 1)
}

/// The position of the first of the largest magnitudes. NaN is never larger, and nothing is larger than it.
#[inline(always)]
fn largest(x: &[f64]) -> usize {
    let (mut position, mut size) = (0, x[0].abs());
    for (i, x) in x.iter().enumerate() {
        if x.abs() > size {
            (position, size) = (i, x.abs());
        }
    }
    position
}

/// A power of two near the positive `x`, whose reciprocal is a normal number too.
fn binade(x: f64) -> f64 {
    f64::from_bits((x.to_bits() >> 52).clamp(1, 2045) << 52)
}
