//! Functions of each element, and casts.

use gradlift::{DType, Tensor, complex, select};

use super::densities::DENSITIES;
use super::special::SPECIAL;
use super::{Builtin, Call, traced};
use crate::diagnostic::Result;
use crate::eval::{Value, known};

pub const ELEMENTWISE: &[Builtin] = &[
    traced("abs(x)", "Absolute value, or modulus.", ["abs([-2, 3 + 4i])", "[2, 5]"], |c| {
        followed(c, Tensor::abs, f64::abs)
    }),
    traced(
        "sign(x)",
        "-1, 0 or 1. Of a complex number, z / abs(z), or 0 at 0.",
        ["sign([-2, 0, 3])", "[-1, 0, 1]"],
        |c| c.unary(Tensor::sign),
    ),
    traced("floor(x)", "Rounds down.", ["floor([-1.5, 1.5])", "[-2, 1]"], |c| {
        followed(c, Tensor::floor, f64::floor)
    }),
    traced("ceil(x)", "Rounds up.", ["ceil([-1.5, 1.5])", "[-1, 2]"], |c| {
        followed(c, Tensor::ceil, f64::ceil)
    }),
    traced(
        "round(x)",
        "The nearest whole number. A half goes to the even one.",
        ["round([0.5, 1.5, 1.7])", "[0, 2, 2]"],
        |c| followed(c, Tensor::round, f64::round_ties_even),
    ),
    traced("sqrt(x)", "Square root.", ["sqrt([4, 9])", "[2, 3]"], |c| followed(c, Tensor::sqrt, f64::sqrt)),
    traced("exp(x)", "Exponential.", ["exp(1)", "2.71828"], |c| c.unary(Tensor::exp)),
    traced("expm1(x)", "exp(x) - 1, accurate near 0.", ["expm1(1e-20)", "1e-20"], |c| c.unary(Tensor::expm1)),
    traced("log(x)", "Natural logarithm.", ["log(2)", "0.693147"], |c| c.unary(Tensor::log)),
    traced("ln(x)", "Another name for log.", ["ln(2)", "0.693147"], |c| c.unary(Tensor::ln)),
    traced("log1p(x)", "log(1 + x), accurate near 0.", ["log1p(1e-20)", "1e-20"], |c| c.unary(Tensor::log1p)),
    traced("sin(x)", "Sine, of radians.", ["sin(pi / 6)", "0.5"], |c| c.unary(Tensor::sin)),
    traced("cos(x)", "Cosine, of radians.", ["cos(pi)", "-1"], |c| c.unary(Tensor::cos)),
    traced("tan(x)", "Tangent, of radians.", ["tan(pi / 4)", "1"], |c| c.unary(Tensor::tan)),
    traced("asin(x)", "Inverse sine.", ["asin(1)", "1.57080"], |c| c.unary(Tensor::asin)),
    traced("acos(x)", "Inverse cosine.", ["acos(-1)", "3.14159"], |c| c.unary(Tensor::acos)),
    traced("atan(x)", "Inverse tangent.", ["4 * atan(1)", "3.14159"], |c| c.unary(Tensor::atan)),
    traced("sinh(x)", "Hyperbolic sine.", ["sinh(log(2))", "0.75"], |c| c.unary(Tensor::sinh)),
    traced("cosh(x)", "Hyperbolic cosine.", ["cosh(log(2))", "1.25"], |c| c.unary(Tensor::cosh)),
    traced("tanh(x)", "Hyperbolic tangent.", ["tanh(log(2))", "0.6"], |c| c.unary(Tensor::tanh)),
    traced("asinh(x)", "Inverse hyperbolic sine.", ["asinh(0.75)", "0.693147"], |c| c.unary(Tensor::asinh)),
    traced("acosh(x)", "Inverse hyperbolic cosine.", ["acosh(1.25)", "0.693147"], |c| c.unary(Tensor::acosh)),
    traced("atanh(x)", "Inverse hyperbolic tangent.", ["atanh(0.6)", "0.693147"], |c| c.unary(Tensor::atanh)),
    traced("sigmoid(x)", "1 / (1 + exp(-x)).", ["sigmoid(0)", "0.5"], |c| c.unary(Tensor::sigmoid)),
    traced(
        "softplus(x)",
        "log(1 + exp(x)), without overflow.",
        ["softplus([0, 800])", "[0.693147, 800]"],
        |c| c.unary(Tensor::softplus),
    ),
    traced("relu(x)", "x where it is positive, else 0.", ["relu([-1, 2])", "[0, 2]"], |c| {
        c.unary(Tensor::relu)
    }),
    traced("erf(x)", "Error function.", ["erf(1)", "0.842701"], |c| c.unary(Tensor::erf)),
    traced("erfc(x)", "1 - erf(x), accurate for large x.", ["erfc(10)", "2.08849e-45"], |c| {
        c.unary(Tensor::erfc)
    }),
    traced("erfinv(x)", "Inverse error function.", ["erfinv(0.5)", "0.476936"], |c| c.unary(Tensor::erfinv)),
    traced("lgamma(x)", "Logarithm of the absolute gamma function.", ["exp(lgamma(5))", "24"], |c| {
        c.unary(Tensor::lgamma)
    }),
    traced("digamma(x)", "Derivative of lgamma.", ["digamma(1)", "-0.577216"], |c| c.unary(Tensor::digamma)),
    traced("polygamma(n, x)", "The nth derivative of digamma.", ["polygamma(1, 1)", "1.64493"], |c| {
        Ok(c.tensor("x")?.polygamma(c.count("n")?).into())
    }),
    traced("atan2(y, x)", "The angle of the point (x, y).", ["atan2(1, -1)", "2.35619"], |c| {
        c.binary(Tensor::atan2)
    }),
    traced("hypot(x, y)", "sqrt(x^2 + y^2), without overflow.", ["hypot(3, 4)", "5"], |c| {
        c.binary(Tensor::hypot)
    }),
    traced(
        "logaddexp(x, y)",
        "log(exp(x) + exp(y)), without overflow.",
        ["logaddexp(1000, 1000)", "1000.69"],
        |c| c.binary(Tensor::logaddexp),
    ),
    traced(
        "maximum(x, y)",
        "The greater of each pair. NaN passes on.",
        ["maximum([1, 5], 3)", "[3, 5]"],
        |c| followed_pair(c, Tensor::maximum, |x, y| if x > y || x.is_nan() { x } else { y }),
    ),
    traced(
        "minimum(x, y)",
        "The lesser of each pair. NaN passes on.",
        ["minimum([1, 5], 3)", "[1, 3]"],
        |c| followed_pair(c, Tensor::minimum, |x, y| if x < y || x.is_nan() { x } else { y }),
    ),
    traced(
        "clamp(x, lo, hi)",
        "x, kept between lo and hi.",
        ["clamp([-2, 0.5, 2], 0, 1)", "[0, 0.5, 1]"],
        |c| {
            let [x, lo, hi] = c.meet(["x", "lo", "hi"])?;
            Ok(x.clamp(lo, hi).into())
        },
    ),
    traced("is_nan(x)", "Where x is NaN.", ["is_nan([1, nan])", "[false, true]"], |c| {
        c.unary(Tensor::is_nan)
    }),
    traced(
        "is_finite(x)",
        "Where x is neither NaN nor infinite.",
        ["is_finite([1, inf, nan])", "[true, false, false]"],
        |c| c.unary(Tensor::is_finite),
    ),
    traced(
        "where(c, a, b)",
        "a where c holds, else b. The other side adds nothing to a derivative, not even NaN.",
        ["where([1, -1] > 0, 10, 20)", "[10, 20]"],
        |c| {
            let [a, b] = c.meet(["a", "b"])?;
            Ok(select(c.tensor("c")?, a, b).into())
        },
    ),
];

