//! Finds the moments at which the slope jumps or bends, where they depend on what is differentiated.
//!
//! The steps' own derivative leaves such a moment where it is. So a step in which one of the slope's switches changes
//! side is taken again, shorter, until the change lies in a step of negligible length, to which `saltation` adds what is
//! missing. A kink is missing only from second derivatives. Where no derivative is taken, the compiler removes all this.

use super::march::NOISE;
use super::probe::{Jets, Probe};
use crate::api::{Tensor, cond, constant, full, jvp, select};
use crate::layout::{irregular, stopped};

/// The part of a usual step that is negligible, as a share of the relative tolerance and at most.
const NEGLIGIBLE: [f64; 2] = [0.03, 1e-4];
/// A level that stays this close to zero for a whole step, as a share of its tolerance, rests there.
const AT_REST: f64 = 1e-3;
/// The part of a step that is tried next if the moment should have been at its end, and if nothing is known.
const RETREATS: [f64; 2] = [0.98, 0.5];

/// A state and a time.
pub type Point = [Tensor; 2];
/// The slope, the switches' sides and their levels, given the captured tensors and the sides that are held.
pub type Switched<'a> = &'a dyn Fn(Point, &[Tensor], Tensor) -> [Tensor; 3];
/// The length that is negligible, or zero if no moment is sought, and the size of step to go on with after it.
pub type Search = [Tensor; 2];

pub struct Events<'a> {
    pub system: Switched<'a>,
    /// For each switch, whether the slope is known to be continuous there.
    pub kinks: &'a [bool],
    pub captured: &'a [Tensor],
    pub probe: &'a Probe,
    pub rtol: f64,
    pub epsilon: f64,
}

/// What the switches do in one step. Nothing here has a derivative.
pub struct Changes {
    /// The sides at its start and at its end.
    pub sides: [Tensor; 2],
    /// Which have changed, of those that matter at this order of derivative.
    pub changed: Tensor,
}

/// What is known of the switches at the start of a step.
pub struct Outlook {
    pub levels: Tensor,
    /// The levels' derivatives along the solution.
    pub rates: Tensor,
    /// How far the state's tolerances reach in each level.
    pub tolerances: Tensor,
    /// Whether each level may depend on what is differentiated.
    pub moves: Tensor,
}

/// What is seen of the moments that move in one step.
struct Sighting {
    /// Whether there is one, and whether the step ends past it.
    is_found: Tensor,
    is_reached: Tensor,
    /// The time to the first by Newton's method, or infinity, and how uncertain the rounding of the state makes that.
    time: Tensor,
    blur: Tensor,
}

/// What becomes of a step.
pub struct Verdict {
    pub is_accepted: Tensor,
    /// Whether it is accepted, and a moment lies in it.
    pub crosses: Tensor,
    /// The state past that moment.
    pub end: Tensor,
    /// That of the next step.
    pub size: Tensor,
    pub search: Search,
}

