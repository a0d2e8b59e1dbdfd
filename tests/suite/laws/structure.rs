//! Laws 8 and 9: the size of graphs, and what a refusal leaves behind.

use gradlift::prelude::*;

use super::chance::{Chance, Program};
use super::gradient;
use crate::backends::both;

/// The number of nodes in the optimised graph, those of its bodies included.
fn nodes<R: Tree>(f: impl FnOnce() -> R) -> usize {
    let kernel = Kernel::trace(&Options::new().backend(Backend::Interp), f).unwrap();
    kernel.graph().lines().filter(|line| line.contains(" = ")).count()
}

#[test]
fn law_8_an_expression_built_twice_is_one_node() {
    let mut chance = Chance(8);
    for _ in 0..40 {
        let (program, x) = (Program::new(&mut chance, 4), chance.array(&[3, 4]));
        let twice = |x| (program.run(x), program.run(x));
        assert_eq!(
            nodes(|| twice(parameter(x.clone()))),
            nodes(|| program.run(parameter(x.clone()))),
            "{}",
            program.name()
        );
    }
}

#[test]
fn law_8_a_gradient_is_at_most_a_constant_times_its_function() {
    let mut chance = Chance(80);
    for steps in [1, 1, 1, 2, 2, 5, 5, 20, 80, 300] {
        let (program, x) = (Program::new(&mut chance, steps), chance.array(&[3, 4]));
        let value = nodes(|| program.run(parameter(x.clone())).sum());
        let slope = nodes(|| gradient(|x| program.run(x).sum(), parameter(x.clone())));
        assert!(slope <= 6 * value, "{slope} nodes for the gradient of {value}: {}", program.name());
    }
}

#[test]
fn law_9_a_refused_operation_leaves_its_operands_as_they_were() {
    let mut chance = Chance(9);
    for _ in 0..10 {
        let [rows, columns] = chance.matrix_shape();
        let x = chance.array(&[rows, columns]);
        let before = x.to_vec();
        assert!(x.reshape([rows + 1, columns]).is_err() && x.permute([1, 1]).is_err());
        both(|options| {
            let misfit = jit(|x: Tensor| x.set(0, 7.0).matmul(ones([columns + 1]))).with(options.clone());
            let stray = jit(|x: Tensor, i: Tensor| x.set(0, 7.0).set(i, 8.0).at(1)).with(options.clone());
            assert!(misfit.call(&x).is_err() && stray.call((&x, rows as i64)).is_err());
            assert_eq!((x.shape(), x.to_vec()), (&[rows, columns][..], before.clone()));
            assert_eq!(stray.call((&x, 2i64))?.to_vec(), before[columns..2 * columns]);
            Ok(())
        });
    }
}
