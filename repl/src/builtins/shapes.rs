//! Making tensors, and moving their elements about.

use gradlift::{
    Array, DType, Index, Tensor, arange, concat, eye, full, linspace, ones, random, stack, zeros,
};

use super::{Arguments, Builtin, Call, traced};
use crate::diagnostic::{Diagnostic, Result};
use crate::eval::{Data, Value, known};
use crate::syntax::ast::Number;

pub const MAKING: &[Builtin] = &[
    traced("zeros(shape)", "A tensor of zeros.", ["zeros([1, 2])", "[[0, 0]]"], |c| {
        Ok(zeros(c.counts("shape")?).into())
    }),
    traced("ones(shape)", "A tensor of ones.", ["ones([3])", "[1, 1, 1]"], |c| {
        Ok(ones(c.counts("shape")?).into())
    }),
    traced("full(shape, value)", "A tensor with this value everywhere.", ["full([2], 7)", "[7, 7]"], |c| {
        Ok(full(c.counts("shape")?, c.tensor("value")?).into())
    }),
    traced("zeros_like(x)", "Zeros with the type and shape of x.", ["zeros_like([3, 4])", "[0, 0]"], |c| {
        c.unary(Tensor::zeros_like)
    }),
    traced("ones_like(x)", "Ones with the type and shape of x.", ["ones_like([3, 4])", "[1, 1]"], |c| {
        c.unary(Tensor::ones_like)
    }),
    traced("eye(n)", "The identity matrix.", ["eye(2)", "[[1, 0], [0, 1]]"], |c| {
        Ok(eye(c.count("n")?).into())
    }),
    traced(
        "arange(n)",
        "0, 1, ..., n - 1.",
        ["arange(3)", "[0, 1, 2]"],
        |c| Ok(arange(c.count("n")?).into()),
    ),
    traced(
        "linspace(a, b, n)",
        "n evenly spaced numbers from a to b.",
        ["linspace(0, 1, 3)", "[0, 0.5, 1]"],
        |c| Ok(linspace(c.tensor("a")?, c.tensor("b")?, c.count("n")?).into()),
    ),
];

