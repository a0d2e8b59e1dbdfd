//! The vector types for each instruction set.

/// Evaluates `$f::<Single, Double>` and what follows it, with the vector types for an [`Isa`](gradlift_math::Isa).
/// Those types' instructions are ones that the CPU has: a set that it lacks gets the portable types.
macro_rules! with_vectors {
    ($isa:expr, $f:ident $($call:tt)*) => {
        match $isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 if Isa::Avx512.is_available() => {
                $f::<$crate::matmul::avx512::Single, $crate::matmul::avx512::Double> $($call)*
            }
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 if Isa::Avx2.is_available() => {
                $f::<$crate::matmul::avx2::Single, $crate::matmul::avx2::Double> $($call)*
            }
            #[cfg(target_arch = "aarch64")]
            Isa::Neon if Isa::Neon.is_available() => {
                $f::<$crate::matmul::neon::Single, $crate::matmul::neon::Double> $($call)*
            }
            _ => $f::<$crate::matmul::Portable<f32, 4>, $crate::matmul::Portable<f64, 2>> $($call)*,
        }
    };
}
pub(crate) use with_vectors;
