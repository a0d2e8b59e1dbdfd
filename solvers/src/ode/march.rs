//! Chooses the steps: a scan over the times, with a loop inside that steps until it has reached the next.
//!
//! So reverse mode keeps the state at each time, and the steps of only one interval at once.

use super::events::{Events, Search, Switched};
use super::probe::{Jets, Probe};
use super::saltation::{Crossing, variation};
use super::{OdeOptions, Step, explicit, stiff};
use crate::api::{
    DType, Operand, Tensor, Tree, apply, cond, constant, scan, select, try_while_loop, while_loop,
    with_captures,
};
use crate::layout::stopped;

/// The share of the step that the error estimate allows which is taken.
const SAFETY: f64 = 0.9;
/// The least and the greatest factor from one step's size to the next.
const FACTORS: [f64; 2] = [0.2, 8.0];
/// A step grows by up to this factor to end at a time that must be met, so that no sliver is left.
const STRETCH: f64 = 1.01;
/// The units of rounding by which a time or a state is uncertain.
pub const NOISE: f64 = 16.0;
/// Where a probe is not finite, its neighbours' error may be unknown. Then a step is at most this part of the whole span.
const BLIND_STEP: f64 = 1e-3;
/// Reverse mode computes the stages of a larger state again, in place of reserving memory for them.
const SMALL_STATE: usize = 16;
/// The most elements of states that it reserves. Past that the steps go in runs, and it keeps those of one run at a time.
const MOST_RESERVED: usize = 1 << 24;

/// The time, and the last accepted step's [memory](Step::memory) and [dense output](Step::dense).
type Solution = (Tensor, Vec<Tensor>, Vec<Tensor>);
/// The size of the next step, the number of steps so far, whether there can be another, the probes of the memory, and
/// the search for a moment.
type Control = (Tensor, Tensor, Tensor, Jets, Search);
/// A step from its memory, its two times and the captured tensors, to the next memory and its error, and to its dense
/// output and [rough state](Step::rough).
type Stepper<'a> = &'a dyn Fn(&[Tensor], [Tensor; 2], &[Tensor]) -> [Vec<Tensor>; 2];

pub struct Problem<'a> {
    /// The slope at a state and a time, given the captured tensors.
    pub system: &'a dyn Fn(Tensor, Tensor, &[Tensor]) -> Tensor,
    /// The same with its switches, and which of those are [kinks](Events::kinks).
    pub switched: Switched<'a>,
    pub kinks: Vec<bool>,
    pub captured: &'a [Tensor],
    pub options: OdeOptions,
    pub epsilon: f64,
}

