//! The functions that are composed of others, where their composition could go wrong.

use gradlift::prelude::*;

use crate::backends::{assert_close, assert_gives, both, eval};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

fn counting<const N: usize>(shape: [usize; N]) -> Tensor {
    parameter(Array::from_fn(shape, |i| i as f64).unwrap())
}

#[test]
fn plain_numbers_take_the_type_of_the_tensor() {
    both(|options| {
        let f = jit(|x: Tensor| (2 * x + 1.0 - (6.0 / x).abs()).maximum(0).sum()).with(options);
        assert_eq!(f.call([1f32, 3.0])?, Array::from(5f32));
        assert_eq!(f.call([-4i64, 4])?, Array::from(8i64));
        Ok(())
    });
}

#[test]
fn whole_powers() {
    let x = || parameter(-2.0);
    assert_gives(|| [0, 1, 5, -3].map(|n| x().powi(n)), &[1.0, -2.0, -32.0, -0.125]);
    assert_gives(|| jvp(|x| x.powi(101), x(), ones(())), &[-(2f64.powi(101)), 101.0 * 2f64.powi(100)]);
    assert_gives(|| grad(|x: Tensor| x.pow(-2.0))(parameter(1e-100)), &[-2e300]);
    assert_gives(|| parameter(3i64).powi(4), &[81.0]);
}

#[test]
fn kinks_pass_nan_on_and_have_the_agreed_slopes() {
    let x = || parameter([-1.0, 0.0, 1.0, 2.0, NAN]);
    assert_gives(|| x().sign(), &[-1.0, 0.0, 1.0, 1.0, NAN]);
    assert_gives(|| x().clamp(0, 1), &[0.0, 0.0, 1.0, 1.0, NAN]);
    assert_gives(|| [ones(()).clamp(parameter(NAN), 2), ones(()).clamp(0, parameter(NAN))], &[NAN, NAN]);
    assert_gives(|| grad(|x: Tensor| x.clamp(0, 1).sum())(x()).at(..4), &[0.0, 1.0, 1.0, 0.0]);
    assert_gives(|| x().argmax(), &[4.0]);
    assert_gives(|| parameter([[1.0, 5.0, 5.0], [7.0, 7.0, 2.0]]).argmax_axis(-1), &[1.0, 0.0]);
}

#[test]
fn sums_of_exponentials_at_the_extremes() {
    let (a, b) = (|| parameter([0.0, -INF, INF, -INF, NAN]), || parameter([-50.0, -INF, INF, 3.0, 0.0]));
    assert_gives(|| a().logaddexp(b()), &[(-50f64).exp(), -INF, INF, 3.0, NAN]);
    assert_gives(|| stack([a(), b()], 0).logsumexp_axis(0).at(1..), &[-INF, INF, 3.0, NAN]);
    assert_gives(|| grad(grad(|x: Tensor| x.logaddexp(1e20)))(parameter(1e20)), &[0.25]);
    assert_gives(|| parameter([0.0, -1e4]).log_softmax(0), &[0.0, -1e4]);
}

#[test]
fn norms_neither_overflow_nor_underflow() {
    for scale in [1e-300, 1e-170, 1.0, 1e170, 3e307] {
        let f = || value_and_grad(Tensor::norm)(parameter([3.0 * scale, 4.0 * scale]));
        assert_gives(f, &[5.0 * scale, 0.6, 0.8]);
    }
    both(|options| {
        for scale in [1e-37f32, 1e-20, 1e30] {
            let (value, slope) =
                jit(value_and_grad(Tensor::norm)).with(options).call([3.0 * scale, 4.0 * scale])?;
            assert_close(
                &[value.to_vec(), slope.to_vec()].concat(),
                &[5.0 * f64::from(scale), 0.6, 0.8],
                1e-6,
            );
        }
        Ok(())
    });
}

#[test]
fn reductions_of_nothing_and_of_odd_extents() {
    let x = || counting([0, 1]);
    assert_gives(
        || [x().sum(), x().prod(), x().mean(), x().norm(), x().logsumexp()],
        &[0.0, 1.0, NAN, 0.0, -INF],
    );
    assert_gives(|| [x().gt(0).any(), x().gt(0).all()], &[0.0, 1.0]);
    assert_gives(|| (counting([7]) + 1).prod(), &[5040.0]);
    assert_gives(|| (counting([2, 3]) + 1).prod_axis(1), &[6.0, 120.0]);
    assert_gives(|| counting([5]).gt(1).mean(), &[0.6]);
}

