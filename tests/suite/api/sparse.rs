//! Sparse Jacobians and Hessians. Patterns are written out or given by a rule, and values by their formulas or by
//! the dense transforms.

use gradlift::prelude::*;
use gradlift::{ErrorKind, Pattern, Result};

use crate::backends::{assert_close, assert_gives, both, error_of};

type Function<'a> = &'a (dyn Fn(Tensor) -> Tensor + Send + Sync);

fn point(len: usize) -> Vec<f64> {
    (0..len).map(|k| 0.9 + 0.6 * (1.7 * k as f64).sin()).collect()
}

fn inner(x: Tensor) -> Tensor {
    x.at(Index::slice(1, -1, 1))
}

fn places(pattern: &Pattern) -> Vec<(usize, usize)> {
    pattern.rows().iter().copied().zip(pattern.columns().iter().copied()).collect()
}

/// Asserts that the entries are those that `has` names, in order, and that they make up `dense`. Gives the colours.
#[track_caller]
fn check(
    len: usize,
    sparse: impl Fn(Tensor) -> Sparse,
    dense: Function,
    has: impl Fn(usize, usize) -> bool,
) -> usize {
    let (x, mut colours) = (point(len), 0);
    let dense = jit(dense).with(Options::new().backend(Backend::Interp)).call(&x).unwrap().to_vec();
    let all = (0..len).flat_map(|column| (0..dense.len() / len).map(move |row| (row, column)));
    let (wanted, others): (Vec<_>, Vec<_>) = all.partition(|&(row, column)| has(row, column));
    assert!(others.iter().all(|(row, column)| dense[row * len + column] == 0.0));
    both(|options| {
        for assume_finite in [false, true] {
            let (options, mut pattern) = (options.clone().assume_finite(assume_finite), None);
            let traced = |x| {
                let matrix = sparse(x);
                (pattern, colours) = (Some(matrix.pattern), matrix.colours);
                matrix.values
            };
            let values = Kernel::trace_with(&options, &x, traced)?.call(&x)?[0].to_vec();
            assert_eq!(places(&pattern.unwrap()), wanted);
            for (value, (row, column)) in values.iter().zip(&wanted) {
                let want = dense[row * len + column];
                assert!(
                    (value - want).abs() <= 1e-11 * (1.0 + want.abs()),
                    "{value} for {want} at {row}, {column}"
                );
            }
        }
        Ok(())
    });
    colours
}

#[track_caller]
fn jacobian(len: usize, f: Function, has: impl Fn(usize, usize) -> bool) -> usize {
    check(len, sparse_jacobian(f), &jacfwd(f), has)
}

/// `has` is asked about the lower triangle only.
#[track_caller]
fn lower_hessian(len: usize, f: Function, has: impl Fn(usize, usize) -> bool) -> usize {
    check(len, sparse_hessian(f), &|x| hessian(f)(x).tril(), |row, column| row >= column && has(row, column))
}

#[test]
fn typical_jacobians_take_few_colours() {
    let band = |x: Tensor| x.at(2..) * inner(x) + x.at(..-2).exp();
    assert_eq!(jacobian(40, &|x| x.sin(), |i, j| i == j), 1);
    assert_eq!(jacobian(40, &band, |i, j| (i..i + 3).contains(&j)), 3);
    assert_eq!(jacobian(100, &|x| band(x.sin()), |i, j| (i..i + 3).contains(&j)), 3);
    // Disjoint rows go by reverse mode, and disjoint columns by forward mode.
    assert_eq!(jacobian(200, &|x| x.reshape([2, 100]).square().sum_axis(1), |i, j| i == j / 100), 1);
    assert_eq!(jacobian(2, &|x| (x.unsqueeze(1) * (arange(90) + 1.0)).sin(), |i, j| i / 90 == j), 1);
    let arrow = |x: Tensor| concat([x.square().sum().unsqueeze(0), x.at(0) * x.at(1..)], 0);
    assert_eq!(jacobian(150, &|x| arrow(x.sin()), |i, j| i == 0 || j == 0 || i == j), 3);
    let shared = |x: Tensor| x.at(1..).reshape([20, 10]).square().sum_axis(1) * x.at(0);
    assert_eq!(jacobian(201, &shared, |i, j| j == 0 || (j - 1) / 10 == i), 2);
    assert_eq!(jacobian(70, &|x| x.softmax(0), |_, _| true), 70);
}

