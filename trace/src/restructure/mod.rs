//! Moves work about so that it fills vectors and goes over memory less often.
//!
//! `totals` and `overlaps` add a derivative's terms in another order, so they are part of `optimise` and serve both
//! back ends. The passes of [`for_vectors`] change no elementwise result.

mod ahead;
mod distribute;
mod overlaps;
mod rectifiers;
mod symmetric;
mod tiles;
mod totals;

use std::sync::Arc;

use hashbrown::HashMap;

use crate::graph::{Args, Builder, Cond, Graph, Id, Loop, Node, Op, Scalar, Type, Visited, deeper};
use crate::optimise::tidied;

/// The most elements that a pass may stack for all the steps of a loop.
const MOST_STACKED: usize = 1 << 20;

/// An optimised graph with the same results, in which independent steps run `lanes` at a time, a loop does only
/// what its next step needs and a symmetric product little more than its triangle. `None` if there is nothing to change.
pub fn for_vectors(graph: &Graph, lanes: usize, assume_finite: bool) -> Option<Graph> {
    fn then(before: Option<Graph>, graph: &Graph, rule: &impl Rule, assume_finite: bool) -> Option<Graph> {
        let after = rewritten(before.as_ref().unwrap_or(graph), rule, assume_finite);
        after.map(|graph| tidied(&graph, assume_finite)).or(before)
    }
    let rectified = then(None, graph, &rectifiers::Rectifiers, assume_finite);
    let halved = then(rectified, graph, &symmetric::Symmetric, assume_finite);
    let carried = then(halved, graph, &ahead::Ahead, assume_finite);
    let tiled = then(carried, graph, &tiles::Tiles { lanes }, assume_finite);
    then(tiled, graph, &distribute::Distribute { least_steps: lanes / 2 }, assume_finite)
}

/// The graph with its derivatives' sums in an order that is less work, if there is one.
pub(crate) fn reordered(graph: &Graph, assume_finite: bool) -> Option<Graph> {
    rewritten(graph, &totals::Totals, assume_finite)
        .or_else(|| rewritten(graph, &overlaps::Overlaps, assume_finite))
}

/// A way to rewrite some nodes.
trait Rule {
    type Plan;

    /// What to do with each of the graph's own nodes that the rule applies to.
    fn plans(&self, graph: &Graph) -> HashMap<Id, Self::Plan>;

    /// What stands for the node on these operands.
    fn apply(&self, b: &mut Builder, node: &Node, args: &[Id], plan: Self::Plan) -> Visited<Id>;
}

/// A way to rewrite a loop that takes exactly as many steps as its capacity.
trait LoopRule {
    type Plan;

    /// What to do with the loop, if anything.
    fn plan(&self, looped: &Loop) -> Option<Self::Plan>;

    /// The loop's results on these operands.
    fn apply(&self, b: &mut Builder, looped: &Loop, args: &[Id], plan: Self::Plan) -> Vec<Id>;
}

impl<R: LoopRule> Rule for R {
    type Plan = R::Plan;

    fn plans(&self, graph: &Graph) -> HashMap<Id, R::Plan> {
        let plan = |id: Id| {
            let node = graph.node(id);
            let Op::Loop(looped) = &node.op else { return None };
            let is_full = graph.node(node.args[0]).op == Op::Const(Scalar::I64(looped.capacity as i64));
            Some((id, (is_full && !looped.guarded).then(|| self.plan(looped))??))
        };
        graph.ids().filter_map(plan).collect()
    }

    fn apply(&self, b: &mut Builder, node: &Node, args: &[Id], plan: R::Plan) -> Visited<Id> {
        let Op::Loop(looped) = &node.op else { unreachable!("only a loop has a plan") };
        Visited::Results(LoopRule::apply(self, b, looped, args, plan))
    }
}

/// The graph with the rule applied to its outermost nodes that have a plan, if any has.
fn rewritten<R: Rule>(graph: &Graph, rule: &R, assume_finite: bool) -> Option<Graph> {
    let (mut plans, mut ops) = (rule.plans(graph), HashMap::new());
    for id in graph.ids().filter(|id| graph.node(*id).op.has_body() && !plans.contains_key(id)) {
        let inner = |body| deeper(|| rewritten(body, rule, assume_finite));
        let op = match &graph.node(id).op {
            Op::Loop(looped) => inner(&looped.body).map(|body| Op::Loop(Arc::new(Loop { body, ..**looped }))),
            Op::Cond(cond) => match [&cond.then, &cond.otherwise].map(inner) {
                [None, None] => None,
                [then, otherwise] => Some(Op::Cond(Arc::new(Cond {
                    then: then.unwrap_or_else(|| cond.then.clone()),
                    otherwise: otherwise.unwrap_or_else(|| cond.otherwise.clone()),
                }))),
            },
            _ => None,
        };
        ops.extend(op.map(|op| (id, op)));
    }
    if plans.is_empty() && ops.is_empty() {
        return None;
    }
    let mut b = Builder::default();
    b.assume_finite = assume_finite;
    let inputs = b.inputs(graph.inputs());
    let outputs = graph.walk(&inputs, |id, args| {
        let node = graph.node(id);
        b.site = node.site;
        match (&node.op, plans.remove(&id)) {
            (_, Some(plan)) => rule.apply(&mut b, node, args, plan),
            (op, _) if op.has_body() => {
                Visited::Results(b.several(ops.remove(&id).unwrap_or_else(|| op.clone()), args))
            }
            (op, _) => Visited::Value(b.add(op.clone(), args, graph.ty(id).clone())),
        }
    });
    Some(b.finish(&outputs))
}

/// A copy in `b` of each node of `graph` on these inputs. Where `known` gives a node, from the copies so far,
/// that stands in its place.
fn copies(b: &mut Builder, graph: &Graph, inputs: &[Id], known: impl Fn(Id, &[Id]) -> Option<Id>) -> Vec<Id> {
    let site = b.site;
    let mut values: Vec<Id> = Vec::with_capacity(graph.len());
    for id in graph.ids() {
        let node = graph.node(id);
        b.site = node.site;
        let args: Args = node.args.iter().map(|arg| values[arg.index()]).collect();
        values.push(match (known(id, &values), &node.op) {
            (Some(value), _) => value,
            (_, Op::Input(number)) => inputs[*number as usize],
            (_, op) => b.add(op.clone(), &args, graph.ty(id).clone()),
        });
    }
    b.site = site;
    values
}

/// How often each node is read, by nodes or as an output.
fn readers(graph: &Graph) -> Vec<usize> {
    let mut counts = vec![0; graph.len()];
    let args = graph.ids().flat_map(|id| graph.node(id).args.iter());
    args.chain(graph.outputs()).for_each(|id| counts[id.index()] += 1);
    counts
}

/// For each node, whether it depends on one of the inputs that `chosen` accepts.
fn depending(graph: &Graph, chosen: impl Fn(usize) -> bool) -> Vec<bool> {
    let mut depends = Vec::with_capacity(graph.len());
    for node in graph.ids().map(|id| graph.node(id)) {
        depends.push(match node.op {
            Op::Input(number) => chosen(number as usize),
            _ => node.args.iter().any(|arg| depends[arg.index()]),
        });
    }
    depends
}

/// Whether it is reasonable to keep values of these types for every step of the loop.
fn can_stack<'t>(looped: &Loop, types: impl Iterator<Item = &'t Type>) -> bool {
    types.map(Type::count).fold(0, usize::saturating_add).saturating_mul(looped.capacity) <= MOST_STACKED
}
