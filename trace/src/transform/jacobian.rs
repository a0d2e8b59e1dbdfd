//! Jacobians: one mode of differentiation, mapped over a basis.
//!
//! They are worked out between the real parts of the argument and of the result, which are then put together.

use gradlift_runtime::{DType, Result};

use super::batch::vmap;
use super::differentiate::{Reverse, differentiable, jvp, real_parts};
use crate::graph::{Elem, Shape};
use crate::record::{Pin, TensorType, check_size, compose, constant, op, pinned, reported};
use crate::tensor::{Tensor, complex, select, zeros};
use crate::tree::{Tree, copied, filled};

/// For each of `parts`, its columns of the identity of them all, with a first axis that goes over the rows.
fn basis(role: &str, parts: &[Tensor]) -> Result<Vec<Tensor>> {
    let types = differentiable(role, parts)?;
    let size = types.iter().fold(0, |size: usize, ty| size.saturating_add(ty.count()));
    check_size(&[size, size], 1)?;
    let mut end = 0;
    let columns = |ty: &TensorType| {
        end += ty.count();
        let identity = op(|trace| Ok(trace.builder().basis(Elem::of(ty.dtype), size).into()));
        identity.narrow(1, end - ty.count(), ty.count()).reshaped(&[&[size], &ty.shape[..]].concat())
    };
    Ok(types.iter().map(columns).collect())
}

/// The tensors that are real or complex as those of `like` are, from their [`real_parts`].
fn joined(like: &[Tensor], parts: Vec<Tensor>) -> Vec<Tensor> {
    let mut parts = parts.into_iter();
    let mut next = || parts.next().unwrap_or(Tensor::POISONED);
    like.iter().map(|like| if like.is_complex() { complex(next(), next()) } else { next() }).collect()
}

/// Cuts the first axis of `rows`, which goes over the basis of `seeded`, into a block for each of those leaves.
fn blocks(rows: Tensor, seeded: &[Tensor], seeded_last: bool) -> Vec<Tensor> {
    let mut end = 0;
    let mut whole = |leaf: Tensor| {
        let (own, other) = (leaf.ty()?, rows.ty()?);
        let mut part = || {
            end += own.count();
            rows.narrow(0, end - own.count(), own.count())
        };
        let block = match (leaf.is_complex(), rows.is_complex()) {
            (false, _) => part(),
            (true, false) => complex(part(), part()),
            (true, true) => holomorphic([part(), part()], seeded_last),
        };
        let (own, other) = (&own.shape[..], &other.shape[1..]);
        let shape: Shape = if seeded_last { [other, own] } else { [own, other] }.concat().into();
        Ok(block.move_axis(0, if seeded_last { other.len() } else { 0 }).reshaped(&shape))
    };
    seeded.iter().map(|&leaf| compose(|| whole(leaf))).collect()
}

/// The derivatives of a complex function by the real part of a complex argument, from the rows of the seeds' two parts.
///
/// In either mode, the Cauchy-Riemann equations say that the second rows are `i` times the first. The run fails unless they
/// hold to two thirds of the digits of the largest entry in that row, and of the largest in that column.
fn holomorphic([first, second]: [Tensor; 2], is_forward: bool) -> Tensor {
    let [block, other] = match is_forward {
        true => [first, second],
        false => [Tensor::real, Tensor::imag].map(|part| complex(part(first), part(second))),
    };
    if block.size() == 0 {
        return block;
    }
    let [first, second] = [first, second].map(|rows| rows.stop_gradient().reshape([rows.dim(0) as i64, -1]));
    let defect = (second.real() + first.imag()).abs() + (second.imag() - first.real()).abs();
    let sizes = select(first.is_finite(), first.abs(), 0);
    let epsilon = if block.dtype() == DType::C64 { f32::EPSILON.into() } else { f64::EPSILON };
    let allowed = epsilon.powf(2.0 / 3.0) * sizes.max_keepdims(0).minimum(sizes.max_keepdims(1));
    let advice = "this complex function is not holomorphic here, so it has no one Jacobian: take that of its real \
                  and imaginary parts, or use jvp";
    // As a choice between both, the check stays where only a derivative of the Jacobian is used.
    select(constant(true).require(!defect.gt(allowed), advice), block, other)
}

/// The tree of the result whose leaves are trees of the argument, from the block of each pair of leaves.
fn nested<X: Tree, Y: Tree>(y: &Y, x: &X, block: impl Fn(usize, usize) -> Option<Tensor>) -> Y::With<X> {
    let mut rows = 0..;
    y.convert(&mut |_| {
        let row = rows.next().unwrap_or(0);
        filled(x, (0..).map_while(|column| block(row, column)))
    })
}

