//! Chooses the loops of a nest by an estimate of the instructions that each choice takes.

use gradlift_trace::graph::{Binary, Elem};

use super::Context;
use super::pattern::{Accesses, Axis, Interleaved, Pattern, survey};
use crate::Target;
use crate::loops::{Calc, Expr, Mode, Nest};
use crate::vector::Width;

/// The longest axis that is unrolled inside the vector loop.
const SHORT_AXIS: usize = 16;
/// The most copies of a body that one step interleaves, so that one fills the waits of another.
const MOST_COPIES: usize = 4;
/// The same for a body that divides 512 bits. Its copies queue for the divider, and what waits for them fills the scheduler.
const MOST_DIVIDING_COPIES: usize = 2;
/// The most instructions of a body whose steps the processor overlaps by itself.
const OVERLAPPED: usize = 40;
/// About how many vector instructions it can start in a cycle.
const PER_CYCLE: usize = 3;
/// The most vectors of a row that has no loop.
const SHORT_ROW: usize = 12;

/// The loops of a nest, from the outside in: `outer`, `vector` and `inner`.
pub struct Plan {
    pub accesses: Accesses,
    pub outer: Vec<Axis>,
    /// The axis whose points lie side by side in the lanes. One run along it is a *row*.
    pub vector: Axis,
    /// A short axis that is unrolled inside each step. Each position on it is a *slice*.
    pub inner: Option<Axis>,
    /// The points of a whole step.
    pub step: usize,
    /// Whether the steps of a row are a loop, and not spelt out.
    pub is_looped: bool,
    /// The width of the nest's narrowest numbers, of which one copy has one register.
    pub narrowest: Width,
    pub interleaved_loads: Interleaved,
    pub interleaved_stores: Interleaved,
}

/// One way to arrange the axes.
struct Candidate<'a> {
    vector: &'a Axis,
    inner: Option<&'a Axis>,
    /// The axis of the loop just outside a row.
    around: Option<&'a Axis>,
}

struct Planner<'a> {
    nest: &'a Nest,
    accesses: &'a Accesses,
    target: Target,
    narrowest: Width,
    /// The instructions for one vector of points, if all memory is contiguous.
    work: usize,
}

impl Plan {
    pub fn new(context: Context<'_>, nest: &Nest) -> Plan {
        let (accesses, mut axes) = survey(context, nest);
        let single = nest.exprs.iter().any(|(_, elem)| *elem == Elem::F32);
        let narrowest = if single { Width::Single } else { Width::Double };
        let mut planner = Planner { nest, accesses: &accesses, target: context.target, narrowest, work: 0 };
        let work = |(expr, elem): &(Expr, Elem)| planner.registers(*elem) * expr.instructions();
        planner.work = nest.exprs.iter().map(work).sum::<usize>() + nest.stores.len();

        let candidate = |&(vector, inner): &(usize, Option<usize>)| Candidate {
            vector: &axes[vector],
            inner: inner.map(|inner| &axes[inner]),
            around: (0..axes.len())
                .rfind(|&axis| axis != vector && Some(axis) != inner)
                .map(|axis| &axes[axis]),
        };
        let choices = (0..axes.len()).rev().flat_map(|vector| {
            let last =
                (0..axes.len()).rfind(|&axis| axis != vector).filter(|&axis| planner.can_unroll(&axes[axis]));
            std::iter::once((vector, None)).chain(last.map(|inner| (vector, Some(inner))))
        });
        let best =
            choices.min_by_key(|choice| if axes.len() == 1 { 0 } else { planner.cost(&candidate(choice)) });
        let (vector, inner) = best.expect("there is an axis");
        let chosen = candidate(&(vector, inner));
        let (step, is_looped) = planner.steps(&chosen);
        let [interleaved_loads, interleaved_stores] = planner.interleaved(&chosen);

        let (vector_axis, inner_axis) = (axes[vector].clone(), inner.map(|inner| axes[inner].clone()));
        let mut numbers = 0..;
        axes.retain(|_| numbers.next().is_some_and(|axis| axis != vector && Some(axis) != inner));
        Plan {
            accesses,
            outer: axes,
            vector: vector_axis,
            inner: inner_axis,
            step,
            is_looped,
            narrowest,
            interleaved_loads,
            interleaved_stores,
        }
    }

