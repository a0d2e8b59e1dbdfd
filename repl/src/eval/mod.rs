//! Evaluation, which is tracing: walking a statement's tree builds the graph of its kernel.
//!
//! A [`Machine`] opens a trace, lets an [`Evaluator`] turn expressions into [`Value`]s, and runs the kernel.
//! Numbers stay on the host until an operation needs them (`lift`), and keep what is `known` of them after that.

mod branch;
mod call;
mod expression;
mod index;
pub mod known;
mod lift;
mod machine;
mod model;
mod operator;
mod report;
mod scope;
pub mod tree;
mod triplets;
mod value;
mod whole;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use gradlift::{DType, Error, ErrorKind, Sparse, frontend};

pub use call::Passed;
pub use machine::{Compiled, Machine, Timings};
pub use report::{COLUMNS, Report};
pub use scope::Scope;
pub use value::{Callable, Data, Function, Input, Value};

use crate::builtins::Arguments;
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::Span;
use crate::syntax::ast::Name;

/// The state of one trace. The library calls back into it, so all of it is behind shared references.
pub struct Evaluator<'a> {
    machine: &'a Machine<'a>,
    /// Calls written inside this span pass their numbers as run-time arguments.
    statement: Option<&'a Span>,
    /// Whether they do not, for now.
    fixes_literals: Cell<bool>,
    /// Whether all data is fixed in the kernel, for now.
    fixes_data: Cell<bool>,
    /// The place of each tag given to the library.
    places: RefCell<Vec<Span>>,
    inputs: RefCell<lift::Inputs>,
    calls: Cell<usize>,
    /// How many transforms, loops and branches are open.
    bodies: Cell<usize>,
    /// The first error inside a body, which cannot return through the library.
    failure: RefCell<Option<Diagnostic>>,
    /// The types that each `if` turned out to have, by the address of its node.
    branch_types: RefCell<HashMap<usize, Vec<DType>>>,
    /// The results of this statement's effects so far, and how many of them this trace has met.
    effects: &'a RefCell<Vec<Value>>,
    effects_met: Cell<usize>,
    /// The effect that ended this trace early.
    pending: RefCell<Option<Arguments>>,
    model: RefCell<Option<model::OpenModel>>,
    /// The variable that the innermost statement of a block binds, and its right side.
    binding: RefCell<Option<(Name, Span)>>,
    /// The sparse derivatives so far, each with the marks of its lists of rows and of columns.
    derivatives: RefCell<Vec<([Input; 2], Sparse)>>,
}

impl Evaluator<'_> {
    /// Runs operations of the library on behalf of the source at `span`, and fails if one of them did.
    pub fn at<T>(&self, span: &Span, operations: impl FnOnce() -> Result<T>) -> Result<T> {
        let tag = self.places.borrow().len() as u32;
        self.places.borrow_mut().push(span.clone());
        let result = frontend::tagged(tag, operations);
        self.check().and(result).map_err(|error| error.at(span))
    }

    /// Evaluates with every literal fixed in the kernel, so that the library can see that a zero is one.
    pub fn with_fixed_literals<T>(&self, evaluate: impl FnOnce() -> T) -> T {
        let before = self.fixes_literals.replace(true);
        let result = evaluate();
        self.fixes_literals.set(before);
        result
    }

    /// Evaluates with top-level variables fixed in the kernel too, so that a pattern can follow their indices and zeros.
    pub fn with_fixed_data<T>(&self, evaluate: impl FnOnce() -> T) -> T {
        let before = self.fixes_data.replace(true);
        let result = evaluate();
        self.fixes_data.set(before);
        result
    }

    /// Fails if the trace has.
    pub fn check(&self) -> Result<()> {
        match frontend::failure() {
            None => Ok(()),
            Some(error) => {
                Err(self.failure.borrow().clone().unwrap_or_else(|| locate(&error, &self.places.borrow())))
            }
        }
    }

    /// Runs the body of a transform, loop or branch. An error fails the trace, and `None` is left to return.
    pub fn body<T>(&self, body: impl FnOnce() -> Result<T>) -> Option<T> {
        self.bodies.set(self.bodies.get() + 1);
        let result = self.check().and_then(|()| body());
        self.bodies.set(self.bodies.get() - 1);
        result
            .map_err(|error| {
                self.failure.borrow_mut().get_or_insert(error);
                abandon_trace();
            })
            .ok()
    }
}

/// Makes the open trace end without a kernel.
fn abandon_trace() {
    frontend::fail(Error::new(ErrorKind::Cancelled, "the trace was abandoned"));
}

/// An error of the library, at the place that its tag stands for.
fn locate(error: &Error, places: &[Span]) -> Diagnostic {
    let diagnostic = Diagnostic::from(error.clone());
    match error.tag().and_then(|tag| places.get(tag as usize)) {
        Some(span) => diagnostic.at(span),
        None => diagnostic,
    }
}
