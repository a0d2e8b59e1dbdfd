//! Draws and modes of posteriors that are known in closed form.

use gradlift::prelude::*;
use gradlift::stats::*;

use crate::backends::{assert_close, both};

/// Asserts each row's mean and standard deviation, to five times the Monte Carlo error of the mean.
#[track_caller]
pub fn assert_moments(draws: &Draws, name: &str, want: &[[f64; 2]]) {
    let summary = draws.summary().select([name]).unwrap();
    assert_eq!(summary.rows().len(), want.len());
    for (row, [mean, sd]) in summary.rows().iter().zip(want) {
        let error = 5.0 * sd / row.ess_bulk.min(row.ess_tail).sqrt();
        assert!(
            error < 0.3 * sd && (row.mean - mean).abs() < error && (row.sd - sd).abs() < error,
            "{summary}"
        );
    }
}

fn beta(a: f64, b: f64) -> [f64; 2] {
    [a / (a + b), (a * b / (a + b + 1.0)).sqrt() / (a + b)]
}

#[test]
fn draws_have_the_moments_of_conjugate_posteriors() {
    let model = |m: &mut Model| {
        let (rate, shares) = (m.above("rate", (), 0), m.simplex("shares", 3));
        m.target(gamma_lpdf(rate, 2, 1) + poisson_lpmf([3.0, 5.0, 1.0], rate).sum());
        m.target(dirichlet_lpdf(shares, [2.0, 3.0, 5.0]));
        let (pair, factor) = (m.ordered("pair", 2), m.cholesky_factor_corr("factor", 3));
        m.target(normal_lpdf(pair, 0, 1).sum() + lkj_corr_cholesky_lpdf(factor, 2));
        m.derived("correlations", factor.matmul(factor.t()).at(([1, 2, 2], [0, 0, 1])));
        let count = poisson_rng(m.key(), rate, ());
        m.derived("count", count);
    };
    let draws = sample(model, SampleOptions::new()).unwrap();
    assert_moments(&draws, "rate", &[[11.0 / 4.0, 11f64.sqrt() / 4.0]]);
    assert_moments(&draws, "shares", &[beta(2.0, 8.0), beta(3.0, 7.0), beta(5.0, 5.0)]);
    let pi = std::f64::consts::PI;
    assert_moments(&draws, "pair", &[-1.0, 1.0].map(|side| [side / pi.sqrt(), (1.0 - 1.0 / pi).sqrt()]));
    assert_moments(&draws, "correlations", &[[0.0, 2.0 * beta(2.5, 2.5)[1]]; 3]);
    assert_moments(&draws, "count", &[[11.0 / 4.0, (11.0 / 4.0 + 11.0 / 16.0f64).sqrt()]]);
    assert_eq!(draws.get("factor").unwrap().shape(), [4000, 3, 3]);
    assert_eq!(draws.by_chain("rate").unwrap().shape(), [4, 1000]);
    assert!(draws.get("rat").unwrap_err().message().contains("only rate, shares"));
}

fn bell(m: &mut Model) {
    let x = m.real("x", [2, 3]);
    m.target(normal_lpdf(x, arange(6).reshape([2, 3]), 1));
    let noise = random::normal(m.key(), ());
    m.derived("noise", noise);
}

#[test]
fn a_seed_reproduces_whatever_the_threads_and_chains() {
    let run = |seed, chains, threads| {
        let options = SampleOptions::new().warmup(50).draws(20).seed(seed).chains(chains);
        let draws = sample(bell, options.with(Options::new().threads(threads))).unwrap();
        ["x", "noise"].map(|name| draws.get(name).unwrap().to_vec())
    };
    let three = run(1, 3, 1);
    assert_eq!(three, run(1, 3, 2));
    for (all, (first, other)) in three.iter().zip(run(1, 1, 3).iter().zip(run(2, 1, 1))) {
        assert!(all.starts_with(first) && !all.ends_with(first) && *first != other);
    }
}

