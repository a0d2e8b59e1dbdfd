//! Arrays from Rust's own values, and back.

use num_complex::Complex;

use super::{Array, Storage};
use crate::{Element, Error, ErrorKind, Result, here};

impl Array {
    /// The matrix with these rows, which must have one length.
    #[track_caller]
    pub fn from_rows<E: Element>(rows: impl IntoIterator<Item: AsRef<[E]>>) -> Result<Array> {
        let (mut elements, mut count, mut width) = (Vec::new(), 0, None);
        for row in rows {
            let row = row.as_ref();
            let width = *width.get_or_insert(row.len());
            if row.len() != width {
                let message = format!("row {count} has {} elements, but row 0 has {width}", row.len());
                return Err(here(Error::new(ErrorKind::Shape, message)));
            }
            elements.extend_from_slice(row);
            count += 1;
        }
        Array::new(elements, [count, width.unwrap_or(0)])
    }

    /// The error for an array whose shape a `target` cannot have.
    #[track_caller]
    pub(crate) fn misfit(&self, target: &str) -> Error {
        here(Error::new(
            ErrorKind::Shape,
            format!("cannot convert {}{:?} to {target}", self.dtype, self.shape()),
        ))
    }

    fn copied<E: Element>(elements: &[E], shape: &[usize]) -> Array {
        Array { dtype: E::DTYPE, shape: shape.into(), storage: Storage::from_slice(elements) }
    }
}

macro_rules! scalars {
    ($($ty:ty),*) => {$(
        impl From<$ty> for Array {
            fn from(value: $ty) -> Array {
                Array::copied(&[value], &[])
            }
        }

        /// The only element, if it has this type.
        impl TryFrom<&Array> for $ty {
            type Error = Error;

            #[track_caller]
            fn try_from(array: &Array) -> Result<$ty> {
                let &[element] = array.as_slice()? else { return Err(array.misfit("one number")) };
                Ok(element)
            }
        }

        /// The only element, if it has this type.
        impl TryFrom<Array> for $ty {
            type Error = Error;

            #[track_caller]
            fn try_from(array: Array) -> Result<$ty> {
                Self::try_from(&array)
            }
        }
    )*};
}
scalars!(f32, f64, Complex<f32>, Complex<f64>, i64, bool);

impl<E: Element> From<Vec<E>> for Array {
    fn from(elements: Vec<E>) -> Array {
        Array { dtype: E::DTYPE, shape: [elements.len()][..].into(), storage: Storage::from_vec(elements) }
    }
}

impl<E: Element> From<&[E]> for Array {
    fn from(elements: &[E]) -> Array {
        Array::copied(elements, &[elements.len()])
    }
}

impl<E: Element> From<&Vec<E>> for Array {
    fn from(elements: &Vec<E>) -> Array {
        elements[..].into()
    }
}

impl<E: Element, const N: usize> From<[E; N]> for Array {
    fn from(elements: [E; N]) -> Array {
        Array::copied(&elements, &[N])
    }
}

impl<E: Element, const N: usize> From<&[E; N]> for Array {
    fn from(elements: &[E; N]) -> Array {
        Array::copied(elements, &[N])
    }
}

impl<E: Element, const M: usize, const N: usize> From<[[E; N]; M]> for Array {
    fn from(rows: [[E; N]; M]) -> Array {
        Array::copied(rows.as_flattened(), &[M, N])
    }
}

impl<E: Element, const N: usize> From<&[[E; N]]> for Array {
    fn from(rows: &[[E; N]]) -> Array {
        Array::copied(rows.as_flattened(), &[rows.len(), N])
    }
}

impl<E: Element, const N: usize> From<&Vec<[E; N]>> for Array {
    fn from(rows: &Vec<[E; N]>) -> Array {
        rows[..].into()
    }
}

impl<E: Element, const N: usize> From<Vec<[E; N]>> for Array {
    fn from(rows: Vec<[E; N]>) -> Array {
        let shape = [rows.len(), N][..].into();
        Array { dtype: E::DTYPE, shape, storage: Storage::from_vec(rows.into_flattened()) }
    }
}

/// The elements in row-major order, as [`Array::into_vec`] gives them.
impl<E: Element> TryFrom<Array> for Vec<E> {
    type Error = Error;

    #[track_caller]
    fn try_from(array: Array) -> Result<Vec<E>> {
        array.into_vec()
    }
}

/// The elements in row-major order, if there are `N` of this type.
impl<E: Element, const N: usize> TryFrom<Array> for [E; N] {
    type Error = Error;

    #[track_caller]
    fn try_from(array: Array) -> Result<[E; N]> {
        let Ok(elements) = array.as_slice()?.try_into() else {
            return Err(array.misfit(&format!("{N} numbers")));
        };
        Ok(elements)
    }
}

impl From<&Array> for Array {
    fn from(array: &Array) -> Array {
        array.clone()
    }
}

impl<E: Element> FromIterator<E> for Array {
    fn from_iter<I: IntoIterator<Item = E>>(elements: I) -> Array {
        Vec::from_iter(elements).into()
    }
}
