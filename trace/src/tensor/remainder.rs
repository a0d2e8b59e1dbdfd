//! The operator `%`, and rounding to the nearest whole number.

use std::ops::{Rem, RemAssign};

use gradlift_runtime::DType;

use super::operand::{Domain, IntoTerm, Term, aligned};
use super::{Operand, Tensor, select};
use crate::graph::Func;
use crate::record::compose;

#[track_caller]
fn remainder(x: Term, y: Term) -> Tensor {
    compose(|| {
        let [x, y] = aligned("take the remainder of", [x, y])?;
        x.checked("`%`", Domain::RealNumbers)?;
        let ty = y.checked("`%`", Domain::RealNumbers)?;
        Ok(if ty.dtype.is_float() { x.math2(Func::Remainder, y) } else { x - x / y * y })
    })
}

/// What is left after floor division. It has the divisor's sign, as in NumPy and unlike in Rust.
///
/// Of floats it is correctly rounded, and NaN for a zero divisor. Of integers a zero divisor is an error.
impl<R: Operand> Rem<R> for Tensor {
    type Output = Tensor;
    #[track_caller]
    fn rem(self, divisor: R) -> Tensor {
        remainder(self.term(), divisor.term())
    }
}

impl<R: Operand> RemAssign<R> for Tensor {
    #[track_caller]
    fn rem_assign(&mut self, divisor: R) {
        *self = *self % divisor;
    }
}

macro_rules! dividends {
    ($($([const $N:ident])? for $left:ty),*) => {$(
        impl<$(const $N: usize)?> Rem<Tensor> for $left {
            type Output = Tensor;
            #[track_caller]
            fn rem(self, divisor: Tensor) -> Tensor {
                remainder(self.term(), divisor.term())
            }
        }
    )*};
}
dividends!(for f64, for i64, [const N] for [f64; N]);

/// Rounding.
impl Tensor {
    /// The nearest whole number to each element. A half goes to the even one, as in NumPy and unlike in Rust.
    #[doc(alias = "rint", alias = "round_ties_even")]
    #[track_caller]
    pub fn round(self) -> Tensor {
        compose(|| {
            if self.checked("round", Domain::RealNumbers)?.dtype == DType::I64 {
                return Ok(self);
            }
            // It decides by comparisons, so that `odeint` can tell where it jumps.
            let (size, low) = (self.abs(), self.abs().floor());
            let (rest, is_odd) = (size - low, (0.5 * low).floor().ne(0.5 * low));
            Ok(select(rest.gt(0.5) | (rest.ge(0.5) & is_odd), low + 1.0, low) * self.sign_bit())
        })
    }
}
