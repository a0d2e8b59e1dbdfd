//! Masses of counts.

use gradlift_trace::tensor::{Operand, Tensor, select};
use gradlift_trace::transform::apply;

use super::saddle::{fall, fall_by_log, gamma_peak, peak};
use super::support::{barrier, checked, is_count, is_nonnegative, is_probability, short_of_infinity};
use crate::arguments::Precision::{Double, Given};
use crate::arguments::{count, evaluate, real};

/// The log probability of `y`, which is 1 with the probability `p` and otherwise 0.
#[track_caller]
pub fn bernoulli_lpmf(y: impl Operand, p: impl Operand) -> Tensor {
    evaluate("bernoulli_lpmf", Given, [count(y), real(p)], |[y, p]| {
        let [yes, no] = [p.log(), (-p).log1p()].map(|log| checked(is_probability(p), log));
        select(y.eq(1), yes, no) + barrier(y, y.eq(0) | y.eq(1))
    })
}

/// [`bernoulli_lpmf`] with the probability `sigmoid(logit)`.
#[track_caller]
pub fn bernoulli_logit_lpmf(y: impl Operand, logit: impl Operand) -> Tensor {
    evaluate("bernoulli_logit_lpmf", Given, [count(y), real(logit)], |[y, logit]| {
        let sign = select(y.eq(1), -1, y.ones_like());
        barrier(y, y.eq(0) | y.eq(1)) - (sign * logit).softplus()
    })
}

/// The log probability of `y` successes in `n` trials, each with the probability `p`.
#[track_caller]
pub fn binomial_lpmf(y: impl Operand, n: impl Operand, p: impl Operand) -> Tensor {
    evaluate("binomial_lpmf", Double, [count(y), count(n), real(p)], |[y, n, p]| {
        checked(is_probability(p), binomial(y, n, p.log(), (-p).log1p()))
    })
}

/// [`binomial_lpmf`] with the probability `sigmoid(logit)`.
#[track_caller]
pub fn binomial_logit_lpmf(y: impl Operand, n: impl Operand, logit: impl Operand) -> Tensor {
    evaluate("binomial_logit_lpmf", Double, [count(y), count(n), real(logit)], |[y, n, logit]| {
        checked(!logit.is_nan(), binomial(y, n, -(-logit).softplus(), -logit.softplus()))
    })
}

/// The log mass, given the log probabilities of a success and of a failure.
fn binomial(y: Tensor, n: Tensor, log_p: Tensor, log_q: Tensor) -> Tensor {
    let is_inside = is_count(y) & y.le(n);
    let is_mixed = is_inside & y.gt(0) & y.lt(n);
    let [successes, failures] = [y, n - y].map(|count| select(is_mixed, count, 1));
    let trials = successes + failures;
    let side = |count: Tensor, log: Tensor| count * fall_by_log(log - (count / trials).log());
    let height = peak(successes) + peak(failures) - peak(trials);
    let mixed = height + side(successes, log_p) + side(failures, log_q);
    let alike = select(is_inside & n.gt(0), n * select(y.eq(0), log_q, log_p), 0);
    select(is_mixed, mixed, alike) + checked(is_count(n), barrier(y, is_inside))
}

/// The log probability of the count `y` under the Poisson distribution with the mean `rate`, which may be 0.
#[track_caller]
pub fn poisson_lpmf(y: impl Operand, rate: impl Operand) -> Tensor {
    evaluate("poisson_lpmf", Double, [count(y), real(rate)], |[y, rate]| {
        let (is_some, k) = positive_count(y);
        let height = select(is_some, peak(k), barrier(y, y.eq(0)));
        select(is_some, k * fall(rate / k), -rate) + checked(is_nonnegative(rate), height)
    })
}

/// [`poisson_lpmf`] with the mean `exp(log_rate)`.
#[track_caller]
pub fn poisson_log_lpmf(y: impl Operand, log_rate: impl Operand) -> Tensor {
    evaluate("poisson_log_lpmf", Double, [count(y), real(log_rate)], |[y, log_rate]| {
        let (is_some, k) = positive_count(y);
        let value = |log: Tensor| select(is_some, k * fall_by_log(log - k.log()), -log.exp());
        let rule = |log: Tensor, change: Tensor| change * (select(is_some, k, 0) - log.exp());
        apply::custom_jvp(value, rule, log_rate) + select(is_some, peak(k), barrier(y, y.eq(0)))
    })
}

/// Where `y` is one of 1, 2, .., and `y` with 1 elsewhere.
fn positive_count(y: Tensor) -> (Tensor, Tensor) {
    let is_some = is_count(y) & y.gt(0);
    (is_some, select(is_some, y, 1))
}

/// The log probability of the count `y` under the negative binomial distribution with this mean, and the variance
/// `mean + mean^2 / phi`. An infinite `phi` gives Poisson's.
#[track_caller]
pub fn neg_binomial_2_lpmf(y: impl Operand, mean: impl Operand, phi: impl Operand) -> Tensor {
    evaluate("neg_binomial_2_lpmf", Double, [count(y), real(mean), real(phi)], |[y, mean, phi]| {
        let phi = short_of_infinity(phi);
        let [log_p, log_q] = [phi / mean, mean / phi].map(|odds| -odds.log1p());
        // The odds may overflow, where their logarithm does not.
        let logit = mean.log() - phi.log();
        let logs = [(log_p, logit), (log_q, -logit)].map(|(near, far)| select(far.lt(-40), far, near));
        checked(is_nonnegative(mean), negative_binomial(y, phi, logs))
    })
}

/// [`neg_binomial_2_lpmf`] with the mean `exp(log_mean)`.
#[track_caller]
pub fn neg_binomial_2_log_lpmf(y: impl Operand, log_mean: impl Operand, phi: impl Operand) -> Tensor {
    evaluate(
        "neg_binomial_2_log_lpmf",
        Double,
        [count(y), real(log_mean), real(phi)],
        |[y, log_mean, phi]| {
            let phi = short_of_infinity(phi);
            let logit = log_mean - phi.log();
            negative_binomial(y, phi, [-(-logit).softplus(), -logit.softplus()])
        },
    )
}

/// The log probability of `y` successes before `phi` failures, given the log probabilities of one of each.
fn negative_binomial(y: Tensor, phi: Tensor, [log_p, log_q]: [Tensor; 2]) -> Tensor {
    let (is_some, k) = positive_count(y);
    let trials = k + phi;
    let falls =
        k * fall_by_log(log_p + (trials.log() - k.log())) + phi * fall_by_log(log_q + (k / phi).log1p());
    let some = peak(k) + (gamma_peak(phi) - gamma_peak(trials)) + falls;
    select(is_some, some, phi * log_q) + checked(phi.gt(0), barrier(y, is_count(y)))
}
