//! A tile of a product: a few rows of `c` by one panel of up to four vectors, summed in registers.

// Loops over registers are indexed, so that they unroll with no closure left outside `Simd::enabled`.
#![allow(clippy::needless_range_loop)]

use super::matrix::{Matrix, Mode, Problem};
use super::simd::Simd;
use super::upcoming::Upcoming;

/// What a tile prefetches, because hardware does not foresee a walk down the columns of a large matrix.
#[derive(Clone, Copy)]
pub(super) struct Ahead {
    /// Whether to prefetch `b` and not `a`, this many terms on.
    pub on_b: bool,
    pub terms: usize,
    /// How many rows on to prefetch `c`.
    pub rows: usize,
}

/// Computes as many tiles of one panel as fit, and removes their rows from `rest`, whose `b` has contiguous rows of at
/// least one vector.
pub(super) unsafe fn tiles<V: Simd, const ROWS: usize, const WIDTH: usize>(
    rest: &mut Problem<V::Real>,
    ahead: Ahead,
) {
    // SAFETY: the caller's promises.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                let shape = Shape::<ROWS, WIDTH>::of::<V>(rest);
                while rest.m >= ROWS {
                    for r in 0..ROWS {
                        V::prefetch(rest.c.at(r + ahead.rows, 0).wrapping_add(WIDTH * V::LANES - 1));
                    }
                    let mut sums = shape.start::<V>(rest);
                    let hint = if ahead.on_b { rest.b } else { rest.a.transposed() }.from(ahead.terms, 0);
                    if ahead.terms > 0 {
                        shape.add_terms(&mut sums, rest, Beside::Prefetching(hint));
                    } else {
                        shape.add_terms(&mut sums, rest, Beside::Nothing);
                    }
                    store(sums, rest, shape.starts);
                    *rest = rest.block(ROWS, rest.m, 0, rest.n);
                }
            },
        )
    }
}

/// [`tiles`] that stop once for each of their rows, to prefetch that row of `c` and a step of what is `upcoming`.
pub(super) unsafe fn fetching_tiles<V: Simd, const ROWS: usize, const WIDTH: usize>(
    rest: &mut Problem<V::Real>,
    upcoming: &mut [Upcoming; 2],
) {
    // SAFETY: the caller's promises.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                let (shape, part) = (Shape::<ROWS, WIDTH>::of::<V>(rest), rest.k.div_ceil(ROWS));
                while rest.m >= ROWS {
                    let mut sums = shape.start::<V>(rest);
                    for r in 0..ROWS {
                        shape.prefetch_row::<V>(rest, r);
                        upcoming[0].step::<V>();
                        upcoming[1].step::<V>();
                        shape.add_terms(
                            &mut sums,
                            &rest.terms((r * part).min(rest.k), part),
                            Beside::Nothing,
                        );
                    }
                    store(sums, rest, shape.starts);
                    *rest = rest.block(ROWS, rest.m, 0, rest.n);
                }
            },
        )
    }
}

/// The first tile of a panel, which also copies `b` to the contiguous rows of `to`.
pub(super) unsafe fn packing_tile<V: Simd, const ROWS: usize, const WIDTH: usize>(
    p: &Problem<V::Real>,
    to: Matrix<V::Real>,
) {
    // SAFETY: the caller's promises, as for `tiles`, and `to` has room for `b`.
    unsafe {
        V::enabled(
            #[inline(always)]
            move || {
                let shape = Shape::<ROWS, WIDTH>::of::<V>(p);
                for r in 0..ROWS {
                    shape.prefetch_row::<V>(p, r);
                }
                let mut sums = shape.start::<V>(p);
                shape.add_terms(&mut sums, p, Beside::Packing(to));
                store(sums, p, shape.starts);
            },
        )
    }
}

/// How many rows of `b` ahead a tile that packs it prefetches.
const PACKING_AHEAD: usize = 6;

/// What a tile does at each term, beside its arithmetic.
#[derive(Clone, Copy)]
enum Beside<T> {
    Nothing,
    /// It prefetches a row of this matrix.
    Prefetching(Matrix<T>),
    /// It copies the row of `b` to this one.
    Packing(Matrix<T>),
}

/// Where a tile's operands lie. Its methods need `ROWS` rows of `a` and `c`, and a vector at each start in each row of `b`.
#[derive(Clone, Copy)]
struct Shape<const ROWS: usize, const WIDTH: usize> {
    /// The offset of each row of `a`.
    rows: [isize; ROWS],
    /// The first column of each vector. The last vector ends at the panel's last column; where it overlaps its neighbour,
    /// both compute the same bits.
    starts: [usize; WIDTH],
}

impl<const ROWS: usize, const WIDTH: usize> Shape<ROWS, WIDTH> {
    #[inline(always)]
    fn of<V: Simd>(p: &Problem<V::Real>) -> Self {
        let (mut rows, mut starts) = ([0; ROWS], [p.n.saturating_sub(V::LANES); WIDTH]);
        for r in 0..ROWS {
            rows[r] = r as isize * p.a.row;
        }
        for v in 0..WIDTH - 1 {
            starts[v] = v * V::LANES;
        }
        Shape { rows, starts }
    }

    /// Prefetches every cache line of a row of `c`.
    #[inline(always)]
    fn prefetch_row<V: Simd>(&self, p: &Problem<V::Real>, row: usize) {
        for v in 0..WIDTH {
            V::prefetch(p.c.at(row, 0).wrapping_add(v * V::LANES));
        }
        V::prefetch(p.c.at(row, 0).wrapping_add(WIDTH * V::LANES - 1));
    }

    /// The sums before their first term.
    #[inline(always)]
    unsafe fn start<V: Simd>(&self, p: &Problem<V::Real>) -> [[V; WIDTH]; ROWS] {
        // SAFETY: the caller's promises.
        unsafe {
            let mut sums = [[V::zero(); WIDTH]; ROWS];
            if p.mode == Mode::Subtract {
                for r in 0..ROWS {
                    for v in 0..WIDTH {
                        let from = p.c.at(r, 0).add(self.starts[v]);
                        sums[r][v] =
                            if WIDTH == 1 { V::load_first(from, p.n) } else { V::load(from) }.negated();
                    }
                }
            }
            sums
        }
    }

    #[inline(always)]
    unsafe fn add_terms<V: Simd>(
        &self,
        sums: &mut [[V; WIDTH]; ROWS],
        p: &Problem<V::Real>,
        beside: Beside<V::Real>,
    ) {
        let (mut a, mut b) = (p.a, p.b);
        // SAFETY: the caller's promises.
        unsafe {
            for l in 0..p.k {
                if let Beside::Prefetching(hint) = beside {
                    V::prefetch(hint.at(l, 0));
                }
                let mut row = [V::zero(); WIDTH];
                for v in 0..WIDTH {
                    row[v] = V::load(b.first.add(self.starts[v]));
                    if let Beside::Packing(to) = beside {
                        row[v].store(to.at(l, 0).add(self.starts[v]));
                        V::prefetch(b.at(PACKING_AHEAD, 0).wrapping_add(self.starts[v]));
                    }
                }
                for r in 0..ROWS {
                    let x = V::splat(a.first.offset(self.rows[r]).read());
                    for v in 0..WIDTH {
                        sums[r][v] = sums[r][v].add_product(x, row[v]);
                    }
                }
                (a, b) = (a.from(0, 1), b.from(1, 0));
            }
        }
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
