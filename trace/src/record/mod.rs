//! Records what a closure does with its tensors.
//!
//! Each thread has at most one current `Trace`: a stack of scopes, one for the traced function and one for each
//! body that is open inside it. A [`Tensor`] names a scope and its nodes there. An operation adds nodes to the
//! innermost scope (`op`), or is made of other operations (`compose`). The first one that fails leaves its
//! error in the trace, and it and all later ones return poisoned handles.

mod boundary;
mod limits;
mod position;
mod scope;
mod stray;

pub use boundary::{Recording, TensorType, constant, parameter, record};
pub(crate) use limits::check_size;
pub(crate) use position::{Pin, pinned, pinned_at};
pub use position::{at_caller, origin, tagged};
pub(crate) use scope::{Body, body, input, inputs_like, results};

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::panic::Location;

use gradlift_runtime::{Array, Error, ErrorKind, Origin, Result};

use crate::graph::{Builder, Id};
use crate::tensor::Tensor;
use position::Positions;
use scope::Scope;
use stray::Mailbox;

thread_local! {
    /// It is empty when its thread ends. Having no destructor, it can serve those of other thread-locals.
    static CURRENT: ManuallyDrop<RefCell<Option<Box<Trace>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// A function that is being traced.
pub(crate) struct Trace {
    /// Never empty.
    scopes: Vec<Scope>,
    positions: Positions,
    /// The values of the inputs that follow the function's own.
    parameters: Vec<Array>,
    error: Option<Error>,
    mailbox: Mailbox,
    /// In a trace that stands in where the thread has none, the position of the one operation that it is for.
    stands_in_at: Option<Origin>,
}

/// The nodes of a tensor in one scope.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Value {
    pub re: Id,
    /// The imaginary part of a complex tensor, with the type of `re`.
    pub im: Option<Id>,
}

impl From<Id> for Value {
    fn from(re: Id) -> Value {
        Value { re, im: None }
    }
}

impl Value {
    /// The result of `f` on each part.
    pub fn map(self, mut f: impl FnMut(Id) -> Id) -> Value {
        Value { re: f(self.re), im: self.im.map(f) }
    }

    /// The real part, then any imaginary part.
    pub fn parts(self) -> impl Iterator<Item = Id> {
        std::iter::once(self.re).chain(self.im)
    }
}

/// Returns an [`Error`] of the kind named, with a formatted message.
macro_rules! refuse {
    ($kind:ident, $($message:tt)*) => {
        return Err(gradlift_runtime::Error::new(gradlift_runtime::ErrorKind::$kind, format!($($message)*)))
    };
}
pub(crate) use refuse;

/// The result of `f` on the current trace, if there is one. `f` must not run the user's code.
fn current<T>(f: impl FnOnce(&mut Trace) -> T) -> Option<T> {
    CURRENT.with(|current| current.borrow_mut().as_deref_mut().map(f))
}

/// The result of `f` on the current trace. Outside any, `f` runs only so that the traces of its tensors hear of it.
fn attempt<T>(caller: &'static Location<'static>, f: impl FnOnce(&mut Trace) -> Result<T>) -> Result<T> {
    CURRENT.with(|current| match current.borrow_mut().as_deref_mut() {
        Some(trace) => f(trace),
        None => f(&mut Trace::stand_in(caller)).and(Err(skipped())),
    })
}

/// Why an operation did nothing in a trace that had failed, or outside any. Nobody reads it.
fn skipped() -> Error {
    Error::new(ErrorKind::Handle, String::new())
}

/// Lets `f` add nodes to the innermost scope, at the caller's position. An error becomes the trace's.
#[track_caller]
pub(crate) fn build<T>(f: impl FnOnce(&mut Trace) -> Result<T>) -> Result<T> {
    let caller = Location::caller();
    attempt(caller, |trace| {
        if trace.error.is_some() {
            return Err(skipped());
        }
        let origin = trace.positions.origin(caller);
        let site = trace.positions.site(origin);
        let builder = trace.builder();
        builder.site = site;
        let first = builder.graph().len();
        let result = f(trace).and_then(|built| limits::check_nodes(trace.builder(), first).map(|()| built));
        result.inspect_err(|error| trace.fail(origin, error.clone()))
    })
}

