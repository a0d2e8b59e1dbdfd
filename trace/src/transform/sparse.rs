//! Sparse Jacobians and Hessians of closures.

use gradlift_runtime::{DType, Result, headroom};

use super::differentiate::{check_loss, differentiable};
use crate::derivative::DerivativeError;
use crate::graph::{Builder, Elem, Graph, Id};
use crate::record::{TensorType, body, build, inputs_like, pinned, refuse, reported};
use crate::sparse::{self, MOST_LINES, Sparse};
use crate::tensor::Tensor;
use crate::tree::Tree;

/// The entries of the Jacobian of `f` at `x` that can differ from zero.
#[track_caller]
pub fn sparse_jacobian<X: Tree, Y: Tree>(f: impl FnOnce(X) -> Y, x: X) -> Sparse {
    pinned(|outside| entries(sparse::jacobian, |x| outside.run(|| f(x)).leaves(), &x))
}

/// The entries on and below the diagonal of the Hessian of `f` at `x` that can differ from zero.
#[track_caller]
pub fn sparse_hessian<X: Tree>(f: impl FnOnce(X) -> Tensor, x: X) -> Sparse {
    pinned(|outside| {
        let loss = |x| {
            let loss = outside.run(|| f(x));
            reported(check_loss(loss));
            vec![loss]
        };
        entries(sparse::hessian, loss, &x)
    })
}

type Derive = fn(&mut Builder, &Graph, &[Id], usize, Elem) -> Result<Sparse<Id>, DerivativeError>;

fn entries<X: Tree>(derive: Derive, f: impl FnOnce(X) -> Vec<Tensor>, x: &X) -> Sparse {
    let leaves = x.leaves();
    let columns = reported(lines("with respect to", &leaves)).unwrap_or_default();
    let (_, traced) = body(|| {
        let results = f(inputs_like(x));
        reported(lines("a result of type", &results));
        results
    });
    let built = build(|trace| {
        let traced = traced?;
        let is_single = columns.iter().chain(&traced.types).all(|ty| ty.dtype == DType::F32);
        let elem = if is_single { Elem::F32 } else { Elem::F64 };
        let args = [trace.nodes(&leaves)?, traced.closure.captured].concat();
        let graph = &traced.closure.graph;
        let Ok(outcome) = headroom::guarded(|| Ok(derive(trace.builder(), graph, &args, leaves.len(), elem)))
        else {
            refuse!(
                OutOfMemory,
                "out of memory: the pattern of this sparse derivative in {} unknowns is too large; a sum or a \
                 run-time index that many results depend on makes it dense",
                columns.iter().map(TensorType::count).sum::<usize>()
            );
        };
        let matrix = outcome.map_err(|error| trace.explain(error))?;
        Ok(matrix.with(trace.tensor(matrix.values.into())))
    });
    built.unwrap_or_else(|_| Sparse::poisoned())
}

/// The types of tensors whose elements are to be the rows or the columns.
fn lines(role: &str, tensors: &[Tensor]) -> Result<Vec<TensorType>> {
    let types = differentiable(role, tensors)?;
    if let Some(ty) = types.iter().find(|ty| ty.dtype.is_complex()) {
        refuse!(
            Type,
            "a sparse derivative is real, so it cannot take {ty}: use its real and imaginary parts"
        );
    }
    let count = types.iter().map(TensorType::count).fold(0, usize::saturating_add);
    if count > MOST_LINES {
        refuse!(Limit, "a sparse derivative of {count} rows or columns passes the limit of {MOST_LINES}");
    }
    Ok(types)
}
