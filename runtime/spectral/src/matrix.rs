//! What it takes to hand a matrix to faer: memory, a safe scale, and a processor that it can run on.

use std::mem::MaybeUninit;

use faer::dyn_stack::{MemStack, StackReq};
use faer::perm::swap_cols_idx;
use faer::traits::ComplexField;
use faer::{ColRef, MatMut, c64};
use num_complex::ComplexFloat;

/// A matrix of a greater order fits in no memory, and faer's count of its bytes could overflow.
const MAX_ORDER: usize = 1 << 26;

/// What is smaller, in a matrix of about unit size, counts as zero, so that no square underflows.
pub(crate) const NEGLIGIBLE: f64 = 1e-60;

/// An element within this factor of the largest counts as tied with it.
const TIED: f64 = 0.99;

/// `f64` or its complex.
pub(crate) trait Scalar: ComplexField<Real = f64> + ComplexFloat<Real = f64> + From<f64> {}
impl Scalar for f64 {}
impl Scalar for c64 {}

/// Which code decomposes a matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Method {
    /// Reflections by faer, and Jacobi's rotations if what follows them does not converge.
    Faer,
    Jacobi,
}

impl Method {
    /// faer's products take either of AVX2 and FMA as a sign of both, and die on a processor that has only one.
    pub fn of_host() -> Method {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        if is_x86_feature_detected!("avx2") != is_x86_feature_detected!("fma") {
            return Method::Jacobi;
        }
        Method::Faer
    }
}

/// The `f64`s that hold what a problem of order `n` needs, or `usize::MAX`.
pub(crate) fn words(n: usize, needed: impl FnOnce() -> StackReq) -> usize {
    match n {
        0 => 0,
        1..=MAX_ORDER => needed().unaligned_bytes_required().div_ceil(size_of::<f64>()),
        _ => usize::MAX,
    }
}

/// faer aligns what it takes from here, so the result does not depend on where the workspace lies.
pub(crate) fn stack(workspace: &mut [f64]) -> &mut MemStack {
    // SAFETY: the two types have one layout. Only numbers, and records of them with no padding, are written, so the
    // memory stays initialised.
    MemStack::new_any(unsafe { &mut *(std::ptr::from_mut(workspace) as *mut [MaybeUninit<f64>]) })
}

/// A power of two near the largest magnitude, with a normal reciprocal. It is `None` if an element is not finite.
pub(crate) fn scale_of<'a>(rows: impl Iterator<Item = &'a [f64]>) -> Option<f64> {
    let exponent = |x: &f64| (x.to_bits() >> 52) as u32 & 0x7ff;
    let largest = rows.map(|row| row.iter().map(exponent).fold(0, u32::max)).fold(0, u32::max);
    (largest < 0x7ff).then(|| f64::from_bits(u64::from(largest.clamp(1, 2045)) << 52))
}

/// The sign of the first of the largest elements. Symmetry makes exact ties common, and rounding must not decide them.
pub(crate) fn leading_sign(vector: ColRef<'_, f64>) -> f64 {
    let least = TIED * vector.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
    vector.iter().find(|x| x.abs() >= least).map_or(1.0, |x| x.signum())
}

/// Puts the columns of the matrices in the order of `keys`, and those too.
pub(crate) fn sort<T: Scalar, const N: usize>(
    keys: &mut [f64],
    before: impl Fn(&f64, &f64) -> bool,
    mut matrices: [MatMut<'_, T>; N],
) {
    for j in 0..keys.len() {
        let first =
            |best: (usize, f64), k: usize| if before(&keys[k], &best.1) { (k, keys[k]) } else { best };
        let (next, _) = (j..keys.len()).fold((j, keys[j]), first);
        keys.swap(j, next);
        matrices.iter_mut().filter(|_| next != j).for_each(|matrix| swap_cols_idx(matrix.as_mut(), j, next));
    }
}
