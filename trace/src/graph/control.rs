//! Builds the nodes that have bodies.

use std::sync::Arc;

use super::{Builder, Call, Cond, Elem, Graph, Id, Loop, Op, Rule, Type};

/// A graph whose last inputs stand for nodes of the builder around it.
#[derive(Clone, Debug)]
pub struct Closure {
    /// From `(parameter.., captured..)` to the results.
    pub graph: Graph,
    /// The nodes that it captured.
    pub captured: Vec<Id>,
}

impl Closure {
    /// The number of inputs that are not captured.
    fn parameters(&self) -> usize {
        self.graph.inputs().len() - self.captured.len()
    }
}

impl Op {
    /// The type of result `k` of a node that has several.
    pub fn result(&self, k: usize) -> Type {
        let output = |graph: &Graph| graph.ty(graph.outputs()[k]).clone();
        match self {
            Op::Cond(cond) => output(&cond.then),
            Op::Call(call) => output(&call.body),
            Op::Loop(looped) if k < looped.carries => output(&looped.body),
            Op::Loop(looped) if k < looped.body.outputs().len() => {
                output(&looped.body).stacked(looped.capacity)
            }
            _ => Type::scalar(Elem::I64),
        }
    }

    /// The graphs that run when this op does. A [`Call`]'s rule is not among them.
    pub fn bodies(&self) -> impl Iterator<Item = &Graph> {
        let bodies = match self {
            Op::Cond(cond) => [Some(&cond.then), Some(&cond.otherwise)],
            Op::Loop(looped) => [Some(&looped.body), None],
            Op::Call(call) => [Some(&call.body), None],
            _ => [None, None],
        };
        bodies.into_iter().flatten()
    }

    /// Whether the node stands for several results and is not itself a value.
    pub fn has_body(&self) -> bool {
        matches!(self, Op::Cond(_) | Op::Loop(_) | Op::Call(_))
    }

    /// The number of results that [`Op::Get`] can read; 0 for a node that is itself a value.
    pub fn results(&self) -> usize {
        match self {
            Op::Cond(cond) => cond.then.outputs().len(),
            Op::Call(call) => call.body.outputs().len(),
            Op::Loop(looped) => looped.body.outputs().len() + 1,
            _ => 0,
        }
    }
}

impl Loop {
    /// The `capacity` of a loop that has no bound.
    pub const UNBOUNDED: usize = i64::MAX as usize;

    /// Whether each step hands carry `k` on as it came.
    pub fn passes_through(&self, k: usize) -> bool {
        self.body.node(self.body.outputs()[k]).op == Op::Input(1 + k as u32)
    }
}

impl Graph {
    /// Whether this node is a loop that may leave most rows of its stacks unwritten. Those rows cost nothing for
    /// as long as the stacks are neither copied nor stacked again, so it is run again where they are needed.
    pub(crate) fn has_spare_rows(&self, id: Id) -> bool {
        /// So few rows cost less than a second run.
        const FEW: usize = 64;
        let node = self.node(id);
        let Op::Loop(looped) = &node.op else { return false };
        let ends_early = looped.guarded || !matches!(self.node(node.args[0]).op, Op::Const(_));
        ends_early && looped.capacity > FEW
    }

    /// The loop, if this node is one of its stacks.
    pub(crate) fn stacked_by(&self, id: Id) -> Option<Id> {
        let Op::Get(k) = self.node(id).op else { return None };
        let source = self.node(id).args[0];
        let Op::Loop(looped) = &self.node(source).op else { return None };
        (looped.carries..looped.body.outputs().len()).contains(&(k as usize)).then_some(source)
    }
}

impl Type {
    /// The type of `count` such values along a new first axis.
    pub fn stacked(&self, count: usize) -> Type {
        let mut ty = self.clone();
        ty.shape.insert(0, count);
        ty
    }
}

impl Builder {
    /// Adds a node that has several results, and gives them all.
    pub fn several(&mut self, op: Op, args: &[Id]) -> Vec<Id> {
        let node = self.intern(op.clone(), args, Type::new(Elem::Bool, &[0]));
        (0..op.results()).map(|k| self.add(Op::Get(k as u32), &[node], op.result(k))).collect()
    }

