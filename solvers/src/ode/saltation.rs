//! What the derivatives of the state gain where the slope jumps or bends at a moment that moves.
//!
//! If the moment comes `δ` later, the state follows the old slope for that long, and is then taken back by the new one.
//! `δ` is zero, and so is the change of the state, but their derivatives are not. Two steps of Newton's method for `δ`,
//! and the midpoint rule for each flow, make them exact up to the second.
//!
//! Switches that change together but move apart are crossed one after another, while the others are held.

use super::events::{Changes, Events, Outlook, Point};
use crate::api::{Tensor, apply, arange, jvp, select, try_while_loop};
use crate::layout::{irregular, stopped};

/// The most switches of one moment that can move apart.
const MOST_APART: usize = 256;
/// A switch that has changed is at its own moment, and was not carried along by another, if that is this many steps away.
const NEAR: f64 = 4.0;
/// Moments move together if their derivatives are within this many units of rounding.
const TOGETHER: f64 = 64.0;

/// A zero with the derivatives of `x`.
pub fn variation(x: Tensor) -> Tensor {
    apply::custom_jvp(Tensor::zeros_like, |_, dx| dx, x)
}

/// The variation of a point after it has followed `slope`, which takes variations, for the time `delay`.
fn flow(slope: &dyn Fn(Point) -> Tensor, [y, t]: Point, delay: Tensor) -> Point {
    let middle = [y + 0.5 * delay * slope([y, t]), t + 0.5 * delay];
    [y + delay * slope(middle), t + delay]
}

/// A step of negligible length in which switches change.
pub struct Crossing<'a> {
    pub events: &'a Events<'a>,
    /// Its start, with the derivatives.
    pub start: Point,
    pub end: Point,
    /// The error that each element of the state may have.
    pub allowed: Tensor,
    /// The length of a usual step.
    pub usual: Tensor,
}

impl Crossing<'_> {
    /// A zero whose derivatives are what those of the state gain, and what its first `jet` gains. The derivatives are NaN
    /// where there are none, or more than two are taken.
    pub fn gains(&self, jet: Tensor) -> [Tensor; 2] {
        let (events, ends) = (self.events, [self.start.map(Tensor::stop_gradient), self.end]);
        let ([y, t], Changes { sides: [old, new], changed }) = (ends[0], events.changes(ends));
        let Outlook { levels, rates, tolerances, moves } = events.outlook(ends[0], self.allowed);
        let near = changed & (levels / rates).abs().le(NEAR * (self.end[1] - t));
        // The probes leave out how the state depends on the times.
        let jet = jet + select(events.probe.by_time[0], irregular(y, 0), 0);
        let delays = -events.drifts(ends[0], [jet, y.zeros_like()])[0] / rates;

        let cross = |(waiting, [shift, kick], is_sound): (Tensor, [Tensor; 2], Tensor)| {
            let k = (waiting & moves).cast(t.dtype()).argmax();
            let delay = delays.at(k);
            let is_alike = (delays - delay).abs().le(TOGETHER * events.epsilon * delay.abs());
            let later = waiting & !(moves & is_alike) & arange(events.kinks.len()).cast(k.dtype()).ne(k);
            let held = [select(near & !waiting, new, f64::NAN), select(later, old, f64::NAN)];
            let (shift, jump, [before, after]) = self.one(k, held, shift);
            // The solution slides along a switch whose sides both lead back to it.
            let slides = (before * after).lt(0) & (after.abs() * self.usual).gt(tolerances.at(k));
            (later, [shift, kick + jump * delay], is_sound & !slides)
        };
        let first = (near, [y.zeros_like(); 2], y.is_finite().all());
        let goes_on = |(waiting, ..): (Tensor, [Tensor; 2], Tensor)| (waiting & moves).any();
        let ((waiting, [shift, kick], is_sound), _) =
            try_while_loop(goes_on, cross, first, events.kinks.len().min(MOST_APART));

        // A level that stays at zero, as that of the greatest element in `argmax` does, belongs to no one moment.
        let moving = near & moves;
        let is_apart = (near & !moves).any()
            | (select(moving, delays, f64::NEG_INFINITY).max())
                .gt(select(moving, delays, f64::INFINITY).min());
        let is_unclear = is_apart & (changed & levels.eq(0) & rates.eq(0)).any();
        // Nor has one that stands for many steps of a loop.
        let pooled = changed & moves & old.floor().ne(old);
        let is_sound = is_sound & !pooled.any();
        let is_lost =
            !is_sound | (waiting & moves).any() | (moving.any() & (is_unclear | events.probe.beyond));
        let [slope, _, levels] = (events.system)(self.start, events.captured, events.free());
        let undefined = (slope.sum() + select(moving | pooled, levels, 0).sum() + f64::NAN).exp();
        [variation(shift + select(is_lost, undefined, 0)), select(kick.is_finite(), kick, 0)]
    }

    /// Crosses the switch `k`, with these sides `held` before and after it, from a state that has gained `shift`. Gives
    /// what it has gained then, the old slope less the new, and the rate of the level under each.
    fn one(&self, k: Tensor, held: [Tensor; 2], shift: Tensor) -> (Tensor, Tensor, [Tensor; 2]) {
        let (events, ends) = (self.events, [self.start.map(Tensor::stop_gradient), self.end]);
        let fixed = stopped(events.captured);
        let at = |side: usize, [y, t]: Point, p: &[Tensor]| {
            (events.system)([ends[side][0] + y, ends[side][1] + t], p, held[side])
        };
        let still = self.end.map(Tensor::zeros_like);
        let slopes = [0, 1].map(|side| at(side, still, &fixed)[0]);
        let rates =
            slopes.map(|slope| jvp(|x| at(0, x, &fixed)[2].at(k), still, [slope, still[1].ones_like()]).1);

        let [old, new] = [0, 1].map(|side| move |x: Point| at(side, x, events.captured)[0]);
        let newton = |x: Point| -variation(at(0, x, events.captured)[2].at(k)) / rates[0];
        let [y, t] = self.start.map(variation);
        let rough = newton([y + shift, t]);
        let delay = rough + newton(flow(&old, [y + shift, t], rough));
        let [back, _] = flow(&new, flow(&old, [y + shift, t], delay), -delay);
        (variation(back - y), slopes[0] - slopes[1], rates)
    }
}
