//! Calls of closures, built-in functions and transformed functions.

use super::{Callable, Data, Evaluator, Function, Scope, Value, tree};
use crate::builtins::{Arguments, Call, Run};
use crate::diagnostic::{Diagnostic, Result, count};
use crate::syntax::ast::{Lambda, Name, Number, Pattern};
use crate::syntax::{MAX_DEPTH, Span, with_stack};

/// An argument of a call.
#[derive(Clone)]
pub struct Passed {
    pub name: Option<Name>,
    pub value: Value,
    /// Where it was written, unless a transform made it.
    pub span: Option<Span>,
}

impl From<Value> for Passed {
    fn from(value: Value) -> Passed {
        Passed { name: None, value, span: None }
    }
}

impl Evaluator<'_> {
    /// Calls `function` with these values in order.
    pub fn apply<const N: usize>(&self, function: &Value, values: [Value; N], span: &Span) -> Result<Value> {
        self.call(function, values.map(Passed::from).into(), span)
    }

    pub fn call(&self, function: &Value, passed: Vec<Passed>, span: &Span) -> Result<Value> {
        let Value::Function(function) = function else {
            return Err(Diagnostic::new(format!("cannot call {}", function.describe()))
                .help("index with `x[i]`, and multiply with `a * (b)`"));
        };
        self.machine.check_interrupt()?;
        with_stack(|| match &function.callable {
            Callable::Builtin(builtin) => self.call_builtin(Arguments::bind(builtin, passed, span)?),
            Callable::Closure(lambda) => self.call_closure(lambda, function, passed),
            Callable::Transformed(transform) => {
                self.at(span, || transform.call(self, &function.held.values, passed, span))
            }
        })
    }

    fn call_closure(&self, lambda: &Lambda, function: &Function, passed: Vec<Passed>) -> Result<Value> {
        let mut scope = Scope::default();
        let captures = lambda.captures.iter().map(|(name, _)| name.clone());
        scope.variables.extend(captures.zip(function.held.values.iter().cloned()));
        for (parameter, value) in lambda.parameters.iter().zip(in_order(lambda, passed)?) {
            scope.bind(parameter, tree::map(&value, &mut |leaf| Ok(with_fixed_type(leaf)))?)?;
        }
        if self.calls.get() == MAX_DEPTH {
            return Err(Diagnostic::too_deep("calls"));
        }
        self.calls.set(self.calls.get() + 1);
        let result = self.evaluate(&lambda.body, &scope);
        self.calls.set(self.calls.get() - 1);
        result
    }

    fn call_builtin(&self, arguments: Arguments) -> Result<Value> {
        let is_effect = matches!(arguments.builtin.run, Run::Effect(_));
        if is_effect && self.bodies.get() > 0 {
            let name = arguments.builtin.name();
            return Err(Diagnostic::new(format!(
                "`{name}` cannot run inside a derivative, a loop or a branch"
            )));
        }
        let on_host = match arguments.builtin.run {
            Run::Trace(run) => {
                let result =
                    self.at(&arguments.span, || run(&Call { evaluator: self, arguments: &arguments }))?;
                return Ok(if arguments.give_plain_number() { result.into_plain() } else { result });
            }
            Run::Read(run) | Run::Effect(run) => run,
        };
        let number = self.effects_met.replace(self.effects_met.get() + 1);
        if let Some(result) = self.effects.borrow().get(number) {
            return Ok(result.clone());
        }
        if is_effect {
            *self.pending.borrow_mut() = Some(arguments);
            return Err(Diagnostic::new("the trace stops here for an effect"));
        }
        let result = on_host(self.machine, &arguments)?;
        self.effects.borrow_mut().push(result.clone());
        Ok(result)
    }
}

/// A plain number that is passed to a closure becomes `f64`, or its complex, unless that could round it.
fn with_fixed_type(value: &Value) -> Value {
    match (value, value.as_array()) {
        (Value::Number(Number::Real(_) | Number::Complex(_), input), Some(array)) => {
            Value::Data(Data::new(array, input.clone()))
        }
        (Value::TracedNumber(tensor, known), _) => Value::Traced(*tensor, known.clone()),
        _ => value.clone(),
    }
}

/// The value of each parameter of `lambda`.
fn in_order(lambda: &Lambda, passed: Vec<Passed>) -> Result<Vec<Value>> {
    let title = || lambda.name.as_ref().map_or("this function".into(), |name| format!("`{name}`"));
    if passed.len() != lambda.parameters.len() {
        let wanted = count(lambda.parameters.len(), "argument");
        return Err(Diagnostic::new(format!("{} takes {wanted} but was given {}", title(), passed.len())));
    }
    let mut values = vec![None; passed.len()];
    for (position, Passed { name, value, .. }) in passed.into_iter().enumerate() {
        let Some(name) = name else {
            values[position] = Some(value);
            continue;
        };
        let is_it = |parameter: &Pattern| matches!(parameter, Pattern::Name(own) if *own == name);
        let Some(position) = lambda.parameters.iter().position(is_it) else {
            return Err(Diagnostic::new(format!("{} has no argument `{name}`", title())));
        };
        if values[position].replace(value).is_some() {
            return Err(Diagnostic::new(format!("the argument `{name}` is given twice")));
        }
    }
    Ok(values.into_iter().flatten().collect())
}
