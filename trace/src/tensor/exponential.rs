//! The matrix exponential, by scaling and squaring with the Padé approximant of degree 13 (Higham, 2005).
//!
//! The scale follows the norms of the fourth and sixth powers (Al-Mohy and Higham, 2009), so a large entry off the
//! diagonal does not cause needless squarings. The approximant's backward error is under 1e-22, which leaves room for
//! derivatives. What remains is rounding: a few ULP of the result's norm, doubled by each squaring at most for a normal matrix.

use std::f64::consts::LOG2_E;

use gradlift_runtime::DType;

use super::operand::Domain;
use super::{Tensor, eye, select};
use crate::record::compose;
use crate::transform::while_loop;

const DEGREE: usize = 13;
/// The size of the matrix that the approximant gets.
const REACH: f64 = 3.0;
/// Reverse mode reserves a matrix for each.
const MOST_SQUARINGS: usize = 64;

/// Functions of matrices.
impl Tensor {
    /// The exponential of a square matrix, or of each of a batch, real or complex.
    ///
    /// It is NaN for a matrix that is not finite, or whose powers grow by more than 5e19 each.
    #[track_caller]
    pub fn expm(self) -> Tensor {
        compose(|| {
            let ty = self.square_matrices("expm", Domain::FloatsOrComplex)?;
            let wide = if self.is_complex() { DType::C128 } else { DType::F64 };
            Ok(if ty.count() == 0 { self } else { exponential(self.cast(wide)).cast(ty.dtype) })
        })
    }
}

fn exponential(a: Tensor) -> Tensor {
    let second = a.matmul(a);
    let fourth = second.matmul(second);
    let sixth = fourth.matmul(second);
    let log_norm = |power: Tensor| power.stop_gradient().abs().sum_keepdims(-2).max_keepdims(-1).log();
    let log_size = (log_norm(fourth) / 4.0).maximum(log_norm(sixth) / 6.0);
    let wanted = ((log_size - REACH.ln()) * LOG2_E).ceil().maximum(0);
    let fits = wanted.le(MOST_SQUARINGS);
    let squarings = select(fits, wanted, 0);
    let scale = select(fits, squarings.full_like(0.5).pow(squarings), f64::NAN);
    let root = pade(a * scale, [second * scale.powi(2), fourth * scale.powi(4), sixth * scale.powi(6)]);
    let square = |(done, x): (Tensor, Tensor)| (done + 1.0, select(done.lt(squarings), x.matmul(x), x));
    let most = squarings.max();
    while_loop(|(done, _)| done.lt(most), square, (0.0.into(), root), MOST_SQUARINGS).1
}

/// The approximant at `a`, given its first even powers.
fn pade(a: Tensor, [second, fourth, sixth]: [Tensor; 3]) -> Tensor {
    let mut whole = [1u64; DEGREE + 1];
    for k in (0..DEGREE).rev() {
        whole[k] = whole[k + 1] * ((2 * DEGREE - k) * (k + 1)) as u64 / (DEGREE - k) as u64;
    }
    let coefficients = whole.map(|coefficient| coefficient as f64 / whole[0] as f64);
    let every_other = |c: &[f64]| {
        let three = |c: &[f64]| c[0] * second + c[2] * fourth + c[4] * sixth;
        sixth.matmul(three(&c[8..])) + three(&c[2..]) + c[0] * eye(a.dim(-1))
    };
    let (even, odd) = (every_other(&coefficients), a.matmul(every_other(&coefficients[1..])));
    (even - odd).solve(even + odd)
}
