//! Matrix-matrix products in register tiles.
//!
//! A tile broadcasts elements of `a`, so `a` may have any strides, and it loads vectors from `b`, which is packed first
//! if its rows are not contiguous, would evict each other or straddle cache lines. Strips of rows stay in the first
//! cache while a block of `b` streams from the second. Each element is a chain of multiply-adds in the order of `k`,
//! whichever tile it falls in.

use super::matrix::{Matrix, Problem};
use super::pack;
use super::simd::Simd;
use super::tile::{Ahead, fetching_tiles, packing_tile, tiles};
use super::upcoming::{LINE, Upcoming};

/// The rows that cross all panels together: a whole number of tiles of each height.
const STRIP: usize = 12;
/// The rows of `a` that are packed at once, when it is stored by columns: whole cache lines and whole strips.
const PACKED_ROWS: usize = 4 * STRIP;
/// The bytes of `b` that stay in the second-level cache beside the rest.
const BLOCK_BYTES: usize = 256 << 10;
/// From this many multiply-adds, a product may allocate its thread's buffer.
const LARGE: usize = 1 << 22;

/// Whether a vector is a whole cache line. Then each load that is not aligned takes two, and arithmetic is so quick that
/// a large product would spend a fifth of its time waiting for memory.
const fn is_line<V>() -> bool {
    size_of::<V>() == LINE
}

/// The rows of a strip whose sums are short. A panel of whole lines fills the first cache, so more rows should share it.
const fn tall_strip<V>() -> usize {
    if is_line::<V>() { 4 * STRIP } else { 3 * STRIP }
}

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
    p.k.div_ceil(p.k.div_ceil(most.min(pack::STACK_BYTES / (V::PANEL.max(3) * size_of::<V>()))))
}

