//! What a sampler rejects, and what stops it.

use std::cell::Cell;

use gradlift::prelude::*;
use gradlift::stats::*;
use gradlift::{Cancel, ErrorKind};

use super::sampling::assert_moments;

/// A model of one real number, whose log density is `f`.
fn of(f: impl Fn(Tensor) -> Tensor) -> impl Fn(&mut Model) {
    move |m| {
        let x = m.real("x", ());
        m.target(f(x));
    }
}

/// Asserts that both `sample` and `mode` fail with these words, at a line of this file, and gives that line.
#[track_caller]
fn stops(model: impl Fn(&mut Model), kind: ErrorKind, words: &str) -> u32 {
    let error = sample(&model, SampleOptions::new()).unwrap_err();
    for error in [&error, &mode(&model, ModeOptions::new()).unwrap_err()] {
        assert!(error.kind() == kind && error.message().contains(words), "{error}");
        assert_eq!(error.location().unwrap().file(), file!());
    }
    error.location().unwrap().line()
}

#[test]
fn a_wild_proposal_is_a_rejection() {
    // Each is the standard normal distribution above 0.
    let halves: [fn(Tensor) -> Tensor; 3] = [
        |x| while_loop(|c| c.lt(0), |c| c - 1, x, 10),
        |x| x.require(x.ge(0), "x must not be negative"),
        |x| x.sqrt().square(),
    ];
    let mean = (2.0 / std::f64::consts::PI).sqrt();
    for half in halves {
        let draws = sample(of(|x| normal_lpdf(half(x), 0, 1)), SampleOptions::new().draws(3000)).unwrap();
        assert_moments(&draws, "x", &[[mean, (1.0 - mean * mean).sqrt()]]);
        let best = mode(of(|x| normal_lpdf(half(x), 0.01, 1)), ModeOptions::new()).unwrap();
        assert!((best.point()[0] - 0.01).abs() < 1e-7);
    }
}

#[test]
fn starts_are_tried_until_one_is_finite() {
    let draws = sample(of(|x| uniform_lpdf(x, 5, 8)), SampleOptions::new().draws(3000)).unwrap();
    assert_moments(&draws, "x", &[[6.5, 0.75f64.sqrt()]]);
}

#[test]
fn no_finite_start_is_an_error_with_its_cause() {
    let (negative, line) = (of(|x| (-1 - x.square()).log()), line!());
    assert_eq!(stops(negative, ErrorKind::Value, "At the first, the log density is not finite: log("), line);
    stops(of(|x| x.require(x.is_nan(), "never")), ErrorKind::Value, "At the first, never");
    stops(of(|x| while_loop(|c| c.is_finite(), |c| c + 1, x, 10)), ErrorKind::Value, "max_steps");
    stops(of(|x| gamma_lpdf(-1, 2, x.exp())), ErrorKind::Value, "no starting point");
}

#[test]
fn an_index_out_of_range_stops_the_chains_wherever_they_meet_it() {
    let table = |x: Tensor| parameter([0.0; 40]).at(x.floor()) + normal_lpdf(x, 100, 1);
    assert_eq!(stops(of(table), ErrorKind::Index, "out of range") + 1, line!());
}

#[test]
fn an_unused_parameter_is_reported() {
    let line = line!() + 2;
    let forgotten = |m: &mut Model| {
        let (x, scale) = (m.real("x", ()), m.above("scale", 2, 0));
        m.target(normal_lpdf(x, 0, 1));
        m.derived("variance", scale.square());
    };
    assert_eq!(
        stops(forgotten, ErrorKind::Value, "does not use `scale`, so the posterior is improper"),
        line
    );
    let no_rows = |m: &mut Model| {
        let means = m.real("means", 3);
        m.target(normal_lpdf([1.0, 2.0, 3.0], means.at(parameter([0i64, 2, 2])), 1));
    };
    stops(no_rows, ErrorKind::Value, "does not use `means[1]`");

    let draws = sample(|m| _ = m.between("p", (), 0, 1), SampleOptions::new()).unwrap();
    assert!(draws.summary().warnings()[0].contains("does not use `p`"));
    assert_moments(&draws, "p", &[[0.5, 12f64.sqrt().recip()]]);
}

#[test]
fn a_model_must_have_parameters_and_a_fixed_density() {
    stops(|m| m.target(zeros(())), ErrorKind::Shape, "no parameter");
    let noisy = |m: &mut Model| {
        let (x, key) = (m.real("x", ()), m.key());
        m.target(normal_lpdf(x, random::normal(key, ()), 1));
    };
    stops(noisy, ErrorKind::Value, "random key");
    stops(of(|x| x.gt(0)), ErrorKind::Type, "real floats");
}

#[test]
fn bad_options_are_refused() {
    let new = SampleOptions::new;
    for options in
        [new().chains(0), new().draws(0), new().pilots(0), new().max_depth(0), new().target_accept(1.0)]
    {
        assert_eq!(sample(of(|x| -x.square()), options).unwrap_err().kind(), ErrorKind::Value);
    }
    assert_eq!(
        sample(of(|x| -x.square()), new().draws(usize::MAX)).unwrap_err().kind(),
        ErrorKind::OutOfMemory
    );
}

#[test]
fn a_long_run_tells_its_progress_and_can_be_cancelled() {
    let (cancel, done) = (Cancel::new(), Cell::new(0));
    let watch = |progress: Progress| {
        done.set(progress.done);
        if progress.done > 0 {
            cancel.cancel();
        }
    };
    let options = SampleOptions::new().warmup(1 << 40).progress(&watch).with(Options::new().cancel(&cancel));
    assert_eq!(sample(of(|x| -x.square()), options).unwrap_err().kind(), ErrorKind::Cancelled);
    assert!(done.get() > 0);
}
