//! Other crates' arrays as arguments: in place where they are dense and row-major, and copied where not.

use crate::argument::{Part, Scattered};
use crate::{Argument, Array, Element, Tensor, View};

/// `$dense` is the part that reads `$this` in place, if its layout has one. `$copy` converts to an `Array`.
macro_rules! arguments {
    ([$($generics:tt)*] $ty:ty, |$this:ident| $dense:expr, $copy:expr) => {
        impl<E: Element, $($generics)*> Argument<Tensor> for $ty {
            #[inline]
            fn describe<'a>(&'a $this, sink: &mut impl FnMut(Part<'a>)) {
                sink($dense.unwrap_or(Part::Scattered($this)));
            }

            fn traced(&self, next: &mut impl FnMut() -> Tensor) -> Tensor {
                next()
            }
        }

        impl<E: Element, $($generics)*> Scattered for $ty {
            fn gathered(&$this) -> Array {
                $copy.into()
            }
        }
    };
}

#[cfg(feature = "ndarray")]
arguments!(
    [S: ndarray::Data<Elem = E>, D: ndarray::Dimension] ndarray::ArrayBase<S, D>,
    |self| self.as_slice().map(|elements| Part::Leaf(View::new(elements, self.shape()))),
    self
);

#[cfg(feature = "nalgebra")]
mod of_nalgebra {
    use nalgebra::{Dim, Matrix, RawStorage};

    use super::*;

    arguments!([R: Dim, C: Dim, S: RawStorage<E, R, C>] Matrix<E, R, C, S>, |self| dense(self), self);

    fn dense<E: Element, R: Dim, C: Dim, S: RawStorage<E, R, C>>(
        matrix: &Matrix<E, R, C, S>,
    ) -> Option<Part<'_>> {
        let ((rows, columns), (down, across)) = (matrix.shape(), matrix.strides());
        if matrix.is_empty() || (rows > 1 && down != columns) || (columns > 1 && across != 1) {
            return None;
        }
        // SAFETY: with those strides, the matrix's elements are the `len` from its first, and it is borrowed.
        let view = View::flat(unsafe { std::slice::from_raw_parts(matrix.as_ptr(), matrix.len()) });
        Some(if C::try_to_usize() == Some(1) { Part::Leaf(view) } else { Part::Rows(view, [rows, columns]) })
    }
}

#[cfg(feature = "faer")]
mod of_faer {
    use faer::{Col, ColMut, ColRef, Mat, MatMut, MatRef};

    use super::*;

    arguments!([] Mat<E>, |self| matrix(self.as_ref()), self);
    arguments!([] MatRef<'_, E>, |self| matrix(*self), *self);
    arguments!([] MatMut<'_, E>, |self| matrix(self.as_ref()), self);
    arguments!([] Col<E>, |self| column(self.as_ref()), self);
    arguments!([] ColRef<'_, E>, |self| column(*self), *self);
    arguments!([] ColMut<'_, E>, |self| column(self.as_ref()), self);

    fn matrix<E: Element>(matrix: MatRef<'_, E>) -> Option<Part<'_>> {
        let ((rows, columns), down, across) = (matrix.shape(), matrix.row_stride(), matrix.col_stride());
        if rows.min(columns) == 0
            || (rows > 1 && down.try_into() != Ok(columns))
            || (columns > 1 && across != 1)
        {
            return None;
        }
        // SAFETY: with those strides, the matrix's elements are the next `rows * columns`, and it is borrowed.
        let elements = unsafe { std::slice::from_raw_parts(matrix.as_ptr(), rows * columns) };
        Some(Part::Rows(View::flat(elements), [rows, columns]))
    }

    fn column<E: Element>(column: ColRef<'_, E>) -> Option<Part<'_>> {
        column.try_as_col_major().map(|column| Part::Leaf(View::flat(column.as_slice())))
    }
}
