//! Nested tuples as the flat lists of tensors that the library's transforms take.

use gradlift::Tensor;

use super::{Evaluator, Value, known};
use crate::diagnostic::{Diagnostic, Result};

/// Everything in `tree` that is not a tuple, from left to right.
pub fn leaves(tree: &Value) -> Vec<&Value> {
    let (mut leaves, mut stack) = (Vec::new(), vec![tree]);
    while let Some(value) = stack.pop() {
        match value.as_tuple() {
            Some(parts) => stack.extend(parts.iter().rev()),
            None => leaves.push(value),
        }
    }
    leaves
}

/// A tree like `tree` with each leaf replaced.
pub fn map(tree: &Value, replace: &mut dyn FnMut(&Value) -> Result<Value>) -> Result<Value> {
    match tree.as_tuple() {
        Some(parts) => Value::tuple(parts.iter().map(|part| map(part, replace)).collect::<Result<_>>()?),
        None => replace(tree),
    }
}

/// A tree like `like` with these leaves.
pub fn rebuild(like: &Value, leaves: impl IntoIterator<Item = impl Into<Value>>) -> Result<Value> {
    let mut leaves = leaves.into_iter();
    map(like, &mut |_| {
        leaves.next().map(Into::into).ok_or_else(|| Diagnostic::new("a tuple lost some of its values"))
    })
}

/// As [`rebuild`], for tensors that stand for the very numbers in `like`, so that what is known carries over.
pub fn stand_in(like: &Value, tensors: Vec<Tensor>) -> Result<Value> {
    rebuild(
        like,
        leaves(like).into_iter().zip(tensors).map(|(leaf, tensor)| Value::Traced(tensor, known::of(leaf))),
    )
}

/// Fails unless the tuples of both trees nest alike. `what` names the two.
pub fn check_alike(first: &Value, second: &Value, what: &str) -> Result<()> {
    // A leaf may be a tensor of a body that has ended, which cannot be asked for its type.
    let outline = |tree: &Value| if tree.as_tuple().is_some() { tree.describe() } else { "one value".into() };
    match (first.as_tuple(), second.as_tuple()) {
        (None, None) => Ok(()),
        (Some(a), Some(b)) if a.len() == b.len() => {
            a.iter().zip(b).try_for_each(|(a, b)| check_alike(a, b, what))
        }
        _ => Err(Diagnostic::new(format!("{what} differ: {} and {}", outline(first), outline(second)))),
    }
}

impl Evaluator<'_> {
    pub fn flatten(&self, tree: &Value) -> Result<Vec<Tensor>> {
        leaves(tree).into_iter().map(|leaf| self.tensor(leaf)).collect()
    }

    /// Flattens a tree that must match `like`, whose tensors are `others`. Plain numbers take their types.
    pub fn flatten_like(
        &self,
        tree: &Value,
        like: &Value,
        others: &[Tensor],
        what: &str,
    ) -> Result<Vec<Tensor>> {
        check_alike(like, tree, what)?;
        leaves(tree)
            .into_iter()
            .zip(others)
            .map(|(leaf, other)| self.tensor_like(leaf, other.dtype()))
            .collect()
    }
}
