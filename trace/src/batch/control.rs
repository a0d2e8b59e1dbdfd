//! Batches branches, loops and calls.
//!
//! Where every row takes the same path, the bodies are batched. Where rows may part ways, each runs on its
//! own in a loop over the batch, unless the branch is simple enough to become a select. So does a loop
//! whose steps would otherwise copy large arrays.

use std::sync::Arc;

use super::rules::move_axis;
use super::{Value, walk};
use crate::graph::{
    Axes, Body, Builder, Call, Cond, Elem, Graph, Id, Influence, Loop, Op, Reduction, Rule, Type, Visited,
};
use crate::touch::{cost_of_run, dwarfs};

/// The results, unless the rows must run one by one.
pub(super) fn batch(b: &mut Builder, op: &Op, args: &[Value], size: usize) -> Option<Vec<Value>> {
    let batched: Vec<bool> = args.iter().map(|arg| arg.batched).collect();
    if !batched.contains(&true) {
        return Some(b.several(op.clone(), &ids(args)).into_iter().map(Value::shared).collect());
    }
    match op {
        Op::Cond(cond) if !batched[0] => Some(same_side(b, cond, args, size)),
        Op::Cond(cond) if is_harmless(&cond.then) && is_harmless(&cond.otherwise) => {
            let mut both = b.nested();
            let inputs = both.inputs(std::iter::once(&Type::scalar(Elem::Bool)).chain(cond.then.inputs()));
            let outputs = as_select(&mut both, cond, &inputs);
            Some(walk(b, &both.finish(&outputs), args, size))
        }
        Op::Loop(looped) => match looped.reached(&batched, Influence::Value) {
            (inputs, _) if batched[0] || (looped.guarded && inputs[1]) => None,
            (inputs, _) if copies_rows(&looped.body, &inputs, cost_of_run(&looped.body)) => None,
            (inputs, _) => Some(same_steps(b, looped, args, &inputs, size)),
        },
        Op::Call(call) => Some(called(b, call, args, size)),
        _ => None,
    }
}

/// Whether batching a loop's `body` would have it copy arrays that dwarf the work of its `step`. Where rows part
/// ways inside, each row's results are stacked anew, even those that were only updated in place, and so are
/// the cotangents of its operands.
fn copies_rows(body: &Graph, batched: &[bool], step: usize) -> bool {
    let mut copies = false;
    body.walk(batched, |id, args| {
        let (op, any) = (&body.node(id).op, args.contains(&true));
        if !op.has_body() {
            return Visited::Value(any);
        }
        let (parts_ways, inputs) = match op {
            Op::Loop(looped) => {
                let inputs = looped.reached(args, Influence::Value).0;
                (args[0] || (looped.guarded && inputs[1]), inputs)
            }
            Op::Cond(_) => (args[0], args[1..].to_vec()),
            _ => (false, args.to_vec()),
        };
        let kept = if let Op::Loop(looped) = op { looped.carries } else { op.results() };
        let operands = body.node(id).args.iter().zip(args).filter(|(_, batched)| **batched);
        let sizes =
            operands.map(|(&arg, _)| body.ty(arg).count()).chain((0..kept).map(|k| op.result(k).count()));
        copies |= match parts_ways {
            true => dwarfs(sizes.max().unwrap_or(0), step),
            false => any && op.bodies().any(|inner| copies_rows(inner, &inputs, step)),
        };
        Visited::Results(vec![any; op.results()])
    });
    copies
}

fn ids(values: &[Value]) -> Vec<Id> {
    values.iter().map(|value| value.id).collect()
}

fn imported(body: &mut Body, outer: &Builder, args: &[Value]) -> Vec<Value> {
    args.iter().map(|&arg| Value { id: body.import(outer, arg.id), ..arg }).collect()
}

/// Whether a side can run for rows that do not take it: nothing in it can fail, and the masks of a select
/// keep its NaNs out of the derivative.
fn is_harmless(side: &Graph) -> bool {
    side.ids().all(|id| match &side.node(id).op {
        op @ Op::Cond(_) => op.bodies().all(is_harmless),
        Op::Call(call) if call.rule.is_arithmetic() => true,
        Op::MatMul | Op::Linalg(_) | Op::Loop(_) | Op::Call(_) | Op::Gather(_) | Op::Scatter(..) => false,
        _ => !side.fails_here(id),
    })
}

/// Both sides of a branch, and of the branches in them, and a choice between their results.
fn as_select(b: &mut Builder, cond: &Cond, args: &[Id]) -> Vec<Id> {
    let site = b.site;
    let [then, otherwise] = [&cond.then, &cond.otherwise].map(|side| {
        side.walk(&args[1..], |id, operands| {
            let node = side.node(id);
            b.site = node.site;
            match &node.op {
                Op::Cond(inner) => Visited::Results(as_select(b, inner, operands)),
                op if op.has_body() => Visited::Results(b.several(op.clone(), operands)),
                op => Visited::Value(b.add(op.clone(), operands, side.ty(id).clone())),
            }
        })
    });
    b.site = site;
    let taken = b.choice(args[0]);
    let choose = |(ours, theirs)| {
        let condition = b.broadcast(taken, &b.ty(ours).shape.clone());
        b.select(condition, ours, theirs)
    };
    then.into_iter().zip(otherwise).map(choose).collect()
}

