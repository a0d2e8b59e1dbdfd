//! Bayesian inference with a hierarchical model: how much did coaching raise test scores?
//!
//! `cargo run --release --features sampling --example eight_schools`
//!
//! The data are Rubin's eight schools (1981). The model and the published means are posteriordb's
//! `eight_schools_noncentered`, from <https://github.com/stan-dev/posteriordb>.

mod picture;

use std::error::Error;

use gradlift::prelude::*;
use gradlift::stats::{Model, SampleOptions, cauchy_lpdf, normal_lpdf, sample};

const EFFECTS: [f64; 8] = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
const ERRORS: [f64; 8] = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
const SHOWN: [&str; 3] = ["mean", "spread", "effect"];
/// The means of those. Their Monte Carlo errors are below 0.06.
const PUBLISHED: [f64; 10] = [4.41, 3.60, 6.15, 4.94, 3.91, 4.80, 3.61, 4.05, 6.32, 4.88];

/// Each school has an effect of its own, which varies about a common mean.
fn schools(m: &mut Model) {
    let (mean, spread, offset) = (m.real("mean", ()), m.above("spread", (), 0), m.real("offset", 8));
    let effect = mean + spread * offset;
    m.target(normal_lpdf(mean, 0, 5) + cauchy_lpdf(spread, 0, 5));
    m.target(normal_lpdf(offset, 0, 1));
    m.target(normal_lpdf(EFFECTS, effect, ERRORS));
    m.derived("effect", effect);
}

fn main() -> Result<(), Box<dyn Error>> {
    let draws = sample(schools, SampleOptions::new().draws(10_000).target_accept(0.99))?;
    println!("{}\npublished means: {PUBLISHED:?}", draws.summary().select(SHOWN)?);

    let histograms = jit(|mean: Tensor, spread: Tensor, effects: Tensor| {
        let grid = linspace(-9.75, 24.75, 70);
        let density = |draws: Tensor| (draws.unsqueeze(1) - grid).abs().lt(0.25).mean_axis(0) / 0.5;
        [grid, density(mean), density(spread), density(effects.at((.., 0)))]
    });
    let [grid, mean, spread, school] = histograms
        .call((draws.get("mean")?, draws.get("spread")?, draws.get("effect")?))?
        .map(|a| a.to_vec());
    let lines =
        [("mean effect", grid.clone(), mean), ("spread", grid.clone(), spread), ("school A", grid, school)];
    Ok(picture::draw("eight_schools.svg", "Posterior densities, in points of the test", false, &lines)?)
}

#[test]
fn agrees_with_the_published_posterior() {
    let summary = sample(schools, SampleOptions::new().draws(1500)).unwrap().summary().select(SHOWN).unwrap();
    assert!(
        summary.rows().iter().zip(PUBLISHED).all(|(ours, theirs)| (ours.mean - theirs).abs() < 0.4),
        "{summary}"
    );
}
