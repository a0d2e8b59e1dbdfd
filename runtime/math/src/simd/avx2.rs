//! AVX2 with FMA. The 128-bit registers carry the scalar routines, whose bit operations would otherwise
//! travel to the integer unit and back.

use std::arch::x86_64::*;

register! {
    __m256d, __m256i, f64, scalar: false;
    floats {
        add(a, b) = _mm256_add_pd(a, b);
        sub(a, b) = _mm256_sub_pd(a, b);
        mul(a, b) = _mm256_mul_pd(a, b);
        div(a, b) = _mm256_div_pd(a, b);
        and(a, b) = _mm256_and_pd(a, b);
        or(a, b) = _mm256_or_pd(a, b);
        xor(a, b) = _mm256_xor_pd(a, b);
        sqrt(a) = _mm256_sqrt_pd(a);
        fused(a, b, c) = _mm256_fmadd_pd(a, b, c);
        min(a, b) = _mm256_min_pd(b, a);
        max(a, b) = _mm256_max_pd(b, a);
        lt(a, b) = _mm256_cmp_pd::<_CMP_LT_OQ>(a, b);
        le(a, b) = _mm256_cmp_pd::<_CMP_LE_OQ>(a, b);
        select(a, b, c) = _mm256_blendv_pd(c, b, a);
        any(a) -> bool = _mm256_movemask_pd(a) != 0;
        all(a) -> bool = _mm256_movemask_pd(a) == 0xf;
    }
    bits {
        add_bits(a, b) = _mm256_add_epi64(a, b);
        sub_bits(a, b) = _mm256_sub_epi64(a, b);
        shl(a; count) = _mm256_sll_epi64(a, _mm_cvtsi32_si128(count));
        shr(a; count) = _mm256_srl_epi64(a, _mm_cvtsi32_si128(count));
    }
}

register! {
    __m256, __m256i, f32, scalar: false;
    floats {
        add(a, b) = _mm256_add_ps(a, b);
        sub(a, b) = _mm256_sub_ps(a, b);
        mul(a, b) = _mm256_mul_ps(a, b);
        div(a, b) = _mm256_div_ps(a, b);
        and(a, b) = _mm256_and_ps(a, b);
        or(a, b) = _mm256_or_ps(a, b);
        xor(a, b) = _mm256_xor_ps(a, b);
        sqrt(a) = _mm256_sqrt_ps(a);
        fused(a, b, c) = _mm256_fmadd_ps(a, b, c);
        min(a, b) = _mm256_min_ps(b, a);
        max(a, b) = _mm256_max_ps(b, a);
        lt(a, b) = _mm256_cmp_ps::<_CMP_LT_OQ>(a, b);
        le(a, b) = _mm256_cmp_ps::<_CMP_LE_OQ>(a, b);
        select(a, b, c) = _mm256_blendv_ps(c, b, a);
        any(a) -> bool = _mm256_movemask_ps(a) != 0;
        all(a) -> bool = _mm256_movemask_ps(a) == 0xff;
    }
    bits {
        add_bits(a, b) = _mm256_add_epi32(a, b);
        sub_bits(a, b) = _mm256_sub_epi32(a, b);
        shl(a; count) = _mm256_sll_epi32(a, _mm_cvtsi32_si128(count));
        shr(a; count) = _mm256_srl_epi32(a, _mm_cvtsi32_si128(count));
    }
}

register! {
    __m128d, __m128i, f64, scalar: true;
    floats {
        add(a, b) = _mm_add_pd(a, b);
        sub(a, b) = _mm_sub_pd(a, b);
        mul(a, b) = _mm_mul_pd(a, b);
        div(a, b) = _mm_div_pd(a, b);
        and(a, b) = _mm_and_pd(a, b);
        or(a, b) = _mm_or_pd(a, b);
        xor(a, b) = _mm_xor_pd(a, b);
        sqrt(a) = _mm_sqrt_pd(a);
        fused(a, b, c) = _mm_fmadd_pd(a, b, c);
        min(a, b) = _mm_min_pd(b, a);
        max(a, b) = _mm_max_pd(b, a);
        lt(a, b) = _mm_cmp_pd::<_CMP_LT_OQ>(a, b);
        le(a, b) = _mm_cmp_pd::<_CMP_LE_OQ>(a, b);
        select(a, b, c) = _mm_blendv_pd(c, b, a);
        any(a) -> bool = _mm_movemask_pd(a) != 0;
        all(a) -> bool = _mm_movemask_pd(a) == 0x3;
    }
    bits {
        add_bits(a, b) = _mm_add_epi64(a, b);
        sub_bits(a, b) = _mm_sub_epi64(a, b);
        shl(a; count) = _mm_sll_epi64(a, _mm_cvtsi32_si128(count));
        shr(a; count) = _mm_srl_epi64(a, _mm_cvtsi32_si128(count));
    }
}

register! {
    __m128, __m128i, f32, scalar: true;
    floats {
        add(a, b) = _mm_add_ps(a, b);
        sub(a, b) = _mm_sub_ps(a, b);
        mul(a, b) = _mm_mul_ps(a, b);
        div(a, b) = _mm_div_ps(a, b);
        and(a, b) = _mm_and_ps(a, b);
        or(a, b) = _mm_or_ps(a, b);
        xor(a, b) = _mm_xor_ps(a, b);
        sqrt(a) = _mm_sqrt_ps(a);
        fused(a, b, c) = _mm_fmadd_ps(a, b, c);
        min(a, b) = _mm_min_ps(b, a);
        max(a, b) = _mm_max_ps(b, a);
        lt(a, b) = _mm_cmp_ps::<_CMP_LT_OQ>(a, b);
        le(a, b) = _mm_cmp_ps::<_CMP_LE_OQ>(a, b);
        select(a, b, c) = _mm_blendv_ps(c, b, a);
        any(a) -> bool = _mm_movemask_ps(a) != 0;
        all(a) -> bool = _mm_movemask_ps(a) == 0xf;
    }
    bits {
        add_bits(a, b) = _mm_add_epi32(a, b);
        sub_bits(a, b) = _mm_sub_epi32(a, b);
        shl(a; count) = _mm_sll_epi32(a, _mm_cvtsi32_si128(count));
        shr(a; count) = _mm_srl_epi32(a, _mm_cvtsi32_si128(count));
    }
}
