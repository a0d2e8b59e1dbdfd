//! Complex tensors, as formulas in their real and imaginary parts.
//!
//! Where a formula is scaled against overflow, it holds for any scale, and the scale has no derivative. So its
//! derivatives of every order are exact too, and are scaled alike.

use gradlift_runtime::DType;

use super::operand::Domain;
use super::{Operand, Tensor, select};
use crate::graph::{Func, Shape};
use crate::record::{TensorType, Value, compose, op};
use crate::transform::apply;

/// A power of four that makes every subnormal number normal.
const LIFT: f64 = (1u64 << 54) as f64;

/// The complex tensor `re + i im`.
#[track_caller]
pub fn complex(re: impl Operand, im: impl Operand) -> Tensor {
    let parts = [re.term(), im.term()];
    op(|trace| {
        let [re, im] = trace.align("make a complex tensor of", parts, Shape::new())?;
        for part in [re, im] {
            Domain::Floats.check("complex", &TensorType::of(trace.builder(), part))?;
        }
        Ok(Value { re: re.re, im: Some(im.re) })
    })
}

/// The parts of complex numbers. A real tensor is its own real part.
impl Tensor {
    /// The real part.
    pub fn real(self) -> Tensor {
        Tensor { value: self.value.re.into(), ..self }
    }

    /// The imaginary part.
    #[track_caller]
    pub fn imag(self) -> Tensor {
        match self.value.im {
            Some(im) => Tensor { value: im.into(), ..self },
            None => self.zeros_like(),
        }
    }

    /// The complex conjugate.
    #[track_caller]
    pub fn conj(self) -> Tensor {
        if self.is_complex() { complex(self.real(), -self.imag()) } else { self }
    }

    /// The angle from the positive real axis, from -π to π.
    #[doc(alias = "arg")]
    #[track_caller]
    pub fn angle(self) -> Tensor {
        self.imag().atan2(self.real())
    }

    /// The conjugate with the last two axes exchanged. A vector is only conjugated.
    #[doc(alias = "adjoint")]
    #[track_caller]
    pub fn herm(self) -> Tensor {
        compose(|| Ok(self.conj().t()))
    }
}

/// A whole number taken, exactly, from an exponent whose power could overflow. The parts of a result can be finite
/// where its magnitude is not: the smallest sine brings back the square of the largest float.
struct Split {
    shift: Tensor,
    /// Their product is `e^shift`.
    factors: [Tensor; 2],
}

impl Split {
    fn of(exponent: Tensor) -> Split {
        // What remains is large enough that its `sinh` and `cosh` are half its `exp`.
        let (large, step) = if exponent.dtype() == DType::F32 { (87.0, 64.0) } else { (700.0, 640.0) };
        let over = [large, large + step].map(|bound| exponent.gt(bound));
        let shift = select(over[1], 2.0 * step, select(over[0], step, exponent.zeros_like()));
        Split { shift, factors: over.map(|over| select(over, f64::exp(step), exponent.ones_like())) }
    }

    /// `e^shift * rest * sine`. A `rest` that has overflowed leaves a zero as it is.
    fn product(&self, rest: Tensor, sine: Tensor) -> Tensor {
        select(sine.eq(0.0) & rest.is_infinite(), sine, sine * self.factors[0] * self.factors[1] * rest)
    }
}

/// A rounded sum and its error (Knuth).
pub(super) fn exact_sum(a: Tensor, b: Tensor) -> (Tensor, Tensor) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// A rounded square and its error (Dekker).
fn exact_square(x: Tensor) -> (Tensor, Tensor) {
    let digits = if x.dtype() == DType::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
    let spread = x * f64::from((1 << digits.div_ceil(2)) + 1);
    let high = spread - (spread - x);
    let (low, square) = (x - high, x * x);
    (square, high * high - square + 2.0 * high * low + low * low)
}

