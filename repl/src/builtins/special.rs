//! Special functions that distributions are made of.

use gradlift::Tensor;

use super::{Builtin, traced};

pub const SPECIAL: &[Builtin] = &[
    traced("ndtr(x)", "The standard normal distribution function.", ["ndtr(1.96)", "0.975002"], |c| {
        c.unary(Tensor::ndtr)
    }),
    traced("log_ndtr(x)", "log(ndtr(x)), accurate in both tails.", ["log_ndtr(-60)", "-1805.01"], |c| {
        c.unary(Tensor::log_ndtr)
    }),
    traced("ndtri(p)", "The inverse of ndtr.", ["ndtri(0.975)", "1.95996"], |c| c.unary(Tensor::ndtri)),
    traced("log1mexp(x)", "log(1 - exp(x)), accurate at both ends.", ["log1mexp(-1e-20)", "-46.0517"], |c| {
        c.unary(Tensor::log1mexp)
    }),
    traced(
        "xlogy(x, y)",
        "x * log(y), and 0 where x is 0.",
        ["xlogy([0, 2], [0, 2])", "[0, 1.38629]"],
        |c| c.binary(Tensor::xlogy),
    ),
    traced(
        "sinc(x)",
        "sin(pi * x) / (pi * x), smooth at 0.",
        ["sinc([0, 0.5, 1])", "[1, 0.636620, 0]"],
        |c| c.unary(Tensor::sinc),
    ),
    traced(
        "i0e(x)",
        "exp(-abs(x)) times the modified Bessel function of order 0.",
        ["i0e(1)", "0.465760"],
        |c| c.unary(Tensor::i0e),
    ),
    traced(
        "i1e(x)",
        "exp(-abs(x)) times the modified Bessel function of order 1.",
        ["i1e(1)", "0.207910"],
        |c| c.unary(Tensor::i1e),
    ),
    traced("lbeta(a, b)", "Logarithm of the beta function.", ["exp(-lbeta(2, 3))", "12"], |c| {
        c.binary(Tensor::lbeta)
    }),
    traced(
        "gammainc(a, x)",
        "The mass below x of the gamma distribution of shape a.",
        ["gammainc(1, log(4))", "0.75"],
        |c| c.binary(Tensor::gammainc),
    ),
    traced(
        "gammaincc(a, x)",
        "1 - gammainc(a, x), accurate for large x.",
        ["gammaincc(1, 100)", "3.72008e-44"],
        |c| c.binary(Tensor::gammaincc),
    ),
    traced(
        "betainc(a, b, x)",
        "The mass below x of the beta distribution of shapes a and b.",
        ["betainc(2, 1, 0.5)", "0.25"],
        |c| {
            let [a, b, x] = c.meet(["a", "b", "x"])?;
            Ok(a.betainc(b, x).into())
        },
    ),
];
