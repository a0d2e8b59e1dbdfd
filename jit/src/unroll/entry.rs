//! Operators on the entries of an unrolled matrix, so that a factorisation reads like its textbook.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use gradlift_trace::graph::{Binary, Builder, Func, Id, Shape, Unary};

/// One entry of each matrix of a batch. An entry of right-hand sides may have their axis as well, last, and the
/// entries that it meets are stretched along that.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub id: Id,
    pub builder: &'a RefCell<Builder>,
}

impl<'a> Entry<'a> {
    fn with(self, build: impl FnOnce(&mut Builder) -> Id) -> Self {
        Entry { id: build(&mut self.builder.borrow_mut()), ..self }
    }

    /// The nodes of the entries, all in one shape.
    fn aligned<const N: usize>(entries: [Self; N]) -> [Id; N] {
        let b = &mut *entries[0].builder.borrow_mut();
        let widest = entries.iter().map(|entry| b.shape(entry.id)).max_by_key(|shape| shape.len());
        let shape = Shape::from(widest.expect("there is an entry"));
        entries.map(|Entry { id, .. }| {
            if b.shape(id).len() == shape.len() {
                return id;
            }
            let column = b.reshape(id, &[b.shape(id), &[1]].concat());
            b.broadcast(column, &shape)
        })
    }

    /// `value`, with this entry's type.
    pub fn fill(self, value: f64) -> Self {
        self.with(|b| b.fill_like(self.id, value))
    }

    pub fn unary(self, op: Unary) -> Self {
        self.with(|b| b.unary(op, self.id))
    }

    pub fn binary(self, op: Binary, other: Self) -> Self {
        let [x, y] = Self::aligned([self, other]);
        self.with(|b| b.binary(op, x, y))
    }

    pub fn select(self, if_true: Self, if_false: Self) -> Self {
        let [condition, x, y] = Self::aligned([self, if_true, if_false]);
        self.with(|b| b.select(condition, x, y))
    }

    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    pub fn log(self) -> Self {
        self.with(|b| b.math(Func::Log, &[self.id]))
    }

    pub fn is(self, value: f64) -> Self {
        self.binary(Binary::Eq, self.fill(value))
    }

    pub fn is_below(self, value: f64) -> Self {
        self.binary(Binary::Lt, self.fill(value))
    }

    pub fn is_above(self, value: f64) -> Self {
        self.fill(value).binary(Binary::Lt, self)
    }

    /// This entry, or 1 in the place of 0.
    pub fn nonzero(self) -> Self {
        self.is(0.0).select(self.fill(1.0), self)
    }
}

macro_rules! arithmetic {
    ($($name:ident $method:ident),*) => {$(
        impl $name for Entry<'_> {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                self.binary(Binary::$name, other)
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Entry<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}
