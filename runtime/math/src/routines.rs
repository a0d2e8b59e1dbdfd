//! Turns a [`Kernel`] into the scalar, pair and array routines of an instruction set.
//!
//! A block of an array with a lane that is not ordinary is handed to the scalar routine, element by element.

use std::mem::MaybeUninit;

use crate::kernels::Kernel;
use crate::simd::{Float, Lanes, Register, Twice};

/// The entry points for a register type, compiled with the instructions that it needs.
///
/// Each is unsafe because the CPU must have those, and the pointers must be as [`crate::Routine`] says.
pub trait Entry: Register {
    /// The register of the scalar routines that give the same bits.
    type Scalar: Entry<Float = Self::Float>;

    unsafe extern "C" fn scalar<K: Kernel>(a: Self::Float, b: Self::Float) -> Self::Float;
    unsafe extern "C" fn pair<K: Kernel>(a: Self::Float, second: *mut Self::Float) -> Self::Float;
    unsafe extern "C" fn array<K: Kernel, const PAIR: bool>(
        n: usize,
        a: *const Self::Float,
        b: *const Self::Float,
        first: *mut Self::Float,
        second: *mut Self::Float,
    );
}

macro_rules! entries {
    ($(#[$features:meta] $register:ty: $scalar:ty, $array:ident;)*) => {$(
        impl Entry for $register {
            type Scalar = $scalar;

            #[$features]
            unsafe extern "C" fn scalar<K: Kernel>(a: Self::Float, b: Self::Float) -> Self::Float {
                match K::ordinary(Lanes(Self::splat(a)), Lanes(Self::splat(b))) {
                    Some([first, _]) => lane(first),
                    None => rare::<K, _>(a, b),
                }
            }

            #[$features]
            unsafe extern "C" fn pair<K: Kernel>(a: Self::Float, second: *mut Self::Float) -> Self::Float {
                let x = Lanes(Self::splat(a));
                // SAFETY: the caller lends `second`.
                unsafe {
                    let Some([p, q]) = K::ordinary(x, x) else { return rare_pair::<K, _>(a, second) };
                    second.write(lane(q));
                    lane(p)
                }
            }

            #[$features]
            unsafe extern "C" fn array<K: Kernel, const PAIR: bool>(
                n: usize,
                a: *const Self::Float,
                b: *const Self::Float,
                first: *mut Self::Float,
                second: *mut Self::Float,
            ) {
                // SAFETY: the contract is the same.
                unsafe { $array::<K, Self, PAIR>(n, a, b, first, second) }
            }
        }
    )*};
}

entries! {
    #[inline(never)] f64: f64, by_elements;
    #[inline(never)] f32: f32, by_elements;
}

#[cfg(target_arch = "x86_64")]
const _: () = {
    use std::arch::x86_64::{__m128, __m128d, __m256, __m256d, __m512, __m512d};
    entries! {
        #[target_feature(enable = "avx2,fma")] __m128d: __m128d, by_elements;
        #[target_feature(enable = "avx2,fma")] __m128: __m128, by_elements;
        #[target_feature(enable = "avx2,fma")] __m256d: __m128d, by_vectors;
        #[target_feature(enable = "avx2,fma")] __m256: __m128, by_vectors;
        #[target_feature(enable = "avx512f,avx512dq")] __m512d: __m128d, by_vectors;
        #[target_feature(enable = "avx512f,avx512dq")] __m512: __m128, by_vectors;
    }
};

#[cfg(target_arch = "aarch64")]
entries! {
    #[target_feature(enable = "neon")] std::arch::aarch64::float64x2_t: Self, by_vectors;
    #[target_feature(enable = "neon")] std::arch::aarch64::float32x4_t: Self, by_vectors;
}

/// The first lane.
#[inline(always)]
fn lane<R: Register>(x: Lanes<R>) -> R::Float {
    // SAFETY: a register is an array of at least one lane.
    unsafe { (&raw const x.0).cast::<R::Float>().read() }
}

// The rare paths have the signatures of the routines, which so can jump to them and need no stack frame.
#[cold]
#[inline(never)]
extern "C" fn rare<K: Kernel, T: Float>(a: T, b: T) -> T {
    T::nearest(K::rare::<f64>(Lanes(a.into()), Lanes(b.into()))[0].0)
}

#[cold]
#[inline(never)]
unsafe extern "C" fn rare_pair<K: Kernel, T: Float>(a: T, second: *mut T) -> T {
    let [Lanes(p), Lanes(q)] = K::rare::<f64>(Lanes(a.into()), Lanes(a.into()));
    // SAFETY: the caller lends `second`.
    unsafe { second.write(T::nearest(q)) };
    T::nearest(p)
}

/// An array routine that calls the scalar one.
#[inline(never)]
unsafe fn by_elements<K: Kernel, R: Entry, const PAIR: bool>(
    n: usize,
    a: *const R::Float,
    b: *const R::Float,
    first: *mut R::Float,
    second: *mut R::Float,
) {
    for i in 0..n {
        // SAFETY: `i < n`, and only the arrays that the routine has are touched.
        unsafe {
            let x = a.add(i).read();
            first.add(i).write(if PAIR {
                R::pair::<K>(x, second.add(i))
            } else {
                R::scalar::<K>(x, if K::BINARY { b.add(i).read() } else { x })
            });
        }
    }
}

/// The elements that one evaluation of a kernel covers. They may repeat, and all are loaded before any is
/// stored, so that a result can replace its operand.
trait Block<R: Register>: Copy {
    unsafe fn load(self, array: *const R::Float) -> R;
    unsafe fn store(self, array: *mut R::Float, value: R);
}

