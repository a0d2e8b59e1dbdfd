//! Builds a graph in which equal nodes are one node.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashMap, HashSet, HashTable};

use super::{Graph, Id, Literal, Node, Op, Region, Site, Type};
use crate::simplify::simplify;

/// The deepest that rewrites nest, so that simplifying never recurses on the depth of the graph.
const MAX_REWRITES: u32 = 12;

/// A graph under construction.
#[derive(Default)]
pub struct Builder {
    graph: Graph,
    /// For each node, the first to have it as its newest operand. Most nodes are found here, in memory that
    /// was just used, and are never hashed.
    first_users: Vec<Option<Id>>,
    /// Each other node with the upper half of its hash, so that growing the table hashes nothing again.
    table: HashTable<(Id, u32)>,
    types: HashMap<Type, u32>,
    hasher: DefaultHashBuilder,
    /// How many rewrites are under way, each adding the nodes of its replacement.
    rewrites: u32,
    /// In the body of a loop, a bound on its step, which is input 0.
    pub(crate) steps: Option<usize>,
    /// Where each part ends, for the concatenations that have been sliced.
    pub(crate) part_ends: HashMap<Id, Vec<usize>>,
    /// The elements that hold, for the masks that are known at trace time.
    pub(crate) regions: HashMap<Id, Region>,
    /// The constant data of this graph and its bodies, so that equal data is kept once.
    pub(super) literals: Rc<RefCell<HashSet<Arc<Literal>>>>,
    /// The site of the nodes added next.
    pub site: Site,
    /// Whether the simplifier may assume that no value is NaN or infinite, and ignore the sign of zero.
    pub assume_finite: bool,
    /// Whether a reversed loop keeps every mask from step to step, and not only those of branches.
    pub(crate) masks_last: bool,
}

impl Builder {
    /// An empty builder for a body, with this one's site and options.
    pub fn nested(&self) -> Builder {
        let (&Builder { site, assume_finite, masks_last, .. }, literals) = (self, self.literals.clone());
        Builder { site, assume_finite, masks_last, literals, ..Builder::default() }
    }

    /// The nodes so far.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The node with this id.
    pub fn node(&self, id: Id) -> &Node {
        self.graph.node(id)
    }

    /// The type of a node's value.
    pub fn ty(&self, id: Id) -> &Type {
        self.graph.ty(id)
    }

    /// Declares the next input.
    pub fn input(&mut self, ty: Type) -> Id {
        let number = self.graph.inputs.len() as u32;
        self.graph.inputs.push(ty.clone());
        self.intern(Op::Input(number), &[], ty)
    }

    /// Declares an input of each type.
    pub fn inputs<'a>(&mut self, types: impl IntoIterator<Item = &'a Type>) -> Vec<Id> {
        types.into_iter().map(|ty| self.input(ty.clone())).collect()
    }

    /// Declares an input with the type of each of these nodes of `outer`.
    pub fn inputs_like(&mut self, outer: &Builder, ids: &[Id]) -> Vec<Id> {
        self.inputs(ids.iter().map(|&id| outer.ty(id)))
    }

    /// A node of type `ty` with the value of `op` on `args`, simplified.
    pub fn add(&mut self, op: Op, args: &[Id], ty: Type) -> Id {
        if self.rewrites < MAX_REWRITES {
            self.rewrites += 1;
            let simpler = simplify(self, &op, args, &ty);
            self.rewrites -= 1;
            if let Some(id) = simpler {
                debug_assert_eq!(*self.ty(id), ty, "{op:?} was simplified to another type");
                return id;
            }
        }
        self.intern(op, args, ty)
    }

    /// The node for exactly `op` on `args`.
    pub fn intern(&mut self, op: Op, args: &[Id], ty: Type) -> Id {
        let types = &mut self.graph.types;
        let ty = match args.last().map(|arg| self.graph.nodes[arg.index()].ty) {
            Some(same) if types[same as usize] == ty => same,
            _ => *self.types.entry(ty).or_insert_with_key(|ty| {
                types.push(ty.clone());
                types.len() as u32 - 1
            }),
        };
        let nodes = &mut self.graph.nodes;
        let is_it = |id: Id| {
            let node = &nodes[id.index()];
            node.ty == ty && node.args[..] == *args && node.op == op
        };
        gradlift_runtime::headroom::grow_graph(nodes.len());
        let id = Id::new(nodes.len());
        match args.iter().max().map(|newest| &mut self.first_users[newest.index()]) {
            Some(first @ None) => *first = Some(id),
            Some(&mut Some(first)) if is_it(first) => return first,
            _ => {
                let half = (self.hasher.hash_one((&op, args, ty)) >> 32) as u32;
                let spread = |half: u32| u64::from(half) << 32 | u64::from(half);
                if let Some(&(found, _)) =
                    self.table.find(spread(half), |&(id, other)| other == half && is_it(id))
                {
                    return found;
                }
                self.table.insert_unique(spread(half), (id, half), |&(_, half)| spread(half));
            }
        }
        nodes.push(Node { op, args: args.into(), site: self.site, ty });
        self.first_users.push(None);
        id
    }

    /// Adds the nodes of `graph`, each with its own site, and gives its outputs for these inputs.
    pub fn inline(&mut self, graph: &Graph, args: &[Id]) -> Vec<Id> {
        let site = self.site;
        let mut values: Vec<Id> = Vec::with_capacity(graph.len());
        for id in graph.ids() {
            let node = graph.node(id);
            self.site = node.site;
            let operands: super::Args = node.args.iter().map(|arg| values[arg.index()]).collect();
            values.push(match node.op {
                Op::Input(number) => args[number as usize],
                _ => self.add(node.op.clone(), &operands, graph.ty(id).clone()),
            });
        }
        self.site = site;
        graph.outputs.iter().map(|id| values[id.index()]).collect()
    }

    /// The graph that returns `outputs`, without the nodes that they do not need.
    pub fn finish(self, outputs: &[Id]) -> Graph {
        self.finish_keeping(outputs, &[])
    }

    /// As [`Builder::finish`], but the nodes in `kept` stay whether or not an output needs them.
    pub fn finish_keeping(self, outputs: &[Id], kept: &[Id]) -> Graph {
        let needed = self.graph.needed_by(&[outputs, kept].concat());
        let Graph { mut nodes, types, inputs, .. } = self.graph;
        let mut renamed = Vec::with_capacity(nodes.len());
        let mut kept = 0;
        nodes.retain_mut(|node| {
            let keep = needed[renamed.len()];
            node.args.iter_mut().for_each(|arg| *arg = renamed[arg.index()]);
            renamed.push(Id::new(kept));
            kept += usize::from(keep);
            keep
        });
        nodes.shrink_to_fit();
        let outputs = outputs.iter().map(|id| renamed[id.index()]).collect();
        Graph { nodes, types, inputs, outputs, ..Graph::default() }
    }
}
