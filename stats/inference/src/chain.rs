//! One Markov chain, by the No-U-Turn Sampler of nuts-rs with a diagonal mass matrix.

use std::collections::HashMap;
use std::fmt;

use nuts_rs::rand::rngs::ChaCha8Rng;
use nuts_rs::rand::{RngExt, SeedableRng};
use nuts_rs::{
    Chain as _, CpuLogpFunc, CpuMath, CpuMathError, DiagNutsSettings, HasDims, LogpError, Settings, rand,
};

/// Why a density has no value at a point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    /// The point is impossible, and the chain goes on from another.
    Rejected,
    /// The chain must end.
    Stopped,
}

/// Gives the logarithm of the density at a point, and writes its gradient.
pub type Density<'a> = dyn FnMut(&[f64], &mut [f64]) -> Result<f64, Refusal> + 'a;

/// A reproducible stream of random numbers.
pub struct Stream(ChaCha8Rng);

impl Stream {
    /// The stream of this number under this seed. No two overlap.
    pub fn new(seed: u64, number: u64) -> Stream {
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        generator.set_stream(number);
        Stream(generator)
    }

    /// A point of `dim` coordinates, each uniform within `radius` of zero.
    pub fn point(&mut self, dim: usize, radius: f64) -> Vec<f64> {
        (0..dim).map(|_| self.0.random_range(-radius..=radius)).collect()
    }

    /// Sixty-four random bits.
    pub fn bits(&mut self) -> i64 {
        self.0.random()
    }
}

/// How a chain adapts and moves.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// The number of first transitions that adapt the step size and the mass matrix.
    pub warmup: usize,
    /// The mean probability of acceptance that the step size is chosen for.
    pub target_accept: f64,
    /// The most doublings of a trajectory.
    pub max_depth: u32,
}

/// What the sampler tells of one draw.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transition {
    /// The logarithm of the density at the draw.
    pub log_density: f64,
    /// The mean probability of acceptance along the trajectory.
    pub acceptance: f64,
    /// The length of a leapfrog step, before it was jittered.
    pub step_size: f64,
    /// The number of doublings.
    pub depth: u64,
    /// The number of leapfrog steps.
    pub steps: u64,
    /// Whether the energy blew up, or a point was rejected.
    pub diverged: bool,
    /// Whether the trajectory was cut short by the limit on doublings.
    pub saturated: bool,
    /// The Hamiltonian at the draw.
    pub energy: f64,
}

/// A chain at some point of its run.
pub struct Chain<'a>(<DiagNutsSettings as Settings>::Chain<CpuMath<Adapter<'a>>>);

impl<'a> Chain<'a> {
    /// A chain at `start`. An error, here and in [`draw`](Chain::draw), is the sampler's message.
    pub fn new(
        density: &'a mut Density<'a>,
        start: &[f64],
        tuning: Tuning,
        stream: &mut Stream,
    ) -> Result<Chain<'a>, String> {
        let mut settings = DiagNutsSettings {
            num_tune: tuning.warmup as u64,
            maxdepth: tuning.max_depth.into(),
            ..DiagNutsSettings::default()
        };
        settings.adapt_options.step_size_settings.target_accept = tuning.target_accept;
        let math = CpuMath::new(Adapter { density, dim: start.len() });
        let mut chain = settings.new_chain(0, math, &mut stream.0).map_err(|error| error.to_string())?;
        chain.set_position(start).map_err(|error| error.to_string())?;
        Ok(Chain(chain))
    }

    /// Makes one transition, and gives the point that it ends at.
    pub fn draw(&mut self) -> Result<(Box<[f64]>, Transition), String> {
        let (point, _, stats, progress) = self.0.expanded_draw().map_err(|error| error.to_string())?;
        let transition = Transition {
            log_density: stats.point.logp,
            acceptance: stats.adapt.step_size.mean_tree_accept,
            step_size: stats.adapt.step_size.step_size_bar,
            depth: stats.depth,
            steps: progress.num_steps,
            diverged: progress.diverging,
            saturated: stats.maxdepth_reached,
            energy: stats.point.energy,
        };
        Ok((point, transition))
    }
}

struct Adapter<'a> {
    density: &'a mut Density<'a>,
    dim: usize,
}

impl HasDims for Adapter<'_> {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        [("unconstrained_parameter".into(), self.dim as u64)].into()
    }
}

impl CpuLogpFunc for Adapter<'_> {
    type LogpError = Refusal;
    type FlowParameters = ();
    type ExpandedVector = Vec<f64>;

    fn dim(&self) -> usize {
        self.dim
    }

    fn logp(&mut self, position: &[f64], gradient: &mut [f64]) -> Result<f64, Refusal> {
        /// nuts-rs will not start, or search for a step size, where a slope is exactly zero, as under a uniform prior.
        const NEARLY_LEVEL: f64 = 1e-100;
        let value = (self.density)(position, gradient)?;
        for slope in gradient {
            *slope = if *slope == 0.0 { NEARLY_LEVEL } else { *slope };
        }
        Ok(value)
    }

    fn expand_vector<R: rand::Rng + ?Sized>(
        &mut self,
        _: &mut R,
        _: &[f64],
    ) -> Result<Vec<f64>, CpuMathError> {
        Ok(Vec::new())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the density has no value here")
    }
}

impl std::error::Error for Refusal {}

impl LogpError for Refusal {
    fn is_recoverable(&self) -> bool {
        *self == Refusal::Rejected
    }
}
