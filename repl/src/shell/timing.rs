//! Commands that time a statement or a call.

use std::time::{Duration, Instant};

use gradlift::Array;

use super::Session;
use crate::diagnostic::{Diagnostic, Result};
use crate::eval::{Evaluator, Timings, Value, tree};
use crate::syntax::ast::{ExprKind, Statement, Suffix};

/// The least time of a batch of calls, beside which the clock costs nothing, and of all batches.
const BATCH: Duration = Duration::from_millis(2);
const WHOLE: Duration = Duration::from_millis(500);

pub fn time(session: &mut Session, statement: &Statement) -> Result<()> {
    let machine = session.machine();
    session.execute(statement, &machine)?;
    let Timings { tracing, compiling, running, kernels, cached } = machine.timings.get();
    let [tracing, compiling, running] = [tracing, compiling, running].map(duration_text);
    session.console.say(&match kernels {
        0 => format!("trace {tracing}; nothing to compile or run"),
        _ if cached == kernels => format!("trace {tracing}, compile {compiling} (cached), run {running}"),
        _ => format!("trace {tracing}, compile {compiling}, run {running}"),
    })
}

/// Times a call as a hot loop would make it: its arguments are the kernel's, and what the function captures is fixed.
pub fn bench(session: &mut Session, statement: &Statement) -> Result<()> {
    let (span, machine, scope) = (&statement.span, session.machine(), &session.globals);
    let not_a_call = || Diagnostic::new("expected a call").at(span).help("as in `:bench grad(f)(x)`");
    let (None, ExprKind::Suffixed(first, suffixes)) = (&statement.target, &statement.value.kind) else {
        return Err(not_a_call());
    };
    let Some(((Suffix::Call(arguments), _), before)) = suffixes.split_last() else {
        return Err(not_a_call());
    };
    let function = machine.compute(None, &|evaluator| evaluator.suffixed(first, before, scope))?;
    let positional = || arguments.iter().filter(|(name, _)| name.is_none());
    let values = machine.compute(None, &|evaluator| {
        Value::tuple(positional().map(|(_, value)| evaluator.evaluate(value, scope)).collect::<Result<_>>()?)
    })?;
    let inputs: Vec<Array> = tree::leaves(&values).into_iter().filter_map(Value::as_array).collect();
    let call = |evaluator: &Evaluator, tensors: Vec<_>| {
        let mut tensors = tensors
            .into_iter()
            .zip(&inputs)
            .map(|(tensor, array)| Value::Traced(tensor, Some(array.clone())));
        let values = tree::map(&values, &mut |leaf| {
            Ok(leaf.as_array().and_then(|_| tensors.next()).unwrap_or_else(|| leaf.clone()))
        })?;
        let mut passed =
            Vec::from_iter(values.as_tuple().unwrap_or_default().iter().cloned().map(Into::into));
        passed.extend(evaluator.pass(&arguments[passed.len()..], scope, span)?);
        evaluator.flatten(&evaluator.call(&function, passed, span)?)
    };
    let compiled = machine.compile_function(&inputs, call).map_err(|error| error.during(span))?;

    let (mut outputs, mut scratch) = (machine.run(&compiled, inputs.clone())?, compiled.kernel.scratch()?);
    let mut time = |calls: u32| -> Result<Duration> {
        machine.check_interrupt()?;
        let start = Instant::now();
        (0..calls).try_for_each(|_| compiled.kernel.run(&inputs, &mut outputs, &mut scratch))?;
        Ok(start.elapsed())
    };
    let (mut calls, mut batches) = (1, Vec::new());
    while time(calls)? < BATCH {
        calls *= 2;
    }
    while batches.iter().sum::<Duration>() < WHOLE {
        batches.push(time(calls)?);
    }
    batches.sort();
    let each = duration_text(batches[batches.len() / 2] / calls);
    session.console.say(&format!("{each} a call: the median of {} batches of {calls}", batches.len()))
}

pub fn duration_text(duration: Duration) -> String {
    match duration.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.2} s"),
        seconds @ 1e-3.. => format!("{:.2} ms", seconds * 1e3),
        seconds @ 1e-5.. => format!("{:.1} µs", seconds * 1e6),
        seconds @ 1e-6.. => format!("{:.2} µs", seconds * 1e6),
        _ => format!("{} ns", duration.as_nanos()),
    }
}
