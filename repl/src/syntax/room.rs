//! Turns a shortage of memory for a long program into an error.
//!
//! A failed allocation aborts the process, so the parser asks ahead for what its tree may take to grow and to be
//! evaluated, as the library does for its graphs.

use crate::diagnostic::{Diagnostic, Result};

/// How many nodes are added between two forecasts.
const INTERVAL: usize = 4096;
/// For each node: the list that holds it doubling, its value, and its array.
const NODE_BYTES: usize = 512;

#[derive(Clone, Copy, Default)]
pub struct Room {
    nodes: usize,
}

impl Room {
    /// Notes that the tree gains these nodes.
    pub fn claim(&mut self, nodes: usize) -> Result<()> {
        let before = std::mem::replace(self, Room { nodes: self.nodes + nodes });
        if before.nodes / INTERVAL == self.nodes / INTERVAL {
            return Ok(());
        }
        let mut probe = Vec::<u8>::new();
        probe.try_reserve_exact(self.nodes.saturating_mul(NODE_BYTES)).map_err(|_| out_of_memory())?;
        // The optimiser may take an allocation that nothing uses to have succeeded.
        std::hint::black_box(probe);
        Ok(())
    }
}

pub fn out_of_memory() -> Diagnostic {
    Diagnostic::new("out of memory: the program is too long").help("keep large data in a file, and `load` it")
}
