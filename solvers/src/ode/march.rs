//! Chooses the steps: a scan over the times, with a loop inside that steps until it has reached the next.
//!
//! So reverse mode keeps the state at each time, and the steps of only one interval at once.

use super::probe::{Jets, Probe};
use super::{OdeOptions, Step, explicit, stiff};
use crate::api::{
    DType, Tensor, apply, cond, constant, scan, select, try_while_loop, while_loop, with_captures,
};

/// The share of the step that the error estimate allows which is taken.
const SAFETY: f64 = 0.9;
/// The least and the greatest factor from one step's size to the next.
const FACTORS: [f64; 2] = [0.2, 8.0];
/// A step grows by up to this factor to end at a time that must be met, so that no sliver is left.
const STRETCH: f64 = 1.01;
/// Reverse mode computes the stages of a larger state again, in place of reserving memory for them.
const SMALL_STATE: usize = 16;
/// The most elements of states that it reserves. Past that the steps go in runs, and it keeps those of one run at a time.
const MOST_RESERVED: usize = 1 << 24;

/// The time, and the last accepted step's [memory](Step::memory) and [dense output](Step::dense).
type Solution = (Tensor, Vec<Tensor>, Vec<Tensor>);
/// The size of the next step, the number of steps so far, whether there can be another, and the probes of the memory.
type Control = (Tensor, Tensor, Tensor, Jets);
/// A step from its memory, its two times and the captured tensors, to the next memory, its error and its dense output.
type Stepper<'a> = &'a dyn Fn(&[Tensor], [Tensor; 2], &[Tensor]) -> [Vec<Tensor>; 2];

pub struct Problem<'a> {
    /// The slope at a state and a time, given the captured tensors.
    pub system: &'a dyn Fn(Tensor, Tensor, &[Tensor]) -> Tensor,
    pub captured: &'a [Tensor],
    pub options: OdeOptions,
    pub epsilon: f64,
}

