//! Bodies that nest almost to the limit work on a thread with a small stack.

use gradlift::apply::{self, value_and_grad};
use gradlift::prelude::*;

use crate::backends::{assert_close, both};

const DEPTH: usize = 250;

/// A way to run a function inside a body.
type Wrapper = fn(&dyn Fn(Tensor) -> Tensor, Tensor) -> Tensor;

/// `x * x + depth * x`, with one term in each body.
fn nested(wrap: Wrapper, depth: usize, x: Tensor) -> Tensor {
    if depth == 0 { x * x } else { wrap(&|x| nested(wrap, depth - 1, x), x) + x }
}

fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(1 << 20).spawn(test).unwrap().join().unwrap();
}

fn assert_differentiates(wrap: Wrapper) {
    on_a_small_stack(move || {
        both(|options| {
            let f = |x| nested(wrap, DEPTH, x);
            let kernel = Kernel::trace(&options.clone().check_nan(true), || {
                let x = parameter(3.0);
                (value_and_grad(f, x), jvp(f, x, x).1, apply::vmap(f, parameter([1.0, 2.0]), 0))
            })?;
            let numbers: Vec<f64> = kernel.call(())?.iter().flat_map(Array::to_vec).collect();
            assert_close(&numbers, &[759.0, 256.0, 768.0, 251.0, 504.0], 0.0);
            assert!(kernel.graph().contains("return") && !kernel.formulas(&["x"]).1.is_empty());
            Ok(())
        });
    });
}

#[test]
fn branches() {
    assert_differentiates(|f, x| cond(x.gt(0.0), || f(x), || -x));
}

#[test]
fn checkpoints() {
    assert_differentiates(|f, x| apply::checkpoint(f, x));
}
