//! Minimisation of a function of a flat vector, by argmin's L-BFGS with the line search of Moré and Thuente.

use std::cell::RefCell;
use std::iter::successors;

use argmin::core::{CostFunction, Error, Gradient, IterState, Problem, Solver, State};
use argmin::solver::linesearch::MoreThuenteLineSearch;
use argmin::solver::quasinewton::LBFGS;

/// The number of steps that L-BFGS remembers.
const MEMORY: usize = 20;
/// More evaluations than this in one line search mean that it is lost.
const LINE_SEARCH_LIMIT: usize = 60;
/// How closely the place where a slope vanishes is looked for.
const EDGE_HALVINGS: usize = 20;

/// Gives the value and the gradient at a point. An error ends the search.
pub type Objective<'a, E> = dyn FnMut(&[f64]) -> Result<(f64, Vec<f64>), E> + 'a;

/// A point where the function has been evaluated.
#[derive(Clone)]
pub struct Point {
    /// Where it is.
    pub x: Vec<f64>,
    /// The value there.
    pub value: f64,
    /// The gradient there.
    pub gradient: Vec<f64>,
}

impl Point {
    /// The largest entry of the gradient.
    pub fn slope(&self) -> f64 {
        self.gradient.iter().fold(0.0, |most, entry| entry.abs().max(most))
    }

    /// Whether the value and the gradient are finite.
    pub fn is_finite(&self) -> bool {
        self.value.is_finite() && self.gradient.iter().all(|entry| entry.is_finite())
    }

    fn step(&self, length: f64) -> Vec<f64> {
        let slope = self.slope();
        self.x.iter().zip(&self.gradient).map(|(x, entry)| x - length * (entry / slope)).collect()
    }

    /// The size of the variables, for steps that are long or short beside it.
    fn scale(&self) -> f64 {
        self.x.iter().fold(0.0, |most, x| x.abs().max(most))
    }
}

/// Why a search ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// It is at a minimum, as far as the precision can tell.
    Converged,
    /// It has taken all the steps that it may.
    OutOfSteps,
    /// No step helps, although the function is not level: a kink, an edge of its domain, or no lower bound.
    Stalled,
    /// The slope underflowed on the way to a bound that is never reached.
    Faded,
}

/// How a search went.
pub struct Outcome {
    /// The lowest point that it met.
    pub best: Point,
    /// The number of its steps.
    pub steps: usize,
    /// Why it ended.
    pub ending: Ending,
}

/// The function, with the best point so far. argmin asks for value and gradient apart, so the last is kept too.
struct Search<'a, E> {
    function: &'a mut Objective<'a, E>,
    best: Point,
    last: Point,
    failure: Option<E>,
    evaluations_left: usize,
}

impl<E> Search<'_, E> {
    fn at(&mut self, x: &[f64]) -> Result<&Point, E> {
        if x != self.last.x {
            let (value, gradient) = (self.function)(x)?;
            self.last = Point { x: x.to_vec(), value, gradient };
            let flatter = value == self.best.value && self.last.slope() < self.best.slope();
            if self.last.is_finite() && (value < self.best.value || flatter) {
                self.best = self.last.clone();
            }
        }
        Ok(&self.last)
    }
}

/// The function as argmin sees it: divided by `unit`, which sets the length of the first step.
struct Scaled<'a, 'f, E> {
    search: &'a RefCell<Search<'f, E>>,
    unit: f64,
}

impl<E> Scaled<'_, '_, E> {
    /// An error only ends the line search. What the user must hear of is kept in `failure`.
    fn read<T>(&self, x: &[f64], part: impl FnOnce(&Point) -> T) -> Result<T, Error> {
        let search = &mut *self.search.borrow_mut();
        search.evaluations_left = search.evaluations_left.checked_sub(1).ok_or_else(|| Error::msg("lost"))?;
        match search.at(x) {
            Ok(point) if point.is_finite() && (point.value / self.unit).is_finite() => {
                return Ok(part(point));
            }
            Ok(_) => {}
            Err(failure) => search.failure = Some(failure),
        }
        Err(Error::msg("no value"))
    }
}

impl<E> CostFunction for Scaled<'_, '_, E> {
    type Param = Vec<f64>;
    type Output = f64;

    fn cost(&self, x: &Vec<f64>) -> Result<f64, Error> {
        self.read(x, |point| point.value / self.unit)
    }
}

impl<E> Gradient for Scaled<'_, '_, E> {
    type Param = Vec<f64>;
    type Gradient = Vec<f64>;

    fn gradient(&self, x: &Vec<f64>) -> Result<Vec<f64>, Error> {
        self.read(x, |point| point.gradient.iter().map(|entry| entry / self.unit).collect())
    }
}

