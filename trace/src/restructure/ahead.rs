//! Carries a costly value to the next step, if the step before has computed it already.
//!
//! An iteration's test and its next step both need the residual. The test is the end of a loop's body, so the body has
//! that expression twice: on the carries, and on their next values.

use gradlift_runtime::math::Func;
use hashbrown::HashMap;

use super::{Rule, copies};
use crate::graph::{Args, Builder, Graph, Id, Linalg, Loop, LoopBody, Node, Op, Visited};

pub(super) struct Ahead;

/// A node, and the nodes that have its operands' values for the next step.
type Repeat = (Id, Args);

/// The nodes of the body that it repeats.
fn repeats(looped: &Loop) -> Vec<Repeat> {
    let body = &looped.body;
    let key = |op: &Op, args: &Args, id: Id| (op.clone(), args.clone(), body.ty(id).clone());
    let nodes: HashMap<_, Id> =
        body.ids().map(|id| (key(&body.node(id).op, &body.node(id).args, id), id)).collect();
    // For each node, the one that has its value of the next step.
    let (mut twins, mut repeats) = (Vec::<Option<Id>>::with_capacity(body.len()), Vec::new());
    for id in body.ids() {
        let Node { op, args, .. } = body.node(id);
        let later: Option<Args> = args.iter().map(|arg| twins[arg.index()]).collect();
        let find = |op: &Op| nodes.get(&key(op, later.as_ref()?, id)).copied();
        twins.push(match *op {
            Op::Input(0) | Op::Linalg(Linalg::Print(_)) => None,
            Op::Input(number) if number as usize <= looped.carries => {
                Some(body.outputs()[number as usize - 1])
            }
            _ if op.has_body() || body.fails_here(id) => None,
            _ => find(op),
        });
        let is_repeated = match op {
            // The one comes almost free with the other.
            Op::Math(Func::Sin | Func::Cos) => {
                [Func::Sin, Func::Cos].iter().any(|&func| find(&Op::Math(func)).is_some())
            }
            Op::Math(_) | Op::MatMul | Op::Linalg(_) => twins[id.index()].is_some(),
            _ => false,
        };
        repeats.extend(later.filter(|later| is_repeated && later != args).map(|later| (id, later)));
    }
    repeats
}

impl Rule for Ahead {
    type Plan = Vec<Repeat>;

    fn plans(&self, graph: &Graph) -> HashMap<Id, Vec<Repeat>> {
        let plan = |id: Id| match &graph.node(id).op {
            Op::Loop(looped) if looped.guarded => Some((id, repeats(looped))),
            _ => None,
        };
        graph.ids().filter_map(plan).filter(|(_, repeats)| !repeats.is_empty()).collect()
    }

    fn apply(&self, b: &mut Builder, node: &Node, args: &[Id], repeats: Vec<Repeat>) -> Visited<Id> {
        let Op::Loop(looped) = &node.op else { unreachable!("only a loop has a plan") };
        let (graph, carries) = (&looped.body, looped.carries);
        // Only the repeated nodes are kept of this, and they do not read the step's number.
        let firsts = copies(b, graph, args, |_, _| None);
        let mut body = LoopBody::new(b);
        let mut inputs = vec![body.step];
        inputs.extend(args[1..=carries].iter().map(|&first| body.carry(b, first)));
        let carried: Vec<Id> = repeats.iter().map(|(id, _)| body.carry(b, firsts[id.index()])).collect();
        inputs.extend(args[1 + carries..].iter().map(|&arg| body.import(b, arg)));
        let known = |id: Id, _: &[Id]| {
            repeats.binary_search_by_key(&id.index(), |(id, _)| id.index()).ok().map(|k| carried[k])
        };
        let values = copies(&mut body, graph, &inputs, known);
        for ((id, later), &carry) in repeats.iter().zip(&carried) {
            let (node, later) =
                (graph.node(*id), Args::from_iter(later.iter().map(|arg| values[arg.index()])));
            body.site = node.site;
            let next = body.add(node.op.clone(), &later, graph.ty(*id).clone());
            body.set_next(carry, next);
        }
        let outputs: Vec<Id> = graph.outputs().iter().map(|output| values[output.index()]).collect();
        inputs[1..=carries].iter().zip(&outputs).for_each(|(&carry, &next)| body.set_next(carry, next));
        outputs[carries..].iter().for_each(|&row| body.stack(row));
        let results = body.finish(b, args[0], looped.capacity, true);
        let lasts = inputs[1..=carries].iter().map(|&carry| results.last(carry));
        Visited::Results(
            lasts
                .chain(outputs[carries..].iter().map(|&row| results.stack(row)))
                .chain([results.steps])
                .collect(),
        )
    }
}
