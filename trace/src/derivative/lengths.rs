//! Squares of `abs`, `hypot` and `norm`.
//!
//! Such a length has a kink at 0, where its slope is taken as 0, so by the product rule its square would have no
//! curvature there. The square is smooth, and takes its tangent from the sum of squares instead. That goes for the
//! product of any two multiples of one length, as in `(norm(v) / s)^2`, `std(v)^2` or `k * abs(x) * abs(x)`.

use std::cell::RefCell;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::builtin::axes_of;
use super::formula::Page;
use super::forward::{Dual, Mode, step};
use crate::graph::{
    Args, Axes, Binary, Builder, Builtin, Elem, Func, Graph, Id, Op, Rule, Type, Unary, deeper,
};

/// Constant factors this near to 1 can be applied to a square, in any order, with no fear for its range.
const MODERATE: std::ops::Range<f64> = 1e-6..1e6;

/// A length, or what comes of one by scaling and moving its elements.
#[derive(Clone)]
struct Length {
    /// The node that has the kink.
    kink: Id,
    args: SmallVec<[Dual; 2]>,
    origin: Origin,
}

#[derive(Clone, Copy)]
enum Origin {
    /// It has this value: the root of the sum of the squares of `args`, along `axes`.
    Kink { value: Id, axes: Axes },
    /// Each element of this value is one of those of `args`, not all of which need be lengths.
    Picked { value: Id },
    /// It is linear in this one of `args`.
    Operand(usize),
}

/// The product of two multiples of a length, with its smooth tangent.
#[derive(Clone, Copy)]
struct Square {
    dual: Dual,
    /// Where the length is 0.
    at_kink: Id,
    /// Whether that tangent is as good as the product rule's elsewhere too.
    in_range: bool,
}

/// The lengths among the nodes of a graph that is being differentiated.
pub(super) struct Lengths<'a> {
    graph: &'a Graph,
    mode: Mode,
    found: HashMap<Id, Length>,
    products: HashMap<[Id; 2], Option<Square>>,
}

