//! faer's sparse matrices.

use faer::sparse::{SparseColMat, SymbolicSparseColMatRef};
use gradlift_runtime::{Array, Element, Error, ErrorKind, Result, here};

use super::{Pattern, Sparse};

/// A view of the same lists. With the slice that a kernel wrote, it makes a `SparseColMatRef`.
impl<'a> From<&'a Pattern> for SymbolicSparseColMatRef<'a, usize> {
    fn from(pattern: &'a Pattern) -> Self {
        let [rows, columns] = pattern.shape();
        Self::new_checked(rows, columns, pattern.column_starts(), None, pattern.rows())
    }
}

/// A copy, if the values are one vector of this type.
impl<E: Element> TryFrom<&Sparse<Array>> for SparseColMat<usize, E> {
    type Error = Error;

    #[track_caller]
    fn try_from(Sparse { pattern, values, .. }: &Sparse<Array>) -> Result<Self> {
        if values.shape() != [pattern.len()] {
            let (entries, shape) = (pattern.len(), values.shape());
            let message = format!("a matrix of {entries} entries cannot have values of the shape {shape:?}");
            return Err(here(Error::new(ErrorKind::Shape, message)));
        }
        let Ok(places) = SymbolicSparseColMatRef::from(pattern).to_owned() else {
            return Err(here(Error::new(ErrorKind::OutOfMemory, "out of memory for a copy of the pattern")));
        };
        Ok(Self::new(places, values.as_slice()?.to_vec()))
    }
}