pub const MOVING: &[Builtin] = &[
    traced("shape(x)", "The extent of each axis.", ["shape(zeros([2, 3]))", "[2, 3]"], shape),
    traced(
        "reshape(x, shape)",
        "The same elements in another shape. One extent may be -1.",
        ["reshape(arange(4), [2, -1])", "[[0, 1], [2, 3]]"],
        |c| Ok(known::map(c.tensor("x")?.reshape(c.integers("shape")?), c.get("x"), |x| x)),
    ),
    traced(
        "flatten(x)",
        "The elements as a vector, row after row.",
        ["flatten([[1, 2], [3, 4]])", "[1, 2, 3, 4]"],
        |c| Ok(known::map(c.tensor("x")?.flatten(), c.get("x"), |x| x)),
    ),
    traced(
        "transpose(x, axes=)",
        "Reverses the axes, or puts them in the order given.",
        ["transpose([[1, 2]])", "[[1], [2]]"],
        |c| {
            let x = c.tensor("x")?;
            Ok(c.optional("axes", Arguments::integers)?
                .map_or_else(|| x.transpose(), |axes| x.permute(axes))
                .into())
        },
    ),
    traced(
        "broadcast_to(x, shape)",
        "Repeats x to fill a shape.",
        ["broadcast_to([1, 2], [2, 2])", "[[1, 2], [1, 2]]"],
        |c| Ok(c.tensor("x")?.broadcast_to(c.counts("shape")?).into()),
    ),
    traced("squeeze(x, axis)", "Drops an axis of extent 1.", ["squeeze([[1, 2]], 0)", "[1, 2]"], |c| {
        Ok(c.tensor("x")?.squeeze(c.integers("axis")?).into())
    }),
    traced("unsqueeze(x, axis)", "Adds an axis of extent 1.", ["unsqueeze([1, 2], 1)", "[[1], [2]]"], |c| {
        Ok(c.tensor("x")?.unsqueeze(c.integer("axis")?).into())
    }),
    traced("flip(x, axis)", "Reverses the order along an axis.", ["flip([1, 2, 3], 0)", "[3, 2, 1]"], |c| {
        Ok(c.tensor("x")?.flip(c.integers("axis")?).into())
    }),
    traced(
        "roll(x, k, axis=0)",
        "Moves the elements k places along an axis, around its end.",
        ["roll([1, 2, 3], 1)", "[3, 1, 2]"],
        |c| Ok(c.tensor("x")?.roll(c.integer("k")?, c.axis(0)?).into()),
    ),
    traced(
        "concat(parts, axis=0)",
        "Joins a tuple of tensors along an axis.",
        ["concat(([1, 2], [3]))", "[1, 2, 3]"],
        join,
    ),
    traced(
        "stack(parts, axis=0)",
        "Joins a tuple of tensors along a new axis.",
        ["stack(([1, 2], [3, 4]), axis=1)", "[[1, 3], [2, 4]]"],
        |c| Ok(stack(c.evaluator.joinable(parts(c)?)?, c.axis(0)?).into()),
    ),
    traced(
        "unstack(x, axis=0)",
        "The tuple of the rows along an axis.",
        ["unstack([[1, 2], [3, 4]], axis=1)", "([1, 3], [2, 4])"],
        |c| Value::tuple(c.tensor("x")?.unstack(c.axis(0)?).into_iter().map(Value::from).collect()),
    ),
    traced(
        "split(x, sizes, axis=0)",
        "Cuts x into a tuple of pieces of these sizes.",
        ["split([1, 2, 3], [2, 1])", "([1, 2], [3])"],
        |c| {
            let pieces = c.tensor("x")?.split(c.counts("sizes")?, c.axis(0)?);
            Value::tuple(pieces.into_iter().map(Value::from).collect())
        },
    ),
    traced(
        "pad(x, widths)",
        "Adds zeros: [before, after] for each axis.",
        ["pad([1, 2], [[1, 2]])", "[0, 1, 2, 0, 0]"],
        pad,
    ),
    traced(
        "take(x, indices, axis=0)",
        "Gathers along an axis.",
        ["take([[1, 2], [3, 4]], [1], axis=1)", "[[2], [4]]"],
        |c| Ok(c.tensor("x")?.take(index(c, "indices", c.axis(0)?)?, c.axis(0)?).into()),
    ),
    traced(
        "dynamic_slice(x, start, n, axis=0)",
        "n elements along an axis, from a start that the kernel may compute. They must fit.",
        ["dynamic_slice([5, 9, 7, 6], argmax([5, 9, 7, 6]), 2)", "[9, 7]"],
        |c| Ok(c.tensor("x")?.dynamic_slice(c.tensor("start")?, c.count("n")?, c.axis(0)?).into()),
    ),
    traced(
        "scatter_add(x, indices, rows)",
        "x with rows added at these indices. Repeats add up.",
        ["scatter_add(zeros([3]), [2, 0, 2], [1, 5, 1])", "[5, 0, 2]"],
        |c| {
            let [x, rows] = c.meet(["x", "rows"])?;
            Ok(x.scatter_add(index(c, "indices", 0)?, rows).into())
        },
    ),
    traced("set(x, index, row)", "x with one row replaced.", ["set([1, 2, 3], 1, 9)", "[1, 9, 3]"], |c| {
        let [x, row] = c.meet(["x", "row"])?;
        Ok(x.set(index(c, "index", 0)?, row).into())
    }),
];

