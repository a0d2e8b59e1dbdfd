//! Operators, comparisons and powers.

use std::ops;

use gradlift_runtime::Result;
use num_complex::Complex;

use super::operand::{Domain, IntoTerm, Term, aligned};
use super::{Int, Operand, Tensor};
use crate::graph::{Binary, Func, Shape, Unary};
use crate::record::{TensorType, Trace, Value, compose, op, refuse};

/// Beyond this whole exponent, `pow` is more accurate than multiplications, whose errors add up.
const MAX_MULTIPLIED_EXPONENT: u64 = 64;

/// The verb for `kind` in a message about two operands, its name in one about one, and what it takes.
fn describe(kind: Binary) -> (&'static str, &'static str, Option<Domain>) {
    match kind {
        Binary::Add => ("add", "`+`", Some(Domain::Numbers)),
        Binary::Sub => ("subtract", "`-`", Some(Domain::Numbers)),
        Binary::Mul => ("multiply", "`*`", Some(Domain::Numbers)),
        Binary::Div => ("divide", "`/`", Some(Domain::Numbers)),
        Binary::Max => ("take the maximum of", "maximum", Some(Domain::RealNumbers)),
        Binary::Min => ("take the minimum of", "minimum", Some(Domain::RealNumbers)),
        Binary::CopySign => ("combine", "copysign", Some(Domain::Floats)),
        Binary::Lt | Binary::Le => ("compare", "an ordered comparison", Some(Domain::RealNumbers)),
        Binary::Eq | Binary::Ne => ("compare", "a comparison", None),
        Binary::And | Binary::Or | Binary::Xor | Binary::Shl | Binary::Shr => {
            ("combine", "a logical operator", Some(Domain::IntegersOrBools))
        }
    }
}

/// `kind` on operands of any type. A divisor is real.
#[track_caller]
pub(super) fn binary(kind: Binary, a: Term, b: Term) -> Tensor {
    op(|trace| {
        let (verb, name, domain) = describe(kind);
        let [a, b] = trace.align(verb, [a, b], Shape::new())?;
        if let Some(domain) = domain {
            domain.check(name, &TensorType::of(trace.builder(), if b.im.is_some() { b } else { a }))?;
        }
        if a.im.is_none() && b.im.is_none() {
            return Ok(trace.builder().binary(kind, a.re, b.re).into());
        }
        Ok(complex_binary(trace, kind, a, b))
    })
}

/// A real operand has no imaginary part rather than a zero one, so that no `0 * inf` arises from it.
fn complex_binary(trace: &mut Trace, kind: Binary, x: Value, y: Value) -> Value {
    if let Binary::Eq | Binary::Ne = kind {
        let (x_im, y_im) = (trace.imaginary(x), trace.imaginary(y));
        let b = trace.builder();
        let (re, im) = (b.binary(kind, x.re, y.re), b.binary(kind, x_im, y_im));
        return b.binary(if kind == Binary::Eq { Binary::And } else { Binary::Or }, re, im).into();
    }
    let b = trace.builder();
    let re = b.binary(kind, x.re, y.re);
    let im = match (kind, x.im, y.im) {
        (Binary::Mul, Some(x_im), Some(y_im)) => {
            let [both, left, right] =
                [(x_im, y_im), (x.re, y_im), (x_im, y.re)].map(|(p, q)| b.binary(Binary::Mul, p, q));
            let re = b.binary(Binary::Sub, re, both);
            return Value { re, im: Some(b.binary(Binary::Add, left, right)) };
        }
        (_, Some(x_im), Some(y_im)) => Some(b.binary(kind, x_im, y_im)),
        (Binary::Mul | Binary::Div, Some(x_im), None) => Some(b.binary(kind, x_im, y.re)),
        (Binary::Mul, None, Some(y_im)) => Some(b.binary(kind, x.re, y_im)),
        (Binary::Sub, None, Some(y_im)) => Some(b.unary(Unary::Neg, y_im)),
        (_, x_im, y_im) => x_im.or(y_im),
    };
    Value { re, im }
}

#[track_caller]
fn operator(kind: Binary, a: Term, b: Term) -> Tensor {
    if kind == Binary::Div && b.is_complex() {
        return compose(|| aligned("divide", [a, b]).map(|[a, b]| a.complex_div(b)));
    }
    binary(kind, a, b)
}

