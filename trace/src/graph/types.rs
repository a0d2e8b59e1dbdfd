//! Element types, shapes and scalar values.

use smallvec::SmallVec;

/// The element type of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Elem {
    /// IEEE single precision.
    F32,
    /// IEEE double precision.
    F64,
    /// A wrapping 64-bit integer.
    I64,
    /// One byte, 0 or 1.
    Bool,
}

impl Elem {
    /// Bytes per element.
    pub fn size(self) -> usize {
        match self {
            Elem::F32 => 4,
            Elem::F64 | Elem::I64 => 8,
            Elem::Bool => 1,
        }
    }

    /// Whether this is `f32` or `f64`.
    pub fn is_float(self) -> bool {
        matches!(self, Elem::F32 | Elem::F64)
    }
}

/// The extent of each axis.
pub type Shape = SmallVec<[usize; 4]>;

/// The type of a node's value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// The type of each element.
    pub elem: Elem,
    /// The extent of each axis.
    pub shape: Shape,
}

impl Type {
    /// A tensor type.
    pub fn new(elem: Elem, shape: &[usize]) -> Type {
        Type { elem, shape: shape.into() }
    }

    /// The type of rank 0.
    pub fn scalar(elem: Elem) -> Type {
        Type::new(elem, &[])
    }

    /// The number of elements, saturating.
    pub fn count(&self) -> usize {
        self.shape.iter().fold(1, |count, &extent| count.saturating_mul(extent))
    }
}

/// One element, kept as its bits so that NaN equals itself and -0 differs from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    /// The bits of an `f32`.
    F32(u32),
    /// The bits of an `f64`.
    F64(u64),
    /// An integer.
    I64(i64),
    /// A truth value.
    Bool(bool),
}

impl Scalar {
    /// `value` cast to `elem` as Rust's `as` does; any value but zero is true.
    pub fn from_f64(elem: Elem, value: f64) -> Scalar {
        match elem {
            Elem::F32 => Scalar::F32((value as f32).to_bits()),
            Elem::F64 => Scalar::F64(value.to_bits()),
            Elem::I64 => Scalar::I64(value as i64),
            Elem::Bool => Scalar::Bool(value != 0.0),
        }
    }

    /// The element with these bits, which [`Scalar::bits`] gave.
    pub fn from_bits(elem: Elem, bits: u64) -> Scalar {
        match elem {
            Elem::F32 => Scalar::F32(bits as u32),
            Elem::F64 => Scalar::F64(bits),
            Elem::I64 => Scalar::I64(bits as i64),
            Elem::Bool => Scalar::Bool(bits != 0),
        }
    }

    /// The type of this element.
    pub fn elem(self) -> Elem {
        match self {
            Scalar::F32(_) => Elem::F32,
            Scalar::F64(_) => Elem::F64,
            Scalar::I64(_) => Elem::I64,
            Scalar::Bool(_) => Elem::Bool,
        }
    }

    /// The bits, extended with zeros.
    pub fn bits(self) -> u64 {
        match self {
            Scalar::F32(bits) => bits.into(),
            Scalar::F64(bits) => bits,
            Scalar::I64(value) => value as u64,
            Scalar::Bool(value) => value.into(),
        }
    }

    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Scalar::F32(bits) => f32::from_bits(bits).into(),
            Scalar::F64(bits) => f64::from_bits(bits),
            Scalar::I64(value) => value as f64,
            Scalar::Bool(value) => u8::from(value).into(),
        }
    }
}