impl<'a> Lengths<'a> {
    pub fn new(graph: &'a Graph, mode: Mode) -> Lengths<'a> {
        Lengths { graph, mode, found: HashMap::new(), products: HashMap::new() }
    }

    /// Takes note of the node `id` if it is a length. `dual` is its value, or its first result.
    pub fn note(&mut self, id: Id, args: &[Dual], dual: Dual) {
        let node = self.graph.node(id);
        let kink = |axes| Some((id, Origin::Kink { value: dual.value, axes }));
        let operand = |k: usize| Some((self.found.get(&self.key(node.args[k]))?.kink, Origin::Operand(k)));
        let found = match &node.op {
            _ if dual.tangent.is_none() => None,
            Op::Unary(Unary::Abs) | Op::Math(Func::Hypot) => kink(Axes(0)),
            Op::Call(call) if call.rule == Rule::Builtin(Builtin::Norm) => kink(axes_of(call)),
            _ if self.found.is_empty() => None,
            Op::Binary(Binary::Mul) => operand(0).or_else(|| operand(1)),
            Op::Binary(Binary::Div) | Op::Unary(Unary::Neg) | Op::Cast | Op::Settle | Op::Barrier => {
                operand(0)
            }
            Op::Reshape | Op::Permute(_) | Op::Broadcast | Op::Slice(_) | Op::Gather(_) => operand(0),
            Op::Select | Op::Concat(_) => {
                (0..args.len()).find_map(operand).map(|_| (id, Origin::Picked { value: dual.value }))
            }
            _ => None,
        };
        self.found.extend(found.map(|(kink, origin)| (id, Length { kink, args: args.into(), origin })));
    }

    /// The node `id` on `args`, if it is the square of a length, or may be.
    pub fn square(&mut self, b: &mut Builder, id: Id, args: &[Dual]) -> Option<Dual> {
        let node = self.graph.node(id);
        let [x, y] = match node.op {
            _ if self.found.is_empty() => return None,
            Op::Binary(Binary::Mul) => [node.args[0], node.args[1]],
            Op::Math(Func::Pow) if b.uniform(args[1].value).is_none() => [node.args[0]; 2],
            _ => return None,
        }
        .map(|factor| self.key(factor));
        if self.found.get(&x)?.kink != self.found.get(&y)?.kink {
            return None;
        }
        let usual = step(b, self.mode, &node.op, args, self.graph.ty(id));
        let square = self.product(b, x, y)?;
        let page = Page { builder: RefCell::new(b), mode: self.mode };
        let (smooth, at_kink) = (page.dual(square.dual).1, page.known(square.at_kink));
        let tangent = match node.op {
            Op::Binary(_) if square.in_range => smooth,
            Op::Binary(_) => smooth.or(at_kink, page.dual(usual).1),
            _ => {
                smooth.or(at_kink.binary(Binary::And, page.known(args[1].value).is(2.0)), page.dual(usual).1)
            }
        };
        Some(Dual { tangent: tangent.masked, ..usual })
    }

    /// A norm goes by the node of its call.
    fn key(&self, id: Id) -> Id {
        self.graph.operand_of(&Op::Get(0), id).unwrap_or(id)
    }

    /// The product of two lengths that have one kink, unless their elements were moved in different ways.
    fn product(&mut self, b: &mut Builder, x: Id, y: Id) -> Option<Square> {
        let pair = [x.max(y), x.min(y)];
        if let Some(&known) = self.products.get(&pair) {
            return known;
        }
        let product =
            deeper(|| self.peeled(b, pair[0], pair[1]).or_else(|| self.peeled(b, pair[1], pair[0])));
        self.products.insert(pair, product);
        product
    }

    /// That product, by doing the last op of `x` after it.
    fn peeled(&mut self, b: &mut Builder, x: Id, y: Id) -> Option<Square> {
        let Length { mut args, origin, .. } = self.found[&x].clone();
        let k = match origin {
            Origin::Kink { value, axes } => return (x == y).then(|| self.summed(b, x, value, axes)),
            Origin::Picked { value } => return (x == y).then(|| self.picked(b, x, value)),
            Origin::Operand(k) => k,
        };
        let (node, ty) = (self.graph.node(x), self.graph.ty(x));
        let (inner, scales) =
            (self.key(node.args[k]), matches!(node.op, Op::Binary(_) | Op::Unary(_) | Op::Barrier));
        let mut square = match x == y {
            true => self.product(b, inner, inner)?,
            false if scales => self.product(b, inner, y)?,
            false => return None,
        };
        for _ in 0..if scales && x == y { 2 } else { 1 } {
            args[k] = square.dual;
            square.dual = step(b, self.mode, &node.op, &args, ty);
        }
        if let Op::Binary(_) = node.op {
            square.in_range &=
                b.uniform(args[1 - k].value).is_some_and(|c| MODERATE.contains(&c.to_f64().abs()));
        } else if !node.op.is_elementwise() {
            let operands: Args =
                [square.at_kink].into_iter().chain(args.get(1).map(|arg| arg.value)).collect();
            square.at_kink = b.add(node.op.clone(), &operands, Type::new(Elem::Bool, &ty.shape));
        }
        Some(square)
    }

    /// The operands of the length `id`, with the floats squared, and whether all those tangents are in range.
    fn squared_operands(&mut self, b: &mut Builder, id: Id) -> (SmallVec<[Dual; 2]>, bool) {
        let (mut args, mut in_range) = (self.found[&id].args.clone(), true);
        for (arg, &operand) in args.iter_mut().zip(&self.graph.node(id).args) {
            let (key, ty) = (self.key(operand), self.graph.ty(operand));
            if let Some(square) = self.found.contains_key(&key).then(|| self.product(b, key, key)).flatten() {
                (*arg, in_range) = (square.dual, in_range && square.in_range);
            } else if ty.elem.is_float() {
                *arg = step(b, self.mode, &Op::Binary(Binary::Mul), &[*arg, *arg], ty);
            }
        }
        (args, in_range)
    }

    /// The square of the kink `id`, which has this value.
    fn summed(&mut self, b: &mut Builder, id: Id, value: Id, axes: Axes) -> Square {
        let (parts, in_range) = self.squared_operands(b, id);
        let page = Page { builder: RefCell::new(b), mode: self.mode };
        let sum = parts.iter().map(|&part| page.dual(part).1).reduce(|ours, theirs| ours + theirs);
        let tangent = sum.and_then(|sum| if axes.0 == 0 { sum } else { sum.sum(axes) }.masked);
        let length = page.known(value);
        Square { dual: Dual { value: (length * length).id, tangent }, at_kink: length.is(0.0).id, in_range }
    }

    /// The square of the node `id` that picks elements, which has this value.
    fn picked(&mut self, b: &mut Builder, id: Id, value: Id) -> Square {
        let (args, in_range) = self.squared_operands(b, id);
        let dual = step(b, self.mode, &self.graph.node(id).op, &args, self.graph.ty(id));
        let zero = b.fill_like(value, 0.0);
        Square { dual, at_kink: b.binary(Binary::Eq, value, zero), in_range }
    }
}
