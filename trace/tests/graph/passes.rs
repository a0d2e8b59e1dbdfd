//! What differentiation, batching and optimisation make of small graphs, and that they take long ones.

use std::sync::atomic::AtomicBool;

use gradlift_trace::batch::batch;
use gradlift_trace::derivative::linearize;
use gradlift_trace::graph::{Binary, Elem, Func, Graph, Type};
use gradlift_trace::interpret::interpret;
use gradlift_trace::optimise;

use super::{assert_prints, closure, floats, graph};

/// The optimised gradient of the first output with respect to the only input.
fn gradient(f: &Graph) -> Graph {
    let built = graph([f.inputs()[0].clone()], |b, [x]| {
        let (outputs, pullback, saved) = linearize(b, f, &[x], &[true]).unwrap();
        let mut seeds = vec![None; outputs.len()];
        seeds[0] = Some(b.fill_like(outputs[0], 1.0));
        pullback.apply(b, &saved, &seeds).unwrap()
    });
    optimise(&built, false)
}

/// Five steps of `(a, b, c) -> (sin(a) * exp(c), b + a, c)` from `(x, x, k)`, with a stack of `b`.
fn recurrence() -> Graph {
    let body = graph(
        [Type::scalar(Elem::I64), floats(&[]), floats(&[]), floats(&[])],
        |b, [_, first, second, third]| {
            let (sine, growth) = (b.math(Func::Sin, &[first]), b.math(Func::Exp, &[third]));
            vec![b.binary(Binary::Mul, sine, growth), b.binary(Binary::Add, second, first), third, second]
        },
    );
    graph([floats(&[])], |b, [x]| {
        let (trips, rate) = (b.integer(5), b.stop_gradient(x));
        vec![b.looped(trips, &[x, x, rate], closure(body, &[]), 5, false)[0]]
    })
}

#[test]
fn a_loop_loses_what_is_unused_and_what_is_invariant() {
    assert_prints(
        &optimise(&recurrence(), false),
        "v0: f64 = input[0]
         v1: i64 = const[5]
         v2: f64 = exp v0
         v3 = loop[carries 1, capacity 5] v1, v0, v2 {
             v0: f64 = input[1]
             v1: f64 = sin v0
             v2: f64 = input[2]
             v3: f64 = mul v1, v2
             return v3
         }
         v4: f64 = get[0] v3
         return v4",
    );
}

#[test]
fn the_reverse_of_a_loop_reads_the_saved_slopes_backward() {
    assert_prints(
        &gradient(&recurrence()),
        "v0: f64 = input[0]
         v1: i64 = const[5]
         v2: f64 = exp v0
         v3 = loop[carries 1, capacity 5] v1, v0, v2 {
             v0: f64 = input[1]
             v1: f64 = sin v0
             v2: f64 = cos v0
             v3: f64 = input[2]
             v4: f64 = mul v1, v3
             return v4, v2
         }
         v4: f64[5] = get[1] v3
         v5: f64 = const[1.0]
         v6 = loop[carries 1, capacity 5] v1, v5, v4, v2 {
             v0: i64 = input[0]
             v1: f64 = input[1]
             v2: f64[5] = input[2]
             v3: i64 = const[4]
             v4: i64 = sub v3, v0
             v5: f64 = input[3]
             v6: f64 = mul v1, v5
             v7: i64[1] = reshape v4
             v8: f64[1] = gather[0] v2, v7
             v9: f64 = reshape v8
             v10: f64 = mul v6, v9
             return v10
         }
         v7: f64 = get[0] v6
         v8: f64 = settle v7
         return v8",
    );
}

#[test]
fn a_batch_of_vectors_meets_a_matrix_in_one_product() {
    let f = graph([floats(&[2, 3]), floats(&[3, 1])], |b, [matrix, vector]| vec![b.matmul(matrix, vector)]);
    let batched =
        graph([floats(&[2, 3]), floats(&[9, 3, 1])], |b, args| batch(b, &f, &args, &[false, true], 9));
    assert_prints(
        &batched,
        "v0: f64[2, 3] = input[0]
         v1: f64[9, 3, 1] = input[1]
         v2: f64[3, 2] = permute[1, 0] v0
         v3: f64[9, 3] = reshape v1
         v4: f64[9, 2] = matmul v3, v2
         v5: f64[9, 2, 1] = reshape v4
         return v5",
    );
}

#[test]
fn no_pass_recurses_on_the_depth_of_a_graph() {
    const DEPTH: usize = 30_000;
    let run = || {
        let f = graph([floats(&[])], |b, [x]| vec![(0..DEPTH).fold(x, |y, _| b.binary(Binary::Mul, y, x))]);
        let batched = graph([floats(&[1])], |b, args| batch(b, &gradient(&f), &args, &[true], 1));
        interpret(
            &optimise(&batched, true).canonical().graph,
            vec![vec![1f64.to_bits()]],
            &AtomicBool::new(false),
        )
    };
    let outputs = std::thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap();
    assert_eq!(outputs, Ok(vec![vec![(DEPTH as f64 + 1.0).to_bits()]]));
}
