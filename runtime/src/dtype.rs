//! Element types.

use std::fmt;

use num_complex::Complex;

use crate::{Inputs, Writable};

/// The type of the elements of an array or a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// `f32`.
    F32,
    /// `f64`.
    F64,
    /// `Complex<f32>`, of 64 bits in all.
    C64,
    /// `Complex<f64>`, of 128 bits in all.
    C128,
    /// `i64`.
    I64,
    /// `bool`.
    Bool,
}

impl DType {
    /// Bytes per element.
    #[inline]
    pub fn size(self) -> usize {
        match self {
            DType::Bool => 1,
            DType::F32 => 4,
            DType::F64 | DType::C64 | DType::I64 => 8,
            DType::C128 => 16,
        }
    }

    /// Whether this is `f32` or `f64`.
    pub fn is_float(self) -> bool {
        matches!(self, DType::F32 | DType::F64)
    }

    /// Whether this is one of the complex types.
    pub fn is_complex(self) -> bool {
        matches!(self, DType::C64 | DType::C128)
    }

    /// The type of the real part, which for a type that is not complex is that type.
    pub fn real(self) -> DType {
        match self {
            DType::C64 => DType::F32,
            DType::C128 => DType::F64,
            other => other,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            DType::F32 => "f32",
            DType::F64 => "f64",
            DType::C64 => "complex<f32>",
            DType::C128 => "complex<f64>",
            DType::I64 => "i64",
            DType::Bool => "bool",
        })
    }
}

/// A Rust type that arrays can hold: `f32`, `f64`, `Complex` of either, `i64` or `bool`.
#[diagnostic::on_unimplemented(
    message = "arrays cannot hold `{Self}`",
    note = "the element types are `f32`, `f64`, `Complex<f32>`, `Complex<f64>`, `i64` and `bool`"
)]
pub trait Element:
    Copy + Default + PartialEq + fmt::Debug + fmt::Display + Send + Sync + Inputs + Writable + Sealed + 'static
{
    /// Its tag.
    const DTYPE: DType;
}

/// Keeps the set of element types closed. Each has no padding, is aligned to at most 8, and is valid as zeros.
pub trait Sealed {}

macro_rules! elements {
    ($($ty:ty => $dtype:ident),*) => {$(
        impl Sealed for $ty {}
        impl Element for $ty {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}
elements!(f32 => F32, f64 => F64, Complex<f32> => C64, Complex<f64> => C128, i64 => I64, bool => Bool);

/// Evaluates `$body` with `$E` as the Rust type of `$dtype`.
macro_rules! with_element {
    ($dtype:expr, $E:ident => $body:expr) => {
        with_element!($dtype, $E => $body; F32 f32, F64 f64, C64 num_complex::Complex<f32>,
            C128 num_complex::Complex<f64>, I64 i64, Bool bool)
    };
    ($dtype:expr, $E:ident => $body:expr; $($tag:ident $ty:ty),*) => {
        match $dtype {
            $($crate::DType::$tag => {
                type $E = $ty;
                $body
            })*
        }
    };
}
pub(crate) use with_element;
