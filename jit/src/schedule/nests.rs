//! Writes a group of elementwise values as a nest.

use gradlift_trace::graph::{Binary, Shape};
use hashbrown::HashMap;

use super::Writer;
use crate::loops::{Calc, Expr, Mode, Nest, Place, Step, Store};
use crate::lower::flow::{Kind, Val, View};

/// A nest under construction, and the expression of each value in it.
struct Body {
    nest: Nest,
    exprs: HashMap<Val, usize>,
}

impl Writer<'_> {
    pub(super) fn nest(&mut self, group: &[Val]) {
        let flow = self.flow;
        let nest = Nest { extents: flow.shape(group[0]).into(), ..Nest::default() };
        let mut body = Body { nest, exprs: HashMap::new() };
        let needed = self.needed(group);
        for (&val, _) in group.iter().zip(needed).filter(|(_, needed)| *needed) {
            if let Kind::Write { target, value, mode } = &flow[val].kind {
                let value = self.operand(&mut body, *value);
                body.nest.stores.push(Store { access: self.access(target), value, mode: *mode });
                continue;
            }
            let value = self.evaluate(&mut body, val);
            if self.stored[val.index()] {
                body.nest.stores.push(Store { access: self.allocate(val).into(), value, mode: Mode::Set });
            }
        }
        if !body.nest.exprs.is_empty() {
            self.push(Step::Nest(Box::new(body.nest)));
        }
    }

    /// For each member, whether this nest has a use for it. Later nests compute the others themselves.
    fn needed(&self, group: &[Val]) -> Vec<bool> {
        let mut needed = vec![false; group.len()];
        for (number, &val) in group.iter().enumerate().rev() {
            let acts = match self.flow[val].kind {
                Kind::Calc(calc, _) => calc.can_fail(),
                ref kind => matches!(kind, Kind::Write { .. }),
            };
            needed[number] |= acts || self.stored[val.index()];
            if needed[number] {
                self.flow.operands(val, |arg, _| {
                    group.binary_search(&arg).into_iter().for_each(|k| needed[k] = true)
                });
            }
        }
        needed
    }

    /// The expression for an operand. This recurses only through values that are cheap to compute again.
    fn operand(&mut self, body: &mut Body, val: Val) -> usize {
        if let Some(&expr) = body.exprs.get(&val) {
            return expr;
        }
        let expr = match self.flow.is_scalar(val) {
            true => Expr::Scalar(self.atom(val)),
            false if self.stored[val.index()] => {
                Expr::Load(Place::dense(self.buffer(val), &body.nest.extents).into())
            }
            false => return self.evaluate(body, val),
        };
        body.add(val, expr, self)
    }

    fn evaluate(&mut self, body: &mut Body, val: Val) -> usize {
        let expr = match &self.flow[val].kind {
            Kind::Load(from) if self.flow.is_iota(from.view.source) => Expr::Iota(self.affine(&from.view)),
            Kind::Load(from) => Expr::Load(self.access(from)),
            Kind::Calc(calc, args) => {
                Expr::Calc(*calc, args.iter().map(|&arg| self.operand(body, arg)).collect())
            }
            kind => unreachable!("{kind:?} is not elementwise"),
        };
        body.add(val, expr, self)
    }

    /// A running sum: the first slice is copied, and each other is added to the one before it.
    pub(super) fn cumsum(&mut self, val: Val, x: &View, axis: usize) {
        let (mut x, sums) = (self.place(x), self.allocate(val));
        let (elem, mut extents) = (self.flow[val].elem, Shape::from_slice(self.flow.shape(val)));
        let rest = std::mem::replace(&mut extents[axis], 1) - 1;
        self.push(Step::Nest(Box::new(Nest::assign(
            &extents,
            sums.clone(),
            Expr::Load(x.clone().into()),
            elem,
        ))));
        if rest == 0 {
            return;
        }
        extents[axis] = rest;
        let mut next = sums.clone();
        [&mut x, &mut next].into_iter().for_each(|place| place.at.offset += place.at.strides[axis]);
        let mut nest = Nest { extents, recurrence: Some(axis), ..Nest::default() };
        let terms = [sums, x].map(|place| nest.push(Expr::Load(place.into()), elem));
        let value = nest.push(Expr::Calc(Calc::Binary(Binary::Add), terms.into_iter().collect()), elem);
        nest.stores.push(Store { access: next.into(), value, mode: Mode::Set });
        self.push(Step::Nest(Box::new(nest)));
    }
}

impl Body {
    fn add(&mut self, val: Val, expr: Expr, writer: &Writer<'_>) -> usize {
        let number = self.nest.push(expr, writer.flow[val].elem);
        self.exprs.insert(val, number);
        number
    }
}
