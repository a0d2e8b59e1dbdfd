//! A tracing JIT compiler for differentiable programs.
//!
//! Write a function of [`Tensor`]s, transform it ([`grad`], [`vmap`], [`jacfwd`], ..), and hand it to [`jit`]. The
//! first [`call`](Jit::call) with arguments of some types and shapes traces it and compiles it to machine code.
//! Data goes in as numbers, slices or [`Array`]s, and comes back as `Array`s.
//!
//! ```
//! use gradlift::prelude::*;
//!
//! fn loss(w: Tensor, x: Tensor, y: Tensor) -> Tensor {
//!     let z = x.matmul(w);
//!     (z.softplus() - y * z).mean() + 0.01 * (w * w).sum()
//! }
//!
//! let x = Array::from([[1.0, 2.0], [3.0, 4.0]]);
//! let step = jit(value_and_grad(loss));
//! let (value, gradient) = step.call(([0.0, 0.0], &x, [0.0, 1.0]))?;
//! assert!((value.item()? - 2f64.ln()).abs() < 1e-15);
//! assert_eq!(gradient.to_vec(), [-0.5, -0.5]);
//! # Ok::<(), gradlift::Error>(())
//! ```
//!
//! - Arguments and results are [`Tree`]s: tuples, lists and your own structs.
//! - Branches and loops that run in the compiled code are [`cond`], [`scan`], [`repeat`] and [`while_loop`].
//! - [`solvers`] finds roots and integrates differential equations.
//! - [`stats`] has densities, random draws and Bayesian models.
//! - For a hot loop, [`compile`](Jit::compile) a [`Kernel`], which runs on your own buffers.
//! - A [`RowSum`] or a [`RowMap`] is compiled once for any number of rows.
//! - With the feature `export`, `Export` writes a kernel as an object file, for a program that carries no compiler.
//! - [`Options`] choose the back end, the threads and the checks; [`cache`] bounds the memory that code takes.
//! - [`interop`] has the cargo features for other crates' arrays and solvers.
//!
//! The traits here say what may be passed. Get them by `#[derive(Tree)]`: their hidden methods may change in any
//! release, so do not implement them by hand. The `gradlift-*` crates are internal.

mod argument;
pub mod cache;
mod check;
#[cfg(feature = "export")]
mod export;
pub mod interop;
mod jitted;
mod kernel;
#[cfg(doctest)]
mod manual;
mod nested;
mod options;
mod rows;
pub mod stats;

pub use argument::Argument;
pub use check::check_grads;
#[cfg(feature = "export")]
pub use export::Export;
pub use gradlift_derive::Tree;
pub use gradlift_runtime::{Array, DType, Element, Error, ErrorKind, Inputs, Outputs, Result, View};
pub use gradlift_trace::record::{constant, parameter};
pub use gradlift_trace::sparse::{Pattern, Sparse};
pub use gradlift_trace::tensor::{
    Index, Indices, Int, Ints, Operand, Padding, Tensor, arange, complex, concat, einsum, eye, full,
    linspace, ones, random, select, solve_tridiagonal, stack, zeros,
};
pub use gradlift_trace::transform::{
    Function, Loss, Parameters, Traced, Wrt, apply, arg, checkpoint, cond, custom_jvp, custom_vjp, for_loop,
    grad, grad_wrt, hessian, hessian_wrt, hvp, jacfwd, jacfwd_wrt, jacrev, jacrev_wrt, jvp, repeat,
    repeat_checkpointed, scan, scan_checkpointed, scan_reverse, sparse_hessian, sparse_jacobian,
    try_while_loop, value_and_grad, value_and_grad_wrt, value_and_jacfwd, value_and_jacrev, vjp, vmap,
    vmap_axis, while_loop, with_captures,
};
pub use gradlift_trace::tree::Tree;
pub use jitted::{Jit, jit};
pub use kernel::{Kernel, Scratch};
pub use num_complex::Complex;
pub use options::{Backend, Cancel, Options};
pub use rows::{RowMap, RowSum, Total};

/// Roots, fixed points and differential equations, with their derivatives.
pub mod solvers {
    pub use gradlift_solvers::{OdeOptions, custom_root, fixed_point, odeint, root};
}

/// What most programs need: `use gradlift::prelude::*`.
pub mod prelude {
    #[doc(no_inline)]
    pub use crate::{
        Array, Backend, Complex, DType, Index, Jit, Kernel, Options, Padding, Scratch, Sparse, Tensor, Tree,
        arange, arg, check_grads, checkpoint, complex, concat, cond, constant, custom_jvp, custom_vjp,
        einsum, eye, for_loop, full, grad, grad_wrt, hessian, hessian_wrt, hvp, jacfwd, jacfwd_wrt, jacrev,
        jacrev_wrt, jit, jvp, linspace, ones, parameter, random, repeat, repeat_checkpointed, scan,
        scan_checkpointed, scan_reverse, select, sparse_hessian, sparse_jacobian, stack, tensor,
        value_and_grad, value_and_grad_wrt, value_and_jacfwd, value_and_jacrev, vjp, vmap, vmap_axis,
        while_loop, zeros,
    };
}

/// For a language that is traced through gradlift, and has source positions and errors of its own.
///
/// See also [`Kernel::trace`], [`parameter`] and [`apply`].
pub mod frontend {
    pub use gradlift_trace::record::{at_caller, fail, failure, tagged};
    pub use gradlift_trace::tensor::as_tensor;
}

/// What the code of `#[derive(Tree)]` and `tensor!` names. It is not part of the API.
#[doc(hidden)]
pub mod __derive {
    pub use crate::argument::Part;
    pub use gradlift_runtime::{ViewMut, Writable};
    pub use gradlift_trace::tensor::Nested;
}