pub const TYPES: &[Builtin] = &[
    traced(
        "f32(x)",
        "Casts to single precision, real or complex.",
        ["f32([1, 2]) / 4", "[0.25, 0.5]"],
        |c| with_precision(c, DType::F32, DType::C64),
    ),
    traced("f64(x)", "Casts to double precision, real or complex.", ["f64([1, -1] > 0)", "[1, 0]"], |c| {
        with_precision(c, DType::F64, DType::C128)
    }),
    traced("i64(x)", "Casts to integers, rounding towards 0.", ["i64([-1.7, 2.7])", "[-1, 2]"], |c| {
        c.get("x").as_integers().map_or_else(|| followed(c, |x| x.cast(DType::I64), |x| x as i64 as f64), Ok)
    }),
    traced("complex(re, im)", "A complex tensor from its parts.", ["abs(complex(3, 4))", "5"], |c| {
        c.binary(complex)
    }),
    traced("real(x)", "The real part.", ["real(1 + 2i)", "1"], |c| c.unary(Tensor::real)),
    traced("imag(x)", "The imaginary part.", ["imag(1 + 2i)", "2"], |c| c.unary(Tensor::imag)),
    traced("conj(x)", "The complex conjugate.", ["imag(conj(1 + 2i))", "-2"], |c| c.unary(Tensor::conj)),
    traced("angle(x)", "The angle of a complex number, from -pi to pi.", ["angle(2i)", "1.57080"], |c| {
        c.unary(Tensor::angle)
    }),
    traced("herm(x)", "The conjugate transpose.", ["imag(herm([[1i, 2i]]))", "[[-1], [-2]]"], |c| {
        c.unary(Tensor::herm)
    }),
];

/// Whether it works on each element and, unlike a cast, keeps the precision.
pub fn is_elementwise(builtin: &Builtin) -> bool {
    let is_cast = ["f32", "f64", "i64"].contains(&builtin.name());
    let mut all = [ELEMENTWISE, TYPES, SPECIAL, DENSITIES].into_iter().flatten();
    !is_cast && all.any(|own| own.signature == builtin.signature)
}

/// A function of `x` that is of use in shapes and counts, so that known numbers follow it by `rule`.
fn followed(call: &Call, operation: fn(Tensor) -> Tensor, rule: fn(f64) -> f64) -> Result<Value> {
    Ok(known::map(operation(call.tensor("x")?), call.get("x"), rule))
}

fn followed_pair(
    call: &Call,
    operation: fn(Tensor, Tensor) -> Tensor,
    rule: fn(f64, f64) -> f64,
) -> Result<Value> {
    let [x, y] = call.meet(["x", "y"])?;
    Ok(known::zip(operation(x, y), call.get("x"), call.get("y"), rule))
}

fn with_precision(call: &Call, real: DType, complex: DType) -> Result<Value> {
    let x = call.tensor("x")?;
    let dtype = if x.dtype().is_complex() { complex } else { real };
    Ok(known::map(x.cast(dtype), call.get("x"), |x| x))
}
