//! Transposes a linear branch or call.
//!
//! The running total of each operand's cotangent goes into the body and comes out increased, so a step that
//! reads one element of an array adds to one element, however deep in branches and loops the read is.

use super::accumulator::{Accumulator, Loan, Sum};
use super::choice::any_chosen;
use super::masked::Masked;
use super::stage::dependents;
use super::transpose::{Scope, Sweep};
use super::{DerivativeError, Obstacle, Result, custom};
use crate::graph::{Binary, Body, Builder, Cond, Graph, Id, Loop, Op, Rule, Scalar, Type};

/// Sweeps a body from `seeds`, the cotangents of some of its nodes. An input is linear if it is not `known`, and
/// its cotangent is added to its entry in `sums`.
pub(super) fn transpose(
    b: &mut Builder,
    scope: Scope,
    body: &Graph,
    known: &[Option<Id>],
    seeds: impl Iterator<Item = (Id, Masked)>,
    sums: Vec<Accumulator>,
) -> Result<Vec<Accumulator>> {
    let linear = dependents(body, |number| known[number].is_none());
    let mut sweep = Sweep::new(b, body, &linear, scope);
    for id in body.ids() {
        if let Op::Input(number) = body.node(id).op {
            known[number as usize].into_iter().for_each(|value| sweep.know(id, value));
        }
    }
    sweep.run(seeds, sums)
}

/// Each output of `body` that has a cotangent, with it.
fn seeds<'a>(body: &'a Graph, cotangents: &'a [Option<Masked>]) -> impl Iterator<Item = (Id, Masked)> + 'a {
    body.outputs().iter().zip(cotangents).filter_map(|(&id, &ct)| Some((id, ct?)))
}

