//! Turns a choice between two versions of one array into guarded writes to it.
//!
//! `select(c, x.set(i, v), x)` becomes `x.set(i, select(c[i], v, x[i]))`.

use super::{dwarfs, rows_of};
use crate::graph::{Builder, Combine, Graph, Id, Op, Shape, Type, Unary, Visited};

/// The most writes and views that are followed back from a choice.
const MAX_LINKS: usize = 64;

/// The graph with such choices rewritten, if it may have any.
pub(super) fn guard(outer: &Builder, graph: &Graph) -> Option<Graph> {
    let has = |test: fn(&Op) -> bool| graph.ids().any(|id| test(&graph.node(id).op));
    if !has(|op| matches!(op, Op::Update(..) | Op::Scatter(..))) || !has(|op| *op == Op::Select) {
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

/// The value of a select with these operands.
fn guarded(b: &mut Builder, args: &[Id]) -> Option<Id> {
    let (base, [ours, theirs]) = chains(b, [args[1], args[2]])?;
    let written = ours.iter().chain(&theirs).filter_map(|&link| patch_of(b, link));
    if !dwarfs(b.ty(base).count(), written.map(|patch| b.ty(patch).count()).sum()) {
        return None;
    }
    // Apart from their writes, both sides must lay the elements out alike.
    let [our_layout, their_layout] =
        [&ours, &theirs].map(|chain| chain.iter().fold(base, |x, &link| moved(b, x, link)));
    if our_layout != their_layout {
        return None;
    }
    let undone = |b: &mut Builder, x| ours.iter().rev().fold(x, |x, &link| unmoved(b, x, link));
    let holds = undone(b, args[0]);
    let first = replay(b, base, &ours, holds);
    let (first, fails) = (undone(b, first), b.unary(Unary::Not, holds));
    Some(replay(b, first, &theirs, fails))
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

/// The links applied to `x`, with writes that change only the elements where `condition` holds.
fn replay(b: &mut Builder, mut x: Id, chain: &[Id], mut condition: Id) -> Id {
    for &link in chain {
        let Some(patch) = patch_of(b, link) else {
            [x, condition] = [x, condition].map(|id| moved(b, id, link));
            continue;
        };
        let (mut node, shape) = (b.node(link).clone(), b.ty(patch).shape.clone());
        let mut read = |whole| match &node.op {
            Op::Update(window, _) => b.slice(whole, window, &shape),
            Op::Scatter(axis, _) => rows_of(b, whole, node.args[1], *axis),
            op => unreachable!("{op:?} has no patch"),
        };
        let holds = read(condition);
        let idle = match node.op {
            Op::Update(_, Combine::Set) | Op::Scatter(_, Combine::Set) => read(x),
            // Unlike 0, it changes no bit of what it is added to.
            _ => b.fill_like(patch, -0.0),
        };
        let last = node.args.len() - 1;
        (node.args[0], node.args[last]) = (x, b.select(holds, patch, idle));
        x = b.add(node.op, &node.args, b.ty(link).clone());
    }
    x
}

/// `x` in the layout that `link` gives its operand.
fn moved(b: &mut Builder, x: Id, link: Id) -> Id {
    match patch_of(b, link) {
        Some(_) => x,
        None => b.add(b.node(link).op.clone(), &[x], Type::new(b.elem(x), b.shape(link))),
    }
}

/// Undoes [`moved`].
fn unmoved(b: &mut Builder, x: Id, link: Id) -> Id {
    let node = b.node(link);
    if let Op::Permute(order) = &node.op {
        let mut inverse = Shape::from_slice(order);
        order.iter().enumerate().for_each(|(k, &axis)| inverse[axis] = k);
        return b.permute(x, &inverse);
    }
    b.reshape(x, &b.ty(node.args[0]).shape.clone())
}
