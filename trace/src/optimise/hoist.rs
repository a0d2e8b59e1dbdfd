//! Moves out of a loop's body the work that is the same at every step.

use crate::graph::{Args, Body, Builder, Closure, Graph, Id, Op};

/// Whether an op only names elements that are already there. Repeating it at every step costs nothing, while
/// moving it out would have its result stored.
fn is_free(op: &Op) -> bool {
    use Op::*;
    matches!(op, Const(_) | Zero | Basis | Iota | Reshape | Permute(_) | Broadcast | Slice(_) | Settle)
}

/// Adds the invariant work of `body`, whose last inputs are the nodes `invariants`, to `b`, and gives the
/// rest. Work that can fail moves only if the loop surely `runs` a step.
pub(crate) fn hoist(b: &mut Builder, body: &Graph, invariants: &[Id], runs: bool) -> Closure {
    let varying = body.inputs().len() - invariants.len();
    let mut outside: Vec<Option<Id>> = Vec::with_capacity(body.len());
    for id in body.ids() {
        let node = body.node(id);
        b.site = node.site;
        let args: Option<Args> = node.args.iter().map(|arg| outside[arg.index()]).collect();
        outside.push(match (&node.op, args) {
            (Op::Input(number), _) => (*number as usize).checked_sub(varying).map(|k| invariants[k]),
            (op, Some(args)) if runs || !body.can_fail(id) => {
                Some(b.add(op.clone(), &args, body.ty(id).clone()))
            }
            _ => None,
        });
    }

    let stays = |id: Id| outside[id.index()].is_none() || is_free(&body.node(id).op);
    let mut read = vec![false; body.len()];
    body.outputs().iter().for_each(|id| read[id.index()] = true);
    for id in body.ids().rev() {
        if read[id.index()] && stays(id) {
            body.node(id).args.iter().for_each(|arg| read[arg.index()] = true);
        }
    }

    let mut inner = Body::new(b);
    let inputs: Vec<Id> = body.inputs()[..varying].iter().map(|ty| inner.parameter(ty)).collect();
    let mut inside = vec![Id::new(0); body.len()];
    for id in body.ids().filter(|id| read[id.index()]) {
        let node = body.node(id);
        inner.site = node.site;
        inside[id.index()] = match (&node.op, outside[id.index()]) {
            (_, Some(hoisted)) if !stays(id) => inner.import(b, hoisted),
            (Op::Input(number), _) => inputs[*number as usize],
            (op, _) => {
                let args: Args = node.args.iter().map(|arg| inside[arg.index()]).collect();
                inner.add(op.clone(), &args, body.ty(id).clone())
            }
        };
    }
    let outputs: Vec<Id> = body.outputs().iter().map(|id| inside[id.index()]).collect();
    inner.close(&outputs)
}
