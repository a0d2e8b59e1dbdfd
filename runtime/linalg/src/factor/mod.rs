//! Factorisations and solves. All of them compute in `f64`, on a copy of `a` by columns and of `b` by rows.

mod blocked;
mod determinant;
mod direct;
#[cfg(test)]
mod tests;

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};

use crate::real::Real;
use determinant::WideProduct;

/// The largest order at which plain loops beat the fixed costs of faer's blocked routines.
const DIRECT_ORDER: usize = 24;

/// A factorisation or solve. `a` is `[n, n]` and `b` is `[n, k]` unless stated. A numerical failure gives NaN
/// or infinities.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Linalg {
    /// `(a)`: the lower factor `[n, n]`, zero above the diagonal, from the lower triangle of `a`.
    Cholesky,
    /// `(a, b)`: `x: [n, k]` with `a x = b`.
    Solve,
    /// `(a, b)`: `x: [n, k]` with `tril(a) x = b`.
    SolveLower,
    /// `(a, b)`: `x: [n, k]` with `triu(a) x = b`.
    SolveUpper,
    /// `(a)`: the determinant, as `[1, 1]`.
    Det,
    /// `(a)`: the logarithm of the determinant's magnitude, as `[1, 1]`.
    LogDet,
    /// `(a)`: the matrix of cofactors `[n, n]`, which is the gradient of `Det`, at singular matrices too.
    Cofactor,
    /// `(a: [m, n], b: [m, k])` with `m >= n`: the `x: [n, k]` that minimises `|a x - b|`.
    Lstsq,
}

impl Linalg {
    const ALL: [Self; 8] = [
        Self::Cholesky,
        Self::Solve,
        Self::SolveLower,
        Self::SolveUpper,
        Self::Det,
        Self::LogDet,
        Self::Cofactor,
        Self::Lstsq,
    ];

    /// The bytes of working memory, aligned to 64, that [`factor`] needs, or `usize::MAX` if that overflows.
    /// Both precisions need the same.
    pub fn workspace(self, _single: bool, m: usize, n: usize, k: usize) -> usize {
        let sizes = Sizes::new(self, m, n, k);
        match sizes.m.saturating_mul(sizes.n.max(sizes.k)) {
            elements if elements > usize::MAX / 256 => usize::MAX,
            _ => sizes.workspace(self).size_bytes(),
        }
    }
}

/// The sizes of one problem, with those that its kind ignores made canonical.
#[derive(Clone, Copy)]
struct Sizes {
    m: usize,
    n: usize,
    k: usize,
    /// The elements of the result.
    out: usize,
}

impl Sizes {
    fn new(kind: Linalg, m: usize, n: usize, k: usize) -> Self {
        let out = n.saturating_mul(k);
        match kind {
            Linalg::Cholesky | Linalg::Cofactor => Self { m: n, n, k: 0, out: n.saturating_mul(n) },
            Linalg::Det | Linalg::LogDet => Self { m: n, n, k: 0, out: 1 },
            Linalg::Solve | Linalg::SolveLower | Linalg::SolveUpper => Self { m: n, n, k, out },
            Linalg::Lstsq => Self { m, n, k, out },
        }
    }

    fn workspace(self, kind: Linalg) -> StackReq {
        let Self { m, n, k, out } = self;
        if out == 0 || m < n {
            return StackReq::EMPTY;
        }
        let floats = |count: usize| StackReq::new_aligned::<f64>(count.max(1), 64);
        let routine = match kind {
            Linalg::Cofactor => determinant::cofactor_workspace(n),
            Linalg::Lstsq => blocked::lstsq_workspace(m, n, k),
            _ if n <= DIRECT_ORDER => StackReq::EMPTY,
            _ => blocked::square_workspace(n, k),
        };
        StackReq::all_of(&[floats(m * n), floats(m * k), routine])
    }
}

/// One call of [`factor`]: `batch` problems that follow each other in dense row-major arrays.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Factor {
    /// A [`Linalg`] `as usize`.
    pub kind: usize,
    /// 1 for `f32`, 0 for `f64`.
    pub single: usize,
    /// The number of problems.
    pub batch: usize,
    /// The rows of `a` and `b`. Only [`Linalg::Lstsq`] reads it; for the other kinds it is `n`.
    pub m: usize,
    /// The columns of `a`.
    pub n: usize,
    /// The columns of `b`, where there is one.
    pub k: usize,
    /// The matrices.
    pub a: *const u8,
    /// The right-hand sides, not read by the kinds that have none.
    pub b: *const u8,
    /// The results.
    pub out: *mut u8,
    /// [`Linalg::workspace`] bytes, aligned to 64.
    pub workspace: *mut u8,
}

