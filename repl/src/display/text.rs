//! A value for people: in the language's own syntax, aligned, abridged, and with its type in a comment.

use gradlift::{Array, DType};

use super::element::Element;
use super::{Style, printable};
use crate::eval::{Callable, Value};
use crate::syntax::ast::Number;

/// A larger array shows only the ends of its long axes, rounded.
const ABRIDGE_ABOVE: usize = 200;
const EDGE: usize = 3;

/// `value` in lines of about `width` columns at most.
pub fn text(value: &Value, width: usize, colour: bool) -> String {
    Printer { width, colour }.block(value, 0, "")
}

/// A function as it was written, in one line.
pub fn function_text(value: &Value) -> String {
    let Value::Function(function) = value else { return value.describe() };
    match &function.callable {
        Callable::Builtin(builtin) => builtin.signature.into(),
        Callable::Closure(lambda) => match lambda.span.text().split_once('\n') {
            Some((first, _)) => printable(first.trim_end()) + " ...",
            None => printable(lambda.span.text()),
        },
        Callable::Transformed(transform) => {
            let inner = &function.held.values[0];
            format!(
                "{}({})",
                transform.name(),
                inner.function_name().map_or_else(|| function_text(inner), String::from)
            )
        }
    }
}

struct Printer {
    width: usize,
    colour: bool,
}

impl Printer {
    /// `value`, starting in the column `indent` and followed by `end`.
    fn block(&self, value: &Value, indent: usize, end: &str) -> String {
        let comment = |text: &str, kind: &str| match needs_type(value) {
            true => format!("{text}{end}  {}", Style::Dim.paint(&format!("# {kind}"), self.colour)),
            false => format!("{text}{end}"),
        };
        if let Value::Report(report) = value {
            let text = super::report::report_text(report, self.width.saturating_sub(indent), self.colour);
            return text.replace('\n', &format!("\n{}", " ".repeat(indent))) + end;
        }
        if let Some((line, kind)) = one_line(value) {
            let length = line.chars().count() + if needs_type(value) { kind.len() + 4 } else { 0 };
            let can_break =
                value.as_tuple().is_some() || value.as_array().is_some_and(|array| array.len() > 1);
            if indent + length + end.len() <= self.width || !can_break {
                return comment(&line, &kind);
            }
        }
        if let Some(array) = value.as_array() {
            return comment(
                &Grid::new(&array, self.width.saturating_sub(indent)).text(indent),
                &value.describe(),
            );
        }
        let (parts, margin) = (value.as_tuple().unwrap_or_default(), " ".repeat(indent));
        let lines = parts.iter().map(|part| format!("{margin}  {}\n", self.block(part, indent + 2, ",")));
        format!("(\n{}{margin}){end}", lines.collect::<String>())
    }
}

/// Whether the text of the value leaves its type in doubt.
fn needs_type(value: &Value) -> bool {
    match value {
        Value::Data(data) => {
            !data.array.shape().is_empty()
                || !matches!(data.array.dtype(), DType::F64 | DType::C128 | DType::Bool)
        }
        _ => value.as_tuple().is_some_and(|parts| parts.iter().any(needs_type)),
    }
}

/// The value and its type, unless it holds a matrix or a long vector.
fn one_line(value: &Value) -> Option<(String, String)> {
    let line = match (value, value.as_array()) {
        (Value::Number(Number::Whole(whole), _), _) => whole.to_string(),
        (_, Some(array)) => {
            let element = |at| Element::of(&array, at).to_string();
            let kind = super::type_name(array.dtype(), array.shape());
            return match *array.shape() {
                [] => Some((element(0), kind)),
                _ if array.is_empty() => Some(("[]".into(), kind)),
                [length @ ..ABRIDGE_ABOVE] => {
                    Some((format!("[{}]", Vec::from_iter((0..length).map(element)).join(", ")), kind))
                }
                _ => None,
            };
        }
        (Value::Tuple(parts), _) => {
            let (lines, kinds): (Vec<_>, Vec<_>) =
                parts.values.iter().map(one_line).collect::<Option<_>>()?;
            let tuple = |parts: Vec<String>| {
                format!("({}{})", parts.join(", "), if parts.len() == 1 { "," } else { "" })
            };
            return Some((tuple(lines), tuple(kinds)));
        }
        (Value::Report(_), _) => return None,
        (Value::Text(text), _) => format!("\"{}\"", printable(text)),
        _ => function_text(value),
    };
    Some((line, value.describe()))
}

