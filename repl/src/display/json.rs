//! A value as one line of JSON.

use std::io::{self, Write};

use gradlift::Array;

use super::element::{Element, Float};
use super::function_text;
use crate::eval::Value;
use crate::syntax::ast::Number;

pub fn write_json(out: &mut dyn Write, value: &Value) -> io::Result<()> {
    match (value, value.as_array()) {
        (Value::Number(Number::Whole(whole), _), _) => write!(out, "{whole}"),
        (_, Some(array)) => write_axes(out, &array, array.shape(), 0),
        (Value::Tuple(parts), _) => {
            write_list(out, parts.values.len(), |out, at| write_json(out, &parts.values[at]))
        }
        (Value::Report(report), _) => super::report::write_report(out, report),
        (Value::Text(text), _) => Ok(serde_json::to_writer(out, &**text)?),
        _ => Ok(serde_json::to_writer(out, &function_text(value))?),
    }
}

fn write_list(
    out: &mut dyn Write,
    length: usize,
    item: impl Fn(&mut dyn Write, usize) -> io::Result<()>,
) -> io::Result<()> {
    out.write_all(b"[")?;
    for at in 0..length {
        out.write_all(if at == 0 { b"" } else { b", " })?;
        item(out, at)?;
    }
    out.write_all(b"]")
}

/// Writes the part numbered `part` of those that have the trailing axes `shape`.
fn write_axes(out: &mut dyn Write, array: &Array, shape: &[usize], part: usize) -> io::Result<()> {
    if let Some((&extent, inner)) = shape.split_first() {
        return write_list(out, extent, |out, at| write_axes(out, array, inner, part * extent + at));
    }
    let float = |x: Float| if x.value().is_finite() { format!("{x:?}") } else { format!("\"{x}\"") };
    match Element::of(array, part) {
        Element::Real(x) => out.write_all(float(x).as_bytes()),
        Element::Complex(re, im) => write!(out, r#"{{"re": {}, "im": {}}}"#, float(re), float(im)),
        other => write!(out, "{other}"),
    }
}
