//! The table of a posterior's statistics.

use std::fmt;

use gradlift_inference::diagnostics::{self, Diagnostics};
use gradlift_runtime::{Array, Error, ErrorKind, Result};

/// What the draws of one number show. The diagnostics are those of Vehtari and others (2021), as ArviZ computes them.
///
/// They are NaN if a draw is, if the draws never vary, or if a chain has fewer than four.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Statistics {
    /// Such as `sigma` or `alpha[0]`.
    pub name: String,
    /// The mean.
    pub mean: f64,
    /// The standard deviation.
    pub sd: f64,
    /// The 5% quantile.
    pub q5: f64,
    /// The median.
    pub median: f64,
    /// The 95% quantile.
    pub q95: f64,
    /// The effective sample size for the middle of the distribution.
    pub ess_bulk: f64,
    /// The lesser effective sample size for the two outer quantiles.
    pub ess_tail: f64,
    /// The rank-normalised split R-hat, which is near 1 if the chains agree.
    pub rhat: f64,
}

impl Statistics {
    pub(super) fn new(name: String, of: diagnostics::Statistics) -> Statistics {
        let diagnostics::Statistics { mean, sd, quantiles: [q5, median, q95], ess_bulk, ess_tail, rhat } = of;
        Statistics { name, mean, sd, q5, median, q95, ess_bulk, ess_tail, rhat }
    }

    /// The statistics of real draws from anywhere, with a row for each chain.
    pub fn of(name: &str, draws: &Array) -> Result<Statistics> {
        match *draws.shape() {
            [chains, length] if !draws.is_empty() && !draws.dtype().is_complex() => {
                Ok(Statistics::new(name.into(), Diagnostics::new(chains, length).of(&draws.to_vec())))
            }
            ref shape => {
                let found = format!("{}{shape:?}", draws.dtype());
                Err(Error::new(
                    ErrorKind::Shape,
                    format!("draws must be a real matrix with a row for each chain, not {found}"),
                ))
            }
        }
    }

    /// `alpha` of `alpha[0]`.
    fn quantity(&self) -> &str {
        self.name.split('[').next().unwrap_or_default()
    }

    /// The estimates keep the digits that their spread makes worth reading.
    fn cells(&self) -> [String; 9] {
        let estimates = [self.mean, self.sd, self.q5, self.median, self.q95];
        let largest = estimates.iter().filter(|x| x.is_finite()).fold(0.0, |most: f64, x| most.max(x.abs()));
        let power = |x: f64| x.log10().floor() as i32;
        let last = match self.sd {
            _ if largest == 0.0 => 0,
            sd if sd > 1e-9 * largest && sd.is_finite() => power(sd) - 1,
            _ => power(largest) - 2,
        };
        let [mean, sd, q5, median, q95] = estimates.map(|x| match x {
            _ if last >= -8 && largest < 1e9 => format!("{x:.*}", -last.min(0) as usize),
            _ if x == 0.0 || !x.is_finite() => x.to_string(),
            _ => format!("{x:.*e}", (power(x.abs()) - last).max(0) as usize),
        });
        let shown = |x: f64, digits: usize| if x.is_nan() { "-".into() } else { format!("{x:.digits$}") };
        [
            self.name.clone(),
            mean,
            sd,
            q5,
            median,
            q95,
            shown(self.ess_bulk, 0),
            shown(self.ess_tail, 0),
            shown(self.rhat, 3),
        ]
    }
}

/// The [`Statistics`] of each element of a posterior's quantities, and what was wrong with the run.
///
/// It prints as a table, and then its warnings unless the format is `{:#}`.
#[derive(Clone, Debug)]
pub struct Summary {
    pub(super) rows: Vec<Statistics>,
    pub(super) chains: usize,
    pub(super) length: usize,
    pub(super) divergences: usize,
    pub(super) warnings: Vec<String>,
}

impl Summary {
    /// A row for each element.
    pub fn rows(&self) -> &[Statistics] {
        &self.rows
    }

    /// The same with the rows of these quantities, or of elements such as `alpha[0]`, in this order.
    pub fn select<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<Summary> {
        let mut rows = Vec::new();
        for name in names {
            let (before, wanted) = (rows.len(), name.replace(' ', "").replace(',', ", "));
            rows.extend(
                self.rows.iter().filter(|row| row.name == wanted || row.quantity() == wanted).cloned(),
            );
            if rows.len() == before {
                let mut known = Vec::from_iter(self.rows.iter().map(Statistics::quantity));
                known.dedup();
                return Err(unknown(name, known.into_iter()));
            }
        }
        Ok(Summary { rows, warnings: self.warnings.clone(), ..*self })
    }

    /// The number of draws, after warm-up, whose trajectory diverged or met an impossible point.
    pub fn divergences(&self) -> usize {
        self.divergences
    }

    /// The reasons not to trust the draws, each with what to try. A good run has none.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

pub(super) fn unknown<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let known = Vec::from_iter(known).join(", ");
    Error::new(ErrorKind::Value, format!("the model has no quantity {name:?}, only {known}"))
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heading =
            ["", "mean", "sd", "5%", "50%", "95%", "ess_bulk", "ess_tail", "rhat"].map(String::from);
        let lines = Vec::from_iter([heading].into_iter().chain(self.rows.iter().map(Statistics::cells)));
        let widths: [usize; 9] = std::array::from_fn(|column| {
            lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0)
        });
        for line in &lines {
            write!(f, "{:1$}", line[0], widths[0])?;
            (1..widths.len()).try_for_each(|column| write!(f, "  {:>1$}", line[column], widths[column]))?;
            writeln!(f)?;
        }
        write!(
            f,
            "chains: {}, draws in each: {}, divergences: {}",
            self.chains, self.length, self.divergences
        )?;
        let warnings = if f.alternate() { &[] } else { &self.warnings[..] };
        warnings.iter().try_for_each(|warning| write!(f, "\nwarning: {warning}"))
    }
}
