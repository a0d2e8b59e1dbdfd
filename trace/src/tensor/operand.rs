//! Tensors and plain numbers as operands, and how they are brought to one type and shape.

use gradlift_runtime::{DType, Element, Result};
use num_complex::Complex;

use super::Tensor;
use super::dims::{Widen, broadcast_shapes};
use crate::graph::{Builder, Elem, Id, Scalar, Shape};
use crate::record::{TensorType, Trace, Value, build, check_size, constant, refuse};

/// A [`Tensor`]; a plain number, which takes the type of the tensor that it meets; or a Rust array, which is a
/// [`constant`] vector of its own type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a `Tensor` nor a plain number",
    note = "pass data as an argument of the jitted function, or wrap it in `constant(..)`"
)]
pub trait Operand: Copy + IntoTerm {}

/// The tensor that an operand is, or none for a plain number, whose type is not settled yet.
#[track_caller]
pub fn as_tensor(operand: impl Operand) -> Option<Tensor> {
    if let Term::Tensor(tensor) = operand.term() { Some(tensor) } else { None }
}

/// Seals [`Operand`].
pub trait IntoTerm {
    /// Which kind of operand it is.
    fn term(self) -> Term;

    /// The same as a seed, of which only the bits matter.
    fn seed(self) -> Term
    where
        Self: Sized,
    {
        self.term()
    }
}

/// An operand of any kind.
#[derive(Clone, Copy)]
pub enum Term {
    Tensor(Tensor),
    Int(i64),
    Real(f64),
    Complex(Complex<f64>),
    Bool(bool),
}

macro_rules! operands {
    ($($ty:ty => $term:expr),*) => {$(
        impl Operand for $ty {}
        impl IntoTerm for $ty {
            fn term(self) -> Term {
                $term(self)
            }
        }
    )*};
}
operands! {
    Tensor => Term::Tensor,
    f64 => Term::Real,
    f32 => |x: f32| Term::Real(x.into()),
    i64 => Term::Int,
    i32 => |x: i32| Term::Int(x.widen()),
    isize => |x: isize| Term::Int(x.widen()),
    u32 => |x: u32| Term::Int(x.into()),
    Complex<f64> => Term::Complex,
    bool => Term::Bool
}

macro_rules! unsigned {
    ($($ty:ty),*) => {$(
        impl Operand for $ty {}
        impl IntoTerm for $ty {
            fn term(self) -> Term {
                i64::try_from(self).map_or(Term::Real(self as f64), Term::Int)
            }

            fn seed(self) -> Term {
                Term::Int(self as i64)
            }
        }
    )*};
}
unsigned!(u64, usize);

impl<E: Element, const N: usize> Operand for [E; N] {}
impl<E: Element, const N: usize> IntoTerm for [E; N] {
    #[track_caller]
    fn term(self) -> Term {
        Term::Tensor(constant(self))
    }
}

/// A [`constant`] of type `f64`.
impl From<f64> for Tensor {
    #[track_caller]
    fn from(value: f64) -> Tensor {
        constant(value)
    }
}

impl Term {
    pub(super) fn is_complex(self) -> bool {
        match self {
            Term::Tensor(tensor) => tensor.is_complex(),
            other => matches!(other, Term::Complex(_)),
        }
    }

    /// The value of a plain whole number.
    pub(super) fn whole(self) -> Option<i64> {
        match self {
            Term::Int(value) => Some(value),
            Term::Real(value) if value.fract() == 0.0 && value.abs() < 2f64.powi(63) => Some(value as i64),
            _ => None,
        }
    }

    /// The nodes of a plain number in every element of a tensor.
    fn fill(self, b: &mut Builder, elem: Elem, shape: &[usize]) -> Result<Value> {
        let mut float = |value| b.constant(Scalar::from_f64(elem, value), shape);
        Ok(match (self, elem) {
            (Term::Int(value), Elem::F32 | Elem::F64) => float(value as f64).into(),
            (Term::Real(value), Elem::F32 | Elem::F64) => float(value).into(),
            (Term::Complex(z), Elem::F32 | Elem::F64) => Value { re: float(z.re), im: Some(float(z.im)) },
            (Term::Bool(value), Elem::Bool) => b.constant(Scalar::Bool(value), shape).into(),
            (_, Elem::I64) if let Some(value) = self.whole() => b.constant(Scalar::I64(value), shape).into(),
            (Term::Real(value), Elem::I64) => {
                refuse!(Type, "the number {value} is not an i64: cast the tensor that it meets to f64")
            }
            (Term::Bool(_), _) => refuse!(Type, "a truth value cannot meet numbers: compare them first"),
            (_, Elem::Bool) => refuse!(Type, "a number cannot meet bool: cast the tensor to f64 or i64"),
            _ => refuse!(Type, "a complex number cannot meet i64: cast the tensor to f64"),
        })
    }
}

