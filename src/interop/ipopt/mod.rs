//! A traced cost and constraints as a problem for Ipopt.

mod library;

use std::ffi::CString;

use gradlift_runtime::here;
use gradlift_trace::record::fail;

use crate::{
    Array, DType, Error, ErrorKind, Kernel, Options, Pattern, Result, Scratch, Sparse, Tensor, apply,
};
use library::{Model, Request, Setting, Solver};

/// The least of a cost within bounds on the unknowns and on constraints, by Ipopt with exact sparse derivatives.
///
/// ```
/// use gradlift::interop::Ipopt;
///
/// // The lowest point of the unit circle whose first coordinate is at least 0.6.
/// let problem = Ipopt::new(2, |x| x.at(1), |x| x.square().sum() - 1.0)?;
/// let best = problem.bounds(&[0.6, -2.0], &[2.0, 2.0])?.solve(&[1.0, -1.0])?;
/// assert!(best.converged && (best.cost + 0.8).abs() < 1e-6);
/// # Ok::<(), gradlift::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Ipopt {
    cost: Kernel,
    gradient: Kernel,
    constraints: Kernel,
    jacobian: Sparse<Kernel>,
    hessian: Sparse<Kernel>,
    bounds: [Vec<f64>; 2],
    constraint_bounds: [Vec<f64>; 2],
    settings: Vec<(String, Setting)>,
}

/// Where [`Ipopt`] stopped.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Solution {
    /// The unknowns.
    pub x: Vec<f64>,
    /// The cost there.
    pub cost: f64,
    /// The constraints there.
    pub constraints: Vec<f64>,
    /// The multiplier of each constraint, in the Lagrangian `cost + multipliers · constraints`.
    pub multipliers: Vec<f64>,
    /// The number of iterations.
    pub iterations: usize,
    /// Whether it is a local optimum, to Ipopt's tolerances or its acceptable ones.
    pub converged: bool,
    /// Why it stopped, in words.
    pub status: &'static str,
}

impl Ipopt {
    /// Compiles a scalar `cost` and the `constraints`, of any shape, on an `f64` vector of `unknowns` elements.
    ///
    /// At first the unknowns are free, and each constraint must be 0. Where a value is NaN or infinite, the solver
    /// takes a shorter step.
    #[track_caller]
    pub fn new(
        unknowns: usize,
        cost: impl Fn(Tensor) -> Tensor,
        constraints: impl Fn(Tensor) -> Tensor,
    ) -> Result<Ipopt> {
        Ipopt::with_options(&Options::new(), unknowns, cost, constraints)
    }

    /// As [`new`](Ipopt::new), with other options for the compiler.
    #[track_caller]
    pub fn with_options(
        options: &Options,
        unknowns: usize,
        cost: impl Fn(Tensor) -> Tensor,
        constraints: impl Fn(Tensor) -> Tensor,
    ) -> Result<Ipopt> {
        match Ipopt::compile(options, unknowns, cost, constraints) {
            // What this file's own transforms refuse is the fault of the caller's functions as a whole.
            Err(error) if error.location().map_or(error.tag().is_none(), |place| place.file() == file!()) => {
                Err(here(Error::new(error.kind(), error.message())))
            }
            outcome => outcome,
        }
    }

