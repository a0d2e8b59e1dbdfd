//! The modified Bessel functions of orders 0 and 1, scaled by `e^-|x|`.
//!
//! Below 8 they are their power series. From there on they are a polynomial in `1 / |x|` over `sqrt(|x|)`, whose
//! derivatives do not cancel as `i1e - i0e` would. That is fitted from 7, since a fit's derivatives are worst at its end.
//! Values are within 8 ULP.

use super::coefficients::{I0, I0_FAR, I1, I1_FAR};
use super::{polynomial, widened};
use crate::tensor::operand::IntoTerm;
use crate::tensor::{Tensor, select};

/// Bessel functions.
impl Tensor {
    /// `e^-|x|` times the modified Bessel function of order 0. At its kink, at 0, the slope is 0.
    #[track_caller]
    pub fn i0e(self) -> Tensor {
        widened("i0e", [self.term()], |[x]| scaled(x, polynomial(x * x, &I0), far(x, &I0_FAR)))
    }

    /// `e^-|x|` times the modified Bessel function of order 1.
    #[track_caller]
    pub fn i1e(self) -> Tensor {
        widened("i1e", [self.term()], |[x]| {
            scaled(x, x * polynomial(x * x, &I1), far(x, &I1_FAR) * x.sign_bit())
        })
    }
}

fn far(x: Tensor, coefficients: &[f64]) -> Tensor {
    polynomial(14.0 / x.abs() - 1.0, coefficients) / x.abs().sqrt()
}

fn scaled(x: Tensor, series: Tensor, far: Tensor) -> Tensor {
    let is_near = x.abs().lt(8);
    select(is_near, series * (-select(is_near, x.abs(), 0)).exp(), far)
}
