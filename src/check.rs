//! Checks derivatives against finite differences.

use gradlift_runtime::here;

use crate::argument::types_of;
use crate::{
    Argument, DType, Error, ErrorKind, Function, Parameters, Result, Tensor, Tree, complex, jit, jvp, random,
    select, vjp,
};

/// How many random directions each tensor of the arguments is moved in.
const DIRECTIONS: i64 = 3;

/// Checks the derivatives of `f` at `args`, in both modes, against central finite differences.
///
/// Each float tensor of the arguments is moved in turn, in a few fixed random directions, by steps in proportion
/// to its elements. The derivatives must agree to 1e-6, or to 1e-2 where an `f32` takes part, beyond what rounding
/// explains. `args` should be away from kinks. For second derivatives, check `grad(f)`.
///
/// ```
/// use gradlift::prelude::*;
///
/// let wrong = custom_jvp(|x: Tensor| x.sin(), |x, dx| -x.cos() * dx);
/// assert!(check_grads(wrong, 0.5).is_err());
/// check_grads(|x: Tensor, y: Tensor| (x * y).sin().sum(), ([0.5, 1.5], 2.0))?;
/// # Ok::<(), gradlift::Error>(())
/// ```
#[track_caller]
pub fn check_grads<A: Parameters>(f: impl Function<A>, args: impl Argument<A::Packed>) -> Result<()> {
    let f = |x| f.invoke(A::unpack(x));
    let slopes = jit(|x: A::Packed, leaf: Tensor, seed: Tensor| slopes(f, x, leaf, seed));
    let types = crate::kernel::located(types_of(&args))?;
    for (leaf, ty) in types.iter().enumerate().filter(|(_, ty)| is_inexact(ty.dtype)) {
        for seed in 0..DIRECTIONS {
            let [forward, reverse, estimate, tolerance] = slopes.call((&args, leaf as i64, seed))?;
            let (estimate, tolerance) = (estimate.item()?, tolerance.item()?);
            for (mode, slope) in [("forward", forward.item()?), ("reverse", reverse.item()?)] {
                if tolerance.is_finite() && (slope - estimate).abs() <= tolerance {
                    continue;
                }
                let message = format!(
                    "along a random change of argument {leaf}, {ty}, {mode} mode gives the slope {slope:e} but \
                     finite differences give {estimate:e}"
                );
                return Err(here(Error::new(ErrorKind::Derivative, message)));
            }
        }
    }
    Ok(())
}

fn is_inexact(dtype: DType) -> bool {
    dtype.real().is_float()
}

/// Normal draws for the floats of a tree, and zeros for the rest.
fn noise<T: Tree>(like: &T, mut key: Tensor) -> T {
    like.map_leaves(|leaf| {
        let [next, re, im] = random::split(key, 3).unpack();
        key = next;
        let [re, im] = [re, im].map(|key| random::normal(key, leaf.shape()));
        match leaf.dtype() {
            dtype if dtype.is_complex() => complex(re, im).cast(dtype),
            dtype if dtype.is_float() => re.cast(dtype),
            _ => leaf.zeros_like(),
        }
    })
}

/// The sum of `term` over the pairs of float leaves, as `f64`.
fn total<T: Tree>(a: &T, b: &T, term: fn(Tensor, Tensor) -> Tensor) -> Tensor {
    let pairs = a.leaves().into_iter().zip(b.leaves()).filter(|(a, _)| is_inexact(a.dtype()));
    pairs.map(|(a, b)| term(a, b).cast(DType::F64).sum()).sum()
}

/// The slope of a random projection of `f` along a random change of one leaf: by forward mode, by reverse mode and
/// by differences. Then how far those may lie apart.
fn slopes<X: Tree, Y: Tree>(f: impl Fn(X) -> Y, x: X, leaf: Tensor, seed: Tensor) -> [Tensor; 4] {
    let on_floats = |a: &X, b: &X, g: &mut dyn FnMut(Tensor, Tensor) -> Tensor| {
        a.zip_leaves(b, |a, b| if is_inexact(a.dtype()) { g(a, b) } else { a })
    };
    let [v_key, u_key] = random::split(random::key(seed), 2).unpack();
    let mut positions = 0..;
    let v = noise(&x, v_key).zip_leaves(&x, |noise, x| {
        let moved = leaf.eq(positions.next().unwrap_or(0));
        if is_inexact(x.dtype()) { select(moved, noise * select(x.eq(0), 1, x.abs()), 0) } else { noise }
    });
    let (y, dy) = jvp(&f, x.map_leaves(|x| x), v.map_leaves(|v| v));
    let u = noise(&y, u_key);
    let dx = vjp(&f, x.map_leaves(|x| x)).1(u.map_leaves(|u| u));

    let single = x.leaves().iter().chain(&y.leaves()).any(|leaf| leaf.dtype().real() == DType::F32);
    let (epsilon, relative) = if single { (f32::EPSILON.into(), 1e-2) } else { (f64::EPSILON, 1e-6) };
    let step = f64::cbrt(epsilon) / 4.0;
    let [above, below] = [step, -step].map(|step| f(on_floats(&x, &v, &mut |x, v| x + step * v)));
    let change = above.zip_leaves(&below, |a, b| if is_inexact(a.dtype()) { a - b } else { a });

    let inner = |a: Tensor, b: Tensor| (a.conj() * b).real();
    let size = |a: Tensor, b: Tensor| (a * b).abs();
    let tolerance = relative * total(&u, &dy, size) + 16.0 * epsilon / step * total(&u, &y, size);
    [total(&u, &dy, inner), total(&dx, &v, inner), total(&u, &change, inner) / (2.0 * step), tolerance]
}
