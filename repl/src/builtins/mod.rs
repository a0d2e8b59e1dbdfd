//! The built-in functions. One table drives calls, `:help`, completion and suggestions; each file is a group of it.

mod arguments;
mod densities;
mod derivatives;
mod draws;
mod elementwise;
mod exporting;
mod files;
mod fitting;
mod linear;
mod loops;
mod models;
mod plotting;
mod posteriors;
mod reductions;
mod search;
mod shapes;
mod solvers;
mod sorting;
mod sparse;
mod special;
mod spectra;

pub use arguments::{Arguments, Call};
pub use derivatives::Transform;

use crate::diagnostic::Result;
use crate::eval::{Machine, Value};

pub struct Builtin {
    /// Such as `sum(x, axis=, keepdims=false)`. Calls are checked against it: `=` marks a parameter that may be
    /// left out, and `..` one that takes all further positional arguments.
    pub signature: &'static str,
    pub about: &'static str,
    pub example: &'static str,
    /// What the example prints, if that is short and the same on every machine.
    pub result: &'static str,
    pub run: Run,
}

#[derive(Clone, Copy)]
pub enum Run {
    /// Adds to the trace.
    Trace(fn(&Call) -> Result<Value>),
    /// Fetches data while the trace waits.
    Read(fn(&Machine, &Arguments) -> Result<Value>),
    /// Runs outside any trace, on arguments that have been computed.
    Effect(fn(&Machine, &Arguments) -> Result<Value>),
}

pub const GROUPS: &[(&str, &[Builtin])] = &[
    ("elementwise", elementwise::ELEMENTWISE),
    ("special", special::SPECIAL),
    ("types", elementwise::TYPES),
    ("reductions", reductions::REDUCTIONS),
    ("sorting", sorting::SORTING),
    ("making", shapes::MAKING),
    ("moving", shapes::MOVING),
    ("searching", search::SEARCHING),
    ("linear algebra", linear::LINEAR),
    ("spectra", spectra::SPECTRA),
    ("images", linear::IMAGES),
    ("densities", densities::DENSITIES),
    ("random", shapes::RANDOM),
    ("draws", draws::DRAWS),
    ("derivatives", derivatives::DERIVATIVES),
    ("loops", loops::LOOPS),
    ("solvers", solvers::SOLVERS),
    ("models", models::MODELS),
    ("posteriors", posteriors::POSTERIORS),
    ("files", &[files::LOAD, files::SAVE, exporting::EXPORT]),
    ("fit and plot", &[fitting::MINIMIZE, plotting::PLOT, sparse::SPY]),
];

pub fn all() -> impl Iterator<Item = &'static Builtin> {
    GROUPS.iter().flat_map(|(_, builtins)| *builtins)
}

pub fn find(name: &str) -> Option<&'static Builtin> {
    all().find(|builtin| builtin.signature.strip_prefix(name).is_some_and(|rest| rest.starts_with('(')))
}

/// A row of the table. The example is its code and its result.
const fn traced(
    signature: &'static str,
    about: &'static str,
    [example, result]: [&'static str; 2],
    run: fn(&Call) -> Result<Value>,
) -> Builtin {
    Builtin { signature, about, example, result, run: Run::Trace(run) }
}

impl Builtin {
    fn split(&self) -> (&'static str, &'static str) {
        self.signature.trim_end_matches(')').split_once('(').unwrap_or_default()
    }

    pub fn name(&self) -> &'static str {
        self.split().0
    }

    /// Each parameter's name, and whether a call must give it.
    pub fn parameters(&self) -> impl Iterator<Item = (&'static str, bool)> {
        self.split()
            .1
            .split(", ")
            .filter(|text| !text.is_empty())
            .map(|text| text.split_once('=').map_or((text, true), |(name, _)| (name, false)))
    }
}
