//! Nested lists of tensors and numbers, which the `tensor!` macro makes.

use super::operand::Term;
use super::{Operand, Tensor, stack};
use crate::record::{compose, constant};

/// A list as it was written.
pub struct Nested(Item);

enum Item {
    Leaf(Term),
    List(Vec<Nested>),
}

impl Nested {
    /// One tensor or number.
    #[track_caller]
    pub fn leaf(value: impl Operand) -> Nested {
        Nested(Item::Leaf(value.term()))
    }

    /// The items along a new first axis.
    pub fn list(items: impl Into<Vec<Nested>>) -> Nested {
        Nested(Item::List(items.into()))
    }

    /// All of it as one tensor. Numbers take the precision and the shape of the first tensor.
    #[track_caller]
    pub fn stacked(self) -> Tensor {
        compose(|| Ok(self.stacked_like(self.first_tensor().unwrap_or_else(|| constant(0.0)))))
    }

    fn first_tensor(&self) -> Option<Tensor> {
        match &self.0 {
            Item::Leaf(Term::Tensor(tensor)) => Some(*tensor),
            Item::Leaf(_) => None,
            Item::List(items) => items.iter().find_map(Nested::first_tensor),
        }
    }

    fn stacked_like(&self, like: Tensor) -> Tensor {
        match &self.0 {
            Item::Leaf(Term::Tensor(tensor)) => *tensor,
            Item::Leaf(number) => like.filled(*number),
            Item::List(items) => {
                stack(items.iter().map(|item| item.stacked_like(like)).collect::<Vec<_>>(), 0)
            }
        }
    }
}