/// The error for operands of `name` that differ in more than being complex.
pub(super) fn check_same_precision(name: &str, a: &TensorType, b: &TensorType) -> Result<()> {
    if a.dtype.real() == b.dtype.real() {
        return Ok(());
    }
    let width = |dtype: &DType| (dtype.is_float(), dtype.size());
    let wider = std::cmp::max_by_key(a.dtype.real(), b.dtype.real(), width);
    let other = if wider == a.dtype.real() { b } else { a };
    let target = if other.dtype.is_complex() { DType::C128 } else { wider };
    refuse!(Type, "cannot {name} {a} and {b}: cast the {} to {target}", other.dtype);
}

impl Trace {
    /// The operands of `name` with one precision and one shape, which `shape` broadcasts to as well. Each stays
    /// real or complex.
    pub(super) fn align<const N: usize>(
        &mut self,
        name: &str,
        terms: [Term; N],
        mut shape: Shape,
    ) -> Result<[Value; N]> {
        let mut values = [Value::from(Id::new(0)); N];
        let mut first: Option<Value> = None;
        for (value, term) in values.iter_mut().zip(terms) {
            let Term::Tensor(tensor) = term else { continue };
            *value = self.value(tensor)?;
            let b = &*self.builder();
            let first = *first.get_or_insert(*value);
            let ty = |value| TensorType::of(b, value);
            if b.elem(first.re) != b.elem(value.re) {
                check_same_precision(name, &ty(first), &ty(*value))?;
            }
            if b.shape(value.re) != &shape[..] {
                let Some(common) = broadcast_shapes(&shape, b.shape(value.re)) else {
                    let so_far = TensorType { shape, ..ty(first) };
                    refuse!(Shape, "cannot {name} {so_far} and {}: the shapes do not broadcast", ty(*value));
                };
                check_size(&common, 1)?;
                shape = common;
            }
        }
        let b = self.builder();
        let alone = if let Some(Term::Bool(_)) = terms.first() { Elem::Bool } else { Elem::F64 };
        let elem = first.map_or(alone, |first| b.elem(first.re));
        for (value, term) in values.iter_mut().zip(terms) {
            *value = match term {
                Term::Tensor(_) if b.shape(value.re) == &shape[..] => *value,
                Term::Tensor(_) => value.map(|part| b.broadcast(part, &shape)),
                number => number.fill(b, elem, &shape)?,
            };
        }
        Ok(values)
    }

    /// The imaginary part of a value, which is zeros for a real one.
    pub(super) fn imaginary(&mut self, value: Value) -> Id {
        value.im.unwrap_or_else(|| self.builder().fill_like(value.re, 0.0))
    }
}

/// [`Trace::align`] for an operation that is composed of others.
#[track_caller]
pub(super) fn aligned<const N: usize>(name: &str, terms: [Term; N]) -> Result<[Tensor; N]> {
    build(|trace| Ok(trace.align(name, terms, Shape::new())?.map(|value| trace.tensor(value))))
}

/// The element types that an operation takes.
#[derive(Clone, Copy)]
pub(super) enum Domain {
    Floats,
    FloatsOrComplex,
    RealNumbers,
    Numbers,
    NotComplex,
    IntegersOrBools,
    Bools,
}

impl Domain {
    /// Checks an operand of `name`.
    pub fn check(self, name: &str, ty: &TensorType) -> Result<()> {
        let (dtype, complex) = (ty.dtype, ty.dtype.is_complex());
        let (fits, wanted) = match self {
            Domain::Floats => (dtype.is_float(), "real floats"),
            Domain::FloatsOrComplex => (ty.is_inexact(), "floats"),
            Domain::RealNumbers => (!complex && dtype != DType::Bool, "real numbers"),
            Domain::Numbers => (dtype != DType::Bool, "numbers"),
            Domain::NotComplex => (!complex, "real values"),
            Domain::IntegersOrBools => (!ty.is_inexact(), "bool or i64"),
            Domain::Bools => (dtype == DType::Bool, "bool"),
        };
        if fits {
            return Ok(());
        }
        let advice = match self {
            Domain::IntegersOrBools | Domain::Bools => "compare it first, or cast it",
            _ if complex => "take its real part, imaginary part or abs",
            _ => "cast it to f64 or f32",
        };
        refuse!(Type, "{name} takes {wanted}, not {ty}: {advice}");
    }
}

impl Tensor {
    /// The type of an operand of `name`.
    pub(super) fn checked(self, name: &str, domain: Domain) -> Result<TensorType> {
        let ty = self.ty()?;
        domain.check(name, &ty)?;
        Ok(ty)
    }
}
