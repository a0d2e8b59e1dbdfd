//! Whole numbers that were written with more digits than an `f64` holds, such as seeds.
//!
//! They stay exact until they must become floats, and that gets a warning if it changes them.

use std::cmp::Ordering;

use gradlift::Array;

use super::{Data, Evaluator, Value, known};
use crate::diagnostic::Diagnostic;
use crate::display::number_text;
use crate::syntax::ast::{Number, Operator};

fn exactly(number: Number) -> Option<i128> {
    match number {
        Number::Whole(whole) => Some(whole),
        Number::Real(x) => known::as_whole(x).map(i128::from),
        Number::Complex(_) => None,
    }
}

/// Both numbers, if both are whole and one is long.
fn pair(left: Number, right: Number) -> Option<(i128, i128)> {
    let is_long = |number| matches!(number, Number::Whole(_));
    exactly(left).zip(exactly(right)).filter(|_| is_long(left) || is_long(right))
}

/// The result of an operator on such a number and another whole one, if it is whole too.
pub fn arithmetic(operator: Operator, left: Number, right: Number) -> Option<Number> {
    let (a, b) = pair(left, right)?;
    Some(Number::whole(match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a.checked_mul(b)?,
        Operator::Divide if a.checked_rem(b)? == 0 => a / b,
        Operator::Remainder => (a.checked_rem(b)? + b) % b,
        Operator::Power => a.checked_pow(b.try_into().ok()?)?,
        _ => return None,
    }))
}

/// Likewise for a comparison.
pub fn comparison(operator: Operator, left: Number, right: Number) -> Option<bool> {
    let holds = match operator {
        Operator::Less => Ordering::is_lt,
        Operator::LessEqual => Ordering::is_le,
        Operator::Greater => Ordering::is_gt,
        Operator::GreaterEqual => Ordering::is_ge,
        Operator::Equal => Ordering::is_eq,
        Operator::NotEqual => Ordering::is_ne,
        _ => return None,
    };
    pair(left, right).map(|(a, b)| holds(a.cmp(&b)))
}

/// The elements of `items` as `i64`, if one of them is such a number and all are whole.
pub fn stacked(items: &[Value], shape: &[usize]) -> Option<Array> {
    items.iter().find_map(Value::as_integers)?;
    let mut elements = Vec::new();
    for item in items {
        match item {
            Value::Number(number, _) => elements.push(i64::try_from(exactly(*number)?).ok()?),
            Value::Data(Data { exact: Some(exact), .. }) => elements.extend(exact.as_slice::<i64>().ok()?),
            _ => elements.extend(item.as_array()?.iter().map(known::as_whole).collect::<Option<Vec<_>>>()?),
        }
    }
    Array::new(elements, shape).ok()
}

impl Value {
    /// Such a number, or a list that has one, cast to `i64` without passing through `f64`.
    pub fn as_integers(&self) -> Option<Value> {
        let (array, input) = match self {
            Value::Number(Number::Whole(whole), input) => {
                (Array::from(i64::try_from(*whole).unwrap_or(i64::MAX)), input)
            }
            Value::Data(Data { exact, input, .. }) => (exact.as_deref()?.clone(), input),
            _ => return None,
        };
        Some(Value::Data(Data::new(array, input.clone())))
    }
}

impl Evaluator<'_> {
    /// Warns if `value` is or has such a number, and `f64` changes it.
    pub(super) fn note_rounding(&self, value: &Value) {
        let changes = |&whole: &i128| whole as f64 as i128 != whole;
        let changed = match value {
            Value::Number(Number::Whole(whole), _) => Some(*whole).filter(changes),
            Value::Data(Data { exact: Some(exact), .. }) => {
                exact.as_slice::<i64>().unwrap_or_default().iter().map(|&whole| whole.into()).find(changes)
            }
            _ => None,
        };
        if let Some(whole) = changed {
            self.warn_of_rounding(
                Diagnostic::new(format!("{whole} is rounded to the float {}", number_text(whole as f64)))
                    .help("`i64(..)` keeps it exact; with a decimal point it is a float from the start"),
            );
        }
    }

    /// Reports the first such warning of a statement, which may be traced several times.
    pub fn warn_of_rounding(&self, warning: Diagnostic) {
        if !self.machine.has_warned.replace(true) {
            self.machine.console.report("warning", &warning);
        }
    }
}
