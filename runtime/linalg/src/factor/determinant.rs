//! Products of pivots, without overflow on the way.

/// The number `fraction * RADIX^exponent`.
#[derive(Clone, Copy)]
pub(crate) struct WideProduct {
    fraction: f64,
    exponent: i64,
}

/// 2^256: a product of two numbers between it and its reciprocal is a normal number.
const RADIX: f64 = f64::from_bits((1023 + 256) << 52);

impl WideProduct {
    fn new(mut fraction: f64, mut exponent: i64) -> Self {
        while fraction.abs() > RADIX && fraction.is_finite() {
            (fraction, exponent) = (fraction / RADIX, exponent + 1);
        }
        while fraction.abs() < 1.0 / RADIX && fraction != 0.0 {
            (fraction, exponent) = (fraction * RADIX, exponent - 1);
        }
        Self { fraction, exponent }
    }

    pub fn of(factors: impl Iterator<Item = f64>) -> Self {
        factors.fold(Self::new(1.0, 0), Self::times)
    }

    pub fn times(self, factor: f64) -> Self {
        let factor = Self::new(factor, self.exponent);
        Self::new(self.fraction * factor.fraction, factor.exponent)
    }

    pub fn value(self) -> f64 {
        let step = if self.exponent > 0 { RADIX } else { 1.0 / RADIX };
        // Six steps take any fraction out of the range of `f64`.
        (0..self.exponent.abs().min(6)).fold(self.fraction, |x, _| x * step)
    }

    pub fn log_magnitude(self) -> f64 {
        match self.value().abs() {
            value if value.is_normal() => value.ln(),
            _ => self.fraction.abs().ln() + self.exponent as f64 * RADIX.ln(),
        }
    }
}
