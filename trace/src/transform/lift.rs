//! The transforms from function to function. Each result is a boxed closure, so it can be called or transformed.

use std::panic::Location;

use super::{Function, Loss, Parameters, Wrt, apply, arg};
use crate::record::{Pin, pinned_at};
use crate::sparse::Sparse;
use crate::tensor::{Int, Tensor};
use crate::tree::{Tree, copied};

/// The type of the argument that `W` chooses among `A`.
type Chosen<W, A> = <W as Wrt<A>>::Chosen;
/// The type of the first argument.
type First<A> = Chosen<arg::First, A>;
/// The type of the Jacobian of a `Y` with respect to the first of `A`.
type Jacobian<Y, A> = <Y as Tree>::With<First<A>>;
/// The same with respect to the one that `W` chooses.
type JacobianWrt<Y, W, A> = <Y as Tree>::With<Chosen<W, A>>;
type HessianWrt<Y, W, A> = JacobianWrt<JacobianWrt<Y, W, A>, W, A>;
type ValueAndJacobian<Y, A> = (Y, Jacobian<Y, A>);

/// The function that runs `transform` at the caller's position, and gives it the pin for the user's code.
#[track_caller]
fn lifted<'f, A: Parameters, R>(transform: impl Fn(Pin, A) -> R + Send + Sync + 'f) -> A::Boxed<'f, R> {
    let place = Location::caller();
    A::boxed(move |args| pinned_at(place, |outside| transform(outside, args)))
}

/// `f` as a function of the argument that `W` chooses, and that argument.
fn partial<W: Wrt<A>, A: Parameters, F: Function<A>>(
    f: &F,
    pin: Pin,
    mut args: A,
) -> (impl FnOnce(W::Chosen) -> F::Output, W::Chosen) {
    let x = copied(W::chosen(&mut args));
    let of_one = move |x| {
        *W::chosen(&mut args) = x;
        pin.run(|| f.invoke(args))
    };
    (of_one, x)
}

/// The gradient of `f` with respect to its first argument, with that argument's structure.
///
/// `f` returns a real scalar. If it returns `(loss, auxiliary)`, the result is `(gradient, auxiliary)`. The
/// gradient at a complex `x + iy` is `dL/dx + i dL/dy`, so stepping against it descends.
#[track_caller]
pub fn grad<'f, A, F>(f: F) -> A::Boxed<'f, <F::Output as Loss>::Gradient<First<A>>>
where
    A: Parameters,
    F: Function<A, Output: Loss> + 'f,
    arg::First: Wrt<A>,
{
    grad_wrt(f, arg::First)
}

/// [`grad`] with respect to another argument, such as [`arg::Second`], or to [`arg::All`].
#[track_caller]
pub fn grad_wrt<'f, A, F, W>(f: F, _: W) -> A::Boxed<'f, <F::Output as Loss>::Gradient<Chosen<W, A>>>
where
    A: Parameters,
    F: Function<A, Output: Loss> + 'f,
    W: Wrt<A>,
{
    lifted(move |outside, args| {
        let (f, x) = partial::<W, A, F>(&f, outside, args);
        let (value, gradient) = apply::value_and_grad(f, x);
        value.beside(gradient)
    })
}

/// The function that gives both `f`'s result, with anything auxiliary, and its [`grad`].
#[track_caller]
pub fn value_and_grad<'f, A, F>(f: F) -> A::Boxed<'f, (F::Output, First<A>)>
where
    A: Parameters,
    F: Function<A, Output: Loss> + 'f,
    arg::First: Wrt<A>,
{
    value_and_grad_wrt(f, arg::First)
}

/// [`value_and_grad`] with respect to another argument, such as [`arg::Second`], or to [`arg::All`].
#[track_caller]
pub fn value_and_grad_wrt<'f, A, F, W>(f: F, _: W) -> A::Boxed<'f, (F::Output, Chosen<W, A>)>
where
    A: Parameters,
    F: Function<A, Output: Loss> + 'f,
    W: Wrt<A>,
{
    lifted(move |outside, args| {
        let (f, x) = partial::<W, A, F>(&f, outside, args);
        apply::value_and_grad(f, x)
    })
}