/// The squared magnitude of `z` plus `term`, within two ULP however much cancels. It may be NaN if that is huge.
fn squares_plus(z: Tensor, term: Tensor) -> Tensor {
    let plain = z.real().square() + z.imag().square() + term;
    let ((xx, x_error), (yy, y_error)) = (exact_square(z.real()), exact_square(z.imag()));
    let (squares, error) = exact_sum(xx, yy);
    let (errors, first_rest) = exact_sum(x_error, y_error);
    let (errors, second_rest) = exact_sum(error, errors);
    // Where these additions cancel, they are exact.
    let accurate = squares + term + errors + (first_rest + second_rest);
    // The value is the accurate one, and the derivatives are the plain formula's.
    accurate.stop_gradient() - (plain.stop_gradient() - plain)
}

impl Tensor {
    pub(crate) fn is_complex(self) -> bool {
        self.value.im.is_some()
    }

    fn parts(self) -> (Tensor, Tensor) {
        (self.real(), self.imag())
    }

    /// The result of a linear function of real tensors on each part.
    pub(super) fn by_parts(self, f: impl Fn(Tensor) -> Tensor) -> Tensor {
        if self.is_complex() { complex(f(self.real()), f(self.imag())) } else { f(self) }
    }

    /// The greater magnitude of the two parts, with no derivative.
    pub(super) fn rough_size(self) -> Tensor {
        let size = |part: Tensor| part.stop_gradient().abs();
        if self.is_complex() { size(self.real()).maximum(size(self.imag())) } else { size(self) }
    }

    /// `of(k)` for a power of four `k` by which this tensor can be multiplied so that its `hypot` is a normal
    /// float that can be doubled.
    fn by_scale(self, of: fn(f64) -> f64) -> Tensor {
        let (tiny, huge) = if self.dtype().real() == DType::F32 { (1e-30, 1e30) } else { (1e-290, 1e290) };
        let size = self.rough_size();
        let usual = select(size.gt(huge), of(0.0625), size.full_like(of(1.0)));
        select(size.lt(tiny), of(LIFT), usual)
    }

    pub(super) fn complex_div(self, divisor: Tensor) -> Tensor {
        let size = divisor.rough_size();
        // Halved, so that a sum of two products with the dividend's parts cannot overflow.
        let unit = divisor.by_parts(|part| 0.5 * select(part.is_infinite(), part.sign_bit(), part / size));
        let norm = 2.0 * (unit.real().square() + unit.imag().square());
        // Those products would round a subnormal dividend before a tiny divisor magnified it. The scale does not
        // look at the dividend, so that the quotient stays linear in it.
        let lift = select(size.lt(0.25 / LIFT), LIFT, size.ones_like());
        select(size.eq(0.0), self / size, self * lift * unit.conj() / (size * lift) / norm)
    }

    pub(super) fn complex_sign(self) -> Tensor {
        let value = |z: Tensor| {
            let size = z.rough_size();
            // One infinite part gives the direction, and two give none.
            let is_lost = z.real().is_infinite() & z.imag().is_infinite();
            let unit = z.by_parts(|part| select(part.is_infinite() & !is_lost, part.sign_bit(), part / size));
            select(size.eq(0.0), 0.0, unit.by_parts(|part| part / unit.abs()))
        };
        // The derivative of the formula would cancel near an axis.
        let rule = |z: Tensor, sign: Tensor, dz: Tensor| {
            let turn = (dz * sign.conj()).imag() / z.abs();
            select(z.eq(0.0), 0.0, complex(-sign.imag() * turn, sign.real() * turn))
        };
        apply::custom_jvp_with_result(value, rule, self)
    }

    pub(super) fn complex_exp(self) -> Tensor {
        // The derivative of the formula would pass through the magnitude, which can overflow.
        apply::custom_jvp(Tensor::exp_of_parts, |z, dz| dz * z.exp_of_parts(), self)
    }

    fn exp_of_parts(self) -> Tensor {
        let (x, y) = self.parts();
        let split = Split::of(x);
        let rest = (x - split.shift).exp();
        complex(split.product(rest, y.cos()), split.product(rest, y.sin()))
    }

    pub(super) fn complex_expm1(self) -> Tensor {
        let value = |z: Tensor| {
            let ((x, y), whole) = (z.parts(), z.exp_of_parts());
            let near = x.expm1() * y.cos() - 2.0 * (0.5 * y).sin().square();
            complex(select(x.abs().lt(1.0), near, whole.real() - 1.0), whole.imag())
        };
        apply::custom_jvp(value, |z, dz| dz * z.exp_of_parts(), self)
    }

