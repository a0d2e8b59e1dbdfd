//! Reductions. An element stays in accumulators for as long as the loops do not move away from it.

use gradlift_trace::graph::{Binary, Elem, Reduction, Unary};
use smallvec::{SmallVec, smallvec};

use super::Lanes;
use super::loops::{Position, Vectoriser};
use super::pattern::Pattern;
use super::plan::Plan;
use crate::loops::{Calc, Expr, combiner, identity};
use crate::vector::{Inst, Op, Value};

/// About how many sums must be under way at once to hide the wait for an addition.
const CHAINS: usize = 4;

/// Variables that collect the terms for some elements of a store.
pub struct Accumulator {
    /// The store's pattern in the slices that it serves.
    pattern: Pattern,
    kind: Reduction,
    /// Whether memory holds nothing to add to.
    is_fresh: bool,
    /// How many of the plan's loops are around it.
    depth: usize,
    /// The step whose points each have a lane, or `None` if all lanes go to one element.
    points: Option<(Position, usize)>,
    variables: Lanes,
}

/// What a point gives to a reduction. A sum does a negation or a multiplication itself.
#[derive(Clone, Copy)]
enum Term {
    Plain(Value),
    Negated(Value),
    Product(Value, Value),
    NegatedProduct(Value, Value),
}

impl Plan {
    /// How many loops are around the accumulators of a store: all down to the last that moves it. The steps of a row
    /// count as one.
    fn depth(&self, pattern: Pattern) -> usize {
        if self.is_looped && !pattern.is_invariant(&self.vector) {
            return self.outer.len() + 1;
        }
        self.outer.iter().rposition(|axis| !pattern.is_invariant(axis)).map_or(0, |axis| axis + 1)
    }

    /// Whether the loops come back to an element after its accumulators are finished.
    pub(super) fn revisits(&self, pattern: Pattern) -> bool {
        self.outer.iter().take(self.depth(pattern)).any(|axis| pattern.is_invariant(axis))
    }
}

