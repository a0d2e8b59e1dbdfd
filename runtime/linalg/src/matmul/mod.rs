//! Matrix products.
//!
//! [`matmul`] picks an instruction set (`simd`) and a method for the whole product: a matrix-vector form
//! (`vector`) or register tiles (`general`). Threads then take blocks of `c`. A method fixes the order in which
//! each element's terms are added, whatever block the element falls in and wherever the operands lie in memory,
//! so the result's bits depend on the sizes and strides alone.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod general;
mod matrix;
mod pack;
mod simd;
#[cfg(test)]
mod tests;
mod vector;

use std::mem::MaybeUninit;

use crate::real::Real;
use matrix::{Matrix, Problem};
use simd::{Portable, Simd};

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
    #[cfg(target_arch = "x86_64")]
    if avx2::available() {
        // SAFETY: the caller's promises, and the CPU has these instructions.
        return unsafe { multiply_either::<avx2::Single, avx2::Double>(call) };
    }
    // SAFETY: the caller's promises.
    unsafe { multiply_either::<Portable<f32, 4>, Portable<f64, 2>>(call) }
}

unsafe fn multiply_either<S: Simd<Real = f32>, D: Simd<Real = f64>>(call: &Product) {
    // SAFETY: the caller's promises, for the element type that it names.
    unsafe { if call.single == 1 { multiply::<S>(call) } else { multiply::<D>(call) } }
}

/// The longest `f32` sum that stays in `f32`. The parts of a longer one are added in `f64`.
const LONGEST_SINGLE_SUM: usize = 2048;
/// The least work worth a thread, in vector multiply-adds: about 50 µs.
const WORK_PER_THREAD: usize = 300_000;
/// A whole number of panels of [`Method::WeightedRows`], whose last panel adds in another order than the rest.
const COLUMN_STEP: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Method {
    /// Each row of `a` is dotted with `b`, a single column, several rows at a time.
    Dots,
    /// The same for so few rows that each needs several partial sums to fill the pipeline.
    LongDots,
    /// The rows of `b` are added up with weights from `a`, a single row.
    WeightedRows,
    /// Register tiles, with partial sums of this many terms.
    Tiles { depth: usize },
}

/// Picks the method, and which of the product and its transpose to compute.
fn plan<V: Simd>(p: Problem<V::Real>) -> (Method, Problem<V::Real>) {
    let t = p.transposed();
    for p in [p, t] {
        if p.n == 1 && p.a.column == 1 && p.b.row == 1 && 2 * p.k >= V::LANES {
            return (if p.m < 4 { Method::LongDots } else { Method::Dots }, p);
        }
    }
    for p in [p, t] {
        if p.m == 1 && p.n > 1 && p.b.column == 1 {
            return (Method::WeightedRows, p);
        }
    }
    let p = if general::cost::<V>(&t) < general::cost::<V>(&p) { t } else { p };
    (Method::Tiles { depth: general::depth(&p, p.k > LONGEST_SINGLE_SUM) }, p)
}

unsafe fn multiply<V: Simd>(call: &Product) {
    let &Product { m, n, k, .. } = call;
    let (a, b) = (Matrix::new(call.a, call.a_strides), Matrix::new(call.b, call.b_strides));
    let whole = Problem { m, n, k, a, b, c: Matrix::new(call.c, call.c_strides), add: call.accumulate == 1 };
    if m == 0 || n == 0 || k == 0 {
        // SAFETY: `c` is valid for its sizes.
        return unsafe { whole.c.receive(m, n, whole.add, |_, _| V::Real::default()) };
    }
    let (method, p) = plan::<V>(whole);
    // A matrix-vector product waits for memory, so each multiply-add takes about four times as long.
    let work = m.saturating_mul(n).saturating_mul(k)
        / if m == 1 || n == 1 { V::LANES.div_ceil(4) } else { V::LANES };
    let threads = call.threads.min(work / WORK_PER_THREAD);
    if threads <= 1 {
        // SAFETY: the caller's promises.
        return unsafe { run_block::<V>(method, p) };
    }
    // A second block per thread evens out their speeds, but only a long product repays the extra packing.
    let blocks = if work / threads > 32 * WORK_PER_THREAD { 2 * threads } else { threads };
    let step = if method == Method::WeightedRows { COLUMN_STEP } else { 2 * V::LANES };
    let (rows, columns) = block_size(p.m, p.n, blocks, step);
    let across = p.n.div_ceil(columns);
    gradlift_threads::for_each(threads, p.m.div_ceil(rows) * across, &|task, _| {
        // SAFETY: the caller's promises, and each task writes its own block of `c`.
        unsafe {
            run_block::<V>(method, p.block(task / across * rows, rows, task % across * columns, columns))
        }
    });
}

