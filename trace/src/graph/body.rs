//! Builds the body of a loop, branch or call, which reads nodes of the builder around it.

use std::ops::{Deref, DerefMut};

use hashbrown::{HashMap, HashSet};

use super::{Builder, Closure, Id, Op, Type};

/// The most elements of a [`Op::Basis`] that a back end turns into scalars, and so need not make at each step.
const SMALL_BASIS: usize = 256;

/// A builder whose inputs are parameters or captures, declared in any order.
pub(crate) struct Body {
    builder: Builder,
    /// For each input, the outer node that it stands for, if it is a capture.
    sources: Vec<Option<Id>>,
    captures: HashMap<Id, Id>,
    /// The parameters that turned out not to be needed.
    retracted: HashSet<Id>,
    /// For each large [`Op::Basis`] that was made again here, the capture that takes its place in the end.
    bases: HashMap<Type, Id>,
}

impl Body {
    pub fn new(outer: &Builder) -> Body {
        let (captures, retracted, bases) = Default::default();
        Body { builder: outer.nested(), sources: Vec::new(), captures, retracted, bases }
    }

    /// Declares the next parameter.
    pub fn parameter(&mut self, ty: &Type) -> Id {
        self.sources.push(None);
        self.builder.input(ty.clone())
    }

    /// Takes back a parameter that no output needs.
    pub fn retract(&mut self, parameter: Id) {
        self.retracted.insert(parameter);
    }

    /// The node here for the node `id` of `outer`. Constants that hold no data, and broadcasts, are made
    /// again inside, where the simplifier can see them.
    pub fn import(&mut self, outer: &Builder, id: Id) -> Id {
        let (node, ty) = (outer.node(id), outer.ty(id));
        if node.op == Op::Basis && ty.count() > SMALL_BASIS {
            let capture = self.capture(outer, id);
            self.bases.insert(ty.clone(), capture);
        }
        match node.op {
            Op::Const(_) | Op::Zero | Op::Basis | Op::Iota => {
                let site = std::mem::replace(&mut self.builder.site, node.site);
                let copy = self.builder.add(node.op.clone(), &[], ty.clone());
                self.builder.site = site;
                copy
            }
            Op::Broadcast => {
                let source = self.capture(outer, node.args[0]);
                self.builder.broadcast(source, &ty.shape)
            }
            _ => self.capture(outer, id),
        }
    }

    fn capture(&mut self, outer: &Builder, id: Id) -> Id {
        *self.captures.entry(id).or_insert_with(|| {
            self.sources.push(Some(id));
            self.builder.input(outer.ty(id).clone())
        })
    }

    /// The closure that gives `outputs`, with only the captures that they need.
    pub fn close(self, outputs: &[Id]) -> Closure {
        let input = |id: Id| self.builder.node(id).op.clone();
        let retracted: HashSet<Op> = self.retracted.iter().map(|&id| input(id)).collect();
        let bases: HashMap<&Type, Op> = self.bases.iter().map(|(ty, &id)| (ty, input(id))).collect();
        let mut graph = self.builder.finish(outputs);
        let mut read = vec![false; self.sources.len()];
        for node in &mut graph.nodes {
            // What the simplifier left of it would be made whole at each step of a loop that reads one column.
            if node.op == Op::Basis
                && let Some(capture) = bases.get(&graph.types[node.ty as usize])
            {
                node.op = capture.clone();
            }
            if let Op::Input(number) = node.op {
                read[number as usize] = true;
            }
        }
        let (mut order, mut captures): (Vec<usize>, Vec<usize>) =
            (0..read.len()).partition(|&k| self.sources[k].is_none());
        order.retain(|&k| !retracted.contains(&Op::Input(k as u32)));
        captures.retain(|&k| read[k]);
        order.extend(&captures);
        Closure {
            graph: graph.with_inputs(&order),
            captured: captures.iter().filter_map(|&k| self.sources[k]).collect(),
        }
    }
}

impl Deref for Body {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Body {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}
