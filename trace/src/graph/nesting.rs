//! Room on the stack for the passes that recurse into bodies.
//!
//! Bodies nest to a fixed limit, but a thread's stack can be of any size. So a pass that is about to run short goes
//! on in a new piece of stack.

use super::Graph;

/// What may be used between two calls of [`deeper`]: by a user's closure, or by a light recursion such as a drop.
const HEADROOM: usize = 384 << 10;
/// The least size of a new piece.
const PIECE: usize = 2 << 20;
/// What a pass may use for each level of nesting, in a build that is not optimised.
const LEVEL: usize = 48 << 10;

/// Runs one more level of a recursion.
pub(crate) fn deeper<R>(f: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(HEADROOM, PIECE, f)
}

/// How deep the bodies of a graph nest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Nesting(usize);

impl Nesting {
    /// Runs passes that recurse into such bodies, with enough stack for the deepest.
    pub fn with_stack<R>(self, passes: impl FnOnce() -> R) -> R {
        let needed = HEADROOM + LEVEL * self.0;
        stacker::maybe_grow(needed, needed + PIECE, passes)
    }
}

impl Graph {
    /// How deep its bodies nest.
    pub fn nesting(&self) -> Nesting {
        let bodies = self.nodes.iter().flat_map(|node| node.op.bodies());
        bodies.map(|body| Nesting(1 + deeper(|| body.nesting()).0)).max().unwrap_or_default()
    }
}
