//! Host numbers into the trace, with the type that they meet.

use std::collections::HashMap;
use std::rc::Rc;

use gradlift::{Array, Complex, DType, Tensor, constant, parameter};

use super::{Evaluator, Input, Value, known};
use crate::diagnostic::{Diagnostic, Result};
use crate::display::number_text;
use crate::syntax::ast::{Name, Number};

/// The kernel's run-time inputs so far.
#[derive(Default)]
pub struct Inputs {
    tensors: HashMap<(*const Option<Name>, DType), Tensor>,
    /// In the kernel's order. Holding each mark keeps its address from being used again.
    pub in_order: Vec<(Input, Array)>,
}

impl Evaluator<'_> {
    fn lift(&self, array: Array, input: Option<&Input>) -> Tensor {
        let Some(input) = input.filter(|_| !self.fixes_data.get()) else { return constant(array) };
        let Inputs { tensors, in_order } = &mut *self.inputs.borrow_mut();
        *tensors.entry((Rc::as_ptr(input), array.dtype())).or_insert_with(|| {
            in_order.push((input.clone(), array.clone()));
            parameter(array)
        })
    }

    /// `value` as a tensor. A plain number is `f64`, or its complex.
    pub fn tensor(&self, value: &Value) -> Result<Tensor> {
        self.note_rounding(value);
        match (value, value.as_array()) {
            (Value::Traced(tensor, _) | Value::TracedNumber(tensor, _), _) => Ok(*tensor),
            (_, Some(array)) => Ok(self.lift(array, value.as_input())),
            _ => {
                let error = Diagnostic::new(format!("expected a tensor, found {}", value.describe()));
                Err(match value {
                    Value::Tuple(_) => error.help("`[a, b]` stacks tensors, and `t[0]` takes a tuple apart"),
                    Value::Function(_) => error.help("call it, as in `f(x)`"),
                    Value::Report(_) => error.help("take its numbers by name, as in `fit[\"mu\"]`"),
                    _ => error,
                })
            }
        }
    }

    /// `value` as a tensor, where a plain number takes the precision of `other`.
    fn tensor_meeting(&self, value: &Value, other: DType) -> Result<Tensor> {
        if let Value::TracedNumber(tensor, _) = value {
            let is_whole = known::whole_number(value, "").is_ok();
            return Ok(match other {
                DType::F32 | DType::C64 if tensor.dtype().is_complex() => tensor.cast(DType::C64),
                DType::F32 | DType::C64 => tensor.cast(DType::F32),
                DType::I64 if is_whole => tensor.cast(DType::I64),
                _ => *tensor,
            });
        }
        let Value::Number(number, input) = value else { return self.tensor(value) };
        if let (Number::Whole(whole), DType::I64) = (*number, other)
            && let Ok(whole) = i64::try_from(whole)
        {
            return Ok(self.lift(whole.into(), input.as_ref()));
        }
        let array = match (number.rounded(), other) {
            (Number::Real(x), DType::F32 | DType::C64) => Array::from(x as f32),
            (Number::Complex(z), DType::F32 | DType::C64) => {
                Array::from(Complex::new(z.re as f32, z.im as f32))
            }
            (Number::Real(x), DType::I64) => Array::from(known::as_whole(x).ok_or_else(|| {
                Diagnostic::new(format!(
                    "the number {} meets an i64 tensor but is not an i64",
                    number_text(x)
                ))
                .help("cast the tensor with `f64(x)`")
            })?),
            _ => return self.tensor(value),
        };
        Ok(self.lift(array, input.as_ref()))
    }

    /// `value` as a tensor that should have the type `dtype`: a real one is widened to its complex.
    pub fn tensor_like(&self, value: &Value, dtype: DType) -> Result<Tensor> {
        let tensor = self.tensor_meeting(value, dtype)?;
        let widens = dtype.is_complex() && tensor.dtype() == dtype.real();
        Ok(if widens { tensor.cast(dtype) } else { tensor })
    }

    /// The operands of one operation as tensors. Plain numbers take the type of the first that has one.
    pub fn meet<const N: usize>(&self, values: [&Value; N]) -> Result<[Tensor; N]> {
        let dtype = values.iter().find_map(|value| value.dtype()).unwrap_or(DType::F64);
        let tensors =
            values.iter().map(|value| self.tensor_meeting(value, dtype)).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|at| tensors[at]))
    }

    /// Tensors to be joined into one. If any is complex, all become so.
    pub fn joinable(&self, values: &[Value]) -> Result<Vec<Tensor>> {
        let tensors = values.iter().map(|value| self.tensor(value)).collect::<Result<Vec<_>>>()?;
        match tensors.iter().map(|tensor| tensor.dtype()).find(|dtype| dtype.is_complex()) {
            Some(dtype) => {
                tensors.into_iter().map(|tensor| self.tensor_like(&tensor.into(), dtype)).collect()
            }
            None => Ok(tensors),
        }
    }
}
