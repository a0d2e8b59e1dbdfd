//! Finds the axes of a body's inputs that are indexed at run time.
//!
//! Those must stay in memory. If they were cut, the body would join the pieces each time that it runs.

use gradlift_trace::graph::{Graph, Op};

use super::pieces::{Cut, axes_of, axes_where};

/// For each input, the axes that the graph indexes, also through views and inside its own bodies. `outputs` gives
/// those that are indexed afterwards, for as many outputs as it has.
pub fn indexed_axes(graph: &Graph, outputs: &[Cut]) -> Vec<Cut> {
    let (mut axes, mut inputs) = (vec![0; graph.len()], vec![0; graph.inputs().len()]);
    graph.outputs().iter().zip(outputs).for_each(|(id, indexed)| axes[id.index()] |= indexed);
    let mut results = hashbrown::HashMap::<_, Vec<Cut>>::new();
    for id in graph.ids().rev() {
        let (node, own) = (graph.node(id), axes[id.index()]);
        let mut mark = |first: usize, cuts: &[Cut]| {
            node.args[first..].iter().zip(cuts).for_each(|(arg, cut)| axes[arg.index()] |= cut);
        };
        match &node.op {
            Op::Input(number) => inputs[*number as usize] = own,
            Op::Gather(axis) | Op::Scatter(axis, _) => mark(0, &[own | 1 << axis]),
            Op::Loop(looped) => {
                let after = results.remove(&id).unwrap_or_default();
                mark(0, &indexed_axes(&looped.body, &[]));
                mark(1, &after[..after.len().min(looped.carries)]);
            }
            Op::Cond(_) => {
                let after = results.remove(&id).unwrap_or_default();
                node.op.bodies().for_each(|side| mark(1, &indexed_axes(side, &after)));
            }
            _ if own == 0 => {}
            Op::Get(k) => {
                let count = graph.node(node.args[0]).op.results();
                results.entry(node.args[0]).or_insert_with(|| vec![0; count])[*k as usize] = own;
            }
            Op::Permute(order) => mark(0, &[axes_of(own, order.len()).fold(0, |cut, k| cut | 1 << order[k])]),
            Op::Reshape => {
                mark(0, &[before_reshape(own, &graph.ty(node.args[0]).shape, &graph.ty(id).shape)])
            }
            Op::Slice(_) | Op::Update(..) | Op::Settle | Op::Barrier => mark(0, &[own]),
            _ => {}
        }
    }
    inputs
}

/// The axes of the shape `from` that must be in memory if `indexed` of the shape `to` must.
fn before_reshape(indexed: Cut, from: &[usize], to: &[usize]) -> Cut {
    let long = |shape| axes_of(axes_where(shape, |extent| extent != 1), shape.len());
    if !long(from).map(|k| from[k]).eq(long(to).map(|k| to[k])) {
        return axes_where(from, |extent| extent != 1);
    }
    long(from).zip(long(to)).fold(0, |cut, (old, new)| cut | (indexed >> new & 1) << old)
}
