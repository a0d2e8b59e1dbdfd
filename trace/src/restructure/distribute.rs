//! Loop distribution. Costly work on a few numbers leaves a loop, to be done for all steps at once: before it if no
//! carry feeds that work, and after it if that work feeds no carry.

use hashbrown::HashMap;

use super::{LoopRule, can_stack, copies, depending};
use crate::batch::batch;
use crate::graph::{Binary, Builder, Graph, Id, Loop, LoopBody, Op, Unary};

/// The most elements of a value whose work gains by leaving the loop.
const FEW: usize = 8;
/// The most rows of a product with an invariant matrix that gains by joining those of the other steps.
const FEW_ROWS: usize = 2;

pub(super) struct Distribute {
    /// Fewer steps would not fill vectors any better.
    pub least_steps: usize,
}

/// The nodes of the body that pass between the three parts.
pub(super) struct Parts {
    /// Computed before the loop, and read in it.
    early: Vec<Id>,
    /// Stacked by the loop, for the work after it.
    kept: Vec<Id>,
    /// The rows that are computed after it.
    late: Vec<Id>,
}

fn is_movable(body: &Graph, id: Id) -> bool {
    let op = &body.node(id).op;
    !op.has_body() && !matches!(op, Op::Input(_) | Op::Get(_) | Op::Barrier) && !body.fails_here(id)
}

/// The costly nodes that follow from the step alone, and are not needed only by others like them.
fn early_nodes(looped: &Loop, varies: &[bool]) -> Vec<Id> {
    let body = &looped.body;
    let mut is_early: Vec<bool> = Vec::with_capacity(body.len());
    for id in body.ids() {
        let node = body.node(id);
        is_early.push(match node.op {
            Op::Input(number) => !(1..=looped.carries).contains(&(number as usize)),
            _ => {
                is_movable(body, id) && node.args.iter().all(|arg| is_early[arg.index()]) && {
                    // Every step would have its own copy of a large value on the way.
                    !varies[id.index()] || can_stack(looped, [body.ty(id)].into_iter())
                }
            }
        });
    }
    let is_costly = |id: Id| match (&body.node(id).op, &body.node(id).args[..]) {
        (Op::Math(_), _) => body.ty(id).count() <= FEW,
        (Op::MatMul, &[a, b]) => match (&body.ty(id).shape[..], varies[a.index()], varies[b.index()]) {
            (&[rows, _], true, false) | (&[_, rows], false, true) => {
                rows <= FEW_ROWS && body.ty(id).count() > FEW
            }
            _ => false,
        },
        _ => false,
    };
    let (mut needed, mut early) = (vec![false; body.len()], Vec::new());
    body.outputs().iter().for_each(|id| needed[id.index()] = true);
    for id in body.ids().rev() {
        match needed[id.index()] {
            true if is_early[id.index()] && varies[id.index()] && is_costly(id) => early.push(id),
            true => body.node(id).args.iter().for_each(|arg| needed[arg.index()] = true),
            false => {}
        }
    }
    early
}

/// For each node, whether it is small work that only the stacks need.
fn late_nodes(looped: &Loop, varies: &[bool], early: &[Id]) -> Vec<bool> {
    let body = &looped.body;
    let (mut stays, mut is_late) = (vec![false; body.len()], vec![false; body.len()]);
    body.outputs()[..looped.carries].iter().chain(early).for_each(|id| stays[id.index()] = true);
    for id in body.ids().rev().filter(|id| varies[id.index()]) {
        let args = &body.node(id).args;
        let is_small = |id: &Id| body.ty(*id).count() <= FEW;
        let small = is_small(&id) && args.iter().filter(|arg| varies[arg.index()]).all(is_small);
        is_late[id.index()] = !stays[id.index()] && small && is_movable(body, id);
        args.iter().for_each(|arg| stays[arg.index()] |= !is_late[id.index()]);
    }
    is_late
}

impl LoopRule for Distribute {
    type Plan = Parts;

