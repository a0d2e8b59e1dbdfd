//! `sample`, `mode` and `summary`.

use std::rc::Rc;

use gradlift::stats::{self, Draws, ModeOptions, Progress, SampleOptions};

use super::{Arguments, Builtin, Run, traced};
use crate::diagnostic::{Diagnostic, Result};
use crate::eval::{Machine, Report, Value};

pub const POSTERIORS: &[Builtin] = &[
    Builtin {
        signature: "sample(model, chains=4, draws=1000, warmup=1000, seed=0, target_accept=0.8, max_depth=10, pilots=8)",
        about: "Draws from the posterior of a model, by the No-U-Turn Sampler. The result prints as a summary, gives the \
                draws of a quantity as fit[\"name\"], and can be given to plot and save. It warns if the run is bad.",
        example: r#"fit = sample(|| { p = param(lower=0, upper=1); 7 ~ binomial(10, p) }); shape(fit["p"])"#,
        result: "[4000]",
        run: Run::Effect(sample),
    },
    Builtin {
        signature: "mode(model, seed=0, max_steps=10000, jacobian=false)",
        about: "The most probable values of a model's quantities, as best[\"name\"]: the best of four searches by L-BFGS. \
                With jacobian=true it is the mode on the unconstrained scale.",
        example: r#"mode(|| { rate = param(lower=0); [2, 5, 2] ~ poisson(rate) })["rate"]"#,
        result: "3",
        run: Run::Effect(mode),
    },
    traced(
        "summary(fit, names..=)",
        "The table of all of a fit's quantities, or of those named. Its columns are vectors, as in summary(fit)[\"rhat\"].",
        [r#"round(summary(sample(|| { x = param(2); x ~ normal([5, 9], 1) }), "x[1]")["mean"])"#, "[9]"],
        |call| {
            let (all, names) =
                (draws(call, "fit")?.summary(), texts(call.each("names..").map(|name| &name.value))?);
            let summary = if names.is_empty() { all.clone() } else { all.select(names)? };
            Ok(Value::Report(Rc::new(Report::Summary(summary))))
        },
    ),
];

fn draws<'a>(arguments: &'a Arguments, name: &'static str) -> Result<&'a Draws> {
    arguments.get(name).as_draws().ok_or_else(|| arguments.wrong(name, "the result of `sample`"))
}

/// The names of quantities.
pub fn texts<'a>(values: impl Iterator<Item = &'a Value>) -> Result<Vec<&'a str>> {
    let text = |value: &'a Value| match value {
        Value::Text(text) => Ok(&**text),
        other => {
            Err(Diagnostic::new(format!("expected a quantity's name in quotes, found {}", other.describe())))
        }
    };
    values.map(text).collect()
}

fn seed(arguments: &Arguments) -> Result<u64> {
    Ok(arguments.optional("seed", Arguments::integer)?.unwrap_or(0) as u64)
}

fn sample(machine: &Machine, arguments: &Arguments) -> Result<Value> {
    let meter = machine.console.meter();
    let progress = |progress: Progress| meter.show(|| progress.to_string());
    let mut options = SampleOptions::new().with(machine.options()).seed(seed(arguments)?).progress(&progress);
    let counts: [(_, fn(_, usize) -> _); 5] = [
        ("chains", SampleOptions::chains),
        ("pilots", SampleOptions::pilots),
        ("draws", SampleOptions::draws),
        ("warmup", SampleOptions::warmup),
        ("max_depth", |options, depth| options.max_depth(depth.try_into().unwrap_or(u32::MAX))),
    ];
    for (name, set) in counts {
        options = arguments.optional(name, Arguments::count)?.into_iter().fold(options, set);
    }
    options = arguments
        .optional("target_accept", Arguments::number)?
        .into_iter()
        .fold(options, SampleOptions::target_accept);
    let draws = machine.with_model(arguments, |model| stats::sample(model, options))?;
    drop(meter);
    warn(machine, draws.summary().warnings());
    Ok(Value::Report(Rc::new(Report::Draws(draws))))
}

fn mode(machine: &Machine, arguments: &Arguments) -> Result<Value> {
    let options = ModeOptions::new()
        .with(machine.options())
        .seed(seed(arguments)?)
        .jacobian(arguments.flag("jacobian")?);
    let options =
        arguments.optional("max_steps", Arguments::count)?.into_iter().fold(options, ModeOptions::max_steps);
    let mode = machine.with_model(arguments, |model| stats::mode(model, options))?;
    warn(machine, mode.warnings());
    Ok(Value::Report(Rc::new(Report::Mode(mode))))
}

fn warn(machine: &Machine, warnings: &[String]) {
    warnings.iter().for_each(|warning| machine.console.report("warning", &Diagnostic::new(warning)));
}
