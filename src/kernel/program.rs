//! From a closure to code, and what belongs to one traced function rather than to the code that it shares.

use std::panic::Location;
use std::sync::Arc;
use std::time::Instant;

use gradlift_jit::Timings;
use gradlift_runtime::{Array, Origin, Result, headroom};
use gradlift_trace::graph::Graph;
use gradlift_trace::optimise;
use gradlift_trace::record::{Recording, TensorType, record};
use gradlift_trace::tensor::Tensor;
use gradlift_trace::tree::Tree;

use super::located;
use super::report::Blame;
use super::results::are_small;
use crate::cache::{Code, Disk, GLOBAL, Key};
use crate::{Argument, Options, constant};

/// A traced function. Its code's buffers are its inputs, then its parameters, then its outputs.
pub(crate) struct Program {
    pub inputs: Vec<TensorType>,
    pub parameters: Vec<Array>,
    pub outputs: Vec<TensorType>,
    /// The leaves of the result, whose handles are stale.
    pub leaves: Vec<Tensor>,
    /// Whether it has small outputs only, and no parameters.
    pub is_light: bool,
    pub options: Options,
    pub threads: usize,
    pub scratch_bytes: usize,
    /// For each node of the code that can fail, where it is and what its fault means.
    pub fallible: Vec<Blame>,
    /// For the NaN check: the optimised graph with its own sites, and their positions.
    pub sources: Option<(Graph, Vec<Origin>)>,
    /// The stages before the cache was asked.
    pub timings: Timings,
    pub was_cached: bool,
}

impl Program {
    /// Traces `f` on `args`, whose leaves have the types `inputs`, and finds or compiles its code. Also gives
    /// the structure of its result.
    #[track_caller]
    pub fn build<X, R: Tree>(
        options: &Options,
        inputs: Vec<TensorType>,
        args: &impl Argument<X>,
        f: impl FnOnce(X) -> R,
    ) -> Result<(Program, Arc<Code>, R)> {
        let (start, caller) = (Instant::now(), Location::caller());
        let build = || {
            let (result, recording) = record(caller, &inputs, options.assume_finite, |tensors| {
                let mut tensors = tensors.into_iter();
                f(args.traced(&mut || tensors.next().unwrap_or_else(|| constant(0.0))))
            })?;
            let nesting = recording.graph.nesting();
            let (program, code) = nesting
                .with_stack(|| Program::compile(options, inputs, recording, result.leaves(), start))?;
            Ok((program, code, result))
        };
        located(headroom::guarded(build))
    }

    fn compile(
        options: &Options,
        inputs: Vec<TensorType>,
        recording: Recording,
        leaves: Vec<Tensor>,
        start: Instant,
    ) -> Result<(Program, Arc<Code>)> {
        let Recording { graph, outputs, parameters, origins, requirements } = recording;
        let traced = Instant::now();
        let optimised = optimise(&graph, options.assume_finite);
        drop(graph);
        debug_assert_eq!(optimised.verify(), Ok(()));
        let canonical = optimised.canonical();
        let fallible =
            canonical.sites.iter().map(|&site| Blame::new(site, &origins, &requirements)).collect();
        let sources = options.check_nan.then_some((optimised, origins));
        let key = Key::new(canonical.bytes, options);
        let timings = vec![("trace", traced - start), ("optimise", traced.elapsed())];

        let disk = Disk::open(options)?;
        let (code, was_cached) =
            GLOBAL.get(key, |key| Code::build(key, canonical.graph, options, disk.as_ref()))?;
        if let Some(name) = &options.perf_name {
            code.name_for_perf(name);
        }
        let threads = options.thread_count();
        let program = Program {
            is_light: parameters.is_empty() && are_small(&outputs),
            inputs,
            parameters,
            outputs,
            leaves,
            options: options.clone(),
            threads,
            scratch_bytes: code.scratch_bytes(threads),
            fallible,
            sources,
            timings,
            was_cached,
        };
        Ok((program, code))
    }
}