fn same_side(b: &mut Builder, cond: &Cond, args: &[Value], size: usize) -> Vec<Value> {
    let sides = [&cond.then, &cond.otherwise].map(|side| {
        let mut body = Body::new(b);
        let inputs = imported(&mut body, b, &args[1..]);
        let outputs = walk(&mut body, side, &inputs, size);
        (body, outputs)
    });
    let batched: Vec<bool> =
        sides[0].1.iter().zip(&sides[1].1).map(|(a, b)| a.batched || b.batched).collect();
    let [then, otherwise] = sides.map(|(mut body, outputs)| {
        let outputs = widened(&mut body, &outputs, &batched, size);
        body.close(&outputs)
    });
    b.cond(args[0].id, &[], then, otherwise)
        .into_iter()
        .zip(batched)
        .map(|(id, batched)| Value { id, batched })
        .collect()
}

/// The `values`, with a batch axis on each that must be `batched`.
fn widened(b: &mut Builder, values: &[Value], batched: &[bool], size: usize) -> Vec<Id> {
    values
        .iter()
        .zip(batched)
        .map(|(value, &batched)| if batched { value.rows(b, size) } else { value.id })
        .collect()
}

/// `batched` tells which inputs of the body are.
fn same_steps(b: &mut Builder, looped: &Loop, args: &[Value], batched: &[bool], size: usize) -> Vec<Value> {
    let carries = looped.carries;
    let init = widened(b, &args[..=carries], batched, size);
    let mut body = Body::new(b);
    let parameter = |(&id, &batched)| Value { id: body.parameter(b.ty(id)), batched };
    let mut inputs: Vec<Value> = init.iter().zip(batched).map(parameter).collect();
    inputs.extend(imported(&mut body, b, &args[1 + carries..]));
    let outputs = walk(&mut body, &looped.body, &inputs, size);
    let mut batched = batched[1..=carries].to_vec();
    batched.extend(outputs[carries..].iter().map(|row| row.batched));
    let outputs = widened(&mut body, &outputs, &batched, size);
    let results = b.looped(init[0], &init[1..], body.close(&outputs), looped.capacity, looped.guarded);
    let result = |(k, id)| match batched.get(k) {
        Some(true) if k >= carries => Value::batched(move_axis(b, id, 1, 0)),
        Some(true) => Value::batched(id),
        _ => Value::shared(id),
    };
    results.into_iter().enumerate().map(result).collect()
}

/// The call of the batched function, with the batched rule.
fn called(b: &mut Builder, call: &Call, args: &[Value], size: usize) -> Vec<Value> {
    let is_builtin = matches!(call.rule, Rule::Builtin(_));
    let alike = |&arg: &Value| if is_builtin { Value::batched(arg.rows(b, size)) } else { arg };
    let args: &[Value] = &args.iter().map(alike).collect::<Vec<_>>();
    let operands: Vec<bool> = args.iter().map(|arg| arg.batched).collect();
    // Gives `graph` on inputs that are `batched` or not, with `finish` applied to each output and its number.
    let map = |graph: &Graph, batched: &[bool], finish: &mut dyn FnMut(&mut Builder, usize, Value) -> Id| {
        let mut inner = b.nested();
        let input = |(ty, &batched): (&Type, &bool)| Value {
            id: inner.input(if batched { ty.stacked(size) } else { ty.clone() }),
            batched,
        };
        let inputs: Vec<Value> =
            graph.inputs().iter().zip(batched.iter().chain(std::iter::repeat(&true))).map(input).collect();
        let outputs = walk(&mut inner, graph, &inputs, size);
        let outputs: Vec<Id> =
            outputs.into_iter().enumerate().map(|(k, output)| finish(&mut inner, k, output)).collect();
        inner.finish(&outputs)
    };
    let mut rows = |b: &mut Builder, _: usize, output: Value| output.rows(b, size);
    let mut batched = vec![true; call.body.outputs().len()];
    let body = match call.rule {
        Rule::Checkpoint => map(&call.body, &operands, &mut |_, k, output| {
            batched[k] = output.batched;
            output.id
        }),
        _ => map(&call.body, &operands, &mut rows),
    };
    let rule = match &call.rule {
        Rule::Checkpoint => Rule::Checkpoint,
        Rule::Builtin(builtin) => Rule::Builtin(*builtin),
        Rule::Jvp { args, tangent } => Rule::Jvp {
            args: *args,
            tangent: map(tangent, &[&operands[..], &batched, &operands[..*args]].concat(), &mut rows),
        },
        Rule::Vjp { args, forward, backward } => {
            let mut known = operands.clone();
            let forward = map(forward, &operands, &mut |b, k, output| {
                if k < batched.len() {
                    return output.rows(b, size);
                }
                known.push(output.batched);
                output.id
            });
            let backward = map(backward, &known, &mut |b, k, output| {
                let rows = output.rows(b, size);
                if operands[k] { rows } else { sum_of_rows(b, rows) }
            });
            Rule::Vjp { args: *args, forward, backward }
        }
    };
    let results = b.several(Op::Call(Arc::new(Call { body, rule })), &ids(args));
    results.into_iter().zip(batched).map(|(id, batched)| Value { id, batched }).collect()
}

/// The cotangent of an operand that all rows share.
fn sum_of_rows(b: &mut Builder, rows: Id) -> Id {
    let ty = Type::new(b.elem(rows), &b.shape(rows)[1..]);
    if !ty.elem.is_float() {
        return b.zero(ty);
    }
    let sum = b.reduce(Reduction::Sum, rows, Axes(1));
    b.reshape(sum, &ty.shape)
}
