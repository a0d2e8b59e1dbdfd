//! Rebuilds a branch with only the results and operands that are used.

use super::{needed, present, rebuild};
use crate::graph::{Body, Builder, Closure, Cond, Id, Op};

pub(super) fn rebuild_cond(
    b: &mut Builder,
    cond: &Cond,
    args: &[Option<Id>],
    wanted: &[bool],
) -> Vec<Option<Id>> {
    let (condition, args) = (needed(args[0]), &args[1..]);
    if let Some(holds) = b.uniform(condition) {
        return rebuild(b, if holds.bits() != 0 { &cond.then } else { &cond.otherwise }, args, wanted);
    }
    let [then, otherwise] = [&cond.then, &cond.otherwise].map(|side| {
        let mut body = Body::new(b);
        let inputs: Vec<_> = args.iter().map(|arg| arg.map(|id| body.import(b, id))).collect();
        let outputs = rebuild(&mut body, side, &inputs, wanted);
        body.close(&present(&outputs))
    });
    // A result that is the same operand or constant on both sides needs no branch.
    let common: Vec<Option<Id>> = (0..then.graph.outputs().len())
        .map(|k| outer_value(b, &then, k).filter(|&id| outer_value(b, &otherwise, k) == Some(id)))
        .collect();
    let results = b.cond(condition, &[], then, otherwise);
    let mut results = common.into_iter().zip(results).map(|(common, result)| common.unwrap_or(result));
    wanted.iter().map(|&wanted| if wanted { results.next() } else { None }).collect()
}

/// The node of `b` that is output `k` of `side`, if that takes no work.
fn outer_value(b: &mut Builder, side: &Closure, k: usize) -> Option<Id> {
    let id = side.graph.outputs()[k];
    match &side.graph.node(id).op {
        Op::Input(number) => Some(side.captured[*number as usize]),
        op @ (Op::Const(_) | Op::Zero) => Some(b.add(op.clone(), &[], side.graph.ty(id).clone())),
        _ => None,
    }
}
