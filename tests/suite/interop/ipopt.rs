use gradlift::interop::Ipopt;
use gradlift::prelude::*;
use gradlift::{ErrorKind, Result};

use crate::backends::{assert_close, both};

const INF: f64 = f64::INFINITY;

fn problem_71(options: &Options) -> Result<Ipopt> {
    let cost = |x: Tensor| x.at(0) * x.at(3) * x.at(..3).sum() + x.at(2);
    Ipopt::with_options(options, 4, cost, |x| tensor![x.prod(), x.square().sum()])?
        .bounds(&[1.0; 4], &[5.0; 4])?
        .constraint_bounds(&[25.0, 40.0], &[INF, 40.0])
}

#[test]
fn hock_and_schittkowski_71_reaches_the_published_optimum() {
    both(|options| {
        let best = problem_71(options)?.solve(&[1.0, 5.0, 5.0, 1.0])?;
        // A wrong Hessian would still get there, in many more steps.
        assert!(best.converged && (1..=12).contains(&best.iterations), "{best:?}");
        assert_close(&best.x, &[1.0, 4.742_999_4, 3.821_150_3, 1.379_408_2], 1e-6);
        assert_close(&[best.cost], &[17.014_017_3], 1e-7);
        assert_close(&best.constraints, &[25.0, 40.0], 1e-6);
        Ok(())
    });
}

#[test]
fn a_nan_at_a_trial_point_makes_the_solver_step_back() -> Result<()> {
    // Newton's step from 10 ends at -80, where there is no logarithm.
    let best = Ipopt::new(1, |x| (x - x.log()).sum(), |_| zeros(0))?.solve(&[10.0])?;
    assert!(best.converged, "{best:?}");
    assert_close(&best.x, &[1.0], 1e-7);

    // The same in a constraint, and with a linear cost. At the optimum, 1 + multiplier / x is 0.
    let best = Ipopt::new(2, |x| x.sum(), |x| x.log().sum())?.solve(&[30.0, 20.0])?;
    assert!(best.converged, "{best:?}");
    assert_close(&[best.x, best.multipliers].concat(), &[1.0, 1.0, -1.0], 1e-6);
    Ok(())
}

#[test]
fn a_linear_programme_has_an_empty_hessian() -> Result<()> {
    let problem = Ipopt::new(2, |x| x.at(0) + 2.0 * x.at(1), |x| x.sum() - 1.0)?;
    let best = problem.bounds(&[0.0; 2], &[0.75, INF])?.solve(&[0.0; 2])?;
    assert_close(&best.x, &[0.75, 0.25], 1e-6);
    Ok(())
}

#[test]
fn failing_to_converge_is_reported() -> Result<()> {
    let hasty =
        problem_71(&Options::new())?.integer_option("max_iter", 2).text_option("mu_strategy", "adaptive");
    let stopped = hasty.number_option("tol", 1e-9).solve(&[1.0, 5.0, 5.0, 1.0])?;
    assert_eq!((stopped.converged, stopped.iterations, stopped.status), (false, 2, "ran out of iterations"));
    let undefined = Ipopt::new(1, |x| x.log().sum(), |_| zeros(0))?.solve(&[-1.0])?;
    assert!(!undefined.converged && undefined.cost.is_nan(), "{undefined:?}");
    Ok(())
}

#[test]
fn bad_input_is_a_clear_error() -> Result<()> {
    fn refused<T: std::fmt::Debug>(outcome: Result<T>, kind: ErrorKind, words: &str) {
        let error = outcome.unwrap_err();
        let text = error.to_string();
        assert!(error.kind() == kind && text.contains(words) && text.contains(file!()), "{text}");
    }
    let problem = || problem_71(&Options::new());
    refused(problem()?.bounds(&[1.0; 3], &[5.0; 4]), ErrorKind::Shape, "4 bounds on each side");
    refused(problem()?.constraint_bounds(&[0.0; 2], &[]), ErrorKind::Shape, "not 2 and 0");
    refused(problem()?.constraint_bounds(&[0.0, 2.0], &[1.0; 2]), ErrorKind::Shape, "constraint 1");
    refused(problem()?.bounds(&[f64::NAN; 4], &[5.0; 4]), ErrorKind::Shape, "unknown 0");
    refused(problem()?.solve(&[1.0]), ErrorKind::Shape, "4 unknowns");
    refused(problem()?.integer_option("no\0such", 1).solve(&[1.0; 4]), ErrorKind::Type, "no option");
    refused(Ipopt::new(0, |x| x.sum(), |x| x), ErrorKind::Shape, "at least one unknown");
    refused(Ipopt::new(2, |x| x.sum(), |_| ones(1)), ErrorKind::Derivative, "no constraint");
    refused(Ipopt::new(2, |x| x, |x| x), ErrorKind::Shape, "scalar");
    refused(Ipopt::new(2, |x| x.sum(), |x| x.gt(0)), ErrorKind::Type, "must be real");
    let stray = Ipopt::new(2, |x| x.at(x.at(0).floor()), |_| zeros(0))?;
    refused(stray.solve(&[7.0, 0.0]), ErrorKind::Index, "7");
    Ok(())
}
