//! What an expression evaluates to.

use std::collections::HashMap;
use std::rc::Rc;

use gradlift::stats::Draws;
use gradlift::{Array, DType, Tensor};

use super::Report;
use crate::builtins::{Builtin, Transform};
use crate::diagnostic::{Diagnostic, Result};
use crate::display::type_name;
use crate::syntax::ast::{Lambda, Name, Number};
use crate::syntax::{MAX_DEPTH, with_stack};

/// Sharing lets a short program double a tuple again and again, and every walk over it would never end.
const MAX_LEAVES: usize = 1 << 20;

#[derive(Clone)]
pub enum Value {
    /// A number that takes the type of the tensor it meets.
    Number(Number, Option<Input>),
    Data(Data),
    /// A tensor of the open trace, with its elements as `f64` if they are known. No variable holds one.
    Traced(Tensor, Option<Array>),
    /// Likewise a function of plain numbers, which is a plain number too. Its tensor is an `f64` or its complex.
    TracedNumber(Tensor, Option<Array>),
    Text(Rc<str>),
    Tuple(Rc<Parts>),
    Function(Rc<Function>),
    Report(Rc<Report>),
}

/// Marks numbers that enter a kernel at run time instead of being folded into it. Its address is their
/// identity, so that two reads of a variable are one input.
pub type Input = Rc<Option<Name>>;

#[derive(Clone)]
pub struct Data {
    pub array: Array,
    pub input: Option<Input>,
    /// Whether this came from `shape`, whose elements are plain numbers.
    pub is_shape: bool,
    /// The same elements as `i64`, if they were written out with more digits than `array` holds.
    pub exact: Option<Rc<Array>>,
}

impl Data {
    pub fn new(array: Array, input: Option<Input>) -> Data {
        Data { array, input, is_shape: false, exact: None }
    }
}

/// The values inside a tuple or a function.
pub struct Parts {
    pub values: Vec<Value>,
    depth: usize,
    leaves: usize,
    traced: bool,
}

pub struct Function {
    pub callable: Callable,
    /// A closure's captures, in their order, or the functions that a transform was given.
    pub held: Parts,
}

#[derive(Clone)]
pub enum Callable {
    Builtin(&'static Builtin),
    Closure(Rc<Lambda>),
    Transformed(Transform),
}

impl Parts {
    /// Bounding the depth here bounds every recursion over values, dropping included.
    fn new(values: Vec<Value>, what: &str) -> Result<Parts> {
        let depth = 1 + values.iter().filter_map(Value::parts).map(|parts| parts.depth).max().unwrap_or(0);
        // Values also nest where the text does not: a built-in inside 256 transforms, say.
        if depth > 2 * MAX_DEPTH {
            return Err(Diagnostic::too_deep(what));
        }
        let leaves = |value: &Value| if let Value::Tuple(parts) = value { parts.leaves.max(1) } else { 1 };
        Ok(Parts {
            depth,
            leaves: values.iter().map(leaves).sum(),
            traced: values.iter().any(Value::is_traced),
            values,
        })
    }
}

impl Value {
    pub fn tuple(values: Vec<Value>) -> Result<Value> {
        let parts = Parts::new(values, "tuples")?;
        if parts.leaves > MAX_LEAVES {
            return Err(Diagnostic::new(format!("a tuple cannot hold more than {MAX_LEAVES} values")));
        }
        Ok(Value::Tuple(Rc::new(parts)))
    }

    pub fn function(callable: Callable, held: Vec<Value>) -> Result<Value> {
        Ok(Value::Function(Rc::new(Function { callable, held: Parts::new(held, "functions")? })))
    }

    /// Data that is folded into a kernel.
    pub fn constant(array: impl Into<Array>) -> Value {
        Value::Data(Data::new(array.into(), None))
    }

    /// Data that enters a kernel at run time.
    pub fn input(array: impl Into<Array>, name: Option<Name>) -> Value {
        Value::Data(Data::new(array.into(), Some(Rc::new(name))))
    }

    fn parts(&self) -> Option<&Parts> {
        match self {
            Value::Tuple(parts) => Some(parts),
            Value::Function(function) => Some(&function.held),
            _ => None,
        }
    }

    pub fn as_tuple(&self) -> Option<&[Value]> {
        if let Value::Tuple(parts) = self { Some(&parts.values) } else { None }
    }

    /// The array of a number or of data.
    pub fn as_array(&self) -> Option<Array> {
        match self {
            Value::Number(Number::Real(value), _) => Some(Array::from(*value)),
            Value::Number(Number::Complex(value), _) => Some(Array::from(*value)),
            Value::Number(Number::Whole(value), _) => Some(Array::from(*value as f64)),
            Value::Data(data) => Some(data.array.clone()),
            _ => None,
        }
    }

