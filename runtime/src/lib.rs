//! Internal to gradlift: arrays, threads and the routines that kernels call.

mod fault;

pub use fault::{Fault, FaultKind};
pub use gradlift_linalg as linalg;
pub use gradlift_math as math;
pub use gradlift_threads as threads;