#[test]
fn typical_hessians_take_few_colours() {
    assert_eq!(lower_hessian(90, &|x| x.sin().sum(), |i, j| i == j), 1);
    assert_eq!(
        lower_hessian(90, &|x| (x.at(1..) - x.at(..-1).square()).square().sum(), |i, j| i - j <= 1),
        3
    );
    for hub in [0, 150, 299] {
        let arrow = |x: Tensor| (x.at(hub) * x).sin().sum();
        assert_eq!(lower_hessian(300, &arrow, |i, j| i == j || i == hub || j == hub), 2);
    }
    // The mirror images make the leaves' colour needless.
    assert_eq!(lower_hessian(50, &|x| x.at(0) * x.at(1..).sum(), |i, j| j == 0 && i > 0), 1);
    let grid = |x: Tensor| {
        let x = x.reshape([12, 12]);
        (x.at(1..) * x.at(..-1)).sin().sum() + (x.at((.., 1..)) * x.at((.., ..-1))).sin().sum()
    };
    assert!(lower_hessian(144, &grid, |i, j| i == j || i - j == 12 || (i - j == 1 && i % 12 > 0)) <= 7);
}

/// Products of scattered pairs, some of which meet in a few rows and columns, so that each way of colouring is taken.
#[test]
fn irregular_patterns_equal_the_dense_matrices() {
    let mut state = 1u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    for round in 0..12 {
        let (len, height) = (20 + below(120), 20 + below(120));
        let crowded = [round & 1 == 1, round & 2 == 2, round & 4 == 4];
        let terms: Vec<[usize; 3]> = (0..40 + below(300))
            .map(|k| {
                [0, 1, 2].map(|side| {
                    below(if crowded[side] && k % 3 == side { 2 } else { [height, len, len][side] })
                })
            })
            .collect();
        let [rows, left, right] = [0, 1, 2].map(|side| Vec::from_iter(terms.iter().map(|term| term[side])));
        let f = |x: Tensor| zeros(height).scatter_add(&rows, (x.at(&left) * x.at(&right)).sin());
        jacobian(len, &f, |i, j| terms.iter().any(|term| term[0] == i && term[1..].contains(&j)));
        let meet = |i, j| terms.iter().any(|term| term[1..].contains(&i) && term[1..].contains(&j));
        lower_hessian(len, &|x| f(x).sum(), meet);
    }
}

/// Multiple shooting of a pendulum: rows of an angle, a speed and a torque.
fn defects(w: Tensor) -> Tensor {
    let step = |z: Tensor| {
        let [angle, speed, torque] = z.unpack();
        stack([angle + 0.1 * speed, speed + 0.1 * (torque * speed - angle.sin())], 0)
    };
    let w = w.reshape([-1, 3]);
    (vmap(step)(w.at(..-1)) - w.at((1.., ..2))).flatten()
}

#[test]
fn a_shooting_problem_has_one_pattern_for_all_its_intervals() {
    let has = |i: usize, j: usize| (j / 3 == i / 2 && (i % 2, j % 3) != (0, 2)) || j == i / 2 * 3 + 3 + i % 2;
    for rows in [4, 41] {
        assert!(jacobian(3 * rows, &defects, has) <= 4);
        let bounded = |w: Tensor| concat([defects(w), w.at(..2).square()], 0);
        let first = 2 * rows - 2;
        assert!(jacobian(3 * rows, &bounded, |i, j| if i < first { has(i, j) } else { i - first == j }) <= 4);
        let lagrangian = |w: Tensor| defects(w).dot(arange(first).cos());
        let curved = |i: usize, j: usize| {
            i / 3 == j / 3 && i / 3 < rows - 1 && matches!((i % 3, j % 3), (0, 0) | (2, 1))
        };
        assert!(lower_hessian(3 * rows, &lagrangian, curved) <= 2);
    }
    // Two ranges that overlap in an entry, and ranges of two arguments' worth.
    let overlapping = |x: Tensor| x.at(1..).sin() * x.square().at(1..) + x.at(..-1);
    jacobian(100, &overlapping, |i, j| j == i || j == i + 1);
    let apart = |x: Tensor| {
        let (states, controls) = (x.at(..82).reshape([41, 2]), x.at(82..));
        states.at(1..) - states.at(..-1).sin() * controls.unsqueeze(1)
    };
    jacobian(122, &apart, |i, j| j == i || j == i + 2 || j == 82 + i / 2);
}

