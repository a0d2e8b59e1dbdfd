//! [`sample`]: chains side by side, watched from the caller's thread.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use gradlift_inference::chain::{Chain, Refusal, Stream, Tuning};
use gradlift_runtime::out_of_memory;
use gradlift_stats::draws::{Draws, Record, collect};
use gradlift_stats::model::Model;

use super::audit::audit;
use super::posterior::{Posterior, Scale, check_cancel, is_rejection};
use super::progress::{Meter, Progress};
use super::settings::SampleOptions;
use crate::kernel::located;
use crate::{Error, ErrorKind, Options, Result, Scratch};

/// Draws from the posterior of a [`Model`], by the No-U-Turn Sampler of nuts-rs. Needs the feature `sampling`.
///
/// A proposal is rejected where the density is not finite, a loop runs past its `max_steps` or a
/// [requirement](crate::Tensor::require) fails. Any other error stops all chains. So does a model with no finite
/// starting point, or with an unbounded parameter that its density does not use.
///
/// ```
/// use gradlift::stats::{Model, SampleOptions, binomial_lpmf, sample};
///
/// let coin = |m: &mut Model| {
///     let bias = m.between("bias", (), 0, 1);
///     m.target(binomial_lpmf(7, 10, bias));
/// };
/// let draws = sample(coin, SampleOptions::new())?;
/// println!("{draws}");
/// assert!((draws.summary().rows()[0].mean - 8.0 / 12.0).abs() < 0.02);
/// # Ok::<(), gradlift::Error>(())
/// ```
#[track_caller]
pub fn sample(model: impl Fn(&mut Model), options: SampleOptions) -> Result<Draws> {
    located(run(&model, &options))
}

fn run(model: &dyn Fn(&mut Model), settings: &SampleOptions) -> Result<Draws> {
    settings.check()?;
    let SampleOptions { chains, draws, seed, tuning, ref options, progress } = *settings;
    let workers = options.thread_count().min(chains);
    let posterior = Posterior::new(model, &options.clone().threads(options.thread_count() / workers))?;
    let mut streams = Vec::from_iter((0..chains).map(|chain| Stream::new(seed, chain as u64)));
    let starts: Vec<_> =
        streams.iter_mut().map(|stream| posterior.start(stream, model, options)).collect::<Result<_>>()?;
    let remarks = audit(&posterior, &starts)?;

    let run = Run { posterior: &posterior, options, tuning, draws, counts: Counts::default() };
    let waiting = Mutex::new(starts.into_iter().zip(streams).enumerate());
    let next = || waiting.lock().ok()?.next();
    let mut outcomes = Vec::new();
    std::thread::scope(|scope| {
        // However this ends, by a panic in the user's `progress` too, the chains end with it.
        let _stop = Stop(&run.counts.stopped);
        let (sender, receiver) = mpsc::channel();
        for _ in 0..workers {
            let (sender, run, next) = (sender.clone(), &run, &next);
            let work = move || {
                while let Some((number, (start, stream))) = next() {
                    let _ = sender.send((number, run.chain(&start, stream)));
                }
            };
            std::thread::Builder::new().spawn_scoped(scope, work).map_err(|error| {
                Error::new(ErrorKind::Other, format!("cannot start a thread for the chains: {error}"))
            })?;
        }
        drop(sender);
        let (mut meter, total) = (Meter::new(), chains.saturating_mul(draws.saturating_add(tuning.warmup)));
        loop {
            match receiver.recv_timeout(Duration::from_millis(100)) {
                Ok((_, Err(error))) => return Err(error),
                Ok((number, Ok(record))) => outcomes.push((number, record)),
                Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    let (done, divergences) =
                        (run.counts.done.load(Relaxed), run.counts.divergences.load(Relaxed));
                    let now = Progress { done, total, divergences };
                    progress.map_or_else(|| meter.show(now), |progress| progress(now));
                }
            }
        }
    })?;
    outcomes.sort_by_key(|(number, _)| *number);
    let records = outcomes.into_iter().map(|(_, record)| record).collect();
    collect(&posterior.quantities, records, tuning, seed, remarks)
}

/// What the chains share.
struct Run<'a> {
    posterior: &'a Posterior,
    options: &'a Options,
    tuning: Tuning,
    draws: usize,
    counts: Counts,
}

#[derive(Default)]
struct Counts {
    done: AtomicUsize,
    divergences: AtomicUsize,
    stopped: AtomicBool,
}

struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

impl Run<'_> {
    fn chain(&self, start: &[f64], mut stream: Stream) -> Result<Record> {
        let (mut record, width) = (Record::default(), self.posterior.width());
        let numbers = self.draws.saturating_mul(width);
        let room =
            record.rows.try_reserve_exact(numbers).and(record.transitions.try_reserve_exact(self.draws));
        room.map_err(|_| out_of_memory(numbers.saturating_mul(size_of::<f64>())))?;

        let (failure, mut scratch) = (std::cell::Cell::new(None), Scratch::new());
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
        let mut chain = Chain::new(&mut density, start, self.tuning, &mut stream).map_err(failed)?;
        let mut scratch = Scratch::new();
        for number in 0..self.tuning.warmup.saturating_add(self.draws) {
            let (point, transition) = chain.draw().map_err(failed)?;
            self.counts.done.fetch_add(1, Relaxed);
            if number >= self.tuning.warmup {
                self.counts.divergences.fetch_add(transition.diverged.into(), Relaxed);
                record.transitions.push(transition);
                let end = record.rows.len();
                record.rows.resize(end + width, 0.0);
                self.posterior.values(&point, stream.bits(), &mut record.rows[end..], &mut scratch)?;
            }
        }
        Ok(record)
    }
}