    /// The bytes of a row of the narrowest numbers, as far as it can lie in lanes.
    pub fn row_bytes(&self) -> usize {
        let points = if self.vector.is_recurrent { 1 } else { self.vector.count.most() };
        points.saturating_mul(self.narrowest.bytes())
    }

    pub fn slices(&self) -> usize {
        slices(self.inner.as_ref())
    }

    /// The pattern in one slice.
    pub fn in_slice(&self, pattern: Pattern, slice: usize) -> Pattern {
        self.inner.as_ref().map_or(pattern, |inner| pattern.along(inner, slice))
    }
}

fn slices(inner: Option<&Axis>) -> usize {
    inner.map_or(1, |inner| inner.count.most())
}

impl Planner<'_> {
    fn lanes(&self) -> usize {
        self.target.vector_bytes / self.narrowest.bytes()
    }

    /// The registers that a value of this type takes in one copy.
    fn registers(&self, elem: Elem) -> usize {
        (elem.size() / self.narrowest.bytes()).max(1)
    }

    fn can_unroll(&self, axis: &Axis) -> bool {
        let fits =
            |count: usize| count <= SHORT_AXIS && count * self.work <= self.target.unrolled_instructions;
        self.nest.recurrence.is_none() && axis.count.fixed().is_some_and(fits)
    }

    fn loads(&self) -> impl Iterator<Item = Pattern> {
        let is_load = |(_, (expr, _)): &(&Option<Pattern>, &(Expr, Elem))| matches!(expr, Expr::Load(_));
        self.accesses.loads.iter().zip(&self.nest.exprs).filter(is_load).filter_map(|(pattern, _)| *pattern)
    }

    fn stores(&self) -> impl Iterator<Item = (Pattern, Mode)> {
        self.accesses.stores.iter().zip(&self.nest.stores).map(|(&pattern, store)| (pattern, store.mode))
    }

    /// The loads and the stores that are neither contiguous nor invariant, and may move with their neighbours.
    fn interleaved(&self, &Candidate { vector, inner, .. }: &Candidate) -> [Interleaved; 2] {
        let spread = |pattern: &Pattern| !pattern.is_contiguous(vector) && !pattern.is_invariant(vector);
        let sliced = |pattern: Pattern| {
            (0..slices(inner)).map(move |slice| inner.map_or(pattern, |inner| pattern.along(inner, slice)))
        };
        let sets = self.stores().filter(|(pattern, mode)| *mode == Mode::Set && !pattern.may_collide(vector));
        [
            self.loads().filter(|pattern| pattern.is_stable).filter(spread).flat_map(sliced).collect(),
            sets.map(|(pattern, _)| pattern).filter(spread).flat_map(sliced).collect(),
        ]
    }

    /// The instructions that move one vector of points.
    fn access_cost(&self, pattern: Pattern, vector: &Axis, interleaved: &Interleaved) -> usize {
        match () {
            _ if pattern.is_invariant(vector) => 0,
            _ if pattern.is_contiguous(vector) => self.registers(pattern.elem),
            _ if interleaved.position(pattern, true).is_some() => self.lanes(),
            // Each lane is in a cache line of its own.
            _ if pattern.stride(vector).abs() >= 64 || pattern.is_indexed(vector) => 4 * self.lanes(),
            _ => 2 * self.lanes(),
        }
    }

    /// The instructions per point, in 1024ths.
    fn cost(&self, candidate: &Candidate) -> usize {
        let &Candidate { vector, inner, around } = candidate;
        let (count, slices) = (vector.count.most().min(1 << 20), slices(inner));
        if vector.is_recurrent {
            return 1024 * (self.work + 4 + 8 / count);
        }
        let [loads, stores] = self.interleaved(candidate);
        let is_looped = self.steps(candidate).1;
        let mut per_vector = self.work;
        per_vector += self.loads().map(|pattern| self.access_cost(pattern, vector, &loads)).sum::<usize>();
        let mut per_row = if is_looped { 8 } else { 2 } + self.accesses.pointers.len();
        for (pattern, mode) in self.stores() {
            let stays = |axis: Option<&Axis>| axis.is_some_and(|axis| pattern.is_invariant(axis));
            let moves = 2 * self.access_cost(pattern, vector, &stores);
            match mode {
                Mode::Reduce { .. } if stays(around) && (!is_looped || pattern.is_invariant(vector)) => {}
                Mode::Reduce { .. } if pattern.is_invariant(vector) => {
                    per_row += 16 * if stays(inner) { 1 } else { slices }
                }
                Mode::Reduce { .. } if stays(inner) => per_vector += moves.div_ceil(slices),
                Mode::Set if !pattern.may_collide(vector) => per_vector += moves,
                _ if pattern.may_collide(vector) => per_vector += 8 * self.lanes(),
                _ => per_vector += 2 * moves,
            }
        }
        // Unrolling takes longer to compile, so it must gain something.
        let unrolling = usize::from(inner.is_some());
        1024 * (count.div_ceil(self.lanes()) * slices * (per_vector + unrolling) + per_row) / (count * slices)
    }

    /// The most registers that the values of one copy take at once.
    fn pressure(&self, vector: &Axis) -> usize {
        let exprs = &self.nest.exprs;
        let mut last_use: Vec<usize> = (0..exprs.len()).collect();
        let mut varies = Vec::with_capacity(exprs.len());
        for (number, (expr, _)) in exprs.iter().enumerate() {
            let args = if let Expr::Calc(_, args) = expr { &args[..] } else { &[] };
            args.iter().for_each(|&arg| last_use[arg] = number);
            let moves = self.accesses.loads[number].is_some_and(|pattern| !pattern.is_invariant(vector));
            varies.push(moves || args.iter().any(|&arg| varies[arg]));
        }
        let (mut dying, mut live, mut most) = (vec![0; exprs.len()], 0, 1);
        for (number, (expr, elem)) in exprs.iter().enumerate().filter(|&(number, _)| varies[number]) {
            let registers = self.registers(*elem);
            dying[last_use[number]] += registers;
            live = live + registers - dying[number];
            let working = if let Expr::Calc(calc, _) = expr { calc.temporaries() } else { 0 };
            most = most.max(live + working * registers);
        }
        most
    }

    /// The cycles along the longest chain of the body.
    fn latency(&self) -> usize {
        let mut ready: Vec<usize> = Vec::with_capacity(self.nest.exprs.len());
        for (expr, elem) in &self.nest.exprs {
            ready.push(match expr {
                Expr::Calc(calc, args) => {
                    args.iter().map(|&arg| ready[arg]).max().unwrap_or(0) + calc.latency(*elem)
                }
                _ => 0,
            });
        }
        ready.into_iter().max().unwrap_or(0)
    }

    /// The points of a step, and whether the steps are a loop.
    fn steps(&self, &Candidate { vector, inner, .. }: &Candidate) -> (usize, bool) {
        if vector.is_recurrent {
            return (1, true);
        }
        let (lanes, work) = (self.lanes(), self.work * slices(inner));
        let vectors = vector.count.most().div_ceil(lanes);
        let accumulates = |(pattern, mode): &(Pattern, Mode)| {
            matches!(mode, Mode::Reduce { .. }) && pattern.is_invariant(vector)
        };
        let accumulators = self.stores().filter(accumulates).count();
        let room = (self.target.registers() - 2).saturating_sub(accumulators) / self.pressure(vector);
        // A long chain needs copies to fill its waits, even if they spill.
        let chains = if self.work > OVERLAPPED { PER_CYCLE * self.latency() / work } else { 1 };
        let divides = |(expr, _): &(Expr, Elem)| matches!(expr, Expr::Calc(Calc::Binary(Binary::Div), _));
        let queues = self.target.is_widest() && self.nest.exprs.iter().any(divides);
        let limit = if queues { MOST_DIVIDING_COPIES } else { MOST_COPIES };
        let most =
            room.max(chains).min(self.target.unrolled_instructions / work).min(vectors).clamp(1, limit);
        let mut copies = 1 << most.ilog2();
        let Some(count) = vector.count.fixed() else {
            while copies > 1 && !vector.count.most().is_multiple_of(copies * lanes) {
                copies /= 2;
            }
            return (copies * lanes, true);
        };
        let is_short = vectors <= SHORT_ROW && vectors * work <= self.target.unrolled_instructions / 2;
        (copies * lanes, count >= 2 * copies * lanes && !is_short)
    }
}
