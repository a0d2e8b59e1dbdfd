//! Tangents and cotangents that are absent in some of their elements.
//!
//! What comes out of a select carries a mask. Slopes multiply inside the mask, so a NaN or infinite slope of
//! the side that was not taken meets nothing. Masks are ordinary `bool` nodes, and those that nothing applies
//! are dropped with the other unused nodes.

use crate::graph::{Axes, Binary, Body, Builder, Combine, Elem, Id, Op, Reduction, Type, Unary, Window};

/// `value` where `mask` holds, and nothing elsewhere.
#[derive(Clone, Copy, Debug)]
pub(super) struct Masked {
    pub value: Id,
    pub mask: Option<Id>,
    /// Whether `value` is already zero where the mask does not hold.
    pub clean: bool,
}

impl Masked {
    pub fn plain(value: Id) -> Masked {
        Masked::clean(value, None)
    }

    pub fn clean(value: Id, mask: Option<Id>) -> Masked {
        Masked { value, mask, clean: true }
    }

    /// A tangent or cotangent from outside, unless it is known to be absent.
    pub fn given(b: &Builder, value: Option<Id>) -> Option<Masked> {
        value.and_then(|value| Masked::plain(value).present(b))
    }

    pub fn present(self, b: &Builder) -> Option<Masked> {
        let mask = self.mask.and_then(|mask| b.uniform(mask)).map(|holds| holds.bits() != 0);
        let absent = b.is_zero(self.value) || !b.elem(self.value).is_float() || mask == Some(false);
        (!absent).then_some(if mask == Some(true) { Masked::plain(self.value) } else { self })
    }

    /// The tensor, with zeros where the mask does not hold.
    pub fn applied(self, b: &mut Builder) -> Id {
        match self.mask {
            Some(mask) if !self.clean => {
                let zero = b.zero(b.ty(self.value).clone());
                b.select(mask, self.value, zero)
            }
            _ => self.value,
        }
    }

    pub fn or_zero(b: &mut Builder, masked: Option<Masked>, ty: &Type) -> Id {
        match masked {
            Some(masked) => masked.applied(b),
            None => b.zero(ty.clone()),
        }
    }

    /// Where something is present, as a node.
    pub fn support(b: &mut Builder, masked: Option<Masked>, shape: &[usize]) -> Id {
        let everywhere = f64::from(masked.is_some());
        masked
            .and_then(|masked| masked.mask)
            .unwrap_or_else(|| b.fill(Type::new(Elem::Bool, shape), everywhere))
    }

    pub fn imported(self, body: &mut Body, outer: &Builder) -> Masked {
        let value = body.import(outer, self.value);
        let mask = self.mask.map(|mask| body.import(outer, mask));
        let chosen = self.chosen(outer).is_some();
        Masked { value, mask: mask.map(|mask| if chosen { body.choice(mask) } else { mask }), ..self }
    }

    pub fn negated(self, b: &mut Builder) -> Masked {
        Masked { value: b.unary(Unary::Neg, self.value), ..self }
    }

    /// Multiplied or divided by a known tensor.
    pub fn scaled(self, b: &mut Builder, op: Binary, factor: Id) -> Masked {
        let harmless = b.uniform(factor).is_some_and(|factor| factor.to_f64().is_normal());
        Masked {
            value: b.binary(op, self.value, factor),
            clean: self.mask.is_none() || (self.clean && harmless),
            ..self
        }
    }

    pub fn cast(self, b: &mut Builder, elem: Elem) -> Masked {
        Masked { value: b.cast(self.value, elem), ..self }
    }

    /// Present only where `condition` holds too.
    pub fn only(self, b: &mut Builder, condition: Id) -> Masked {
        let mask = self.mask.map_or(condition, |mask| b.binary(Binary::And, mask, condition));
        Masked { value: self.value, mask: Some(mask), clean: false }
    }

    /// With a movement done to the value and the mask alike.
    pub fn moved(self, b: &mut Builder, movement: impl Fn(&mut Builder, Id) -> Id) -> Masked {
        Masked { value: movement(b, self.value), mask: self.mask.map(|mask| movement(b, mask)), ..self }
    }

    pub fn plus(self, b: &mut Builder, other: Masked) -> Masked {
        if self.mask == other.mask {
            return Masked {
                value: sum(b, self.value, other.value),
                clean: self.clean && other.clean,
                ..self
            };
        }
        let masks = self.mask.zip(other.mask);
        if let Some((condition, mask)) = masks.and_then(|(ours, theirs)| complement(b, ours, theirs)) {
            return Masked {
                value: b.select(condition, self.value, other.value),
                mask,
                clean: mask.is_none(),
            };
        }
        let [ours, theirs] = [self, other].map(|term| match b.negated(term.value) {
            Some(value) => Masked::plain(Masked { value, ..term }.applied(b)).negated(b).value,
            None => term.applied(b),
        });
        Masked::clean(sum(b, ours, theirs), masks.map(|(ours, theirs)| b.binary(Binary::Or, ours, theirs)))
    }

    pub fn summed(self, b: &mut Builder, axes: Axes) -> Masked {
        if let Some(value) = b.negated(self.value) {
            return Masked { value, ..self }.summed(b, axes).negated(b);
        }
        if b.ty(self.value).count() == 0 {
            return Masked::plain(b.reduce(Reduction::Sum, self.value, axes));
        }
        let rank = b.shape(self.value).len();
        let outlasts = (0..rank).all(|axis| !axes.contains(axis) || self.is_even_along(b, axis));
        let terms = if outlasts { self.value } else { self.applied(b) };
        let mask = self.mask.map(|mask| b.reduce(Reduction::Max, mask, axes));
        Masked { value: b.reduce(Reduction::Sum, terms, axes), mask, clean: self.clean || !outlasts }
    }

