//! The first half of reverse mode: forward mode in which no loop, branch or call computes both values and
//! tangents. Each becomes two. The first gives the values and whatever must be saved; the second is linear in
//! the tangents, and can be transposed.

use std::sync::Arc;

use super::forward::{Dual, Mode, active, forward, values};
use super::masked::Masked;
use super::{Result, forward_control, saved};
use crate::graph::{Args, Body, Builder, Call, Cond, Graph, Id, Influence, Loop, Op, Type};

/// A function and its linear approximation, as one graph.
#[derive(Debug)]
pub(super) struct Staged {
    /// From `(arg.., tangent of each active arg..)` to `(output.., tangent that is present..)`.
    pub graph: Graph,
    /// The number of the function's own inputs.
    pub args: usize,
    /// For each node, whether it depends on a tangent.
    pub linear: Vec<bool>,
    /// The tangent of each output.
    pub tangents: Vec<Option<Id>>,
}

/// For each node, whether it depends on an input whose number is `marked`.
pub(super) fn dependents(graph: &Graph, marked: impl Fn(usize) -> bool) -> Vec<bool> {
    let mut marks: Vec<bool> = Vec::with_capacity(graph.len());
    for id in graph.ids() {
        marks.push(match graph.node(id).op {
            Op::Input(number) => marked(number as usize),
            _ => graph.node(id).args.iter().any(|arg| marks[arg.index()]),
        });
    }
    marks
}

impl Staged {
    pub fn new(outer: &Builder, f: &Graph, active: &[bool]) -> Result<Staged> {
        let mut b = outer.nested();
        let mut inputs: Vec<Dual> = b.inputs(f.inputs()).into_iter().map(Dual::constant).collect();
        for (k, input) in inputs.iter_mut().enumerate().filter(|(k, _)| active[*k]) {
            let tangent = b.input(f.inputs()[k].clone());
            input.tangent = Masked::given(&b, Some(tangent));
        }
        let duals = forward(&mut b, Mode::Staged, f, &inputs)?;
        let tangents = duals.iter().filter_map(|dual| dual.tangent).map(|t| t.value);
        let graph = b.finish(&values(&duals).into_iter().chain(tangents).collect::<Vec<_>>());

        let linear = dependents(&graph, |number| number >= inputs.len());
        let mut present = graph.outputs()[duals.len()..].iter().copied();
        let tangents = duals
            .iter()
            .map(|dual| dual.tangent.and_then(|_| present.next()).filter(|id| linear[id.index()]));
        Ok(Staged { tangents: tangents.collect(), args: inputs.len(), linear, graph })
    }

    /// The function's own outputs.
    pub fn outputs(&self) -> &[Id] {
        &self.graph.outputs()[..self.tangents.len()]
    }

    pub fn tangent_types(&self) -> &[Type] {
        &self.graph.inputs()[self.args..]
    }

    /// A value for each node that is an input for which `input` gives one.
    fn with_inputs(&self, input: impl Fn(usize) -> Option<Id>) -> Vec<Option<Id>> {
        let value =
            |id| if let Op::Input(number) = self.graph.node(id).op { input(number as usize) } else { None };
        self.graph.ids().map(value).collect()
    }

    pub fn with_args(&self, args: &[Id]) -> Vec<Option<Id>> {
        self.with_inputs(|number| args.get(number).copied())
    }

