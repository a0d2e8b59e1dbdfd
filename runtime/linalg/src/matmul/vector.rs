//! Matrix-vector products, which read the matrix once, along its contiguous axis.

// Loops over registers are indexed, so that they unroll with no closure left outside `Simd::enabled`.
#![allow(clippy::needless_range_loop)]

use super::matrix::{Matrix, Problem};
use super::simd::{Shuffles, Simd};

/// The independent sums that keep two multiply-add units busy.
pub(super) const SUMS: usize = 8;

/// Writes or adds the first `count` lanes of `vectors` to the first row of `c`.
#[inline(always)]
pub(super) unsafe fn deliver<V: Simd, const N: usize>(
    vectors: [V; N],
    count: usize,
    c: Matrix<V::Real>,
    add: bool,
) {
    // SAFETY: the caller promises `count` elements in `c`, and no more than `vectors` has.
    unsafe {
        if c.column == 1 && count == N * V::LANES {
            for v in 0..N {
                let to = c.first.add(v * V::LANES);
                if add { V::load(to).add(vectors[v]) } else { vectors[v] }.store(to);
            }
        } else {
            let lanes = vectors;
            { c }.scatter(1, count, add, lanes.as_ptr().cast(), 0);
        }
    }
}

/// Needs `n == 1`, and `a` and `b` contiguous along `k`.
pub(super) unsafe fn dots<V: Simd>(p: Problem<V::Real>) {
    let whole = p.m - p.m % SUMS;
    let short: Option<unsafe fn(_)> = match p.k.div_ceil(V::LANES) {
        // Few rows would not repay a second call for the last of them.
        _ if whole < 4 * SUMS => None,
        1 => Some(short_dots::<V, 1>),
        2 => Some(short_dots::<V, 2>),
        3 => Some(short_dots::<V, 3>),
        4 => Some(short_dots::<V, 4>),
        5 => Some(short_dots::<V, 5>),
        6 => Some(short_dots::<V, 6>),
        7 => Some(short_dots::<V, 7>),
        8 => Some(short_dots::<V, 8>),
        _ => None,
    };
    if let Some(short) = short {
        // SAFETY: the caller's promises, for whole groups of rows and then for fewer than one.
        return unsafe {
            short(Problem { m: whole, ..p });
            if whole < p.m {
                dots::<V>(p.block(whole, SUMS, 0, 1));
            }
        };
    }
    let depth = if size_of::<V::Real>() == 4 { 64 * V::LANES } else { p.k };
    // SAFETY: the caller's promises. Past the last row, that row is read again and the result dropped.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                for l in (0..p.k).step_by(depth) {
                    let p = p.terms(l, depth);
                    for i in (0..whole).step_by(SUMS) {
                        dot_rows::<V>(&p, i, SUMS);
                    }
                    if whole < p.m {
                        dot_rows::<V>(&p, whole, p.m - whole);
                    }
                }
            },
        )
    }
}

/// [`dots`], with the same bits, for whole groups of rows of `WIDTH` vectors. It keeps `b` in registers.
unsafe fn short_dots<V: Simd, const WIDTH: usize>(p: Problem<V::Real>) {
    // SAFETY: the caller's promises, and the last load of a row stops at its end.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                let (x, lanes) = (row::<V, WIDTH>(p.b.first, p.k), V::Half::LANES);
                for i in (0..p.m).step_by(lanes) {
                    let mut halves = [V::Half::zero(); SUMS];
                    for r in 0..lanes {
                        let (a, mut sum) = (row::<V, WIDTH>(p.a.at(i + r, 0), p.k), V::zero());
                        for v in 0..WIDTH {
                            sum = sum.add_product(a[v], x[v]);
                        }
                        halves[r] = sum.folded();
                    }
                    deliver([V::Half::sums(&halves)], lanes, p.c.from(i, 0).transposed(), p.adds());
                }
            },
        )
    }
}

/// `count` neighbouring elements, which leave only the last vector partial.
#[inline(always)]
unsafe fn row<V: Simd, const WIDTH: usize>(first: *const V::Real, count: usize) -> [V; WIDTH] {
    // SAFETY: the caller promises those elements.
    unsafe {
        let last = (WIDTH - 1) * V::LANES;
        let mut vectors = [V::load_first(first.add(last), count - last); WIDTH];
        for v in 0..WIDTH - 1 {
            vectors[v] = V::load(first.add(v * V::LANES));
        }
        vectors
    }
}

