//! The *switches* of a graph: the elements of ops at which it may jump or bend, as a comparison or a `floor` does.
//!
//! Each is on a *side*, which is a whole number, and has a smooth *level* that is zero where the side changes. [`expose`]
//! copies a graph so that it gives both, and so that a switch can be held on a side of the caller's choice. It looks into
//! branches, loops and checkpoints, but not into a function with a rule of its own.

use std::f64::consts::PI;

use crate::graph::{
    Binary, Body, Builder, Combine, Cond, Elem, Func, Graph, Id, Linalg, Loop, LoopBody, Op, Reduction, Rule,
    Type, Unary, Visited, deeper,
};

/// The steps that are told apart in a loop whose length only a run knows. The later ones are [`pooled`] in the last place.
const WATCHED_STEPS: usize = 256;

/// For each switch of `graph`, in order, whether the graph is known to be continuous there.
pub(crate) fn kinks(graph: &Graph) -> Vec<bool> {
    by_node(graph).concat()
}

/// The same for each node. One whose operands have no derivative has no switch.
fn by_node(graph: &Graph) -> Vec<Vec<bool>> {
    let (mut varies, only_picks) = (vec![false; graph.len()], only_picks(graph));
    let of_node = |id: Id| {
        let (node, ty) = (graph.node(id), graph.ty(id));
        let operand_varies = |k: usize| varies[node.args[k].index()];
        let is_reached = (0..node.args.len()).any(operand_varies);
        let is_infinite = |&arg: &Id| matches!(graph.node(arg).op, Op::Const(c) if c.to_f64().is_infinite());
        let each = |is_kink: bool| vec![is_kink; ty.count()];
        let kinks = match &node.op {
            _ if !is_reached => Vec::new(),
            Op::Binary(op) if op.compares() => {
                match node.args[0] == node.args[1] || node.args.iter().any(is_infinite) {
                    true => Vec::new(),
                    false => each(only_picks[id.index()]),
                }
            }
            Op::Binary(Binary::Max | Binary::Min) | Op::Unary(Unary::Abs) => each(true),
            Op::Reduce(Reduction::Max | Reduction::Min, _) => vec![true; graph.ty(node.args[0]).count()],
            Op::Binary(Binary::CopySign) if operand_varies(1) => each(false),
            Op::Unary(Unary::Floor | Unary::Ceil) | Op::Math(Func::Remainder | Func::Atan2) => each(false),
            Op::Cast if ty.elem == Elem::I64 => each(false),
            Op::Linalg(Linalg::Order) if graph.ty(node.args[0]).count() == ty.count() => each(false),
            Op::Cond(cond) => deeper(|| [kinks(&cond.then), kinks(&cond.otherwise)].concat()),
            Op::Loop(looped) => deeper(|| kinks(&looped.body)).repeat(watched_steps(looped)),
            Op::Call(call) if call.rule == Rule::Checkpoint => deeper(|| kinks(&call.body)),
            _ => Vec::new(),
        };
        varies[id.index()] = match node.op {
            Op::Input(_) => ty.elem.is_float(),
            Op::StopGradient | Op::Unary(Unary::Floor | Unary::Ceil) | Op::Linalg(Linalg::Order) => false,
            _ => is_reached && (ty.elem.is_float() || node.op.has_body()),
        };
        kinks
    };
    graph.ids().map(of_node).collect()
}

/// For each node, whether all it does is to select between its own operands, as the comparison in `relu` does.
fn only_picks(graph: &Graph) -> Vec<bool> {
    let mut only_picks = vec![true; graph.len()];
    graph.outputs().iter().for_each(|id| only_picks[id.index()] = false);
    for user in graph.ids().map(|id| graph.node(id)) {
        for arg in &user.args {
            let operands = &graph.node(*arg).args;
            only_picks[arg.index()] &=
                user.op == Op::Select && user.args[1..].iter().all(|side| operands.contains(side));
        }
    }
    only_picks
}

fn watched_steps(looped: &Loop) -> usize {
    match looped.guarded || looped.capacity == Loop::UNBOUNDED {
        true => looped.capacity.min(WATCHED_STEPS),
        false => looped.capacity,
    }
}

