//! `sum(a + b)` becomes `sum(a) + sum(b)` where `b` is fixed and costly, so that a call has no need of `b`.

use super::facts::{Facts, Kind};
use super::{Storing, cost};
use crate::graph::{Axes, Binary, Builder, Elem, Graph, Id, Op, Reduction, Unary};

/// The most additions between a sum and a term that is looked at.
const DEPTH: usize = 8;

/// A node with a sign: whether it is subtracted.
type Term = (Id, bool);

pub(super) struct Terms<'a> {
    pub graph: &'a Graph,
    pub facts: &'a Facts,
    pub storing: Storing,
}

impl Terms<'_> {
    /// Its axes, if the node is a sum with a term to set apart. Two totals of `f32` would each be rounded, and so
    /// lose what cancels between them.
    pub fn axes_to_regroup(&self, id: Id) -> Option<Axes> {
        let node = self.graph.node(id);
        let Op::Reduce(Reduction::Sum, axes) = node.op else { return None };
        let applies = self.graph.ty(id).elem == Elem::F64 && self.facts[id].kind == Kind::Varying;
        (applies && self.has_fixed_term(node.args[0], DEPTH)).then_some(axes)
    }

    /// Such a sum as two. `values` has the copy in `b` of each node before it.
    pub fn in_two(&self, b: &mut Builder, values: &[Id], id: Id, axes: Axes) -> Id {
        let node = self.graph.node(id);
        let parts = self.parts(b, values, node.args[0], DEPTH);
        b.site = node.site;
        let [rest, fixed] = parts.map(|part| part.map(|(x, sign)| (b.reduce(Reduction::Sum, x, axes), sign)));
        match joined(b, rest, fixed).expect("a sum has a term") {
            (total, true) => b.unary(Unary::Neg, total),
            (total, false) => total,
        }
    }

    /// The operands of a node that only adds them up or reshapes one, for the sum alone.
    fn operands(&self, id: Id, depth: usize) -> &[Id] {
        let node = self.graph.node(id);
        let adds =
            matches!(node.op, Op::Binary(Binary::Add | Binary::Sub) | Op::Unary(Unary::Neg) | Op::Reshape);
        let is_own = self.facts[id].kind == Kind::Varying && self.facts.readers[id.index()] == 1;
        if adds && is_own && depth > 0 { &node.args } else { &[] }
    }

    /// Data as they were given are no such term: `sum(x - data)` keeps the digits that cancel in each element.
    fn is_fixed_term(&self, mut id: Id) -> bool {
        let is_fixed = self.facts[id].kind == Kind::Fixed;
        while matches!(self.graph.node(id).op, Op::Reshape | Op::Broadcast) {
            id = self.graph.node(id).args[0];
        }
        is_fixed
            && !cost::is_view(self.graph, id)
            && (self.storing == Storing::All || self.facts.is_worth_storing(self.graph, id, false))
    }

    fn has_fixed_term(&self, id: Id, depth: usize) -> bool {
        self.is_fixed_term(id)
            || self.operands(id, depth).iter().any(|&arg| self.has_fixed_term(arg, depth - 1))
    }

    /// A node without its fixed terms, and their total. `values` has the copy in `b` of each node.
    fn parts(&self, b: &mut Builder, values: &[Id], id: Id, depth: usize) -> [Option<Term>; 2] {
        let (node, whole) = (self.graph.node(id), Some((values[id.index()], false)));
        if self.is_fixed_term(id) {
            return [None, whole];
        }
        if !self.has_fixed_term(id, depth) {
            return [whole, None];
        }
        let parts: Vec<_> = node.args.iter().map(|&arg| self.parts(b, values, arg, depth - 1)).collect();
        let negated = |term: Option<Term>| term.map(|(x, sign)| (x, !sign));
        b.site = node.site;
        [0, 1].map(|k| match node.op {
            Op::Reshape => parts[0][k].map(|(x, sign)| (b.reshape(x, &self.graph.ty(id).shape), sign)),
            Op::Unary(_) => negated(parts[0][k]),
            Op::Binary(Binary::Sub) => joined(b, parts[0][k], negated(parts[1][k])),
            _ => joined(b, parts[0][k], parts[1][k]),
        })
    }
}

fn joined(b: &mut Builder, first: Option<Term>, second: Option<Term>) -> Option<Term> {
    let (Some((x, sign)), Some((y, other))) = (first, second) else { return first.or(second) };
    Some(match (sign, other) {
        (false, true) => (b.binary(Binary::Sub, x, y), false),
        (true, false) => (b.binary(Binary::Sub, y, x), false),
        _ => (b.binary(Binary::Add, x, y), sign),
    })
}
