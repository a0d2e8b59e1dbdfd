//! A sparse derivative as the language has it, a tuple of its rows, columns and values, and the way back.

use std::rc::Rc;

use gradlift::{Array, Sparse};

use super::{Data, Evaluator, Input, Value};
use crate::diagnostic::Result;

impl Evaluator<'_> {
    pub fn triplets(&self, sparse: Sparse) -> Result<Value> {
        let marks = [Input::default(), Input::default()];
        let list = |places: &[usize], mark: &Input| {
            Value::Data(Data::new(Array::from_iter(places.iter().map(|&at| at as f64)), Some(mark.clone())))
        };
        let (rows, columns) =
            (list(sparse.pattern.rows(), &marks[0]), list(sparse.pattern.columns(), &marks[1]));
        let values = sparse.values.into();
        self.derivatives.borrow_mut().push((marks, sparse));
        Value::tuple(vec![rows, columns, values])
    }

    /// The matrix, if `value` is triplets with the very places that a derivative of this trace gave.
    pub fn as_sparse(&self, value: &Value) -> Result<Option<Sparse>> {
        let Some([rows, columns, values @ Value::Traced(..)]) = value.as_tuple() else { return Ok(None) };
        let has = |list: &Value, mark: &Input| list.as_input().is_some_and(|own| Rc::ptr_eq(own, mark));
        let values = self.tensor(values)?;
        let derivatives = self.derivatives.borrow();
        let found = derivatives.iter().find(|(marks, _)| has(rows, &marks[0]) && has(columns, &marks[1]));
        Ok(found.filter(|(_, sparse)| values.shape()[..] == [sparse.pattern.len()]).map(|(_, sparse)| {
            let mut sparse = sparse.clone();
            sparse.values = values;
            sparse
        }))
    }
}
