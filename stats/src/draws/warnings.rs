//! When a run is not to be trusted. The limits are those that Stan's manual recommends.

use gradlift_inference::chain::{Transition, Tuning};
use gradlift_inference::diagnostics::energy_fraction;

use super::Statistics;

const GREATEST_RHAT: f64 = 1.01;
const LEAST_SIZE_PER_CHAIN: f64 = 100.0;
const LEAST_ENERGY_FRACTION: f64 = 0.3;

pub fn about(rows: &[Statistics], chains: &[Vec<Transition>], tuning: Tuning) -> Vec<String> {
    let (mut warnings, all) = (Vec::new(), chains.iter().flatten().count());
    let count = |test: fn(&Transition) -> bool| chains.iter().flatten().filter(|draw| test(draw)).count();
    if let diverged @ 1.. = count(|draw| draw.diverged) {
        warnings.push(format!(
            "{diverged} of {all} draws diverged, so part of the posterior may be missed: raise target_accept above {}, \
             or reparameterise",
            tuning.target_accept
        ));
    }
    if let saturated @ 1.. = count(|draw| draw.saturated) {
        warnings.push(format!(
            "{saturated} of {all} draws stopped at max_depth {}, which slows the chains: raise it, or look for parameters \
             that are improper or strongly correlated",
            tuning.max_depth
        ));
    }
    let fractions =
        chains.iter().map(|chain| energy_fraction(&Vec::from_iter(chain.iter().map(|draw| draw.energy))));
    if let Some(least) = fractions.reduce(f64::min).filter(|&least| least < LEAST_ENERGY_FRACTION) {
        warnings.push(format!("a chain explores the energy slowly (E-BFMI {least:.2}): reparameterise"));
    }
    if let Some((names, _)) = worst(rows, |row| f64::from(!row.mean.is_finite()), 0.0) {
        warnings.push(format!("some draws of {names} are not finite"));
    }
    if let Some((names, rhat)) = worst(rows, |row| row.rhat, GREATEST_RHAT) {
        warnings.push(format!(
            "the chains disagree on {names} (R-hat up to {rhat:.3}): take more draws, or reparameterise"
        ));
    }
    let least = LEAST_SIZE_PER_CHAIN * chains.len() as f64;
    if let Some((names, size)) = worst(rows, |row| -row.ess_bulk.min(row.ess_tail), -least) {
        warnings.push(format!(
            "too few effective draws of {names} (down to {:.0}, of {least} needed): take more draws",
            -size
        ));
    } else if rows.iter().all(|row| row.rhat.is_nan()) {
        warnings
            .push("the draws are too few, or never moved, so nothing shows that the chains converged".into());
    }
    warnings
}

/// The rows whose `badness` is above `limit`, by the name of the worst, and its badness.
fn worst(rows: &[Statistics], badness: fn(&Statistics) -> f64, limit: f64) -> Option<(String, f64)> {
    let bad = Vec::from_iter(rows.iter().filter(|row| badness(row) > limit));
    let worst = bad.iter().rev().max_by(|a, b| badness(a).total_cmp(&badness(b)))?;
    let others = if bad.len() > 1 { format!(" and {} more", bad.len() - 1) } else { String::new() };
    Some((format!("`{}`{others}", worst.name), badness(worst)))
}
