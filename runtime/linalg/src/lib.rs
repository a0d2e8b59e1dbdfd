//! Internal to gradlift: matrix products and factorisations.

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
    /// The bytes of working memory, aligned to 64, that [`factor`] needs. `single` means `f32`.
    pub fn workspace(self, _single: bool, _m: usize, _n: usize, _k: usize) -> usize {
        unimplemented!("TEMPORARY")
    }
}

/// One call of [`factor`]: `batch` problems that follow each other in dense row-major arrays.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)] // TEMPORARY
pub struct Factor {
    /// A [`Linalg`] `as usize`.
    pub kind: usize,
    /// 1 for `f32`, 0 for `f64`.
    pub single: usize,
    pub batch: usize,
    /// `a` is `[m, n]`, and `b` is `[m, k]`.
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub a: *const u8,
    pub b: *const u8,
    pub out: *mut u8,
    pub workspace: *mut u8,
}

/// Runs a factorisation or solve. It does not allocate, panic or write to its operands.
///
/// # Safety
/// The pointers are valid for the sizes given, and `out` and `workspace` overlap nothing.
pub unsafe extern "C" fn factor(_call: &Factor) {
    unimplemented!("TEMPORARY")
}

/// One call of [`matmul`]: `c: [m, n]` becomes, or is increased by, `a: [m, k]` times `b: [k, n]`. Strides are
/// `[between rows, between columns]` in elements; those of `a` and `b` may be zero or negative.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)] // TEMPORARY
pub struct Product {
    /// 1 for `f32`, 0 for `f64`.
    pub single: usize,
    /// 1 to add to `c`, 0 to overwrite it without reading it.
    pub accumulate: usize,
    /// The most threads to use. The result's bits do not depend on it.
    pub threads: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub a: *const u8,
    pub a_strides: [isize; 2],
    pub b: *const u8,
    pub b_strides: [isize; 2],
    pub c: *mut u8,
    pub c_strides: [isize; 2],
}

/// Multiplies matrices, or a matrix and a vector, by the best method for the sizes, strides and CPU.
///
/// # Safety
/// The pointers are valid for the sizes and strides given, and `c` overlaps nothing, itself included.
pub unsafe extern "C" fn matmul(_call: &Product) {
    unimplemented!("TEMPORARY")
}
