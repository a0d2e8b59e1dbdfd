//! `if`, as a branch in the kernel.

use std::cell::{Cell, OnceCell};

use gradlift::{DType, Tensor, cond, zeros};

use super::{Evaluator, Scope, Value, tree};
use crate::diagnostic::Result;
use crate::syntax::Span;
use crate::syntax::ast::{Expr, Number};

/// What a leaf on one side asks of the result's type.
#[derive(Clone, Copy)]
struct Need {
    dtype: Option<DType>,
    complex: bool,
}

impl Need {
    fn of(leaf: &Value) -> Need {
        let complex = match leaf {
            Value::Number(number, _) => matches!(number, Number::Complex(_)),
            Value::TracedNumber(tensor, _) => tensor.dtype().is_complex(),
            _ => leaf.dtype().is_some_and(DType::is_complex),
        };
        Need { dtype: leaf.dtype(), complex }
    }

    /// The type that both can take. Where there is none, the library says so.
    fn common(self, other: Need) -> DType {
        match self.dtype.or(other.dtype).unwrap_or(DType::F64) {
            DType::F32 if self.complex || other.complex => DType::C64,
            DType::F64 if self.complex || other.complex => DType::C128,
            dtype => dtype,
        }
    }
}

/// The first side, as the second needs to know it. Its tensors cannot be looked at once it has ended.
struct Side {
    tree: Value,
    needs: Vec<Need>,
    types: Vec<(DType, Vec<usize>)>,
}

impl Evaluator<'_> {
    /// A plain number on one side takes the type of the other. The first side is traced before that type is
    /// known, so a wrong guess traces the branch again; the answer is kept, or nested branches would multiply.
    pub(super) fn branch(&self, parts: &[Expr; 3], scope: &Scope, span: &Span) -> Result<Value> {
        let [condition, taken, other] = parts;
        let test = self.evaluate(condition, scope)?;
        let test = self.at(&condition.span, || self.tensor(&test))?;
        let node = std::ptr::from_ref(parts).addr();
        let mut second_try = false;
        loop {
            let guess = self.branch_types.borrow().get(&node).cloned().unwrap_or_default();
            let (first, wrong) = (OnceCell::new(), Cell::new(false));
            let first_side = || {
                let (side, tensors) = self.first_side(self.evaluate(taken, scope)?, &guess)?;
                first.get_or_init(|| side);
                Ok(tensors)
            };
            let second_side = || {
                let value = self.evaluate(other, scope)?;
                let Some(first) = first.get() else { return Ok(Vec::new()) };
                tree::check_alike(&first.tree, &value, "the two sides of this `if`")?;
                let leaves = tree::leaves(&value);
                let types: Vec<_> =
                    first.needs.iter().zip(&leaves).map(|(need, leaf)| need.common(Need::of(leaf))).collect();
                if !second_try && !first.types.iter().map(|(dtype, _)| dtype).eq(&types) {
                    self.branch_types.borrow_mut().insert(node, types);
                    wrong.set(true);
                    // Nothing reads this attempt's results, so any tensors of the right types will do.
                    return Ok(first
                        .types
                        .iter()
                        .map(|(dtype, shape)| zeros(&shape[..]).cast(*dtype))
                        .collect());
                }
                leaves.into_iter().zip(types).map(|(leaf, dtype)| self.tensor_like(leaf, dtype)).collect()
            };
            let results: Vec<Tensor> = self.at(span, || {
                Ok(cond(
                    test,
                    || self.body(first_side).unwrap_or_default(),
                    || self.body(second_side).unwrap_or_default(),
                ))
            })?;
            match first.get() {
                Some(first) if !wrong.get() => return tree::rebuild(&first.tree, results),
                _ => second_try = true,
            }
        }
    }

    fn first_side(&self, tree: Value, guess: &[DType]) -> Result<(Side, Vec<Tensor>)> {
        let leaves = tree::leaves(&tree);
        let guesses = guess.iter().copied().chain(std::iter::repeat(DType::F64));
        let lift = |(leaf, dtype): (&&Value, _)| self.tensor_like(leaf, dtype).or_else(|_| self.tensor(leaf));
        let tensors = leaves.iter().zip(guesses).map(lift).collect::<Result<Vec<_>>>()?;
        let needs = leaves.into_iter().map(Need::of).collect();
        let types = tensors.iter().map(|tensor| (tensor.dtype(), tensor.shape().to_vec())).collect();
        Ok((Side { tree, needs, types }, tensors))
    }
}
