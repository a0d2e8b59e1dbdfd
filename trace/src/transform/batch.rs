//! Maps a function over an axis.

use gradlift_runtime::Result;

use crate::batch::batch;
use crate::record::{TensorType, body, input, pinned, refuse, reported, results};
use crate::tensor::{Int, Tensor, axis_of};
use crate::tree::{Tree, filled};

/// `f` on each slice of `x` along `axis`, with the results stacked along a new first axis.
#[track_caller]
pub fn vmap<X: Tree, Y: Tree>(f: impl FnOnce(X) -> Y, x: X, axis: impl Int) -> Y {
    pinned(|outside| {
        let (size, mapped, rows) = reported(batch_first(&x.leaves(), axis)).unwrap_or_default();
        let (pattern, traced) = body(|| {
            let row = filled(&x, rows.iter().map(input));
            outside.run(|| f(row))
        });
        results(&pattern, |trace| {
            let (closure, mut args) = (traced?.closure, trace.nodes(&mapped)?);
            let mut batched = vec![true; args.len()];
            args.extend(closure.captured);
            batched.resize(args.len(), false);
            Ok(batch(trace.builder(), &closure.graph, &args, &batched, size))
        })
    })
}

/// The size of the batch, the tensors with it as their first axis, and the type of a row of each.
fn batch_first(tensors: &[Tensor], axis: impl Int) -> Result<(usize, Vec<Tensor>, Vec<TensorType>)> {
    let Some(first) = tensors.first() else { refuse!(Shape, "vmap needs a tensor to map over") };
    let first = first.ty()?;
    let size = first.shape[axis_of(axis, &first)?];
    let split = |tensor: &Tensor| {
        let mut ty = tensor.ty()?;
        let axis = axis_of(axis, &ty)?;
        if ty.shape[axis] != size {
            refuse!(Shape, "cannot vmap over {first} and {ty} together: they differ along axis {axis}");
        }
        ty.shape.remove(axis);
        Ok((tensor.move_axis(axis, 0), ty))
    };
    let (mapped, rows) = tensors.iter().map(split).collect::<Result<_>>()?;
    Ok((size, mapped, rows))
}
