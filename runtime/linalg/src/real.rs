//! The two element types.

use std::ops::{Add, Div};

/// Whether every CPU of the target has a fused multiply-add.
pub(crate) const FUSED: bool = cfg!(any(target_arch = "aarch64", target_feature = "fma"));

/// `f32` or `f64`.
pub(crate) trait Real:
    Copy + Default + Add<Output = Self> + Div<Output = Self> + Sync + 'static
{
    fn widen(self) -> f64;
    fn narrow(x: f64) -> Self;
    /// `self + a * b`, fused if every CPU of the target can.
    fn add_product(self, a: Self, b: Self) -> Self;
}

impl Real for f32 {
    fn widen(self) -> f64 {
        self.into()
    }
    fn narrow(x: f64) -> Self {
        x as f32
    }
    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        if FUSED { a.mul_add(b, self) } else { self + a * b }
    }
}

impl Real for f64 {
    fn widen(self) -> f64 {
        self
    }
    fn narrow(x: f64) -> Self {
        x
    }
    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        if FUSED { a.mul_add(b, self) } else { self + a * b }
    }
}

/// Repeatable numbers between -1 and 1.
#[cfg(test)]
pub(crate) fn noise(count: usize, seed: u64) -> Vec<f64> {
    let step = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
    let states = std::iter::successors(Some(seed), step).skip(2);
    states.take(count).map(|state| (state >> 11) as f64 / (1u64 << 52) as f64 - 1.0).collect()
}