pub(super) fn imported(body: &mut Body, outer: &Builder, ids: &[Option<Id>]) -> Vec<Option<Id>> {
    ids.iter().map(|id| id.map(|id| body.import(outer, id))).collect()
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
            Op::Loop(looped) => self.looped(looped, &node.args, cotangents),
            Op::Call(call) => match &call.rule {
                Rule::Vjp { args, backward, .. } => {
                    self.custom(backward, node.args.split_at(*args), cotangents)
                }
                _ => self.checkpoint(&call.body, &node.args, cotangents),
            },
            op => unreachable!("{op:?} has no body"),
        }
    }

    /// The value of each of `args` that is known.
    pub(super) fn known(&mut self, args: &[Id]) -> Vec<Option<Id>> {
        args.iter().map(|&arg| (!self.linear[arg.index()]).then(|| self.value(arg))).collect()
    }

    pub(super) fn lend(&mut self, id: Id) -> Loan {
        let (b, sum) = self.sum(id);
        sum.lend(b)
    }

    /// Whether any cotangent is present, if each is present everywhere or nowhere.
    pub(super) fn switch(&mut self, cotangents: &[Option<Masked>]) -> Option<Id> {
        let switches: Vec<Id> =
            cotangents.iter().flatten().map(|ct| ct.switch(self.b)).collect::<Option<_>>()?;
        let any = switches.into_iter().reduce(|ours, theirs| self.b.binary(Binary::Or, ours, theirs))?;
        Some(if cotangents.iter().flatten().any(|ct| ct.chosen) { self.b.choice(any) } else { any })
    }

    fn cond(&mut self, cond: &Cond, args: &[Id], cotangents: &[Option<Masked>]) -> Result<()> {
        let (condition, args) = (self.value(args[0]), &args[1..]);
        let known = self.known(args);
        let loans: Vec<Loan> = args.iter().map(|&arg| self.lend(arg)).collect();
        let [then, otherwise] =
            [&cond.then, &cond.otherwise].map(|side| self.side(side, &known, &loans, cotangents));
        let mut sides = [then?, otherwise?];

        // Where each total was added to comes out too, so that what only the other side reads gets exactly nothing.
        let (mut outputs, mut layouts) = ([Vec::new(), Vec::new()], Vec::new());
        for (k, loan) in loans.iter().enumerate() {
            if !sides.iter().any(|(_, sums)| sums[k].is_touched()) {
                layouts.push(None);
                continue;
            }
            let ty = loan.total.map_or(&cond.then.inputs()[k], |total| self.b.ty(total)).clone();
            let sums = sides.each_mut().map(|(body, sums)| std::mem::take(&mut sums[k]).finish(body, &ty));
            let [ours, theirs] = [0, 1].map(|side| sides[side].0.uniform(sums[side].everywhere));
            let layout = Layout {
                everywhere: ours.filter(|_| ours == theirs),
                has_marks: sums.iter().any(|sum| sum.marks.is_some()),
            };
            for (((body, _), sum), outputs) in sides.iter_mut().zip(sums).zip(&mut outputs) {
                layout.push(body, self.b, sum, (loan, &ty), outputs);
            }
            layouts.push(Some(layout));
        }
        let [(then, _), (otherwise, _)] = sides;
        let results = self.b.cond(condition, &[], then.close(&outputs[0]), otherwise.close(&outputs[1]));
        let mut results = results.into_iter();
        for ((&arg, loan), layout) in args.iter().zip(loans).zip(layouts) {
            let (b, total) = self.sum(arg);
            match layout.map(|layout| layout.pop(b, &mut results)) {
                Some(sum) => total.repay(b, loan, sum),
                None => total.restore(b, loan),
            }
        }
        Ok(())
    }

    /// The transpose of one side of a branch, and what it adds to each operand's cotangent.
    fn side(
        &mut self,
        side: &Graph,
        known: &[Option<Id>],
        loans: &[Loan],
        cotangents: &[Option<Masked>],
    ) -> Result<(Body, Vec<Accumulator>)> {
        let mut body = Body::new(self.b);
        let known = imported(&mut body, self.b, known);
        let cotangents: Vec<_> =
            cotangents.iter().map(|ct| ct.map(|ct| ct.imported(&mut body, self.b))).collect();
        let borrow = |loan: &Loan| {
            let [total, marks] = [loan.total, loan.marks].map(|id| id.map(|id| body.import(self.b, id)));
            Accumulator::borrowing(Loan { total, marks })
        };
        let sums = loans.iter().map(borrow).collect();
        let scope = Scope { beside_forward: false, ..self.scope };
        transpose(&mut body, scope, side, &known, seeds(side, &cotangents), sums).map(|sums| (body, sums))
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
        let scope = Scope { beside_forward: true, ..self.scope };
        let sums = transpose(self.b, scope, body, &known, seeds(body, cotangents), sums)?;
        for (&arg, increased) in args.iter().zip(sums) {
            let (b, sum) = self.sum(arg);
            sum.absorb(b, increased);
        }
        Ok(())
    }

    /// The stand-in for a function with a rule of its own for reverse mode.
    fn custom(
        &mut self,
        backward: &Graph,
        (tangents, known): (&[Id], &[Id]),
        cotangents: &[Option<Masked>],
    ) -> Result<()> {
        let known: Vec<Id> = known.iter().map(|&id| self.value(id)).collect();
        let switch = self.switch(cotangents).or_else(|| {
            let any = any_chosen(self.b, cotangents.iter().flatten().copied())?;
            Some(self.b.choice(any))
        });
        for (&id, cotangent) in tangents.iter().zip(custom::pulled(self.b, backward, known, cotangents)?) {
            let Some(cotangent) = cotangent else { continue };
            let mask = switch.map(|switch| self.b.broadcast(switch, &self.graph.ty(id).shape));
            self.send_with(id, |b| mask.map_or(cotangent, |mask| cotangent.only(b, mask)));
        }
        Ok(())
    }
}

/// Which results of a branch stand for a [`Sum`], beside its value.
#[derive(Clone, Copy)]
struct Layout {
    /// Whether every element is added to, if both sides agree on it. Otherwise that is a result.
    everywhere: Option<Scalar>,
    has_marks: bool,
}

impl Layout {
    /// Adds the outputs of one side, which borrowed `loan` from `outer` for a total of type `ty`.
    fn push(
        self,
        side: &mut Body,
        outer: &Builder,
        sum: Sum,
        (loan, ty): (&Loan, &Type),
        outputs: &mut Vec<Id>,
    ) {
        outputs.push(sum.value);
        outputs.extend(self.everywhere.is_none().then_some(sum.everywhere));
        if self.has_marks {
            let marks = sum.marks.or_else(|| loan.marks.map(|marks| side.import(outer, marks)));
            outputs.push(marks.unwrap_or_else(|| side.constant(Scalar::Bool(false), &ty.shape)));
        }
    }

    fn pop(self, b: &mut Builder, results: &mut impl Iterator<Item = Id>) -> Sum {
        let mut next = || results.next().expect("a result for each output");
        let value = next();
        let everywhere = self.everywhere.map_or_else(&mut next, |known| b.constant(known, &[]));
        Sum { value, everywhere, marks: self.has_marks.then(next), chosen: true }
    }
}
