//! Numbers that are known while tracing, for axes, counts, shapes and slice bounds.
//!
//! This arithmetic runs beside the traced operation and never replaces it, so a kernel does not depend on the
//! numbers. It follows only small real tensors: anything else is simply not known.

use gradlift::{Array, DType, Tensor};

use super::Value;
use crate::diagnostic::{Diagnostic, Result};
use crate::display::number_text;

/// The most elements that arithmetic follows.
const SMALL: usize = 256;

pub fn of(value: &Value) -> Option<Array> {
    let array = match value {
        Value::Traced(_, known) | Value::TracedNumber(_, known) => known.clone(),
        _ => value.as_array(),
    };
    array.filter(|array| !array.dtype().is_complex())
}

fn elements(value: &Value) -> Option<Vec<f64>> {
    of(value).filter(|array| array.len() <= SMALL).map(|array| array.to_vec())
}

/// `tensor`, known to have these elements if they fit its shape. They are rounded to its type.
fn with_elements(tensor: Tensor, elements: Option<Vec<f64>>) -> Value {
    let round = match tensor.dtype() {
        DType::F32 => |x: f64| f64::from(x as f32),
        DType::I64 => f64::floor,
        _ => |x| x,
    };
    let array = |elements: Vec<f64>| {
        Array::new(elements.into_iter().map(round).collect::<Vec<_>>(), &tensor.shape()[..]).ok()
    };
    Value::Traced(tensor, elements.and_then(array))
}

/// `result`, which applies `rule` to each element of `operand`.
pub fn map(result: Tensor, operand: &Value, rule: fn(f64) -> f64) -> Value {
    with_elements(result, elements(operand).map(|elements| elements.into_iter().map(rule).collect()))
}

/// `result`, which applies `rule` to pairs of elements. Of broadcasts, only that of one element is followed.
pub fn zip(result: Tensor, left: &Value, right: &Value, rule: fn(f64, f64) -> f64) -> Value {
    let size = result.size();
    let spread = |value| elements(value).filter(|elements| elements.len() == 1 || elements.len() == size);
    let pairs = spread(left).zip(spread(right));
    with_elements(
        result,
        pairs.map(|(a, b)| (0..size).map(|at| rule(a[at % a.len()], b[at % b.len()])).collect()),
    )
}

/// `result`, which reduces `operand` by `rule`. Only a reduction to one element is followed.
pub fn reduce(result: Tensor, operand: &Value, rule: fn(&[f64]) -> f64) -> Value {
    with_elements(result, elements(operand).map(|elements| vec![rule(&elements)]))
}

/// `result`, whose elements are those of `parts` one after another.
pub fn join(result: Tensor, parts: &[Value]) -> Value {
    let small = Some(parts).filter(|_| result.size() <= SMALL);
    let parts = small.and_then(|parts| parts.iter().map(elements).collect::<Option<Vec<_>>>());
    with_elements(result, parts.map(|parts| parts.concat()))
}

/// `result`, which takes from `operand` the positions that `along` gives for each leading axis and its extent.
pub fn pick(result: Tensor, operand: &Value, along: impl Fn(usize, usize) -> Option<Vec<usize>>) -> Value {
    let picked = of(operand).filter(|_| (1..=SMALL).contains(&result.size())).and_then(|array| {
        let mut offsets = vec![0];
        for (axis, &extent) in array.shape().iter().enumerate() {
            let positions = along(axis, extent)?;
            offsets = offsets
                .iter()
                .flat_map(|offset| positions.iter().map(move |at| offset * extent + at))
                .collect();
        }
        let take = |all: &[f64]| offsets.iter().map(|&offset| all[offset]).collect();
        array.as_slice::<f64>().ok().map(take).or_else(|| elements(operand).map(|all| take(&all)))
    });
    with_elements(result, picked)
}

/// The shape and the elements of a value that must be known and whole. `what` names its role.
pub fn whole_numbers(value: &Value, what: &str) -> Result<(Vec<usize>, Vec<i64>)> {
    if let Some(parts) = value.as_tuple() {
        return Ok((
            vec![parts.len()],
            parts.iter().map(|part| whole_number(part, what)).collect::<Result<_>>()?,
        ));
    }
    let array = match of(value) {
        Some(array) if array.dtype() != DType::Bool => array,
        None if matches!(value, Value::Traced(..) | Value::TracedNumber(..)) => {
            return Err(Diagnostic::new(format!("{what} must be known while tracing")).help(
                "use literals, top-level variables, `shape(x)` or arithmetic on them; \
                 a result becomes known once a statement has bound it",
            ));
        }
        _ => return Err(Diagnostic::new(format!("{what} must be whole, not {}", value.describe()))),
    };
    let whole = |x: f64| match as_whole(x) {
        Some(whole) => Ok(whole),
        None if x.fract() == 0.0 => Err(Diagnostic::new(format!("{what} is too large: {}", number_text(x)))),
        None => Err(Diagnostic::new(format!("{what} must be a whole number, not {}", number_text(x)))),
    };
    Ok((array.shape().to_vec(), array.to_vec().into_iter().map(whole).collect::<Result<_>>()?))
}

pub fn whole_number(value: &Value, what: &str) -> Result<i64> {
    match whole_numbers(value, what)? {
        (shape, numbers) if shape.is_empty() => Ok(numbers[0]),
        _ => Err(Diagnostic::new(format!("{what} must be one number, not {}", value.describe()))),
    }
}

/// `x` as an integer, if it is exactly one.
pub fn as_whole(x: f64) -> Option<i64> {
    (x.fract() == 0.0 && (i64::MIN as f64..i64::MAX as f64).contains(&x)).then_some(x as i64)
}
