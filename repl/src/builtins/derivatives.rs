//! Derivatives, and the other transforms that make a function from a function.

use std::cell::RefCell;

use gradlift::{Tensor, apply};

use super::{Arguments, Builtin, Call, sparse, traced};
use crate::diagnostic::{Diagnostic, Result, count};
use crate::eval::{Callable, Evaluator, Passed, Value, tree};
use crate::syntax::Span;

pub const DERIVATIVES: &[Builtin] = &[
    traced(
        "grad(f, arg=0)",
        "The gradient of f, whose result is a real scalar, in one argument, which may be a tuple.",
        ["grad(|x| sum(x^2))([1, 2])", "[2, 4]"],
        |c| Transform::Grad(argument(c)?).of(c, &["f"]),
    ),
    traced(
        "value_and_grad(f, arg=0)",
        "The function that gives both f and its gradient.",
        ["value_and_grad(|x| x^3)(2)", "(8, 12)"],
        |c| Transform::ValueAndGrad(argument(c)?).of(c, &["f"]),
    ),
    traced(
        "jacfwd(f, arg=0)",
        "The Jacobian in one argument, by forward mode: best for few inputs. A complex function of a complex argument \
         must be holomorphic.",
        ["jacfwd(|x| [x, x^2])(3)", "[1, 6]"],
        |c| Transform::Jacfwd(argument(c)?).of(c, &["f"]),
    ),
    traced(
        "jacrev(f, arg=0)",
        "The Jacobian in one argument, by reverse mode: best for few outputs.",
        ["jacrev(|x| x^2)([1, 2])", "[[2, 0], [0, 4]]"],
        |c| Transform::Jacrev(argument(c)?).of(c, &["f"]),
    ),
    traced(
        "value_and_jacfwd(f, arg=0)",
        "The function that gives both f and its Jacobian by forward mode.",
        ["value_and_jacfwd(|x| [x, x^2])(3)", "([3, 9], [1, 6])"],
        |c| Transform::ValueAndJacfwd(argument(c)?).of(c, &["f"]),
    ),
    traced(
        "value_and_jacrev(f, arg=0)",
        "The function that gives both f and its Jacobian by reverse mode.",
        ["value_and_jacrev(|x| x^2)([1, 2])", "([1, 4], [[2, 0], [0, 4]])"],
        |c| Transform::ValueAndJacrev(argument(c)?).of(c, &["f"]),
    ),
    traced(
        "hessian(f, arg=0)",
        "The second derivatives in one argument.",
        ["hessian(prod)([2, 3])", "[[0, 1], [1, 0]]"],
        |c| Transform::Hessian(argument(c)?).of(c, &["f"]),
    ),
    traced(
        "sparse_jacobian(f)",
        "The Jacobian's entries that can differ from zero, as (rows, columns, values), by column and then row.",
        ["sparse_jacobian(|x| x[1:] * x[0])([2, 3, 4])", "([0, 1, 0, 1], [0, 0, 1, 2], [3, 4, 2, 2])"],
        |c| Transform::SparseJacobian.of(c, &["f"]),
    ),
    traced(
        "sparse_hessian(f)",
        "The same for the lower triangle of the Hessian.",
        ["sparse_hessian(|x| x[0] * x[1] + x[2]^2)([2, 3, 4])", "([1, 2], [0, 2], [1, 2])"],
        |c| Transform::SparseHessian.of(c, &["f"]),
    ),
    traced("jvp(f, x, v)", "f(x), and its derivative along v.", ["jvp(|x| x^2, 3, 1)", "(9, 6)"], jvp),
    traced(
        "vjp(f, x, ct=)",
        "f(x), and the cotangent ct (or ones) pulled back to x.",
        ["vjp(|x| x^2, [1, 2], [1, 10])", "([1, 4], [2, 40])"],
        vjp,
    ),
    traced(
        "stop_gradient(x)",
        "x, as a constant to every derivative.",
        ["grad(|x| x * stop_gradient(x))(3)", "3"],
        |c| {
            let stopped = c.tree("x")?.into_iter().map(Tensor::stop_gradient);
            tree::stand_in(c.get("x"), stopped.collect())
        },
    ),
    traced(
        "checkpoint(f)",
        "f, but a gradient computes its inner values again instead of storing them.",
        ["grad(checkpoint(|x| x^3))(2)", "12"],
        |c| Transform::Checkpoint.of(c, &["f"]),
    ),
    traced(
        "custom_jvp(f, rule)",
        "f with the derivative dy = rule(x, dx), in both modes. Several arguments reach the rule as tuples.",
        ["grad(custom_jvp(floor, |x, dx| dx))(1.5)", "1"],
        |c| Transform::CustomJvp.of(c, &["f", "rule"]),
    ),
];

fn argument(call: &Call) -> Result<usize> {
    Ok(call.optional("arg", Arguments::count)?.unwrap_or(0))
}

