// Every benchmark's model, with θ sampled. The fields are those of problems.flatten.
data {
  int N, I, D, G, M;
  int guessing, exchangeable, complete;
  real to_intercept, to_prior;
  array[M] int y, cell;
  array[I + 1] int first;
  array[N] int group;
  matrix[G, G - 1] basis;
}
parameters {
  vector<lower=0>[I] a;
  vector[I] location;
  vector<lower=0, upper=1>[guessing * I] c;
  vector[exchangeable] a_mu, b_mu;
  vector<lower=0>[exchangeable] b_sigma;
  vector<lower=0>[(G > 1) * D] mean_spread, sd_spread;
  matrix[G - 1, D] mean_contrast, sd_contrast;
  cholesky_factor_corr[D] L;
  matrix[N, D] z;
}
model {
  vector[I] d = location .* a ^ to_intercept;
  if (exchangeable) {
    a_mu ~ std_normal();
    b_mu ~ normal(0, 2);
    b_sigma ~ inv_gamma(4, 5);
    a ~ lognormal(a_mu[1], 0.6);
    location ~ normal(b_mu[1] * a ^ to_prior, b_sigma[1] * a ^ to_prior);
  } else {
    a ~ lognormal(0, 0.5);
    location ~ normal(0, 2 * a ^ to_prior);
  }
  c ~ beta(5, 17);
  mean_spread ~ std_normal();
  sd_spread ~ normal(0, 0.3);

  matrix[N, D] theta = z;
  if (D > 1) {
    L ~ lkj_corr_cholesky(1);
    theta = z * L';
  }
  if (D > 1 || G == 1) {
    to_vector(z) ~ std_normal();
  }
  if (G > 1) {
    for (k in 1:D) {
      mean_contrast[:, k] ~ normal(0, mean_spread[k]);
      sd_contrast[:, k] ~ normal(0, sd_spread[k]);
      vector[G] m = basis * mean_contrast[:, k];
      vector[G] s = exp(basis * sd_contrast[:, k]);
      real total = sqrt(mean(square(m) + square(s)));
      m /= total;
      s /= total;
      if (D > 1) {
        theta[:, k] = m[group] + s[group] .* theta[:, k];
      } else {
        z[:, 1] ~ normal(m[group], s[group]);
      }
    }
  }

  vector[N * D] flat = to_vector(theta);
  for (i in 1:I) {
    int n = first[i + 1] - first[i];
    vector[n] eta;
    if (complete && D == 1) {
      eta = a[i] * flat - d[i];
    } else {
      eta = a[i] * flat[segment(cell, first[i], n)] - d[i];
    }
    if (guessing) {
      segment(y, first[i], n) ~ bernoulli(c[i] + (1 - c[i]) * inv_logit(eta));
    } else {
      segment(y, first[i], n) ~ bernoulli_logit(eta);
    }
  }
}
