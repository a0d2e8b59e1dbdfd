//! The `f32` routines of a kernel that needs `f64` lanes: widen, call the `f64` routine, round.
//!
//! Their contracts are those of [`Entry`].

use std::mem::MaybeUninit;

use crate::kernels::Kernel;
use crate::routines::Entry;

/// How many elements are widened at a time.
const CHUNK: usize = 64;

pub unsafe extern "C" fn scalar<K: Kernel, R: Entry<Float = f64>>(a: f32, b: f32) -> f32 {
    // SAFETY: the contract is the same.
    unsafe { R::scalar::<K>(a.into(), b.into()) as f32 }
}

pub unsafe extern "C" fn pair<K: Kernel, R: Entry<Float = f64>>(a: f32, second: *mut f32) -> f32 {
    let mut wide = 0.0;
    // SAFETY: the contract is the same.
    unsafe {
        let first = R::pair::<K>(a.into(), &mut wide);
        second.write(wide as f32);
        first as f32
    }
}

pub unsafe extern "C" fn array<K: Kernel, R: Entry<Float = f64>, const PAIR: bool>(
    n: usize,
    a: *const f32,
    b: *const f32,
    first: *mut f32,
    second: *mut f32,
) {
    let mut buffers = [MaybeUninit::<[f64; CHUNK]>::uninit(); 2];
    let [x, y] = buffers.each_mut().map(|buffer| buffer.as_mut_ptr().cast::<f64>());
    for start in (0..n).step_by(CHUNK) {
        let count = CHUNK.min(n - start);
        // SAFETY: `start + count <= n`, and only the arrays that the routine has are touched. A buffer is read
        // only as far as it was written.
        unsafe {
            widen(count, a.add(start), x);
            if K::BINARY {
                widen(count, b.add(start), y);
            }
            R::array::<K, PAIR>(count, x, y, x, y);
            round(count, x, first.add(start));
            if PAIR {
                round(count, y, second.add(start));
            }
        }
    }
}

#[inline(never)]
unsafe fn widen(n: usize, from: *const f32, to: *mut f64) {
    for i in 0..n {
        // SAFETY: the caller lends `n` elements of each.
        unsafe { to.add(i).write(from.add(i).read().into()) };
    }
}

#[inline(never)]
unsafe fn round(n: usize, from: *const f64, to: *mut f32) {
    for i in 0..n {
        // SAFETY: the caller lends `n` elements of each.
        unsafe { to.add(i).write(from.add(i).read() as f32) };
    }
}
