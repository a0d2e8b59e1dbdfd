//! Law 6: batches, loops and checkpoints change neither a value nor its derivatives.

use gradlift::apply;
use gradlift::prelude::*;

use super::catalogue::OPS;
use super::chance::{Chance, Program};
use super::{Function, assert_pairs, gradient};

/// The values, tangents and gradients of two functions, side by side.
fn side_by_side(f: Function<'_>, g: Function<'_>, x: Tensor) -> Vec<(Tensor, Tensor)> {
    let results = |f: Function<'_>| {
        let (y, dy) = jvp(f, x, x.cos());
        [y, dy, gradient(|x| f(x).sin().sum(), x)]
    };
    results(f).into_iter().zip(results(g)).collect()
}

fn row_by_row(f: Function<'_>, rows: Tensor) -> Tensor {
    stack(rows.unstack(0).into_iter().map(f).collect::<Vec<_>>(), 0)
}

#[test]
fn law_6_vmap_equals_row_by_row() {
    for (seed, &(name, f)) in OPS.iter().enumerate() {
        assert_pairs(name, 1e-10, || {
            let mut chance = Chance(600 + seed as u64);
            let [rows, columns] = chance.matrix_shape();
            let x = chance.tensor(&[2, rows, columns]);
            let slope = |x| gradient(|x| f(x).sin().sum(), x);
            let mut pairs = side_by_side(&|x| apply::vmap(f, x, 0), &|x| row_by_row(&f, x), x);
            pairs.push((apply::vmap(slope, x, 0), pairs[2].1));
            pairs
        });
    }
}

#[test]
fn law_6_vmap_leaves_either_operand_unbatched() {
    fn indices(x: Tensor) -> Tensor {
        (3.0 * x.at(0)).floor()
    }
    let functions: [fn(Tensor, Tensor) -> Tensor; 9] = [
        |a, b| a.matmul(b),
        |a, b| stack([a, a.sin()], 0).matmul(stack([b.cos(), b], 0)),
        |a, b| (a + 3.0 * eye(3)).solve(b),
        |a, b| a.take(indices(b), 1) * b,
        |a, b| a.set((.., indices(b)), b).scatter_add(indices(a), b),
        |a, b| cond(a.sum().gt(4.5), || (a, b.exp()), || (a * b, b)).1 * a,
        |a, b| {
            while_loop(
                |(t, _)| t.lt(1.0),
                |(t, y): (Tensor, Tensor)| (t + a.max(), (y * a).cos()),
                (a.min(), b),
                9,
            )
            .1
        },
        |a, b| {
            apply::custom_jvp(|(a, b): (Tensor, Tensor)| a * b, |(a, b), (da, db)| a * db + da * b, (a, b))
        },
        |a, b| {
            let forward = |(a, b): (Tensor, Tensor)| (a * b, (a, b));
            apply::custom_vjp(
                |(a, b): (Tensor, Tensor)| a * b,
                forward,
                |(a, b), ct| (ct * b, ct * a),
                (a, b),
            )
        },
    ];
    for (k, f) in functions.into_iter().enumerate() {
        for swapped in [false, true] {
            assert_pairs(&format!("function {k}, swapped: {swapped}"), 1e-11, || {
                let on = |shared| move |row| if swapped { f(shared, row) } else { f(row, shared) };
                let x = Chance(k as u64).tensor(&[5, 3, 3]);
                side_by_side(
                    &|x| apply::vmap(on(x.at(0)), x.at(1..), 0),
                    &|x| row_by_row(&on(x.at(0)), x.at(1..)),
                    x,
                )
            });
        }
    }
}

#[test]
fn law_6_scan_equals_the_unrolled_loop() {
    let mut chance = Chance(61);
    for _ in 0..25 {
        let (program, [rows, columns]) = (Program::new(&mut chance, 2), chance.matrix_shape());
        let steps = 1 + chance.below(3);
        let xs = chance.array(&[steps, rows, columns]);
        let step =
            |shared: Tensor, carry: Tensor, x: Tensor| (program.run((carry + x + shared) / 3.0), carry * x);
        let scanned = |xs: Tensor| {
            let (last, ys) = scan(|carry, x| step(xs.mean_axis(0), carry, x), xs.at(-1), xs);
            ys + last
        };
        let unrolled = |xs: Tensor| {
            let (mut carry, mut ys) = (xs.at(-1), xs.unstack(0));
            ys.iter_mut().for_each(|y| (carry, *y) = step(xs.mean_axis(0), carry, *y));
            stack(ys, 0) + carry
        };
        assert_pairs(&program.name(), 1e-10, || side_by_side(&scanned, &unrolled, parameter(xs.clone())));
    }
}

#[test]
fn law_6_checkpoint_changes_nothing() {
    let mut chance = Chance(62);
    for _ in 0..20 {
        let (program, shape) = (Program::new(&mut chance, 3), chance.matrix_shape());
        let (x, f) = (chance.array(&shape), |x| program.run(x));
        assert_pairs(&program.name(), 1e-10, || {
            side_by_side(&|x| apply::checkpoint(f, x), &f, parameter(x.clone()))
        });
    }
}
