//! Builds the two graphs that a plan asks for.

use hashbrown::HashMap;

use super::facts::Kind;
use super::plan::Plan;
use crate::batch::batch;
use crate::graph::{Args, Builder, Closure, Elem, Graph, Id, Op, Range, Type, Visited, deeper};
use crate::optimise::tidied;

/// What is done once, and what is left for each call.
pub(super) fn cut(graph: &Graph, plan: &Plan, arguments: usize, assume_finite: bool) -> (Graph, Graph) {
    let mut cutter = Cutter { once: Builder::default(), ranges: HashMap::new() };
    cutter.once.assume_finite = assume_finite;
    let parameters = cutter.once.inputs(&graph.inputs()[arguments..]);
    let inputs: Vec<Option<Id>> =
        (0..arguments).map(|_| None).chain(parameters.into_iter().map(Some)).collect();
    let each = cutter.remainder(graph, plan, &inputs);

    let given = graph.inputs().iter().map(|_| Range::ANY);
    let ranges = given.chain(each.captured.iter().map(|id| cutter.ranges[id])).collect();
    let once = tidied(&cutter.once.finish(&each.captured), assume_finite);
    (once, tidied(&each.graph, assume_finite).with_ranges(ranges))
}

struct Cutter {
    once: Builder,
    /// The bounds of each node of `once` that is stored.
    ranges: HashMap<Id, Range>,
}

/// A graph under construction that captures stored nodes of `once`.
struct Remainder {
    b: Builder,
    captured: Vec<Id>,
    inputs: HashMap<Id, Id>,
}

impl Remainder {
    fn capture(&mut self, once: &Builder, stored: Id) -> Id {
        *self.inputs.entry(stored).or_insert_with(|| {
            self.captured.push(stored);
            self.b.input(once.ty(stored).clone())
        })
    }
}

impl Cutter {
    /// What is left of `graph`, which captures nodes of `once`. So are the `inputs` that are needed early.
    fn remainder(&mut self, graph: &Graph, plan: &Plan, inputs: &[Option<Id>]) -> Closure {
        let mut early = self.fixed(graph, plan, inputs);
        self.tabulate(graph, plan, &mut early);

        let mut rest = Remainder { b: self.once.nested(), captured: Vec::new(), inputs: HashMap::new() };
        let inputs = rest.b.inputs(graph.inputs());
        let stored = |cutter: &mut Cutter, rest: &mut Remainder, id: Id| {
            let value = early[id.index()].expect("what is stored is computed early");
            cutter.ranges.insert(value, plan.facts[id].range);
            let value = rest.capture(&cutter.once, value);
            if plan.facts[id].kind == Kind::Stepwise { rest.b.row(value, inputs[0]) } else { value }
        };
        // The walk does not stop at the results of a node, so those that are stored are found from it.
        let results: HashMap<(Id, usize), Id> = graph
            .ids()
            .filter_map(|id| match graph.node(id).op {
                Op::Get(k) if plan.roles[id.index()].is_stored => {
                    Some(((graph.node(id).args[0], k as usize), id))
                }
                _ => None,
            })
            .collect();
        let outputs = graph.walk(&inputs, |id, args| {
            let node = graph.node(id);
            rest.b.site = node.site;
            if plan.roles[id.index()].is_stored {
                return Visited::Value(stored(self, &mut rest, id));
            }
            if !node.op.has_body() {
                return Visited::Value(rest.b.add(node.op.clone(), args, graph.ty(id).clone()));
            }
            let mut values = match plan.bodies.get(&id) {
                Some(plans) => {
                    let operands: Vec<Option<Id>> = node.args.iter().map(|arg| early[arg.index()]).collect();
                    self.control(&mut rest, &node.op, args, plans, &operands)
                }
                None => rest.b.several(node.op.clone(), args),
            };
            for (k, value) in values.iter_mut().enumerate() {
                *value = results.get(&(id, k)).map_or(*value, |&result| stored(self, &mut rest, result));
            }
            Visited::Results(values)
        });
        Closure { graph: rest.b.finish(&outputs), captured: rest.captured }
    }

