//! Fits NIST's nonlinear regression problems by Levenberg-Marquardt, and compares with the certified results.
//!
//! `cargo run --release --example nist -- FOLDER`, where the folder has `.dat` files of NIST's Statistical Reference
//! Datasets. Each model is read from its file. The status is 0 only if every fit, from the second starting point,
//! has 6 right digits in each parameter and 4 in each standard deviation.

mod formula;
mod problem;

use std::error::Error;
use std::path::Path;

use gradlift::prelude::*;
use problem::Problem;

const MOST_STEPS: usize = 1000;

/// The parameters that minimise the squares of `residuals`, their standard deviations, and the steps taken.
fn levenberg_marquardt(residuals: impl Fn(Tensor) -> Tensor + Sync, start: Tensor) -> [Tensor; 3] {
    let (n, jacobian) = (start.size(), jacfwd(&residuals));
    let step = |[b, misfit, damping, steps]: [Tensor; 4]| {
        let (r, j) = (residuals(b), jacobian(b));
        // Damping as extra rows of a least squares problem does not square the condition number.
        let penalty = (damping.sqrt() * j.norm_axis(0)).diag();
        let trial = b - concat([j, penalty], 0).lstsq(concat([r, zeros(n)], 0));
        let trial_misfit = residuals(trial).norm();
        cond(
            trial_misfit.lt(misfit),
            || [trial, trial_misfit, damping / 3.0, steps + 1.0],
            || [b, misfit, damping * 4.0, steps + 1.0],
        )
    };
    // The damping grows without bound once no step improves the fit.
    let unfinished = |[_, _, damping, _]: [Tensor; 4]| damping.lt(1e9);
    let first = [start, residuals(start).norm(), constant(1e-3), constant(0.0)];
    let [b, misfit, _, steps] = while_loop(unfinished, step, first, MOST_STEPS);

    let j = jacobian(b);
    let noise = misfit / (j.dim(0) as f64 - n as f64).sqrt();
    [b, noise * j.lstsq(eye(j.dim(0))).norm_axis(1), steps]
}

/// The fewest leading digits in which two lists agree, up to the 11 that NIST certifies.
fn digits(found: &Array, certified: &[f64]) -> f64 {
    let errors = found.iter().zip(certified).map(|(ours, right)| (ours / right - 1.0).abs());
    errors.map(|error| if error < 1.0 { -error.log10() } else { 0.0 }).fold(11.0, f64::min)
}

/// The right digits of the parameters and of their standard deviations, and the steps taken.
fn solve(text: &str) -> Result<[f64; 3], Box<dyn Error>> {
    let problem = Problem::parse(text)?;
    let fit = jit(|start: Tensor, x: Tensor, y: Tensor| {
        levenberg_marquardt(|b| formula::evaluate(&problem.formula, b, x) - y, start)
    });
    let [parameters, deviations, steps] = fit.call((&problem.start, &problem.x, &problem.y))?;
    Ok([digits(&parameters, &problem.parameters), digits(&deviations, &problem.deviations), steps.item()?])
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args().nth(1).ok_or("give the folder that has NIST's .dat files")?;
    let entries = std::fs::read_dir(&folder).map_err(|error| format!("cannot read {folder}: {error}"))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("dat")));
    files.sort();
    if files.is_empty() {
        return Err(format!("{folder} has no .dat files").into());
    }

    println!("{:<12}{:>7}{:>22}{:>22}", "problem", "steps", "digits of parameters", "digits of deviations");
    let fit = |path: &Path| solve(&std::fs::read_to_string(path)?);
    let mut failures = 0;
    for path in &files {
        let (passed, report) = match fit(path) {
            Ok([ours, spread, steps]) => {
                (ours >= 6.0 && spread >= 4.0, format!("{steps:>7}{ours:>22.1}{spread:>22.1}"))
            }
            Err(error) => (false, format!("  {error}")),
        };
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        println!("{name:<12}{report}{}", if passed { "" } else { "  FAILED" });
        failures += usize::from(!passed);
    }
    if failures > 0 {
        return Err(format!("{failures} of {} problems failed", files.len()).into());
    }
    Ok(())
}

/// A line through (0, 1), (1, 3), (2, 2) and (3, 6) has the intercept 0.9 ± √1.47 and the slope 1.4 ± √0.42.
#[cfg(test)]
const LINE: &str = "Model:\n y = exp[log(b1)] +\n -b2**2 * (-x)  +  e\n\n\
    b1 = 9 2  0.9 1.2124355653\n b2 = 9 1  1.1832159566 0.27386127875\n Data: y x\n 1 0\n 3 1\n 2 2\n 6 3\n";

#[test]
fn fits_a_line_whose_slope_is_a_square() {
    let [parameters, deviations, _] = solve(LINE).unwrap();
    assert!(parameters > 7.0 && deviations > 7.0, "{parameters} and {deviations} digits");
    assert!(solve(&LINE.replace("0.9", "0.9001")).unwrap()[0] < 4.0);
}

#[test]
fn refuses_damaged_files() {
    for (from, to, message) in [
        ("log(", "lg(", "cannot read the model beyond `exp[lg`"),
        ("b2**", "b3**", "out of range"),
        (" 2 2", " 2", "expected 2 numbers"),
        ("+  e", "", "there is no `y = .. + e`"),
    ] {
        let error = solve(&LINE.replace(from, to)).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
