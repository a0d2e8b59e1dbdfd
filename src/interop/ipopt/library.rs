//! Ipopt's C interface, `IpStdCInterface.h`, behind a safe one.
//!
//! Its truth values are `int` before version 3.14 and `bool` since. Callbacks return an `int` of 0 or 1 and results are
//! read as a byte, which suits both.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt;
use std::ptr::{NonNull, null_mut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Pattern;

/// Which function the solver asks for.
#[derive(Clone, Copy)]
pub enum Request<'a> {
    Cost,
    Gradient,
    Constraints,
    Jacobian,
    /// With the weights of the cost and of the constraints.
    Hessian(f64, &'a [f64]),
}

/// The functions of a problem. Its methods must not panic.
pub trait Model {
    /// Those of the Jacobian and of the Hessian.
    fn patterns(&self) -> [&Pattern; 2];

    /// Fills `values`, and tells whether they are good.
    fn evaluate(&mut self, request: Request<'_>, x: &[f64], values: &mut [f64]) -> bool;

    /// Whether to go on after this iteration.
    fn proceed(&mut self, iteration: usize) -> bool;
}

/// The value of one of the solver's options.
#[derive(Clone, Debug)]
pub enum Setting {
    Text(std::ffi::CString),
    Integer(i32),
    Number(f64),
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Setting::Text(text) => write!(f, "the text {text:?}"),
            Setting::Integer(value) => write!(f, "the integer {value}"),
            Setting::Number(value) => write!(f, "the number {value}"),
        }
    }
}

type Values = unsafe extern "C" fn(c_int, *const f64, u8, *mut f64, *mut c_void) -> c_int;
type Constraints = unsafe extern "C" fn(c_int, *const f64, u8, c_int, *mut f64, *mut c_void) -> c_int;
#[rustfmt::skip]
type Jacobian =
    unsafe extern "C" fn(c_int, *const f64, u8, c_int, c_int, *mut c_int, *mut c_int, *mut f64, *mut c_void) -> c_int;
#[rustfmt::skip]
type Hessian = unsafe extern "C" fn(
    c_int, *const f64, u8, f64, c_int, *const f64, u8, c_int, *mut c_int, *mut c_int, *mut f64, *mut c_void,
) -> c_int;
type Progress =
    unsafe extern "C" fn(c_int, c_int, f64, f64, f64, f64, f64, f64, f64, f64, c_int, *mut c_void) -> c_int;

#[link(name = "ipopt")]
#[rustfmt::skip]
unsafe extern "C" {
    fn CreateIpoptProblem(
        n: c_int, x_lower: *const f64, x_upper: *const f64, m: c_int, g_lower: *const f64, g_upper: *const f64,
        jacobian_entries: c_int, hessian_entries: c_int, first_index: c_int,
        cost: Values, constraints: Constraints, gradient: Values, jacobian: Jacobian, hessian: Hessian,
    ) -> *mut c_void;
    fn FreeIpoptProblem(problem: *mut c_void);
    fn AddIpoptStrOption(problem: *mut c_void, name: *const c_char, value: *const c_char) -> u8;
    fn AddIpoptIntOption(problem: *mut c_void, name: *const c_char, value: c_int) -> u8;
    fn AddIpoptNumOption(problem: *mut c_void, name: *const c_char, value: f64) -> u8;
    fn SetIntermediateCallback(problem: *mut c_void, progress: Progress) -> u8;
    fn IpoptSolve(
        problem: *mut c_void, x: *mut f64, g: *mut f64, cost: *mut f64, multipliers: *mut f64,
        lower_multipliers: *mut f64, upper_multipliers: *mut f64, model: *mut c_void,
    ) -> c_int;
}

/// A problem that Ipopt has been told the sizes and bounds of.
pub struct Solver<'m> {
    problem: NonNull<c_void>,
    model: &'m mut dyn Model,
    /// MUMPS, its usual linear solver, has global state.
    _alone: MutexGuard<'static, ()>,
}

