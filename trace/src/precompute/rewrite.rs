//! Applies the rewrites that pay only if their fixed part is stored.

use hashbrown::HashMap;

use super::facts::Facts;
use super::sums::Terms;
use super::{Storing, columns, scatters};
use crate::graph::{Args, Axes, Builder, Graph, Id, Op};

/// The graph with its sums, scatters and tall matrices rewritten, if it has any.
pub(super) fn regrouped(
    graph: &Graph,
    facts: &Facts,
    storing: Storing,
    assume_finite: bool,
) -> Option<Graph> {
    let terms = Terms { graph, facts, storing };
    let sums: HashMap<Id, Axes> =
        graph.ids().filter_map(|id| Some((id, terms.axes_to_regroup(id)?))).collect();
    let tall = columns::tall_matrices(graph, facts, storing);
    let is_crowded = |id| scatters::is_crowded(graph, facts, storing, id);
    if sums.is_empty() && tall.is_empty() && !graph.ids().any(is_crowded) {
        return None;
    }
    let mut b = Builder::default();
    b.assume_finite = assume_finite;
    let (inputs, mut values) = (b.inputs(graph.inputs()), Vec::<Id>::with_capacity(graph.len()));
    for id in graph.ids() {
        let node = graph.node(id);
        let args: Args = node.args.iter().map(|arg| values[arg.index()]).collect();
        b.site = node.site;
        let value = match (&node.op, sums.get(&id)) {
            (Op::Input(number), _) => inputs[*number as usize],
            (_, Some(&axes)) => terms.in_two(&mut b, &values, id, axes),
            _ if is_crowded(id) => scatters::spread(&mut b, &args),
            (op, _) => b.add(op.clone(), &args, graph.ty(id).clone()),
        };
        values.push(if tall.contains(&id) { columns::by_columns(&mut b, value) } else { value });
    }
    Some(b.finish(&Vec::from_iter(graph.outputs().iter().map(|id| values[id.index()]))))
}
