//! Mistakes in a model that would give draws and no error. They are found by moving a point, so the data counts: a
//! group with no prior and no rows is as unused as a parameter that is never read.

use gradlift_stats::draws::element_name;
use gradlift_stats::model::Quantity;

use super::is_rejection;
use super::posterior::{Likelihood, Posterior, Scale};
use crate::{Error, ErrorKind, Result, Scratch};

/// Beyond any bound that a density could set.
const FAR: f64 = 1e290;

/// Fails if the posterior is improper along a parameter, or if its density is random. `points` have finite densities.
/// It gives a warning for each parameter that is unused but bounded, and so uniform.
pub fn audit(posterior: &Posterior<impl Likelihood>, points: &[Vec<f64>]) -> Result<Vec<String>> {
    let (mut gradient, mut scratch) = (vec![0.0; posterior.dim], Scratch::new());
    let mut target = |point: &[f64], seed: i64, gradient: &mut [f64]| match posterior.seeded_density(
        point,
        Scale::Constrained,
        seed,
        gradient,
        &mut scratch,
    ) {
        Err(error) if is_rejection(&error) => Ok(f64::NAN),
        other => other,
    };
    let (mut is_level, mut values) = (vec![true; posterior.dim], Vec::new());
    for point in points {
        let other = target(point, 1, &mut gradient)?;
        values.push(target(point, 0, &mut gradient)?);
        if values.last() != Some(&other) {
            let message = "the log density depends on a random key, which only derived quantities may use";
            return Err(Error::new(ErrorKind::Value, message));
        }
        is_level.iter_mut().zip(&gradient).for_each(|(level, &slope)| *level &= slope == 0.0);
    }

    let mut warnings = Vec::new();
    for quantity in &posterior.quantities {
        let Quantity { name, shape, range, is_bounded, origin } = quantity;
        let level = Vec::from_iter(range.clone().filter(|&at| is_level[at]));
        let mut is_unused = !level.is_empty();
        for (point, &value) in points.iter().zip(&values) {
            for far in [-FAR, FAR].into_iter().filter(|_| !level.is_empty()) {
                let mut moved = point.clone();
                level.iter().for_each(|&at| moved[at] = far);
                // An error out there shows a use as well as another value does.
                is_unused = is_unused && target(&moved, 0, &mut gradient).is_ok_and(|there| there == value);
            }
        }
        let subject = match level.len() {
            _ if !is_unused => continue,
            all if all == range.len() => format!("`{name}`"),
            _ if *is_bounded => continue,
            1 => format!("`{}`", element_name(name, shape, level[0] - range.start)),
            some => format!(
                "`{}` or {} more of its elements",
                element_name(name, shape, level[0] - range.start),
                some - 1
            ),
        };
        if !is_bounded {
            let message = format!(
                "the log density does not use {subject}, so the posterior is improper: give it a prior"
            );
            return Err(origin.mark(Error::new(ErrorKind::Value, message)));
        }
        warnings
            .push(format!("the log density does not use {subject}, which is uniform within its constraint"));
    }
    Ok(warnings)
}
