//! Running products and cyclic shifts along an axis.

use gradlift_runtime::DType;

use super::dims::axis_of;
use super::{Index, Int, Tensor, concat};
use crate::record::compose;

/// Operations along one axis.
impl Tensor {
    /// The running products along an axis. A scalar counts as a vector of one, and truth values as `i64`.
    ///
    /// They are multiplied in a tree, with no division, so derivatives of every order are right at zeros.
    #[track_caller]
    pub fn cumprod(self, axis: impl Int) -> Tensor {
        compose(|| {
            let x = if self.ty()?.rank() == 0 { self.flatten() } else { self };
            let ty = x.ty()?;
            let axis = axis_of(axis, &ty)?;
            Ok(running_products(if ty.dtype == DType::Bool { x.cast(DType::I64) } else { x }, axis))
        })
    }

    /// The elements moved `shift` places along an axis. Those that leave at one end come back at the other.
    #[track_caller]
    pub fn roll(self, shift: impl Int, axis: impl Int) -> Tensor {
        compose(|| {
            let ty = self.ty()?;
            let axis = axis_of(axis, &ty)?;
            let len = ty.shape[axis];
            Ok(match shift.widen().checked_rem_euclid(len as i64).unwrap_or(0) as usize {
                0 => self,
                moved => {
                    concat([self.narrow(axis, len - moved, moved), self.narrow(axis, 0, len - moved)], axis)
                }
            })
        })
    }
}

/// Those at odd places are the running products of the pairs, and each of the others is one more multiplication. That is
/// two for each element in all, in a graph that grows with the logarithm of their number.
fn running_products(x: Tensor, axis: usize) -> Tensor {
    let len = x.dim(axis);
    if len < 2 {
        return x;
    }
    let every_other = |start: i64| [vec![Index::from(..); axis], vec![Index::slice(start, None, 2)]].concat();
    let odd = running_products(x.at(every_other(0)).narrow(axis, 0, len / 2) * x.at(every_other(1)), axis);
    let even = odd.narrow(axis, 0, (len - 1) / 2) * x.at(every_other(2));
    x.set(every_other(1), odd).set(every_other(2), even)
}
