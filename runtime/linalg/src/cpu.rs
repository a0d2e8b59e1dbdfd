//! The vector instructions and threads that a routine may use, behind a safe interface.

use std::marker::PhantomData;

use crate::matmul::{self, Mode, Problem, Simd};
use crate::view::{View, ViewMut};

/// Proof that the CPU has the instructions of `V`.
#[derive(Clone, Copy)]
pub(crate) struct Cpu<V> {
    threads: usize,
    instructions: PhantomData<fn() -> V>,
}

impl<V: Simd> Cpu<V> {
    /// # Safety
    /// The CPU has the instructions of `V`.
    pub unsafe fn new(threads: usize) -> Self {
        Cpu { threads, instructions: PhantomData }
    }

    pub fn threads(self) -> usize {
        self.threads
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
        const WAYS: usize = 16;
        let ((xs, x_rest), (ys, y_rest)) = (x.as_chunks::<WAYS>(), y.as_chunks::<WAYS>());
        let mut sum = 0.0;
        if !xs.is_empty() {
            let mut sums = [0.0; WAYS];
            for (x, y) in xs.iter().zip(ys) {
                for way in 0..WAYS {
                    sums[way] = self.less(sums[way], -x[way], y[way]);
                }
            }
            // Opaque, or the compiler lays out the loop's vectors to suit the sum below.
            let sums = std::hint::black_box(sums);
            let quarter = |k: usize| (sums[k] + sums[k + 4]) + (sums[k + 8] + sums[k + 12]);
            sum = (quarter(0) + quarter(2)) + (quarter(1) + quarter(3));
        }
        for (&x, &y) in x_rest.iter().zip(y_rest) {
            sum = self.less(sum, -x, y);
        }
        sum
    }

    /// Subtracts `a b` from `c`, one term after the other, as a textbook elimination would.
    pub fn subtract_product(self, c: &mut ViewMut<'_>, a: View<'_>, b: View<'_>) {
        let (m, k, n) = (a.rows(), a.columns(), b.columns());
        assert_eq!((c.rows(), b.rows(), c.columns()), (m, k, n));
        let problem = Problem { m, n, k, a: a.raw(), b: b.raw(), c: c.view().raw(), mode: Mode::Subtract };
        // SAFETY: the views are valid for these sizes, `c` is borrowed alone, and the CPU has the instructions.
        unsafe { matmul::multiply::<V>(problem, self.threads) }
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
        if columns < V::LANES {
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
