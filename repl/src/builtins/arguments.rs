//! The arguments of a built-in function, matched to its signature and read by name.

use gradlift::{Array, DType, Tensor};

use super::Builtin;
use super::elementwise::is_elementwise;
use crate::diagnostic::{Diagnostic, Result};
use crate::eval::{Evaluator, Passed, Value, known};
use crate::syntax::Span;

pub struct Arguments {
    pub builtin: &'static Builtin,
    pub span: Span,
    /// Each with the name of its parameter.
    given: Vec<(&'static str, Passed)>,
}

/// A call of a built-in function that adds to the trace.
pub struct Call<'a> {
    pub evaluator: &'a Evaluator<'a>,
    pub arguments: &'a Arguments,
}

impl Arguments {
    pub fn bind(builtin: &'static Builtin, passed: Vec<Passed>, span: &Span) -> Result<Arguments> {
        let name = builtin.name();
        let error = |what: String| Diagnostic::new(what).help(format!("the form is `{}`", builtin.signature));
        let names = || builtin.parameters().map(|(name, _)| name);
        let mut given: Vec<(&str, Passed)> = Vec::new();
        for argument in passed {
            let parameter = match &argument.name {
                Some(wanted) => names().find(|name| **name == **wanted).ok_or_else(|| {
                    error(format!("`{name}` has no argument `{wanted}`")).suggest(wanted, names())
                })?,
                None => names()
                    .enumerate()
                    .find_map(|(position, name)| {
                        (position == given.len() || name.ends_with("..")).then_some(name)
                    })
                    .ok_or_else(|| error(format!("too many arguments for `{name}`")))?,
            };
            if argument.name.is_some() && given.iter().any(|(name, _)| *name == parameter) {
                return Err(error(format!("the argument `{parameter}` is given twice")));
            }
            given.push((parameter, argument));
        }
        let is_missing =
            |&(name, required): &(&str, bool)| required && !given.iter().any(|given| given.0 == name);
        match builtin.parameters().find(is_missing) {
            Some((missing, _)) => {
                Err(error(format!("`{name}` needs the argument `{}`", missing.trim_end_matches('.'))))
            }
            None => Ok(Arguments { builtin, span: span.clone(), given }),
        }
    }

    /// All the values, as a tuple.
    pub fn values(&self) -> Result<Value> {
        Value::tuple(self.given.iter().map(|(_, argument)| argument.value.clone()).collect())
    }

    /// Takes a tuple like that of [`Arguments::values`] in their place.
    pub fn replace_values(&mut self, values: &Value) {
        for ((_, argument), value) in self.given.iter_mut().zip(values.as_tuple().unwrap_or_default()) {
            argument.value = value.clone();
        }
    }

    /// Whether the result is a plain number, as an elementwise function of plain numbers is.
    pub fn give_plain_number(&self) -> bool {
        self.given.iter().all(|(_, argument)| argument.value.is_plain()) && is_elementwise(self.builtin)
    }

    /// The arguments for the parameter `name`: several only if it ends in `..`.
    pub fn each(&self, name: &'static str) -> impl Iterator<Item = &Passed> {
        debug_assert!(self.builtin.parameters().any(|(own, _)| own == name), "{name} is not a parameter");
        self.given.iter().filter(move |(own, _)| *own == name).map(|(_, argument)| argument)
    }

    pub fn has(&self, name: &'static str) -> bool {
        self.each(name).next().is_some()
    }

    /// An argument that the signature requires, or that [`Arguments::has`] found.
    pub fn get(&self, name: &'static str) -> &Value {
        &self.each(name).next().expect("binding checked that it is there").value
    }

