//! Forward mode through a branch or loop: the same one, with tangents beside its values.

use super::Result;
use super::forward::{Dual, Mode, active, forward, values};
use super::masked::Masked;
use super::passage::{Detail, Lasting, Passage};
use crate::graph::{Body, Builder, Cond, Id, Influence, Loop, LoopBody};

fn imported(body: &mut Body, outer: &Builder, dual: &Dual) -> Dual {
    Dual { value: body.import(outer, dual.value), tangent: dual.tangent.map(|t| t.imported(body, outer)) }
}

pub(super) fn cond(b: &mut Builder, cond: &Cond, args: &[Dual]) -> Result<Vec<Dual>> {
    let [then, otherwise] = [&cond.then, &cond.otherwise].map(|side| {
        let mut body = Body::new(b);
        let inputs: Vec<Dual> = args[1..].iter().map(|arg| imported(&mut body, b, arg)).collect();
        forward(&mut body, Mode::Direct, side, &inputs).map(|outputs| (body, outputs))
    });
    let mut sides = [then?, otherwise?];
    let detail = |k: usize| {
        let present = sides.iter().any(|(_, duals)| duals[k].tangent.is_some());
        sides.iter_mut().map(|(body, duals)| Detail::of(body, duals[k].tangent)).max().filter(|_| present)
    };
    let details: Vec<Option<Detail>> = (0..cond.then.outputs().len()).map(detail).collect();
    let [then, otherwise] = sides.map(|(mut body, duals)| {
        let mut outputs = values(&duals);
        for (dual, detail) in duals.iter().zip(&details) {
            let Some(detail) = *detail else { continue };
            let ty = body.ty(dual.value).clone();
            outputs.extend(Passage::pack(&mut body, dual.tangent, &ty, detail).nodes());
        }
        body.close(&outputs)
    });
    let mut results = b.cond(args[0].value, &[], then, otherwise);
    let mut rest = results.split_off(details.len()).into_iter();
    let mut tangent = |detail: Detail| {
        let value = rest.next()?;
        let mask = if detail == Detail::Nothing { None } else { rest.next() };
        Some(Passage { value, mask }.unpack(b, true))
    };
    let dual = |(value, detail): (Id, Option<Detail>)| Dual { value, tangent: detail.and_then(&mut tangent) };
    Ok(results.into_iter().zip(details).map(dual).collect())
}

pub(super) fn looped(b: &mut Builder, looped: &Loop, args: &[Dual]) -> Result<Vec<Dual>> {
    let (reached, _) = looped.reached(&active(args), Influence::Derivative);
    let moving: Vec<usize> = (1..=looped.carries).filter(|&k| reached[k]).collect();
    let firsts: Vec<Option<Masked>> = moving.iter().map(|&k| args[k].tangent).collect();
    let others = args[1 + looped.carries..].iter().filter_map(|arg| arg.tangent);
    let lasting = Lasting::guess(b, &looped.body, &firsts, others);
    stepped(b, looped, args, &moving, lasting)
}

/// The loop with the tangents of the operands that are `moving` as carries too.
fn stepped(
    b: &mut Builder,
    looped: &Loop,
    args: &[Dual],
    moving: &[usize],
    lasting: Lasting,
) -> Result<Vec<Dual>> {
    let (types, carries) = (looped.body.inputs(), looped.carries);
    let mut body = LoopBody::new(b);
    let mut inputs = vec![Dual::constant(body.step)];
    inputs.extend(args[1..=carries].iter().map(|arg| Dual::constant(body.carry(b, arg.value))));
    let mut carried = Vec::new();
    for &k in moving {
        let first = Passage::pack(b, args[k].tangent, &types[k], lasting.detail(&looped.body, &types[k]));
        let inside = first.map(|first| body.carry(b, first));
        inputs[k].tangent = Some(inside.unpack(&mut body, lasting.is_chosen()));
        carried.push(inside);
    }
    inputs.extend(args[1 + carries..].iter().map(|arg| imported(&mut body, b, arg)));
    let duals = forward(&mut body, Mode::Direct, &looped.body, &inputs)?;

    inputs[1..=carries].iter().zip(&duals).for_each(|(carry, next)| body.set_next(carry.value, next.value));
    let nexts: Vec<Option<Masked>> = moving.iter().map(|&k| duals[k - 1].tangent).collect();
    carried.iter().zip(&nexts).for_each(|(carry, &next)| carry.set_next(&mut body, next));
    let mut rows = Vec::new();
    for row in &duals[carries..] {
        body.stack(row.value);
        rows.push((row.value, row.tangent.map(|t| (Passage::stacked(&mut body, t), t.chosen))));
    }
    let outputs = body.outputs();
    let needed = lasting.revised(&mut body, &looped.body, &nexts, &outputs);
    if needed != lasting {
        return stepped(b, looped, args, moving, needed);
    }

    let results = body.finish(b, args[0].value, looped.capacity, looped.guarded);
    let mut finals: Vec<Dual> =
        inputs[1..=carries].iter().map(|carry| Dual::constant(results.last(carry.value))).collect();
    for (&k, carry) in moving.iter().zip(carried) {
        finals[k - 1].tangent = Some(carry.map(|carry| results.last(carry)).unpack(b, lasting.is_chosen()));
    }
    for (value, tangent) in rows {
        let tangent = tangent.map(|(row, chosen)| row.map(|row| results.stack(row)).unpack(b, chosen));
        finals.push(Dual { value: results.stack(value), tangent });
    }
    finals.push(Dual::constant(results.steps));
    Ok(finals)
}
