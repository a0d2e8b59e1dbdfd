//! Eigenvalues, singular values and QR. Axes before the last two are a batch.

use gradlift_runtime::{DType, Result};

use super::linalg::{as_matrices, matrices};
use super::make::iota;
use super::operand::Domain;
use super::{Tensor, complex, concat, select, zeros};
use crate::derivative;
use crate::graph::{Builder, Id};
use crate::record::{pinned, refuse, reported};

/// An element whose square is within this factor of the largest counts as tied with it, as in the real routine.
const TIED: f64 = 0.99 * 0.99;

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
                [values.squeeze(-2), with_fixed_phases(complex(re, im))]
            } else {
                let [values, vectors] = factors([self], |b, a| derivative::eigh(b, &a));
                [values.squeeze(-2), vectors]
            };
            Ok([values.cast(ty.dtype.real()), vectors.cast(ty.dtype)])
        })
        .into()
    }

    /// The thin singular value decomposition `(u, s, vt)` of a real matrix, which is `(u * s).matmul(vt)`. The values `s`
    /// descend.
    ///
    /// Where values repeat, a symmetric function of them has its right gradient, but the derivatives of their vectors
    /// are NaN. So is that of the longer vector of a zero value, unless the matrix is square.
    #[doc(alias = "svdvals")]
    #[track_caller]
    pub fn svd(self) -> (Tensor, Tensor, Tensor) {
        several(|| {
            let (batch, m, n) = self.real_matrices("svd")?;
            let of = |tall: Tensor| factors([tall], |b, [a]| derivative::svd(b, a));
            let [u, s, vt] = if self.size() == 0 {
                [(m, m.min(n)), (1, m.min(n)), (m.min(n), n)].map(|(m, n)| zeros(matrices(&batch, m, n)))
            } else if m >= n {
                of(self)
            } else {
                let [v, s, ut] = of(self.t());
                [ut.t(), s, v.t()]
            };
            Ok([u, s.squeeze(-2), vt].map(|factor| factor.cast(self.dtype())))
        })
        .into()
    }

    /// The thin factors `(q, r)` of a real matrix: `q` has orthonormal columns, and `r` is upper triangular with no
    /// negative number on its diagonal. A zero there makes the derivatives NaN or infinite.
    #[track_caller]
    pub fn qr(self) -> (Tensor, Tensor) {
        several(|| {
            let (batch, m, n) = self.real_matrices("qr")?;
            let of = |tall: Tensor| factors([tall], |b, [a]| derivative::qr(b, a));
            let factors = if self.size() == 0 {
                [(m, m.min(n)), (m.min(n), n)].map(|(m, n)| zeros(matrices(&batch, m, n)))
            } else if m >= n {
                of(self)
            } else {
                let [q, r] = of(self.narrow(batch.len() + 1, 0, m));
                let rest = self.narrow(batch.len() + 1, m, n - m).cast(DType::F64);
                [q, concat([r, q.t().matmul(rest)], -1)]
            };
            Ok(factors.map(|factor| factor.cast(self.dtype())))
        })
        .into()
    }

    /// The batch, the rows and the columns of an operand of `name`.
    fn real_matrices(self, name: &str) -> Result<(Vec<usize>, usize, usize)> {
        let ty = self.checked(name, Domain::Floats)?;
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

/// Complex columns, turned so that the first of their largest elements is positive. The result does not depend on the
/// phases that they had, so its derivatives are true although theirs ignore the phase.
fn with_fixed_phases(vectors: Tensor) -> Tensor {
    let sizes = (vectors.real().square() + vectors.imag().square()).stop_gradient();
    let (n, is_large) = (vectors.dim(-2), sizes.ge(TIED * sizes.max_keepdims(-2)));
    let rows = iota(n).unsqueeze(1);
    let first = select(is_large, rows, n - 1).min_keepdims(-2);
    let leading = select(rows.eq(first), vectors, 0.0).sum_keepdims(-2);
    let length = (leading.real().square() + leading.imag().square()).sqrt();
    (vectors * leading.conj()).by_parts(|part| part / length)
}
