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

/// `large * small`, where a `large` that has overflowed leaves a zero as it is.
fn times(large: Tensor, small: Tensor) -> Tensor {
    select(small.eq(0.0) & large.is_infinite(), small, large * small)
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
        select(size.lt(tiny), of(2f64.powi(54)), usual)
    }

    pub(super) fn complex_div(self, divisor: Tensor) -> Tensor {
        let size = divisor.rough_size();
        // Halved, so that a sum of two products with the dividend's parts cannot overflow.
        let unit = divisor.by_parts(|part| 0.5 * select(part.is_infinite(), part.sign_bit(), part / size));
        let norm = 2.0 * (unit.real().square() + unit.imag().square());
        select(size.eq(0.0), self / size, self * unit.conj() / size / norm)
    }

    pub(super) fn complex_exp(self) -> Tensor {
        // The derivative of the formula would pass through the magnitude, which can overflow.
        apply::custom_jvp(Tensor::exp_of_parts, |z, dz| dz * z.exp_of_parts(), self)
    }

    fn exp_of_parts(self) -> Tensor {
        let (x, y) = self.parts();
        // The parts can be finite where the magnitude is not, so a large exponent is split, exactly, in two.
        let (large, split) = if self.dtype().real() == DType::F32 { (87.0, 64.0) } else { (700.0, 512.0) };
        let over = x.gt(large);
        let rest = (x - select(over, split, x.zeros_like())).exp();
        complex(y.cos(), y.sin()).by_parts(|part| times(rest, part))
            * select(over, f64::exp(split), x.ones_like())
    }

    pub(super) fn complex_log(self) -> Tensor {
        let (x, y) = self.parts();
        let far = (self * self.by_scale(|k| k)).abs().log() - self.by_scale(f64::ln);
        // Near 1 the logarithm is small, and rounding the magnitude first would swamp it.
        let near = 0.5 * ((x - 1.0) * (x + 1.0) + y * y).log1p();
        complex(select((self - 1.0).rough_size().lt(0.5), near, far), self.angle())
    }

    pub(super) fn complex_sqrt(self) -> Tensor {
        let (x, y) = self.parts();
        let scaled = self * self.by_scale(|k| k);
        let left = x.lt(0.0);
        // Magnitudes are taken by a fixed sign, because the root is smooth where `abs` has its kink.
        let reach = select(left, -scaled.real(), scaled.real());
        let major = (0.5 * (reach + scaled.abs())).sqrt() * self.by_scale(|k| k.sqrt().recip());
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
        let (x, y) = self.parts();
        complex(times(x.sinh(), y.cos()), times(x.cosh(), y.sin()))
    }

    pub(super) fn complex_cosh(self) -> Tensor {
        let (x, y) = self.parts();
        complex(times(x.cosh(), y.cos()), times(x.sinh(), y.sin()))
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