/// The Jacobian of `f` with respect to its first argument, in forward mode: best where that has few elements.
///
/// Its shape is the result's followed by the argument's. For trees, each leaf of the result becomes a tree like
/// the argument. Either side may be complex, but not both.
#[track_caller]
pub fn jacfwd<'f, A, F>(f: F) -> A::Boxed<'f, Jacobian<F::Output, A>>
where
    A: Parameters,
    F: Function<A> + 'f,
    arg::First: Wrt<A>,
{
    jacfwd_wrt(f, arg::First)
}

/// [`jacfwd`] with respect to another argument, such as [`arg::Second`], or to [`arg::All`].
#[track_caller]
pub fn jacfwd_wrt<'f, A, F, W>(f: F, _: W) -> A::Boxed<'f, JacobianWrt<F::Output, W, A>>
where
    A: Parameters,
    F: Function<A> + 'f,
    W: Wrt<A>,
{
    lifted(move |outside, args| {
        let (f, x) = partial::<W, A, F>(&f, outside, args);
        apply::jacfwd(f, x)
    })
}

/// The function that gives both `f`'s result and its [`jacfwd`].
#[track_caller]
pub fn value_and_jacfwd<'f, A, F>(f: F) -> A::Boxed<'f, ValueAndJacobian<F::Output, A>>
where
    A: Parameters,
    F: Function<A> + 'f,
    arg::First: Wrt<A>,
{
    lifted(move |outside, args| {
        let (f, x) = partial::<arg::First, A, F>(&f, outside, args);
        apply::value_and_jacfwd(f, x)
    })
}

/// The same as [`jacfwd`], in reverse mode: best where the result has few elements.
#[track_caller]
pub fn jacrev<'f, A, F>(f: F) -> A::Boxed<'f, Jacobian<F::Output, A>>
where
    A: Parameters,
    F: Function<A> + 'f,
    arg::First: Wrt<A>,
{
    jacrev_wrt(f, arg::First)
}

/// [`jacrev`] with respect to another argument, such as [`arg::Second`], or to [`arg::All`].
#[track_caller]
pub fn jacrev_wrt<'f, A, F, W>(f: F, _: W) -> A::Boxed<'f, JacobianWrt<F::Output, W, A>>
where
    A: Parameters,
    F: Function<A> + 'f,
    W: Wrt<A>,
{
    lifted(move |outside, args| {
        let (f, x) = partial::<W, A, F>(&f, outside, args);
        apply::jacrev(f, x)
    })
}

/// The function that gives both `f`'s result and its [`jacrev`].
#[track_caller]
pub fn value_and_jacrev<'f, A, F>(f: F) -> A::Boxed<'f, ValueAndJacobian<F::Output, A>>
where
    A: Parameters,
    F: Function<A> + 'f,
    arg::First: Wrt<A>,
{
    lifted(move |outside, args| {
        let (f, x) = partial::<arg::First, A, F>(&f, outside, args);
        apply::value_and_jacrev(f, x)
    })
}

/// The second derivatives of `f` with respect to its first argument: [`jacfwd`] of [`jacrev`].
#[track_caller]
pub fn hessian<'f, A, F>(f: F) -> A::Boxed<'f, Jacobian<Jacobian<F::Output, A>, A>>
where
    A: Parameters,
    F: Function<A> + 'f,
    arg::First: Wrt<A>,
    Jacobian<F::Output, A>: Tree,
{
    hessian_wrt(f, arg::First)
}

/// [`hessian`] with respect to another argument, such as [`arg::Second`], or to [`arg::All`].
#[track_caller]
pub fn hessian_wrt<'f, A, F, W>(f: F, _: W) -> A::Boxed<'f, HessianWrt<F::Output, W, A>>
where
    A: Parameters,
    F: Function<A> + 'f,
    W: Wrt<A>,
    JacobianWrt<F::Output, W, A>: Tree,
{
    lifted(move |outside, args| {
        let (f, x) = partial::<W, A, F>(&f, outside, args);
        apply::hessian(f, x)
    })
}

