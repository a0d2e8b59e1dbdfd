//! Bayesian inference with the No-U-Turn Sampler of nuts-rs: how much did coaching raise test scores?
//!
//! `cargo run --release --features nuts-rs --example eight_schools`
//!
//! The data are Rubin's eight schools (1981). The model and the published means are posteriordb's
//! `eight_schools_noncentered`, from <https://github.com/stan-dev/posteriordb>.

mod picture;

use std::error::Error;

use gradlift::interop::LogDensity;
use gradlift::prelude::*;
use nuts_rs::rand::SeedableRng;
use nuts_rs::rand::rngs::StdRng;
use nuts_rs::{Chain, CpuMath, DiagNutsSettings, Settings};

const EFFECTS: [f64; 8] = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
const ERRORS: [f64; 8] = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
const NAMES: [&str; 10] = ["mean", "spread", "A", "B", "C", "D", "E", "F", "G", "H"];
/// Their Monte Carlo errors are below 0.06.
const PUBLISHED: [f64; 10] = [4.41, 3.60, 6.15, 4.94, 3.91, 4.80, 3.61, 4.05, 6.32, 4.88];
const CHAINS: u64 = 4;

/// The mean effect, its spread among schools, and the effect in each, from a point of the sampler's space.
fn effects(point: Tensor) -> [Tensor; 3] {
    let (mean, spread) = (point.at(0), point.at(1).exp());
    [mean, spread, mean + spread * point.at(2..)]
}

fn log_posterior(point: Tensor) -> Tensor {
    let [mean, spread, schools] = effects(point);
    let normal = |z: Tensor| -0.5 * z.square().sum();
    // The second term is from the change of variable to the logarithm.
    let half_cauchy = -(spread / 5.0).square().log1p() + point.at(1);
    let likelihood = normal((EFFECTS - schools) / ERRORS);
    normal(mean / 5.0) + half_cauchy + normal(point.at(2..)) + likelihood
}

/// So many draws from each chain, as rows in the order of `NAMES`.
fn sample(count: usize) -> Result<Array, Box<dyn Error>> {
    let density = LogDensity::new(NAMES.len(), log_posterior)?;
    let mut settings = DiagNutsSettings::default();
    settings.adapt_options.step_size_settings.target_accept = 0.9;
    let (mut points, mut random) = (Vec::new(), StdRng::seed_from_u64(8));
    for number in 0..CHAINS {
        let mut chain = settings.new_chain(number, CpuMath::new(density.clone()), &mut random)?;
        chain.set_position(&[0.1; NAMES.len()])?;
        let mut divergences = 0;
        for _ in 0..settings.num_tune as usize + count {
            let (point, progress) = chain.draw()?;
            if !progress.tuning {
                points.extend_from_slice(&point);
                divergences += usize::from(progress.diverging);
            }
        }
        println!("chain {} of {CHAINS}: {count} draws, {divergences} divergent", number + 1);
    }
    let rows = jit(vmap(|point: Tensor| concat(effects(point).map(Tensor::flatten), 0)));
    Ok(rows.call((&points, [points.len() / NAMES.len(), NAMES.len()]))?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let summarise = jit(|draws: Tensor| {
        let (mean, grid) = (draws.mean_axis(0), linspace(-9.75, 24.75, 70));
        let histogram =
            |column| (draws.at((.., column)).unsqueeze(1) - grid).abs().lt(0.25).mean_axis(0) / 0.5;
        [mean, draws.std_axis(0), grid, histogram(0), histogram(1), histogram(2)]
    });
    let [means, deviations, grid, mean, spread, school] =
        summarise.call(sample(10_000)?)?.map(|a| a.to_vec());
    println!("\n{:<8}{:>16}{:>12}", "", "posterior", "published");
    for k in 0..NAMES.len() {
        println!("{:<8}{:>9.2} ± {:.2}{:>12.2}", NAMES[k], means[k], deviations[k], PUBLISHED[k]);
    }
    let lines =
        [("mean effect", grid.clone(), mean), ("spread", grid.clone(), spread), ("school A", grid, school)];
    Ok(picture::draw("eight_schools.svg", "Posterior densities, in points of the test", false, &lines)?)
}

#[test]
fn agrees_with_the_published_posterior() {
    let means = jit(|draws: Tensor| draws.mean_axis(0)).call(sample(1500).unwrap()).unwrap();
    assert!(means.iter().zip(PUBLISHED).all(|(ours, theirs)| (ours - theirs).abs() < 0.4), "{means}");
}
