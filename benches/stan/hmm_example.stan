data {
  int N, K;
  row_vector[N] y;
}
parameters {
  simplex[K] theta1, theta2;
  positive_ordered[K] mu;
}
model {
  array[K] vector[K] moves = {log(theta1), log(theta2)};
  array[N, K] real gamma;
  mu ~ normal([3, 10], 1);
  // This is faster than hmm_marginal.
  for (k in 1:K) {
    gamma[1, k] = -0.5 * square(y[1] - mu[k]);
  }
  for (t in 2:N) {
    for (k in 1:K) {
      real total = gamma[t - 1, 1] + moves[1, k];
      for (j in 2:K)
        total = log_sum_exp(total, gamma[t - 1, j] + moves[j, k]);
      gamma[t, k] = total - 0.5 * square(y[t] - mu[k]);
    }
  }
  target += log_sum_exp(gamma[N]);
}