impl Problem<'_> {
    /// The states at all the times but the first, as rows.
    pub fn states(&self, y0: Tensor, times: Tensor) -> Tensor {
        let (is_stiff, t0, last) = (self.options.stiff, times.at(0), times.at(-1));
        let probe = Probe::new(y0, times, self.captured);
        let (memory, jets) = self.start(y0, t0, probe.first.clone(), &probe);

        // The step is traced once, for the solution and the probes.
        let method = if is_stiff { stiff::step } else { explicit::step };
        let step = |(memory, [t, end], p): (Vec<Tensor>, [Tensor; 2], Vec<Tensor>)| {
            let Step { mut memory, rough, error, mut dense } =
                method(&|y, t| (self.system)(y, t, &p), &memory, t, end);
            memory.push(error);
            dense.push(rough.stop_gradient());
            [memory, dense]
        };
        let (step, none) = with_captures(step, &(memory.clone(), [t0; 2], self.captured.to_vec()));
        let step =
            |memory: &[Tensor], span, p: &[Tensor]| step.call((memory.to_vec(), span, p.to_vec()), &none);

        let dense = if is_stiff { Vec::new() } else { explicit::unstepped(&memory, t0) };
        let control = (
            self.first_size(y0, t0, last),
            constant(0i64),
            constant(self.options.max_steps > 0),
            jets,
            [t0.zeros_like(); 2],
        );
        let interval = |state: (Solution, Control), time: Tensor| {
            let goes_on = |((t, ..), (_, _, is_alive, ..)): (Solution, Control)| is_alive & t.lt(time);
            // The stiff method has no dense output, so it meets each time.
            let attempt =
                |state| self.attempt(state, if is_stiff { time } else { last }, last - t0, &step, &probe);
            let (most, run) = (self.options.max_steps, self.options.max_steps.isqrt().max(1));
            let state = if most.saturating_mul(y0.size()) <= MOST_RESERVED {
                while_loop(goes_on, attempt, state, most)
            } else {
                while_loop(
                    goes_on,
                    |state| try_while_loop(goes_on, attempt, state, run).0,
                    state,
                    most.div_ceil(run),
                )
            };
            let (t, memory, dense) = &state.0;
            let is_reached = t.ge(time);
            let y = if is_stiff {
                memory[0]
            } else {
                explicit::interpolated(memory, dense, select(is_reached, time, *t))
            };
            (state, (y, is_reached))
        };
        let (states, are_reached) = scan(interval, ((t0, memory, dense), control), times.take(1.., 0)).1;
        // A factor that is NaN at every order of derivative, by the state or by the time.
        states * select(are_reached, 1.0, (times.take(1.., 0) + f64::NAN).exp()).unsqueeze(1)
    }

    /// The memory of a method that starts at this state, and its probes from those of the state.
    fn start(&self, y: Tensor, t: Tensor, jets: Jets, probe: &Probe) -> (Vec<Tensor>, Jets) {
        let memory = |y: Tensor, t: Tensor, p: &[Tensor]| match self.options.stiff {
            true => vec![y],
            false => explicit::start(&|y, t| (self.system)(y, t, p), y, t),
        };
        let jets = probe.through(|y, p| memory(y[0], t.stop_gradient(), p), &[y], jets);
        (memory(y, t, self.captured), jets.map_leaves(|jet| select(jet.is_finite(), jet, 0.0)))
    }

    /// A step in which the state changes by a hundredth, or a small part of the whole span where that says nothing.
    fn first_size(&self, y: Tensor, t: Tensor, last: Tensor) -> Tensor {
        let (span, slope) = (last - t, (self.system)(y, t, self.captured));
        let [size, speed] = [y, slope].map(|x| (x / self.allowed(y.abs(), 1.0)).square().mean().sqrt());
        let wanted =
            select(size.gt(1e-5) & speed.gt(1e-5), (0.01 * size / speed).minimum(0.01 * span), 1e-6 * span);
        select(wanted.is_finite(), wanted, 1e-6).maximum(64.0 * self.epsilon * t.abs()).stop_gradient()
    }

    /// What the tolerances allow for elements of this magnitude, where the absolute one counts `weight` times.
    fn allowed(&self, magnitude: Tensor, weight: impl Operand) -> Tensor {
        let least =
            if magnitude.dtype() == DType::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        (magnitude.full_like(self.options.atol) * magnitude.full_like(weight)).maximum(least)
            + self.options.rtol * magnitude
    }

    fn error_order(&self) -> f64 {
        if self.options.stiff { stiff::ERROR_ORDER } else { explicit::ERROR_ORDER }
    }

    /// The mean square of a step's error over what is allowed, at its worst among the state and the derivatives that are
    /// taken. `state` and each of `probes` are the values before and after the step, and the error.
    fn excess(
        &self,
        state: [Tensor; 3],
        probes: [[Tensor; 3]; 2],
        [from, to, whole]: [Tensor; 3],
        probe: &Probe,
    ) -> Tensor {
        let ([y, next, error], h) = (state, to - from);
        // A jump of the slope cannot be placed more exactly than the time is rounded.
        let blur = |old: Tensor, new: Tensor| NOISE * self.epsilon * to.abs() / h * (new - old).abs();
        let allowed =
            |old: Tensor, new: Tensor| self.allowed(old.abs().maximum(new.abs()), 1.0) + blur(old, new);
        let mut worst = (error / allowed(y, next)).square().mean();
        let mut count =
            |is_wanted: Tensor, excess: Tensor| worst = select(is_wanted, worst.maximum(excess), worst);

        // A derivative that is zero by cancellation has the state's rounding errors.
        let noise = NOISE * self.epsilon * y.abs();
        for ([old, new, error], is_wanted) in probes.into_iter().zip(probe.orders) {
            // An element that is not finite is lost already, and must not stop the others.
            let (ratios, blind) = (
                error / (allowed(old, new) + noise),
                (h / (BLIND_STEP * whole)).powi(2 * self.error_order() as usize),
            );
            let is_known = ratios.is_finite() & new.is_finite();
            count(
                is_wanted,
                select(is_known, ratios, 0.0).square().mean().maximum(select(is_known.all(), 0.0, blind)),
            );
        }
        // Each derivative by time divides the error by the step, as it does these terms of Taylor's series. On a stiff
        // problem the error may fall more slowly than the second, so no step would do.
        let bend = 2.0 * (next - y - h * (self.system)(y, from, &stopped(self.captured)));
        for ((term, weight), is_wanted) in [(next - y, h), (bend, h * h)]
            .into_iter()
            .zip(probe.by_time)
            .take(if self.options.stiff { 1 } else { 2 })
        {
            count(
                is_wanted,
                (error / (self.allowed(term.abs(), weight) + blur(y, next) + noise)).square().mean(),
            );
        }
        worst
    }

    /// Tries one step, which does not pass `limit`. The `whole` is from the first time to the last.
    fn attempt(
        &self,
        (solution, control): (Solution, Control),
        limit: Tensor,
        whole: Tensor,
        step: Stepper<'_>,
        probe: &Probe,
    ) -> (Solution, Control) {
        let ((t, memory, _), (size, steps, _, jets, search)) = (&solution, control);
        let events = (!self.kinks.is_empty()).then(|| Events {
            system: self.switched,
            kinks: &self.kinks,
            captured: self.captured,
            probe,
            rtol: self.options.rtol,
            epsilon: self.epsilon,
        });
        let stretched = STRETCH * size;
        let reach =
            events.as_ref().map_or(stretched, |events| select(events.is_searching(search), size, stretched));
        let is_cut = (*t + reach).ge(limit);
        let span = [*t, select(is_cut, limit, *t + size)];
        let once = |(memory, span, p): (Vec<Tensor>, _, Vec<Tensor>)| step(&memory, span, &p);
        let given = (memory.clone(), span, self.captured.to_vec());
        let [mut next, mut dense] =
            if memory[0].size() > SMALL_STATE { apply::checkpoint(once, given) } else { once(given) };
        let rough = dense.pop().expect("a step's rough state comes last");

        let [from, to] = span.map(Tensor::stop_gradient);
        let mut next_jets =
            probe.through(|memory, p| step(memory, [from, to], p)[0].clone(), memory, jets.clone());
        let measured = |old: &[Tensor], new: &mut Vec<Tensor>| {
            [old[0], new[0], new.pop().expect("a step's error comes last")].map(Tensor::stop_gradient)
        };
        let probes = [0, 1].map(|k| measured(&jets[k], &mut next_jets[k]));
        let excess =
            self.excess(measured(memory, &mut next), probes, [from, to, whole.stop_gradient()], probe);
        let mut is_accepted = excess.le(1);

        let factor =
            (SAFETY * (excess.log() * (-0.5 / self.error_order())).exp()).clamp(FACTORS[0], FACTORS[1]);
        let proposed = (to - from) * select(factor.is_nan(), FACTORS[0], factor);
        let (planned, mut search) = (size, search);
        let mut size = select(is_accepted & is_cut, proposed.maximum(size), proposed);
        if let Some(events) = &events {
            let ends = [[memory[0].stop_gradient(), from], [next[0].stop_gradient(), to]];
            let allowed = self.allowed(ends[0][0].abs(), 1.0);
            let verdict = events.judge(ends, rough, allowed, search, [planned, size], is_accepted);
            (is_accepted, size, search) = (verdict.is_accepted, verdict.size, verdict.search);
            let cross = || {
                let crossing =
                    Crossing { events, start: [memory[0], *t], end: [verdict.end, to], allowed, usual: size };
                let [shift, kick] = crossing.gains(jets[0][0]);
                let jets = [vec![next_jets[0][0] + kick], vec![next_jets[1][0]]];
                self.start(verdict.end + variation(next[0]) + shift, span[1], jets, probe)
            };
            (next, next_jets) = cond(verdict.crosses, cross, || (next.clone(), next_jets.clone()));
        }
        let now = select(is_accepted, to, from);
        // A step must move the time by several units of rounding, or a smaller one could round to the same.
        let is_alive = (steps + 1).lt(self.options.max_steps) & (now + 0.125 * size).gt(now);
        let jets = next_jets.zip_leaves(&jets, |new, old| select(is_accepted & new.is_finite(), new, old));
        // Unlike a select, a branch keeps the NaNs of a rejected step out of derivatives through products and solves.
        let solution = cond(is_accepted, || (span[1], next, dense), || solution.clone());
        (solution, (size, steps + 1, is_alive, jets, search))
    }
}
