//! The laws that every program must keep.

mod exported;
mod leeway;
mod native;
mod poison;
mod precomputed;
mod slopes;
mod sparse;
mod stairs;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;

use gradlift::Array;
use gradlift_trace::graph::Graph;
use gradlift_trace::interpret::interpret;
use gradlift_trace::{optimise, unsimplified};

use crate::build::{Tracer, recorded};
use crate::{Program, data};
use leeway::{Outcome, Reference, Rounding};

/// Length matters only to the back end, so a program that is larger than this is only compiled and
/// interpreted.
const MOST_FOR_GRAPH_LAWS: usize = 3000;
/// The most elements of the inputs of a program whose slopes are checked. That takes many runs.
const MOST_FOR_SLOPES: usize = 100;

/// What a program can show to be false.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Law {
    /// Nothing panics. In a debug build, that includes each stage's verifier.
    NoPanic,
    /// A well-typed program is accepted.
    Traces,
    /// It gives code, whose image survives being encoded.
    Compiles,
    /// The code writes only its outputs and its scratch memory.
    StaysInBounds,
    /// The bits and the fault depend neither on alignment nor on the number of threads.
    Repeatable,
    /// Compiled equals interpreted.
    CompiledAgrees,
    /// With some inputs as parameters, doing their work ahead changes no result.
    PrecomputedAgrees,
    /// Simplified equals unsimplified.
    SimplifiedAgrees,
    /// Loops, batches, checkpoints and custom rules equal the same thing spelled out.
    SpelledOutAgrees,
    /// `<u, jvp(v)> = <vjp(u), v>`.
    ModesAgree,
    /// `jvp` agrees with finite differences.
    MatchesDifferences,
    /// A NaN where nothing is taken or read changes no derivative.
    LeftOutStaysOut,
    /// A sparse Jacobian or Hessian equals the dense one, which is zero outside its pattern.
    SparseAgrees,
    /// It can be written as an object file, which links and equals the interpreter.
    Exports,
}

/// A law that a program broke.
#[derive(Debug)]
pub struct Failure {
    /// Which.
    pub law: Law,
    detail: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is broken: {}", self.law, self.detail)
    }
}

impl Law {
    fn broken<D: fmt::Display>(self) -> impl Fn(D) -> Failure {
        move |detail| Failure { law: self, detail: detail.to_string() }
    }

    fn require(self, holds: bool, detail: &str) -> Result<(), Failure> {
        if holds { Ok(()) } else { Err(self.broken()(detail)) }
    }
}

/// What a program that passed has put to the test.
#[derive(Clone, Copy, Debug, Default)]
pub struct Notes {
    /// It stopped with a fault, as the interpreter did.
    pub faults: bool,
    /// The compiled results are not bit for bit the interpreter's, but within what the semantics allow.
    pub needs_leeway: bool,
    /// Its code is more than one function.
    pub is_split: bool,
    /// Its code gives threads scratch memory of their own.
    pub uses_threads: bool,
    /// Its code has forks, or chunks of a loop or a band.
    pub shares_out: bool,
    /// Some of its work was done ahead.
    pub precomputes: bool,
    /// Both modes gave a finite slope that is not zero.
    pub compares_modes: bool,
    /// Finite differences confirmed such a slope.
    pub matches_differences: bool,
    /// A derivative that is finite and not zero stayed as it was beside a NaN.
    pub resists_poison: bool,
    /// A sparse derivative had an entry that is not zero, where the dense one is finite.
    pub compares_sparse: bool,
    /// Its object file differs from the interpreter by a rounding that is not a sum's.
    pub rounds_otherwise: bool,
}

fn bits_of(arrays: &[Array]) -> Vec<Vec<u64>> {
    arrays.iter().map(|array| gradlift_runtime::bits(array.view()).collect()).collect()
}

fn interpreted(graph: &Graph, inputs: &[Vec<u64>]) -> Outcome {
    interpret(graph, inputs.to_vec(), &AtomicBool::new(false))
}

fn traced(tracer: &Tracer, arguments: &[Array]) -> Result<Graph, Failure> {
    Ok(recorded(arguments, |inputs| tracer.function(inputs)).map_err(Law::Traces.broken())?.graph)
}

/// The graph of a program, as it is traced.
pub fn graph_of(program: &Program) -> Result<Graph, Failure> {
    traced(&Tracer::new(program), &data::arguments(program, program.flavour()))
}

/// Runs a program in every way. A stray memory access ends the process.
pub fn check(program: &Program) -> Result<Notes, Failure> {
    without_panic(|| check_laws(program))
}

/// Runs a program as an exported object, which takes a C compiler to link.
pub fn check_exported(program: &Program) -> Result<Notes, Failure> {
    without_panic(|| {
        let arguments = &data::arguments(program, program.flavour());
        let graph = &optimise(&traced(&Tracer::new(program), arguments)?, false).canonical().graph;
        let (inputs, mut notes) = (&bits_of(arguments), Notes::default());
        exported::check(
            program,
            &Reference { graph, inputs, outcome: interpreted(graph, inputs) },
            &mut notes,
        )?;
        Ok(notes)
    })
}

fn without_panic(check: impl FnOnce() -> Result<Notes, Failure>) -> Result<Notes, Failure> {
    catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|panic| {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Law::NoPanic.broken()(text.unwrap_or("a panic")))
    })
}

fn check_laws(program: &Program) -> Result<Notes, Failure> {
    let arguments = &data::arguments(program, program.flavour());
    let inputs = &bits_of(arguments);
    let reference = |graph| Reference { graph, inputs, outcome: interpreted(graph, inputs) };
    let mut notes = Notes::default();

    let tracer = Tracer::new(program);
    let as_traced = traced(&tracer, arguments)?;
    let graph = optimise(&as_traced, false).canonical().graph;
    let simplified = reference(&graph);
    native::check(&simplified, &mut notes)?;
    precomputed::check(program, &simplified, &mut notes)?;
    if program.size() > MOST_FOR_GRAPH_LAWS {
        return Ok(notes);
    }

    // An operation whose result the simplifier finds to be unused raises nothing, so a fault may go away.
    let plain = unsimplified(|| traced(&Tracer::new(program), arguments))?;
    let plain = reference(&plain);
    // The slope at a NaN or an infinity is left open, and depends on the formula.
    let has_open_slopes = tracer.differentiates.get() && program.flavour() == data::Flavour::Special;
    if plain.outcome.is_ok() && !has_open_slopes {
        // A derivative's formula depends on which operands are known to be constant or equal.
        let verdict = match tracer.differentiates.get() {
            true => plain.agrees_as_formula(&simplified),
            false => plain.allows(&simplified.outcome, Rounding::Sums),
        };
        verdict.map_err(Law::SimplifiedAgrees.broken())?;
    }

    if program.steps.iter().any(|step| !step.bodies.is_empty()) && plain.outcome.is_ok() {
        let mut tracer = Tracer::new(program);
        tracer.spelled_out = true;
        let graph = optimise(&traced(&tracer, arguments)?, false);
        let spelled_out = Reference { graph: &graph, inputs, outcome: interpreted(&graph, inputs) };
        simplified.agrees_as_formula(&spelled_out).map_err(Law::SpelledOutAgrees.broken())?;
    }

    if !notes.faults && arguments.iter().map(Array::len).sum::<usize>() <= MOST_FOR_SLOPES {
        slopes::check(program, arguments, &mut notes)?;
        poison::check(program, arguments, &mut notes)?;
        sparse::check(program, arguments, &mut notes)?;
    }
    Ok(notes)
}
