//! [`mode`]: the most probable values of a model's parameters.

use std::fmt;

use gradlift_inference::chain::Stream;
use gradlift_inference::minimize::{Ending, Outcome, Point, minimize};
use gradlift_stats::draws::find;
use gradlift_stats::model::Model;

use super::audit::audit;
use super::is_rejection;
use super::posterior::{Posterior, Scale, check_cancel};
use crate::kernel::located;
use crate::{Array, Options, Result, Scratch};

/// The number of searches, of which the best counts.
const STARTS: u64 = 4;

/// How [`mode`] runs.
#[derive(Clone, Debug)]
#[must_use]
pub struct ModeOptions {
    seed: u64,
    max_steps: usize,
    jacobian: bool,
    options: Options,
}

impl Default for ModeOptions {
    fn default() -> ModeOptions {
        ModeOptions { seed: 0, max_steps: 10_000, jacobian: false, options: Options::new() }
    }
}

impl ModeOptions {
    /// At most 10,000 steps from each start, with the seed 0 and without the Jacobians.
    pub fn new() -> ModeOptions {
        ModeOptions::default()
    }

    /// Chooses the starting points, and the keys of derived quantities.
    pub fn seed(self, seed: u64) -> ModeOptions {
        ModeOptions { seed, ..self }
    }

    /// The most steps of each search.
    pub fn max_steps(self, max_steps: usize) -> ModeOptions {
        ModeOptions { max_steps, ..self }
    }

    /// Whether to find the mode on the unconstrained scale, as Laplace's approximation needs.
    pub fn jacobian(self, jacobian: bool) -> ModeOptions {
        ModeOptions { jacobian, ..self }
    }

    /// How the model is compiled. Its [`Cancel`](crate::Cancel) stops the search.
    pub fn with(self, options: impl Into<Options>) -> ModeOptions {
        ModeOptions { options: options.into(), ..self }
    }
}

/// A model's quantities at its mode. It prints them, and then its warnings unless the format is `{:#}`.
#[derive(Clone, Debug)]
pub struct Mode {
    quantities: Vec<(String, Array)>,
    point: Vec<f64>,
    log_density: f64,
    warnings: Vec<String>,
}

impl Mode {
    /// The names of the parameters and derived quantities, in the order of their declarations.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.quantities.iter().map(|(name, _)| name.as_str())
    }

    /// The value of a quantity.
    pub fn get(&self, name: &str) -> Result<Array> {
        find(&self.quantities, name).cloned()
    }

    /// The unconstrained point, as [`Model::at`] takes it.
    pub fn point(&self) -> &[f64] {
        &self.point
    }

    /// The log density that was maximised.
    pub fn log_density(&self) -> f64 {
        self.log_density
    }

    /// The reasons not to trust it, such as that the search did not converge.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.quantities.iter().try_for_each(|(name, value)| writeln!(f, "{name} = {value}"))?;
        write!(f, "log density: {}", self.log_density)?;
        let warnings = if f.alternate() { &[] } else { &self.warnings[..] };
        warnings.iter().try_for_each(|warning| write!(f, "\nwarning: {warning}"))
    }
}

/// The mode of a [`Model`]: the best of four searches by L-BFGS from random points. Needs the feature `sampling`.
///
/// With flat priors it is the maximum-likelihood estimate. Errors are as for [`sample`](super::sample).
#[track_caller]
pub fn mode(model: impl Fn(&mut Model), options: ModeOptions) -> Result<Mode> {
    located(search(&model, &options))
}

fn search(model: &dyn Fn(&mut Model), settings: &ModeOptions) -> Result<Mode> {
    let ModeOptions { seed, max_steps, jacobian, ref options } = *settings;
    let (posterior, mut stream) = (Posterior::new(model, (), options)?, Stream::new(seed, 0));
    let starts: Vec<_> =
        (0..STARTS).map(|_| posterior.start(&mut stream, model, options)).collect::<Result<_>>()?;
    let mut warnings = audit(&posterior, &starts)?;

    let (scale, mut scratch) =
        (if jacobian { Scale::Unconstrained } else { Scale::Constrained }, Scratch::new());
    let mut cost = |point: &[f64]| {
        check_cancel(options)?;
        let mut gradient = vec![0.0; point.len()];
        match posterior.density(point, scale, &mut gradient, &mut scratch) {
            Ok(value) => Ok((-value, gradient.iter().map(|slope| -slope).collect())),
            Err(error) if is_rejection(&error) => Ok((f64::NAN, gradient)),
            Err(error) => Err(error),
        }
    };
    let mut outcomes = Vec::new();
    for x in starts {
        let (value, gradient) = cost(&x)?;
        outcomes.push(minimize(
            &mut cost,
            Point { x, value, gradient },
            f64::EPSILON,
            max_steps,
            &mut |_, _| (),
        )?);
    }
    outcomes.sort_by(|a, b| a.best.value.total_cmp(&b.best.value));
    let Outcome { best, steps, ending } = outcomes.swap_remove(0);
    warnings.extend(match ending {
        Ending::Converged => None,
        Ending::OutOfSteps => Some(format!("the search for the mode did not converge in {steps} steps: raise max_steps")),
        Ending::Stalled | Ending::Faded => {
            Some("the search found no level peak: the density may be greatest on a bound or a kink, or have no limit".into())
        }
    });

    let mut row = vec![0.0; posterior.width()];
    posterior.values(&best.x, stream.bits(), &mut row, &mut scratch)?;
    let mut numbers = row.into_iter();
    let quantities = posterior.quantities.into_iter().map(|quantity| {
        let size = quantity.shape.iter().product();
        Ok((quantity.name, Array::new(Vec::from_iter(numbers.by_ref().take(size)), quantity.shape)?))
    });
    Ok(Mode {
        quantities: quantities.collect::<Result<_>>()?,
        point: best.x,
        log_density: -best.value,
        warnings,
    })
}
