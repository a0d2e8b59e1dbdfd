//! `plot`: from its arguments to a figure.

use gradlift::Array;

use super::{Arguments, Builtin, Run, Transform};
use crate::data;
use crate::diagnostic::{Diagnostic, Result, count};
use crate::eval::{Evaluator, Machine, Passed, Value, tree};
use crate::plot::{Figure, Series, Sheet};
use crate::syntax::Span;

/// How many points of a function are drawn.
const SAMPLES: usize = 2001;
/// A matrix with more columns than this is probably lying on its side.
const MOST_COLUMNS: usize = 24;

pub const PLOT: Builtin = Builtin {
    signature: "plot(what.., file=, title=, xlabel=, ylabel=, labels=, lines=false)",
    about: "Draws functions and data together, in the terminal or to an SVG file. Two numbers are the range for \
            the functions, which is otherwise that of the data. Data is x, y, or y alone against its index; \
            lines=true joins its points. The result of sample, and then any names of its quantities, gives traces and \
            histograms.",
    example: "plot(sin, grad(sin), 0, 2 * pi)",
    result: "",
    run: Run::Effect(run),
};

/// One thing among the arguments, with the source text that names it.
struct Item<'a> {
    value: &'a Value,
    label: String,
    span: &'a Span,
    /// Whether it is the last part of a tuple, and so cannot be the x of what follows.
    closes: bool,
}

fn items<'a>(argument: &'a Passed, call: &'a Span) -> Vec<Item<'a>> {
    let span = argument.span.as_ref().unwrap_or(call);
    let words = span.text().split_whitespace().collect::<Vec<_>>().join(" ");
    let text = if words.chars().count() > 40 {
        words.chars().take(37).chain("...".chars()).collect()
    } else {
        words
    };
    let leaves = tree::leaves(&argument.value);
    let in_tuple = argument.value.as_tuple().is_some();
    let item = |(at, &value): (usize, &&'a Value)| {
        let label = value.function_name().filter(|_| in_tuple).unwrap_or(&text).into();
        Item { value, label, span, closes: in_tuple && at + 1 == leaves.len() }
    };
    leaves.iter().enumerate().map(item).collect()
}

fn run(machine: &Machine, arguments: &Arguments) -> Result<Value> {
    let mut file = arguments.optional("file", Arguments::text)?;
    let mut values = arguments.each("what..").map(|argument| &argument.value).peekable();
    if let Some(draws) = values.peek().and_then(|first| first.as_draws()) {
        let title = arguments.optional("title", Arguments::text)?.unwrap_or_default();
        let sheet = Sheet::new(draws, super::posteriors::texts(values.skip(1))?, title)?;
        draw(machine, file, || sheet.to_svg(), |width, _, colour| sheet.to_text(width, colour))?;
        return Value::tuple(Vec::new());
    }
    let joined = arguments.flag("lines")?;
    let (mut series, mut functions, mut ends) = (Vec::new(), Vec::new(), Vec::new());
    let mut items = arguments.each("what..").flat_map(|argument| items(argument, &arguments.span)).peekable();
    let rank = |item: &Item| item.value.as_array().map(|array| array.shape().len());
    while let Some(item) = items.next() {
        match (item.value, item.value.as_array()) {
            (Value::Text(path), _) if file.is_none() => file = Some(path),
            (Value::Function(_), _) => functions.push((series.len(), item)),
            (_, Some(number)) if number.shape().is_empty() => ends.push(number.item()?),
            (_, Some(array)) => {
                let is_x = array.shape().len() == 1 && !item.closes;
                let y = items.next_if(|next| is_x && rank(next) > Some(0));
                series.extend(match y.as_ref().zip(y.as_ref().and_then(|y| y.value.as_array())) {
                    Some((y, values)) => columns(&real(&array, &item)?, &values, y, joined)?,
                    None => columns(
                        &Vec::from_iter((0..array.shape()[0]).map(|at| at as f64)),
                        &array,
                        &item,
                        joined,
                    )?,
                });
            }
            _ => return Err(Diagnostic::new(format!("cannot plot {}", item.value.describe())).at(item.span)),
        }
    }
    if !functions.is_empty() {
        let x = sample_points(&ends, &series)?;
        // From the back, so that the places of those before stay right.
        for (place, function) in functions.iter().rev() {
            series.splice(place..place, curves(machine, function, &x)?);
        }
    } else if !ends.is_empty() {
        return Err(Diagnostic::new(
            "single numbers give the range of a function, but there is no function to plot",
        ));
    }
    let figure = figure(arguments, series)?;
    draw(machine, file, || figure.to_svg(), |width, height, colour| figure.to_text(width, height, colour))?;
    Value::tuple(Vec::new())
}

