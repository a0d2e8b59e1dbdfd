//! ndarray's arrays, of any dimension.

use ndarray::{ArrayBase, ArrayView, Data, Dimension};

use crate::{Array, Element, Error, Result};

/// A copy, from any layout.
impl<E: Element, S: Data<Elem = E>, D: Dimension> From<&ArrayBase<S, D>> for Array {
    fn from(array: &ArrayBase<S, D>) -> Array {
        let elements = array.as_slice().map_or_else(|| array.iter().copied().collect(), <[E]>::to_vec);
        Array::foreign(elements, array.shape())
    }
}

/// It keeps the allocation of an owned array in standard layout, and copies any other.
impl<E: Element, S: Data<Elem = E>, D: Dimension> From<ArrayBase<S, D>> for Array {
    fn from(array: ArrayBase<S, D>) -> Array {
        let owned = match array.try_into_owned_nocopy() {
            Ok(owned) if owned.is_standard_layout() => owned,
            Ok(owned) => return Array::from(&owned),
            Err(borrowed) => return Array::from(&borrowed),
        };
        // An array that was sliced in place has only a part of its allocation.
        let (shape, len) = (owned.raw_dim(), owned.len());
        let (mut elements, offset) = owned.into_raw_vec_and_offset();
        elements.drain(..offset.unwrap_or(0));
        elements.truncate(len);
        Array::foreign(elements, shape.slice())
    }
}

/// A view of the same elements, if the type and the rank are right.
impl<'a, E: Element, D: Dimension> TryFrom<&'a Array> for ArrayView<'a, E, D> {
    type Error = Error;

    #[track_caller]
    fn try_from(array: &'a Array) -> Result<Self> {
        match ArrayView::from_shape(array.shape(), array.as_slice()?).and_then(ArrayView::into_dimensionality)
        {
            Ok(view) => Ok(view),
            Err(_) => Err(array
                .misfit(&D::NDIM.map_or("an ndarray".into(), |rank| format!("an ndarray of rank {rank}")))),
        }
    }
}

/// It keeps the allocation where no clone shares it.
impl<E: Element, D: Dimension> TryFrom<Array> for ndarray::Array<E, D> {
    type Error = Error;

    #[track_caller]
    fn try_from(array: Array) -> Result<Self> {
        let shape = ArrayView::<E, D>::try_from(&array)?.raw_dim();
        Ok(Self::from_shape_vec(shape, array.into_vec()?).expect("a view had the same shape"))
    }
}
