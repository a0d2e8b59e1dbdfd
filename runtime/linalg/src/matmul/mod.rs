//! Matrix products.
//!
//! An entry point (`kernels`) has an instruction set (`simd`) and picks a method for the whole product: a matrix-vector form
//! (`vector`) or register tiles (`general`). Threads then take blocks of `c`. A method fixes the order in which
//! each element's terms are added, whatever block the element falls in and wherever the operands lie in memory,
//! so the result's bits depend on the sizes and strides alone.

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
mod general;
mod kernels;
mod matrix;
#[cfg(target_arch = "aarch64")]
pub(crate) mod neon;
pub(crate) mod pack;
mod simd;
#[cfg(test)]
mod tests;
mod tile;
mod upcoming;
mod vector;

use std::mem::MaybeUninit;

use crate::real::Real;
pub use kernels::{PRODUCT_SLOTS, ProductKernel, product_kernel, product_slot};
pub(crate) use matrix::{Matrix, Mode, Problem};
pub(crate) use simd::{MAX_LANES, Portable, Simd, fills};

/// One call of a [`ProductKernel`]: `c: [m, n]` becomes, or is increased by, `a: [m, k]` times `b: [k, n]`. Strides are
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

impl Product {
    #[inline(always)]
    fn problem<T: Real>(&self) -> Problem<T> {
        let (a, b) = (Matrix::new(self.a, self.a_strides), Matrix::new(self.b, self.b_strides));
        let mode = if self.accumulate == 1 { Mode::Add } else { Mode::Set };
        Problem { m: self.m, n: self.n, k: self.k, a, b, c: Matrix::new(self.c, self.c_strides), mode }
    }
}

/// The longest `f32` sum that stays in `f32`. The parts of a longer one are added in `f64`.
const LONGEST_SINGLE_SUM: usize = 2048;
/// The least work worth a thread, in vector multiply-adds: about 50 µs.
pub(crate) const WORK_PER_THREAD: usize = 300_000;
/// The side of the blocks in which a long `f32` sum is widened. Its square is a whole number of any panel.
const WIDENED_SIDE: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Method {
    /// Each row of `a` is dotted with `b`, a single column, several rows at a time.
    Dots,
    /// The same for so few rows that each needs several partial sums to fill the pipeline.
    LongDots,
    /// The rows of `b` are added up with weights from `a`, a single row.
    WeightedRows,
    /// Register tiles.
    Tiles,
}

impl Method {
    /// Whether the product should take the whole vectors of `V`, and not their halves.
    fn fills<V: Simd>(self, p: &Problem<V::Real>) -> bool {
        match self {
            // Each sum ends with a fold.
            Method::Dots | Method::LongDots => p.k >= vector::SUMS * V::LANES,
            // It is all loads, and whole vectors that straddle cache lines take longer than their halves.
            Method::WeightedRows => fills::<V>(p.n) && p.b.row.unsigned_abs().is_multiple_of(V::LANES),
            Method::Tiles => fills::<V>(p.n),
        }
    }

    /// How many terms a tile adds at a time. The other methods choose for themselves.
    #[inline(always)]
    fn depth<V: Simd>(self, p: &Problem<V::Real>) -> usize {
        if self == Method::Tiles { general::depth::<V>(p, p.k > LONGEST_SINGLE_SUM) } else { p.k }
    }
}

/// Picks the method, and whether to compute the product's transpose.
fn plan<T: Real>(p: &Problem<T>, lanes: usize) -> (Method, bool) {
    if p.mode == Mode::Subtract {
        return (Method::Tiles, false);
    }
    let t = &p.transposed();
    for (p, transposed) in [(p, false), (t, true)] {
        if p.n == 1 && p.a.column == 1 && p.b.row == 1 && 2 * p.k >= lanes {
            return (if p.m < 4 { Method::LongDots } else { Method::Dots }, transposed);
        }
    }
    for (p, transposed) in [(p, false), (t, true)] {
        if p.m == 1 && p.n > 1 && p.b.column == 1 {
            return (Method::WeightedRows, transposed);
        }
    }
    (Method::Tiles, general::cost(t, lanes) < general::cost(p, lanes))
}

