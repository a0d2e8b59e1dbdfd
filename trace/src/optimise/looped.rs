//! Rebuilds a loop with only the carries, stacks and invariants that are used.

use hashbrown::HashMap;

use super::hoist::hoist;
use super::{needed, rebuild};
use crate::graph::{Body, Builder, Elem, Id, Influence, Loop, Scalar, Type};

pub(super) fn rebuild_loop(
    b: &mut Builder,
    looped: &Loop,
    args: &[Option<Id>],
    wanted: &[bool],
) -> Vec<Option<Id>> {
    let (site, trips, carries) = (b.site, needed(args[0]), looped.carries);
    let (outputs_wanted, _) = looped.demand(wanted, Influence::Value);
    let is_guard = |k: usize| looped.guarded && k == 0;
    let moving: Vec<usize> =
        (0..carries).filter(|&k| outputs_wanted[k] && (is_guard(k) || !looped.passes_through(k))).collect();

    let mut body = Body::new(b);
    let mut inputs = vec![None; args.len()];
    inputs[0] = Some(body.parameter(&Type::scalar(Elem::I64)));
    for &k in &moving {
        inputs[1 + k] = Some(body.parameter(&looped.body.inputs()[1 + k]));
    }
    for (input, arg) in inputs.iter_mut().zip(args).filter(|(input, _)| input.is_none()) {
        *input = arg.map(|id| body.import(b, id));
    }
    let outputs = rebuild(&mut body, &looped.body, &inputs, &outputs_wanted);

    // Equal rows share a stack.
    let mut kept: Vec<Id> = moving.iter().map(|&k| needed(outputs[k])).collect();
    let mut stack_of: HashMap<Id, usize> = HashMap::new();
    for &row in outputs[carries..].iter().flatten() {
        stack_of.entry(row).or_insert_with(|| {
            kept.push(row);
            kept.len() - 1
        });
    }

    let body = body.close(&kept);
    let results = if !looped.guarded && b.uniform(trips) == Some(Scalar::I64(0)) {
        let rows = body.graph.output_types().skip(moving.len());
        let stacks: Vec<Id> = rows.map(|row| b.fill(row.stacked(looped.capacity), 0.0)).collect();
        moving.iter().map(|&k| needed(args[1 + k])).chain(stacks).chain([trips]).collect()
    } else {
        let runs = !looped.guarded && b.uniform(trips).is_some();
        let body = hoist(b, &body.graph, &body.captured, runs);
        let init: Vec<Id> = moving.iter().map(|&k| needed(args[1 + k])).collect();
        b.site = site;
        b.looped(trips, &init, body, looped.capacity, looped.guarded)
    };

    let mut finals = args[1..=carries].to_vec();
    moving.iter().zip(&results).for_each(|(&k, &result)| finals[k] = Some(result));
    finals.extend(outputs[carries..].iter().map(|row| row.map(|row| results[stack_of[&row]])));
    finals.push(Some(if looped.guarded { results[kept.len()] } else { trips }));
    finals
}
