//! 256-bit vectors with fused multiply-add. There are no masked stores, which are slow on AMD's cores.

use std::arch::x86_64::*;

use super::matrix::Matrix;
use super::simd::{Shuffles, Simd};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Single(pub(super) __m256);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Double(pub(super) __m256d);

/// A window on this table selects the first words of a vector.
static MASKS: [i32; 16] = [-1, -1, -1, -1, -1, -1, -1, -1, 0, 0, 0, 0, 0, 0, 0, 0];

/// The mask of the first `words`, which are at most 8. The CPU must have AVX.
#[inline(always)]
unsafe fn first_words(words: usize) -> __m256i {
    // SAFETY: the caller's promises.
    unsafe { _mm256_loadu_si256(MASKS.as_ptr().add(8 - words).cast()) }
}

/// The methods of [`Simd`] that are one instruction.
macro_rules! instructions {
    ($real:ty, $features:literal, $splat:ident, $load:ident, $store:ident, $add:ident, $div:ident, $fma:ident) => {
        type Real = $real;
        const LANES: usize = size_of::<Self>() / size_of::<$real>();
        const FUSED: bool = true;

        #[inline(never)]
        #[target_feature(enable = $features)]
        unsafe fn enabled(body: impl FnOnce()) {
            body();
        }
        #[inline(always)]
        fn prefetch(address: *const $real) {
            // SAFETY: every x86-64 CPU has this instruction, and it accepts any address.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
        }
        #[inline(always)]
        fn prefetch_far(address: *const u8) {
            // SAFETY: as above.
            unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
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
            Self(unsafe { $fma(a.0, b.0, self.0) })
        }
    };
}
pub(super) use instructions;

impl Simd for Single {
    type Half = Self;

    instructions!(
        f32,
        "avx2,fma",
        _mm256_set1_ps,
        _mm256_loadu_ps,
        _mm256_storeu_ps,
        _mm256_add_ps,
        _mm256_div_ps,
        _mm256_fmadd_ps
    );

    #[inline(always)]
    unsafe fn load_first(from: *const f32, count: usize) -> Self {
        // SAFETY: the caller's promise. Masked lanes are not accessed.
        Self(unsafe { _mm256_maskload_ps(from, first_words(count)) })
    }

    #[inline(always)]
    unsafe fn folded(self) -> Self {
        self
    }

    #[inline(always)]
    unsafe fn add_to_totals(self, totals: *mut f64) {
        // SAFETY: the caller's promise.
        unsafe {
            Double(_mm256_cvtps_pd(_mm256_castps256_ps128(self.0))).add_to_totals(totals);
            Double(_mm256_cvtps_pd(_mm256_extractf128_ps::<1>(self.0)))
                .add_to_totals(totals.add(Double::LANES));
        }
    }

    #[inline(always)]
    unsafe fn narrowed(totals: *const f64) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let (low, high) = (_mm256_loadu_pd(totals), _mm256_loadu_pd(totals.add(Double::LANES)));
            Self(_mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low)))
        }
    }
}

impl Shuffles for Single {
    #[inline(always)]
    unsafe fn sums(r: &[Self]) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let x = _mm256_hadd_ps(_mm256_hadd_ps(r[0].0, r[1].0), _mm256_hadd_ps(r[2].0, r[3].0));
            let y = _mm256_hadd_ps(_mm256_hadd_ps(r[4].0, r[5].0), _mm256_hadd_ps(r[6].0, r[7].0));
            Self(_mm256_add_ps(_mm256_blend_ps::<0xf0>(x, y), _mm256_permute2f128_ps::<0x21>(x, y)))
        }
    }

    #[inline(always)]
    unsafe fn transpose(from: Matrix<f32>, to: Matrix<f32>) {
        for i in [0, 4] {
            // SAFETY: the caller's promise.
            unsafe {
                let c0 = _mm256_loadu2_m128(from.at(0, 4).add(i), from.at(0, 0).add(i));
                let c1 = _mm256_loadu2_m128(from.at(0, 5).add(i), from.at(0, 1).add(i));
                let c2 = _mm256_loadu2_m128(from.at(0, 6).add(i), from.at(0, 2).add(i));
                let c3 = _mm256_loadu2_m128(from.at(0, 7).add(i), from.at(0, 3).add(i));
                let (low01, high01) = (_mm256_unpacklo_ps(c0, c1), _mm256_unpackhi_ps(c0, c1));
                let (low23, high23) = (_mm256_unpacklo_ps(c2, c3), _mm256_unpackhi_ps(c2, c3));
                _mm256_storeu_ps(to.at(i, 0), _mm256_shuffle_ps::<0x44>(low01, low23));
                _mm256_storeu_ps(to.at(i + 1, 0), _mm256_shuffle_ps::<0xee>(low01, low23));
                _mm256_storeu_ps(to.at(i + 2, 0), _mm256_shuffle_ps::<0x44>(high01, high23));
                _mm256_storeu_ps(to.at(i + 3, 0), _mm256_shuffle_ps::<0xee>(high01, high23));
            }
        }
    }
}

impl Simd for Double {
    type Half = Self;

    instructions!(
        f64,
        "avx2,fma",
        _mm256_set1_pd,
        _mm256_loadu_pd,
        _mm256_storeu_pd,
        _mm256_add_pd,
        _mm256_div_pd,
        _mm256_fmadd_pd
    );

    #[inline(always)]
    unsafe fn load_first(from: *const f64, count: usize) -> Self {
        // SAFETY: the caller's promise. Masked lanes are not accessed.
        Self(unsafe { _mm256_maskload_pd(from, first_words(2 * count)) })
    }

    #[inline(always)]
    unsafe fn folded(self) -> Self {
        self
    }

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
        unsafe {
            let (x, y) = (_mm256_hadd_pd(r[0].0, r[1].0), _mm256_hadd_pd(r[2].0, r[3].0));
            Self(_mm256_add_pd(_mm256_blend_pd::<0xc>(x, y), _mm256_permute2f128_pd::<0x21>(x, y)))
        }
    }

    #[inline(always)]
    unsafe fn transpose(from: Matrix<f64>, to: Matrix<f64>) {
        for i in [0, 2] {
            // SAFETY: the caller's promise.
            unsafe {
                let even = _mm256_loadu2_m128d(from.at(0, 2).add(i), from.at(0, 0).add(i));
                let odd = _mm256_loadu2_m128d(from.at(0, 3).add(i), from.at(0, 1).add(i));
                _mm256_storeu_pd(to.at(i, 0), _mm256_unpacklo_pd(even, odd));
                _mm256_storeu_pd(to.at(i + 1, 0), _mm256_unpackhi_pd(even, odd));
            }
        }
    }
}