    fn compile(
        options: &Options,
        unknowns: usize,
        cost: impl Fn(Tensor) -> Tensor,
        constraints: impl Fn(Tensor) -> Tensor,
    ) -> Result<Ipopt> {
        if unknowns == 0 {
            return Err(Error::new(ErrorKind::Shape, "Ipopt needs at least one unknown"));
        }
        let x = &Array::zeros([unknowns], DType::F64)?;
        let (cost, constraints) = (|x| real(cost(x)), |x| real(constraints(x)).flatten());
        let gradient = Kernel::trace_with(options, x, |x| apply::value_and_grad(cost, x).1)?;
        let jacobian = sparse(options, x, |x| apply::sparse_jacobian(constraints, x))?;
        let [count, _] = jacobian.pattern.shape();
        if count > 0 && jacobian.pattern.is_empty() {
            return Err(Error::new(ErrorKind::Derivative, "no constraint has a slope in any unknown"));
        }
        let weights = (x, 0.0, &Array::zeros([count], DType::F64)?);
        let hessian = sparse(options, weights, |(x, weight, multipliers): (Tensor, Tensor, Tensor)| {
            apply::sparse_hessian(|x| weight * cost(x) + multipliers.dot(constraints(x)), x)
        })?;
        Ok(Ipopt {
            cost: Kernel::trace_with(options, x, cost)?,
            constraints: Kernel::trace_with(options, x, constraints)?,
            gradient,
            jacobian,
            hessian,
            bounds: [f64::NEG_INFINITY, f64::INFINITY].map(|end| vec![end; unknowns]),
            constraint_bounds: [vec![0.0; count], vec![0.0; count]],
            settings: vec![
                ("print_level".into(), Setting::Integer(0)),
                ("sb".into(), Setting::Text(c"yes".into())),
            ],
        })
    }

    /// The problem with these bounds on each unknown. They may be infinite, or equal.
    #[track_caller]
    pub fn bounds(self, lower: &[f64], upper: &[f64]) -> Result<Ipopt> {
        Ok(Ipopt { bounds: checked("unknown", self.bounds[0].len(), lower, upper)?, ..self })
    }

    /// The problem with these bounds on each constraint, in row-major order. They may be infinite, or equal.
    #[track_caller]
    pub fn constraint_bounds(self, lower: &[f64], upper: &[f64]) -> Result<Ipopt> {
        let constraint_bounds = checked("constraint", self.constraint_bounds[0].len(), lower, upper)?;
        Ok(Ipopt { constraint_bounds, ..self })
    }

    /// Sets one of Ipopt's options that takes a word, such as `mu_strategy`.
    #[must_use]
    pub fn text_option(self, name: &str, value: &str) -> Ipopt {
        self.option(name, Setting::Text(terminated(value)))
    }

    /// Sets one that takes an integer, such as `max_iter`, or `print_level`, which is 0 here by default.
    #[must_use]
    pub fn integer_option(self, name: &str, value: i32) -> Ipopt {
        self.option(name, Setting::Integer(value))
    }

    /// Sets one that takes a real number, such as `tol`.
    #[must_use]
    pub fn number_option(self, name: &str, value: f64) -> Ipopt {
        self.option(name, Setting::Number(value))
    }

    fn option(mut self, name: &str, setting: Setting) -> Ipopt {
        self.settings.push((name.into(), setting));
        self
    }

    /// Searches from `start`. One search runs at a time in a process.
    ///
    /// Not converging is no error: see [`Solution::converged`]. An option that Ipopt refuses is one, and so is a
    /// kernel's, such as an index out of range.
    #[track_caller]
    pub fn solve(&self, start: &[f64]) -> Result<Solution> {
        let [count, unknowns] = self.jacobian.pattern.shape();
        if start.len() != unknowns {
            let message =
                format!("the start has {} elements, but there are {unknowns} unknowns", start.len());
            return Err(here(Error::new(ErrorKind::Shape, message)));
        }
        let mut search = Search { problem: self, scratch: Scratch::new(), iterations: 0, error: None };
        let [bounds, limits] =
            [&self.bounds, &self.constraint_bounds].map(|[lower, upper]| [&lower[..], upper]);
        let Some(mut solver) = Solver::new(&mut search, bounds, limits) else {
            return Err(here(Error::new(
                ErrorKind::Limit,
                "the problem is too large for Ipopt's 32-bit indices",
            )));
        };
        for (name, setting) in &self.settings {
            if !solver.set(&terminated(name), setting) {
                let message = format!("Ipopt has no option {name:?} that takes {setting}");
                return Err(here(Error::new(ErrorKind::Type, message)));
            }
        }
        let (mut x, mut cost) = (start.to_vec(), f64::NAN);
        let (mut constraints, mut multipliers) = (vec![f64::NAN; count], vec![0.0; count]);
        let code = solver.solve(&mut x, &mut cost, [&mut constraints, &mut multipliers]);
        drop(solver);
        // Ipopt leaves these out when it fails early, and may move the point into its bounds after computing them.
        search.evaluate(Request::Cost, &x, std::slice::from_mut(&mut cost));
        search.evaluate(Request::Constraints, &x, &mut constraints);
        let (iterations, converged, status) =
            (search.iterations, matches!(code, 0 | 1), library::meaning(code));
        search
            .error
            .map_or(Ok(Solution { x, cost, constraints, multipliers, iterations, converged, status }), Err)
    }
}

