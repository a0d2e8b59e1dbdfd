//! Sums of products in register tiles, on operands that are reached through tables of offsets.

// Loops over registers are indexed, so that they unroll with no closure left outside `Simd::enabled`.
#![allow(clippy::needless_range_loop)]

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
    /// The terms of the whole sum that this is a part of.
    pub terms: usize,
    pub target: Target<'a, T>,
}

/// How the operands of a step are loaded.
const SPLAT: u8 = 0;
const WHOLE: u8 = 1;
const PARTIAL: u8 = 2;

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
                                self.tile::<V, ROWS, WIDTH, LOAD>(a, b, self.steps)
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

    #[inline(always)]
    unsafe fn tile<V: Simd<Real = T>, const ROWS: usize, const WIDTH: usize, const LOAD: u8>(
        &self,
        a: [*const T; ROWS],
        b: [*const T; WIDTH],
        steps: &[[usize; 2]],
    ) -> [[V; WIDTH]; ROWS] {
        let count = if let Target::Dot(_, lanes) = self.target { lanes } else { V::LANES };
        // SAFETY: the caller promises that each step from each of these addresses is in bounds.
        unsafe {
            let mut sums = [[V::zero(); WIDTH]; ROWS];
            for &[i, j] in steps {
                let (mut x, mut y) = ([V::zero(); ROWS], [V::zero(); WIDTH]);
                // The shorter side is loaded first and stays in registers.
                for k in 0..ROWS * WIDTH {
                    let (r, v) = if ROWS >= WIDTH { (k / WIDTH, k % WIDTH) } else { (k % ROWS, k / ROWS) };
                    if r == 0 {
                        y[v] = if LOAD == PARTIAL {
                            V::load_first(b[v].add(j), count)
                        } else {
                            V::load(b[v].add(j))
                        };
                    }
                    if v == 0 {
                        x[r] = match LOAD {
                            SPLAT => V::splat(a[r].add(i).read()),
                            WHOLE => V::load(a[r].add(i)),
                            _ => V::load_first(a[r].add(i), count),
                        };
                    }
                    sums[r][v] = sums[r][v].add_product(x[r], y[v]);
                }
            }
            sums
        }
    }

    #[inline(always)]
    unsafe fn long_tile<V: Simd<Real = T>, const ROWS: usize, const WIDTH: usize, const LOAD: u8>(
        &self,
        a: [*const T; ROWS],
        b: [*const T; WIDTH],
        depth: usize,
    ) -> [[V; WIDTH]; ROWS] {
        let (mut totals, len) = ([[[0.0; MAX_LANES]; WIDTH]; ROWS], ROWS * WIDTH * V::LANES);
        let totals = &mut totals.as_flattened_mut().as_flattened_mut()[..len];
        // SAFETY: the caller's promises, and a vector is laid out as an array of its lanes.
        unsafe {
            let mut sums = [[V::zero(); WIDTH]; ROWS];
            for steps in self.steps.chunks(depth) {
                sums = self.tile::<V, ROWS, WIDTH, LOAD>(a, b, steps);
                // Opaque, so that the loop below is vectorised from memory and not lane by lane.
                let lanes = std::hint::black_box(sums.as_ptr()).cast::<T>();
                for (e, total) in totals.iter_mut().enumerate() {
                    *total += lanes.add(e).read().widen();
                }
            }
            for (e, &total) in totals.iter().enumerate() {
                sums.as_mut_ptr().cast::<T>().add(e).write(T::narrow(total));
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
                            for l in 0..V::LANES {
                                *totals.first.add(at + l) += lanes[l].widen();
                            }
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
