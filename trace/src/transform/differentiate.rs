//! Forward and reverse mode. A function is traced on fresh inputs, so its argument is never confused with an
//! equal value that it captures.

use gradlift_runtime::Result;

use super::{check_alike, promoted, types_of};
use crate::derivative::{self, Pullback};
use crate::graph::Id;
use crate::record::{
    Pin, TensorType, Trace, body, inputs_like, pinned, pinned_at, refuse, reported, results,
};
use crate::tensor::Tensor;
use crate::tree::{Tree, copied};

/// The result of a function that has a gradient: a real scalar, alone or paired with auxiliary results.
#[diagnostic::on_unimplemented(
    message = "cannot take the gradient of a function that returns `{Self}`",
    note = "return a scalar `Tensor`, or `(loss, auxiliary)`; for other results use `vjp` or `jacrev`"
)]
pub trait Loss: Tree + Sealed {
    /// What `grad` returns for a gradient `G`: `G` alone, or `(G, auxiliary)`.
    type Gradient<G>;

    /// The gradient with any auxiliary results.
    #[doc(hidden)]
    fn beside<G>(self, gradient: G) -> Self::Gradient<G>;
}

/// Seals [`Loss`], whose first leaf is the loss.
pub trait Sealed {}

impl Sealed for Tensor {}
impl Loss for Tensor {
    type Gradient<G> = G;

    fn beside<G>(self, gradient: G) -> G {
        gradient
    }
}

impl<A: Tree> Sealed for (Tensor, A) {}
impl<A: Tree> Loss for (Tensor, A) {
    type Gradient<G> = (G, A);

    fn beside<G>(self, gradient: G) -> (G, A) {
        (gradient, self.1)
    }
}

/// Whether a node can have a derivative.
fn is_float(trace: &mut Trace, node: Id) -> bool {
    trace.builder().elem(node).is_float()
}

/// `f(x)`, and its derivative along `v`, which has the types and shapes of `x`.
#[track_caller]
pub fn jvp<X: Tree, Y: Tree>(f: impl FnOnce(X) -> Y, x: X, v: X) -> (Y, Y) {
    pinned(|outside| {
        let v = promoted(&v, &x);
        let (args, tangents) = (x.leaves(), v.leaves());
        reported(types_of(&args).and_then(|types| {
            check_alike(("the argument", &x, &types), ("its tangent", &v, &types_of(&tangents)?))
        }));
        let (y, traced) = body(|| {
            let x = inputs_like(&x);
            outside.run(|| f(x))
        });
        results(&(copied(&y), y), |trace| {
            let closure = traced?.closure;
            let args = [trace.nodes(&args)?, closure.captured].concat();
            let tangents = trace.nodes(&tangents)?.into_iter();
            let mut tangents: Vec<_> = tangents.map(|node| is_float(trace, node).then_some(node)).collect();
            tangents.resize(args.len(), None);
            match derivative::jvp(trace.builder(), &closure.graph, &args, &tangents) {
                Ok((values, tangents)) => Ok([values, tangents].concat()),
                Err(error) => Err(trace.explain(error)),
            }
        })
    })
}

/// A function that has been linearised at a point.
pub(super) struct Reverse<X> {
    point: X,
    /// The pullback and the tensors that it reads, unless the trace has failed.
    sweep: Option<(Pullback, Vec<Tensor>)>,
}

impl<X: Tree> Reverse<X> {
    /// `f(x)`, where `f` runs under `pin`, and its linearisation.
    pub fn new<Y: Tree>(pin: Pin, f: impl FnOnce(X) -> Y, x: X) -> (Y, Reverse<X>) {
        let (y, traced) = body(|| {
            let x = inputs_like(&x);
            pin.run(|| f(x))
        });
        let (args, mut sweep) = (x.leaves(), None);
        let y = results(&y, |trace| {
            let (closure, mut args) = (traced?.closure, trace.nodes(&args)?);
            let mut active: Vec<bool> = args.iter().map(|&node| is_float(trace, node)).collect();
            args.extend(closure.captured);
            active.resize(args.len(), false);
            let linearised = derivative::linearize(trace.builder(), &closure.graph, &args, &active);
            let (values, pullback, saved) = linearised.map_err(|error| trace.explain(error))?;
            sweep = Some((pullback, saved.into_iter().map(|node| trace.tensor(node.into())).collect()));
            Ok(values)
        });
        (y, Reverse { point: x, sweep })
    }

