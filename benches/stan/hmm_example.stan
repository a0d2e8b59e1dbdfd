data {
  int N, K;
  row_vector[N] y;
}
parameters {
  simplex[K] theta1, theta2;
  positive_ordered[K] mu;
}
model {
  matrix[K, N] outputs;
  for (k in 1:K)
    outputs[k] = -0.5 * square(y - mu[k]);
  mu ~ normal([3, 10], 1);
  // Stan's own forward algorithm, with a derivative by hand. The even start only adds a constant.
  target += hmm_marginal(outputs, append_row(theta1', theta2'), rep_vector(1.0 / K, K));
}
