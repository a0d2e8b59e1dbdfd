//! The arguments of a distribution's functions: checked, and brought to one type.
//!
//! They are not broadcast, so that each term of a formula is computed on the smallest shape that it depends on.

use gradlift_runtime::{DType, Error, ErrorKind, Result};
use gradlift_trace::record::{at_caller, fail, failure};
use gradlift_trace::tensor::{Operand, Tensor, as_tensor, full};

/// An operand, and what a function takes it for.
#[derive(Clone, Copy)]
pub struct Argument {
    tensor: Tensor,
    is_plain: bool,
    is_count: bool,
    /// How many of its last axes make one value. The axes before them are a batch.
    axes: usize,
}

impl Argument {
    /// The type that it was given in.
    pub fn dtype(self) -> DType {
        self.tensor.dtype()
    }
}

/// Real numbers.
#[track_caller]
pub fn real(operand: impl Operand) -> Argument {
    let given = as_tensor(operand);
    let tensor = if let Some(tensor) = given { tensor } else { full((), operand) };
    Argument { tensor, is_plain: given.is_none(), is_count: false, axes: 0 }
}

/// Counts, which may be `i64` or `bool` too, and have no derivative.
#[track_caller]
pub fn count(operand: impl Operand) -> Argument {
    Argument { is_count: true, ..real(operand) }
}

/// Vectors along the last axis.
#[track_caller]
pub fn vector(operand: impl Operand) -> Argument {
    Argument { axes: 1, ..real(operand) }
}

/// Vectors along the last axis, or one number for all their elements.
#[track_caller]
pub fn vector_or_number(operand: impl Operand) -> Argument {
    let argument = vector(operand);
    let tensor = argument.tensor;
    Argument { tensor: if tensor.rank() == 0 { tensor.unsqueeze(0) } else { tensor }, ..argument }
}

/// Matrices in the last two axes.
#[track_caller]
pub fn matrix(operand: impl Operand) -> Argument {
    Argument { axes: 2, ..real(operand) }
}

/// The type in which a formula is computed. Its result has the precision of the arguments either way.
#[derive(Clone, Copy)]
pub enum Precision {
    Given,
    /// `f64`, for a formula whose terms cancel.
    Double,
}

/// `formula` of the arguments of the function `name`, with the caller's line as its position.
#[track_caller]
pub fn evaluate<const N: usize>(
    name: &str,
    precision: Precision,
    arguments: [Argument; N],
    formula: impl FnOnce([Tensor; N]) -> Tensor,
) -> Tensor {
    try_evaluate(name, precision, arguments, |tensors| Ok(formula(tensors)))
}

/// [`evaluate`] for a formula that may refuse its arguments.
#[track_caller]
pub fn try_evaluate<const N: usize>(
    name: &str,
    precision: Precision,
    arguments: [Argument; N],
    formula: impl FnOnce([Tensor; N]) -> Result<Tensor>,
) -> Tensor {
    reported(|| {
        let dtype = common_type(name, &arguments)?;
        check_shapes(name, &arguments)?;
        let working = match precision {
            Precision::Given => dtype,
            Precision::Double => DType::F64,
        };
        let converted = |Argument { tensor, is_count, .. }| match is_count {
            true => tensor.stop_gradient().cast(working),
            false => tensor.cast(dtype).cast(working),
        };
        Ok(formula(arguments.map(converted))?.cast(dtype))
    })
}

/// The result of `f` at the caller's line. Its error fails the trace, and it does not run in one that has failed.
#[track_caller]
pub fn reported(f: impl FnOnce() -> Result<Tensor>) -> Tensor {
    at_caller(|| {
        let result = if failure().is_none() { f().map_err(fail).ok() } else { None };
        result.unwrap_or_else(|| full((), f64::NAN))
    })
}

/// A tensor's type as messages show it.
pub fn described(tensor: Tensor) -> String {
    let (dtype, shape) = (tensor.dtype(), tensor.shape());
    if shape.is_empty() { dtype.to_string() } else { format!("{dtype}{shape:?}") }
}

/// The shape that both broadcast to, if there is one.
pub fn broadcast(a: &[usize], b: &[usize]) -> Option<Vec<usize>> {
    let extent = |shape: &[usize], back| shape.len().checked_sub(back).map_or(1, |axis| shape[axis]);
    let common = |back| match (extent(a, back), extent(b, back)) {
        (1, other) | (other, 1) => Some(other),
        (ours, theirs) => (ours == theirs).then_some(ours),
    };
    (1..=a.len().max(b.len())).rev().map(common).collect()
}

/// The type of the tensors of floats, or `f64` if there are none.
fn common_type(name: &str, arguments: &[Argument]) -> Result<DType> {
    let refusal = |message| Err(Error::new(ErrorKind::Type, message));
    let mut first: Option<Tensor> = None;
    for &Argument { tensor, is_plain, is_count, .. } in arguments {
        let dtype = tensor.dtype();
        if dtype.is_complex() || !(dtype.is_float() || is_count) {
            let advice = match dtype.is_complex() {
                true => "take its real part, imaginary part or abs",
                false => "cast it to f64 or f32",
            };
            return refusal(format!("{name} takes real floats, not {}: {advice}", described(tensor)));
        }
        if dtype.is_float() && !is_plain && first.get_or_insert(tensor).dtype() != dtype {
            let (first, other) = (described(first.unwrap_or(tensor)), described(tensor));
            return refusal(format!("{name} cannot combine {first} and {other}: cast the f32 to f64"));
        }
    }
    Ok(first.map_or(DType::F64, Tensor::dtype))
}

fn check_shapes(name: &str, arguments: &[Argument]) -> Result<()> {
    let refusal = |message| Err(Error::new(ErrorKind::Shape, message));
    let batch =
        |argument: &Argument| argument.tensor.shape()[..argument.tensor.rank() - argument.axes].to_vec();
    for (at, argument) in arguments.iter().enumerate() {
        let own = described(argument.tensor);
        if argument.tensor.rank() < argument.axes {
            let wanted = if argument.axes == 1 { "a vector" } else { "a matrix" };
            return refusal(format!("{name} takes {wanted} or a batch of them, not {own}"));
        }
        if let Some(other) =
            arguments[..at].iter().find(|other| broadcast(&batch(other), &batch(argument)).is_none())
        {
            let what = if other.axes + argument.axes == 0 { "shapes" } else { "batch axes" };
            let other = described(other.tensor);
            return refusal(format!("{name} cannot combine {other} and {own}: the {what} do not broadcast"));
        }
    }
    Ok(())
}
