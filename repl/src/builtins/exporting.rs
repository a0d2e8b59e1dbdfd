//! `export`.

use gradlift::{Export, Sparse, Tensor};

use super::files::texts;
use super::{Arguments, Builtin, Run};
use crate::data;
use crate::diagnostic::Result;
use crate::eval::{Callable, Evaluator, Machine, Value, tree};
use crate::syntax::ast::Pattern;

pub const EXPORT: Builtin = Builtin {
    signature: "export(name, f, examples..=, results=, target=\"host\", folder=\".\")",
    about: "Writes NAME.o and the C header NAME.h, which compute f on arguments of the examples' types and shapes. The \
            data that f reads goes into the object. results is a tuple of names for its tensors. target is host, x86-64, \
            x86-64-v2, x86-64-v3, x86-64-v4 or aarch64, and -linux, -macos or -windows may follow.",
    example: r#"export("bowl", value_and_grad(|x| sum(x^2)), zeros(3), results=("value", "slope"))"#,
    result: "",
    run: Run::Effect(export),
};

/// A result of the kernel: one of the two.
type Output = (Option<Tensor>, Option<Sparse>);

/// The tensors of a result. A sparse derivative gives only its values, and its places go into the header.
fn outputs(evaluator: &Evaluator, result: &Value, found: &mut Vec<Output>) -> Result<()> {
    match (evaluator.as_sparse(result)?, result.as_tuple()) {
        (Some(sparse), _) => found.push((None, Some(sparse))),
        (None, Some(parts)) => parts.iter().try_for_each(|part| outputs(evaluator, part, found))?,
        (None, None) => found.push((Some(evaluator.tensor(result)?), None)),
    }
    Ok(())
}

/// The parameters that the function was written with.
fn parameters(function: &Value) -> &[Pattern] {
    let Value::Function(function) = function else { return &[] };
    match &function.callable {
        Callable::Closure(lambda) => &lambda.parameters,
        Callable::Transformed(_) => parameters(&function.held.values[0]),
        Callable::Builtin(_) => &[],
    }
}

/// Adds a name for each tensor of an argument: its parameter's, where C can spell that.
fn name(parameter: Option<&Pattern>, example: &Value, names: &mut Vec<String>) {
    match (parameter, example.as_tuple()) {
        (Some(Pattern::Tuple(patterns, _)), Some(parts)) => {
            parts.iter().enumerate().for_each(|(at, part)| name(patterns.get(at), part, names));
        }
        (_, Some(parts)) => parts.iter().for_each(|part| name(parameter, part, names)),
        (Some(Pattern::Name(own)), None) if own.is_ascii() => names.push(own.to_string()),
        (_, None) => names.push(format!("in{}", names.len())),
    }
}

fn export(machine: &Machine, arguments: &Arguments) -> Result<Value> {
    let function = arguments.function("f")?;
    let examples = Value::tuple(arguments.each("examples..").map(|example| example.value.clone()).collect())?;
    let arrays: Option<Vec<_>> = tree::leaves(&examples).into_iter().map(Value::as_array).collect();
    let arrays = arrays.ok_or_else(|| arguments.wrong("examples..", "tensors, or tuples of them"))?;
    let compiled = machine.compile_function(&arrays, |evaluator, tensors| {
        let traced = tree::rebuild(&examples, tensors)?;
        let passed = traced.as_tuple().unwrap_or_default().iter().map(|value| value.clone().into()).collect();
        let (result, mut found) = (evaluator.call(function, passed, &arguments.span)?, Vec::new());
        evaluator.at(&arguments.span, || outputs(evaluator, &result, &mut found))?;
        Ok(found)
    })?;

    let mut names = Vec::new();
    for (at, example) in examples.as_tuple().unwrap_or_default().iter().enumerate() {
        name(parameters(function).get(at), example, &mut names);
    }
    let mut export = Export::new(arguments.text("name")?, &compiled.kernel)
        .arguments(names)
        .positions(compiled.positions());
    if let Some(results) = arguments.optional("results", texts)? {
        export = export.results(results);
    }
    if let Some(target) = arguments.optional("target", Arguments::text)? {
        export = export.target(target);
    }
    let folder = data::path(arguments.optional("folder", Arguments::text)?.unwrap_or("."));
    export.write(folder).map_err(|error| compiled.locate(&error))?;
    Value::tuple(Vec::new())
}