/// The outputs of `graph` on `args`, and then the sides and the levels of its switches, as two vectors of `f64`.
///
/// A switch is on the side that the vector `held` has for it, unless that is NaN. One that does not run has NaN for both.
pub(crate) fn expose(b: &mut Builder, graph: &Graph, args: &[Id], held: Id) -> Vec<Id> {
    let (site, kinks, mut end) = (b.site, by_node(graph), 0);
    let mut found = [(); 2].map(|()| vec![unknown(b, &[0])]);
    let mut outputs = graph.walk(args, |id, args| {
        let (node, ty, count) = (graph.node(id), graph.ty(id), kinks[id.index()].len());
        b.site = node.site;
        if count == 0 {
            return match node.op.has_body() {
                true => Visited::Results(b.several(node.op.clone(), args)),
                false => Visited::Value(b.add(node.op.clone(), args, ty.clone())),
            };
        }
        let held = b.narrow(held, 0, end, count);
        end += count;
        let mut results = match &node.op {
            Op::Cond(cond) => branch(b, cond, args, held),
            Op::Loop(looped) => steps(b, looped, args, held),
            Op::Call(call) => expose(b, &call.body, args, held),
            op => switch(b, op, args, ty, held).into(),
        };
        for (all, own) in found.iter_mut().zip(results.split_off(results.len() - 2)) {
            let own = b.cast(own, Elem::F64);
            all.push(b.reshape(own, &[count]));
        }
        if node.op.has_body() { Visited::Results(results) } else { Visited::Value(results[0]) }
    });
    b.site = site;
    outputs.extend(found.map(|parts| b.concat(&parts, 0)));
    outputs
}

fn unknown(b: &mut Builder, shape: &[usize]) -> Id {
    b.fill(Type::new(Elem::F64, shape), f64::NAN)
}

fn branch(b: &mut Builder, cond: &Cond, args: &[Id], held: Id) -> Vec<Id> {
    let (all, first) = (b.shape(held)[0], kinks(&cond.then).len());
    let [then, otherwise] = [(&cond.then, 0..first), (&cond.otherwise, first..all)].map(|(side, own)| {
        let mut body = Body::new(b);
        let inputs: Vec<Id> = args[1..].iter().map(|&arg| body.import(b, arg)).collect();
        let held = body.import(b, held);
        let held = body.narrow(held, 0, own.start, own.len());
        let mut outputs = expose(&mut body, side, &inputs, held);
        let [before, after] = [own.start, all - own.end].map(|len| unknown(&mut body, &[len]));
        outputs.iter_mut().rev().take(2).for_each(|found| *found = body.concat(&[before, *found, after], 0));
        body.close(&outputs)
    });
    b.cond(args[0], &[], then, otherwise)
}

/// The loop with two more carries, which have a row of sides and of levels for each step.
fn steps(b: &mut Builder, looped: &Loop, args: &[Id], held: Id) -> Vec<Id> {
    let rows = watched_steps(looped);
    let shape = [rows, b.shape(held)[0] / rows];
    let (held, none) = (b.reshape(held, &shape), unknown(b, &shape));
    let mut body = LoopBody::new(b);
    let mut inputs = vec![body.step];
    inputs.extend(args[1..=looped.carries].iter().map(|&first| body.carry(b, first)));
    let tables = [(); 2].map(|()| body.carry(b, none));
    inputs.extend(args[1 + looped.carries..].iter().map(|&arg| body.import(b, arg)));
    let (held, last) = (body.import(b, held), body.integer(rows as i64 - 1));
    let row = body.binary(Binary::Min, inputs[0], last);
    let held = body.row(held, row);
    let mut nexts = expose(&mut body, &looped.body, &inputs, held);
    let (at, is_late) = (body.reshape(row, &[1]), body.binary(Binary::Eq, row, last));
    let mut own = [0, 1].map(|k| nexts[looped.body.outputs().len() + k]);
    if looped.capacity > rows {
        let earlier = tables.map(|table| body.row(table, row));
        let (is_late, pooled) = (body.broadcast(is_late, &shape[1..]), pooled(&mut body, earlier, own));
        own = [0, 1].map(|k| body.select(is_late, pooled[k], own[k]));
    }
    for (table, own) in tables.into_iter().zip(own) {
        let own = body.reshape(own, &[1, shape[1]]);
        let next = body.scatter(table, at, own, 0, Combine::Set);
        body.set_next(table, next);
    }
    nexts.truncate(looped.body.outputs().len());
    let (carries, stacked) = (&inputs[1..=looped.carries], nexts.split_off(looped.carries));
    carries.iter().zip(nexts).for_each(|(&carry, next)| body.set_next(carry, next));
    stacked.iter().for_each(|&row| body.stack(row));
    let results = body.finish(b, args[0], looped.capacity, looped.guarded);
    let lasts = carries.iter().map(|&carry| results.last(carry));
    let stacks = stacked.iter().map(|&row| results.stack(row));
    lasts.chain(stacks).chain([results.steps]).chain(tables.map(|table| results.last(table))).collect()
}

/// The sides and levels that stand for those of `earlier` steps and one `more`. A side is a half more than the sum, which
/// marks it. A level is NaN, with the derivative of the sum.
fn pooled(b: &mut Builder, earlier: [Id; 2], more: [Id; 2]) -> [Id; 2] {
    let [old, new] = [(earlier[0], 0.5), (more[0], 0.0)].map(|(sides, otherwise)| {
        let (has_run, otherwise) = (b.binary(Binary::Eq, sides, sides), b.fill_like(sides, otherwise));
        b.select(has_run, sides, otherwise)
    });
    [b.binary(Binary::Add, old, new), b.binary(Binary::Add, earlier[1], more[1])]
}

