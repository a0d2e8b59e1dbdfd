//! What a model is written with: its parameters, its terms and its derived quantities.

use gradlift::Tensor;
use gradlift::stats::Model;

use super::{Arguments, Builtin, Call, traced};
use crate::diagnostic::{Diagnostic, Result};
use crate::eval::Value;
use crate::syntax::ast::Name;
use crate::syntax::lexer::{Token, tokens};

pub const MODELS: &[Builtin] = &[
    traced(
        "param(shape=[], lower=, upper=, name=)",
        "A parameter of a model, named after the variable that it is bound to. Its bounds may depend on earlier ones. \
         With no prior it has a flat one.",
        [r#"mode(|| { p = param(lower=0, upper=1); 7 ~ binomial(10, p) })["p"]"#, "0.7"],
        param,
    ),
    traced(
        "ordered(shape, name=)",
        "A parameter that increases along its last axis.",
        [r#"mode(|| { cuts = ordered(2); cuts ~ normal([-1, 3], 1) })["cuts"]"#, "[-1, 3]"],
        |call| declare(call, |model, name, shape| model.ordered(name, shape)),
    ),
    traced(
        "positive_ordered(shape, name=)",
        "A positive parameter that increases along its last axis.",
        [r#"mode(|| { rates = positive_ordered(2); [1, 3] ~ poisson(rates) })["rates"]"#, "[1, 3]"],
        |call| declare(call, |model, name, shape| model.positive_ordered(name, shape)),
    ),
    traced(
        "simplex(shape, name=)",
        "A positive parameter that sums to 1 along its last axis.",
        [r#"mode(|| { p = simplex(3); p ~ dirichlet([2, 2, 3]) })["p"]"#, "[0.25, 0.25, 0.5]"],
        |call| declare(call, |model, name, shape| model.simplex(name, shape)),
    ),
    traced(
        "cholesky_factor_corr(shape, name=)",
        "A parameter that is the lower Cholesky factor of a correlation matrix. The last of shape is its order.",
        [
            r#"mode(|| { L = cholesky_factor_corr(2); L[1, 0] ~ normal(0.6, 1) })["L"]"#,
            "[[1, 0], [0.6, 0.8]]",
        ],
        |call| declare(call, |model, name, shape| model.cholesky_factor_corr(name, shape)),
    ),
    traced(
        "target(terms)",
        "Adds all of terms to a model's log density. `y ~ normal(a, b)` is short for `target(normal_lpdf(y, a, b))`, \
         and so for each density, your own NAME_lpdf too.",
        [r#"mode(|| { x = param(); target(-(x - 3)^2) })["x"]"#, "3"],
        |call| {
            let terms = call.tensor("terms")?;
            call.evaluator.in_model("target", |model| model.target(terms))?;
            Value::tuple(Vec::new())
        },
    ),
    traced(
        "derived(variables..)",
        "Keeps the values of these variables of a model with each draw, under their names.",
        [r#"mode(|| { x = param(); x ~ normal(3, 1); y = 2 * x; derived(y) })["y"]"#, "6"],
        derived,
    ),
    traced(
        "draw_key()",
        "A random key that is new at each call and for each draw of a model, for predictions among its derived quantities.",
        ["sample(|| { x = param(); x ~ normal(3, 1); y = poisson_rng(draw_key(), exp(x)); derived(y) })", ""],
        |call| Ok(call.evaluator.in_model("draw_key", Model::key)?.into()),
    ),
    traced(
        "log_density(model, point)",
        "A model's log density, with its log Jacobians, where its parameters come from the unconstrained vector point.",
        ["grad(|u| log_density(|| { s = param(lower=0); s ~ exponential(3) }, u))([0])", "[-2]"],
        |call| {
            let mut model = Model::at(call.tensor("point")?);
            call.evaluator.run_model(call.function("model")?, &mut model, &call.span)?;
            Ok(model.log_density().into())
        },
    ),
    traced(
        "dimension(model)",
        "The length of a model's unconstrained vector.",
        ["dimension(|| { p = simplex(4); p ~ dirichlet(ones(4)) })", "3"],
        |call| {
            let mut model = Model::default();
            call.evaluator.run_model(call.function("model")?, &mut model, &call.span)?;
            Ok(Value::constant(model.dim() as f64))
        },
    ),
];

/// Declares a parameter under the name that it is given, or else that of its variable.
fn declare(call: &Call, make: impl FnOnce(&mut Model, &str, Vec<usize>) -> Tensor) -> Result<Value> {
    let (builtin, shape) =
        (call.builtin.name(), call.optional("shape", Arguments::counts)?.unwrap_or_default());
    let name =
        call.optional("name", Arguments::text)?.map(Name::from).or(call.evaluator.bound_name(&call.span));
    let value = call.evaluator.in_model(builtin, |model| name.map(|name| make(model, &name, shape)))?;
    value.map(Value::from).ok_or_else(|| {
        Diagnostic::new("this parameter has no name")
            .help(format!("bind it to a variable by itself, as in `x = {builtin}(..)`, or give `name=`"))
    })
}

fn param(call: &Call) -> Result<Value> {
    let bound = |name| call.has(name).then(|| call.tensor(name)).transpose();
    let bounds = (bound("lower")?, bound("upper")?);
    declare(call, |model, name, shape| match bounds {
        (None, None) => model.real(name, shape),
        (Some(lower), None) => model.above(name, shape, lower),
        (None, Some(upper)) => model.below(name, shape, upper),
        (Some(lower), Some(upper)) => model.between(name, shape, lower, upper),
    })
}

fn derived(call: &Call) -> Result<Value> {
    for argument in call.each("variables..") {
        let span = argument.span.as_ref().unwrap_or(&call.span);
        if !tokens(span.text()).map(|(token, _)| token).eq([Token::Name, Token::End]) {
            return Err(Diagnostic::new("a derived quantity needs a name")
                .at(span)
                .help("bind it to a variable, and give that to `derived`"));
        }
        call.evaluator.at(span, || {
            let value = call.evaluator.tensor(&argument.value)?;
            call.evaluator.in_model("derived", |model| model.derived(span.text(), value))
        })?;
    }
    Value::tuple(Vec::new())
}
