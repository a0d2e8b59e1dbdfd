//! The hazards of `edges.jsonl`, each with its siblings: other functions, types, modes, orders and lengths.

mod choices;
mod costs;
mod exactness;
mod faults;
mod nesting;
mod slopes;

use gradlift::apply::value_and_grad;
use gradlift::prelude::*;

use crate::backends::{assert_close, both, eval};

/// Below one vector, around a few, and past an unrolled loop with a tail.
const LENGTHS: [usize; 4] = [1, 3, 17, 67];

const BOTH_TYPES: &[DType] = &[DType::F64, DType::F32];

/// A function that works on each element alone.
type Pointwise<'a> = &'a dyn Fn(Tensor) -> Tensor;

/// `values` over and over.
fn cycled(values: &[f64], len: usize) -> Vec<f64> {
    values.iter().copied().cycle().take(len).collect()
}

/// The derivative of a pointwise function, with the innermost mode first; `true` is reverse mode.
fn derivative(f: Pointwise<'_>, modes: &[bool], x: Tensor) -> Tensor {
    match modes.split_last() {
        None => f(x),
        Some((true, inner)) => value_and_grad(|x| derivative(f, inner, x).sum(), x).1,
        Some((false, inner)) => jvp(|x| derivative(f, inner, x), x, x.ones_like()).1,
    }
}

/// Asserts that the derivative of this `order` of a pointwise function is `want` at `points`: in every order
/// of modes, at each of the [`LENGTHS`], and in each of `types`.
#[track_caller]
fn assert_derivative(
    label: &str,
    f: Pointwise<'_>,
    order: usize,
    points: &[f64],
    want: &[f64],
    types: &[DType],
) {
    let orders: Vec<Vec<bool>> =
        (0..1 << order).map(|bits| (0..order).map(|k| bits >> k & 1 == 1).collect()).collect();
    for &dtype in types {
        println!("{label}, order {order}, {dtype:?}");
        let tolerance = if dtype == DType::F32 { 1e-5 } else { 1e-13 };
        both(|options| {
            let at = |len| parameter(cycled(points, len)).cast(dtype);
            let all = || {
                LENGTHS
                    .map(at)
                    .map(|x| orders.iter().map(|modes| derivative(f, modes, x)).collect::<Vec<_>>())
            };
            eval(options, all)?
                .iter()
                .for_each(|got| assert_close(&got.to_vec(), &cycled(want, got.len()), tolerance));
            Ok(())
        });
    }
}
