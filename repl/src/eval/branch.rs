//! `if`, as a branch in the kernel.

use std::cell::{Cell, OnceCell};

use gradlift::{DType, Tensor, cond};

use super::{Evaluator, Scope, Value, tree};
use crate::diagnostic::Result;
use crate::syntax::Span;
use crate::syntax::ast::Expr;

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
                let value = self.evaluate(taken, scope)?;
                let guesses = guess.iter().copied().chain(std::iter::repeat(DType::F64));
                let lift = |(leaf, dtype)| self.tensor_like(leaf, dtype).or_else(|_| self.tensor(leaf));
                let tensors =
                    tree::leaves(&value).into_iter().zip(guesses).map(lift).collect::<Result<Vec<_>>>()?;
                Ok(first.get_or_init(|| (value, tensors)).1.clone())
            };
            let second_side = || {
                let value = self.evaluate(other, scope)?;
                let Some((like, tensors)) = first.get() else { return Ok(Vec::new()) };
                tree::check_alike(like, &value, "the two sides of this `if`")?;
                let types = common_types(like, &value);
                if !second_try && tensors.iter().zip(&types).any(|(tensor, dtype)| tensor.dtype() != *dtype) {
                    self.branch_types.borrow_mut().insert(node, types);
                    wrong.set(true);
                    // Nothing reads this attempt's results, so any tensors of the right types will do.
                    let zeros = |like: &Tensor| gradlift::zeros(&like.shape()[..]).cast(like.dtype());
                    return Ok(tensors.iter().map(zeros).collect());
                }
                tree::leaves(&value)
                    .into_iter()
                    .zip(types)
                    .map(|(leaf, dtype)| self.tensor_like(leaf, dtype))
                    .collect()
            };
            let results: Vec<Tensor> = self.at(span, || {
                Ok(cond(
                    test,
                    || self.body(first_side).unwrap_or_default(),
                    || self.body(second_side).unwrap_or_default(),
                ))
            })?;
            match first.get() {
                Some((like, _)) if !wrong.get() => return tree::rebuild(like, results),
                _ => second_try = true,
            }
        }
    }
}

/// For each pair of leaves, the type that both can take. Where there is none, the library says so.
fn common_types(first: &Value, second: &Value) -> Vec<DType> {
    let is_complex = |leaf: &Value| {
        matches!(leaf.dtype().or(leaf.as_array().map(|array| array.dtype())), Some(DType::C64 | DType::C128))
    };
    let common = |(a, b): (&Value, &Value)| match a.dtype().or(b.dtype()).unwrap_or(DType::F64) {
        DType::F32 if is_complex(a) || is_complex(b) => DType::C64,
        DType::F64 if is_complex(a) || is_complex(b) => DType::C128,
        dtype => dtype,
    };
    tree::leaves(first).into_iter().zip(tree::leaves(second)).map(common).collect()
}
