//! Why a run stopped early, on either back end.

/// A failure of a running program.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    /// What went wrong.
    pub kind: FaultKind,
    /// The bits of the site of the node that failed.
    pub site: u32,
}

/// What can go wrong in a running program.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    /// An integer index is outside `-len..len`.
    Index {
        /// The index.
        index: i64,
        /// The extent of the axis.
        len: usize,
    },
    /// A float index is not a whole number in `-len..len`.
    FloatIndex {
        /// The index.
        index: f64,
        /// The extent of the axis.
        len: usize,
    },
    /// An integer was divided by zero.
    DivideByZero,
    /// A loop's condition still held after the greatest number of steps that it may take.
    TooManySteps {
        /// That number.
        max_steps: usize,
    },
    /// Another thread asked the run to stop.
    Cancelled,
    /// Memory could not be had.
    OutOfMemory {
        /// The size of the request.
        bytes: usize,
    },
}
