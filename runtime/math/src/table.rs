//! Which kernel computes which function, and the choice of an instruction set.

use std::sync::LazyLock;

use crate::kernels::{self as k, Kernel, Second};
use crate::routines::Entry;
use crate::{Func, PAIRS, Routine, widened};

/// The routines of a function or pair: scalar and array in `f64`, then in `f32`.
type Row = [*const (); 4];

fn row<K: Kernel, D: Entry<Float = f64>, S: Entry<Float = f32>, const PAIR: bool>() -> Row {
    // The conditions are constant so that the routines not chosen are never compiled.
    let double = if PAIR { D::Scalar::pair::<K> as _ } else { D::Scalar::scalar::<K> as _ };
    let [single, single_array] = if K::SINGLE_LANES {
        [if PAIR { S::Scalar::pair::<K> as _ } else { S::Scalar::scalar::<K> as _ }, S::array::<K, PAIR> as _]
    } else {
        [
            if PAIR { widened::pair::<K, D::Scalar> as _ } else { widened::scalar::<K, D::Scalar> as _ },
            widened::array::<K, D, PAIR> as _,
        ]
    };
    [double, D::array::<K, PAIR> as _, single, single_array]
}

fn alone<D: Entry<Float = f64>, S: Entry<Float = f32>>(func: Func) -> Row {
    macro_rules! kernels {
        ($($func:ident => $kernel:ty,)*) => { match func { $(Func::$func => row::<$kernel, D, S, false>(),)* } };
    }
    kernels! {
        Exp => k::Exp,
        Expm1 => k::Expm1,
        Log => k::Log,
        Log1p => k::Log1p,
        Sin => k::SinAndCos,
        Cos => Second<k::SinAndCos>,
        Tan => k::Tan,
        Asin => k::AsinAndAcos,
        Acos => Second<k::AsinAndAcos>,
        Atan => k::Atan,
        Sinh => k::SinhAndCosh,
        Cosh => Second<k::SinhAndCosh>,
        Tanh => k::TanhAndSlope,
        TanhSlope => Second<k::TanhAndSlope>,
        Asinh => k::Asinh,
        Acosh => k::Acosh,
        Atanh => k::Atanh,
        Sigmoid => k::SigmoidAndSlope,
        SigmoidSlope => Second<k::SigmoidAndSlope>,
        Softplus => k::SoftplusAndSigmoid,
        Erf => k::Erf,
        Erfc => k::Erfc,
        ErfInv => k::ErfInv,
        Lgamma => k::LgammaAndDigamma,
        Digamma => Second<k::LgammaAndDigamma>,
        Polygamma => k::Polygamma,
        Pow => k::Pow,
        Atan2 => k::Atan2,
        Hypot => k::Hypot,
    }
}

/// The addresses in the order of [`Routine::slot`].
fn addresses<D: Entry<Float = f64>, S: Entry<Float = f32>>() -> Vec<usize> {
    let pairs: [Row; PAIRS.len()] = [
        row::<k::SinAndCos, D, S, true>(),
        row::<k::TanhAndSlope, D, S, true>(),
        row::<k::SigmoidAndSlope, D, S, true>(),
        row::<k::SoftplusAndSigmoid, D, S, true>(),
        row::<k::LgammaAndDigamma, D, S, true>(),
        row::<k::SinhAndCosh, D, S, true>(),
    ];
    Func::ALL.into_iter().map(alone::<D, S>).chain(pairs).flatten().map(|address| address as usize).collect()
}

/// The routines for one instruction set, which this CPU is known to have.
#[derive(Debug)]
pub struct InstructionSet {
    name: &'static str,
    table: Vec<usize>,
}

impl InstructionSet {
    /// Those that this CPU can run, from the slowest to the fastest.
    pub fn available() -> Vec<InstructionSet> {
        #[allow(unused_mut, reason = "some targets have only the portable routines")]
        let mut sets = vec![Self { name: "portable", table: addresses::<f64, f32>() }];
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            use std::arch::x86_64::{__m256, __m256d, __m512, __m512d};
            sets.push(Self { name: "avx2", table: addresses::<__m256d, __m256>() });
            if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq") {
                sets.push(Self { name: "avx512", table: addresses::<__m512d, __m512>() });
            }
        }
        #[cfg(target_arch = "aarch64")]
        if std::arch::is_aarch64_feature_detected!("neon") {
            use std::arch::aarch64::{float32x4_t, float64x2_t};
            sets.push(Self { name: "neon", table: addresses::<float64x2_t, float32x4_t>() });
        }
        sets
    }

    /// The one that this process uses: the fastest, unless `GRADLIFT_ISA` names another that is available.
    pub fn chosen() -> &'static InstructionSet {
        static CHOSEN: LazyLock<InstructionSet> = LazyLock::new(|| {
            InstructionSet::named_or_fastest(&std::env::var("GRADLIFT_ISA").unwrap_or_default())
        });
        &CHOSEN
    }

    fn named_or_fastest(name: &str) -> InstructionSet {
        let mut sets = Self::available();
        sets.swap_remove(sets.iter().position(|set| set.name == name).unwrap_or(sets.len() - 1))
    }

    /// `portable`, `avx2`, `avx512` or `neon`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The address of each routine, at its [`Routine::slot`].
    pub fn table(&self) -> &[usize] {
        &self.table
    }

    /// Calls the scalar routine of `func` for `T`.
    pub(crate) fn eval<T: crate::simd::Float>(&self, func: Func, a: T, b: T) -> T {
        let routine = Routine { first: func, second: None, single: T::BITS == 32, array: false };
        // SAFETY: that slot holds a function of this type, whose instructions the CPU has.
        let scalar = unsafe {
            std::mem::transmute::<*const (), extern "C" fn(T, T) -> T>(self.table[routine.slot()] as _)
        };
        scalar(a, b)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_can_lower_the_choice_but_not_raise_it() {
        let fastest = InstructionSet::available().pop().unwrap().name;
        assert_eq!(InstructionSet::named_or_fastest("portable").name, "portable");
        assert_eq!(InstructionSet::named_or_fastest("").name, fastest);
        let foreign = if cfg!(target_arch = "aarch64") { "avx2" } else { "neon" };
        assert_eq!(InstructionSet::named_or_fastest(foreign).name, fastest);
    }
}
