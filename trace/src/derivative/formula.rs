//! Operators on nodes, so that a derivative rule reads like its formula.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Not, Sub};

use super::forward::{Dual, Mode};
use super::masked::Masked;
use crate::graph::{Axes, Binary, Builder, Func, Id, Reduction, Unary};

/// Where formulas are built.
pub(super) struct Page<'a> {
    pub builder: RefCell<&'a mut Builder>,
    pub mode: Mode,
}

impl<'a> Page<'a> {
    pub fn known(&'a self, id: Id) -> Known<'a> {
        Known { id, page: self }
    }

    pub fn dual(&'a self, dual: Dual) -> (Known<'a>, Tangent<'a>) {
        (self.known(dual.value), Tangent { masked: dual.tangent, page: self })
    }
}

/// A value that does not depend on any tangent.
#[derive(Clone, Copy)]
pub(super) struct Known<'a> {
    pub id: Id,
    page: &'a Page<'a>,
}

impl<'a> Known<'a> {
    pub fn with(self, build: impl FnOnce(&mut Builder, Id) -> Id) -> Known<'a> {
        Known { id: build(&mut self.page.builder.borrow_mut(), self.id), ..self }
    }

    /// The number in every element, if it is known while tracing.
    pub fn constant(self) -> Option<f64> {
        self.page.builder.borrow().uniform(self.id).map(|value| value.to_f64())
    }

    /// `value`, in a tensor of this one's type.
    pub fn fill(self, value: f64) -> Known<'a> {
        self.with(|b, x| b.fill_like(x, value))
    }

    pub fn unary(self, op: Unary) -> Known<'a> {
        self.with(|b, x| b.unary(op, x))
    }

    pub fn binary(self, op: Binary, other: Known<'a>) -> Known<'a> {
        self.with(|b, x| b.binary(op, x, other.id))
    }

    pub fn math(self, func: Func) -> Known<'a> {
        self.with(|b, x| b.math(func, &[x]))
    }

    pub fn math2(self, func: Func, other: Known<'a>) -> Known<'a> {
        self.with(|b, x| b.math(func, &[x, other.id]))
    }

    pub fn select(self, if_true: Known<'a>, if_false: Known<'a>) -> Known<'a> {
        self.with(|b, condition| b.select(condition, if_true.id, if_false.id))
    }

    pub fn is(self, value: f64) -> Known<'a> {
        self.binary(Binary::Eq, self.fill(value))
    }

    pub fn shape(self) -> crate::graph::Shape {
        self.page.builder.borrow().shape(self.id).into()
    }

    /// The axes stay, with extent 1.
    pub fn reduced(self, reduction: Reduction, axes: Axes) -> Known<'a> {
        if axes.0 == 0 { self } else { self.with(|b, x| b.reduce(reduction, x, axes)) }
    }

    /// Broadcast to the shape of `like`.
    pub fn stretched(self, like: Known<'a>) -> Known<'a> {
        let shape = like.shape();
        self.with(|b, x| b.broadcast(x, &shape))
    }

    pub fn transposed(self) -> Known<'a> {
        self.with(Builder::transpose)
    }

    /// This matrix times a tangent.
    pub fn matmul(self, tangent: Tangent<'a>) -> Tangent<'a> {
        let rows = self.shape().len() - 2;
        tangent.map(|b, t| {
            let matrix = t.partner(b, self.id, rows + 1);
            t.contracted(b, rows, |b, t| b.matmul(matrix, t))
        })
    }
}

/// A tangent, which may be absent.
#[derive(Clone, Copy)]
pub(super) struct Tangent<'a> {
    pub masked: Option<Masked>,
    page: &'a Page<'a>,
}