/// An array laid out with its decimal points under each other.
struct Grid {
    /// For each axis, the positions shown, with `None` for the gap.
    shown: Vec<Vec<Option<usize>>>,
    /// The elements shown, in order.
    cells: Vec<String>,
    /// For each column, the room before and from the decimal point.
    room: Vec<[usize; 2]>,
    per_line: usize,
}

fn before_point(cell: &str) -> usize {
    cell.find(['.', 'e']).filter(|_| !cell.ends_with('e')).unwrap_or(cell.len())
}

impl Grid {
    fn new(array: &Array, width: usize) -> Grid {
        let mut offsets = vec![0];
        let mut shown = Vec::new();
        for (axis, &extent) in array.shape().iter().enumerate() {
            // Outer axes show less and less, or a tensor of high rank would still fill many screens.
            let edge = if axis + 2 < array.shape().len() { 1 } else { EDGE };
            let positions: Vec<_> = match array.len() > ABRIDGE_ABOVE {
                true if extent > 1 && axis + 3 < array.shape().len() => vec![Some(0), None],
                true if extent > 2 * edge => {
                    (0..edge).map(Some).chain([None]).chain((extent - edge..extent).map(Some)).collect()
                }
                _ => (0..extent).map(Some).collect(),
            };
            offsets = offsets
                .iter()
                .flat_map(|offset| positions.iter().flatten().map(move |at| offset * extent + at))
                .collect();
            shown.push(positions);
        }
        let exact = offsets.len() == array.len();
        let elements = offsets.into_iter().map(|at| Element::of(array, at));
        let cells: Vec<_> =
            elements.map(|element| if exact { element } else { element.rounded() }.to_string()).collect();

        let columns = shown.last().map_or(1, |positions| positions.iter().flatten().count()).max(1);
        let measure = |columns: usize| {
            let mut room = vec![[0, 0]; columns];
            for (at, cell) in cells.iter().enumerate() {
                let [before, after] = &mut room[at % columns];
                (*before, *after) =
                    (before_point(cell).max(*before), (cell.len() - before_point(cell)).max(*after));
            }
            room
        };
        let (room, available) = (measure(columns), width.saturating_sub(2 * shown.len() + 5));
        if room.iter().map(|[before, after]| before + after + 2).sum::<usize>() <= available {
            return Grid { shown, cells, room, per_line: usize::MAX };
        }
        // Rows wrap, so all columns are alike.
        let room = measure(1);
        let per_line = (available / (room[0][0] + room[0][1] + 2)).max(1);
        Grid { shown, cells, room, per_line }
    }

    fn text(&self, indent: usize) -> String {
        let mut out = String::new();
        self.write_axis(&mut out, 0, &mut 0, indent + 1);
        out
    }

    fn write_axis(&self, out: &mut String, axis: usize, next: &mut usize, indent: usize) {
        let Some(positions) = self.shown.get(axis) else { return out.push_str(&self.cells[0]) };
        let inner = self.shown.len() - axis - 1;
        let (mut padding, mut on_line) = (0, 0);
        out.push('[');
        for (number, position) in positions.iter().enumerate() {
            let wraps =
                inner > 0 || on_line >= self.per_line || (position.is_none() && self.per_line != usize::MAX);
            if number > 0 && wraps {
                on_line = 0;
                out.push_str(&format!(",\n{}{:indent$}", if inner > 1 { "\n" } else { "" }, ""));
            } else if number > 0 {
                out.push_str(&format!(", {:padding$}", ""));
            }
            match position {
                None => {
                    (padding, on_line) = (0, if wraps { usize::MAX } else { on_line });
                    out.push_str("...");
                }
                Some(_) if inner > 0 => self.write_axis(out, axis + 1, next, indent + 1),
                Some(_) => {
                    let (cell, [before, after]) = (&self.cells[*next], self.room[*next % self.room.len()]);
                    out.push_str(&" ".repeat(before - before_point(cell)));
                    out.push_str(cell);
                    padding = after - (cell.len() - before_point(cell));
                    (*next, on_line) = (*next + 1, on_line + 1);
                }
            }
        }
        out.push(']');
    }
}
