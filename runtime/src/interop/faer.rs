//! faer's matrices and columns.

use faer::{Col, ColMut, ColRef, Mat, MatMut, MatRef};

use crate::{Array, Element, Error, Inputs, Result, View, ViewMut, Writable};

fn matrix<E: Element>(matrix: MatRef<E>) -> Array {
    let (rows, columns) = matrix.shape();
    Array::foreign(
        (0..rows * columns).map(|k| matrix[(k / columns, k % columns)]).collect(),
        &[rows, columns],
    )
}

fn column<E: Element>(column: ColRef<E>) -> Array {
    column.iter().copied().collect()
}

macro_rules! copies {
    ($($copy:ident: $($ty:ty),*;)*) => {$($(
        /// A copy, from any layout.
        impl<E: Element> From<$ty> for Array {
            fn from(source: $ty) -> Array {
                $copy(source.as_ref())
            }
        }
    )*)*};
}
copies! {
    matrix: Mat<E>, &Mat<E>, MatRef<'_, E>, &MatMut<'_, E>;
    column: Col<E>, &Col<E>, ColRef<'_, E>, &ColMut<'_, E>;
}

/// A view of the same elements, if the type and the rank are right.
impl<'a, E: Element> TryFrom<&'a Array> for MatRef<'a, E> {
    type Error = Error;

    #[track_caller]
    fn try_from(array: &'a Array) -> Result<Self> {
        let &[rows, columns] = array.shape() else { return Err(array.misfit("a matrix")) };
        Ok(Self::from_row_major_slice(array.as_slice()?, rows, columns))
    }
}

/// A view of the same elements, if the type and the rank are right.
impl<'a, E: Element> TryFrom<&'a Array> for ColRef<'a, E> {
    type Error = Error;

    #[track_caller]
    fn try_from(array: &'a Array) -> Result<Self> {
        let [_] = array.shape() else { return Err(array.misfit("a column")) };
        Ok(Self::from_slice(array.as_slice()?))
    }
}

/// A copy, if the type and the rank are right.
impl<E: Element> TryFrom<Array> for Mat<E> {
    type Error = Error;

    #[track_caller]
    fn try_from(array: Array) -> Result<Self> {
        Ok(MatRef::try_from(&array)?.cloned())
    }
}

/// A copy, if the type and the rank are right.
impl<E: Element> TryFrom<Array> for Col<E> {
    type Error = Error;

    #[track_caller]
    fn try_from(array: Array) -> Result<Self> {
        Ok(ColRef::try_from(&array)?.cloned())
    }
}

// A matrix is not a kernel's buffer, because its elements are in another order.
impl<E: Element> Inputs for Col<E> {
    #[inline(always)]
    fn lend<'a>(&'a self, sink: &mut impl FnMut(View<'a>)) {
        sink(View::flat(self.try_as_col_major().expect("an owned column is dense").as_slice()));
    }
}

impl<E: Element> Writable for Col<E> {
    #[inline(always)]
    fn expose<'a>(&'a mut self, sink: &mut impl FnMut(ViewMut<'a>)) {
        sink(ViewMut::flat(self.try_as_col_major_mut().expect("an owned column is dense").as_slice_mut()));
    }
}
