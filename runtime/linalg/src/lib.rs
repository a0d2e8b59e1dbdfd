//! Internal to gradlift: matrix products and factorisations.
//!
//! A kernel fills in a [`Product`] and calls [`matmul`], or a [`Factor`] and calls [`factor`] with the memory
//! that [`Linalg::workspace`] asks for. The reference interpreter calls the safe [`factor_f64`].

mod factor;
mod matmul;
mod real;

pub use factor::{Factor, Linalg, factor, factor_f64};
pub use matmul::{Product, matmul};
