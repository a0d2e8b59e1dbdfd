//! Functions of each element.

use gradlift_runtime::DType;

use super::arithmetic::binary;
use super::operand::{Domain, IntoTerm, aligned};
use super::{Int, Operand, Tensor, complex};
use crate::graph::{Binary, Builder, Elem, Func, Id, Shape, Unary};
use crate::record::{TensorType, Value, compose, op, refuse};

/// `if_true` where `condition` holds and `if_false` elsewhere: NumPy's `where`.
///
/// The side that is not chosen adds nothing to a derivative, even where it is NaN or infinite.
#[doc(alias = "where")]
#[track_caller]
pub fn select(condition: Tensor, if_true: impl Operand, if_false: impl Operand) -> Tensor {
    let sides = [if_true.term(), if_false.term()];
    op(|trace| {
        let ty = trace.type_of(condition)?;
        Domain::Bools.check("the condition of a selection", &ty)?;
        let [yes, no] = trace.align("select between", sides, ty.shape)?;
        let imaginary = yes.im.or(no.im).map(|_| (trace.imaginary(yes), trace.imaginary(no)));
        let condition = trace.value(condition)?.re;
        let b = trace.builder();
        let shape = Shape::from_slice(b.shape(yes.re));
        let condition = b.broadcast(condition, &shape);
        let re = b.select(condition, yes.re, no.re);
        Ok(Value { re, im: imaginary.map(|(yes, no)| b.select(condition, yes, no)) })
    })
}

macro_rules! routines {
    ($($(#[$doc:meta])* $method:ident = $func:ident $(or $complex:ident)?;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self) -> Tensor {
            $(if self.is_complex() {
                return compose(|| Ok(self.$complex()));
            })?
            self.each(stringify!($method), Domain::Floats, |b, x| b.math(Func::$func, &[x]))
        }
    )*};
}

/// Elementary and special functions, of floats unless they say otherwise.
impl Tensor {
    routines! {
        /// `e^x`, real or complex.
        exp = Exp or complex_exp;
        /// `e^x - 1`, accurate near 0, real or complex.
        expm1 = Expm1 or complex_expm1;
        /// The natural logarithm, real or complex.
        log = Log or complex_log;
        /// Rust's name for [`log`](Tensor::log).
        ln = Log or complex_log;
        /// `log(1 + x)`, accurate near 0, real or complex.
        log1p = Log1p or complex_log1p;
        /// The sine, real or complex.
        sin = Sin or complex_sin;
        /// The cosine, real or complex.
        cos = Cos or complex_cos;
        /// The tangent, real or complex.
        tan = Tan or complex_tan;
        /// The inverse sine.
        asin = Asin;
        /// The inverse cosine.
        acos = Acos;
        /// The inverse tangent.
        atan = Atan;
        /// The hyperbolic sine, real or complex.
        sinh = Sinh or complex_sinh;
        /// The hyperbolic cosine, real or complex.
        cosh = Cosh or complex_cosh;
        /// The hyperbolic tangent, real or complex.
        tanh = Tanh or complex_tanh;
        /// The inverse hyperbolic sine.
        asinh = Asinh;
        /// The inverse hyperbolic cosine.
        acosh = Acosh;
        /// The inverse hyperbolic tangent.
        atanh = Atanh;
        /// `1 / (1 + e^-x)`.
        sigmoid = Sigmoid;
        /// `log(1 + e^x)`, without overflow.
        softplus = Softplus;
        /// The error function.
        erf = Erf;
        /// `1 - erf(x)`, accurate in the tail.
        erfc = Erfc;
        /// The inverse of the error function.
        erfinv = ErfInv;
        /// The distribution function of the standard normal distribution.
        ndtr = Ndtr;
        /// The logarithm of [`ndtr`](Tensor::ndtr), accurate in both tails.
        log_ndtr = LogNdtr;
        /// The inverse of [`ndtr`](Tensor::ndtr).
        ndtri = Ndtri;
        /// The logarithm of the magnitude of the gamma function.
        lgamma = Lgamma;
        /// The derivative of [`lgamma`](Tensor::lgamma).
        digamma = Digamma;
    }

