//! Subscripts, of tensors and of tuples.

use gradlift::{Array, DType, Index};

use super::{Data, Evaluator, Scope, Value, known};
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::Span;
use crate::syntax::ast::{Expr, Number, Subscript};

/// An evaluated subscript.
enum Pick {
    At(Value),
    Slice { start: Option<i64>, stop: Option<i64>, step: i64 },
}

impl Pick {
    /// The positions that this takes along an axis, if they are known and valid.
    fn positions(&self, extent: usize) -> Option<Vec<usize>> {
        let extent = i64::try_from(extent).ok()?;
        let from_end = |at: i64| if at < 0 { at + extent } else { at };
        match *self {
            Pick::At(ref index) => {
                let index = known::of(index).filter(|index| index.shape().is_empty())?;
                let at = from_end(known::as_whole(index.item().ok()?)?);
                (0..extent).contains(&at).then(|| vec![at as usize])
            }
            Pick::Slice { start, stop, step } => {
                let (first, last) = if step > 0 { (0, extent) } else { (extent - 1, -1) };
                let bound = |given: Option<i64>, end| {
                    given.map_or(end, |at| from_end(at).clamp(first.min(last), first.max(last)))
                };
                let (start, stop) = (bound(start, first), bound(stop, last));
                let walk = std::iter::successors(Some(start), |at| at.checked_add(step));
                Some(
                    walk.take_while(|at| (stop - at).signum() == step.signum())
                        .map(|at| at as usize)
                        .collect(),
                )
            }
        }
    }
}

impl Evaluator<'_> {
    pub(super) fn index(
        &self,
        value: &Value,
        subscripts: &[Subscript],
        scope: &Scope,
        span: &Span,
    ) -> Result<Value> {
        let picks =
            subscripts.iter().map(|subscript| self.pick(subscript, scope)).collect::<Result<Vec<_>>>()?;
        if let Some(parts) = value.as_tuple() {
            return index_tuple(parts, &picks);
        }
        if let (Value::Report(report), [Pick::At(Value::Text(name))]) = (value, &picks[..]) {
            return Ok(Value::input(report.get(name)?, None));
        }
        if let (Value::Data(data), [pick @ Pick::At(index)]) = (value, &picks[..])
            && !index.is_traced()
            && let Some(number) = plain_element(data, pick)
        {
            let element = Value::Number(number, None);
            return if data.input.is_some() { element.into_input(None) } else { Ok(element) };
        }
        self.at(span, || {
            let tensor = self.tensor(value)?;
            let shape = tensor.shape();
            let index = |(axis, pick): (usize, &Pick)| match *pick {
                Pick::At(ref index) => self.to_index(index, shape.get(axis).copied()),
                Pick::Slice { start, stop, step } => Ok(Index::slice(start, stop, step)),
            };
            let result = tensor.at(picks.iter().enumerate().map(index).collect::<Result<Vec<_>>>()?);
            self.check()?;
            let whole_axis = Pick::Slice { start: None, stop: None, step: 1 };
            Ok(known::pick(result, value, |axis, extent| {
                picks.get(axis).unwrap_or(&whole_axis).positions(extent)
            }))
        })
    }

    /// An index along an axis of this extent. A literal is fixed in the kernel; any other index is read when it
    /// runs, even if it is known. So is a literal that is out of range, which is no error where it never runs.
    pub fn to_index(&self, value: &Value, extent: Option<usize>) -> Result<Index> {
        let is_number = |array: Array| array.shape().is_empty() && array.dtype() == DType::F64;
        if value.as_input().is_some() || !value.as_array().is_some_and(is_number) {
            return Ok(Index::from(self.tensor(value)?));
        }
        let literal = known::whole_number(value, "an index")?;
        match extent.and_then(|extent| Pick::At(value.clone()).positions(extent)) {
            Some(_) => Ok(Index::from(literal)),
            None => Ok(Index::from(self.tensor(&Value::input(literal, None))?)),
        }
    }

    fn pick(&self, subscript: &Subscript, scope: &Scope) -> Result<Pick> {
        let bound = |bound: &Option<Expr>| {
            let whole = |expr: &Expr| {
                known::whole_number(&self.evaluate(expr, scope)?, "a slice bound")
                    .map_err(|error| error.at(&expr.span))
            };
            bound.as_ref().map(whole).transpose()
        };
        match subscript {
            Subscript::At(index) => Ok(Pick::At(self.evaluate(index, scope)?)),
            Subscript::Slice(bounds) => match (bound(&bounds[0])?, bound(&bounds[1])?, bound(&bounds[2])?) {
                (.., Some(0)) => Err(Diagnostic::new("the step of a slice cannot be zero")),
                (start, stop, step) => Ok(Pick::Slice { start, stop, step: step.unwrap_or(1) }),
            },
        }
    }
}

/// An element of a shape, or of a list of long whole numbers.
fn plain_element(data: &Data, pick: &Pick) -> Option<Number> {
    let &[len] = data.array.shape() else { return None };
    let at = pick.positions(len)?[0];
    match &data.exact {
        Some(exact) => Some(Number::whole(exact.as_slice::<i64>().ok()?[at].into())),
        None => data.is_shape.then(|| Number::Real(data.array.to_vec()[at])),
    }
}

fn index_tuple(parts: &[Value], picks: &[Pick]) -> Result<Value> {
    let [pick] = picks else { return Err(Diagnostic::new("a tuple takes one index")) };
    let mut taken = pick.positions(parts.len()).unwrap_or_default().into_iter().map(|at| parts[at].clone());
    let Pick::At(index) = pick else { return Value::tuple(taken.collect()) };
    let index = known::whole_number(index, "the index of a tuple")?;
    taken.next().ok_or_else(|| {
        Diagnostic::new(format!("index {index} is out of range for a tuple of {}", parts.len()))
    })
}