/// A NUL in the text becomes a character that no option has.
fn terminated(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).expect("it has no NUL")
}

fn real(y: Tensor) -> Tensor {
    if !y.dtype().is_float() {
        fail(Error::new(ErrorKind::Type, format!("a cost or a constraint must be real, not {}", y.dtype())));
    }
    y.cast(DType::F64)
}

/// The matrix that `f` gives, with the kernel for its values in their place.
fn sparse<X>(
    options: &Options,
    args: impl crate::Argument<X>,
    f: impl FnOnce(X) -> Sparse,
) -> Result<Sparse<Kernel>> {
    let mut traced = None;
    let kernel = Kernel::trace_with(options, args, |x| traced.insert(f(x)).values)?;
    Ok(crate::Tree::convert(&traced.expect("it was traced"), &mut |_| kernel.clone()))
}

#[track_caller]
fn checked(noun: &str, count: usize, lower: &[f64], upper: &[f64]) -> Result<[Vec<f64>; 2]> {
    let is_empty =
        |&k: &usize| !(lower[k] <= upper[k] && lower[k] < f64::INFINITY && upper[k] > f64::NEG_INFINITY);
    let message = if lower.len() != count || upper.len() != count {
        format!(
            "there must be {count} bounds on each side, one for each {noun}, not {} and {}",
            lower.len(),
            upper.len()
        )
    } else if let Some(k) = (0..count).find(is_empty) {
        format!("no number lies between the bounds of {noun} {k}, which are {} and {}", lower[k], upper[k])
    } else {
        return Ok([lower.to_vec(), upper.to_vec()]);
    };
    Err(here(Error::new(ErrorKind::Shape, message)))
}

/// One run of the solver.
struct Search<'a> {
    problem: &'a Ipopt,
    scratch: Scratch,
    iterations: usize,
    /// The first error of a kernel, which ends the search.
    error: Option<Error>,
}

impl Model for Search<'_> {
    fn patterns(&self) -> [&Pattern; 2] {
        [&self.problem.jacobian.pattern, &self.problem.hessian.pattern]
    }

    fn evaluate(&mut self, request: Request<'_>, x: &[f64], values: &mut [f64]) -> bool {
        let (problem, scratch, out) = (self.problem, &mut self.scratch, &mut *values);
        if self.error.is_none() {
            let outcome = match request {
                Request::Cost => problem.cost.run(x, out, scratch),
                Request::Gradient => problem.gradient.run(x, out, scratch),
                Request::Constraints => problem.constraints.run(x, out, scratch),
                Request::Jacobian => problem.jacobian.values.run(x, out, scratch),
                Request::Hessian(weight, multipliers) => {
                    problem.hessian.values.run((x, weight, multipliers), out, scratch)
                }
            };
            self.error = outcome.err();
        }
        self.error.is_none() && values.iter().all(|value| value.is_finite())
    }

    fn proceed(&mut self, iteration: usize) -> bool {
        self.iterations = iteration;
        self.error.is_none()
    }
}
