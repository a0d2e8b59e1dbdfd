//! Batches a function whose rows part ways, so that each row runs in a lane of its own.
//!
//! All rows go through the same operations, and a mask says for which of them that counts. A side of a branch runs if
//! any row takes it, and a loop until every row is done. Nothing fails in a lane that is not active.

use super::Value;
use super::rules::{self, move_axis};
use crate::graph::{
    Axes, Binary, Body, Builder, Cond, Elem, Graph, Id, Loop, LoopBody, Op, Reduction, Type, Unary, Visited,
};

/// Whether [`in_lanes`] can batch the graph.
pub(crate) fn can_run_in_lanes(f: &Graph) -> bool {
    f.ids().all(|id| {
        let node = f.node(id);
        let is_constant = |id: Id| matches!(f.node(id).op, Op::Const(_));
        let possible = match &node.op {
            Op::Call(_) | Op::Index { len: 0 } => false,
            Op::Loop(looped) => !looped.guarded || is_constant(node.args[0]),
            _ => true,
        };
        possible && node.op.bodies().all(can_run_in_lanes)
    })
}

/// As [`batch`](super::batch), with no loop over the rows.
pub(crate) fn in_lanes(b: &mut Builder, f: &Graph, args: &[Id], batched: &[bool], size: usize) -> Vec<Id> {
    let args: Vec<Value> = args.iter().zip(batched).map(|(&id, &batched)| Value { id, batched }).collect();
    let active = b.fill(Type::new(Elem::Bool, &[size]), 1.0);
    Lanes { size }.rows(b, f, &args, active)
}

#[derive(Clone, Copy)]
struct Lanes {
    size: usize,
}

impl Lanes {
    /// The outputs of `f`, each with a row for every lane. At least one lane is `active`.
    fn rows(self, b: &mut Builder, f: &Graph, inputs: &[Value], active: Id) -> Vec<Id> {
        let site = b.site;
        let outputs = f.walk(inputs, |id, args| {
            let (node, ty) = (f.node(id), f.ty(id));
            b.site = node.site;
            let ids: Vec<Id> = args.iter().map(|arg| arg.id).collect();
            let results = match &node.op {
                op if !args.iter().any(|arg| arg.batched) && op.has_body() => {
                    return Visited::Results(
                        b.several(op.clone(), &ids).into_iter().map(Value::shared).collect(),
                    );
                }
                op if !args.iter().any(|arg| arg.batched) => {
                    return Visited::Value(Value::shared(b.add(op.clone(), &ids, ty.clone())));
                }
                Op::Cond(cond) => self.branch(b, cond, args, active),
                Op::Loop(looped) => self.repeat(b, looped, args, active),
                op => {
                    let args = self.harmless(b, op, args, ty.elem, active);
                    return Visited::Value(rules::batch(b, op, &args, ty, self.size));
                }
            };
            Visited::Results(results.into_iter().map(Value::batched).collect())
        });
        b.site = site;
        outputs.into_iter().map(|output| output.rows(b, self.size)).collect()
    }

    /// The operands, with a valid index or divisor in each lane that is not active.
    fn harmless(self, b: &mut Builder, op: &Op, args: &[Value], elem: Elem, active: Id) -> Vec<Value> {
        let mut args = args.to_vec();
        let (operand, valid) = match op {
            Op::Index { .. } => (0, 0.0),
            Op::Gather(_) | Op::Scatter(..) => (1, 0.0),
            Op::Binary(Binary::Div) if elem == Elem::I64 => (1, 1.0),
            _ => return args,
        };
        if args[operand].batched {
            let valid = b.fill_like(args[operand].id, valid);
            args[operand].id = choose(b, active, args[operand].id, valid);
        }
        args
    }

    fn branch(self, b: &mut Builder, cond: &Cond, args: &[Value], active: Id) -> Vec<Id> {
        if !args[0].batched {
            let [then, otherwise] = [&cond.then, &cond.otherwise].map(|side| {
                let mut body = Body::new(b);
                let (inputs, active) = (imported(&mut body, b, &args[1..]), body.import(b, active));
                let outputs = self.rows(&mut body, side, &inputs, active);
                body.close(&outputs)
            });
            return b.cond(args[0].id, &[], then, otherwise);
        }
        let taken = args[0].id;
        let untaken = b.unary(Unary::Not, taken);
        let [then, otherwise] = [(&cond.then, taken), (&cond.otherwise, untaken)].map(|(side, chosen)| {
            let active = b.binary(Binary::And, active, chosen);
            if is_cheap(side) {
                return self.rows(b, side, &args[1..], active);
            }
            let (mut run, mut skip) = (Body::new(b), Body::new(b));
            let (inputs, inside) = (imported(&mut run, b, &args[1..]), run.import(b, active));
            let outputs = self.rows(&mut run, side, &inputs, inside);
            let blanks: Vec<Id> = outputs.iter().map(|&id| skip.fill(run.ty(id).clone(), 0.0)).collect();
            let needed = any(b, active);
            b.cond(needed, &[], run.close(&outputs), skip.close(&blanks))
        });
        then.into_iter().zip(otherwise).map(|(ours, theirs)| choose(b, taken, ours, theirs)).collect()
    }