/// Two whole vectors, at these offsets.
#[derive(Clone, Copy)]
struct Whole(usize, usize);

impl<R: Register> Block<Twice<R>> for Whole {
    #[inline(always)]
    unsafe fn load(self, array: *const R::Float) -> Twice<R> {
        // SAFETY: the caller's block lies within the array.
        unsafe {
            Twice(
                array.add(self.0).cast::<R>().read_unaligned(),
                array.add(self.1).cast::<R>().read_unaligned(),
            )
        }
    }

    #[inline(always)]
    unsafe fn store(self, array: *mut R::Float, value: Twice<R>) {
        // SAFETY: the caller's block lies within the array.
        unsafe {
            array.add(self.0).cast::<R>().write_unaligned(value.0);
            array.add(self.1).cast::<R>().write_unaligned(value.1);
        }
    }
}

/// At most one vector: half a vector from `start`, and half a vector that ends at `last`, with elements repeated to fill them.
/// Unlike masked moves, these are forwarded from and to the scalar code around a short call.
#[derive(Clone, Copy)]
struct Partial {
    start: usize,
    last: usize,
}

impl<R: Register> Block<R> for Partial {
    #[inline(always)]
    unsafe fn load(self, array: *const R::Float) -> R {
        let (mut value, last) = (MaybeUninit::<R>::uninit(), (self.last - self.start).min(R::WIDTH - 1));
        // SAFETY: the caller's block lies within the array, and every lane is written.
        unsafe {
            for i in 0..R::WIDTH {
                let from = if i < R::WIDTH / 2 { last.min(i) } else { last.saturating_sub(R::WIDTH - 1 - i) };
                value.as_mut_ptr().cast::<R::Float>().add(i).write(*array.add(self.start + from));
            }
            value.assume_init()
        }
    }

    #[inline(always)]
    unsafe fn store(self, array: *mut R::Float, value: R) {
        let (half, last) = (R::WIDTH / 2, (self.last - self.start).min(R::WIDTH - 1));
        // SAFETY: the caller's block lies within the array, and a register is an array of its lanes.
        unsafe {
            let (lanes, to) = ((&raw const value).cast::<R::Float>(), array.add(self.start));
            if last + 1 >= half {
                to.copy_from_nonoverlapping(lanes, half);
                to.add(last + 1 - half).copy_from_nonoverlapping(lanes.add(half), half);
            } else {
                for i in 0..half - 1 {
                    to.add(last.min(i)).write(*lanes.add(i));
                }
            }
        }
    }
}

/// Computes a block, or stores nothing and returns false if some lane is not ordinary.
#[inline(always)]
unsafe fn try_block<K: Kernel, R: Register, const PAIR: bool>(
    block: impl Block<R>,
    [a, b]: [*const R::Float; 2],
    [first, second]: [*mut R::Float; 2],
) -> bool {
    // SAFETY: the caller's block lies within the arrays, and only those that the routine has are touched.
    unsafe {
        let x = Lanes(block.load(a));
        let Some([p, q]) = K::ordinary(x, if K::BINARY { Lanes(block.load(b)) } else { x }) else {
            std::hint::cold_path();
            return false;
        };
        block.store(first, p.0);
        if PAIR {
            block.store(second, q.0);
        }
    }
    true
}

/// Without optimisation every intermediate value has its own stack slot, and an interleaved kernel would need most
/// of a megabyte. With it, at most one vector is left after the interleaved loops.
const INTERLEAVE: bool = !cfg!(unoptimised);

/// An array routine that takes two vectors at a time, overlapping them at the end.
#[inline(always)]
unsafe fn by_vectors<K: Kernel, R: Entry, const PAIR: bool>(
    n: usize,
    a: *const R::Float,
    b: *const R::Float,
    first: *mut R::Float,
    second: *mut R::Float,
) {
    let (operands, results) = ([a, b], [first, second]);
    let one_by_one = |i: usize, count: usize| {
        let (b, second) = (b.wrapping_add(i), second.wrapping_add(i));
        // SAFETY: `i + count <= n` in every call.
        unsafe { by_elements::<K, R::Scalar, PAIR>(count, a.add(i), b, first.add(i), second) }
    };
    let mut i = 0;
    if const { INTERLEAVE && K::FOURFOLD } {
        while i + 4 * R::WIDTH <= n {
            let block = Whole(i, i + 2 * R::WIDTH);
            // SAFETY: the four vectors lie in `i..n`.
            if !unsafe { try_block::<K, Twice<Twice<R>>, PAIR>(block, operands, results) } {
                one_by_one(i, 4 * R::WIDTH);
            }
            i += 4 * R::WIDTH;
        }
    }
    if const { INTERLEAVE } {
        while i + R::WIDTH < n {
            let block = Whole(i, (i + R::WIDTH).min(n - R::WIDTH));
            // SAFETY: both vectors lie in `i..n`.
            if !unsafe { try_block::<K, Twice<R>, PAIR>(block, operands, results) } {
                one_by_one(i, (n - i).min(2 * R::WIDTH));
            }
            i += 2 * R::WIDTH;
        }
    }
    while i < n {
        let block = Partial { start: i, last: n - 1 };
        // SAFETY: the block starts at `i` and stops at the end of the arrays.
        if !unsafe { try_block::<K, R, PAIR>(block, operands, results) } {
            one_by_one(i, (n - i).min(R::WIDTH));
        }
        if INTERLEAVE {
            break;
        }
        i += R::WIDTH;
    }
}
