//! The interpreter's tensors, whose memory may be refused.

use std::rc::Rc;

use gradlift_runtime::FaultKind;
use smallvec::SmallVec;

use super::Cell;

/// The elements in row-major order. Zeros at the end may be left out, so that the rows of a stack that no
/// step wrote cost nothing.
pub(super) type Data<C> = Rc<Vec<C>>;

/// Makes room for `more` elements.
pub(super) fn reserve<C>(cells: &mut Vec<C>, more: usize) -> Result<(), FaultKind> {
    cells.try_reserve(more).map_err(|_| FaultKind::OutOfMemory { bytes: more.saturating_mul(size_of::<C>()) })
}

/// The first `count` of `cells`.
pub(super) fn collect<C>(count: usize, cells: impl Iterator<Item = C>) -> Result<Vec<C>, FaultKind> {
    let mut all = Vec::new();
    reserve(&mut all, count)?;
    all.extend(cells.take(count));
    Ok(all)
}

/// All `count` elements, to be changed in place: `data` itself if nothing else holds it.
pub(super) fn owned<C: Cell>(data: Data<C>, count: usize) -> Result<Vec<C>, FaultKind> {
    let mut cells = Rc::try_unwrap(data).or_else(|shared| collect(shared.len(), shared.iter().cloned()))?;
    let missing = count - cells.len();
    reserve(&mut cells, missing)?;
    cells.resize(count, C::default());
    Ok(cells)
}

/// `data` with all its `count` elements.
pub(super) fn complete<C: Cell>(data: Data<C>, count: usize) -> Result<Data<C>, FaultKind> {
    if data.len() == count { Ok(data) } else { owned(data, count).map(Rc::new) }
}

/// For each axis, the distance between neighbours along it.
pub(crate) type Strides = SmallVec<[isize; 4]>;

/// The strides of a dense row-major tensor.
pub(crate) fn strides(shape: &[usize]) -> Strides {
    let mut strides: Strides = shape.iter().map(|_| 1).collect();
    for k in (1..shape.len()).rev() {
        strides[k - 1] = strides[k].wrapping_mul(shape[k] as isize);
    }
    strides
}

/// The position of each element, in row-major order, of a view that begins at `start`.
pub(crate) fn positions<'a>(
    start: usize,
    shape: &'a [usize],
    strides: &'a [isize],
) -> impl Iterator<Item = usize> + 'a {
    let mut index: SmallVec<[usize; 4]> = shape.iter().map(|_| 0).collect();
    std::iter::successors((!shape.contains(&0)).then_some(start), move |&(mut position)| {
        for k in (0..shape.len()).rev() {
            if index[k] + 1 < shape[k] {
                index[k] += 1;
                return Some(position.wrapping_add_signed(strides[k]));
            }
            position = position.wrapping_add_signed(strides[k].wrapping_mul(-(index[k] as isize)));
            index[k] = 0;
        }
        None
    })
}