#[test]
fn a_good_run_has_no_warning_and_bad_ones_have_theirs() {
    let warnings =
        |model: &dyn Fn(&mut Model), options| sample(model, options).unwrap().summary().warnings().join("\n");
    assert_eq!(warnings(&bell, SampleOptions::new()), "");
    assert!(warnings(&bell, SampleOptions::new().draws(30)).contains("too few effective draws"));
    assert!(warnings(&bell, SampleOptions::new().draws(1).warmup(0)).contains("too few"));
    assert!(warnings(&bell, SampleOptions::new().max_depth(1)).contains("max_depth 1"));
    let apart = |m: &mut Model| {
        let x = m.real("x", ());
        m.target(normal_lpdf(x.abs(), 30, 1));
    };
    assert!(
        warnings(&apart, SampleOptions::new().chains(12).draws(100)).contains("the chains disagree on `x`")
    );
    let wall = |m: &mut Model| {
        let x = m.real("x", ());
        m.target(exponential_lpdf(x, 1));
        m.derived("root", (x - 1).sqrt());
    };
    let said = warnings(&wall, SampleOptions::new().draws(200));
    assert!(said.contains("diverged") && said.contains("`root` are not finite"), "{said}");
}

#[test]
fn csv_has_cmdstans_columns_with_the_first_index_fastest() {
    let (draws, mut bytes) = (sample(bell, SampleOptions::new().warmup(50).draws(5)).unwrap(), Vec::new());
    draws.write_csv(2, &mut bytes).unwrap();
    let text = String::from_utf8(bytes).unwrap();
    let lines = Vec::from_iter(text.lines().filter(|line| !line.starts_with('#')));
    let sampler = "lp__,accept_stat__,stepsize__,treedepth__,n_leapfrog__,divergent__,energy__";
    assert_eq!(lines[0], format!("{sampler},x.1.1,x.2.1,x.1.2,x.2.2,x.1.3,x.2.3,noise"));
    assert!(lines.len() == 6 && text.contains("num_samples = 5\n"));
    let last = Vec::from_iter(lines[5].split(',').map(|cell| cell.parse::<f64>().unwrap()));
    let x = &draws.get("x").unwrap().to_vec()[14 * 6..][..6];
    assert_eq!(last[7..13], [0, 3, 1, 4, 2, 5].map(|at| x[at]));
    let squares: f64 = x.iter().zip(0..).map(|(x, mean)| (x - f64::from(mean)).powi(2)).sum();
    assert_close(&last[..1], &[-squares / 2.0 - 3.0 * std::f64::consts::TAU.ln()], 1e-13);
    assert!(draws.write_csv(4, Vec::new()).is_err());
}

#[test]
fn the_mode_is_that_of_the_parameters_or_of_the_point() {
    let model = |m: &mut Model| {
        let rate = m.above("rate", (), 0);
        m.target(gamma_lpdf(rate, 5, 2));
        m.derived("time", rate.recip());
    };
    both(|options| {
        let plain = mode(model, ModeOptions::new().with(options))?;
        let free = mode(model, ModeOptions::new().with(options).jacobian(true))?;
        let got = [
            plain.get("rate")?.item()?,
            plain.get("time")?.item()?,
            free.get("rate")?.item()?,
            free.point()[0],
        ];
        assert_close(&got, &[2.0, 0.5, 2.5, 2.5f64.ln()], 1e-7);
        assert_close(&[plain.log_density()], &[(512.0f64 / 24.0).ln() - 4.0], 1e-12);
        assert!(plain.warnings().is_empty() && free.warnings().is_empty());
        Ok(())
    });
    let endless = |m: &mut Model| {
        let x = m.real("x", ());
        m.target(x);
    };
    assert_eq!(mode(endless, ModeOptions::new()).unwrap().warnings().len(), 1);
}
