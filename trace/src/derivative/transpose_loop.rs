//! Transposes a linear loop: the same steps in the opposite order.
//!
//! Every carry of a staged loop is linear, and its cotangent is a carry. That of an invariant is a running total
//! which the steps add to in place, or a stack if each step reads a row of its own.

use super::Result;
use super::accumulator::{Accumulator, Loan, Sum};
use super::drift::{added_to_carry, most_terms};
use super::masked::Masked;
use super::passage::{Lasting, Passage};
use super::transpose::{SPARSE, Scope, Sweep};
use super::transpose_control::{imported, transpose};
use super::transpose_rows::{Rows, Trips, is_stack};
use crate::graph::{Binary, Builder, Elem, Id, Influence, LONG_SUM, Loop, LoopBody, LoopResults, Scalar};

/// A linear loop, and what its transpose starts from. Operands go by their numbers.
struct Reversal<'a> {
    looped: &'a Loop,
    args: &'a [Id],
    cotangents: &'a [Option<Masked>],
    trips: Trips,
    /// The carries that get a cotangent.
    moving: Vec<usize>,
    /// The invariants that do, each with its total so far.
    summed: Vec<(usize, Loan)>,
    /// For each operand, the most terms that the steps add to an element of its cotangent.
    terms: Vec<usize>,
}

/// How the cotangent of an invariant leaves the loop.
enum Exit {
    Untouched,
    Total(Total),
    Rows(Rows),
}

/// The carries that make a [`Sum`].
struct Total {
    value: Id,
    everywhere: Flag,
    marks: Option<Id>,
    chosen: bool,
}

enum Flag {
    Known(Scalar),
    Carry(Id),
}

/// About how many elements a loop computes. One with a test seldom takes all the steps that it may.
fn least_work(looped: &Loop) -> usize {
    const STEPS: usize = 256;
    let arithmetic = looped.body.ids().filter(|&id| looped.body.node(id).op.is_elementwise());
    let step = arithmetic.map(|id| looped.body.ty(id).count()).fold(0, usize::saturating_add);
    step.saturating_mul(looped.capacity.min(STEPS))
}

