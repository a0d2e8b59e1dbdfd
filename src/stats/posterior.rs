//! A model's kernels, and the points that a search or a chain can start from.

use gradlift_inference::chain::Stream;
use gradlift_runtime::Origin;
use gradlift_stats::model::{Model, Parts, Quantity, evaluate};

use super::is_rejection;
use crate::{Array, DType, Error, ErrorKind, Kernel, Options, Result, Scratch, Tensor, apply, concat};

/// How far from zero the tries for a starting point lie, in turn. Two is Stan's choice, and suits most models.
const RADII: [f64; 8] = [2.0, 2.0, 2.0, 2.0, 0.5, 2.0, 0.1, 10.0];
const TRIES: usize = 400;

/// The density of a model, and its quantities, as functions of the unconstrained point.
pub struct Posterior<L = ()> {
    pub dim: usize,
    pub quantities: Vec<Quantity>,
    density: Kernel,
    values: Kernel,
    likelihood: L,
}

/// A term of the log density that is not part of the model's kernel.
pub trait Likelihood {
    /// Its value at an unconstrained point. It adds its gradient to `gradient`.
    fn add(&self, point: &[f64], seed: i64, gradient: &mut [f64], scratch: &mut Scratch) -> Result<f64>;
}

impl Likelihood for () {
    fn add(&self, _: &[f64], _: i64, _: &mut [f64], _: &mut Scratch) -> Result<f64> {
        Ok(0.0)
    }
}

/// Which density is meant.
#[derive(Clone, Copy)]
pub enum Scale {
    /// That of the parameters, without the Jacobians.
    Constrained,
    /// That of the point.
    Unconstrained,
}

/// A kernel looks at the switch only in its loops.
pub fn check_cancel(options: &Options) -> Result<()> {
    if options.cancel.is_cancelled() {
        Err(Error::new(ErrorKind::Cancelled, "the run was cancelled"))
    } else {
        Ok(())
    }
}

/// The kernel from a point, the Jacobians' weight and the keys' seed to the log density and its gradient.
fn density_kernel(model: &dyn Fn(&mut Model), dim: usize, options: &Options) -> Result<Kernel> {
    let example = (Array::zeros([dim], DType::F64)?, 1.0, 0i64);
    Kernel::trace_with(options, example, |(point, weight, seed): (Tensor, Tensor, Tensor)| {
        let density = |point| {
            let Parts { target, jacobian, .. } = evaluate(model, Some(point), Some(seed));
            target + weight * jacobian
        };
        apply::value_and_grad(density, point)
    })
}

impl<L: Likelihood> Posterior<L> {
    pub fn new(model: &dyn Fn(&mut Model), likelihood: L, options: &Options) -> Result<Posterior<L>> {
        let dim = super::dimension(model)?;
        if dim == 0 {
            return Err(Error::new(ErrorKind::Shape, "the model has no parameter that can vary"));
        }
        // A derived quantity may be NaN, and a point where the density is is rejected anyway.
        let (options, mut quantities) = (options.clone().check_nan(false), Vec::new());
        let example = (Array::zeros([dim], DType::F64)?, 0i64);
        let values = Kernel::trace_with(&options, example, |(point, seed): (Tensor, Tensor)| {
            let parts = evaluate(model, Some(point), Some(seed));
            quantities = parts.quantities;
            concat(Vec::from_iter(parts.values.into_iter().map(Tensor::flatten)), 0)
        })?;
        Ok(Posterior { dim, quantities, density: density_kernel(model, dim, &options)?, values, likelihood })
    }

    /// The number of elements in all the quantities.
    pub fn width(&self) -> usize {
        self.quantities.iter().map(|quantity| quantity.shape.iter().product::<usize>()).sum()
    }

    /// The log density, with its gradient written to `gradient`.
    pub fn density(
        &self,
        point: &[f64],
        scale: Scale,
        gradient: &mut [f64],
        scratch: &mut Scratch,
    ) -> Result<f64> {
        self.seeded_density(point, scale, 0, gradient, scratch)
    }

    pub fn seeded_density(
        &self,
        point: &[f64],
        scale: Scale,
        seed: i64,
        gradient: &mut [f64],
        scratch: &mut Scratch,
    ) -> Result<f64> {
        let mut value = 0.0;
        self.density.run((point, weight(scale), seed), (&mut value, &mut *gradient), scratch)?;
        Ok(value + self.likelihood.add(point, seed, gradient, scratch)?)
    }

    /// Writes the elements of all the quantities to `row`.
    pub fn values(&self, point: &[f64], seed: i64, row: &mut [f64], scratch: &mut Scratch) -> Result<()> {
        self.values.run((point, seed), row, scratch)
    }

    /// A random point where the log density and its gradient are finite. `model` and `options` are those of
    /// [`new`](Posterior::new), to find the cause if there is none.
    pub fn start(
        &self,
        stream: &mut Stream,
        model: &dyn Fn(&mut Model),
        options: &Options,
    ) -> Result<Vec<f64>> {
        let (mut gradient, mut scratch, mut first) = (vec![0.0; self.dim], Scratch::new(), None);
        for &radius in RADII.iter().cycle().take(TRIES) {
            check_cancel(options)?;
            let point = stream.point(self.dim, radius);
            match self.density(&point, Scale::Unconstrained, &mut gradient, &mut scratch) {
                Ok(value) if value.is_finite() && gradient.iter().all(|slope| slope.is_finite()) => {
                    return Ok(point);
                }
                Err(error) if !is_rejection(&error) => return Err(error),
                _ => first.get_or_insert(point),
            };
        }
        let checked = density_kernel(model, self.dim, &options.clone().check_nan(true))?;
        let cause = checked.call((first.unwrap_or_default(), weight(Scale::Unconstrained), 0i64)).err();
        Err(no_start(cause))
    }
}

fn weight(scale: Scale) -> f64 {
    match scale {
        Scale::Constrained => 0.0,
        Scale::Unconstrained => 1.0,
    }
}

/// The error for a model with no finite point, at the place of what went wrong at the first.
fn no_start(cause: Option<Error>) -> Error {
    let message = format!("found no starting point with a finite log density and gradient in {TRIES} tries");
    let Some(cause) = cause else { return Error::new(ErrorKind::Value, message) };
    let reason = cause.message().replace("result 0", "the log density").replace("result 1", "the gradient");
    let error = Error::new(ErrorKind::Value, format!("{message}. At the first, {reason}"));
    match cause.tag().map(Origin::Tag).or(cause.location().map(Origin::Code)) {
        Some(origin) => origin.mark(error),
        None => error,
    }
}