/// The entries of the Jacobian of `f` with respect to its first argument that can differ from zero.
///
/// Rows are the elements of the result and columns those of the argument, in row-major order and leaf after leaf.
/// Both must be real. The pattern follows from the program and its constants, never from an argument's values.
#[track_caller]
pub fn sparse_jacobian<'f, A, F>(f: F) -> A::Boxed<'f, Sparse>
where
    A: Parameters,
    F: Function<A> + 'f,
    arg::First: Wrt<A>,
{
    lifted(move |outside, args| {
        unknown(args, |args| {
            let (f, x) = partial::<arg::First, A, F>(&f, outside, args);
            apply::sparse_jacobian(f, x)
        })
    })
}

/// As [`sparse_jacobian`], for the lower triangle of the Hessian of a real scalar function.
#[track_caller]
pub fn sparse_hessian<'f, A, F>(f: F) -> A::Boxed<'f, Sparse>
where
    A: Parameters,
    F: Function<A, Output = Tensor> + 'f,
    arg::First: Wrt<A>,
{
    lifted(move |outside, args| {
        unknown(args, |args| {
            let (f, x) = partial::<arg::First, A, F>(&f, outside, args);
            apply::sparse_hessian(f, x)
        })
    })
}

/// `f(args)`, where `f` cannot see that an argument is a constant: a multiplier of 0 must not change a pattern.
fn unknown<A: Parameters, R: Tree>(mut args: A, f: impl FnOnce(A) -> R) -> R
where
    arg::First: Wrt<A>,
{
    let first = <arg::First as Wrt<A>>::chosen(&mut args).leaves().len();
    if args.leaves().len() == first { f(args) } else { apply::checkpoint(f, args) }
}

/// `f` mapped over the first axis of every argument, with the results stacked along a first axis.
///
/// What is not to be mapped is captured by the closure.
#[track_caller]
pub fn vmap<'f, A: Parameters, F: Function<A> + 'f>(f: F) -> A::Boxed<'f, F::Output> {
    vmap_axis(f, 0)
}

/// [`vmap`] over another axis of the arguments. The results are still stacked along their first.
#[track_caller]
pub fn vmap_axis<'f, A: Parameters, F: Function<A> + 'f>(f: F, axis: impl Int) -> A::Boxed<'f, F::Output> {
    let axis = axis.widen();
    lifted(move |outside, args| apply::vmap(|args| outside.run(|| f.invoke(args)), args, axis))
}

/// `f`, whose inner values reverse mode computes again in place of keeping them.
#[doc(alias = "remat")]
#[track_caller]
pub fn checkpoint<'f, A: Parameters, F: Function<A> + 'f>(f: F) -> A::Boxed<'f, F::Output> {
    lifted(move |outside, args| apply::checkpoint(|args| outside.run(|| f.invoke(args)), args))
}

/// `f`, whose tangent is `rule(x, dx)` in both modes. For several arguments, `x` and `dx` are tuples.
///
/// The rule must be linear in `dx`, and `f` must not capture a tensor that is being differentiated.
#[track_caller]
pub fn custom_jvp<'f, A: Parameters, F: Function<A> + 'f>(
    f: F,
    rule: impl Fn(A::Packed, A::Packed) -> F::Output + Send + Sync + 'f,
) -> A::Boxed<'f, F::Output> {
    lifted(move |outside, args: A| {
        let value = |x| outside.run(|| f.invoke(A::unpack(x)));
        apply::custom_jvp(value, |x, dx| outside.run(|| rule(x, dx)), args.pack())
    })
}

/// `f`, with a pullback of its own. For several arguments, `x` and its cotangent are tuples.
///
/// `forward(x)` gives the result and whatever is to be saved. `backward(saved, cotangent)` gives the cotangent of
/// `x`, and must be linear in its second argument.
#[track_caller]
pub fn custom_vjp<'f, A: Parameters, F: Function<A> + 'f, S: Tree>(
    f: F,
    forward: impl Fn(A::Packed) -> (F::Output, S) + Send + Sync + 'f,
    backward: impl Fn(S, F::Output) -> A::Packed + Send + Sync + 'f,
) -> A::Boxed<'f, F::Output> {
    lifted(move |outside, args: A| {
        apply::custom_vjp(
            |x| outside.run(|| f.invoke(A::unpack(x))),
            |x| outside.run(|| forward(x)),
            |saved, cotangent| outside.run(|| backward(saved, cotangent)),
            args.pack(),
        )
    })
}
