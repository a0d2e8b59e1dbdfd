//! Batching: a function of one row becomes a function of many.
//!
//! A batched value has the batch as a new first axis. A value that is the same for every row stays as it is.

mod control;
mod lanes;
mod overrun;
mod rows;
mod rules;

use crate::graph::{Args, Builder, Graph, Id, Visited};
use rows::Rows;

pub(crate) use lanes::{can_run_in_lanes, in_lanes};

/// `f` on each of `size` rows. The `batched` arguments, and all the outputs, have the batch as a new first
/// axis.
pub fn batch(b: &mut Builder, f: &Graph, args: &[Id], batched: &[bool], size: usize) -> Vec<Id> {
    let args: Vec<Value> = args.iter().zip(batched).map(|(&id, &batched)| Value { id, batched }).collect();
    let outputs = walk(b, f, &args, size);
    outputs.into_iter().map(|output| output.rows(b, size)).collect()
}

/// A node of the new graph that stands for one of the old.
#[derive(Clone, Copy)]
struct Value {
    id: Id,
    batched: bool,
}

impl Value {
    fn shared(id: Id) -> Value {
        Value { id, batched: false }
    }

    fn batched(id: Id) -> Value {
        Value { id, batched: true }
    }

    /// The node with a row for each member of the batch, whether they differ or not.
    fn rows(self, b: &mut Builder, size: usize) -> Id {
        if self.batched { self.id } else { b.broadcast(self.id, &b.ty(self.id).stacked(size).shape) }
    }
}

fn walk(b: &mut Builder, f: &Graph, inputs: &[Value], size: usize) -> Vec<Value> {
    let site = b.site;
    let mut rows = Rows::new(f, size);
    let outputs = f.walk(inputs, |id, args| {
        let node = f.node(id);
        b.site = node.site;
        Visited::Value(match &node.op {
            op if op.has_body() => {
                let together = control::batch(b, op, args, size);
                return Visited::Results(together.unwrap_or_else(|| rows.row_by_row(b, id, args)));
            }
            op if args.iter().any(|arg| arg.batched) => rules::batch(b, op, args, f.ty(id), size),
            op => Value::shared(b.add(
                op.clone(),
                &args.iter().map(|arg| arg.id).collect::<Args>(),
                f.ty(id).clone(),
            )),
        })
    });
    b.site = site;
    outputs
}
