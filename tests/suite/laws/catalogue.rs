//! Every differentiable op, as a function of a matrix of at least three rows and two columns of numbers
//! between 0.1 and 0.9.

use gradlift::prelude::*;
use gradlift::{apply, solvers, stats};

/// A name and a function.
pub type Op = (&'static str, fn(Tensor) -> Tensor);

/// A second operand that depends on the first.
fn other(x: Tensor) -> Tensor {
    1.0 - 0.9 * x.flip(1) * x
}

/// A well-conditioned square matrix that is not symmetric.
fn square(x: Tensor) -> Tensor {
    x.matmul(other(x).t()) / x.dim(1) as f64 + x.dim(0) as f64 * eye(x.dim(0))
}

/// A square matrix whose eigenvalues, and whose singular values, are well apart.
fn spread(x: Tensor) -> Tensor {
    x.matmul(other(x).t()) / x.dim(1) as f64 + (2.0 * arange(x.dim(0)) + 1.0).diag()
}

/// A well-conditioned sparse matrix of order 3 that needs pivoting, from triplets with a repeat.
fn sparse(x: Tensor) -> Sparse {
    let values = x.at((..3, ..2)).flatten() + constant([4.0, 4.0, 4.0, 0.0, 0.0, 0.0]);
    Sparse::from_triplets([3, 3], &[1, 0, 2, 2, 0, 2], &[0, 2, 1, 2, 1, 2], values)
}

fn z(x: Tensor) -> Tensor {
    complex(x, other(x))
}

fn parts(z: Tensor) -> Tensor {
    z.real() - 0.7 * z.imag()
}

/// Row numbers that are not known while tracing, with a repeat.
fn rows(x: Tensor) -> Tensor {
    (constant([2.0, 0.0, 2.0]) + x.at((0, 0)).floor()).cast(DType::I64)
}

/// A row number that depends on the data.
fn row(x: Tensor) -> Tensor {
    x.at((.., 0)).argmax()
}

fn first_is_larger(x: Tensor) -> Tensor {
    x.at((0, 0)).gt(x.at((1, 1)))
}

fn recurrence(carry: Tensor, row: Tensor) -> (Tensor, Tensor) {
    ((carry * row).sin() + row, carry * carry.sum().cos())
}

/// An equation whose solution is a quadratic, so that it does not depend on the steps that are taken.
fn short_solve(x: Tensor, stiff: bool) -> Tensor {
    let slope = |(_, speed): (Tensor, Tensor), _| (speed * x.at((1, 0)), x.at((1, 1)).sin());
    let options = solvers::OdeOptions::new().stiff(stiff).max_steps(20);
    solvers::odeint(slope, (x.at((0, 0)), x.at((0, 1))), x.at((..3, 1)).cumsum(0), options).0
}

pub static OPS: &[Op] = &[
    ("negate", |x| -x),
    ("add and subtract", |x| x + other(x) - x.flip(0)),
    ("multiply", |x| x * other(x)),
    ("square", |x| x * x),
    ("divide", |x| x / other(x)),
    ("reciprocals", |x| 1.0 / x + 3.0 / -x + 1e-9 / x + other(x).stop_gradient().ceil() / x),
    ("abs and sign", |x| (x - 0.5).abs() + (x - 0.5).sign() * x + (3.0 * x).floor()),
    ("sqrt", |x| x.sqrt()),
    ("powers", |x| x.pow(other(x)) + x.pow(2.5) + x.powi(-3) + x.full_like(2.0).pow(x)),
    ("exp and expm1", |x| x.exp() * x.expm1()),
    ("log and log1p", |x| x.log() * x.log1p()),
    ("sin, cos and tan", |x| x.sin() + 2.0 * x.cos() + x.tan()),
    ("asin, acos and atan", |x| x.asin() + 2.0 * x.acos() + x.atan()),
    ("sinh, cosh and tanh", |x| x.sinh() + 2.0 * x.cosh() + x.tanh()),
    ("asinh, acosh and atanh", |x| x.asinh() + (x + 1.0).acosh() + x.atanh()),
    ("sigmoid and softplus", |x| x.sigmoid() * x.softplus()),
    ("erf, erfc and erfinv", |x| x.erf() + 2.0 * x.erfc() + x.erfinv()),
    ("gamma", |x| (x + 1.0).lgamma() + (x + 1.0).digamma() + (x + 2.0).polygamma(2)),
    ("ndtr, log_ndtr and ndtri", |x| x.ndtr() + (3.0 - 12.0 * x).log_ndtr() / 20.0 + x.ndtri()),
    ("log1mexp, sinc and xlogy", |x| (-x).log1mexp() + x.sinc() + x.xlogy(other(x))),
    ("i0e and i1e", |x| (16.0 * x).i0e() + (-16.0 * x).i1e()),
    ("lbeta", |x| (20.0 * x).lbeta(other(x))),
    ("gammainc and gammaincc", |x| (3.0 * x).gammainc(3.0 * other(x)) * other(x).gammaincc(x)),
    ("betainc", |x| (3.0 * x).betainc(2.0 * x.flip(0), other(x))),
    ("log_gammainc and log_betaincc", |x| (3.0 * x).log_gammainc(other(x)) + x.log_betaincc(2, other(x))),
    ("densities on the line", |x| {
        let (y, scale) = (other(x), x.at(0) + 0.5);
        stats::normal_lpdf(y, x, scale) + stats::student_t_lpdf(y, 5.0 * x, 0.5, scale)
            - stats::cauchy_lpdf(y, x, scale) * stats::logistic_lpdf(y, x, scale)
    }),
    ("densities of positive numbers", |x| {
        let (y, a) = (other(x), x.at(0) + 0.5);
        stats::lognormal_lpdf(y, x, a) + stats::exponential_lpdf(y, a) + stats::gamma_lpdf(y, a, x)
            - stats::weibull_lpdf(y, a, x + 1.0)
    }),
    ("densities on an interval", |x| {
        stats::beta_lpdf(x, other(x), 2.0 * x.at(1)) + stats::uniform_lpdf(0, -x, other(x))
    }),
    ("tails on the line", |x| {
        let (y, scale) = (other(x), x.at(0) + 0.5);
        stats::normal_lcdf(y, x, scale) + stats::cauchy_lccdf(y, x, scale) + stats::logistic_lcdf(y, x, scale)
    }),
    ("tails of positive numbers", |x| {
        let (y, a) = (other(x), x.at(0) + 0.5);
        stats::lognormal_lccdf(y, x, a) + stats::exponential_lcdf(y, a) + stats::weibull_lcdf(y, a, x)
            - stats::uniform_lccdf(y, -x, 1.0 + x)
    }),
    ("a tail of Student's t", |x| stats::student_t_lcdf(3.0 * other(x), 4.0 * x, 1.5, 1)),
    ("masses of trials", |x| {
        let k = (4.0 * other(x)).floor();
        stats::bernoulli_lpmf(k.gt(2), x)
            + stats::bernoulli_logit_lpmf(k.lt(2), x)
            + stats::binomial_lpmf(k, 3, x)
            - stats::binomial_logit_lpmf(k, 12, x.at(0))
    }),
    ("masses of counts", |x| {
        let k = (4.0 * x.flip(0)).floor().square();
        stats::poisson_lpmf(k, 9.0 * x) - stats::poisson_log_lpmf(k, x.at(0))
            + stats::neg_binomial_2_lpmf(k, x, other(x))
            - stats::neg_binomial_2_log_lpmf(k, other(x), 20.0 * x)
    }),
    ("masses of categories", |x| {
        let k = rows(x).unsqueeze(1);
        stats::categorical_logit_lpmf(k, x.t())
            + stats::ordered_logistic_lpmf(k, x.at(0), other(x).t().cumsum(1))
    }),
    ("densities of vectors", |x| {
        let lower = square(x).tril();
        stats::dirichlet_lpdf(x.t().softmax(1), other(x).t())
            + stats::multi_normal_cholesky_lpdf(x.t(), x.at((.., 0)).cos(), lower)
            - stats::lkj_corr_cholesky_lpdf(lower / lower.norm_keepdims(1), x.at(0))
    }),
    ("remainder and round", |x| (3.0 * x) % -other(x) + (3.0 * x).round() * x),
    ("atan2", |x| x.atan2(-other(x))),
    ("hypot", |x| x.hypot(other(x))),
    ("logaddexp", |x| x.logaddexp(other(x))),
    ("maximum and minimum", |x| x.maximum(other(x)) * x.minimum(0.5)),
    ("relu and clamp", |x| (x - 0.5).relu().exp() * x.clamp(0.3, 0.6)),
    ("select", |x| select(x.gt(0.5), x.log(), select(x.lt(0.3), x * x, 1.0)) * other(x)),
    ("select of slices", |x| select(x.at(0).gt(0.5), x.sqrt().at(1), x.exp().at(2)).cumsum(0).sin()),
    ("slices of a select", |x| concat([(x - 0.5).relu().at(1..), x.at(..1)], 0).exp().at(rows(x))),
    ("sum and mean", |x| x.sum_axis(0) * x.mean_keepdims(1)),
    ("prod", |x| x.prod_axis(0) + x.prod_keepdims(1)),
    ("max and min", |x| x.max_axis(0) * x.min_keepdims(1) + x.max()),
    ("logsumexp and softmax", |x| x.logsumexp_axis(0) * x.softmax(-1) + x.log_softmax(0)),
    ("norm", |x| x.norm_axis(0) * x.norm()),
    ("cumsum", |x| x.cumsum(0) * x.cumsum(1)),
    ("cumprod and roll", |x| x.cumprod(0).roll(1, 1) * x.cumprod(1).roll(-2, 0)),
    ("cross", |x| x.at(..3).t().cross(other(x).at((..3, 0)))),
    ("interp and searchsorted", |x| {
        let knots = x.flatten().cumsum(0);
        (2.0 * other(x)).interp(knots, x.flatten().cos()) + knots.at(knots.searchsorted(x.at(0)) - 1)
    }),
    ("matmul", |x| x.matmul(other(x).t())),
    ("matrix and vector", |x| x.matmul(x.at(0)).outer(x.at((.., 1)).matmul(x))),
    ("batched matmul", |x| stack([x, other(x)], 0).matmul(stack([x.t(), x.t().sin()], 0))),
    ("einsum", |x| einsum("ij,kj,kl->li", [x, other(x), x])),
    ("reshape and permute", |x| x.t().reshape(x.shape()) * x),
    ("slices", |x| x.at((Index::slice(None, None, -2), 1..)).exp()),
    ("concat, pad and split", |x| {
        concat([x, x.pad([[0, 0], [1, 2]]).exp()], 1).split([1, x.dim(0) - 1], 0)[1]
    }),
    ("diag, tril and trace", |x| square(x).tril() * square(x).diag() + square(x).trace()),
    ("gather", |x| x.at(rows(x)) * x.at(row(x)) + x.t().take(rows(x), 1).t()),
    ("scatter_add", |x| x.sin().scatter_add(rows(x), x.at(..3).exp())),
    ("set", |x| x.sin().set(rows(x), x.at(..3).exp()).set(row(x), x.at(0) * x.at(1)).set((1, 1), x.sum())),
    ("cholesky", |x| square(x).cholesky()),
    ("solve", |x| square(x).solve(x)),
    ("triangular solves", |x| square(x).solve_triangular(x) * square(x).solve_upper_triangular(x)),
    ("sparse products", |x| sparse(x).matmul(other(x).at(..3)) * sparse(x).rmatmul(x.at(..3).t()).t()),
    ("sparse transpose and to_dense", |x| sparse(x).t().to_dense().sin()),
    ("sparse solve", |x| sparse(x).solve(other(x).at(..3))),
    ("sparse solve for a vector", |x| sparse(x).t().solve(x.at((..3, 0)))),
    ("expm", |x| (2.0 * (square(x) - square(x).t()) + 5.0 * x.at((.., 0)).cos().diag()).expm() / 100.0),
    ("inv", |x| square(x).inv()),
    ("det and logdet", |x| (square(x) / x.dim(0) as f64).det() + square(x).logdet()),
    ("lstsq", |x| square(x).at((.., ..2)).lstsq(x)),
    ("lstsq of a wide matrix", |x| square(x).at(..2).lstsq(x.at(..2))),
    ("lstsq with dependent columns", |x| {
        let basis = square(x).at((.., ..2));
        basis.matmul(concat([eye(2), x.at((..2, ..2))], 1)).lstsq(x)
    }),
    ("eigh", |x| {
        let (values, vectors) = spread(x).eigh();
        vectors * values.sin()
    }),
    ("eigh of a Hermitian matrix", |x| {
        let (values, vectors) = complex(spread(x), spread(other(x)).t()).eigh();
        parts(vectors) + values.sin()
    }),
    ("svd", |x| {
        let (u, s, vt) = spread(x).svd();
        u * s.sin() + vt
    }),
    ("svd of a tall and a wide matrix", |x| {
        let (tall, wide) = (spread(x).at((.., 1..)).svd(), spread(x).at(1..).svd());
        (tall.0 * tall.1.sin()).matmul(wide.0) + (wide.2.t() * wide.1.cos()).matmul(tall.2)
    }),
    ("qr of a tall and a wide matrix", |x| {
        let (tall, wide) = (square(x).at((.., ..2)).qr(), square(x).at(..2).qr());
        tall.0.matmul(wide.0) + wide.1.t().matmul(tall.1.sin())
    }),
    ("sort", |x| x.sort(0) * other(x).sort(1) + x.at(x.at((.., 0)).argsort(0))),
    ("median and quantile", |x| x.median_axis(0) * x.median() + x.quantile_axis(x.at((..2, 0)), 0)),
    ("fft and ifft", |x| parts((z(x).fft() * x).t().ifft() + x.t().fft())),
    ("rfft and irfft", |x| (x.rfft() * other(x).rfft()).irfft(x.dim(1)) + z(x).t().irfft(x.dim(0)).t()),
    ("det of a larger matrix", |x| (square(concat([x, other(x), x * x], 0)) / (3 * x.dim(0)) as f64).det()),
    ("a batch of small factorisations", |x| {
        let a = square(x.at(..3)) + arange(9).reshape([9, 1, 1]) * x.at((0, 0));
        a.cholesky().solve_triangular(a.solve(x.at(..3))) + (a.logdet() + a.det() / 500.0).reshape([9, 1, 1])
    }),
    ("conv2d with a stride and channels", |x| {
        let image = stack([x, other(x)], -1).unsqueeze(0);
        let filters = (x.at((..3, ..2)).unsqueeze(-1) * arange(10)).sin().reshape([3, 2, 2, 5]);
        image.conv2d(filters, 2, Padding::Same)
    }),
    ("conv2d and pooling", |x| {
        let (image, filters) = (x.unsqueeze(0).unsqueeze(-1), x.at((..2, ..2)).reshape([2, 1, 1, 2]));
        image.conv2d(filters, 1, Padding::Same).avg_pool(2) + image.max_pool(2)
    }),
    ("complex arithmetic", |x| parts(z(x) * z(x).conj().sin() / (z(x) + 1.0)) + z(x).abs()),
    ("complex functions", |x| parts(z(x).exp() + z(x).log() * z(x).sqrt() + z(x).cos())),
    ("complex matmul", |x| parts(z(x).matmul(z(other(x)).herm()))),
    ("complex det", |x| parts(z(square(concat([x, other(x).at(..2)], 0)) / (x.dim(0) + 2) as f64).det())),
    ("complex cholesky and triangular solves", |x| {
        let a = complex(square(x), 0.3 * square(other(x)).sin());
        parts(a.cholesky().solve_triangular(z(x)) + a.solve_upper_triangular(z(x)))
    }),
    ("cond", |x| cond(first_is_larger(x), || x.sin() * x.at(0), || x.exp())),
    ("cond with a constant side", |x| {
        let y = x.sqrt();
        cond(first_is_larger(x), || y.matmul(square(x.t())), || x.ones_like()).exp()
    }),
    ("nested conds", |x| {
        let inner = || cond(x.at((2, 0)).gt(0.5), || (x.log(), x), || (x * x, x.cos()));
        let (p, q) = cond(first_is_larger(x), inner, || (x, x.zeros_like()));
        p * q + p
    }),
    ("scan", |x| {
        let (last, rows) = scan(recurrence, x.at(0), x);
        rows * last
    }),
    ("repeat with carries that swap", |x| {
        repeat(
            4,
            |(p, q, r): (Tensor, Tensor, Tensor)| (q, (r * x + p).tanh(), r),
            (x.ones_like(), x.zeros_like(), x),
        )
        .0
    }),
    ("nested loops", |x| {
        let column = |i, total| for_loop(x.dim(1), |j, total: Tensor| (total + x.at((i, j))).sin(), total);
        for_loop(x.dim(0), column, x.sum())
    }),
    ("a loop over views", |x| {
        let wide = concat([x; 12], 1);
        let read = |i: Tensor| {
            wide.t().at(i).sum() * wide.at(i).at(i + 1) + wide.flatten().flip(0).at(i) * wide.at(i).at(3)
        };
        for_loop(3, |i, total: Tensor| (total * read(i)).cos(), x.mean())
    }),
    ("a branch in a loop", |x| {
        let y = x.sqrt();
        let step = |i, total: Tensor| cond(x.at((i, 0)).gt(0.5), || total * y.at(i), || total.sin());
        for_loop(x.dim(0), step, x.at(0))
    }),
    ("a select in a loop", |x| {
        let y = x.log();
        scan(|total: Tensor, row: Tensor| ((total + row).relu() + 0.6, total.max()), x.at(0), y).1
    }),
    ("a loop that fills an array", |x| {
        for_loop(x.dim(0) - 1, |i, filled: Tensor| filled.set(i + 1, (filled.at(i) * x.at(i)).exp().sin()), x)
    }),
    ("a loop under a select", |x| {
        select(first_is_larger(x), repeat(2, |y: Tensor| (y * x).cos(), x.exp()).sum(), x.sum())
    }),
    ("while_loop", |x| {
        let step = |(total, y): (Tensor, Tensor)| (total + x.at((0, 0)), (y * x + total).sin());
        while_loop(|(total, _)| total.lt(1.0), step, (x.at((1, 0)), x), 12).1
    }),
    ("try_while_loop", |x| gradlift::try_while_loop(|y: Tensor| y.sum().lt(1e9), |y| (y * x).cos(), x, 3).0),
    ("require", |x| x.require(x.gt(-9), "the catalogue's numbers are positive").sin()),
    ("solve_tridiagonal", |x| {
        let column = x.at((.., 0));
        gradlift::solve_tridiagonal(
            column.at(1..) + 3.0,
            x.at((.., 1)) + 2.0,
            column.at(..-1) - 3.0,
            other(x),
        )
    }),
    ("root", |x| solvers::root(|y: Tensor| y + 0.3 * (y.flip(0) * x.at(1)).sin() - x.at(0), x.at(2))),
    ("fixed_point", |x| {
        solvers::fixed_point(|y: Tensor| 0.3 * (y * x.at((0, 0))).cos() + x.at((1, 1)), x.at((2, 0)))
    }),
    ("odeint", |x| short_solve(x, false)),
    ("stiff odeint", |x| short_solve(x, true)),
    ("checkpoint", |x| {
        apply::checkpoint(|y: Tensor| apply::checkpoint(|y: Tensor| y.tanh() * x, y.exp()).sin(), x * x)
    }),
    ("checkpointed loops", |x| {
        gradlift::scan_checkpointed(
            recurrence,
            x.at(0),
            gradlift::repeat_checkpointed(5, |y: Tensor| (y * x).cos(), x),
        )
        .1
    }),
    ("custom_jvp", |x| {
        let rule = |(a, b): (Tensor, Tensor), (da, db): (Tensor, Tensor)| da * b.exp() + a * b.exp() * db;
        apply::custom_jvp(|(a, b): (Tensor, Tensor)| a * b.exp(), rule, (x, other(x).at(0)))
    }),
    ("custom_jvp from a loop's own jvp", |x| {
        let f = |x: Tensor| repeat(3, |y: Tensor| (y * x).sin(), x);
        apply::custom_jvp(f, |x, dx| jvp(f, x, dx).1, x)
    }),
    ("custom_vjp", |x| {
        let forward = |x: Tensor| (x.sin().sum_axis(0), x.cos());
        apply::custom_vjp(|x: Tensor| x.sin().sum_axis(0), forward, |slope, ct| slope * ct, x)
    }),
    ("vmap of a cond", |x| {
        apply::vmap(|row: Tensor| cond(row.at(0).gt(0.5), || row.log(), || x.matmul(row).sum() * row), x, 0)
    }),
    ("a gradient", |x| apply::value_and_grad(|y: Tensor| (y.matmul(x.t()).tanh() - 0.3).relu().norm(), x).1),
    ("var and std", |x| x.var_axis(0) * x.std()),
    ("triu and argmin", |x| square(x).triu().matmul(x) * x.at(x.at((.., 1)).argmin())),
    ("complex sign", |x| parts((z(x) - 0.5).sign())),
    ("complex svd of a tall and a wide matrix", |x| {
        let a = complex(spread(x), square(other(x)).sin());
        let (tall, wide) = (a.at((.., 1..)).svd(), a.at(1..).svd());
        parts((tall.0 * tall.1.sin()).matmul(wide.0) + (wide.2.t() * wide.1.cos()).matmul(tall.2))
    }),
    ("complex qr of a tall and a wide matrix", |x| {
        let a = complex(square(x), square(other(x)).sin());
        let (tall, wide) = (a.at((.., ..2)).qr(), a.at(..2).qr());
        parts(tall.0.matmul(wide.0) + wide.1.t().matmul(tall.1.sin()))
    }),
    ("holomorphic Jacobians", |x| {
        let f = |w: Tensor| (w * w.sum()).sin() / z(x).at(1);
        parts(apply::jacfwd(f, 0.3 * z(x).at(0)) * apply::jacrev(f, 0.3 * z(x).at(2)))
    }),
    ("custom_root", |x| solvers::custom_root(|y: Tensor| y * y - x.at(0), || x.at(0).sqrt())),
];