impl Sweep<'_> {
    pub(super) fn looped(&mut self, looped: &Loop, args: &[Id], cotangents: &[Option<Masked>]) -> Result<()> {
        // A switch is applied to what the loop gives, so its sums start from nothing, and are not in place.
        let Some(switch) = (!self.scope.in_loop).then(|| self.switch(cotangents)).flatten() else {
            return self.reverse(looped, args, cotangents);
        };
        let mut switches = cotangents.iter().flatten().map(|ct| ct.switch(self.b));
        let first = switches.next();
        let alike = switches.all(|other| Some(other) == first);
        let bare = |ct: Masked| if alike { Masked::plain(ct.value) } else { ct };
        let cotangents: Vec<_> = cotangents.iter().map(|ct| ct.map(bare)).collect();
        let earlier: Vec<Accumulator> = args.iter().map(|&arg| std::mem::take(self.sum(arg).1)).collect();
        self.reverse(looped, args, &cotangents)?;
        let own: Vec<Option<Masked>> = args.iter().map(|&arg| self.take(arg)).collect();
        for ((&arg, earlier), own) in args.iter().zip(earlier).zip(own) {
            let (b, sum) = self.sum(arg);
            sum.absorb(b, earlier);
            let Some(own) = own else { continue };
            let mask = b.broadcast(switch, &b.ty(own.value).shape.clone());
            let own = own.only(b, mask);
            self.send_stack(arg, own);
        }
        Ok(())
    }

    fn reverse(&mut self, looped: &Loop, args: &[Id], cotangents: &[Option<Masked>]) -> Result<()> {
        let (carries, linear) = (looped.carries, self.linear);
        let wanted: Vec<bool> = cotangents.iter().map(Option::is_some).collect();
        let (outputs_wanted, inputs_wanted) = looped.demand(&wanted, Influence::Derivative);
        let moving: Vec<usize> = (1..=carries).filter(|&k| outputs_wanted[k - 1]).collect();
        let summed = (1 + carries..args.len()).filter(|&k| linear[args[k].index()] && inputs_wanted[k]);
        // Lending would apply a mask to all the rows of a stack.
        // It would also make this loop wait for the last, so a total that is small beside its work starts anew.
        let follows_a_loop = std::mem::replace(&mut self.has_looped, true) && !self.scope.in_loop;
        let most_anew = if follows_a_loop { least_work(looped) } else { 0 };
        let loan = |k: usize| {
            let is_anew =
                is_stack(self.graph, args[k], args[0]) || self.graph.ty(args[k]).count() < most_anew;
            if is_anew { Loan::default() } else { self.lend(args[k]) }
        };
        let summed = summed.clone().zip(summed.map(loan)).collect();

        let firsts: Vec<Option<Masked>> = moving.iter().map(|&k| cotangents[k - 1]).collect();
        let others = cotangents[carries..].iter().flatten().copied();
        let lasting = Lasting::guess(self.b, &looped.body, &firsts, others);
        let trips = self.trips(looped, args[0], cotangents);
        let terms =
            most_terms(&looped.body).into_iter().map(|terms| terms.saturating_mul(trips.capacity)).collect();
        self.stepped(&Reversal { looped, args, cotangents, trips, moving, summed, terms }, lasting)
    }

    /// The steps that were taken, less the last ones if it is known that nothing reads what they gave.
    fn trips(&mut self, looped: &Loop, steps: Id, cotangents: &[Option<Masked>]) -> Trips {
        let all = Trips { steps: self.value(steps), capacity: looped.capacity };
        let (carries, stacks) = cotangents.split_at(looped.carries);
        let read = stacks.iter().flatten().try_fold(0, |most, ct| Some(ct.bounds(self.b, 0)?.end.max(most)));
        match read.filter(|_| all.are_full(self.b) && carries.iter().all(Option::is_none)) {
            Some(capacity) => Trips { steps: self.b.integer(capacity as i64), capacity },
            None => all,
        }
    }

    fn stepped(&mut self, reversal: &Reversal<'_>, lasting: Lasting) -> Result<()> {
        let &Reversal { looped, args, cotangents, trips, .. } = reversal;
        let (graph, carries) = (&looped.body, looped.carries);
        let invariants = self.known(&args[1 + carries..]);
        let mut body = LoopBody::new(self.b);
        let (_, step) = trips.counted_down(&mut body, self.b);
        let known =
            [vec![Some(step)], vec![None; carries], imported(&mut body, self.b, &invariants)].concat();

        let mut sums: Vec<Accumulator> = args.iter().map(|_| Accumulator::default()).collect();
        let mut seeds = Vec::new();
        let carry = |&k: &usize| reversal.carry(self.b, &mut body, k, lasting, &mut sums[k], &mut seeds);
        let carried: Vec<Passage> = reversal.moving.iter().map(carry).collect();
        for (&row, stack) in graph.outputs().iter().zip(cotangents).skip(carries) {
            seeds.extend(stack.map(|ct| (row, ct.imported(&mut body, self.b).row(&mut body, step))));
        }
        let mut totals = Vec::new();
        for &(k, loan) in &reversal.summed {
            let [total, marks] = self.first_total(reversal, k, loan).map(|first| body.carry(self.b, first));
            sums[k] = Accumulator::borrowing(Loan { total: Some(total), marks: Some(marks) });
            totals.push([total, marks]);
        }
        let scope = Scope { in_loop: true, beside_forward: false };
        let mut sums = transpose(&mut body, scope, graph, &known, seeds.into_iter(), sums)?;

        let mut nexts = Vec::new();
        for (&k, carry) in reversal.moving.iter().zip(&carried) {
            let ty = body.ty(carry.value).clone();
            let next = std::mem::take(&mut sums[k]).resolve(&mut body, &ty);
            carry.set_next(&mut body, next);
            nexts.push(next);
        }
        let mut exits = Vec::new();
        for (&(k, _), total) in reversal.summed.iter().zip(totals) {
            let sum = std::mem::take(&mut sums[k]);
            let all_read = trips.are_full(self.b) || is_stack(self.graph, args[k], args[0]);
            let rows = all_read.then(|| Rows::of(&mut body, self.b, trips, &sum, &graph.inputs()[k].shape));
            exits.push(
                rows.flatten().map_or_else(|| reversal.total(self.b, &mut body, sum, total), Exit::Rows),
            );
        }
        let outputs = body.outputs();
        let needed = lasting.revised(&mut body, graph, &nexts, &outputs);
        if needed != lasting {
            return self.stepped(reversal, needed);
        }

        let results = body.finish(self.b, trips.steps, trips.capacity, false);
        // The zero that is left for a first value which the steps overwrite must meet no slope.
        let wanted: Vec<bool> = cotangents.iter().map(Option::is_some).collect();
        let steps = self.b.uniform(trips.steps).map(Scalar::bits);
        let needed = steps.map(|steps| looped.firsts_needed(&wanted, steps, Influence::Derivative));
        let is_read = |k: usize| needed.as_ref().is_none_or(|needed| needed[k - 1]);
        for (&k, carry) in reversal.moving.iter().zip(carried).filter(|(k, _)| is_read(**k)) {
            let ct = carry.map(|carry| results.last(carry)).unpack(self.b, lasting.is_chosen());
            self.send_with(args[k], |b| ct.cast(b, graph.inputs()[k].elem));
        }
        for (&(k, loan), exit) in reversal.summed.iter().zip(exits) {
            self.receive(trips, args[k], loan, exit, &results);
        }
        Ok(())
    }

    /// The total and the marks that the cotangent of invariant `k` starts from.
    fn first_total(&mut self, reversal: &Reversal<'_>, k: usize, loan: Loan) -> [Id; 2] {
        let ty = &reversal.looped.body.inputs()[k];
        let total = loan.total.unwrap_or_else(|| self.b.zero(ty.clone()));
        // Widening goes over all of the total, which a step of an outer loop must not do for a few elements.
        let sparse = ty.count() > SPARSE.saturating_mul(reversal.terms[k]);
        let widen =
            reversal.drifts(k, self.b.elem(total)) && !(self.scope.in_loop && loan.total.is_some() && sparse);
        let marks = loan.marks.unwrap_or_else(|| self.b.constant(Scalar::Bool(false), &ty.shape));
        [if widen { self.b.cast(total, Elem::F64) } else { total }, marks]
    }

    /// Takes the cotangent of the invariant `arg` from the finished loop.
    fn receive(&mut self, trips: Trips, arg: Id, loan: Loan, exit: Exit, results: &LoopResults) {
        let (b, total) = self.sum(arg);
        match exit {
            Exit::Untouched => total.restore(b, loan),
            Exit::Total(Total { value, everywhere, marks, chosen }) => {
                let everywhere = match everywhere {
                    Flag::Known(known) => b.constant(known, &[]),
                    Flag::Carry(flag) => results.last(flag),
                };
                let marks = marks.map(|marks| results.last(marks));
                total.repay(b, loan, Sum { value: results.last(value), everywhere, marks, chosen });
            }
            Exit::Rows(rows) => {
                total.restore(b, loan);
                self.send_rows(arg, rows, trips, results);
            }
        }
    }
}

