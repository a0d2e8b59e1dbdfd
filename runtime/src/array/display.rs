//! Arrays as text.

use std::fmt;

use super::Array;
use crate::dtype::with_element;

/// An array with more elements than this shows only the ends of each axis.
const ABRIDGE_ABOVE: usize = 1000;
/// How many entries an abridged axis keeps at each end.
const EDGE: usize = 3;

/// Nested lists on one line. Options such as `{:.3}` apply to each element, and large arrays are abridged.
impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("[]");
        }
        with_element!(self.dtype, E => {
            nested(f, self.as_slice::<E>().map_err(|_| fmt::Error)?, &self.shape, self.len() > ABRIDGE_ABOVE)
        })
    }
}

/// The type and the shape, then the elements as `Display` gives them.
impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} ", self.dtype, self.shape())?;
        fmt::Display::fmt(self, f)
    }
}

fn nested(
    f: &mut fmt::Formatter<'_>,
    elements: &[impl fmt::Display],
    shape: &[usize],
    abridge: bool,
) -> fmt::Result {
    let Some((&extent, inner)) = shape.split_first() else { return elements[0].fmt(f) };
    let hidden = if abridge && extent > 2 * EDGE { EDGE..extent - EDGE } else { extent..extent };
    let stride = elements.len() / extent;
    f.write_str("[")?;
    for row in (0..hidden.start).chain(hidden.end..extent) {
        if row > 0 {
            f.write_str(if row == hidden.end { ", ..., " } else { ", " })?;
        }
        nested(f, &elements[row * stride..][..stride], inner, abridge)?;
    }
    f.write_str("]")
}