impl<'m> Solver<'m> {
    /// `None` if Ipopt refuses the sizes. Each pair of bounds has the length that the model's Jacobian says.
    pub fn new(
        model: &'m mut dyn Model,
        unknowns: [&[f64]; 2],
        constraints: [&[f64]; 2],
    ) -> Option<Solver<'m>> {
        static ALONE: Mutex<()> = Mutex::new(());
        let [slopes, curvatures] = model.patterns();
        let [m, n] = slopes.shape();
        assert!(unknowns.map(<[f64]>::len) == [n; 2] && constraints.map(<[f64]>::len) == [m; 2]);
        let [n, m, slopes, curvatures] =
            [n, m, slopes.len(), curvatures.len()].map(|size| c_int::try_from(size).ok());
        let alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);
        let ([a, b], [c, d]) = (unknowns.map(<[f64]>::as_ptr), constraints.map(<[f64]>::as_ptr));
        // SAFETY: the bounds have these lengths, and it copies them.
        let problem = unsafe {
            CreateIpoptProblem(
                n?,
                a,
                b,
                m?,
                c,
                d,
                slopes?,
                curvatures?,
                0,
                cost,
                values,
                gradient,
                jacobian,
                hessian,
            )
        };
        let solver = Solver { problem: NonNull::new(problem)?, model, _alone: alone };
        // SAFETY: the problem is alive.
        unsafe { SetIntermediateCallback(problem, progress) };
        Some(solver)
    }

    /// Whether Ipopt has such an option, and takes this value for it.
    pub fn set(&mut self, name: &CStr, setting: &Setting) -> bool {
        let (problem, name) = (self.problem.as_ptr(), name.as_ptr());
        // SAFETY: the problem is alive, and it copies the strings.
        0 != unsafe {
            match setting {
                Setting::Text(text) => AddIpoptStrOption(problem, name, text.as_ptr()),
                Setting::Integer(value) => AddIpoptIntOption(problem, name, *value),
                Setting::Number(value) => AddIpoptNumOption(problem, name, *value),
            }
        }
    }

    /// Moves `x` from the start to the last point, fills in the rest for that, and gives Ipopt's status.
    pub fn solve(&mut self, x: &mut [f64], cost: &mut f64, [g, multipliers]: [&mut [f64]; 2]) -> i32 {
        let [m, n] = self.model.patterns()[0].shape();
        assert!(x.len() == n && g.len() == m && multipliers.len() == m);
        let (problem, model) = (self.problem.as_ptr(), (&raw mut self.model).cast());
        let [x, g, multipliers] = [x, g, multipliers].map(<[f64]>::as_mut_ptr);
        // SAFETY: the arrays have the problem's sizes, and `model` is what the callbacks take it for until this returns.
        unsafe { IpoptSolve(problem, x, g, cost, multipliers, null_mut(), null_mut(), model) }
    }
}

impl Drop for Solver<'_> {
    fn drop(&mut self) {
        // SAFETY: the problem is alive, and nothing uses it after this.
        unsafe { FreeIpoptProblem(self.problem.as_ptr()) }
    }
}

/// # Safety
/// `model` is the pointer that [`Solver::solve`] passed, during that call.
unsafe fn model_of<'a>(model: *mut c_void) -> &'a mut dyn Model {
    // SAFETY: the caller's promise. Ipopt runs one callback at a time.
    unsafe { *model.cast::<&mut dyn Model>() }
}

/// # Safety
/// There are `len` elements at `start`, which may be null if there are none.
unsafe fn read<'a, T>(start: *const T, len: c_int) -> &'a [T] {
    // SAFETY: the caller's promise.
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, len as usize) } }
}

/// # Safety
/// There is room for `len` elements at `start`, which may be null if there are none.
unsafe fn blank<'a, T>(start: *mut T, len: c_int) -> &'a mut [T] {
    if len == 0 {
        return &mut [];
    }
    // SAFETY: the caller's promise. Ipopt does not initialise them, and zero bytes are a number.
    unsafe {
        start.write_bytes(0, len as usize);
        std::slice::from_raw_parts_mut(start, len as usize)
    }
}