    /// The results of a loop or a branch with what is left of its bodies. `early` has its operands in `once`.
    fn control(
        &mut self,
        rest: &mut Remainder,
        op: &Op,
        args: &[Id],
        plans: &[Plan],
        early: &[Option<Id>],
    ) -> Vec<Id> {
        let mut body = |graph: &Graph, plan: &Plan, early: &[Option<Id>]| {
            let Closure { graph, captured } = deeper(|| self.remainder(graph, plan, early));
            Closure { graph, captured: captured.iter().map(|&id| rest.capture(&self.once, id)).collect() }
        };
        match op {
            Op::Loop(looped) => {
                let mut step = body(&looped.body, &plans[0], early);
                let (init, invariants) = args[1..].split_at(looped.carries);
                step.captured.splice(..0, invariants.iter().copied());
                rest.b.looped(args[0], init, step, looped.capacity, looped.guarded)
            }
            Op::Cond(cond) => {
                let then = body(&cond.then, &plans[0], &early[1..]);
                let otherwise = body(&cond.otherwise, &plans[1], &early[1..]);
                rest.b.cond(args[0], &args[1..], then, otherwise)
            }
            _ => unreachable!("an optimised graph has no {op:?}"),
        }
    }

    /// Adds the fixed nodes that are early to `once`, and gives what stands for each there.
    fn fixed(&mut self, graph: &Graph, plan: &Plan, inputs: &[Option<Id>]) -> Vec<Option<Id>> {
        let mut early = vec![None; graph.len()];
        for id in
            graph.ids().filter(|&id| plan.roles[id.index()].is_early && plan.facts[id].kind == Kind::Fixed)
        {
            early[id.index()] = match graph.node(id).op {
                Op::Input(number) => inputs[number as usize],
                _ => Some(copy(&mut self.once, graph, id, |_, arg| early[arg.index()])),
            };
        }
        early
    }

    /// Adds a table to `once` and to `early`, with a row for each step, of each stepwise node that is stored.
    fn tabulate(&mut self, body: &Graph, plan: &Plan, early: &mut [Option<Id>]) {
        let is_wanted = |id: &Id| plan.roles[id.index()].is_early && plan.facts[*id].kind == Kind::Stepwise;
        let stored: Vec<Id> =
            body.ids().filter(is_wanted).filter(|id| plan.roles[id.index()].is_stored).collect();
        if stored.is_empty() {
            return;
        }
        let (mut part, steps) = (self.once.nested(), plan.facts.setting.steps);
        let step = part.input(Type::scalar(Elem::I64));
        let (mut values, mut operands) = (vec![None; body.len()], vec![self.once.iota(steps)]);
        for id in body.ids().filter(is_wanted) {
            let operand = |part: &mut Builder, arg: Id| {
                if values[arg.index()].is_none() {
                    operands.push(early[arg.index()]?);
                    values[arg.index()] = Some(part.input(body.ty(arg).clone()));
                }
                values[arg.index()]
            };
            let is_step = matches!(body.node(id).op, Op::Input(_));
            values[id.index()] = Some(if is_step { step } else { copy(&mut part, body, id, operand) });
        }
        let part = part.finish(&Vec::from_iter(stored.iter().filter_map(|id| values[id.index()])));
        let batched: Vec<bool> = (0..operands.len()).map(|number| number == 0).collect();
        let tables = batch(&mut self.once, &part, &operands, &batched, steps);
        stored.iter().zip(tables).for_each(|(id, table)| early[id.index()] = Some(table));
    }
}

/// A copy in `b` of a node that is early, as its operands are.
fn copy(
    b: &mut Builder,
    graph: &Graph,
    id: Id,
    mut operand: impl FnMut(&mut Builder, Id) -> Option<Id>,
) -> Id {
    let node = graph.node(id);
    let args: Args =
        node.args.iter().map(|&arg| operand(b, arg).expect("its operands are early too")).collect();
    b.site = node.site;
    b.add(node.op.clone(), &args, graph.ty(id).clone())
}