fn real(array: &Array, item: &Item) -> Result<Vec<f64>> {
    if array.dtype().is_complex() {
        return Err(Diagnostic::new("cannot plot complex numbers")
            .at(item.span)
            .help("take `real`, `imag` or `abs`"));
    }
    Ok(array.to_vec())
}

/// A series for the vector `y`, or for each column of the matrix.
fn columns(x: &[f64], y: &Array, item: &Item, joined: bool) -> Result<Vec<Series>> {
    let width = match *y.shape() {
        [rows] if rows == x.len() => 1,
        [rows, width @ ..=MOST_COLUMNS] if rows == x.len() => width,
        _ => {
            return Err(Diagnostic::new(format!(
                "cannot plot the shape {:?} over {}",
                y.shape(),
                count(x.len(), "point")
            ))
            .at(item.span)
            .help(format!("y has one row for each x, and at most {MOST_COLUMNS} columns")));
        }
    };
    let values = real(y, item)?;
    let series = |column: usize| Series {
        label: if width == 1 { item.label.clone() } else { format!("{} [{column}]", item.label) },
        points: x.iter().enumerate().map(|(row, &x)| [x, values[row * width + column]]).collect(),
        joined,
    };
    Ok((0..width).map(series).collect())
}

fn sample_points(ends: &[f64], data: &[Series]) -> Result<Vec<f64>> {
    let xs = || data.iter().flat_map(|series| &series.points).map(|point| point[0]).filter(|x| x.is_finite());
    let range = match *ends {
        [] => xs().reduce(f64::min).zip(xs().reduce(f64::max)),
        [from, to] if from.is_finite() && to.is_finite() && from != to => Some((from, to)),
        _ => None,
    };
    let (from, to) = range.ok_or_else(|| {
        Diagnostic::new("plotting a function needs a range of two different finite numbers")
            .help("as in `plot(sin, 0, 6)`")
    })?;
    Ok((0..SAMPLES)
        .map(|at| at as f64 / (SAMPLES - 1) as f64)
        .map(|part| from * (1.0 - part) + to * part)
        .collect())
}

fn curves(machine: &Machine, function: &Item, x: &[f64]) -> Result<Vec<Series>> {
    let points = Value::input(x, None);
    let sample = |evaluator: &Evaluator| {
        Transform::Vmap(0).call(
            evaluator,
            std::slice::from_ref(function.value),
            vec![points.clone().into()],
            function.span,
        )
    };
    let ys = machine.compute(None, &|evaluator| evaluator.at(function.span, || sample(evaluator)))?;
    let ys = tree::leaves(&ys).into_iter().filter_map(Value::as_array);
    Ok(ys
        .map(|y| columns(x, &y, function, true))
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect())
}

fn figure(arguments: &Arguments, mut series: Vec<Series>) -> Result<Figure> {
    if arguments.has("labels") {
        let labels = tree::leaves(arguments.get("labels"));
        let wrong = || {
            arguments
                .wrong("labels", &format!("a tuple of {}, one for each series", count(series.len(), "text")))
        };
        let text = |label: &Value| if let Value::Text(text) = label { Some(text.to_string()) } else { None };
        let labels: Option<Vec<_>> = labels.into_iter().map(text).collect();
        let labels = labels.filter(|labels| labels.len() == series.len()).ok_or_else(wrong)?;
        series.iter_mut().zip(labels).for_each(|(series, label)| series.label = label);
    }
    let text =
        |name| arguments.optional(name, Arguments::text).map(|text| text.unwrap_or_default().to_string());
    let figure = Figure { series, title: text("title")?, x_label: text("xlabel")?, y_label: text("ylabel")? };
    if figure.is_blank() { Err(Diagnostic::new("there is no finite point to plot")) } else { Ok(figure) }
}

/// Writes `svg` to the file, or else shows the `text` for so many columns and rows, in colour or not.
pub fn draw(
    machine: &Machine,
    file: Option<&str>,
    svg: impl Fn() -> String,
    text: impl FnOnce(usize, usize, bool) -> String,
) -> Result<()> {
    let console = machine.console;
    match file.map(data::path) {
        Some(path) if data::has_extension(&path, "svg") => {
            data::replace(&path, |out| out.write_all(svg().as_bytes()))
        }
        Some(path) => {
            Err(Diagnostic::new(format!("cannot plot to `{}`: the name must end in .svg", path.display())))
        }
        None => {
            let [width, height] = console.size();
            console.say(&text(width.min(110), height.saturating_sub(8).clamp(6, 22), console.colour()))
        }
    }
}