/// The Jacobian of `f` at `x` in forward mode, which costs one pass for each element of `x`.
///
/// That of a complex function of a complex argument is `f'(z)`. The run fails if `f` is not holomorphic there.
#[track_caller]
pub fn jacfwd<X: Tree, Y: Tree>(f: impl FnOnce(X) -> Y, x: X) -> Y::With<X> {
    pinned(|outside| {
        let (dy, (), blocks) = forward(|x| outside.run(|| f(x)), &x, |_| ());
        nested(&dy, &x, |row, column| blocks[row].get(column).copied())
    })
}

/// `f(x)` and [`jacfwd`], from one pass.
#[track_caller]
pub fn value_and_jacfwd<X: Tree, Y: Tree>(f: impl FnOnce(X) -> Y, x: X) -> (Y, Y::With<X>) {
    pinned(|outside| {
        let (dy, y, blocks) = forward(|x| outside.run(|| f(x)), &x, |y| y);
        (y, nested(&dy, &x, |row, column| blocks[row].get(column).copied()))
    })
}

/// A pattern of the result, what `keep` takes of the result, and for each of its leaves the block of each leaf of `x`.
fn forward<X: Tree, Y: Tree, K: Tree>(
    f: impl FnOnce(X) -> Y,
    x: &X,
    keep: impl FnOnce(Y) -> K,
) -> (Y, K, Vec<Vec<Tensor>>) {
    let args = x.leaves();
    let seeds = reported(basis("with respect to", &real_parts(&args))).unwrap_or_default();
    // The result is read from the first row, so there must be one even where `x` has no elements.
    let rows = seeds.first().map_or(0, |seed| seed.dim(0));
    let spare = |seed: Tensor| if rows == 0 { seed.sum_keepdims(0) } else { seed };
    let seeds = (seeds.into_iter().map(spare).collect::<Vec<_>>(), zeros(rows.max(1)));
    let push = |(seed, _)| {
        let (y, dy) = jvp(f, copied(x), filled(x, joined(&args, seed)));
        reported(differentiable("a result of type", &y.leaves()));
        (keep(y), dy)
    };
    let (kept, dy) = vmap(push, seeds, 0);
    let blocks = dy.leaves().into_iter().map(|rows| blocks(rows, &args, true)).collect();
    (dy, kept.map_leaves(|rows| rows.at(0)), blocks)
}

/// The Jacobian of `f` at `x` in reverse mode, which costs one pass for each element of the result.
#[track_caller]
pub fn jacrev<X: Tree, Y: Tree>(f: impl FnOnce(X) -> Y, x: X) -> Y::With<X> {
    value_and_jacrev(f, x).1
}

/// `f(x)` and [`jacrev`], from one forward pass.
#[track_caller]
pub fn value_and_jacrev<X: Tree, Y: Tree>(f: impl FnOnce(X) -> Y, x: X) -> (Y, Y::With<X>) {
    pinned(|outside| {
        let (y, blocks) = reverse(outside, f, copied(&x));
        let jacobian = nested(&y, &x, |row, column| blocks.get(column)?.get(row).copied());
        (y, jacobian)
    })
}

/// The result, and for each leaf of `x` the block of each leaf of the result.
fn reverse<X: Tree, Y: Tree>(pin: Pin, f: impl FnOnce(X) -> Y, x: X) -> (Y, Vec<Vec<Tensor>>) {
    reported(differentiable("with respect to", &x.leaves()));
    let (y, linearised) = Reverse::new(pin, f, x);
    let outputs = y.leaves();
    let parts = real_parts(&outputs);
    let seeds = reported(basis("a result of type", &parts)).unwrap_or_default();
    let pull = |seed: Vec<Tensor>| linearised.pull(&seed.into_iter().map(Some).collect::<Vec<_>>());
    let dx = match parts[..] {
        [only] if only.size() == 1 => pull(vec![only.ones_like()]).map_leaves(|dx| dx.unsqueeze(0)),
        _ => vmap(pull, seeds, 0),
    };
    (y, dx.leaves().into_iter().map(|rows| blocks(rows, &outputs, false)).collect())
}

/// The second derivatives of `f` at `x`, by forward mode over reverse mode.
#[track_caller]
pub fn hessian<X: Tree, Y: Tree>(f: impl FnOnce(X) -> Y, x: X) -> <Y::With<X> as Tree>::With<X>
where
    Y::With<X>: Tree,
{
    pinned(|outside| jacfwd(|x| jacrev(|x| outside.run(|| f(x)), x), x))
}