    /// Adds to `b` the nodes that `roots` need and that have none of the `values` yet.
    pub fn copy(&self, b: &mut Builder, mut values: Vec<Option<Id>>, roots: &[Id]) -> Vec<Id> {
        const GIVEN: &str = "every input that is read was given a value";
        let (graph, site) = (&self.graph, b.site);
        let mut missing = vec![false; graph.len()];
        roots.iter().for_each(|id| missing[id.index()] = true);
        for id in graph.ids().rev() {
            missing[id.index()] &= values[id.index()].is_none();
            if missing[id.index()] {
                graph.node(id).args.iter().for_each(|arg| missing[arg.index()] = true);
            }
        }
        for id in graph.ids().filter(|id| missing[id.index()]) {
            let node = graph.node(id);
            debug_assert!(!matches!(node.op, Op::Input(_)), "{GIVEN}");
            b.site = node.site;
            let args: Args = node.args.iter().map(|arg| values[arg.index()].expect(GIVEN)).collect();
            values[id.index()] = Some(b.add(node.op.clone(), &args, graph.ty(id).clone()));
        }
        b.site = site;
        roots.iter().map(|id| values[id.index()].expect(GIVEN)).collect()
    }

    /// Adds the tangents of the `wanted` outputs to `b`, with zeros for those that are absent.
    fn copy_tangents(&self, b: &mut Builder, values: Vec<Option<Id>>, wanted: &[bool]) -> Vec<Id> {
        let wanted = || (0..wanted.len()).filter(|&k| wanted[k]);
        let roots: Vec<Id> = wanted().filter_map(|k| self.tangents[k]).collect();
        let mut copies = self.copy(b, values, &roots).into_iter();
        let tangent = |k: usize| {
            let copy = self.tangents[k].and_then(|_| copies.next());
            copy.unwrap_or_else(|| b.zero(self.graph.ty(self.outputs()[k]).clone()))
        };
        wanted().map(tangent).collect()
    }

    /// The values of the inputs in a body that captures `args` and their tangents.
    fn captured(&self, body: &mut Body, outer: &Builder, args: &[Dual]) -> Vec<Option<Id>> {
        let tangents = args.iter().filter_map(|arg| arg.tangent).map(|t| t.value);
        let inputs: Vec<Id> =
            values(args).into_iter().chain(tangents).map(|id| body.import(outer, id)).collect();
        self.with_args(&inputs)
    }

    fn present(&self) -> Vec<bool> {
        self.tangents.iter().map(Option::is_some).collect()
    }
}

/// The `results`, of which those that are `present` get the `tangents` in turn.
fn paired(results: &[Id], present: &[bool], tangents: Vec<Id>) -> Vec<Dual> {
    let mut tangents = tangents.into_iter().map(Masked::plain);
    let dual = |(&value, &present)| Dual { value, tangent: if present { tangents.next() } else { None } };
    results.iter().zip(present).map(dual).collect()
}

pub(super) fn cond(b: &mut Builder, cond: &Cond, args: &[Dual]) -> Result<Vec<Dual>> {
    let (condition, args) = (args[0].value, &args[1..]);
    let sides = [Staged::new(b, &cond.then, &active(args))?, Staged::new(b, &cond.otherwise, &active(args))?];
    let present: Vec<bool> =
        sides[0].tangents.iter().zip(&sides[1].tangents).map(|(a, b)| a.or(*b).is_some()).collect();
    let saved = sides.each_ref().map(saved::of_side);

    let [then, otherwise] = [0, 1].map(|taken| {
        let (side, mut body) = (&sides[taken], Body::new(b));
        let inputs = side.captured(&mut body, b, args);
        let mut outputs = side.copy(&mut body, inputs, &[side.outputs(), &saved[taken]].concat());
        let unused = saved[1 - taken].iter().map(|&id| body.zero(sides[1 - taken].graph.ty(id).clone()));
        let at = if taken == 0 { outputs.len() } else { present.len() };
        outputs.splice(at..at, unused);
        body.close(&outputs)
    });
    let results = b.cond(condition, &[], then, otherwise);

    b.site = b.site.derivative();
    let mut kept = results[present.len()..].iter();
    let [then, otherwise] = [0, 1].map(|taken| {
        let (side, mut body) = (&sides[taken], Body::new(b));
        let mut inputs = side.captured(&mut body, b, args);
        for (id, &result) in saved[taken].iter().zip(&mut kept) {
            inputs[id.index()] = Some(body.import(b, result));
        }
        let outputs = side.copy_tangents(&mut body, inputs, &present);
        body.close(&outputs)
    });
    Ok(paired(&results, &present, b.cond(condition, &[], then, otherwise)))
}

