//! Computes only the elements that are read, of an expression that nothing needs whole.
//!
//! `(x * c)[i]` becomes `x[i] * c`, and `x.set(i, v)[j]` becomes `select(i == j, v, x[j])`. A backward pass finds
//! the [`Read`]s that each node serves. The nodes that serve only a few are deferred, and built for each read.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{dwarfs, rows_of};
use crate::graph::{Args, Binary, Builder, Combine, Graph, Id, Op, Type};

/// The most reads that a node is built for.
const MAX_READS: usize = 16;

/// A chain of views that ends in a few elements, by its number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Read(usize);

/// A node as one read sees it.
type Part = (Id, Read);

struct Narrowing<'g> {
    graph: &'g Graph,
    /// For each read, its first view and the read that follows.
    reads: Vec<(Id, Option<Read>)>,
    numbers: HashMap<(Id, Option<Read>), Read>,
    deferred: Vec<bool>,
    builder: Builder,
    /// The new node for each that is not deferred.
    wholes: Vec<Option<Id>>,
    parts: HashMap<Part, Id>,
}

fn is_view(op: &Op) -> bool {
    matches!(op, Op::Reshape | Op::Permute(_) | Op::Slice(_) | Op::Gather(_))
}

/// The graph with the nodes narrowed that `vary` from run to run, if any can be.
pub(super) fn narrow(outer: &Builder, graph: &Graph, vary: &[bool]) -> Option<Graph> {
    let (reads, numbers, wholes, parts) = Default::default();
    let deferred = vec![false; graph.len()];
    let mut pass = Narrowing { graph, reads, numbers, deferred, builder: outer.nested(), wholes, parts };
    pass.defer(vary);
    graph.ids().any(|id| pass.deferred[id.index()] && !is_view(&graph.node(id).op)).then(|| pass.build())
}

