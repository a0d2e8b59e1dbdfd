//! Chooses the values to store, from the outputs back: the first on each path that is worth it.

use hashbrown::HashMap;

use super::facts::{Facts, Kind};
use super::{Storing, columns, cost};
use crate::graph::{Combine, Func, Graph, Id, Op, deeper};

/// What becomes of a node.
#[derive(Clone, Copy, Default)]
pub(super) struct Role {
    /// Each call needs its value.
    pub is_needed: bool,
    /// It is computed ahead.
    pub is_early: bool,
    /// Each call loads it.
    pub is_stored: bool,
    /// A call's reader needs it in memory.
    in_memory: bool,
}

pub(super) struct Plan {
    pub facts: Facts,
    pub roles: Vec<Role>,
    /// For each node that stores something in a body, the plan of each body.
    pub bodies: HashMap<Id, Vec<Plan>>,
    /// Whether anything is stored, here or in a body.
    pub stores: bool,
}

pub(super) struct Planner {
    storing: Storing,
    /// The bytes that may still be stored.
    room: usize,
    /// What each call saves so far.
    pub gain: f64,
    /// What the interpreter would spend on the early nodes so far.
    pub interpreted: f64,
}

/// Whether two evaluations of an op may round differently. Such a node is never computed both ahead and in a call,
/// where it would have two values.
fn may_differ(op: &Op) -> bool {
    use Op::*;
    op.has_body()
        || matches!(
            op,
            Reduce(..) | CumSum(_) | MatMul | Linalg(_) | Scatter(_, Combine::Add) | Math(Func::Pow)
        )
}

/// Whether an op reads this operand from memory, and not from the loop that computes it.
fn reads_memory(op: &Op, operand: usize) -> bool {
    use Op::*;
    op.has_body()
        || matches!((op, operand), (MatMul | Linalg(_) | CumSum(_) | Gather(_), _) | (Scatter(..), 1))
}

impl Planner {
    pub fn new(facts: &Facts, storing: Storing) -> Planner {
        Planner { storing, room: facts.setting.budget, gain: 0.0, interpreted: 0.0 }
    }

    /// The plan of a graph that a call runs so many times. There is none if a value that must be stored does not fit.
    pub fn plan(&mut self, graph: &Graph, facts: Facts, runs: f64) -> Option<Plan> {
        let mut plan =
            Plan { facts, roles: vec![Role::default(); graph.len()], bodies: HashMap::new(), stores: false };
        graph.outputs().iter().for_each(|id| plan.roles[id.index()].is_needed = true);
        for id in graph.ids().rev() {
            let (node, kind) = (graph.node(id), plan.facts[id].kind);
            if kind != Kind::Varying && plan.roles[id.index()].is_needed {
                self.choose(graph, &mut plan, id, runs)?;
            }
            let role = plan.roles[id.index()];
            if role.is_early {
                self.interpreted += cost::interpreted(graph, id) * plan.facts.rows(kind) as f64;
                node.args.iter().for_each(|arg| plan.roles[arg.index()].is_early = true);
            }
            if !role.is_needed || role.is_stored {
                continue;
            }
            if node.op.has_body() {
                self.plan_bodies(graph, &mut plan, id, runs)?;
                continue;
            }
            for (operand, arg) in node.args.iter().enumerate() {
                let source = &mut plan.roles[arg.index()];
                source.is_needed = true;
                source.in_memory |=
                    reads_memory(&node.op, operand) || (role.in_memory && cost::is_view(graph, id));
            }
        }
        Some(plan)
    }

    /// Decides whether a node that a call needs, and that can be computed ahead, is stored.
    fn choose(&mut self, graph: &Graph, plan: &mut Plan, id: Id, runs: f64) -> Option<()> {
        let (op, facts, role) = (&graph.node(id).op, &plan.facts, &mut plan.roles[id.index()]);
        // A loop's results go together.
        let must = matches!(op, Op::Get(_)) || (role.is_early && may_differ(op));
        let in_memory = role.in_memory || matches!(op, Op::Reshape | Op::Concat(_));
        let may = !cost::is_view(graph, id)
            && (self.storing == Storing::All || facts.is_worth_storing(graph, id, in_memory));
        if !must && !may && !columns::is_laid_out(graph, id) {
            return Some(());
        }
        let Some(room) =
            self.room.checked_sub(cost::bytes(graph.ty(id)).saturating_mul(facts.rows(facts[id].kind)))
        else {
            return (!must).then_some(());
        };
        self.room = room;
        self.gain += runs * (facts[id].saving - facts.load(graph, id)).max(cost::work(graph, id));
        (role.is_stored, role.is_early, plan.stores) = (true, true, true);
        Some(())
    }

    /// Plans the bodies of a node that each call runs, and marks the operands that they need.
    fn plan_bodies(&mut self, graph: &Graph, plan: &mut Plan, id: Id, runs: f64) -> Option<()> {
        let node = graph.node(id);
        // The operands that the op itself reads, and the one that is the first input of a body.
        let (own, first) = match &node.op {
            Op::Loop(looped) => (1 + looped.carries, 0),
            _ => (1, 1),
        };
        node.args[..own].iter().for_each(|arg| plan.roles[arg.index()].is_needed = true);
        let mut plans = Vec::new();
        for body in node.op.bodies() {
            let facts = plan.facts.of_body(graph, id, body);
            let inner = deeper(|| self.plan(body, facts, runs * cost::runs(&node.op)))?;
            for (input, role) in body.ids().zip(&inner.roles) {
                if let Op::Input(number) = body.node(input).op
                    && first + number as usize >= own
                {
                    let outer = &mut plan.roles[node.args[first + number as usize].index()];
                    outer.is_needed |= role.is_needed;
                    outer.in_memory |= role.is_needed;
                    outer.is_early |= role.is_early;
                }
            }
            plans.push(inner);
        }
        if plans.iter().any(|inner| inner.stores) {
            plan.stores = true;
            plan.bodies.insert(id, plans);
        }
        Some(())
    }
}
