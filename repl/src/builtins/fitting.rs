//! `minimize`: the optimiser sees one flat `f64` vector, and one kernel unpacks it and gives value and gradient.

use gradlift::{Array, DType, Tensor, complex};
use gradlift_inference::minimize::{self, Ending, Outcome, Point};

use super::derivatives::value_and_grad;
use super::{Arguments, Builtin, Run};
use crate::diagnostic::{Diagnostic, Result, count};
use crate::eval::{Evaluator, Machine, Value, tree};

const DEFAULT_STEPS: usize = 10_000;

pub const MINIMIZE: Builtin = Builtin {
    signature: "minimize(f, x0, max_steps=10000)",
    about: "The x near x0 that makes f(x) least, by L-BFGS. x0 may be a tuple. It warns if it does not converge.",
    example: "minimize(|p| (p[0] - 1)^2 + 100 * (p[1] - p[0]^2)^2, [-1.2, 1])",
    result: "[1, 1]",
    run: Run::Effect(run),
};

fn run(machine: &Machine, arguments: &Arguments) -> Result<Value> {
    let (function, start) = (arguments.function("f")?, arguments.get("x0"));
    let max_steps = arguments.optional("max_steps", Arguments::count)?.unwrap_or(DEFAULT_STEPS);
    let array = |leaf: &Value| leaf.as_array().filter(|array| array.dtype().real().is_float());
    let leaves: Option<Vec<_>> = tree::leaves(start).into_iter().map(array).collect();
    let leaves = leaves.ok_or_else(|| arguments.wrong("x0", "floats, or a tuple of them"))?;
    let x: Vec<f64> = leaves.iter().flat_map(Array::to_vec).collect();
    let unpack =
        |evaluator: &Evaluator, flat: &Value| tree::rebuild(start, unpack(evaluator.tensor(flat)?, &leaves));

    let mut single = leaves.iter().any(|leaf| leaf.dtype().real() == DType::F32);
    let kernel = machine.compile_function(&[Array::from(&x)], |evaluator, flat| {
        let loss = |flat| evaluator.apply(function, [unpack(evaluator, &flat)?], &arguments.span);
        let (value, gradient) =
            evaluator.at(&arguments.span, || value_and_grad(evaluator, &flat[0].into(), &loss))?;
        single |= value.dtype() == DType::F32;
        Ok([vec![value], gradient].concat())
    })?;
    let mut evaluate = |x: &[f64]| -> Result<_> {
        let results = machine.run(&kernel, vec![x.into()])?;
        Ok((results[0].item()?, results[1].to_vec()))
    };

    let (value, gradient) = evaluate(&x)?;
    let first = Point { x, value, gradient };
    if !first.is_finite() {
        let what = if value.is_finite() { "gradient" } else { "function" };
        return Err(Diagnostic::new(format!(
            "cannot minimize: the {what} is not finite at the starting point"
        ))
        .help("`:why` finds where a NaN comes from"));
    }

    let meter = machine.console.meter();
    let mut progress =
        |step: usize, best: &Point| meter.show(|| format!("minimize: step {step}, {}", status(best)));
    let epsilon = if single { f32::EPSILON.into() } else { f64::EPSILON };
    let outcome = minimize::minimize(&mut evaluate, first, epsilon, max_steps, &mut progress)?;
    drop(meter);
    if let Some(warning) = warning(&outcome) {
        machine.console.report("warning", &warning.at(&arguments.span));
    }
    let best = Value::input(outcome.best.x, None);
    machine.compute(None, &|evaluator| unpack(evaluator, &best))
}

/// Tensors like `leaves`, from their elements in a row. Complex parts alternate, as in `Array::to_vec`.
fn unpack(flat: Tensor, leaves: &[Array]) -> Vec<Tensor> {
    let length = |leaf: &Array| leaf.len() * if leaf.dtype().is_complex() { 2 } else { 1 };
    let pieces = flat.split(leaves.iter().map(length).collect::<Vec<_>>(), 0);
    let shaped = |(piece, leaf): (Tensor, &Array)| {
        let piece = piece.cast(leaf.dtype().real());
        let pairs = || piece.reshape([leaf.len(), 2]).transpose();
        if leaf.dtype().is_complex() { complex(pairs().at(0), pairs().at(1)) } else { piece }
            .reshape(leaf.shape())
    };
    pieces.into_iter().zip(leaves).map(shaped).collect()
}

fn status(point: &Point) -> String {
    format!("value {:.6e}, largest slope {:.1e}", point.value, point.slope())
}

fn warning(Outcome { best, steps, ending }: &Outcome) -> Option<Diagnostic> {
    let help = match ending {
        Ending::Converged => return None,
        Ending::OutOfSteps => "this is the best point so far; start again from it, or raise `max_steps=`",
        Ending::Faded => "the slope became too small to represent: the function may fall for ever",
        Ending::Stalled => {
            "no step helps from here: the function may have no lower bound, a kink, or NaN nearby"
        }
    };
    Some(
        Diagnostic::new(format!(
            "`minimize` did not converge in {}: {}",
            count(*steps, "step"),
            status(best)
        ))
        .help(help),
    )
}