/// What a function was made with.
#[derive(Clone, Copy)]
pub enum Transform {
    Grad(usize),
    ValueAndGrad(usize),
    Jacfwd(usize),
    Jacrev(usize),
    ValueAndJacfwd(usize),
    ValueAndJacrev(usize),
    Hessian(usize),
    SparseJacobian,
    SparseHessian,
    Vmap(i64),
    Checkpoint,
    CustomJvp,
}

/// A function from tree to tree, as one from tensors to tensors.
struct Flat<'a> {
    evaluator: &'a Evaluator<'a>,
    function: &'a dyn Fn(Value) -> Result<Value>,
    /// The tree that it is applied to, and the one that it gave.
    x: &'a Value,
    y: RefCell<Value>,
}

impl<'a> Flat<'a> {
    fn new(evaluator: &'a Evaluator, x: &'a Value, function: &'a dyn Fn(Value) -> Result<Value>) -> Flat<'a> {
        Flat { evaluator, function, x, y: RefCell::new(x.clone()) }
    }

    fn on(&self, x: Result<Value>) -> Vec<Tensor> {
        let body = || {
            self.y.replace((self.function)(x?)?);
            self.evaluator.flatten(&self.y.borrow())
        };
        self.evaluator.body(body).unwrap_or_default()
    }

    /// Applies the function to tensors that stand for `x`.
    fn call(&self, tensors: Vec<Tensor>) -> Vec<Tensor> {
        self.on(tree::stand_in(self.x, tensors))
    }

    /// The result at `tensors`, with the derivative that `rule` gives. Its plain numbers take the result's types.
    fn with_rule(&self, rule: &Value, tensors: Vec<Tensor>, span: &Span) -> Result<Value> {
        let (evaluator, types) = (self.evaluator, RefCell::new(Vec::new()));
        let value = |tensors| {
            let results = self.call(tensors);
            types.replace(results.iter().map(|result| result.dtype()).collect());
            results
        };
        let tangent = |at, along: Vec<Tensor>| {
            let body = || {
                let arguments = [tree::stand_in(self.x, at)?, tree::rebuild(self.x, along)?];
                let dy = evaluator.with_fixed_literals(|| evaluator.apply(rule, arguments, span))?;
                tree::check_alike(&self.y.borrow(), &dy, "the function's result and the rule's")?;
                let typed = tree::leaves(&dy).into_iter().zip(types.take());
                typed.map(|(leaf, dtype)| evaluator.tensor_like(leaf, dtype)).collect::<Result<Vec<_>>>()
            };
            evaluator.body(body).unwrap_or_default()
        };
        self.result(apply::custom_jvp(value, tangent, tensors))
    }

    fn result(&self, tensors: impl IntoIterator<Item = impl Into<Value>>) -> Result<Value> {
        tree::rebuild(&self.y.borrow(), tensors)
    }
}

impl Transform {
    /// The transform of the functions that `call` has under these names.
    pub fn of(self, call: &Call, names: &[&'static str]) -> Result<Value> {
        let functions = names.iter().map(|name| call.function(name).cloned()).collect::<Result<_>>()?;
        Value::function(Callable::Transformed(self), functions)
    }

    pub fn name(self) -> &'static str {
        match self {
            Transform::Grad(_) => "grad",
            Transform::ValueAndGrad(_) => "value_and_grad",
            Transform::Jacfwd(_) => "jacfwd",
            Transform::Jacrev(_) => "jacrev",
            Transform::ValueAndJacfwd(_) => "value_and_jacfwd",
            Transform::ValueAndJacrev(_) => "value_and_jacrev",
            Transform::Hessian(_) => "hessian",
            Transform::SparseJacobian => "sparse_jacobian",
            Transform::SparseHessian => "sparse_hessian",
            Transform::Vmap(_) => "vmap",
            Transform::Checkpoint => "checkpoint",
            Transform::CustomJvp => "custom_jvp",
        }
    }

    /// Which arguments go through the library. The function receives the others as they are.
    fn positions(self, passed: &[Passed]) -> Result<Vec<usize>> {
        let numeric = |&at: &usize| tree::leaves(&passed[at].value).iter().all(|leaf| leaf.is_numeric());
        let position = match self {
            Transform::Grad(position)
            | Transform::ValueAndGrad(position)
            | Transform::Jacfwd(position)
            | Transform::Jacrev(position)
            | Transform::ValueAndJacfwd(position)
            | Transform::ValueAndJacrev(position)
            | Transform::Hessian(position) => position,
            Transform::SparseJacobian | Transform::SparseHessian => 0,
            Transform::Checkpoint => return Ok((0..passed.len()).filter(numeric).collect()),
            Transform::Vmap(_) | Transform::CustomJvp => return Ok((0..passed.len()).collect()),
        };
        let positional = passed.iter().filter(|argument| argument.name.is_none()).count();
        if position >= positional {
            let (name, given) = (self.name(), count(positional, "positional argument"));
            return Err(Diagnostic::new(format!(
                "`{name}` needs argument {position}, counted from 0, but has {given}"
            )));
        }
        Ok(vec![position])
    }

