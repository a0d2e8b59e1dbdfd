//! Transposes a linear branch, loop or call.
//!
//! The running total of each operand's cotangent goes into the body and comes out increased, so a step that
//! reads one element of an array adds to one element, however deep in branches and loops the read is.

use super::accumulator::Accumulator;
use super::choice::{any_chosen, can_carry_mask, has_branch};
use super::masked::Masked;
use super::stage::dependents;
use super::transpose::{Scope, Sweep};
use super::{DerivativeError, Obstacle, Result};
use crate::graph::{Binary, Body, Builder, Cond, Elem, Graph, Id, Influence, Loop, Op, Rule, Type};

/// Sweeps a body. An input is linear if it is not `known`, and its cotangent is added to its entry in `sums`.
fn transpose(
    b: &mut Builder,
    scope: Scope,
    body: &Graph,
    known: &[Option<Id>],
    cotangents: &[Option<Masked>],
    sums: Vec<Accumulator>,
) -> Result<Vec<Accumulator>> {
    let linear = dependents(body, |number| known[number].is_none());
    let mut sweep = Sweep::new(b, body, &linear, scope);
    for id in body.ids() {
        if let Op::Input(number) = body.node(id).op {
            known[number as usize].into_iter().for_each(|value| sweep.know(id, value));
        }
    }
    sweep.run(body.outputs().iter().zip(cotangents).filter_map(|(&id, &ct)| Some((id, ct?))), sums)
}

fn imported(body: &mut Body, outer: &Builder, ids: &[Option<Id>]) -> Vec<Option<Id>> {
    ids.iter().map(|id| id.map(|id| body.import(outer, id))).collect()
}

/// How a loop reports where it added to an invariant's cotangent.
#[derive(Clone, Copy)]
enum Report {
    Nothing,
    /// Whether it did at all.
    Flag,
    /// At which elements, which is kept in place like the cotangent itself.
    Elements,
}

