//! Logarithms of densities, masses and tails.

use gradlift::{Tensor, stats};

use super::{Builtin, Call, traced};
use crate::diagnostic::Result;
use crate::eval::Value;

pub const DENSITIES: &[Builtin] = &[
    traced(
        "normal_lpdf(y, mean, scale)",
        "Log density of the normal distribution.",
        ["normal_lpdf(1, 0, 1)", "-1.41894"],
        |c| three(c, stats::normal_lpdf),
    ),
    traced(
        "normal_lcdf(y, mean, scale)",
        "Log of the mass below y. See normal_lpdf.",
        ["normal_lcdf(-40, 0, 1)", "-804.608"],
        |c| three(c, stats::normal_lcdf),
    ),
    traced(
        "normal_lccdf(y, mean, scale)",
        "Log of the mass above y. See normal_lpdf.",
        ["normal_lccdf(1, 0, 1)", "-1.84102"],
        |c| three(c, stats::normal_lccdf),
    ),
    traced(
        "student_t_lpdf(y, nu, mean, scale)",
        "Log density of Student's t distribution with nu degrees of freedom.",
        ["student_t_lpdf(1, 3, 0, 1)", "-1.57625"],
        |c| four(c, stats::student_t_lpdf),
    ),
    traced(
        "student_t_lcdf(y, nu, mean, scale)",
        "Log of the mass below y. See student_t_lpdf.",
        ["student_t_lcdf(-40, 3, 0, 1)", "-10.9712"],
        |c| four(c, stats::student_t_lcdf),
    ),
    traced(
        "student_t_lccdf(y, nu, mean, scale)",
        "Log of the mass above y. See student_t_lpdf.",
        ["student_t_lccdf(1, 3, 0, 1)", "-1.63219"],
        |c| four(c, stats::student_t_lccdf),
    ),
    traced(
        "cauchy_lpdf(y, location, scale)",
        "Log density of the Cauchy distribution.",
        ["cauchy_lpdf(1, 0, 1)", "-1.83788"],
        |c| three(c, stats::cauchy_lpdf),
    ),
    traced(
        "cauchy_lcdf(y, location, scale)",
        "Log of the mass below y. See cauchy_lpdf.",
        ["cauchy_lcdf(-40, 0, 1)", "-4.83382"],
        |c| three(c, stats::cauchy_lcdf),
    ),
    traced(
        "cauchy_lccdf(y, location, scale)",
        "Log of the mass above y. See cauchy_lpdf.",
        ["cauchy_lccdf(1, 0, 1)", "-1.38629"],
        |c| three(c, stats::cauchy_lccdf),
    ),
    traced(
        "logistic_lpdf(y, location, scale)",
        "Log density of the logistic distribution.",
        ["logistic_lpdf(1, 0, 1)", "-1.62652"],
        |c| three(c, stats::logistic_lpdf),
    ),
    traced(
        "logistic_lcdf(y, location, scale)",
        "Log of the mass below y. See logistic_lpdf.",
        ["logistic_lcdf(-2, 0, 1)", "-2.12693"],
        |c| three(c, stats::logistic_lcdf),
    ),
    traced(
        "logistic_lccdf(y, location, scale)",
        "Log of the mass above y. See logistic_lpdf.",
        ["logistic_lccdf(1, 0, 1)", "-1.31326"],
        |c| three(c, stats::logistic_lccdf),
    ),
    traced(
        "lognormal_lpdf(y, mean, scale)",
        "Log density of a number whose logarithm is normal with this mean and scale.",
        ["lognormal_lpdf(2, 0, 1)", "-1.85231"],
        |c| three(c, stats::lognormal_lpdf),
    ),
    traced(
        "lognormal_lcdf(y, mean, scale)",
        "Log of the mass below y. See lognormal_lpdf.",
        ["lognormal_lcdf(0.5, 0, 1)", "-1.41014"],
        |c| three(c, stats::lognormal_lcdf),
    ),
    traced(
        "lognormal_lccdf(y, mean, scale)",
        "Log of the mass above y. See lognormal_lpdf.",
        ["lognormal_lccdf(2, 0, 1)", "-1.41014"],
        |c| three(c, stats::lognormal_lccdf),
    ),
    traced(
        "exponential_lpdf(y, rate)",
        "Log density of the exponential distribution, whose mean is 1 / rate.",
        ["exponential_lpdf(3, 2)", "-5.30685"],
        |c| two(c, stats::exponential_lpdf),
    ),
    traced(
        "exponential_lcdf(y, rate)",
        "Log of the mass below y. See exponential_lpdf.",
        ["exponential_lcdf(0.5, 2)", "-0.458675"],
        |c| two(c, stats::exponential_lcdf),
    ),
    traced(
        "exponential_lccdf(y, rate)",
        "Log of the mass above y. See exponential_lpdf.",
        ["exponential_lccdf(3, 2)", "-6"],
        |c| two(c, stats::exponential_lccdf),
    ),
    traced(
        "gamma_lpdf(y, shape, rate)",
        "Log density of the gamma distribution, whose mean is shape / rate.",
        ["gamma_lpdf(1, 2, 3)", "-0.802775"],
        |c| three(c, stats::gamma_lpdf),
    ),
    traced(
        "gamma_lcdf(y, shape, rate)",
        "Log of the mass below y. See gamma_lpdf.",
        ["gamma_lcdf(0.5, 2, 3)", "-0.816050"],
        |c| three(c, stats::gamma_lcdf),
    ),
    traced(
        "gamma_lccdf(y, shape, rate)",
        "Log of the mass above y. See gamma_lpdf.",
        ["gamma_lccdf(1, 2, 3)", "-1.61371"],
        |c| three(c, stats::gamma_lccdf),
    ),
    traced(
        "weibull_lpdf(y, shape, scale)",
        "Log density of the Weibull distribution.",
        ["weibull_lpdf(3, 2, 1)", "-7.20824"],
        |c| three(c, stats::weibull_lpdf),
    ),
    traced(
        "weibull_lcdf(y, shape, scale)",
        "Log of the mass below y. See weibull_lpdf.",
        ["weibull_lcdf(0.5, 2, 1)", "-1.50869"],
        |c| three(c, stats::weibull_lcdf),
    ),
    traced(
        "weibull_lccdf(y, shape, scale)",
        "Log of the mass above y. See weibull_lpdf.",
        ["weibull_lccdf(3, 2, 1)", "-9"],
        |c| three(c, stats::weibull_lccdf),
    ),
    traced(
        "beta_lpdf(y, a, b)",
        "Log density of the beta distribution, whose mean is a / (a + b).",
        ["beta_lpdf(0.5, 2, 3)", "0.405465"],
        |c| three(c, stats::beta_lpdf),
    ),
    traced(
        "beta_lcdf(y, a, b)",
        "Log of the mass below y. See beta_lpdf.",
        ["beta_lcdf(0.25, 2, 3)", "-1.34048"],
        |c| three(c, stats::beta_lcdf),
    ),
    traced(
        "beta_lccdf(y, a, b)",
        "Log of the mass above y. See beta_lpdf.",
        ["beta_lccdf(0.5, 2, 3)", "-1.16315"],
        |c| three(c, stats::beta_lccdf),
    ),
    traced(
        "uniform_lpdf(y, low, high)",
        "Log density of the uniform distribution.",
        ["uniform_lpdf(1, 0, 4)", "-1.38629"],
        |c| three(c, stats::uniform_lpdf),
    ),
    traced(
        "uniform_lcdf(y, low, high)",
        "Log of the mass below y. See uniform_lpdf.",
        ["uniform_lcdf(1, 0, 4)", "-1.38629"],
        |c| three(c, stats::uniform_lcdf),
    ),
    traced(
        "uniform_lccdf(y, low, high)",
        "Log of the mass above y. See uniform_lpdf.",
        ["uniform_lccdf(1, 0, 4)", "-0.287682"],
        |c| three(c, stats::uniform_lccdf),
    ),
    traced(
        "bernoulli_lpmf(y, p)",
        "Log probability of y, which is 1 with the probability p and otherwise 0.",
        ["bernoulli_lpmf([0, 1], 0.25)", "[-0.287682, -1.38629]"],
        |c| two(c, stats::bernoulli_lpmf),
    ),
    traced(
        "bernoulli_logit_lpmf(y, logit)",
        "bernoulli_lpmf with the probability sigmoid(logit).",
        ["bernoulli_logit_lpmf(1, -800)", "-800"],
        |c| two(c, stats::bernoulli_logit_lpmf),
    ),
    traced(
        "binomial_lpmf(y, n, p)",
        "Log probability of y successes in n trials.",
        ["binomial_lpmf(4, 9, 0.3)", "-1.76298"],
        |c| three(c, stats::binomial_lpmf),
    ),
    traced(
        "binomial_logit_lpmf(y, n, logit)",
        "binomial_lpmf with the probability sigmoid(logit).",
        ["binomial_logit_lpmf(4, 9, 0)", "-1.40204"],
        |c| three(c, stats::binomial_logit_lpmf),
    ),
    traced(
        "poisson_lpmf(y, rate)",
        "Log probability of the count y, whose mean is rate.",
        ["poisson_lpmf(7, 3)", "-3.83488"],
        |c| two(c, stats::poisson_lpmf),
    ),
    traced(
        "poisson_log_lpmf(y, log_rate)",
        "poisson_lpmf with the mean exp(log_rate).",
        ["poisson_log_lpmf(7, 1)", "-4.24344"],
        |c| two(c, stats::poisson_log_lpmf),
    ),
    traced(
        "neg_binomial_2_lpmf(y, mean, phi)",
        "Log probability of the count y, whose variance is mean + mean^2 / phi.",
        ["neg_binomial_2_lpmf(3, 2, 5)", "-1.88530"],
        |c| three(c, stats::neg_binomial_2_lpmf),
    ),
    traced(
        "neg_binomial_2_log_lpmf(y, log_mean, phi)",
        "neg_binomial_2_lpmf with the mean exp(log_mean).",
        ["neg_binomial_2_log_lpmf(3, 0, 5)", "-2.73154"],
        |c| three(c, stats::neg_binomial_2_log_lpmf),
    ),
    traced(
        "categorical_logit_lpmf(y, logits)",
        "Log probability of the category y under softmax(logits). Categories count from 0.",
        ["categorical_logit_lpmf([0, 2], [1, 2, 3])", "[-2.40761, -0.407606]"],
        |c| two(c, stats::categorical_logit_lpmf),
    ),
    traced(
        "ordered_logistic_lpmf(y, location, cutpoints)",
        "Log probability that location plus logistic noise is above exactly y of the ascending cutpoints. Categories count from 0.",
        ["ordered_logistic_lpmf(1, 0, [-1, 1])", "-0.771937"],
        |c| three(c, stats::ordered_logistic_lpmf),
    ),
    traced(
        "dirichlet_lpdf(y, alpha)",
        "Log density of the Dirichlet distribution, along the last axis.",
        ["dirichlet_lpdf([0.2, 0.3, 0.5], [1, 2, 3])", "1.50408"],
        |c| two(c, stats::dirichlet_lpdf),
    ),
    traced(
        "multi_normal_cholesky_lpdf(y, mean, lower)",
        "Log density of the normal distribution with the covariance lower @ transpose(lower), along the last axis.",
        ["multi_normal_cholesky_lpdf([1, 2], 0, [[2, 0], [1, 1]])", "-3.78102"],
        |c| three(c, stats::multi_normal_cholesky_lpdf),
    ),
    traced(
        "lkj_corr_cholesky_lpdf(lower, eta)",
        "Log density of the Cholesky factor of a correlation matrix. An eta of 1 makes all such matrices equally likely.",
        ["lkj_corr_cholesky_lpdf([[1, 0], [0.6, 0.8]], 2)", "-0.733969"],
        |c| two(c, stats::lkj_corr_cholesky_lpdf),
    ),
];

fn two(call: &Call, density: fn(Tensor, Tensor) -> Tensor) -> Result<Value> {
    call.among_floats(0).map(|[y, a]| density(y, a).into())
}

fn three(call: &Call, density: fn(Tensor, Tensor, Tensor) -> Tensor) -> Result<Value> {
    call.among_floats(0).map(|[y, a, b]| density(y, a, b).into())
}

fn four(call: &Call, density: fn(Tensor, Tensor, Tensor, Tensor) -> Tensor) -> Result<Value> {
    call.among_floats(0).map(|[y, a, b, c]| density(y, a, b, c).into())
}