#[test]
fn einsum_agrees_with_numpy() {
    let (a, q, x) = (|| counting([2, 3]), || counting([3, 3]), || counting([2, 3, 4]));
    assert_gives(|| einsum("ii", [q()]), &[12.0]);
    assert_gives(|| einsum("ji", [a()]), &[0.0, 3.0, 1.0, 4.0, 2.0, 5.0]);
    assert_gives(|| einsum("ij,kj", [a(), a()]), &[5.0, 14.0, 14.0, 50.0]);
    assert_gives(|| einsum("bij, bij -> b", [x(), x()]), &[506.0, 3818.0]);
    assert_gives(|| einsum("ij,jj,k->ki", [a(), q(), a().at(1)]), &[60.0, 168.0, 80.0, 224.0, 100.0, 280.0]);
    let want = [15, 18, 21, 51, 66, 81, 123, 162, 201, 159, 210, 261].map(f64::from);
    assert_gives(|| einsum("...j,jk->...k", [x().at((.., ..2, ..3)), q()]), &want);
}

#[test]
fn products_and_solves_of_every_rank() {
    both(|options| {
        let shapes: [(&[usize], &[usize], &[usize]); 5] = [
            (&[3], &[3], &[]),
            (&[3], &[5, 3, 2], &[5, 2]),
            (&[5, 2, 3], &[3], &[5, 2]),
            (&[4, 1, 2, 3], &[5, 3, 6], &[4, 5, 2, 6]),
            (&[1, 2, 3], &[3, 2], &[1, 2, 2]),
        ];
        for (a, b, want) in shapes {
            for dtype in [DType::F64, DType::I64] {
                let product = &eval(options, || ones(a).cast(dtype).matmul(ones(b).cast(dtype)))?[0];
                assert_eq!((product.shape(), product.to_vec()), (want, vec![3.0; want.iter().product()]));
            }
        }
        Ok(())
    });
    let a = || parameter([[2.0, 7.0], [1.0, 4.0]]);
    assert_gives(|| stack([a(), 2 * a()], 0).solve(parameter([16.0, 9.0])), &[1.0, 2.0, 0.5, 1.0]);
    assert_gives(|| a().solve_triangular(parameter([2.0, 9.0])), &[1.0, 2.0]);
    assert_gives(|| a().solve_upper_triangular(parameter([16.0, 8.0])), &[1.0, 2.0]);
    assert_gives(|| parameter([[3.0, 4.0]]).lstsq(parameter([25.0])), &[3.0, 4.0]);
    assert_gives(|| (a().triu(), counting([3, 2]).diag()), &[2.0, 7.0, 0.0, 4.0, 0.0, 3.0]);
}

#[test]
fn a_convolution_equals_its_definition() {
    let (height, width, channels, rows, columns, filters) = (5, 4, 2, 2, 3, 2);
    // With a stride of 2, the one row and the one column of padding both go last.
    let mut want = Vec::new();
    for (i, j, o) in (0..3).flat_map(|i| (0..2).flat_map(move |j| (0..filters).map(move |o| (i, j, o)))) {
        let cells = (0..rows * columns * channels).map(|k| (k, 2 * i + k / 6, 2 * j + k / 2 % 3, k % 2));
        let inside = cells.filter(|&(_, y, x, _)| y < height && x < width);
        want.push(
            inside.map(|(k, y, x, c)| (((y * width + x) * channels + c) * (k * filters + o)) as f64).sum(),
        );
    }
    let image = || counting([1, height, width, channels]);
    assert_gives(|| image().conv2d(counting([rows, columns, channels, filters]), 2, Padding::Same), &want);
    assert_gives(|| image().conv2d(ones([6, 1, 2, 1]), 1, Padding::Valid), &[]);
    assert_gives(|| (image().max_pool(3), image().avg_pool(3)), &[20.0, 21.0, 10.0, 11.0]);
}

#[test]
fn made_tensors() {
    assert_gives(|| (linspace(0.1, 0.7, 3), linspace(2, 3, 1), linspace(2, 3, 0)), &[0.1, 0.4, 0.7, 2.0]);
    assert_gives(|| (full([2], 7), eye(2), arange(2)), &[7.0, 7.0, 1.0, 0.0, 0.0, 1.0, 0.0, 1.0]);
    assert_gives(|| counting([1, 2]).pad([[0, 0], [1, 2]]).flip(1), &[0.0, 0.0, 1.0, 0.0, 0.0]);
}
