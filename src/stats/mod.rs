//! Densities, random draws, and Bayesian models with their posteriors.
//!
//! A model is a function of a [`Model`], which hands out its parameters and adds up its log density. With the feature
//! `sampling`, `sample` draws from its posterior and `mode` finds the peak.

#[cfg(feature = "sampling")]
mod audit;
#[cfg(all(feature = "sampling", feature = "mpi"))]
mod beside;
#[cfg(feature = "sampling")]
mod chains;
#[cfg(feature = "sampling")]
mod mode;
#[cfg(feature = "sampling")]
mod posterior;
#[cfg(feature = "sampling")]
mod progress;
#[cfg(feature = "sampling")]
mod sample;
#[cfg(feature = "sampling")]
mod settings;

#[cfg(all(feature = "sampling", feature = "mpi"))]
pub(crate) use beside::sample_beside;
pub use gradlift_stats::densities::*;
pub use gradlift_stats::model::Model;
pub use gradlift_stats::random::*;
#[cfg(feature = "sampling")]
pub use {
    gradlift_stats::draws::{Draws, Statistics, Summary},
    mode::{Mode, ModeOptions, mode},
    progress::Progress,
    sample::sample,
    settings::SampleOptions,
};

use crate::{Backend, Kernel, Options, Result};

/// The length of the unconstrained point that [`Model::at`] needs for this model.
#[track_caller]
pub fn dimension(model: impl FnOnce(&mut Model)) -> Result<usize> {
    let mut origin = Model::default();
    Kernel::trace(&Options::new().backend(Backend::Interp), || model(&mut origin))?;
    Ok(origin.dim())
}

/// Whether this error only says that its point is impossible: a solver gave up there, or a requirement did not hold.
#[cfg(any(feature = "nuts-rs", feature = "sampling"))]
pub(crate) fn is_rejection(error: &crate::Error) -> bool {
    use crate::ErrorKind::{NotFinite, TooManySteps, Value};
    matches!(error.kind(), TooManySteps | NotFinite | Value)
}