/// Computes a product, whose sizes may be zero, by the best method for them and for its strides.
pub(crate) unsafe fn multiply<V: Simd>(whole: Problem<V::Real>, threads: usize) {
    let Problem { m, n, k, .. } = whole;
    if m == 0 || n == 0 || k == 0 {
        // SAFETY: `c` is valid for its sizes.
        return unsafe { whole.c.receive(m, n, whole.mode != Mode::Set, |_, _| V::Real::default()) };
    }
    let (method, transposed) = plan(&whole, V::Half::LANES);
    let p = if transposed { whole.transposed() } else { whole };
    // SAFETY: the caller's promises.
    unsafe {
        if method.fills::<V>(&p) {
            in_blocks::<V>(method, p, threads)
        } else {
            in_blocks::<V::Half>(method, p, threads)
        }
    }
}

/// Divides a product among threads. What decides the order of a sum is decided here, for the whole.
unsafe fn in_blocks<V: Simd>(method: Method, p: Problem<V::Real>, threads: usize) {
    let Problem { m, n, k, .. } = p;
    let depth = method.depth::<V>(&p);
    // A matrix-vector product waits for memory, so each multiply-add takes about four times as long.
    let work = m.saturating_mul(n).saturating_mul(k)
        / if m == 1 || n == 1 { V::LANES.div_ceil(4) } else { V::LANES };
    let threads = threads.min(work / WORK_PER_THREAD);
    if threads <= 1 {
        // SAFETY: the caller's promises.
        return unsafe { run_block::<V>(method, depth, p) };
    }
    // A second block per thread evens out their speeds, but only a long product repays the extra packing.
    let blocks = if work / threads > 32 * WORK_PER_THREAD { 2 * threads } else { threads };
    // The last panel of weighted rows adds in another order than the rest, so a block has whole ones.
    let step = V::LANES * if method == Method::WeightedRows { vector::SUMS } else { 2 };
    let (rows, columns) = block_size(p.m, p.n, blocks, step);
    let across = p.n.div_ceil(columns);
    gradlift_threads::for_each(threads, p.m.div_ceil(rows) * across, &|task, _| {
        // SAFETY: the caller's promises, and each task writes its own block of `c`.
        unsafe {
            run_block::<V>(
                method,
                depth,
                p.block(task / across * rows, rows, task % across * columns, columns),
            )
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

unsafe fn run_block<V: Simd>(method: Method, depth: usize, p: Problem<V::Real>) {
    let long = size_of::<V::Real>() == 4 && p.k > LONGEST_SINGLE_SUM;
    // SAFETY: the caller's promises.
    unsafe { if long { run_widened::<V>(method, depth, p) } else { run::<V>(method, depth, p) } }
}

#[inline(always)]
unsafe fn run<V: Simd>(method: Method, depth: usize, p: Problem<V::Real>) {
    // SAFETY: the caller's promises, and `plan` has checked each method's conditions.
    unsafe {
        match method {
            Method::Dots => vector::dots::<V>(p),
            Method::LongDots => vector::long_dots::<V>(p),
            Method::WeightedRows => vector::weighted_rows::<V>(p),
            Method::Tiles => general::multiply::<V>(p, depth),
        }
    }
}

/// Computes long sums in parts and adds the parts in `f64`, so that the error does not grow with the length.
#[inline(never)]
unsafe fn run_widened<V: Simd>(method: Method, depth: usize, p: Problem<V::Real>) {
    const BLOCK: usize = WIDENED_SIDE * WIDENED_SIDE;
    let mut parts = [MaybeUninit::<V::Real>::uninit(); BLOCK];
    let mut totals = [MaybeUninit::<f64>::uninit(); BLOCK];
    let (parts, totals) = (parts.as_mut_ptr().cast::<V::Real>(), totals.as_mut_ptr().cast::<f64>());
    let columns = p.n.min(if p.m == 1 { BLOCK } else { WIDENED_SIDE });
    let rows = BLOCK / columns;
    for i in (0..p.m).step_by(rows) {
        for j in (0..p.n).step_by(columns) {
            let block @ Problem { m, n, .. } = p.block(i, rows, j, columns);
            let c = Matrix { first: parts, row: n as isize, column: 1 };
            // SAFETY: `m * n <= BLOCK`, and each element of the two buffers is written before it is read.
            unsafe {
                totals.write_bytes(0, m * n);
                for l in (0..p.k).step_by(LONGEST_SINGLE_SUM) {
                    run::<V>(
                        method,
                        depth,
                        Problem { c, mode: Mode::Set, ..block.terms(l, LONGEST_SINGLE_SUM) },
                    );
                    (0..m * n).for_each(|e| *totals.add(e) += parts.add(e).read().widen());
                }
                block.c.receive(m, n, block.adds(), |i, j| V::Real::narrow(*totals.add(i * n + j)));
            }
        }
    }
}
