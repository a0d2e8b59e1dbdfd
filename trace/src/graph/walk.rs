//! The walk from a graph's inputs to its outputs, which transforms and analyses share.

use std::convert::Infallible;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{Graph, Id, Op, deeper};

/// What a walk makes of one node.
pub(crate) enum Visited<V> {
    /// Of a node that is a value.
    Value(V),
    /// Of a node that has a body: one for each result.
    Results(Vec<V>),
}

impl Graph {
    /// What stands for each output, given what stands for each input.
    ///
    /// `visit` gets each node that computes something, with what stands for its operands. It never sees an
    /// [`Op::Input`] or an [`Op::Get`], and walks the bodies itself if it needs them.
    pub(crate) fn walk<V: Copy>(
        &self,
        inputs: &[V],
        mut visit: impl FnMut(Id, &[V]) -> Visited<V>,
    ) -> Vec<V> {
        let Ok(outputs) = self.try_walk(inputs, |id, args| Ok::<_, Infallible>(visit(id, args)));
        outputs
    }

    /// As [`Graph::walk`], but stops at the first error.
    pub(crate) fn try_walk<V: Copy, E>(
        &self,
        inputs: &[V],
        mut visit: impl FnMut(Id, &[V]) -> Result<Visited<V>, E>,
    ) -> Result<Vec<V>, E> {
        let mut values: Vec<Option<V>> = Vec::with_capacity(self.len());
        let mut results: HashMap<Id, Vec<V>> = HashMap::new();
        let read = |values: &[Option<V>], id: &Id| values[id.index()].expect("only a `Get` reads a body");
        for id in self.ids() {
            let node = self.node(id);
            values.push(match node.op {
                Op::Input(number) => Some(inputs[number as usize]),
                Op::Get(k) => Some(results[&node.args[0]][k as usize]),
                _ => {
                    let args: SmallVec<[V; 3]> = node.args.iter().map(|arg| read(&values, arg)).collect();
                    let has_body = node.op.has_body();
                    match if has_body { deeper(|| visit(id, &args)) } else { visit(id, &args) }? {
                        Visited::Value(value) => Some(value),
                        Visited::Results(all) => {
                            results.insert(id, all);
                            None
                        }
                    }
                }
            });
        }
        Ok(self.outputs.iter().map(|id| read(&values, id)).collect())
    }
}
