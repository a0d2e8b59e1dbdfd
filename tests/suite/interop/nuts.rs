use gradlift::interop::LogDensity;
use gradlift::prelude::*;
use nuts_rs::rand::SeedableRng;
use nuts_rs::rand::rngs::StdRng;
use nuts_rs::{Chain, CpuLogpFunc, CpuMath, DiagNutsSettings, LogpError, Settings};

use crate::backends::both;

#[test]
fn a_density_and_its_clone_give_the_value_and_the_gradient() {
    both(|options| {
        let density =
            LogDensity::with_options(options, 2, |x| -0.5 * (x - parameter([1.0, 5.0])).square().sum())?;
        for mut density in [density.clone(), density] {
            let mut gradient = [0.0; 2];
            assert_eq!((density.logp(&[2.0, 2.0], &mut gradient)?, gradient), (-5.0, [-1.0, 3.0]));
            assert!(!density.logp(&[2.0], &mut gradient).unwrap_err().is_recoverable());
        }
        Ok(())
    });
    assert!(LogDensity::new(2, |x| x).unwrap_err().message().contains("scalar"));
}

#[test]
fn a_loop_that_runs_out_of_steps_is_a_rejection() {
    let mut density = LogDensity::new(1, |x| while_loop(|c| c.gt(0), |c| c - 1, x.sum(), 10)).unwrap();
    assert!(density.logp(&[20.0], &mut [0.0]).unwrap_err().is_recoverable());
}

/// The gamma density `x² exp(-x)` has the mean 3, and its logarithm is NaN below 0.
#[test]
fn the_sampler_steps_back_from_a_nan() {
    for check_nan in [false, true] {
        let options = Options::new().check_nan(check_nan);
        let density = LogDensity::with_options(&options, 1, |x| (2.0 * x.log() - x).sum()).unwrap();
        let mut random = StdRng::seed_from_u64(1);
        let mut chain = DiagNutsSettings::default().new_chain(0, CpuMath::new(density), &mut random).unwrap();
        chain.set_position(&[1.0]).unwrap();
        let draws: Vec<_> = (0..3000).map(|_| chain.draw().unwrap()).collect();
        assert!(draws.iter().any(|(_, progress)| progress.diverging));
        let mean = draws.iter().map(|(x, _)| x[0]).sum::<f64>() / 3000.0;
        assert!((mean - 3.0).abs() < 0.4, "{mean}");
    }
}
