//! The one error type.

use std::fmt;
use std::panic::Location;

/// The result of anything in gradlift that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and where in the caller's source.
///
/// `Debug` prints the same sentence as `Display`, so an error that leaves `main` is readable.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    origin: Option<Origin>,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes, axes, lengths or the structures of trees do not fit.
    Shape,
    /// Element types do not fit.
    Type,
    /// An index is out of range or not whole.
    Index,
    /// An integer was divided by zero.
    DivideByZero,
    /// A `while_loop` ran past its `max_steps`.
    TooManySteps,
    /// A derivative does not exist as it was asked for, or failed a check.
    Derivative,
    /// A tensor was used outside the trace or the body that made it.
    Handle,
    /// A program passes one of the limits on size, rank or nesting.
    Limit,
    /// Memory could not be had.
    OutOfMemory,
    /// The run was cancelled.
    Cancelled,
    /// The check for NaN found a result that is not finite.
    NotFinite,
    /// Machine code could not be generated or loaded.
    Compile,
    /// The disk cache's folder or limit cannot be used.
    DiskCache,
    /// Anything else.
    Other,
    /// A value is outside what a function takes, such as times that do not increase.
    Value,
}

/// A place in the caller's program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A place in Rust source.
    Code(&'static Location<'static>),
    /// A number that a front end chose.
    Tag(u32),
}

impl Origin {
    /// `error` at this place, unless it has one already.
    pub fn mark(self, mut error: Error) -> Error {
        error.0.origin.get_or_insert(self);
        error
    }
}

impl Error {
    /// An error with no position.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error(Box::new(Details { kind, message: message.into(), origin: None }))
    }

    /// Its class.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What happened, without the position.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The file, line and column of the operation at fault.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        match self.0.origin? {
            Origin::Code(location) => Some(location),
            Origin::Tag(_) => None,
        }
    }

    /// The tag of the operation at fault, where a front end gave it one in place of a location.
    pub fn tag(&self) -> Option<u32> {
        match self.0.origin? {
            Origin::Code(_) => None,
            Origin::Tag(tag) => Some(tag),
        }
    }
}

/// `error` at the caller's position, unless it has one already.
#[track_caller]
pub fn here(error: Error) -> Error {
    Origin::Code(Location::caller()).mark(error)
}

/// The error for a request of `bytes` that the allocator refused.
pub fn out_of_memory(bytes: usize) -> Error {
    Error::new(ErrorKind::OutOfMemory, format!("out of memory: cannot allocate {bytes} bytes"))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        self.location().map_or(Ok(()), |location| write!(f, " ({location})"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