#[inline(always)]
unsafe fn dot_rows<V: Simd>(p: &Problem<V::Real>, first: usize, count: usize) {
    let mut rows = [p.a.first; SUMS];
    for r in 0..SUMS {
        rows[r] = p.a.at(first + r.min(count - 1), 0);
    }
    // SAFETY: the rows exist, and no load passes element `k` of a row or of `b`.
    unsafe {
        let mut sums = [V::zero(); SUMS];
        let mut l = 0;
        while l + V::LANES <= p.k {
            let x = V::load(p.b.first.add(l));
            for r in 0..SUMS {
                sums[r] = sums[r].add_product(V::load(rows[r].add(l)), x);
            }
            l += V::LANES;
        }
        if l < p.k {
            let x = V::load_first(p.b.first.add(l), p.k - l);
            for r in 0..SUMS {
                sums[r] = sums[r].add_product(V::load_first(rows[r].add(l), p.k - l), x);
            }
        }
        let (mut halves, lanes) = ([V::Half::zero(); SUMS], V::Half::LANES);
        for r in 0..SUMS {
            halves[r] = sums[r].folded();
        }
        const { assert!(SUMS.is_multiple_of(V::Half::LANES)) };
        for group in 0..SUMS / lanes {
            let r = group * lanes;
            if r < count {
                let c = p.c.from(first + r, 0).transposed();
                deliver([V::Half::sums(&halves[r..])], lanes.min(count - r), c, p.adds());
            }
        }
    }
}

/// Needs the same as [`dots`].
pub(super) unsafe fn long_dots<V: Simd>(p: Problem<V::Real>) {
    // SAFETY: the caller's promises, and no load passes element `k` of a row or of `b`.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                for i in 0..p.m {
                    let (a, b) = (p.a.at(i, 0), p.b.first);
                    let mut sums = [V::zero(); SUMS];
                    let mut l = 0;
                    while l + SUMS * V::LANES <= p.k {
                        for s in 0..SUMS {
                            sums[s] = sums[s].add_product(V::load(a.add(l)), V::load(b.add(l)));
                            l += V::LANES;
                        }
                    }
                    let mut sum = V::zero();
                    while l < p.k {
                        let count = V::LANES.min(p.k - l);
                        sum = sum.add_product(V::load_first(a.add(l), count), V::load_first(b.add(l), count));
                        l += count;
                    }
                    for s in 0..SUMS / 2 {
                        sum = sum.add(sums[2 * s].add(sums[2 * s + 1]));
                    }
                    deliver([V::Half::sums(&[sum.folded(); SUMS])], 1, p.c.from(i, 0), p.adds());
                }
            },
        )
    }
}

/// Needs `m == 1`, and the rows of `b` contiguous.
pub(super) unsafe fn weighted_rows<V: Simd>(p: Problem<V::Real>) {
    // A wide matrix is read a few rows at a time, so that each page is finished while it is being prefetched.
    const WIDE_DEPTH: usize = 16;
    let panel = SUMS * V::LANES;
    let wide = p.n - p.n % panel;
    // SAFETY: the caller's promises, and each panel has the number of vectors that its routine expects.
    unsafe {
        let depth = if p.b.row.unsigned_abs() > 2 * panel { WIDE_DEPTH } else { 4 * WIDE_DEPTH };
        for l in (0..if wide > 0 { p.k } else { 0 }).step_by(depth) {
            weighted_panels::<V, SUMS, 1>(p.block(0, 1, 0, wide).terms(l, depth));
        }
        let rest = p.block(0, 1, wide, panel);
        let routine: unsafe fn(_) = match rest.n.div_ceil(V::LANES) {
            0 => return,
            1 => weighted_panels::<V, 1, 8>,
            2 => weighted_panels::<V, 2, 4>,
            3 => weighted_panels::<V, 3, 2>,
            4 => weighted_panels::<V, 4, 2>,
            5 => weighted_panels::<V, 5, 1>,
            6 => weighted_panels::<V, 6, 1>,
            7 => weighted_panels::<V, 7, 1>,
            _ => weighted_panels::<V, 8, 1>,
        };
        let depth = if size_of::<V::Real>() == 4 { 128 } else { 1024 };
        (0..p.k).step_by(depth).for_each(|l| routine(rest.terms(l, depth)));
    }
}

/// Panels of `WIDTH` vectors, of which only the very last may be partial. Rows take turns among `WAYS` sums.
unsafe fn weighted_panels<V: Simd, const WIDTH: usize, const WAYS: usize>(p: Problem<V::Real>) {
    #[inline(always)]
    unsafe fn add_row<V: Simd, const WIDTH: usize>(sums: &mut [V; WIDTH], p: &Problem<V::Real>, l: usize) {
        // SAFETY: row `l` exists, and the last load stops at its end.
        unsafe {
            let weight = V::splat(p.a.at(0, l).read());
            let x = row::<V, WIDTH>(p.b.at(l, 0), p.n);
            for v in 0..WIDTH {
                sums[v] = sums[v].add_product(weight, x[v]);
            }
        }
    }
    // SAFETY: the caller's promises.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                for j in (0..p.n).step_by(WIDTH * V::LANES) {
                    let p = p.block(0, 1, j, WIDTH * V::LANES);
                    let mut sums = [[V::zero(); WIDTH]; WAYS];
                    for turn in 0..p.k / WAYS {
                        for way in 0..WAYS {
                            add_row(&mut sums[way], &p, turn * WAYS + way);
                        }
                    }
                    for l in p.k - p.k % WAYS..p.k {
                        add_row(&mut sums[0], &p, l);
                    }
                    for way in 1..WAYS {
                        for v in 0..WIDTH {
                            sums[0][v] = sums[0][v].add(sums[way][v]);
                        }
                    }
                    deliver(sums[0], p.n, p.c, p.adds());
                }
            },
        )
    }
}
