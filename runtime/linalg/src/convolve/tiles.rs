//! Sums of products in register tiles, on operands that are reached through tables of offsets.

// Loops over registers are indexed, so that they unroll with no closure left outside `Simd::enabled`.
#![allow(clippy::needless_range_loop)]

use std::ops::Range;

use super::memory::Shared;
use crate::cpu::Cpu;
use crate::matmul::{MAX_LANES, Simd};
use crate::real::Real;

/// A row or a vector of a [`Sweep`].
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Spot {
    /// Its offset in its operand.
    pub source: usize,
    /// What it adds to the offset of a result.
    pub target: usize,
    /// For a vector, how many of its lanes are results: at least 1.
    pub lanes: usize,
}

/// Where a sweep's results go.
#[derive(Clone, Copy)]
pub(super) enum Target<'a, T> {
    /// They are stored, with the lanes this far apart.
    Set(Shared<'a, T>, usize),
    /// They are added to totals, with the lanes side by side.
    Add(Shared<'a, f64>),
    /// The rows are vectors too. Only this many lanes are read, and their sum is added to one total.
    Dot(Shared<'a, f64>, usize),
}

/// For each row and each vector, the sum over the steps `[i, j]` of `a[row + i]` times the vector at `b[vector + j]`.
pub(super) struct Sweep<'a, T> {
    pub a: &'a [T],
    pub rows: &'a [Spot],
    pub b: &'a [T],
    pub vectors: &'a [Spot],
    pub steps: &'a [[usize; 2]],
    /// Unless it is 0, there are two rows. The first leaves out this many of the last steps, and the second as many of
    /// the first, which is at most half of them.
    pub skew: usize,
    /// The terms of the whole sum that this is a part of.
    pub terms: usize,
    pub target: Target<'a, T>,
}

/// How the operands of a step are loaded.
const SPLAT: u8 = 0;
const WHOLE: u8 = 1;
const PARTIAL: u8 = 2;
/// As [`SPLAT`], with a [skew](Sweep::skew).
const SKEWED: u8 = 3;

impl<T: Real> Sweep<'_, T> {
    /// Runs tiles that are wide if the vectors are pixels, as in a `planar` buffer, and tall otherwise.
    ///
    /// # Safety
    /// No other thread reaches the results' places meanwhile.
    pub unsafe fn run<V: Simd<Real = T>>(&self, cpu: Cpu<V>, planar: bool) {
        if self.rows.is_empty() || self.vectors.is_empty() || self.steps.is_empty() {
            return;
        }
        self.check_bounds(V::LANES);
        let (pairs, odd) = self.vectors.split_at(self.vectors.len() & !1);
        // SAFETY: the caller's promise, and every offset has been checked.
        unsafe {
            match self.target {
                Target::Dot(_, lanes) if lanes < V::LANES => self.wide::<V, PARTIAL>(cpu),
                Target::Dot(..) => self.wide::<V, WHOLE>(cpu),
                _ if self.skew > 0 => self.tiles::<V, 2, 5, SKEWED>(cpu, self.vectors),
                _ if planar => self.wide::<V, SPLAT>(cpu),
                _ => {
                    self.tiles::<V, 6, 2, SPLAT>(cpu, pairs);
                    self.tiles::<V, 8, 1, SPLAT>(cpu, odd);
                }
            }
        }
    }

    fn check_bounds(&self, lanes: usize) {
        fn most(spots: &[Spot], of: impl Fn(&Spot) -> usize) -> usize {
            spots.iter().map(of).fold(0, usize::max)
        }
        let [i, j] = self.steps.iter().fold([0, 0], |[i, j], step| [step[0].max(i), step[1].max(j)]);
        let (len, stride, read) = match self.target {
            Target::Set(out, stride) => (out.len, stride, 1),
            Target::Add(totals) => (totals.len, 1, 1),
            Target::Dot(totals, _) => (totals.len, 0, lanes),
        };
        let last = most(self.vectors, |vector| vector.target + (vector.lanes - 1) * stride);
        assert!(most(self.rows, |row| row.source) + i + read <= self.a.len());
        assert!(most(self.vectors, |vector| vector.source) + j + lanes <= self.b.len());
        assert!(most(self.rows, |row| row.target) + last < len);
    }

    /// Needs what [`Sweep::tiles`] does.
    unsafe fn wide<V: Simd<Real = T>, const LOAD: u8>(&self, cpu: Cpu<V>) {
        // SAFETY: the caller's promises.
        unsafe {
            match self.rows.len() {
                1 => self.tiles::<V, 1, 8, LOAD>(cpu, self.vectors),
                2 | 4 | 7 => self.tiles::<V, 2, 4, LOAD>(cpu, self.vectors),
                _ => self.tiles::<V, 3, 3, LOAD>(cpu, self.vectors),
            }
        }
    }

    /// A tile that passes the end of the rows or of the vectors repeats the last, and drops those sums. It needs the
    /// bounds to be checked, and what [`Sweep::run`] does.
    unsafe fn tiles<V: Simd<Real = T>, const ROWS: usize, const WIDTH: usize, const LOAD: u8>(
        &self,
        cpu: Cpu<V>,
        vectors: &[Spot],
    ) {
        // The error of an `f32` sum must not grow with its length, so the parts of a long one are added in `f64`.
        let depth = if size_of::<T>() == 8 {
            usize::MAX
        } else if self.terms > 2048 {
            128
        } else {
            256
        };
        cpu.vectorised(
            #[inline(always)]
            || {
                for vectors in vectors.chunks(WIDTH) {
                    let mut b = [self.b.as_ptr(); WIDTH];
                    for v in 0..WIDTH {
                        b[v] = b[v].wrapping_add(vectors[v.min(vectors.len() - 1)].source);
                    }
                    for rows in self.rows.chunks(ROWS) {
                        let mut a = [self.a.as_ptr(); ROWS];
                        for r in 0..ROWS {
                            a[r] = a[r].wrapping_add(rows[r.min(rows.len() - 1)].source);
                        }
                        // SAFETY: the caller's promises, and `cpu` proves that the CPU has the instructions.
                        unsafe {
                            let sums = if self.steps.len() <= depth {
                                self.tile::<V, ROWS, WIDTH, LOAD>(a, b, 0..self.steps.len())
                            } else {
                                self.long_tile::<V, ROWS, WIDTH, LOAD>(a, b, depth)
                            };
                            self.deliver::<V, ROWS, WIDTH>(&sums, rows, vectors);
                        }
                    }
                }
            },
        );
    }

    /// The sums over a range of the steps.
    #[inline(always)]
    unsafe fn tile<V: Simd<Real = T>, const ROWS: usize, const WIDTH: usize, const LOAD: u8>(
        &self,
        a: [*const T; ROWS],
        b: [*const T; WIDTH],
        steps: Range<usize>,
    ) -> [[V; WIDTH]; ROWS] {
        // SAFETY: the caller's promises.
        unsafe {
            let mut sums = [[V::zero(); WIDTH]; ROWS];
            if LOAD == SKEWED {
                let [both, last] =
                    [self.skew, self.steps.len() - self.skew].map(|at| at.clamp(steps.start, steps.end));
                self.add::<V, ROWS, WIDTH, LOAD>(&mut sums, 0..1, a, b, steps.start..both);
                self.add::<V, ROWS, WIDTH, LOAD>(&mut sums, 0..ROWS, a, b, both..last);
                self.add::<V, ROWS, WIDTH, LOAD>(&mut sums, 1..ROWS, a, b, last..steps.end);
            } else {
                self.add::<V, ROWS, WIDTH, LOAD>(&mut sums, 0..ROWS, a, b, steps);
            }
            sums
        }
    }

    /// Adds some steps to some rows of the sums. The shorter side of the tile is loaded first, and stays in registers.
    #[inline(always)]
    unsafe fn add<V: Simd<Real = T>, const ROWS: usize, const WIDTH: usize, const LOAD: u8>(
        &self,
        sums: &mut [[V; WIDTH]; ROWS],
        rows: Range<usize>,
        a: [*const T; ROWS],
        b: [*const T; WIDTH],
        steps: Range<usize>,
    ) {
        #[inline(always)]
        unsafe fn load<V: Simd, const LOAD: u8>(from: *const V::Real, is_row: bool, count: usize) -> V {
            // SAFETY: the caller's promise.
            unsafe {
                match LOAD {
                    PARTIAL => V::load_first(from, count),
                    SPLAT | SKEWED if is_row => V::splat(from.read()),
                    _ => V::load(from),
                }
            }
        }
        let count = if let Target::Dot(_, lanes) = self.target { lanes } else { V::LANES };
        // SAFETY: the caller promises that each step from each of these addresses is in bounds.
        unsafe {
            for &[i, j] in &self.steps[steps] {
                let (mut x, mut y) = ([V::zero(); ROWS], [V::zero(); WIDTH]);
                if ROWS > WIDTH {
                    for v in 0..WIDTH {
                        y[v] = load::<V, LOAD>(b[v].add(j), false, count);
                    }
                    for r in rows.clone() {
                        x[r] = load::<V, LOAD>(a[r].add(i), true, count);
                        for v in 0..WIDTH {
                            sums[r][v] = sums[r][v].add_product(x[r], y[v]);
                        }
                    }
                } else {
                    for r in rows.clone() {
                        x[r] = load::<V, LOAD>(a[r].add(i), true, count);
                    }
                    for v in 0..WIDTH {
                        y[v] = load::<V, LOAD>(b[v].add(j), false, count);
                        for r in rows.clone() {
                            sums[r][v] = sums[r][v].add_product(x[r], y[v]);
                        }
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn long_tile<V: Simd<Real = T>, const ROWS: usize, const WIDTH: usize, const LOAD: u8>(
        &self,
        a: [*const T; ROWS],
        b: [*const T; WIDTH],
        depth: usize,
    ) -> [[V; WIDTH]; ROWS] {
        let mut totals = [[[0.0; MAX_LANES]; WIDTH]; ROWS];
        // SAFETY: the caller's promises, and there is a total for each lane.
        unsafe {
            for first in (0..self.steps.len()).step_by(depth) {
                let sums =
                    self.tile::<V, ROWS, WIDTH, LOAD>(a, b, first..self.steps.len().min(first + depth));
                for r in 0..ROWS {
                    for v in 0..WIDTH {
                        sums[r][v].add_to_totals(totals[r][v].as_mut_ptr());
                    }
                }
            }
            let mut sums = [[V::zero(); WIDTH]; ROWS];
            for r in 0..ROWS {
                for v in 0..WIDTH {
                    sums[r][v] = V::narrowed(totals[r][v].as_ptr());
                }
            }
            sums
        }
    }

    #[inline(always)]
    unsafe fn deliver<V: Simd<Real = T>, const ROWS: usize, const WIDTH: usize>(
        &self,
        sums: &[[V; WIDTH]; ROWS],
        rows: &[Spot],
        vectors: &[Spot],
    ) {
        let whole =
            rows.len() == ROWS && vectors.len() == WIDTH && vectors.iter().all(|v| v.lanes == V::LANES);
        // SAFETY: the caller promises that the results' places are in bounds and this thread's.
        unsafe {
            if whole && let Target::Set(out, 1) = self.target {
                for r in 0..ROWS {
                    for v in 0..WIDTH {
                        sums[r][v].store(out.first.add(rows[r].target + vectors[v].target));
                    }
                }
                return;
            }
            let spilled = *sums;
            for (row, sums) in rows.iter().zip(&spilled) {
                for (vector, sum) in vectors.iter().zip(sums) {
                    let (lanes, at) = (
                        std::slice::from_raw_parts((sum as *const V).cast::<T>(), V::LANES),
                        row.target + vector.target,
                    );
                    match self.target {
                        Target::Set(out, 1) if vector.lanes == V::LANES => sum.store(out.first.add(at)),
                        Target::Set(out, stride) => {
                            for l in 0..vector.lanes.min(V::LANES) {
                                out.first.add(at + l * stride).write(lanes[l]);
                            }
                        }
                        Target::Add(totals) if vector.lanes == V::LANES => {
                            sum.add_to_totals(totals.first.add(at))
                        }
                        Target::Add(totals) => {
                            for l in 0..vector.lanes.min(V::LANES) {
                                *totals.first.add(at + l) += lanes[l].widen();
                            }
                        }
                        Target::Dot(totals, _) => {
                            *totals.first.add(at) += lanes.iter().map(|x| x.widen()).sum::<f64>()
                        }
                    }
                }
            }
        }
    }
}