#[test]
fn rules_decide_the_pattern_and_not_the_values_that_are_read() {
    jacobian(6, &|x| x * x.flip(0).stop_gradient() + x.at(0).floor(), |i, j| i == j);
    let shifted = custom_jvp(|x: Tensor| x.floor(), |_, dx| dx.flip(0));
    jacobian(6, &|x| shifted(x), |i, j| i + j == 5);
    let pulled = custom_vjp(|x: Tensor| x.floor(), |x| (x.floor(), x), |x, ct| (x * ct).flip(0));
    jacobian(6, &|x| pulled(x), |i, j| i + j == 5);
    // This rule is no function's derivative, so its own is not symmetric.
    let curl = custom_jvp(|x: Tensor| x.sum(), |x, dx| (x.at(..-1).square() * dx.at(1..)).sum());
    lower_hessian(6, &|x| curl(x), |i, j| i == j + 1);
}

#[test]
fn constants_count_and_both_sides_of_a_choice() {
    jacobian(5, &|x| x * constant([1.0, 0.0, 2.0, 0.0, 3.0]), |i, j| i == j && i % 2 == 0);
    jacobian(5, &|x| select(arange(5).lt(2), x, x.flip(0)), |i, j| j == if i < 2 { i } else { 4 - i });
    jacobian(5, &|x| select(x.lt(1), x, x.flip(0)), |i, j| i == j || i + j == 4);
    jacobian(5, &|x| cond(x.at(0).gt(0), || x.sin(), || x.flip(0)), |i, j| i == j || i + j == 4);
    jacobian(5, &|x| ones([5, 5]).tril().matmul(x.sin()), |i, j| j <= i);
    jacobian(6, &|x| x.reshape([2, 3]).matmul(eye(3).flip(0)), |i, j| j == i / 3 * 3 + 2 - i % 3);
    // A matrix that was worked out before the transform, and one that only a run knows.
    let outside = |x: Tensor| {
        let a = 2.0 * eye(5) - eye(5).flip(0);
        sparse_jacobian(|x: Tensor| a.matmul(x))(x)
    };
    check(5, outside, &|_| 2.0 * eye(5) - eye(5).flip(0), |i, j| i == j || i + j == 4);
    jacobian(2, &|x| parameter([[1.0, 0.0], [0.0, 1.0]]).matmul(x), |_, _| true);
}

#[test]
fn a_run_time_index_counts_for_its_axis_only() {
    jacobian(12, &|x| x.reshape([3, 4]).at(x.at(0).floor()), |i, j| j % 4 == i);
    jacobian(12, &|x| x.reshape([3, 4]).at((x.at(0).floor(), [1, 3])), |i, j| j % 4 == 2 * i + 1);
    jacobian(12, &|x| x.at(arange(4) * 3.0 + 1.0).sin(), |i, j| j == 3 * i + 1);
    let largest = |row: Tensor| row.at(row.argmax()).square();
    assert_eq!(jacobian(12, &|x| vmap(largest)(x.reshape([3, 4])), |i, j| j / 4 == i), 1);
    let marked = |row: Tensor| row.set(row.argmax(), row.at(0).square());
    jacobian(12, &|x| vmap(marked)(x.reshape([3, 4])), |i, j| i == j || j == i / 4 * 4);
    lower_hessian(12, &|x| vmap(largest)(x.reshape([3, 4])).sum(), |i, j| i / 4 == j / 4);
}

