//! The graph: a [`Builder`] hash-conses [`Node`]s, each an [`Op`] with a [`Type`], into a [`Graph`].
//!
//! A graph is a closed function from inputs to outputs over real, integer and boolean tensors. A complex
//! tensor is a pair of real nodes from the moment it is traced. Loop and branch bodies are graphs of their
//! own, and whatever they capture is an explicit operand.

mod body;
mod builder;
mod canonical;
mod control;
mod dependence;
mod elementwise;
mod identity;
mod linalg;
mod loop_body;
mod nesting;
mod op;
mod print;
mod range;
mod region;
mod typed;
mod types;
mod verify;
mod walk;

pub(crate) use body::Body;
pub use builder::Builder;
pub use canonical::Canonical;
pub use control::Closure;
pub(crate) use dependence::Influence;
pub use elementwise::{Binary, Func, Unary};
pub(crate) use loop_body::{LoopBody, LoopResults};
pub use nesting::Nesting;
pub(crate) use nesting::deeper;
pub use op::{Axes, Builtin, Call, Combine, Cond, Linalg, Literal, Loop, Op, Reduction, Rule, Span, Window};
pub use range::Range;
pub(crate) use region::{Block, Region, Run};
pub use types::{Elem, Scalar, Shape, Type};
pub(crate) use walk::Visited;

use std::sync::OnceLock;

use smallvec::SmallVec;

/// The most `f32` terms that are added one after another. Their rounding errors may all go one way, so more are
/// added in `f64`.
pub(crate) const LONG_SUM: usize = 256;

/// A node of a graph. Operands have smaller ids than their users, so id order is a topological order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(u32);

impl Id {
    /// The id at this position of the arena.
    pub const fn new(index: usize) -> Id {
        Id(index as u32)
    }

    /// The position in the arena.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Where a node came from: a number in a table of positions kept outside the graph, and whether
/// differentiation made the node. Sites take no part in the identity of a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site(pub u32);

impl Site {
    /// The site of a node that the user wrote at this numbered position.
    pub fn at(position: u32) -> Site {
        Site(position << 2)
    }

    /// The site of the nodes that differentiate this one.
    pub fn derivative(self) -> Site {
        Site(self.0 | 1)
    }

    /// The site of the index that fails in place of this loop, when a row of a batch runs out of steps. The axis has an
    /// element for each step, and the index is past its end by the number of the row.
    pub fn out_of_steps(self) -> Site {
        Site(self.0 | 2)
    }

    /// Whether it is [such a site](Site::out_of_steps).
    pub fn is_out_of_steps(self) -> bool {
        self.0 & 2 == 2
    }

    /// The number of the position.
    pub fn position(self) -> u32 {
        self.0 >> 2
    }

    /// Whether differentiation made the node.
    pub fn is_derivative(self) -> bool {
        self.0 & 1 == 1
    }
}

/// The operands of a node.
pub type Args = SmallVec<[Id; 4]>;

/// One operation on earlier nodes.
#[derive(Clone, Debug)]
pub struct Node {
    /// What it computes.
    pub op: Op,
    /// What it computes it from.
    pub args: Args,
    /// Where it was first built.
    pub site: Site,
    /// Its position in the graph's table of types.
    ty: u32,
}

/// A function from inputs to outputs.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    nodes: Vec<Node>,
    types: Vec<Type>,
    inputs: Vec<Type>,
    outputs: Vec<Id>,
    /// Bounds on the first inputs, which whoever runs the graph vouches for. Passes do not keep them.
    ranges: Vec<Range>,
    /// The structural hash of a finished graph.
    hash: OnceLock<u64>,
    answers: dependence::Answers,
}

impl Graph {
    /// The number of nodes, not counting those of bodies.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether there are no nodes.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Every id, operands before their users.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = Id> + ExactSizeIterator + use<> {
        (0..self.nodes.len()).map(Id::new)
    }

    /// The node with this id.
    pub fn node(&self, id: Id) -> &Node {
        &self.nodes[id.index()]
    }

    /// The type of a node's value.
    pub fn ty(&self, id: Id) -> &Type {
        &self.types[self.node(id).ty as usize]
    }

    /// The first operand of `id`, if `op` is what it computes.
    pub(crate) fn operand_of(&self, op: &Op, id: Id) -> Option<Id> {
        let node = self.node(id);
        (node.op == *op).then(|| node.args[0])
    }

    /// The types of the inputs, used or not.
    pub fn inputs(&self) -> &[Type] {
        &self.inputs
    }

    /// Bounds on the elements of each input.
    pub fn input_ranges(&self) -> impl Iterator<Item = Range> {
        (0..self.inputs.len()).map(|number| self.ranges.get(number).copied().unwrap_or(Range::ANY))
    }

    /// The graph for inputs that are known to lie within these bounds.
    pub(crate) fn with_ranges(self, ranges: Vec<Range>) -> Graph {
        Graph { ranges, ..self }
    }

    /// The nodes that are returned.
    pub fn outputs(&self) -> &[Id] {
        &self.outputs
    }

    /// The types of the outputs.
    pub fn output_types(&self) -> impl Iterator<Item = &Type> {
        self.outputs.iter().map(|&id| self.ty(id))
    }

    /// The graph whose inputs are those with these numbers, in this order. No node reads another.
    pub(crate) fn with_inputs(mut self, order: &[usize]) -> Graph {
        let mut numbers = vec![0; self.inputs.len()];
        order.iter().enumerate().for_each(|(new, &old)| numbers[old] = new as u32);
        for node in &mut self.nodes {
            if let Op::Input(number) = &mut node.op {
                *number = numbers[*number as usize];
            }
        }
        let inputs = order.iter().map(|&old| self.inputs[old].clone()).collect();
        Graph { inputs, nodes: self.nodes, types: self.types, outputs: self.outputs, ..Graph::default() }
    }

    /// The same graph with its nodes in another order, in which each still follows its operands.
    pub fn in_order(self, order: impl Iterator<Item = Id>) -> Graph {
        let (mut renamed, mut nodes) = (vec![Id(u32::MAX); self.len()], Vec::with_capacity(self.len()));
        for id in order {
            let node = self.node(id);
            renamed[id.index()] = Id::new(nodes.len());
            nodes.push(Node {
                args: node.args.iter().map(|arg| renamed[arg.index()]).collect(),
                op: node.op.clone(),
                ..*node
            });
        }
        let outputs = self.outputs.iter().map(|id| renamed[id.index()]).collect();
        Graph { nodes, types: self.types, inputs: self.inputs, outputs, ..Graph::default() }
    }

    /// For each node, whether one of `roots` depends on it.
    pub fn needed_by(&self, roots: &[Id]) -> Vec<bool> {
        let mut needed = vec![false; self.len()];
        roots.iter().for_each(|root| needed[root.index()] = true);
        for id in self.ids().rev() {
            if needed[id.index()] {
                self.node(id).args.iter().for_each(|arg| needed[arg.index()] = true);
            }
        }
        needed
    }
}