    fn repeat(self, b: &mut Builder, looped: &Loop, args: &[Value], active: Id) -> Vec<Id> {
        let (carries, own_trips) = (looped.carries, args[0]);
        let firsts: Vec<Id> = args[1..=carries].iter().map(|arg| arg.rows(b, self.size)).collect();
        let mut body = LoopBody::new(b);
        // The lanes that take a step, and for a guarded loop the carries that say whether any does, and count the steps.
        let (mut trips, mut running, mut guard) = (own_trips.id, body.import(b, active), None);
        if looped.guarded {
            let starting = b.binary(Binary::And, active, firsts[0]);
            let (goes_on, none) = (any(b, starting), b.fill(Type::new(Elem::I64, &[self.size]), 0.0));
            let [goes_on, lanes, steps] = [goes_on, starting, none].map(|first| body.carry(b, first));
            (running, guard) = (lanes, Some((goes_on, steps)));
        } else if own_trips.batched {
            let none = b.fill_like(trips, 0.0);
            let wanted = choose(b, active, trips, none);
            let most = b.reduce(Reduction::Max, wanted, Axes(1));
            trips = b.reshape(most, &[]);
            let (step, wanted) = (body.step, body.import(b, wanted));
            let step = body.broadcast(step, &[self.size]);
            running = body.binary(Binary::Lt, step, wanted);
        }
        let states: Vec<Id> = firsts.iter().map(|&first| body.carry(b, first)).collect();
        let mut inputs = vec![Value::shared(body.step)];
        inputs.extend(states.iter().copied().map(Value::batched));
        inputs.extend(imported(&mut body, b, &args[1 + carries..]));
        let outputs = self.rows(&mut body, &looped.body, &inputs, running);
        for (&state, &next) in states.iter().zip(&outputs) {
            let next = if looped.guarded || own_trips.batched {
                choose(&mut body, running, next, state)
            } else {
                next
            };
            body.set_next(state, next);
        }
        outputs[carries..].iter().for_each(|&row| body.stack(row));
        if let Some((goes_on, steps)) = guard {
            let (still, stepped) =
                (body.binary(Binary::And, running, outputs[0]), body.cast(running, Elem::I64));
            let (more, counted) = (any(&mut body, still), body.binary(Binary::Add, steps, stepped));
            [(goes_on, more), (running, still), (steps, counted)]
                .into_iter()
                .for_each(|(c, next)| body.set_next(c, next));
        }
        let results = body.finish(b, trips, looped.capacity, looped.guarded);
        let mut all: Vec<Id> = states.iter().map(|&state| results.last(state)).collect();
        all.extend(outputs[carries..].iter().map(|&row| move_axis(b, results.stack(row), 1, 0)));
        all.push(guard.map_or_else(|| own_trips.rows(b, self.size), |(_, steps)| results.last(steps)));
        all
    }
}

/// Whether a side costs less than finding out if any lane needs it. It must then be safe with no lane active.
fn is_cheap(side: &Graph) -> bool {
    const FEW: usize = 32;
    side.len() <= FEW
        && side.ids().all(|id| {
            !side.node(id).op.has_body()
                && !side.fails_here(id)
                && !matches!(side.node(id).op, Op::Gather(_) | Op::Scatter(..))
        })
}

fn imported(body: &mut Body, outer: &Builder, args: &[Value]) -> Vec<Value> {
    args.iter().map(|&arg| Value { id: body.import(outer, arg.id), ..arg }).collect()
}

fn any(b: &mut Builder, mask: Id) -> Id {
    let some = b.reduce(Reduction::Max, mask, Axes(1));
    b.reshape(some, &[])
}

/// The rows of `ours` where the mask holds, and those of `theirs` elsewhere.
fn choose(b: &mut Builder, mask: Id, ours: Id, theirs: Id) -> Id {
    let shape = b.ty(ours).shape.clone();
    let mut column = shape.clone();
    column[1..].fill(1);
    let mask = b.reshape(mask, &column);
    let mask = b.broadcast(mask, &shape);
    b.select(mask, ours, theirs)
}