#[test]
fn loops_are_followed_step_by_step() {
    let running = |x: Tensor| scan(|c: Tensor, x: Tensor| ((c + x).sin(), c), zeros(()), x);
    jacobian(150, &|x| running(x).1, |i, j| j < i);
    assert_eq!(jacobian(300, &|x| running(x).0, |_, _| true), 1);
    let delayed = |x: Tensor| {
        scan(|(a, b): (Tensor, Tensor), x: Tensor| ((b, x), (a * x).sin()), (ones(()), ones(())), x).1
    };
    jacobian(100, &delayed, |i, j| i == j || i == j + 2);
    lower_hessian(100, &|x| delayed(x).sum(), |i, j| i == j || i == j + 2);
    let spread = |x: Tensor| x + x.at(1..).sin().pad([[0, 1]]);
    jacobian(20, &|x| repeat(5, spread, x), |i, j| (i..=i + 5).contains(&j));
    let in_place = |x: Tensor| {
        let step = |i: Tensor, c: Tensor| cond(c.at(i).gt(1), || c.set(i, c.at(i) * x.at(99 - i)), || c);
        for_loop(100, step, x)
    };
    jacobian(100, &in_place, |i, j| i == j || i + j == 99);

    // Steps that a constant counts are followed too. Any number of steps counts where the values decide.
    let counted =
        |x| while_loop(|c: (Tensor, Tensor)| c.0.lt(2), |(k, x)| (k + 1, spread(x)), (zeros(()), x), 9).1;
    jacobian(20, &counted, |i, j| (i..=i + 2).contains(&j));
    let until = |most| move |x| while_loop(|x: Tensor| x.sum().lt(30), spread, x, most);
    jacobian(20, &until(None), |i, j| j >= i);
    // Rows would take fewer colours, but a loop with no bound has no reverse mode.
    assert_eq!(jacobian(20, &|x| until(None)(x).sum(), |_, _| true), 20);
    assert_eq!(jacobian(20, &|x| until(Some(50))(x).sum(), |_, _| true), 1);
    let root = |c: Tensor| while_loop(|y: Tensor| (y * y - c).abs().gt(1e-9), |y| (y + c / y) / 2.0, c, 40);
    let implicit = |x: Tensor| scan(|c: Tensor, x: Tensor| (root(c + x), c), ones(()), x).1;
    jacobian(80, &implicit, |i, j| j < i);
    jacobian(20, &|x| while_loop(|x: Tensor| x.sum().lt(30), spread, x, 3), |i, j| (i..=i + 3).contains(&j));
    let halved = |x| while_loop(|x: Tensor| x.sum().gt(4), |x| (x * 0.5).sin(), x, 100);
    lower_hessian(20, &|x| halved(x).sum(), |i, j| i == j);
}

#[test]
fn a_loop_whose_steps_are_alike_is_not_followed_to_its_end() -> Result<()> {
    let endless = |x: Tensor| repeat(1 << 40, |x: Tensor| x.sin() * x.flip(0), x);
    let pattern = jit(sparse_jacobian(endless)).outline([0.0; 3])?.pattern;
    assert_eq!(places(&pattern), [(0, 0), (2, 0), (1, 1), (0, 2), (2, 2)]);
    Ok(())
}

#[test]
fn routines_keep_their_problems_and_right_hand_sides_apart() {
    let matrix = || constant([[3.0, 1.0, 0.5], [1.0, 4.0, 1.0], [0.5, 1.0, 5.0]]);
    jacobian(6, &|x| matrix().solve(x.reshape([3, 2])), |i, j| i % 2 == j % 2);
    jacobian(6, &|x| matrix().at((.., ..2)).lstsq(x.reshape([3, 2])), |i, j| i % 2 == j % 2);
    jacobian(3, &|x| matrix().solve_triangular(x), |i, j| j <= i);
    jacobian(3, &|x| matrix().solve_upper_triangular(x), |i, j| j >= i);
    jacobian(32, &|x| (x.reshape([2, 4, 4]) + 3.0 * eye(4)).det(), |i, j| j / 16 == i);
    lower_hessian(8, &|x| (x.reshape([2, 2, 2]) + 3.0 * eye(2)).logdet().sum(), |i, j| i / 4 == j / 4);
    let lower = |k: usize| k % 4 != 1;
    let factors = |x: Tensor| (x.reshape([2, 2, 2]) + 3.0 * eye(2)).cholesky();
    jacobian(8, &factors, |i, j| i / 4 == j / 4 && lower(i) && lower(j));

    let cross = || constant([[0.0, 1.0, 0.0], [2.0, 3.0, 4.0], [0.0, 5.0, 0.0]]).reshape([3, 3, 1, 1]);
    let blurred = |x: Tensor| x.reshape([1, 9, 9, 1]).conv2d(cross(), 1, Padding::Same);
    let distance = |i: usize, j: usize| (i / 9).abs_diff(j / 9) + (i % 9).abs_diff(j % 9);
    jacobian(81, &blurred, |i, j| distance(i, j) <= 1);
    lower_hessian(81, &|x| blurred(x).square().sum(), |i, j| distance(i, j) <= 2);
}