impl Narrowing<'_> {
    fn read(&mut self, view: Id, rest: Option<Read>) -> Read {
        *self.numbers.entry((view, rest)).or_insert_with(|| {
            self.reads.push((view, rest));
            Read(self.reads.len() - 1)
        })
    }

    fn views(&self, read: Read) -> Vec<Id> {
        let links = std::iter::successors(Some(read), |read| self.reads[read.0].1);
        links.map(|read| self.reads[read.0].0).collect()
    }

    fn result(&self, read: Read) -> &Type {
        self.graph.ty(self.views(read).pop().expect("a read has a view"))
    }

    /// Whether the node is a view of a few of its operand's elements.
    fn picks_few(&self, id: Id) -> bool {
        let (graph, node) = (self.graph, self.graph.node(id));
        is_view(&node.op) && dwarfs(graph.ty(node.args[0]).count(), graph.ty(id).count())
    }

    fn defer(&mut self, vary: &[bool]) {
        let graph = self.graph;
        // None stands for a node that is needed whole.
        let mut served: Vec<Option<SmallVec<[Read; 2]>>> = vec![Some(SmallVec::new()); graph.len()];
        graph.outputs().iter().for_each(|id| served[id.index()] = None);
        for id in graph.ids().rev() {
            let reads = served[id.index()].take().filter(|reads| self.may_defer(id, reads, vary[id.index()]));
            self.deferred[id.index()] = reads.is_some();
            let parts: Vec<Part> = match reads {
                Some(reads) => reads.into_iter().flat_map(|read| self.sources((id, read))).collect(),
                None if self.picks_few(id) => vec![(graph.node(id).args[0], self.read(id, None))],
                None => Vec::new(),
            };
            // The operands that are read in part come first.
            let in_part = if graph.node(id).op.is_elementwise() && !parts.is_empty() {
                usize::MAX
            } else {
                parts.len().min(1)
            };
            graph.node(id).args.iter().skip(in_part).for_each(|arg| served[arg.index()] = None);
            for (source, read) in parts {
                let reads = &mut served[source.index()];
                reads.iter_mut().filter(|reads| !reads.contains(&read)).for_each(|reads| reads.push(read));
                reads.take_if(|reads| reads.len() > MAX_READS);
            }
        }
    }

    fn may_defer(&self, id: Id, reads: &[Read], varies: bool) -> bool {
        let (graph, node) = (self.graph, self.graph.node(id));
        let elements = || reads.iter().map(|&read| self.result(read).count()).sum();
        let pays = || varies && dwarfs(graph.ty(id).count(), elements());
        match node.op {
            _ if reads.is_empty() => false,
            ref op if is_view(op) => true,
            Op::Scatter(axis, _) => {
                let picks_rows = |read: &Read| {
                    let first = self.reads[read.0].0;
                    graph.node(first).op == Op::Gather(axis) && self.picks_few(first)
                };
                graph.ty(node.args[1]).count() == 1 && reads.iter().all(picks_rows) && pays()
            }
            // A fault in an element that nothing reads is still one.
            ref op => op.is_elementwise() && !graph.fails_here(id) && pays(),
        }
    }

    /// The parts that one of a deferred node is made from.
    fn sources(&mut self, (id, read): Part) -> SmallVec<[Part; 3]> {
        let node = self.graph.node(id);
        match node.op {
            ref op if is_view(op) => [(node.args[0], self.read(id, Some(read)))].into_iter().collect(),
            Op::Scatter(..) => [(node.args[0], self.read(self.reads[read.0].0, None))].into_iter().collect(),
            _ => node.args.iter().map(|&arg| (arg, read)).collect(),
        }
    }

    fn build(mut self) -> Graph {
        let graph = self.graph;
        let inputs = self.builder.inputs(graph.inputs());
        for id in graph.ids() {
            let node = graph.node(id);
            self.builder.site = node.site;
            let whole = match node.op {
                _ if self.deferred[id.index()] => None,
                Op::Input(number) => Some(inputs[number as usize]),
                _ if self.picks_few(id) => {
                    let read = self.read(id, None);
                    Some(self.part((node.args[0], read)))
                }
                _ => {
                    let args: Args = node.args.iter().map(|&arg| self.whole(arg)).collect();
                    Some(self.builder.add(node.op.clone(), &args, graph.ty(id).clone()))
                }
            };
            self.wholes.push(whole);
        }
        let outputs: Vec<Id> = graph.outputs().iter().map(|&id| self.whole(id)).collect();
        self.builder.finish(&outputs)
    }

    fn whole(&self, id: Id) -> Id {
        self.wholes[id.index()].expect("what is needed whole is not deferred")
    }

    /// Builds a part after those that it is made from, without recursing on the depth of the expression.
    fn part(&mut self, wanted: Part) -> Id {
        let mut pending = vec![wanted];
        while let Some(&part) = pending.last() {
            let sources = if self.deferred[part.0.index()] { self.sources(part) } else { SmallVec::new() };
            if let Some(&missing) = sources.iter().find(|source| !self.parts.contains_key(*source)) {
                pending.push(missing);
                continue;
            }
            let built = self.made(part, &sources);
            self.parts.insert(part, built);
            pending.pop();
        }
        self.parts[&wanted]
    }

    fn made(&mut self, (id, read): Part, sources: &[Part]) -> Id {
        let (node, views) = (self.graph.node(id), self.views(read));
        self.builder.site = node.site;
        match node.op {
            _ if !self.deferred[id.index()] => self.viewed(self.whole(id), &views),
            ref op if is_view(op) => self.parts[&sources[0]],
            Op::Scatter(_, combine) => {
                let [written, row] = [1, 2].map(|k| self.whole(node.args[k]));
                let (before, indices) =
                    (self.parts[&sources[0]], self.whole(self.graph.node(views[0]).args[1]));
                let Op::Gather(axis) = self.graph.node(views[0]).op else { unreachable!("it picks rows") };
                let rows = read_back(&mut self.builder, before, [indices, written], row, axis, combine);
                self.viewed(rows, &views[1..])
            }
            ref op => {
                let args: Args = sources.iter().map(|&source| self.operand(source)).collect();
                let ty = Type::new(self.graph.ty(id).elem, &self.result(read).shape);
                self.builder.add(op.clone(), &args, ty)
            }
        }
    }

    /// A part that is an operand of an elementwise op. Where it is all alike along an axis, another operand is not,
    /// and keeps the check of the index alive.
    fn operand(&mut self, (id, read): Part) -> Id {
        let is_stretched = matches!(self.graph.node(id).op, Op::Broadcast | Op::Const(_));
        let Some(whole) = self.wholes[id.index()].filter(|_| is_stretched) else {
            return self.parts[&(id, read)];
        };
        self.views(read).into_iter().fold(whole, |x, view| {
            let node = self.graph.node(view);
            let Op::Gather(axis) = node.op else { return self.viewed(x, &[view]) };
            let indices = self.whole(node.args[1]);
            rows_of(&mut self.builder, x, indices, axis)
        })
    }

    /// The new node `x` seen through these old views.
    fn viewed(&mut self, x: Id, views: &[Id]) -> Id {
        views.iter().fold(x, |x, &view| {
            let node = self.graph.node(view);
            let args: Args =
                std::iter::once(x).chain(node.args[1..].iter().map(|&arg| self.whole(arg))).collect();
            let ty = Type::new(self.builder.elem(x), &self.graph.ty(view).shape);
            self.builder.add(node.op.clone(), &args, ty)
        })
    }
}

/// The rows at `indices`, which were `before`, once `row` has been combined into the one at `written`.
fn read_back(
    b: &mut Builder,
    before: Id,
    [indices, written]: [Id; 2],
    row: Id,
    axis: usize,
    combine: Combine,
) -> Id {
    let shape = b.ty(before).shape.clone();
    let mut along = shape.clone();
    along.iter_mut().enumerate().filter(|(k, _)| *k != axis).for_each(|(_, extent)| *extent = 1);
    let written = b.broadcast(written, &shape[axis..=axis]);
    let same = b.binary(Binary::Eq, indices, written);
    let same = b.reshape(same, &along);
    let [same, row] = [same, row].map(|x| b.broadcast(x, &shape));
    let after = if combine == Combine::Set { row } else { b.binary(Binary::Add, before, row) };
    b.select(same, after, before)
}
