//! What a gradient costs, read from its printed graph, which is exact where a timing would be noise.

// A negative end counts from the end of the axis.
#![expect(clippy::reversed_empty_ranges)]

use gradlift::Index;
use gradlift::apply::{self, value_and_grad};
use gradlift::prelude::*;

/// The lines of the graph of the value and gradient of `f` at a tensor of this shape.
fn gradient_graph(f: impl FnOnce(Tensor) -> Tensor, shape: &[usize]) -> Vec<String> {
    graph_at(|x| value_and_grad(f, x), shape)
}

/// The lines of the graph of `f` at a tensor of this shape.
fn graph_at<R: Tree>(f: impl FnOnce(Tensor) -> R, shape: &[usize]) -> Vec<String> {
    let x = Array::zeros(shape, DType::F64).unwrap();
    let kernel = Kernel::trace(&Options::new().backend(Backend::Interp), || f(parameter(x)));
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

/// A function of a vector or matrix, whose own slope is not constant.
fn of_curved(read: fn(Tensor) -> Tensor, shape: &[usize]) -> Vec<String> {
    gradient_graph(|x| read(x.exp()).sin().sum(), shape)
}

#[test]
fn reads_that_leave_nothing_out_need_no_mask() {
    let reads: [fn(Tensor) -> Tensor; 7] = [
        |x| x.at(1..) - x.at(..-1),
        |x| x.at(Index::slice(0, None, 2)) * x.at(Index::slice(1, None, 2)),
        |x| x.at((..50, ..30)) + x.at((50.., ..30)) * x.at((50.., 30..)) - x.at((..50, 30..)),
        |x| (0..100).rev().map(|i| x.at(i).sin()).sum(),
        |x| x.prod(),
        |x| scan(|c: Tensor, row: Tensor| ((c * row).sin(), c), ones([60]), x).1,
        |x| {
            let padded = x.pad([[1, 1], [1, 1]]);
            padded.at((2.., 1..-1))
                + padded.at((..-2, 1..-1))
                + padded.at((1..-1, 2..))
                + padded.at((1..-1, ..-2))
        },
    ];
    for read in reads {
        assert_eq!(count(&of_curved(read, &[100, 60]), "bool"), 0);
    }
}

#[test]
fn a_mask_that_meets_no_slope_is_not_made() {
    let at = || parameter(vec![3i64; 70]);
    let reads: [&dyn Fn(Tensor) -> Tensor; 3] = [&|x| x.at(at()), &|x| x.set(at(), 1.0), &|x| {
        for_loop(9, |i, c: Tensor| c.set(i + 1, c.at(i).square()), x)
    }];
    for read in reads {
        assert_eq!(count(&gradient_graph(|x| read(2.0 * x + 1.0).sin().sum(), &[100]), "bool"), 0);
    }
}

#[test]
fn the_mask_of_a_few_windows_is_not_stored() {
    let reads: [fn(Tensor) -> Tensor; 3] = [
        |x| x.at(..70),
        |x| x.set(0, 0.0).set(-1, 0.0),
        |x| x.at((2.., 1..-1)) + x.at((..-2, 1..-1)) + x.at((1..-1, 2..)) + x.at((1..-1, ..-2)),
    ];
    for read in reads {
        let lines = of_curved(read, &[100, 60]);
        let writes = lines.iter().filter(|line| line.contains("bool") && line.contains("= update"));
        assert_eq!((writes.count(), count(&lines, "= select")), (0, 1));
    }
}

/// The lines inside bodies that go over all of a vector of 1,000.
fn whole_passes(lines: &[String]) -> Vec<&String> {
    let is_in_place = |line: &str| ["= input", "= scatter", "= get"].iter().any(|op| line.contains(op));
    lines
        .iter()
        .filter(|line| line.starts_with(' ') && line.contains("[1000] =") && !is_in_place(line))
        .collect()
}

#[test]
fn a_step_that_writes_one_element_changes_its_mask_in_place() {
    let steps: [fn(Tensor, Tensor) -> Tensor; 3] = [
        |c, i| c.set(i, c.at(i).relu()),
        |c, i| cond(c.at(i).gt(0.5), || c.set(i, c.at(i - 1) * c.at(i)), || c),
        |c, i| c.set(stack([i, i - 1], 0), c.at(i).sin()).set(stack([i, i - 2], 0), c.at(i - 1).sin()),
    ];
    for step in steps {
        let f = |x: Tensor| {
            let both = |i, (c, sum): (Tensor, Tensor)| {
                let next = step(c, i);
                (next, sum + next.at(stack([i - 1, i], 0)).relu().sin().sum())
            };
            for_loop(900, both, (x.exp(), constant(0.0))).1
        };
        for lines in [gradient_graph(f, &[1000]), graph_at(|x| jvp(f, x, x), &[1000])] {
            assert_eq!(whole_passes(&lines), [] as [&String; 0]);
        }
    }
}

#[test]
fn a_step_reads_its_own_column_of_a_jacobians_seeds() {
    let reads: [fn(Tensor, Tensor) -> Tensor; 3] = [
        |x, i| x.at(i),
        |x, i| x.reshape([40, 2]).at((i, 1)),
        |x, i| cond(i.lt(5), || x.at(i), || x.at(1..).at(i)),
    ];
    for read in reads {
        let f = |x: Tensor| for_loop(40, |i, c: Tensor| (c + read(x, i)).sin(), constant(0.0));
        let lines = graph_at(|x| apply::jacfwd(f, x), &[80]);
        assert!(!lines.iter().any(|line| line.starts_with(' ') && line.contains("= basis")));
    }
}

#[test]
fn the_steps_that_a_loop_does_not_take_cost_nothing() {
    let root =
        |a: Tensor| while_loop(|r: Tensor| (r * r - a).abs().gt(1e-12), |r| (r + a / r) / 2.0, a, 1_000_003);
    let slope = |f: &dyn Fn(Tensor) -> Tensor, x: Tensor| value_and_grad(f, x).1;
    let second = |x| slope(&|x| slope(&root, x), x);
    let programs: [&dyn Fn(Tensor) -> Tensor; 8] = [
        &|x| slope(&|x| slope(&|x| slope(&|a| select(a.gt(1.0), root(a), a), x), x), x.sum()),
        &|x| slope(&|a| cond(a.gt(5.0), || root(a), || a), x.sum()),
        &|x| apply::vmap(|a| slope(&root, a), x, 0),
        &|x| slope(&|x| apply::vmap(root, x, 0).sum(), x),
        &|x| second(x.sum()),
        &|x| apply::vmap(second, x, 0),
        &|x| slope(&second, x.sum()),
        &|x| apply::jacrev(|x: Tensor| slope(&root, x.sum()) * x, x),
    ];
    for program in programs {
        let lines = graph_at(program, &[7]);
        // Only a loop may make so long a stack, for one row of a batch, and only a step may read it.
        let is_free = |line: &str| ["= get", "= input"].iter().any(|op| line.contains(op));
        let is_view =
            |line: &str| ["= permute", "= reshape", "= broadcast"].iter().any(|op| line.contains(op));
        let long = || lines.iter().filter(|line| line.split(" = ").next().unwrap().contains("1000003"));
        assert!(long().all(|line| is_free(line) || is_view(line)));
        assert!(!long().any(|line| line.contains("[7, 1000003") && line.contains("= get")));
    }
}

#[test]
fn a_whole_power_takes_one_product_of_its_tangent() {
    for (exponent, products) in [(3, 2), (4, 2), (5, 2), (8, 4), (13, 4)] {
        let lines = graph_at(|x| jvp(|x: Tensor| x.powi(exponent), x, x.sin()).1, &[100]);
        // The products are those of the power below, the exponent's and the tangent's.
        assert!(count(&lines, "= mul") <= products + 2 && count(&lines, "= add") == 0, "{exponent}");
    }
}

#[test]
fn a_softmax_and_its_gradient_share_one_exponential() {
    let functions: [fn(Tensor) -> Tensor; 3] =
        [|x| x.softmax(1), |x| x.log_softmax(1), |x| x.logsumexp_axis(1)];
    for f in functions {
        assert_eq!(count(&gradient_graph(|x| f(x).sin().sum(), &[30, 40]), "= exp"), 1);
        assert_eq!(
            count(
                &gradient_graph(|x| repeat(3, |y: Tensor| y + f(y).sin().sum(), x).sum(), &[30, 40]),
                "= exp"
            ),
            1
        );
    }
}
