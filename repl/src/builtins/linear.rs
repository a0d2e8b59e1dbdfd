//! Linear algebra, convolution and pooling.

use gradlift::{Padding, Tensor, einsum};

use super::{Arguments, Builtin, Call, sparse, traced};
use crate::diagnostic::Result;
use crate::eval::Value;

pub const LINEAR: &[Builtin] = &[
    traced(
        "outer(a, b)",
        "The product of each element of a with each of b.",
        ["outer([1, 2], [3, 4])", "[[3, 4], [6, 8]]"],
        |c| c.binary(Tensor::outer),
    ),
    traced(
        "dot(a, b)",
        "The sum of the products of two vectors' elements.",
        ["dot([1, 2], [3, 4])", "11"],
        |c| c.binary(Tensor::dot),
    ),
    traced(
        "cross(a, b)",
        "The cross product, along a last axis of extent 3.",
        ["cross([1, 0, 0], [0, 1, 0])", "[0, 0, 1]"],
        |c| c.binary(Tensor::cross),
    ),
    traced(
        "diag(a)",
        "The diagonal of a matrix, or the matrix with this diagonal.",
        ["diag([1, 2])", "[[1, 0], [0, 2]]"],
        |c| c.unary(Tensor::diag),
    ),
    traced("tril(a)", "The lower triangle.", ["tril([[1, 2], [3, 4]])", "[[1, 0], [3, 4]]"], |c| {
        c.unary(Tensor::tril)
    }),
    traced("triu(a)", "The upper triangle.", ["triu([[1, 2], [3, 4]])", "[[1, 2], [0, 4]]"], |c| {
        c.unary(Tensor::triu)
    }),
    traced("trace(a)", "The sum of the diagonal.", ["trace([[1, 2], [3, 4]])", "5"], |c| {
        c.unary(Tensor::trace)
    }),
    traced(
        "cholesky(a)",
        "The lower l with l @ herm(l) = a; NaN if there is none.",
        ["cholesky([[4, 2], [2, 10]])", "[[2, 0], [1, 3]]"],
        |c| c.unary(Tensor::cholesky),
    ),
    traced(
        "rotation_matrix(v)",
        "The matrix that turns about the 3-vector v by its length. It is smooth at 0.",
        ["rotation_matrix([0, 0, atan2(3, 4)]) @ [5, 0, 1]", "[4, 3, 1]"],
        |c| c.unary(Tensor::rotation_matrix),
    ),
    traced("expm(a)", "The matrix exponential.", ["expm([[0, 3], [0, 0]])", "[[1, 3], [0, 1]]"], |c| {
        c.unary(Tensor::expm)
    }),
    traced("inv(a)", "The inverse.", ["inv([[2, 1], [1, 1]])", "[[1, -1], [-1, 2]]"], |c| {
        c.unary(Tensor::inv)
    }),
    traced("det(a)", "The determinant.", ["det([[1, 2], [3, 4]])", "-2"], |c| c.unary(Tensor::det)),
    traced(
        "logdet(a)",
        "The logarithm of the absolute determinant.",
        ["logdet([[1, 2], [3, 4]])", "0.693147"],
        |c| c.unary(Tensor::logdet),
    ),
    traced("solve(a, b)", "The x with a @ x = b.", ["solve([[2, 1], [1, 1]], [3, 2])", "[1, 1]"], |c| {
        c.binary(Tensor::solve)
    }),
    traced(
        "solve_triangular(lower, b)",
        "The x with lower @ x = b.",
        ["solve_triangular([[2, 0], [1, 1]], [2, 3])", "[1, 2]"],
        |c| c.binary(Tensor::solve_triangular),
    ),
    traced(
        "solve_upper_triangular(upper, b)",
        "The x with upper @ x = b.",
        ["solve_upper_triangular([[1, 1], [0, 2]], [3, 4])", "[1, 2]"],
        |c| c.binary(Tensor::solve_upper_triangular),
    ),
    traced(
        "lstsq(a, b)",
        "The x that makes norm(a @ x - b) least.",
        ["lstsq([[1], [1]], [1, 3])", "[2]"],
        |c| c.binary(Tensor::lstsq),
    ),
    traced(
        "sparse_matmul(a, b, height=)",
        "a @ b, where a is (rows, columns, values). Its height is otherwise the least that holds them.",
        ["sparse_matmul(([0, 0, 1], [0, 2, 1], [1, 2, 3]), [1, 10, 100])", "[201, 30]"],
        sparse::matmul,
    ),
    traced(
        "sparse_solve(a, b)",
        "The x with a @ x = b, where a is square and given as (rows, columns, values). Repeated places add up.",
        ["sparse_solve(([0, 1, 1], [1, 0, 1], [2, 4, 1]), [2, 9])", "[2, 1]"],
        sparse::solve,
    ),
    traced(
        "einsum(spec, tensors..)",
        "Sums of products, in Einstein's notation.",
        [r#"einsum("ij,j->i", [[1, 2], [3, 4]], [1, 1])"#, "[3, 7]"],
        |c| {
            let tensors: Vec<_> = c.each("tensors..").map(|tensor| tensor.value.clone()).collect();
            Ok(einsum(c.text("spec")?, c.evaluator.joinable(&tensors)?).into())
        },
    ),
];

pub const IMAGES: &[Builtin] = &[
    traced(
        r#"conv2d(x, w, stride=1, padding="valid")"#,
        r#"Slides w (HWIO) over x (NHWC), without flipping it. The other padding is "same"."#,
        ["conv2d(ones([1, 2, 2, 1]), ones([2, 2, 1, 1]))", "[[[[4]]]]"],
        conv2d,
    ),
    traced(
        "max_pool(x, k)",
        "The maximum of each k by k window of x (NHWC).",
        ["max_pool(reshape(arange(4), [1, 2, 2, 1]), 2)", "[[[[3]]]]"],
        |c| Ok(c.tensor("x")?.max_pool(c.count("k")?).into()),
    ),
    traced(
        "avg_pool(x, k)",
        "The mean of each k by k window of x (NHWC).",
        ["avg_pool(reshape(arange(4), [1, 2, 2, 1]), 2)", "[[[[1.5]]]]"],
        |c| Ok(c.tensor("x")?.avg_pool(c.count("k")?).into()),
    ),
];

fn conv2d(call: &Call) -> Result<Value> {
    let padding = match call.optional("padding", Arguments::text)? {
        None | Some("valid") => Padding::Valid,
        Some("same") => Padding::Same,
        Some(_) => return Err(call.wrong("padding", r#""valid" or "same""#)),
    };
    let stride = call.optional("stride", Arguments::count)?.unwrap_or(1);
    Ok(call.tensor("x")?.conv2d(call.tensor("w")?, stride, padding).into())
}
