//! The bounds on what can be traced. They keep every later size computation from overflowing.

use gradlift_runtime::{Result, element_count};

use super::refuse;
use crate::graph::{Builder, Id};

/// The most axes that a tensor can have.
const MAX_RANK: usize = 32;
/// The most bytes that a tensor can stand for, stored or not.
const MAX_BYTES: u64 = if usize::BITS < 64 { isize::MAX as u64 / 4 } else { 1 << 44 };
/// The most nodes in a function or one of its bodies.
const MAX_NODES: usize = 1 << 24;
/// The most bodies of transforms, loops and branches that can be open at once.
pub(super) const MAX_NESTING: usize = 256;

/// Checks a shape whose elements have `size` bytes each.
pub(crate) fn check_size(shape: &[usize], size: usize) -> Result<()> {
    if shape.len() > MAX_RANK {
        refuse!(Limit, "a tensor of rank {} passes the limit of {MAX_RANK} axes", shape.len());
    }
    let fits = |count: usize| (count as u64).saturating_mul(size as u64) <= MAX_BYTES;
    // An empty axis does not excuse the others, because a reduction can remove it.
    if element_count(shape).is_none() || !fits(shape.iter().map(|&extent| extent.max(1)).product()) {
        refuse!(Limit, "a tensor of shape {shape:?} is too large: the limit is {MAX_BYTES} bytes");
    }
    Ok(())
}

/// Checks the nodes from number `first` on.
pub(super) fn check_nodes(builder: &Builder, first: usize) -> Result<()> {
    let len = builder.graph().len();
    if len > MAX_NODES {
        refuse!(
            Limit,
            "the program passes the limit of {MAX_NODES} operations: use scan or repeat, which trace a loop's \
             body once"
        );
    }
    (first..len)
        .map(|index| builder.ty(Id::new(index)))
        .filter(|ty| !ty.shape.is_empty())
        .try_for_each(|ty| check_size(&ty.shape, ty.elem.size()))
}
