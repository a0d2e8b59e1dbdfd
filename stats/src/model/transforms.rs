//! From unconstrained numbers to constrained ones. Each gives the value and the terms of its log Jacobian.

use std::f64::consts::LN_2;

use gradlift_trace::record::constant;
use gradlift_trace::tensor::{Tensor, arange, concat, eye, select};

pub type Transformed = (Tensor, Tensor);

/// An infinite bound is none.
pub fn above(free: Tensor, lower: Tensor) -> Transformed {
    let open = lower.eq(f64::NEG_INFINITY);
    (select(open, free, lower + free.exp()), select(open, 0, free))
}

pub fn below(free: Tensor, upper: Tensor) -> Transformed {
    let open = upper.eq(f64::INFINITY);
    (select(open, free, upper - free.exp()), select(open, 0, free))
}

/// Bounds in the wrong order make the Jacobian NaN.
pub fn between(free: Tensor, lower: Tensor, upper: Tensor) -> Transformed {
    let either = |test, a: Transformed, b: Transformed| (select(test, a.0, b.0), select(test, a.1, b.1));
    let width = upper - lower;
    let closed = (lower + width * free.sigmoid(), width.log() + free - 2 * free.softplus());
    let bounded_below = either(upper.eq(f64::INFINITY), above(free, lower), closed);
    either(lower.eq(f64::NEG_INFINITY), below(free, upper), bounded_below)
}

/// Along the last axis, a first element and then the logarithms of the gaps.
pub fn ordered(free: Tensor) -> Transformed {
    let first = free.dim(-1).min(1);
    let parts = free.split([first, free.dim(-1) - first], -1);
    (concat([parts[0], parts[1].exp()], -1).cumsum(-1), parts[1])
}

pub fn positive_ordered(free: Tensor) -> Transformed {
    (free.exp().cumsum(-1), free)
}

/// The softmax of a vector that sums to zero, given in Helmert's orthonormal basis, so that no element is special. The
/// Jacobian is that of all elements but the last.
pub fn simplex(free: Tensor) -> Transformed {
    let size = free.dim(-1) as f64 + 1.0;
    let place = arange(free.dim(-1)) + 1;
    let weights = free / (place * (place + 1)).sqrt();
    let padded = |x: Tensor, ends| x.pad([vec![[0, 0]; x.rank() - 1], vec![ends]].concat());
    let logits = padded(weights.flip(-1).cumsum(-1).flip(-1), [0, 1]) - padded(place * weights, [1, 0]);
    let logs = logits.log_softmax(-1);
    (logs.exp(), logs + size.ln() / (2.0 * size))
}

/// Along the last axis, the `atanh`s of the partial correlations below the diagonal, row by row. Each takes its share
/// of the length that its row has left. The Jacobian is that of the elements below the diagonal.
pub fn cholesky_factor_corr(free: Tensor, size: usize) -> Transformed {
    let count = free.dim(-1);
    // The logarithm of `sqrt(1 - tanh²)`.
    let shrinking = LN_2 - free.logaddexp(-free);
    // The elements in their rows, moved so many columns to the right, among zeros.
    let spread = |x: Tensor, shift: usize| {
        let source = |row: usize, column: usize| match column.checked_sub(shift) {
            Some(column) if column < row => row * (row - 1) / 2 + column,
            _ => count,
        };
        let places = Vec::from_iter((0..size * size).map(|at| source(at / size, at % size) as i64));
        let padded = x.pad([vec![[0, 0]; x.rank() - 1], vec![[0, 1]]].concat());
        padded.take(constant(places).reshape([size, size]), -1)
    };
    let lengths = spread(shrinking, 1).cumsum(-1).exp();
    // Each counts twice in the slope of its `tanh`, and once for each later element of its row.
    let times = (0..size).flat_map(|row| (0..row).map(move |column| (row - column + 1) as f64));
    ((spread(free.tanh(), 0) + eye(size)) * lengths, shrinking * constant(Vec::from_iter(times)))
}