    /// The cotangent of the argument, given one or none for each part of each result.
    pub fn pull(&self, cotangents: &[Option<Tensor>]) -> X {
        let point = self.point.leaves();
        results(&self.point, |trace| {
            let Some((pullback, saved)) = &self.sweep else {
                refuse!(Handle, "this pullback was made outside any trace, or by one that failed");
            };
            let types = point.iter().map(|&leaf| trace.type_of(leaf)).collect::<Result<Vec<_>>>()?;
            let saved = trace.nodes(saved)?;
            let mut seeds = Vec::with_capacity(cotangents.len());
            for cotangent in cotangents {
                let node = cotangent.map(|tensor| trace.value(tensor)).transpose()?.map(|value| value.re);
                seeds.push(node.filter(|&node| is_float(trace, node)));
            }
            let pulled = pullback.apply(trace.builder(), &saved, &seeds);
            let mut pulled = pulled.map_err(|error| trace.explain(error))?.into_iter();
            let mut nodes = Vec::new();
            for ty in types {
                if ty.is_inexact() {
                    nodes.extend(pulled.by_ref().take(1 + usize::from(ty.dtype.is_complex())));
                } else {
                    nodes.push(trace.builder().fill(ty.part(), 0.0));
                }
            }
            Ok(nodes)
        })
    }
}

/// The real part of each tensor, each followed by its imaginary part if it is complex.
pub(super) fn real_parts(tensors: &[Tensor]) -> Vec<Tensor> {
    let parts = |&tensor: &Tensor| [Some(tensor.real()), tensor.is_complex().then(|| tensor.imag())];
    tensors.iter().flat_map(parts).flatten().collect()
}

/// `f(x)`, and its pullback: the function from a cotangent of the result to the cotangent of `x`.
///
/// The pullback can be called many times, and does not compute `f` again. It multiplies by the Hermitian
/// transpose of the Jacobian. Leaves of `x` that are not floats get zeros.
#[track_caller]
pub fn vjp<X: Tree, Y: Tree, F: FnOnce(X) -> Y>(f: F, x: X) -> (Y, impl Fn(Y) -> X + use<X, Y, F>) {
    let place = std::panic::Location::caller();
    let (y, reverse) = pinned(|outside| Reverse::new(outside, f, x));
    let result = copied(&y);
    let pullback = move |cotangent: Y| {
        pinned_at(place, |_| {
            let cotangent = promoted(&cotangent, &result);
            let seeds = cotangent.leaves();
            reported(types_of(&result.leaves()).and_then(|types| {
                check_alike(
                    ("the result", &result, &types),
                    ("its cotangent", &cotangent, &types_of(&seeds)?),
                )
            }));
            reverse.pull(&real_parts(&seeds).into_iter().map(Some).collect::<Vec<_>>())
        })
    };
    (y, pullback)
}

/// The types of tensors that are all floats or complex.
pub(super) fn differentiable(role: &str, tensors: &[Tensor]) -> Result<Vec<TensorType>> {
    let types = types_of(tensors)?;
    if let Some(ty) = types.iter().find(|ty| !ty.is_inexact()) {
        refuse!(Type, "cannot differentiate {role} {ty}: cast it to f64 or f32");
    }
    Ok(types)
}

pub(super) fn check_loss(loss: Tensor) -> Result<()> {
    let ty = loss.ty()?;
    if !ty.dtype.is_float() {
        refuse!(
            Type,
            "a gradient needs a real scalar result, not {ty}: take its real part or abs, or cast it"
        );
    }
    if ty.rank() > 0 {
        refuse!(Shape, "a gradient needs a real scalar result, not {ty}: sum it, or take a Jacobian");
    }
    Ok(())
}

/// `f(x)` and the gradient at `x` of the real scalar that `f` returns, alone or as the first of a pair.
#[track_caller]
pub fn value_and_grad<X: Tree, Y: Loss>(f: impl FnOnce(X) -> Y, x: X) -> (Y, X) {
    pinned(|outside| {
        reported(differentiable("with respect to", &x.leaves()));
        let (y, reverse) = Reverse::new(outside, f, x);
        let outputs = real_parts(&y.leaves());
        reported(check_loss(y.leaves()[0]));
        let mut cotangents = vec![None; outputs.len()];
        cotangents[0] = Some(outputs[0].ones_like());
        let gradient = reverse.pull(&cotangents);
        (y, gradient)
    })
}

/// The Hessian of a real scalar function at `x` times `v`, at the cost of a few gradients.
#[track_caller]
pub fn hvp<X: Tree>(f: impl FnOnce(X) -> Tensor, x: X, v: X) -> X {
    pinned(|outside| jvp(|x| value_and_grad(|x| outside.run(|| f(x)), x).1, x, v).1)
}