    /// The derivative of [`digamma`](Tensor::digamma) of this order.
    #[track_caller]
    pub fn polygamma(self, order: impl Int) -> Tensor {
        compose(|| {
            self.checked("polygamma", Domain::Floats)?;
            match order.widen() {
                0 => Ok(self.digamma()),
                order @ 1.. => Ok(self.full_like(order).math2(Func::Polygamma, self)),
                order => refuse!(Other, "the order of polygamma cannot be negative, and {order} is"),
            }
        })
    }

    /// The square root, real or complex.
    #[track_caller]
    pub fn sqrt(self) -> Tensor {
        if self.is_complex() {
            return compose(|| Ok(self.complex_sqrt()));
        }
        self.unary("sqrt", Domain::Floats, Unary::Sqrt)
    }

    /// The angle of the point `(x, self)`.
    #[track_caller]
    pub fn atan2(self, x: impl Operand) -> Tensor {
        self.of_two_floats("atan2", x, |y, x| y.math2(Func::Atan2, x))
    }

    /// `sqrt(self^2 + other^2)`, without overflow, and with slope 0 at the origin.
    #[track_caller]
    pub fn hypot(self, other: impl Operand) -> Tensor {
        self.of_two_floats("hypot", other, |a, b| a.math2(Func::Hypot, b))
    }

    /// `log(e^self + e^other)`, without overflow.
    #[track_caller]
    pub fn logaddexp(self, other: impl Operand) -> Tensor {
        self.of_two_floats("logaddexp", other, |a, b| {
            let first = a.gt(b);
            let (high, low) = (select(first, a, b), select(first, b, a));
            // The difference of equal infinities is NaN, though their sum is plain.
            high + select(a.eq(b) & a.is_infinite(), 0.0, low - high).softplus()
        })
    }
}

/// Functions with kinks and steps, of floats and integers. They all pass NaN on.
impl Tensor {
    /// The magnitude, which is real for a complex tensor too. Its slope at 0 is 0.
    #[track_caller]
    pub fn abs(self) -> Tensor {
        if self.is_complex() {
            return self.real().hypot(self.imag());
        }
        self.unary("abs", Domain::RealNumbers, Unary::Abs)
    }

    /// -1, 0 or 1. Of a complex number it is `z / |z|`, and 0 with slope 0 at 0.
    #[track_caller]
    pub fn sign(self) -> Tensor {
        compose(|| {
            if self.is_complex() {
                return Ok(self.complex_sign());
            }
            self.checked("sign", Domain::RealNumbers)?;
            Ok(select(self.gt(0), 1, select(self.lt(0), -1, self.stop_gradient())))
        })
    }

    /// The greatest whole number that is not above each element.
    #[track_caller]
    pub fn floor(self) -> Tensor {
        self.rounded("floor", Unary::Floor)
    }

    /// The least whole number that is not below each element.
    #[track_caller]
    pub fn ceil(self) -> Tensor {
        self.rounded("ceil", Unary::Ceil)
    }

    /// `maximum(self, 0)`, with slope 0 at 0.
    #[track_caller]
    pub fn relu(self) -> Tensor {
        compose(|| self.checked("relu", Domain::RealNumbers).map(|_| select(self.le(0), 0, self)))
    }

    /// The greater of each pair. Ties share the derivative equally.
    #[track_caller]
    pub fn maximum(self, other: impl Operand) -> Tensor {
        binary(Binary::Max, self.term(), other.term())
    }

    /// The lesser of each pair. Ties share the derivative equally.
    #[track_caller]
    pub fn minimum(self, other: impl Operand) -> Tensor {
        binary(Binary::Min, self.term(), other.term())
    }