/// Computes `p`, adding `depth` terms in registers at a time. That many rows of any panel fit the smaller buffer.
pub(super) unsafe fn multiply<V: Simd>(p: Problem<V::Real>, depth: usize) {
    let (size, depth) = (size_of::<V::Real>(), depth.min(p.k));
    let scattered = |stride: isize| stride.unsigned_abs().saturating_mul(depth * size) > pack::STACK_BYTES;
    let straddles = is_line::<V>() && !(p.b.first.addr() | p.b.at(1, 0).addr()).is_multiple_of(LINE);
    let pack_b = p.b.column != 1
        || p.n < V::LANES
        || (p.m > 3 * STRIP && scattered(p.b.row))
        || (p.m > 2 * STRIP && p.n >= V::PANEL * V::LANES && straddles);
    if !pack_b {
        let streamed = p.k > depth && p.m.max(p.n).saturating_mul(p.k) > 2 * BLOCK_BYTES / size;
        // SAFETY: the caller's promises, and the rows of `b` hold at least a vector each.
        return (0..p.k)
            .step_by(depth)
            .for_each(|l| unsafe { strips::<V>(p.terms(l, depth), false, streamed, None) });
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
        let blocks_of = |j| (0..p.k).step_by(depth).map(move |l| p.block(0, p.m, j, columns).terms(l, depth));
        let mut blocks = (0..p.n).step_by(columns).flat_map(blocks_of).peekable();
        while let Some(block) = blocks.next() {
            // SAFETY: the caller's promises. The block of `b` takes at most `BLOCK_BYTES` of the buffer,
            // and `a` is packed after that only if there is room.
            unsafe {
                let block = if const { is_line::<V>() }
                    && block.b.column == 1
                    && block.m > STRIP
                    && !pack_a
                    && block.n > 3 * V::LANES
                {
                    after_packing_tiles::<V>(block, buffer.cast())
                } else {
                    with_packed_b::<V>(block, buffer.cast())
                };
                let room = pack_a.then(|| buffer.add(BLOCK_BYTES).cast());
                if large {
                    large_block::<V>(block, room, blocks.peek())
                } else {
                    strips::<V>(block, true, false, None)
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

/// [`with_packed_b`], for a `b` with contiguous rows. The first tiles do the copying as they go, so the problem that is
/// left lacks their rows.
unsafe fn after_packing_tiles<V: Simd>(p: Problem<V::Real>, buffer: *mut V::Real) -> Problem<V::Real> {
    const ROWS: usize = STRIP / 2;
    for (j, columns, vectors) in panels::<V>(p.n) {
        let (first, to) = (p.block(0, ROWS, j, columns), packed_panel::<V>(buffer, p.k, j, vectors));
        // SAFETY: the caller promises room as for `with_packed_b`, and more rows than a tile has.
        unsafe {
            if vectors == 4 {
                packing_tile::<V, ROWS, 4>(&first, to);
            } else {
                pack::copy::<V>(first.b, to, p.k, columns);
                strips::<V>(Problem { b: to, ..first }, false, false, None);
            }
        }
    }
    Problem { b: Matrix { first: buffer, ..p.b }, ..p.block(ROWS, p.m, 0, p.n) }
}

/// Computes a block whose `b` is packed, and packs its `a` too if given `room` for `k` columns of [`PACKED_ROWS`].
unsafe fn large_block<V: Simd>(
    p: Problem<V::Real>,
    room: Option<*mut V::Real>,
    next: Option<&Problem<V::Real>>,
) {
    let steps = |rows: usize| rows * p.n.div_ceil(V::PANEL * V::LANES);
    let next_b = next.map_or(Upcoming::NOTHING, |next| Upcoming::new(next.b, [next.k, next.n], steps(p.m)));
    let mut upcoming = [Upcoming::NOTHING, next_b];
    let height = if room.is_some() { PACKED_ROWS } else { tall_strip::<V>() };
    for i in (0..p.m).step_by(height) {
        let mut rows = p.block(i, height, 0, p.n);
        let below = match next {
            Some(next) if i + rows.m == p.m => next.block(0, height, 0, next.n),
            _ => p.block(i + rows.m, height, 0, p.n),
        };
        upcoming[0] = Upcoming::new(below.a, [below.m, below.k], steps(rows.m));
        // SAFETY: the caller's promises.
        unsafe {
            if let Some(first) = room {
                let packed = Matrix { first, row: PACKED_ROWS as isize, column: 1 };
                pack::copy::<V>(rows.a.transposed(), packed, p.k, rows.m);
                rows.a = packed.transposed();
            }
            strips::<V>(rows, true, false, Some(&mut upcoming));
        }
    }
}

/// Needs `b` to be `packed`, or else to have contiguous rows of at least a vector. `streamed` says that further
/// terms follow, from beyond the second cache.
unsafe fn strips<V: Simd>(
    p: Problem<V::Real>,
    packed: bool,
    streamed: bool,
    mut upcoming: Option<&mut [Upcoming; 2]>,
) {
    // With short sums, a taller strip still fits the cache and spreads the cost of the calls.
    let height = if size_of::<V::Real>() * p.k <= 512 { tall_strip::<V>() } else { STRIP };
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
                        (4, 6..)
                            if const { is_line::<V>() }
                                && let Some(upcoming) = &mut upcoming =>
                        {
                            fetching_tiles::<V, 6, 4>(&mut rest, upcoming)
                        }
                        (4, 6..) if const { V::PANEL == 4 } => tiles::<V, 6, 4>(&mut rest, ahead),
                        (4, 4..) if const { V::PANEL == 4 } => tiles::<V, 4, 4>(&mut rest, ahead),
                        (4, 2..) if const { V::PANEL == 4 } => tiles::<V, 2, 4>(&mut rest, ahead),
                        (4, _) if const { V::PANEL == 4 } => tiles::<V, 1, 4>(&mut rest, ahead),
                        (3, 6..) if V::REGISTERS > 16 => tiles::<V, 6, 3>(&mut rest, ahead),
                        (3, 3 | 5..) => tiles::<V, 3, 3>(&mut rest, ahead),
                        (3, 2..) => tiles::<V, 2, 3>(&mut rest, ahead),
                        (3, _) => tiles::<V, 1, 3>(&mut rest, ahead),
                        (2, 12..) if const { is_line::<V>() } => tiles::<V, 12, 2>(&mut rest, ahead),
                        (2, 4 | 5) => tiles::<V, 4, 2>(&mut rest, ahead),
                        (2, 6..) => tiles::<V, 6, 2>(&mut rest, ahead),
                        (2, 2..) => tiles::<V, 2, 2>(&mut rest, ahead),
                        (2, _) => tiles::<V, 1, 2>(&mut rest, ahead),
                        (_, 12..) if const { is_line::<V>() } => tiles::<V, 12, 1>(&mut rest, ahead),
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
