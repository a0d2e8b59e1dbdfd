//! Tangents and cotangents that are absent in some of their elements.
//!
//! What comes out of a select carries a mask, and so does the cotangent of a tensor that was read or kept only in
//! part. Slopes multiply inside the mask, so a NaN or infinite slope of what was left out meets nothing. Masks are ordinary `bool` nodes, and those that nothing applies
//! are dropped with the other unused nodes.

use std::ops::Range;

use crate::graph::{Axes, Binary, Body, Builder, Elem, Id, Op, Reduction, Type, Unary};

/// `value` where `mask` holds, and nothing elsewhere.
#[derive(Clone, Copy, Debug)]
pub(super) struct Masked {
    pub value: Id,
    pub mask: Option<Id>,
    /// Whether `value` is already zero where the mask does not hold.
    pub clean: bool,
    /// Whether the choice of a branch went into the mask, which must then last through everything.
    pub chosen: bool,
}

impl Masked {
    pub fn plain(value: Id) -> Masked {
        Masked { value, mask: None, clean: true, chosen: false }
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
                let mask = if self.chosen { b.choice(mask) } else { mask };
                b.select(mask, self.value, zero)
            }
            _ => self.value,
        }
    }

    /// The same, with zeros where the mask does not hold.
    pub fn cleaned(self, b: &mut Builder) -> Masked {
        Masked { value: self.applied(b), clean: true, ..self }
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
        Masked { value, mask: self.mask.map(|mask| body.import(outer, mask)), ..self }
    }

    /// The row at an `i64` of rank 0. A mask that is a broadcast stays one.
    pub fn row(self, b: &mut Builder, at: Id) -> Masked {
        let value = b.row(self.value, at);
        let mask = self.mask.map(|mask| {
            let source = b.operand_of(&Op::Broadcast, mask).unwrap_or(mask);
            let at = if b.shape(source)[0] == 1 { b.integer(0) } else { at };
            let row = b.row(source, at);
            b.broadcast(row, &b.ty(value).shape.clone())
        });
        Masked { value, mask, ..self }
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
        Masked {
            value: self.value,
            mask: Some(mask),
            clean: false,
            chosen: self.chosen || b.is_choice(condition),
        }
    }

    /// With a movement done to the value and the mask alike.
    pub fn moved(self, b: &mut Builder, movement: impl Fn(&mut Builder, Id) -> Id) -> Masked {
        Masked { value: movement(b, self.value), mask: self.mask.map(|mask| movement(b, mask)), ..self }
    }

    pub fn plus(self, b: &mut Builder, other: Masked) -> Masked {
        let masks = self.mask.zip(other.mask);
        let chosen = masks.is_some() && (self.chosen || other.chosen);
        if self.mask == other.mask {
            let value = sum(b, self.value, other.value);
            return Masked { value, mask: self.mask, clean: self.clean && other.clean, chosen };
        }
        if let Some((condition, mask)) = masks.and_then(|(ours, theirs)| complement(b, ours, theirs)) {
            let condition = if chosen { b.choice(condition) } else { condition };
            let value = b.select(condition, self.value, other.value);
            return Masked { value, mask, clean: mask.is_none(), chosen: chosen && mask.is_some() };
        }
        let [ours, theirs] = [self, other].map(|term| match b.negated(term.value) {
            Some(value) => Masked::plain(Masked { value, ..term }.applied(b)).negated(b).value,
            None => term.applied(b),
        });
        let mask = masks.map(|(ours, theirs)| b.binary(Binary::Or, ours, theirs));
        Masked { value: sum(b, ours, theirs), mask, clean: true, chosen }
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
        Masked { value: b.reduce(Reduction::Sum, terms, axes), mask, clean: self.clean || !outlasts, ..self }
    }

    /// Running sums along an axis.
    pub fn accumulated(self, b: &mut Builder, axis: usize) -> Masked {
        let terms = self.applied(b);
        let mask = self.mask.map(|mask| {
            let ones = b.cast(mask, Elem::I64);
            let counts = b.cumsum(ones, axis);
            b.cast(counts, Elem::Bool)
        });
        Masked { value: b.cumsum(terms, axis), mask, clean: true, ..self }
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
            let source = if b.shape(source)[axis] == 1 { source } else { b.narrow(source, axis, 0, 1) };
            let shape = b.ty(value).shape.clone();
            return Masked { value, mask: Some(b.broadcast(source, &shape)), clean: false, ..self };
        }
        let (value, lines) = (self.applied(b), self.chosen_along(b, axis));
        let value = map(b, value);
        let shape = b.ty(value).shape.clone();
        let mask = lines.map(|lines| b.broadcast(lines, &shape));
        Masked { value, mask, clean: mask.is_none(), chosen: mask.is_some() }
    }

    /// The positions along `axis` outside which the mask is known at trace time not to hold.
    pub fn bounds(self, b: &Builder, axis: usize) -> Option<Range<usize>> {
        let runs = b.regions.get(&self.mask?)?.blocks().iter().map(|block| block[axis]);
        runs.map(|run| run.first..run.last + 1).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    pub fn is_even_along(self, b: &Builder, axis: usize) -> bool {
        self.mask.is_some_and(|mask| is_even_along(b, mask, axis))
    }

    /// The mask as a `bool` of rank 0, if it is known to be the same everywhere.
    pub fn switch(self, b: &mut Builder) -> Option<Id> {
        self.mask.and_then(|mask| switch(b, mask))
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

/// A mask as a `bool` of rank 0, if it is known to be the same everywhere.
pub(super) fn switch(b: &mut Builder, mask: Id) -> Option<Id> {
    if let Some(holds) = b.uniform(mask) {
        return Some(b.constant(holds, &[]));
    }
    let source = b.operand_of(&Op::Broadcast, mask).unwrap_or(mask);
    (b.ty(source).count() == 1).then(|| b.reshape(source, &[]))
}

/// Whether a mask is known to be the same all along an axis that is not empty.
pub(super) fn is_even_along(b: &Builder, mask: Id, axis: usize) -> bool {
    let source = b.operand_of(&Op::Broadcast, mask).unwrap_or(mask);
    b.shape(source)[axis] == 1 || (b.uniform(mask).is_some() && b.shape(mask)[axis] > 0)
}
