//! Tracing, compiling and running one statement.
//!
//! `save`, `plot` and `minimize` need the numbers of their arguments, which a trace does not have. So such an
//! effect ends the trace: its arguments are computed, it is carried out, and the statement is traced again with
//! its result on record.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use gradlift::stats::Model;
use gradlift::{Array, Cancel, Kernel, Options, Tensor, Tree};

use super::{Evaluator, Input, Value, abandon_trace, locate};
use crate::builtins::{Arguments, Run};
use crate::console::Console;
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::Span;

/// What a statement runs on.
pub struct Machine<'a> {
    options: Options,
    cancel: Cancel,
    pub console: &'a Console,
    pub(super) explains_nan: bool,
    /// Whether it has said that a whole number was rounded.
    pub(super) has_warned: Cell<bool>,
    pub timings: Cell<Timings>,
}

/// Where the time went, over all the kernels of a statement.
#[derive(Clone, Copy, Default)]
pub struct Timings {
    pub tracing: Duration,
    pub compiling: Duration,
    pub running: Duration,
    pub kernels: usize,
    pub cached: usize,
}

/// A kernel, with what ties it to the source.
pub struct Compiled {
    pub kernel: Kernel,
    pub inputs: Vec<(Input, Array)>,
    places: Vec<Span>,
}

impl Compiled {
    /// An error of the kernel, at its place in the source.
    pub fn locate(&self, error: &gradlift::Error) -> Diagnostic {
        locate(error, &self.places)
    }

    /// The file, line and column of each tag.
    pub fn positions(&self) -> impl Iterator<Item = String> {
        // A loop that is traced tags one place many times.
        let mut known = HashMap::new();
        self.places.iter().map(move |place| {
            known
                .entry((Rc::as_ptr(&place.source), place.range.start))
                .or_insert_with(|| place.position())
                .clone()
        })
    }
}

/// How a trace ended: with a value, or with the arguments of an effect.
struct Traced {
    value: Value,
    pending: Option<Arguments>,
    /// None if the value needs no computing.
    compiled: Option<Compiled>,
}

