//! Sparse matrices as triplets: derivatives, operands, and `spy`, which draws them.

use gradlift::{Sparse, Tensor, apply, constant};

use super::plotting::draw;
use super::{Arguments, Builtin, Call, Run, Transform};
use crate::diagnostic::{Diagnostic, Result};
use crate::eval::{Evaluator, Machine, Passed, Value, known, tree};
use crate::plot::Spy;
use crate::syntax::Span;

pub const SPY: Builtin = Builtin {
    signature: "spy(matrix, file=, title=, shape=)",
    about: "Draws where a matrix has entries, in the terminal or to an SVG file. It takes the triplets of a sparse \
            derivative, whose shape is otherwise the least that holds them, or a dense matrix.",
    example: "spy(sparse_jacobian(|x| x[1:] * x[0])(ones(8)))",
    result: "",
    run: Run::Effect(spy),
};

/// The rows, columns and values of a sparse derivative of `function` in the first of the arguments.
pub fn triplets(
    evaluator: &Evaluator,
    transform: Transform,
    function: &Value,
    passed: Vec<Passed>,
    span: &Span,
) -> Result<Value> {
    let is_numeric = |argument: &Passed| tree::leaves(&argument.value).iter().all(|leaf| leaf.is_numeric());
    let traced: Vec<usize> = (0..passed.len()).filter(|&at| at == 0 || is_numeric(&passed[at])).collect();
    let args = traced.iter().map(|&at| evaluator.flatten(&passed[at].value)).collect::<Result<Vec<_>>>()?;
    let is_hessian = matches!(transform, Transform::SparseHessian);
    let results = |x: Vec<Tensor>, others: &[Vec<Tensor>]| {
        let mut passed = passed.clone();
        for (&at, tensors) in traced.iter().zip([x].iter().chain(others)) {
            passed[at].value = tree::stand_in(&passed[at].value, tensors.clone())?;
        }
        match evaluator.call(function, passed, span)? {
            y if is_hessian && !y.is_numeric() => {
                Err(Diagnostic::new(format!("a Hessian needs a real scalar result, not {}", y.describe())))
            }
            y => evaluator.flatten(&y),
        }
    };
    let derive = |args: Vec<Vec<Tensor>>| {
        let f = |x| evaluator.with_fixed_data(|| evaluator.body(|| results(x, &args[1..])));
        match is_hessian {
            true => apply::sparse_hessian(|x| f(x).map_or_else(|| constant(0.0), |y| y[0]), args[0].clone()),
            false => apply::sparse_jacobian(|x| f(x).unwrap_or_default(), args[0].clone()),
        }
    };
    // Behind a checkpoint, the other arguments are not constants that the pattern could follow.
    evaluator.triplets(if args.len() == 1 { derive(args) } else { apply::checkpoint(derive, args) })
}

pub fn matmul(call: &Call) -> Result<Value> {
    let height = call.optional("height", Arguments::count)?;
    let (a, b) = operands(call, |least, inner| [height.unwrap_or(least), inner])?;
    Ok(a.matmul(b).into())
}

pub fn solve(call: &Call) -> Result<Value> {
    let (a, b) = operands(call, |_, n| [n, n])?;
    Ok(a.solve(b).into())
}

/// The arguments `a` and `b`. Triplets have no shape, so it follows from the least height that holds them and the
/// rows of `b`.
fn operands(call: &Call, shape: impl Fn(usize, usize) -> [usize; 2]) -> Result<(Sparse, Tensor)> {
    let wrong = || call.wrong("a", "`(rows, columns, values)`, three lists of one length");
    let Some([rows, columns, values]) = call.get("a").as_tuple() else { return Err(wrong()) };
    let [rows, columns] = [rows, columns].map(|list| lines(call, "a", list)?.ok_or_else(wrong));
    let (rows, columns) = (rows?, columns?);
    let [values, b] = call.evaluator.meet([values, call.get("b")])?;
    let inner = match b.shape()[..] {
        [] => return Err(call.wrong("b", "a vector or a matrix")),
        [inner] | [.., inner, _] => inner,
    };
    let least = rows.iter().max().map_or(0, |last| last + 1);
    Ok((Sparse::from_triplets(shape(least, inner), &rows, &columns, values), b))
}

/// The rows or the columns of the triplets in the argument `name`, or `None` if they are not a list.
fn lines(arguments: &Arguments, name: &'static str, list: &Value) -> Result<Option<Vec<usize>>> {
    let role = format!("a row or a column of `{}`", arguments.builtin.name());
    let (shape, numbers) = known::whole_numbers(list, &role)?;
    let counts = numbers.into_iter().map(|number| arguments.to_count(name, number));
    (shape.len() == 1).then(|| counts.collect()).transpose()
}

fn spy(machine: &Machine, arguments: &Arguments) -> Result<Value> {
    let (own, entries) = places(arguments)?;
    let shape = match arguments.optional("shape", Arguments::counts)?.as_deref() {
        None => own,
        Some(&[rows, columns]) if rows >= own[0] && columns >= own[1] => [rows, columns],
        Some(_) => return Err(arguments.wrong("shape", &format!("two extents of at least {own:?}"))),
    };
    let title = arguments.optional("title", Arguments::text)?.unwrap_or_default().into();
    let (spy, file) = (Spy { shape, entries, title }, arguments.optional("file", Arguments::text)?);
    draw(machine, file, || spy.to_svg(), |width, height, colour| spy.to_text(width, height, colour))?;
    Value::tuple(Vec::new())
}

/// The least shape of the matrix, and its entries.
fn places(arguments: &Arguments) -> Result<([usize; 2], Vec<[usize; 2]>)> {
    let matrix = arguments.get("matrix");
    let wrong = || arguments.wrong("matrix", "a real matrix, or `(rows, columns, values)` of one length");
    if let Some([rows, columns] | [rows, columns, _]) = matrix.as_tuple() {
        let list = |list| lines(arguments, "matrix", list)?.ok_or_else(wrong);
        let (rows, columns) = (list(rows)?, list(columns)?);
        if rows.len() != columns.len() {
            return Err(wrong());
        }
        let shape = [&rows, &columns].map(|list| list.iter().max().map_or(0, |last| last + 1));
        return Ok((shape, rows.into_iter().zip(columns).map(Into::into).collect()));
    }
    let array = matrix.as_array().filter(|array| !array.dtype().is_complex()).ok_or_else(wrong)?;
    let &[height, width] = array.shape() else { return Err(wrong()) };
    let entries = array.to_vec().into_iter().enumerate().filter(|&(_, value)| value != 0.0);
    Ok(([height, width], entries.map(|(at, _)| [at / width, at % width]).collect()))
}
