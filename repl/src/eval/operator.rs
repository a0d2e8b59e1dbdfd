//! Operators, on plain numbers and on tensors.

use std::rc::Rc;

use gradlift::DType;

use super::{Evaluator, Value, known, whole};
use crate::diagnostic::Result;
use crate::syntax::Span;
use crate::syntax::ast::{Number, Operator};

impl Evaluator<'_> {
    pub(super) fn negate(&self, operand: &Value, span: &Span) -> Result<Value> {
        match operand {
            Value::Number(Number::Real(x), _) => Ok(derived(Number::Real(-x), &[operand])),
            Value::Number(Number::Complex(z), _) => Ok(derived(Number::Complex(-z), &[operand])),
            Value::Number(Number::Whole(n), _) => Ok(derived(Number::whole(-n), &[operand])),
            _ => {
                let result = self.at(span, || Ok(known::map(-self.tensor(operand)?, operand, |x| -x)))?;
                Ok(if operand.is_plain() { result.into_plain() } else { result })
            }
        }
    }

    pub(super) fn not(&self, operand: &Value, span: &Span) -> Result<Value> {
        self.at(span, || Ok((!self.tensor(operand)?).into()))
    }

    pub(super) fn operate(
        &self,
        operator: Operator,
        left: &Value,
        right: &Value,
        span: &Span,
    ) -> Result<Value> {
        if let (&Value::Number(a, _), &Value::Number(b, _)) = (left, right) {
            if let Some(number) = whole::arithmetic(operator, a, b) {
                return Ok(derived(number, &[left, right]));
            }
            if let Some(holds) = whole::comparison(operator, a, b) {
                return Ok(Value::input(holds, None));
            }
        }
        if let (Value::Number(a, _), Value::Number(b, _)) = (left, right)
            && let Some(number) = arithmetic(operator, a.rounded(), b.rounded())
        {
            [left, right].into_iter().for_each(|operand| self.note_rounding(operand));
            if self.machine.explains_nan && matches!(number, Number::Real(x) if !x.is_finite()) {
                // The library can only explain what it computes itself.
                let left = self.tensor(&left.clone().into_input(None)?)?;
                return self.operate(operator, &left.into(), right, span);
            }
            return Ok(derived(number, &[left, right]));
        }
        self.at(span, || {
            let result = match (operator, whole_exponent(left, right)) {
                (Operator::Power, Some(exponent)) => self.tensor(left)?.powi(exponent),
                _ => {
                    let [a, b] = self.meet([left, right])?;
                    match operator {
                        Operator::Or => a | b,
                        Operator::And => a & b,
                        Operator::Less => a.lt(b),
                        Operator::LessEqual => a.le(b),
                        Operator::Greater => a.gt(b),
                        Operator::GreaterEqual => a.ge(b),
                        Operator::Equal => a.eq(b),
                        Operator::NotEqual => a.ne(b),
                        Operator::Add => a + b,
                        Operator::Subtract => a - b,
                        Operator::Multiply => a * b,
                        Operator::Divide => a / b,
                        Operator::Remainder => a % b,
                        Operator::Matmul => a.matmul(b),
                        Operator::Power => a.pow(b),
                    }
                }
            };
            self.check()?;
            let result =
                real_rule(operator).map_or(result.into(), |rule| known::zip(result, left, right, rule));
            Ok(if left.is_plain() && right.is_plain() { result.into_plain() } else { result })
        })
    }
}

/// The exponent, if the power is to be multiplications: for a literal, and for integers, which have no other way.
fn whole_exponent(base: &Value, exponent: &Value) -> Option<i64> {
    match exponent {
        Value::Number(Number::Real(x), input) if input.is_none() || base.dtype() == Some(DType::I64) => {
            known::as_whole(*x).filter(|n| i32::try_from(*n).is_ok())
        }
        _ => None,
    }
}

/// A number computed from `operands`, which is a run-time input if one of them is.
fn derived(number: Number, operands: &[&Value]) -> Value {
    Value::Number(number, operands.iter().any(|operand| operand.as_input().is_some()).then(|| Rc::new(None)))
}

fn real_rule(operator: Operator) -> Option<fn(f64, f64) -> f64> {
    Some(match operator {
        Operator::Add => |a, b| a + b,
        Operator::Subtract => |a, b| a - b,
        Operator::Multiply => |a, b| a * b,
        Operator::Divide => |a, b| a / b,
        Operator::Remainder => remainder,
        Operator::Power => f64::powf,
        _ => return None,
    })
}

/// With the divisor's sign, as a tensor's.
fn remainder(a: f64, b: f64) -> f64 {
    let left = a % b;
    if left != 0.0 && (left < 0.0) != (b < 0.0) { left + b } else { left.copysign(b) }
}

/// The plain formula is exact for small whole parts, but squares the divisor.
fn quotient(a: gradlift::Complex<f64>, b: gradlift::Complex<f64>) -> gradlift::Complex<f64> {
    match b.norm_sqr() {
        0.0 if b.norm() == 0.0 => a / 0.0,
        square if square.is_normal() && (a / b).is_normal() => a / b,
        _ => a.fdiv(b),
    }
}

fn arithmetic(operator: Operator, left: Number, right: Number) -> Option<Number> {
    use Number::{Complex, Real};
    let widen = |number| match number {
        Real(x) => gradlift::Complex::from(x),
        Complex(z) => z,
        Number::Whole(n) => gradlift::Complex::from(n as f64),
    };
    let (a, b) = (widen(left), widen(right));
    Some(Complex(match (operator, left, right) {
        (_, Real(a), Real(b)) => return Some(Real(real_rule(operator)?(a, b))),
        (Operator::Add, ..) => a + b,
        (Operator::Subtract, ..) => a - b,
        (Operator::Multiply, Real(x), Complex(z)) | (Operator::Multiply, Complex(z), Real(x)) => z * x,
        (Operator::Multiply, ..) => a * b,
        (Operator::Divide, _, Real(x)) => a / x,
        (Operator::Divide, ..) => quotient(a, b),
        (Operator::Power, _, Real(x)) if f64::from(x as i32) == x => {
            let base = if x < 0.0 { quotient(1.0.into(), a) } else { a };
            base.powu((x as i32).unsigned_abs())
        }
        (Operator::Power, _, Real(x)) => a.powf(x),
        (Operator::Power, ..) => a.powc(b),
        _ => return None,
    }))
}
