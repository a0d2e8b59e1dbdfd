//! The vector instructions and threads that a routine may use, behind a safe interface.

use std::sync::Mutex;

use crate::matmul::{self, MAX_LANES, Mode, Problem, Simd, WORK_PER_THREAD};
use crate::view::{View, ViewMut};

/// Proof that the CPU has the instructions of `V`.
#[derive(Clone, Copy)]
pub(crate) struct Cpu<V: Simd> {
    threads: usize,
    /// The product, on the widest vectors that the CPU has.
    multiply: unsafe fn(Problem<V::Real>, usize),
}

impl<V: Simd> Cpu<V> {
    /// # Safety
    /// The CPU has the instructions of `V`.
    pub unsafe fn new(threads: usize) -> Self {
        Cpu { threads, multiply: matmul::multiply::<V> }
    }

    /// The same with the vectors for short rows, except in products.
    pub fn halved(self) -> Cpu<V::Half> {
        Cpu { threads: self.threads, multiply: self.multiply }
    }

    pub fn threads(self) -> usize {
        self.threads
    }

    /// Where to divide so many rows or columns between the sides of [`Cpu::both`], if that is worth it. `work` is
    /// that of all of them, in vector multiply-adds.
    #[inline(always)]
    pub fn division(self, count: usize, work: usize) -> Option<usize> {
        const WHOLE: usize = 32;
        (self.threads > 1 && work >= 2 * WORK_PER_THREAD && count >= 2 * WHOLE).then(|| {
            (count / self.threads * (self.threads / 2)).next_multiple_of(WHOLE).clamp(WHOLE, count - 1)
        })
    }

    /// Does `work` on two parts side by side, each with its half of the threads.
    pub fn both<P: Send>(self, parts: [P; 2], work: impl Fn(Self, P) + Sync) {
        let threads = [self.threads / 2, self.threads.div_ceil(2)];
        let parts = parts.map(|part| Mutex::new(Some(part)));
        gradlift_threads::for_each(self.threads, 2, &|side, _| {
            let part = parts[side].lock().ok().and_then(|mut part| part.take());
            work(Cpu { threads: threads[side].max(1), ..self }, part.expect("each task runs once"));
        });
    }

    /// Calls `body`, compiled for these instructions as far as it is inlined.
    #[inline(always)]
    pub fn vectorised<R: Default>(self, body: impl FnOnce() -> R) -> R {
        let mut result = R::default();
        // SAFETY: `self` proves that the CPU has the instructions.
        unsafe {
            V::enabled(
                #[inline(always)]
                || result = body(),
            )
        };
        result
    }
}

/// The methods that are inlined are for use inside [`Cpu::vectorised`].
impl<V: Simd<Real = f64>> Cpu<V> {
    /// `c - a b`, rounded as each step of [`Cpu::subtract_product`] is.
    #[inline(always)]
    pub fn less(self, c: f64, a: f64, b: f64) -> f64 {
        if V::FUSED { (-a).mul_add(b, c) } else { c - a * b }
    }

    /// The first `N` vectors of `x`.
    #[inline(always)]
    pub fn load<const N: usize>(self, x: &[f64]) -> [V; N] {
        let x = &x[..N * V::LANES];
        // SAFETY: the CPU has the instructions, and the slice has the elements.
        unsafe {
            let mut vectors = [V::zero(); N];
            for (v, vector) in vectors.iter_mut().enumerate() {
                *vector = V::load(x.as_ptr().add(v * V::LANES));
            }
            vectors
        }
    }

    /// Writes the vectors, over `divisor` if there is one, to the start of `x`.
    #[inline(always)]
    pub fn store<const N: usize>(self, vectors: [V; N], divisor: Option<f64>, x: &mut [f64]) {
        let x = &mut x[..N * V::LANES];
        for (v, mut vector) in vectors.into_iter().enumerate() {
            // SAFETY: the CPU has the instructions, and the slice has the elements.
            unsafe {
                if let Some(divisor) = divisor {
                    vector = vector.div(V::splat(divisor));
                }
                vector.store(x.as_mut_ptr().add(v * V::LANES));
            }
        }
    }

