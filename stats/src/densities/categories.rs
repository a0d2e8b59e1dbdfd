//! Masses of categories, which count from 0.

use gradlift_runtime::{DType, Error, ErrorKind};
use gradlift_trace::tensor::{Operand, Tensor, arange, select};

use super::support::{INFINITY, barrier, checked, is_count};
use crate::arguments::Precision::Given;
use crate::arguments::{count, evaluate, real, try_evaluate, vector};

/// The log probability of the category `y`, where `softmax(logits)` along the last axis has that of each.
///
/// Categories count from 0, where Stan's count from 1. The other axes of `logits` broadcast with `y`.
#[track_caller]
pub fn categorical_logit_lpmf(y: impl Operand, logits: impl Operand) -> Tensor {
    try_evaluate("categorical_logit_lpmf", Given, [count(y), vector(logits)], |[y, logits]| {
        if logits.dim(-1) == 0 {
            return Err(Error::new(ErrorKind::Shape, "categorical_logit_lpmf needs at least one category"));
        }
        let is_inside = is_count(y) & y.lt(logits.dim(-1));
        Ok(entries(logits.log_softmax(-1), select(is_inside, y, 0)) + barrier(y, is_inside))
    })
}

/// The log probability that `location` plus logistic noise lies above exactly `y` of the `cutpoints`.
///
/// So `n` cutpoints, which must ascend along the last axis, make the categories 0 to `n`, where Stan's count from 1.
#[track_caller]
pub fn ordered_logistic_lpmf(y: impl Operand, location: impl Operand, cutpoints: impl Operand) -> Tensor {
    let arguments = [count(y), real(location), vector(cutpoints)];
    evaluate("ordered_logistic_lpmf", Given, arguments, |[y, location, cutpoints]| {
        let last = cutpoints.dim(-1);
        let padded = |widths| cutpoints.pad([vec![[0, 0]; cutpoints.rank() - 1], vec![widths]].concat());
        let (lows, highs, categories) = (padded([1, 0]), padded([0, 1]), arange(last + 1));
        let widths = select(categories.gt(0) & categories.lt(last), highs - lows, INFINITY);
        let is_valid = widths.gt(0).all_keepdims(-1) & !cutpoints.is_nan().any_keepdims(-1);
        let is_inside = is_count(y) & y.le(last);
        let category = select(is_inside, y, 0);
        // A difference of two sigmoids is the product of three factors, none of which cancels.
        let above = select(category.gt(0), (entries(lows, category) - location).softplus(), 0);
        let below = select(category.lt(last), (location - entries(highs, category)).softplus(), 0);
        entries(checked(is_valid, (-widths).log1mexp()), category) - above - below + barrier(y, is_inside)
    })
}

/// The entry at each `place` along the last axis of `table`, whose other axes broadcast with the places.
fn entries(table: Tensor, place: Tensor) -> Tensor {
    let (batch, width) = (&table.shape()[..table.rank() - 1], table.dim(-1));
    let starts = arange(table.size() / width).cast(DType::I64).reshape(batch) * width;
    table.flatten().at(starts + place.cast(DType::I64))
}