    /// Calls the function that this transform made of `functions`.
    pub fn call(
        self,
        evaluator: &Evaluator,
        functions: &[Value],
        passed: Vec<Passed>,
        span: &Span,
    ) -> Result<Value> {
        let positions = self.positions(&passed)?;
        if let Transform::Hessian(arg) = self {
            let gradient =
                Value::function(Callable::Transformed(Transform::Jacrev(arg)), functions.to_vec())?;
            return Transform::Jacfwd(arg).call(evaluator, &[gradient], passed, span);
        }
        if let Transform::SparseJacobian | Transform::SparseHessian = self {
            return sparse::triplets(evaluator, self, &functions[0], passed, span);
        }
        let x = match positions[..] {
            [only] => passed[only].value.clone(),
            _ => Value::tuple(positions.iter().map(|&at| passed[at].value.clone()).collect())?,
        };
        let function = |x: Value| {
            let mut passed = passed.clone();
            let values = if positions.len() == 1 {
                std::slice::from_ref(&x)
            } else {
                x.as_tuple().unwrap_or_default()
            };
            positions.iter().zip(values).for_each(|(&at, value)| passed[at].value = value.clone());
            evaluator.call(&functions[0], passed, span)
        };
        let (flat, tensors) = (Flat::new(evaluator, &x, &function), evaluator.flatten(&x)?);
        let f = |tensors| flat.call(tensors);
        let jacobian = |rows: Vec<Vec<Tensor>>| {
            flat.result(rows.into_iter().map(|row| tree::rebuild(&x, row)).collect::<Result<Vec<_>>>()?)
        };
        let both = |(y, rows): (Vec<Tensor>, _)| Value::tuple(vec![flat.result(y)?, jacobian(rows)?]);
        match self {
            Transform::Grad(_) => tree::rebuild(&x, value_and_grad(evaluator, &x, &function)?.1),
            Transform::ValueAndGrad(_) => {
                let (value, gradient) = value_and_grad(evaluator, &x, &function)?;
                Value::tuple(vec![value.into(), tree::rebuild(&x, gradient)?])
            }
            Transform::Jacfwd(_) => jacobian(apply::jacfwd(f, tensors)),
            Transform::Jacrev(_) => jacobian(apply::jacrev(f, tensors)),
            Transform::ValueAndJacfwd(_) => both(apply::value_and_jacfwd(f, tensors)),
            Transform::ValueAndJacrev(_) => both(apply::value_and_jacrev(f, tensors)),
            Transform::Hessian(_) | Transform::SparseJacobian | Transform::SparseHessian => {
                unreachable!("they were handled above")
            }
            Transform::Vmap(axis) => {
                flat.result(apply::vmap(|rows: Vec<Tensor>| flat.on(tree::rebuild(&x, rows)), tensors, axis))
            }
            Transform::Checkpoint => flat.result(apply::checkpoint(f, tensors)),
            Transform::CustomJvp => flat.with_rule(&functions[1], tensors, span),
        }
    }
}

/// The value of `function` at `x`, and the leaves of its gradient.
pub fn value_and_grad(
    evaluator: &Evaluator,
    x: &Value,
    function: &dyn Fn(Value) -> Result<Value>,
) -> Result<(Tensor, Vec<Tensor>)> {
    let loss = |tensors: Vec<Tensor>| {
        let body = || match function(tree::stand_in(x, tensors)?)? {
            y if y.is_numeric() => evaluator.tensor(&y),
            y => Err(Diagnostic::new(format!("a gradient needs a real scalar result, not {}", y.describe()))),
        };
        evaluator.body(body).unwrap_or_else(|| gradlift::constant(0.0))
    };
    Ok(apply::value_and_grad(loss, evaluator.flatten(x)?))
}

fn jvp(call: &Call) -> Result<Value> {
    let function = |x| call.apply("f", [x]);
    let (flat, at) = (Flat::new(call.evaluator, call.get("x"), &function), call.tree("x")?);
    let along = call.evaluator.flatten_like(call.get("v"), flat.x, &at, "the point and the direction")?;
    let (y, dy) = gradlift::jvp(|tensors| flat.call(tensors), at, along);
    Value::tuple(vec![flat.result(y)?, flat.result(dy)?])
}

fn vjp(call: &Call) -> Result<Value> {
    let function = |x| call.apply("f", [x]);
    let flat = Flat::new(call.evaluator, call.get("x"), &function);
    let (y, pullback) = gradlift::vjp(|tensors| flat.call(tensors), call.tree("x")?);
    call.evaluator.check()?;
    let cotangent = match call.has("ct") {
        true => call.evaluator.flatten_like(
            call.get("ct"),
            &flat.y.borrow(),
            &y,
            "the result and its cotangent",
        )?,
        false => y.iter().map(|y| y.ones_like()).collect(),
    };
    Value::tuple(vec![flat.result(y)?, tree::rebuild(flat.x, pullback(cotangent))?])
}
