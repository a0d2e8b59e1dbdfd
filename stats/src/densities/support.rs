//! Terms for the edges of a density: outcomes outside its support, and parameters that are invalid.

use gradlift_trace::tensor::{Tensor, select};

pub const INFINITY: f64 = f64::INFINITY;

/// Where `x` is above 0 and finite.
pub fn is_positive(x: Tensor) -> Tensor {
    x.gt(0) & x.lt(INFINITY)
}

/// Where `x` is 0 or more, and finite.
pub fn is_nonnegative(x: Tensor) -> Tensor {
    x.ge(0) & x.lt(INFINITY)
}

/// Where `x` is one of 0, 1, 2, ..
pub fn is_count(x: Tensor) -> Tensor {
    is_nonnegative(x) & x.floor().eq(x)
}

/// Where `p` is from 0 to 1.
pub fn is_probability(p: Tensor) -> Tensor {
    p.ge(0) & p.le(1)
}

/// `term`, and NaN where the parameters are not valid. The NaN is added, which costs the slopes no select.
pub fn checked(is_valid: Tensor, term: Tensor) -> Tensor {
    term + select(is_valid, 0, f64::NAN).cast(term.dtype())
}

/// The term for an outcome `y`: 0 inside the support, `-inf` outside, and NaN if it is.
pub fn barrier(y: Tensor, is_inside: Tensor) -> Tensor {
    select(is_inside, 0, select(y.is_nan(), y.stop_gradient(), -INFINITY))
}

/// The limit of `exponent * log(y)` as `y` goes to 0.
pub fn power_at_zero(exponent: Tensor) -> Tensor {
    select(exponent.eq(0), 0, exponent.stop_gradient() * -INFINITY)
}

/// A parameter whose limit at infinity is another distribution, with a finite number that has the same density in
/// place of infinity.
pub fn short_of_infinity(x: Tensor) -> Tensor {
    select(x.eq(INFINITY), 1e100, x)
}
