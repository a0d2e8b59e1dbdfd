//! Sorting, and the statistics of sorted elements.

use super::{Builtin, Call, traced};
use crate::diagnostic::{Diagnostic, Result};
use crate::eval::{Value, known};

pub const SORTING: &[Builtin] = &[
    traced(
        "sort(x, axis=-1)",
        "The elements in ascending order. Equal ones keep their order, and NaN comes last.",
        ["sort([3, 1, 2])", "[1, 2, 3]"],
        |c| Ok(c.tensor("x")?.sort(c.axis(-1)?).into()),
    ),
    traced(
        "argsort(x, axis=-1)",
        "The indices from which sort takes its elements.",
        ["argsort([3, 1, 2])", "[1, 2, 0]"],
        |c| Ok(c.tensor("x")?.argsort(c.axis(-1)?).into()),
    ),
    traced(
        "median(x, axis=)",
        "The middle element, or the mean of the middle two, along an axis or of all. NaN if an element is.",
        ["median([9, 1, 2, 4])", "3"],
        |c| {
            let x = c.tensor("x")?;
            Ok(if c.has("axis") { x.median_axis(c.axis(0)?) } else { x.median() }.into())
        },
    ),
    traced(
        "quantile(x, q, axis=)",
        "The value a fraction q of the way through the sorted elements, by linear interpolation, along an axis or of \
         all. The axes of q come first.",
        ["quantile([10, 0, 20], [0.25, 1])", "[5, 20]"],
        quantile,
    ),
];

fn quantile(call: &Call) -> Result<Value> {
    let fractions = known::of(call.get("q")).map(|q| q.to_vec()).unwrap_or_default();
    if let Some(q) = fractions.iter().find(|q| !(0.0..=1.0).contains(*q)) {
        return Err(
            call.blame("q", Diagnostic::new(format!("`q` of `quantile` must be from 0 to 1, not {q}")))
        );
    }
    let (x, q) = (call.tensor("x")?, call.tensor("q")?);
    Ok(if call.has("axis") { x.quantile_axis(q, call.axis(0)?) } else { x.quantile(q) }.into())
}
