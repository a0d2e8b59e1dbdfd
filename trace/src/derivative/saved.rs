//! Chooses which values the forward pass hands to the backward pass, and so which are computed again.

use hashbrown::HashSet;

use super::stage::{Staged, dependents};
use crate::graph::{Binary, Graph, Id, Op, Reduction, Unary};

/// The most elements of a tensor that is as cheap to go over again as a few scalars.
const SMALL: usize = 16;

/// The most nodes that are looked at to learn whether one value is better computed again.
const MAX_SEARCH: usize = 64;

/// The most elements of a stack that a branch saves. The side that is not taken must fill as many.
const MAX_BRANCH_STACK: usize = 1 << 16;

/// Whether a node's operand is always saved in its place.
fn is_transparent(op: &Op) -> bool {
    use Op::*;
    matches!(
        op,
        Reshape | Permute(_) | Broadcast | Unary(self::Unary::Neg) | StopGradient | Settle | Const(_) | Zero
    )
}

/// The values that the tangents are computed from, looking through the nodes that are `transparent`.
fn needed(staged: &Staged, transparent: impl Fn(Id) -> bool) -> Vec<Id> {
    let graph = &staged.graph;
    let mut read = vec![false; graph.len()];
    let mut needed = Vec::new();
    for id in graph.ids().rev() {
        let node = graph.node(id);
        if staged.linear[id.index()] || (read[id.index()] && transparent(id)) {
            node.args.iter().for_each(|arg| read[arg.index()] = true);
        } else if read[id.index()] {
            needed.push(id);
        }
    }
    needed.reverse();
    needed
}

/// What to keep outside any loop or branch, where keeping a value costs nothing by itself.
pub(super) fn read_by_tangents(staged: &Staged) -> Vec<Id> {
    needed(staged, |id| is_transparent(&staged.graph.node(id).op))
}

/// What to keep from a step of a loop, of which the inputs with these numbers are `varying`.
pub(super) fn of_step(staged: &Staged, varying: impl Fn(usize) -> bool) -> Vec<Id> {
    cheapest(staged, varying, usize::MAX)
}

/// What to keep from a side of a branch. An operand need not be saved: the linear branch takes it too.
pub(super) fn of_side(staged: &Staged) -> Vec<Id> {
    let mut saved = cheapest(staged, |_| true, MAX_BRANCH_STACK);
    saved.retain(|&id| !matches!(staged.graph.node(id).op, Op::Input(_)));
    saved
}

/// What to keep from one run of a body. The inputs whose numbers are not `varying`, and whatever comes from
/// them alone, are at hand in the backward pass. A loop in the body runs again if a stack of it has spare rows, or
/// more than `max_stack` elements.
fn cheapest(staged: &Staged, varying: impl Fn(usize) -> bool, max_stack: usize) -> Vec<Id> {
    let graph = &staged.graph;
    let transparent = |id: Id, rerun: &HashSet<Id>| match &graph.node(id).op {
        // An extreme is found again from the very values that it is compared with.
        Op::Reduce(Reduction::Max | Reduction::Min, _) => true,
        Op::Get(_) => rerun.contains(&graph.node(id).args[0]),
        op => is_transparent(op) || rerun.contains(&id),
    };
    let at_hand: Vec<bool> = dependents(graph, varying).into_iter().map(|varies| !varies).collect();
    let mut rerun = HashSet::new();
    let needed = loop {
        let mut needed = needed(staged, |id| transparent(id, &rerun));
        needed.retain(|id| !at_hand[id.index()]);
        let is_unwieldy =
            |stack: Id, source: Id| graph.has_spare_rows(source) || graph.ty(stack).count() > max_stack;
        let before = rerun.len();
        rerun.extend(
            needed.iter().filter_map(|&id| graph.stacked_by(id).filter(|&source| is_unwieldy(id, source))),
        );
        if rerun.len() == before {
            break needed;
        }
    };
    let costly: Vec<bool> = graph.ids().map(|id| !transparent(id, &rerun) && is_costly(graph, id)).collect();
    let choice = Choice { graph, costly: &costly, needed: &needed };
    let (greedy, sources) = (choice.value_by_value(at_hand.clone()), choice.all_sources(&at_hand));
    if choice.bytes(&sources) < choice.bytes(&greedy) { sources } else { greedy }
}

/// Whether a node is better saved than computed again, even from values that are at hand.
fn is_costly(graph: &Graph, id: Id) -> bool {
    let node = graph.node(id);
    match node.op {
        Op::Input(_) | Op::Get(_) | Op::Math(_) | Op::MatMul | Op::Linalg(_) | Op::CumSum(_) => true,
        Op::Unary(Unary::Sqrt) | Op::Binary(Binary::Div) => true,
        // Saving the operand of a read would save all of an array at each step that reads a little of it.
        Op::Reduce(..) | Op::Slice(_) | Op::Gather(_) => {
            graph.ty(node.args[0]).count() > SMALL.max(graph.ty(id).count())
        }
        _ => false,
    }
}

struct Choice<'a> {
    graph: &'a Graph,
    costly: &'a [bool],
    needed: &'a [Id],
}

impl Choice<'_> {
    fn bytes(&self, ids: &[Id]) -> usize {
        let bytes = |&id: &Id| self.graph.ty(id).count().saturating_mul(self.graph.ty(id).elem.size());
        ids.iter().map(bytes).fold(0, usize::saturating_add)
    }

    /// The costly nodes from which all that is needed follows cheaply.
    fn all_sources(&self, at_hand: &[bool]) -> Vec<Id> {
        let mut read = vec![false; self.graph.len()];
        self.needed.iter().for_each(|id| read[id.index()] = true);
        for id in self.graph.ids().rev() {
            if read[id.index()] && !at_hand[id.index()] && !self.costly[id.index()] {
                self.graph.node(id).args.iter().for_each(|arg| read[arg.index()] = true);
            }
        }
        self.graph
            .ids()
            .filter(|id| read[id.index()] && !at_hand[id.index()] && self.costly[id.index()])
            .collect()
    }

    /// Each cheap value that is needed, or the sources that it lacks if they are no larger.
    fn value_by_value(&self, mut at_hand: Vec<bool>) -> Vec<Id> {
        let (mut saved, cheap): (Vec<Id>, Vec<Id>) =
            self.needed.iter().partition(|id| self.costly[id.index()]);
        saved.iter().for_each(|id| at_hand[id.index()] = true);
        for id in cheap {
            let (sources, between) = self
                .lacking(id, &at_hand)
                .filter(|(sources, _)| self.bytes(sources) <= self.bytes(&[id]))
                .unwrap_or_else(|| (vec![id], Vec::new()));
            sources.iter().chain(&between).for_each(|id| at_hand[id.index()] = true);
            saved.extend(sources);
        }
        saved
    }

    /// The costly nodes and the cheap ones that computing `id` would take, if they are few.
    fn lacking(&self, id: Id, at_hand: &[bool]) -> Option<(Vec<Id>, Vec<Id>)> {
        let (mut seen, mut pending) = (Vec::new(), vec![id]);
        while let Some(id) = pending.pop() {
            if at_hand[id.index()] || seen.contains(&id) {
                continue;
            } else if seen.len() == MAX_SEARCH {
                return None;
            }
            seen.push(id);
            if !self.costly[id.index()] {
                pending.extend(&self.graph.node(id).args);
            }
        }
        Some(seen.into_iter().partition(|id| self.costly[id.index()]))
    }
}
