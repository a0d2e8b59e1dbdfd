//! Special functions that are composed of other operations. `docs/accuracy.md` has their measured errors.

mod bessel;
mod coefficients;
mod expansions;
mod incomplete;
mod stirling;

use std::f64::consts::{LN_2, PI};

use gradlift_runtime::{DType, Result};

use super::operand::{Domain, IntoTerm, Term, aligned};
use super::rotation::series;
use super::{Operand, Tensor, select};
use crate::record::compose;
use crate::transform::apply;

/// Functions whose plain formulas lose digits or meet `0 * inf`.
impl Tensor {
    /// `log(1 - e^x)` for `x <= 0`, within 3.5 ULP.
    #[track_caller]
    pub fn log1mexp(self) -> Tensor {
        compose(|| {
            self.checked("log1mexp", Domain::Floats)?;
            // Each formula gets only arguments that keep its logarithm in vector code.
            let is_far = self.lt(-LN_2);
            let (far, near) = (select(is_far, self, -1), select(is_far, -1, self));
            Ok(select(is_far, (-far.exp()).log1p(), (0.0 - near.expm1()).log()))
        })
    }

    /// `sin(πx) / (πx)`, within 3.5 ULP. It is smooth at 0, and exactly 0 at the other whole numbers.
    #[track_caller]
    pub fn sinc(self) -> Tensor {
        compose(|| {
            self.checked("sinc", Domain::Floats)?;
            let (whole, is_small) = (self.round(), self.abs().lt(0.3));
            let sine = (PI * (self - whole)).sin() / PI;
            let signed = select((0.5 * whole).floor().eq(0.5 * whole), sine, -sine);
            Ok(select(is_small, series((PI * self).square(), 1), signed / self + 0.0))
        })
    }

    /// `self * log(y)`, and 0 where `self` is 0 and `y` is not NaN.
    ///
    /// Where `self` is 0 and the logarithm is not finite, the slopes are 0 too.
    #[track_caller]
    pub fn xlogy(self, y: impl Operand) -> Tensor {
        compose(|| {
            let [x, y] = floats("xlogy", [self.term(), y.term()])?;
            let vanishes = x.eq(0) & (y.le(0) | y.is_infinite());
            // The product rule would pass through `1 / y`, which can be out of range where `x / y` is not.
            let rule = |[x, y]: [Tensor; 2], [dx, dy]: [Tensor; 2]| dx * y.log() + dy * (x / y);
            Ok(apply::custom_jvp(|[x, y]: [Tensor; 2]| x * y.log() + 0.0, rule, [x, select(vanishes, 1, y)]))
        })
    }
}

/// The operands of `name`, as real floats of one type and shape.
fn floats<const N: usize>(name: &str, terms: [Term; N]) -> Result<[Tensor; N]> {
    let operands = aligned("combine", terms)?;
    operands.iter().try_for_each(|x| x.checked(name, Domain::Floats).map(drop))?;
    Ok(operands)
}

/// `f` of those operands in `f64`, rounded to their type.
#[track_caller]
fn widened<const N: usize>(name: &str, terms: [Term; N], f: impl FnOnce([Tensor; N]) -> Tensor) -> Tensor {
    compose(|| {
        let operands = floats(name, terms)?;
        Ok(f(operands.map(|x| x.cast(DType::F64))).cast(operands[0].dtype()))
    })
}

/// The polynomial with these coefficients, constant first, by Horner's rule.
fn polynomial(x: Tensor, coefficients: &[f64]) -> Tensor {
    let (&last, lower) = coefficients.split_last().expect("a polynomial has a term");
    lower.iter().rev().fold(x.full_like(last), |rest, &coefficient| rest * x + coefficient)
}
