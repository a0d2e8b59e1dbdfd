//! Derivatives that the user wrote.

use std::sync::Arc;

use super::forward::{Dual, Mode, active, forward, values};
use super::linearity::is_linear;
use super::masked::Masked;
use super::{DerivativeError, Obstacle, Result, linearize};
use crate::graph::{Builder, Call, Graph, Id, Influence, Op, Rule};

fn refuse_unless(b: &Builder, fine: bool, kind: Obstacle) -> Result<()> {
    if fine { Ok(()) } else { Err(DerivativeError { kind, site: b.site }) }
}

/// A rule covers the first of the `args` only, so the function must have no derivative in the rest.
fn check_captures(b: &Builder, body: &Graph, covered: usize, args: &[Dual]) -> Result<()> {
    let mut captured = active(args);
    captured[..covered].fill(false);
    refuse_unless(
        b,
        !body.reached(&captured, Influence::Derivative).contains(&true),
        Obstacle::CapturedTensor,
    )
}

/// A linear rule is its own derivative with respect to its tangents, at any point. Taking that derivative
/// lets absent tangents and masks through it, and stages it for reverse mode like any other graph.
pub(super) fn jvp(
    b: &mut Builder,
    mode: Mode,
    call: &Arc<Call>,
    covered: usize,
    rule: &Graph,
    args: &[Dual],
) -> Result<Vec<Dual>> {
    check_captures(b, &call.body, covered, args)?;
    refuse_unless(b, is_linear(rule, args.len() + call.body.outputs().len()), Obstacle::NotLinear)?;
    let results = b.several(Op::Call(call.clone()), &values(args));
    let mut inputs: Vec<Dual> = values(args).iter().chain(&results).copied().map(Dual::constant).collect();
    inputs.extend(args[..covered].iter().map(|&arg| Dual { value: b.zero(b.ty(arg.value).clone()), ..arg }));
    let tangents = forward(b, mode, rule, &inputs)?;
    Ok(results.into_iter().zip(tangents).map(|(value, dual)| Dual { value, ..dual }).collect())
}

pub(super) fn vjp(
    b: &mut Builder,
    mode: Mode,
    body: &Graph,
    covered: usize,
    [forward, backward]: [&Graph; 2],
    args: &[Dual],
) -> Result<Vec<Dual>> {
    check_captures(b, body, covered, args)?;
    let mut known = values(args);
    let mut results = b.inline(forward, &known);
    known.extend(results.split_off(body.outputs().len()));
    b.site = b.site.derivative();
    let tangents = match mode {
        Mode::Direct => transposed(b, backward, known, &args[..covered])?,
        Mode::Staged => deferred(b, body, backward, &known, &args[..covered]),
    };
    Ok(results.into_iter().zip(tangents).map(|(value, tangent)| Dual { value, tangent }).collect())
}

/// What `backward` gives for the `known` operands and saved values, and these cotangents. Masks pass through it
/// if it is linear, as they do through a rule for forward mode.
pub(super) fn pulled(
    b: &mut Builder,
    backward: &Graph,
    mut known: Vec<Id>,
    cotangents: &[Option<Masked>],
) -> Result<Vec<Option<Masked>>> {
    let cotangents = cotangents.iter().zip(&backward.inputs()[known.len()..]);
    if cotangents.clone().any(|(ct, _)| ct.is_some_and(|ct| ct.mask.is_some()))
        && is_linear(backward, known.len())
    {
        let mut inputs: Vec<Dual> = known.into_iter().map(Dual::constant).collect();
        inputs.extend(cotangents.map(|(&tangent, ty)| Dual { value: b.zero(ty.clone()), tangent }));
        return Ok(forward(b, Mode::Direct, backward, &inputs)?
            .into_iter()
            .map(|dual| dual.tangent)
            .collect());
    }
    known.extend(cotangents.map(|(&ct, ty)| Masked::or_zero(b, ct, ty)));
    Ok(b.inline(backward, &known).into_iter().map(|value| Some(Masked::plain(value))).collect())
}

/// Forward mode is the transpose of `backward`, which must then be linear.
fn transposed(
    b: &mut Builder,
    backward: &Graph,
    mut inputs: Vec<Id>,
    args: &[Dual],
) -> Result<Vec<Option<Masked>>> {
    let known = inputs.len();
    refuse_unless(b, is_linear(backward, known), Obstacle::NotLinear)?;
    inputs.extend(backward.inputs()[known..].iter().map(|ty| b.zero(ty.clone())));
    let active: Vec<bool> = (0..inputs.len()).map(|k| k >= known).collect();
    let (_, pullback, saved) = linearize(b, backward, &inputs, &active)?;
    pullback.sweep(b, &saved, &args.iter().map(|arg| arg.tangent).collect::<Vec<_>>())
}

/// A call on `(tangent.., known..)` that never runs: it stands for the linear map whose transpose is
/// `backward`. Nothing looks inside the rule, so reverse mode can take one that clips or rounds.
fn deferred(
    b: &mut Builder,
    body: &Graph,
    backward: &Graph,
    known: &[Id],
    args: &[Dual],
) -> Vec<Option<Masked>> {
    let mut operands: Vec<Id> =
        args.iter().map(|arg| Masked::or_zero(b, arg.tangent, &b.ty(arg.value).clone())).collect();
    operands.extend(known);
    let mut stand_in = b.nested();
    stand_in.inputs_like(b, &operands);
    let outputs: Vec<Id> = body.output_types().map(|ty| stand_in.zero(ty.clone())).collect();
    let rule = Rule::Vjp { args: args.len(), forward: Graph::default(), backward: backward.clone() };
    let results = b.several(Op::Call(Arc::new(Call { body: stand_in.finish(&outputs), rule })), &operands);
    results.into_iter().map(|result| Masked::given(b, Some(result))).collect()
}
