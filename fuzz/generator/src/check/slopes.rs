//! The derivative of a whole program along one direction, in three ways.
//!
//! Reverse mode is the transpose of forward mode, so both share each rule. Finite differences are what can
//! show a rule to be wrong.

use gradlift::{Array, DType, Tensor, jvp, parameter, vjp};
use gradlift_trace::graph::Graph;
use gradlift_trace::optimise;

use super::leeway::{Outcome, Probe, Rounding};
use super::stairs::stairs;
use super::{Failure, Law, Notes, bits_of, interpreted};
use crate::Program;
use crate::build::{Tracer, recorded};
use crate::data::{self, Flavour};
use crate::dice::Dice;

const PROBES: u64 = 24;
const LEAST_STEP: f64 = 1e-9;

/// The program's results against fixed weights, and the slope of that by each mode.
#[derive(Clone, Copy)]
struct Figures {
    loss: f64,
    forward: f64,
    reverse: f64,
}

fn figures(outcome: Outcome) -> Figures {
    let [loss, forward, reverse] =
        [0, 1, 2].map(|k| outcome.as_ref().map_or(f64::NAN, |all| f64::from_bits(all[k][0])));
    Figures { loss, forward, reverse }
}

fn is_inexact(dtype: DType) -> bool {
    dtype.real().is_float()
}

/// The real part of the Hermitian product.
fn product(us: &[Tensor], vs: &[Tensor]) -> Tensor {
    us.iter().zip(vs).map(|(u, v)| (u.conj() * *v).real().cast(DType::F64).sum()).sum()
}

/// The outputs of the graph that [`figures`] reads. There is a direction for each inexact input.
fn all_three(tracer: &Tracer, inputs: Vec<Tensor>, directions: &[Array]) -> Vec<Tensor> {
    let f = |moved: Vec<Tensor>| {
        let mut moved = moved.into_iter();
        let all = inputs.iter().filter_map(|&x| if is_inexact(x.dtype()) { moved.next() } else { Some(x) });
        tracer.function(all.collect()).into_iter().filter(|y| is_inexact(y.dtype())).collect::<Vec<_>>()
    };
    let xs: Vec<_> = inputs.iter().copied().filter(|x| is_inexact(x.dtype())).collect();
    let vs: Vec<_> = directions.iter().map(parameter).collect();
    let (ys, tangents) = jvp(f, xs.clone(), vs.clone());
    let weight = |y: &Tensor| parameter(data::array(&mut Dice(1), Flavour::Generic, y.dtype(), &y.shape()));
    let us: Vec<_> = ys.iter().map(weight).collect();
    let cotangents = vjp(f, xs).1(us.clone());
    vec![product(&us, &ys), product(&us, &tangents), product(&cotangents, &vs)]
}

/// How far rounding moves a figure, in each of a number of runs. It is infinite where one is not a number.
fn noise(graph: &Graph, inputs: &[Vec<u64>], distance: impl Fn(Figures) -> f64) -> impl Iterator<Item = f64> {
    let moved = move |number| distance(figures(Probe::run(graph, inputs, Rounding::All, number))).abs();
    (0..PROBES).map(moved).map(|noise| if noise.is_nan() { f64::INFINITY } else { noise })
}

pub fn check(program: &Program, arguments: &[Array], notes: &mut Notes) -> Result<(), Failure> {
    let dice = &mut Dice(program.data_seed.into());
    let moving = arguments.iter().filter(|x| is_inexact(x.dtype()));
    let directions: Vec<_> =
        moving.map(|x| data::array(dice, Flavour::Generic, x.dtype(), x.shape())).collect();
    if directions.is_empty() {
        return Ok(());
    }
    let mut tracer = Tracer::new(program);
    tracer.reversed = true;
    let recording = recorded(arguments, |inputs| all_three(&tracer, inputs, &directions));
    let recording = recording.map_err(Law::Traces.broken())?;
    // As constants, the weights and directions would be folded, where no probe sees the rounding.
    let (graph, hidden) = (&optimise(&recording.graph, false), bits_of(&recording.parameters));

    let inputs = &[bits_of(arguments), hidden.clone()].concat();
    let Figures { forward, reverse, .. } = figures(interpreted(graph, inputs));
    if forward.is_finite() && reverse.is_finite() {
        notes.compares_modes = forward != 0.0;
        let moved = |probe: Figures| (probe.forward - forward).abs() + (probe.reverse - reverse).abs();
        let explains = |noise: f64| (forward - reverse).abs() <= 16.0 * noise || noise > 0.01 * forward.abs();
        if forward != reverse && !noise(graph, inputs, moved).any(explains) {
            return Err(Law::ModesAgree.broken()(format!(
                "forward gives {forward:?}, and reverse {reverse:?}"
            )));
        }
    }
    if tracer.hides_slopes.get() || directions.iter().any(|v| v.dtype().real() != DType::F64) {
        return Ok(());
    }
    // Other data would sit on kinks, where a derivative is a convention.
    let flavour = if program.flavour() == Flavour::Positive { Flavour::Positive } else { Flavour::Generic };
    against_differences(graph, &data::arguments(program, flavour), &directions, &hidden, notes)
}

/// Fails only where the function is plainly smooth: where differences to both sides, over steps of very
/// different sizes, agree with each other far better than with the derivative.
fn against_differences(
    graph: &Graph,
    at: &[Array],
    directions: &[Array],
    hidden: &[Vec<u64>],
    notes: &mut Notes,
) -> Result<(), Failure> {
    let moved = |step: f64| -> Vec<Vec<u64>> {
        let mut directions = directions.iter();
        let mut inputs = [&bits_of(at), hidden].concat();
        for (bits, _) in inputs.iter_mut().zip(at).filter(|(_, x)| is_inexact(x.dtype())) {
            let direction = directions.next().expect("each inexact input has one").to_vec();
            bits.iter_mut().zip(direction).for_each(|(x, v)| *x = (f64::from_bits(*x) + step * v).to_bits());
        }
        inputs
    };
    let Figures { loss, forward, .. } = figures(interpreted(graph, &moved(0.0)));
    if !loss.is_finite() || !forward.is_finite() {
        return Ok(());
    }
    let mut slopes = Vec::new();
    for step in [1e-7, -1e-7, 1e-5, -1e-5, LEAST_STEP] {
        let slope = (figures(interpreted(graph, &moved(step))).loss - loss) / step;
        if (slope - forward).abs() <= 1e-4 * forward.abs() {
            notes.matches_differences = forward != 0.0;
            return Ok(());
        }
        slopes.push(slope);
    }
    let gap = (slopes[0] - forward).abs();
    // What changes faster than this may have features that are finer than any of the steps.
    let is_smooth = gap < 1e8 && slopes.iter().all(|slope| (slope - slopes[0]).abs() < 0.1 * gap);
    let error = |probe: Figures| (probe.loss - loss).abs() / 1e-7 + (probe.forward - forward).abs();
    let jumps = || stairs(graph, &moved(0.0)) != stairs(graph, &moved(LEAST_STEP));
    if is_smooth && !jumps() && noise(graph, &moved(0.0), error).all(|noise| noise < 0.1 * gap) {
        let message = format!("away from kinks the slope is {:?}, not {forward:?}", slopes[0]);
        return Err(Law::MatchesDifferences.broken()(message));
    }
    Ok(())
}
