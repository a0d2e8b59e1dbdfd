//! From a closure to code, and what belongs to one traced function rather than to the code that it shares.

use std::panic::Location;
use std::sync::Arc;
use std::time::Instant;

use gradlift_jit::Timings;
use gradlift_runtime::{Array, Origin, Result, headroom};
use gradlift_trace::graph::{Canonical, Graph, Op, Site};
use gradlift_trace::optimise;
use gradlift_trace::precompute::{Split, Storing, split};
use gradlift_trace::record::{Recording, TensorType, record};
use gradlift_trace::tensor::Tensor;
use gradlift_trace::tree::Tree;

use super::held::{Held, Setup};
use super::located;
use super::report::Blame;
use super::results::are_small;
use crate::cache::{Code, Disk, GLOBAL, Key};
use crate::{Argument, Backend, Options, Pattern, constant};

/// A traced function. Its code's buffers are its inputs, then those that it holds, then its outputs.
pub(crate) struct Program {
    pub inputs: Vec<TensorType>,
    pub held: Held,
    pub outputs: Vec<TensorType>,
    /// The leaves of the result, whose handles are stale.
    pub leaves: Vec<Tensor>,
    /// For each output that has the values of a sparse matrix, its pattern.
    #[cfg_attr(not(feature = "export"), expect(dead_code))]
    pub patterns: Vec<Option<Pattern>>,
    /// Whether it has small outputs only, and holds no buffers.
    pub is_light: bool,
    pub options: Options,
    pub threads: usize,
    pub scratch_bytes: usize,
    /// For each node of the code that can fail, where it is and what its fault means.
    pub fallible: Vec<Blame>,
    /// For the NaN check: the optimised graph with its own sites, and their positions.
    pub sources: Option<(Graph, Vec<Origin>)>,
    /// The optimised graph, if the code has only the part that depends on the arguments.
    pub whole: Option<Graph>,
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
            let mut patterns = Vec::new();
            result.patterns(&mut patterns);
            Ok((Program { patterns, ..program }, code, result))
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
        // The interpreter is the reference, so it runs the function as it stands.
        let split = match options.backend {
            Backend::Jit => split(&optimised, inputs.len(), Storing::Worthwhile, options.assume_finite),
            Backend::Interp => None,
        };
        let canonical = split.as_ref().map_or(&optimised, |split| &split.each).canonical();
        let mut timings = vec![("trace", traced - start), ("optimise", traced.elapsed())];

        let blame = |site| Blame::new(site, &origins, &requirements);
        let (program, code) = Program::of(canonical, options, blame, cached)?;
        let compiled = Instant::now();
        let setup =
            split.as_ref().map(|split| Program::setup(split, &parameters, options, blame)).transpose()?;
        timings.extend(setup.is_some().then(|| ("compile what is done once", compiled.elapsed())));

        let held = Held::new(parameters, setup);
        let program = Program {
            is_light: held.count() == 0 && are_small(&outputs),
            inputs,
            held,
            outputs,
            leaves,
            whole: split.map(|_| optimised.clone()),
            sources: options.check_nan.then_some((optimised, origins)),
            timings,
            ..program
        };
        Ok((program, code))
    }

    /// The program for the work that is done once.
    fn setup(
        split: &Split,
        parameters: &[Array],
        options: &Options,
        blame: impl Fn(Site) -> Blame,
    ) -> Result<Setup> {
        let canonical = split.once.canonical();
        let (program, code) = if split.is_brief {
            // The interpreter would look at the switch where machine code does not.
            let options = Options::new().backend(Backend::Interp);
            Program::of(canonical, &options, blame, |key, graph, options| {
                Ok((Arc::new(Code::build(&key, graph, options, None)?), false))
            })?
        } else {
            Program::of(canonical, options, blame, cached)?
        };
        let outputs = split.once.output_types().map(TensorType::real).collect();
        // The interpreter copies its inputs, so it gets a stand-in for each that it does not read.
        let mut read = vec![Array::from(false); parameters.len()];
        for id in split.once.ids() {
            if let Op::Input(number) = split.once.node(id).op {
                read[number as usize] = parameters[number as usize].clone();
            }
        }
        Ok((Program { held: Held::new(read, None), outputs, ..program }, code))
    }

    /// The code of a graph, which `find` gives, and a program for it that has no buffers yet.
    fn of(
        Canonical { bytes, graph, sites }: Canonical,
        options: &Options,
        blame: impl Fn(Site) -> Blame,
        find: impl FnOnce(Key, Graph, &Options) -> Result<(Arc<Code>, bool)>,
    ) -> Result<(Program, Arc<Code>)> {
        let (code, was_cached) = find(Key::new(bytes, options), graph, options)?;
        let threads = if code.machine.is_some() { options.thread_count() } else { 1 };
        let program = Program {
            inputs: Vec::new(),
            held: Held::new(Vec::new(), None),
            outputs: Vec::new(),
            leaves: Vec::new(),
            patterns: Vec::new(),
            is_light: false,
            options: options.clone(),
            threads,
            scratch_bytes: code.scratch_bytes(threads),
            fallible: sites.into_iter().map(blame).collect(),
            sources: None,
            whole: None,
            timings: Timings::new(),
            was_cached,
        };
        Ok((program, code))
    }
}

/// The code for `key` from the caches or the compiler, and whether the cache in memory had it.
fn cached(key: Key, graph: Graph, options: &Options) -> Result<(Arc<Code>, bool)> {
    let disk = Disk::open(options)?;
    let (code, was_cached) = GLOBAL.get(key, |key| Code::build(key, graph, options, disk.as_ref()))?;
    if let Some(name) = &options.perf_name {
        code.name_for_perf(name);
    }
    Ok((code, was_cached))
}
