//! Looking things up in sorted tables.

use gradlift::Tensor;

use super::{Builtin, traced};

pub const SEARCHING: &[Builtin] = &[
    traced(
        "searchsorted(sorted, x)",
        "For each of x, how many elements of an ascending vector are less.",
        ["searchsorted([1, 2, 2, 5], [0, 2, 3])", "[0, 1, 3]"],
        |c| c.binary(Tensor::searchsorted),
    ),
    traced(
        "interp(x, xp, fp)",
        "The broken line through the points (xp, fp) at x. xp ascends, and outside it the line is flat.",
        ["interp([0.5, 9], [0, 1, 2], [0, 10, 30])", "[5, 30]"],
        |c| {
            let [x, xp] = c.meet(["x", "xp"])?;
            Ok(x.interp(xp, c.tensor("fp")?).into())
        },
    ),
];
