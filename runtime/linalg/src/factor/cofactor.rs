//! The cofactors of a matrix and their derivatives, from its LU factors.
//!
//! They are polynomials, so they exist at singular matrices. The formulas with an inverse are quicker, and are used
//! where their result shows that they held. Otherwise [`jets`] takes over.

use super::jets;
use super::lu::{Factors, determinant};
use crate::call::Operands;
use crate::cpu::Cpu;
use crate::matmul::Simd;
use crate::view::{View, ViewMut};

/// The most that the terms of a first derivative may exceed their difference by.
const CANCELLATION: f64 = 256.0;

pub(crate) fn workspace(n: usize, order: usize) -> usize {
    if order >= n { 0 } else { jets::workspace(n, order) }
}

/// See [`Linalg::Cofactor`](crate::Linalg::Cofactor).
pub(crate) fn differentiated<V: Simd<Real = f64>>(
    cpu: Cpu<V>,
    args: Operands<'_, f64>,
    out: &mut [f64],
    work: &mut [f64],
) {
    let (lu, order) = (args.matrix(0), args.len() - 1);
    let (n, factors) = (lu.columns(), Factors::new(lu));
    if order >= n {
        return out.fill(0.0);
    }
    if n > 1 && order <= 1 && by_inverse(cpu, lu, (order == 1).then(|| args.matrix(1)), out, work) {
        return;
    }
    // `a + v` is `Pᵀ L (U + L⁻¹ P v)`, and the cofactors of a product are the product of the cofactors.
    let mut matrix = jets::JetMatrix::new(n, order, work);
    for direction in 0..order {
        out.copy_from_slice(args.elements(direction + 1));
        factors.eliminate(cpu, out);
        matrix.set(1 << direction, |i, j| out[i * n + j]);
    }
    matrix.set(0, |i, j| if i <= j { lu.get(i, j) } else { 0.0 });
    matrix.cofactors(cpu, factors.sign(), out);
    factors.eliminate_transposed(cpu, out);
}

/// Writes `det(a) a⁻ᵀ`, or its derivative along `v`, and returns whether that is accurate.
fn by_inverse<V: Simd<Real = f64>>(
    cpu: Cpu<V>,
    lu: View<'_>,
    along: Option<View<'_>>,
    out: &mut [f64],
    work: &mut [f64],
) -> bool {
    let (n, det, factors) = (lu.columns(), determinant(lu).value(), Factors::new(lu));
    if !det.is_normal() {
        return false;
    }
    out.fill(0.0);
    out.iter_mut().step_by(n + 1).for_each(|x| *x = 1.0);
    factors.divide(cpu, true, out);
    let Some(v) = along else {
        out.iter_mut().for_each(|x| *x *= det);
        return out.iter().all(|x| x.is_finite());
    };
    // With `w = a⁻ᵀ vᵀ` and the cofactors `c`, the derivative is `trace(w) c - w c`.
    let (cofactors, w) = work[..2 * n * n].split_at_mut(n * n);
    cofactors.iter_mut().zip(&*out).for_each(|(c, x)| *c = det * x);
    cpu.copy(v.transposed(), w);
    factors.divide(cpu, true, w);
    let trace: f64 = w.iter().step_by(n + 1).sum();
    out.iter_mut().zip(&*cofactors).for_each(|(x, c)| *x = trace * c);
    cpu.subtract_product(&mut ViewMut::new(out, n, n), View::new(w, n, n), View::new(cofactors, n, n));
    let size = |x: &[f64]| x.iter().fold(0.0, |size: f64, x| size.max(x.abs()));
    out.iter().all(|x| x.is_finite()) && size(w) * size(cofactors) <= CANCELLATION * size(out)
}
