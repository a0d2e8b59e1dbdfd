//! One chain of a posterior, from its starting points to its record.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use gradlift_inference::chain::{Chain, Refusal, Stream, Transition, Tuning};
use gradlift_runtime::out_of_memory;
use gradlift_stats::draws::Record;

use super::is_rejection;
use super::posterior::{Likelihood, Posterior, Scale, check_cancel};
use crate::{Error, ErrorKind, Options, Result, Scratch};

/// A pilot has only to find the valley that it is in, so it takes few draws, with short trajectories.
const PILOT: Tuning = Tuning { warmup: 40, target_accept: 0.8, max_depth: 5 };

/// The points that a chain's pilots start from, and its random numbers.
pub type Start = (Vec<Vec<f64>>, Stream);

/// What the chains share.
pub struct Run<'a, L> {
    pub posterior: &'a Posterior<L>,
    pub options: &'a Options,
    pub tuning: Tuning,
    pub draws: usize,
    pub counts: Counts,
}

#[derive(Default)]
pub struct Counts {
    pub done: AtomicUsize,
    pub divergences: AtomicUsize,
    pub stopped: AtomicBool,
}

/// Stops the chains when it is dropped.
pub struct Stop<'a>(pub &'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

impl<L: Likelihood> Run<'_, L> {
    /// `watch` is called after each draw.
    pub fn chain(&self, (starts, mut stream): Start, watch: &mut dyn FnMut()) -> Result<Record> {
        let (mut record, width) = (Record::default(), self.posterior.width());
        let numbers = self.draws.saturating_mul(width);
        let room =
            record.rows.try_reserve_exact(numbers).and(record.transitions.try_reserve_exact(self.draws));
        room.map_err(|_| out_of_memory(numbers.saturating_mul(size_of::<f64>())))?;

        let (start, mut scratch) = (self.best_pilot(starts, &mut stream)?, Scratch::new());
        let mut keys = Stream::new(stream.bits() as u64, 0);
        self.walk(&start, self.tuning, self.draws, &mut stream, |number, point, transition| {
            self.counts.done.fetch_add(1, Relaxed);
            watch();
            if number < self.tuning.warmup {
                return Ok(());
            }
            self.counts.divergences.fetch_add(transition.diverged.into(), Relaxed);
            record.transitions.push(transition);
            let end = record.rows.len();
            record.rows.resize(end + width, 0.0);
            self.posterior.values(point, keys.bits(), &mut record.rows[end..], &mut scratch)
        })?;
        Ok(record)
    }

    /// Where the pilot ends whose second half has the highest density.
    fn best_pilot(&self, starts: Vec<Vec<f64>>, stream: &mut Stream) -> Result<Vec<f64>> {
        let mut best = (f64::NEG_INFINITY, starts[0].clone());
        if starts.len() == 1 {
            return Ok(best.1);
        }
        for start in starts {
            let (mut height, mut end) = (0.0, start.clone());
            self.walk(&start, PILOT, 0, stream, |number, point, transition| {
                height += if number >= PILOT.warmup / 2 { transition.log_density } else { 0.0 };
                end.copy_from_slice(point);
                Ok(())
            })?;
            if height > best.0 {
                best = (height, end);
            }
        }
        Ok(best.1)
    }

    /// Warms up and then takes so many more draws. Each goes to `keep` with its number.
    fn walk(
        &self,
        start: &[f64],
        tuning: Tuning,
        draws: usize,
        stream: &mut Stream,
        mut keep: impl FnMut(usize, &[f64], Transition) -> Result<()>,
    ) -> Result<()> {
        let (failure, mut scratch) = (Cell::new(None), Scratch::new());
        let mut density = |point: &[f64], gradient: &mut [f64]| {
            let value = check_cancel(self.options)
                .and_then(|()| self.posterior.density(point, Scale::Unconstrained, gradient, &mut scratch));
            match value {
                _ if self.counts.stopped.load(Relaxed) => Err(Refusal::Stopped),
                Ok(value) if value.is_finite() => Ok(value),
                Err(error) if !is_rejection(&error) => {
                    failure.set(Some(error));
                    Err(Refusal::Stopped)
                }
                _ => Err(Refusal::Rejected),
            }
        };
        let failed = |message: String| {
            failure
                .take()
                .unwrap_or_else(|| Error::new(ErrorKind::Other, format!("the sampler failed: {message}")))
        };
        let mut chain = Chain::new(&mut density, start, tuning, stream).map_err(failed)?;
        (0..tuning.warmup.saturating_add(draws)).try_for_each(|number| {
            let (point, transition) = chain.draw().map_err(failed)?;
            keep(number, &point, transition)
        })
    }
}
