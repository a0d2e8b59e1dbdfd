//! Turns a choice between two versions of one array into guarded writes to it.
//!
//! `select(c, x.set(i, v), x)` becomes `x.set(i, select(c, v, x[i]))`, where `c` is one truth value.

use super::dwarfs;
use crate::graph::{Builder, Combine, Graph, Id, Op, Shape, Unary, Visited};

/// The most writes and views that are followed back from a choice.
const MAX_LINKS: usize = 64;

/// The graph with such choices rewritten, if it may have any.
pub(super) fn guard(outer: &Builder, graph: &Graph) -> Option<Graph> {
    let is_candidate =
        |id: Id| graph.node(id).op == Op::Select && single_condition(graph, graph.node(id).args[0]).is_some();
    let writes = |id: Id| matches!(graph.node(id).op, Op::Update(..) | Op::Scatter(..));
    if !graph.ids().any(writes) || !graph.ids().any(is_candidate) {
        return None;
    }
    let mut b = outer.nested();
    let inputs = b.inputs(graph.inputs());
    let outputs = graph.walk(&inputs, |id, args| {
        let node = graph.node(id);
        b.site = node.site;
        let guarded = if node.op == Op::Select { guarded(&mut b, args) } else { None };
        match &node.op {
            op if op.has_body() => Visited::Results(b.several(op.clone(), args)),
            op => Visited::Value(guarded.unwrap_or_else(|| b.add(op.clone(), args, graph.ty(id).clone()))),
        }
    });
    Some(b.finish(&outputs))
}

fn single_condition(graph: &Graph, condition: Id) -> Option<Id> {
    graph.operand_of(&Op::Broadcast, condition).filter(|&source| graph.ty(source).count() == 1)
}

/// The value of a select with these operands.
fn guarded(b: &mut Builder, args: &[Id]) -> Option<Id> {
    let condition = single_condition(b.graph(), args[0])?;
    let (base, [ours, theirs]) = chains(b, [args[1], args[2]])?;
    let written = ours.iter().chain(&theirs).filter_map(|&link| patch_of(b, link));
    if !dwarfs(b.ty(base).count(), written.map(|patch| b.ty(patch).count()).sum()) {
        return None;
    }
    // Apart from their writes, both sides must lay the elements out alike.
    let [our_layout, their_layout] = [&ours, &theirs].map(|chain| replay(b, base, chain, None));
    if our_layout != their_layout {
        return None;
    }
    let holds = b.reshape(condition, &[]);
    let first = replay(b, base, &ours, Some(holds));
    let (first, fails) =
        (ours.iter().rev().fold(first, |x, &link| undo(b, x, link)), b.unary(Unary::Not, holds));
    Some(replay(b, first, &theirs, Some(fails)))
}

/// The newest node that both `sides` come from by writes and by views of the whole, and those links, oldest first.
fn chains(b: &Builder, mut sides: [Id; 2]) -> Option<(Id, [Vec<Id>; 2])> {
    let mut chains = [Vec::new(), Vec::new()];
    while sides[0] != sides[1] {
        let newer = usize::from(sides[1] > sides[0]);
        let node = b.node(sides[newer]);
        let is_link = matches!(node.op, Op::Update(..) | Op::Scatter(..) | Op::Reshape | Op::Permute(_));
        if !is_link || chains[newer].len() == MAX_LINKS {
            return None;
        }
        chains[newer].insert(0, std::mem::replace(&mut sides[newer], node.args[0]));
    }
    Some((sides[0], chains))
}

fn patch_of(b: &Builder, link: Id) -> Option<Id> {
    let node = b.node(link);
    node.args.last().copied().filter(|_| matches!(node.op, Op::Update(..) | Op::Scatter(..)))
}

/// The links applied to `start`. Their writes change something only if `condition` holds, and are left out if
/// there is none.
fn replay(b: &mut Builder, start: Id, chain: &[Id], condition: Option<Id>) -> Id {
    chain.iter().fold(start, |x, &link| {
        let (mut node, ty) = (b.node(link).clone(), b.ty(link).clone());
        node.args[0] = x;
        if let Some(patch) = patch_of(b, link) {
            let Some(condition) = condition else { return x };
            let shape = b.ty(patch).shape.clone();
            let idle = match &node.op {
                Op::Update(window, Combine::Set) => b.slice(x, window, &shape),
                Op::Scatter(axis, Combine::Set) => b.gather(x, node.args[1], *axis),
                // Unlike 0, it changes no bit of what it is added to.
                _ => b.fill_like(patch, -0.0),
            };
            let (condition, last) = (b.broadcast(condition, &shape), node.args.len() - 1);
            node.args[last] = b.select(condition, patch, idle);
        }
        b.add(node.op, &node.args, ty)
    })
}

/// `x` in the layout that the operand of `link` has.
fn undo(b: &mut Builder, x: Id, link: Id) -> Id {
    let node = b.node(link);
    if let Op::Permute(order) = &node.op {
        let mut inverse = Shape::from_slice(order);
        order.iter().enumerate().for_each(|(k, &axis)| inverse[axis] = k);
        return b.permute(x, &inverse);
    }
    b.reshape(x, &b.ty(node.args[0]).shape.clone())
}
