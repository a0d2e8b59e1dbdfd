//! Arrays from Rust's own values.

use num_complex::Complex;

use super::{Array, Storage};
use crate::Element;

impl Array {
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
