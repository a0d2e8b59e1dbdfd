//! Forward mode through a branch or loop: the same one, with tangents beside its values.

use super::Result;
use super::forward::{Dual, Mode, active, forward, values};
use super::masked::Masked;
use crate::graph::{Body, Builder, Cond, Id, Influence, Loop};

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

    /// Takes the results that [`Exit::push`] gave rise to.
    fn pop(self, results: &mut impl Iterator<Item = Id>) -> Option<Masked> {
        let value = if self == Exit::Absent { None } else { results.next() }?;
        Some(Masked::clean(value, if self == Exit::WithMask { results.next() } else { None }))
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
    Ok(results
        .into_iter()
        .zip(exits)
        .map(|(value, exit)| Dual { value, tangent: exit.pop(&mut tangents) })
        .collect())
}

pub(super) fn looped(b: &mut Builder, looped: &Loop, args: &[Dual]) -> Result<Vec<Dual>> {
    let (types, carries) = (looped.body.inputs(), looped.carries);
    let (reached, _) = looped.reached(&active(args), Influence::Derivative);
    let moving: Vec<usize> = (0..carries).filter(|&k| reached[1 + k]).collect();

    let mut body = Body::new(b);
    let mut inputs: Vec<Dual> =
        types[..=carries].iter().map(|ty| Dual::constant(body.parameter(ty))).collect();
    moving.iter().for_each(|&k| inputs[1 + k].tangent = Some(Masked::plain(body.parameter(&types[1 + k]))));
    inputs.extend(args[1 + carries..].iter().map(|arg| imported(&mut body, b, arg)));
    let duals = forward(&mut body, Mode::Direct, &looped.body, &inputs)?;
    let (next, rows) = duals.split_at(carries);

    let (mut outputs, mut init) = (values(next), values(&args[1..=carries]));
    for &k in &moving {
        Exit::Plain.push(&mut body, &next[k], &mut outputs);
        Exit::Plain.push(b, &args[1 + k], &mut init);
    }
    for row in rows {
        outputs.push(row.value);
        Exit::of(row).push(&mut body, row, &mut outputs);
    }
    let body = body.close(&outputs);
    let mut results = b.looped(args[0].value, &init, body, looped.capacity, looped.guarded).into_iter();

    let mut finals: Vec<Dual> = results.by_ref().take(carries).map(Dual::constant).collect();
    moving.iter().for_each(|&k| finals[k].tangent = Exit::Plain.pop(&mut results));
    for exit in rows.iter().map(Exit::of).chain([Exit::Absent]) {
        let value = results.next().expect("a result for each stack, and the number of steps");
        finals.push(Dual { value, tangent: exit.pop(&mut results) });
    }
    Ok(finals)
}
