//! [`Array`]: data that lives outside any trace.

mod convert;
mod display;
mod storage;

pub use storage::{Blank, Words};

use smallvec::SmallVec;

use crate::dtype::with_element;
use crate::{DType, Element, Error, ErrorKind, Result, View, ViewMut, here, out_of_memory};
use storage::Storage;

/// A dense array in row-major order: what jitted functions take and return.
///
/// A clone shares the elements until one side changes them. An array of up to 32 bytes and four axes lives
/// inline, with no heap allocation.
#[derive(Clone)]
pub struct Array {
    dtype: DType,
    shape: SmallVec<[usize; 4]>,
    /// Holds as many elements of `dtype` as `shape` has.
    storage: Storage,
}

/// The number of elements in `shape`, or `None` if the product of the extents that are not zero overflows.
#[inline]
pub fn element_count(shape: &[usize]) -> Option<usize> {
    let product = shape.iter().try_fold(1usize, |count, &extent| count.checked_mul(extent.max(1)))?;
    Some(if shape.contains(&0) { 0 } else { product })
}

impl Array {
    /// The array with these elements, in row-major order. A `Vec` is not copied.
    #[track_caller]
    pub fn new<E: Element>(elements: impl Into<Vec<E>>, shape: impl AsRef<[usize]>) -> Result<Array> {
        let (elements, shape) = (elements.into(), shape.as_ref());
        if element_count(shape) != Some(elements.len()) {
            let message = format!("cannot give {} elements the shape {shape:?}", elements.len());
            return Err(here(Error::new(ErrorKind::Shape, message)));
        }
        Ok(Array { dtype: E::DTYPE, shape: shape.into(), storage: Storage::from_vec(elements) })
    }

    /// The array whose element at row-major position `i` is `element(i)`.
    #[track_caller]
    pub fn from_fn<E: Element>(shape: impl AsRef<[usize]>, element: impl FnMut(usize) -> E) -> Result<Array> {
        let count = element_count(shape.as_ref()).unwrap_or(usize::MAX);
        let mut elements = Vec::new();
        if elements.try_reserve_exact(count).is_err() {
            return Err(here(out_of_memory(count.saturating_mul(size_of::<E>()))));
        }
        elements.extend((0..count).map(element));
        Array::new(elements, shape)
    }

    /// An array of zeros.
    #[track_caller]
    pub fn zeros(shape: impl AsRef<[usize]>, dtype: DType) -> Result<Array> {
        with_element!(dtype, E => Array::from_fn(shape, |_| E::default()))
    }

    /// Zeros with this array's shape and type.
    pub fn zeros_like(&self) -> Array {
        let storage = with_element!(self.dtype, E => Storage::from_vec(vec![E::default(); self.len()]));
        Array { dtype: self.dtype, shape: self.shape.clone(), storage }
    }

    /// The type of the elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements, if they have the type `E`.
    #[track_caller]
    pub fn as_slice<E: Element>(&self) -> Result<&[E]> {
        self.holds::<E>()?;
        // SAFETY: the storage holds `len` elements of `E`, and is not written while it is shared.
        Ok(unsafe { std::slice::from_raw_parts(self.storage.address().cast(), self.len()) })
    }

    /// The elements, if they have the type `E`. They are copied first if a clone shares them.
    #[track_caller]
    pub fn as_mut_slice<E: Element>(&mut self) -> Result<&mut [E]> {
        self.holds::<E>()?;
        // SAFETY: the storage holds `len` elements of `E`, and `address_mut` makes them this array's alone.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.storage.address_mut().cast(), self.len()) })
    }

    /// The elements, if they have the type `E`, without a copy where no clone shares them.
    #[track_caller]
    pub fn into_vec<E: Element>(mut self) -> Result<Vec<E>> {
        match self.storage.take_vec() {
            Some(elements) => Ok(elements),
            None => self.as_slice().map(<[E]>::to_vec),
        }
    }

