//! Matrix-matrix products in register tiles.
//!
//! A tile is a few rows of `c` by one panel of up to four vectors. It broadcasts elements of `a`, so `a` may
//! have any strides, and it loads vectors from `b`, which is packed first if its rows are not contiguous or would
//! evict each other. Strips of rows stay in the first cache while a block of `b` streams from the second. Each
//! element is a chain of multiply-adds in the order of `k`, whichever tile it falls in.

// Loops over registers are indexed, so that they unroll with no closure left outside `Simd::enabled`.
#![allow(clippy::needless_range_loop)]

use super::matrix::{Matrix, Mode, Problem};
use super::pack;
use super::simd::Simd;

/// The rows that cross all panels together: a whole number of tiles of each height.
const STRIP: usize = 12;
/// The rows of `a` that are packed at once, when it is stored by columns: whole cache lines and whole strips.
const PACKED_ROWS: usize = 4 * STRIP;
/// The bytes of `b` that stay in the second-level cache beside the rest.
const BLOCK_BYTES: usize = 256 << 10;
/// From this many multiply-adds, a product may allocate its thread's buffer.
const LARGE: usize = 1 << 22;

/// An estimate in cycles, to choose between a product and its transpose.
pub(super) fn cost<T>(p: &Problem<T>, lanes: usize) -> f64 {
    let (m, n, k, vectors) = (p.m as f64, p.n as f64, p.k as f64, p.n.div_ceil(lanes) as f64);
    let narrow = p.n < lanes;
    let arithmetic = k * (m * vectors.max(1.4) / 2.0).max(2.0 * vectors.max(2.0));
    let packing = match (p.b.row, p.b.column) {
        (_, 1) => f64::from(narrow) * k,
        (1, _) if !narrow => 2.0 * k * vectors,
        _ => 1.5 * k * n,
    };
    let scattering = f64::from(narrow || p.c.column != 1) * 1.5 * m * n * p.k.div_ceil(128) as f64;
    arithmetic + packing + scattering
}

/// How many terms to add in registers at a time, so that the passes over `c` are about equal.
pub(super) fn depth<V: Simd>(p: &Problem<V::Real>, long: bool) -> usize {
    let (size, by_columns) = (size_of::<V::Real>(), p.a.column != 1);
    // Few rows of both factors of a narrow `aᵀ b` fit the first cache.
    let narrow = by_columns && (160..=512).contains(&p.m.saturating_add(p.n).saturating_mul(size));
    // A large factor that meets a thin one is read as a stream for each term, and few streams can be prefetched.
    let streams =
        |wide: usize, thin: usize| thin <= 3 * STRIP && wide.saturating_mul(p.k) > 2 * BLOCK_BYTES / size;
    let most = match size {
        _ if narrow || by_columns && streams(p.m, p.n) || p.b.column == 1 && streams(p.n, p.m) => 48,
        // A long sum is more accurate in shorter parts, and a packed strip of `a` must fit the first cache.
        4 if !long && !by_columns => 288,
        _ => 128,
    };
    p.k.div_ceil(p.k.div_ceil(most.min(pack::STACK_BYTES / (3 * size_of::<V>()))))
}

/// Computes `p`, adding `depth` terms in registers at a time. `depth` vectors of three fit the smaller buffer.
pub(super) unsafe fn multiply<V: Simd>(p: Problem<V::Real>, depth: usize) {
    let (size, depth) = (size_of::<V::Real>(), depth.min(p.k));
    let scattered = |stride: isize| stride.unsigned_abs().saturating_mul(depth * size) > pack::STACK_BYTES;
    let pack_b = p.b.column != 1 || p.n < V::LANES || (p.m > 3 * STRIP && scattered(p.b.row));
    if !pack_b {
        let streamed = p.k > depth && p.m.max(p.n).saturating_mul(p.k) > 2 * BLOCK_BYTES / size;
        // SAFETY: the caller's promises, and the rows of `b` hold at least a vector each.
        return (0..p.k)
            .step_by(depth)
            .for_each(|l| unsafe { strips::<V>(p.terms(l, depth), false, streamed) });
    }
    let large = p.m.saturating_mul(p.n).saturating_mul(p.k) >= LARGE;
    pack::with_buffer(large, &|buffer, bytes| {
        let widest = bytes.min(BLOCK_BYTES) / (depth * size * V::LANES);
        let vectors = p.n.div_ceil(V::LANES);
        let columns = vectors.div_ceil(vectors.div_ceil(widest)) * V::LANES;
        let pack_a = bytes >= BLOCK_BYTES + PACKED_ROWS * depth * size
            && p.a.row == 1
            && scattered(p.a.column)
            && p.n >= 8 * V::LANES;
        for j in (0..p.n).step_by(columns) {
            for l in (0..p.k).step_by(depth) {
                let block = p.block(0, p.m, j, columns).terms(l, depth);
                // SAFETY: the caller's promises. The block of `b` takes at most `BLOCK_BYTES` of the buffer,
                // and `a` is packed after that only if there is room.
                unsafe {
                    let block = with_packed_b::<V>(block, buffer.cast());
                    if pack_a {
                        strips_of_packed_a::<V>(block, buffer.add(BLOCK_BYTES).cast());
                    } else {
                        strips::<V>(block, true, false);
                    }
                }
            }
        }
    });
}

