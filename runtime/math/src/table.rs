//! Which kernel computes which function, and the routines of each instruction set.

use std::sync::OnceLock;

use crate::kernels::{self as k, Kernel, Second};
use crate::procedure::{self, Procedure};
use crate::recipe::{Recipe, record};
use crate::routines::Entry;
use crate::simd::Float;
use crate::{Func, Isa, PAIRS, Routine, widened};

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

macro_rules! kernels {
    ($($func:ident => $kernel:ty,)*) => {
        fn alone<D: Entry<Float = f64>, S: Entry<Float = f32>>(func: Func) -> Row {
            match func { $(Func::$func => row::<$kernel, D, S, false>(),)* }
        }

        fn recorded(func: Func, single: bool) -> Option<Recipe> {
            match func { $(Func::$func => recipe::<$kernel>(single),)* }
        }

        impl Func {
            /// The function's scalar routine in `f32` or `f64`, with the bits of this instruction set's.
            #[inline] // So only a program that exports kernels compiles it.
            pub fn procedure(self, single: bool, isa: Isa) -> Procedure {
                match self { $(Func::$func => procedure::record::<$kernel>(single, isa),)* }
            }
        }
    };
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
    Ndtr => k::Ndtr,
    LogNdtr => k::LogNdtrAndSlope,
    LogNdtrSlope => Second<k::LogNdtrAndSlope>,
    Ndtri => k::Ndtri,
    Lgamma => k::LgammaAndDigamma,
    Digamma => Second<k::LgammaAndDigamma>,
    Polygamma => k::Polygamma,
    Pow => k::Pow,
    Atan2 => k::Atan2,
    Hypot => k::Hypot,
    Remainder => k::Remainder,
}

fn recipe<K: Kernel>(single: bool) -> Option<Recipe> {
    if single { K::SINGLE_LANES.then(record::<K, f32>) } else { Some(record::<K, f64>()) }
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
        row::<k::LogNdtrAndSlope, D, S, true>(),
    ];
    Func::ALL.into_iter().map(alone::<D, S>).chain(pairs).flatten().map(|address| address as usize).collect()
}

impl Isa {
    /// The address of each routine, at its [`Routine::slot`].
    ///
    /// # Panics
    ///
    /// If this CPU lacks the instructions.
    pub fn table(self) -> &'static [usize] {
        static TABLES: [OnceLock<Vec<usize>>; Isa::ALL.len()] = [const { OnceLock::new() }; _];
        TABLES[self as usize].get_or_init(|| {
            #[cfg(target_arch = "aarch64")]
            use std::arch::aarch64::{float32x4_t, float64x2_t};
            #[cfg(target_arch = "x86_64")]
            use std::arch::x86_64::{__m256, __m256d, __m512, __m512d};
            assert!(self.is_available(), "this CPU cannot run {}", self.name());
            match self {
                #[cfg(target_arch = "x86_64")]
                Isa::Avx2 => addresses::<__m256d, __m256>(),
                #[cfg(target_arch = "x86_64")]
                Isa::Avx512 => addresses::<__m512d, __m512>(),
                #[cfg(target_arch = "aarch64")]
                Isa::Neon => addresses::<float64x2_t, float32x4_t>(),
                _ => addresses::<f64, f32>(),
            }
        })
    }

    /// Calls the scalar routine of `func` for `T`.
    pub(crate) fn eval<T: Float>(self, func: Func, a: T, b: T) -> T {
        let routine = Routine { first: func, second: None, single: T::BITS == 32, array: false };
        // SAFETY: that slot holds a function of this type, whose instructions the CPU has.
        let scalar = unsafe {
            std::mem::transmute::<*const (), extern "C" fn(T, T) -> T>(self.table()[routine.slot()] as _)
        };
        scalar(a, b)
    }
}

impl Func {
    /// The operations of the function in `f32` or `f64` lanes. There are none where `f32` is computed in `f64`.
    pub fn recipe(self, single: bool) -> Option<&'static Recipe> {
        static RECIPES: [[OnceLock<Option<Recipe>>; 2]; Func::ALL.len()] =
            [const { [const { OnceLock::new() }; 2] }; _];
        RECIPES[self as usize][usize::from(single)].get_or_init(|| recorded(self, single)).as_ref()
    }
}
