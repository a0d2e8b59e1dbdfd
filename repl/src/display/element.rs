//! One element of an array, and the name of its type.

use std::fmt::{self, Debug, Display};

use gradlift::{Array, Complex, DType};

/// A float of either precision.
#[derive(Clone, Copy)]
pub enum Float {
    Single(f32),
    Double(f64),
}

pub enum Element {
    Real(Float),
    Complex(Float, Float),
    Integer(i64),
    Bool(bool),
}

impl Element {
    /// The element at this position in row-major order.
    pub fn of(array: &Array, at: usize) -> Element {
        use Float::{Double, Single};
        let element = match array.dtype() {
            DType::F32 => array.as_slice().map(|all| Element::Real(Single(all[at]))),
            DType::C64 => array
                .as_slice()
                .map(|all: &[Complex<_>]| Element::Complex(Single(all[at].re), Single(all[at].im))),
            DType::C128 => array
                .as_slice()
                .map(|all: &[Complex<_>]| Element::Complex(Double(all[at].re), Double(all[at].im))),
            DType::I64 => array.as_slice().map(|all| Element::Integer(all[at])),
            DType::Bool => array.as_slice().map(|all| Element::Bool(all[at])),
            _ => array.as_slice().map(|all| Element::Real(Double(all[at]))),
        };
        element.expect("every element type has its arm")
    }

    /// With six digits, or all those before the point.
    pub fn rounded(self) -> Element {
        let round = |x: Float| match x.value() {
            x if (1e5..1e16).contains(&x.abs()) => Float::Double(x.round()),
            x => Float::Double(format!("{x:.5e}").parse().unwrap_or(x)),
        };
        match self {
            Element::Real(x) => Element::Real(round(x)),
            Element::Complex(re, im) => Element::Complex(round(re), round(im)),
            other => other,
        }
    }
}

impl Float {
    pub fn value(self) -> f64 {
        match self {
            Float::Single(x) => x.into(),
            Float::Double(x) => x,
        }
    }
}

/// The shortest digits that read back, always with a point or an exponent.
impl Debug for Float {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            _ if self.value().is_nan() => f.write_str("nan"),
            Float::Single(x) => write!(f, "{x:?}"),
            Float::Double(x) => write!(f, "{x:?}"),
        }
    }
}

/// As the language spells it.
impl Display for Float {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{self:?}");
        f.write_str(text.strip_suffix(".0").unwrap_or(&text))
    }
}

impl Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Element::Real(x) => write!(f, "{x}"),
            Element::Complex(re, im) if !im.value().is_finite() => write!(f, "complex({re}, {im})"),
            Element::Complex(re, im) if im.value().is_sign_negative() => write!(f, "{re}{im}i"),
            Element::Complex(re, im) => write!(f, "{re}+{im}i"),
            Element::Integer(n) => write!(f, "{n}"),
            Element::Bool(b) => write!(f, "{b}"),
        }
    }
}

pub fn number_text(x: f64) -> String {
    Float::Double(x).to_string()
}

/// Such as `f64[2, 3]`, or just `f64` for a scalar.
pub fn type_name(dtype: DType, shape: &[usize]) -> String {
    if shape.is_empty() { dtype.to_string() } else { format!("{dtype}{shape:?}") }
}
