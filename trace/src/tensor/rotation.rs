//! Cross products and rotations in three dimensions.

use super::operand::{Domain, IntoTerm, aligned};
use super::{Tensor, select, stack};
use crate::record::{compose, refuse};

/// Below a squared angle of 1, the first term that is left out is under 1 / 25!, and so adds nothing to the first
/// several derivatives either.
const TERMS: u32 = 12;

/// `Σ (-square)^k / (2k + first)!`, for a `first` of 1 or 2.
pub(super) fn series(square: Tensor, first: u32) -> Tensor {
    let coefficient = |k: u32| (1..=2 * k + first).map(f64::from).product::<f64>().recip();
    (0..TERMS).rev().fold(square.zeros_like(), |rest, k| coefficient(k) - square * rest)
}

/// Vectors in three dimensions.
impl Tensor {
    /// The cross product of vectors along a last axis of extent 3. The axes before it broadcast.
    #[track_caller]
    pub fn cross(self, other: Tensor) -> Tensor {
        compose(|| {
            let (a, b) = (self.checked("cross", Domain::Numbers)?, other.checked("cross", Domain::Numbers)?);
            if a.shape.last() != Some(&3) || b.shape.last() != Some(&3) {
                refuse!(Shape, "cross takes vectors along a last axis of extent 3, not {a} and {b}");
            }
            let [a, b] = aligned("take the cross product of", [self.term(), other.term()])?;
            let term = |i: usize, j: usize| a.take(i % 3, -1) * b.take(j % 3, -1);
            Ok(stack([0, 1, 2].map(|k| term(k + 1, k + 2) - term(k + 2, k + 1)), -1))
        })
    }

    /// The matrix that turns about this vector by its length, counterclockwise as seen from its tip.
    ///
    /// The last axis has extent 3, and any before it are a batch. It is Rodrigues' formula, with series in the squared
    /// angle below one radian, so its derivatives are right at and near the zero vector.
    #[doc(alias = "rodrigues", alias = "from_rotvec", alias = "exp_so3")]
    #[track_caller]
    pub fn rotation_matrix(self) -> Tensor {
        compose(|| {
            let ty = self.checked("rotation_matrix", Domain::Floats)?;
            if ty.shape.last() != Some(&3) {
                refuse!(Shape, "a rotation vector has a last axis of extent 3, and {ty} does not");
            }
            let [x, y, z] = self.move_axis(ty.rank() - 1, 0).unpack();
            let square = x * x + y * y + z * z;
            let is_small = square.lt(1);
            // Each formula gets only arguments at which it is finite.
            let (small, large) = (select(is_small, square, 0), select(is_small, 1, square));
            let angle = large.sqrt();
            let sine = select(is_small, series(small, 1), angle.sin() / angle);
            let versine = select(is_small, series(small, 2), 2 * (angle / 2).sin().square() / large);
            let diagonal = |a: Tensor, b: Tensor| 1 - versine * (a * a + b * b);
            let (xy, xz, yz) = (versine * x * y, versine * x * z, versine * y * z);
            let rows = [
                [diagonal(y, z), xy - sine * z, xz + sine * y],
                [xy + sine * z, diagonal(x, z), yz - sine * x],
                [xz - sine * y, yz + sine * x, diagonal(x, y)],
            ];
            Ok(stack(rows.map(|row| stack(row, -1)), -2))
        })
    }
}