    /// Each element moved into `low..=high`, with slope 1 at the bounds. Where they cross, it is `high`.
    #[doc(alias = "clip")]
    #[track_caller]
    pub fn clamp(self, low: impl Operand, high: impl Operand) -> Tensor {
        compose(|| {
            let [x, low, high] = aligned("clamp", [self.term(), low.term(), high.term()])?;
            [x, low, high].iter().try_for_each(|x| x.checked("clamp", Domain::RealNumbers).map(drop))?;
            let raised = select(x.lt(low) | low.is_nan(), low, x);
            Ok(select(raised.gt(high) | high.is_nan(), high, raised))
        })
    }

    /// Where an element is NaN.
    #[track_caller]
    pub fn is_nan(self) -> Tensor {
        self.ne(self)
    }

    /// Where an element is neither NaN nor infinite.
    #[track_caller]
    pub fn is_finite(self) -> Tensor {
        compose(|| {
            self.checked("is_finite", Domain::FloatsOrComplex)?;
            let finite = |part: Tensor| part.abs().lt(f64::INFINITY);
            Ok(if self.is_complex() { finite(self.real()) & finite(self.imag()) } else { finite(self) })
        })
    }
}

/// Types and derivatives.
impl Tensor {
    /// The elements converted as by Rust's `as`. Any number but zero is `true`.
    ///
    /// A complex tensor can be cast only to a complex type.
    #[doc(alias = "astype")]
    #[track_caller]
    pub fn cast(self, dtype: DType) -> Tensor {
        compose(|| {
            let ty = self.ty()?;
            if self.is_complex() && !dtype.is_complex() {
                refuse!(Type, "cannot cast {ty} to {dtype}: take its real part, imaginary part or abs");
            }
            let same = ty.dtype.real() == dtype.real();
            let cast = if same { self } else { self.partwise(|b, x| b.cast(x, Elem::of(dtype))) };
            Ok(if dtype.is_complex() && !self.is_complex() { complex(cast, 0.0) } else { cast })
        })
    }

    /// The same values, which every derivative treats as constants.
    #[doc(alias = "detach")]
    #[track_caller]
    pub fn stop_gradient(self) -> Tensor {
        self.partwise(Builder::stop_gradient)
    }
}

impl Tensor {
    /// `f` on each part of an operand of `name`.
    #[track_caller]
    fn each(self, name: &str, domain: Domain, f: impl Fn(&mut Builder, Id) -> Id) -> Tensor {
        op(|trace| {
            let value = trace.value(self)?;
            domain.check(name, &TensorType::of(trace.builder(), value))?;
            Ok(value.map(|part| f(trace.builder(), part)))
        })
    }

    #[track_caller]
    pub(super) fn unary(self, name: &str, domain: Domain, kind: Unary) -> Tensor {
        self.each(name, domain, |b, x| b.unary(kind, x))
    }

    #[track_caller]
    fn rounded(self, name: &str, kind: Unary) -> Tensor {
        self.each(name, Domain::RealNumbers, |b, x| if b.elem(x).is_float() { b.unary(kind, x) } else { x })
    }

    /// `func` of two real tensors of one type.
    pub(super) fn math2(self, func: Func, other: Tensor) -> Tensor {
        Tensor::primitive([self, other], |b, operands| b.math(func, &operands))
    }

    #[track_caller]
    fn of_two_floats(self, name: &str, other: impl Operand, f: fn(Tensor, Tensor) -> Tensor) -> Tensor {
        compose(|| {
            let [a, b] = aligned("combine", [self.term(), other.term()])?;
            a.checked(name, Domain::Floats)?;
            b.checked(name, Domain::Floats)?;
            Ok(f(a, b))
        })
    }

    pub(super) fn is_infinite(self) -> Tensor {
        self.abs().eq(f64::INFINITY)
    }

    /// 1 or -1 by the sign bit of a float, with no derivative.
    pub(super) fn sign_bit(self) -> Tensor {
        binary(Binary::CopySign, 1.0.term(), self.stop_gradient().term())
    }
}