    /// Reads an argument that may be left out.
    pub fn optional<'a, T>(
        &'a self,
        name: &'static str,
        read: fn(&'a Self, &'static str) -> Result<T>,
    ) -> Result<Option<T>> {
        self.has(name).then(|| read(self, name)).transpose()
    }

    /// Points an error at the argument `name`.
    pub fn blame(&self, name: &'static str, error: Diagnostic) -> Diagnostic {
        error.at(self.each(name).find_map(|argument| argument.span.as_ref()).unwrap_or(&self.span))
    }

    /// The error for an argument that is not what it should be.
    pub fn wrong(&self, name: &'static str, wanted: &str) -> Diagnostic {
        let found = match self.get(name) {
            Value::Text(text) => format!("\"{text}\""),
            other => other.describe(),
        };
        self.blame(name, Diagnostic::new(format!("{} must be {wanted}, not {found}", self.role(name))))
    }

    fn role(&self, name: &str) -> String {
        format!("`{name}` of `{}`", self.builtin.name())
    }

    pub fn whole_numbers(&self, name: &'static str) -> Result<(Vec<usize>, Vec<i64>)> {
        known::whole_numbers(self.get(name), &self.role(name)).map_err(|error| self.blame(name, error))
    }

    pub fn integer(&self, name: &'static str) -> Result<i64> {
        known::whole_number(self.get(name), &self.role(name)).map_err(|error| self.blame(name, error))
    }

    /// One whole number, or a list of them.
    pub fn integers(&self, name: &'static str) -> Result<Vec<i64>> {
        match self.whole_numbers(name)? {
            (shape, numbers) if shape.len() <= 1 => Ok(numbers),
            _ => Err(self.wrong(name, "a list of whole numbers")),
        }
    }

    pub fn to_count(&self, name: &'static str, number: i64) -> Result<usize> {
        let negative = |_| Diagnostic::new(format!("{} cannot be negative, as {number} is", self.role(name)));
        usize::try_from(number).map_err(|error| self.blame(name, negative(error)))
    }

    pub fn count(&self, name: &'static str) -> Result<usize> {
        self.to_count(name, self.integer(name)?)
    }

    pub fn counts(&self, name: &'static str) -> Result<Vec<usize>> {
        self.integers(name)?.into_iter().map(|number| self.to_count(name, number)).collect()
    }

    /// A real number that is known while tracing.
    pub fn number(&self, name: &'static str) -> Result<f64> {
        match known::of(self.get(name)) {
            Some(array) if array.shape().is_empty() && array.dtype() != DType::Bool => Ok(array.item()?),
            _ => Err(self.wrong(name, "a number that is known while tracing")),
        }
    }

    /// The argument `axis`, or `default`.
    pub fn axis(&self, default: i64) -> Result<i64> {
        Ok(self.optional("axis", Self::integer)?.unwrap_or(default))
    }

    /// False if it is left out.
    pub fn flag(&self, name: &'static str) -> Result<bool> {
        match self.each(name).next().map(|argument| known::of(&argument.value)) {
            None => Ok(false),
            Some(Some(array)) if array.dtype() == DType::Bool && array.shape().is_empty() => {
                Ok(array.item()? != 0.0)
            }
            Some(_) => Err(self.wrong(name, "`true` or `false`")),
        }
    }

    pub fn text(&self, name: &'static str) -> Result<&str> {
        if let Value::Text(text) = self.get(name) {
            Ok(text)
        } else {
            Err(self.wrong(name, "text in quotes"))
        }
    }

    pub fn function(&self, name: &'static str) -> Result<&Value> {
        Some(self.get(name))
            .filter(|value| matches!(value, Value::Function(_)))
            .ok_or_else(|| self.wrong(name, "a function"))
    }

    /// An argument of an effect.
    pub fn array(&self, name: &'static str) -> Result<Array> {
        self.get(name).as_array().ok_or_else(|| self.wrong(name, "a tensor"))
    }
}

impl std::ops::Deref for Call<'_> {
    type Target = Arguments;

    fn deref(&self) -> &Arguments {
        self.arguments
    }
}

impl Call<'_> {
    pub fn tensor(&self, name: &'static str) -> Result<Tensor> {
        self.evaluator.tensor(self.get(name)).map_err(|error| self.blame(name, error))
    }

    /// Arguments that meet, so that plain numbers among them take the type of the others.
    pub fn meet<const N: usize>(&self, names: [&'static str; N]) -> Result<[Tensor; N]> {
        self.evaluator.meet(names.map(|name| self.get(name)))
    }

    /// The `N` arguments from the position `first` on. Plain numbers take the precision of the floats among them.
    pub fn among_floats<const N: usize>(&self, first: usize) -> Result<[Tensor; N]> {
        let names: [_; N] = std::array::from_fn(|at| self.parameter(first + at));
        let mut types = names.iter().filter_map(|name| self.get(name).dtype());
        let dtype = types.find(|dtype| dtype.is_float()).unwrap_or(DType::F64);
        let tensor = |name| match self.get(name) {
            plain if plain.is_plain() => self.evaluator.tensor_like(plain, dtype),
            _ => self.tensor(name),
        };
        let tensors = names.into_iter().map(tensor).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|at| tensors[at]))
    }

    /// The tensors of an argument that may be a tuple.
    pub fn tree(&self, name: &'static str) -> Result<Vec<Tensor>> {
        self.evaluator.flatten(self.get(name)).map_err(|error| self.blame(name, error))
    }

    /// Calls the function `name`.
    pub fn apply<const N: usize>(&self, name: &'static str, values: [Value; N]) -> Result<Value> {
        self.evaluator.apply(self.function(name)?, values, &self.span)
    }

    /// Applies `operation` to the first argument.
    pub fn unary(&self, operation: fn(Tensor) -> Tensor) -> Result<Value> {
        Ok(operation(self.tensor(self.parameter(0))?).into())
    }

    /// Applies `operation` to the first two arguments, which meet.
    pub fn binary(&self, operation: fn(Tensor, Tensor) -> Tensor) -> Result<Value> {
        let [a, b] = self.meet([self.parameter(0), self.parameter(1)])?;
        Ok(operation(a, b).into())
    }

    fn parameter(&self, position: usize) -> &'static str {
        self.builtin.parameters().nth(position).unwrap_or_default().0
    }
}
