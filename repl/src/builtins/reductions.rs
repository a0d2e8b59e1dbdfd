//! Functions along axes.

use gradlift::Tensor;

use super::{Arguments, Builtin, Call, traced};
use crate::diagnostic::Result;
use crate::eval::{Value, known};

pub const REDUCTIONS: &[Builtin] = &[
    traced(
        "sum(x, axis=, keepdims=false)",
        "The sum over one axis, a list of axes, or all.",
        ["sum([[1, 2], [3, 4]], axis=0)", "[4, 6]"],
        |c| reduce(c, Tensor::sum_axis, Tensor::sum_keepdims, Some(|x| x.iter().sum())),
    ),
    traced(
        "mean(x, axis=, keepdims=false)",
        "The mean over one axis, a list of axes, or all.",
        ["mean([1, 2, 6])", "3"],
        |c| reduce(c, Tensor::mean_axis, Tensor::mean_keepdims, None),
    ),
    traced(
        "var(x, axis=, keepdims=false)",
        "The mean squared distance from the mean. It divides by the number of elements.",
        ["var([1, 5])", "4"],
        |c| reduce(c, Tensor::var_axis, Tensor::var_keepdims, None),
    ),
    traced("std(x, axis=, keepdims=false)", "The square root of var.", ["std([1, 5])", "2"], |c| {
        reduce(c, Tensor::std_axis, Tensor::std_keepdims, None)
    }),
    traced(
        "prod(x, axis=, keepdims=false)",
        "The product over one axis, a list of axes, or all.",
        ["prod([2, 3, 4])", "24"],
        |c| reduce(c, Tensor::prod_axis, Tensor::prod_keepdims, Some(|x| x.iter().product())),
    ),
    traced(
        "max(x, axis=, keepdims=false)",
        "The greatest element. Ties share the derivative.",
        ["max([[1, 5], [3, 2]], axis=1)", "[5, 3]"],
        |c| {
            reduce(
                c,
                Tensor::max_axis,
                Tensor::max_keepdims,
                Some(|x| x.iter().copied().fold(f64::NAN, f64::max)),
            )
        },
    ),
    traced(
        "min(x, axis=, keepdims=false)",
        "The least element. Ties share the derivative.",
        ["min([3, 1, 2])", "1"],
        |c| {
            reduce(
                c,
                Tensor::min_axis,
                Tensor::min_keepdims,
                Some(|x| x.iter().copied().fold(f64::NAN, f64::min)),
            )
        },
    ),
    traced(
        "logsumexp(x, axis=, keepdims=false)",
        "log(sum(exp(x))), without overflow.",
        ["logsumexp([1000, 1000])", "1000.69"],
        |c| reduce(c, Tensor::logsumexp_axis, Tensor::logsumexp_keepdims, None),
    ),
    traced("norm(x, axis=, keepdims=false)", "The Euclidean length.", ["norm([3, 4])", "5"], |c| {
        reduce(c, Tensor::norm_axis, Tensor::norm_keepdims, None)
    }),
    traced(
        "any(x, axis=, keepdims=false)",
        "Whether some element is true.",
        ["any([1, 2] > 1)", "true"],
        |c| reduce(c, Tensor::any_axis, Tensor::any_keepdims, None),
    ),
    traced(
        "all(x, axis=, keepdims=false)",
        "Whether every element is true.",
        ["all([1, 2] > 1)", "false"],
        |c| reduce(c, Tensor::all_axis, Tensor::all_keepdims, None),
    ),
    traced(
        "argmax(x, axis=)",
        "The index of the first greatest element, along an axis or in the flattened tensor.",
        ["argmax([3, 9, 4])", "1"],
        |c| {
            let x = c.tensor("x")?;
            Ok(if c.has("axis") { x.argmax_axis(c.axis(0)?) } else { x.argmax() }.into())
        },
    ),
    traced(
        "argmin(x, axis=)",
        "The index of the first least element, along an axis or in the flattened tensor.",
        ["argmin([3, 9, 2])", "2"],
        |c| {
            let x = c.tensor("x")?;
            Ok(if c.has("axis") { x.argmin_axis(c.axis(0)?) } else { x.argmin() }.into())
        },
    ),
    traced("cumsum(x, axis=0)", "Running sums.", ["cumsum([1, 2, 3])", "[1, 3, 6]"], |c| {
        Ok(c.tensor("x")?.cumsum(c.axis(0)?).into())
    }),
    traced("cumprod(x, axis=0)", "Running products.", ["cumprod([2, 3, 4])", "[2, 6, 24]"], |c| {
        Ok(c.tensor("x")?.cumprod(c.axis(0)?).into())
    }),
    traced(
        "softmax(x, axis=-1)",
        "exp(x), scaled to sum to 1.",
        ["softmax(log([1, 3]))", "[0.25, 0.75]"],
        |c| normalise(c, Tensor::softmax),
    ),
    traced(
        "log_softmax(x, axis=-1)",
        "log(softmax(x)), without underflow.",
        ["log_softmax([0, 1000])", "[-1000, 0]"],
        |c| normalise(c, Tensor::log_softmax),
    ),
];

type Reduction = fn(Tensor, Vec<i64>) -> Tensor;

/// The axis is the last unless given, and a scalar has none.
fn normalise(call: &Call, along: Reduction) -> Result<Value> {
    let x = call.tensor("x")?;
    let last = || if x.rank() == 0 { Vec::new() } else { vec![-1] };
    Ok(along(x, call.optional("axis", Arguments::integers)?.unwrap_or_else(last)).into())
}

/// Known numbers follow a reduction that has a `rule`, so that `prod(shape(x))` is a count.
fn reduce(
    call: &Call,
    dropping: Reduction,
    keeping: Reduction,
    rule: Option<fn(&[f64]) -> f64>,
) -> Result<Value> {
    let x = call.tensor("x")?;
    let axes = call.optional("axis", Arguments::integers)?.unwrap_or_else(|| (0..x.rank() as i64).collect());
    let result = if call.flag("keepdims")? { keeping(x, axes) } else { dropping(x, axes) };
    Ok(rule.map_or(result.into(), |rule| known::reduce(result, call.get("x"), rule)))
}