/// The value, the sides and the levels of one op.
fn switch(b: &mut Builder, op: &Op, args: &[Id], ty: &Type, held: Id) -> [Id; 3] {
    let (x, z, value) = (args[0], args[args.len() - 1], b.add(op.clone(), args, ty.clone()));
    let side_of = |b: &mut Builder, natural: Id| {
        let Type { elem, shape } = b.ty(natural).clone();
        let held = b.reshape(held, &shape);
        let (is_held, held) = (b.binary(Binary::Eq, held, held), b.cast(held, elem));
        b.select(is_held, held, natural)
    };
    // The side that a sign is on, and the one that it would be on.
    let sign_of = |b: &mut Builder, x: Id| {
        let one = b.fill_like(x, 1.0);
        let natural = b.binary(Binary::CopySign, one, x);
        (side_of(b, natural), natural)
    };
    match *op {
        Op::Binary(op @ (Binary::Max | Binary::Min)) => {
            let is_less = b.binary(Binary::Lt, x, z);
            let (side, [yes, no]) = (side_of(b, is_less), if op == Binary::Max { [z, x] } else { [x, z] });
            [b.select(side, yes, no), side, b.binary(Binary::Sub, x, z)]
        }
        Op::Unary(Unary::Abs) => {
            let (side, _) = sign_of(b, x);
            [b.binary(Binary::Mul, x, side), side, x]
        }
        Op::Binary(Binary::CopySign) => {
            let (side, _) = sign_of(b, z);
            [b.binary(Binary::CopySign, x, side), side, z]
        }
        Op::Binary(_) => {
            let side = side_of(b, value);
            [side, side, b.binary(Binary::Sub, x, z)]
        }
        // Its switches cannot be held.
        Op::Reduce(..) => {
            let extreme = b.broadcast(value, &b.ty(x).shape.clone());
            [value, b.binary(Binary::Eq, x, extreme), b.binary(Binary::Sub, x, extreme)]
        }
        Op::Math(Func::Atan2) => {
            let ((side, natural), [zero, pi]) = (sign_of(b, x), [0.0, PI].map(|c| b.fill_like(x, c)));
            let (is_cut, change) = (b.binary(Binary::Lt, z, zero), b.binary(Binary::Sub, side, natural));
            let half_turn = b.select(is_cut, pi, zero);
            let turn = b.binary(Binary::Mul, change, half_turn);
            [b.binary(Binary::Add, value, turn), side, x]
        }
        Op::Math(_) => {
            let (ratio, multiple) = (b.binary(Binary::Div, x, z), b.binary(Binary::Sub, x, value));
            let quotient = b.binary(Binary::Div, multiple, z);
            let natural = nearest_whole(b, quotient);
            let side = side_of(b, natural);
            let change = b.binary(Binary::Sub, natural, side);
            let change = b.binary(Binary::Mul, change, z);
            [b.binary(Binary::Add, value, change), side, past_whole(b, ratio)]
        }
        Op::Linalg(_) => {
            let side = side_of(b, value);
            [side, side, gaps(b, x, value)]
        }
        _ => {
            let side = side_of(b, value);
            [side, side, past_whole(b, x)]
        }
    }
}

fn nearest_whole(b: &mut Builder, x: Id) -> Id {
    let half = b.fill_like(x, 0.5);
    let raised = b.binary(Binary::Add, x, half);
    b.unary(Unary::Floor, raised)
}

fn past_whole(b: &mut Builder, x: Id) -> Id {
    let whole = nearest_whole(b, x);
    b.binary(Binary::Sub, x, whole)
}

/// For each place in the `order` of the rows of `keys`, the gap from its key to the nearer of its neighbours.
fn gaps(b: &mut Builder, keys: Id, order: Id) -> Id {
    let (count, n) = (b.ty(keys).count(), b.shape(keys)[b.shape(keys).len() - 1]);
    let [keys, order] = [keys, order].map(|x| b.reshape(x, &[count]));
    let (places, order) = (b.iota(count), b.cast(order, Elem::I64));
    let [zero, last, width] = [0, n - 1, n].map(|c| b.fill_like(places, c as f64));
    // The bounds show that no read needs a check.
    let order = b.binary(Binary::Min, order, last);
    let (order, rows) = (b.binary(Binary::Max, order, zero), b.binary(Binary::Div, places, width));
    let starts = b.binary(Binary::Mul, rows, width);
    let places = b.binary(Binary::Add, starts, order);
    let sorted = b.gather(keys, places, 0);
    let sorted = b.reshape(sorted, &[count / n, n]);
    let [lower, upper] = [0, 1].map(|start| b.narrow(sorted, 1, start, n - 1));
    let gaps = b.binary(Binary::Sub, upper, lower);
    let far = b.fill(Type::new(Elem::F64, &[count / n, 1]), f64::INFINITY);
    let [below, above] = [[far, gaps], [gaps, far]].map(|parts| b.concat(&parts, 1));
    b.binary(Binary::Min, below, above)
}
