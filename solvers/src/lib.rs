//! Internal to gradlift: roots and differential equations. Use them as `gradlift::solvers`.
//!
//! They are ordinary traced code, on nothing but what `gradlift` exports. Each traces the user's function once, with
//! the tensors that it captures, and then works on the state as one real vector (`layout`). `newton` finds a root and
//! `implicit` differentiates it; `ode` integrates. Both solve with a `matrix` that is dense or sparse.
#![forbid(unsafe_code)]

mod implicit;
mod layout;
mod matrix;
mod newton;
mod ode;

pub use implicit::{custom_root, fixed_point, root};
pub use ode::{OdeOptions, odeint};

/// The parts of `gradlift`'s API that the solvers are written in.
mod api {
    pub use gradlift_runtime::{DType, Error, ErrorKind, Result};
    pub use gradlift_trace::record::{at_caller, constant, fail, failure};
    pub use gradlift_trace::sparse::Sparse;
    pub use gradlift_trace::tensor::{Operand, Tensor, arange, complex, concat, eye, full, select};
    pub use gradlift_trace::transform::{
        Traced, apply, cond, jvp, scan, try_while_loop, while_loop, with_captures,
    };
    pub use gradlift_trace::tree::Tree;
}