    /// Subtracts `scale` times the first vectors of `x` from `y`, with the rounding of [`Cpu::less`].
    #[inline(always)]
    pub fn subtract_vectors<const N: usize>(self, y: &mut [V; N], scale: f64, x: &[f64]) {
        let x = self.load::<N>(x);
        for (v, y) in y.iter_mut().enumerate() {
            // SAFETY: the CPU has the instructions.
            *y = unsafe { y.add_product(V::splat(-scale), x[v]) };
        }
    }

    /// Subtracts `scale` times `x` from `y`, as far as both go.
    #[inline(always)]
    pub fn subtract(self, y: &mut [f64], scale: f64, x: &[f64]) {
        for (y, &x) in y.iter_mut().zip(x) {
            *y = self.less(*y, scale, x);
        }
    }

    /// The sum of the products of two slices of one length.
    #[inline(always)]
    pub fn dot(self, x: &[f64], y: &[f64]) -> f64 {
        const WAYS: usize = 4;
        let (xs, ys) = (x.chunks_exact(WAYS * V::LANES), y.chunks_exact(WAYS * V::LANES));
        let mut sum = 0.0;
        for (&x, &y) in xs.remainder().iter().zip(ys.remainder()) {
            sum = self.less(sum, -x, y);
        }
        if xs.len() == 0 {
            return sum;
        }
        // SAFETY: the CPU has the instructions, and `lanes` has room for a vector.
        unsafe {
            let (mut sums, mut lanes) = ([V::zero(); WAYS], [0.0; MAX_LANES]);
            for (x, y) in xs.zip(ys) {
                let (x, y) = (self.load::<WAYS>(x), self.load::<WAYS>(y));
                for (way, sum) in sums.iter_mut().enumerate() {
                    *sum = sum.add_product(x[way], y[way]);
                }
            }
            sums[0].add(sums[1]).add(sums[2].add(sums[3])).store(lanes.as_mut_ptr());
            sum + lanes[..V::LANES].iter().sum::<f64>()
        }
    }

    /// Subtracts `a b` from `c`, one term after the other, as a textbook elimination would.
    pub fn subtract_product(self, c: &mut ViewMut<'_>, a: View<'_>, b: View<'_>) {
        let (m, k, n) = (a.rows(), a.columns(), b.columns());
        assert_eq!((c.rows(), b.rows(), c.columns()), (m, k, n));
        let problem = Problem { m, n, k, a: a.raw(), b: b.raw(), c: c.view().raw(), mode: Mode::Subtract };
        // SAFETY: the views are valid for these sizes, `c` is borrowed alone, and the CPU has the instructions.
        unsafe { (self.multiply)(problem, self.threads) }
    }

    /// `from`, in row-major order at the start of `to`.
    pub fn copy<'a>(self, from: View<'_>, to: &'a mut [f64]) -> ViewMut<'a> {
        let mut to = ViewMut::new(to, from.rows(), from.columns());
        self.assign(&mut to, from);
        to
    }

    pub fn assign(self, to: &mut ViewMut<'_>, from: View<'_>) {
        let (rows, columns) = (from.rows(), from.columns());
        assert_eq!((to.rows(), to.columns()), (rows, columns));
        // An element that comes from memory takes as long as several multiply-adds.
        if let Some(at) = self.division(rows, 4 * rows * columns) {
            let (upper, lower) = to.split(at);
            let parts = [(upper, from.block(0..at, 0..columns)), (lower, from.block(at..rows, 0..columns))];
            return self.both(parts, |cpu, (mut to, from)| cpu.assign(&mut to, from));
        } else if columns < V::LANES {
            return (0..rows).for_each(|i| (0..columns).for_each(|j| to.row(i)[j] = from.get(i, j)));
        }
        // A transposition goes by squares that stay in the first cache.
        let side = if from.has_contiguous_rows() { rows.max(1) } else { 32 };
        for i in (0..rows).step_by(side) {
            let (from, to) = (from.raw().from(i, 0), to.view().raw().from(i, 0));
            // SAFETY: both are valid for these rows, which are too long to be padded, and `to` is borrowed alone.
            unsafe { matmul::pack::copy::<V>(from, to, side.min(rows - i), columns) };
        }
    }
}
