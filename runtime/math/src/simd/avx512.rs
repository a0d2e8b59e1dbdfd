//! AVX-512 F and DQ. The compiler cancels the conversions between conditions and mask registers.

use std::arch::x86_64::*;

register! {
    __m512d, __m512i, f64, scalar: false;
    floats {
        add(a, b) = _mm512_add_pd(a, b);
        sub(a, b) = _mm512_sub_pd(a, b);
        mul(a, b) = _mm512_mul_pd(a, b);
        div(a, b) = _mm512_div_pd(a, b);
        and(a, b) = _mm512_and_pd(a, b);
        or(a, b) = _mm512_or_pd(a, b);
        xor(a, b) = _mm512_xor_pd(a, b);
        sqrt(a) = _mm512_sqrt_pd(a);
        fused(a, b, c) = _mm512_fmadd_pd(a, b, c);
        min(a, b) = _mm512_min_pd(b, a);
        max(a, b) = _mm512_max_pd(b, a);
        lt(a, b) = _mm512_castsi512_pd(_mm512_movm_epi64(_mm512_cmp_pd_mask::<_CMP_LT_OQ>(a, b)));
        le(a, b) = _mm512_castsi512_pd(_mm512_movm_epi64(_mm512_cmp_pd_mask::<_CMP_LE_OQ>(a, b)));
        select(a, b, c) = _mm512_mask_blend_pd(_mm512_movepi64_mask(_mm512_castpd_si512(a)), c, b);
        any(a) -> bool = _mm512_movepi64_mask(_mm512_castpd_si512(a)) != 0;
        all(a) -> bool = _mm512_movepi64_mask(_mm512_castpd_si512(a)) == 0xff;
    }
    bits {
        add_bits(a, b) = _mm512_add_epi64(a, b);
        sub_bits(a, b) = _mm512_sub_epi64(a, b);
        shl(a; count) = _mm512_sll_epi64(a, _mm_cvtsi32_si128(count));
        shr(a; count) = _mm512_srl_epi64(a, _mm_cvtsi32_si128(count));
    }
}

register! {
    __m512, __m512i, f32, scalar: false;
    floats {
        add(a, b) = _mm512_add_ps(a, b);
        sub(a, b) = _mm512_sub_ps(a, b);
        mul(a, b) = _mm512_mul_ps(a, b);
        div(a, b) = _mm512_div_ps(a, b);
        and(a, b) = _mm512_and_ps(a, b);
        or(a, b) = _mm512_or_ps(a, b);
        xor(a, b) = _mm512_xor_ps(a, b);
        sqrt(a) = _mm512_sqrt_ps(a);
        fused(a, b, c) = _mm512_fmadd_ps(a, b, c);
        min(a, b) = _mm512_min_ps(b, a);
        max(a, b) = _mm512_max_ps(b, a);
        lt(a, b) = _mm512_castsi512_ps(_mm512_movm_epi32(_mm512_cmp_ps_mask::<_CMP_LT_OQ>(a, b)));
        le(a, b) = _mm512_castsi512_ps(_mm512_movm_epi32(_mm512_cmp_ps_mask::<_CMP_LE_OQ>(a, b)));
        select(a, b, c) = _mm512_mask_blend_ps(_mm512_movepi32_mask(_mm512_castps_si512(a)), c, b);
        any(a) -> bool = _mm512_movepi32_mask(_mm512_castps_si512(a)) != 0;
        all(a) -> bool = _mm512_movepi32_mask(_mm512_castps_si512(a)) == 0xffff;
    }
    bits {
        add_bits(a, b) = _mm512_add_epi32(a, b);
        sub_bits(a, b) = _mm512_sub_epi32(a, b);
        shl(a; count) = _mm512_sll_epi32(a, _mm_cvtsi32_si128(count));
        shr(a; count) = _mm512_srl_epi32(a, _mm_cvtsi32_si128(count));
    }
}