impl Events<'_> {
    /// Whether a derivative is taken that needs the moments.
    fn are_wanted(&self) -> Tensor {
        self.probe.orders[usize::from(!self.kinks.contains(&false))]
    }

    pub fn is_searching(&self, [window, _]: Search) -> Tensor {
        self.are_wanted() & window.gt(0)
    }

    /// The sides that hold no switch.
    pub fn free(&self) -> Tensor {
        full(self.kinks.len(), f64::NAN)
    }

    pub fn changes(&self, ends: [Point; 2]) -> Changes {
        let [old, new] = ends.map(|point| (self.system)(point, &stopped(self.captured), self.free())[1]);
        let matters = !constant(self.kinks.to_vec()) | self.probe.orders[1];
        Changes { sides: [old, new], changed: (old.lt(new) | old.gt(new)) & matters }
    }

    /// The first and second derivatives of the levels along the probes' direction, in which the state has these `jets`.
    pub fn drifts(&self, point: Point, jets: [Tensor; 2]) -> [Tensor; 2] {
        let levels = |x: &[Tensor], p: &[Tensor]| vec![(self.system)([x[0], x[1]], p, self.free())[2]];
        let still = point[1].zeros_like();
        let jets: Jets = [vec![jets[0], select(self.probe.by_time[0], 1, still)], vec![jets[1], still]];
        self.probe.through(levels, &point, jets).map(|jet| jet[0])
    }

    /// `allowed` is the error that each element of the state may have.
    pub fn outlook(&self, [y, t]: Point, allowed: Tensor) -> Outlook {
        let at = |point| (self.system)(point, &stopped(self.captured), self.free());
        let along = |direction: Point| jvp(|point| at(point)[2], [y, t], direction).1;
        let ([slope, _, levels], [first, second]) =
            (at([y, t]), self.drifts([y, t], [irregular(y, 0), y.zeros_like()]));
        Outlook {
            levels,
            rates: along([slope, t.ones_like()]),
            tolerances: along([irregular(y, 0) * allowed, t.zeros_like()]).abs(),
            moves: first.ne(0) | (second.ne(0) & self.probe.orders[1]),
        }
    }

    /// What moments that move lie in a step. A step's stages may cross a jump and be thrown back, so that it ends on the side
    /// where it began. Its `rough` state shows that.
    fn sight(&self, ends: [Point; 2], rough: Tensor, allowed: Tensor, search: Search) -> Sighting {
        let (lasts, h) = ([ends[1], [rough, ends[1][1]]], ends[1][1] - ends[0][1]);
        let changed = lasts.map(|last| self.changes([ends[0], last]).changed);
        let look = || {
            let Outlook { levels, rates, tolerances, moves } = self.outlook(ends[0], allowed);
            let is_usual = !self.is_searching(search) | (2.0 * h).ge(search[1]);
            let [reached, nearly] = [0, 1].map(|k| {
                let last = (self.system)(lasts[k], &stopped(self.captured), self.free())[2];
                changed[k] & moves & !(is_usual & (levels.abs() + last.abs()).lt(AT_REST * tolerances))
            });
            let times = -levels / rates;
            let times = select((reached | nearly) & times.ge(0), times, f64::INFINITY);
            let blurs = NOISE * self.epsilon / self.rtol * tolerances / rates.abs();
            let is_first = times.le(times.min().minimum(2.0 * h)) & blurs.is_finite();
            ([reached.any(), nearly.any()], [times.min(), select(is_first, blurs, 0).max()])
        };
        let none = || ([constant(false); 2], [f64::INFINITY, 0.0].map(|time| h.full_like(time)));
        let ([is_reached, is_near], [time, blur]) =
            cond(self.are_wanted() & (changed[0] | changed[1]).any(), look, none);
        Sighting { is_found: self.are_wanted() & (is_reached | is_near), is_reached, time, blur }
    }

    /// What becomes of the step between two `ends`. It was `planned` with one size, its error has `proposed` the next, and
    /// says whether it `is_accurate`.
    pub fn judge(
        &self,
        ends: [Point; 2],
        rough: Tensor,
        allowed: Tensor,
        search: Search,
        [planned, proposed]: [Tensor; 2],
        is_accurate: Tensor,
    ) -> Verdict {
        let Sighting { is_found, is_reached, time, blur } = self.sight(ends, rough, allowed, search);
        let ([[_, from], [next, to]], is_searching) = (ends, self.is_searching(search));
        let (h, share) = (to - from, (NEGLIGIBLE[0] * self.rtol).min(NEGLIGIBLE[1]));
        let least = 4.0 * NOISE * self.epsilon * from.abs().maximum(to.abs());
        let window = select(is_searching, search[0], share * h).maximum(least).maximum(blur);
        let usual = select(is_searching, search[1], planned);

        let (is_long, (shorter, wider)) = (is_found & h.gt(2.0 * window), closer(window, h, time));
        // Where only the rough state is across, that is taken, so it must be accurate.
        let is_coarse = is_found & !is_reached & h.gt(least) & (rough - next).abs().gt(allowed).any();
        let is_accepted = is_accurate & !is_long & !is_coarse;
        let crosses = is_found & is_accepted;
        let goes_on = select(is_found, !crosses, is_searching & !(is_accepted & h.ge(usual)));
        let size = select(is_coarse, RETREATS[1] * h, select(crosses, proposed.maximum(usual), proposed));
        Verdict {
            is_accepted,
            crosses,
            end: select(is_reached, next, rough),
            size: select(is_long, shorter, size),
            search: [select(goes_on, select(is_long, wider, window), 0), usual],
        }
    }
}

/// After a step of length `h` that was too long for the moment in it, which is expected after `time`: the next size, and
/// the length that is negligible then. The step stops just short of the moment, or from there goes just past it.
fn closer(window: Tensor, h: Tensor, time: Tensor) -> (Tensor, Tensor) {
    let is_close = time.le(window);
    let most = select(time.lt(1.01 * h), RETREATS[0] * h, RETREATS[1] * h);
    let size = select(is_close, time + window, (time - 0.5 * window).minimum(most));
    // The window grows, because the rounding of a level may keep it from moving in so short a step.
    (size, select(is_close, 2.0 * window, window))
}
