//! Arrays as CSV. A table alone gives an `f64` vector or matrix; any other type is named in a first line such as
//! `# gradlift f32[2, 3, 4]`, which other readers take for a comment.

use std::io::{self, Write};

use gradlift::{Array, DType};

use super::table::{self, Request};
use crate::diagnostic::{Diagnostic, Result};
use crate::display::number_text;

const TYPE_LINE: &str = "# gradlift ";
/// Beyond this, `f64` skips integers.
const EXACT_INTEGERS: u64 = 1 << f64::MANTISSA_DIGITS;

/// The array of a table, and warnings.
pub fn read(text: &str, request: &Request) -> Result<(Array, Vec<String>)> {
    let declared = declared_type(text).filter(|_| request.columns.is_empty() && request.skip == 0);
    if let Some((dtype, shape)) =
        declared.as_ref().filter(|(_, shape)| shape.contains(&0) && text.lines().count() == 1)
    {
        return Ok((Array::zeros(shape, *dtype)?, Vec::new()));
    }
    let table::Table { values, columns, warnings } = table::read(text, request)?;
    let rows = values.len() / columns;
    let array = match declared {
        None if columns == 1 && !request.as_matrix => Array::from(values),
        None => Array::new(values, [rows, columns])?,
        Some((dtype, shape)) => {
            with_type(values, dtype).and_then(|array| array.reshape(shape).ok()).ok_or_else(|| {
                Diagnostic::new("the numbers no longer fit the type and shape on line 1")
                    .help("remove that line")
            })?
        }
    };
    Ok((array, warnings))
}

fn declared_type(text: &str) -> Option<(DType, Vec<usize>)> {
    let (name, shape) = text.lines().next()?.strip_prefix(TYPE_LINE)?.strip_suffix(']')?.split_once('[')?;
    let dtype = [DType::F32, DType::F64, DType::I64, DType::Bool]
        .into_iter()
        .find(|dtype| dtype.to_string() == name)?;
    let extents = shape.split(", ").filter(|extent| !extent.is_empty()).map(|extent| extent.parse().ok());
    Some((dtype, extents.collect::<Option<_>>()?))
}

fn with_type(values: Vec<f64>, dtype: DType) -> Option<Array> {
    let each = values.iter().copied();
    match dtype {
        DType::F32 => Some(each.map(|x| x as f32).collect()),
        DType::I64 => {
            each.map(|x| (x.fract() == 0.0 && x.abs() <= EXACT_INTEGERS as f64).then_some(x as i64)).collect()
        }
        DType::Bool => each.map(|x| (x == 0.0 || x == 1.0).then_some(x == 1.0)).collect(),
        _ => Some(values.into()),
    }
}

pub fn write(out: &mut dyn Write, array: &Array) -> io::Result<()> {
    let (dtype, shape) = (array.dtype(), array.shape());
    if dtype.is_complex() {
        return Err(io::Error::other("CSV has no complex numbers; save it as .npy"));
    }
    if array.as_slice::<i64>().is_ok_and(|all| all.iter().any(|n| n.unsigned_abs() > EXACT_INTEGERS)) {
        return Err(io::Error::other("integers above 2^53 would not load exactly from CSV; save it as .npy"));
    }
    if dtype != DType::F64 || !matches!(shape, [(1..)] | [(1..), (2..)]) {
        writeln!(out, "{TYPE_LINE}{dtype}{shape:?}")?;
    }
    let columns = if let [_, .., last] = shape { *last } else { 1 };
    for (at, value) in array.to_vec().into_iter().enumerate() {
        write!(out, "{}{}", number_text(value), if (at + 1) % columns == 0 { '\n' } else { ',' })?;
    }
    Ok(())
}
