//! [`SampleOptions`].

use std::fmt;

use gradlift_inference::chain::Tuning;

use super::Progress;
use crate::{Error, ErrorKind, Options, Result};

const MOST_CHAINS: usize = 1024;
const MOST_PILOTS: usize = 256;
/// A trajectory of more doublings would never end.
const DEEPEST: u32 = 30;

/// How [`sample`](super::sample) runs.
#[derive(Clone)]
#[must_use]
pub struct SampleOptions<'a> {
    pub(super) chains: usize,
    pub(super) pilots: usize,
    pub(super) draws: usize,
    pub(super) seed: u64,
    pub(super) tuning: Tuning,
    pub(super) options: Options,
    pub(super) progress: Option<&'a dyn Fn(Progress)>,
}

impl Default for SampleOptions<'_> {
    fn default() -> Self {
        let tuning = Tuning { warmup: 1000, target_accept: 0.8, max_depth: 10 };
        SampleOptions {
            chains: 4,
            pilots: 8,
            draws: 1000,
            seed: 0,
            tuning,
            options: Options::new(),
            progress: None,
        }
    }
}

impl<'a> SampleOptions<'a> {
    /// Four chains of 1,000 draws, each after 1,000 of warm-up, from the seed 0.
    pub fn new() -> Self {
        SampleOptions::default()
    }

    /// The number of chains. A chain's draws do not depend on how many others there are.
    pub fn chains(self, chains: usize) -> Self {
        SampleOptions { chains, ..self }
    }

    /// Each chain begins with so many short runs from random points, by default 8, and goes on from the one that climbs
    /// highest. So it is seldom caught in a minor mode. With 1 it starts at random, and shows more such modes.
    pub fn pilots(self, pilots: usize) -> Self {
        SampleOptions { pilots, ..self }
    }

    /// The number of draws that each chain keeps.
    pub fn draws(self, draws: usize) -> Self {
        SampleOptions { draws, ..self }
    }

    /// The number of draws before those, which adapt the step size and the scales.
    pub fn warmup(self, warmup: usize) -> Self {
        SampleOptions { tuning: Tuning { warmup, ..self.tuning }, ..self }
    }

    /// On one machine, the same seed gives the same draws, whatever the number of threads.
    pub fn seed(self, seed: u64) -> Self {
        SampleOptions { seed, ..self }
    }

    /// The mean probability of acceptance to aim for, by default 0.8. A higher one takes shorter steps.
    pub fn target_accept(self, target_accept: f64) -> Self {
        SampleOptions { tuning: Tuning { target_accept, ..self.tuning }, ..self }
    }

    /// The most doublings of a trajectory, by default 10.
    pub fn max_depth(self, max_depth: u32) -> Self {
        SampleOptions { tuning: Tuning { max_depth, ..self.tuning }, ..self }
    }

    /// How the model is compiled. The chains share its threads, and its [`Cancel`](crate::Cancel) stops them.
    pub fn with(self, options: impl Into<Options>) -> Self {
        SampleOptions { options: options.into(), ..self }
    }

    /// What is called, on the caller's thread, ten times a second. Without it, a run of more than a second shows its
    /// progress on standard error, if that is a terminal.
    pub fn progress(self, progress: &'a dyn Fn(Progress)) -> Self {
        SampleOptions { progress: Some(progress), ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        let Tuning { target_accept, max_depth, .. } = self.tuning;
        let message = match () {
            _ if !(1..=MOST_CHAINS).contains(&self.chains) => {
                format!("chains must be from 1 to {MOST_CHAINS}, not {}", self.chains)
            }
            _ if !(1..=MOST_PILOTS).contains(&self.pilots) => {
                format!("pilots must be from 1 to {MOST_PILOTS}, not {}", self.pilots)
            }
            _ if self.draws == 0 => "draws must be at least 1".into(),
            _ if !(1..=DEEPEST).contains(&max_depth) => {
                format!("max_depth must be from 1 to {DEEPEST}, not {max_depth}")
            }
            _ if target_accept > 0.0 && target_accept < 1.0 => return Ok(()),
            _ => format!("target_accept must lie between 0 and 1, and not be {target_accept}"),
        };
        Err(Error::new(ErrorKind::Value, message))
    }
}

impl fmt::Debug for SampleOptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SampleOptions")
            .field("chains", &self.chains)
            .field("pilots", &self.pilots)
            .field("draws", &self.draws)
            .field("seed", &self.seed)
            .field("tuning", &self.tuning)
            .finish_non_exhaustive()
    }
}
