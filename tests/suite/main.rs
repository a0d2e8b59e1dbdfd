//! The integration tests, in one binary so that they link once. They use the public API alone.

mod algebra;
mod api;
mod backends;
mod compiler;
#[cfg(unix)]
mod disk_cache;
mod edges;
mod interop;
mod laws;
mod manual;
mod posteriors;
mod routines;
mod slopes;
mod solvers;
mod special;
mod stats;