/// Gives the values of a sparse matrix, or its pattern if there is no room for those.
///
/// # Safety
/// The arguments are those of a callback.
unsafe fn matrix(
    model: *mut c_void,
    request: Request<'_>,
    (x, n): (*const f64, c_int),
    (places, values, len): ([*mut c_int; 2], *mut f64, c_int),
) -> c_int {
    // SAFETY: Ipopt passes either a point and room for the values, or room for the places.
    unsafe {
        let model = model_of(model);
        if !values.is_null() {
            return model.evaluate(request, read(x, n), blank(values, len)).into();
        }
        let pattern = model.patterns()[usize::from(matches!(request, Request::Hessian(..)))];
        for (room, list) in places.into_iter().zip([pattern.rows(), pattern.columns()]) {
            blank(room, len).iter_mut().zip(list).for_each(|(place, &at)| *place = at as c_int);
        }
    }
    1
}

unsafe extern "C" fn cost(n: c_int, x: *const f64, _: u8, out: *mut f64, model: *mut c_void) -> c_int {
    // SAFETY: Ipopt passes a point and room for one number.
    unsafe { model_of(model).evaluate(Request::Cost, read(x, n), blank(out, 1)).into() }
}

unsafe extern "C" fn gradient(n: c_int, x: *const f64, _: u8, out: *mut f64, model: *mut c_void) -> c_int {
    // SAFETY: Ipopt passes a point and room for another.
    unsafe { model_of(model).evaluate(Request::Gradient, read(x, n), blank(out, n)).into() }
}

unsafe extern "C" fn values(
    n: c_int,
    x: *const f64,
    _: u8,
    m: c_int,
    out: *mut f64,
    model: *mut c_void,
) -> c_int {
    // SAFETY: Ipopt passes a point and room for the constraints.
    unsafe { model_of(model).evaluate(Request::Constraints, read(x, n), blank(out, m)).into() }
}

#[rustfmt::skip]
unsafe extern "C" fn jacobian(
    n: c_int, x: *const f64, _: u8, _: c_int,
    len: c_int, rows: *mut c_int, columns: *mut c_int, out: *mut f64, model: *mut c_void,
) -> c_int {
    // SAFETY: it is a callback.
    unsafe { matrix(model, Request::Jacobian, (x, n), ([rows, columns], out, len)) }
}

#[rustfmt::skip]
unsafe extern "C" fn hessian(
    n: c_int, x: *const f64, _: u8, weight: f64, m: c_int, multipliers: *const f64, _: u8,
    len: c_int, rows: *mut c_int, columns: *mut c_int, out: *mut f64, model: *mut c_void,
) -> c_int {
    // SAFETY: it is a callback, which has multipliers whenever it asks for values.
    unsafe {
        let multipliers = read(multipliers, if out.is_null() { 0 } else { m });
        matrix(model, Request::Hessian(weight, multipliers), (x, n), ([rows, columns], out, len))
    }
}

#[rustfmt::skip]
unsafe extern "C" fn progress(
    _: c_int, iteration: c_int, _: f64, _: f64, _: f64, _: f64, _: f64, _: f64, _: f64, _: f64, _: c_int,
    model: *mut c_void,
) -> c_int {
    // SAFETY: it is a callback.
    unsafe { model_of(model) }.proceed(iteration as usize).into()
}

/// What a status means.
pub fn meaning(status: i32) -> &'static str {
    match status {
        0 => "solved",
        1 => "solved to the acceptable tolerances",
        2 => "the constraints seem to be infeasible",
        3 => "the search direction became too small",
        4 => "the iterates diverge",
        5 => "stopped on request",
        6 => "found a feasible point",
        -1 => "ran out of iterations",
        -2 => "the restoration phase failed",
        -3 => "could not compute a step",
        -4 | -5 => "ran out of time",
        -10 => "there are too few degrees of freedom",
        -11 => "the problem is not valid",
        -12 => "an option is not valid",
        -13 => "a value or a derivative is NaN or infinite",
        -102 => "ran out of memory",
        _ => "the solver failed",
    }
}
