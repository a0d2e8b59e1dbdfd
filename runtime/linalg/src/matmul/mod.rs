//! Matrix products.

use crate::real::Real;

/// One call of [`matmul`]: `c: [m, n]` becomes, or is increased by, `a: [m, k]` times `b: [k, n]`. Strides are
/// `[between rows, between columns]` in elements; those of `a` and `b` may be zero or negative.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Product {
    /// 1 for `f32`, 0 for `f64`.
    pub single: usize,
    /// 1 to add to `c`, 0 to overwrite it without reading it.
    pub accumulate: usize,
    /// The most threads to use. The result's bits do not depend on it.
    pub threads: usize,
    /// The rows of `a` and `c`.
    pub m: usize,
    /// The columns of `b` and `c`.
    pub n: usize,
    /// The length of each sum.
    pub k: usize,
    /// The first element of the left factor.
    pub a: *const u8,
    /// Its strides.
    pub a_strides: [isize; 2],
    /// The first element of the right factor.
    pub b: *const u8,
    /// Its strides.
    pub b_strides: [isize; 2],
    /// The first element of the result.
    pub c: *mut u8,
    /// Its strides.
    pub c_strides: [isize; 2],
}

/// Multiplies matrices, or a matrix and a vector, by the best method for the sizes, strides and CPU.
///
/// # Safety
/// The pointers are valid for the sizes and strides given, and `c` overlaps nothing, itself included.
pub unsafe extern "C" fn matmul(call: &Product) {
    // SAFETY: the caller's promises, for the element type that it names.
    unsafe { if call.single == 1 { plain::<f32>(call) } else { plain::<f64>(call) } }
}

unsafe fn plain<T: Real>(p: &Product) {
    let at = |s: [isize; 2], i: usize, j: usize| i as isize * s[0] + j as isize * s[1];
    for (i, j) in (0..p.m).flat_map(|i| (0..p.n).map(move |j| (i, j))) {
        // SAFETY: every index is within the sizes given.
        unsafe {
            let a = |l| p.a.cast::<T>().offset(at(p.a_strides, i, l)).read().widen();
            let b = |l| p.b.cast::<T>().offset(at(p.b_strides, l, j)).read().widen();
            let c = p.c.cast::<T>().offset(at(p.c_strides, i, j));
            let start = if p.accumulate == 1 { c.read().widen() } else { 0.0 };
            c.write(T::narrow((0..p.k).fold(start, |sum, l| sum + a(l) * b(l))));
        }
    }
}
