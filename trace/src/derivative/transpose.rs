//! The second half of reverse mode: sweeps a linear graph from its outputs to its inputs.

use hashbrown::HashMap;

use super::Result;
use super::accumulator::{Accumulator, Patch};
use super::address::is_view;
use super::masked::Masked;
use super::place::{Place, last_writes};
use crate::graph::{Args, Binary, Builder, Combine, Graph, Id, Op, Reduction, Shape, Type, Unary, deeper};

/// In a loop, a view with this many times the elements that are read from it gets no cotangent of its own.
pub(super) const SPARSE: usize = 16;

/// What a sweep is inside.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    /// Whether it runs at each step of a loop, and must cost no more than what it touches.
    pub in_loop: bool,
    /// Whether its builder may hold the forward pass too, which a recomputation must be kept apart from.
    pub beside_forward: bool,
}

impl Scope {
    pub const TOP: Scope = Scope { in_loop: false, beside_forward: true };
}

pub(super) struct Sweep<'a> {
    pub b: &'a mut Builder,
    pub graph: &'a Graph,
    /// For each node, whether it depends on a tangent. The others are known, and computed when first read.
    pub linear: &'a [bool],
    pub scope: Scope,
    /// Whether it has reversed a loop.
    pub has_looped: bool,
    values: Vec<Option<Id>>,
    /// The cotangents of the nodes that have been sent one and not yet passed it on.
    sums: HashMap<Id, Accumulator>,
}