pub(super) fn looped(b: &mut Builder, looped: &Loop, args: &[Dual]) -> Result<Vec<Dual>> {
    if looped.capacity == Loop::UNBOUNDED {
        return unbounded(b, looped, args);
    }
    let (types, carries, trips) = (looped.body.inputs(), looped.carries, args[0].value);
    let (reached, _) = looped.reached(&active(args), Influence::Derivative);
    let staged = Staged::new(b, &looped.body, &reached)?;
    let moves = |number: usize| (1..=carries).contains(&number) && !looped.passes_through(number - 1);
    let saved = saved::of_step(&staged, moves);

    let mut body = Body::new(b);
    let mut inputs: Vec<Id> = types[..=carries].iter().map(|ty| body.parameter(ty)).collect();
    inputs.extend(args[1 + carries..].iter().map(|arg| body.import(b, arg.value)));
    let outputs = staged.copy(&mut body, staged.with_args(&inputs), &[staged.outputs(), &saved].concat());
    let init = values(&args[1..=carries]);
    let mut results = b.looped(trips, &init, body.close(&outputs), looped.capacity, looped.guarded);
    let stacks: Vec<Id> = results.drain(staged.outputs().len()..outputs.len()).collect();
    let steps = if looped.guarded { results[results.len() - 1] } else { trips };

    b.site = b.site.derivative();
    let mut body = Body::new(b);
    let step = body.parameter(&types[0]);
    let mut inputs = vec![Some(step)];
    inputs.extend((1..args.len()).map(|k| (!moves(k)).then(|| body.import(b, args[k].value))));
    let mut init = Vec::new();
    for k in (1..args.len()).filter(|&k| reached[k]) {
        let tangent = Masked::or_zero(b, args[k].tangent, &types[k]);
        init.extend((k <= carries).then_some(tangent));
        inputs.push(Some(if k <= carries { body.parameter(&types[k]) } else { body.import(b, tangent) }));
    }
    let mut inputs = staged.with_inputs(|number| inputs[number]);
    for (id, &stack) in saved.iter().zip(&stacks) {
        let stack = body.import(b, stack);
        inputs[id.index()] = Some(body.row(stack, step));
    }
    let mut present = staged.present();
    present[..carries].copy_from_slice(&reached[1..=carries]);
    let outputs = staged.copy_tangents(&mut body, inputs, &present);
    let tangents = b.looped(steps, &init, body.close(&outputs), looped.capacity, false);
    present.push(false);
    Ok(paired(&results, &present, tangents))
}

/// Nothing can be saved from a loop that has no bound. That is an error only if a cotangent reaches it, so
/// its tangents come from a loop that the transposition will refuse.
fn unbounded(b: &mut Builder, looped: &Loop, args: &[Dual]) -> Result<Vec<Dual>> {
    let alone = forward_control::looped(
        b,
        looped,
        &values(args).into_iter().map(Dual::constant).collect::<Vec<_>>(),
    )?;
    let both = forward_control::looped(b, looped, args)?;
    Ok(alone.iter().zip(both).map(|(alone, both)| Dual { value: alone.value, ..both }).collect())
}

/// The linear call takes the first one's operands, and computes from them every value that it needs.
pub(super) fn checkpoint(b: &mut Builder, call: &Arc<Call>, args: &[Dual]) -> Result<Vec<Dual>> {
    let results = b.several(Op::Call(call.clone()), &values(args));
    let staged = Staged::new(b, &call.body, &active(args))?;
    b.site = b.site.derivative();
    let mut body = Body::new(b);
    let inputs = staged.captured(&mut body, b, args);
    let outputs = staged.copy_tangents(&mut body, inputs, &staged.present());
    Ok(paired(&results, &staged.present(), b.checkpoint(&[], body.close(&outputs))))
}
