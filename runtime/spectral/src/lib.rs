//! Internal to gradlift: eigenvalues and singular values on faer, and Fourier transforms by RustFFT.
//!
//! Those crates are generic and slow to compile, so they are instantiated here, behind plain functions of slices.
//! [`eigh`] and [`svd`] each take a workspace, whose length a function beside them gives. A [`Fourier`] transform has
//! a plan, which each thread keeps. All run on one thread.

mod eigen;
mod fourier;
mod jacobi;
mod matrix;
mod secular;
mod singular;
#[cfg(test)]
mod tests;
mod tridiagonal;

pub use eigen::{eigh, eigh_workspace};
pub use fourier::Fourier;
pub use singular::{svd, svd_workspace};