/// Runs a factorisation or solve. It does not panic or write to its operands, and it does not allocate, except
/// that faer keeps a buffer per thread for large matrices.
///
/// # Safety
/// `kind` is valid, the pointers are valid for the sizes given, and `out` and `workspace` overlap nothing.
pub unsafe extern "C" fn factor(call: &Factor) {
    // SAFETY: the caller's promises, for the element type that it names.
    unsafe { if call.single == 1 { factor_batch::<f32>(call) } else { factor_batch::<f64>(call) } }
}

/// Runs one problem on row-major slices, with the same results as [`factor`]. `b` is empty for the kinds that
/// have none.
///
/// # Panics
/// If a slice is too short for the sizes.
pub fn factor_f64(kind: Linalg, m: usize, n: usize, k: usize, a: &[f64], b: &[f64], out: &mut [f64]) {
    let sizes = Sizes::new(kind, m, n, k);
    let mut buffer = MemBuffer::new(sizes.workspace(kind));
    let (a, b) = (&a[..sizes.m * sizes.n], &b[..sizes.m * sizes.k]);
    factor_one(kind, sizes, a, b, &mut out[..sizes.out], MemStack::new(&mut buffer));
}

unsafe fn factor_batch<T: Real>(call: &Factor) {
    /// The `index`th run of `len` elements. The pointer of an empty operand may be anything.
    fn part<T>(base: *const u8, index: usize, len: usize) -> *mut [T] {
        let start = if len == 0 { std::ptr::dangling() } else { base.cast::<T>().wrapping_add(index * len) };
        std::ptr::slice_from_raw_parts_mut(start.cast_mut(), len)
    }
    let kind = Linalg::ALL[call.kind];
    let sizes @ Sizes { m, n, k, out } = Sizes::new(kind, call.m, call.n, call.k);
    let bytes = sizes.workspace(kind).size_bytes();
    // SAFETY: the caller promises that each part is valid, and that those written overlap nothing.
    unsafe {
        let stack = MemStack::new(&mut *part(call.workspace, 0, bytes));
        for i in 0..call.batch {
            let (a, b) = (&*part::<T>(call.a, i, m * n), &*part(call.b, i, m * k));
            factor_one(kind, sizes, a, b, &mut *part(call.out, i, out), stack);
        }
    }
}

fn factor_one<T: Real>(kind: Linalg, sizes: Sizes, a: &[T], b: &[T], out: &mut [T], stack: &mut MemStack) {
    let Sizes { m, n, k, .. } = sizes;
    if out.is_empty() || m < n {
        return out.fill(T::narrow(f64::NAN));
    }
    let (mut columns, stack) = stack.make_aligned_with(m * n, 64, |_| 0.0);
    let (mut rows, stack) = stack.make_aligned_with(m * k, 64, |i| b[i].widen());
    for i in 0..m {
        for j in 0..n {
            columns[j * m + i] = a[i * n + j].widen();
        }
    }
    let mut scalar = [0.0];
    let result = run(kind, sizes, &mut columns, &mut rows, &mut scalar, stack);
    out.iter_mut().zip(result).for_each(|(out, &x)| *out = T::narrow(x));
}

/// Returns the buffer that starts with the result, by rows.
fn run<'a>(
    kind: Linalg,
    Sizes { m, n, k, .. }: Sizes,
    a: &'a mut [f64],
    b: &'a mut [f64],
    scalar: &'a mut [f64; 1],
    stack: &mut MemStack,
) -> &'a [f64] {
    let small = n <= DIRECT_ORDER;
    match kind {
        Linalg::Cholesky => {
            let definite = if small { direct::cholesky(n, a) } else { blocked::cholesky(n, a, stack) };
            for j in 0..n {
                for i in j..n {
                    let entry = std::mem::take(&mut a[j * n + i]);
                    a[i * n + j] = if definite { entry } else { f64::NAN };
                }
            }
            return a;
        }
        Linalg::Cofactor => {
            determinant::cofactor(n, a, stack);
            return a;
        }
        Linalg::Det | Linalg::LogDet => {
            let undefined = a.iter().any(|x| x.is_nan());
            let odd = if small { direct::eliminate(n, 0, a, b) } else { blocked::lu(n, 0, a, b, stack) };
            let det = WideProduct::of_pivots(odd, a.iter().step_by(n + 1).copied());
            scalar[0] = match kind {
                _ if undefined => f64::NAN,
                Linalg::Det => det.value(),
                _ => det.log_magnitude(),
            };
            return scalar;
        }
        Linalg::Solve if small => {
            direct::eliminate(n, k, a, b);
            direct::solve_upper(n, k, a, b);
        }
        Linalg::Solve => _ = blocked::lu(n, k, a, b, stack),
        Linalg::SolveLower if small => direct::solve_lower(n, k, a, b),
        Linalg::SolveLower => blocked::solve_lower(n, k, a, b),
        Linalg::SolveUpper if small => direct::solve_upper(n, k, a, b),
        Linalg::SolveUpper => blocked::solve_upper(n, k, a, b),
        Linalg::Lstsq => blocked::lstsq(m, n, k, a, b, stack),
    }
    b
}