pub const RANDOM: &[Builtin] = &[
    traced(
        "key(seed)",
        "A random key. Equal keys give equal draws.",
        ["uniform(key(1), []) == uniform(key(1), [])", "true"],
        key,
    ),
    traced(
        "split_key(k, n)",
        "n independent keys, indexed like an array.",
        ["shape(uniform(split_key(key(0), 3)[2], [4]))", "[4]"],
        |c| Ok(random::split(c.tensor("k")?, c.count("n")?).into()),
    ),
    traced(
        "fold_in(k, i)",
        "A key for each whole number i, independent of the others.",
        ["uniform(fold_in(key(0), 1), []) == uniform(fold_in(key(0), 2), [])", "false"],
        fold_in,
    ),
    traced("uniform(k, shape)", "Draws from [0, 1).", ["all(uniform(key(0), [100]) < 1)", "true"], |c| {
        Ok(random::uniform(c.tensor("k")?, c.counts("shape")?).into())
    }),
    traced(
        "normal(k, shape)",
        "Draws from the standard normal distribution.",
        ["abs(mean(normal(key(0), [1000]))) < 0.1", "true"],
        |c| Ok(random::normal(c.tensor("k")?, c.counts("shape")?).into()),
    ),
];

fn key(call: &Call) -> Result<Value> {
    let seed = call.get("seed");
    if let Value::Number(Number::Whole(whole), _) = seed {
        // Only the bits matter, so a seed may be a `u64` too.
        return Ok(random::key(call.evaluator.tensor(&Value::input(*whole as i64, None))?).into());
    }
    // A fraction would silently give the key of its whole part.
    if known::of(seed).is_some() && seed.dtype() != Some(DType::I64) {
        let digits =
            if seed.dtype() == Some(DType::F32) { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
        if call.integer("seed")?.unsigned_abs() > 1 << digits {
            let warning = Diagnostic::new(format!(
                "this seed is a float above 2^{digits}, so nearby seeds give the same key"
            ))
            .help("write it out in digits, or compute it in `i64`");
            call.evaluator.warn_of_rounding(call.blame("seed", warning));
        }
    }
    Ok(random::key(call.tensor("seed")?).into())
}

fn fold_in(call: &Call) -> Result<Value> {
    // A fraction would silently give the key of its whole part.
    if known::of(call.get("i")).is_some() && call.get("i").dtype() != Some(DType::I64) {
        call.integer("i")?;
    }
    Ok(random::fold_in(call.tensor("k")?, call.tensor("i")?).into())
}

fn shape(call: &Call) -> Result<Value> {
    let extents = match call.get("x").as_array() {
        Some(array) => array.shape().to_vec(),
        None => call.tensor("x")?.shape().to_vec(),
    };
    let array = Array::from(extents.into_iter().map(|extent| extent as f64).collect::<Vec<_>>());
    Ok(Value::Data(Data { is_shape: true, ..Data::new(array, None) }))
}

/// The argument `name`, as an index along an axis of the argument `x`.
fn index(call: &Call, name: &'static str, axis: i64) -> Result<Index> {
    let shape = call.tensor("x")?.shape();
    let extent = shape.get(if axis < 0 { axis + shape.len() as i64 } else { axis } as usize).copied();
    call.evaluator.to_index(call.get(name), extent).map_err(|error| call.blame(name, error))
}

fn parts(arguments: &Arguments) -> Result<&[Value]> {
    arguments.get("parts").as_tuple().ok_or_else(|| arguments.wrong("parts", "a tuple like `(a, b)`"))
}

fn join(call: &Call) -> Result<Value> {
    let (parts, axis) = (parts(call)?, call.axis(0)?);
    let joined = concat(call.evaluator.joinable(parts)?, axis);
    Ok(if axis == 0 { known::join(joined, parts) } else { joined.into() })
}

fn pad(call: &Call) -> Result<Value> {
    let (shape, numbers) = call.whole_numbers("widths")?;
    if !matches!(shape[..], [_, 2] | [0]) {
        return Err(call.wrong("widths", "like `[[before, after], ..]`"));
    }
    let pair = |pair: &[i64]| Ok([call.to_count("widths", pair[0])?, call.to_count("widths", pair[1])?]);
    Ok(call.tensor("x")?.pad(&numbers.chunks(2).map(pair).collect::<Result<Vec<_>>>()?).into())
}
