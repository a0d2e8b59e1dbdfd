//! The model whose function is being traced, which `param`, `~` and their like write to.

use gradlift::stats::Model;

use super::{Evaluator, Value};
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::Span;
use crate::syntax::ast::Name;

pub struct OpenModel {
    model: Model,
    /// How many bodies were open when it began.
    bodies: usize,
}

impl Evaluator<'_> {
    /// Calls `function`, whose statements write to `model`.
    pub fn run_model(&self, function: &Value, model: &mut Model, span: &Span) -> Result<()> {
        let outer =
            self.model.replace(Some(OpenModel { model: std::mem::take(model), bodies: self.bodies.get() }));
        let result = self.apply(function, [], span);
        *model = self.model.replace(outer).map(|open| open.model).unwrap_or_default();
        match result? {
            value if value.as_tuple().is_some_and(<[Value]>::is_empty) => Ok(()),
            value => Err(Diagnostic::new(format!(
                "this model ends with {}, which nothing would use",
                value.describe()
            ))
            .at(span)
            .help(
                "end it with `~`, with `target(terms)`, which adds to the log density, or with `derived(..)`",
            )),
        }
    }

    /// Changes the open model, for the built-in function `name`.
    pub fn in_model<T>(&self, name: &str, change: impl FnOnce(&mut Model) -> T) -> Result<T> {
        match &mut *self.model.borrow_mut() {
            Some(open) if open.bodies == self.bodies.get() => Ok(change(&mut open.model)),
            Some(_) => {
                Err(Diagnostic::new(format!("`{name}` cannot stand inside a derivative, a loop or a branch"))
                    .help(
                        "let that give its terms, as of `normal_lpdf`, and add them with `target` after it",
                    ))
            }
            None => Err(Diagnostic::new(format!("`{name}` can only stand in a model"))
                .help("a model is a function of no arguments that is given to `sample` or `mode`")),
        }
    }

    /// The variable that the call at `span` is bound to, if the call is all of a statement's right side.
    pub fn bound_name(&self, span: &Span) -> Option<Name> {
        let binding = self.binding.borrow();
        binding
            .as_ref()
            .filter(|(_, value)| value.contains(span) && span.contains(value))
            .map(|(name, _)| name.clone())
    }
}
