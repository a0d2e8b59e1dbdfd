//! Room on the stack for the passes that recurse into bodies.
//!
//! Bodies nest to a fixed limit, but a thread's stack can be of any size. So a pass that is about to run short goes
//! on in a new piece of stack.

use super::Graph;

/// What may be used between two calls of [`deeper`], by a user's closure too.
const HEADROOM: usize = 192 << 10;
/// The least size of a new piece.
const PIECE: usize = 2 << 20;
/// What a pass may use for each level of nesting, in a build that is not optimised.
const LEVEL: usize = 48 << 10;

/// Runs one more level of a recursion.
pub(crate) fn deeper<R>(f: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(HEADROOM, PIECE, f)
}

impl Graph {
    /// Runs passes that recurse into this graph's bodies, with enough stack for the deepest.
    pub fn with_stack<R>(&self, passes: impl FnOnce() -> R) -> R {
        let needed = HEADROOM + LEVEL * self.nesting();
        stacker::maybe_grow(needed, needed.max(PIECE), passes)
    }

    fn nesting(&self) -> usize {
        let bodies = self.nodes.iter().flat_map(|node| node.op.bodies());
        bodies.map(|body| 1 + deeper(|| body.nesting())).max().unwrap_or(0)
    }
}
