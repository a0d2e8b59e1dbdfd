//! What a gradient costs, read from its printed graph, which is exact where a timing would be noise.

use gradlift::apply::{self, value_and_grad};
use gradlift::prelude::*;

/// The lines of the graph of the value and gradient of `f` at a tensor of this shape.
fn gradient_graph(f: impl FnOnce(Tensor) -> Tensor, shape: &[usize]) -> Vec<String> {
    let x = Array::zeros(shape, DType::F64).unwrap();
    let kernel = Kernel::trace(&Options::new().backend(Backend::Interp), || value_and_grad(f, parameter(x)));
    let text = kernel.unwrap().graph();
    println!("{text}");
    text.lines().map(str::to_owned).collect()
}

fn count(lines: &[String], text: &str) -> usize {
    lines.iter().filter(|line| line.contains(text)).count()
}

#[test]
fn simple_gradients_are_as_lean_as_written_ones() {
    let ops = |f: fn(Tensor) -> Tensor| {
        let lines = gradient_graph(|x| f(x).sum(), &[100]);
        ["= mul", "= div", "= add", "= select"].map(|op| count(&lines, op))
    };
    assert_eq!(ops(|x| x * x), [2, 0, 0, 0]);
    assert_eq!(ops(|x| 1.0 / x), [1, 1, 0, 0]);
    assert_eq!(ops(|x| x.sin().exp()), [1, 0, 0, 0]);
    assert_eq!(ops(|x| x.sin() / x), [2, 2, 0, 0]);
    assert_eq!(ops(|x| x.sin().relu().exp()), [1, 0, 0, 2]);
    assert_eq!(ops(|x| select(x.gt(0.0), x.sin(), x.exp())), [0, 0, 0, 2]);
}

#[test]
fn reading_every_element_costs_each_one_update() {
    let lines = gradient_graph(|x| (0..50).map(|i| x.at(i).sin()).sum(), &[50]);
    assert_eq!((count(&lines, "= update_add"), count(&lines, "f64[50] = add")), (50, 0));
}

#[test]
fn a_step_adds_to_the_elements_that_it_read() {
    let reads: [fn(Tensor, Tensor) -> Tensor; 6] = [
        |x, i| x.at((i, i)),
        |x, i| x.at(i).at(i),
        |x, i| x.t().at(i).at(3),
        |x, i| x.flatten().at(i),
        |x, i| cond(i.lt(5), || x.at((i, i)), || x.at((0, i))),
        |x, i| for_loop(2, |j, sum: Tensor| sum + x.at((i, j)), constant(0.0)),
    ];
    for read in reads {
        let lines =
            gradient_graph(|x| for_loop(9, |i, c: Tensor| (c * read(x, i)).sin(), x.sum()), &[70, 80]);
        let is_large = |line: &&String| ["80]", "70]", "[5600]"].iter().any(|extent| line.contains(extent));
        let in_bodies: Vec<String> =
            lines.iter().filter(|line| line.starts_with(' ')).filter(is_large).cloned().collect();
        assert_eq!(["= add", "= zero", "= or"].map(|op| count(&in_bodies, op)), [0; 3]);
        assert!(count(&in_bodies, "= scatter_add") > 0);
    }
}

/// The types of the results of loops that start with an axis of `steps`.
fn stacks(lines: &[String], steps: usize) -> Vec<&str> {
    let results = lines
        .iter()
        .filter(|line| line.contains("= get"))
        .filter_map(|line| line.split_once(": ")?.1.split_once(" ="));
    results.map(|(ty, _)| ty).filter(|ty| ty.contains(&format!("[{steps}"))).collect()
}

#[test]
fn a_loop_saves_what_is_costly_and_no_more() {
    let saved = |step: fn(Tensor, Tensor, Tensor) -> Tensor| {
        let lines = gradient_graph(|x| for_loop(33, |i, c| step(x, i, c), x).sum(), &[100]);
        stacks(&lines, 33).join(" ")
    };
    assert_eq!(saved(|x, _, c| 0.5 * c + x.exp()), "");
    assert_eq!(saved(|x, i, c| c * (i.cast(DType::F64) * x.stop_gradient()).cos()), "");
    assert_eq!(saved(|_, _, c| c.sin()), "f64[33, 100]");
    assert_eq!(saved(|x, _, c| (c * c + x) * (c - 1.0) * c), "f64[33, 100]");
    assert_eq!(saved(|_, i, c| c.set(i + 1, c.at(i).square())), "f64[33, 1]");
    assert_eq!(saved(|_, i, c| cond(i.lt(9), || c.set(i + 1, c.at(i).square()), || c)), "f64[33, 1]");
    assert_eq!(saved(|x, _, c| apply::checkpoint(|c: Tensor| (c.sin() * x).exp().tanh(), c)), "f64[33, 100]");
}

#[test]
fn a_checkpointed_loop_saves_about_the_root_of_its_steps() {
    let lines =
        gradient_graph(|x| gradlift::repeat_checkpointed(10_000, |c: Tensor| (c * x).sin(), x).sum(), &[7]);
    assert_eq!(stacks(&lines, 100), ["f64[100, 7]"; 3]);
}

#[test]
fn a_checkpoint_is_computed_again() {
    let lines = gradient_graph(|x| apply::checkpoint(|x: Tensor| x.exp().exp(), x).square().sum(), &[100]);
    assert_eq!((count(&lines, "= exp"), count(&lines, "= barrier")), (4, 1));
}

/// Each level's carry depends on `x` only from its second step on, so each analysis visits each body twice.
#[test]
fn nesting_loops_does_not_double_the_work_at_each_level() {
    fn nested(depth: usize, x: Tensor) -> Tensor {
        let inner = || if depth == 0 { x.sin() } else { nested(depth - 1, x) };
        repeat(2, |(sum, last): (Tensor, Tensor)| (sum + last, inner()), (zeros(()), zeros(()))).0
    }
    assert!(count(&gradient_graph(|x| nested(24, x), &[]), "= loop") <= 4 * 25);
}