#[test]
fn an_infinite_slope_spoils_no_other_entry() {
    const INF: f64 = f64::INFINITY;
    let values = |f: Function, len: usize| sparse_jacobian(f)(parameter(vec![0.0; len])).values;
    for len in [3, 200] {
        let alternating = |first: f64, second: f64| [first, second].repeat(len - 1);
        // With ranges of the argument, with a seed for each element, and from one step to the next.
        assert_gives(|| values(&|x| x.at(1..).sqrt() + 2.0 * x.at(..-1), len), &alternating(2.0, INF));
        assert_gives(|| values(&|x| x.sqrt().at(1..) + (2.0 * x).at(..-1), len), &alternating(2.0, INF));
        let stepped = |x: Tensor| scan(|c: Tensor, x: Tensor| (x, c.sqrt() + 2.0 * x), x.at(0), x.at(1..)).1;
        assert_gives(|| values(&stepped, len), &alternating(INF, 2.0));
        // By rows, where the other row's seed meets the slope.
        let sums = |x: Tensor| stack([x.sqrt().sum(), (3.0 * x).sum()], 0);
        assert_gives(|| values(&sums, len), &[INF, 3.0].repeat(len));
        let curved = |x: Tensor| x.pow(1.5).sum() + 2.0 * x.at(1..).dot(x.at(..-1));
        let lower = [alternating(INF, 2.0), vec![INF]].concat();
        assert_gives(|| sparse_hessian(curved)(parameter(vec![0.0; len])).values, &lower);
    }
}

#[test]
fn a_slope_that_a_loop_forgets_spoils_no_entry_of_a_hessian() {
    // The slopes of the first values are infinite or NaN, and join elements that have one colour.
    let first = |x: Tensor| x.abs().pow(x.flip(0));
    let x = [[0.0, 1.5, 0.0, 0.5], [5e-324, 1e-310, 0.5, 1.0]];
    let assert_diagonal = |f: &(dyn Fn(Tensor) -> Tensor + Sync), times: f64| {
        let want: Vec<f64> = x.as_flattened().iter().map(|x| times * f64::exp(*x)).collect();
        assert_gives(|| sparse_hessian(|x: Tensor| vmap(f)(x).sum())(parameter(x)).values, &want);
    };
    let whole = |x: Tensor| {
        let (a, b) = repeat(7, |(a, _): (Tensor, Tensor)| (x.exp(), a), (first(x), first(x)));
        a + b
    };
    assert_diagonal(&whole, 2.0);
    let by_elements = |x: Tensor| {
        scan(|c: Tensor, x: Tensor| (concat([c.at(1..), x.exp().unsqueeze(0)], 0), ()), first(x), x).0
    };
    assert_diagonal(&by_elements, 1.0);
}

#[test]
fn the_pattern_is_there_before_a_kernel_fills_a_slice() {
    let lagrangian = |x: Tensor, multipliers: Tensor| multipliers.dot(x.at(1..) * x.at(..-1).square());
    both(|options| {
        let curvature = jit(sparse_hessian(lagrangian)).with(options);
        let Sparse { pattern, values: shape, .. } = curvature.outline(([0.0; 3], [0.0; 2]))?;
        assert_eq!((pattern.shape(), pattern.len(), shape), ([3, 3], 4, vec![4]));
        assert_eq!((pattern.rows(), pattern.columns()), (&[0, 1, 1, 2][..], &[0, 0, 1, 1][..]));
        assert_eq!(pattern.column_starts(), [0, 2, 4, 4]);

        let (kernel, mut values) = (curvature.compile(([0.0; 3], [0.0; 2]))?, [0.0; 4]);
        kernel.run(([1.0, 2.0, 3.0], [10.0, 100.0]), &mut values[..], &mut kernel.scratch()?)?;
        assert_eq!(values, [40.0, 20.0, 600.0, 400.0]);

        // Not even a constant argument changes it.
        let unweighted = jit(|x| sparse_hessian(lagrangian)(x, zeros(2))).with(options).call([1.0; 3])?;
        assert_eq!((unweighted.pattern, unweighted.values.to_vec()), (pattern, vec![0.0; 4]));
        Ok(())
    });
}