impl Problem<'_> {
    /// The states at all the times but the first, as rows.
    pub fn states(&self, y0: Tensor, times: Tensor) -> Tensor {
        let (is_stiff, t0, last) = (self.options.stiff, times.at(0), times.at(-1));
        let start = |y: Tensor, t: Tensor, p: &[Tensor]| match is_stiff {
            true => vec![y],
            false => explicit::start(&|y, t| (self.system)(y, t, p), y, t),
        };
        let (memory, probe) = (start(y0, t0, self.captured), Probe::new(y0, times, self.captured));
        let jets = probe.through(|y, p| start(y[0], t0.stop_gradient(), p), &[y0], probe.first.clone());

        // The step is traced once, for the solution and the probes.
        let method = if is_stiff { stiff::step } else { explicit::step };
        let step = |(memory, [t, end], p): (Vec<Tensor>, [Tensor; 2], Vec<Tensor>)| {
            let Step { mut memory, error, dense } = method(&|y, t| (self.system)(y, t, &p), &memory, t, end);
            memory.push(error);
            [memory, dense]
        };
        let (step, none) = with_captures(step, &(memory.clone(), [t0; 2], self.captured.to_vec()));
        let step =
            |memory: &[Tensor], span, p: &[Tensor]| step.call((memory.to_vec(), span, p.to_vec()), &none);

        let dense = if is_stiff { Vec::new() } else { explicit::unstepped(&memory, t0) };
        let control =
            (self.first_size(y0, t0, last), constant(0i64), constant(self.options.max_steps > 0), jets);
        let interval = |state: (Solution, Control), time: Tensor| {
            let goes_on = |((t, ..), (_, _, is_alive, _)): (Solution, Control)| is_alive & t.lt(time);
            // The stiff method has no dense output, so it meets each time.
            let attempt = |state| self.attempt(state, if is_stiff { time } else { last }, &step, &probe);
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
        // A product, so that the derivatives of a state that was not reached are NaN too.
        states * select(are_reached, states.at((0, 0)).ones_like(), f64::NAN).unsqueeze(1)
    }

    /// A step in which the state changes by a hundredth, or a small part of the whole span where that says nothing.
    fn first_size(&self, y: Tensor, t: Tensor, last: Tensor) -> Tensor {
        let (span, slope) = (last - t, (self.system)(y, t, self.captured));
        let [size, speed] = [y, slope].map(|x| self.excess(x, y.abs(), None).sqrt());
        let wanted =
            select(size.gt(1e-5) & speed.gt(1e-5), (0.01 * size / speed).minimum(0.01 * span), 1e-6 * span);
        select(wanted.is_finite(), wanted, 1e-6).maximum(64.0 * self.epsilon * t.abs()).stop_gradient()
    }

    /// The mean square of an error over what the tolerances allow for elements of this magnitude, and any `noise`.
    fn excess(&self, error: Tensor, magnitude: Tensor, noise: Option<Tensor>) -> Tensor {
        let least = if error.dtype() == DType::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        let allowed = self.options.atol.max(least) + self.options.rtol * magnitude;
        (error / noise.map_or(allowed, |noise| allowed + noise)).square().mean()
    }

    /// Tries one step, which does not pass `limit`.
    fn attempt(
        &self,
        (solution, control): (Solution, Control),
        limit: Tensor,
        step: Stepper<'_>,
        probe: &Probe,
    ) -> (Solution, Control) {
        let ((t, memory, _), (size, steps, _, jets)) = (&solution, control);
        let is_cut = (*t + STRETCH * size).ge(limit);
        let span = [*t, select(is_cut, limit, *t + size)];
        let once = |(memory, span, p): (Vec<Tensor>, _, Vec<Tensor>)| step(&memory, span, &p);
        let given = (memory.clone(), span, self.captured.to_vec());
        let [mut next, dense] =
            if memory[0].size() > SMALL_STATE { apply::checkpoint(once, given) } else { once(given) };

        let [from, to] = span.map(Tensor::stop_gradient);
        let mut next_jets =
            probe.through(|memory, p| step(memory, [from, to], p)[0].clone(), memory, jets.clone());
        let measure = |old: &[Tensor], new: &mut Vec<Tensor>, noise| {
            let error = new.pop().expect("a step's error comes last");
            self.excess(error, old[0].abs().maximum(new[0].abs()), noise).stop_gradient()
        };
        let mut excess = measure(memory, &mut next, None);
        for ((old, new), is_wanted) in jets.iter().zip(&mut next_jets).zip(probe.orders) {
            // A derivative that is zero by cancellation has the state's rounding errors. One that is not finite is lost
            // already, and must not stop the state.
            let own = measure(old, new, Some(16.0 * self.epsilon * memory[0].abs()));
            excess = select(is_wanted & own.is_finite(), excess.maximum(own), excess);
        }
        let is_accepted = excess.le(1);

        let order = if self.options.stiff { stiff::ERROR_ORDER } else { explicit::ERROR_ORDER };
        let factor = (SAFETY * (excess.log() * (-0.5 / order)).exp()).clamp(FACTORS[0], FACTORS[1]);
        let proposed = (to - from) * select(factor.is_nan(), FACTORS[0], factor);
        let size = select(is_accepted & is_cut, proposed.maximum(size), proposed);
        let now = select(is_accepted, to, from);
        // A step must move the time by several units of rounding, or a smaller one could round to the same.
        let is_alive = (steps + 1).lt(self.options.max_steps) & (now + 0.125 * size).gt(now);
        let kept = |k: usize| {
            Vec::from_iter(
                next_jets[k].iter().zip(&jets[k]).map(|(&new, &old)| select(is_accepted, new, old)),
            )
        };
        // Unlike a select, a branch keeps the NaNs of a rejected step out of derivatives through products and solves.
        let solution = cond(is_accepted, || (span[1], next, dense), || solution.clone());
        (solution, (size, steps + 1, is_alive, [0, 1].map(kept)))
    }
}
