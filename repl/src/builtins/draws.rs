//! Random draws from distributions with parameters.

use gradlift::{DType, Tensor, stats};

use super::{Builtin, Call, traced};
use crate::diagnostic::Result;

pub const DRAWS: &[Builtin] = &[
    traced(
        "gamma_rng(k, a, rate, shape=)",
        "Draws from the gamma distribution, whose mean is a / rate. The shape is by default that of the parameters.",
        ["round(mean(gamma_rng(key(0), 6, 2, [1000])))", "3"],
        |c| {
            let [a, rate] = c.among_floats(1)?;
            Ok(stats::gamma_rng(c.tensor("k")?, a, rate, shape(c, [a, rate].map(Tensor::shape))?).into())
        },
    ),
    traced(
        "beta_rng(k, a, b, shape=)",
        "Draws from the beta distribution, whose mean is a / (a + b). The shape is by default that of the parameters.",
        ["round(10 * mean(beta_rng(key(0), 2, 3, [1000])))", "4"],
        |c| {
            let [a, b] = c.among_floats(1)?;
            Ok(stats::beta_rng(c.tensor("k")?, a, b, shape(c, [a, b].map(Tensor::shape))?).into())
        },
    ),
    traced(
        "poisson_rng(k, rate, shape=)",
        "Counts whose mean is rate. The shape is by default that of the rate.",
        ["round(mean(poisson_rng(key(0), 4, [1000])))", "4"],
        |c| {
            let rate = c.tensor("rate")?;
            Ok(stats::poisson_rng(c.tensor("k")?, rate, shape(c, [rate.shape()])?).into())
        },
    ),
    traced(
        "binomial_rng(k, n, p, shape=)",
        "Numbers of successes in n trials. The shape is by default that of the parameters.",
        ["binomial_rng(key(0), 7, [0, 1])", "[0, 7]"],
        |c| {
            let [n, p] = c.among_floats(1)?;
            Ok(stats::binomial_rng(c.tensor("k")?, n, p, shape(c, [n, p].map(Tensor::shape))?).into())
        },
    ),
    traced(
        "categorical_logit_rng(k, logits, shape=)",
        "Categories from 0 on, with the probabilities softmax(logits). By default there is one for each row of logits.",
        ["categorical_logit_rng(key(0), [-inf, 0, -inf], [2])", "[1, 1]"],
        |c| {
            let logits = c.tensor("logits")?;
            let batch = logits.shape()[..logits.rank().saturating_sub(1)].to_vec();
            Ok(stats::categorical_logit_rng(c.tensor("k")?, logits, shape(c, [batch])?).into())
        },
    ),
    traced(
        "randint(k, low, high, shape=)",
        "Whole numbers from low up to high, which is excluded. x[randint(k, 0, n, [n])] is a bootstrap sample.",
        ["max(randint(key(0), 0, 6, [1000]))", "5"],
        |c| {
            let bound =
                |name| c.evaluator.tensor_like(c.get(name), DType::I64).map_err(|error| c.blame(name, error));
            let (low, high) = (bound("low")?, bound("high")?);
            Ok(stats::randint(c.tensor("k")?, low, high, shape(c, [low, high].map(Tensor::shape))?).into())
        },
    ),
    traced(
        "permutation(k, n)",
        "The whole numbers from 0 up to n in a random order.",
        ["sort(permutation(key(0), 4))", "[0, 1, 2, 3]"],
        |c| Ok(stats::permutation(c.tensor("k")?, c.count("n")?).into()),
    ),
];

/// The argument `shape`, or else the one that the parameters' shapes broadcast to, if they do.
fn shape<const N: usize>(call: &Call, parameters: [Vec<usize>; N]) -> Result<Vec<usize>> {
    let rank = parameters.iter().map(Vec::len).max().unwrap_or(0);
    let extent = |back| {
        let mut extents = parameters.iter().filter_map(|shape| shape.iter().rev().nth(back));
        *extents.find(|&&extent| extent != 1).unwrap_or(&1)
    };
    Ok(call
        .optional("shape", super::Arguments::counts)?
        .unwrap_or_else(|| (0..rank).rev().map(extent).collect()))
}
