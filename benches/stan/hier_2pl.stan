data {
  int I, J, N;
  array[N] int ii, jj, y;
}
parameters {
  vector[J] theta;
  vector[I] xi1, xi2;
  vector[2] mu;
  vector<lower=0>[2] tau;
  cholesky_factor_corr[2] L_Omega;
}
model {
  vector[I] alpha = exp(xi1);
  array[I] vector[2] xi;
  for (i in 1:I)
    xi[i] = [xi1[i], xi2[i]]';
  xi ~ multi_normal_cholesky(mu, diag_pre_multiply(tau, L_Omega));
  theta ~ std_normal();
  L_Omega ~ lkj_corr_cholesky(4);
  mu ~ normal(0, [1, 5]);
  tau ~ exponential(0.1);
  y ~ bernoulli_logit(alpha[ii] .* (theta[jj] - xi2[ii]));
}
