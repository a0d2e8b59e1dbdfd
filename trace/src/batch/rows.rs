//! Runs a loop or branch for one row after another, in a loop over the batch.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::Value;
use super::overrun::naming_row;
use crate::graph::{Body, Builder, Elem, Graph, Id, Op, Type};

/// The nodes of a graph that have been run row by row.
pub(super) struct Rows<'a> {
    graph: &'a Graph,
    size: usize,
    /// The operands of each loop among them that [has spare rows](Graph::has_spare_rows).
    spare: HashMap<Id, Vec<Value>>,
}

impl<'a> Rows<'a> {
    pub fn new(graph: &'a Graph, size: usize) -> Rows<'a> {
        Rows { graph, size, spare: HashMap::new() }
    }

    /// The results of the node `id` on `args`. A stack with spare rows that it reads is made again for each row
    /// of the batch, which then all share its memory.
    pub fn row_by_row(&mut self, b: &mut Builder, id: Id, args: &[Value]) -> Vec<Value> {
        let graph = self.graph;
        let mut body = Body::new(b);
        let step = body.parameter(&Type::scalar(Elem::I64));
        let mut results: HashMap<Id, Vec<Id>> = HashMap::new();
        for member in self.with_sources(id) {
            let node = graph.node(member);
            let operand = |(&arg, value): (&Id, &Value)| {
                let result = graph.node(self.unshaped(arg));
                if let Op::Get(k) = result.op
                    && let Some(again) = results.get(&result.args[0])
                {
                    let (again, shape) = (again[k as usize], &graph.ty(arg).shape);
                    return if body.shape(again) == &shape[..] { again } else { body.reshape(again, shape) };
                }
                let whole = body.import(b, value.id);
                if value.batched { body.row(whole, step) } else { whole }
            };
            let values = if member == id { args } else { &self.spare[&member] };
            let inputs: Vec<Id> = node.args.iter().zip(values).map(operand).collect();
            body.site = node.site;
            results.insert(member, naming_row(&mut body, &node.op, &inputs, step));
        }
        if graph.has_spare_rows(id) {
            self.spare.insert(id, args.to_vec());
        }
        let (outputs, trips) = (&results[&id], b.integer(self.size as i64));
        let stacks = b.looped(trips, &[], body.close(outputs), self.size, false);
        stacks.into_iter().take(outputs.len()).map(Value::batched).collect()
    }

    /// The node, and the loops that must run again for it.
    fn with_sources(&self, id: Id) -> BTreeSet<Id> {
        let (mut members, mut pending) = (BTreeSet::from([id]), vec![id]);
        while let Some(member) = pending.pop() {
            let args = self.graph.node(member).args.iter();
            let sources = args.filter_map(|&arg| self.graph.stacked_by(self.unshaped(arg)));
            pending
                .extend(sources.filter(|&source| self.spare.contains_key(&source) && members.insert(source)));
        }
        members
    }

    fn unshaped(&self, id: Id) -> Id {
        self.graph.operand_of(&Op::Reshape, id).unwrap_or(id)
    }
}
