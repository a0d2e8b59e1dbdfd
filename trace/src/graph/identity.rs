//! When two graphs are the same function: node for node, whatever their sites.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;

use hashbrown::DefaultHashBuilder;

use super::Graph;

/// The hasher of every hash that is kept, so that those of different graphs can be compared.
pub(super) static FIXED: LazyLock<DefaultHashBuilder> = LazyLock::new(DefaultHashBuilder::default);

impl Graph {
    fn structural_hash(&self) -> u64 {
        *self.hash.get_or_init(|| {
            let mut state = FIXED.build_hasher();
            (&self.inputs, &self.outputs).hash(&mut state);
            for id in self.ids() {
                let node = self.node(id);
                (&node.op, &node.args, self.ty(id)).hash(&mut state);
            }
            state.finish()
        })
    }
}

impl Hash for Graph {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.structural_hash());
    }
}

impl PartialEq for Graph {
    fn eq(&self, other: &Graph) -> bool {
        let same = |id| {
            let (ours, theirs) = (self.node(id), other.node(id));
            ours.args == theirs.args && self.ty(id) == other.ty(id) && ours.op == theirs.op
        };
        self.len() == other.len()
            && self.structural_hash() == other.structural_hash()
            && self.inputs == other.inputs
            && self.outputs == other.outputs
            && self.ids().all(same)
    }
}

impl Eq for Graph {}