/// The tensor whose nodes `f` adds.
#[track_caller]
pub(crate) fn op(f: impl FnOnce(&mut Trace) -> Result<Value>) -> Tensor {
    build(|trace| f(trace).map(|value| trace.tensor(value))).unwrap_or(Tensor::POISONED)
}

/// The result of an operation that is made of others, which all take the caller's position.
#[track_caller]
pub(crate) fn compose(f: impl FnOnce() -> Result<Tensor>) -> Tensor {
    pinned(|_| reported(f()).unwrap_or(Tensor::POISONED))
}

/// The value in `result`. An error fails the trace.
#[track_caller]
pub(crate) fn reported<T>(result: Result<T>) -> Option<T> {
    match result {
        Ok(value) => Some(value),
        Err(error) => {
            fail(error);
            None
        }
    }
}

/// Makes the current trace end with `error`, at the caller's position, unless it has failed already.
#[track_caller]
pub fn fail(error: Error) {
    let caller = Location::caller();
    current(|trace| trace.fail(trace.positions.origin(caller), error));
}

/// The error that the current trace will end with, if an operation has failed so far.
pub fn failure() -> Option<Error> {
    current(|trace| trace.failure()).flatten()
}

impl Trace {
    /// A trace of no operations yet. `caller` is the position of what belongs to none.
    fn new(caller: &'static Location<'static>, builder: Builder) -> Trace {
        let (mut positions, mailbox) = (Positions::default(), Mailbox::default());
        positions.site(positions.origin(caller));
        let scopes = vec![Scope::new(builder, &mailbox)];
        Trace { scopes, positions, parameters: Vec::new(), error: None, mailbox, stands_in_at: None }
    }

    #[cold]
    fn stand_in(caller: &'static Location<'static>) -> Box<Trace> {
        Box::new(Trace { stands_in_at: Some(Origin::Code(caller)), ..Trace::new(caller, Builder::default()) })
    }

    /// An error from another thread comes first, since what that thread was told may have caused this one's.
    fn failure(&self) -> Option<Error> {
        self.mailbox.error().or_else(|| self.error.clone())
    }

    /// A number that no other trace of this process has.
    pub fn serial(&self) -> u64 {
        self.scopes[0].serial
    }

    /// The builder of the innermost scope.
    pub fn builder(&mut self) -> &mut Builder {
        &mut self.scopes.last_mut().expect("a trace has a scope").builder
    }

    fn fail(&mut self, origin: Origin, error: Error) {
        self.error.get_or_insert_with(|| origin.mark(error));
    }
}

impl Tensor {
    /// The element type and the shape. They stay readable after the trace has failed.
    #[track_caller]
    pub(crate) fn ty(self) -> Result<TensorType> {
        attempt(Location::caller(), |trace| trace.type_of(self))
    }

    /// The same, where not knowing them is no failure.
    pub(crate) fn ty_if_known(self) -> Option<TensorType> {
        current(|trace| trace.type_of(self).ok()).flatten()
    }

    /// The node that `f` makes from the nodes of real tensors that have been checked to fit.
    #[track_caller]
    pub(crate) fn primitive<const N: usize>(
        operands: [Tensor; N],
        f: impl FnOnce(&mut Builder, [Id; N]) -> Id,
    ) -> Tensor {
        op(|trace| {
            let mut ids = [Id::new(0); N];
            for (id, operand) in ids.iter_mut().zip(operands) {
                *id = trace.value(operand)?.re;
            }
            Ok(f(trace.builder(), ids).into())
        })
    }

    /// The nodes that `f` makes from each part of this tensor, which has been checked to fit.
    #[track_caller]
    pub(crate) fn partwise(self, f: impl Fn(&mut Builder, Id) -> Id) -> Tensor {
        op(|trace| Ok(trace.value(self)?.map(|part| f(trace.builder(), part))))
    }
}