impl Vectoriser<'_> {
    /// What a point gives: one term, or the two products of a part of a complex product.
    fn terms(&self, store: usize, kind: Reduction, values: &[Lanes], register: usize) -> SmallVec<[Term; 2]> {
        let value = self.nest.stores[store].value;
        let (expr, elem) = &self.nest.exprs[value];
        let absorbs = kind == Reduction::Sum && elem.is_float() && self.uses[value] == 1;
        let factors = |value: usize| match &self.nest.exprs[value].0 {
            Expr::Calc(Calc::Binary(Binary::Mul), args) if absorbs && self.c.fma && self.uses[value] == 1 => {
                Some([0, 1].map(|k| values[args[k]][register]))
            }
            _ => None,
        };
        match expr {
            Expr::Calc(Calc::Unary(Unary::Neg), args) if absorbs => {
                smallvec![Term::Negated(values[args[0]][register])]
            }
            Expr::Calc(Calc::Terms(op), args)
                if let [Some([a, b]), Some([c, d])] = [args[0], args[1]].map(factors) =>
            {
                let second =
                    if *op == Binary::Add { Term::Product(c, d) } else { Term::NegatedProduct(c, d) };
                smallvec![Term::Product(a, b), second]
            }
            _ => smallvec![
                factors(value).map_or(Term::Plain(values[value][register]), |[a, b]| Term::Product(a, b))
            ],
        }
    }

    /// The instruction that gives `total` with a term more. The total goes last, where it is on the shortest path.
    fn with_term(&mut self, kind: Reduction, elem: Elem, total: Value, term: Term) -> Inst {
        match term {
            Term::Negated(x) => Inst::new(Op::Sub, &[total, x]),
            Term::Product(a, b) => Inst::new(Op::MulAdd, &[a, b, total]),
            Term::NegatedProduct(a, b) => Inst::new(Op::NegMulAdd, &[a, b, total]),
            Term::Plain(x) if kind == Reduction::Sum => {
                Inst::new(if elem.is_float() { Op::Add } else { Op::IntAdd }, &[x, total])
            }
            Term::Plain(x) => {
                let total = self.c.b.read(total);
                Inst::new(Op::Copy, &[self.c.binary(combiner(kind, elem), elem, x, total)])
            }
        }
    }

    pub(super) fn reduce(
        &mut self,
        store: usize,
        pattern: Pattern,
        (kind, fresh): (Reduction, bool),
        values: &[Lanes],
    ) {
        let (plan, elem, value) = (self.plan, pattern.elem, &values[self.nest.stores[store].value]);
        let (depth, is_fresh) = (plan.depth(pattern), fresh && !plan.revisits(pattern));
        let width = self.c.b.ty(value[0]).width();
        let is_horizontal = pattern.is_invariant(&plan.vector);
        let spans_slices = plan.inner.as_ref().is_some_and(|inner| pattern.is_invariant(inner));
        if !is_horizontal && !spans_slices && depth >= plan.outer.len() {
            if is_fresh {
                return self.store(pattern, value);
            }
            let before = self.load(pattern);
            let totals = self.c.resized(&before, width).into_iter().enumerate().map(|(register, total)| {
                self.terms(store, kind, values, register).into_iter().fold(total, |total, term| {
                    let inst = self.with_term(kind, elem, total, term);
                    self.c.b.pinned(inst, self.c.b.ty(total))
                })
            });
            let totals = totals.collect();
            return self.store(pattern, &totals);
        }

        let start = self.c.constant_of(identity(kind, elem), width);
        let points = (!is_horizontal).then_some((self.position, self.c.points));
        let offset = |points: Option<(Position, usize)>| points.map(|(position, _)| position.offset);
        let serves = |other: &Accumulator| other.pattern == pattern && offset(other.points) == offset(points);
        let number = self.accumulators.iter().position(serves).unwrap_or_else(|| {
            let chains =
                CHAINS.div_ceil(self.nest.stores.len() * if spans_slices { 1 } else { plan.slices() });
            let count = if is_horizontal { value.len().min(chains) } else { value.len() };
            let level = if depth > plan.outer.len() { self.c.b.level() } else { depth };
            let variables = (0..count).map(|_| self.c.b.variable(level, start)).collect();
            self.accumulators.push(Accumulator { pattern, kind, is_fresh, depth, points, variables });
            self.accumulators.len() - 1
        });
        for (register, (_, active)) in self.c.registers(width).enumerate() {
            let terms = if is_horizontal && active < self.c.b.lanes(width) {
                let mask = self.c.b.prefix(active, width);
                smallvec![Term::Plain(self.c.choose(mask, value[register], start))]
            } else {
                self.terms(store, kind, values, register)
            };
            let variables = &self.accumulators[number].variables;
            let variable = variables[register % variables.len()];
            for term in terms {
                let inst = self.with_term(kind, elem, variable, term);
                self.c.b.assign(variable, inst);
            }
        }
    }

    /// Stores the accumulators that have this many loops around them.
    pub(super) fn finish_accumulators(&mut self, depth: usize) {
        let finished: Vec<_> =
            self.accumulators.extract_if(.., |accumulator| accumulator.depth == depth).collect();
        for Accumulator { pattern, kind, is_fresh, points, variables, .. } in finished {
            let (op, elem) = (combiner(kind, pattern.elem), pattern.elem);
            let mut totals: Lanes = variables.iter().map(|&variable| self.c.b.read(variable)).collect();
            if points.is_none() {
                let total = totals.into_iter().reduce(|a, b| self.c.binary(op, elem, a, b));
                let mut total = total.expect("an accumulator has a variable");
                let mut bytes = self.c.b.vector_bytes();
                while bytes > self.c.b.ty(total).width().bytes() {
                    bytes /= 2;
                    let swapped = self.c.b.op(Op::Swap(bytes as u8), &[total]);
                    total = self.c.binary(op, elem, total, swapped);
                }
                totals = Lanes::from_elem(total, 1);
            }
            (self.position, self.c.points) = points.unwrap_or((Position::default(), 1));
            if !is_fresh {
                let before = self.load(pattern);
                totals = self.c.zip(&totals, &before, |c, total, before| c.binary(op, elem, total, before));
            }
            self.store(pattern, &totals);
        }
    }
}
