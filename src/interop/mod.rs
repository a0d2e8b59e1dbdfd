//! Other crates' arrays and solvers, each behind the cargo feature of its name. None is on by default.
//!
//! | feature | what it adds |
//! | --- | --- |
//! | `ndarray`, `nalgebra`, `faer` | their arrays as [`Argument`](crate::Argument)s, and `From` and `TryFrom` between them and [`Array`](crate::Array) |
//! | `faer`, besides | `TryFrom` a [`Sparse`](crate::Sparse) for its `SparseColMat`, and a view of a [`Pattern`](crate::Pattern) |
//! | `serde` | `Serialize` and `Deserialize` for `Array` |
//! | `argmin` | `Objective`: a function's cost, gradient, Hessian and Jacobian |
//! | `ipopt` | `Ipopt`: a cost, constraints and bounds to solve for. It links the system's `libipopt`. |
//! | `mpi` | `Distributed`: a sum over rows that the ranks of an MPI job share. It links the system's MPI. |
//! | `nuts-rs` | `LogDensity`: a function to sample from |

#[cfg(feature = "argmin")]
mod argmin;
#[cfg(any(feature = "faer", feature = "nalgebra", feature = "ndarray"))]
mod arrays;
#[cfg(feature = "ipopt")]
mod ipopt;
#[cfg(feature = "mpi")]
mod mpi;
#[cfg(feature = "nuts-rs")]
mod nuts;

#[cfg(feature = "argmin")]
pub use argmin::{Converted, Objective};
#[cfg(feature = "ipopt")]
pub use ipopt::{Ipopt, Solution};
#[cfg(feature = "mpi")]
pub use mpi::Distributed;
#[cfg(feature = "nuts-rs")]
pub use nuts::{DensityError, LogDensity};
