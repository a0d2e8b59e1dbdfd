//! Transforms and control flow: each traces a closure into a body, and hands that to the graph's own transforms.

mod batch;
mod captures;
mod control;
mod custom;
mod differentiate;
mod function;
mod jacobian;
mod lift;
mod pointwise;
mod sparse;

pub use captures::{Traced, with_captures};
pub use control::{
    cond, for_loop, repeat, repeat_checkpointed, scan, scan_checkpointed, scan_reverse, try_while_loop,
    while_loop,
};
pub use differentiate::{Loss, hvp, jvp, vjp};
pub use function::{Function, Parameters, Wrt, arg};
pub use lift::{
    checkpoint, custom_jvp, custom_vjp, grad, grad_wrt, hessian, hessian_wrt, jacfwd, jacfwd_wrt, jacrev,
    jacrev_wrt, sparse_hessian, sparse_jacobian, value_and_grad, value_and_grad_wrt, value_and_jacfwd,
    value_and_jacrev, vmap, vmap_axis,
};
pub(crate) use pointwise::pointwise;

/// The transforms applied at once to one tree of arguments.
///
/// They call each closure once and keep none, so it may be `FnOnce`, and need not be `Send` or `Sync`.
pub mod apply {
    pub use super::batch::vmap;
    pub use super::custom::{checkpoint, custom_jvp, custom_jvp_with_result, custom_vjp};
    pub use super::differentiate::value_and_grad;
    pub use super::jacobian::{hessian, jacfwd, jacrev, value_and_jacfwd, value_and_jacrev};
    pub use super::sparse::{sparse_hessian, sparse_jacobian};
}

use gradlift_runtime::Result;

use crate::record::{TensorType, refuse};
use crate::tensor::Tensor;
use crate::tree::{Tree, same_structure};

fn types_of(tensors: &[Tensor]) -> Result<Vec<TensorType>> {
    tensors.iter().map(|tensor| tensor.ty()).collect()
}

/// Checks that two trees, each with its name in a message and its leaves' types, are alike.
fn check_alike<T: Tree>(a: (&str, &T, &[TensorType]), b: (&str, &T, &[TensorType])) -> Result<()> {
    if !same_structure(a.1, b.1) {
        let counts = format!("{} tensors against {}", a.2.len(), b.2.len());
        refuse!(Shape, "{} and {} must have the same structure, but have {counts}", a.0, b.0);
    }
    match a.2.iter().zip(b.2).find(|(ours, theirs)| ours != theirs) {
        None => Ok(()),
        Some((ours, theirs)) => {
            let message = format!("{} is {ours} but {} is {theirs}: they must be the same", a.0, b.0);
            if ours.shape == theirs.shape { refuse!(Type, "{message}") } else { refuse!(Shape, "{message}") }
        }
    }
}

/// `given` with each real tensor made complex where the matching one of `like` is.
fn promoted<T: Tree>(given: &T, like: &T) -> T {
    let mut like = like.leaves().into_iter();
    given.map_leaves(|leaf| match like.next() {
        Some(other) if other.is_complex() && !leaf.is_complex() => crate::tensor::complex(leaf, 0.0),
        _ => leaf,
    })
}
