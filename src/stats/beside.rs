//! Sampling a model beside a likelihood that is computed outside its kernels, and only on the caller's thread.

use std::cell::RefCell;
use std::time::Instant;

use gradlift_stats::draws::{Draws, collect};
use gradlift_stats::model::{Model, evaluate};

use super::chains::{Counts, Run};
use super::posterior::{Likelihood, Posterior};
use super::progress::Meter;
use super::sample::{TICK, report, starts};
use super::settings::SampleOptions;
use crate::{DType, Kernel, Result, Scratch, Tensor, concat, vjp, zeros};

/// The log likelihood and its gradient, from the elements of the tensors that the model gives.
type Function<'a> = &'a dyn Fn(&[f64]) -> Result<(f64, Vec<f64>)>;

struct Outside<'a> {
    function: Function<'a>,
    /// From the unconstrained point to the function's, of so many elements, and from a gradient back.
    forward: Kernel,
    width: usize,
    backward: Kernel,
}

impl Likelihood for Outside<'_> {
    fn add(&self, point: &[f64], seed: i64, gradient: &mut [f64], scratch: &mut Scratch) -> Result<f64> {
        let (mut own, mut slopes) = (vec![0.0; self.width], vec![0.0; point.len()]);
        self.forward.run((point, seed), &mut own, scratch)?;
        let (value, cotangent) = (self.function)(&own)?;
        self.backward.run((point, seed, &cotangent), &mut slopes, scratch)?;
        gradient.iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += slope);
        Ok(value)
    }
}

pub(crate) fn sample_beside(
    model: &dyn Fn(&mut Model) -> Vec<Tensor>,
    function: Function<'_>,
    settings: &SampleOptions,
) -> Result<Draws> {
    settings.check()?;
    let SampleOptions { draws, seed, tuning, ref options, .. } = *settings;
    let priors = &|m: &mut Model| drop(model(m));
    let (origin, unchecked) = (vec![0.0; super::dimension(priors)?], options.clone().check_nan(false));
    let given = |point: Tensor, seed: Tensor| {
        let tensors = RefCell::new(Vec::new());
        evaluate(&|m| *tensors.borrow_mut() = model(m), Some(point), Some(seed));
        let flat = tensors.into_inner().into_iter().map(|tensor| tensor.cast(DType::F64).flatten());
        concat(Vec::from_iter(flat.chain([zeros(0)])), 0)
    };
    let forward = Kernel::trace_with(&unchecked, (&origin, 0_i64), |(point, seed)| given(point, seed))?;
    let width = forward.outputs().flat_map(|(_, shape)| shape).sum();
    let backward =
        Kernel::trace_with(&unchecked, (&origin, 0_i64, vec![0.0; width]), |(point, seed, cotangent)| {
            vjp(|point| given(point, seed), point).1(cotangent)
        })?;

    let posterior = Posterior::new(priors, Outside { function, forward, width, backward }, options)?;
    let (starts, remarks) = starts(&posterior, priors, settings)?;
    let run = Run { posterior: &posterior, options, tuning, draws, counts: Counts::default() };
    let (mut meter, mut shown) = (Meter::new(), Instant::now());
    let mut watch = || {
        if shown.elapsed() >= TICK {
            shown = Instant::now();
            report(settings, &run.counts, &mut meter);
        }
    };
    let records = starts.into_iter().map(|start| run.chain(start, &mut watch)).collect::<Result<_>>()?;
    collect(&posterior.quantities, records, tuning, seed, remarks)
}