    pub fn as_draws(&self) -> Option<&Draws> {
        let Value::Report(report) = self else { return None };
        if let Report::Draws(draws) = &**report { Some(draws) } else { None }
    }

    pub fn as_input(&self) -> Option<&Input> {
        match self {
            Value::Number(_, input) | Value::Data(Data { input, .. }) => input.as_ref(),
            _ => None,
        }
    }

    /// The element type, which a plain number does not have yet.
    pub fn dtype(&self) -> Option<DType> {
        match self {
            Value::Data(data) => Some(data.array.dtype()),
            Value::Traced(tensor, _) => Some(tensor.dtype()),
            _ => None,
        }
    }

    /// The name that a function was defined under.
    pub fn function_name(&self) -> Option<&str> {
        let Value::Function(function) = self else { return None };
        match &function.callable {
            Callable::Builtin(builtin) => Some(builtin.name()),
            Callable::Closure(lambda) => lambda.name.as_deref(),
            Callable::Transformed(_) => None,
        }
    }

    pub fn is_numeric(&self) -> bool {
        self.is_plain() || matches!(self, Value::Data(_) | Value::Traced(..))
    }

    /// Whether this is a number that takes the type of the tensor it meets.
    pub fn is_plain(&self) -> bool {
        matches!(self, Value::Number(..) | Value::TracedNumber(..))
    }

    /// This result of plain numbers as one itself, unless it is a truth value.
    pub fn into_plain(self) -> Value {
        match self {
            Value::Traced(tensor, known) if tensor.dtype().real() == DType::F64 => {
                Value::TracedNumber(tensor, known)
            }
            Value::Data(data) => match (data.array.as_slice(), data.array.as_slice()) {
                (Ok(&[real]), _) => Value::Number(Number::Real(real), data.input),
                (_, Ok(&[complex])) => Value::Number(Number::Complex(complex), data.input),
                _ => Value::Data(data),
            },
            other => other,
        }
    }

    /// Whether this holds, at any depth, a tensor of the open trace.
    pub fn is_traced(&self) -> bool {
        matches!(self, Value::Traced(..) | Value::TracedNumber(..))
            || self.parts().is_some_and(|parts| parts.traced)
    }

    /// Its type, for a message or a listing.
    pub fn describe(&self) -> String {
        match self {
            Value::Number(..) | Value::TracedNumber(..) => "a number".into(),
            Value::Data(data) => type_name(data.array.dtype(), data.array.shape()),
            Value::Traced(tensor, _) => type_name(tensor.dtype(), &tensor.shape()),
            Value::Text(_) => "text".into(),
            Value::Tuple(parts) => format!("a tuple of {}", parts.values.len()),
            Value::Function(_) => "a function".into(),
            Value::Report(report) => report.describe().into(),
        }
    }

    /// This value with its numbers made run-time inputs. A `name` makes them new ones.
    pub fn into_input(self, name: Option<&str>) -> Result<Value> {
        let mark = |input: Option<Input>| match input {
            Some(input) if name.is_none() => Some(input),
            _ => Some(Rc::new(name.map(Name::from))),
        };
        Ok(match self {
            Value::Number(number, input) => Value::Number(number, mark(input)),
            Value::Data(data) => Value::Data(Data { input: mark(data.input), ..data }),
            Value::Tuple(parts) => {
                let part = |(at, value): (usize, &Value)| {
                    value.clone().into_input(name.map(|name| format!("{name}[{at}]")).as_deref())
                };
                Value::tuple(with_stack(|| {
                    parts.values.iter().enumerate().map(part).collect::<Result<_>>()
                })?)?
            }
            other => other,
        })
    }

    /// Replaces every traced tensor, inside closures too. What is shared is visited once, through `done`.
    pub fn replace_traced(
        &self,
        done: &mut HashMap<*const Parts, Value>,
        replace: &mut impl FnMut(Tensor) -> Value,
    ) -> Result<Value> {
        let parts = match (self, self.parts()) {
            (Value::Traced(tensor, _), _) => return Ok(replace(*tensor)),
            (Value::TracedNumber(tensor, _), _) => return Ok(replace(*tensor).into_plain()),
            (_, Some(parts)) if parts.traced => parts,
            _ => return Ok(self.clone()),
        };
        if let Some(value) = done.get(&std::ptr::from_ref(parts)) {
            return Ok(value.clone());
        }
        let values = with_stack(|| {
            parts.values.iter().map(|value| value.replace_traced(done, replace)).collect::<Result<_>>()
        })?;
        let value = match self {
            Value::Function(function) => Value::function(function.callable.clone(), values)?,
            _ => Value::tuple(values)?,
        };
        done.insert(parts, value.clone());
        Ok(value)
    }
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Value {
        Value::Traced(tensor, None)
    }
}
