//! The 128-bit vectors of 64-bit Arm. There are 32 of them, so a tile is six rows by four vectors.

use std::arch::aarch64::*;

use super::matrix::Matrix;
use super::simd::{Shuffles, Simd};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Single(float32x4_t);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Double(float64x2_t);

/// The methods of [`Simd`] that differ between the two types only in their instructions.
macro_rules! instructions {
    ($real:ty, $splat:ident, $load:ident, $store:ident, $add:ident, $div:ident, $fma:ident) => {
        type Real = $real;
        type Half = Self;
        const LANES: usize = size_of::<Self>() / size_of::<$real>();
        const REGISTERS: usize = 32;
        const PANEL: usize = 4;
        const FUSED: bool = true;

        #[inline(never)]
        #[target_feature(enable = "neon")]
        unsafe fn enabled(body: impl FnOnce()) {
            body();
        }
        #[inline(always)]
        fn prefetch(address: *const $real) {
            // SAFETY: the instruction is a hint, and accepts any address.
            unsafe {
                std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags))
            }
        }
        #[inline(always)]
        unsafe fn splat(x: $real) -> Self {
            // SAFETY: the caller's promise.
            Self(unsafe { $splat(x) })
        }
        #[inline(always)]
        unsafe fn load(from: *const $real) -> Self {
            // SAFETY: the caller's promise.
            Self(unsafe { $load(from) })
        }
        #[inline(always)]
        unsafe fn load_first(from: *const $real, count: usize) -> Self {
            // SAFETY: the caller's promise, and `lanes` is a vector long.
            unsafe {
                let lanes: [$real; Self::LANES] =
                    std::array::from_fn(|i| if i < count { from.add(i).read() } else { 0.0 });
                Self::load(lanes.as_ptr())
            }
        }
        #[inline(always)]
        unsafe fn store(self, to: *mut $real) {
            // SAFETY: the caller's promise.
            unsafe { $store(to, self.0) }
        }
        #[inline(always)]
        unsafe fn add(self, other: Self) -> Self {
            // SAFETY: the caller's promise.
            Self(unsafe { $add(self.0, other.0) })
        }
        #[inline(always)]
        unsafe fn div(self, other: Self) -> Self {
            // SAFETY: the caller's promise.
            Self(unsafe { $div(self.0, other.0) })
        }
        #[inline(always)]
        unsafe fn add_product(self, a: Self, b: Self) -> Self {
            // SAFETY: the caller's promise.
            Self(unsafe { $fma(self.0, a.0, b.0) })
        }
        #[inline(always)]
        unsafe fn folded(self) -> Self {
            self
        }
    };
}

impl Simd for Single {
    instructions!(f32, vdupq_n_f32, vld1q_f32, vst1q_f32, vaddq_f32, vdivq_f32, vfmaq_f32);

    #[inline(always)]
    unsafe fn add_to_totals(self, totals: *mut f64) {
        // SAFETY: the caller's promise.
        unsafe {
            Double(vcvt_f64_f32(vget_low_f32(self.0))).add_to_totals(totals);
            Double(vcvt_high_f64_f32(self.0)).add_to_totals(totals.add(Double::LANES));
        }
    }

    #[inline(always)]
    unsafe fn narrowed(totals: *const f64) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe {
            vcvt_high_f32_f64(vcvt_f32_f64(vld1q_f64(totals)), vld1q_f64(totals.add(Double::LANES)))
        })
    }
}

impl Shuffles for Single {
    #[inline(always)]
    unsafe fn sums(r: &[Self]) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { vpaddq_f32(vpaddq_f32(r[0].0, r[1].0), vpaddq_f32(r[2].0, r[3].0)) })
    }

    #[inline(always)]
    unsafe fn transpose(from: Matrix<f32>, to: Matrix<f32>) {
        // SAFETY: the caller's promise.
        unsafe {
            let [c0, c1, c2, c3] = [0, 1, 2, 3].map(|j| vld1q_f32(from.at(0, j)));
            let (low02, high02) = (vzip1q_f32(c0, c2), vzip2q_f32(c0, c2));
            let (low13, high13) = (vzip1q_f32(c1, c3), vzip2q_f32(c1, c3));
            vst1q_f32(to.at(0, 0), vzip1q_f32(low02, low13));
            vst1q_f32(to.at(1, 0), vzip2q_f32(low02, low13));
            vst1q_f32(to.at(2, 0), vzip1q_f32(high02, high13));
            vst1q_f32(to.at(3, 0), vzip2q_f32(high02, high13));
        }
    }
}

impl Simd for Double {
    instructions!(f64, vdupq_n_f64, vld1q_f64, vst1q_f64, vaddq_f64, vdivq_f64, vfmaq_f64);

    #[inline(always)]
    unsafe fn add_to_totals(self, totals: *mut f64) {
        // SAFETY: the caller's promise.
        unsafe { Self::load(totals).add(self).store(totals) }
    }

    #[inline(always)]
    unsafe fn narrowed(totals: *const f64) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::load(totals) }
    }
}

impl Shuffles for Double {
    #[inline(always)]
    unsafe fn sums(r: &[Self]) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { vpaddq_f64(r[0].0, r[1].0) })
    }

    #[inline(always)]
    unsafe fn transpose(from: Matrix<f64>, to: Matrix<f64>) {
        // SAFETY: the caller's promise.
        unsafe {
            let (c0, c1) = (vld1q_f64(from.at(0, 0)), vld1q_f64(from.at(0, 1)));
            vst1q_f64(to.at(0, 0), vzip1q_f64(c0, c1));
            vst1q_f64(to.at(1, 0), vzip2q_f64(c0, c1));
        }
    }
}
