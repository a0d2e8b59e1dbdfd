//! Sorting, and the statistics of sorted elements. A sort is a gather, and has its derivatives.

use gradlift_runtime::{DType, Result};

use super::dims::axis_of;
use super::linalg::routine;
use super::make::iota;
use super::operand::{Domain, Term, aligned};
use super::{Int, Operand, Tensor, select, stack, zeros};
use crate::graph::Linalg;
use crate::record::{compose, refuse};

/// Sorting. It is stable, NaN comes last, and the two zeros are equal.
impl Tensor {
    /// The elements in ascending order along an axis. Each keeps its own derivative, also where some are equal.
    #[track_caller]
    pub fn sort(self, axis: impl Int) -> Tensor {
        compose(|| {
            let (rows, axis) = self.in_rows("sort", axis)?;
            Ok(rows.sorted_rows().move_axis(rows.rank() - 1, axis))
        })
    }

    /// The positions along an axis, as `i64`, from which [`sort`](Tensor::sort) takes its elements.
    #[track_caller]
    pub fn argsort(self, axis: impl Int) -> Tensor {
        compose(|| {
            let (rows, axis) = self.in_rows("argsort", axis)?;
            Ok(rows.order_of_rows().move_axis(rows.rank() - 1, axis))
        })
    }

    /// The middle element, or the mean of the middle two. It is NaN if an element is, or if there is none. That of
    /// integers or truth values is `f64`.
    #[track_caller]
    pub fn median(self) -> Tensor {
        self.flatten().median_axis(0)
    }

    /// [`median`](Tensor::median) along one axis.
    #[track_caller]
    pub fn median_axis(self, axis: impl Int) -> Tensor {
        compose(|| {
            let sorted = self.order_statistics("median", axis)?;
            let n = sorted.dim(0);
            let (low, high) = (sorted.at((n - 1) / 2), sorted.at(n / 2));
            let middle = match n % 2 {
                1 => low,
                _ => select((low + high).is_finite(), 0.5 * (low + high), 0.5 * low + 0.5 * high),
            };
            Ok(middle * nan_if(sorted.at(-1).is_nan(), middle))
        })
    }

    /// The value a fraction `q` of the way through the sorted elements, by linear interpolation, for each element of
    /// `q`. It differentiates in `q` too.
    ///
    /// It is NaN where [`median`](Tensor::median) is, and for a tensor `q` outside 0 to 1. Such a plain number is an error.
    #[doc(alias = "percentile")]
    #[track_caller]
    pub fn quantile(self, q: impl Operand) -> Tensor {
        self.flatten().quantile_axis(q, 0)
    }

    /// [`quantile`](Tensor::quantile) along one axis. The result has the axes of `q`, and then those that remain.
    #[track_caller]
    pub fn quantile_axis(self, q: impl Operand, axis: impl Int) -> Tensor {
        compose(|| {
            let (sorted, q) = (self.order_statistics("quantile", axis)?, fractions(q.term())?);
            let last = sorted.dim(0) - 1;
            let place = q * last;
            let below = place.floor().cast(DType::I64).minimum(last.saturating_sub(1)).maximum(0);
            let (low, high) = (sorted.at(below), sorted.at((below + 1).minimum(last)));
            let along = (place - below.cast(DType::F64)) * nan_if(!(q.ge(0) & q.le(1)), q);
            let along =
                along.cast(sorted.dtype()).reshaped(&[q.shape(), vec![1; sorted.rank() - 1]].concat());
            let value = between(low, high, along);
            Ok(value * nan_if(sorted.at(-1).is_nan(), value))
        })
    }

    /// An operand of `name` with `axis` moved to the end, and where that was.
    fn in_rows(self, name: &str, axis: impl Int) -> Result<(Tensor, usize)> {
        let ty = self.checked(name, Domain::NotComplex)?;
        let axis = axis_of(axis, &ty)?;
        Ok((self.move_axis(axis, ty.rank() - 1), axis))
    }

    fn order_of_rows(self) -> Tensor {
        let n = self.dim(-1);
        if n < 2 || self.size() == 0 {
            return zeros(self.shape()).cast(DType::I64);
        }
        let keys = if self.dtype() == DType::I64 {
            let high = self / (1i64 << 32);
            stack([high, self - high * (1i64 << 32)], -2)
        } else {
            self.unsqueeze(-2)
        };
        let order = routine(Linalg::Order, [keys.cast(DType::F64)]).squeeze(-2).cast(DType::I64);
        // The bounds show that no read needs a check. A result that no step of a loop wrote may hold anything.
        order.minimum(n - 1).maximum(0)
    }

    fn sorted_rows(self) -> Tensor {
        let n = self.dim(-1);
        if n < 2 || self.size() == 0 {
            return self;
        }
        let shape = [self.size() / n, n];
        let places = (iota(shape[0]).unsqueeze(1), self.order_of_rows().reshaped(&shape));
        self.reshaped(&shape).at(places).reshaped(&self.shape())
    }

    /// An operand of `name` as floats, sorted along `axis`, which comes first. An empty one becomes a NaN.
    fn order_statistics(self, name: &str, axis: impl Int) -> Result<Tensor> {
        let (rows, _) = self.in_rows(name, axis)?;
        let rows = if rows.dtype().is_float() { rows } else { rows.cast(DType::F64) };
        let sorted =
            if rows.dim(-1) == 0 { rows.sum_keepdims(-1).full_like(f64::NAN) } else { rows.sorted_rows() };
        Ok(sorted.move_axis(rows.rank() - 1, 0))
    }
}

/// The `q` of a quantile, as `f64`, in which a place among many elements keeps its digits.
fn fractions(q: Term) -> Result<Tensor> {
    let number = match q {
        Term::Real(number) => Some(number),
        Term::Int(number) => Some(number as f64),
        Term::Tensor(_) | Term::Complex(_) | Term::Bool(_) => None,
    };
    if let Some(number) = number.filter(|number| !(0.0..=1.0).contains(number)) {
        refuse!(Index, "quantile takes a fraction from 0 to 1, not {number}");
    }
    let [q] = aligned("take a quantile at", [q])?;
    q.checked("quantile", Domain::RealNumbers).map(|_| q.cast(DType::F64))
}

/// A factor, in the precision of `like`, that makes a value and its derivatives NaN where `condition` holds.
fn nan_if(condition: Tensor, like: Tensor) -> Tensor {
    select(condition, f64::NAN, 1.0).cast(like.dtype())
}

/// The point a fraction `along` from `low` to `high`. It is exact at both ends, even if the other is infinite.
fn between(low: Tensor, high: Tensor, along: Tensor) -> Tensor {
    let span = high - low;
    let usual = select(along.lt(0.5), low + along * span, high - (1.0 - along) * span);
    let weighted = select(along.eq(0), low, select(along.eq(1), high, (1.0 - along) * low + along * high));
    select(span.is_finite(), usual, weighted)
}
