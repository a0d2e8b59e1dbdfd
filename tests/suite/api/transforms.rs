//! Transforms nest in any order, with no annotations beyond a closure's parameters.

use gradlift::ErrorKind;
use gradlift::prelude::*;

use crate::backends::{assert_close, assert_gives, both, eval};

#[test]
fn they_nest() {
    let cube = |x: Tensor| x.powi(3);
    let x = || parameter([1.0, 2.0]);
    assert_gives(|| vmap(grad(grad(cube)))(x()), &[6.0, 12.0]);
    assert_gives(|| grad(|x: Tensor| vmap(checkpoint(cube))(x).sum())(x()), &[3.0, 12.0]);
    assert_gives(|| jvp(vmap(grad(cube)), x(), ones(2)), &[3.0, 12.0, 6.0, 12.0]);
    assert_gives(|| hvp(|x| cube(x).sum(), x(), x()), &[6.0, 24.0]);
    assert_gives(|| vmap_axis(|a: Tensor, b: Tensor| a.dot(b), -1)(x().diag(), ones([2, 2])), &[1.0, 2.0]);
    assert_gives(|| grad(|x: Tensor| x * grad(|y: Tensor| x + y)(x))(parameter(1.0)), &[1.0]);
}

#[test]
fn a_jitted_function_is_a_function_inside_another_trace() {
    both(|options| {
        let inner = jit(|x: Tensor, y: Tensor| x * y.sin()).with(options);
        let outer = jit(|x: Tensor| inner(x, x) + grad_wrt(&inner, arg::Second)(x, x)).with(options);
        assert_close(&outer.call(2.0)?.to_vec(), &[2.0 * 2f64.sin() + 2.0 * 2f64.cos()], 1e-15);
        // On data it runs at once, and the open trace goes on.
        assert_eq!(eval(options, || ones(()) + constant(inner.call((3.0, 0.0)).unwrap()))?[0].item()?, 1.0);
        Ok(())
    });
}

#[test]
fn any_argument_and_auxiliary_results() {
    let f = |x: Tensor, y: Tensor| (x * y * y, [x + y, x.gt(y)]);
    let (x, y) = (|| parameter(2.0), || parameter(3.0));
    assert_gives(|| grad(f)(x(), y()), &[9.0, 5.0, 0.0]);
    assert_gives(|| value_and_grad_wrt(f, arg::Second)(x(), y()), &[18.0, 5.0, 0.0, 12.0]);
    assert_gives(|| grad_wrt(f, arg::All)(x(), y()).0, &[9.0, 12.0]);
}

#[test]
fn a_pullback_serves_many_cotangents_and_any_body() {
    let f = || {
        let (_, pullback) =
            vjp(|(x, n)| x * x * n.cast(DType::F64), (parameter([1.0, 2.0]), parameter(3i64)));
        (pullback(constant([1.0, 0.0])), repeat(2, |c| pullback(c).0, ones(2)))
    };
    assert_gives(f, &[6.0, 0.0, 0.0, 36.0, 144.0]);
}

#[test]
fn a_jacobian_of_trees_has_a_block_for_each_pair_of_leaves() {
    let f = |(v, s): (Tensor, Tensor)| [v * s, v.outer(v).at(..1)];
    both(|options| {
        for jacobian in [jacfwd(f), jacrev(f)] {
            let [(dv, ds), (qv, qs)] = jit(jacobian).with(options).call(([2.0, 3.0], 5.0))?;
            assert_eq!((dv, ds), (Array::from([[5.0, 0.0], [0.0, 5.0]]), Array::from([2.0, 3.0])));
            assert_eq!((qv, qs), (Array::new([4.0, 0.0, 3.0, 2.0], [1, 2, 2])?, Array::from([[0.0, 0.0]])));
        }
        Ok(())
    });
    let g = |[x, y]: [Tensor; 2]| x * x * y;
    assert_gives(|| hessian(g)([parameter(2.0), parameter(3.0)]), &[6.0, 4.0, 4.0, 0.0]);
}

#[test]
fn custom_rules() {
    let x = || parameter(1.5);
    let product = custom_jvp(|a: Tensor, b: Tensor| a * b, |(a, _), (da, db)| 10 * da + a * db);
    assert_gives(|| grad_wrt(&product, arg::All)(x(), x()), &[10.0, 1.5]);
    let reversed = custom_vjp(|x: Tensor| x.floor(), |x| (x.floor(), 2 * x), |saved, ct| -saved * ct);
    assert_gives(|| (reversed(x()), value_and_grad(&reversed)(x())), &[1.0, 1.0, -3.0]);
}

#[test]
fn checkpointed_loops_equal_plain_ones() {
    both(|options| {
        for count in [0, 1, 9, 14] {
            let xs = Array::from_fn([count], |i| (i as f64).cos())?;
            let run = |checkpointed: bool| {
                let f = |(start, xs): (Tensor, Tensor)| {
                    let (step, spin) =
                        (|c: Tensor, x: Tensor| ((c + x).sin(), c * x), |c: Tensor| c.sin() + start);
                    let (c, ys) =
                        if checkpointed { scan_checkpointed(step, start, xs) } else { scan(step, start, xs) };
                    let c = if checkpointed {
                        repeat_checkpointed(count, spin, c)
                    } else {
                        repeat(count, spin, c)
                    };
                    c + ys.dot(arange(count))
                };
                let leaves = eval(options, || value_and_grad(f)((parameter(0.3), parameter(&xs))));
                leaves.map(|leaves| leaves.iter().flat_map(Array::to_vec).collect::<Vec<_>>())
            };
            assert_close(&run(true)?, &run(false)?, 1e-12);
        }
        Ok(())
    });
}

#[test]
fn check_grads_tells_right_rules_from_wrong() {
    let rule = |slope: f64| {
        custom_jvp(|a: Tensor, b: Tensor| a + b.exp(), move |(_, b), (da, db)| da + slope * b.exp() * db)
    };
    assert_eq!(check_grads(rule(1.0), ([1.0, 2.0], 0.5)), Ok(()));
    assert_eq!(check_grads(rule(1.0), ([1f32, 2.0], 0.5f32)), Ok(()));
    let error = check_grads(rule(1.001), ([1.0, 2.0], 0.5)).unwrap_err();
    assert!(error.kind() == ErrorKind::Derivative && error.message().contains("argument 1"), "{error}");
    let mixed = |z: Tensor, i: Tensor| (z.at(i).conj() * z.sum(), i);
    assert_eq!(check_grads(mixed, ([Complex::new(1.0, 2.0), Complex::new(0.0, -1.0)], 1)), Ok(()));
}
