//! Makes a loop that runs out of steps in one row of a batch say which row that is.

use crate::graph::{Binary, Body, Builder, Graph, Id, Loop, Op, Visited, deeper};

fn can_overrun(op: &Op) -> bool {
    let is_bounded = |looped: &Loop| looped.guarded && (2..Loop::UNBOUNDED / 2).contains(&looped.capacity);
    matches!(op, Op::Loop(looped) if is_bounded(looped))
}

/// A call's rule has no operand for the row, so loops inside calls stay as they are.
fn has_overruns(op: &Op) -> bool {
    let inside = |body: &Graph| deeper(|| body.ids().any(|id| has_overruns(&body.node(id).op)));
    can_overrun(op) || !matches!(op, Op::Call(_)) && op.bodies().any(inside)
}

/// The results of an op that has bodies, in the row of this number.
pub(super) fn naming_row(b: &mut Builder, op: &Op, args: &[Id], row: Id) -> Vec<Id> {
    match op {
        Op::Cond(cond) if has_overruns(op) => {
            let [then, otherwise] = [&cond.then, &cond.otherwise].map(|side| {
                let mut body = Body::new(b);
                let (inputs, row) =
                    (Vec::from_iter(args[1..].iter().map(|&arg| body.import(b, arg))), body.import(b, row));
                let outputs = copied(&mut body, side, &inputs, row);
                body.close(&outputs)
            });
            b.cond(args[0], &[], then, otherwise)
        }
        Op::Loop(looped) if has_overruns(op) => {
            let (mut body, (own, captured)) = (Body::new(b), args.split_at(1 + looped.carries));
            let mut inputs: Vec<Id> = own.iter().map(|&arg| body.parameter(b.ty(arg))).collect();
            inputs.extend(captured.iter().map(|&arg| body.import(b, arg)));
            let row = body.import(b, row);
            let mut outputs = copied(&mut body, &looped.body, &inputs, row);
            if can_overrun(op) {
                body.site = b.site.out_of_steps();
                outputs[0] = checked(&mut body, outputs[0], inputs[0], looped.capacity, row);
            }
            b.looped(own[0], &own[1..], body.close(&outputs), looped.capacity, looped.guarded)
        }
        _ => b.several(op.clone(), args),
    }
}

fn copied(b: &mut Builder, graph: &Graph, inputs: &[Id], row: Id) -> Vec<Id> {
    graph.walk(inputs, |id, args| {
        let node = graph.node(id);
        b.site = node.site;
        match &node.op {
            op if op.has_body() => Visited::Results(deeper(|| naming_row(b, op, args, row))),
            op => Visited::Value(b.add(op.clone(), args, graph.ty(id).clone())),
        }
    })
}

/// `goes_on`, which fails at an [index](crate::graph::Site::out_of_steps) if it holds after the last step. The other
/// steps pay for one comparison, which all rows share.
fn checked(b: &mut Builder, goes_on: Id, step: Id, capacity: usize, row: Id) -> Id {
    let (mut last, mut other) = (Body::new(b), Body::new(b));
    last.site = b.site;
    let (holds, row) = (last.import(b, goes_on), last.import(b, row));
    let (valid, end) = (last.integer(0), last.integer(capacity as i64));
    let past = last.binary(Binary::Add, end, row);
    let index = last.select(holds, past, valid);
    let index = last.index(index, capacity);
    let (ended, same) = (last.binary(Binary::Ne, index, valid), other.import(b, goes_on));
    let final_step = b.integer(capacity as i64 - 1);
    let is_last = b.binary(Binary::Eq, step, final_step);
    b.cond(is_last, &[], last.close(&[ended]), other.close(&[same]))[0]
}
