//! nalgebra's matrices. One whose type has a single column is a vector, and any other has two axes.

use std::borrow::Borrow;

use nalgebra::allocator::Allocator;
use nalgebra::{
    Const, DVectorView, DefaultAllocator, Dim, Dyn, IsContiguous, Matrix, OMatrix, RawStorage, RawStorageMut,
    SMatrix, VecStorage, Vector,
};

use crate::{Array, Element, Error, Inputs, Result, View, ViewMut, Writable};

/// A copy, from any layout.
impl<E: Element, R: Dim, C: Dim, S: RawStorage<E, R, C>> From<&Matrix<E, R, C, S>> for Array {
    fn from(matrix: &Matrix<E, R, C, S>) -> Array {
        let (rows, columns) = matrix.shape();
        let elements = (0..matrix.len()).map(|k| matrix[(k / columns, k % columns)]).collect();
        let rank = if C::try_to_usize() == Some(1) { 1 } else { 2 };
        Array::foreign(elements, &[rows, columns][..rank])
    }
}

/// A copy, from any layout.
impl<E: Element, R: Dim, C: Dim, S: RawStorage<E, R, C>> From<Matrix<E, R, C, S>> for Array {
    fn from(matrix: Matrix<E, R, C, S>) -> Array {
        Array::from(&matrix)
    }
}

/// A copy, if the type and the shape are right. A vector becomes a column.
#[track_caller]
fn copied<E: Element, R: Dim, C: Dim>(array: &Array) -> Result<OMatrix<E, R, C>>
where
    DefaultAllocator: Allocator<R, C>,
{
    let wanted = [R::try_to_usize(), C::try_to_usize()];
    let shape = match *array.shape() {
        [rows] => Some([rows, 1]),
        [rows, columns] => Some([rows, columns]),
        _ => None,
    };
    let fits =
        |shape: &[usize; 2]| (0..2).all(|axis| wanted[axis].is_none_or(|extent| extent == shape[axis]));
    let Some([rows, columns]) = shape.filter(fits) else {
        let [rows, columns] = wanted.map(|extent| extent.map_or("any".into(), |extent| extent.to_string()));
        return Err(array.misfit(&format!("a matrix of {rows} by {columns}")));
    };
    Ok(OMatrix::from_row_slice_generic(R::from_usize(rows), C::from_usize(columns), array.as_slice()?))
}

// One impl for every `OMatrix` would overlap with that for views.
macro_rules! owned {
    ($($generics:tt $ty:ty;)*) => {$(
        owned!(@from $generics $ty, Array);
        owned!(@from $generics $ty, &Array);
    )*};
    (@from [$($generics:tt)*] $ty:ty, $source:ty) => {
        /// A copy, if the type and the shape are right. A vector becomes a column.
        impl<E: Element, $($generics)*> TryFrom<$source> for $ty {
            type Error = Error;

            #[track_caller]
            fn try_from(array: $source) -> Result<Self> {
                copied(array.borrow())
            }
        }
    };
}
owned! {
    [const R: usize, const C: usize] SMatrix<E, R, C>;
    [C: Dim] Matrix<E, Dyn, C, VecStorage<E, Dyn, C>>;
    [const R: usize] Matrix<E, Const<R>, Dyn, VecStorage<E, Const<R>, Dyn>>;
}

/// A view of the same elements, if the type and the rank are right.
impl<'a, E: Element> TryFrom<&'a Array> for DVectorView<'a, E> {
    type Error = Error;

    #[track_caller]
    fn try_from(array: &'a Array) -> Result<Self> {
        let &[len] = array.shape() else { return Err(array.misfit("a vector")) };
        Ok(Self::from_slice(array.as_slice()?, len))
    }
}

// A matrix is not a kernel's buffer, because its elements are in another order.
impl<E: Element, R: Dim, S: RawStorage<E, R> + IsContiguous> Inputs for Vector<E, R, S> {
    #[inline(always)]
    fn lend<'a>(&'a self, sink: &mut impl FnMut(View<'a>)) {
        sink(View::flat(self.as_slice()));
    }
}

impl<E: Element, R: Dim, S: RawStorageMut<E, R> + IsContiguous> Writable for Vector<E, R, S> {
    #[inline(always)]
    fn expose<'a>(&'a mut self, sink: &mut impl FnMut(ViewMut<'a>)) {
        sink(ViewMut::flat(self.as_mut_slice()));
    }
}