/// Minimises `function`, whose results have the relative precision `epsilon`, from a finite `start`.
///
/// No tolerance suits every scale, so it goes on until rounding stops it. When a line search fails, as it does
/// on meeting a NaN, L-BFGS starts afresh from the best point, with a first step that is known to descend.
pub fn minimize<'a, E>(
    function: &'a mut Objective<'a, E>,
    start: Point,
    epsilon: f64,
    max_steps: usize,
    progress: &mut dyn FnMut(usize, &Point),
) -> Result<Outcome, E> {
    let first = start.clone();
    let search = RefCell::new(Search {
        function,
        best: start.clone(),
        last: start,
        failure: None,
        evaluations_left: 0,
    });
    let mut steps = 0;
    while steps < max_steps {
        let before = search.borrow().best.value;
        let Some(length) = descending_step(&mut search.borrow_mut(), epsilon)? else { break };
        let unit = search.borrow().best.slope() / length;
        steps += 1;
        run_lbfgs(Scaled { search: &search, unit }, epsilon, &mut |best| {
            steps += 1;
            progress(steps, best);
            steps < max_steps
        })?;
        if before - search.borrow().best.value <= 4.0 * epsilon * before.abs() {
            break;
        }
    }
    let mut search = search.into_inner();
    let ending = match is_level(&mut search, &first, epsilon)? {
        _ if steps >= max_steps => Ending::OutOfSteps,
        _ if fades(&mut search, &first, epsilon)? => Ending::Faded,
        true => Ending::Converged,
        false => Ending::Stalled,
    };
    Ok(Outcome { best: search.best, steps: steps.min(max_steps), ending })
}

/// The length of a step down the gradient that lowers the best value. The step is taken.
///
/// It is short, so as to stay in the valley that the user chose; the line search lengthens it if it can. Longer ones
/// are tried last, for a slope so gentle that rounding hides what a short step gains.
fn descending_step<E>(search: &mut Search<E>, epsilon: f64) -> Result<Option<f64>, E> {
    let from = search.best.clone();
    if from.slope() == 0.0 {
        return Ok(None);
    }
    let scale = if from.scale() > 0.0 { from.scale() } else { 1.0 };
    let shorter =
        successors(Some(1e-4), |part| Some(part / 8.0)).take_while(|&part| part > epsilon * epsilon);
    for length in shorter.chain([1e-3, 1e-2, 1e-1]).map(|part| part * scale).chain([1e-4, 1e-2]) {
        let trial = search.at(&from.step(length))?;
        if trial.is_finite() && trial.value < from.value {
            return Ok(Some(length));
        }
    }
    Ok(None)
}

/// Runs from the best point until a line search fails, the value stops falling or `go_on` says no.
fn run_lbfgs<E>(function: Scaled<E>, epsilon: f64, go_on: &mut dyn FnMut(&Point) -> bool) -> Result<(), E> {
    let search = function.search;
    let mut solver = LBFGS::new(MoreThuenteLineSearch::new(), MEMORY);
    let mut problem = Problem::new(function);
    search.borrow_mut().evaluations_left = LINE_SEARCH_LIMIT;
    let start = IterState::new().param(search.borrow().best.x.clone());
    let mut outcome = solver.init(&mut problem, start);
    let mut idle = 0;
    while let Ok((mut state, _)) = outcome {
        let before = search.borrow().best.value;
        if state.terminated() || idle == 3 || !go_on(&search.borrow().best) {
            break;
        }
        search.borrow_mut().evaluations_left = 2 * LINE_SEARCH_LIMIT;
        state.increment_iter();
        outcome = solver.next_iter(&mut problem, state);
        idle = if before - search.borrow().best.value <= epsilon * before.abs() { idle + 1 } else { 0 };
    }
    search.borrow_mut().failure.take().map_or(Ok(()), Err)
}

/// Whether the best point is a minimum as far as the precision can tell: the gradient is small beside the
/// value, or it turns round within a short step.
fn is_level<E>(search: &mut Search<E>, first: &Point, epsilon: f64) -> Result<bool, E> {
    let (best, slope) = (search.best.clone(), search.best.slope());
    if slope == 0.0 {
        return Ok(true);
    }
    let tolerance = epsilon.cbrt();
    let scale = best.scale().max(tolerance * first.scale()).max(f64::MIN_POSITIVE);
    let beyond = search.at(&best.step(tolerance * scale))?;
    let turns = beyond.gradient.iter().zip(&best.gradient).map(|(a, b)| a * (b / slope)).sum::<f64>() <= 0.0;
    let flat = slope * scale <= tolerance * best.value.abs();
    Ok(beyond.is_finite() && (turns || flat))
}

/// Whether the slope is gone at the best point and beyond it because it underflowed, as that of `exp` does. At
/// the edge of a truly level region, it falls to zero from a normal number.
fn fades<E>(search: &mut Search<E>, first: &Point, epsilon: f64) -> Result<bool, E> {
    let tiny = if epsilon > f64::EPSILON { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    let best = search.best.clone();
    let mut slope_at = |part: f64| {
        let x: Vec<f64> = first.x.iter().zip(&best.x).map(|(from, to)| from + part * (to - from)).collect();
        search.at(&x).map(Point::slope)
    };
    if best.slope() >= tiny || first.slope() < tiny || slope_at(2.0)? >= tiny {
        return Ok(false);
    }
    let (mut sloping, mut level) = (0.0, 2.0);
    for _ in 0..EDGE_HALVINGS {
        let middle = (sloping + level) / 2.0;
        match slope_at(middle)? {
            0.0 => level = middle,
            slope if slope < tiny => return Ok(true),
            _ => sloping = middle,
        }
    }
    Ok(false)
}
