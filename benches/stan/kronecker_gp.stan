data {
  int n1, n2;
  vector[n1] x1;
  matrix[n2, n1] y;
}
transformed data {
  matrix[n1, n1] squares = square(rep_matrix(x1, n1) - rep_matrix(x1', n1));
}
parameters {
  real<lower=0> var1, bw1;
  cholesky_factor_corr[n2] L;
  real<lower=1e-5> sigma1;
}
model {
  tuple(matrix[n1, n1], vector[n1]) first = eigendecompose_sym(add_diag(var1 * exp(-bw1 * squares), 1e-5));
  tuple(matrix[n2, n2], vector[n2]) second = eigendecompose_sym(multiply_lower_tri_self_transpose(L));
  [var1, sigma1] ~ lognormal(0, 1);
  bw1 ~ cauchy(0, 2.5);
  L ~ lkj_corr_cholesky(2);
  to_vector(second.1' * y * first.1) ~ normal(0, sqrt(to_vector(second.2 * first.2') + sigma1));
}