impl<'a> Sweep<'a> {
    pub fn new(b: &'a mut Builder, graph: &'a Graph, linear: &'a [bool], scope: Scope) -> Sweep<'a> {
        Sweep {
            b,
            graph,
            linear,
            scope,
            has_looped: false,
            values: vec![None; graph.len()],
            sums: HashMap::new(),
        }
    }

    /// Gives a known node its value.
    pub fn know(&mut self, id: Id, value: Id) {
        self.values[id.index()] = Some(value);
    }

    /// Adds to the accumulator of each input what the `seeds`, cotangents of nodes, send it.
    pub fn run(
        mut self,
        seeds: impl Iterator<Item = (Id, Masked)>,
        inputs: Vec<Accumulator>,
    ) -> Result<Vec<Accumulator>> {
        let site = self.b.site;
        let inputs = self.sweep(seeds, inputs);
        self.b.site = site;
        inputs
    }

    fn sweep(
        &mut self,
        seeds: impl Iterator<Item = (Id, Masked)>,
        mut inputs: Vec<Accumulator>,
    ) -> Result<Vec<Accumulator>> {
        let (graph, linear) = (self.graph, self.linear);
        let number =
            |id| if let Op::Input(number) = graph.node(id).op { Some((id, number as usize)) } else { None };
        let numbers: Vec<(Id, usize)> =
            graph.ids().filter(|id| linear[id.index()]).filter_map(number).collect();
        self.sums.extend(numbers.iter().map(|&(id, number)| (id, std::mem::take(&mut inputs[number]))));
        seeds.for_each(|(id, cotangent)| self.send(id, cotangent));

        let mut results: HashMap<Id, Vec<Option<Masked>>> = HashMap::new();
        for id in graph.ids().rev().filter(|&id| linear[id.index()] && number(id).is_none()) {
            let node = graph.node(id);
            self.b.site = node.site.derivative();
            if node.op.has_body() {
                if let Some(cotangents) = results.remove(&id) {
                    deeper(|| self.control(id, &cotangents))?;
                }
            } else if let Some(cotangent) = self.take(id) {
                if let Op::Get(k) = node.op {
                    let count = graph.node(node.args[0]).op.results();
                    results.entry(node.args[0]).or_insert_with(|| vec![None; count])[k as usize] =
                        Some(cotangent);
                } else {
                    self.step(id, cotangent);
                }
            }
        }
        numbers.iter().for_each(|&(id, number)| inputs[number] = self.sums.remove(&id).unwrap_or_default());
        Ok(inputs)
    }

    /// The value of a known node.
    pub fn value(&mut self, id: Id) -> Id {
        let site = self.b.site;
        let mut pending = Args::from_slice(&[id]);
        while let Some(&next) = pending.last() {
            let (node, before) = (self.graph.node(next), pending.len());
            if self.values[next.index()].is_some() {
                pending.pop();
                continue;
            }
            debug_assert!(!matches!(node.op, Op::Input(_)), "every known input was given a value");
            pending.extend(node.args.iter().rev().copied().filter(|arg| self.values[arg.index()].is_none()));
            if pending.len() == before {
                let args: Args = node.args.iter().filter_map(|arg| self.values[arg.index()]).collect();
                self.b.site = node.site;
                self.values[next.index()] =
                    Some(self.b.add(node.op.clone(), &args, self.graph.ty(next).clone()));
            }
        }
        self.b.site = site;
        self.values[id.index()].expect("it was just computed")
    }

    /// The builder, and the accumulator of a linear node.
    pub fn sum(&mut self, id: Id) -> (&mut Builder, &mut Accumulator) {
        (self.b, self.sums.entry(id).or_default())
    }

    /// Takes away all that has been sent to `id`.
    pub fn take(&mut self, id: Id) -> Option<Masked> {
        self.sums.remove(&id).and_then(|sum| sum.resolve(self.b, self.graph.ty(id)))
    }

    /// Adds to the cotangent of `id`. A known node among the terms of a linear op is zero, and has none.
    pub fn send(&mut self, id: Id, cotangent: Masked) {
        self.send_with(id, |_| cotangent);
    }

    pub fn send_with(&mut self, id: Id, cotangent: impl FnOnce(&mut Builder) -> Masked) {
        if self.linear[id.index()] {
            let (b, sum) = self.sum(id);
            let cotangent = cotangent(b);
            sum.add(b, cotangent);
        }
    }

    /// Passes on the cotangent `ct` of a node that has no body.
    fn step(&mut self, id: Id, ct: Masked) {
        let (graph, node) = (self.graph, self.graph.node(id));
        let (x, last) = (node.args[0], node.args[node.args.len() - 1]);
        let Type { elem, shape } = graph.ty(x);
        match &node.op {
            Op::Unary(Unary::Neg) => self.send_with(x, |b| ct.negated(b)),
            Op::Binary(op @ (Binary::Add | Binary::Sub)) => {
                self.send(x, ct);
                self.send_with(last, |b| if *op == Binary::Sub { ct.negated(b) } else { ct });
            }
            Op::Binary(op @ (Binary::Mul | Binary::Div)) => {
                let (operand, factor) = if self.linear[x.index()] { (x, last) } else { (last, x) };
                let factor = self.value(factor);
                self.send_with(operand, |b| ct.scaled(b, *op, factor));
            }
            Op::Select => {
                let condition = self.value(x);
                self.send_with(node.args[1], |b| ct.only(b, condition));
                let opposite = self.b.unary(Unary::Not, condition);
                self.send_with(last, |b| ct.only(b, opposite));
            }
            // A custom rule may print its tangent.
            Op::Barrier => self.send(x, ct),
            Op::Cast => self.send_with(x, |b| ct.cast(b, *elem)),
            Op::Reduce(Reduction::Sum, _) => {
                self.send_with(x, |b| ct.moved(b, |b, ct| b.broadcast(ct, shape)))
            }
            Op::CumSum(axis) => {
                let flip = |b: &mut Builder, x| b.flip(x, *axis);
                self.send_with(x, |b| ct.moved(b, flip).accumulated(b, *axis).moved(b, flip));
            }
            Op::MatMul => self.product(x, last, ct),
            Op::Linalg(kind) => self.routine(*kind, &node.args, ct),
            Op::Reshape => self.send_with(x, |b| ct.moved(b, |b, ct| b.reshape(ct, shape))),
            Op::Permute(order) => {
                let mut inverse = shape.clone();
                order.iter().enumerate().for_each(|(k, &axis)| inverse[axis] = k);
                self.send_with(x, |b| ct.moved(b, |b, ct| b.permute(ct, &inverse)));
            }
            Op::Broadcast => {
                let stretched = (0..shape.len()).filter(|&k| shape[k] != graph.ty(id).shape[k]).collect();
                self.send_with(x, |b| ct.summed(b, stretched));
            }
            Op::Concat(axis) => {
                let mut start = 0;
                for &part in &node.args {
                    let len = graph.ty(part).shape[*axis];
                    self.send_with(part, |b| ct.moved(b, |b, ct| b.narrow(ct, *axis, start, len)));
                    start += len;
                }
            }
            Op::Slice(_) | Op::Gather(_) => self.read(id, ct),
            Op::Update(_, combine) | Op::Scatter(_, combine) => self.written(id, *combine, ct),
            op => unreachable!("no derivative rule applies {op:?} to a tangent"),
        }
    }

    /// A product of `left` and `right`, one of which is known.
    fn product(&mut self, left: Id, right: Id, ct: Masked) {
        let rows = self.graph.ty(left).shape.len() - 2;
        let known = self.value(if self.linear[left.index()] { right } else { left });
        let known = self.b.transpose(known);
        // The sum runs along `axis` of the cotangent, and the `other` axis of the known factor.
        let factors = |b: &mut Builder, axis: usize, other: usize| match ct.bounds(b, axis) {
            Some(read) => {
                let ct = ct.moved(b, |b, ct| b.narrow(ct, axis, read.start, read.len()));
                let known = b.narrow(known, other, read.start, read.len());
                (ct, ct.partner(b, known, other))
            }
            None => (ct, ct.partner(b, known, other)),
        };
        self.send_with(left, |b| {
            let (ct, known) = factors(b, rows + 1, rows);
            ct.contracted(b, rows + 1, |b, ct| b.matmul(ct, known))
        });
        self.send_with(right, |b| {
            let (ct, known) = factors(b, rows, rows + 1);
            ct.contracted(b, rows, |b, ct| b.matmul(known, ct))
        });
    }

    /// The part of its first operand that a slice, gather, update or scatter touches.
    fn place(&mut self, id: Id) -> Place {
        let node = self.graph.node(id);
        match &node.op {
            Op::Slice(window) | Op::Update(window, _) => Place::Window(window.clone()),
            Op::Gather(axis) | Op::Scatter(axis, _) => {
                Place::Rows { axis: *axis, indices: self.value(node.args[1]) }
            }
            op => unreachable!("{op:?} has no place"),
        }
    }

    /// A slice or gather.
    fn read(&mut self, id: Id, ct: Masked) {
        let graph = self.graph;
        let (mut source, count) = (graph.node(id).args[0], graph.ty(id).count());
        let mut patch = Patch { view: graph.ty(source).shape.clone(), place: self.place(id), part: ct };
        if self.scope.in_loop && graph.ty(source).count() > SPARSE.saturating_mul(count) {
            if graph.node(source).op == Op::Reshape {
                source = graph.node(source).args[0];
            }
            if is_view(&graph.node(source).op) {
                let (base, indices) = self.address(id);
                let part = ct.moved(self.b, |b, ct| b.reshape(ct, &[count]));
                let view = Shape::from_slice(&[graph.ty(base).count()]);
                (source, patch) = (base, Patch { view, place: Place::Rows { axis: 0, indices }, part });
            }
        }
        self.sum(source).1.add_patch(patch);
    }

    /// An update or scatter.
    fn written(&mut self, id: Id, combine: Combine, ct: Masked) {
        let (args, place) = (&self.graph.node(id).args, self.place(id));
        let (base, part) = (args[0], args[args.len() - 1]);
        let (shape, whole) = (&self.graph.ty(part).shape, &self.graph.ty(id).shape);
        self.send_with(part, |b| {
            let read = ct.moved(b, |b, ct| place.read(b, ct, shape));
            match place {
                Place::Rows { axis, indices } if combine == Combine::Set && place.may_repeat(b) => {
                    let kept = last_writes(b, indices, whole[axis], axis, shape);
                    read.only(b, kept)
                }
                _ => read,
            }
        });
        let cleared = |b: &mut Builder, x| {
            let nothing = b.zero(Type::new(b.elem(x), shape));
            place.write(b, x, nothing, Combine::Set)
        };
        self.send_with(base, |b| match combine {
            Combine::Set => {
                Masked { mask: Some(Masked::support(b, Some(ct), whole)), ..ct }.moved(b, cleared)
            }
            Combine::Add => ct,
        });
    }
}
