//! NEON, on 64-bit Arm.

use std::arch::aarch64::*;

register! {
    float64x2_t, uint64x2_t, f64, scalar: false;
    floats {
        add(a, b) = vaddq_f64(a, b);
        sub(a, b) = vsubq_f64(a, b);
        mul(a, b) = vmulq_f64(a, b);
        div(a, b) = vdivq_f64(a, b);
        min(a, b) = vminq_f64(a, b);
        max(a, b) = vmaxq_f64(a, b);
        sqrt(a) = vsqrtq_f64(a);
        fused(a, b, c) = vfmaq_f64(c, a, b);
        lt(a, b) = vreinterpretq_f64_u64(vcltq_f64(a, b));
        le(a, b) = vreinterpretq_f64_u64(vcleq_f64(a, b));
        select(a, b, c) = vbslq_f64(vcltzq_s64(vreinterpretq_s64_f64(a)), b, c);
        any(a) -> bool = vmaxvq_u32(vreinterpretq_u32_u64(vcltzq_s64(vreinterpretq_s64_f64(a)))) != 0;
        all(a) -> bool = vminvq_u32(vreinterpretq_u32_u64(vcltzq_s64(vreinterpretq_s64_f64(a)))) != 0;
    }
    bits {
        and(a, b) = vandq_u64(a, b);
        or(a, b) = vorrq_u64(a, b);
        xor(a, b) = veorq_u64(a, b);
        add_bits(a, b) = vaddq_u64(a, b);
        sub_bits(a, b) = vsubq_u64(a, b);
        shl(a; count) = vshlq_u64(a, vdupq_n_s64(i64::from(count)));
        shr(a; count) = vshlq_u64(a, vdupq_n_s64(-i64::from(count)));
    }
}

register! {
    float32x4_t, uint32x4_t, f32, scalar: false;
    floats {
        add(a, b) = vaddq_f32(a, b);
        sub(a, b) = vsubq_f32(a, b);
        mul(a, b) = vmulq_f32(a, b);
        div(a, b) = vdivq_f32(a, b);
        min(a, b) = vminq_f32(a, b);
        max(a, b) = vmaxq_f32(a, b);
        sqrt(a) = vsqrtq_f32(a);
        fused(a, b, c) = vfmaq_f32(c, a, b);
        lt(a, b) = vreinterpretq_f32_u32(vcltq_f32(a, b));
        le(a, b) = vreinterpretq_f32_u32(vcleq_f32(a, b));
        select(a, b, c) = vbslq_f32(vcltzq_s32(vreinterpretq_s32_f32(a)), b, c);
        any(a) -> bool = vmaxvq_u32(vcltzq_s32(vreinterpretq_s32_f32(a))) != 0;
        all(a) -> bool = vminvq_u32(vcltzq_s32(vreinterpretq_s32_f32(a))) != 0;
    }
    bits {
        and(a, b) = vandq_u32(a, b);
        or(a, b) = vorrq_u32(a, b);
        xor(a, b) = veorq_u32(a, b);
        add_bits(a, b) = vaddq_u32(a, b);
        sub_bits(a, b) = vsubq_u32(a, b);
        shl(a; count) = vshlq_u32(a, vdupq_n_s32(count));
        shr(a; count) = vshlq_u32(a, vdupq_n_s32(-count));
    }
}