impl<'a> Tangent<'a> {
    pub fn absent(self) -> Tangent<'a> {
        Tangent { masked: None, ..self }
    }

    pub fn map(self, change: impl FnOnce(&mut Builder, Masked) -> Masked) -> Tangent<'a> {
        let b = &mut **self.page.builder.borrow_mut();
        Tangent { masked: self.masked.and_then(|masked| change(b, masked).present(b)), ..self }
    }

    /// Times a slope that is not built unless there is something to multiply.
    pub fn times(self, slope: impl FnOnce() -> Known<'a>) -> Tangent<'a> {
        if self.masked.is_some() { self * slope() } else { self }
    }

    /// Present only where `condition` holds.
    pub fn only(self, condition: Known<'a>) -> Tangent<'a> {
        self.map(|b, t| match (self.page.mode, t.only(b, condition.id)) {
            (Mode::Direct, t) => t,
            (Mode::Staged, t) => Masked::plain(t.applied(b)),
        })
    }

    /// This tangent where `condition` holds, and `other` elsewhere.
    pub fn or(self, condition: Known<'a>, other: Tangent<'a>) -> Tangent<'a> {
        let (Some(_), Some(theirs)) = (self.masked, other.masked) else {
            return self.only(condition) + other.only(!condition);
        };
        self.map(|b, ours| {
            let shape = b.ty(ours.value).shape.clone();
            let mask = ours.mask.or(theirs.mask).map(|_| {
                let [ours, theirs] = [ours, theirs].map(|side| Masked::support(b, Some(side), &shape));
                b.select(condition.id, ours, theirs)
            });
            Masked {
                value: b.select(condition.id, ours.value, theirs.value),
                mask,
                clean: ours.clean && theirs.clean,
                chosen: mask.is_some() && (ours.chosen || theirs.chosen || b.is_choice(condition.id)),
            }
        })
    }

    pub fn sum(self, axes: Axes) -> Tangent<'a> {
        self.map(|b, t| t.summed(b, axes))
    }

    /// Broadcast to the shape of `like`.
    pub fn stretched(self, like: Known<'a>) -> Tangent<'a> {
        let shape = like.shape();
        self.map(|b, t| t.moved(b, |b, x| b.broadcast(x, &shape)))
    }

    pub fn transposed(self) -> Tangent<'a> {
        self.map(|b, t| t.moved(b, Builder::transpose))
    }

    /// This tangent times a matrix.
    pub fn matmul(self, matrix: Known<'a>) -> Tangent<'a> {
        let columns = matrix.shape().len() - 1;
        self.map(|b, t| {
            let matrix = t.partner(b, matrix.id, columns - 1);
            t.contracted(b, columns, |b, t| b.matmul(t, matrix))
        })
    }
}

macro_rules! arithmetic {
    ($($name:ident $method:ident),*) => {$(
        impl<'a> $name for Known<'a> {
            type Output = Known<'a>;
            fn $method(self, other: Known<'a>) -> Known<'a> {
                self.binary(Binary::$name, other)
            }
        }
        impl<'a> $name<f64> for Known<'a> {
            type Output = Known<'a>;
            fn $method(self, other: f64) -> Known<'a> {
                self.binary(Binary::$name, self.fill(other))
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl<'a> Neg for Known<'a> {
    type Output = Known<'a>;
    fn neg(self) -> Known<'a> {
        self.unary(Unary::Neg)
    }
}

impl<'a> Not for Known<'a> {
    type Output = Known<'a>;
    fn not(self) -> Known<'a> {
        self.unary(Unary::Not)
    }
}

impl<'a> Mul<Known<'a>> for Tangent<'a> {
    type Output = Tangent<'a>;
    fn mul(self, factor: Known<'a>) -> Tangent<'a> {
        self.map(|b, t| t.scaled(b, Binary::Mul, factor.id))
    }
}

impl<'a> Div<Known<'a>> for Tangent<'a> {
    type Output = Tangent<'a>;
    fn div(self, divisor: Known<'a>) -> Tangent<'a> {
        self.map(|b, t| t.scaled(b, Binary::Div, divisor.id))
    }
}

impl<'a> Neg for Tangent<'a> {
    type Output = Tangent<'a>;
    fn neg(self) -> Tangent<'a> {
        self.map(|b, t| t.negated(b))
    }
}

impl<'a> Add for Tangent<'a> {
    type Output = Tangent<'a>;
    fn add(self, other: Tangent<'a>) -> Tangent<'a> {
        match (self.masked, other.masked) {
            (Some(_), Some(theirs)) => self.map(|b, ours| ours.plus(b, theirs)),
            (ours, theirs) => Tangent { masked: ours.or(theirs), ..self },
        }
    }
}

impl<'a> Sub for Tangent<'a> {
    type Output = Tangent<'a>;
    fn sub(self, other: Tangent<'a>) -> Tangent<'a> {
        self + -other
    }
}
