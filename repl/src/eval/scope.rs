//! Variables.

use std::collections::HashMap;

use super::{Callable, Value};
use crate::builtins;
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::ast::{Name, Pattern};
use crate::syntax::lexer::KEYWORDS;

/// The variables of the top level, a call or a block. Built-in functions stand behind all of them.
#[derive(Default)]
pub struct Scope<'a> {
    pub variables: HashMap<Name, Value>,
    outer: Option<&'a Scope<'a>>,
}

impl<'a> Scope<'a> {
    pub fn inside(outer: &'a Scope<'a>) -> Scope<'a> {
        Scope { variables: HashMap::new(), outer: Some(outer) }
    }

    fn chain(&self) -> impl Iterator<Item = &Scope<'a>> {
        std::iter::successors(Some(self), |scope| scope.outer)
    }

    pub fn get(&self, name: &str) -> Result<Value> {
        if let Some(value) = self.chain().find_map(|scope| scope.variables.get(name)) {
            return Ok(value.clone());
        }
        match builtins::find(name) {
            Some(builtin) => Value::function(Callable::Builtin(builtin), Vec::new()),
            None => Err(Diagnostic::new(format!("unknown name `{name}`")).suggest(name, self.names())),
        }
    }

    /// Every word that means something here.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let variables = self.chain().flat_map(|scope| scope.variables.keys().map(|name| &**name));
        variables.chain(builtins::all().map(|builtin| builtin.name())).chain(KEYWORDS)
    }

    /// Binds the names in `pattern` to the parts of `value`. A failure may leave some of them bound.
    pub fn bind(&mut self, pattern: &Pattern, value: Value) -> Result<()> {
        match (pattern, value.as_tuple()) {
            (Pattern::Name(name), _) => drop(self.variables.insert(name.clone(), value)),
            (Pattern::Tuple(patterns, _), Some(parts)) if patterns.len() == parts.len() => {
                patterns
                    .iter()
                    .zip(parts)
                    .try_for_each(|(pattern, part)| self.bind(pattern, part.clone()))?;
            }
            (Pattern::Tuple(patterns, span), _) => {
                let (found, wanted) = (value.describe(), patterns.len());
                return Err(Diagnostic::new(format!("cannot unpack {found} as a tuple of {wanted}")).at(span));
            }
        }
        Ok(())
    }
}
