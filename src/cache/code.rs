//! What the cache maps from and to.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use gradlift_jit::{CompileError, Executable, Settings, Target, Timings};
use gradlift_runtime::{Error, ErrorKind, Result};
use gradlift_trace::graph::{Graph, Id, Node, Op, Type};
use hashbrown::{DefaultHashBuilder, HashSet};

use super::Disk;
use crate::{Backend, Options};

/// All that decides a program's code: its canonical graph, the options that the compiler reads, and the CPU.
#[derive(PartialEq, Eq)]
pub(crate) struct Key {
    /// Of `bytes`, worked out before the cache is locked.
    hash: u64,
    pub bytes: Box<[u8]>,
}

impl Key {
    pub fn new(mut graph: Vec<u8>, options: &Options) -> Key {
        static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(DefaultHashBuilder::default);
        static TARGET: LazyLock<String> = LazyLock::new(|| Target::host().name());
        if options.backend == Backend::Jit {
            graph.extend(TARGET.bytes());
        }
        graph.extend([options.backend as u8, options.assume_finite.into()]);
        Key { hash: HASHER.hash_one(&graph), bytes: graph.into() }
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

/// A program that is ready to run. Dropping it frees its machine code.
pub(crate) struct Code {
    /// Optimised and canonical.
    pub graph: Graph,
    /// None on the interpreter.
    pub machine: Option<Executable>,
    pub settings: Settings,
    pub timings: Timings,
    pub(super) from_disk: bool,
    /// Whether it has been used since eviction last passed over it.
    pub(super) used: AtomicBool,
    /// Whether `perf` has been told of it.
    pub(super) named: AtomicBool,
}

impl Code {
    /// Loads the code from `disk`, or else compiles it and leaves it there.
    pub fn build(key: &Key, graph: Graph, options: &Options, disk: Option<&Disk>) -> Result<Code> {
        let settings = Settings { assume_finite: options.assume_finite, target: Target::host() };
        let (used, named) = (false.into(), false.into());
        let mut code =
            Code { graph, machine: None, settings, timings: Timings::new(), from_disk: false, used, named };
        if options.backend == Backend::Interp {
            return Ok(code);
        }
        let mut start = Instant::now();
        let stored = disk.and_then(|disk| disk.load(key));
        code.from_disk = stored.is_some();
        let image = match stored {
            Some(image) => image,
            None => {
                let image;
                (image, code.timings) = gradlift_jit::compile(&code.graph, settings).map_err(Code::error)?;
                start = Instant::now();
                disk.inspect(|disk| disk.store(key, &image));
                image
            }
        };
        // SAFETY: this compiler made the image for this target: just now, or in a file of this user's whose key
        // names both and whose checksum holds.
        code.machine = Some(unsafe { Executable::load(&image) }.map_err(Code::error)?);
        code.timings.push((if code.from_disk { "load from disk" } else { "load" }, start.elapsed()));
        Ok(code)
    }

    pub fn error(error: CompileError) -> Error {
        let kind = match error {
            CompileError::TooLarge(_) => ErrorKind::Limit,
            CompileError::OutOfMemory(_) => ErrorKind::OutOfMemory,
            CompileError::Backend(_) => ErrorKind::Compile,
        };
        Error::new(kind, error.to_string())
    }

    /// Spares it from the next eviction.
    pub fn touch(&self) {
        // Reading first keeps threads from contending for the cache line.
        if !self.used.load(Ordering::Relaxed) {
            self.used.store(true, Ordering::Relaxed);
        }
    }

    pub fn scratch_bytes(&self, threads: usize) -> usize {
        self.machine.as_ref().map_or(0, |machine| machine.scratch_bytes(threads))
    }

    /// An estimate of the memory that it keeps.
    pub(super) fn bytes(&self) -> usize {
        const GRAPH: usize = size_of::<Graph>() + 8 * size_of::<Type>();
        let mut bytes = size_of::<Code>() + self.machine.as_ref().map_or(0, Executable::bytes);
        let (mut graphs, mut literals) = (vec![&self.graph], HashSet::new());
        while let Some(graph) = graphs.pop() {
            bytes += GRAPH + size_of_val(graph.inputs()) + size_of_val(graph.outputs());
            for node in graph.ids().map(|id| graph.node(id)) {
                bytes += size_of::<Node>() + node.args.len() * size_of::<Id>();
                if let Op::Literal(literal) = &node.op
                    && literals.insert(Arc::as_ptr(literal))
                {
                    bytes += size_of_val(&literal.bits[..]);
                }
                graphs.extend(node.op.bodies());
            }
        }
        bytes
    }
}