    pub(super) fn complex_log(self) -> Tensor {
        self.log_given(squares_plus(self, self.real().full_like(-1.0)))
    }

    pub(super) fn complex_log1p(self) -> Tensor {
        (self + 1.0).log_given(squares_plus(self, 2.0 * self.real()))
    }

    /// The logarithm, given how far the squared magnitude is above 1. Near the unit circle the real part is small,
    /// and rounding the magnitude first would swamp it.
    fn log_given(self, excess: Tensor) -> Tensor {
        let far = (self * self.by_scale(|k| k)).abs().log() - self.by_scale(f64::ln);
        complex(select(excess.gt(-0.75) & excess.lt(3.0), 0.5 * excess.log1p(), far), self.angle())
    }

    pub(super) fn complex_sqrt(self) -> Tensor {
        // The derivative of the formula would pass through the root's relative change, which can overflow.
        apply::custom_jvp_with_result(
            Tensor::sqrt_of_parts,
            |_, root: Tensor, dz: Tensor| dz / (root + root),
            self,
        )
    }

    fn sqrt_of_parts(self) -> Tensor {
        let (x, y) = self.parts();
        let scaled = self * self.by_scale(|k| k);
        let left = x.lt(0.0);
        let major = (0.5 * (scaled.real().abs() + scaled.abs())).sqrt() * self.by_scale(|k| k.sqrt().recip());
        let minor = select(major.eq(0.0) | y.is_infinite(), y, y / (2.0 * major));
        select(left, complex(minor, major) * y.sign_bit(), complex(major, minor))
    }

    pub(super) fn complex_pow(self, exponent: Tensor) -> Tensor {
        let base = complex(self.real(), self.imag());
        let zero = base.eq(0.0);
        let power = select(zero & exponent.real().gt(0.0), 0.0, (exponent * base.log()).exp());
        // At zero, these are the powers whose first or second derivative is not zero.
        let power = select(zero & exponent.eq(1.0), base, power);
        let power = select(zero & exponent.eq(2.0), base * base, power);
        select(zero & exponent.eq(0.0), 1.0, power)
    }

    pub(super) fn complex_sinh(self) -> Tensor {
        apply::custom_jvp(|z: Tensor| z.sinh_and_cosh().0, |z, dz| dz * z.sinh_and_cosh().1, self)
    }

    pub(super) fn complex_cosh(self) -> Tensor {
        apply::custom_jvp(|z: Tensor| z.sinh_and_cosh().1, |z, dz| dz * z.sinh_and_cosh().0, self)
    }

    fn sinh_and_cosh(self) -> (Tensor, Tensor) {
        let (x, y) = self.parts();
        let split = Split::of(x.abs());
        let rest = x - split.shift * x.sign_bit();
        let of = |re, im| complex(split.product(re, y.cos()), split.product(im, y.sin()));
        (of(rest.sinh(), rest.cosh()), of(rest.cosh(), rest.sinh()))
    }

    pub(super) fn complex_tanh(self) -> Tensor {
        let value = |z: Tensor| {
            let (s, t) = (z.real().tanh(), z.imag().tan());
            let slope = Tensor::primitive([z.real()], |b, x| b.math(Func::TanhSlope, &x));
            complex(s * (1.0 + t * t), t * slope) / (1.0 + (s * t).square())
        };
        // The derivative of the formula would cancel in the tails.
        apply::custom_jvp(value, |z, dz| dz * z.cosh().recip().square(), self)
    }

    /// The parts exchanged, which turns each hyperbolic odd function into its circular one.
    fn swapped(self) -> Tensor {
        complex(self.imag(), self.real())
    }

    pub(super) fn complex_sin(self) -> Tensor {
        self.swapped().complex_sinh().swapped()
    }

    pub(super) fn complex_cos(self) -> Tensor {
        self.swapped().complex_cosh().conj()
    }

    pub(super) fn complex_tan(self) -> Tensor {
        self.swapped().complex_tanh().swapped()
    }
}