    /// Running sums along an axis.
    pub fn accumulated(self, b: &mut Builder, axis: usize) -> Masked {
        let terms = self.applied(b);
        let mask = self.mask.map(|mask| {
            let ones = b.cast(mask, Elem::I64);
            let counts = b.cumsum(ones, axis);
            b.cast(counts, Elem::Bool)
        });
        Masked::clean(b.cumsum(terms, axis), mask)
    }

    /// Through a linear map that mixes the elements along `axis`. The mask is applied, unless it is the same
    /// all along that axis. Lines that a branch left out stay out.
    pub fn contracted(
        self,
        b: &mut Builder,
        axis: usize,
        map: impl FnOnce(&mut Builder, Id) -> Id,
    ) -> Masked {
        if let Some(mask) = self.mask.filter(|_| self.is_even_along(b, axis)) {
            let (value, source) = (map(b, self.value), b.operand_of(&Op::Broadcast, mask).unwrap_or(mask));
            let shape = b.ty(value).shape.clone();
            return Masked { value, mask: Some(b.broadcast(source, &shape)), clean: false };
        }
        let (value, lines) = (self.applied(b), self.chosen_along(b, axis));
        let value = map(b, value);
        let shape = b.ty(value).shape.clone();
        Masked { value, mask: lines.map(|lines| b.broadcast(lines, &shape)), clean: lines.is_none() }
    }

    fn is_even_along(self, b: &Builder, axis: usize) -> bool {
        let copied =
            |mask| b.operand_of(&Op::Broadcast, mask).is_some_and(|source| b.shape(source)[axis] == 1);
        self.mask.is_some_and(|mask| b.ty(mask).count() == 1 || copied(mask))
    }

    /// The mask as a `bool` of rank 0, if it is known to be the same everywhere.
    pub fn switch(self, b: &mut Builder) -> Option<Id> {
        let source = self.mask.map(|mask| b.operand_of(&Op::Broadcast, mask).unwrap_or(mask))?;
        (b.ty(source).count() == 1).then(|| b.reshape(source, &[]))
    }
}

/// `x + y`, but for the sign of a zero.
fn sum(b: &mut Builder, x: Id, y: Id) -> Id {
    let Some((x, y)) = b.negated(x).zip(b.negated(y)) else { return b.binary(Binary::Add, x, y) };
    let total = b.binary(Binary::Add, x, y);
    b.unary(Unary::Neg, total)
}

/// Where two masks are those of the two sides of one select: its condition, and the mask from before it.
fn complement(b: &mut Builder, ours: Id, theirs: Id) -> Option<(Id, Option<Id>)> {
    if b.unary(Unary::Not, ours) == theirs {
        return Some((ours, None));
    }
    let factors =
        |id| (b.node(id).op == Op::Binary(Binary::And)).then(|| [b.node(id).args[0], b.node(id).args[1]]);
    let (ours, theirs) = (factors(ours)?, factors(theirs)?);
    let (i, j) = [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter().find(|&(i, j)| ours[i] == theirs[j])?;
    (b.unary(Unary::Not, ours[1 - i]) == theirs[1 - j]).then_some((ours[1 - i], Some(ours[i])))
}

/// Whether any element of a mask holds, as a `bool` of rank 0.
pub(super) fn any(b: &mut Builder, mask: Id) -> Id {
    if b.ty(mask).count() == 0 {
        return b.fill(Type::scalar(Elem::Bool), 0.0);
    }
    let any = b.reduce(Reduction::Max, mask, (0..b.shape(mask).len()).collect());
    b.reshape(any, &[])
}

/// A part of a tensor.
#[derive(Clone, Debug)]
pub(super) enum Place {
    Window(Window),
    Rows { axis: usize, indices: Id },
}

impl Place {
    /// The part of `whole`, which has this shape.
    pub fn read(&self, b: &mut Builder, whole: Id, shape: &[usize]) -> Id {
        match self {
            Place::Window(window) => b.slice(whole, window, shape),
            Place::Rows { axis, indices } => b.gather(whole, *indices, *axis),
        }
    }

    pub fn write(&self, b: &mut Builder, whole: Id, part: Id, combine: Combine) -> Id {
        match self {
            Place::Window(window) => b.update(whole, part, window, combine),
            Place::Rows { axis, indices } => b.scatter(whole, *indices, part, *axis, combine),
        }
    }

    /// Whether it may name an element more than once.
    pub fn may_repeat(&self, b: &Builder) -> bool {
        matches!(self, Place::Rows { indices, .. } if b.shape(*indices)[0] > 1)
    }

    /// The mask `whole`, holding also where `part` does.
    pub fn mark(&self, b: &mut Builder, whole: Id, part: Id) -> Id {
        if self.may_repeat(b) {
            let (whole, part) = (b.cast(whole, Elem::I64), b.cast(part, Elem::I64));
            let counts = self.write(b, whole, part, Combine::Add);
            return b.cast(counts, Elem::Bool);
        }
        let before = self.read(b, whole, &b.ty(part).shape.clone());
        let after = b.binary(Binary::Or, before, part);
        self.write(b, whole, after, Combine::Set)
    }
}