/// The rows and columns of a block, in the grid of `blocks` whose threads finish first.
fn block_size(m: usize, n: usize, blocks: usize, step: usize) -> (usize, usize) {
    let grids = (1..=blocks).filter(|&across| blocks.is_multiple_of(across));
    let sizes =
        grids.map(|across| (m.div_ceil(blocks / across), n.div_ceil(across).next_multiple_of(step).min(n)));
    // Reading a row of `a` costs about as much as 8 columns of arithmetic, and packing a column of `b` 16 rows.
    sizes.min_by_key(|&(rows, columns)| (rows + 16).saturating_mul(columns + 8)).unwrap_or((m, n))
}

unsafe fn run_block<V: Simd>(method: Method, p: Problem<V::Real>) {
    let long = size_of::<V::Real>() == 4 && p.k > LONGEST_SINGLE_SUM;
    // SAFETY: the caller's promises.
    unsafe { if long { run_widened::<V>(method, p) } else { run::<V>(method, p) } }
}

unsafe fn run<V: Simd>(method: Method, p: Problem<V::Real>) {
    // SAFETY: the caller's promises, and `plan` has checked each method's conditions.
    unsafe {
        match method {
            Method::Dots => vector::dots::<V>(p),
            Method::LongDots => vector::long_dots::<V>(p),
            Method::WeightedRows => vector::weighted_rows::<V>(p),
            Method::Tiles { depth } => general::multiply::<V>(p, depth),
        }
    }
}

/// Computes long sums in parts and adds the parts in `f64`, so that the error does not grow with the length.
#[inline(never)]
unsafe fn run_widened<V: Simd>(method: Method, p: Problem<V::Real>) {
    const BLOCK: usize = COLUMN_STEP * COLUMN_STEP;
    let mut parts = [MaybeUninit::<V::Real>::uninit(); BLOCK];
    let mut totals = [MaybeUninit::<f64>::uninit(); BLOCK];
    let (parts, totals) = (parts.as_mut_ptr().cast::<V::Real>(), totals.as_mut_ptr().cast::<f64>());
    let columns = p.n.min(if p.m == 1 { BLOCK } else { COLUMN_STEP });
    let rows = BLOCK / columns;
    for i in (0..p.m).step_by(rows) {
        for j in (0..p.n).step_by(columns) {
            let block @ Problem { m, n, .. } = p.block(i, rows, j, columns);
            let c = Matrix { first: parts, row: n as isize, column: 1 };
            // SAFETY: `m * n <= BLOCK`, and each element of the two buffers is written before it is read.
            unsafe {
                totals.write_bytes(0, m * n);
                for l in (0..p.k).step_by(LONGEST_SINGLE_SUM) {
                    run::<V>(method, Problem { c, add: false, ..block.terms(l, LONGEST_SINGLE_SUM) });
                    (0..m * n).for_each(|e| *totals.add(e) += parts.add(e).read().widen());
                }
                block.c.receive(m, n, block.add, |i, j| V::Real::narrow(*totals.add(i * n + j)));
            }
        }
    }
}
