//! Densities, and draws from distributions with parameters.

use gradlift::stats::*;

use super::{Site, Value};

impl Site<'_> {
    /// A density of the floats `x`. Most parameters are made valid, so that there are slopes to compare.
    pub fn density(&mut self, x: Value) -> Value {
        let y = self.partner(x);
        let s = call!(self, y => y.abs() + 0.5, y.square() + 0.5, y.sigmoid() + 0.25, y);
        let k = call!(self, x => (3.0 * x).abs().floor(), x.gt(0), x.abs().cast(gradlift::DType::I64) % 3);
        match self.dice.below(8) {
            0..3 => call!(self, x, y, s =>
                normal_lpdf(x, y, s), lognormal_lpdf(s, x, 2), student_t_lpdf(x, s, y, 2), cauchy_lpdf(x, 1, s),
                logistic_lpdf(x, y, s), exponential_lpdf(x.abs(), s), gamma_lpdf(x.abs(), s, 2), gamma_lpdf(x, 2, s),
                weibull_lpdf(x.abs(), 1.5, s), beta_lpdf(x.sigmoid(), s, 2), uniform_lpdf(x.tanh(), -1, s + 1.0)),
            3 | 4 => call!(self, k, y, s =>
                bernoulli_lpmf(k.ne(k.zeros_like()), y.sigmoid()), bernoulli_logit_lpmf(k, y), binomial_lpmf(k, 9, y.sigmoid()),
                binomial_logit_lpmf(k, 9, y), poisson_lpmf(k, s), poisson_log_lpmf(k, y), neg_binomial_2_lpmf(k, s, 3),
                neg_binomial_2_log_lpmf(k, y, s)),
            5 => self.density_of_vectors(x),
            // The interpreter takes each element of these through loops of its own.
            6 if x.size().saturating_mul(y.size()) <= self.room() / 16 => call!(self, x, s =>
                gamma_lcdf(x.abs(), s.minimum(50), 2), gamma_lccdf(x, 2, s), beta_lcdf(x.sigmoid(), s.minimum(50), 2),
                beta_lccdf(x.sigmoid(), 0.5, s), student_t_lcdf(x, 4, 0, s)),
            _ => call!(self, x, y, s =>
                normal_lcdf(x, y, s), lognormal_lccdf(x, 0, s), cauchy_lccdf(x, y, s), logistic_lcdf(x, 1, s),
                exponential_lcdf(x.abs(), s), weibull_lcdf(x.abs(), s, 2), uniform_lccdf(x, -2, s)),
        }
    }

    fn density_of_vectors(&mut self, x: Value) -> Value {
        let n = self.dice.between(1, 4);
        let batch = self.dice.pick(&[&[][..], &[2]]);
        let a = self.resize(x, &[batch, &[n, n]].concat());
        let dtype = a.dtype();
        let lower = call!(self, a, n, dtype => a.sin().tril() + 2.0 * gradlift::eye(n).cast(dtype));
        call!(self, a, lower =>
            categorical_logit_lpmf(a.argmin_axis(-2), a), ordered_logistic_lpmf(1, a.sum(), a.sigmoid().cumsum(-1)),
            dirichlet_lpdf(a.softmax(-1), a.t().abs() + 0.5), multi_normal_cholesky_lpdf(a.sum_axis(-1), 0.5, lower),
            lkj_corr_cholesky_lpdf(lower / lower.norm_keepdims(-1), a.mean().abs() + 0.5))
    }

    /// Draws whose parameters are few and whole, as a rounding error in one could change a draw altogether.
    pub fn draws(&mut self, key: Value, seed: Value) -> Value {
        let (n, size) = (self.dice.between(0, 5), self.dice.pick(&[0.25, 1.0, 7.0, 40.0]));
        let a = call!(self, seed, size => ((seed & 3) + 1).cast(gradlift::DType::F64) * size);
        call!(self, key, a, n =>
            gamma_rng(key, a, 2, n), beta_rng(key, a, 2, n), poisson_rng(key, a, n), binomial_rng(key, a.ceil(), 0.4, n),
            categorical_logit_rng(key, a.log() * [1.0, 0.0, 2.0], n), randint(key, -1, a.ceil(), n),
            permutation(key, n))
    }
}
