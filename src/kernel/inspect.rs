//! What a kernel shows of itself.

use std::fmt;
use std::time::Duration;

use gradlift_jit::Listing;
use gradlift_runtime::{DType, Result, headroom};
use gradlift_trace::record::TensorType;

use super::{Kernel, located};
use crate::cache::Code;

fn described(types: &[TensorType]) -> impl ExactSizeIterator<Item = (DType, &[usize])> {
    types.iter().map(|ty| (ty.dtype, &ty.shape[..]))
}

/// Seeing inside. The texts are for people, and their form may change with any release.
impl Kernel {
    /// The element type and the shape of each input.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = (DType, &[usize])> {
        described(&self.program.inputs)
    }

    /// The element type and the shape of each output.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = (DType, &[usize])> {
        described(&self.program.outputs)
    }

    /// The graph after differentiation and optimisation, an operation to a line.
    ///
    /// It is what each run does. Values that are computed once are inputs, after the parameters.
    pub fn graph(&self) -> String {
        self.code.graph.to_string()
    }

    /// The same graph in Graphviz's DOT language.
    pub fn graphviz(&self) -> String {
        self.code.graph.graphviz()
    }

    /// The whole function as formulas: definitions of its shared parts, such as `t1 = sin(x)`, and then one formula for
    /// each output. `names` names the inputs, and after them the [`parameter`](crate::parameter)s.
    pub fn formulas(&self, names: &[impl AsRef<str>]) -> (Vec<String>, Vec<String>) {
        let names: Vec<String> = names.iter().map(|name| name.as_ref().into()).collect();
        gradlift_trace::formula::formulas(self.program.whole.as_ref().unwrap_or(&self.code.graph), &names)
    }

    /// The fused loop nests. This and the next four compile the graph again.
    #[track_caller]
    pub fn loops(&self) -> Result<String> {
        self.listing().map(|listing| listing.loops)
    }

    /// Those nests as vector loops, with the width of their vectors.
    #[track_caller]
    pub fn vector_loops(&self) -> Result<String> {
        self.listing().map(|listing| listing.vectors)
    }

    /// The Cranelift IR.
    #[track_caller]
    pub fn clif(&self) -> Result<String> {
        self.listing().map(|listing| listing.clif)
    }

    /// The machine code, as assembly.
    #[track_caller]
    pub fn disassembly(&self) -> Result<String> {
        self.listing().map(|listing| listing.asm)
    }

    /// How many times the machine code goes over a tensor: its outermost loops and library calls.
    #[track_caller]
    pub fn passes(&self) -> Result<usize> {
        self.listing().map(|listing| listing.passes)
    }

    /// The working memory that a run needs.
    pub fn scratch_bytes(&self) -> usize {
        self.program.scratch_bytes
    }

    /// The name and duration of each stage from the closure to this kernel, in order.
    ///
    /// Code that came from the cache adds no stages.
    pub fn timings(&self) -> Vec<(&'static str, Duration)> {
        let compiled = if self.was_cached() { &[] } else { &self.code.timings[..] };
        [&self.program.timings, compiled].concat()
    }

    /// Whether the cache in memory already had its code when it was traced.
    pub fn was_cached(&self) -> bool {
        self.program.was_cached
    }

    /// A hash of what it computes and of the data that it holds, which does not depend on the CPU.
    #[cfg(feature = "mpi")]
    pub(crate) fn fingerprint(&self) -> u64 {
        use std::hash::{DefaultHasher, Hasher};
        let mut hasher = DefaultHasher::new();
        hasher.write(&self.program.whole.as_ref().unwrap_or(&self.code.graph).canonical().bytes);
        let parameters = self.program.held.parameters.iter();
        parameters
            .flat_map(|array| gradlift_runtime::bits(array.view()))
            .for_each(|bits| hasher.write_u64(bits));
        hasher.finish()
    }

    #[track_caller]
    fn listing(&self) -> Result<Listing> {
        let explain = || gradlift_jit::explain(&self.code.graph, self.code.settings).map_err(Code::error);
        located(headroom::guarded(|| self.code.graph.nesting().with_stack(explain)))
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list =
            |types: &[TensorType]| types.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        write!(f, "Kernel({}) -> ({})", list(&self.program.inputs), list(&self.program.outputs))
    }
}
