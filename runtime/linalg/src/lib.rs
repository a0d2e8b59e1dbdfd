//! Internal to gradlift: matrix products, factorisations, solves and convolutions.
//!
//! For a product, a kernel fills in a [`Product`] and calls one of the [`product_kernel`]s.
//!
//! Every other routine has a descriptor, a [`Linalg`], which is all that the graph and the compiler know of it. A
//! [`Plan`] adds the shapes. A kernel writes out [`Plan::record`] and calls the [`entry_point`]; the reference interpreter calls
//! the safe [`evaluate`].

mod banded;
mod call;
mod convolve;
mod cpu;
mod descriptor;
mod factor;
mod isa;
mod matmul;
mod order;
mod print;
mod real;
mod sparse;
mod view;

pub use call::{Layout, Plan, Word, entry_point, evaluate};
pub use convolve::{Convolution, Unknown};
pub use descriptor::Linalg;
pub use factor::complex::ComplexRoutine;
pub use gradlift_spectral::Fourier;
pub use matmul::pack::{HEAP_BYTES, lend};
pub use matmul::{PRODUCT_SLOTS, Product, ProductKernel, product_kernel, product_slot};
pub use print::Printed;
pub use sparse::sparse_structure;