macro_rules! operators {
    ($($Trait:ident $method:ident $Assign:ident $assign:ident $kind:ident [$($([const $N:ident])? for $left:ty),*];)*) => {$(
        impl<R: Operand> ops::$Trait<R> for Tensor {
            type Output = Tensor;
            #[track_caller]
            fn $method(self, other: R) -> Tensor {
                operator(Binary::$kind, self.term(), other.term())
            }
        }

        impl<R: Operand> ops::$Assign<R> for Tensor {
            #[track_caller]
            fn $assign(&mut self, other: R) {
                *self = operator(Binary::$kind, self.term(), other.term());
            }
        }

        $(impl<$(const $N: usize)?> ops::$Trait<Tensor> for $left {
            type Output = Tensor;
            #[track_caller]
            fn $method(self, other: Tensor) -> Tensor {
                operator(Binary::$kind, self.term(), other.term())
            }
        })*
    )*};
}
// One float and one integer type on the left: with two, the type of `(0.5 * x).sum()` could not be inferred.
operators! {
    Add add AddAssign add_assign Add [for f64, for i64, for Complex<f64>, [const N] for [f64; N]];
    Sub sub SubAssign sub_assign Sub [for f64, for i64, for Complex<f64>, [const N] for [f64; N]];
    Mul mul MulAssign mul_assign Mul [for f64, for i64, for Complex<f64>, [const N] for [f64; N]];
    Div div DivAssign div_assign Div [for f64, for i64, for Complex<f64>, [const N] for [f64; N]];
    BitAnd bitand BitAndAssign bitand_assign And [];
    BitOr bitor BitOrAssign bitor_assign Or [];
    BitXor bitxor BitXorAssign bitxor_assign Xor [];
}

impl ops::Neg for Tensor {
    type Output = Tensor;
    #[track_caller]
    fn neg(self) -> Tensor {
        self.unary("`-`", Domain::Numbers, Unary::Neg)
    }
}

impl ops::Not for Tensor {
    type Output = Tensor;
    #[track_caller]
    fn not(self) -> Tensor {
        self.unary("`not`", Domain::Bools, Unary::Not)
    }
}

/// Adds the tensors in order. The sum of none is an `f64` zero.
impl std::iter::Sum for Tensor {
    #[track_caller]
    fn sum<I: Iterator<Item = Tensor>>(mut terms: I) -> Tensor {
        let Some(mut total) = terms.next() else { return super::zeros(()) };
        for term in terms {
            total += term;
        }
        total
    }
}

macro_rules! comparisons {
    ($($(#[$doc:meta])* $method:ident($this:ident, $other:ident) = $kind:ident($a:ident, $b:ident);)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method($this, $other: impl Operand) -> Tensor {
            binary(Binary::$kind, $a.term(), $b.term())
        }
    )*};
}

/// Comparisons, which give `bool`. Combine their results with `&`, `|`, `^` and `!`.
impl Tensor {
    comparisons! {
        /// Where `self < other`.
        lt(self, other) = Lt(self, other);
        /// Where `self <= other`.
        le(self, other) = Le(self, other);
        /// Where `self > other`.
        gt(self, other) = Lt(other, self);
        /// Where `self >= other`.
        ge(self, other) = Le(other, self);
        /// Where `self == other`.
        eq(self, other) = Eq(self, other);
        /// Where `self != other`, which holds where either is NaN.
        ne(self, other) = Ne(self, other);
    }
}

/// Powers.
impl Tensor {
    /// `self * self`.
    #[track_caller]
    pub fn square(self) -> Tensor {
        self * self
    }

    /// `1 / self`.
    #[track_caller]
    pub fn recip(self) -> Tensor {
        compose(|| self.checked("recip", Domain::FloatsOrComplex).map(|_| 1.0 / self))
    }

    /// A whole power, by multiplications.
    #[track_caller]
    pub fn powi(self, exponent: impl Int) -> Tensor {
        compose(|| self.whole_power(exponent.widen()))
    }

    /// `self` to the power of `exponent`. A plain whole number is handled as by [`powi`](Tensor::powi).
    #[track_caller]
    #[doc(alias = "powf")]
    pub fn pow(self, exponent: impl Operand) -> Tensor {
        compose(|| {
            if let Some(whole) = exponent.term().whole() {
                return self.whole_power(whole);
            }
            let [base, exponent] = aligned("take the power of", [self.term(), exponent.term()])?;
            if base.is_complex() || exponent.is_complex() {
                return Ok(base.complex_pow(exponent));
            }
            base.checked("a power whose exponent is not a plain whole number", Domain::Floats)?;
            Ok(base.math2(Func::Pow, exponent))
        })
    }

    fn whole_power(self, exponent: i64) -> Result<Tensor> {
        let ty = self.checked("a power", Domain::Numbers)?;
        if exponent < 0 && !ty.is_inexact() {
            refuse!(Type, "cannot raise {ty} to the negative power {exponent}: cast it to f64");
        }
        let mut left = exponent.unsigned_abs();
        if left > MAX_MULTIPLIED_EXPONENT && ty.dtype.is_float() {
            let magnitude = self.abs().math2(Func::Pow, self.full_like(exponent));
            // The sign is put back apart, because rounding a large exponent to a float loses its parity.
            return Ok(if left % 2 == 1 { magnitude * self.sign_bit() } else { magnitude });
        }
        // Inverting first keeps the derivative from overflowing in between.
        let mut square = if exponent < 0 { 1.0 / self } else { self };
        let mut product: Option<Tensor> = None;
        while left > 0 {
            if left % 2 == 1 {
                product = Some(product.map_or(square, |product| product * square));
            }
            left /= 2;
            if left > 0 {
                square = square * square;
            }
        }
        Ok(product.unwrap_or_else(|| self.ones_like()))
    }
}