    /// The elements, of any type, as `f64`. A complex element gives its real part and then its imaginary part.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = f64> {
        let convert = match self.dtype.real() {
            DType::F32 => |bits| f64::from(f32::from_bits(bits as u32)),
            DType::F64 => f64::from_bits,
            _ => |bits| bits as i64 as f64,
        };
        crate::bits(self.view()).map(convert)
    }

    /// A copy of what [`iter`](Array::iter) gives.
    pub fn to_vec(&self) -> Vec<f64> {
        self.iter().collect()
    }

    /// The only element of a real array, as `f64`.
    #[track_caller]
    #[inline]
    pub fn item(&self) -> Result<f64> {
        if self.len() != 1 || self.dtype.is_complex() {
            let kind = if self.len() == 1 { ErrorKind::Type } else { ErrorKind::Shape };
            let message = format!("cannot read {}{:?} as one real number", self.dtype, self.shape());
            return Err(here(Error::new(kind, message)));
        }
        Ok(match self.dtype {
            DType::F32 => self.as_slice::<f32>()?[0].into(),
            DType::I64 => self.as_slice::<i64>()?[0] as f64,
            DType::Bool => self.as_slice::<bool>()?[0].into(),
            DType::F64 | DType::C64 | DType::C128 => self.as_slice()?[0],
        })
    }

    /// The same elements, shared, in another shape.
    #[track_caller]
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Array> {
        let shape = shape.as_ref();
        if element_count(shape) != Some(self.len()) {
            let message = format!("cannot reshape {}{:?} to {shape:?}", self.dtype, self.shape());
            return Err(here(Error::new(ErrorKind::Shape, message)));
        }
        Ok(Array { shape: shape.into(), ..self.clone() })
    }

    /// A copy whose axis `k` is axis `order[k]` of this array.
    #[track_caller]
    pub fn permute(&self, order: impl AsRef<[usize]>) -> Result<Array> {
        let (order, rank) = (order.as_ref(), self.shape.len());
        if order.len() != rank || !(0..rank).all(|axis| order.contains(&axis)) {
            let message = format!("{order:?} is not a permutation of the axes of {:?}", self.shape());
            return Err(here(Error::new(ErrorKind::Shape, message)));
        }
        let shape: Vec<usize> = order.iter().map(|&axis| self.shape[axis]).collect();
        let strides: Vec<usize> = order.iter().map(|&axis| self.shape[axis + 1..].iter().product()).collect();
        let source = |mut position: usize| {
            shape.iter().zip(&strides).rev().fold(0, |offset, (extent, stride)| {
                let index = position % extent;
                position /= extent;
                offset + index * stride
            })
        };
        with_element!(self.dtype, E => {
            let elements = self.as_slice::<E>()?;
            Array::from_fn(&shape, |position| elements[source(position)])
        })
    }

    /// The elements and the shape, borrowed.
    #[inline]
    pub fn view(&self) -> View<'_> {
        // SAFETY: the storage holds `len` elements of `dtype`, and the view borrows `self`.
        unsafe { View::from_raw(self.dtype, self.storage.address(), self.len(), &self.shape) }
    }

    #[inline]
    pub(crate) fn view_mut(&mut self) -> ViewMut<'_> {
        // SAFETY: as in `view`, and `address_mut` makes the elements this array's alone.
        unsafe { ViewMut::from_raw(self.dtype, self.storage.address_mut(), self.len(), &self.shape) }
    }

    #[track_caller]
    #[inline]
    fn holds<E: Element>(&self) -> Result<()> {
        if self.dtype == E::DTYPE {
            return Ok(());
        }
        let message = format!("cannot read an array of {} as {}", self.dtype, E::DTYPE);
        Err(here(Error::new(ErrorKind::Type, message)))
    }
}

/// Arrays are equal if their types, shapes and elements are. NaN equals nothing.
impl PartialEq for Array {
    fn eq(&self, other: &Array) -> bool {
        self.dtype == other.dtype
            && self.shape == other.shape
            && with_element!(self.dtype, E => self.as_slice::<E>() == other.as_slice::<E>())
    }
}
