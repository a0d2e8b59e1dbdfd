//! Draws of categories, whole numbers and orders.

use gradlift_runtime::{DType, Error, ErrorKind, Result};
use gradlift_trace::record::constant;
use gradlift_trace::tensor::{Ints, Operand, Tensor, arange, as_tensor, select};
use gradlift_trace::transform::scan;

use super::stream::{checked_shape, each, first_accepted};
use crate::arguments::Precision::Double;
use crate::arguments::{described, reported, try_evaluate, vector};

/// Draws of this `shape` of a category from 0 on, as floats. `softmax(logits)` along the last axis has the probabilities.
///
/// The other axes of `logits` broadcast to `shape`. A draw is NaN if its largest logit is not finite.
#[track_caller]
pub fn categorical_logit_rng(key: Tensor, logits: impl Operand, shape: impl Ints) -> Tensor {
    const NAME: &str = "categorical_logit_rng";
    try_evaluate(NAME, Double, [vector(logits)], |[logits]| {
        if logits.dim(-1) == 0 {
            return Err(Error::new(ErrorKind::Shape, format!("{NAME} needs at least one category")));
        }
        let shape = checked_shape(NAME, shape, &[logits.shape()[..logits.rank() - 1].to_vec()])?;
        let totals = (logits - logits.max_keepdims(-1)).exp().cumsum(-1).stop_gradient();
        let total = totals.take(-1.., -1);
        let points = each(NAME, key, shape, [], |stream, []| stream.uniform(0))?.unsqueeze(-1) * total;
        Ok(select(total.is_nan(), f64::NAN, totals.searchsorted(points).cast(DType::F64)).squeeze(-1))
    })
}

/// Draws of this `shape` and of type `i64`, which are uniform from `low` up to `high`, which is excluded.
///
/// The bounds are whole numbers of any real type. An empty range is an error, and so is one of 2^63 numbers or more.
///
/// ```
/// # use gradlift_trace::tensor::Tensor;
/// # use gradlift_stats::random::randint;
/// /// The means of 1,000 bootstrap samples.
/// fn means(key: Tensor, x: Tensor) -> Tensor {
///     x.at(randint(key, 0, x.dim(0), [1000, x.dim(0)])).mean_axis(1)
/// }
/// ```
#[track_caller]
pub fn randint(key: Tensor, low: impl Operand, high: impl Operand, shape: impl Ints) -> Tensor {
    reported(|| {
        let (low, high) = (whole(low)?, whole(high)?);
        let shape = checked_shape("randint", shape, &[low.shape(), high.shape()])?;
        let is_valid = low.lt(high) & (high - low).gt(0);
        let width = select(is_valid, high - low, 1);
        let draws = low + below("randint", key, width, &shape)?;
        Ok(draws.require(is_valid, "randint needs a low that is below high, and by less than 2^63"))
    })
}

/// The numbers from 0 up to `n`, as `i64`, in an order that is as likely as any other.
#[track_caller]
pub fn permutation(key: Tensor, n: usize) -> Tensor {
    reported(|| {
        // Fisher and Yates: each place in turn swaps with one of those up to it.
        let places = arange(n).cast(DType::I64);
        let others = below("permutation", key, places + 1, &[n])?;
        let swap = |order: Tensor, [place, other]: [Tensor; 2]| {
            (order.set(place, order.at(other)).set(other, place), ())
        };
        Ok(if n == 0 { places } else { scan(swap, places, [places, others]).0 })
    })
}

/// Draws from 0 up to a positive `width`.
fn below(name: &str, key: Tensor, width: Tensor, shape: &[usize]) -> Result<Tensor> {
    each(name, key, shape, [width], |stream, [width]| {
        first_accepted(constant(true), width, |[number, _]| {
            // The last run of remainders is cut short, and would favour the small ones.
            let bits = stream.bits(number);
            (bits % width, (bits - bits % width).le(i64::MAX - (width - 1)))
        })
    })
}

/// A bound of [`randint`] as `i64`.
fn whole(bound: impl Operand) -> Result<Tensor> {
    let Some(bound) = as_tensor(bound) else { return Ok(constant(0i64).full_like(bound)) };
    match bound.dtype() {
        DType::I64 => Ok(bound),
        DType::F32 | DType::F64 => {
            let is_whole = bound.floor().eq(bound) & bound.abs().lt(2f64.powi(63));
            Ok(bound.cast(DType::I64).require(is_whole, "the bounds of randint must be whole numbers"))
        }
        _ => {
            Err(Error::new(ErrorKind::Type, format!("randint takes whole numbers, not {}", described(bound))))
        }
    }
}
