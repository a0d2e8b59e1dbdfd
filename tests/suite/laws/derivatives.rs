//! Laws 1, 2, 3 and 7: what holds of every op and every program.

use gradlift::apply::{jacfwd, jacrev};
use gradlift::prelude::*;

use super::catalogue::OPS;
use super::chance::{Chance, Program};
use super::{Function, assert_agree, assert_pairs, gradient};
use crate::backends::{both, eval};

/// The value, a tangent and a cotangent.
fn to_first_order(f: Function<'_>, x: Tensor) -> [Tensor; 3] {
    let (y, dy) = jvp(f, x, x.cos());
    [y, dy, vjp(f, x).1(y.sin())]
}

#[test]
fn law_1_compiled_equals_interpreted_and_simplified_equals_unsimplified() {
    let mut chance = Chance(1);
    for _ in 0..30 {
        let (program, shape) = (Program::new(&mut chance, 3), chance.matrix_shape());
        let (x, mut results) = (chance.array(&shape), Vec::new());
        println!("{}", program.name());
        both(|options| {
            let run = |options: &Options, x: &dyn Fn() -> Tensor| {
                eval(options, || to_first_order(&|x| program.run(x), x()))
            };
            results.push(run(options, &|| parameter(x.clone()))?);
            // Scalar constants are folded, and the option for finite values admits more rewrites.
            let folded = || stack(x.to_vec().into_iter().map(constant).collect::<Vec<_>>(), 0).reshape(shape);
            results.push(run(&options.clone().assume_finite(true), &folded)?);
            Ok(())
        });
        for (got, want) in results[1..].iter().flat_map(|result| result.iter().zip(&results[0])) {
            assert_agree(&program.name(), got, want, 1e-10);
        }
    }
}

#[test]
fn law_2_the_pullback_is_the_adjoint_of_the_pushforward_which_matches_differences() {
    const STEP: f64 = 1e-6;
    for (seed, &(name, f)) in OPS.iter().enumerate() {
        assert_pairs(name, 1e-6, || {
            let mut chance = Chance(seed as u64);
            let shape = chance.matrix_shape();
            let (x, v) = (chance.tensor(&shape), chance.tensor(&shape) - 0.5);
            let dy = jvp(f, x, v).1;
            let u = chance.tensor(&dy.shape()) - 0.5;
            let mismatch = (u * dy).sum() - (vjp(f, x).1(u) * v).sum();
            // Scaled, so that the first identity is held to 1e-11.
            let mismatch = 1e5 * mismatch / (1.0 + dy.abs().sum());
            vec![(mismatch, constant(0.0)), (dy, (f(x + STEP * v) - f(x - STEP * v)) / (2.0 * STEP))]
        });
    }
}

#[test]
fn law_2_holds_for_complex_numbers_with_the_hermitian_product() {
    let functions: [fn(Tensor) -> Tensor; 4] =
        [|z| z * z.conj().exp(), |z| z.herm().matmul(z.sin()), |z| z.sqrt() / z.log(), |z| z * z.abs()];
    for f in functions {
        assert_pairs("complex", 1e-12, || {
            let mut chance = Chance(2);
            let mut draw = |shape: &[usize]| complex(chance.tensor(shape), chance.tensor(shape) - 0.5);
            let (z, v) = (draw(&[3, 2]), draw(&[3, 2]));
            let dy = jvp(f, z, v).1;
            let u = draw(&dy.shape());
            vec![((u.conj() * dy).sum().real(), (vjp(f, z).1(u).conj() * v).sum().real())]
        });
    }
}

#[test]
fn law_3_a_cotangent_is_the_sum_of_what_the_consumers_send() {
    let mut chance = Chance(3);
    for _ in 0..20 {
        let consumers = [0; 3].map(|_| OPS[chance.below(OPS.len())]);
        let shape = chance.matrix_shape();
        let x = chance.array(&shape);
        assert_pairs(&format!("{:?}", consumers.map(|op| op.0)), 1e-11, || {
            let x = parameter(x.clone());
            let together = gradient(|x| consumers.iter().map(|op| op.1(x).sum()).sum(), x);
            let sent = consumers.map(|(_, f)| {
                let (y, pullback) = vjp(f, x);
                pullback(y.ones_like())
            });
            // An output that gets no cotangent sends nothing, not zero times its NaN slope.
            let beside =
                gradlift::apply::value_and_grad(|x: Tensor| (consumers[0].1(x).sum(), (-x).sqrt()), x).1;
            vec![(together, sent.into_iter().sum()), (beside, sent[0])]
        });
    }
}

fn assert_hessians_agree(name: &str, f: Function<'_>, x: &Array) {
    assert_pairs(name, 1e-9, || {
        let (x, loss) = (parameter(x.clone()), |x| f(x).sin().sum());
        let flat = |hessian: Tensor| hessian.reshape([x.size(), x.size()]);
        let first = flat(jacfwd(|x| jacrev(loss, x), x));
        let others =
            [jacrev(|x| jacrev(loss, x), x), jacrev(|x| jacfwd(loss, x), x), jacfwd(|x| jacfwd(loss, x), x)];
        others.into_iter().map(flat).chain([first.t()]).map(|other| (other, first)).collect()
    });
}

#[test]
fn law_7_hessians_are_symmetric_and_agree_in_every_order_of_modes() {
    let mut chance = Chance(7);
    for &(name, f) in OPS {
        assert_hessians_agree(name, &f, &chance.array(&[3, 2]));
    }
    for _ in 0..5 {
        let program = Program::new(&mut chance, 2);
        assert_hessians_agree(&program.name(), &|x| program.run(x), &chance.array(&[3, 2]));
    }
}

#[test]
fn second_derivatives_match_differences_of_the_gradient() {
    const STEP: f64 = 1e-6;
    for (seed, &(name, f)) in OPS.iter().enumerate() {
        assert_pairs(name, 1e-6, || {
            let mut chance = Chance(100 + seed as u64);
            let shape = chance.matrix_shape();
            let (x, v) = (chance.tensor(&shape), chance.tensor(&shape) - 0.5);
            let slope = |x| gradient(|x| f(x).square().sum(), x);
            vec![(vjp(slope, x).1(v), (slope(x + STEP * v) - slope(x - STEP * v)) / (2.0 * STEP))]
        });
    }
}
