//! 512-bit vectors. What crosses lanes is done on their halves.

use std::arch::x86_64::*;

use super::avx2;
use super::simd::Simd;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Single(__m512);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Double(__m512d);

impl Simd for Single {
    type Half = avx2::Single;
    const REGISTERS: usize = 32;
    const PANEL: usize = 4;

    avx2::instructions!(
        f32,
        "avx512f,avx512dq,avx512vl",
        _mm512_set1_ps,
        _mm512_loadu_ps,
        _mm512_storeu_ps,
        _mm512_add_ps,
        _mm512_div_ps,
        _mm512_fmadd_ps
    );

    #[inline(always)]
    unsafe fn load_first(from: *const f32, count: usize) -> Self {
        // SAFETY: the caller's promise. Masked lanes are not accessed.
        Self(unsafe { _mm512_maskz_loadu_ps(((1u32 << count) - 1) as u16, from) })
    }

    #[inline(always)]
    unsafe fn folded(self) -> avx2::Single {
        // SAFETY: the caller's promise.
        avx2::Single(unsafe {
            _mm256_add_ps(_mm512_castps512_ps256(self.0), _mm512_extractf32x8_ps::<1>(self.0))
        })
    }

    #[inline(always)]
    unsafe fn add_to_totals(self, totals: *mut f64) {
        // SAFETY: the caller's promise.
        unsafe {
            Double(_mm512_cvtps_pd(_mm512_castps512_ps256(self.0))).add_to_totals(totals);
            Double(_mm512_cvtps_pd(_mm512_extractf32x8_ps::<1>(self.0)))
                .add_to_totals(totals.add(Double::LANES));
        }
    }

    #[inline(always)]
    unsafe fn narrowed(totals: *const f64) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let low = _mm512_castps256_ps512(_mm512_cvtpd_ps(_mm512_loadu_pd(totals)));
            Self(_mm512_insertf32x8::<1>(low, _mm512_cvtpd_ps(_mm512_loadu_pd(totals.add(Double::LANES)))))
        }
    }
}

impl Simd for Double {
    type Half = avx2::Double;
    const REGISTERS: usize = 32;
    const PANEL: usize = 4;

    avx2::instructions!(
        f64,
        "avx512f,avx512dq,avx512vl",
        _mm512_set1_pd,
        _mm512_loadu_pd,
        _mm512_storeu_pd,
        _mm512_add_pd,
        _mm512_div_pd,
        _mm512_fmadd_pd
    );

    #[inline(always)]
    unsafe fn load_first(from: *const f64, count: usize) -> Self {
        // SAFETY: the caller's promise. Masked lanes are not accessed.
        Self(unsafe { _mm512_maskz_loadu_pd(((1u32 << count) - 1) as u8, from) })
    }

    #[inline(always)]
    unsafe fn folded(self) -> avx2::Double {
        // SAFETY: the caller's promise.
        avx2::Double(unsafe {
            _mm256_add_pd(_mm512_castpd512_pd256(self.0), _mm512_extractf64x4_pd::<1>(self.0))
        })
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
