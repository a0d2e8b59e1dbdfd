//! Commands that look inside the kernel of an expression.

use gradlift::Kernel;

use super::Session;
use crate::diagnostic::{Diagnostic, Kind, Result};
use crate::display::{self, number_text};
use crate::eval::{Callable, Compiled, Evaluator, Input, Machine, Value, tree};
use crate::syntax::Span;
use crate::syntax::ast::{Pattern, Statement};

/// A scalar for each parameter of a function, named after it.
fn stand_ins(function: &Value) -> Result<Vec<Value>> {
    fn scalars(pattern: &Pattern) -> Result<Value> {
        match pattern {
            Pattern::Name(name) => Ok(Value::input(1.0, Some(name.clone()))),
            Pattern::Tuple(parts, _) => Value::tuple(parts.iter().map(scalars).collect::<Result<_>>()?),
        }
    }
    let Value::Function(function) = function else { return Ok(Vec::new()) };
    match &function.callable {
        Callable::Closure(lambda) => lambda.parameters.iter().map(scalars).collect(),
        Callable::Builtin(builtin) => {
            let required = builtin.parameters().filter(|(_, required)| *required);
            required.map(|(name, _)| scalars(&Pattern::Name(name.into()))).collect()
        }
        Callable::Transformed(_) => stand_ins(&function.held.values[0]),
    }
}

/// Compiles an expression with all of its result computed by the kernel. A function is applied to scalars.
fn compile(
    session: &Session,
    machine: &Machine,
    statement: &Statement,
    inputs: Option<&Span>,
) -> Result<(Value, Compiled)> {
    let span = &statement.span;
    if statement.target.is_some() {
        return Err(Diagnostic::new("expected an expression, not a binding").at(span));
    }
    let program = |evaluator: &Evaluator| {
        let mut value = evaluator.evaluate(&statement.value, &session.globals)?;
        if let Value::Function(_) = value {
            let passed = stand_ins(&value)?.into_iter().map(Into::into).collect();
            let hint = "a function alone is given scalars; for other shapes, call it on a variable: `f(x)`";
            value = evaluator.call(&value, passed, span).map_err(|error| error.help(hint))?;
        }
        tree::rebuild(&value, evaluator.flatten(&value)?)
    };
    match machine.compile(inputs, &program).map_err(|error| error.during(span))? {
        (value, Some(compiled)) => Ok((value, compiled)),
        _ => Err(Diagnostic::new("there is nothing to compute").at(span)),
    }
}

pub fn kernel(
    session: &Session,
    statement: &Statement,
    describe: fn(&Kernel) -> gradlift::Result<String>,
) -> Result<()> {
    let (_, compiled) = compile(session, &session.machine(), statement, Some(&statement.span))?;
    session.console.say(&describe(&compiled.kernel)?)
}

pub fn why(session: &mut Session, statement: &Statement) -> Result<()> {
    let machine = session.machine().explaining_nan();
    let outcome = compile(session, &machine, statement, Some(&statement.span))
        .and_then(|(value, compiled)| machine.finish(&value, Some(&compiled)));
    match outcome.map_err(|error| error.during(&statement.span)) {
        Ok(value) => session
            .console
            .result(&value)
            .and_then(|()| session.console.say("no NaN or infinity reaches the result")),
        Err(error) if error.kind() == Kind::NotFinite => {
            session.console.say(&error.render("found", session.console.colour()))
        }
        Err(error) => Err(error),
    }
}

pub fn formula(session: &mut Session, statement: &Statement) -> Result<()> {
    let (value, compiled) = compile(session, &session.machine(), statement, None)?;
    let name = |(number, (input, array)): (usize, &(Input, gradlift::Array))| match (&**input, array.item()) {
        (Some(name), _) => name.to_string(),
        (None, Ok(x)) if array.shape().is_empty() && x >= 0.0 => number_text(x),
        (None, _) if array.len() <= 6 && array.shape().len() < 2 => {
            let text = display::text(&Value::constant(array), usize::MAX, false);
            format!("({})", text.split("  #").next().unwrap_or_default())
        }
        (None, _) => format!("data{number}"),
    };
    let names: Vec<_> = compiled.inputs.iter().enumerate().map(name).collect();
    let (definitions, results) = compiled.kernel.formulas(&names);
    let mut types = compiled
        .kernel
        .outputs()
        .map(|(dtype, _)| dtype)
        .chain(compiled.inputs.iter().map(|(_, array)| array.dtype()));
    let remark =
        types.any(|dtype| dtype.is_complex()).then(|| "# complex tensors have a last axis [re, im]".into());
    let lines = remark.into_iter().chain(definitions).chain([nest(&value, &mut results.into_iter())]);
    session.console.say(&lines.collect::<Vec<_>>().join("\n"))
}

/// The formulas of the leaves of `value`, in its tuples.
fn nest(value: &Value, formulas: &mut impl Iterator<Item = String>) -> String {
    match value.as_tuple() {
        Some(parts) => {
            format!("({})", Vec::from_iter(parts.iter().map(|part| nest(part, formulas))).join(", "))
        }
        None => formulas.next().unwrap_or_default(),
    }
}