/// The first column, the columns and the vectors of each panel. No vector is left alone at the end, so that a
/// partial last vector can overlap its neighbour within one tile.
#[inline(always)]
fn panels<V: Simd>(n: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (first, left) = (next, (n - next).div_ceil(V::LANES));
        let vectors = if left == V::PANEL + 1 { 3 } else { left.min(V::PANEL) };
        next = n.min(first + vectors * V::LANES);
        (left > 0).then_some((first, next - first, vectors))
    })
}

/// Where a packed panel lies: each is `k` rows of whole vectors.
#[inline(always)]
fn packed_panel<V: Simd>(buffer: *mut V::Real, k: usize, first: usize, vectors: usize) -> Matrix<V::Real> {
    Matrix { first: buffer.wrapping_add(first * k), row: (vectors * V::LANES) as isize, column: 1 }
}

unsafe fn with_packed_b<V: Simd>(p: Problem<V::Real>, buffer: *mut V::Real) -> Problem<V::Real> {
    // Going across a few rows at a time reads them in the order of memory.
    let rows = if p.b.column == 1 && p.n > 3 * V::LANES { 16 } else { p.k };
    for l in (0..p.k).step_by(rows) {
        for (j, columns, vectors) in panels::<V>(p.n) {
            let to = packed_panel::<V>(buffer, p.k, j, vectors).from(l, 0);
            // SAFETY: the caller promises room for `k` rows of `n` columns, rounded up to whole vectors.
            unsafe { pack::copy::<V>(p.b.from(l, j), to, rows.min(p.k - l), columns) };
        }
    }
    Problem { b: Matrix { first: buffer, ..p.b }, ..p }
}

unsafe fn strips_of_packed_a<V: Simd>(p: Problem<V::Real>, buffer: *mut V::Real) {
    let packed = Matrix { first: buffer, row: PACKED_ROWS as isize, column: 1 };
    for i in (0..p.m).step_by(PACKED_ROWS) {
        let rows = p.block(i, PACKED_ROWS, 0, p.n);
        // SAFETY: the caller promises room for `k` columns of `PACKED_ROWS`, and that `b` is packed.
        unsafe {
            pack::copy::<V>(rows.a.transposed(), packed, p.k, rows.m);
            strips::<V>(Problem { a: packed.transposed(), ..rows }, true, false);
        }
    }
}

/// What a tile prefetches, because hardware does not foresee a walk down the columns of a large matrix.
#[derive(Clone, Copy)]
struct Ahead {
    /// Whether to prefetch `b` and not `a`, this many terms on.
    on_b: bool,
    terms: usize,
    /// How many rows on to prefetch `c`.
    rows: usize,
}

/// Needs `b` to be `packed`, or else to have contiguous rows of at least a vector. `streamed` says that further
/// terms follow, from beyond the second cache.
unsafe fn strips<V: Simd>(p: Problem<V::Real>, packed: bool, streamed: bool) {
    // With short sums, a taller strip still fits the cache and spreads the cost of the calls.
    let height = if size_of::<V::Real>() * p.k <= 512 { 3 * STRIP } else { STRIP };
    let spans_cache = |stride: isize| stride.unsigned_abs() >= 64 / size_of::<V::Real>();
    let ahead = Ahead {
        on_b: p.n > p.m,
        terms: if streamed && (spans_cache(p.a.column) || p.n > p.m) { p.k } else { 0 },
        rows: if p.k <= 32 { height } else { 0 },
    };
    for i in (0..p.m).step_by(height) {
        for (j, columns, vectors) in panels::<V>(p.n) {
            let mut rest = p.block(i, height, j, columns);
            if packed {
                rest.b = packed_panel::<V>(p.b.first, p.k, j, vectors);
            }
            while rest.m > 0 {
                // SAFETY: the caller's promises, and the tile's width is the panel's. (Four rows of three
                // vectors would need all of 16 registers, and the compiler then spills.)
                unsafe {
                    match (vectors, rest.m) {
                        (4, 6..) if const { V::PANEL == 4 } => tiles::<V, 6, 4>(&mut rest, ahead),
                        (4, 4..) if const { V::PANEL == 4 } => tiles::<V, 4, 4>(&mut rest, ahead),
                        (4, 2..) if const { V::PANEL == 4 } => tiles::<V, 2, 4>(&mut rest, ahead),
                        (4, _) if const { V::PANEL == 4 } => tiles::<V, 1, 4>(&mut rest, ahead),
                        (3, 6..) if V::REGISTERS > 16 => tiles::<V, 6, 3>(&mut rest, ahead),
                        (3, 3 | 5..) => tiles::<V, 3, 3>(&mut rest, ahead),
                        (3, 2..) => tiles::<V, 2, 3>(&mut rest, ahead),
                        (3, _) => tiles::<V, 1, 3>(&mut rest, ahead),
                        (2, 4 | 5) => tiles::<V, 4, 2>(&mut rest, ahead),
                        (2, 6..) => tiles::<V, 6, 2>(&mut rest, ahead),
                        (2, 2..) => tiles::<V, 2, 2>(&mut rest, ahead),
                        (2, _) => tiles::<V, 1, 2>(&mut rest, ahead),
                        (_, 6..) => tiles::<V, 6, 1>(&mut rest, ahead),
                        (_, 4..) => tiles::<V, 4, 1>(&mut rest, ahead),
                        (_, 2..) => tiles::<V, 2, 1>(&mut rest, ahead),
                        _ => tiles::<V, 1, 1>(&mut rest, ahead),
                    }
                }
            }
        }
    }
}