#[test]
fn trees_types_and_empty_matrices() {
    both(|options| {
        let f = |(a, b): (Tensor, Tensor)| (b.at(1) * 3.0, vec![a * b.at(0)]);
        let matrix = jit(sparse_jacobian(f)).with(options).call((2f32, [5f32, 7.0]))?;
        assert_eq!(places(&matrix.pattern), [(1, 0), (1, 1), (0, 2)]);
        assert_eq!(matrix.values.as_slice::<f32>()?, [5.0, 2.0, 3.0]);

        let none = jit(sparse_hessian(|x: Tensor| x.sum())).with(options).call([1.0, 2.0])?;
        assert!(none.pattern.is_empty() && none.values.shape() == [0] && none.colours == 0);
        let empty = jit(sparse_jacobian(|x: Tensor| x.sin())).with(options).call([0.0; 0])?;
        assert_eq!(empty.pattern.shape(), [0, 0]);
        Ok(())
    });
}

#[test]
fn the_values_can_be_batched_and_differentiated() {
    let slopes = |x: Tensor| sparse_jacobian(|x: Tensor| x.at(1..) * x.at(..-1).square())(x);
    assert_gives(|| vmap(slopes)(parameter([[1.0, 2.0], [3.0, 4.0]])), &[4.0, 1.0, 24.0, 9.0]);
    // The sum of 2 a b and a².
    assert_gives(|| grad(|x| slopes(x).values.sum())(parameter([3.0, 4.0])), &[14.0, 6.0]);
}

#[test]
fn a_long_band_has_its_three_diagonals() -> Result<()> {
    let x = point(20_000);
    let band = jit(sparse_jacobian(|x: Tensor| x.at(2..) * inner(x) + x.at(..-2).exp())).call(&x)?;
    let slope = |(row, column): (usize, usize)| [x[row].exp(), x[row + 2], x[row + 1]][column - row];
    assert_eq!(band.pattern.len(), 3 * 19_998);
    assert_close(&band.values.to_vec(), &Vec::from_iter(places(&band.pattern).into_iter().map(slope)), 1e-14);
    Ok(())
}

#[test]
fn bad_input_is_an_error_at_the_line_of_the_transform() {
    let refused = |f: &dyn Fn() -> Sparse, kind: ErrorKind, words: &str| {
        let error = error_of(f);
        let text = error.to_string();
        assert!(error.kind() == kind && text.contains(words) && text.contains(file!()), "{text}");
    };
    let same = |x: Tensor| x;
    refused(&|| sparse_jacobian(same)(ones(2).cast(DType::I64)), ErrorKind::Type, "i64[2]");
    refused(&|| sparse_jacobian(|x: Tensor| x.gt(0))(ones(2)), ErrorKind::Type, "bool[2]");
    refused(&|| sparse_jacobian(same)(complex(ones(2), 1.0)), ErrorKind::Type, "real and imaginary");
    refused(&|| sparse_jacobian(|x: Tensor| complex(x, x))(ones(2)), ErrorKind::Type, "real and imaginary");
    refused(&|| sparse_hessian(same)(ones(2)), ErrorKind::Shape, "scalar");
    refused(&|| sparse_jacobian(|x: Tensor| x + ones(3))(ones(2)), ErrorKind::Shape, "[3]");
    refused(&|| sparse_jacobian(same)(ones(1usize << 33)), ErrorKind::Limit, "8589934592 rows or columns");
    let endless = |x| while_loop(|x: Tensor| x.lt(9), |x| x * x, x, None);
    refused(&|| sparse_hessian(endless)(ones(())), ErrorKind::Derivative, "max_steps");
    let sides = || {
        let (straight, flipped) =
            (|| sparse_jacobian(same)(ones(2)), || sparse_jacobian(|x: Tensor| x.flip(0))(ones(2)));
        cond(parameter(true), straight, flipped)
    };
    refused(&sides, ErrorKind::Shape, "same structure");
}