impl<'a> Machine<'a> {
    pub fn new(options: Options, cancel: Cancel, console: &'a Console) -> Machine<'a> {
        Machine {
            options,
            cancel,
            console,
            explains_nan: false,
            has_warned: Cell::new(false),
            timings: Cell::default(),
        }
    }

    /// This machine, but a NaN or an infinity in a result is an error that says where it arose.
    pub fn explaining_nan(self) -> Machine<'a> {
        Machine { options: self.options.check_nan(true), explains_nan: true, ..self }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn check_interrupt(&self) -> Result<()> {
        if self.cancel.is_cancelled() { Err(Diagnostic::interrupted()) } else { Ok(()) }
    }

    fn record(&self, change: impl FnOnce(&mut Timings)) {
        let mut timings = self.timings.get();
        change(&mut timings);
        self.timings.set(timings);
    }

    /// The value that `program` traces, with no traced tensor left in it.
    pub fn compute(
        &self,
        statement: Option<&Span>,
        program: &dyn Fn(&Evaluator) -> Result<Value>,
    ) -> Result<Value> {
        let (value, compiled) = self.compile(statement, program)?;
        self.finish(&value, compiled.as_ref())
    }

    /// Carries out the effects of `program`, and compiles the rest without running it.
    pub fn compile(
        &self,
        statement: Option<&Span>,
        program: &dyn Fn(&Evaluator) -> Result<Value>,
    ) -> Result<(Value, Option<Compiled>)> {
        let effects = RefCell::default();
        loop {
            let Traced { value, pending, compiled } = self.trace(statement, &effects, program)?;
            let Some(mut arguments) = pending else { return Ok((value, compiled)) };
            arguments.replace_values(&self.finish(&value, compiled.as_ref())?);
            if let Run::Effect(run) = arguments.builtin.run {
                let result = run(self, &arguments).map_err(|error| error.at(&arguments.span))?;
                effects.borrow_mut().push(result);
            }
        }
    }

    fn trace(
        &self,
        statement: Option<&Span>,
        effects: &RefCell<Vec<Value>>,
        program: &dyn Fn(&Evaluator) -> Result<Value>,
    ) -> Result<Traced> {
        let evaluator = self.evaluator(statement, effects);
        let mut outcome = None;
        let compiled = self.build(&evaluator, &[], |_| {
            let result = program(&evaluator);
            let value = evaluator.pending.borrow().as_ref().map_or(result, |arguments| arguments.values())?;
            let mut outputs = Vec::new();
            value.replace_traced(&mut HashMap::new(), &mut |tensor| {
                outputs.push(tensor);
                tensor.into()
            })?;
            if outputs.is_empty() {
                abandon_trace();
            }
            outcome = Some(value);
            Ok(outputs)
        });
        let pending = evaluator.pending.take();
        match (outcome, compiled) {
            (Some(value), _) if !value.is_traced() => Ok(Traced { value, pending, compiled: None }),
            (Some(value), Ok(compiled)) => Ok(Traced { value, pending, compiled: Some(compiled) }),
            (_, compiled) => Err(compiled.err().unwrap_or_else(Diagnostic::interrupted)),
        }
    }

    /// A kernel to run many times, on arrays of the types of `arguments`.
    pub fn compile_function<R: Tree>(
        &self,
        arguments: &[Array],
        function: impl FnOnce(&Evaluator, Vec<Tensor>) -> Result<Vec<R>>,
    ) -> Result<Compiled> {
        let effects = RefCell::default();
        let evaluator = self.evaluator(None, &effects);
        evaluator.bodies.set(1);
        self.build(&evaluator, arguments, |tensors| function(&evaluator, tensors))
    }

    /// Gives the argument `model` to a function of the library, which may trace it several times.
    pub fn with_model<T>(
        &self,
        arguments: &Arguments,
        job: impl FnOnce(&dyn Fn(&mut Model)) -> gradlift::Result<T>,
    ) -> Result<T> {
        let (function, effects, start) = (arguments.function("model")?, RefCell::default(), Instant::now());
        let evaluator = self.evaluator(None, &effects);
        let result = job(&|model| {
            // The places stay, so that a tag means the same in every kernel.
            evaluator.inputs.take();
            evaluator.effects_met.set(0);
            evaluator.body(|| evaluator.run_model(function, model, &arguments.span));
        });
        self.record(|timings| {
            timings.running += start.elapsed();
            timings.kernels += 1;
        });
        self.check_interrupt()?;
        result.map_err(|error| {
            evaluator.failure.take().unwrap_or_else(|| locate(&error, &evaluator.places.borrow()))
        })
    }

    fn evaluator<'e>(
        &'e self,
        statement: Option<&'e Span>,
        effects: &'e RefCell<Vec<Value>>,
    ) -> Evaluator<'e> {
        Evaluator {
            machine: self,
            statement,
            fixes_literals: Cell::new(false),
            fixes_data: Cell::new(false),
            effects,
            places: RefCell::default(),
            inputs: RefCell::default(),
            calls: Cell::new(0),
            bodies: Cell::new(0),
            failure: RefCell::default(),
            branch_types: RefCell::default(),
            effects_met: Cell::new(0),
            pending: RefCell::default(),
            model: RefCell::default(),
            binding: RefCell::default(),
            derivatives: RefCell::default(),
        }
    }

    fn build<R: Tree>(
        &self,
        evaluator: &Evaluator,
        arguments: &[Array],
        body: impl FnOnce(Vec<Tensor>) -> Result<Vec<R>>,
    ) -> Result<Compiled> {
        let (start, mut tracing, mut failure) = (Instant::now(), Duration::ZERO, None);
        let kernel = Kernel::trace_with(&self.options, arguments.to_vec(), |tensors: Vec<Tensor>| {
            let outputs = body(tensors).unwrap_or_else(|error| {
                failure = Some(error);
                abandon_trace();
                Vec::new()
            });
            tracing = start.elapsed();
            outputs
        });
        self.record(|timings| timings.tracing += tracing);
        let places = evaluator.places.take();
        let kernel = kernel.map_err(|error| failure.unwrap_or_else(|| locate(&error, &places)))?;
        self.record(|timings| {
            timings.compiling += start.elapsed() - tracing;
            timings.kernels += 1;
            timings.cached += usize::from(kernel.was_cached());
        });
        Ok(Compiled { kernel, inputs: evaluator.inputs.take().in_order, places })
    }

    pub fn run(&self, compiled: &Compiled, arguments: Vec<Array>) -> Result<Vec<Array>> {
        self.check_interrupt()?;
        let start = Instant::now();
        let results = compiled.kernel.call(arguments);
        self.record(|timings| timings.running += start.elapsed());
        self.check_interrupt()?;
        results.map_err(|error| compiled.locate(&error))
    }

    /// Runs the kernel of `value`, and puts its results in place of the traced tensors.
    pub fn finish(&self, value: &Value, compiled: Option<&Compiled>) -> Result<Value> {
        let Some(compiled) = compiled else { return Ok(value.clone()) };
        let mut results = self.run(compiled, Vec::new())?.into_iter();
        let mut next = |_| Value::input(results.next().expect("one result for each traced tensor"), None);
        value.replace_traced(&mut HashMap::new(), &mut next)
    }
}
