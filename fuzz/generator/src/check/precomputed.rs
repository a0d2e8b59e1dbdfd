//! A program whose last inputs are parameters, split into what is done once and what each call does.

use gradlift_jit::Target;
use gradlift_trace::precompute::{Storing, split};

use super::leeway::{Outcome, Reference, Rounding};
use super::{Failure, Law, Notes, interpreted, native};
use crate::Program;
use crate::dice::Dice;

pub fn check(program: &Program, whole: &Reference<'_>, notes: &mut Notes) -> Result<(), Failure> {
    let (dice, inputs) = (&mut Dice(program.data_seed.into()), whole.inputs);
    let arguments = inputs.len().min(dice.pick(&[1, 1, 1, 2]));
    let storing = if dice.one_in(4) { Storing::Worthwhile } else { Storing::All };
    let Some(split) = split(whole.graph, arguments, storing, false) else { return Ok(()) };
    notes.precomputes = true;

    let regrouped = split.regrouped.as_ref().map(|graph| Reference {
        graph,
        inputs,
        outcome: interpreted(graph, inputs),
    });
    if let Some(regrouped) = &regrouped {
        // Each has additions that the other has not, whose rounding only its own probes know.
        let verdict = whole.allows(&regrouped.outcome, Rounding::All);
        let verdict = verdict.or_else(|_| regrouped.allows(&whole.outcome, Rounding::All));
        verdict.map_err(Law::PrecomputedAgrees.broken())?;
    }

    let [once, each] = [&split.once, &split.each].map(|graph| graph.canonical().graph);
    let (parameters, unused) = (&inputs[arguments..], &mut Notes::default());
    let stored = match dice.one_in(2) {
        true => interpreted(&once, parameters),
        false => native::run(&once, parameters, Target::host(), unused)?,
    };
    let outcome: Outcome = match stored {
        Ok(stored) => native::run(&each, &[inputs, &stored].concat(), Target::host(), unused)?,
        Err(fault) => Err(fault),
    };
    regrouped
        .as_ref()
        .unwrap_or(whole)
        .allows(&outcome, Rounding::Sums)
        .map_err(Law::PrecomputedAgrees.broken())
}
