//! The vector operations that the products are written in, and their portable form.

use std::array::from_fn;

use super::matrix::Matrix;
use crate::real::Real;

/// The most lanes of any [`Simd`] type.
pub(crate) const MAX_LANES: usize = 16;

/// A register of `LANES` numbers, laid out as an array.
///
/// Every unsafe method needs the CPU to have the type's instructions, and pointers to be valid for the elements
/// that it names. They need no alignment beyond the element's.
pub(crate) trait Simd: Copy {
    type Real: Real;
    /// The type for short rows and for what crosses lanes: one of half the width, or else this one. Its instructions are
    /// among this one's.
    type Half: Shuffles<Real = Self::Real>;
    const LANES: usize;
    /// The number of registers.
    const REGISTERS: usize = 16;
    /// The vectors across a whole panel of a product: 2, or 4 with 32 registers.
    const PANEL: usize = 2;
    /// Whether [`Simd::add_product`] rounds once.
    const FUSED: bool;

    /// Calls `body` in a function of its own that is compiled for these instructions. The closure and all that
    /// it calls must be inlined, or the vector operations in them will not be.
    unsafe fn enabled(body: impl FnOnce());
    unsafe fn splat(x: Self::Real) -> Self;
    unsafe fn load(from: *const Self::Real) -> Self;
    /// Loads at most `LANES` elements, `count` of them, and fills up with zeros.
    unsafe fn load_first(from: *const Self::Real, count: usize) -> Self;
    unsafe fn store(self, to: *mut Self::Real);
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn div(self, other: Self) -> Self;
    /// Adds each lane to its own total.
    unsafe fn add_to_totals(self, totals: *mut f64);
    /// The totals, rounded.
    unsafe fn narrowed(totals: *const f64) -> Self;
    /// `self + a * b`, fused where the CPU can.
    unsafe fn add_product(self, a: Self, b: Self) -> Self;
    /// The sum of its halves.
    unsafe fn folded(self) -> Self::Half;

    /// A hint that the address, which need not be valid, will be read.
    #[inline(always)]
    fn prefetch(_address: *const Self::Real) {}

    /// The same for a read that is too far off for the first-level cache.
    #[inline(always)]
    fn prefetch_far(_address: *const u8) {}

    #[inline(always)]
    unsafe fn zero() -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::splat(Self::Real::default()) }
    }

    /// `0 - self`.
    #[inline(always)]
    unsafe fn negated(self) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::zero().add_product(self, Self::splat(Self::Real::narrow(-1.0))) }
    }
}

/// Whether whole vectors of `V` cover this many elements about as closely as their halves do. Some cores take as long
/// for a vector as for both its halves.
pub(crate) fn fills<V: Simd>(count: usize) -> bool {
    let [whole, halves] = [V::LANES, V::Half::LANES].map(|lanes| count.next_multiple_of(lanes));
    count >= V::LANES && whole - halves <= halves / 7
}

/// The operations that cross lanes.
pub(crate) trait Shuffles: Simd {
    /// Lane `i` is the sum of the lanes of `rows[i]`, in an order that is the same for every `i`.
    unsafe fn sums(rows: &[Self]) -> Self;
    /// Copies a square of side `LANES` whose columns are contiguous to one whose rows are.
    unsafe fn transpose(from: Matrix<Self::Real>, to: Matrix<Self::Real>);
}

/// An array of 128 bits, which the compiler maps to NEON, SSE2 or scalar registers.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(crate) struct Portable<T, const LANES: usize>([T; LANES]);

impl<T: Real, const LANES: usize> Simd for Portable<T, LANES> {
    type Real = T;
    type Half = Self;
    const LANES: usize = LANES;
    const FUSED: bool = crate::real::FUSED;

    #[inline(never)]
    unsafe fn enabled(body: impl FnOnce()) {
        body();
    }
    #[inline(always)]
    unsafe fn splat(x: T) -> Self {
        Self([x; LANES])
    }
    #[inline(always)]
    unsafe fn load(from: *const T) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { from.cast::<[T; LANES]>().read() })
    }
    #[inline(always)]
    unsafe fn load_first(from: *const T, count: usize) -> Self {
        // SAFETY: the caller's promise.
        Self(from_fn(|i| if i < count { unsafe { from.add(i).read() } } else { T::default() }))
    }
    #[inline(always)]
    unsafe fn store(self, to: *mut T) {
        // SAFETY: the caller's promise.
        unsafe { to.cast::<[T; LANES]>().write(self.0) }
    }
    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        Self(from_fn(|i| self.0[i] + other.0[i]))
    }
    #[inline(always)]
    unsafe fn div(self, other: Self) -> Self {
        Self(from_fn(|i| self.0[i] / other.0[i]))
    }
    #[inline(always)]
    unsafe fn add_to_totals(self, totals: *mut f64) {
        // SAFETY: the caller's promise.
        (0..LANES).for_each(|i| unsafe { *totals.add(i) += self.0[i].widen() });
    }
    #[inline(always)]
    unsafe fn narrowed(totals: *const f64) -> Self {
        // SAFETY: the caller's promise.
        Self(from_fn(|i| T::narrow(unsafe { totals.add(i).read() })))
    }
    #[inline(always)]
    unsafe fn add_product(self, a: Self, b: Self) -> Self {
        Self(from_fn(|i| self.0[i].add_product(a.0[i], b.0[i])))
    }
    #[inline(always)]
    unsafe fn folded(self) -> Self {
        self
    }
}

impl<T: Real, const LANES: usize> Shuffles for Portable<T, LANES> {
    #[inline(always)]
    unsafe fn sums(rows: &[Self]) -> Self {
        Self(from_fn(|i| rows[i].0[1..].iter().fold(rows[i].0[0], |sum, &x| sum + x)))
    }
    #[inline(always)]
    unsafe fn transpose(from: Matrix<T>, to: Matrix<T>) {
        // SAFETY: the caller's promise.
        unsafe { to.receive(LANES, LANES, false, |i, j| from.at(i, j).read()) }
    }
}