impl Sweep<'_> {
    /// Passes on the cotangents of the results of a node that has a body.
    pub(super) fn control(&mut self, id: Id, cotangents: &[Option<Masked>]) -> Result<()> {
        let node = self.graph.node(id);
        match &node.op {
            Op::Cond(cond) => self.cond(cond, &node.args, cotangents),
            Op::Loop(looped) if looped.capacity == Loop::UNBOUNDED => {
                Err(DerivativeError { kind: Obstacle::UnboundedLoop, site: node.site })
            }
            Op::Loop(looped) => {
                let lasting =
                    cotangents[..looped.carries].iter().flatten().any(|ct| ct.chosen(self.b).is_some());
                self.looped(looped, &node.args, cotangents, lasting)
            }
            Op::Call(call) => match &call.rule {
                Rule::Vjp { args, backward, .. } => {
                    self.custom(backward, node.args.split_at(*args), cotangents);
                    Ok(())
                }
                _ => self.checkpoint(&call.body, &node.args, cotangents),
            },
            op => unreachable!("{op:?} has no body"),
        }
    }

    /// The value of each of `args` that is known.
    fn known(&mut self, args: &[Id]) -> Vec<Option<Id>> {
        args.iter().map(|&arg| (!self.linear[arg.index()]).then(|| self.value(arg))).collect()
    }

    fn lend(&mut self, id: Id) -> Option<Id> {
        let (b, sum) = self.sum(id);
        sum.lend(b)
    }

    /// Whether any cotangent is present, if each is present everywhere or nowhere.
    fn switch(&mut self, cotangents: &[Option<Masked>]) -> Option<Id> {
        let switches: Vec<Id> =
            cotangents.iter().flatten().map(|ct| ct.switch(self.b)).collect::<Option<_>>()?;
        switches.into_iter().reduce(|ours, theirs| self.b.binary(Binary::Or, ours, theirs))
    }

    fn send_if(&mut self, id: Id, value: Id, switch: Option<Id>) {
        let mask = switch.map(|switch| self.b.broadcast(switch, &self.graph.ty(id).shape));
        self.send(id, Masked { value, mask, clean: mask.is_none() });
    }

    fn cond(&mut self, cond: &Cond, args: &[Id], cotangents: &[Option<Masked>]) -> Result<()> {
        let (condition, args, types) = (self.value(args[0]), &args[1..], cond.then.inputs());
        let known = self.known(args);
        let totals: Vec<Option<Id>> = args.iter().map(|&arg| self.lend(arg)).collect();
        let scope = Scope { beside_forward: false, ..self.scope };
        let [then, otherwise] = [&cond.then, &cond.otherwise].map(|side| {
            let mut body = Body::new(self.b);
            let known = imported(&mut body, self.b, &known);
            let cotangents: Vec<_> =
                cotangents.iter().map(|ct| ct.map(|ct| ct.imported(&mut body, self.b))).collect();
            let sums =
                imported(&mut body, self.b, &totals).into_iter().map(Accumulator::from_total).collect();
            transpose(&mut body, scope, side, &known, &cotangents, sums).map(|sums| (body, sums))
        });
        let (then, otherwise) = (then?, otherwise?);

        // With each total goes a flag, so that what feeds only the side not taken gets exactly nothing.
        let touched: Vec<bool> =
            then.1.iter().zip(&otherwise.1).map(|(a, b)| a.is_touched() || b.is_touched()).collect();
        let mut always = touched.clone();
        let [then, otherwise] = [then, otherwise].map(|(mut body, sums)| {
            let mut outputs = Vec::new();
            for (k, sum) in sums.into_iter().enumerate().filter(|(k, _)| touched[*k]) {
                let flag = sum.any_present(&mut body);
                always[k] &= body.uniform(flag).is_some_and(|flag| flag.bits() != 0);
                outputs.extend([sum.value(&mut body, &types[k]), flag]);
            }
            body.close(&outputs)
        });
        let results = self.b.cond(condition, &[], then, otherwise);
        let mut results = results.chunks(2);
        for (k, &arg) in args.iter().enumerate() {
            let (b, sum) = self.sum(arg);
            match if touched[k] { results.next() } else { None } {
                Some(pair) => {
                    let flag = b.choice(pair[1]);
                    let mask = (!always[k]).then(|| b.broadcast(flag, &types[k].shape));
                    sum.restore_increased(b, pair[0], mask);
                }
                None => sum.restore(b, totals[k]),
            }
        }
        Ok(())
    }

    /// The same steps in the opposite order. Every carry of a staged loop is linear. Masks go from step to step
    /// if they are `lasting`.
    fn looped(
        &mut self,
        looped: &Loop,
        args: &[Id],
        cotangents: &[Option<Masked>],
        lasting: bool,
    ) -> Result<()> {
        let (types, carries, steps) = (looped.body.inputs(), looped.carries, self.value(args[0]));
        let wanted: Vec<bool> = cotangents.iter().map(Option::is_some).collect();
        let (outputs_wanted, inputs_wanted) = looped.demand(&wanted, Influence::Derivative);
        let moving: Vec<usize> = (1..=carries).filter(|&k| outputs_wanted[k - 1]).collect();
        let summed: Vec<usize> =
            (1 + carries..args.len()).filter(|&k| self.linear[args[k].index()] && inputs_wanted[k]).collect();
        // A mask can be applied to the loop's own sums only, so then they start from nothing.
        let mut switch = if self.scope.in_loop { None } else { self.switch(cotangents) };
        // The masks that the body's own branches report are finer than one switch for all.
        let branches = has_branch(&looped.body);
        if switch.is_none() && !self.scope.in_loop && !branches {
            switch = any_chosen(self.b, cotangents.iter().flatten().copied());
        }

        let invariants = self.known(&args[1 + carries..]);
        let (one, mut body) = (self.b.integer(1), Body::new(self.b));
        let last = self.b.binary(Binary::Sub, steps, one);
        let (count, last) = (body.parameter(&types[0]), body.import(self.b, last));
        let step = body.binary(Binary::Sub, last, count);
        let known =
            [vec![Some(step)], vec![None; carries], imported(&mut body, self.b, &invariants)].concat();

        let (mut init, mut seeds) = (Vec::new(), vec![None; carries]);
        let can_last = |k: usize| can_carry_mask(&looped.body, &types[k]);
        let masked = |k: usize| lasting && can_last(k);
        for &k in &moving {
            init.push(Masked::or_zero(self.b, cotangents[k - 1], &types[k]));
            init.extend(masked(k).then(|| Masked::support(self.b, cotangents[k - 1], &types[k].shape)));
            let value = body.parameter(&types[k]);
            let mask = masked(k).then(|| body.parameter(&Type::new(Elem::Bool, &types[k].shape)));
            seeds[k - 1] = Some(Masked::carried(&mut body, value, mask));
        }
        for stack in &cotangents[carries..looped.body.outputs().len()] {
            seeds.push(
                stack.map(|ct| ct.imported(&mut body, self.b).moved(&mut body, |b, ct| b.row(ct, step))),
            );
        }
        let mut sums: Vec<Accumulator> = args.iter().map(|_| Accumulator::default()).collect();
        let lent: Vec<_> =
            summed.iter().map(|&k| switch.is_none().then(|| self.lend(args[k])).flatten()).collect();
        for (&k, total) in summed.iter().zip(&lent) {
            init.push(total.unwrap_or_else(|| self.b.zero(types[k].clone())));
            sums[k] = Accumulator::from_total(Some(body.parameter(&types[k])));
        }
        let scope = Scope { in_loop: true, beside_forward: false };
        let mut sums = transpose(&mut body, scope, &looped.body, &known, &seeds, sums)?;
        if !lasting && moving.iter().any(|&k| sums[k].is_chosen(&body) && can_last(k)) {
            for (&k, total) in summed.iter().zip(lent) {
                let (b, sum) = self.sum(args[k]);
                sum.restore(b, total);
            }
            return self.looped(looped, args, cotangents, true);
        }

        let (mut marks, mut reports) = (Vec::new(), Vec::new());
        // A loop that may take no step may add nothing.
        let runs = self.b.uniform(steps).is_some_and(|steps| steps.bits() != 0);
        for &k in &summed {
            let report = match &sums[k] {
                sum if switch.is_some() || (runs && sum.is_touched() && !sum.is_masked()) => Report::Nothing,
                sum if sum.has_only_patches()
                    && !self.scope.in_loop
                    && (sum.is_masked() || !sum.is_touched()) =>
                {
                    Report::Elements
                }
                _ => Report::Flag,
            };
            if let Some((start, next)) = report.carry(self.b, &mut body, &sums[k], &types[k]) {
                init.push(start);
                marks.push(next);
            }
            reports.push(report);
        }
        let mut outputs = Vec::new();
        for &k in moving.iter().chain(&summed) {
            let sum = std::mem::take(&mut sums[k]);
            let mask = (k <= carries && masked(k)).then(|| sum.support(&mut body, &types[k].shape));
            outputs.push(sum.value(&mut body, &types[k]));
            outputs.extend(mask);
        }
        outputs.extend(marks);
        let results = self.b.looped(steps, &init, body.close(&outputs), looped.capacity, false);

        let mut rest = &results[..];
        for &k in &moving {
            let own;
            (own, rest) = rest.split_at(1 + usize::from(masked(k)));
            match *own {
                [value, mask] => self.send_with(args[k], |b| Masked::carried(b, value, Some(mask))),
                _ => self.send_if(args[k], own[0], switch),
            }
        }
        let (totals, marks) = rest.split_at(summed.len());
        let mut marks = marks.iter();
        for ((&k, &total), report) in summed.iter().zip(totals).zip(reports) {
            if switch.is_some() {
                self.send_if(args[k], total, switch);
                continue;
            }
            let (b, sum) = self.sum(args[k]);
            let mark = if matches!(report, Report::Nothing) { None } else { marks.next() };
            let mark = mark.map(|&mark| if branches || lasting { b.choice(mark) } else { mark });
            let mask = mark.map(|mark| b.broadcast(mark, &types[k].shape));
            sum.restore_increased(b, total, mask);
        }
        Ok(())
    }

    /// The body's values are computed again here, from operands that wait for the cotangents.
    fn checkpoint(&mut self, body: &Graph, args: &[Id], cotangents: &[Option<Masked>]) -> Result<()> {
        let mut known = self.known(args);
        if self.scope.beside_forward {
            let after: Vec<Id> = cotangents.iter().flatten().map(|ct| ct.value).collect();
            for value in known.iter_mut().flatten() {
                *value =
                    self.b.add(Op::Barrier, &[&[*value], &after[..]].concat(), self.b.ty(*value).clone());
            }
        }
        let sums = args.iter().map(|&arg| std::mem::take(self.sum(arg).1)).collect();
        let sums =
            transpose(self.b, Scope { beside_forward: true, ..self.scope }, body, &known, cotangents, sums)?;
        for (&arg, increased) in args.iter().zip(sums) {
            let (b, sum) = self.sum(arg);
            sum.absorb(b, increased);
        }
        Ok(())
    }

    /// The stand-in for a function with a rule of its own for reverse mode.
    fn custom(&mut self, backward: &Graph, (tangents, known): (&[Id], &[Id]), cotangents: &[Option<Masked>]) {
        let mut inputs: Vec<Id> = known.iter().map(|&id| self.value(id)).collect();
        let types = &backward.inputs()[known.len()..];
        inputs.extend(cotangents.iter().zip(types).map(|(&ct, ty)| Masked::or_zero(self.b, ct, ty)));
        let switch = self.switch(cotangents);
        let switch = switch.or_else(|| any_chosen(self.b, cotangents.iter().flatten().copied()));
        for (&id, value) in tangents.iter().zip(self.b.inline(backward, &inputs)) {
            self.send_if(id, value, switch);
        }
    }
}

impl Report {
    /// Adds a carry to `body` for the report on `sum`, and gives its first and its next value.
    fn carry(self, outer: &mut Builder, body: &mut Body, sum: &Accumulator, ty: &Type) -> Option<(Id, Id)> {
        let ty = match self {
            Report::Nothing => return None,
            Report::Flag => Type::scalar(Elem::Bool),
            Report::Elements => Type::new(Elem::Bool, &ty.shape),
        };
        let so_far = body.parameter(&ty);
        let next = if let Report::Elements = self {
            sum.mark(body, so_far)
        } else {
            let here = sum.any_present(body);
            body.binary(Binary::Or, so_far, here)
        };
        Some((outer.fill(ty, 0.0), next))
    }
}