    /// The results of `then` on `args` if `condition` holds, and else those of `otherwise`.
    pub fn cond(&mut self, condition: Id, args: &[Id], then: Closure, otherwise: Closure) -> Vec<Id> {
        let captured = union(&[&then, &otherwise]);
        let operands = [&[condition], args, &captured].concat();
        let then = self.widened(then, args.len(), &captured);
        let otherwise = self.widened(otherwise, args.len(), &captured);
        self.several(Op::Cond(Arc::new(Cond { then, otherwise })), &operands)
    }

    /// The results `(carry.., stack.., steps taken)` of a [`Loop`] whose body takes `(step, carry..)`.
    pub fn looped(
        &mut self,
        trips: Id,
        init: &[Id],
        body: Closure,
        capacity: usize,
        guarded: bool,
    ) -> Vec<Id> {
        let operands = [&[trips], init, &body.captured].concat();
        let looped =
            Loop { body: self.bounded(body.graph, capacity), carries: init.len(), capacity, guarded };
        self.several(Op::Loop(Arc::new(looped)), &operands)
    }

    /// A loop's body without the index checks that a step below `capacity` is sure to pass.
    fn bounded(&self, body: Graph, capacity: usize) -> Graph {
        if capacity == 0 || !body.nodes.iter().any(|node| matches!(node.op, Op::Index { .. })) {
            return body;
        }
        let mut inner = self.nested();
        inner.steps = Some(capacity);
        let inputs = inner.inputs(body.inputs());
        let outputs = inner.inline(&body, &inputs);
        inner.finish(&outputs)
    }

    /// The results of `body` on `args`, whose inner values reverse mode computes again.
    pub fn checkpoint(&mut self, args: &[Id], body: Closure) -> Vec<Id> {
        let operands = [args, &body.captured].concat();
        self.several(Op::Call(Arc::new(Call { body: body.graph, rule: Rule::Checkpoint })), &operands)
    }

    /// The results of `body` on `args`. `tangent` takes `(arg.., result.., tangent of each arg..)` and gives the
    /// tangent of each result. Tangents have the types of their values; those that are not floats are
    /// ignored.
    pub fn custom_jvp(&mut self, args: &[Id], body: Closure, tangent: Closure) -> Vec<Id> {
        let captured = union(&[&body, &tangent]);
        let body = self.widened(body, args.len(), &captured);
        let rule = Rule::Jvp { args: args.len(), tangent: self.widened(tangent, args.len(), &captured) };
        self.several(Op::Call(Arc::new(Call { body, rule })), &[args, &captured].concat())
    }

    /// The results of `body` on `args`. `forward` takes `args` and gives `(result.., saved..)`; `backward`
    /// takes `(saved.., cotangent of each result..)` and gives the cotangent of each of `args`.
    pub fn custom_vjp(&mut self, args: &[Id], body: Closure, forward: Closure, backward: Closure) -> Vec<Id> {
        let captured = union(&[&body, &forward, &backward]);
        let operands = [args, &captured].concat();
        let body = self.widened(body, args.len(), &captured);
        let forward = self.widened(forward, args.len(), &captured);
        let backward = self.widened(backward, 0, &operands);
        let rule = Rule::Vjp { args: args.len(), forward, backward };
        self.several(Op::Call(Arc::new(Call { body, rule })), &operands)
    }

    /// The graph of `closure` with an input for each of `captured`, which holds all that it captured, after
    /// its first `at` parameters.
    fn widened(&self, closure: Closure, at: usize, captured: &[Id]) -> Graph {
        let parameters = closure.parameters();
        if at == parameters && closure.captured == captured {
            return closure.graph;
        }
        let mut inner = self.nested();
        let types = closure.graph.inputs();
        let mut args: Vec<Id> = types[..at].iter().map(|ty| inner.input(ty.clone())).collect();
        let inputs: hashbrown::HashMap<Id, Id> =
            captured.iter().map(|&id| (id, inner.input(self.ty(id).clone()))).collect();
        args.extend(types[at..parameters].iter().map(|ty| inner.input(ty.clone())));
        args.extend(closure.captured.iter().map(|id| inputs[id]));
        let outputs = inner.inline(&closure.graph, &args);
        inner.finish(&outputs)
    }
}

/// Every node that one of the closures captured, once.
fn union(closures: &[&Closure]) -> Vec<Id> {
    let mut seen = hashbrown::HashSet::new();
    closures.iter().flat_map(|closure| &closure.captured).copied().filter(|&id| seen.insert(id)).collect()
}
