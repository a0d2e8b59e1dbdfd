//! Forward mode through a branch or loop: the same one, with tangents beside its values.

use super::Result;
use super::choice::{any_chosen, can_carry_mask};
use super::forward::{Dual, Mode, active, forward, values};
use super::masked::Masked;
use crate::graph::{Body, Builder, Cond, Elem, Id, Influence, Loop, Type};

fn imported(body: &mut Body, outer: &Builder, dual: &Dual) -> Dual {
    Dual { value: body.import(outer, dual.value), tangent: dual.tangent.map(|t| t.imported(body, outer)) }
}

/// How a tangent leaves a body.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Absent,
    Plain,
    WithMask,
}

impl Exit {
    fn of(dual: &Dual) -> Exit {
        dual.tangent.map_or(Exit::Absent, |t| if t.mask.is_some() { Exit::WithMask } else { Exit::Plain })
    }

    /// Adds the outputs that stand for the tangent of `dual`.
    fn push(self, b: &mut Builder, dual: &Dual, outputs: &mut Vec<Id>) {
        let ty = b.ty(dual.value).clone();
        if self != Exit::Absent {
            outputs.push(Masked::or_zero(b, dual.tangent, &ty));
        }
        if self == Exit::WithMask {
            outputs.push(Masked::support(b, dual.tangent, &ty.shape));
        }
    }

    /// Takes the results that [`Exit::push`] gave rise to. The mask is `chosen` if a branch made it.
    fn pop(self, b: &mut Builder, results: &mut impl Iterator<Item = Id>, chosen: bool) -> Option<Masked> {
        let value = if self == Exit::Absent { None } else { results.next() }?;
        let mask = if self == Exit::WithMask { results.next() } else { None };
        Some(if chosen { Masked::carried(b, value, mask) } else { Masked::clean(value, mask) })
    }
}

pub(super) fn cond(b: &mut Builder, cond: &Cond, args: &[Dual]) -> Result<Vec<Dual>> {
    let [then, otherwise] = [&cond.then, &cond.otherwise].map(|side| {
        let mut body = Body::new(b);
        let inputs: Vec<Dual> = args[1..].iter().map(|arg| imported(&mut body, b, arg)).collect();
        forward(&mut body, Mode::Direct, side, &inputs).map(|outputs| (body, outputs))
    });
    let (then, otherwise) = (then?, otherwise?);
    let exit =
        |(ours, theirs)| if Exit::of(ours) == Exit::of(theirs) { Exit::of(ours) } else { Exit::WithMask };
    let exits: Vec<Exit> = then.1.iter().zip(&otherwise.1).map(exit).collect();
    let [then, otherwise] = [then, otherwise].map(|(mut body, duals)| {
        let mut outputs = values(&duals);
        exits.iter().zip(&duals).for_each(|(exit, dual)| exit.push(&mut body, dual, &mut outputs));
        body.close(&outputs)
    });
    let mut results = b.cond(args[0].value, &[], then, otherwise);
    let mut tangents = results.split_off(exits.len()).into_iter();
    let dual = |(value, exit): (Id, Exit)| Dual { value, tangent: exit.pop(b, &mut tangents, true) };
    Ok(results.into_iter().zip(exits).map(dual).collect())
}

pub(super) fn looped(b: &mut Builder, looped: &Loop, args: &[Dual]) -> Result<Vec<Dual>> {
    let lasting = args[1..=looped.carries].iter().any(|arg| is_chosen(b, arg));
    stepped(b, looped, args, lasting)
}

fn is_chosen(b: &Builder, dual: &Dual) -> bool {
    dual.tangent.is_some_and(|t| t.chosen(b).is_some())
}

/// The loop with its tangents, whose masks go from step to step if they are `lasting`.
fn stepped(b: &mut Builder, looped: &Loop, args: &[Dual], lasting: bool) -> Result<Vec<Dual>> {
    let (types, carries) = (looped.body.inputs(), looped.carries);
    let (reached, _) = looped.reached(&active(args), Influence::Derivative);
    let moving: Vec<usize> = (0..carries).filter(|&k| reached[1 + k]).collect();

    let mut body = Body::new(b);
    let mut inputs: Vec<Dual> =
        types[..=carries].iter().map(|ty| Dual::constant(body.parameter(ty))).collect();
    let can_last = |k: usize| can_carry_mask(&looped.body, &types[1 + k]);
    let exit = |k: usize| if lasting && can_last(k) { Exit::WithMask } else { Exit::Plain };
    for &k in &moving {
        let value = body.parameter(&types[1 + k]);
        let mask =
            (exit(k) == Exit::WithMask).then(|| body.parameter(&Type::new(Elem::Bool, &types[1 + k].shape)));
        inputs[1 + k].tangent = Some(Masked::carried(&mut body, value, mask));
    }
    inputs.extend(args[1 + carries..].iter().map(|arg| imported(&mut body, b, arg)));
    let duals = forward(&mut body, Mode::Direct, &looped.body, &inputs)?;
    let (next, rows) = duals.split_at(carries);
    if !lasting && moving.iter().any(|&k| is_chosen(&body, &next[k]) && can_last(k)) {
        return stepped(b, looped, args, true);
    }

    let (mut outputs, mut init) = (values(next), values(&args[1..=carries]));
    for &k in &moving {
        exit(k).push(&mut body, &next[k], &mut outputs);
        exit(k).push(b, &args[1 + k], &mut init);
    }
    for row in rows {
        outputs.push(row.value);
        Exit::of(row).push(&mut body, row, &mut outputs);
    }
    let chosen: Vec<bool> = rows.iter().map(|row| is_chosen(&body, row)).collect();
    let body = body.close(&outputs);
    let mut results = b.looped(args[0].value, &init, body, looped.capacity, looped.guarded).into_iter();

    let mut finals: Vec<Dual> = results.by_ref().take(carries).map(Dual::constant).collect();
    moving.iter().for_each(|&k| finals[k].tangent = exit(k).pop(b, &mut results, true));
    let stacks = rows.iter().zip(chosen).map(|(row, chosen)| (Exit::of(row), chosen));
    for (exit, chosen) in stacks.chain([(Exit::Absent, false)]) {
        let value = results.next().expect("a result for each stack, and the number of steps");
        finals.push(Dual { value, tangent: exit.pop(b, &mut results, chosen) });
    }
    // Where a branch left out all that went in, nothing comes out.
    if let Some(present) = any_chosen(b, args.iter().filter_map(|arg| arg.tangent)) {
        for tangent in finals.iter_mut().filter_map(|dual| dual.tangent.as_mut()) {
            let present = b.broadcast(present, &b.ty(tangent.value).shape.clone());
            *tangent = tangent.only(b, present);
        }
    }
    Ok(finals)
}
