//! [`sample`]: chains side by side, watched from the caller's thread.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use gradlift_inference::chain::Stream;
use gradlift_stats::draws::{Draws, collect};
use gradlift_stats::model::Model;

use super::audit::audit;
use super::chains::{Counts, Run, Start, Stop};
use super::posterior::{Likelihood, Posterior};
use super::progress::{Meter, Progress};
use super::settings::SampleOptions;
use crate::kernel::located;
use crate::{Error, ErrorKind, Result};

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

/// How long the progress stays as it is shown.
pub(super) const TICK: Duration = Duration::from_millis(100);

/// The start of each chain, and the warnings about the model.
pub(super) fn starts(
    posterior: &Posterior<impl Likelihood>,
    model: &dyn Fn(&mut Model),
    settings: &SampleOptions,
) -> Result<(Vec<Start>, Vec<String>)> {
    let start = |chain: usize| {
        let mut stream = Stream::new(settings.seed, chain as u64);
        let points = (0..settings.pilots).map(|_| posterior.start(&mut stream, model, &settings.options));
        Ok((points.collect::<Result<_>>()?, stream))
    };
    let starts: Vec<Start> = (0..settings.chains).map(start).collect::<Result<_>>()?;
    let remarks = audit(posterior, &starts[0].0)?;
    Ok((starts, remarks))
}

/// Tells the user how far the chains have come.
pub(super) fn report(settings: &SampleOptions, counts: &Counts, meter: &mut Meter) {
    let total = settings.chains.saturating_mul(settings.draws.saturating_add(settings.tuning.warmup));
    let now =
        Progress { done: counts.done.load(Relaxed), total, divergences: counts.divergences.load(Relaxed) };
    settings.progress.map_or_else(|| meter.show(now), |progress| progress(now));
}

fn run(model: &dyn Fn(&mut Model), settings: &SampleOptions) -> Result<Draws> {
    settings.check()?;
    let SampleOptions { chains, draws, seed, tuning, ref options, .. } = *settings;
    let workers = options.thread_count().min(chains);
    let posterior = Posterior::new(model, (), &options.clone().threads(options.thread_count() / workers))?;
    let (starts, remarks) = starts(&posterior, model, settings)?;

    let run = Run { posterior: &posterior, options, tuning, draws, counts: Counts::default() };
    let waiting = Mutex::new(starts.into_iter().enumerate());
    let next = || waiting.lock().ok()?.next();
    let mut outcomes = Vec::new();
    std::thread::scope(|scope| {
        // However this ends, by a panic in the user's `progress` too, the chains end with it.
        let _stop = Stop(&run.counts.stopped);
        let (sender, receiver) = mpsc::channel();
        for _ in 0..workers {
            let (sender, run, next) = (sender.clone(), &run, &next);
            let work = move || {
                while let Some((number, start)) = next() {
                    let _ = sender.send((number, run.chain(start, &mut || ())));
                }
            };
            std::thread::Builder::new().spawn_scoped(scope, work).map_err(|error| {
                Error::new(ErrorKind::Other, format!("cannot start a thread for the chains: {error}"))
            })?;
        }
        drop(sender);
        let mut meter = Meter::new();
        loop {
            match receiver.recv_timeout(TICK) {
                Ok((_, Err(error))) => return Err(error),
                Ok((number, Ok(record))) => outcomes.push((number, record)),
                Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
                Err(mpsc::RecvTimeoutError::Timeout) => report(settings, &run.counts, &mut meter),
            }
        }
    })?;
    outcomes.sort_by_key(|(number, _)| *number);
    let records = outcomes.into_iter().map(|(_, record)| record).collect();
    collect(&posterior.quantities, records, tuning, seed, remarks)
}
