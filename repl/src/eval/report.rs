//! What `sample`, `summary` and `mode` give: tables that are indexed by name.

use gradlift::Array;
use gradlift::stats::{Draws, Mode, Statistics, Summary};

use crate::diagnostic::{Diagnostic, Result};

type Column = (&'static str, fn(&Statistics) -> f64);

pub const COLUMNS: [Column; 8] = [
    ("mean", |row| row.mean),
    ("sd", |row| row.sd),
    ("5%", |row| row.q5),
    ("50%", |row| row.median),
    ("95%", |row| row.q95),
    ("ess_bulk", |row| row.ess_bulk),
    ("ess_tail", |row| row.ess_tail),
    ("rhat", |row| row.rhat),
];

pub enum Report {
    Draws(Draws),
    Summary(Summary),
    Mode(Mode),
}

impl Report {
    pub fn get(&self, name: &str) -> Result<Array> {
        match self {
            Report::Draws(draws) => Ok(draws.get(name)?),
            Report::Mode(mode) => Ok(mode.get(name)?),
            Report::Summary(summary) if name == "divergences" => {
                Ok(Array::from(summary.divergences() as f64))
            }
            Report::Summary(summary) => match COLUMNS.iter().find(|(own, _)| *own == name) {
                Some((_, read)) => Ok(Array::from(Vec::from_iter(summary.rows().iter().map(read)))),
                None => Err(Diagnostic::new(format!("a summary has no column {name:?}"))
                    .help(format!("it has {} and divergences", COLUMNS.map(|(name, _)| name).join(", ")))),
            },
        }
    }

    pub fn describe(&self) -> &'static str {
        match self {
            Report::Draws(_) => "draws",
            Report::Summary(_) => "a summary",
            Report::Mode(_) => "a mode",
        }
    }
}