impl Reversal<'_> {
    /// Whether a total of this type for operand `k` must be kept in `f64`.
    fn drifts(&self, k: usize, elem: Elem) -> bool {
        elem == Elem::F32 && self.terms[k] > LONG_SUM
    }

    /// Declares the carry for the cotangent of carry `k`, whose accumulator is `sum`, and adds its `seeds`.
    fn carry(
        &self,
        outer: &mut Builder,
        body: &mut LoopBody,
        k: usize,
        lasting: Lasting,
        sum: &mut Accumulator,
        seeds: &mut Vec<(Id, Masked)>,
    ) -> Passage {
        let (graph, ty) = (&self.looped.body, &self.looped.body.inputs()[k]);
        let mut first = Passage::pack(outer, self.cotangents[k - 1], ty, lasting.detail(graph, ty));
        let terms = self.drifts(k, ty.elem).then(|| added_to_carry(graph, k)).flatten();
        if terms.is_some() {
            first.value = outer.cast(first.value, Elem::F64);
        }
        let inside = first.map(|first| body.carry(outer, first));
        let ct = inside.unpack(body, lasting.is_chosen());
        let Some(terms) = terms else {
            seeds.push((graph.outputs()[k - 1], ct));
            return inside;
        };
        sum.add_for_good(body, ct);
        let ct = ct.cast(body, ty.elem);
        seeds
            .extend(terms.into_iter().map(|(id, negated)| (id, if negated { ct.negated(body) } else { ct })));
        inside
    }

    /// Makes `sum` the next value of the carries `[value, marks]`.
    fn total(
        &self,
        outer: &mut Builder,
        body: &mut LoopBody,
        sum: Accumulator,
        [value, marks]: [Id; 2],
    ) -> Exit {
        if !sum.is_touched() {
            return Exit::Untouched;
        }
        let ty = body.ty(value).clone();
        let sum = sum.finish(body, &ty);
        body.set_next(value, sum.value);
        sum.marks.into_iter().for_each(|next| body.set_next(marks, next));
        // A loop that may take no step may add nothing.
        let runs = outer.uniform(self.trips.steps).is_some_and(|steps| steps.bits() != 0);
        let everywhere = match body.uniform(sum.everywhere) {
            Some(known) if runs || known.bits() == 0 => Flag::Known(known),
            _ => {
                let never = outer.constant(Scalar::Bool(false), &[]);
                let so_far = body.carry(outer, never);
                let next = body.binary(Binary::Or, so_far, sum.everywhere);
                body.set_next(so_far, next);
                Flag::Carry(so_far)
            }
        };
        // Taking no step is like not taking a branch. A flag lasts through a contraction as it is.
        let chosen = sum.chosen || (!runs && sum.marks.is_some());
        Exit::Total(Total { value, everywhere, marks: sum.marks.map(|_| marks), chosen })
    }
}