/// Computes as many tiles of one panel as fit, and removes their rows from `rest`. The last vector ends at the
/// panel's last column; where it overlaps its neighbour, both compute the same bits.
unsafe fn tiles<V: Simd, const ROWS: usize, const WIDTH: usize>(rest: &mut Problem<V::Real>, ahead: Ahead) {
    // SAFETY: the caller promises a valid problem, in which `b` has contiguous rows of at least one vector.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                let mut starts = [rest.n.saturating_sub(V::LANES); WIDTH];
                for v in 0..WIDTH - 1 {
                    starts[v] = v * V::LANES;
                }
                while rest.m >= ROWS {
                    for r in 0..ROWS {
                        V::prefetch(rest.c.at(r + ahead.rows, 0).wrapping_add(WIDTH * V::LANES - 1));
                    }
                    let hint = if ahead.on_b { rest.b } else { rest.a.transposed() }.from(ahead.terms, 0);
                    let sums = if ahead.terms > 0 {
                        tile::<V, ROWS, WIDTH>(rest, starts, Some(hint))
                    } else {
                        tile::<V, ROWS, WIDTH>(rest, starts, None)
                    };
                    store(sums, rest, starts);
                    (rest.m, rest.a.first, rest.c.first) =
                        (rest.m - ROWS, rest.a.at(ROWS, 0), rest.c.at(ROWS, 0));
                }
            },
        )
    }
}

#[inline(always)]
unsafe fn tile<V: Simd, const ROWS: usize, const WIDTH: usize>(
    p: &Problem<V::Real>,
    starts: [usize; WIDTH],
    hint: Option<Matrix<V::Real>>,
) -> [[V; WIDTH]; ROWS] {
    let (mut a, mut b) = (p.a, p.b);
    // SAFETY: the caller promises `ROWS` rows of `a` and `c`, and a vector at each start in each row of `b`.
    unsafe {
        let mut sums = [[V::zero(); WIDTH]; ROWS];
        if p.mode == Mode::Subtract {
            for r in 0..ROWS {
                for v in 0..WIDTH {
                    let from = p.c.at(r, 0).add(starts[v]);
                    sums[r][v] = if WIDTH == 1 { V::load_first(from, p.n) } else { V::load(from) }.negated();
                }
            }
        }
        for l in 0..p.k {
            if let Some(hint) = hint {
                V::prefetch(hint.at(l, 0));
            }
            let mut row = [V::zero(); WIDTH];
            for v in 0..WIDTH {
                row[v] = V::load(b.first.add(starts[v]));
            }
            for r in 0..ROWS {
                let x = V::splat(a.at(r, 0).read());
                for v in 0..WIDTH {
                    sums[r][v] = sums[r][v].add_product(x, row[v]);
                }
            }
            (a, b) = (a.from(0, 1), b.from(1, 0));
        }
        sums
    }
}

#[inline(always)]
unsafe fn store<V: Simd, const ROWS: usize, const WIDTH: usize>(
    mut sums: [[V; WIDTH]; ROWS],
    p: &Problem<V::Real>,
    starts: [usize; WIDTH],
) {
    // SAFETY: the caller promises `ROWS` rows of `n` columns in `c`. A row of `spill` has room for `n`.
    unsafe {
        let mut spill = std::mem::MaybeUninit::<[[V; WIDTH]; ROWS]>::uninit();
        let spill = Matrix { first: spill.as_mut_ptr().cast(), row: (WIDTH * V::LANES) as isize, column: 1 };
        let direct = p.c.column == 1 && p.n >= V::LANES;
        if direct && p.adds() {
            // Every load comes before the stores, because vectors may overlap.
            for r in 0..ROWS {
                for v in 0..WIDTH {
                    sums[r][v] = V::load(p.c.at(r, 0).add(starts[v])).add(sums[r][v]);
                }
            }
        }
        if p.mode == Mode::Subtract {
            for r in 0..ROWS {
                for v in 0..WIDTH {
                    sums[r][v] = sums[r][v].negated();
                }
            }
        }
        let to = if direct { p.c } else { spill };
        for r in 0..ROWS {
            for v in 0..WIDTH {
                sums[r][v].store(to.at(r, 0).add(starts[v]));
            }
        }
        if !direct {
            { p.c }.scatter(ROWS, p.n, p.adds(), spill.first, WIDTH * V::LANES);
        }
    }
}
