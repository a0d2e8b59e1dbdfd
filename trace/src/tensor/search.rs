//! Searching and interpolating in sorted tables.
//!
//! The bisection has no branch and as many steps for every element, so it is plain vector code with one read a step.

use gradlift_runtime::Result;

use super::dims::broadcast_shapes;
use super::make::{integer, iota};
use super::operand::{Domain, Term, check_same_precision};
use super::{Operand, Tensor, select, zeros};
use crate::graph::Shape;
use crate::record::{TensorType, compose, refuse};

/// A table lies along the last axis. If there are others, they are a batch that broadcasts with all but the last axis of
/// the points. That a table is sorted is not checked.
impl Tensor {
    /// For each of `x`, how many elements of this ascending table are less, as `i64`. NaN counts as the greatest.
    #[track_caller]
    pub fn searchsorted(self, x: impl Operand) -> Tensor {
        compose(|| {
            let ty = self.checked("searchsorted", Domain::RealNumbers)?;
            let x = match x.term() {
                Term::Tensor(x) => x,
                number => zeros(()).cast(ty.dtype).filled(number),
            };
            check_same_precision("compare", &ty, &x.checked("searchsorted", Domain::RealNumbers)?)?;
            at_points("searchsorted", x, [self], |x, [table]| {
                table.count(0, table.len, x, |entry| !(entry.ge(x) | entry.is_nan()))
            })
        })
    }

    /// The broken line through the points `(xp, fp)` at each element, and the nearest end's value outside them.
    ///
    /// `xp` ascends, and `fp` may be complex. At a knot the slope is that on its right, and at the last that on its left.
    #[track_caller]
    pub fn interp(self, xp: Tensor, fp: Tensor) -> Tensor {
        compose(|| {
            let (knots, values) =
                (xp.checked("interp", Domain::Floats)?, fp.checked("interp", Domain::FloatsOrComplex)?);
            check_same_precision("combine", &self.checked("interp", Domain::Floats)?, &knots)?;
            check_same_precision("combine", &knots, &values)?;
            if knots.shape.last() != values.shape.last() || knots.shape.last() == Some(&0) {
                refuse!(Shape, "interp needs a knot, and a value for each, not {knots} and {values}");
            }
            at_points("interp", self, [xp, fp], |x, [xp, fp]| broken_line(x, &xp, &fp))
        })
    }
}

/// Rows of `len` entries, one after another.
struct Table {
    entries: Tensor,
    len: usize,
    /// Where each row starts, in the batch's shape and one more axis.
    starts: Option<Tensor>,
}

impl Table {
    fn new(rows: Tensor, ty: &TensorType, len: usize) -> Table {
        let batch = &ty.shape[..ty.rank() - 1];
        let starts = || (iota(batch.iter().product()) * len).reshaped(&[batch, &[1]].concat());
        Table { entries: rows.flatten(), len, starts: (!batch.is_empty()).then(starts) }
    }

    fn at(&self, places: Tensor) -> Tensor {
        self.entries.at(self.starts.map_or(places, |starts| starts + places))
    }

    /// For each of `points`, how many of the `len` entries from `first` on come before it. Those are the first ones.
    fn count(
        &self,
        first: usize,
        mut len: usize,
        points: Tensor,
        precedes: impl Fn(Tensor) -> Tensor,
    ) -> Tensor {
        let mut count = integer(0);
        while len > 0 {
            let half = len.div_ceil(2);
            count = select(precedes(self.at(count + (first + half - 1))), count + half, count);
            len /= 2;
        }
        count.broadcast_to(points.shape())
    }
}

/// `f` of the points, broadcast to the shape of the result, and the tables.
fn at_points<const N: usize>(
    name: &str,
    x: Tensor,
    tables: [Tensor; N],
    f: impl FnOnce(Tensor, [Table; N]) -> Tensor,
) -> Result<Tensor> {
    let points = x.ty()?;
    let mut shape = if points.rank() == 0 { Shape::from_slice(&[1]) } else { points.shape.clone() };
    let mut checked = Vec::new();
    for rows in tables {
        let ty = rows.ty()?;
        let Some((&len, batch)) = ty.shape.split_last() else {
            refuse!(Shape, "{name} takes a table along a last axis, and {ty} has none")
        };
        let Some(common) = broadcast_shapes(&shape, &[batch, &[1]].concat()) else {
            refuse!(Shape, "{name} cannot look up {points} in {ty}: the leading axes do not broadcast")
        };
        shape = common;
        checked.push((rows, ty.clone(), len));
    }
    let tables = std::array::from_fn(|k| Table::new(checked[k].0, &checked[k].1, checked[k].2));
    let result = f(x.broadcast_to(&shape[..]), tables);
    Ok(if points.rank() == 0 { result.squeeze(-1) } else { result })
}

fn broken_line(x: Tensor, xp: &Table, fp: &Table) -> Tensor {
    let left = xp.count(1, xp.len.saturating_sub(2), x, |knot| knot.le(x));
    if xp.len == 1 {
        return fp.at(left);
    }
    let [(x0, f0), (x1, f1)] = [left, left + 1].map(|place| (xp.at(place), fp.at(place)));
    // Going from the knot that has been reached makes the value exact at each.
    let is_last = x.ge(x1);
    let (from, value) = (select(is_last, x1, x0), select(is_last, f1, f0));
    let slope = (f1 - f0) / (x1 - x0);
    let is_flat = x.lt(x0) | x.gt(x1) | (x.eq(from) & !slope.is_finite());
    // An infinite value lasts until the next knot, unless that has the opposite one.
    select(is_flat, value, value + (x - from) * select(value.is_finite(), slope, f1))
}