    fn plan(&self, looped: &Loop) -> Option<Parts> {
        if looped.capacity < self.least_steps {
            return None;
        }
        let body = &looped.body;
        let varies = depending(body, |number| number <= looped.carries);
        let mut early = early_nodes(looped, &varies);
        if !can_stack(looped, early.iter().map(|&id| body.ty(id))) {
            early.clear();
        }
        let is_late = late_nodes(looped, &varies, &early);
        let moved = || body.ids().filter(|id| is_late[id.index()]).map(|id| body.node(id));
        let mut kept: Vec<Id> = moved().flat_map(|node| node.args.iter().copied()).collect();
        kept.retain(|id| varies[id.index()] && !is_late[id.index()]);
        kept.sort_unstable();
        kept.dedup();
        // Each call or division must pay for a few stacks.
        let gain = |op: &Op| match op {
            Op::Math(_) => 4,
            Op::Unary(Unary::Sqrt) | Op::Binary(Binary::Div) => 1,
            _ => 0,
        };
        let pays = moved().map(|node| gain(&node.op)).sum::<usize>() > kept.len();
        let mut late: Vec<Id> =
            body.outputs()[looped.carries..].iter().copied().filter(|id| is_late[id.index()]).collect();
        if !pays || !can_stack(looped, kept.iter().map(|&id| body.ty(id))) {
            (kept, late) = (Vec::new(), Vec::new());
        }
        (!early.is_empty() || !late.is_empty()).then_some(Parts { early, kept, late })
    }

    fn apply(
        &self,
        b: &mut Builder,
        looped: &Loop,
        args: &[Id],
        Parts { early, kept, late }: Parts,
    ) -> Vec<Id> {
        let (old, carries) = (&looped.body, looped.carries);
        let before = at_every_step(b, looped, args, &[], &early);

        let mut body = LoopBody::new(b);
        let step = body.step;
        let mut inputs = vec![step];
        inputs.extend(args[1..=carries].iter().map(|&first| body.carry(b, first)));
        inputs.extend(args[1 + carries..].iter().map(|&arg| body.import(b, arg)));
        let row = |(&id, stack): (&Id, Id)| {
            let stack = body.import(b, stack);
            (id, body.row(stack, step))
        };
        let known: HashMap<Id, Id> = early.iter().zip(before).map(row).collect();
        let values = copies(&mut body, old, &inputs, |id, _| known.get(&id).copied());
        let (nexts, rows) = old.outputs().split_at(carries);
        inputs[1..].iter().zip(nexts).for_each(|(&carry, next)| body.set_next(carry, values[next.index()]));
        rows.iter()
            .filter(|row| !late.contains(row))
            .chain(&kept)
            .for_each(|id| body.stack(values[id.index()]));
        let results = body.finish(b, args[0], looped.capacity, false);

        let stacks: Vec<(Id, Id)> = kept.iter().map(|&id| (id, results.stack(values[id.index()]))).collect();
        let after: HashMap<Id, Id> =
            late.iter().copied().zip(at_every_step(b, looped, args, &stacks, &late)).collect();
        let lasts = inputs[1..=carries].iter().map(|&carry| results.last(carry));
        let stacks = rows
            .iter()
            .map(|row| after.get(row).copied().unwrap_or_else(|| results.stack(values[row.index()])));
        lasts.chain(stacks).chain([args[0]]).collect()
    }
}

/// The stacks of the `wanted` nodes of a loop's body, which follow from its step, its invariants and the `given` stacks.
fn at_every_step(b: &mut Builder, looped: &Loop, args: &[Id], given: &[(Id, Id)], wanted: &[Id]) -> Vec<Id> {
    let (body, mut part) = (&looped.body, b.nested());
    let inputs = part.inputs(body.inputs());
    let known: HashMap<Id, Id> = given.iter().map(|&(id, _)| (id, part.input(body.ty(id).clone()))).collect();
    let values = copies(&mut part, body, &inputs, |id, _| known.get(&id).copied());
    let part = part.finish(&wanted.iter().map(|id| values[id.index()]).collect::<Vec<_>>());
    let operands: Vec<Id> = [b.iota(looped.capacity)]
        .into_iter()
        .chain(args[1..].iter().copied())
        .chain(given.iter().map(|&(_, stack)| stack))
        .collect();
    let batched: Vec<bool> = (0..operands.len()).map(|number| number == 0 || number >= args.len()).collect();
    batch(b, &part, &operands, &batched, looped.capacity)
}
