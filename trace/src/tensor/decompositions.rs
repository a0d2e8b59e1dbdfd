//! Eigenvalues, singular values and QR. Axes before the last two are a batch.

use gradlift_runtime::{DType, Result};

use super::complex_decompositions::{self, with_fixed_phases};
use super::linalg::{as_matrices, matrices};
use super::operand::Domain;
use super::{Tensor, complex, concat, zeros};
use crate::derivative;
use crate::graph::{Builder, Id};
use crate::record::{pinned, refuse, reported};

/// Decompositions with orthonormal factors. A matrix with an element that is not finite gives NaN, not an error.
impl Tensor {
    /// The eigenvalues in ascending order, and the matrix whose columns are the unit eigenvectors, from the lower
    /// triangle of a symmetric or Hermitian matrix. The first of each vector's largest elements is real and positive.
    ///
    /// Where values repeat, a symmetric function of them has its right gradient, but the derivatives of their vectors
    /// are NaN, and so are their own second derivatives.
    #[doc(alias = "eigenvalues", alias = "eigvalsh")]
    #[track_caller]
    pub fn eigh(self) -> (Tensor, Tensor) {
        several(|| {
            let ty = self.square_matrices("eigh", Domain::FloatsOrComplex)?;
            let [values, vectors] = if ty.count() == 0 {
                [zeros(&ty.shape[..ty.rank() - 1]), self]
            } else if self.is_complex() {
                let [values, re, im] = factors([self.real(), self.imag()], |b, a| derivative::eigh(b, &a));
                let vectors = complex(re, im);
                [values.squeeze(-2), with_fixed_phases([vectors], vectors)[0]]
            } else {
                let [values, vectors] = factors([self], |b, a| derivative::eigh(b, &a));
                [values.squeeze(-2), vectors]
            };
            Ok([values.cast(ty.dtype.real()), vectors.cast(ty.dtype)])
        })
        .into()
    }

    /// The thin singular value decomposition `(u, s, vt)` of a real or complex matrix, which is `(u * s).matmul(vt)`. The
    /// values `s` are real and descend. The first of the largest elements in the shorter vector of each pair, which for a
    /// square matrix is the right one, is real and positive.
    ///
    /// Where values repeat, a symmetric function of them has its right gradient, but the derivatives of their vectors
    /// are NaN. So is that of the longer vector of a zero value, unless the matrix is real and square.
    #[doc(alias = "svdvals")]
    #[track_caller]
    pub fn svd(self) -> (Tensor, Tensor, Tensor) {
        several(|| {
            let (batch, m, n) = self.any_matrices("svd")?;
            let of = |tall: Tensor| match tall.is_complex() {
                true => complex_decompositions::svd(tall.cast(DType::C128)),
                false => factors([tall], |b, [a]| derivative::svd(b, a)),
            };
            let [u, s, vt] = if self.size() == 0 {
                [(m, m.min(n)), (1, m.min(n)), (m.min(n), n)].map(|(m, n)| zeros(matrices(&batch, m, n)))
            } else if m >= n {
                of(self)
            } else {
                let [v, s, ut] = of(self.t());
                [ut.t(), s, v.t()]
            };
            Ok([u.cast(self.dtype()), s.squeeze(-2).cast(self.dtype().real()), vt.cast(self.dtype())])
        })
        .into()
    }

    /// The thin factors `(q, r)` of a real or complex matrix: `q` has orthonormal columns, and `r` is upper triangular,
    /// with a diagonal that is real and not negative. A zero there makes the derivatives NaN or infinite.
    #[track_caller]
    pub fn qr(self) -> (Tensor, Tensor) {
        several(|| {
            let (batch, m, n) = self.any_matrices("qr")?;
            let of = |tall: Tensor| match tall.is_complex() {
                true => complex_decompositions::qr(tall.cast(DType::C128)),
                false => factors([tall], |b, [a]| derivative::qr(b, a)),
            };
            let factors = if self.size() == 0 {
                [(m, m.min(n)), (m.min(n), n)].map(|(m, n)| zeros(matrices(&batch, m, n)))
            } else if m >= n {
                of(self)
            } else {
                let [q, r] = of(self.narrow(batch.len() + 1, 0, m));
                let rest = self.narrow(batch.len() + 1, m, n - m).cast(q.dtype());
                [q, concat([r, q.herm().matmul(rest)], -1)]
            };
            Ok(factors.map(|factor| factor.cast(self.dtype())))
        })
        .into()
    }

    /// The batch, the rows and the columns of an operand of `name`.
    fn any_matrices(self, name: &str) -> Result<(Vec<usize>, usize, usize)> {
        let ty = self.checked(name, Domain::FloatsOrComplex)?;
        let Some((batch, m, n)) = as_matrices(&ty.shape) else {
            refuse!(Shape, "{name} takes a matrix, or a batch of them, not {ty}")
        };
        Ok((batch.to_vec(), m, n))
    }
}

/// The results of an operation that is made of others, which all take the caller's position.
#[track_caller]
fn several<const N: usize>(f: impl FnOnce() -> Result<[Tensor; N]>) -> [Tensor; N] {
    pinned(|_| reported(f()).unwrap_or([Tensor::POISONED; N]))
}

/// The factors, in `f64`, of the matrices with these real `parts`. Hash-consing makes the calls one.
fn factors<const PARTS: usize, const N: usize>(
    parts: [Tensor; PARTS],
    call: impl Fn(&mut Builder, [Id; PARTS]) -> Vec<Id>,
) -> [Tensor; N] {
    let parts = parts.map(|part| part.cast(DType::F64));
    std::array::from_fn(|k| Tensor::primitive(parts, |b, parts| call(b, parts)[k]))
}
