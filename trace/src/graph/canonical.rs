//! A graph without its source positions, as the key of a cache.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use hashbrown::HashMap;

use super::{Call, Cond, Graph, Literal, Loop, Op, Rule, Site};

/// The form that equal graphs from different lines of source have in common.
#[derive(Debug)]
pub struct Canonical {
    /// The whole graph. Two graphs have the same bytes only if they are equal. The encoding belongs to this
    /// version of the crate and to the machine's word size and byte order.
    pub bytes: Vec<u8>,
    /// The graph, in which the nodes that can fail have the sites 0, 1, 2 and so on.
    pub graph: Graph,
    /// The real site for each of those numbers.
    pub sites: Vec<Site>,
}

impl Graph {
    /// The canonical form of an optimised graph.
    pub fn canonical(&self) -> Canonical {
        let (mut bytes, mut sites) = (Bytes::default(), Vec::new());
        bytes.graph(self);
        Canonical { bytes: bytes.fed, graph: self.renumbered(&mut sites), sites }
    }

    fn renumbered(&self, sites: &mut Vec<Site>) -> Graph {
        let mut graph = self.clone();
        for (id, node) in self.ids().zip(&mut graph.nodes) {
            let site = std::mem::take(&mut node.site);
            if self.fails_here(id) {
                node.site = Site(sites.len() as u32);
                sites.push(site);
            }
            match &mut node.op {
                Op::Cond(cond) => {
                    let (then, otherwise) = (cond.then.renumbered(sites), cond.otherwise.renumbered(sites));
                    *cond = Arc::new(Cond { then, otherwise });
                }
                Op::Loop(looped) => {
                    *looped = Arc::new(Loop { body: looped.body.renumbered(sites), ..**looped })
                }
                _ => {}
            }
        }
        graph
    }
}

/// Keeps all that it is fed. What `Hash` feeds it is free of prefixes, so different values differ here.
#[derive(Default)]
struct Bytes {
    fed: Vec<u8>,
    /// The data that has been spelled out, by number. Many bodies may read the same.
    literals: HashMap<Arc<Literal>, usize>,
}

impl Bytes {
    fn graph(&mut self, graph: &Graph) {
        (&graph.inputs, &graph.ranges, &graph.outputs, graph.len()).hash(self);
        for id in graph.ids() {
            let node = graph.node(id);
            // The `Hash` of data and of bodies is a digest, so those are spelled out.
            match &node.op {
                Op::Literal(literal) => self.literal(literal),
                Op::Cond(_) => 1u8.hash(self),
                Op::Loop(looped) => (2u8, looped.carries, looped.capacity, looped.guarded).hash(self),
                Op::Call(call) => self.rule(call),
                op => (3u8, op).hash(self),
            }
            node.op.bodies().for_each(|body| self.graph(body));
            (&node.args, graph.ty(id)).hash(self);
        }
    }

    fn literal(&mut self, literal: &Arc<Literal>) {
        let next = self.literals.len();
        let number = *self.literals.entry(literal.clone()).or_insert(next);
        (0u8, number, (number == next).then_some(&literal.bits)).hash(self);
    }

    fn rule(&mut self, call: &Call) {
        match &call.rule {
            Rule::Checkpoint => 4u8.hash(self),
            Rule::Builtin(builtin) => (7u8, builtin).hash(self),
            Rule::Jvp { args, tangent } => {
                (5u8, args).hash(self);
                self.graph(tangent);
            }
            Rule::Vjp { args, forward, backward } => {
                (6u8, args).hash(self);
                self.graph(forward);
                self.graph(backward);
            }
        }
    }
}

impl Hasher for Bytes {
    fn write(&mut self, bytes: &[u8]) {
        self.fed.extend_from_slice(bytes);
    }

    /// Lengths and tags are small, so they take seven bits to the byte.
    fn write_usize(&mut self, mut value: usize) {
        while value >= 0x80 {
            self.fed.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.fed.push(value as u8);
    }

    fn finish(&self) -> u64 {
        self.fed.len() as u64
    }
}
